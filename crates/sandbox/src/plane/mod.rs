//! The Kubernetes side of the sandbox's clusters: a real control plane for each, when the programs are at hand.

mod access;
mod control;
mod kubelet;
mod nodes;
mod programs;
mod shape;

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use self::access::{Access, KubeApi};
pub use self::control::ControlPlane;
pub use self::kubelet::UNMANAGED_ANNOTATION;
use self::nodes::{Follower, Lag};
pub use self::programs::Programs;
pub(crate) use self::shape::{ClusterShape, Drain, PoolShape};
pub use self::shape::{NodeShape, Taint};
use crate::operation::Outcome;
use crate::pki::Pki;
use crate::ports::Ports;
use crate::server::accept_each;
use crate::{fingerprint, lock};

/// GKE takes the Google access token as a cluster's bearer token, so one token serves as both.
pub(crate) const ADMIN_TOKEN: &str = crate::gke::ACCESS_TOKEN;

/// How often control planes are told of their pools.
pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Planes {
    programs: Option<Programs>,
    /// Answers for the clusters when they have no control planes.
    sandbox: SocketAddr,
    pki: Pki,
    ports: Ports,
    dir: PathBuf,
    runtime: tokio::runtime::Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    hosted: HashMap<String, Hosted>,
    /// The last revision of the world that was passed on.
    revision: Option<u64>,
    closed: bool,
}

/// A cluster's public port, and the task that runs its control plane.
struct Hosted {
    address: SocketAddr,
    wanted: watch::Sender<Option<(u64, ClusterShape)>>,
    report: watch::Receiver<Report>,
    /// Held here and not by the task, so that the processes end at once when this is dropped.
    _plane: Arc<Mutex<Option<ControlPlane>>>,
    _task: JoinSet<()>,
}

#[derive(Clone)]
enum Report {
    Starting,
    Broken(String),
    Followed { revision: u64, lags: BTreeMap<String, Lag> },
}

impl Planes {
    pub fn new(programs: Option<Programs>, sandbox: SocketAddr, pki: Pki, ports: Ports, dir: PathBuf) -> Self {
        let runtime = tokio::runtime::Handle::current();
        Self { programs, sandbox, pki, ports, dir, runtime, state: Mutex::default() }
    }

    pub fn access(&self, cluster: &str) -> Access {
        let address = self.host(&mut lock(&self.state), cluster).map(|hosted| hosted.address);
        Access::new(address.unwrap_or(self.sandbox), &self.pki)
    }

    /// Starts, updates and ends control planes to match the world at `revision`.
    pub fn follow(&self, revision: u64, clusters: Vec<ClusterShape>) {
        let mut state = lock(&self.state);
        for (id, hosted) in state.hosted.extract_if(|id, _| clusters.iter().all(|cluster| cluster.id != *id)) {
            drop(hosted);
            std::fs::remove_dir_all(self.dir_of(&id)).ok();
        }
        for cluster in clusters {
            if let Some(hosted) = self.host(&mut state, &cluster.id) {
                hosted.wanted.send_replace(Some((revision, cluster)));
            }
        }
        state.revision = Some(revision);
    }

    /// How following the world at `revision` went for a pool, or for all pools. None while it goes on.
    pub fn outcome(&self, cluster: &str, pool: Option<&str>, revision: u64) -> Option<Outcome> {
        let state = lock(&self.state);
        let Some(hosted) = state.hosted.get(cluster) else {
            return (self.programs.is_none() || state.revision >= Some(revision)).then_some(Outcome::Succeeded);
        };
        let report = hosted.report.borrow().clone();
        match report {
            Report::Broken(reason) => Some(Outcome::Failed(format!("ControlPlaneFailed: {reason}"))),
            Report::Followed { revision: followed, lags } if followed >= revision => {
                match lags.into_iter().find(|(name, _)| pool.is_none_or(|pool| pool == name)) {
                    None => Some(Outcome::Succeeded),
                    Some((_, Lag::Working)) => None,
                    Some((_, Lag::GaveUp(reason))) => Some(Outcome::Failed(reason)),
                }
            }
            _ => None,
        }
    }

    /// Ends every control plane, and keeps their objects.
    pub fn close(&self) {
        *lock(&self.state) = State { closed: true, ..State::default() };
    }

    /// Forgets what an earlier cluster of this id left behind while no control plane ran.
    pub fn discard_all_but(&self, clusters: &[ClusterShape]) {
        let kept: Vec<_> = clusters.iter().map(|cluster| self.dir_of(&cluster.id)).collect();
        for entry in std::fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(DIR_PREFIX);
            if is_ours && !kept.contains(&entry.path()) {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
    }

    fn dir_of(&self, cluster: &str) -> PathBuf {
        self.dir.join(format!("{DIR_PREFIX}{:032x}", fingerprint(cluster)))
    }

    fn host<'a>(&self, state: &'a mut State, cluster: &str) -> Option<&'a Hosted> {
        let programs = self.programs.clone().filter(|_| !state.closed)?;
        if !state.hosted.contains_key(cluster) {
            let _runtime = self.runtime.enter();
            let (wanted, orders) = watch::channel(None);
            let (reporter, report) = watch::channel(Report::Starting);
            let (listener, plane) = (self.ports.listen(cluster), Arc::default());
            let address = listener.as_ref().map_or(self.sandbox, |(_, address)| *address);
            let (dir, pki, keeper) = (self.dir_of(cluster), self.pki.clone(), Arc::downgrade(&plane));
            let mut task = JoinSet::new();
            task.spawn(async move {
                let run = async {
                    let (listener, _) = listener?;
                    let plane = ControlPlane::start_in(&dir, &programs, &pki).await?;
                    let (api, backend) = (plane.api().clone(), plane.access().address);
                    if let Some(keeper) = keeper.upgrade() {
                        *lock::<Option<ControlPlane>>(&keeper) = Some(plane);
                    }
                    tokio::join!(forward(listener, backend), keep_following(&api, orders, &reporter));
                    anyhow::Ok(())
                };
                if let Err(error) = run.await {
                    reporter.send_replace(Report::Broken(format!("{error:#}")));
                }
            });
            state.hosted.insert(cluster.to_owned(), Hosted { address, wanted, report, _plane: plane, _task: task });
        }
        state.hosted.get(cluster)
    }
}

const DIR_PREFIX: &str = "control-plane-";

/// The public port is bound before the API server has one, so that a cluster has its address from birth.
async fn forward(listener: TcpListener, backend: SocketAddr) {
    async fn relay(mut client: TcpStream, backend: SocketAddr) -> Result<()> {
        let mut server = TcpStream::connect(backend).await?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await?;
        Ok(())
    }
    accept_each(listener, |client| relay(client, backend)).await;
}

async fn keep_following(
    api: &KubeApi,
    mut orders: watch::Receiver<Option<(u64, ClusterShape)>>,
    reporter: &watch::Sender<Report>,
) {
    let mut follower = Follower::default();
    let mut matched = None;
    while orders.changed().await.is_ok() {
        let Some((revision, cluster)) = orders.borrow_and_update().clone() else { continue };
        let lags =
            if matched.as_ref() == Some(&cluster) { Ok(BTreeMap::new()) } else { follower.step(api, &cluster).await };
        matched = lags.as_ref().is_ok_and(BTreeMap::is_empty).then_some(cluster);
        reporter.send_replace(match lags {
            Ok(lags) => Report::Followed { revision, lags },
            Err(error) => Report::Broken(format!("{error:#}")),
        });
    }
}

//! The Kubernetes side of the sandbox's clusters: a real control plane for each, if the programs are available.

mod access;
mod autoscaler;
mod control;
mod drain;
mod kubelet;
mod nodes;
pub mod objects;
mod programs;
mod public_port;
mod rbac;
mod shape;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch::{Receiver, Sender, channel};
use tokio::task::JoinSet;

pub use self::access::{Access, KubeApi};
use self::autoscaler::Autoscaler;
pub use self::control::ControlPlane;
pub use self::drain::DeletedPod;
pub use self::kubelet::{NEVER_READY_ANNOTATION, NOT_READY_ANNOTATION, START_ANNOTATION, STOP_ANNOTATION};
use self::nodes::{Lag, NodeReconciler};
pub use self::programs::Programs;
pub use self::shape::Taint;
pub(crate) use self::shape::{Autoscaling, ClusterShape, DrainMode, NodeShape, PoolShape, Resize};
pub use self::watch::{Watch, WatchEvent};
use crate::conditions::{Conditions, Controls};
use crate::operation::Outcome;
use crate::pki::Pki;
use crate::ports::Ports;
use crate::{fingerprint, lock, token_review};

/// The Kubernetes user of every kubeconfig, certificate and token that the clouds hand out.
pub const CLIENT_USER: &str = "sandbox-client";
/// GKE takes the Google access token as a cluster's bearer token, so one token serves as both.
pub(crate) const CLIENT_TOKEN: &str = crate::gke::ACCESS_TOKEN;
const ADMIN_TOKEN: &str = "sandbox-admin-token";

/// The shortest interval at which control planes are sent their desired pools.
pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Planes {
    programs: Option<Programs>,
    /// The sandbox's own address, which a cluster uses when it has no control plane.
    sandbox: SocketAddr,
    pki: Pki,
    ports: Ports,
    dir: PathBuf,
    runtime: tokio::runtime::Handle,
    controls: Controls,
    outbox: Arc<Mutex<Outbox>>,
    state: Mutex<PlanesState>,
}

/// Messages from the clusters' tasks to the sandbox.
#[derive(Default)]
struct Outbox {
    resizes: Vec<ResizeRequest>,
    deleted_pods: Vec<DeletedPod>,
}

/// A change that a cluster's autoscaler asks of its cloud.
pub(crate) struct ResizeRequest {
    pub cluster: String,
    pub pool: String,
    pub resize: Resize,
}

#[derive(Default)]
struct PlanesState {
    hosted: HashMap<String, HostedCluster>,
    /// The last revision of the clouds' objects that was sent to the clusters' tasks.
    revision: Option<u64>,
    closed: bool,
}

/// A cluster's public port, and the task that runs its control plane.
struct HostedCluster {
    address: SocketAddr,
    wanted: Sender<Option<(u64, ClusterShape)>>,
    status: Receiver<PlaneStatus>,
    /// Owned here and not by the task, so that the processes end as soon as this struct is dropped.
    plane: Arc<Mutex<Option<ControlPlane>>>,
    _task: JoinSet<()>,
}

#[derive(Clone)]
enum PlaneStatus {
    Starting,
    Broken(String),
    Reconciled { revision: u64, lags: BTreeMap<String, Lag> },
}

impl Planes {
    pub(crate) fn new(
        programs: Option<Programs>,
        sandbox: SocketAddr,
        pki: Pki,
        ports: Ports,
        dir: PathBuf,
        controls: Controls,
    ) -> Self {
        let runtime = tokio::runtime::Handle::current();
        Self { programs, sandbox, pki, ports, dir, runtime, controls, outbox: Arc::default(), state: Mutex::default() }
    }

    /// Administrator access at the public port.
    pub(crate) fn admin_access(&self, cluster: &str) -> Access {
        Access::admin(self.public_address(cluster), &self.pki)
    }

    /// Access as [`CLIENT_USER`], at the public port.
    pub(crate) fn client_access(&self, cluster: &str) -> Access {
        Access::client(self.public_address(cluster), &self.pki)
    }

    /// Administrator access at the API server's own port. None until the control plane is up.
    pub(crate) fn direct_access(&self, cluster: &str) -> Option<Access> {
        let state = lock(&self.state);
        lock(&state.hosted.get(cluster)?.plane).as_ref().map(ControlPlane::access)
    }

    /// The public port is bound before the API server starts, so that a new cluster has its address at once.
    fn public_address(&self, cluster: &str) -> SocketAddr {
        self.host(&mut lock(&self.state), cluster).map_or(self.sandbox, |hosted| hosted.address)
    }

    pub(crate) fn take_resizes(&self) -> Vec<ResizeRequest> {
        std::mem::take(&mut lock(&self.outbox).resizes)
    }

    pub(crate) fn deleted_pods(&self) -> Vec<DeletedPod> {
        lock(&self.outbox).deleted_pods.clone()
    }

    /// Starts, updates and ends control planes to match `clusters`, a snapshot taken at `revision`.
    pub(crate) fn reconcile(&self, revision: u64, clusters: Vec<ClusterShape>) {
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

    /// The result of reconciling one pool, or all pools, with `revision`. None while that is in progress.
    /// Like a cloud operation, it does not wait for Nodes that are late to register.
    pub(crate) fn outcome(&self, cluster: &str, pool: Option<&str>, revision: u64) -> Option<Outcome> {
        self.outcome_where(cluster, revision, |name, lag| {
            pool.is_none_or(|pool| pool == name) && !matches!(lag, Lag::Joining)
        })
    }

    /// Like [`Self::outcome`] for all pools, and waits for every Node to register.
    pub(crate) fn outcome_with_all_nodes(&self, cluster: &str, revision: u64) -> Option<Outcome> {
        self.outcome_where(cluster, revision, |_, _| true)
    }

    fn outcome_where(&self, cluster: &str, revision: u64, counts: impl Fn(&str, &Lag) -> bool) -> Option<Outcome> {
        let state = lock(&self.state);
        let Some(hosted) = state.hosted.get(cluster) else {
            return (self.programs.is_none() || state.revision >= Some(revision)).then_some(Outcome::Succeeded);
        };
        let status = hosted.status.borrow().clone();
        match status {
            PlaneStatus::Broken(reason) => Some(Outcome::Failed(format!("ControlPlaneFailed: {reason}"))),
            PlaneStatus::Reconciled { revision: reconciled, lags } if reconciled >= revision => {
                match lags.into_iter().find(|(name, lag)| counts(name, lag)) {
                    None => Some(Outcome::Succeeded),
                    Some((_, Lag::Working | Lag::Joining)) => None,
                    Some((_, Lag::GaveUp(reason))) => Some(Outcome::Failed(reason)),
                }
            }
            _ => None,
        }
    }

    /// Ends every control plane, and keeps their objects.
    pub(crate) fn close(&self) {
        *lock(&self.state) = PlanesState { closed: true, ..PlanesState::default() };
    }

    /// Removes the folders of control planes whose clusters were deleted in a run that had no control planes.
    pub(crate) fn discard_all_but(&self, clusters: &[ClusterShape]) {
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

    fn host<'a>(&self, state: &'a mut PlanesState, cluster: &str) -> Option<&'a HostedCluster> {
        let programs = self.programs.clone().filter(|_| !state.closed)?;
        if !state.hosted.contains_key(cluster) {
            let _runtime = self.runtime.enter();
            let (wanted, desired) = channel(None);
            let (status_sender, status) = channel(PlaneStatus::Starting);
            let (listener, plane) = (self.ports.listen(cluster), Arc::default());
            let address = listener.as_ref().map_or(self.sandbox, |(_, address)| *address);
            let (dir, pki, slot) = (self.dir_of(cluster), self.pki.clone(), Arc::downgrade(&plane));
            let (controls, outbox) = (self.controls.clone(), self.outbox.clone());
            let webhook = token_review::webhook_config(self.sandbox, &pki.ca, cluster);
            let mut task = JoinSet::new();
            task.spawn(async move {
                let run = async {
                    let (listener, _) = listener?;
                    let plane =
                        ControlPlane::start_in(&dir, &programs, &pki, listener, Some(&webhook), &controls).await?;
                    let api = plane.api().clone();
                    if let Some(slot) = slot.upgrade() {
                        *lock::<Option<ControlPlane>>(&slot) = Some(plane);
                    }
                    reconcile_loop(&api, desired, &status_sender, controls.conditions(), &outbox).await;
                    anyhow::Ok(())
                };
                if let Err(error) = run.await {
                    status_sender.send_replace(PlaneStatus::Broken(format!("{error:#}")));
                }
            });
            state.hosted.insert(cluster.to_owned(), HostedCluster { address, wanted, status, plane, _task: task });
        }
        state.hosted.get(cluster)
    }
}

const DIR_PREFIX: &str = "control-plane-";

async fn reconcile_loop(
    api: &KubeApi,
    mut desired: Receiver<Option<(u64, ClusterShape)>>,
    status_sender: &Sender<PlaneStatus>,
    conditions: Receiver<Conditions>,
    outbox: &Mutex<Outbox>,
) {
    let (mut reconciler, mut autoscaler) = (NodeReconciler::default(), Autoscaler::default());
    let mut matched = None;
    while desired.changed().await.is_ok() {
        let Some((revision, cluster)) = desired.borrow_and_update().clone() else { continue };
        let conditions = conditions.borrow().clone();
        let lags = match matched.as_ref() == Some(&cluster) {
            true => Ok(BTreeMap::new()),
            false => reconciler.step(api, &cluster, &conditions).await,
        };
        // A failed scan is ignored, as the next one starts afresh.
        let resizes = autoscaler.scan(api, &cluster, &conditions).await.unwrap_or_default();

        let mut outbox = lock(outbox);
        outbox.deleted_pods.append(&mut reconciler.deleted_pods);
        let request = |(pool, resize)| ResizeRequest { cluster: cluster.id.clone(), pool, resize };
        outbox.resizes.extend(resizes.into_iter().map(request));
        matched = lags.as_ref().is_ok_and(BTreeMap::is_empty).then_some(cluster);
        status_sender.send_replace(match lags {
            Ok(lags) => PlaneStatus::Reconciled { revision, lags },
            Err(error) => PlaneStatus::Broken(format!("{error:#}")),
        });
    }
}

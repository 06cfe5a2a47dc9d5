//! One simulated cloud and cluster, which move on whenever the clock does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use poolwright_cluster::Observed;
use poolwright_drain::{Node, Text};
use poolwright_pool::PoolFormat;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use crate::cloud::CloudPool;
use crate::cluster::{SimPod, Workload};
use crate::referee::Referee;

/// The faults that are injected until [`World::clear_faults`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    /// One in this many calls to the cloud fails in some way. Zero for none.
    pub cloud_faults: u32,
    /// The start and the end of the API server's outage.
    pub outage: Option<(Instant, Instant)>,
    /// Whether pods that are sensitive to it fail on the nodes of a bad image.
    pub has_bad_image: bool,
    /// Whether budgets of zero, policies and annotations hold pods.
    pub has_holds: bool,
}

/// What the provider's identity may do in the cluster. It stays the same through a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rights {
    All,
    /// No watch, no Events, and no list but of nodes and pods.
    Least,
    NoNodeEdits,
    Unreachable,
}

pub(crate) struct World {
    pub rng: Rng,
    pub format: &'static PoolFormat,
    pub rights: Rights,
    pub faults: Faults,
    pub pools: Vec<CloudPool>,
    /// By uid.
    pub nodes: BTreeMap<Text, Node>,
    pub pods: BTreeMap<Text, SimPod>,
    pub workloads: Vec<Workload>,
    pub referee: Referee,
    pub watches: Vec<watch::Sender<Observed>>,
    /// When the watches next catch up, if they are behind.
    pub publish_at: Option<Instant>,
    pub log: Vec<String>,
    pub seen: BTreeSet<&'static str>,
    pub started: Instant,
    ids: u32,
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<(Mutex<World>, Notify)>);

impl World {
    pub(crate) fn new(rng: Rng, format: &'static PoolFormat, rights: Rights) -> Self {
        let (faults, pools, nodes, pods, workloads, referee, watches, publish_at, log, seen) = Default::default();
        let started = Instant::now();
        Self {
            rng,
            format,
            rights,
            faults,
            pools,
            nodes,
            pods,
            workloads,
            referee,
            watches,
            publish_at,
            log,
            seen,
            started,
            ids: 0,
        }
    }

    pub(crate) fn id(&mut self) -> u32 {
        self.ids += 1;
        self.ids
    }

    pub(crate) fn say(&mut self, line: impl std::fmt::Display) {
        self.log.push(format!("{:7.1} {line}", self.started.elapsed().as_secs_f64()));
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        count > 0 && self.rng.u32(..count) == 0
    }

    pub(crate) fn seconds(&mut self, range: std::ops::RangeInclusive<u64>) -> Duration {
        Duration::from_secs(self.rng.u64(range))
    }

    pub(crate) fn clear_faults(&mut self) {
        self.faults = Faults::default();
        self.say("the faults stop");
    }

    fn step(&mut self) {
        self.run_cloud();
        self.run_cluster();
        // The cloud's own drain goes on when a replacement turns Ready.
        self.run_cloud();
        self.run_cluster();
        self.settle_debts();
        if self.publish_at.is_some_and(|due| due <= Instant::now()) {
            self.publish();
        }
    }

    fn next_event(&self) -> Option<Instant> {
        let pools = self.pools.iter().flat_map(CloudPool::timers);
        let pods = self.pods.values().filter_map(|pod| pod.due);
        let workloads = self.workloads.iter().filter_map(|workload| workload.acts_at);
        let outage = self.faults.outage.into_iter().flat_map(|(from, to)| [from, to]);
        pools
            .chain(pods)
            .chain(workloads)
            .chain(outage)
            .chain(self.publish_at)
            .filter(|due| *due > Instant::now())
            .min()
    }
}

impl Shared {
    pub(crate) fn new(world: World) -> Self {
        Self(Arc::new((Mutex::new(world), Notify::new())))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.0.lock().unwrap()
    }

    /// Changes the world, and lets its controllers react.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.lock();
        let outcome = change(&mut world);
        world.touch();
        world.step();
        self.0.1.notify_one();
        outcome
    }

    pub(crate) async fn run(self) {
        loop {
            let next = self.lock().next_event().unwrap_or(Instant::now() + Duration::from_hours(1));
            tokio::select! {
                biased;
                () = self.0.1.notified() => {}
                () = sleep_until(next) => {
                    let mut world = self.lock();
                    if world.publish_at != Some(next) {
                        world.touch();
                    }
                    world.step();
                }
            }
        }
    }
}

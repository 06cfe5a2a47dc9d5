//! Reports a rotation's or a deletion's progress: in the log, as Kubernetes Events, and in its progress record.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use poolwright_cluster::{Error, Event};
use poolwright_drain::{Baselines, Cause, Node, Obstacle, PodCounts, Text, WorkloadId};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::kubernetes::is_denial;
use crate::progress::HEARTBEAT;
use crate::{Activity, Kubernetes, PoolFormat, Progress, lock};

const OBSTACLES_SHOWN: usize = 5;

pub(crate) struct Reporter {
    pool: String,
    format: &'static PoolFormat,
    /// Set once the cluster has answered.
    pub kubernetes: OnceLock<Arc<dyn Kubernetes>>,
    /// The record that an earlier run left.
    pub earlier: Mutex<Option<Progress>>,
    /// Another apply has overwritten our record, or wrote one first. This apply must then leave the pool alone.
    is_displaced: AtomicBool,
    state: Mutex<ReporterState>,
    has_events: Notify,
    /// Held through each write of the record, so that writes land in order.
    record: tokio::sync::Mutex<Record>,
}

#[derive(Default)]
struct ReporterState {
    progress: Progress,
    events: VecDeque<Event>,
    are_events_denied: bool,
    /// The obstacles that have been reported in this step.
    reported: HashSet<(WorkloadId, Discriminant<Cause>)>,
}

#[derive(Default)]
struct Record {
    /// `None` while no record is kept.
    location: Option<RecordLocation>,
    node: Option<Text>,
    /// The workloads that the last write listed as short of pods.
    owed: BTreeSet<WorkloadId>,
}

/// Which Nodes may hold the record.
#[derive(Clone)]
pub(crate) enum RecordLocation {
    /// A Node of this pool, or any Node if it has none.
    Preferably(String),
    /// Only a Node of this pool, so that the record is deleted with the pool.
    Only(String),
}

impl Reporter {
    pub(crate) fn new(pool: &str, format: &'static PoolFormat) -> Self {
        let progress = Progress { run: new_run_id(), ..Progress::default() };
        let (kubernetes, earlier, is_displaced, has_events, record) = Default::default();
        let state = Mutex::new(ReporterState { progress, ..ReporterState::default() });
        Self { pool: pool.to_owned(), format, kubernetes, earlier, is_displaced, state, has_events, record }
    }

    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&mut Progress) -> T) -> T {
        edit(&mut lock(&self.state).progress)
    }

    /// Reports the start of a step. `step` counts from 1.
    pub(crate) fn step(&self, activity: Activity, step: usize, steps: usize, doing: &str) {
        {
            let ReporterState { progress, reported, .. } = &mut *lock(&self.state);
            let Progress { run, beat, pools, owed, .. } = std::mem::take(progress);
            let doing = doing.to_owned();
            *progress = Progress { activity, run, beat, step, steps, doing, pools, owed, ..Progress::default() };
            reported.clear();
        }
        self.info("Step", format!("{} pool {}, step {step} of {steps}: {doing}", activity.verb(), self.pool));
    }

    pub(crate) fn info(&self, reason: &'static str, message: String) {
        log::info!("{message}");
        self.queue(Event { pool: self.pool.clone(), reason, message, is_warning: false, time: Timestamp::now() });
    }

    pub(crate) fn warn(&self, reason: &'static str, message: String) {
        log::warn!("{message}");
        self.queue(Event { pool: self.pool.clone(), reason, message, is_warning: true, time: Timestamp::now() });
    }

    fn queue(&self, event: Event) {
        let mut state = lock(&self.state);
        if !state.are_events_denied {
            state.events.push_back(event);
            self.has_events.notify_one();
        }
    }

    /// Sets what the record shows as being waited for. `None` clears it.
    pub(crate) fn waiting_for(&self, what: Option<String>) {
        self.edit(|progress| (progress.waiting, progress.also_waiting) = (Vec::from_iter(what), 0));
    }

    pub(crate) fn draining(&self, pool: &str, pod_counts: PodCounts, obstacles: &[Obstacle], owed: Baselines) {
        self.edit(|progress| {
            (progress.pods_moved, progress.pods, progress.owed) =
                (pod_counts.moved, pod_counts.total, Vec::from_iter(owed));
            progress.waiting = obstacles.iter().take(OBSTACLES_SHOWN).map(Obstacle::to_string).collect();
            progress.also_waiting = obstacles.len().saturating_sub(OBSTACLES_SHOWN);
        });
        for obstacle in obstacles.iter().filter(|obstacle| !obstacle.cause.is_ordinary()) {
            if lock(&self.state).reported.insert((obstacle.workload.clone(), discriminant(&obstacle.cause))) {
                self.warn("DrainBlocked", format!("The drain of pool {pool} waits: {obstacle}"));
            }
        }
    }

    /// Sends Events as they come and writes the record at each heartbeat, for as long as it is polled.
    pub(crate) async fn keep_reporting(&self) -> std::convert::Infallible {
        let beat = async {
            loop {
                sleep_until(Instant::now() + HEARTBEAT).await;
                self.write(&mut *self.record.lock().await).await.ok();
            }
        };
        let events = async {
            loop {
                tokio::time::timeout(HEARTBEAT, self.has_events.notified()).await.ok();
                self.send_events().await;
            }
        };
        tokio::select! {
            biased;
            never = beat => never,
            never = events => never,
        }
    }

    /// Sends the Events that are queued, until one fails.
    pub(crate) async fn send_events(&self) {
        let Some(kubernetes) = self.kubernetes.get() else { return };
        // An Event leaves the queue only once it is sent, as this future may be dropped before that.
        while let Some(event) = { lock(&self.state).events.front().cloned() } {
            let sent = kubernetes.record_event(&event).await;
            let mut state = lock(&self.state);
            match sent {
                Ok(()) => drop(state.events.pop_front()),
                Err(error) if error.is_transient() => return,
                Err(error) => {
                    log::debug!("no Events are recorded: {error}");
                    state.are_events_denied = true;
                    state.events.clear();
                }
            }
        }
    }

    /// Keeps the record on one Node of `location` from now on, or with `None` nowhere, and removes it from all others.
    pub(crate) async fn keep_record(&self, location: Option<RecordLocation>) -> Result<(), Error> {
        let mut record = self.record.lock().await;
        *record = Record { location, ..Record::default() };
        let Some(kubernetes) = self.kubernetes.get() else { return Ok(()) };
        let nodes = kubernetes.list_nodes().await?;
        self.look_for_another_apply(&nodes);
        self.choose_node(&mut record, &nodes);
        self.write(&mut record).await?;
        if self.is_displaced() {
            return Ok(());
        }
        let holders = nodes.iter().filter(|node| node.progress.contains_key(&self.pool));
        for node in holders.filter(|node| record.node.as_ref() != Some(&node.name)) {
            match kubernetes.write_progress(&node.name, &self.pool, None).await {
                Err(error) if !is_denial(&error) && !matches!(error, Error::NotFound(_)) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Writes the record now if it does not yet list this workload as short of pods. Call it before an eviction, so
    /// that a later run learns of the eviction even if this one is killed.
    pub(crate) async fn record_owed(&self, workload: &WorkloadId) -> Result<(), Error> {
        let mut record = self.record.lock().await;
        let is_owed = self.edit(|progress| progress.owed.iter().any(|(id, _)| id == workload));
        if is_owed && !record.owed.contains(workload) { self.write(&mut record).await } else { Ok(()) }
    }

    pub(crate) fn is_displaced(&self) -> bool {
        self.is_displaced.load(Ordering::Relaxed)
    }

    fn look_for_another_apply(&self, nodes: &[Node]) {
        let (run, earlier) = (self.edit(|ours| ours.run.clone()), lock(&self.earlier));
        let others = Progress::all(nodes, &self.pool).filter(|seen| seen.run != run);
        let is_at_work = others.max_by_key(|seen| (seen.updated, seen.beat)).is_some_and(|seen| {
            seen.stopped.is_none() && earlier.as_ref().is_none_or(|earlier| !earlier.is_same_write(&seen))
        });
        self.is_displaced.fetch_or(is_at_work, Ordering::Relaxed);
    }

    /// Leaves the record behind, for `poolwright status` and the next apply.
    pub(crate) async fn record_stop(&self, why: String) {
        self.edit(|progress| (progress.stopped, progress.waiting, progress.also_waiting) = (Some(why), Vec::new(), 0));
        self.write(&mut *self.record.lock().await).await.ok();
    }

    fn choose_node(&self, record: &mut Record, nodes: &[Node]) {
        let Some(location @ (RecordLocation::Preferably(pool) | RecordLocation::Only(pool))) = &record.location else {
            return;
        };
        let is_own = |node: &Node| self.format.pool_of(node) == Some(pool);
        let allowed = nodes.iter().filter(|node| is_own(node) || matches!(location, RecordLocation::Preferably(_)));
        record.node = allowed.min_by_key(|node| (!is_own(node), &node.name)).map(|node| node.name.clone());
        if record.node.is_none() {
            record.location = None;
        }
    }

    async fn write(&self, record: &mut Record) -> Result<(), Error> {
        let Some(kubernetes) = self.kubernetes.get() else { return Ok(()) };
        while record.location.is_some() && !self.is_displaced() {
            let Some(node) = record.node.clone() else {
                self.choose_node(record, &kubernetes.list_nodes().await?);
                continue;
            };
            let held = match kubernetes.read_progress(&node, &self.pool).await {
                Err(error) if error.is_transient() => return Err(error),
                held => held.ok().flatten().as_deref().and_then(Progress::parse),
            };
            if held.is_none_or(|held| self.edit(|ours| held.run != ours.run)) {
                self.look_for_another_apply(&kubernetes.list_nodes().await?);
                if self.is_displaced() {
                    break;
                }
            }
            let progress = self.edit(|progress| {
                (progress.beat, progress.updated) = (progress.beat + 1, Timestamp::now());
                progress.clone()
            });
            let text = serde_json::to_string(&progress).unwrap_or_default();
            // If the write gets no answer, we do not know which workloads the stored record lists.
            record.owed.clear();
            match kubernetes.write_progress(&node, &self.pool, Some(&text)).await {
                Ok(()) => {
                    record.owed.extend(progress.owed.into_iter().map(|(id, _)| id));
                    break;
                }
                Err(Error::NotFound(_)) => record.node = None,
                Err(error) if is_denial(&error) => *record = Record::default(),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// A random UUID. Its bytes come from `fastrand`, so that a seeded simulation is reproducible.
fn new_run_id() -> String {
    uuid::Builder::from_random_bytes(fastrand::Rng::new().u128(..).to_le_bytes()).into_uuid().to_string()
}

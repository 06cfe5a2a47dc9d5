//! One rotation or deletion of one pool: its clients for the cloud and Kubernetes, and its locks.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use poolwright_cloud::{PollStatus, ended, pause, poll};
use poolwright_cluster::{Error, NodeEdit};
use poolwright_drain::{Baselines, Node, Pod};
use poolwright_model::{Diagnostic, Job};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};
use tokio::time::{Instant, sleep, timeout};

use crate::failure::{Failure, replaced};
use crate::kubernetes::is_denial;
use crate::manager::ClusterWork;
use crate::progress::HEARTBEAT;
use crate::reporter::{RecordLocation, Reporter};
use crate::settings::Settings;
use crate::{Cloud, Freshness, Kubernetes, Pool, PoolFormat, PoolManager, Progress, lock};

/// A progress record that is unchanged for this long belongs to an apply that has died.
const LEASE: Duration = HEARTBEAT.saturating_mul(3);
const NODE_EDITS_AT_ONCE: usize = 16;
/// How long Node edits in flight may still take once the job has ended, so that an undo sees them.
const EDIT_GRACE: Duration = Duration::from_secs(5);
/// The time limit for sending the last Events and for the last write of the progress record.
pub(crate) const FINAL_REPORT_LIMIT: Duration = Duration::from_secs(15);

pub(crate) struct Operation<'a> {
    pub cloud: &'a dyn Cloud,
    pub format: &'static PoolFormat,
    /// The pool's name in the state.
    pub name: &'a str,
    pub settings: Settings,
    pub work: Arc<ClusterWork>,
    pub reporter: Arc<Reporter>,
}

/// Holds the cluster's lock for as long as an operation moves pods.
pub(crate) enum ClusterLockGuard {
    Shared { _guard: OwnedRwLockReadGuard<()> },
    Exclusive { _guard: OwnedRwLockWriteGuard<()> },
}

/// Pauses a job's timeout until it is dropped.
pub(crate) struct PausedTimeout<'a>(&'a Job);

impl<'a> PausedTimeout<'a> {
    pub(crate) fn new(job: &'a Job) -> Self {
        job.pause(Instant::now().into_std());
        Self(job)
    }
}

impl Drop for PausedTimeout<'_> {
    fn drop(&mut self) {
        self.0.resume(Instant::now().into_std());
    }
}

pub(crate) fn restart_timeout(job: &Job) {
    job.renew(Instant::now().into_std());
}

impl<'a> Operation<'a> {
    pub(crate) fn new(manager: &PoolManager, cloud: &'a dyn Cloud, name: &'a str, settings: Settings) -> Self {
        let (format, work) = (cloud.format(), manager.work_on(cloud));
        let reporter = Arc::new(Reporter::new(name, format));
        Self { cloud, format, name, settings, work, reporter }
    }

    /// Does the work with the reporter running beside it.
    pub(crate) async fn reporting<T>(&self, work: impl Future<Output = T>) -> T {
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            never = self.reporter.keep_reporting() => match never {},
        };
        timeout(FINAL_REPORT_LIMIT, self.reporter.send_events()).await.ok();
        outcome
    }

    /// The workloads that are short of pods because this operation, or an earlier run of it, evicted them.
    pub(crate) fn owed(&self) -> Baselines {
        self.reporter.edit(|progress| progress.owed.iter().cloned().collect())
    }

    /// The cluster, if it has answered in this operation. After that an outage is waited out, and never taken to mean
    /// that the cloud must drain.
    pub(crate) fn connected(&self) -> Option<&Arc<dyn Kubernetes>> {
        self.reporter.kubernetes.get()
    }

    /// Connects to Kubernetes, and retries for `retry_for` if it has not answered yet. The inner error
    /// says why it cannot be used.
    pub(crate) async fn connect(
        &self,
        retry_for: Duration,
        job: &Job,
    ) -> Result<Result<Arc<dyn Kubernetes>, String>, Failure> {
        if let Some(kubernetes) = self.connected() {
            return Ok(Ok(kubernetes.clone()));
        }
        let connect = async {
            let (kubernetes, started) = (self.cloud.kubernetes(job).await?, Instant::now());
            let nodes = loop {
                match kubernetes.list_nodes().await {
                    Err(error) if error.is_transient() && started.elapsed() < retry_for => sleep(HEARTBEAT).await,
                    listed => break listed.map_err(|error| error.to_string())?,
                }
            };
            self.inherit(Progress::latest(&nodes, self.name));
            Ok(self.reporter.kubernetes.get_or_init(|| kubernetes).clone())
        };
        self.until_ended("Kubernetes", job, connect).await
    }

    fn inherit(&self, earlier: Option<Progress>) {
        let Progress { owed, pools, .. } = earlier.clone().unwrap_or_default();
        self.reporter.edit(|progress| (progress.owed, progress.pools) = (owed, pools));
        *lock(&self.reporter.earlier) = earlier;
    }

    /// Waits, with the timeout paused, for as long as another apply is at work on the pool.
    pub(crate) async fn await_other_apply(&self, job: &Job) -> Result<(), Failure> {
        let Some(kubernetes) = self.connected() else { return Ok(()) };
        let (_paused, what) = (PausedTimeout::new(job), format!("another apply to finish with pool {}", self.name));
        self.inherit(Progress::latest(&self.call_kubernetes(job, kubernetes.list_nodes()).await?, self.name));
        while let Some(seen) = { lock(&self.reporter.earlier).clone() }.filter(|it| it.is_under_way(Timestamp::now())) {
            log::info!("Waiting for {what}, or to turn out to have been killed");
            self.pause(LEASE, &what, job).await?;
            let latest = Progress::latest(&self.call_kubernetes(job, kubernetes.list_nodes()).await?, self.name);
            let is_abandoned = latest.as_ref().is_some_and(|latest| latest.is_same_write(&seen));
            self.inherit(latest);
            if is_abandoned {
                break;
            }
        }
        Ok(())
    }

    /// Takes the cluster's lock, with the timeout paused. It is exclusive if the pods of these pools
    /// depend on other pools.
    ///
    /// A pod that selects pools by name cannot use a temporary pool, and with `delete_first` no pod can. Such pods need
    /// the cluster's other pools to stay schedulable.
    pub(crate) async fn lock_cluster(&self, pools: &[&str], job: &Job) -> Result<ClusterLockGuard, Failure> {
        let (what, cluster_lock) = ("another pool's turn to end", || self.work.cluster_lock.clone());
        let _paused = PausedTimeout::new(job);
        let shared = self.until_ended(what, job, cluster_lock().read_owned()).await?;
        // Check only with the lock held, as another operation may have moved such pods here.
        if !self.depends_on_other_pools(pools, job).await? {
            return Ok(ClusterLockGuard::Shared { _guard: shared });
        }
        drop(shared);
        log::info!("The pods of pool {} depend on other pools, so none of those changes at the same time", self.name);
        Ok(ClusterLockGuard::Exclusive { _guard: self.until_ended(what, job, cluster_lock().write_owned()).await? })
    }

    async fn depends_on_other_pools(&self, pools: &[&str], job: &Job) -> Result<bool, Failure> {
        let Some(kubernetes) = self.connected() else { return Ok(self.settings.deletes_first) };
        // If the pods cannot be read, assume that they depend on other pools.
        let Ok(watch) = self.until_ended("Kubernetes", job, kubernetes.watch()).await? else { return Ok(true) };
        let view = &watch.observed.borrow().view;
        let nodes = pools.iter().flat_map(|pool| self.format.nodes_of(view.nodes.values(), pool));
        let nodes: std::collections::HashSet<_> = nodes.map(|node| &node.name).collect();
        let selects_pool = |pod: &Pod| pod.node_label_keys.iter().any(|key| self.format.node_labels.contains(&&**key));
        let mut residents = view.pods.values().filter(|pod| pod.node.iter().any(|node| nodes.contains(node)));
        Ok(residents.any(|pod| self.settings.deletes_first || selects_pool(pod)))
    }

    pub(crate) async fn pools(&self, job: &Job) -> Result<Vec<Pool>, Diagnostic> {
        self.cloud.pools(Freshness::Fresh, job).await
    }

    /// This operation's pools: the one in the state, if it exists, and those that its rotation has created.
    pub(crate) fn own<'p>(&self, pools: &'p [Pool]) -> Vec<&'p Pool> {
        let created = self.format.created_for(&Vec::from_iter(pools.iter().map(|pool| &pool.document)), self.name);
        let names = [self.name].into_iter().chain(created.iter().map(|pool| pool.name));
        names.filter_map(|name| crate::pool::named(pools, name)).collect()
    }

    /// Waits until the cloud is running no operation on this operation's pools, and returns all of the cluster's pools.
    pub(crate) async fn settled(&self, job: &Job) -> Result<Vec<Pool>, Diagnostic> {
        let check = || async {
            Ok(match self.pools(job).await {
                Ok(pools) if self.own(&pools).iter().any(|pool| pool.condition.is_busy()) => {
                    PollStatus::running("busy")
                }
                outcome => PollStatus::Done(outcome),
            })
        };
        poll(&format!("an operation on pool {}", self.name), job, check)
            .await
            .map_err(|error| self.interrupted(&error))?
    }

    /// The pool as it is now. `None` if it is gone, and an error if a later pool has its name.
    pub(crate) fn find_same<'p>(&self, pool: &Pool, pools: &'p [Pool]) -> Result<Option<&'p Pool>, Diagnostic> {
        match crate::pool::named(pools, &pool.name) {
            Some(live) if !pool.may_be(self.format, live) => Err(replaced(&pool.name)),
            live => Ok(live),
        }
    }

    pub(crate) async fn keep_record(&self, location: Option<RecordLocation>, job: &Job) -> Result<(), Failure> {
        // A write of the record is tried only once, so a short outage is waited out here.
        let started = Instant::now();
        loop {
            match self.until_ended("Kubernetes", job, self.reporter.keep_record(location.clone())).await? {
                Err(error) if error.is_transient() && started.elapsed() < Duration::from_mins(2) => {}
                _ if self.reporter.is_displaced() => return Err(Failure::Contended),
                outcome => return outcome.map_err(|error| self.lost_kubernetes(&error)),
            }
            self.pause(HEARTBEAT, "Kubernetes", job).await?;
        }
    }

    /// Makes an edit to the named Nodes. The inner error is a refusal by RBAC or by an admission policy.
    pub(crate) async fn edit_nodes(
        &self,
        names: Vec<&str>,
        edit: NodeEdit,
        job: &Job,
    ) -> Result<Result<(), Error>, Failure> {
        let Some(kubernetes) = self.connected() else { return Ok(Ok(())) };
        let what = "Nodes to be edited";
        let edits: Vec<_> = names.into_iter().map(|name| kubernetes.change_node(name, edit)).collect();
        let edits = stream::iter(edits).take_until(ended(what, job)).buffer_unordered(NODE_EDITS_AT_ONCE);
        let edited = tokio::select! {
        biased;
               edited = edits.try_collect::<()>() => edited,
               () = ended(what, job).then(|_| sleep(EDIT_GRACE)) => Ok(()),
           };
        self.pause(Duration::ZERO, what, job).await?;
        match edited {
            Err(error) if !is_denial(&error) => Err(self.lost_kubernetes(&error)),
            edited => Ok(edited),
        }
    }

    /// Makes an edit to those of a pool's Nodes that need it. A refusal is ignored, with a warning if
    /// the edit is an undo.
    pub(crate) async fn edit_pool(&self, pool: &str, edit: NodeEdit, nodes: &[Node], job: &Job) -> Result<(), Failure> {
        let is_due = |node: &&Node| match edit {
            NodeEdit::Cordon => !node.cordoned,
            NodeEdit::Uncordon => node.cordoned_by_us,
            NodeEdit::DisableScaleDown => !node.scale_down_disabled,
            NodeEdit::EnableScaleDown => node.scale_down_disabled_by_us,
        };
        let due = self.format.nodes_of(nodes, pool).into_iter().filter(is_due).map(|node| &*node.name).collect();
        if let Err(denial) = self.edit_nodes(due, edit, job).await?
            && matches!(edit, NodeEdit::Uncordon | NodeEdit::EnableScaleDown)
        {
            let detail = format!("Kubernetes refused the edit: {denial}.\n\n`poolwright status` prints the commands.");
            job.warn(Diagnostic::warning(format!("Our edits to the nodes of pool {pool} were not undone"), detail));
        }
        Ok(())
    }

    /// Every Node, or none if the cluster has not answered.
    pub(crate) async fn nodes(&self, job: &Job) -> Result<Vec<Node>, Failure> {
        let Some(kubernetes) = self.connected() else { return Ok(Vec::new()) };
        self.call_kubernetes(job, kubernetes.list_nodes()).await
    }

    /// Awaits a call to Kubernetes, unless the job ends first.
    pub(crate) async fn call_kubernetes<T>(
        &self,
        job: &Job,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Failure> {
        self.until_ended("Kubernetes", job, call).await?.map_err(|error| self.lost_kubernetes(&error))
    }

    /// Awaits `work`, unless the job ends first. `what` completes "waiting for ...".
    pub(crate) async fn until_ended<T>(
        &self,
        what: &str,
        job: &Job,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            error = ended(what, job) => Err(self.interrupted(&error).into()),
            outcome = work => Ok(outcome),
        }
    }

    pub(crate) async fn pause(&self, length: Duration, what: &str, job: &Job) -> Result<(), Failure> {
        pause(length, what, job).await.map_err(|error| self.interrupted(&error).into())
    }

    fn interrupted(&self, error: &poolwright_cloud::Error) -> Diagnostic {
        error.diagnostic(format!("Work on pool {} was cut short", self.name))
    }

    pub(crate) fn lost_kubernetes(&self, error: &Error) -> Failure {
        let detail = format!("It answered before, but now {error}. Apply again once it is back.");
        Diagnostic::error(format!("Kubernetes was lost during work on pool {}", self.name), detail).into()
    }
}

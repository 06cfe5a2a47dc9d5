//! Carries out what [`Drain`] decides: cordons, evicts, and waits for the cluster to change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use poolwright_cluster::{Error, NodeEdit, Watch};
use poolwright_drain::{
    Baselines, Decision, Drain, DrainPolicy, DrainStatus, EvictionOutcome, Exemption, Node, Removal, Scope, Text,
};
use poolwright_model::{Diagnostic, Job};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Retirement;
use crate::failure::{Failure, bullets, replaced};
use crate::operation::{Operation, PausedTimeout, restart_timeout};
use crate::settings::format_duration;
use crate::{Kubernetes, Progress, lock};

/// Changes that come within this time are handled in one decision.
const TICK: Duration = Duration::from_millis(50);
/// How long the view may still show a Node as schedulable after we have cordoned it.
const CORDON_LAG: Duration = Duration::from_secs(5);
/// An outage is waited out for this long, or for `drain_timeout` if that is longer.
const OUTAGE_LIMIT: Duration = Duration::from_mins(2);

pub(super) enum DrainOutcome {
    Empty,
    /// RBAC or an admission policy forbids it.
    CannotCordon(Error),
}

/// What a fresh list shows on a pool whose drain is done.
#[derive(Clone, Copy)]
pub(super) struct DrainEvidence {
    pub nodes: usize,
    pub has_movable_pods: bool,
    /// Some workload tolerates the cordon, so a pod may still land there.
    pub may_get_pods: bool,
    /// Whether a Node that we drained is still there, which proves that the pool is not a later one of its name.
    pub has_drained_node: bool,
}

pub(super) struct DrainRun<'a> {
    operation: &'a Operation<'a>,
    retirement: &'a Retirement<'a>,
    kubernetes: Arc<dyn Kubernetes>,
    watch: Watch,
    drain: Drain,
    /// The workloads that the drains of other pools, in any apply, had left short when this one began.
    owed_to_others: Baselines,
    outage_limit: Duration,
    outage_since: Option<Instant>,
    /// Every Node of the pool that has been seen, by uid, and when we last cordoned it.
    nodes: HashMap<Text, Option<Instant>>,
    requests: JoinSet<(Removal, EvictionOutcome)>,
    /// The uids of the pods whose removal has had no answer.
    unanswered: HashSet<Text>,
    /// The uids of the pods that we lack the right to evict.
    forbidden: HashSet<Text>,
    is_soaking: bool,
}

impl<'a> DrainRun<'a> {
    pub(super) fn new(
        operation: &'a Operation<'a>,
        kubernetes: Arc<dyn Kubernetes>,
        watch: Watch,
        retirement: &'a Retirement<'a>,
        policy: DrainPolicy,
    ) -> Self {
        let outage_limit = policy.timeout.max(OUTAGE_LIMIT);
        let drain = Drain::new(policy, &operation.owed(), Instant::now().into_std());
        let (outage_since, nodes, requests, unanswered, forbidden, is_soaking) = Default::default();
        let owed_to_others = Progress::owed_elsewhere(watch.observed.borrow().view.nodes.values(), operation.name);
        Self {
            operation,
            retirement,
            kubernetes,
            watch,
            drain,
            owed_to_others,
            outage_limit,
            outage_since,
            nodes,
            requests,
            unanswered,
            forbidden,
            is_soaking,
        }
    }

    fn pool(&self) -> &'a str {
        &self.retirement.retired.pool.name
    }

    pub(super) async fn run(&mut self, job: &Job) -> Result<DrainOutcome, Failure> {
        // The drain has time limits of its own, so pause the job's timeout unless the user wrote it.
        let _paused = (!job.is_timeout_written).then(|| PausedTimeout::new(job));
        let mut is_fresh = false;
        loop {
            if let Err(denial) = self.cordon(job).await? {
                return Ok(DrainOutcome::CannotCordon(denial));
            }
            let started = Instant::now();
            let Decision { status, review_at, .. } = self.decide()?;
            let _soak = matches!(status, DrainStatus::Soaking(_)).then(|| PausedTimeout::new(job));
            match status {
                DrainStatus::Done => {
                    restart_timeout(job);
                    return Ok(DrainOutcome::Empty);
                }
                DrainStatus::Unhealthy(obstacles) if is_fresh => return Err(Failure::Unhealthy(obstacles)),
                DrainStatus::Blocked(obstacles) if is_fresh => return Err(Failure::Blocked(obstacles)),
                // List the cluster again before failing, as a watch may have stopped silently.
                DrainStatus::Unhealthy(_) | DrainStatus::Blocked(_) => {
                    self.refresh(job).await?;
                    is_fresh = true;
                }
                DrainStatus::Draining | DrainStatus::Soaking(_) => {
                    is_fresh = false;
                    // On a large cluster each decision is costly, and must leave most of the processor to the watches.
                    self.wait(review_at.into(), TICK.max(started.elapsed() * 3), job).await?;
                }
            }
        }
    }

    /// Lists the cluster again to confirm that the pool is drained. `None` if it is not.
    pub(super) async fn verify(&mut self, job: &Job) -> Result<Option<DrainEvidence>, Failure> {
        self.refresh(job).await?;
        if self.decide()?.status != DrainStatus::Done {
            return Ok(None);
        }
        let view = &self.watch.observed.borrow().view;
        let nodes = self.operation.format.nodes_of(view.nodes.values(), self.pool());
        let has_movable_pods = !self.drain.left_to_cloud().is_empty();
        let may_get_pods = view.pods.values().any(|pod| pod.tolerates_cordon);
        Ok(Some(DrainEvidence {
            nodes: nodes.len(),
            has_movable_pods,
            may_get_pods,
            has_drained_node: !nodes.is_empty(),
        }))
    }

    pub(super) fn leaves_forbidden_pods(&self) -> bool {
        self.watch.observed.borrow().view.pods.values().any(|pod| self.forbidden.contains(&pod.uid))
    }

    async fn refresh(&mut self, job: &Job) -> Result<(), Failure> {
        let started = Instant::now();
        self.watch = self.operation.call_kubernetes(job, self.kubernetes.watch()).await?;
        self.outage_since.get_or_insert(started);
        Ok(())
    }

    fn needs_cordon(&self, node: &Node) -> bool {
        self.nodes
            .get(&node.uid)
            .is_none_or(|cordoned| !node.cordoned && cordoned.is_none_or(|at| at.elapsed() >= CORDON_LAG))
    }

    /// Cordons the pool's Nodes, including those that a repair or an upgrade has added or that someone has uncordoned.
    async fn cordon(&mut self, job: &Job) -> Result<Result<(), Error>, Failure> {
        let (due, has_known) = {
            let view = &self.watch.observed.borrow().view;
            let nodes = self.operation.format.nodes_of(view.nodes.values(), self.pool());
            let has_known = nodes.iter().any(|node| self.nodes.contains_key(&node.uid));
            let due = nodes.into_iter().filter(|node| self.needs_cordon(node));
            (Vec::from_iter(due.map(|node| (node.uid.clone(), node.name.clone(), node.cordoned))), has_known)
        };
        if !self.nodes.is_empty() && due.iter().any(|(uid, ..)| !self.nodes.contains_key(uid)) {
            // The new Nodes may belong to a different pool that has since taken this name.
            self.operation.find_same(self.retirement.retired.pool, &self.operation.pools(job).await?)?;
            if !has_known {
                return Err(replaced(self.pool()).into());
            }
        }
        let uncordoned: Vec<&str> = due.iter().filter(|(.., cordoned)| !cordoned).map(|(_, name, _)| &**name).collect();
        let edited = if uncordoned.is_empty() {
            Ok(())
        } else {
            self.operation.edit_nodes(uncordoned, NodeEdit::Cordon, job).await?
        };
        self.nodes.extend(due.into_iter().map(|(uid, _, cordoned)| (uid, (!cordoned).then(Instant::now))));
        Ok(edited)
    }

    /// Decides on the latest view, and sends the removals.
    fn decide(&mut self) -> Result<Decision, Failure> {
        let (operation, pool, now) = (self.operation, self.pool(), Instant::now());
        let waiting = |time: Duration| Decision {
            removals: Vec::new(),
            status: DrainStatus::Draining,
            review_at: (now + time).into_std(),
        };
        let mut receiver = self.watch.observed.clone();
        self.watch.observed.mark_unchanged();
        let observed = receiver.borrow_and_update();
        if let Some(error) = observed.failures.values().next() {
            if self.outage_since.is_none() {
                log::warn!("The drain of pool {pool} waits for Kubernetes: {error}");
            }
            let left = self.outage_limit.saturating_sub(now - *self.outage_since.get_or_insert(now));
            return if left.is_zero() { Err(operation.lost_kubernetes(error)) } else { Ok(waiting(left)) };
        }
        self.outage_since.take().into_iter().for_each(|since| self.drain.record_outage(now - since));
        let view = &observed.view;
        if operation.reporter.is_displaced() {
            return Err(Failure::Contended);
        }
        let drained = operation.format.nodes_of(view.nodes.values(), pool);
        if drained.iter().any(|node| self.needs_cordon(node)) {
            return Ok(waiting(Duration::ZERO));
        }
        let receiving =
            self.retirement.onto.iter().flat_map(|it| operation.format.nodes_of(view.nodes.values(), &it.pool.name));
        let receiving: Vec<&Node> = receiving.collect();

        // Under one lock, so that two drains never both take a workload's last spare pod.
        let mut drains = lock(&operation.work.drains);
        while let Some(Ok((removal, answer))) = self.requests.try_join_next() {
            if !matches!(answer, EvictionOutcome::Accepted | EvictionOutcome::Unanswered) {
                drains.evicted.remove(&removal.uid);
            }
            if answer != EvictionOutcome::Unanswered {
                self.unanswered.remove(&removal.uid);
            }
            self.forbidden.extend((answer == EvictionOutcome::Forbidden).then(|| removal.uid.clone()));
            self.drain.answered(&removal, answer, now.into_std());
        }
        let others = drains.baselines.iter().filter(|(other, _)| *other != pool);
        let mut concurrent = std::mem::take(&mut self.owed_to_others);
        concurrent.extend(others.flat_map(|(_, baselines)| baselines.clone()));
        let scope = Scope { drained: &drained, receiving: &receiving, evicted_by_others: &drains.evicted };
        self.drain.observe(view, &scope, &concurrent, now.into_std());
        let (decision, obstacles) = (self.drain.decide(), self.drain.obstacles());
        for removal in &decision.removals {
            self.drain.sent(removal);
            drains.evicted.insert(removal.uid.clone());
            self.unanswered.insert(removal.uid.clone());
        }
        drains.baselines.insert(pool.to_owned(), self.drain.baselines());
        drop(drains);

        operation.reporter.draining(pool, self.drain.pod_counts(), &obstacles, self.drain.owed());
        self.report_soak(&decision.status);
        decision.removals.iter().for_each(|removal| self.send(removal.clone()));
        Ok(decision)
    }

    fn report_soak(&mut self, status: &DrainStatus) {
        let (reporter, was_soaking) = (&self.operation.reporter, self.is_soaking);
        self.is_soaking = matches!(status, DrainStatus::Soaking(_));
        if let DrainStatus::Soaking(left) = status {
            let left = format_duration(Duration::from_secs(left.as_secs_f64().ceil() as u64));
            reporter.waiting_for(Some(format!("the soak, which has {left} to go")));
            if !was_soaking {
                let message = format!(
                    "Pool {} is empty, and goes once its workloads have stayed healthy for {left}",
                    self.pool()
                );
                reporter.info("Soaking", message);
            }
        }
    }

    fn send(&mut self, removal: Removal) {
        let (kubernetes, reporter) = (self.kubernetes.clone(), self.operation.reporter.clone());
        self.requests.spawn(async move {
            let answer = match reporter.record_owed(&removal.workload).await {
                Ok(()) if reporter.is_displaced() => {
                    EvictionOutcome::Denied("another apply has taken the pool over".into())
                }
                Ok(()) => kubernetes.remove_pod(&removal).await,
                Err(error) => EvictionOutcome::Denied(error.to_string().into()),
            };
            let verb = if removal.is_forced { "Deleting" } else { "Evicting" };
            log::debug!("{verb} pod {}/{}: {answer:?}", removal.workload.namespace, removal.name);
            (removal, answer)
        });
    }

    /// Returns once something has changed or `until` has come, and no sooner than after `rest`.
    async fn wait(&mut self, until: Instant, rest: Duration, job: &Job) -> Result<(), Failure> {
        let (operation, what) = (self.operation, format!("the drain of pool {}", self.pool()));
        // Wake early to collect the answers to evictions, and to update the soak's remaining time.
        let is_busy = !self.requests.is_empty() || self.is_soaking;
        let until =
            if is_busy { until.min(Instant::now() + if self.is_soaking { CORDON_LAG } else { rest }) } else { until };
        let change = async {
            tokio::select! {
                biased;
                Ok(()) = self.watch.observed.changed() => {}
                () = sleep_until(until) => {}
            }
        };
        operation.pause(rest, &what, job).await?;
        operation.until_ended(&what, job, change).await
    }

    /// Warns the user of everything that the drain stopped waiting for.
    pub(super) fn warn_of_exemptions(&self, job: &Job) {
        let pool = self.pool();
        let warn = |summary: String, lead: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                self.operation
                    .reporter
                    .warn("Waived", format!("{summary}: {}", lines[..lines.len().min(3)].join("; ")));
                job.warn(Diagnostic::warning(summary, format!("{lead}\n{}", bullets(&lines))));
            }
        };
        let (mut forced, mut ignored, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        let mut named = HashSet::new();
        for exemption in self.drain.exemptions() {
            match exemption {
                Exemption::Forced(obstacle) => forced.push(obstacle.to_string()),
                Exemption::Ignored(obstacle) if named.insert(&obstacle.workload) => ignored.push(obstacle.to_string()),
                Exemption::Ignored(_) => {}
                Exemption::WaitsOnUnready { workload, pod } => {
                    waiting.push(format!("{workload} waits for its pod {pod}"))
                }
            }
        }
        warn(
            format!("Pods were forced off pool {pool}"),
            "`rotation.force` is set, so pods were deleted past these:",
            forced,
        );
        warn(format!("Some pods of pool {pool} have no Ready replacement"), "The drain went on without them:", ignored);
        warn(
            format!("Some StatefulSets of pool {pool} are short of pods"),
            "They replace no pod until one that was not Ready before is. Repair that pod:",
            waiting,
        );
        let fate = match self.operation.format.breaks_budgets() {
            true => "which does not honour disruption budgets",
            false => "which honours only written disruption budgets and may take all of a workload that has none",
        };
        warn(
            format!("Some pods of pool {pool} were left to the cloud to evict"),
            &format!(
                "They came back to its cordoned nodes, or we may not evict them. They go with the cloud's \
                 delete, {fate}:"
            ),
            self.drain.left_to_cloud(),
        );
    }
}

impl Drop for DrainRun<'_> {
    fn drop(&mut self) {
        let mut drains = lock(&self.operation.work.drains);
        // Nobody will retry the unanswered evictions, so other drains must stop counting those pods as evicted.
        drains.evicted.retain(|uid| !self.unanswered.contains(uid));
        drains.baselines.insert(self.pool().to_owned(), self.drain.owed());
    }
}

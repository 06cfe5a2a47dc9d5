//! Retires a pool, for rotation and deletion alike: prepare the pools that take its pods, suspend its autoscaler,
//! cordon, evict, verify, delete. Any failure undoes the cordons and restores the autoscaler.

mod delete;
mod drain;
mod receiver;
mod recheck;

use std::time::Duration;

use poolwright_cluster::{Error, NodeEdit};
use poolwright_drain::DrainPolicy;
use poolwright_model::{Diagnostic, Job, Stop};

use self::drain::{DrainOutcome, DrainRun};
use crate::failure::Failure;
use crate::marker::DELETING;
use crate::operation::{Operation, restart_timeout};
use crate::reporter::RecordLocation;
use crate::size::Sizing;
use crate::{AdjustError, Adjustment, Autoscaler, Bounds, Condition, Pool};

/// How long a cluster that has never answered is tried before its pool is left to the cloud to drain.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Replaces [`CONNECT_TIMEOUT`] on a cloud whose delete ignores budgets, as only our drain can protect them.
const LONG_CONNECT_TIMEOUT: Duration = Duration::from_mins(1);
/// The time limit for undoing the cordons. Restoring the autoscaler has its own limit of this length.
const UNDO_LIMIT: Duration = Duration::from_mins(5);

/// A pool, with the autoscaler bounds that it has when no drain has suspended them.
#[derive(Clone, Copy)]
pub(crate) struct PoolWithBounds<'a> {
    pub pool: &'a Pool,
    pub bounds: Option<Bounds>,
}

pub(crate) struct Retirement<'a> {
    pub retired: PoolWithBounds<'a>,
    /// The pools that are to take its pods. If any are given, it is deleted only while one of them exists.
    pub onto: Vec<PoolWithBounds<'a>>,
    /// `None` leaves the drain to the cloud.
    pub policy: Option<DrainPolicy>,
    /// Whether the forecast is made again on the real nodes before a pod moves.
    pub rechecks: bool,
    /// Whether to mark the pool as being deleted, so that a later apply can undo what a kill leaves. A rotation has its
    /// own marker instead.
    pub is_marked: bool,
    /// Whether this is the last pool to go. No mark then brings a later apply back, so our annotations must be off the
    /// other pools' Nodes before the delete.
    pub is_last: bool,
}

/// What a drain may have left behind, beside its cordons.
pub(crate) struct Leftovers {
    /// The cloud was asked to suspend the autoscaler or to mark the pool, and a read may not show that yet.
    pub is_suspended: bool,
    pub is_marked: bool,
    /// Whether the work is still to be done, so that its progress record must stay.
    pub keeps_record: bool,
}

pub(crate) struct RetireError {
    pub failure: Failure,
    /// How the pool is left, in a sentence or two.
    pub aftermath: String,
}

impl Operation<'_> {
    pub(crate) async fn retire(&self, retirement: &Retirement<'_>, job: &Job) -> Result<(), RetireError> {
        let mut is_suspended = false;
        let failure = match self.drain_and_delete(retirement, &mut is_suspended, job).await {
            Ok(()) => return Ok(()),
            Err(failure) => failure,
        };
        let aftermath = match failure {
            Failure::Contended => String::new(),
            _ => self.undo(retirement, is_suspended, job).await,
        };
        Err(RetireError { failure, aftermath })
    }

    async fn drain_and_delete(
        &self,
        retirement: &Retirement<'_>,
        is_suspended: &mut bool,
        job: &Job,
    ) -> Result<(), Failure> {
        let Retirement { retired: PoolWithBounds { pool, .. }, onto, .. } = retirement;
        let Some(mut policy) = retirement.policy.clone() else { return self.delete(retirement, None, job).await };
        let involved = onto.iter().map(|it| it.pool).chain([*pool]).map(|pool| pool.name.clone());
        self.reporter.edit(|progress| progress.pools.extend(involved));
        policy.cloud_ignores_budgets = self.format.breaks_budgets();
        let waits_longer = policy.cloud_ignores_budgets && !pool.is_known_to_be_empty();
        let kubernetes = self.connect(if waits_longer { LONG_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT }, job).await?;
        let location = onto
            .first()
            .map_or(RecordLocation::Only(pool.name.clone()), |it| RecordLocation::Preferably(it.pool.name.clone()));
        let keep_record = async || match retirement.is_marked {
            true => Ok(()),
            false => self.keep_record(Some(location.clone()), job).await,
        };
        keep_record().await?;
        for receiving in onto {
            self.prepare_receiver(*receiving, pool, job).await?;
            // The receiving pool's Nodes may only now have joined. Move the progress record to one of them, or it would
            // be deleted with the retired pool.
            keep_record().await?;
        }
        restart_timeout(job);

        let drained = match kubernetes {
            Err(why) => Err(why),
            Ok(kubernetes) => match self.until_ended("Kubernetes", job, kubernetes.watch()).await? {
                Err(error @ Error::Forbidden(_)) => Err(error.to_string()),
                Err(error) => return Err(self.lost_kubernetes(&error)),
                Ok(watch) => {
                    let has_nodes =
                        !self.format.nodes_of(watch.observed.borrow().view.nodes.values(), &pool.name).is_empty();
                    if !has_nodes {
                        policy.soak = Duration::ZERO;
                    } else if retirement.rechecks {
                        self.recheck(&*kubernetes, retirement, &mut policy, job).await?;
                    }
                    self.suspend_autoscaler(retirement, has_nodes, is_suspended, job).await?;
                    let mut draining = DrainRun::new(self, kubernetes, watch, retirement, policy);
                    match draining.run(job).await? {
                        DrainOutcome::Empty => Ok(draining),
                        DrainOutcome::CannotCordon(denial) => {
                            self.check_undrained_delete(pool, &format!("its nodes may not be cordoned: {denial}"))?;
                            Err(denial.to_string())
                        }
                    }
                }
            },
        };
        let draining = drained.inspect_err(|why| self.leave_to_cloud(retirement, why, job)).ok();
        self.clean_up_if_last(retirement, job).await?;
        self.delete(retirement, draining, job).await
    }

    /// Takes our annotations off the Nodes that stay, if no later apply would come back to them.
    async fn clean_up_if_last(&self, retirement: &Retirement<'_>, job: &Job) -> Result<(), Failure> {
        if !retirement.is_last || retirement.onto.is_empty() {
            return Ok(());
        }
        let nodes = self.nodes(job).await?;
        for receiving in &retirement.onto {
            self.edit_pool(&receiving.pool.name, NodeEdit::EnableScaleDown, &nodes, job).await?;
        }
        self.keep_record(Some(RecordLocation::Only(retirement.retired.pool.name.clone())), job).await
    }

    /// Switches the pool's autoscaler off, as it would answer the evictions with new nodes. Also sets
    /// the deletion mark.
    async fn suspend_autoscaler(
        &self,
        retirement: &Retirement<'_>,
        has_nodes: bool,
        is_suspended: &mut bool,
        job: &Job,
    ) -> Result<(), Failure> {
        let PoolWithBounds { pool, bounds } = retirement.retired;
        let pools = self.pools(job).await?;
        let Some(live) = self.find_same(pool, &pools)? else { return Ok(()) };
        let autoscaler = live.bounds.is_some().then_some(Autoscaler::Off);
        let is_marked = (self.format.mark)(&live.document, DELETING).is_some();
        let sizing = Sizing { nodes: live.size.map_or(0, |size| size.largest_zone), bounds };
        let mark = retirement.is_marked && !is_marked && (has_nodes || autoscaler.is_some());
        let adjustment =
            Adjustment { autoscaler, marks: Vec::from_iter(mark.then(|| (DELETING, Some(sizing.to_string())))) };
        // Leave a failed pool alone, as an update would have the cloud retry the failed operation.
        if adjustment != Adjustment::default() && live.condition != Condition::Failed {
            *is_suspended = true;
            match self.cloud.adjust(live, &adjustment, job).await {
                Ok(()) => restart_timeout(job),
                Err(AdjustError { diagnostic, is_refusal: true }) => {
                    *is_suspended = false;
                    let message = format!(
                        "Pool {} is drained as it is, as the cloud refuses to update it: {}",
                        pool.name, diagnostic.detail
                    );
                    self.reporter.warn("NotHeld", poolwright_cluster::one_line(&message));
                }
                Err(AdjustError { diagnostic, .. }) => return Err(diagnostic.into()),
            }
        }
        if retirement.is_marked {
            self.keep_record(Some(RecordLocation::Only(pool.name.clone())), job).await?;
        }
        Ok(())
    }

    /// Fails if pods that we cannot evict would be left to a delete that ignores budgets, unless `force` is set. `why`
    /// is a clause that says why the pool cannot be drained.
    fn check_undrained_delete(&self, pool: &Pool, why: &str) -> Result<(), Diagnostic> {
        if !self.format.breaks_budgets() || self.settings.force {
            return Ok(());
        }
        let detail = format!(
            "It cannot be drained, as {why}. The cloud's own delete does not honour disruption budgets.\n\nLet this \
             identity patch Nodes and evict pods. To delete the pool whatever runs there, set `force` in the \
             provider's `rotation` block."
        );
        Err(Diagnostic::error(format!("Pool {} cannot be deleted within budgets", pool.name), detail))
    }

    fn leave_to_cloud(&self, retirement: &Retirement<'_>, why: &str, job: &Job) {
        let pool = retirement.retired.pool;
        if pool.is_known_to_be_empty() {
            return;
        }
        let (name, outcome, budgets) = match self.format.breaks_budgets() {
            true => (
                &*pool.name,
                "was not drained, so its disruption budgets were not protected",
                "The cloud's own delete is used, which takes all nodes at once and does not honour disruption budgets.",
            ),
            false => (
                self.name,
                "was left to the cloud to drain",
                "The cloud's own delete is used, which honours disruption budgets within the cloud's own time limit.",
            ),
        };
        let soak = retirement.policy.as_ref().is_some_and(|policy| !policy.soak.is_zero());
        let unwatched = if soak { ", and there is no soak" } else { "" };
        let detail =
            format!("Kubernetes could not be used: {why}.\n\n{budgets} The pods' health is not watched{unwatched}.");
        self.reporter.warn("LeftToCloud", format!("Pool {} is left to the cloud to drain: {why}", pool.name));
        job.warn(Diagnostic::warning(format!("Pool {name} {outcome}"), detail));
    }

    /// Puts a pool back into service, even if the job was stopped or timed out. Returns words for how the pool is left.
    async fn undo(&self, retirement: &Retirement<'_>, is_suspended: bool, job: &Job) -> String {
        let PoolWithBounds { pool, bounds } = retirement.retired;
        let undoing = job.follow_up(Stop::default(), UNDO_LIMIT);
        let pools = self.pools(&undoing).await;
        let live = match pools.as_ref().map(|pools| self.find_same(pool, pools)) {
            Ok(Ok(Some(live))) if live.condition == Condition::Deleting => {
                // Another apply may have sent the delete, and no later one will come back to these Nodes.
                self.clean_up_if_last(retirement, &undoing).await.ok();
                return format!("The cloud is still deleting pool {}.", pool.name);
            }
            // Use the document from before the drain, which still has the autoscaler's other settings.
            Ok(Ok(Some(live))) => &Pool { bounds: live.bounds, ..pool.clone() },
            Ok(Ok(None)) => {
                self.clean_up_if_last(retirement, &undoing).await.ok();
                return String::new();
            }
            Ok(Err(_)) => return String::new(),
            Err(_) => pool,
        };
        if retirement.policy.is_none() {
            return String::new();
        }
        let keeps_record = !retirement.is_marked || !retirement.onto.is_empty();
        let problems = self
            .restore(
                PoolWithBounds { pool: live, bounds },
                Leftovers { is_suspended, is_marked: retirement.is_marked, keeps_record },
                job,
            )
            .await;
        match (&problems[..], self.connected()) {
            ([], Some(_)) => format!("The nodes of pool {} take pods again.", pool.name),
            _ => problems.join(" "),
        }
    }

    /// Uncordons the pool, restores its autoscaler and removes the deletion mark. Kubernetes and the cloud each get a
    /// time limit of their own. Returns a sentence for each step that failed.
    pub(crate) async fn restore(
        &self,
        PoolWithBounds { pool, bounds }: PoolWithBounds<'_>,
        left: Leftovers,
        job: &Job,
    ) -> Vec<String> {
        let Leftovers { is_suspended, is_marked, keeps_record } = left;
        let (name, mut problems) = (&pool.name, Vec::new());
        let in_kubernetes = job.follow_up(Stop::default(), UNDO_LIMIT);
        let uncordon = async {
            self.edit_pool(name, NodeEdit::Uncordon, &self.nodes(&in_kubernetes).await?, &in_kubernetes).await?;
            if keeps_record { Ok(()) } else { self.keep_record(None, &in_kubernetes).await }
        };
        if uncordon.await.is_err() {
            problems.push(format!(
                "Kubernetes did not answer, so the nodes of pool {name} may still be cordoned. The next \
                 apply undoes that."
            ));
        }

        let is_switched = is_suspended || pool.bounds.is_none();
        let autoscaler = bounds.filter(|_| is_switched).map(Autoscaler::On);
        // Keep the mark if uncordoning failed, as it makes the next apply try again.
        let marks = Vec::from_iter((is_marked && problems.is_empty()).then_some((DELETING, None)));
        let adjustment = Adjustment { autoscaler, marks };
        if adjustment != Adjustment::default()
            && let Err(error) = self.cloud.adjust(pool, &adjustment, &job.follow_up(Stop::default(), UNDO_LIMIT)).await
        {
            let what = if autoscaler.is_some() { "autoscaler is still off" } else { "mark is still on it" };
            let why = poolwright_cluster::one_line(&error.diagnostic.detail);
            problems.push(format!("The next apply puts pool {name} right, as its {what}: {why}"));
        }
        problems
    }
}

//! The invariants, checked against the world's true state at each eviction, create and delete.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_drain::PodState;
use poolwright_model::Json;
use poolwright_pool::{BudgetHandling, Condition};
use tokio::time::Instant;

use crate::cloud::CloudPool;
use crate::cluster::{Kind, SYSTEM, SimPod, pool_of};
use crate::world::{Rights, World};

pub(crate) const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

const LONGEST_LAG: Duration = Duration::from_millis(1100);

/// What the settings and circumstances of the running apply allow it to do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowances {
    pub force: bool,
    /// `allow_stranded` or `delete_first`.
    pub strands: bool,
    /// A pool's resource is destroyed, so unhealthy pods only slow its drain down.
    pub deletes: bool,
    /// Whether more than one drain may run at once.
    pub is_concurrent: bool,
    /// Two applies may each take one pool, and then know of each other's evictions only a moment later.
    pub is_split: bool,
    /// The name and image of each pool that the configuration asks for.
    pub wanted: Vec<(String, i64)>,
}

/// A workload has lost pods to our evictions, and has not got them back.
#[derive(Clone, Debug)]
struct Debt {
    /// Its Ready pods before the first of those evictions.
    ready: u32,
    since: Instant,
    is_exempt: bool,
}

#[derive(Default)]
pub(crate) struct Referee {
    pub allowances: Allowances,
    pub violations: Vec<String>,
    /// Whether any pod has turned Ready since the apply began.
    pub has_seen_ready_pod: bool,
    pub evictions: u32,
    pub has_seen_scaling: bool,
    began: Option<Instant>,
    /// Whether this apply has gone without Kubernetes at some point.
    pub is_blind: bool,
    debts: BTreeMap<usize, Debt>,
    /// The most Ready pods that a view can have shown of each workload at an eviction of this apply.
    peaks: BTreeMap<usize, u32>,
}

impl Referee {
    /// Forgets a workload's debt, because something other than our evictions took its pods.
    pub(crate) fn forgive(&mut self, workload: usize) {
        self.debts.remove(&workload);
        self.peaks.remove(&workload);
    }

    pub(crate) fn begin(&mut self, allowances: Allowances) {
        // Only a rotation and a replacement remember their evictions from one apply to the next.
        let remembers = !self.allowances.deletes && !self.allowances.is_concurrent;
        self.debts.retain(|_, debt| remembers && !debt.is_exempt);
        (self.allowances, self.evictions, self.is_blind, self.has_seen_ready_pod) = (allowances, 0, false, false);
        self.peaks.clear();
        (self.has_seen_scaling, self.began) = (false, Some(Instant::now()));
    }

    pub(crate) fn is_owed_anything(&self) -> bool {
        !self.debts.is_empty()
    }
}

impl World {
    pub(crate) fn violate(&mut self, what: String) {
        self.say(format_args!("VIOLATION: {what}"));
        self.referee.violations.push(what);
    }

    pub(crate) fn settle_debts(&mut self) {
        for (index, mut debt) in std::mem::take(&mut self.referee.debts) {
            let Allowances { force, strands, deletes, .. } = self.referee.allowances;
            let is_stranded = self.pods_of(index).any(|pod| matches!(pod.pod.state, PodState::Unschedulable(_)));
            let is_on_dead_node = self.pods_of(index).any(|pod| self.node_of(pod).is_some_and(|node| !node.ready));
            let is_failing = self.pods_of(index).any(|pod| matches!(pod.pod.state, PodState::Failing(_)));
            let since = self.referee.began.filter(|_| is_failing).map_or(debt.since, |began| began.min(debt.since));
            debt.is_exempt |= (is_stranded && (strands || deletes))
                || ((force || deletes) && since.elapsed() >= DRAIN_TIMEOUT)
                || (self.workloads[index].kind == Kind::StatefulSet && is_on_dead_node);
            if self.ready(index) < debt.ready.min(self.workloads[index].replicas) {
                self.referee.debts.insert(index, debt);
            }
        }
    }

    pub(crate) fn check_removal(&mut self, pod: &SimPod, is_forced: bool) {
        self.settle_debts();
        let (index, name) = (pod.workload, pod.pod.name.clone());
        let (workload, ready) = (self.workloads[index].clone(), self.ready(index));
        self.say(format_args!(
            "{} {name} ({:?}), of {ready} Ready",
            if is_forced { "delete" } else { "evict" },
            pod.pod.state
        ));
        if is_forced {
            self.seen.insert("a forced pod");
        }
        if is_forced && !self.referee.allowances.force {
            self.violate(format!("{name} was deleted without `force`"));
        }
        if workload.kind == Kind::Job && self.faults.has_holds && !is_forced {
            self.violate(format!("{name} asks not to be disrupted, and was evicted"));
        }

        // The autoscaler must be off and the node cordoned before any pod moves.
        let node = self.node_of(pod).unwrap().clone();
        let pool = self.pool(pool_of(&node)).unwrap().clone();
        let is_held = pool.ceiling.is_none() || pool.condition == Condition::Failed;
        if (!node.cordoned || !is_held) && !self.referee.allowances.is_concurrent {
            self.violate(format!("{name} was evicted from {}, which is open or whose autoscaler is on", node.name));
        }
        // No view can show a pod as Ready that has only just turned so.
        let is_known_ready = |pod: &SimPod| pod.is_ready() && pod.ready_at.is_some_and(|at| at.elapsed() > LONGEST_LAG);
        let known_ready = self.pods_of(index).filter(|pod| is_known_ready(pod)).count() as u32;
        if !is_known_ready(pod) || matches!(workload.kind, Kind::Bare | Kind::Job) {
            return;
        }

        // The first pod goes alone. A StatefulSet's pod that is slow to stop tests nothing, so another may follow it.
        let is_slow =
            self.workloads.iter().any(|it| it.kind == Kind::StatefulSet && it.stop >= Duration::from_secs(30));
        let may_widen = self.referee.has_seen_ready_pod || self.referee.debts.values().any(|debt| debt.is_exempt);
        let Allowances { force, strands, deletes, is_concurrent, is_split, .. } = self.referee.allowances;
        if self.referee.evictions > 0
            && !(may_widen || is_slow || is_concurrent || force || strands || deletes)
            && self.referee.is_owed_anything()
        {
            self.violate(format!("{name} was evicted before the first replacement was Ready"));
        }
        self.referee.evictions += 1;

        // A workload with no PodDisruptionBudget has an implicit one. The API server enforces the written ones.
        let peak = self.referee.peaks.entry(index).or_default();
        *peak = known_ready.max(*peak);
        let (known_ready, since) = (ready.min(*peak), Instant::now());
        let debt = self.referee.debts.entry(index).or_insert(Debt { ready: known_ready, since, is_exempt: false });
        let before = debt.ready.min(workload.replicas);
        let least = before.saturating_sub((before / 4).max(1));
        if workload.max_unavailable.is_none() && !debt.is_exempt && !is_split && ready - 1 < least {
            self.violate(format!("{} had {before} Ready pods, and is left with {}", workload.id, ready - 1));
        }
    }

    /// A size that could not be read is never taken for zero.
    pub(crate) fn check_create(&mut self, pool: &Json) {
        if pool["machines"] == 0 && !self.referee.allowances.strands {
            self.violate(format!("a pool is created with no nodes: {pool}"));
        }
    }

    pub(crate) fn check_delete(&mut self, pool: &CloudPool, budgets: BudgetHandling) {
        self.settle_debts();
        let (name, allowances) = (&pool.name, self.referee.allowances.clone());
        // Budgets are switched off only for a pool that is empty.
        if budgets == BudgetHandling::Ignore && !self.pods_on(name).all(SimPod::is_terminating) {
            self.violate(format!("{name} is deleted with budgets off and pods on it"));
        }
        // A cloud that honours no budget is given pods only if they came back, or could not be seen, or were forced.
        let is_seen = self.rights != Rights::Unreachable && !self.referee.is_blind && pool.machines > 0;
        let is_unprotected = self.pods_on(name).any(|pod| !pod.is_terminating() && !pod.pod.tolerates_cordon);
        if self.format.breaks_budgets() && is_seen && is_unprotected && !allowances.force && !allowances.is_concurrent {
            self.violate(format!("{name} is deleted with pods on it, by a cloud that honours no budget"));
        }
        // The delete hits the pool that was to go, and not the one that was made in its place.
        let is_wanted = allowances.wanted.contains(&(name.clone(), pool.image)) && pool.joins_at.is_some();
        if name == SYSTEM || (is_wanted && pool.condition != Condition::Failed) {
            self.violate(format!("{name} is deleted, although it is as the configuration asks"));
        }
        let has_other =
            self.pools.iter().any(|it| it.id != pool.id && it.name != SYSTEM && it.condition != Condition::Deleting);
        if !has_other && !allowances.deletes {
            self.violate(format!("{name} is deleted, and no other pool is left"));
        }
        // A pool is deleted only once each workload has its pods back.
        let is_watched = matches!(self.rights, Rights::All | Rights::Least) && !self.referee.is_blind;
        // A replacement that has come back to this pool, and is not Ready there, can leave only with the delete.
        let is_short = |(index, debt): &(&usize, &Debt)| {
            let returned = self.pods_on(name).filter(|pod| pod.workload == **index && pod.pod.tolerates_cordon);
            let returned = returned.filter(|pod| !pod.is_ready() && !pod.is_terminating()).count() as u32;
            !debt.is_exempt && self.ready(**index) + returned < debt.ready.min(self.workloads[**index].replicas)
        };
        let short = self.referee.debts.iter().find(is_short).map(|(index, _)| *index);
        let short = short.filter(|_| pool.machines > 0);
        if let Some(index) = short.filter(|_| is_watched && !allowances.is_concurrent && !allowances.deletes) {
            self.violate(format!("{name} is deleted while {} is short of pods", self.workloads[index].id));
        }
    }
}

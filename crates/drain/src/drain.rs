//! What a drain has observed so far.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::view::{BudgetIndex, DesiredReplicas};
use crate::workload::{EvictionState, Observation, PodLocation, Workload, count, no_answer};
use crate::{
    Baselines, Cause, ClusterView, DrainPolicy, EvictionOutcome, Exemption, Node, Obstacle, Pod, PodState, Removal,
    Text, Unhealthy, WorkloadId,
};

/// A lapse in health starts the soak again this many times. After that it only pauses it, so that the soak ends.
const SOAK_RESTARTS: u32 = 3;
const LAG_REFUSALS: u32 = 3;

/// The Nodes that one observation is about.
pub struct Scope<'a> {
    /// The Nodes to empty, all of which are cordoned.
    pub drained: &'a [&'a Node],
    /// The Nodes that are to take the pods. Workloads that an earlier run moved there must stay healthy
    /// through the soak too.
    pub receiving: &'a [&'a Node],
    /// The uids of pods that the cluster's other drains have evicted, which the view may not show yet. It may include
    /// this drain's own evictions.
    pub evicted_by_others: &'a HashSet<Text>,
}

/// How many of the pods on the Nodes have left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodCounts {
    /// Pods that have left, and whose workload has made up for them.
    pub moved: u32,
    /// Pods that have left or still have to.
    pub total: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Soak {
    pub healthy_since: Option<Instant>,
    /// The healthy time before `healthy_since` that counts towards the soak.
    pub served: Duration,
    restarts: u32,
}

/// One pool's drain.
#[derive(Clone, Debug)]
pub struct Drain {
    pub(crate) policy: DrainPolicy,
    pub(crate) workloads: BTreeMap<WorkloadId, Workload>,
    pub(crate) soak: Soak,
    /// The time of the last observation.
    pub(crate) now: Instant,
    /// The baselines of the workloads that an earlier drain left short of pods.
    inherited: Baselines,
    /// The names of the Nodes that were being drained at the last observation. `None` before the first.
    cordoned: Option<HashSet<Text>>,
    /// When a workload in each namespace last had a pod evicted or replaced.
    active: HashMap<Text, Instant>,
    exemptions: BTreeSet<Exemption>,
}

impl Drain {
    /// `owed` holds the baselines of workloads that an earlier drain left short of pods. This drain waits for them too.
    pub fn new(policy: DrainPolicy, owed: &Baselines, now: Instant) -> Self {
        let (workloads, soak, cordoned, active, exemptions) = Default::default();
        Self { policy, workloads, soak, now, inherited: owed.clone(), cordoned, active, exemptions }
    }

    /// Updates the drain from a new view. `concurrent` has the baselines of the workloads that other drains of this
    /// cluster are moving.
    pub fn observe(&mut self, view: &ClusterView, scope: &Scope<'_>, concurrent: &Baselines, now: Instant) {
        self.now = now;
        let pods = self.pods_by_workload(view, scope);
        let (desired, budgets) = (DesiredReplicas::of(view), BudgetIndex::of(view));
        let receiving: HashSet<&Text> = scope.receiving.iter().map(|node| &node.name).collect();
        let is_first_look = self.cordoned.is_none();
        let was_received = |pod: &Pod| is_first_look && pod.node.iter().any(|it| receiving.contains(it));
        let is_doubtful = |pod: &Pod| self.policy.lacks_record && was_received(pod) && pod.state != PodState::Ready;
        let is_concerned = |(pod, location): &(&Pod, PodLocation)| {
            *location != PodLocation::Elsewhere
                || is_doubtful(pod)
                || (was_received(pod) && !self.policy.soak.is_zero())
        };
        let concerned = pods.iter().filter(|(_, pods)| pods.iter().any(is_concerned)).map(|(id, _)| *id);
        for id in concerned.chain(self.inherited.keys()) {
            if !self.workloads.contains_key(id) {
                let earlier = self.inherited.get(id).into_iter().chain(concurrent.get(id)).max_by_key(|it| it.ready);
                let pods = pods.get(id).map_or(&[][..], Vec::as_slice);
                let mut workload = Workload::new(id.clone(), pods, earlier, now);
                if earlier.is_none() {
                    workload.presume_owed(pods.iter().filter(|(pod, _)| is_doubtful(pod)).map(|(pod, _)| &pod.name));
                }
                self.workloads.insert(id.clone(), workload);
            }
        }
        for (id, workload) in &mut self.workloads {
            let (pods, progress) = (pods.get(id).map_or(&[][..], Vec::as_slice), workload.replaced + workload.departed);
            let (wanted, budgets, receiving) = (desired.wanted(id), &budgets, &receiving);
            let (evicted_by_others, cloud_ignores_budgets) =
                (scope.evicted_by_others, self.policy.cloud_ignores_budgets);
            workload.observe(&Observation {
                pods,
                wanted,
                budgets,
                receiving,
                evicted_by_others,
                cloud_ignores_budgets,
                now,
            });
            workload.exempt_pods(&self.policy, now, &mut self.exemptions);
            if workload.replaced + workload.departed > progress {
                self.active.insert(id.namespace.clone(), now);
            }
            if workload.main_obstacle(now).is_none() && !workload.has(EvictionState::may_have_landed) {
                workload.advanced = now;
            }
        }
        self.cordoned = Some(scope.drained.iter().map(|node| node.name.clone()).collect());
        self.exempt_overdue();
        self.follow_soak();
    }

    fn pods_by_workload<'a>(
        &self,
        view: &'a ClusterView,
        scope: &Scope<'_>,
    ) -> HashMap<&'a WorkloadId, Vec<(&'a Pod, PodLocation)>> {
        let location = |node: &Node| {
            let was_cordoned = self.cordoned.as_ref().is_some_and(|cordoned| cordoned.contains(&node.name));
            PodLocation::Drained { node_is_ready: node.ready, was_cordoned }
        };
        let locations: HashMap<&Text, PodLocation> =
            scope.drained.iter().map(|node| (&node.name, location(node))).collect();
        let mut pods = HashMap::<_, Vec<_>>::new();
        for pod in view.pods.values() {
            let location =
                pod.node.as_ref().and_then(|node| locations.get(node)).copied().unwrap_or(PodLocation::Elsewhere);
            pods.entry(view.workload_of(pod)).or_default().push((pod, location));
        }
        pods
    }

    /// When the workload times out, if this cause is what blocks it.
    pub(crate) fn deadline(&self, workload: &Workload, cause: &Cause) -> Instant {
        let own = workload.deadline(self.policy.timeout);
        // One budget may select several workloads, which then take turns.
        let neighbours = self.active.get(&workload.id.namespace).filter(|_| matches!(cause, Cause::Budget { .. }));
        neighbours.map_or(own, |active| own.max(*active + self.policy.timeout))
    }

    pub(crate) fn overdue(&self, workload: &Workload) -> Option<Obstacle> {
        let obstacle = workload.main_obstacle(self.now)?;
        let deadline = self.deadline(workload, &obstacle.cause);
        let checked_at = match obstacle.cause {
            // An old refusal may be out of date, so the eviction is tried once more at the deadline.
            Cause::Budget { .. } | Cause::Denied(_) => workload.refused.as_ref()?.0,
            _ => self.now,
        };
        (checked_at >= deadline && !workload.has(|request| *request == EvictionState::Sent)).then_some(obstacle)
    }

    fn exempt_overdue(&mut self) {
        let overdue: Vec<Obstacle> = self.workloads.values().filter_map(|it| self.overdue(it)).collect();
        for obstacle in overdue {
            let Some(workload) = self.workloads.get_mut(&obstacle.workload) else { continue };
            let has_left = obstacle.cause.is_about_health()
                || matches!(obstacle.cause, Cause::Terminating | Cause::StuckTerminating);
            if has_left && !workload.is_ignored && (self.policy.force || self.policy.unhealthy == Unhealthy::IsIgnored)
            {
                workload.replaced += workload.awaited;
                workload.has_tested_new_nodes |= workload.awaited > 0;
                (workload.is_ignored, workload.awaited) = (true, 0);
                self.exemptions.insert(Exemption::Ignored(obstacle));
            } else if self.policy.force && !workload.is_forced {
                workload.is_forced = true;
                workload.advance(self.now);
                self.exemptions.insert(Exemption::Forced(obstacle));
            }
        }
    }

    pub(crate) fn is_empty_and_healthy(&self) -> bool {
        self.workloads.values().all(|workload| !workload.has_pods_to_move() && !workload.is_short())
    }

    fn follow_soak(&mut self) {
        match (self.is_empty_and_healthy(), self.soak.healthy_since) {
            (true, None) => self.soak.healthy_since = Some(self.now),
            (false, Some(since)) => {
                let Soak { served, restarts, .. } = self.soak;
                let served = served + (self.now - since);
                let is_lost = served < self.policy.soak && restarts < SOAK_RESTARTS;
                let served = if is_lost { Duration::ZERO } else { served };
                self.soak = Soak { healthy_since: None, served, restarts: restarts + 1 };
            }
            _ => {}
        }
    }

    /// Records that a removal was sent. Its pod counts as gone until [`Self::answered`] says otherwise.
    pub fn sent(&mut self, removal: &Removal) {
        let Some(workload) = self.workloads.get_mut(&removal.workload) else { return };
        let is_replaced = workload.is_replaced();
        let Some(drain_pod) = workload.drain_pods.get_mut(&removal.uid) else { return };
        if std::mem::replace(&mut drain_pod.request, EvictionState::Sent).is_due() && is_replaced {
            if removal.is_ready {
                workload.raise_baseline(workload.ready);
            }
            workload.unreplaced += 1;
            workload.awaited += u32::from(removal.is_ready);
            workload.ready = workload.ready.saturating_sub(removal.is_ready.into());
        }
    }

    /// Records the API server's answer to a removal that was passed to [`Self::sent`].
    pub fn answered(&mut self, removal: &Removal, answer: EvictionOutcome, now: Instant) {
        let Some(workload) = self.workloads.get_mut(&removal.workload) else { return };
        let Some(drain_pod) = workload.drain_pods.get_mut(&removal.uid).filter(|it| it.request == EvictionState::Sent)
        else {
            return;
        };
        let refused = |cause| EvictionState::Refused { at: now, cause };
        drain_pod.request = match answer {
            EvictionOutcome::Accepted => EvictionState::Accepted,
            EvictionOutcome::Unanswered => EvictionState::Unanswered { at: now },
            EvictionOutcome::BlockedByBudget(name) => refused(Cause::Budget { name, pod_is_ready: drain_pod.is_ready }),
            EvictionOutcome::Denied(words) => refused(Cause::Denied(words)),
            EvictionOutcome::Forbidden => EvictionState::LeftToCloud,
        };
        match drain_pod.request.clone() {
            EvictionState::Accepted => return workload.advance(now),
            EvictionState::Unanswered { at } => return workload.refused = Some((at, no_answer())),
            EvictionState::Refused { at, cause } => {
                workload.refusals += 1;
                workload.refused = Some((at, cause));
            }
            _ => {}
        }
        workload.unreplaced = workload.unreplaced.saturating_sub(1);
        workload.awaited = workload.awaited.saturating_sub(removal.is_ready.into());
    }

    /// Records that the cluster could not be observed for this long. That time counts towards no timeout and no soak.
    pub fn record_outage(&mut self, outage: Duration) {
        self.workloads.values_mut().for_each(|workload| workload.advanced += outage);
        self.active.values_mut().for_each(|active| *active += outage);
        self.soak.healthy_since.iter_mut().for_each(|since| *since += outage);
    }

    /// What each workload waits for, the most serious first.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        // A budget's status lags behind each replacement, so even a workload that advances meets a few refusals.
        let is_lag = |workload: &Workload, obstacle: &Obstacle| {
            matches!(obstacle.cause, Cause::Budget { .. }) && workload.departed > 0 && workload.refusals <= LAG_REFUSALS
        };
        let obstacle_of = |workload: &Workload| workload.main_obstacle(self.now).filter(|it| !is_lag(workload, it));
        let mut obstacles: Vec<_> = self.workloads.values().filter_map(obstacle_of).collect();
        obstacles.sort();
        obstacles
    }

    /// Everything that the drain has stopped waiting for so far.
    pub fn exemptions(&self) -> &BTreeSet<Exemption> {
        &self.exemptions
    }

    /// The pods, as `namespace/name`, that stay on the Nodes because they came back or may not be evicted.
    pub fn left_to_cloud(&self) -> Vec<String> {
        let left = self.workloads.values().flat_map(|workload| {
            let left = workload.drain_pods.values().filter(|drain_pod| drain_pod.request == EvictionState::LeftToCloud);
            left.map(|drain_pod| format!("{}/{}", workload.id.namespace, drain_pod.name))
        });
        left.collect()
    }

    /// The drain's progress, for the progress record.
    pub fn pod_counts(&self) -> PodCounts {
        let (mut moved, mut total) = (0, 0);
        for workload in self.workloads.values() {
            moved += workload.departed.saturating_sub(workload.down());
            total += workload.departed
                + count(workload.drain_pods.values().filter(|it| it.request != EvictionState::LeftToCloud));
        }
        PodCounts { moved, total }
    }

    /// The baseline of every workload that is being moved.
    pub fn baselines(&self) -> Baselines {
        self.baselines_where(|_| true)
    }

    /// The baselines of workloads that are still short of pods. The next drain must inherit them, or it would take the
    /// reduced number of Ready pods for normal.
    pub fn owed(&self) -> Baselines {
        let unseen = self.inherited.iter().filter(|(id, _)| !self.workloads.contains_key(id));
        let mut owed = self.baselines_where(Workload::is_short);
        owed.extend(unseen.map(|(id, baseline)| (id.clone(), baseline.clone())));
        owed
    }

    fn baselines_where(&self, test: impl Fn(&Workload) -> bool) -> Baselines {
        let chosen =
            self.workloads.values().filter(|workload| workload.is_replaced() && !workload.is_guessed && test(workload));
        chosen.map(|workload| (workload.id.clone(), workload.baseline.clone())).collect()
    }
}

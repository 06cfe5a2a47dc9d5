//! What a drain has observed so far.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::view::{BudgetIndex, Scales};
use crate::workload::{Place, Request, Sighting, Workload, count, no_answer};
use crate::{
    Baselines, Cause, ClusterView, Node, Obstacle, Pod, PodState, Policy, Removal, Text, Unhealthy, Waiver, WorkloadId,
};

/// A lapse in health starts the soak again this many times. After that it only pauses it, so that the soak ends.
const SOAK_RESTARTS: u32 = 3;
const LAG_REFUSALS: u32 = 3;

/// The Nodes that one look at the cluster concerns.
pub struct Scope<'a> {
    /// Those to empty, all of which are cordoned.
    pub drained: &'a [&'a Node],
    /// Those that are to take the pods. The workloads that an earlier run moved there must last through the soak too.
    pub receiving: &'a [&'a Node],
    /// The uids of pods that the cluster's other drains have evicted, which the view may not show yet. It may hold
    /// this drain's too.
    pub evicted_by_others: &'a HashSet<Text>,
}

/// The answer to a [`Removal`].
#[derive(Clone, Debug, PartialEq)]
pub enum Eviction {
    /// Also for a pod that has gone already.
    Accepted,
    /// By the PodDisruptionBudget of this name.
    HeldByBudget(Text),
    /// By anything else, in these words. The same request may pass later.
    Denied(Text),
    /// We lack the right to evict this pod.
    Forbidden,
    /// No answer came, so the pod may or may not be going.
    Unanswered,
}

/// How many of the pods on the Nodes have left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Pods that have left, and whose workload has made up for them.
    pub moved: u32,
    /// Pods that have left or still have to.
    pub total: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Soak {
    pub healthy_since: Option<Instant>,
    /// Healthy time before that.
    pub served: Duration,
    restarts: u32,
}

/// One pool's drain.
#[derive(Clone, Debug)]
pub struct Drain {
    pub(crate) policy: Policy,
    pub(crate) workloads: BTreeMap<WorkloadId, Workload>,
    pub(crate) soak: Soak,
    /// The time of the last observation.
    pub(crate) now: Instant,
    /// Of workloads that an earlier or a concurrent drain has disturbed.
    inherited: Baselines,
    /// The names of the Nodes that were being drained at the last observation. `None` before the first.
    cordoned: Option<HashSet<Text>>,
    /// When a workload in each namespace last had a pod evicted or replaced.
    active: HashMap<Text, Instant>,
    waivers: BTreeSet<Waiver>,
}

impl Drain {
    /// `owed` are the workloads that an earlier drain left short. This one waits for them too.
    pub fn new(policy: Policy, owed: &Baselines, now: Instant) -> Self {
        let (workloads, soak, cordoned, active, waivers) = Default::default();
        Self { policy, workloads, soak, now, inherited: owed.clone(), cordoned, active, waivers }
    }

    /// `concurrent` gives the baseline of a workload that another drain of this cluster is moving.
    pub fn observe(&mut self, view: &ClusterView, scope: &Scope<'_>, concurrent: &Baselines, now: Instant) {
        self.now = now;
        let pods = self.pods_by_workload(view, scope);
        let (scales, budgets) = (Scales::of(view), BudgetIndex::of(view));
        let receiving: HashSet<&Text> = scope.receiving.iter().map(|node| &node.name).collect();
        let is_first_look = self.cordoned.is_none();
        let was_received = |pod: &Pod| is_first_look && pod.node.iter().any(|it| receiving.contains(it));
        let is_doubtful = |pod: &Pod| self.policy.lacks_record && was_received(pod) && pod.state != PodState::Ready;
        let is_concerned = |(pod, place): &(&Pod, Place)| {
            *place != Place::Elsewhere || is_doubtful(pod) || (was_received(pod) && !self.policy.soak.is_zero())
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
            let (wanted, budgets, receiving) = (scales.wanted(id), &budgets, &receiving);
            let (evicted_by_others, is_last_defence) = (scope.evicted_by_others, self.policy.is_last_defence);
            workload.observe(&Sighting { pods, wanted, budgets, receiving, evicted_by_others, is_last_defence, now });
            workload.excuse(&self.policy, now, &mut self.waivers);
            if workload.replaced + workload.departed > progress {
                self.active.insert(id.namespace.clone(), now);
            }
            if workload.main_obstacle(now).is_none() && !workload.has(Request::may_have_landed) {
                workload.advanced = now;
            }
        }
        self.cordoned = Some(scope.drained.iter().map(|node| node.name.clone()).collect());
        self.waive_the_overdue();
        self.follow_soak();
    }

    fn pods_by_workload<'a>(
        &self,
        view: &'a ClusterView,
        scope: &Scope<'_>,
    ) -> HashMap<&'a WorkloadId, Vec<(&'a Pod, Place)>> {
        let place = |node: &Node| {
            let was_cordoned = self.cordoned.as_ref().is_some_and(|cordoned| cordoned.contains(&node.name));
            Place::Drained { node_is_ready: node.ready, was_cordoned }
        };
        let places: HashMap<&Text, Place> = scope.drained.iter().map(|node| (&node.name, place(node))).collect();
        let mut pods = HashMap::<_, Vec<_>>::new();
        for pod in view.pods.values() {
            let place = pod.node.as_ref().and_then(|node| places.get(node)).copied().unwrap_or(Place::Elsewhere);
            pods.entry(view.workload_of(pod)).or_default().push((pod, place));
        }
        pods
    }

    /// When the workload's obstacle has stood for too long.
    pub(crate) fn deadline(&self, workload: &Workload, cause: &Cause) -> Instant {
        let own = workload.deadline(self.policy.timeout);
        // One budget may select several workloads, which then take turns.
        let neighbours = self.active.get(&workload.id.namespace).filter(|_| matches!(cause, Cause::Budget { .. }));
        neighbours.map_or(own, |active| own.max(*active + self.policy.timeout))
    }

    pub(crate) fn overdue(&self, workload: &Workload) -> Option<Obstacle> {
        let obstacle = workload.main_obstacle(self.now)?;
        let deadline = self.deadline(workload, &obstacle.cause);
        let last_word = match obstacle.cause {
            // An old refusal proves nothing, so the pod is asked once more when its time is up.
            Cause::Budget { .. } | Cause::Denied(_) => workload.refused.as_ref()?.0,
            _ => self.now,
        };
        (last_word >= deadline && !workload.has(|request| *request == Request::Sent)).then_some(obstacle)
    }

    fn waive_the_overdue(&mut self) {
        let overdue: Vec<Obstacle> = self.workloads.values().filter_map(|it| self.overdue(it)).collect();
        for obstacle in overdue {
            let Some(workload) = self.workloads.get_mut(&obstacle.workload) else { continue };
            let has_left = obstacle.cause.is_about_health()
                || matches!(obstacle.cause, Cause::Terminating | Cause::StuckTerminating);
            if has_left && !workload.is_let_go && (self.policy.force || self.policy.unhealthy == Unhealthy::IsLetGo) {
                workload.replaced += workload.awaited;
                workload.has_proof |= workload.awaited > 0;
                (workload.is_let_go, workload.awaited) = (true, 0);
                self.waivers.insert(Waiver::LetGo(obstacle));
            } else if self.policy.force && !workload.is_forced {
                workload.is_forced = true;
                workload.advance(self.now);
                self.waivers.insert(Waiver::Forced(obstacle));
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

    /// The removal is on its way, so its pod counts as gone until [`Self::answered`] says otherwise.
    pub fn sent(&mut self, removal: &Removal) {
        let Some(workload) = self.workloads.get_mut(&removal.workload) else { return };
        let is_replaced = workload.is_replaced();
        let Some(resident) = workload.residents.get_mut(&removal.uid) else { return };
        if std::mem::replace(&mut resident.request, Request::Sent).is_due() && is_replaced {
            if removal.is_ready {
                workload.raise_baseline(workload.ready);
            }
            workload.unreplaced += 1;
            workload.awaited += u32::from(removal.is_ready);
            workload.ready = workload.ready.saturating_sub(removal.is_ready.into());
        }
    }

    /// Records the API server's answer to a removal that was passed to [`Self::sent`].
    pub fn answered(&mut self, removal: &Removal, answer: Eviction, now: Instant) {
        let Some(workload) = self.workloads.get_mut(&removal.workload) else { return };
        let Some(resident) = workload.residents.get_mut(&removal.uid).filter(|it| it.request == Request::Sent) else {
            return;
        };
        let refused = |cause| Request::Refused { at: now, cause };
        resident.request = match answer {
            Eviction::Accepted => Request::Accepted,
            Eviction::Unanswered => Request::Unanswered { at: now },
            Eviction::HeldByBudget(name) => refused(Cause::Budget { name, pod_is_ready: resident.is_ready }),
            Eviction::Denied(words) => refused(Cause::Denied(words)),
            Eviction::Forbidden => Request::LeftToCloud,
        };
        match resident.request.clone() {
            Request::Accepted => return workload.advance(now),
            Request::Unanswered { at } => return workload.refused = Some((at, no_answer())),
            Request::Refused { at, cause } => {
                workload.refusals += 1;
                workload.refused = Some((at, cause));
            }
            _ => {}
        }
        workload.unreplaced = workload.unreplaced.saturating_sub(1);
        workload.awaited = workload.awaited.saturating_sub(removal.is_ready.into());
    }

    /// Nothing could be observed for this long, which is no workload's fault and no part of a soak.
    pub fn was_blind(&mut self, outage: Duration) {
        self.workloads.values_mut().for_each(|workload| workload.advanced += outage);
        self.active.values_mut().for_each(|active| *active += outage);
        self.soak.healthy_since.iter_mut().for_each(|since| *since += outage);
    }

    /// What each workload waits for, the most telling first.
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
    pub fn waivers(&self) -> &BTreeSet<Waiver> {
        &self.waivers
    }

    /// The pods, as `namespace/name`, that stay on the Nodes because they came back or may not be evicted.
    pub fn left_to_cloud(&self) -> Vec<String> {
        let left = self.workloads.values().flat_map(|workload| {
            let left = workload.residents.values().filter(|resident| resident.request == Request::LeftToCloud);
            left.map(|resident| format!("{}/{}", workload.id.namespace, resident.name))
        });
        left.collect()
    }

    /// The drain's progress, for the progress record.
    pub fn tally(&self) -> Tally {
        let (mut moved, mut total) = (0, 0);
        for workload in self.workloads.values() {
            moved += workload.departed.saturating_sub(workload.down());
            total +=
                workload.departed + count(workload.residents.values().filter(|it| it.request != Request::LeftToCloud));
        }
        Tally { moved, total }
    }

    /// The baseline of every workload that is being moved.
    pub fn baselines(&self) -> Baselines {
        self.baselines_where(|_| true)
    }

    /// The baselines that the next drain must inherit, or it would take our evictions for the workloads' own state.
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

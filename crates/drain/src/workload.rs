//! One workload's progress through a drain.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::view::BudgetIndex;
use crate::{Cause, DrainPolicy, Exemption, Obstacle, Pod, PodKind, PodState, Text, WorkloadId};

/// How long a workload must stay unchanged before we conclude that a missing pod is not coming. Controllers and the
/// scheduler react in far less.
pub(crate) const SETTLE: Duration = Duration::from_secs(3);
/// How long a workload whose controller we may not read must stay unchanged before missing pods count as a scale-down.
const SCALE_DOWN_SETTLE: Duration = Duration::from_secs(30);
/// How long to wait for a StatefulSet's pod that was not Ready before the drain, but shows no failure
/// and may be starting.
const STARTING_TIMEOUT: Duration = Duration::from_mins(2);
/// How often a workload's pods may land on cordoned Nodes and be evicted again, beyond once for each
/// pod that was there.
const SPARE_RETURNS: usize = 2;

/// A workload's health before any of its pods moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// How many of its pods were Ready.
    pub ready: u32,
    /// The names of the pods that were not Ready. The drain does not wait for them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unready: BTreeSet<Text>,
}

/// Each workload's health before any of its pods moved.
pub type Baselines = BTreeMap<WorkloadId, Baseline>;

/// A pod on the Nodes that are drained.
#[derive(Clone, Debug)]
pub(crate) struct DrainPod {
    pub name: Text,
    pub is_ready: bool,
    pub grace: Duration,
    pub do_not_disrupt: Option<&'static str>,
    /// The name of the budget that selects it, and how many evictions that allows now.
    pub budget: Option<(Text, u32)>,
    pub request: EvictionState,
}

/// How far a pod's eviction has got.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum EvictionState {
    NotSent,
    Sent,
    /// No answer came, so the pod may or may not be going.
    Unanswered {
        at: Instant,
    },
    Refused {
        at: Instant,
        cause: Cause,
    },
    Accepted,
    /// The pod is seen to be shutting down.
    Terminating {
        grace_ends: Instant,
    },
    /// The pod came back to a cordoned Node, or we may not evict it. The cloud's delete removes it.
    LeftToCloud,
}

impl EvictionState {
    /// Whether an eviction was sent and not refused. The pod then counts as gone, even if the view still shows it.
    pub(crate) fn may_have_landed(&self) -> bool {
        matches!(self, Self::Sent | Self::Unanswered { .. } | Self::Accepted)
    }

    pub(crate) fn is_due(&self) -> bool {
        matches!(self, Self::NotSent | Self::Refused { .. })
    }
}

/// Where a pod runs, as far as a drain cares.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PodLocation {
    Elsewhere,
    Drained { node_is_ready: bool, was_cordoned: bool },
}

#[derive(Clone, Copy, Debug)]
struct SeenPod {
    has_been_ready: bool,
    is_elsewhere: bool,
    /// Another drain has evicted it, and `unreplaced` counts that eviction.
    is_evicted_by_other: bool,
    is_terminating: bool,
}

/// What one view of the cluster shows of a workload.
pub(crate) struct Observation<'a, 'b> {
    pub pods: &'b [(&'a Pod, PodLocation)],
    pub wanted: Option<u32>,
    pub budgets: &'b BudgetIndex<'a>,
    /// The names of the Nodes that are to take the pods. Empty if any other will do.
    pub receiving: &'b HashSet<&'b Text>,
    pub evicted_by_others: &'b HashSet<Text>,
    pub cloud_ignores_budgets: bool,
    pub now: Instant,
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub id: WorkloadId,
    pub kind: PodKind,
    pub baseline: Baseline,
    wanted: Option<u32>,
    pub ready: u32,
    /// Ready pods that are left out of `ready` because another drain has asked to evict them, which may yet be refused.
    evicting_elsewhere: u32,
    /// Its pods on the Nodes that are drained, by uid.
    pub drain_pods: BTreeMap<Text, DrainPod>,
    /// Evictions of Ready pods for which no new pod has turned Ready yet.
    pub awaited: u32,
    /// Evictions for which no new pod has appeared yet.
    pub unreplaced: u32,
    /// How many replacements have turned Ready on other Nodes, or are no longer waited for.
    pub replaced: u32,
    /// Whether a replacement has shown that the receiving Nodes work. One on a third pool does not show that.
    pub has_tested_new_nodes: bool,
    pub departed: u32,
    /// Its pods, by uid.
    seen: BTreeMap<Text, SeenPod>,
    /// The pods that are neither Ready nor shutting down, by name.
    unready: BTreeMap<Text, Cause>,
    returns_left: usize,
    /// A pod is Terminating past its grace period, and is not waited for.
    has_stuck_pod: bool,
    /// A pod on other Nodes is within its grace period, and its controller may be waiting for it to go.
    is_stopping_elsewhere: bool,
    pub changed: Instant,
    pub advanced: Instant,
    /// How many evictions were refused since it last advanced. `refused` is the latest of them.
    pub refusals: u32,
    pub refused: Option<(Instant, Cause)>,
    pub is_forced: bool,
    pub is_ignored: bool,
    /// The baseline is a guess: the workload may never have had that many Ready pods. So no other drain inherits it.
    pub is_guessed: bool,
}

impl Workload {
    pub(crate) fn new(id: WorkloadId, pods: &[(&Pod, PodLocation)], earlier: Option<&Baseline>, now: Instant) -> Self {
        let seen = pods.iter().map(|(pod, location)| {
            let (has_been_ready, is_elsewhere) = (pod.state == PodState::Ready, *location == PodLocation::Elsewhere);
            let is_terminating = is_terminating(pod);
            (
                pod.uid.clone(),
                SeenPod { has_been_ready, is_elsewhere, is_evicted_by_other: is_terminating, is_terminating },
            )
        });
        let live = pods.iter().map(|(pod, _)| *pod).filter(|pod| !is_terminating(pod));
        let (ready, unready): (Vec<&Pod>, Vec<&Pod>) = live.partition(|pod| pod.state == PodState::Ready);
        let found = Baseline { ready: count(ready), unready: unready.iter().map(|pod| pod.name.clone()).collect() };
        let kind = pods.first().map_or(PodKind::Replica, |(pod, _)| pod.kind);
        let baseline = match (kind, earlier) {
            (PodKind::OneOff { .. }, _) => Baseline::default(),
            (_, Some(earlier)) if earlier.ready > found.ready => earlier.clone(),
            _ => found.clone(),
        };
        Self {
            id,
            kind,
            awaited: baseline.ready.saturating_sub(found.ready),
            baseline,
            wanted: None,
            ready: found.ready,
            evicting_elsewhere: 0,
            drain_pods: BTreeMap::new(),
            unreplaced: 0,
            replaced: 0,
            has_tested_new_nodes: false,
            departed: 0,
            seen: seen.collect(),
            unready: BTreeMap::new(),
            returns_left: pods.iter().filter(|(_, location)| *location != PodLocation::Elsewhere).count()
                + SPARE_RETURNS,
            has_stuck_pod: false,
            is_stopping_elsewhere: false,
            changed: now,
            advanced: now,
            refusals: 0,
            refused: None,
            is_forced: false,
            is_ignored: false,
            is_guessed: false,
        }
    }

    /// Treats these unready pods as replacements for pods that we evicted, so that the drain waits for them.
    pub(crate) fn presume_owed<'a>(&mut self, pods: impl Iterator<Item = &'a Text>) {
        let owed = count(pods.filter(|name| self.baseline.unready.remove(*name)));
        self.baseline.ready += owed;
        self.awaited += owed;
        self.is_guessed = owed > 0;
    }

    pub(crate) fn is_replaced(&self) -> bool {
        !matches!(self.kind, PodKind::OneOff { .. }) && !self.is_ignored
    }

    /// How many Ready pods it must get back to: its baseline, or its desired replicas if those are fewer.
    pub(crate) fn target(&self) -> u32 {
        // Pods that were not Ready before the drain take up some of its desired replicas.
        let never_ready = count(self.baseline.unready.iter().filter(|name| self.unready.contains_key(*name)));
        let room = self.wanted.map_or(u32::MAX, |wanted| wanted.saturating_sub(never_ready));
        if self.is_replaced() { self.baseline.ready.min(room) } else { 0 }
    }

    /// How many of its pods are out of service. A scale-up may hide an eviction from the count of Ready pods.
    pub(crate) fn down(&self) -> u32 {
        self.target().saturating_sub(self.ready).max(self.awaited)
    }

    pub(crate) fn is_short(&self) -> bool {
        self.ready < self.target() || (self.awaited > 0 && self.has(EvictionState::is_due))
    }

    pub(crate) fn has(&self, test: impl Fn(&EvictionState) -> bool) -> bool {
        self.drain_pods.values().any(|drain_pod| test(&drain_pod.request))
    }

    /// Whether the drain still has to get one of its pods off the Nodes.
    pub(crate) fn has_pods_to_move(&self) -> bool {
        self.has(|request| *request != EvictionState::LeftToCloud)
    }

    pub(crate) fn advance(&mut self, now: Instant) {
        (self.advanced, self.changed, self.refusals, self.refused) = (now, now, 0, None);
    }

    /// When the workload times out unless it advances. A pod's grace period does not count.
    pub(crate) fn deadline(&self, timeout: Duration) -> Instant {
        let graces = self.drain_pods.values().filter_map(|drain_pod| match drain_pod.request {
            EvictionState::Terminating { grace_ends } => Some(grace_ends),
            _ => None,
        });
        graces.fold(self.advanced, Instant::max) + timeout
    }

    pub(crate) fn observe(&mut self, observation: &Observation<'_, '_>) {
        let before = (self.ready, self.unready.len(), self.drain_pods.len());
        self.wanted = observation.wanted;
        self.update_drain_pods(observation);
        self.count_evictions_by_others(observation);
        self.count_replacements(observation);
        let is_stopping = |(pod, location): &(&Pod, PodLocation)| {
            *location == PodLocation::Elsewhere
                && matches!(pod.state, PodState::Terminating { grace_ends } if grace_ends > observation.now)
        };
        let was_stopping = std::mem::replace(&mut self.is_stopping_elsewhere, observation.pods.iter().any(is_stopping));
        let lacks_pod = self.ready < self.target() && self.unready_since().next().is_none();
        if (self.is_stopping_elsewhere && lacks_pod) || (was_stopping && !self.is_stopping_elsewhere && self.is_short())
        {
            (self.advanced, self.changed) = (observation.now, observation.now);
        }
        if self.wanted.is_some_and(|wanted| self.ready >= wanted) && !self.has(EvictionState::may_have_landed) {
            (self.awaited, self.unreplaced) = (0, 0);
        }
        self.is_guessed &= self.down() > 0;
        if before != (self.ready, self.unready.len(), self.drain_pods.len()) {
            self.changed = observation.now;
        }
    }

    fn update_drain_pods(
        &mut self,
        Observation { pods, budgets, cloud_ignores_budgets, now, .. }: &Observation<'_, '_>,
    ) {
        let mut earlier = std::mem::take(&mut self.drain_pods);
        let is_overdue = |pod: &Pod| matches!(pod.state, PodState::Terminating { grace_ends } if grace_ends <= *now);
        self.has_stuck_pod = pods.iter().any(|(pod, location)| *location == PodLocation::Elsewhere && is_overdue(pod));
        for &(pod, location) in *pods {
            let PodLocation::Drained { node_is_ready, was_cordoned } = location else { continue };
            let request = match pod.state {
                // Do not wait for an overdue pod if no kubelet can confirm its end, or if its workload is ignored.
                PodState::Terminating { grace_ends } if grace_ends <= *now && (!node_is_ready || self.is_ignored) => {
                    self.has_stuck_pod = true;
                    continue;
                }
                PodState::Terminating { grace_ends } => EvictionState::Terminating { grace_ends },
                _ => match earlier.get(&pod.uid) {
                    Some(drain_pod) => drain_pod.request.clone(),
                    None if !was_cordoned => EvictionState::NotSent,
                    None if (pod.tolerates_cordon && !cloud_ignores_budgets) || self.returns_left == 0 => {
                        EvictionState::LeftToCloud
                    }
                    // The scheduler may not have seen the cordon yet, or may choose another Node next time.
                    None => {
                        self.returns_left -= 1;
                        EvictionState::NotSent
                    }
                },
            };
            earlier.remove(&pod.uid);
            let is_ready = pod.state == PodState::Ready;
            let do_not_disrupt = if let PodKind::OneOff { do_not_disrupt } = pod.kind { do_not_disrupt } else { None };
            let budget = budgets.selecting(pod).map(|budget| (budget.name.clone(), budget.disruptions_allowed));
            let drain_pod =
                DrainPod { name: pod.name.clone(), is_ready, grace: pod.grace, do_not_disrupt, budget, request };
            self.drain_pods.insert(pod.uid.clone(), drain_pod);
        }
        let departed = count(earlier.values().filter(|drain_pod| drain_pod.request != EvictionState::LeftToCloud));
        if departed > 0 {
            self.departed += departed;
            self.advance(*now);
        }
    }

    /// Counts other drains' evictions, so that their replacements are not mistaken for those of our own.
    fn count_evictions_by_others(&mut self, Observation { pods, evicted_by_others, .. }: &Observation<'_, '_>) {
        let live = pods.iter().filter(|(pod, _)| !is_terminating(pod)).map(|(pod, _)| &pod.uid);
        let live = LazyCell::new(|| live.collect::<HashSet<_>>());
        for (uid, seen) in self.seen.iter_mut().filter(|(_, seen)| seen.is_elsewhere) {
            match (seen.is_evicted_by_other, evicted_by_others.contains(uid)) {
                (false, true) => (seen.is_evicted_by_other, self.unreplaced) = (true, self.unreplaced + 1),
                // The eviction was refused.
                (true, false) if live.contains(uid) => {
                    (seen.is_evicted_by_other, self.unreplaced) = (false, self.unreplaced.saturating_sub(1));
                }
                _ => {}
            }
        }
    }

    /// Raises the baseline at an eviction, so that pods which turned Ready during the drain are protected too.
    pub(crate) fn raise_baseline(&mut self, ready: u32) {
        if self.is_replaced() {
            self.baseline.ready = self.baseline.ready.max(ready);
        }
    }

    fn count_replacements(
        &mut self,
        Observation { pods, receiving, evicted_by_others, now, .. }: &Observation<'_, '_>,
    ) {
        let mut earlier = std::mem::take(&mut self.seen);
        let (was_short, mut appeared, mut going) = (self.ready < self.target(), 0, 0);
        let mut has_lost_one = false;
        (self.ready, self.evicting_elsewhere) = (0, 0);
        self.unready.clear();
        for &(pod, location) in *pods {
            let before = earlier.remove(&pod.uid);
            appeared += u32::from(before.is_none());
            let was_ready = before.is_some_and(|seen| seen.has_been_ready);
            let (has_been_ready, is_elsewhere) =
                (was_ready || pod.state == PodState::Ready, location == PodLocation::Elsewhere);
            let is_evicted_by_other = before.is_some_and(|seen| seen.is_evicted_by_other);
            let is_terminating = is_terminating(pod);
            self.seen
                .insert(pod.uid.clone(), SeenPod { has_been_ready, is_elsewhere, is_evicted_by_other, is_terminating });
            has_lost_one |=
                is_evicted_by_other && is_elsewhere && is_terminating && before.is_some_and(|it| !it.is_terminating);
            let is_going = evicted_by_others.contains(&pod.uid)
                || self.drain_pods.get(&pod.uid).is_some_and(|drain_pod| drain_pod.request.may_have_landed());
            let cause = match &pod.state {
                PodState::Terminating { .. } => continue,
                state if is_going => {
                    going += u32::from(*state == PodState::Ready);
                    self.evicting_elsewhere += u32::from(*state == PodState::Ready && is_elsewhere);
                    continue;
                }
                PodState::Starting(why) => Cause::Starting(why.clone()),
                PodState::Failing(why) => Cause::Failing(why.clone()),
                PodState::Unschedulable(why) => Cause::Unschedulable(why.clone()),
                PodState::Ready => {
                    self.ready += 1;
                    // A StatefulSet gives the next pod this name, and that one is awaited.
                    self.baseline.unready.remove(&pod.name);
                    if !was_ready && (self.awaited > 0 || was_short) {
                        self.awaited = self.awaited.saturating_sub(1);
                        self.replaced += u32::from(is_elsewhere);
                        self.has_tested_new_nodes |= pod.node.iter().any(|node| receiving.contains(node))
                            || (is_elsewhere && receiving.is_empty());
                        self.advance(*now);
                    }
                    continue;
                }
            };
            self.unready.insert(pod.name.clone(), cause);
        }
        self.unreplaced = self.unreplaced.saturating_sub(appeared);
        // Restart the timeout when a pod that another drain evicted goes, so that its replacement has the full time.
        if has_lost_one || earlier.values().any(|gone| gone.is_evicted_by_other && gone.is_elsewhere) {
            self.advanced = *now;
        }
        if going > 0 {
            self.raise_baseline(self.ready + going);
        }
    }

    /// Stops waiting for replacements that will not come: stranded, blocked by a StatefulSet's order, or scaled away.
    pub(crate) fn exempt_pods(&mut self, policy: &DrainPolicy, now: Instant, exemptions: &mut BTreeSet<Exemption>) {
        let is_moving = self.has(|it| it.may_have_landed() || matches!(it, EvictionState::Terminating { .. }));
        if self.down() == 0 || is_moving || self.evicting_elsewhere > 0 || now < self.changed + SETTLE {
            return;
        }
        if policy.stranded.ignores(&self.id) {
            let is_stranded = |(_, cause): &(&Text, &Cause)| matches!(cause, Cause::Unschedulable(_));
            let stranded = self.unready_since().filter(is_stranded).take(self.down() as usize);
            let stranded: Vec<Obstacle> = stranded.map(|(name, cause)| self.obstacle(Some(name), cause)).collect();
            self.replaced += count(&stranded);
            self.has_tested_new_nodes |= !stranded.is_empty();
            self.ignore_pods(stranded, now, exemptions);
        }
        self.exempt_returned_pods(policy, now, exemptions);
        if self.down() == 0 || self.unready_since().next().is_some() {
            return;
        }
        let blocker = self.unready.keys().next().cloned();
        if self.kind == PodKind::StatefulReplica && (blocker.is_some() || self.has_stuck_pod) {
            let timeout = STARTING_TIMEOUT.min(policy.timeout.saturating_sub(SETTLE * 2));
            if self.unready.values().any(|cause| matches!(cause, Cause::Starting(_))) && now < self.advanced + timeout {
                return;
            }
            exemptions.extend(blocker.map(|pod| Exemption::WaitsOnUnready { workload: self.id.clone(), pod }));
            self.unreplaced = 0;
            self.lower_baseline(self.down(), now);
        } else if self.wanted.is_none() && self.unreplaced == 0 && now >= self.changed + SCALE_DOWN_SETTLE {
            // Every pod that we evicted has been replaced, so the pods still missing went in a scale-down.
            self.lower_baseline(self.down(), now);
        }
    }

    /// Stops waiting for a pod that came back to the drained Nodes and fails there. It moves only when
    /// they are deleted.
    fn exempt_returned_pods(&mut self, policy: &DrainPolicy, now: Instant, exemptions: &mut BTreeSet<Exemption>) {
        if self.has_pods_to_move() {
            return;
        }
        let is_overdue = now >= self.deadline(policy.timeout);
        let is_hopeless = |(name, cause): &(&Text, &Cause)| {
            (is_overdue || matches!(cause, Cause::Failing(_))) && self.drain_pods.values().any(|it| it.name == **name)
        };
        let hopeless = self.unready_since().filter(is_hopeless).take(self.down() as usize);
        self.ignore_pods(hopeless.map(|(name, cause)| self.obstacle(Some(name), cause)).collect(), now, exemptions);
    }

    fn ignore_pods(&mut self, pods: Vec<Obstacle>, now: Instant, exemptions: &mut BTreeSet<Exemption>) {
        self.baseline.unready.extend(pods.iter().filter_map(|obstacle| obstacle.pod.clone()));
        self.lower_baseline(count(&pods), now);
        exemptions.extend(pods.into_iter().map(Exemption::Ignored));
    }

    fn lower_baseline(&mut self, pods: u32, now: Instant) {
        if pods > 0 {
            self.baseline.ready = self.target().saturating_sub(pods).max(self.ready.min(self.target()));
            self.awaited = self.awaited.saturating_sub(pods);
            self.advance(now);
        }
    }

    /// The pods that are not Ready, without those that were not Ready before.
    fn unready_since(&self) -> impl Iterator<Item = (&Text, &Cause)> {
        self.unready.iter().filter(|(name, _)| !self.baseline.unready.contains(*name))
    }

    fn obstacle(&self, pod: Option<&Text>, cause: &Cause) -> Obstacle {
        Obstacle { cause: cause.clone(), workload: self.id.clone(), pod: pod.cloned() }
    }

    /// The workload's most serious obstacle. `None` if it is done, or only waits for its turn.
    pub(crate) fn main_obstacle(&self, now: Instant) -> Option<Obstacle> {
        let holding = self.drain_pods.values().filter_map(|drain_pod| {
            let cause = match (&drain_pod.request, drain_pod.do_not_disrupt) {
                (EvictionState::Refused { cause, .. }, _) => cause.clone(),
                (EvictionState::Unanswered { .. }, _) => no_answer(),
                (EvictionState::NotSent, Some(annotation)) if !self.is_forced => Cause::DoNotDisrupt(annotation),
                (EvictionState::Terminating { grace_ends }, _) if *grace_ends + SETTLE < now => Cause::StuckTerminating,
                (EvictionState::Terminating { .. } | EvictionState::Accepted, _) => Cause::Terminating,
                _ => return None,
            };
            Some((cause, &drain_pod.name))
        });
        if !self.is_short() || (self.awaited == 0 && self.ready + self.evicting_elsewhere >= self.target()) {
            return holding.min().map(|(cause, pod)| self.obstacle(Some(pod), &cause));
        }
        // Report a replacement that is not Ready, and not the budget that blocks evictions because of it.
        let unready = self.unready_since().map(|(name, cause)| (cause.clone(), name));
        let leaving = holding.filter(|(cause, _)| matches!(cause, Cause::Terminating | Cause::StuckTerminating));
        Some(match unready.min().or_else(|| leaving.min()) {
            Some((cause, pod)) => self.obstacle(Some(pod), &cause),
            None => self.obstacle(None, &Cause::NoReplacement),
        })
    }
}

fn is_terminating(pod: &Pod) -> bool {
    matches!(pod.state, PodState::Terminating { .. })
}

pub(crate) fn no_answer() -> Cause {
    Cause::Denied("the API server does not answer the request".into())
}

pub(crate) fn count(items: impl IntoIterator) -> u32 {
    items.into_iter().count().try_into().unwrap_or(u32::MAX)
}

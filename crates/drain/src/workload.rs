//! One workload's progress through a drain.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::view::BudgetIndex;
use crate::{Cause, Obstacle, Pod, PodKind, PodState, Policy, Text, Waiver, WorkloadId};

/// How long a workload must stay as it is before a pod's absence is taken to mean something. Controllers and the
/// scheduler react in far less.
pub(crate) const SETTLE: Duration = Duration::from_secs(3);
/// The same, before pods that went without our doing are put down to a scale-down that we cannot read.
const SCALE_DOWN_SETTLE: Duration = Duration::from_secs(30);
/// How long a StatefulSet is given whose pod was not Ready before, but shows no failure and may only be starting.
const STARTING_PATIENCE: Duration = Duration::from_mins(2);
/// How many pods of a workload may land on cordoned Nodes, beyond as many as were there, and be evicted again.
const SPARE_RETURNS: usize = 2;

/// A workload's health before any of its pods moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// How many of its pods were Ready.
    pub ready: u32,
    /// The names of the pods that were not Ready, and so hold nothing up.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unready: BTreeSet<Text>,
}

/// Each workload's health before any of its pods moved.
pub type Baselines = BTreeMap<WorkloadId, Baseline>;

/// A pod on the Nodes that are drained.
#[derive(Clone, Debug)]
pub(crate) struct Resident {
    pub name: Text,
    pub is_ready: bool,
    pub grace: Duration,
    pub do_not_disrupt: Option<&'static str>,
    /// The name of the budget that selects it, and how many evictions that allows now.
    pub budget: Option<(Text, u32)>,
    pub request: Request,
}

/// How far a pod's eviction has got.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Request {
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
    /// It came back to a cordoned Node, or we may not evict it.
    LeftToCloud,
}

impl Request {
    /// Whether the pod counts as gone, although it may not look it yet.
    pub fn may_have_landed(&self) -> bool {
        matches!(self, Self::Sent | Self::Unanswered { .. } | Self::Accepted)
    }

    pub fn is_due(&self) -> bool {
        matches!(self, Self::NotSent | Self::Refused { .. })
    }
}

/// Where a pod runs, as far as a drain cares.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Elsewhere,
    Drained { node_is_ready: bool, was_cordoned: bool },
}

#[derive(Clone, Copy, Debug)]
struct Seen {
    has_been_ready: bool,
    is_elsewhere: bool,
    /// Another drain has evicted it, and that has been counted.
    is_taken: bool,
    is_terminating: bool,
}

/// What one look at the cluster shows of a workload.
pub(crate) struct Sighting<'a, 'b> {
    pub pods: &'b [(&'a Pod, Place)],
    pub wanted: Option<u32>,
    pub budgets: &'b BudgetIndex<'a>,
    /// The names of the Nodes that are to take the pods. Empty if any other will do.
    pub receiving: &'b HashSet<&'b Text>,
    pub evicted_by_others: &'b HashSet<Text>,
    pub is_last_defence: bool,
    pub now: Instant,
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub id: WorkloadId,
    pub kind: PodKind,
    pub baseline: Baseline,
    wanted: Option<u32>,
    pub ready: u32,
    /// Pods that look Ready and are not counted so, as another drain has asked to evict them. That may be refused.
    asked_for: u32,
    /// By uid.
    pub residents: BTreeMap<Text, Resident>,
    /// Evictions of Ready pods for which no new pod has turned Ready yet.
    pub awaited: u32,
    /// Evictions for which no new pod has appeared yet.
    pub unreplaced: u32,
    /// How many replacements have turned Ready on other Nodes, or have been let go.
    pub replaced: u32,
    /// Whether one of those says that the receiving Nodes work, which one on a third pool does not.
    pub has_proof: bool,
    pub departed: u32,
    /// Its pods, by uid.
    seen: BTreeMap<Text, Seen>,
    /// The pods that are neither Ready nor shutting down, by name.
    unready: BTreeMap<Text, Cause>,
    returns_left: usize,
    /// A pod is Terminating past its grace period, and is not waited for.
    has_stuck_pod: bool,
    /// A pod on other Nodes is within its grace period, and its controller may be waiting for it to go.
    is_stopping_elsewhere: bool,
    pub changed: Instant,
    pub advanced: Instant,
    /// Refusals since the last advance, and the last of them.
    pub refusals: u32,
    pub refused: Option<(Instant, Cause)>,
    pub is_forced: bool,
    pub is_let_go: bool,
    /// Its baseline is a guess, which no other drain inherits, as it may never have had that many Ready pods.
    pub is_guessed: bool,
}

impl Workload {
    pub fn new(id: WorkloadId, pods: &[(&Pod, Place)], earlier: Option<&Baseline>, now: Instant) -> Self {
        let seen = pods.iter().map(|(pod, place)| {
            let (has_been_ready, is_elsewhere) = (pod.state == PodState::Ready, *place == Place::Elsewhere);
            let is_terminating = is_terminating(pod);
            (pod.uid.clone(), Seen { has_been_ready, is_elsewhere, is_taken: is_terminating, is_terminating })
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
            asked_for: 0,
            residents: BTreeMap::new(),
            unreplaced: 0,
            replaced: 0,
            has_proof: false,
            departed: 0,
            seen: seen.collect(),
            unready: BTreeMap::new(),
            returns_left: pods.iter().filter(|(_, place)| *place != Place::Elsewhere).count() + SPARE_RETURNS,
            has_stuck_pod: false,
            is_stopping_elsewhere: false,
            changed: now,
            advanced: now,
            refusals: 0,
            refused: None,
            is_forced: false,
            is_let_go: false,
            is_guessed: false,
        }
    }

    /// Awaits these pods as if we had evicted their predecessors.
    pub fn presume_owed<'a>(&mut self, pods: impl Iterator<Item = &'a Text>) {
        let owed = count(pods.filter(|name| self.baseline.unready.remove(*name)));
        self.baseline.ready += owed;
        self.awaited += owed;
        self.is_guessed = owed > 0;
    }

    pub fn is_replaced(&self) -> bool {
        !matches!(self.kind, PodKind::OneOff { .. }) && !self.is_let_go
    }

    /// As many Ready pods as before, or as it now wants if that is fewer.
    pub fn target(&self) -> u32 {
        // Pods that were not Ready before take up some of the places that it wants.
        let never_ready = count(self.baseline.unready.iter().filter(|name| self.unready.contains_key(*name)));
        let room = self.wanted.map_or(u32::MAX, |wanted| wanted.saturating_sub(never_ready));
        if self.is_replaced() { self.baseline.ready.min(room) } else { 0 }
    }

    /// How many of its pods are out of service. A scale-up may hide an eviction from the count of Ready pods.
    pub fn down(&self) -> u32 {
        self.target().saturating_sub(self.ready).max(self.awaited)
    }

    pub fn is_short(&self) -> bool {
        self.ready < self.target() || (self.awaited > 0 && self.has(Request::is_due))
    }

    pub fn has(&self, test: impl Fn(&Request) -> bool) -> bool {
        self.residents.values().any(|resident| test(&resident.request))
    }

    /// Whether the drain still has to get one of its pods off the Nodes.
    pub fn has_pods_to_move(&self) -> bool {
        self.has(|request| *request != Request::LeftToCloud)
    }

    pub fn advance(&mut self, now: Instant) {
        (self.advanced, self.changed, self.refusals, self.refused) = (now, now, 0, None);
    }

    /// When it has gone without advancing for too long. A pod's grace period does not count.
    pub fn deadline(&self, timeout: Duration) -> Instant {
        let graces = self.residents.values().filter_map(|resident| match resident.request {
            Request::Terminating { grace_ends } => Some(grace_ends),
            _ => None,
        });
        graces.fold(self.advanced, Instant::max) + timeout
    }

    pub fn observe(&mut self, sighting: &Sighting<'_, '_>) {
        let before = (self.ready, self.unready.len(), self.residents.len());
        self.wanted = sighting.wanted;
        self.follow_residents(sighting);
        self.count_evictions_by_others(sighting);
        self.count_replacements(sighting);
        let is_stopping = |(pod, place): &(&Pod, Place)| {
            *place == Place::Elsewhere
                && matches!(pod.state, PodState::Terminating { grace_ends } if grace_ends > sighting.now)
        };
        let was_stopping = std::mem::replace(&mut self.is_stopping_elsewhere, sighting.pods.iter().any(is_stopping));
        let lacks_pod = self.ready < self.target() && self.unready_since().next().is_none();
        if (self.is_stopping_elsewhere && lacks_pod) || (was_stopping && !self.is_stopping_elsewhere && self.is_short())
        {
            (self.advanced, self.changed) = (sighting.now, sighting.now);
        }
        if self.wanted.is_some_and(|wanted| self.ready >= wanted) && !self.has(Request::may_have_landed) {
            (self.awaited, self.unreplaced) = (0, 0);
        }
        self.is_guessed &= self.down() > 0;
        if before != (self.ready, self.unready.len(), self.residents.len()) {
            self.changed = sighting.now;
        }
    }

    fn follow_residents(&mut self, Sighting { pods, budgets, is_last_defence, now, .. }: &Sighting<'_, '_>) {
        let mut earlier = std::mem::take(&mut self.residents);
        let is_overdue = |pod: &Pod| matches!(pod.state, PodState::Terminating { grace_ends } if grace_ends <= *now);
        self.has_stuck_pod = pods.iter().any(|(pod, place)| *place == Place::Elsewhere && is_overdue(pod));
        for &(pod, place) in *pods {
            let Place::Drained { node_is_ready, was_cordoned } = place else { continue };
            let request = match pod.state {
                // No kubelet will ever confirm that it has stopped.
                PodState::Terminating { grace_ends } if grace_ends <= *now && (!node_is_ready || self.is_let_go) => {
                    self.has_stuck_pod = true;
                    continue;
                }
                PodState::Terminating { grace_ends } => Request::Terminating { grace_ends },
                _ => match earlier.get(&pod.uid) {
                    Some(resident) => resident.request.clone(),
                    None if !was_cordoned => Request::NotSent,
                    None if (pod.tolerates_cordon && !is_last_defence) || self.returns_left == 0 => {
                        Request::LeftToCloud
                    }
                    // The scheduler may not have seen the cordon yet, or may choose another Node next time.
                    None => {
                        self.returns_left -= 1;
                        Request::NotSent
                    }
                },
            };
            earlier.remove(&pod.uid);
            let is_ready = pod.state == PodState::Ready;
            let do_not_disrupt = if let PodKind::OneOff { do_not_disrupt } = pod.kind { do_not_disrupt } else { None };
            let budget = budgets.selecting(pod).map(|budget| (budget.name.clone(), budget.disruptions_allowed));
            let resident =
                Resident { name: pod.name.clone(), is_ready, grace: pod.grace, do_not_disrupt, budget, request };
            self.residents.insert(pod.uid.clone(), resident);
        }
        let departed = count(earlier.values().filter(|resident| resident.request != Request::LeftToCloud));
        if departed > 0 {
            self.departed += departed;
            self.advance(*now);
        }
    }

    /// Their successors must not pass for those of our own evictions.
    fn count_evictions_by_others(&mut self, Sighting { pods, evicted_by_others, .. }: &Sighting<'_, '_>) {
        let live = pods.iter().filter(|(pod, _)| !is_terminating(pod)).map(|(pod, _)| &pod.uid);
        let live = LazyCell::new(|| live.collect::<HashSet<_>>());
        for (uid, seen) in self.seen.iter_mut().filter(|(_, seen)| seen.is_elsewhere) {
            match (seen.is_taken, evicted_by_others.contains(uid)) {
                (false, true) => (seen.is_taken, self.unreplaced) = (true, self.unreplaced + 1),
                // The eviction was refused.
                (true, false) if live.contains(uid) => {
                    (seen.is_taken, self.unreplaced) = (false, self.unreplaced.saturating_sub(1));
                }
                _ => {}
            }
        }
    }

    /// Pods that have turned Ready since the drain began count from the next eviction on.
    pub fn raise_baseline(&mut self, ready: u32) {
        if self.is_replaced() {
            self.baseline.ready = self.baseline.ready.max(ready);
        }
    }

    fn count_replacements(&mut self, Sighting { pods, receiving, evicted_by_others, now, .. }: &Sighting<'_, '_>) {
        let mut earlier = std::mem::take(&mut self.seen);
        let (was_short, mut appeared, mut going) = (self.ready < self.target(), 0, 0);
        let mut has_lost_one = false;
        (self.ready, self.asked_for) = (0, 0);
        self.unready.clear();
        for &(pod, place) in *pods {
            let before = earlier.remove(&pod.uid);
            appeared += u32::from(before.is_none());
            let was_ready = before.is_some_and(|seen| seen.has_been_ready);
            let (has_been_ready, is_elsewhere) = (was_ready || pod.state == PodState::Ready, place == Place::Elsewhere);
            let is_taken = before.is_some_and(|seen| seen.is_taken);
            let is_terminating = is_terminating(pod);
            self.seen.insert(pod.uid.clone(), Seen { has_been_ready, is_elsewhere, is_taken, is_terminating });
            has_lost_one |= is_taken && is_elsewhere && is_terminating && before.is_some_and(|it| !it.is_terminating);
            let is_going = evicted_by_others.contains(&pod.uid)
                || self.residents.get(&pod.uid).is_some_and(|resident| resident.request.may_have_landed());
            let cause = match &pod.state {
                PodState::Terminating { .. } => continue,
                state if is_going => {
                    going += u32::from(*state == PodState::Ready);
                    self.asked_for += u32::from(*state == PodState::Ready && is_elsewhere);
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
                        self.has_proof |= pod.node.iter().any(|node| receiving.contains(node))
                            || (is_elsewhere && receiving.is_empty());
                        self.advance(*now);
                    }
                    continue;
                }
            };
            self.unready.insert(pod.name.clone(), cause);
        }
        self.unreplaced = self.unreplaced.saturating_sub(appeared);
        // A pod that another drain has taken gets its own time to be replaced.
        if has_lost_one || earlier.values().any(|gone| gone.is_taken && gone.is_elsewhere) {
            self.advanced = *now;
        }
        if going > 0 {
            self.raise_baseline(self.ready + going);
        }
    }

    /// Stops awaiting the pods that there is good reason not to expect.
    pub fn excuse(&mut self, policy: &Policy, now: Instant, waivers: &mut BTreeSet<Waiver>) {
        let is_moving = self.has(|it| it.may_have_landed() || matches!(it, Request::Terminating { .. }));
        if self.down() == 0 || is_moving || self.asked_for > 0 || now < self.changed + SETTLE {
            return;
        }
        if policy.stranded.lets_go(&self.id) {
            let is_stranded = |(_, cause): &(&Text, &Cause)| matches!(cause, Cause::Unschedulable(_));
            let stranded = self.unready_since().filter(is_stranded).take(self.down() as usize);
            let stranded: Vec<Obstacle> = stranded.map(|(name, cause)| self.obstacle(Some(name), cause)).collect();
            self.replaced += count(&stranded);
            self.has_proof |= !stranded.is_empty();
            self.let_go(stranded, now, waivers);
        }
        self.excuse_returned(policy, now, waivers);
        if self.down() == 0 || self.unready_since().next().is_some() {
            return;
        }
        let blocker = self.unready.keys().next().cloned();
        if self.kind == PodKind::StatefulReplica && (blocker.is_some() || self.has_stuck_pod) {
            let patience = STARTING_PATIENCE.min(policy.timeout.saturating_sub(SETTLE * 2));
            if self.unready.values().any(|cause| matches!(cause, Cause::Starting(_))) && now < self.advanced + patience
            {
                return;
            }
            waivers.extend(blocker.map(|pod| Waiver::WaitsOnUnready { workload: self.id.clone(), pod }));
            self.unreplaced = 0;
            self.write_off(self.down(), now);
        } else if self.wanted.is_none() && self.unreplaced == 0 && now >= self.changed + SCALE_DOWN_SETTLE {
            // Each pod that we evicted has had a successor, so the others went because it was scaled down.
            self.write_off(self.down(), now);
        }
    }

    /// A pod that came back to the drained Nodes and fails there can be cured only by their deletion.
    fn excuse_returned(&mut self, policy: &Policy, now: Instant, waivers: &mut BTreeSet<Waiver>) {
        if self.has_pods_to_move() {
            return;
        }
        let is_overdue = now >= self.deadline(policy.timeout);
        let is_hopeless = |(name, cause): &(&Text, &Cause)| {
            (is_overdue || matches!(cause, Cause::Failing(_))) && self.residents.values().any(|it| it.name == **name)
        };
        let hopeless = self.unready_since().filter(is_hopeless).take(self.down() as usize);
        self.let_go(hopeless.map(|(name, cause)| self.obstacle(Some(name), cause)).collect(), now, waivers);
    }

    fn let_go(&mut self, pods: Vec<Obstacle>, now: Instant, waivers: &mut BTreeSet<Waiver>) {
        self.baseline.unready.extend(pods.iter().filter_map(|obstacle| obstacle.pod.clone()));
        self.write_off(count(&pods), now);
        waivers.extend(pods.into_iter().map(Waiver::LetGo));
    }

    fn write_off(&mut self, pods: u32, now: Instant) {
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

    /// What it waits for most. `None` if it is done, or only waits for its turn.
    pub fn main_obstacle(&self, now: Instant) -> Option<Obstacle> {
        let holding = self.residents.values().filter_map(|resident| {
            let cause = match (&resident.request, resident.do_not_disrupt) {
                (Request::Refused { cause, .. }, _) => cause.clone(),
                (Request::Unanswered { .. }, _) => no_answer(),
                (Request::NotSent, Some(annotation)) if !self.is_forced => Cause::DoNotDisrupt(annotation),
                (Request::Terminating { grace_ends }, _) if *grace_ends + SETTLE < now => Cause::StuckTerminating,
                (Request::Terminating { .. } | Request::Accepted, _) => Cause::Terminating,
                _ => return None,
            };
            Some((cause, &resident.name))
        });
        if !self.is_short() || (self.awaited == 0 && self.ready + self.asked_for >= self.target()) {
            return holding.min().map(|(cause, pod)| self.obstacle(Some(pod), &cause));
        }
        // A budget that holds because a replacement is not Ready is the symptom, and the replacement is the cause.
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

//! Who may go now, whether the drain is done, and whether it must stop.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::workload::{Request, Resident, SETTLE, Workload};
use crate::{Cause, Drain, Obstacle, PodKind, Text, WorkloadId};

/// Each replacement that turns Ready lets this many more pods be on the move, so their number is 1, 4, 16, 64.
const WIDENING: u32 = 3;
const MOST_ON_THE_MOVE: u32 = 500;
const MOST_REQUESTS: u32 = 32;
/// A StatefulSet's pod that takes longer than this to stop is testing no new node, so another may start.
const SLOW_STOP: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// After this many refusals in a row, a workload no longer keeps single replicas and bare pods from going first.
const REFUSALS_TO_YIELD: u32 = 3;

/// What the caller should do after one observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The pods to evict or delete now.
    pub removals: Vec<Removal>,
    /// Whether the drain goes on, is done, or must stop.
    pub verdict: Verdict,
    /// When the decision may change although nothing else does.
    pub review_at: Instant,
}

/// One pod to take off its Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    /// The pod's workload, which also gives its namespace.
    pub workload: WorkloadId,
    /// The pod's name.
    pub name: Text,
    /// Sent as a precondition, so that a later pod of the same name is not removed.
    pub uid: Text,
    /// Whether the pod is Ready, so that its workload loses a serving replica.
    pub is_ready: bool,
    /// It is deleted, which no budget can refuse, and not evicted.
    pub is_forced: bool,
}

/// Where a drain stands.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Pods have yet to leave, or their replacements have yet to turn Ready.
    Draining,
    /// The pods have moved and are healthy, and must stay so for this long.
    Soaking(Duration),
    /// The Nodes are empty, the workloads are healthy, and the soak is over.
    Done,
    /// Replacements are not Ready in time. The pods should go back.
    Unhealthy(Vec<Obstacle>),
    /// Pods that are in service will not leave.
    Held(Vec<Obstacle>),
}

/// The order in which workloads lose their first pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    HasSpare,
    SingleReplica,
    /// Nothing brings it back, not even a rollback.
    NotReplaced,
}

impl Drain {
    /// Chooses the next removals from the last observation. It changes nothing.
    pub fn decide(&self) -> Decision {
        let verdict = self.verdict();
        let removals = if verdict == Verdict::Draining { Selection::new(self).select() } else { Vec::new() };
        let review_at = match verdict {
            Verdict::Soaking(left) => self.now + left,
            _ => self.next_timer(),
        };
        Decision { removals, verdict, review_at }
    }

    fn verdict(&self) -> Verdict {
        let mut overdue: Vec<Obstacle> = self.workloads.values().filter_map(|it| self.overdue(it)).collect();
        overdue.sort();
        if overdue.iter().any(|obstacle| obstacle.cause.is_about_health()) {
            overdue.retain(|obstacle| obstacle.cause.is_about_health());
            return Verdict::Unhealthy(overdue);
        }
        if !overdue.is_empty() {
            return Verdict::Held(overdue);
        }
        let Some(since) = self.soak.healthy_since.filter(|_| self.is_empty_and_healthy()) else {
            return Verdict::Draining;
        };
        let left = self.policy.soak.saturating_sub(self.soak.served + self.now.saturating_duration_since(since));
        if left.is_zero() { Verdict::Done } else { Verdict::Soaking(left) }
    }

    fn next_timer(&self) -> Instant {
        let timers = self.workloads.values().flat_map(|workload| {
            let deadline = workload.main_obstacle(self.now).map(|obstacle| self.deadline(workload, &obstacle.cause));
            let pods = workload.residents.values().filter_map(|resident| match resident.request {
                Request::Terminating { grace_ends } => Some(grace_ends),
                Request::Unanswered { at } => Some(at + SETTLE),
                _ => None,
            });
            let settled = (workload.down() > 0).then_some(workload.changed + SETTLE);
            deadline.into_iter().chain(self.retry_at(workload)).chain(settled).chain(pods)
        });
        timers.filter(|timer| *timer > self.now).fold(self.now + SLOW_STOP, Instant::min)
    }

    /// When a workload that was refused is asked again.
    fn retry_at(&self, workload: &Workload) -> Option<Instant> {
        let (at, cause) = workload.refused.as_ref()?;
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(workload.refusals.saturating_sub(1)));
        let (next, deadline) = (*at + pause.min(LAST_RETRY), self.deadline(workload, cause));
        Some(if *at < deadline { next.min(deadline) } else { next })
    }
}

/// The choice of one decision's removals.
struct Selection<'a> {
    drain: &'a Drain,
    /// How many more Ready pods may be on the move.
    room: u32,
    requests_left: u32,
    /// The evictions that each budget, by namespace and name, does not show yet.
    spent: HashMap<(&'a Text, &'a Text), u32>,
    removals: Vec<Removal>,
}

impl<'a> Selection<'a> {
    fn new(drain: &'a Drain) -> Self {
        let (mut replaced, mut on_the_move, mut requests, mut spent) = (0_u32, 0, 0, HashMap::new());
        for workload in drain.workloads.values() {
            let is_slow_to_stop = workload.kind == PodKind::StatefulReplica
                && workload.has(|request| matches!(request, Request::Terminating { .. }))
                && drain.now >= workload.advanced + SLOW_STOP;
            replaced += workload.replaced;
            if workload.is_short() {
                on_the_move += workload.awaited.saturating_sub(if is_slow_to_stop { workload.unreplaced } else { 0 });
            }
            for resident in workload.residents.values().filter(|resident| resident.request.may_have_landed()) {
                requests += u32::from(resident.request == Request::Sent);
                if let Some((budget, _)) = &resident.budget {
                    *spent.entry((&workload.id.namespace, budget)).or_default() += 1;
                }
            }
        }
        let window = replaced.saturating_mul(WIDENING).saturating_add(1).min(MOST_ON_THE_MOVE);
        let (room, requests_left) = (window.saturating_sub(on_the_move), MOST_REQUESTS.saturating_sub(requests));
        Self { drain, room, requests_left, spent, removals: Vec::new() }
    }

    fn select(mut self) -> Vec<Removal> {
        let all = &self.drain.workloads;
        let is_waiting = |request: &Request| request.is_due() || matches!(request, Request::Unanswered { .. });
        let mut queue: Vec<&Workload> = all.values().filter(|workload| workload.has(is_waiting)).collect();
        // Within a risk, whoever can show soonest that the new nodes work goes first.
        queue.sort_by_cached_key(|workload| {
            let grace = workload.residents.values().map(|resident| resident.grace).min();
            (workload.refused.is_some(), risk(workload), workload.kind == PodKind::StatefulReplica, grace)
        });

        // Until a replacement is Ready on the new nodes, only the workloads that can best afford it are put to the test.
        let is_proven = all.values().any(|workload| workload.has_proof);
        let could_prove = |workload: &&Workload| {
            let is_untried = |resident: &Resident| resident.is_ready && resident.request == Request::NotSent;
            let is_willing = workload.refusals < REFUSALS_TO_YIELD && workload.residents.values().any(is_untried);
            workload.is_replaced() && (workload.is_short() || is_willing)
        };
        let first = all.values().filter(could_prove).map(risk).min().filter(|_| !is_proven);
        let is_under_test = all.values().any(|workload| workload.awaited > 0 && workload.is_short());
        // Replacements on other pools widen the drain, and single replicas must still go last and one at a time.
        let has_widened = all.values().any(|workload| workload.replaced > 0);
        let mut is_single_down = all.values().any(|it| risk(it) == Risk::SingleReplica && it.is_short());
        for workload in queue {
            let must_wait = first.is_some_and(|first| match risk(workload) {
                Risk::NotReplaced => true,
                Risk::SingleReplica if has_widened => first == Risk::HasSpare || is_single_down,
                risk => risk > first && !is_under_test,
            });
            let room = self.room;
            self.select_from(workload, must_wait);
            is_single_down |= risk(workload) == Risk::SingleReplica && self.room < room;
        }
        self.removals
    }

    fn select_from(&mut self, workload: &'a Workload, must_wait: bool) {
        let now = self.drain.now;
        let mut residents: Vec<(&Text, &Resident)> = workload.residents.iter().collect();
        // Those that have not been refused come first, and then those that were refused longest ago.
        residents.sort_by_key(|(_, resident)| match resident.request {
            Request::Refused { at, .. } => Some(at),
            _ => None,
        });
        let mut down = workload.down();
        let mut may_retry = self.drain.retry_at(workload).is_none_or(|at| now >= at);
        for (uid, resident) in residents {
            let is_lost_reply = matches!(resident.request, Request::Unanswered { at } if now >= at + SETTLE);
            let is_due = resident.request.is_due() && (resident.do_not_disrupt.is_none() || workload.is_forced);
            if self.requests_left == 0 || !(is_due || is_lost_reply) {
                continue;
            }
            if is_due {
                let budget = resident.budget.as_ref().filter(|_| !workload.is_forced);
                let budget = budget.map(|(name, allowed)| ((&workload.id.namespace, name), *allowed));
                let budget_has_room = budget.map(|(key, allowed)| allowed > self.spent.get(&key).copied().unwrap_or(0));
                let costs_a_replica = resident.is_ready && workload.is_replaced();
                let may_go = match costs_a_replica {
                    true => !must_wait && self.room > 0 && can_spare(workload, down, budget_has_room),
                    false => workload.is_replaced() || !must_wait,
                };
                let is_promising = is_promising(workload, resident, budget_has_room, now);
                if !may_go || !(is_promising || std::mem::take(&mut may_retry)) {
                    continue;
                }
                down += u32::from(costs_a_replica);
                self.room -= u32::from(costs_a_replica);
                budget.into_iter().for_each(|(key, _)| *self.spent.entry(key).or_default() += 1);
            }
            self.requests_left -= 1;
            self.removals.push(Removal {
                workload: workload.id.clone(),
                name: resident.name.clone(),
                uid: uid.clone(),
                is_ready: resident.is_ready,
                is_forced: workload.is_forced,
            });
        }
    }
}

fn risk(workload: &Workload) -> Risk {
    match workload.target() {
        _ if matches!(workload.kind, PodKind::OneOff { .. }) => Risk::NotReplaced,
        0 | 1 => Risk::SingleReplica,
        _ => Risk::HasSpare,
    }
}

/// Whether a workload that has `down` pods out of service may lose one more.
fn can_spare(workload: &Workload, down: u32, budget_has_room: Option<bool>) -> bool {
    match budget_has_room {
        // A budget that allows nothing is asked too, as some operators move a pod only when its eviction is tried.
        Some(false) => down == 0,
        // New nodes may suit other workloads and not this one, so its first pod goes alone.
        _ if workload.replaced == 0 => down == 0,
        Some(true) => true,
        None => down < (workload.target() / 4).max(1),
    }
}

/// Whether an eviction is likely enough to pass to be sent without the pause that follows a refusal.
fn is_promising(workload: &Workload, resident: &Resident, budget_has_room: Option<bool>, now: Instant) -> bool {
    let was_held_by_budget = matches!(workload.refused, Some((_, Cause::Budget { .. })));
    match (&resident.request, budget_has_room) {
        (Request::NotSent, Some(has_room)) => has_room || (!resident.is_ready && !was_held_by_budget),
        (Request::NotSent, None) => !was_held_by_budget,
        (Request::Refused { at, cause: Cause::Budget { .. } }, Some(true)) => now >= *at + FIRST_RETRY * 5,
        _ => false,
    }
}

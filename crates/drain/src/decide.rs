//! Which pods to evict now, whether the drain is done, and whether it must stop.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::workload::{DrainPod, EvictionState, SETTLE, Workload};
use crate::{Cause, Drain, Obstacle, PodKind, Removal, Text};

/// Each replacement that turns Ready lets this many more pods be in flight, so the window grows 1, 4, 16, 64.
const WINDOW_GROWTH: u32 = 3;
const MAX_PODS_IN_FLIGHT: u32 = 500;
const MAX_REQUESTS: u32 = 32;
/// A StatefulSet's pod that takes longer than this to stop no longer counts as in flight, as it has no replacement yet
/// that could test the new nodes.
const SLOW_STOP: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// After this many refused evictions in a row, a workload no longer keeps single replicas and bare pods waiting.
const REFUSALS_TO_YIELD: u32 = 3;

/// What the caller should do after one observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The pods to evict or delete now.
    pub removals: Vec<Removal>,
    /// Whether the drain goes on, is done, or must stop.
    pub status: DrainStatus,
    /// When to decide again even if the cluster does not change, because a timer runs out.
    pub review_at: Instant,
}

/// Where a drain stands.
#[derive(Clone, Debug, PartialEq)]
pub enum DrainStatus {
    /// Pods have yet to leave, or their replacements have yet to turn Ready.
    Draining,
    /// The pods have moved and are healthy, and must stay so for this long.
    Soaking(Duration),
    /// The Nodes are empty, the workloads are healthy, and the soak is over.
    Done,
    /// Replacements are not Ready in time. The pods should go back.
    Unhealthy(Vec<Obstacle>),
    /// Pods could not be evicted, or did not stop, in time.
    Blocked(Vec<Obstacle>),
}

/// The order in which workloads lose their first pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    HasSpare,
    SingleReplica,
    /// No controller recreates the pod, so even a rollback does not bring it back.
    NotReplaced,
}

impl Drain {
    /// Chooses the next removals from the last observation. It changes nothing.
    pub fn decide(&self) -> Decision {
        let status = self.status();
        let removals = if status == DrainStatus::Draining { Selection::new(self).select() } else { Vec::new() };
        let review_at = match status {
            DrainStatus::Soaking(left) => self.now + left,
            _ => self.next_timer(),
        };
        Decision { removals, status, review_at }
    }

    fn status(&self) -> DrainStatus {
        let mut overdue: Vec<Obstacle> = self.workloads.values().filter_map(|it| self.overdue(it)).collect();
        overdue.sort();
        if overdue.iter().any(|obstacle| obstacle.cause.is_about_health()) {
            overdue.retain(|obstacle| obstacle.cause.is_about_health());
            return DrainStatus::Unhealthy(overdue);
        }
        if !overdue.is_empty() {
            return DrainStatus::Blocked(overdue);
        }
        let Some(since) = self.soak.healthy_since.filter(|_| self.is_empty_and_healthy()) else {
            return DrainStatus::Draining;
        };
        let left = self.policy.soak.saturating_sub(self.soak.served + self.now.saturating_duration_since(since));
        if left.is_zero() { DrainStatus::Done } else { DrainStatus::Soaking(left) }
    }

    fn next_timer(&self) -> Instant {
        let timers = self.workloads.values().flat_map(|workload| {
            let deadline = workload.main_obstacle(self.now).map(|obstacle| self.deadline(workload, &obstacle.cause));
            let pods = workload.drain_pods.values().filter_map(|drain_pod| match drain_pod.request {
                EvictionState::Terminating { grace_ends } => Some(grace_ends),
                EvictionState::Unanswered { at } => Some(at + SETTLE),
                _ => None,
            });
            let settled = (workload.down() > 0).then_some(workload.changed + SETTLE);
            deadline.into_iter().chain(self.retry_at(workload)).chain(settled).chain(pods)
        });
        timers.filter(|timer| *timer > self.now).fold(self.now + SLOW_STOP, Instant::min)
    }

    /// When to retry the eviction of a workload whose last one was refused.
    fn retry_at(&self, workload: &Workload) -> Option<Instant> {
        let (at, cause) = workload.refused.as_ref()?;
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(workload.refusals.saturating_sub(1)));
        let (next, deadline) = (*at + pause.min(LAST_RETRY), self.deadline(workload, cause));
        Some(if *at < deadline { next.min(deadline) } else { next })
    }
}

/// Chooses the removals of one decision.
struct Selection<'a> {
    drain: &'a Drain,
    /// How many more Ready pods may be in flight: evicted, and not yet replaced.
    room: u32,
    requests_left: u32,
    /// By a budget's namespace and name, the evictions that its status does not show yet.
    spent: HashMap<(&'a Text, &'a Text), u32>,
    removals: Vec<Removal>,
}

impl<'a> Selection<'a> {
    fn new(drain: &'a Drain) -> Self {
        let (mut replaced, mut in_flight, mut requests, mut spent) = (0_u32, 0, 0, HashMap::new());
        for workload in drain.workloads.values() {
            let is_slow_to_stop = workload.kind == PodKind::StatefulReplica
                && workload.has(|request| matches!(request, EvictionState::Terminating { .. }))
                && drain.now >= workload.advanced + SLOW_STOP;
            replaced += workload.replaced;
            if workload.is_short() {
                in_flight += workload.awaited.saturating_sub(if is_slow_to_stop { workload.unreplaced } else { 0 });
            }
            for drain_pod in workload.drain_pods.values().filter(|drain_pod| drain_pod.request.may_have_landed()) {
                requests += u32::from(drain_pod.request == EvictionState::Sent);
                if let Some((budget, _)) = &drain_pod.budget {
                    *spent.entry((&workload.id.namespace, budget)).or_default() += 1;
                }
            }
        }
        let window = replaced.saturating_mul(WINDOW_GROWTH).saturating_add(1).min(MAX_PODS_IN_FLIGHT);
        let (room, requests_left) = (window.saturating_sub(in_flight), MAX_REQUESTS.saturating_sub(requests));
        Self { drain, room, requests_left, spent, removals: Vec::new() }
    }

    fn select(mut self) -> Vec<Removal> {
        let all = &self.drain.workloads;
        let is_waiting =
            |request: &EvictionState| request.is_due() || matches!(request, EvictionState::Unanswered { .. });
        let mut queue: Vec<&Workload> = all.values().filter(|workload| workload.has(is_waiting)).collect();
        // Among equal risks, start with the workload that can show soonest whether the new nodes work.
        queue.sort_by_cached_key(|workload| {
            let grace = workload.drain_pods.values().map(|drain_pod| drain_pod.grace).min();
            (workload.refused.is_some(), risk(workload), workload.kind == PodKind::StatefulReplica, grace)
        });

        // Until a replacement is Ready on the new nodes, evict only from the workloads with the lowest risk.
        let is_proven = all.values().any(|workload| workload.has_tested_new_nodes);
        let could_prove = |workload: &&Workload| {
            let is_untried = |drain_pod: &DrainPod| drain_pod.is_ready && drain_pod.request == EvictionState::NotSent;
            let is_willing = workload.refusals < REFUSALS_TO_YIELD && workload.drain_pods.values().any(is_untried);
            workload.is_replaced() && (workload.is_short() || is_willing)
        };
        let first = all.values().filter(could_prove).map(risk).min().filter(|_| !is_proven);
        let is_under_test = all.values().any(|workload| workload.awaited > 0 && workload.is_short());
        // A replacement on a third pool widens the window but does not test the new nodes, so single replicas must
        // still go last and one at a time.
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
        let mut drain_pods: Vec<(&Text, &DrainPod)> = workload.drain_pods.iter().collect();
        // Pods whose eviction has not been refused come first, then those refused longest ago.
        drain_pods.sort_by_key(|(_, drain_pod)| match drain_pod.request {
            EvictionState::Refused { at, .. } => Some(at),
            _ => None,
        });
        let mut down = workload.down();
        let mut may_retry = self.drain.retry_at(workload).is_none_or(|at| now >= at);
        for (uid, drain_pod) in drain_pods {
            let is_lost_reply = matches!(drain_pod.request, EvictionState::Unanswered { at } if now >= at + SETTLE);
            let is_due = drain_pod.request.is_due() && (drain_pod.do_not_disrupt.is_none() || workload.is_forced);
            if self.requests_left == 0 || !(is_due || is_lost_reply) {
                continue;
            }
            if is_due {
                let budget = drain_pod.budget.as_ref().filter(|_| !workload.is_forced);
                let budget = budget.map(|(name, allowed)| ((&workload.id.namespace, name), *allowed));
                let budget_has_room = budget.map(|(key, allowed)| allowed > self.spent.get(&key).copied().unwrap_or(0));
                let costs_a_replica = drain_pod.is_ready && workload.is_replaced();
                let may_go = match costs_a_replica {
                    true => !must_wait && self.room > 0 && can_spare(workload, down, budget_has_room),
                    false => workload.is_replaced() || !must_wait,
                };
                let is_promising = is_promising(workload, drain_pod, budget_has_room, now);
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
                name: drain_pod.name.clone(),
                uid: uid.clone(),
                is_ready: drain_pod.is_ready,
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
        // Try even if the budget allows nothing, as some operators move a pod only when its eviction is tried.
        Some(false) => down == 0,
        // New nodes may suit other workloads and not this one, so its first pod goes alone.
        _ if workload.replaced == 0 => down == 0,
        Some(true) => true,
        None => down < (workload.target() / 4).max(1),
    }
}

/// Whether an eviction is likely enough to succeed that it need not wait for the backoff after a refusal.
fn is_promising(workload: &Workload, drain_pod: &DrainPod, budget_has_room: Option<bool>, now: Instant) -> bool {
    let was_held_by_budget = matches!(workload.refused, Some((_, Cause::Budget { .. })));
    match (&drain_pod.request, budget_has_room) {
        (EvictionState::NotSent, Some(has_room)) => has_room || (!drain_pod.is_ready && !was_held_by_budget),
        (EvictionState::NotSent, None) => !was_held_by_budget,
        (EvictionState::Refused { at, cause: Cause::Budget { .. } }, Some(true)) => now >= *at + FIRST_RETRY * 5,
        _ => false,
    }
}

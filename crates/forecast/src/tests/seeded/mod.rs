//! The indexed forecast against a plain and slow one, on seeded clusters.

mod generate;
mod plain;

use std::collections::BTreeMap;

use self::plain::PlainScheduler;
use crate::estimate::Bound;
use crate::fates::{AffectedPods, PodOutcome, pod_outcomes};
use crate::scheduler::Scheduler;
use crate::simulated_cluster::{RotationPhase, SimulatedCluster};
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::{BudgetEffect, DrainMode, Snapshot, budgets};

const SEEDS: u64 = 150;

/// Events that the seeds must reach often, or the comparison proves little.
const EXPECTED: [&str; 17] = [
    "the best node is refused for Room",
    "the best node is refused for Port",
    "the best node is refused for Affinity",
    "the best node is refused for AntiAffinity",
    "the best node is refused for Spread",
    "placed in tier Ready",
    "placed in tier Late",
    "placed in tier Autoscaled",
    "placed in tier Doubtful",
    "placed in a later round, on its successor",
    "placed in a later round, anywhere",
    "could preempt: true",
    "could preempt: false",
    "could restart: true",
    "could restart: false",
    "a budget is Broken",
    "a budget is Blocks",
];

#[test]
fn the_indexed_forecast_agrees_with_a_plain_one() {
    let seeds = std::env::var("POOLWRIGHT_FORECAST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut events = BTreeMap::<String, usize>::new();
    for seed in 0..seeds {
        let (generated, changes) = generate::case(seed);
        // All phases share one snapshot, so this also shows that no forecast corrupts the indexes for the next.
        let (snapshot, pools) = (generated.snapshot(), generated.pools());
        let phase = |phase| SimulatedCluster::of(&snapshot, &pools, &changes, phase, Bound::Least);
        let (temporary_phase, mut phases) = (phase(RotationPhase::Temporary), vec![phase(RotationPhase::Final)]);
        if !temporary_phase.draining.is_empty() {
            phases.extend([phase(RotationPhase::Final).while_draining(&temporary_phase), temporary_phase]);
        }
        for cluster in &phases {
            let happened = [compare_placing(&snapshot, cluster, seed), compare_budgets(&snapshot, cluster, seed)];
            happened.into_iter().flatten().for_each(|event| *events.entry(event).or_default() += 1);
        }
    }
    let rare: Vec<_> = EXPECTED.iter().filter(|event| events.get(**event).is_none_or(|count| *count < 10)).collect();
    assert!(rare.is_empty(), "the seeds seldom reach {rare:?}: {events:#?}");
}

fn compare_placing(snapshot: &Snapshot, cluster: &SimulatedCluster, seed: u64) -> Vec<String> {
    let AffectedPods { remaining, evicted, mismatched, .. } = AffectedPods::by(snapshot, cluster);
    let evicted: Vec<_> = evicted.into_iter().map(|(pod, origin, _)| (pod, origin)).collect();
    let (mut plain, mut indexed) =
        (PlainScheduler::new(snapshot, cluster, &remaining), Scheduler::new(snapshot, cluster, &remaining));
    let mut replacements: Vec<_> = evicted.iter().map(|(pod, origin)| indexed.pending_pod(pod, *origin)).collect();
    let restarts: Vec<_> = mismatched.iter().map(|(pod, origin)| indexed.pending_pod(pod, *origin)).collect();

    indexed.place_all(&mut replacements);
    for (pending, place) in replacements.iter().zip(plain.place_all(&evicted)) {
        assert_eq!(pending.bound_to, place, "seed {seed}: the place of {}", pending.pod.name);
    }
    for (pending, could) in replacements.iter().zip(indexed.could_preempt(&Vec::from_iter(&replacements))) {
        assert_eq!(could, plain.could_preempt(pending.pod), "seed {seed}: whether {} could preempt", pending.pod.name);
        plain.events.push(format!("could preempt: {could}"));
    }
    for pending in &restarts {
        let (could, name) = (indexed.why_no_restart(pending, "").is_none(), &pending.pod.name);
        assert_eq!(
            could,
            plain.could_restart(pending.pod, pending.origin),
            "seed {seed}: whether {name} could restart"
        );
        plain.events.push(format!("could restart: {could}"));
    }
    plain.events
}

fn compare_budgets(snapshot: &Snapshot, cluster: &SimulatedCluster, seed: u64) -> Vec<String> {
    let outcomes = pod_outcomes(snapshot, cluster, "");
    let indexed: BTreeMap<_, _> =
        budgets::affected(snapshot, &outcomes).into_iter().map(|it| (it.name, it.effect)).collect();
    let plain =
        snapshot.budgets.iter().filter_map(|it| Some((it.metadata.name.clone(), effect(snapshot, it, &outcomes)?)));
    assert_eq!(indexed, plain.collect(), "seed {seed}: the budgets");
    indexed.values().map(|effect| format!("a budget is {effect:?}")).collect()
}

/// Tries each budget's selector on each pod.
fn effect(snapshot: &Snapshot, budget: &Budget, outcomes: &[PodOutcome]) -> Option<BudgetEffect> {
    let covers = |budget: &Budget, pod: &Pod| {
        let identity = &snapshot.identities[pod.identity];
        identity.namespace == budget.metadata.namespace
            && budget.spec.selector.iter().any(|it| it.matches(&identity.labels))
    };
    let pods: Vec<_> =
        snapshot.pods.iter().filter(|pod| pod.state != State::Terminating && covers(budget, pod)).collect();
    let Some(IntOrPercent::Int(may_be_down)) = budget.spec.max_unavailable else { panic!("{budget:?}") };
    let wanted = pods.len().saturating_sub(may_be_down as usize);
    let ready = pods.iter().filter(|pod| pod.state == State::Ready).count();
    let allowed = ready.saturating_sub(wanted);

    let evicted = outcomes.iter().filter(|outcome| outcome.eviction.is_some() && covers(budget, outcome.pod));
    let (forced, drained): (Vec<_>, Vec<_>) = evicted.partition(|it| it.eviction == Some(DrainMode::IgnoresBudgets));
    if forced.iter().filter(|outcome| outcome.pod.state == State::Ready).count() > allowed {
        return Some(BudgetEffect::Broken);
    }
    let overlaps =
        drained.iter().any(|outcome| snapshot.budgets.iter().filter(|it| covers(it, outcome.pod)).count() > 1);
    let (serving, unready): (Vec<&PodOutcome>, Vec<_>) =
        drained.into_iter().partition(|it| it.pod.state == State::Ready);
    let not_back = serving.iter().filter(|outcome| outcome.stays_down()).count();
    let is_used_up = serving.len().min(not_back + 1) > allowed;
    (overlaps || is_used_up || (!unready.is_empty() && ready < wanted)).then_some(BudgetEffect::Blocks)
}

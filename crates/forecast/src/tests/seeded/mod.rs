//! The indexed forecast against a plain and slow one, on seeded clusters.

mod generate;
mod plain;

use std::collections::BTreeMap;

use self::plain::Plain;
use crate::aftermath::{Aftermath, Stage};
use crate::estimate::Bound;
use crate::fates::{Reached, Verdict, verdicts};
use crate::scheduler::Scheduler;
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::{BudgetEffect, Drain, Snapshot, budgets};

const SEEDS: u64 = 150;

/// What must happen often for the comparison to mean anything.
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
        let (scene, changes) = generate::case(seed);
        // All stages share one snapshot, so this also shows that no forecast spoils the indexes for the next.
        let (snapshot, pools) = (scene.snapshot(), scene.pools());
        let stage = |stage| Aftermath::of(&snapshot, &pools, &changes, stage, Bound::Least);
        let (transit, mut stages) = (stage(Stage::Transit), vec![stage(Stage::Final)]);
        if !transit.draining.is_empty() {
            stages.extend([stage(Stage::Final).while_draining(&transit), transit]);
        }
        for aftermath in &stages {
            let happened = [compare_placing(&snapshot, aftermath, seed), compare_budgets(&snapshot, aftermath, seed)];
            happened.into_iter().flatten().for_each(|event| *events.entry(event).or_default() += 1);
        }
    }
    let rare: Vec<_> = EXPECTED.iter().filter(|event| events.get(**event).is_none_or(|count| *count < 10)).collect();
    assert!(rare.is_empty(), "the seeds seldom reach {rare:?}: {events:#?}");
}

fn compare_placing(snapshot: &Snapshot, aftermath: &Aftermath, seed: u64) -> Vec<String> {
    let Reached { staying, evicted, unwelcome, .. } = Reached::by(snapshot, aftermath);
    let evicted: Vec<_> = evicted.into_iter().map(|(pod, origin, _)| (pod, origin)).collect();
    let (mut plain, mut indexed) =
        (Plain::new(snapshot, aftermath, &staying), Scheduler::new(snapshot, aftermath, &staying));
    let mut movers: Vec<_> = evicted.iter().map(|(pod, origin)| indexed.seeker(pod, *origin)).collect();
    let stayers: Vec<_> = unwelcome.iter().map(|(pod, origin)| indexed.seeker(pod, *origin)).collect();

    indexed.place_all(&mut movers);
    for (seeker, place) in movers.iter().zip(plain.place_all(&evicted)) {
        assert_eq!(seeker.place, place, "seed {seed}: the place of {}", seeker.pod.name);
    }
    for (seeker, could) in movers.iter().zip(indexed.could_preempt(&Vec::from_iter(&movers))) {
        assert_eq!(could, plain.could_preempt(seeker.pod), "seed {seed}: whether {} could preempt", seeker.pod.name);
        plain.events.push(format!("could preempt: {could}"));
    }
    for seeker in &stayers {
        let (could, name) = (indexed.why_no_restart(seeker, "").is_none(), &seeker.pod.name);
        assert_eq!(could, plain.could_restart(seeker.pod, seeker.origin), "seed {seed}: whether {name} could restart");
        plain.events.push(format!("could restart: {could}"));
    }
    plain.events
}

fn compare_budgets(snapshot: &Snapshot, aftermath: &Aftermath, seed: u64) -> Vec<String> {
    let verdicts = verdicts(snapshot, aftermath, "");
    let indexed: BTreeMap<_, _> =
        budgets::affected(snapshot, &verdicts).into_iter().map(|it| (it.name, it.effect)).collect();
    let plain =
        snapshot.budgets.iter().filter_map(|it| Some((it.metadata.name.clone(), effect(snapshot, it, &verdicts)?)));
    assert_eq!(indexed, plain.collect(), "seed {seed}: the budgets");
    indexed.values().map(|effect| format!("a budget is {effect:?}")).collect()
}

/// Tries each budget's selector on each pod.
fn effect(snapshot: &Snapshot, budget: &Budget, verdicts: &[Verdict]) -> Option<BudgetEffect> {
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

    let evicted = verdicts.iter().filter(|verdict| verdict.eviction.is_some() && covers(budget, verdict.pod));
    let (forced, drained): (Vec<_>, Vec<_>) = evicted.partition(|it| it.eviction == Some(Drain::IgnoresBudgets));
    if forced.iter().filter(|verdict| verdict.pod.state == State::Ready).count() > allowed {
        return Some(BudgetEffect::Broken);
    }
    let overlaps =
        drained.iter().any(|verdict| snapshot.budgets.iter().filter(|it| covers(it, verdict.pod)).count() > 1);
    let (serving, unready): (Vec<&Verdict>, Vec<_>) = drained.into_iter().partition(|it| it.pod.state == State::Ready);
    let not_back = serving.iter().filter(|verdict| verdict.stays_away()).count();
    let is_used_up = serving.len().min(not_back + 1) > allowed;
    (overlaps || is_used_up || (!unready.is_empty() && ready < wanted)).then_some(BudgetEffect::Blocks)
}

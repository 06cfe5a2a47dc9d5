//! Which disruption budgets a change breaks, and which would stall its drain.

use std::collections::{BTreeMap, BTreeSet};

use crate::fates::Verdict;
use crate::index::Headcount;
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::summary::counted;
use crate::{BudgetEffect, BudgetFate, Drain, Snapshot};

/// What the change does to a budget's pods.
#[derive(Default)]
struct Covered {
    /// Ready pods that go without the budget being asked.
    forced_out: u32,
    /// Ready pods that a drain must evict, and those of them that will not be ready again before it ends.
    drained: u32,
    not_back: u32,
    drains_unready: bool,
    overlaps: bool,
    /// The workloads that lose a pod.
    workloads: BTreeSet<usize>,
}

impl IntOrPercent {
    /// Kubernetes rounds a percentage up.
    fn of(&self, total: u32) -> u32 {
        match self {
            Self::Int(count) => *count,
            Self::Percent(text) => {
                text.trim_end_matches('%').parse().map_or(0, |percent: u32| percent.saturating_mul(total).div_ceil(100))
            }
        }
    }
}

/// How many of its pods the budget wants to be Ready.
fn wanted(budget: &Budget, headcount: Headcount) -> u32 {
    let expected = if budget.status.expected_pods > 0 { budget.status.expected_pods } else { headcount.pods };
    match (&budget.spec.min_available, &budget.spec.max_unavailable) {
        (Some(minimum), _) => minimum.of(expected),
        (None, Some(maximum)) => expected.saturating_sub(maximum.of(expected)),
        (None, None) => 0,
    }
}

fn effect(budget: &Budget, headcount: Headcount, covered: &Covered) -> Option<(BudgetEffect, String)> {
    let (wanted, ready) = (wanted(budget, headcount), headcount.ready);
    let Covered { forced_out, drained, not_back, .. } = *covered;
    let allowed = ready.saturating_sub(wanted);
    let wants = format!("it wants {} ready", counted(wanted as usize, "pod"));
    if forced_out > allowed {
        let left = ready - forced_out;
        return Some((BudgetEffect::Broken, format!("{wants}, and {left} would be left, as it is not consulted")));
    }
    // Each eviction waits for the budget to allow one. At worst, those that never come back go first.
    let needed = not_back + u32::from(drained > not_back);
    let evicts_unready = budget.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow");
    let reason = if covered.overlaps {
        "another budget covers the same pods, and Kubernetes then refuses to evict them".to_owned()
    } else if drained > 0 && allowed == 0 || covered.drains_unready && ready < wanted && !evicts_unready {
        format!("{wants} and has {ready}, so it allows no eviction")
    } else if needed > allowed {
        format!("{wants} and has {ready}, of which {not_back} would not come back during the drain")
    } else {
        return None;
    };
    Some((BudgetEffect::Blocks, reason))
}

/// A pod that asks to be left to finish holds Poolwright's drain up as a budget does.
fn awaited_pod(snapshot: &Snapshot, Verdict { pod, eviction, .. }: &Verdict) -> Option<BudgetFate> {
    let annotation = snapshot.awaited_by(pod, (*eviction)?)?;
    Some(BudgetFate {
        namespace: snapshot.workloads[pod.workload].namespace.clone(),
        name: pod.name.clone(),
        effect: BudgetEffect::Blocks,
        reason: format!("it has {annotation}, so the drain waits for it to finish"),
        workloads: vec![snapshot.workloads[pod.workload].name.clone()],
        is_pod: true,
    })
}

/// By position in the snapshot, the budgets that lose a pod.
fn tally(snapshot: &Snapshot, verdicts: &[Verdict]) -> BTreeMap<usize, Covered> {
    let mut tallies = BTreeMap::<_, Covered>::new();
    for verdict in verdicts {
        let Verdict { pod, eviction: Some(eviction), .. } = verdict else { continue };
        let (budgets, is_ready) = (snapshot.coverage().budgets_over(pod), pod.state == State::Ready);
        for budget in budgets {
            let covered = tallies.entry(*budget).or_default();
            covered.workloads.insert(pod.workload);
            match (eviction, pod.state) {
                (Drain::IgnoresBudgets, _) => covered.forced_out += u32::from(is_ready),
                (_, State::Ready | State::Unready) => {
                    covered.overlaps |= budgets.len() > 1;
                    covered.drains_unready |= !is_ready;
                    covered.drained += u32::from(is_ready);
                    covered.not_back += u32::from(is_ready && verdict.stays_away());
                }
                _ => {}
            }
        }
    }
    tallies
}

/// The budgets that are broken or in the way, worst first.
pub(crate) fn affected(snapshot: &Snapshot, verdicts: &[Verdict]) -> Vec<BudgetFate> {
    let judged = tally(snapshot, verdicts).into_iter().filter_map(|(position, covered)| {
        let budget = &snapshot.budgets[position];
        let (effect, reason) = effect(budget, snapshot.coverage().budgets[position], &covered)?;
        let (namespace, name) = (budget.metadata.namespace.clone(), budget.metadata.name.clone());
        let workloads: BTreeSet<_> = covered.workloads.iter().map(|it| &snapshot.workloads[*it].name).collect();
        let workloads = workloads.into_iter().cloned().collect();
        Some(BudgetFate { namespace, name, effect, reason, workloads, is_pod: false })
    });
    let awaited = verdicts.iter().filter_map(|verdict| awaited_pod(snapshot, verdict));
    let mut affected: Vec<_> = judged.chain(awaited).collect();
    affected.sort_by(|a, b| (a.effect, &a.namespace, &a.name).cmp(&(b.effect, &b.namespace, &b.name)));
    affected
}

/// How many pods may be evicted at a time with this one. `None` if no budget covers it.
pub(crate) fn allowance(snapshot: &Snapshot, pod: &Pod) -> Option<u32> {
    let allowed = |&budget: &usize| {
        let headcount = snapshot.coverage().budgets[budget];
        headcount.ready.saturating_sub(wanted(&snapshot.budgets[budget], headcount))
    };
    snapshot.coverage().budgets_over(pod).iter().map(allowed).min()
}

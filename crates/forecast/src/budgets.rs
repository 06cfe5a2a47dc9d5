//! Which disruption budgets a change breaks, and which would stall its drain.

use std::collections::{BTreeMap, BTreeSet};

use crate::fates::PodOutcome;
use crate::index::PodCount;
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::summary::counted;
use crate::{BudgetEffect, BudgetFate, DrainMode, Snapshot};

/// What the change does to a budget's pods.
#[derive(Default)]
struct BudgetImpact {
    /// Ready pods that are removed without the Eviction API, which ignores the budget.
    forced_out: u32,
    /// Ready pods that a drain must evict, and those of them that will not be ready again before it ends.
    drained: u32,
    not_back: u32,
    drains_unready: bool,
    overlaps: bool,
    /// The numbers of the workloads that lose a pod.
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

/// How many pods the budget requires to be Ready, as in its `status.desiredHealthy`.
fn desired_healthy(budget: &Budget, pod_count: PodCount) -> u32 {
    let expected = if budget.status.expected_pods > 0 { budget.status.expected_pods } else { pod_count.pods };
    match (&budget.spec.min_available, &budget.spec.max_unavailable) {
        (Some(minimum), _) => minimum.of(expected),
        (None, Some(maximum)) => expected.saturating_sub(maximum.of(expected)),
        (None, None) => 0,
    }
}

fn effect(budget: &Budget, pod_count: PodCount, impact: &BudgetImpact) -> Option<(BudgetEffect, String)> {
    let (desired_healthy, ready) = (desired_healthy(budget, pod_count), pod_count.ready);
    let BudgetImpact { forced_out, drained, not_back, .. } = *impact;
    let allowed = ready.saturating_sub(desired_healthy);
    let wants = format!("it wants {} ready", counted(desired_healthy as usize, "pod"));
    if forced_out > allowed {
        let left = ready - forced_out;
        return Some((
            BudgetEffect::Broken,
            format!("{wants}, and {left} would be left, as this change bypasses budgets"),
        ));
    }
    // Each eviction waits for the budget to allow one. At worst, those that never come back go first.
    let needed = not_back + u32::from(drained > not_back);
    let evicts_unready = budget.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow");
    let reason = if impact.overlaps {
        "another budget covers the same pods, and Kubernetes then refuses to evict them".to_owned()
    } else if drained > 0 && allowed == 0 || impact.drains_unready && ready < desired_healthy && !evicts_unready {
        format!("{wants} and has {ready}, so it allows no eviction")
    } else if needed > allowed {
        format!("{wants} and has {ready}, of which {not_back} would not come back during the drain")
    } else {
        return None;
    };
    Some((BudgetEffect::Blocks, reason))
}

/// A pod with a do-not-disrupt annotation blocks Poolwright's drain, so it is reported like a budget.
fn awaited_pod(snapshot: &Snapshot, PodOutcome { pod, eviction, .. }: &PodOutcome) -> Option<BudgetFate> {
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
fn impact_by_budget(snapshot: &Snapshot, outcomes: &[PodOutcome]) -> BTreeMap<usize, BudgetImpact> {
    let mut impacts = BTreeMap::<_, BudgetImpact>::new();
    for outcome in outcomes {
        let PodOutcome { pod, eviction: Some(eviction), .. } = outcome else { continue };
        let (budgets, is_ready) = (snapshot.coverage().budgets_over(pod), pod.state == State::Ready);
        for budget in budgets {
            let impact = impacts.entry(*budget).or_default();
            impact.workloads.insert(pod.workload);
            match (eviction, pod.state) {
                (DrainMode::IgnoresBudgets, _) => impact.forced_out += u32::from(is_ready),
                (_, State::Ready | State::Unready) => {
                    impact.overlaps |= budgets.len() > 1;
                    impact.drains_unready |= !is_ready;
                    impact.drained += u32::from(is_ready);
                    impact.not_back += u32::from(is_ready && outcome.stays_down());
                }
                _ => {}
            }
        }
    }
    impacts
}

/// The budgets that are broken or that block a drain, worst first.
pub(crate) fn affected(snapshot: &Snapshot, outcomes: &[PodOutcome]) -> Vec<BudgetFate> {
    let evaluated = impact_by_budget(snapshot, outcomes).into_iter().filter_map(|(position, impact)| {
        let budget = &snapshot.budgets[position];
        let (effect, reason) = effect(budget, snapshot.coverage().budgets[position], &impact)?;
        let (namespace, name) = (budget.metadata.namespace.clone(), budget.metadata.name.clone());
        let workloads: BTreeSet<_> = impact.workloads.iter().map(|it| &snapshot.workloads[*it].name).collect();
        let workloads = workloads.into_iter().cloned().collect();
        Some(BudgetFate { namespace, name, effect, reason, workloads, is_pod: false })
    });
    let awaited = outcomes.iter().filter_map(|outcome| awaited_pod(snapshot, outcome));
    let mut affected: Vec<_> = evaluated.chain(awaited).collect();
    affected.sort_by(|a, b| (a.effect, &a.namespace, &a.name).cmp(&(b.effect, &b.namespace, &b.name)));
    affected
}

/// The fewest disruptions that any of the pod's budgets allows. `None` if no budget covers the pod.
pub(crate) fn disruptions_allowed(snapshot: &Snapshot, pod: &Pod) -> Option<u32> {
    let allowed = |&budget: &usize| {
        let pod_count = snapshot.coverage().budgets[budget];
        pod_count.ready.saturating_sub(desired_healthy(&snapshot.budgets[budget], pod_count))
    };
    snapshot.coverage().budgets_over(pod).iter().map(allowed).min()
}

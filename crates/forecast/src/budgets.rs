//! Which disruption budgets a change breaks, and which would stall its drain.

use std::collections::HashMap;

use crate::fates::Verdict;
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::summary::counted;
use crate::{BudgetEffect, BudgetFate, Drain, Fate, Snapshot};

/// A budget's pods, and what the change does to them.
#[derive(Default)]
struct Covered {
    pods: u32,
    ready: u32,
    /// Ready pods that go without the budget being asked.
    forced_out: u32,
    /// Ready pods that a drain must evict, and those of them that will not be ready again before it ends.
    drained: u32,
    not_back: u32,
    drains_unready: bool,
    overlaps: bool,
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

fn judge(budget: &Budget, covered: &Covered) -> Option<(BudgetEffect, String)> {
    let expected = if budget.status.expected_pods > 0 { budget.status.expected_pods } else { covered.pods };
    let wanted = match (&budget.spec.min_available, &budget.spec.max_unavailable) {
        (Some(minimum), _) => minimum.of(expected),
        (None, Some(maximum)) => expected.saturating_sub(maximum.of(expected)),
        (None, None) => 0,
    };
    let Covered { ready, forced_out, drained, not_back, .. } = *covered;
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
        is_pod: true,
    })
}

pub(crate) fn affected(snapshot: &Snapshot, verdicts: &[Verdict]) -> Vec<BudgetFate> {
    let mut shelves = HashMap::<_, Vec<usize>>::new();
    for (number, budget) in snapshot.budgets.iter().enumerate() {
        if let Some(selector) = &budget.spec.selector {
            shelves.entry((&*budget.metadata.namespace, selector.needed_label())).or_default().push(number);
        }
    }
    let covering = snapshot.identities.items.iter().map(|identity| {
        let labels = identity.labels.iter().map(Some).chain([None]);
        let candidates = labels.filter_map(|label| shelves.get(&(&*identity.namespace, label))).flatten().copied();
        let covers =
            |budget: &usize| snapshot.budgets[*budget].spec.selector.iter().all(|it| it.matches(&identity.labels));
        candidates.filter(covers).collect()
    });
    let covering: Vec<Vec<usize>> = covering.collect();

    let mut tallies: Vec<Covered> = snapshot.budgets.iter().map(|_| Covered::default()).collect();
    let mut count = |pod: &Pod, add: &dyn Fn(&mut Covered)| {
        covering[pod.identity].iter().for_each(|budget| add(&mut tallies[*budget]));
    };
    for pod in snapshot.pods.iter().filter(|pod| pod.state != State::Terminating) {
        count(pod, &|covered| {
            covered.pods += 1;
            covered.ready += u32::from(pod.state == State::Ready);
        });
    }
    for Verdict { pod, eviction, fate, is_late, .. } in verdicts {
        count(pod, &|covered| match (eviction, pod.state) {
            (Some(Drain::IgnoresBudgets), State::Ready) => covered.forced_out += 1,
            (Some(Drain::HonoursBudgets | Drain::HonoursAnnotations), State::Ready | State::Unready) => {
                let is_ready = pod.state == State::Ready;
                covered.overlaps |= covering[pod.identity].len() > 1;
                covered.drains_unready |= !is_ready;
                covered.drained += u32::from(is_ready);
                covered.not_back += u32::from(is_ready && (*is_late || matches!(fate, Fate::Stranded | Fate::Lost)));
            }
            _ => {}
        });
    }

    let judged = snapshot.budgets.iter().zip(&tallies).filter_map(|(budget, covered)| {
        let (effect, reason) = judge(budget, covered)?;
        let (namespace, name) = (budget.metadata.namespace.clone(), budget.metadata.name.clone());
        Some(BudgetFate { namespace, name, effect, reason, is_pod: false })
    });
    let awaited = verdicts.iter().filter_map(|verdict| awaited_pod(snapshot, verdict));
    let mut budgets: Vec<_> = judged.chain(awaited).collect();
    budgets.sort_by(|a, b| (a.effect, &a.namespace, &a.name).cmp(&(b.effect, &b.namespace, &b.name)));
    budgets
}

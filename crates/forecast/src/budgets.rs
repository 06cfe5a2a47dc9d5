//! Which disruption budgets a change breaks, and which would stall its drain.

use std::collections::{BTreeSet, HashMap};

use crate::fates::Verdict;
use crate::snapshot::{Budget, IntOrPercent, Pod, State};
use crate::summary::counted;
use crate::{BudgetEffect, BudgetFate, Drain, Snapshot};

#[derive(Default)]
pub(crate) struct Budgets {
    pub affected: Vec<BudgetFate>,
    /// For each identity of pod, the fewest evictions at a time that any budget over it allows.
    allowances: Vec<Option<u32>>,
}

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
fn wanted(budget: &Budget, covered: &Covered) -> u32 {
    let expected = if budget.status.expected_pods > 0 { budget.status.expected_pods } else { covered.pods };
    match (&budget.spec.min_available, &budget.spec.max_unavailable) {
        (Some(minimum), _) => minimum.of(expected),
        (None, Some(maximum)) => expected.saturating_sub(maximum.of(expected)),
        (None, None) => 0,
    }
}

fn effect(budget: &Budget, covered: &Covered) -> Option<(BudgetEffect, String)> {
    let wanted = wanted(budget, covered);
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
        workloads: vec![snapshot.workloads[pod.workload].name.clone()],
        is_pod: true,
    })
}

/// The budgets over each identity of pod.
fn covering(snapshot: &Snapshot) -> Vec<Vec<usize>> {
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
    covering.collect()
}

fn tally(snapshot: &Snapshot, verdicts: &[Verdict], covering: &[Vec<usize>]) -> Vec<Covered> {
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
    for verdict in verdicts {
        let Verdict { pod, eviction: Some(eviction), .. } = verdict else { continue };
        count(pod, &|covered| _ = covered.workloads.insert(pod.workload));
        count(pod, &|covered| match (eviction, pod.state) {
            (Drain::IgnoresBudgets, state) => covered.forced_out += u32::from(state == State::Ready),
            (_, State::Ready | State::Unready) => {
                let is_ready = pod.state == State::Ready;
                covered.overlaps |= covering[pod.identity].len() > 1;
                covered.drains_unready |= !is_ready;
                covered.drained += u32::from(is_ready);
                covered.not_back += u32::from(is_ready && verdict.stays_away());
            }
            _ => {}
        });
    }
    tallies
}

impl Budgets {
    pub fn judge(snapshot: &Snapshot, verdicts: &[Verdict]) -> Self {
        let covering = covering(snapshot);
        let tallies = tally(snapshot, verdicts, &covering);
        let judged = snapshot.budgets.iter().zip(&tallies).filter_map(|(budget, covered)| {
            let (effect, reason) = effect(budget, covered)?;
            let (namespace, name) = (budget.metadata.namespace.clone(), budget.metadata.name.clone());
            let workloads: BTreeSet<_> = covered.workloads.iter().map(|it| &snapshot.workloads[*it].name).collect();
            let workloads = workloads.into_iter().cloned().collect();
            Some(BudgetFate { namespace, name, effect, reason, workloads, is_pod: false })
        });
        let awaited = verdicts.iter().filter_map(|verdict| awaited_pod(snapshot, verdict));
        let mut affected: Vec<_> = judged.chain(awaited).collect();
        affected.sort_by(|a, b| (a.effect, &a.namespace, &a.name).cmp(&(b.effect, &b.namespace, &b.name)));

        let allowed = |&it: &usize| tallies[it].ready.saturating_sub(wanted(&snapshot.budgets[it], &tallies[it]));
        Self { affected, allowances: covering.iter().map(|budgets| budgets.iter().map(allowed).min()).collect() }
    }

    /// How many pods may be evicted at a time with this one. `None` if no budget covers it.
    pub fn allowance(&self, pod: &Pod) -> Option<u32> {
        *self.allowances.get(pod.identity)?
    }
}

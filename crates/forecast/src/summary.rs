//! A forecast in a few lines, however many pods there are.

use std::collections::{BTreeMap, HashMap};

use crate::{BudgetEffect, Fate, Forecast, PodFate};

/// More workloads or budgets than these are counted, not named.
const WORKLOADS_NAMED: usize = 6;
const BUDGETS_NAMED: usize = 3;

/// A forecast as the text of one warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Such as "Tainting pool batch evicts 14 pods; 3 have nowhere to go".
    pub headline: String,
    /// Workloads, worst first, then budgets, then the forecast's notes.
    pub lines: Vec<String>,
}

/// The pods of one workload that share a fate.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadGroup<'a> {
    /// One pod that represents the group. It has the commonest reason, and reasons with a warning come first.
    pub example: &'a PodFate,
    /// The number of pods in the group.
    pub count: usize,
    /// Every pod moves without waiting, and none risks a second eviction.
    pub merely_moves: bool,
}

impl std::fmt::Display for WorkloadGroup<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let PodFate { namespace, workload, workload_size, fate, reason, .. } = self.example;
        write!(f, "{namespace}/{workload}: {} of {workload_size} {fate}: {reason}", self.count)
    }
}

/// Such as "1 pod" or "3 pods".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins the first `few` names with commas, and adds how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>, few: usize) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(few).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Forecast {
    /// The pods by workload and fate: worst fate first, then the greatest share of a workload, then the most pods.
    pub fn groups(&self) -> Vec<WorkloadGroup<'_>> {
        let mut reasons = BTreeMap::<_, HashMap<&str, WorkloadGroup>>::new();
        for pod in &self.pods {
            let by_reason = reasons.entry((&pod.namespace, &pod.workload, pod.workload_number, pod.fate)).or_default();
            let group = WorkloadGroup { example: pod, count: 0, merely_moves: pod.merely_moves };
            by_reason.entry(&pod.reason).or_insert(group).count += 1;
        }
        let merged = reasons.into_values().filter_map(|by_reason| {
            let rank = |group: &&WorkloadGroup| (!group.merely_moves, group.count, group.example.reason.clone());
            let count = by_reason.values().map(|group| group.count).sum();
            Some(WorkloadGroup { count, ..by_reason.values().max_by_key(rank)?.clone() })
        });
        let mut groups: Vec<_> = merged.collect();
        groups.sort_by_key(|group| {
            let share = group.count * 1000 / group.example.workload_size.max(1) as usize;
            (group.example.fate, group.merely_moves, std::cmp::Reverse((share, group.count)))
        });
        groups
    }

    /// The forecast in a few lines. `subject` starts the headline: "Tainting pool batch".
    pub fn summary(&self, subject: &str) -> Summary {
        let (mut groups, mut movers): (Vec<_>, Vec<_>) = self.groups().into_iter().partition(|it| !it.merely_moves);
        if movers.len() == 1 {
            groups.append(&mut movers);
        }
        let (named, rest) = groups.split_at(groups.len().min(WORKLOADS_NAMED));
        let mut lines: Vec<String> = named.iter().map(WorkloadGroup::to_string).collect();
        if !rest.is_empty() {
            let by_fate = rest.chunk_by(|a, b| a.example.fate == b.example.fate).map(|alike| {
                format!("{} {}", alike.iter().map(|group| group.count).sum::<usize>(), alike[0].example.fate)
            });
            lines.push(format!("Other pods: {}", by_fate.collect::<Vec<_>>().join(", ")));
        }
        if !movers.is_empty() {
            let named = movers.iter().map(|group| format!("{}/{}", group.example.namespace, group.example.workload));
            let pods = counted(movers.iter().map(|group| group.count).sum(), "pod");
            lines.push(format!("{pods} moved: {}", some_of(named, WORKLOADS_NAMED)));
        }

        lines.extend(self.budgets.iter().take(BUDGETS_NAMED).map(|budget| {
            let effect = match budget.effect {
                BudgetEffect::Broken => "is broken",
                BudgetEffect::Blocks => "would stall the drain",
            };
            format!("{} {}/{} {effect}: {}", budget.kind(), budget.namespace, budget.name, budget.reason)
        }));
        if self.budgets.len() > BUDGETS_NAMED {
            lines.push(format!("Other budgets broken or in the way: {}", self.budgets.len() - BUDGETS_NAMED));
        }
        lines.extend(self.notes.iter().cloned());
        Summary { headline: self.headline(subject), lines }
    }

    /// One line that counts the evicted pods and the bad fates, starting with `subject`.
    pub fn headline(&self, subject: &str) -> String {
        let mut headline = match self.pods.len() - self.with_fate(Fate::AtRisk).count() {
            0 => format!("{subject} evicts no pods"),
            evicted => format!("{subject} evicts {}", counted(evicted, "pod")),
        };
        for (fate, one, many) in [
            (Fate::Stranded, "has nowhere to go", "have nowhere to go"),
            (Fate::Lost, "is not recreated", "are not recreated"),
            (Fate::Uncertain, "is uncertain", "are uncertain"),
            (Fate::AtRisk, "would fit nowhere after a restart", "would fit nowhere after a restart"),
        ] {
            match self.with_fate(fate).count() {
                0 => {}
                1 => headline += &format!("; 1 {one}"),
                count => headline += &format!("; {count} {many}"),
            }
        }
        headline
    }
}

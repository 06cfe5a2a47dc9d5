//! A forecast in a few lines, however many pods there are.

use std::collections::{BTreeMap, HashMap};

use crate::{BudgetEffect, Fate, Forecast, PodFate};

/// More workloads or budgets than these are counted, not named.
const WORKLOADS_NAMED: usize = 6;
const BUDGETS_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Such as "Tainting pool batch evicts 14 pods; 3 have nowhere to go".
    pub headline: String,
    /// Workloads, worst first, then budgets, then the forecast's notes.
    pub lines: Vec<String>,
}

/// The pods of one workload that share a fate.
#[derive(Clone, Debug, PartialEq)]
pub struct Group<'a> {
    /// Stands for them all, and has the reason that most of them have.
    pub example: &'a PodFate,
    pub count: usize,
}

impl std::fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let PodFate { namespace, workload, workload_size, fate, reason, .. } = self.example;
        write!(f, "{namespace}/{workload}: {} of {workload_size} {fate}: {reason}", self.count)
    }
}

/// Such as "1 pod" or "3 pods".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Forecast {
    /// Worst fate first, then the workloads that lose the greatest share, then the largest.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut reasons = BTreeMap::<_, HashMap<&str, Group>>::new();
        for pod in &self.pods {
            let by_reason = reasons.entry((&pod.namespace, &pod.workload, pod.fate)).or_default();
            by_reason.entry(&pod.reason).or_insert(Group { example: pod, count: 0 }).count += 1;
        }
        let merged = reasons.into_values().filter_map(|by_reason| {
            let commonest = by_reason.values().max_by_key(|group| (group.count, &group.example.reason))?;
            Some(Group { example: commonest.example, count: by_reason.values().map(|group| group.count).sum() })
        });
        let mut groups: Vec<_> = merged.collect();
        groups.sort_by_key(|group| {
            let share = group.count * 1000 / group.example.workload_size.max(1) as usize;
            (group.example.fate, std::cmp::Reverse((share, group.count)))
        });
        groups
    }

    /// `subject` starts the headline: "Tainting pool batch".
    pub fn summary(&self, subject: &str) -> Summary {
        let groups = self.groups();
        let (named, rest) = groups.split_at(groups.len().min(WORKLOADS_NAMED));
        let mut lines: Vec<String> = named.iter().map(Group::to_string).collect();
        if !rest.is_empty() {
            let by_fate = rest.chunk_by(|a, b| a.example.fate == b.example.fate).map(|alike| {
                format!("{} {}", alike.iter().map(|group| group.count).sum::<usize>(), alike[0].example.fate)
            });
            lines.push(format!("Other pods: {}", by_fate.collect::<Vec<_>>().join(", ")));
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

    fn headline(&self, subject: &str) -> String {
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

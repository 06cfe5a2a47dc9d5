//! A broken preflight rule, and how it becomes a finding.

use poolwright_model::{Finding, PreflightRule};

use super::change::PoolChange;

/// A broken rule, and the position of the change that breaks it.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// An index into `ClusterPlan::changes`.
    pub change: usize,
    /// The rule that is broken.
    pub rule: &'static PreflightRule,
    /// Sentences that give this case's names and numbers.
    pub particulars: String,
    /// Why the cloud may take the change after all, as a sentence.
    pub doubt: Option<&'static str>,
}

impl Violation {
    /// One finding for each rule and change, each with the position of its change.
    pub fn merged(found: Vec<Self>, changes: &[PoolChange]) -> Vec<(usize, Finding)> {
        let mut merged: Vec<Self> = Vec::new();
        for next in found {
            match merged.iter_mut().find(|it| (it.change, it.rule.code) == (next.change, next.rule.code)) {
                Some(first) => {
                    first.particulars = format!("{} {}", first.particulars, next.particulars);
                    first.doubt = first.doubt.filter(|_| next.doubt.is_some());
                }
                None => merged.push(next),
            }
        }
        let finding = |Self { change, rule, particulars, doubt }: Self| {
            let path = changes.get(change)?.path_to(rule.arguments);
            Some((change, rule.finding(path, &particulars, doubt)))
        };
        merged.into_iter().filter_map(finding).collect()
    }
}

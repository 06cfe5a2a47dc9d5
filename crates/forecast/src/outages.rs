//! Which workloads would be left with no Ready pod, if only until a replacement starts.

use std::collections::HashMap;

use crate::budgets::allowance;
use crate::fates::Verdict;
use crate::snapshot::State;
use crate::{Controller, Drain, Outage, Snapshot};

/// The change is taken to be carried through, so a budget that would stall it for ever prevents no outage.
pub(crate) fn of(snapshot: &Snapshot, verdicts: &[Verdict]) -> Vec<Outage> {
    let mut evicted = HashMap::<usize, Vec<&Verdict>>::new();
    for verdict in verdicts.iter().filter(|it| it.eviction.is_some() && it.pod.state == State::Ready) {
        evicted.entry(verdict.pod.workload).or_default().push(verdict);
    }
    let outages = evicted.into_iter().filter_map(|(number, verdicts)| {
        let workload = &snapshot.workloads[number];
        // A Job serves nobody, and a static pod may outlive its eviction.
        let serves = !matches!(workload.controller, Controller::Job | Controller::Kubelet);
        let loses_all = verdicts.len() == snapshot.coverage().workloads[number].ready as usize;
        let reason = (serves && loses_all).then(|| why_all_are_down(snapshot, &verdicts))??;
        Some(Outage { namespace: workload.namespace.clone(), workload: workload.name.clone(), reason })
    });
    let mut outages: Vec<_> = outages.collect();
    outages.sort();
    // Workloads of different kinds may have one name.
    outages.dedup_by(|a, b| (&a.namespace, &a.workload) == (&b.namespace, &b.workload));
    outages
}

/// `verdicts` are those of all of a workload's Ready pods.
fn why_all_are_down(snapshot: &Snapshot, verdicts: &[&Verdict]) -> Option<&'static str> {
    let shares_a_node = verdicts.windows(2).all(|pair| pair[0].pod.node_name == pair[1].pod.node_name);
    let is_paced = |verdict: &&Verdict| {
        let has_budget = allowance(snapshot, verdict.pod).is_some_and(|allowed| (allowed as usize) < verdicts.len());
        match verdict.eviction {
            Some(Drain::HonoursAnnotations) => true,
            Some(Drain::NodeByNode) => has_budget || !shares_a_node,
            Some(Drain::HonoursBudgets) => has_budget,
            Some(Drain::IgnoresBudgets) | None => false,
        }
    };
    if verdicts.len() == 1 {
        Some("its only Ready pod is evicted")
    } else if verdicts.iter().all(|verdict| verdict.stays_away()) {
        Some("no replacement can start before its last pod goes")
    } else {
        (!verdicts.iter().any(is_paced)).then_some("all its Ready pods are evicted at once")
    }
}

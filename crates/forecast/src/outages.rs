//! Which workloads would be left with no Ready pod, if only until a replacement starts.

use std::collections::HashMap;

use crate::budgets::disruptions_allowed;
use crate::fates::PodOutcome;
use crate::snapshot::State;
use crate::{Controller, DrainMode, Outage, Snapshot};

/// Assumes that the change completes, so a budget that would block it for ever does not prevent an outage.
pub(crate) fn of(snapshot: &Snapshot, outcomes: &[PodOutcome]) -> Vec<Outage> {
    let mut evicted = HashMap::<usize, Vec<&PodOutcome>>::new();
    for outcome in outcomes.iter().filter(|it| it.eviction.is_some() && it.pod.state == State::Ready) {
        evicted.entry(outcome.pod.workload).or_default().push(outcome);
    }
    let outages = evicted.into_iter().filter_map(|(number, outcomes)| {
        let workload = &snapshot.workloads[number];
        // A Job serves no traffic, and a static pod may outlive its eviction.
        let serves = !matches!(workload.controller, Controller::Job | Controller::Kubelet);
        let loses_all = outcomes.len() == snapshot.coverage().workloads[number].ready as usize;
        let reason = (serves && loses_all).then(|| why_all_are_down(snapshot, &outcomes))??;
        Some(Outage { namespace: workload.namespace.clone(), workload: workload.name.clone(), reason })
    });
    let mut outages: Vec<_> = outages.collect();
    outages.sort();
    // Workloads of different kinds may have one name.
    outages.dedup_by(|a, b| (&a.namespace, &a.workload) == (&b.namespace, &b.workload));
    outages
}

/// `outcomes` has one entry for each Ready pod of one workload.
fn why_all_are_down(snapshot: &Snapshot, outcomes: &[&PodOutcome]) -> Option<&'static str> {
    let shares_a_node = outcomes.windows(2).all(|pair| pair[0].pod.node_name == pair[1].pod.node_name);
    let is_paced = |outcome: &&PodOutcome| {
        let has_budget =
            disruptions_allowed(snapshot, outcome.pod).is_some_and(|allowed| (allowed as usize) < outcomes.len());
        match outcome.eviction {
            Some(DrainMode::HonoursAnnotations) => true,
            Some(DrainMode::NodeByNode) => has_budget || !shares_a_node,
            Some(DrainMode::HonoursBudgets) => has_budget,
            Some(DrainMode::IgnoresBudgets) | None => false,
        }
    };
    if outcomes.len() == 1 {
        Some("its only Ready pod is evicted")
    } else if outcomes.iter().all(|outcome| outcome.stays_down()) {
        Some("no replacement can start before its last pod goes")
    } else {
        (!outcomes.iter().any(is_paced)).then_some("all its Ready pods are evicted at once")
    }
}

//! How a change to a node affects each of its pods, before any scheduling.

use poolwright_model::Taint;

use crate::simulated_cluster::NodeOutcome;
use crate::snapshot::{Node, Pod, State};
use crate::{Controller, DrainMode, Snapshot};

#[derive(Clone, Copy)]
pub(crate) enum Impact<'a> {
    /// The pod's node is deleted or drained.
    Drained(DrainMode),
    /// A NoExecute taint evicts the pod after this many seconds.
    Tainted(&'a Taint, i64),
    /// The DaemonSet controller deletes the pod, as the node's labels no longer match.
    Deselected,
    /// The pod keeps running, but could not be scheduled onto its node again.
    Mismatched,
}

impl Impact<'_> {
    /// How the pod leaves its node. `None` if it stays.
    pub(crate) fn eviction(self) -> Option<DrainMode> {
        match self {
            Self::Drained(drain) => Some(drain),
            Self::Tainted(..) | Self::Deselected => Some(DrainMode::IgnoresBudgets),
            Self::Mismatched => None,
        }
    }
}

/// `before` is the pod's node in the snapshot. `None` if the pod is not affected.
pub(crate) fn impact<'a>(
    snapshot: &Snapshot,
    pod: &Pod,
    before: &Node,
    node_outcome: &'a NodeOutcome,
) -> Option<Impact<'a>> {
    let drained = |drain| (!snapshot.is_part_of_node(pod)).then_some(Impact::Drained(drain));
    let after = match node_outcome {
        _ if pod.state == State::Terminating => return None,
        NodeOutcome::Removed { drain, .. } => return drained(*drain),
        NodeOutcome::Drained(_) => return drained(DrainMode::HonoursBudgets),
        NodeOutcome::Edited(after) => after,
    };
    let template = &snapshot.templates[pod.template];
    let tolerations = &snapshot.node_rules[template.node_rules].tolerations;
    if let Some((taint, seconds)) = tolerations.evicted_by(&after.taints)
        && tolerations.evicted_by(&before.taints).is_none_or(|(_, already)| seconds < already)
    {
        return Some(Impact::Tainted(taint, seconds));
    }

    let controller = &snapshot.workloads[pod.workload].controller;
    let matches_selectors = |node: &Node| {
        let volumes = snapshot.volume_affinity_of(pod);
        snapshot.selectors_of(pod).chain(volumes).all(|selector| selector.matches(&node.name, &node.labels))
    };
    let is_schedulable_on = |node: &Node| {
        matches_selectors(node) && (template.sets_node_name || tolerations.barred_by(&node.taints).is_none())
    };
    match controller {
        Controller::Kubelet => None,
        Controller::DaemonSet if matches_selectors(before) && !matches_selectors(after) => Some(Impact::Deselected),
        _ => (is_schedulable_on(before) && !is_schedulable_on(after)).then_some(Impact::Mismatched),
    }
}

//! Which pods a change reaches, and how, before any question of where they could go.

use poolwright_model::Taint;

use crate::aftermath::Outlook;
use crate::snapshot::{Node, Pod, State};
use crate::{Controller, Drain, Snapshot};

#[derive(Clone, Copy)]
pub(crate) enum Impact<'a> {
    /// Its node goes, or is emptied.
    Drained(Drain),
    /// A NoExecute taint evicts it after this many seconds.
    Tainted(&'a Taint, i64),
    /// Its DaemonSet deletes it, as the node's labels no longer match.
    Deselected,
    /// It keeps running on a node that would not take it again.
    Unwelcome,
}

impl Impact<'_> {
    /// How it leaves its node, if it does.
    pub fn eviction(self) -> Option<Drain> {
        match self {
            Self::Drained(drain) => Some(drain),
            Self::Tainted(..) | Self::Deselected => Some(Drain::IgnoresBudgets),
            Self::Unwelcome => None,
        }
    }
}

/// `before` is the pod's node, and `outlook` what becomes of it.
pub(crate) fn impact<'a>(snapshot: &Snapshot, pod: &Pod, before: &Node, outlook: &'a Outlook) -> Option<Impact<'a>> {
    let drained = |drain| (!snapshot.is_part_of_node(pod)).then_some(Impact::Drained(drain));
    let after = match outlook {
        _ if pod.state == State::Terminating => return None,
        Outlook::Goes { drain, .. } => return drained(*drain),
        Outlook::Emptied(_) => return drained(Drain::HonoursBudgets),
        Outlook::Stays(after) => after,
    };
    let template = &snapshot.templates[pod.template];
    let tolerations = &snapshot.node_rules[template.node_rules].tolerations;
    if let Some((taint, seconds)) = tolerations.evicted_by(&after.taints)
        && tolerations.evicted_by(&before.taints).is_none_or(|(_, already)| seconds < already)
    {
        return Some(Impact::Tainted(taint, seconds));
    }

    let controller = &snapshot.workloads[pod.workload].controller;
    let is_reachable = |node: &Node| {
        let volumes = snapshot.volume_reach_of(pod);
        snapshot.selectors_of(pod).chain(volumes).all(|selector| selector.matches(&node.name, &node.labels))
    };
    let is_welcome =
        |node: &Node| is_reachable(node) && (template.names_its_node || tolerations.barred_by(&node.taints).is_none());
    match controller {
        Controller::Kubelet => None,
        Controller::DaemonSet if is_reachable(before) && !is_reachable(after) => Some(Impact::Deselected),
        _ => (is_welcome(before) && !is_welcome(after)).then_some(Impact::Unwelcome),
    }
}

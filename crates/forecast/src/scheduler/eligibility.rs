//! The filters that depend on the node alone: selectors, volumes, taints and cordons.

use poolwright_model::Taint;

use super::sites::{Group, Tier};
use crate::Snapshot;
use crate::labels::NodeSelector;
use crate::snapshot::{Node, Pod};

/// All that a pod asks of a node itself. Most pods ask the same as many others.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Class<'a> {
    pub node_rules: usize,
    pub volume_reach: Vec<&'a NodeSelector>,
}

/// The filters in the order that they are applied, so that the greatest is the nearest miss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal<'a> {
    /// By its position among the pod's selectors.
    Selector(usize),
    Volume(usize),
    Taint(&'a Taint),
    Cordon,
    /// The scheduler would use the node, and the taint would evict the pod again after this many seconds.
    Bounces(&'a Taint, i64),
}

pub(crate) struct Eligibility<'a> {
    pub groups: Vec<usize>,
    pub nodes: usize,
    pub nearest_miss: Option<Refusal<'a>>,
    /// Whether its selectors accept any node that the change leaves alone.
    pub selects_unchanged: bool,
}

impl<'a> Class<'a> {
    pub fn of(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let volume_reach = snapshot.volumes_of(pod).flatten().flat_map(|volume| &volume.reach).collect();
        Self { node_rules: snapshot.templates[pod.template].node_rules, volume_reach }
    }

    fn refusal(&self, snapshot: &Snapshot, node: &'a Node, cordon: &Taint) -> Option<Refusal<'a>> {
        let rules = &snapshot.node_rules[self.node_rules];
        let misses =
            |selector: &NodeSelector| !selector.may_match(&node.name, &node.labels, |key| node.has_unknown_label(key));
        (rules.selectors.iter().position(misses).map(Refusal::Selector))
            .or_else(|| self.volume_reach.iter().copied().position(misses).map(Refusal::Volume))
            .or_else(|| (node.cordoned && !rules.tolerations.tolerate(cordon)).then_some(Refusal::Cordon))
            .or_else(|| rules.tolerations.barred_by(&node.taints).map(Refusal::Taint))
            .or_else(|| rules.tolerations.evicted_by(&node.taints).map(|(taint, after)| Refusal::Bounces(taint, after)))
    }

    pub fn eligibility(&self, snapshot: &Snapshot, groups: &[Group<'a>]) -> Eligibility<'a> {
        let cordon = Node::cordon_taint();
        let mut found = Eligibility { groups: Vec::new(), nodes: 0, nearest_miss: None, selects_unchanged: false };
        for (number, group) in groups.iter().enumerate().filter(|(_, group)| group.tier != Tier::Draining) {
            let refusal = self.refusal(snapshot, group.example, &cordon);
            found.selects_unchanged |= !group.changed && !matches!(refusal, Some(Refusal::Selector(_)));
            found.nearest_miss = found.nearest_miss.max(refusal);
            if refusal.is_none() {
                found.groups.push(number);
                found.nodes += group.members.len();
            }
        }
        found
    }
}

//! The DaemonSet pods and static pods that a new node gets before any other.

use std::collections::HashMap;
use std::rc::Rc;

use crate::index::{IfUnknown, NodeIndex};
use crate::new_node::NewNode;
use crate::snapshot::Pod;
use crate::{Controller, NodeSelector, Snapshot};

/// By the address of a [`NewNode`], which the new nodes of one pool and zone share.
#[derive(Default)]
pub(crate) struct Daemons<'a>(HashMap<*const NewNode, Rc<[&'a Pod]>>);

impl<'a> Daemons<'a> {
    pub(super) fn of(snapshot: &'a Snapshot, new_nodes: impl Iterator<Item = &'a NewNode>) -> Self {
        let distinct: HashMap<_, _> = new_nodes.map(|new| (std::ptr::from_ref(new), new)).collect();
        if distinct.is_empty() {
            return Self::default();
        }
        let mut kinds: Vec<_> = distinct.into_values().map(|new| (new, Vec::new())).collect();
        let node_index = NodeIndex::of(kinds.iter().map(|(new, _)| &new.node).enumerate());
        for pod in snapshot.daemons() {
            let rules = &snapshot.node_rules[snapshot.templates[pod.template].node_rules];
            let mut nodes = node_index.tolerated(&rules.tolerations).nodes;
            snapshot
                .selectors_of(pod)
                .for_each(|selector| nodes.intersect(&node_index.selected(selector, IfUnknown::Stays)));
            // With no pod of its own to go by, a DaemonSet counts only where it is sure to run.
            if snapshot.node_names[pod.node_name].is_empty() {
                let keys = snapshot.selectors_of(pod).flat_map(NodeSelector::keys);
                keys.for_each(|key| nodes.subtract(&node_index.with_unknown_label(key)));
            }
            nodes.iter().for_each(|kind| kinds[kind].1.push(pod));
        }
        let with_static_pods = kinds.into_iter().map(|(new, daemons)| {
            let is_static = |pod: &&Pod| snapshot.workloads[pod.workload].controller == Controller::Kubelet;
            let static_pods = new.sibling.into_iter().flat_map(|sibling| snapshot.pods_on(sibling)).filter(is_static);
            (std::ptr::from_ref(new), daemons.into_iter().chain(static_pods).collect())
        });
        Self(with_static_pods.collect())
    }

    pub(super) fn on(&self, new: &NewNode) -> Rc<[&'a Pod]> {
        self.0.get(&std::ptr::from_ref(new)).cloned().unwrap_or_default()
    }
}

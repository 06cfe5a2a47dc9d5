//! The requirements for which a node was proposed, like Karpenter's NodeClaim. The node's labels alone would also admit
//! pods that could never cause it to be created.

use std::rc::Rc;

use super::machine_keys::MachineKey;
use super::machines::Machines;
use crate::Snapshot;
use crate::labels::{NodeSelector, NodeTerm, Requirement, is_zone};
use crate::snapshot::{Node, Pod};

pub(crate) struct NodeClaim {
    /// The provisioner's position in the simulated cluster.
    pub provisioner: usize,
    pub machines: Rc<Machines>,
    /// The pod's requirements on the labels that describe the machine.
    pub(super) asked: Vec<Requirement>,
    /// Whether the node is tainted for workload separation, only because some pod tolerates those taints by key.
    pub is_separated: bool,
    pub(super) is_zone_known: bool,
}

impl NodeClaim {
    /// Whether the provisioner is sure to be able to make this node for a pod that passes its filters.
    pub(crate) fn is_sure_for(&self, snapshot: &Snapshot, pod: &Pod, node: &Node) -> bool {
        let template = &snapshot.templates[pod.template];
        let rules = &snapshot.node_rules[template.node_rules];
        let was_asked = |it: &Requirement| MachineKey::of(&it.key).is_none() || self.asked.contains(it);
        let is_met = |term: &NodeTerm| term.labels.iter().all(|it| was_asked(it) && it.matches(&node.labels));
        let is_named = |key: &str| rules.tolerations.keys_and_values().any(|(tolerated, _)| tolerated == Some(key));
        let minds_zones = || {
            let terms = template.affinity.iter().chain(&template.anti_affinity);
            let terms = terms.chain(template.spread.iter().map(|spread| &spread.term));
            let selected = rules.selectors.iter().chain(snapshot.volume_affinity_of(pod)).flat_map(NodeSelector::keys);
            selected.chain(terms.map(|term| &*term.topology_key)).any(is_zone)
        };
        rules.selectors.iter().all(|selector| selector.terms.iter().any(is_met))
            && (!self.is_separated || node.taints.iter().all(|taint| is_named(&taint.key)))
            && (self.is_zone_known || !minds_zones())
    }
}

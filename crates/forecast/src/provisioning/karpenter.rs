//! The nodes that Karpenter can create from a NodePool. AKS's node auto-provisioning and EKS Auto Mode are Karpenter.

use super::Offer::{Any, Never, OneOf, Perhaps, SpotOr, Usually};
use super::{CAPACITY_TYPE, Offers, Provisioner, largest_node};
use crate::estimate::Bound;
use crate::fates::PodOutcome;
use crate::labels::{ARCH, INSTANCE_TYPE, OS, Operator, Requirement};
use crate::snapshot::{NodePool, Pod, State};
use crate::{Fate, Snapshot};

const NODE_POOL: &str = "karpenter.sh/nodepool";

/// The labels that a pod may select although the NodePool does not name them.
const WELL_KNOWN: Offers = &[
    (ARCH, OneOf(&["amd64", "arm64"])),
    (OS, Usually("linux")),
    (INSTANCE_TYPE, Perhaps),
    (CAPACITY_TYPE, OneOf(&["on-demand", "spot", "reserved"])),
    ("node.kubernetes.io/windows-build", Perhaps),
];

/// Each cloud's further well-known labels, by the API group of the NodePool's node class.
const WELL_KNOWN_BY_GROUP: [(&str, Offers); 3] = [
    (
        "karpenter.azure.com",
        &[
            ("karpenter.azure.com/sku-name", Perhaps),
            ("karpenter.azure.com/*", Any),
            ("kubernetes.azure.com/cluster", Any),
            ("kubernetes.azure.com/fips_enabled", Perhaps),
            ("kubernetes.azure.com/mode", OneOf(&["user", "system"])),
            ("kubernetes.azure.com/os-sku", Perhaps),
            ("kubernetes.azure.com/priority", SpotOr("regular")),
            ("kubernetes.azure.com/scalesetpriority", SpotOr("regular")),
            ("kubernetes.azure.com/sku-*", Any),
        ],
    ),
    ("karpenter.k8s.aws", &[("karpenter.k8s.aws/instance-*", Any), ("topology.k8s.aws/zone-id", Perhaps)]),
    (
        "eks.amazonaws.com",
        &[
            ("eks.amazonaws.com/compute-type", OneOf(&["auto"])),
            ("eks.amazonaws.com/instance-*", Any),
            ("topology.k8s.aws/zone-id", Perhaps),
        ],
    ),
];

impl NodePool {
    pub(crate) fn provisioner<'s>(&'s self, snapshot: &'s Snapshot, bound: Bound) -> Provisioner<'s> {
        let own = Requirement { key: NODE_POOL.into(), operator: Operator::In, values: vec![self.name.clone()] };
        let requirements: Vec<_> = [own].into_iter().chain(self.requirements.iter().cloned()).collect();
        let live_nodes =
            snapshot.nodes.iter().filter(|node| requirements.iter().all(|it| it.matches(&node.labels))).collect();
        let of_cloud = WELL_KNOWN_BY_GROUP.iter().filter(|(group, _)| **group == *self.node_class_group);
        Provisioner {
            name: format!("NodePool {}", self.name).into(),
            requirements,
            offers: of_cloud.map(|(_, offers)| *offers).chain([WELL_KNOWN]).collect(),
            otherwise: Never,
            taints: &self.taints,
            room: largest_node(snapshot, bound),
            live_nodes,
            left: self.left.clone(),
            limits_the_cluster: false,
            may_use_any_zone: true,
        }
    }
}

/// Whether Karpenter runs in the cluster and none of its pods is left with a place. It cannot make a node for itself.
pub(crate) fn is_karpenter_stranded(snapshot: &Snapshot, outcomes: &[PodOutcome]) -> bool {
    let is_controller = |pod: &Pod| {
        let name = snapshot.identities[pod.identity].labels.get("app.kubernetes.io/name");
        name == Some("karpenter") && pod.state != State::Terminating
    };
    let gone = outcomes.iter().filter(|it| matches!(it.fate, Fate::Stranded | Fate::Lost) && is_controller(it.pod));
    let gone = gone.count();
    gone > 0 && snapshot.pods.iter().filter(|pod| is_controller(pod)).count() == gone
}

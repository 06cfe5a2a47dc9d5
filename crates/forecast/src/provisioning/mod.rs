//! Provisioners, which create a node to fit a pending pod: Karpenter, and a cloud's node auto-provisioning.

mod cloud;
mod karpenter;
mod limits;
mod locations;
mod machine_keys;
mod machine_names;
mod machines;
mod node_claim;
mod nodes;

use poolwright_model::Taint;

pub use self::cloud::AutoProvisioning;
pub(crate) use self::karpenter::is_karpenter_stranded;
pub(crate) use self::limits::Limits;
pub(crate) use self::node_claim::NodeClaim;
pub(crate) use self::nodes::nodes_for;
use crate::Snapshot;
use crate::estimate::Bound;
use crate::labels::{Requirement, Text};
use crate::resources::{Amounts, CPU, EPHEMERAL_STORAGE, MEBIBYTE, MEMORY, PODS, ResourceIndex, WHOLE};
use crate::snapshot::Node;

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// Which values a provisioner can give a node label that a pod selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    /// Any value that a pod selects.
    Any,
    /// Only these values. A pod that does not select the label gets the first.
    OneOf(&'static [&'static str]),
    /// This value for certain, and perhaps others.
    Usually(&'static str),
    /// These values for certain, and perhaps others.
    AtLeast(&'static [&'static str]),
    /// `spot` if that is the node's capacity type, and else this.
    SpotOr(&'static str),
    /// It is not known, as it depends on settings or a catalogue that the forecast does not read.
    Perhaps,
    /// Any value, together with a taint of the same key and value that the pod must tolerate by its key.
    WithTaint,
    /// The node never gets the label.
    Never,
}

/// By label key, or by a prefix that ends in `*`. The first that matches counts.
pub type Offers = &'static [(&'static str, Offer)];

pub(crate) struct Provisioner<'s> {
    /// The provisioner, as it is worded in a pod's reason: "NodePool default".
    pub name: Text,
    /// The requirements that the labels of all its nodes meet.
    requirements: Vec<Requirement>,
    offers: Vec<Offers>,
    /// The offer for a label that is in neither `requirements` nor `offers`.
    otherwise: Offer,
    taints: &'s [Taint],
    /// The live nodes that it created and that still meet `requirements`. They show what it can create.
    live_nodes: Vec<&'s Node>,
    /// The room on its largest node, before any requirement narrows that.
    room: Amounts,
    /// What is left of each of its limits.
    left: Vec<(ResourceIndex, i64)>,
    /// Whether the nodes of autoscaled pools count towards those limits too.
    limits_the_cluster: bool,
    /// Whether it may use zones that have no live node, unless it names some.
    may_use_any_zone: bool,
}

impl Provisioner<'_> {
    pub(crate) fn has_limits(&self) -> bool {
        !self.left.is_empty()
    }

    fn offer(&self, key: &str) -> Option<Offer> {
        let matches = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == key, |it| key.starts_with(it));
        self.offers.iter().copied().flatten().find(|(pattern, _)| matches(pattern)).map(|(_, offer)| *offer)
    }
}

/// Every common machine family goes up to 32 CPUs and 128 GiB, and beyond that it depends on the family.
fn largest_node(snapshot: &Snapshot, bound: Bound) -> Amounts {
    if bound == Bound::Most {
        return snapshot.resources.everything();
    }
    let mut room = Amounts::default();
    room.set(CPU, 29 * WHOLE);
    room.set(MEMORY, 100 * 1024 * MEBIBYTE);
    room.set(PODS, 110 * WHOLE);
    snapshot.resources.find(EPHEMERAL_STORAGE).into_iter().for_each(|disk| room.set(disk, 10 * 1024 * MEBIBYTE));
    room
}

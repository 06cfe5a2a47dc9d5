//! A cloud's own node auto-provisioning, which creates pools within limits on the whole cluster.

use super::{Offer, Offers, Provisioner, largest_node};
use crate::labels::{Operator, Requirement, Text, ZONE};
use crate::resources::{CPU, GPU, MEBIBYTE, MEMORY, WHOLE};
use crate::simulated_cluster::SimulatedCluster;
use crate::{Snapshot, Span};

/// A cluster's settings for node auto-provisioning, as on GKE.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoProvisioning {
    /// The zones in which it may create nodes. Empty means the zones of the live nodes.
    pub zones: Vec<String>,
    /// The labels that it can give a node. Any other label is treated as [`Offer::WithTaint`].
    pub offers: Offers,
    /// The limit on the CPUs of all the cluster's nodes, including those of ordinary pools.
    pub max_cpus: Span,
    /// The limit on the memory of all the cluster's nodes.
    pub max_memory_mib: Span,
    /// Whether its limits allow nodes with GPUs.
    pub may_add_gpus: bool,
}

impl AutoProvisioning {
    pub(crate) fn provisioner<'s>(&self, snapshot: &'s Snapshot, cluster: &SimulatedCluster) -> Provisioner<'s> {
        let bound = cluster.bound;
        let mut left = vec![(CPU, self.max_cpus.at(bound, WHOLE)), (MEMORY, self.max_memory_mib.at(bound, MEBIBYTE))];
        for node in cluster.running_nodes() {
            left.iter_mut().for_each(|(resource, left)| *left = left.saturating_sub(node.capacity.of(*resource)));
        }
        let mut room = largest_node(snapshot, bound);
        snapshot.resources.find(GPU).filter(|_| !self.may_add_gpus).into_iter().for_each(|gpus| room.set(gpus, 0));
        let values: Vec<_> = self.zones.iter().map(|zone| Text::from(&**zone)).collect();
        let zones = (!values.is_empty()).then(|| Requirement { key: ZONE.into(), operator: Operator::In, values });
        Provisioner {
            name: "node auto-provisioning".into(),
            requirements: zones.into_iter().collect(),
            offers: vec![self.offers],
            otherwise: Offer::WithTaint,
            taints: &[],
            live_nodes: Vec::new(),
            room,
            left,
            limits_the_cluster: true,
            may_use_any_zone: false,
        }
    }
}

//! What is left of each provisioner's limits while pods are placed.

use super::{NodeClaim, Provisioner};
use crate::Snapshot;
use crate::resources::{Amounts, ResourceIndex, WHOLE};
use crate::snapshot::Node;

pub(crate) struct Limits<'a> {
    provisioners: &'a [Provisioner<'a>],
    /// By provisioner.
    left: Vec<Vec<(ResourceIndex, i64)>>,
    /// A NodePool may limit the number of its nodes as if that were a resource.
    nodes: Option<ResourceIndex>,
}

impl<'a> Limits<'a> {
    pub(crate) fn new(snapshot: &Snapshot, provisioners: &'a [Provisioner<'a>]) -> Self {
        let left = provisioners.iter().map(|it| it.left.clone()).collect();
        Self { provisioners, left, nodes: snapshot.resources.find("nodes") }
    }

    /// How much more of the limits a node uses with one more pod. Limits count whole machines. `used` is the sum of the
    /// node's requests so far. `None` if no machine is known to hold all the pods.
    pub(crate) fn cost(&self, claim: &NodeClaim, used: &Amounts, exists: bool, requests: &Amounts) -> Option<Amounts> {
        let mut total = used.clone();
        total.add(requests);
        let mut cost = claim.machines.needed_for(&total)?;
        if exists {
            cost.subtract(&claim.machines.needed_for(used)?);
        } else {
            self.nodes.into_iter().for_each(|nodes| cost.set(nodes, WHOLE));
        }
        Some(cost)
    }

    pub(crate) fn allow(&self, provisioner: usize, cost: &Amounts) -> bool {
        self.left[provisioner].iter().all(|(resource, left)| cost.get(*resource) <= *left)
    }

    pub(crate) fn charge(&mut self, provisioner: usize, cost: &Amounts) {
        self.left[provisioner].iter_mut().for_each(|(resource, left)| *left = left.saturating_sub(cost.get(*resource)));
    }

    /// Counts a node that an autoscaler adds to a pool.
    pub(crate) fn charge_cluster(&mut self, node: &Node) {
        let limits = self.left.iter_mut().zip(self.provisioners).filter(|(_, it)| it.limits_the_cluster);
        for (resource, left) in limits.flat_map(|(left, _)| left) {
            *left = left.saturating_sub(node.capacity.of(*resource));
        }
    }
}

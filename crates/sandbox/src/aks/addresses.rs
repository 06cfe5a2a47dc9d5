//! IP address use in subnets and in a cluster's pod range.

use serde_json::json;

use super::cluster::Cluster;
use super::demand::Demand;
use super::errors::{aks, field_error};
use super::routes::list;
use super::{Answer, Azure};
use crate::fields::Fields;
use crate::limits::{self, AddressRange, AzureLimits};
use crate::message::Reply;
use crate::resource_totals::ResourceTotals;

/// Azure keeps this many addresses of each subnet.
const RESERVED: u64 = 5;
/// A node's part of the pod range is a /24.
const NODE_BLOCK: u64 = 256;
/// A node takes a pod subnet's addresses this many at a time.
const POD_BATCH: u64 = 16;
const KUBENET_NODES: u64 = 400;

#[derive(Clone, Copy, PartialEq)]
enum Network {
    Kubenet,
    Overlay,
    /// Azure CNI with pods on the nodes' subnet or on one of their own.
    Flat,
    Other,
}

impl Network {
    fn of(cluster: &Cluster) -> Self {
        let profile = cluster.properties().at("networkProfile");
        match profile.text("networkPlugin").to_lowercase().as_str() {
            "kubenet" => Self::Kubenet,
            "azure" if profile.has("networkPluginMode") => Self::Overlay,
            "azure" => Self::Flat,
            _ => Self::Other,
        }
    }
}

impl Azure {
    /// Lists subnet usage for the virtual network with the id `network`. Every network has every configured subnet.
    pub(super) fn list_subnet_usages(&self, network: &str, limits: &AzureLimits) -> Reply {
        let own = self.addresses_in_use();
        list(limits.subnets.iter().map(|(name, range)| {
            let (id, quota) = (format!("{network}/subnets/{name}"), range.quota(RESERVED));
            json!({
                "currentValue": quota.usage(own.get(&id.to_lowercase())), "id": id, "limit": quota.limit,
                "name": {"localizedValue": "Subnet size and usage", "value": "SubnetSpace"}, "unit": "Count",
            })
        }))
    }

    /// AKS refuses a cluster whose own pools exceed a subnet's size. If other users have filled the subnet, it accepts
    /// the request and fails the operation: this returns the reason for that failure.
    pub(super) fn check_addresses(
        &self,
        cluster: &Cluster,
        current: &[Demand],
        wanted: &[Demand],
        limits: &AzureLimits,
    ) -> Answer<Option<String>> {
        if limits.pod_ranges {
            check_pod_range(cluster, current, wanted)?;
        }
        let range_of = |id: &str| Some(*limits::find(&limits.subnets, id.rsplit('/').next()?)?.1);
        let planned = totals(wanted, planned_nodes);
        for (id, _) in planned.growth(&totals(current, planned_nodes)) {
            range_of(id).map_or(Ok(()), |range| check_size(planned.get(id), range, RESERVED))?;
        }
        let (own, current, wanted) =
            (self.addresses_in_use(), totals(current, Demand::nodes), totals(wanted, Demand::nodes));
        Ok(wanted.growth(&current).find_map(|(id, more)| {
            let (range, name) = (range_of(id)?, id.rsplit('/').next()?);
            (more > range.quota(RESERVED).free(own.get(id))).then(|| {
                format!(
                    "SubnetIsFull: Subnet {name} with address prefix {} does not have enough capacity for {more} IP \
                     addresses.",
                    range.prefix
                )
            })
        }))
    }

    fn addresses_in_use(&self) -> ResourceTotals<String> {
        totals(&Vec::from_iter(self.clusters.values().flat_map(Demand::current)), Demand::nodes)
    }
}

fn check_pod_range(cluster: &Cluster, current: &[Demand], wanted: &[Demand]) -> Answer<()> {
    let network = Network::of(cluster);
    let [before, nodes] = [current, wanted].map(|demands| demands.iter().map(planned_nodes).sum::<u64>());
    if nodes <= before || !matches!(network, Network::Kubenet | Network::Overlay) {
        return Ok(());
    }
    let range = AddressRange::unused(cluster.properties().text("networkProfile.podCidr"));
    range.map_or(Ok(()), |range| check_size(nodes * NODE_BLOCK, range, 0))?;
    if network == Network::Kubenet && nodes > KUBENET_NODES {
        let message = format!("A cluster with kubenet can have at most {KUBENET_NODES} nodes, not {nodes}.");
        return Err(field_error("agentPoolProfile.count", "InvalidParameter", message));
    }
    Ok(())
}

fn check_size(needed: u64, range: AddressRange, reserved: u64) -> Answer<()> {
    let (size, prefix) = (range.quota(reserved).limit, range.prefix);
    if needed <= size {
        return Ok(());
    }
    let message = format!("Pre-allocated IPs {needed} exceeds IPs available {size} in Subnet Cidr {prefix}.");
    Err(aks(400, "InsufficientSubnetSize", message))
}

/// The number of nodes that AKS reserves addresses for. The autoscaler's maximum counts only with an overlay.
fn planned_nodes(demand: &Demand) -> u64 {
    let ceiling = demand.pool.properties.number("maxCount").clamp(0, 1000).unsigned_abs() + demand.surge as u64;
    if Network::of(demand.cluster) == Network::Overlay { demand.nodes().max(ceiling) } else { demand.nodes() }
}

/// The addresses needed in each subnet, by the subnet's id in lower case.
fn totals<'a>(demands: &[Demand<'a>], count: fn(&Demand<'a>) -> u64) -> ResourceTotals<String> {
    let mut totals = ResourceTotals::default();
    for demand in demands {
        let (pool, nodes) = (&demand.pool.properties, count(demand));
        let with_pods = pool.number("maxPods").clamp(0, 250).unsigned_abs() + 1;
        let shares_subnet = Network::of(demand.cluster) == Network::Flat && !pool.has("podSubnetID");
        let is_static = pool.text("podIPAllocationMode") == "StaticBlock";
        let per_node = [
            ("vnetSubnetID", if shares_subnet { with_pods } else { 1 }),
            ("podSubnetID", if is_static { with_pods.next_multiple_of(POD_BATCH) } else { POD_BATCH }),
        ];
        for (field, addresses) in per_node.into_iter().filter(|(field, _)| pool.has(field)) {
            totals.add(pool.text(field).to_lowercase(), nodes * addresses);
        }
    }
    totals
}

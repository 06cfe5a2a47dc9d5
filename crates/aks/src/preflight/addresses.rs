//! The addresses that nodes and pods take from subnets and from `pod_cidr`, by the cluster's kind of network.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;
use poolwright_cloud::segment;
use poolwright_model::Json;
use poolwright_pool::preflight::{
    ClusterPlan, Demand, Demands, NodeCounts, PoolChange, Range, RangeRules, Rollout, Violation,
};
use serde::Deserialize;

use super::changes::{nodes, surge};
use crate::agent_pool::FORMAT;
use crate::rules::preflight::{KUBENET_NODES, POD_CIDR_SIZE, SUBNET_FREE, SUBNET_SIZE};

const KUBENET_ROUTES: u64 = 400;
/// AKS's default `maxPods` with Azure CNI on a node subnet. The default with a pod subnet is higher, so this never
/// overcounts.
const DEFAULT_MAX_PODS: u64 = 30;
/// A node takes addresses from a pod subnet in blocks of this many.
const BLOCK: u64 = 16;
/// The prefix length of the default `pod_cidr`, 10.244.0.0/16.
const DEFAULT_POD_PREFIX: u8 = 16;

/// The subscription, resource group, network and subnet, in lower case because Azure ignores case in ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SubnetId([String; 4]);

impl SubnetId {
    fn parse(id: &str) -> Option<Self> {
        match id.to_lowercase().split('/').collect::<Vec<_>>()[..] {
            [
                "",
                "subscriptions",
                subscription,
                "resourcegroups",
                group,
                "providers",
                "microsoft.network",
                "virtualnetworks",
                network,
                "subnets",
                subnet,
            ] => Some(Self([subscription, group, network, subnet].map(str::to_owned))),
            _ => None,
        }
    }

    pub(super) fn network_path(&self) -> String {
        let [subscription, group, network, _] = self.0.each_ref().map(|name| segment(name));
        format!(
            "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network/virtualNetworks/{network}"
        )
    }
}

/// One row of a virtual network's usages. Azure gives -1 for what it does not report.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SubnetUsage {
    id: Option<String>,
    current_value: Option<f64>,
    limit: Option<f64>,
}

impl SubnetUsage {
    pub(super) fn is_of(&self, subnet: &SubnetId) -> bool {
        self.id.as_deref().and_then(SubnetId::parse).as_ref() == Some(subnet)
    }

    fn range(&self, subnet: &SubnetId) -> Option<Range> {
        let [size, used] = [self.limit, self.current_value].map(|it| it.filter(|it| *it >= 0.0).map(|it| it as u64));
        let (size, name) = (size.filter(|size| *size > 0)?, format!("Subnet {}", subnet.0[3].escape_debug()));
        Some(Range { name, unit: "addresses", size, free: used.map(|used| size.saturating_sub(used)) })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PodNetwork {
    Kubenet,
    Overlay,
    /// Azure CNI, whose pods have addresses of the virtual network.
    Flat,
    /// A plugin of the user's own, or one that is not known. Only the nodes' own addresses are certain.
    Other,
}

impl PodNetwork {
    fn of(cluster: &ClusterPlan) -> Self {
        let profile = &cluster.document["properties"]["networkProfile"];
        let is = |field: &str, value: &str| profile[field].as_str().is_some_and(|it| it.eq_ignore_ascii_case(value));
        let is_unknown = |argument| cluster.config.get("network_profile").at(argument).is_unknown();
        match () {
            () if is_unknown("network_plugin") || is_unknown("network_plugin_mode") => Self::Other,
            () if is("networkPlugin", "kubenet") => Self::Kubenet,
            () if is("networkPlugin", "azure") && is("networkPluginMode", "overlay") => Self::Overlay,
            () if is("networkPlugin", "azure") => Self::Flat,
            () => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AddressSpace {
    Subnet(SubnetId),
    PodCidr,
    Routes,
}

/// What one node takes of each address space. `change` is given for a planned pool, whose values may be unknown.
fn costs(pool: &Json, network: PodNetwork, change: Option<&PoolChange>) -> Vec<(AddressSpace, u64)> {
    let waits_for = |argument| change.is_some_and(|change| change.waits_for(&[argument]));
    let subnet = |argument, field: &str| SubnetId::parse(pool[field].as_str().filter(|_| !waits_for(argument))?);
    let max_pods = if waits_for("max_pods") { 0 } else { pool["maxPods"].as_u64().unwrap_or(DEFAULT_MAX_PODS) };
    let with_pods = max_pods.saturating_add(1);
    let has_pod_subnet = pool["podSubnetID"].is_string() || waits_for("pod_subnet_id");
    let of_node_subnet = if network == PodNetwork::Flat && !has_pod_subnet { with_pods } else { 1 };
    let blocks = if pool["podIPAllocationMode"] == "StaticBlock" { with_pods.div_ceil(BLOCK) } else { 1 };
    let costs = [
        subnet("vnet_subnet_id", "vnetSubnetID").map(|id| (AddressSpace::Subnet(id), of_node_subnet)),
        subnet("pod_subnet_id", "podSubnetID").map(|id| (AddressSpace::Subnet(id), blocks.saturating_mul(BLOCK))),
        matches!(network, PodNetwork::Kubenet | PodNetwork::Overlay).then_some((AddressSpace::PodCidr, 1)),
        (network == PodNetwork::Kubenet).then_some((AddressSpace::Routes, 1)),
    ];
    costs.into_iter().flatten().collect()
}

/// Whether to leave room for the surge of a later upgrade, which the change itself does not need.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Horizon {
    ThisChange,
    NextUpgrade,
}

fn demands(cluster: &ClusterPlan, horizon: Horizon) -> BTreeMap<AddressSpace, Demands> {
    let (network, mut demands) = (PodNetwork::of(cluster), BTreeMap::<AddressSpace, Demands>::new());
    let is_counted_at_ceiling = network == PodNetwork::Overlay;
    for (position, change) in cluster.changes.iter().enumerate() {
        let Some(mut nodes) = nodes(change) else { continue };
        if is_counted_at_ceiling {
            nodes = nodes.at_ceiling();
        }
        let grows = matches!(nodes.rollout, Rollout::Create | Rollout::CreateFirst | Rollout::InPlace)
            && nodes.after > nodes.before;
        if horizon == Horizon::NextUpgrade && grows && !change.waits_for(&["upgrade_settings"]) {
            nodes = NodeCounts { after: nodes.after + surge(&change.after, nodes.after), ..nodes };
        }
        let new = costs(&change.after, network, Some(change));
        let old = change.before.as_ref().map(|pool| costs(pool, network, None)).unwrap_or_default();
        Demands::file(&mut demands, &Demand::new(position, change, &FORMAT, nodes), [&old, &new]);
    }
    for pool in &cluster.others {
        for (space, each) in costs(pool, network, None) {
            demands.get_mut(&space).into_iter().for_each(|it| it.add_other(&FORMAT, pool, each, is_counted_at_ceiling));
        }
    }
    demands
}

pub(super) fn needed_subnets(cluster: &ClusterPlan) -> BTreeSet<SubnetId> {
    let growing = demands(cluster, Horizon::ThisChange).into_iter().filter(|(_, demands)| demands.grow());
    growing.filter_map(|(space, _)| if let AddressSpace::Subnet(id) = space { Some(id) } else { None }).collect()
}

fn pod_cidr(cluster: &Json) -> Option<Ipv4Net> {
    let profile = &cluster["properties"]["networkProfile"];
    let listed = profile["podCidrs"].as_array().into_iter().flatten();
    [&profile["podCidr"]].into_iter().chain(listed).find_map(|range| range.as_str()?.parse().ok())
}

pub(crate) fn has_pod_range(cluster: &Json) -> bool {
    let plan = ClusterPlan { document: cluster.clone(), ..ClusterPlan::default() };
    matches!(PodNetwork::of(&plan), PodNetwork::Kubenet | PodNetwork::Overlay)
}

pub(crate) fn check_pod_cidr(cluster: ClusterPlan) -> Vec<Violation> {
    check(&cluster, &BTreeMap::new())
}

pub(super) fn check(cluster: &ClusterPlan, subnets: &BTreeMap<SubnetId, SubnetUsage>) -> Vec<Violation> {
    let mut with_surge = demands(cluster, Horizon::NextUpgrade);
    let found = demands(cluster, Horizon::ThisChange).into_iter().filter_map(|(space, mut demands)| {
        let rules = |size, free| RangeRules { size, free, warns_at_ceiling: false };
        let (range, rules) = match &space {
            AddressSpace::Subnet(id) => (subnets.get(id)?.range(id)?, rules(&SUBNET_SIZE, Some(&SUBNET_FREE))),
            AddressSpace::PodCidr => (pod_range(cluster, &mut demands)?, rules(&POD_CIDR_SIZE, None)),
            AddressSpace::Routes => {
                let range = Range { name: "The table".into(), unit: "routes", size: KUBENET_ROUTES, free: None };
                (range, rules(&KUBENET_NODES, None))
            }
        };
        demands.against_range(&range, &rules).or_else(|| {
            let found = with_surge.remove(&space)?.against_range(&Range { free: None, ..range }, &rules)?;
            Some(Violation {
                doubt: Some("That counts the surge of the next upgrade. The change itself fits."),
                ..found
            })
        })
    });
    found.collect()
}

fn pod_range(cluster: &ClusterPlan, demands: &mut Demands) -> Option<Range> {
    if ["pod_cidr", "pod_cidrs"].iter().any(|name| cluster.config.get("network_profile").at(name).has_unknown()) {
        return None;
    }
    let (name, prefix) = match pod_cidr(&cluster.document) {
        Some(range) => (range.to_string(), range.prefix_len()),
        None => {
            demands.doubt("That assumes the range that AKS gives a cluster with no `pod_cidr`.");
            (format!("A /{DEFAULT_POD_PREFIX}"), DEFAULT_POD_PREFIX)
        }
    };
    let size = 24_u8.checked_sub(prefix).map_or(0, |bits| 1 << bits);
    Some(Range { name, unit: "blocks of /24", size, free: None })
}

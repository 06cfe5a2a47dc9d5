//! The addresses that nodes take from their subnetwork, and that their pods take from a pod range.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use poolwright_cloud::segment;
use poolwright_model::Json;
use poolwright_pool::preflight::{ClusterPlan, Demand, Demands, PoolChange, Range, RangeRules, Violation};
use serde::Deserialize;

use super::plans::{fill_in_zones, nodes};
use crate::json::{count, items, name_of};
use crate::name::{ClusterName, location};
use crate::pool::FORMAT;
use crate::rules::preflight::{POD_RANGE_SIZE, RANGE_FREE, SUBNET_SIZE};

const DEFAULT_MAX_PODS: u32 = 110;
/// Google keeps this many addresses of a primary range.
const RESERVED: u64 = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SubnetworkName {
    /// The host project of a Shared VPC. `None` for the cluster's own.
    project: Option<String>,
    name: String,
}

impl SubnetworkName {
    fn parse(link: &Json) -> Option<Self> {
        let link = link.as_str().filter(|link| !link.is_empty())?;
        let project = link.split('/').skip_while(|part| *part != "projects").nth(1).map(str::to_owned);
        Some(Self { project, name: location(link).to_owned() })
    }

    pub(super) fn path(&self, cluster: &ClusterName) -> String {
        let [project, region, name] =
            [self.project.as_ref().unwrap_or(&cluster.project), cluster.region(), &self.name].map(segment);
        format!("projects/{project}/regions/{region}/subnetworks/{name}")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subnetwork {
    ip_cidr_range: Option<String>,
    #[serde(default)]
    secondary_ip_ranges: Vec<SecondaryRange>,
    utilization_details: Option<Utilizations>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SecondaryRange {
    range_name: Option<String>,
    ip_cidr_range: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Utilizations {
    #[serde(default)]
    ipv4_utilizations: Vec<Utilization>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Utilization {
    /// Empty for the primary range.
    #[serde(default)]
    range_name: String,
    /// Google writes a 64-bit number as a string.
    total_free_ip: Option<Json>,
}

impl Subnetwork {
    fn free(&self, range: &str) -> Option<u64> {
        let mut rows = self.utilization_details.as_ref()?.ipv4_utilizations.iter();
        count(rows.find(|row| row.range_name == range)?.total_free_ip.as_ref()?).map(u64::from)
    }
}

/// The number of addresses in a block such as `10.4.0.0/22` or `/22`.
fn size(block: &str) -> Option<u64> {
    let (_, prefix) = block.split_once('/').filter(|(address, _)| !address.contains(':'))?;
    Some(1 << 32_u32.checked_sub(prefix.parse().ok()?)?)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PodRange {
    /// The cluster's default pod range.
    Default,
    Named(String),
    /// The range that GKE creates, and names, for this pool.
    MadeFor(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AddressSpace {
    Nodes(SubnetworkName),
    Pods(PodRange),
}

/// A cluster's ranges, as far as its documents tell them.
struct NetworkLayout<'a> {
    cluster: &'a ClusterPlan,
    policy: &'a Json,
}

impl<'a> NetworkLayout<'a> {
    fn of(cluster: &'a ClusterPlan) -> Self {
        Self { cluster, policy: &cluster.document["ipAllocationPolicy"] }
    }

    fn is_unknown(&self, arguments: &[&str]) -> bool {
        arguments.iter().any(|argument| self.cluster.config.at(argument).has_unknown())
    }

    fn default_range_name(&self) -> Option<&'a str> {
        self.policy["clusterSecondaryRangeName"].as_str().filter(|name| !name.is_empty())
    }

    fn subnetwork(&self, pool: &Json) -> Option<SubnetworkName> {
        let clusters =
            SubnetworkName::parse(&self.cluster.document["subnetwork"]).filter(|_| !self.is_unknown(&["subnetwork"]));
        match SubnetworkName::parse(&pool["networkConfig"]["subnetwork"]) {
            // A link and a bare name may be one subnetwork.
            Some(own) if clusters.as_ref().is_none_or(|it| it.name != own.name) => Some(own),
            _ => clusters,
        }
    }

    fn range(&self, pool: &Json) -> PodRange {
        let network = &pool["networkConfig"];
        match network["podRange"].as_str().filter(|name| !name.is_empty()) {
            name @ Some(_) if name == self.default_range_name() => PodRange::Default,
            Some(name) => PodRange::Named(name.to_owned()),
            None if network["createPodRange"] == true => PodRange::MadeFor(name_of(pool).to_owned()),
            None => PodRange::Default,
        }
    }

    /// The addresses that one node takes for its pods.
    fn block(&self, pool: &Json) -> Option<u64> {
        let limits = [&pool["maxPodsConstraint"], &self.cluster.document["defaultMaxPodsConstraint"]];
        let max_pods = limits.iter().find_map(|limit| count(&limit["maxPodsPerNode"])).unwrap_or(DEFAULT_MAX_PODS);
        let is_exact =
            [&pool["networkConfig"], self.policy].iter().any(|it| it["podCidrOverprovisionConfig"]["disable"] == true);
        Some(u64::from(max_pods).checked_next_power_of_two()? << u8::from(!is_exact))
    }

    /// The addresses that one node takes from each range. `change` is given for a planned pool, whose values may be
    /// unknown.
    fn costs(&self, pool: &Json, change: Option<&PoolChange>) -> Vec<(AddressSpace, u64)> {
        let waits_for = |arguments: &[&str]| change.is_some_and(|change| change.waits_for(arguments));
        let reported =
            |pool: &Json| 1_u64.checked_shl(32_u32.checked_sub(count(&pool["podIpv4CidrSize"]).filter(|it| *it > 0)?)?);
        let block = match change.map(|change| change.before.as_ref().filter(|_| !change.is_new())) {
            None => reported(pool),
            Some(before) => before.filter(|before| self.block(before) == self.block(pool)).and_then(reported),
        };
        let is_undecided = waits_for(&["max_pods_per_node", "network_config"])
            || self.is_unknown(&["default_max_pods_per_node", "ip_allocation_policy", "cluster_ipv4_cidr"]);
        let pods = block
            .or_else(|| self.block(pool))
            .filter(|_| !is_undecided)
            .map(|block| (AddressSpace::Pods(self.range(pool)), block));
        let nodes = self.subnetwork(pool).filter(|_| !waits_for(&["network_config.subnetwork"]));
        nodes.map(|subnetwork| (AddressSpace::Nodes(subnetwork), 1)).into_iter().chain(pods).collect()
    }

    fn demands(&self) -> BTreeMap<AddressSpace, Demands> {
        let mut demands = BTreeMap::<AddressSpace, Demands>::new();
        for (position, change) in self.cluster.changes.iter().enumerate() {
            let Some(nodes) = nodes(change) else { continue };
            let new = self.costs(&change.after, Some(change));
            let old = change.before.as_ref().map(|pool| self.costs(pool, None)).unwrap_or_default();
            Demands::file(&mut demands, &Demand::new(position, change, &FORMAT, nodes), [&old, &new]);
        }
        for pool in &self.cluster.others {
            for (space, each) in self.costs(pool, None) {
                demands.get_mut(&space).into_iter().for_each(|demands| demands.add_other(&FORMAT, pool, each, false));
            }
        }
        demands.retain(|_, demands| demands.grow());
        demands
    }

    /// The first pool of each range, and the first block that a pool gives for it.
    fn pools_by_range(&self) -> BTreeMap<PodRange, (&'a Json, Option<&'a str>)> {
        let mut ranges = BTreeMap::new();
        for pool in self.cluster.changes.iter().map(|change| &change.after).chain(&self.cluster.others) {
            let (_, block) = ranges.entry(self.range(pool)).or_insert((pool, None));
            *block = block.or(pool["networkConfig"]["podIpv4CidrBlock"].as_str());
        }
        ranges
    }

    fn pod_range(&self, range: &PodRange, of_pool: Option<&str>, subnetwork: Option<&Subnetwork>) -> Option<Range> {
        let (name, written) = match range {
            PodRange::Default => (self.default_range_name(), default_block(&self.cluster.document).or(of_pool)),
            PodRange::Named(name) => (Some(&**name), of_pool),
            PodRange::MadeFor(_) => (None, of_pool),
        };
        let subnetwork = subnetwork.zip(name);
        let live = subnetwork.and_then(|(subnetwork, name)| {
            let mut ranges = subnetwork.secondary_ip_ranges.iter();
            ranges.find(|range| range.range_name.as_deref() == Some(name))?.ip_cidr_range.as_deref()
        });
        let block = written.or(live)?;
        let name = name.map_or_else(|| format!("The range {block}"), |name| format!("Range {name} ({block})"));
        let free = subnetwork.and_then(|(subnetwork, name)| subnetwork.free(name));
        Some(Range { name: name.escape_debug().to_string(), unit: "addresses", size: size(block)?, free })
    }

    /// Whether GKE may take a pool's addresses from elsewhere.
    fn has_other_ranges(&self, space: &AddressSpace) -> bool {
        let more_subnetworks = !items(&self.policy["additionalIpRangesConfigs"]).is_empty();
        let more_ranges = !items(&self.policy["additionalPodRangesConfig"]["podRangeNames"]).is_empty();
        self.policy["autoIpamConfig"]["enabled"] == true
            || more_subnetworks
            || (more_ranges && matches!(space, AddressSpace::Pods(_)))
    }
}

fn default_block(cluster: &Json) -> Option<&str> {
    let blocks = [&cluster["ipAllocationPolicy"]["clusterIpv4CidrBlock"], &cluster["clusterIpv4Cidr"]];
    blocks.into_iter().filter_map(Json::as_str).find(|block| !block.is_empty())
}

pub(super) fn wanted_subnetworks(cluster: &ClusterPlan) -> BTreeSet<SubnetworkName> {
    let spaces = NetworkLayout::of(cluster).demands().into_keys();
    spaces
        .filter_map(|space| if let AddressSpace::Nodes(subnetwork) = space { Some(subnetwork) } else { None })
        .collect()
}

pub(crate) fn has_pod_range(cluster: &Json) -> bool {
    let has_own = |pool: &Json| pool["networkConfig"]["podIpv4CidrBlock"].is_string();
    default_block(cluster).is_some() || items(&cluster["nodePools"]).iter().any(has_own)
}

pub(crate) fn check_pod_ranges(mut cluster: ClusterPlan) -> Vec<Violation> {
    fill_in_zones(&mut cluster);
    check(&cluster, &BTreeMap::new())
}

pub(super) fn check(cluster: &ClusterPlan, subnetworks: &BTreeMap<SubnetworkName, Arc<Subnetwork>>) -> Vec<Violation> {
    let layout = NetworkLayout::of(cluster);
    let pools = layout.pools_by_range();
    let found = layout.demands().into_iter().filter_map(|(space, mut demands)| {
        let (range, size) = match &space {
            AddressSpace::Nodes(name) => {
                let subnetwork = subnetworks.get(name)?;
                let size = size(subnetwork.ip_cidr_range.as_deref()?)?.saturating_sub(RESERVED);
                let name = format!("Subnetwork {}", name.name.escape_debug());
                (Range { name, unit: "addresses", size, free: subnetwork.free("") }, &SUBNET_SIZE)
            }
            AddressSpace::Pods(range) => {
                let (pool, block) = pools.get(range)?;
                let subnetwork = layout.subnetwork(pool).and_then(|name| subnetworks.get(&name));
                (layout.pod_range(range, *block, subnetwork.map(Arc::as_ref))?, &POD_RANGE_SIZE)
            }
        };
        if layout.has_other_ranges(&space) {
            demands.doubt("The cluster has other ranges, and GKE may use one of them.");
        }
        demands.against_range(&range, &RangeRules { size, free: Some(&RANGE_FREE), warns_at_ceiling: true })
    });
    found.collect()
}

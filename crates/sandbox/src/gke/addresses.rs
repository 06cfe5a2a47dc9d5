//! IP address use in subnetworks and pod ranges.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::container::Container;
use super::machines::{self, EPOCH};
use super::neighbours::link;
use super::pool::Pool;
use super::{PROJECT, demand};
use crate::fields::Fields;
use crate::limits::{AddressRange, GoogleLimits, Quota, Subnetwork};
use crate::resource_totals::ResourceTotals;

/// Google keeps this many addresses of a primary range, and none of a secondary one.
const RESERVED: u64 = 4;

/// A range of addresses. A subnetwork is named by its path from `projects/` on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Range {
    Primary {
        subnetwork: String,
    },
    /// A secondary range that the limits list. Clusters can share it.
    Secondary {
        subnetwork: String,
        name: String,
    },
    /// Any other pod range. Only its cluster's settings describe it.
    Own {
        cluster: String,
        name: String,
        block: String,
    },
}

impl Range {
    fn quota(&self, limits: &GoogleLimits) -> Option<Quota> {
        match self {
            Self::Primary { subnetwork } => Some(listed(subnetwork, limits)?.primary().quota(RESERVED)),
            Self::Secondary { subnetwork, name } => Some(secondary(subnetwork, name, limits)?.quota(0)),
            Self::Own { block, .. } => Some(AddressRange::unused(block).filter(|_| limits.pod_ranges)?.quota(0)),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Own { name, block, .. } if name.is_empty() => block,
            Self::Primary { subnetwork: name } | Self::Secondary { name, .. } | Self::Own { name, .. } => name,
        }
    }
}

fn listed<'a>(subnetwork: &str, limits: &'a GoogleLimits) -> Option<&'a Subnetwork> {
    limits.subnetworks.get(subnetwork.rsplit('/').next()?)
}

pub(super) fn secondary(subnetwork: &str, name: &str, limits: &GoogleLimits) -> Option<AddressRange> {
    listed(subnetwork, limits)?.secondary.get(name).copied()
}

fn cost(cluster: &Cluster, pool: &Pool, nodes: u64, limits: &GoogleLimits) -> ResourceTotals<Range> {
    let network = pool.settings.at("networkConfig");
    let (subnetwork, name) = (network.text("subnetwork").to_owned(), network.text("podRange").to_owned());
    let pods = if secondary(&subnetwork, &name, limits).is_some() {
        Range::Secondary { subnetwork: subnetwork.clone(), name }
    } else {
        Range::Own { cluster: cluster.id(), name, block: network.text("podIpv4CidrBlock").to_owned() }
    };
    let block = 1_u64 << (32 - pool.settings.number("podIpv4CidrSize").clamp(0, 32));
    ResourceTotals::from_iter([(Range::Primary { subnetwork }, nodes), (pods, nodes.saturating_mul(block))])
}

fn current(cluster: &Cluster, limits: &GoogleLimits) -> ResourceTotals<Range> {
    demand::current(cluster, |cluster, pool, nodes| cost(cluster, pool, nodes, limits))
}

fn in_use(container: &Container, limits: &GoogleLimits) -> ResourceTotals<Range> {
    container.clusters().flat_map(|cluster| current(cluster, limits)).collect()
}

/// Why the operation that leads to `after` will fail, if it runs out of addresses.
pub(super) fn exhaustion(
    container: &Container,
    before: Option<&Cluster>,
    after: &Cluster,
    limits: &GoogleLimits,
) -> Option<String> {
    let (own, current) = (in_use(container, limits), before.map(|before| current(before, limits)).unwrap_or_default());
    let peak = demand::peak(before, after, |cluster, pool, nodes| cost(cluster, pool, nodes, limits));
    let policy = after.settings.at("ipAllocationPolicy");
    // With spare ranges GKE may put a new pool on another one. How it chooses is not known, so skip the default range.
    let has_spare = policy.has("additionalPodRangesConfig") || policy.flag("autoIpamConfig.enabled");
    let is_full = |(range, more): &(&Range, u64)| {
        !(has_spare && range.name() == policy.text("clusterSecondaryRangeName"))
            && range.quota(limits).is_some_and(|quota| *more > quota.free(own.get(range)))
    };
    let (range, _) = peak.growth(&current).find(is_full)?;
    Some(format!("[IP_SPACE_EXHAUSTED]: Instance creation failed: IP space of '{}' is exhausted.", range.name()))
}

/// A subnetwork that the limits list exists in every region. One that was also created keeps its `stored` settings.
pub(super) fn subnetwork(
    container: &Container,
    (region, name): (&str, &str),
    stored: Option<&Value>,
    with_utilization: bool,
    limits: &GoogleLimits,
) -> Option<Value> {
    let listed = limits.subnetworks.get(name)?;
    let path = format!("regions/{region}/subnetworks/{name}");
    let mut view = stored.cloned().unwrap_or_else(|| {
        let mut view = json!({
            "kind": "compute#subnetwork", "id": machines::numeric_id(&path), "creationTimestamp": EPOCH, "name": name,
            "network": link("global/networks/default"), "ipCidrRange": listed.primary().prefix.to_string(),
            "region": link(&format!("regions/{region}")), "selfLink": link(&path), "purpose": "PRIVATE",
            "stackType": "IPV4_ONLY",
        });
        let range = |(name, range): (&String, &AddressRange)| {
            json!({"rangeName": name, "ipCidrRange": range.prefix.to_string()})
        };
        view.put_nonzero("secondaryIpRanges", listed.secondary.iter().map(range).collect::<Value>());
        view
    });
    if with_utilization {
        let (own, subnetwork) = (in_use(container, limits), format!("projects/{PROJECT}/{path}"));
        let utilization = |name: Option<&String>| {
            let subnetwork = subnetwork.clone();
            let range = match name {
                Some(name) => Range::Secondary { subnetwork, name: name.clone() },
                None => Range::Primary { subnetwork },
            };
            let (quota, own) = (range.quota(limits)?, own.get(&range));
            let mut row =
                json!({"totalAllocatedIp": quota.usage(own).to_string(), "totalFreeIp": quota.free(own).to_string()});
            row.put("rangeName", name.cloned());
            Some(row)
        };
        let ranges = [None].into_iter().chain(listed.secondary.keys().map(Some));
        view.put("utilizationDetails.ipv4Utilizations", ranges.filter_map(utilization).collect::<Value>());
    }
    Some(view)
}

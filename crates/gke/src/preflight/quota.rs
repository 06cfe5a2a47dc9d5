//! A project's Compute Engine quotas, and the rules on what a change takes of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use poolwright_model::Json;
use poolwright_pool::preflight::{
    ClusterPlan, Demand, Demands, NodeCounts, PoolChange, Quota, QuotaRules, Rollout, Violation,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::machines::{Machines, gpus};
use super::plans::{creates_machines, nodes};
use crate::json::{count, items, machine_type};
use crate::machine::{default_disk_type, series};
use crate::name::{ClusterName, location};
use crate::pool::FORMAT;
use crate::rules::preflight::{QUOTA_CEILING, QUOTA_FREE, QUOTA_LIMIT};

const RULES: QuotaRules = QuotaRules { limit: &QUOTA_LIMIT, free: &QUOTA_FREE, ceiling: &QUOTA_CEILING };

const DEFAULT_DISK_GB: u32 = 100;
const L4: &str = "NVIDIA_L4_GPUS";

/// A region's reply, or the project's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QuotaList {
    #[serde(default)]
    quotas: Vec<QuotaEntry>,
    /// Present if Google could not read the quotas, although the request succeeded.
    quota_status_warning: Option<IgnoredAny>,
    #[serde(default)]
    zones: Vec<String>,
}

#[derive(Deserialize)]
struct QuotaEntry {
    metric: Option<String>,
    limit: Option<f64>,
    usage: Option<f64>,
}

/// Service Usage's reply, which has limits and no usage.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FamilyQuotas {
    #[serde(default)]
    consumer_quota_limits: Vec<FamilyLimit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FamilyLimit {
    #[serde(default)]
    quota_buckets: Vec<Bucket>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bucket {
    /// -1 is no limit.
    effective_limit: Option<String>,
    #[serde(default)]
    dimensions: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Quotas {
    pub region: Option<Arc<QuotaList>>,
    pub project: Option<Arc<QuotaList>>,
    pub families: Option<Arc<FamilyQuotas>>,
}

impl QuotaList {
    pub(super) fn zones(&self) -> Vec<String> {
        let mut zones = Vec::from_iter(self.zones.iter().map(|link| location(link).to_owned()));
        zones.sort();
        zones
    }

    /// The limit, and what is used of it.
    fn get(&self, metric: &str) -> Option<(u64, Option<u64>)> {
        let rows = if self.quota_status_warning.is_none() { &self.quotas[..] } else { &[] };
        let row = rows.iter().find(|row| row.metric.as_deref() == Some(metric))?;
        let [limit, used] = [row.limit, row.usage].map(|it| it.filter(|it| *it >= 0.0).map(|it| it as u64));
        Some((limit?, used))
    }
}

impl FamilyQuotas {
    /// Only a bucket for this very family and region counts, as the broader ones are defaults that may be overridden.
    fn get(&self, family: &str, region: &str) -> Option<u64> {
        let is = |bucket: &Bucket, name: &str, value: &str| {
            bucket.dimensions.get(name).is_some_and(|it| it.eq_ignore_ascii_case(value))
        };
        let mut buckets = self.consumer_quota_limits.iter().flat_map(|limit| &limit.quota_buckets);
        buckets
            .find(|it| is(it, "vm_family", family) && is(it, "region", region))?
            .effective_limit
            .as_ref()?
            .parse()
            .ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Metric {
    Regional(String),
    Global(&'static str),
    /// `CPUS_PER_VM_FAMILY`, for this family.
    Family(String),
}

fn regional(name: &str) -> Metric {
    Metric::Regional(name.to_owned())
}

/// The quota that a machine type's vCPUs count against. `None` for GPU and TPU series, which count only by their
/// accelerators.
fn cpu_metric(machine_type: &str) -> Option<Metric> {
    match series(machine_type) {
        "e2" | "n1" | "f1" | "g1" | "custom" => Some(regional("CPUS")),
        own @ ("n2" | "n2d" | "t2d" | "t2a" | "c2" | "c2d" | "c3" | "m1" | "m2" | "m3") => {
            Some(regional(&format!("{}_CPUS", own.to_uppercase())))
        }
        _ if crate::machine::has_gpus(machine_type) || series(machine_type).starts_with("ct") => None,
        later => Some(Metric::Family(later.to_uppercase())),
    }
}

pub(super) fn has_family_quota(cluster: &ClusterPlan) -> bool {
    let has = |change: &PoolChange| matches!(cpu_metric(machine_type(&change.after)), Some(Metric::Family(_)));
    cluster.changes.iter().any(|change| creates_machines(change) && has(change))
}

/// The facts that decide how much quota a node takes.
struct NodeCosts<'a> {
    cluster: &'a ClusterPlan,
    machines: &'a Machines,
    quotas: &'a Quotas,
}

impl NodeCosts<'_> {
    /// What one node takes of each quota. `change` is given for a planned pool, whose values may not be known.
    fn costs(&self, pool: &Json, change: Option<&PoolChange>) -> Vec<(Metric, u64)> {
        let waits_for = |names: &[&str]| {
            change.is_some_and(|it| names.iter().any(|name| it.config.get("node_config").at(name).has_unknown()))
        };
        let mut costs = vec![(regional("INSTANCES"), 1)];
        if !waits_for(&["machine_type", "guest_accelerator", "spot", "preemptible", "flex_start"]) {
            costs.extend(self.processors(pool));
        }
        if !waits_for(&["machine_type", "disk_type", "disk_size_gb", "boot_disk"]) {
            costs.extend(disk(pool, change));
        }
        let is_private_unknown = change.is_some_and(|it| it.waits_for(&["network_config.enable_private_nodes"]));
        costs.extend((!is_private_unknown && self.is_public(pool)).then(|| (regional("IN_USE_ADDRESSES"), 1)));
        costs
    }

    fn processors(&self, pool: &Json) -> Vec<(Metric, u64)> {
        let is_spot = ["spot", "preemptible", "flexStart"].iter().any(|flag| pool["config"][flag] == true);
        // A preemptible quota of 0 has not been granted, and such machines then count against the ordinary one.
        let preemptible = |name: &str| {
            let (name, region) = (format!("PREEMPTIBLE_{name}"), self.quotas.region.as_ref().filter(|_| is_spot)?);
            region.get(&name).is_some_and(|(limit, _)| limit > 0).then_some(Metric::Regional(name))
        };
        if is_spot && self.quotas.region.is_none() {
            return Vec::new();
        }
        let (mut costs, machine) = (Vec::new(), self.machines.type_of(pool));
        if let Some((metric, machine)) = cpu_metric(machine_type(pool)).zip(machine) {
            let cpus = machine.guest_cpus.into();
            costs.push((preemptible("CPUS").unwrap_or(metric), cpus));
            costs.extend((!is_spot).then_some((Metric::Global("CPUS_ALL_REGIONS"), cpus)));
        }
        let mut cards = Vec::from_iter(gpus(pool));
        if cards.is_empty() {
            let bundled = machine.iter().flat_map(|machine| &machine.accelerators);
            cards.extend(bundled.map(|it| (&*it.guest_accelerator_type, it.guest_accelerator_count)));
        }
        for (gpu, cards) in cards {
            let name = format!("{}_GPUS", gpu.replace("-tesla", "").replace('-', "_").to_uppercase());
            costs.push((preemptible(&name).unwrap_or(Metric::Regional(name)), cards.into()));
            costs.extend((!is_spot).then_some((Metric::Global("GPUS_ALL_REGIONS"), cards.into())));
        }
        costs
    }

    fn is_public(&self, pool: &Json) -> bool {
        let ClusterPlan { document, config, .. } = self.cluster;
        if let Some(is_private) = pool["networkConfig"]["enablePrivateNodes"].as_bool() {
            return !is_private;
        }
        let flags = [
            &document["networkConfig"]["defaultEnablePrivateNodes"],
            &document["privateClusterConfig"]["enablePrivateNodes"],
        ];
        let is_known = document.is_object() && !config.at("private_cluster_config.enable_private_nodes").is_unknown();
        is_known && flags.iter().all(|flag| **flag != true)
    }
}

fn disk(pool: &Json, change: Option<&PoolChange>) -> Option<(Metric, u64)> {
    let (config, boot) = (&pool["config"], &pool["config"]["bootDisk"]);
    // A live pool has both the flat fields and `bootDisk`. A change shows only in the one that the configuration uses.
    let uses_block = |name| change.is_some_and(|it| !it.config.at("node_config.boot_disk").at(name).is_null());
    let pick = |name, outer: &'_ Json, inner: &'_ Json| {
        if uses_block(name) || outer.is_null() { inner.clone() } else { outer.clone() }
    };
    let (kind, size) = (
        pick("disk_type", &config["diskType"], &boot["diskType"]),
        pick("size_gb", &config["diskSizeGb"], &boot["sizeGb"]),
    );
    let metric = match kind.as_str().unwrap_or(default_disk_type(machine_type(pool))) {
        "pd-standard" => "DISKS_TOTAL_GB",
        "pd-balanced" | "pd-ssd" => "SSD_TOTAL_GB",
        "hyperdisk-balanced" => "HDB_TOTAL_GB",
        _ => return None,
    };
    Some((regional(metric), count(&size).unwrap_or(DEFAULT_DISK_GB).into()))
}

fn doubt(change: &PoolChange) -> Option<&'static str> {
    let config = &change.after["config"];
    let kind = config["reservationAffinity"]["consumeReservationType"].as_str();
    let may_be_reserved = matches!(kind, Some("ANY_RESERVATION" | "SPECIFIC_RESERVATION"))
        || config["soleTenantConfig"].is_object()
        || config["nodeGroup"].is_string()
        || change.waits_for(&["node_config.reservation_affinity"]);
    may_be_reserved.then_some("Reserved machines are counted already, so a pool that draws on them may need none.")
}

/// A pool has one instance group in each zone, whatever its size.
fn groups(change: &PoolChange) -> NodeCounts {
    let zones = |pool: &Json| items(&pool["locations"]).len() as u64;
    let (before, after) = (change.before.as_ref().map_or(0, zones), zones(&change.after));
    let extra = if change.rollout == Rollout::Rotate { after } else { 0 };
    NodeCounts { before, after, extra, rollout: change.rollout, ceilings: [None; 2], noun: "instance group" }
}

pub(super) fn check(cluster: &ClusterPlan, machines: &Machines, quotas: &Quotas, name: &ClusterName) -> Vec<Violation> {
    let (node_costs, mut demands) = (NodeCosts { cluster, machines, quotas }, BTreeMap::<Metric, Demands>::new());
    for (position, change) in cluster.changes.iter().enumerate().filter(|(_, change)| creates_machines(change)) {
        let Some(nodes) = nodes(change) else { continue };
        let new = node_costs.costs(&change.after, Some(change));
        // If the old machine type could not be read, assume that it frees as much as the new one takes.
        let old = change
            .before
            .as_ref()
            .filter(|pool| machines.type_of(pool).is_some())
            .map(|pool| node_costs.costs(pool, None));
        let demand = Demand::new(position, change, &FORMAT, nodes).in_doubt(doubt(change));
        Demands::file(&mut demands, &demand, [old.as_ref().unwrap_or(&new), &new]);
        let one_each = ["INSTANCE_GROUPS", "INSTANCE_GROUP_MANAGERS"].map(|metric| (regional(metric), 1));
        Demands::file(
            &mut demands,
            &Demand::new(position, change, &FORMAT, groups(change)),
            [&one_each; 2].map(|it| &it[..]),
        );
    }
    let shares_cores = cluster.changes.iter().any(|it| machines.type_of(&it.after).is_some_and(|it| it.is_shared_cpu));
    let found = demands.into_iter().filter_map(|(metric, mut demands)| {
        let quota = read(&metric, quotas, name)?;
        if shares_cores && quota.unit == "vCPUs" {
            demands.doubt("A shared-core machine may count for less.");
        } else if matches!(&metric, Metric::Regional(name) if name.ends_with(L4)) {
            demands.doubt("Google may count L4 GPUs in a quota by family instead.");
        }
        demands.against_quota(&quota, &RULES)
    });
    found.collect()
}

fn read(metric: &Metric, quotas: &Quotas, cluster: &ClusterName) -> Option<Quota> {
    let region = cluster.region();
    let (name, (limit, used)) = match metric {
        Metric::Regional(name) => (format!("{name} in {region}"), quotas.region.as_ref()?.get(name)?),
        Metric::Global(name) => ((*name).to_owned(), quotas.project.as_ref()?.get(name)?),
        Metric::Family(family) => (
            format!("CPUS_PER_VM_FAMILY for {family} in {region}"),
            (quotas.families.as_ref()?.get(family, region)?, None),
        ),
    };
    let units = [("CPUS", "vCPUs"), ("GPUS", "GPUs"), ("_GB", "GB"), ("ADDRESSES", "addresses"), ("GROUP", "groups")];
    let unit = units.iter().find(|(mark, _)| name.contains(mark)).map_or("instances", |(_, unit)| unit);
    Some(Quota { name: name.escape_debug().to_string(), unit, limit, used })
}

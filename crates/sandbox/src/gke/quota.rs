//! Compute's quotas: what nodes take of them, and the three replies that show them.

use serde_json::{Value, json};

use super::catalog::Location;
use super::cluster::Cluster;
use super::container::Container;
use super::machines::{self, EPOCH, Machine};
use super::neighbours::{link, not_found};
use super::pool::Pool;
use super::refusal::{Refusal, Result};
use super::{PROJECT, PROJECT_NUMBER, demand};
use crate::fields::Fields;
use crate::limits::{self, GoogleLimits, Quota};
use crate::resource_totals::ResourceTotals;

const ALL_CPUS: &str = "CPUS_ALL_REGIONS";
const ALL_GPUS: &str = "GPUS_ALL_REGIONS";
/// Regions list this quota as unlimited, because local SSDs are now counted by machine family.
const LOCAL_SSD: &str = "LOCAL_SSD_TOTAL_GB";
const UNLIMITED: Quota = Quota { limit: i64::MAX.unsigned_abs(), used: 0 };

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Metric {
    Regional(String),
    /// `CPUS_PER_VM_FAMILY`, with the family in upper case.
    Family(String),
    Project(String),
}

impl Metric {
    fn named(name: &str) -> Self {
        let name = name.to_uppercase();
        if [ALL_CPUS, ALL_GPUS].contains(&&*name) { Self::Project(name) } else { Self::Regional(name) }
    }

    fn quota(&self, limits: &GoogleLimits) -> Option<Quota> {
        let found = match self {
            Self::Regional(name) | Self::Project(name) => limits::find(&limits.quotas, name),
            Self::Family(name) => limits::find(&limits.family_quotas, name),
        };
        found.map(|(_, quota)| *quota)
    }

    /// The CPU quota of a machine family. None for families that are limited only by GPU quota.
    fn for_cpus(family: &str) -> Option<Self> {
        match family {
            "e2" | "n1" | "f1" | "g1" => Some(Self::named("CPUS")),
            "n2" | "n2d" | "t2d" | "t2a" | "c2" | "c2d" | "c3" | "m1" | "m2" | "m3" => {
                Some(Self::named(&format!("{family}_CPUS")))
            }
            "a2" | "a3" | "a4" | "a4x" | "g2" | "g4" => None,
            _ => Some(Self::Family(family.to_uppercase())),
        }
    }
}

fn cost(pool: &Pool, nodes: u64, limits: &GoogleLimits) -> ResourceTotals<Metric> {
    let config = pool.settings.at("config");
    let machine = Machine::of(config.text("machineType"), limits);
    let is_preemptible = ["spot", "preemptible", "flexStart"].iter().any(|model| config.flag(model));
    // Until a project is granted a preemptible quota, such machines draw on the ordinary one.
    let granted = |name: &str| {
        let metric = Metric::named(&format!("PREEMPTIBLE_{name}"));
        (is_preemptible && metric.quota(limits).is_some_and(|quota| quota.limit > 0)).then_some(metric)
    };
    let mut each = vec![(Metric::named("INSTANCES"), 1)];
    if let Some(ordinary) = Metric::for_cpus(machines::family(config.text("machineType"))) {
        each.extend([granted("CPUS").unwrap_or(ordinary), Metric::named(ALL_CPUS)].map(|it| (it, machine.cpus.into())));
    }
    for (kind, count) in machine.gpus_with(config) {
        let name = format!("{}_GPUS", kind.replace("tesla-", "").replace('-', "_"));
        each.extend([granted(&name).unwrap_or(Metric::named(&name)), Metric::named(ALL_GPUS)].map(|it| (it, count)));
    }
    let disks = match config.text("diskType") {
        "pd-standard" => Some("DISKS_TOTAL_GB"),
        "pd-balanced" | "pd-ssd" => Some("SSD_TOTAL_GB"),
        "hyperdisk-balanced" => Some("HDB_TOTAL_GB"),
        _ => None,
    };
    each.extend(disks.map(|name| (Metric::named(name), config.number("diskSizeGb").max(0).unsigned_abs())));
    each.push((Metric::named("IN_USE_ADDRESSES"), (!pool.settings.flag("networkConfig.enablePrivateNodes")).into()));
    each.into_iter().map(|(metric, amount)| (metric, amount.saturating_mul(nodes))).collect()
}

fn groups(cluster: &Cluster) -> ResourceTotals<Metric> {
    let count = demand::provisioned(cluster).map(|pool| pool.groups.len() as u64).sum();
    ["INSTANCE_GROUPS", "INSTANCE_GROUP_MANAGERS"].into_iter().map(|name| (Metric::named(name), count)).collect()
}

fn current(cluster: &Cluster, limits: &GoogleLimits) -> ResourceTotals<Metric> {
    demand::current(cluster, |_, pool, nodes| cost(pool, nodes, limits)).plus(groups(cluster))
}

/// What the sandbox's clusters take of the project's quotas, and of those of `region`.
fn usage(container: &Container, region: Option<&str>, limits: &GoogleLimits) -> ResourceTotals<Metric> {
    let of_cluster = |cluster: &Cluster| {
        let is_here = region == Some(cluster.location.region());
        current(cluster, limits).into_iter().filter(move |(metric, _)| is_here || matches!(metric, Metric::Project(_)))
    };
    container.clusters().flat_map(of_cluster).collect()
}

pub(super) fn check(
    container: &Container,
    before: Option<&Cluster>,
    after: &Cluster,
    limits: &GoogleLimits,
) -> Result<()> {
    let own = usage(container, Some(after.location.region()), limits);
    let current = before.map(|before| current(before, limits)).unwrap_or_default();
    let peak = demand::peak(before, after, |_, pool, nodes| cost(pool, nodes, limits)).plus(groups(after));
    for (metric, more) in peak.growth(&current) {
        let Some(quota) = metric.quota(limits) else { continue };
        let (limit, free) = (quota.limit, quota.free(own.get(metric)));
        if more > free {
            let (scope, name) = match metric {
                Metric::Regional(name) => ("regional", name.as_str()),
                Metric::Family(_) => ("regional", "CPUS_PER_VM_FAMILY"),
                Metric::Project(name) => ("project", name.as_str()),
            };
            let short = more - free;
            let message = format!(
                "Insufficient {scope} quota to satisfy request: resource {name:?}: request requires '{more}.0' and is \
                 short '{short}.0'. project has a quota of '{limit}.0' with '{free}.0' available."
            );
            return Err(Refusal::new(403, message));
        }
    }
    Ok(())
}

/// The quotas of a region, or those of the project if `region` is None.
fn rows(container: &Container, region: Option<&str>, limits: &GoogleLimits) -> Vec<Value> {
    let own = usage(container, region, limits);
    let row = |name: &str, quota: Quota| {
        let usage = quota.usage(own.get(&Metric::named(name)));
        json!({"metric": name.to_uppercase(), "limit": quota.limit as f64, "usage": usage as f64})
    };
    let is_shown = |name: &str| matches!(Metric::named(name), Metric::Regional(_)) == region.is_some();
    let listed = limits.quotas.iter().filter(|(name, _)| is_shown(name));
    let mut rows: Vec<_> = listed.map(|(name, quota)| row(name, *quota)).collect();
    if !rows.is_empty() && is_shown(LOCAL_SSD) && Metric::named(LOCAL_SSD).quota(limits).is_none() {
        rows.push(row(LOCAL_SSD, UNLIMITED));
    }
    rows
}

pub(super) fn region(container: &Container, name: &str, limits: &GoogleLimits) -> Result<Value> {
    let path = format!("regions/{name}");
    let region = Location::parse(name).ok().filter(|location| !location.is_zone()).ok_or_else(|| not_found(&path))?;
    let zones: Value = region.default_zones().iter().rev().map(|zone| link(&format!("zones/{zone}"))).collect();
    Ok(json!({
        "kind": "compute#region", "id": machines::numeric_id(name), "creationTimestamp": EPOCH, "name": name,
        "description": name, "status": "UP", "zones": zones, "quotas": rows(container, Some(name), limits),
        "selfLink": link(&path), "supportsPzs": false,
    }))
}

/// `fields` picks among the top-level fields.
pub(super) fn project(container: &Container, fields: Option<&str>, limits: &GoogleLimits) -> Value {
    let view = [
        ("kind", json!("compute#project")),
        ("id", json!(PROJECT_NUMBER)),
        ("name", json!(PROJECT)),
        ("quotas", json!(rows(container, None, limits))),
        ("selfLink", json!(link("").trim_end_matches('/'))),
    ];
    let is_picked = |name| fields.is_none_or(|fields| fields.split([',', '(', '/']).any(|field| field.trim() == name));
    view.into_iter().filter(|(name, _)| is_picked(*name)).collect()
}

/// Service Usage's view of `CPUS_PER_VM_FAMILY`: buckets from the least specific to the most, and no usage.
pub(super) fn per_family(limits: &GoogleLimits) -> Value {
    const METRIC: &str = "compute.googleapis.com/cpus_per_vm_family";
    let bucket = |limit: String, dimensions: Value| {
        let mut bucket = json!({"effectiveLimit": limit, "defaultLimit": limit});
        bucket.put("dimensions", dimensions);
        bucket
    };
    let mut buckets = vec![bucket("-1".to_owned(), Value::Null)];
    for region in [None].into_iter().chain(Location::regions().map(Some)) {
        for (family, quota) in &limits.family_quotas {
            let mut dimensions = json!({"vm_family": family.to_uppercase()});
            dimensions.put("region", region.as_ref().map(Location::name));
            buckets.push(bucket(quota.limit.to_string(), dimensions));
        }
    }
    let service = format!("projects/{PROJECT_NUMBER}/services/compute.googleapis.com");
    let name = format!("{service}/consumerQuotaMetrics/{}", METRIC.replace('/', "%2F"));
    json!({
        "name": name, "displayName": "CPUs per VM family", "metric": METRIC, "unit": "1",
        "consumerQuotaLimits": [{
            "name": format!("{name}/limits/%2Fproject%2Fregion%2Fvm_family"), "metric": METRIC,
            "unit": "1/{project}/{region}/{vm_family}", "isPrecise": true, "quotaBuckets": buckets,
        }],
    })
}

//! How rotations and forecasts read and edit a GKE pool's document. No I/O.

use std::collections::BTreeSet;

use poolwright_model::{Json, Value, document};
use poolwright_pool::{Bounds, Condition, Dialect, Host, Relocation, Sizing, name_of};
use serde_json::json;

use super::shape::{describe, foresee};
use crate::api::{failure, items, pool_in};
use crate::name::{self, is_zone};
use crate::tables::DEFAULT_POOL;
use crate::{CLUSTER, POOL};

const ZONES: &str = "node_locations";

pub static DIALECT: Dialect = Dialect {
    node_labels: &["cloud.google.com/gke-nodepool"],
    marks: "config.resourceLabels",
    deletes_within_budgets: false,
    condition: |pool| match pool["status"].as_str() {
        _ if failure(pool).is_some() => Condition::Failed,
        Some("PROVISIONING" | "RECONCILING" | "STOPPING") => Condition::Busy,
        _ => Condition::Ready,
    },
    sizing: |pool| Sizing { nodes: zone_sizes(pool).max().unwrap_or_else(|| size(pool)), bounds: bounds(pool) },
    set_sizing,
    rename: |pool, name| document::set(pool, "name", name),
    longest_name: |_| 40,
    may_be_empty: |_| true,
    spares: |argument, pool| argument == "node_version" && name_of(pool) != DEFAULT_POOL,
    describe,
    foresee,
};

pub static POOL_HOST: Host =
    Host { spec: &POOL, dialect: &DIALECT, block: None, pools: |pool| vec![pool.clone()], relocation: None };

pub static CLUSTER_HOST: Host = Host {
    spec: &CLUSTER,
    dialect: &DIALECT,
    block: Some("node_pool"),
    pools: |cluster| items(&cluster["nodePools"]).to_vec(),
    relocation: Some(Relocation { argument: ZONES, apply: relocate }),
};

/// A cluster's `node_config`, as a declaration of its default pool.
pub static DEFAULT_POOL_HOST: Host = Host {
    spec: &CLUSTER,
    dialect: &DIALECT,
    block: Some("node_config"),
    pools: |cluster| {
        let mut pool = pool_in(cluster, DEFAULT_POOL).cloned().unwrap_or_else(|| json!({"name": DEFAULT_POOL}));
        document::set(&mut pool, "config", cluster["nodeConfig"].clone());
        vec![pool]
    },
    relocation: None,
};

/// The API writes some numbers as strings.
pub fn count(json: &Json) -> Option<u32> {
    json.as_u64().and_then(|number| number.try_into().ok()).or_else(|| json.as_str()?.parse().ok())
}

fn size(pool: &Json) -> u32 {
    count(&pool["@nodeCount"]).or(count(&pool["initialNodeCount"])).unwrap_or_default()
}

/// The nodes in each zone: as they were read, unless a plan has resized the pool since.
pub fn zone_sizes(pool: &Json) -> impl Iterator<Item = u32> {
    let read = Some(&pool["@zones"]).filter(|read| read["nodeCount"] == pool["@nodeCount"]);
    let zones = items(&pool["locations"]).iter().filter_map(Json::as_str);
    zones.map(move |zone| read.and_then(|read| count(&read["sizes"][zone])).unwrap_or_else(|| size(pool)))
}

pub fn bounds(pool: &Json) -> Option<Bounds> {
    let autoscaling = Some(&pool["autoscaling"]).filter(|autoscaling| autoscaling["enabled"] == true)?;
    let limit = |field: &str| count(&autoscaling[field]).unwrap_or_default();
    let is_total = limit("totalMaxNodeCount") > 0;
    let [min, max] = bound_fields(is_total).map(limit);
    Some(Bounds { min, max, is_total })
}

fn bound_fields(is_total: bool) -> [&'static str; 2] {
    if is_total { ["totalMinNodeCount", "totalMaxNodeCount"] } else { ["minNodeCount", "maxNodeCount"] }
}

/// The pool's autoscaling settings with other bounds.
pub fn autoscaling(pool: &Json, bounds: Option<Bounds>) -> Json {
    let Some(Bounds { min, max, is_total }) = bounds else { return json!({"enabled": false}) };
    let [least, most] = bound_fields(is_total);
    let mut autoscaling = json!({"enabled": true, least: min, most: max});
    document::set(&mut autoscaling, "locationPolicy", pool["autoscaling"]["locationPolicy"].clone());
    autoscaling
}

fn set_sizing(pool: &mut Json, Sizing { nodes, bounds }: Sizing) {
    let autoscaling = autoscaling(pool, bounds);
    document::set(pool, "autoscaling", autoscaling);
    document::set(pool, "@nodeCount", nodes);
    document::set(pool, "initialNodeCount", nodes);
    document::take(pool, "@zones");
}

/// Gives a pool the cluster's zones, which for a zonal cluster include its own.
fn relocate(pool: &mut Json, cluster: &Value) {
    let own = cluster.get("location").text().map(name::location).filter(|location| is_zone(location));
    let zones: BTreeSet<&str> = cluster.get(ZONES).strings().chain(own).collect();
    document::set(pool, "locations", Vec::from_iter(zones));
}

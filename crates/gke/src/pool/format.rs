//! How rotations, deletions and forecasts read and edit a GKE pool's document. No I/O.

use std::collections::BTreeSet;

use poolwright_model::{Json, Value, document, parse_go_duration};
use poolwright_pool::{
    Arguments, Bounds, BudgetAwareDelete, Condition, Limits, PoolFormat, PoolResource, Protection, Relocation, Size,
};
use serde_json::json;

use super::shape::{describe, foresee};
use crate::api::{failure, items, name_of, pool_in};
use crate::name::{self, is_zone};
use crate::tables::DEFAULT_POOL;
use crate::{CLUSTER, POOL};

const ZONES: &str = "node_locations";

pub static FORMAT: PoolFormat = PoolFormat {
    node_labels: &["cloud.google.com/gke-nodepool"],
    budget_aware_delete: BudgetAwareDelete::OnRequest,
    arguments: Arguments {
        name: "name",
        size: &["node_count"],
        disruptive: &["autoscaling", "labels", "max_pods_per_node", "node_count", ZONES, "taint"],
        is_reference: |name, value| name == "service_account" && value.as_str() != Some("default"),
        machine: "machine_type",
        node_block: Some("node_config"),
        upgrade_soak: |pool| {
            parse_go_duration(pool.at("upgrade_settings.blue_green_settings.node_pool_soak_duration").as_str()?)
        },
        protection: Some(Protection { argument: "deletion_policy", forbids: "PREVENT", allows: "DELETE" }),
        forced_upgrade: None,
    },
    name: |pool| Some(name_of(pool)).filter(|name| !name.is_empty()),
    size,
    bounds,
    condition: |pool| match pool["status"].as_str() {
        _ if failure(pool).is_some() => Condition::Failed,
        Some("RUNNING") => Condition::Ready,
        Some("PROVISIONING") => Condition::Creating,
        Some("RECONCILING") => Condition::Updating,
        Some("STOPPING") => Condition::Deleting,
        _ => Condition::Unknown,
    },
    // A new pool is marked with resource labels. Changing those recreates nodes, so one that runs gets node labels.
    mark: |pool, key| pool["config"]["resourceLabels"][key].as_str().or(pool["config"]["labels"][key].as_str()),
    limits: |pool| Limits {
        longest_name: 40,
        zones: items(&pool["locations"]).len().try_into().unwrap_or(u32::MAX),
        may_be_empty: true,
        grows_only_on_demand: pool["config"]["flexStart"] == true || pool["queuedProvisioning"]["enabled"] == true,
        is_labelled_late: false,
        unrotatable: None,
    },
    may_be_same_pool,
    set_name: |pool, name| document::set(pool, "name", name),
    set_size,
    set_bounds: |pool, bounds| document::set(pool, "autoscaling", autoscaling(&pool.clone(), bounds)),
    set_mark: |pool, key, value| {
        document::take(pool, &format!("config.labels.{key}"));
        document::set(pool, &format!("config.resourceLabels.{key}"), value);
    },
    describe,
    foresee,
    is_unaffected_by: |pool, argument| argument == "node_version" && name_of(pool) != DEFAULT_POOL,
    rotation_notes: |_, planned| {
        let note = "The temporary pool shares the range that `create_pod_range` made, which GKE may tie to the old pool. \
                    If the pool then cannot be deleted or created again, the rotation stops and the pods keep running.";
        Vec::from_iter(planned.at("network_config.create_pod_range").is_true().then_some(note))
    },
};

pub static POOL_RESOURCE: PoolResource =
    PoolResource { spec: &POOL, format: &FORMAT, block: None, pools: |pool| vec![pool.clone()], relocation: None };

pub static CLUSTER_RESOURCE: PoolResource = PoolResource {
    spec: &CLUSTER,
    format: &FORMAT,
    block: Some("node_pool"),
    pools: |cluster| items(&cluster["nodePools"]).to_vec(),
    relocation: Some(Relocation { argument: ZONES, apply: relocate }),
};

/// A cluster's `node_config`, as a declaration of its default pool.
pub static DEFAULT_POOL_RESOURCE: PoolResource = PoolResource {
    spec: &CLUSTER,
    format: &FORMAT,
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

/// As Compute gave it for each zone, unless a plan has resized the pool since. `None` if a zone could not be read.
pub fn size(pool: &Json) -> Option<Size> {
    let each = count(&pool["@nodeCount"]).or(count(&pool["initialNodeCount"])).unwrap_or_default();
    let read = Some(&pool["@zones"]).filter(|read| read.is_object() && read["nodeCount"] == pool["@nodeCount"]);
    if read.is_some_and(|read| read["sizes"].is_null()) {
        return None;
    }
    let zones = items(&pool["locations"]).iter().filter_map(Json::as_str);
    let sizes = zones.map(|zone| read.and_then(|read| count(&read["sizes"][zone])).unwrap_or(each));
    Some(Size { total: sizes.clone().reduce(u32::saturating_add)?, largest_zone: sizes.max()? })
}

/// Each pool gets instance groups with names of their own.
fn may_be_same_pool(earlier: &Json, later: &Json) -> bool {
    let [before, after] = [earlier, later].map(|pool| items(&pool["instanceGroupUrls"]));
    before.is_empty() || after.is_empty() || before.iter().any(|group| after.contains(group))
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

fn set_size(pool: &mut Json, nodes: u32) {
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

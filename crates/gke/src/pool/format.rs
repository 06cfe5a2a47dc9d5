//! How rotations, deletions and forecasts read and edit a GKE pool's document. No I/O.

use std::collections::BTreeSet;

use poolwright_model::{Json, Value, document, parse_go_duration};
use poolwright_pool::{
    Arguments, BudgetAwareDelete, Condition, Limits, PoolFormat, PoolResource, Protection, Relocation,
};
use serde_json::json;

use super::shape::{describe, describe_planned};
use super::size::{autoscaling, bounds, set_size, size};
use crate::json::{failure, items, known_name, name_of, pool_in};
use crate::name::{self, DEFAULT_POOL, is_zone};
use crate::tables::{CLUSTER, POOL};

const ZONES: &str = "node_locations";

pub(crate) static FORMAT: PoolFormat = PoolFormat {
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
    name: known_name,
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
    // A new pool is marked with resource labels. Changing those recreates nodes, so an existing pool is marked with
    // node labels.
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
    describe_planned,
    is_unaffected_by: |pool, argument| argument == "node_version" && name_of(pool) != DEFAULT_POOL,
    rotation_notes: |_, planned| {
        let note = "The temporary pool shares the range that `create_pod_range` made, which GKE may tie to the old \
                    pool. If the pool then cannot be deleted or created again, the rotation stops and the pods keep \
                    running.";
        Vec::from_iter(planned.at("network_config.create_pod_range").is_true().then_some(note))
    },
};

pub(crate) static POOL_RESOURCE: PoolResource =
    PoolResource { spec: &POOL, format: &FORMAT, block: None, pools: |pool| vec![pool.clone()], relocation: None };

pub(crate) static CLUSTER_RESOURCE: PoolResource = PoolResource {
    spec: &CLUSTER,
    format: &FORMAT,
    block: Some("node_pool"),
    pools: |cluster| items(&cluster["nodePools"]).to_vec(),
    relocation: Some(Relocation { argument: ZONES, apply: relocate }),
};

/// A cluster's `node_config`, as a declaration of its default pool.
pub(crate) static DEFAULT_POOL_RESOURCE: PoolResource = PoolResource {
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

/// A recreated pool gets new instance groups, so two reads with no group in common are of different pools.
fn may_be_same_pool(earlier: &Json, later: &Json) -> bool {
    let [before, after] = [earlier, later].map(|pool| items(&pool["instanceGroupUrls"]));
    before.is_empty() || after.is_empty() || before.iter().any(|group| after.contains(group))
}

/// Gives a pool the cluster's zones, which for a zonal cluster include its own.
fn relocate(pool: &mut Json, cluster: &Value) {
    let own = cluster.get("location").text().map(name::location).filter(|location| is_zone(location));
    let zones: BTreeSet<&str> = cluster.get(ZONES).strings().chain(own).collect();
    document::set(pool, "locations", Vec::from_iter(zones));
}

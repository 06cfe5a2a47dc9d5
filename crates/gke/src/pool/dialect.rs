//! How rotations and forecasts read and edit a GKE pool's document. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_forecast::{Pool, Shape};
use poolwright_model::{Effect, Json, Taint, Value, document};
use poolwright_pool::{Bounds, Condition, Dialect, Host, Relocation, Sizing, name_of};
use serde_json::json;

use crate::api::{failure, items, pool_in};
use crate::name::{self, is_zone};
use crate::tables::DEFAULT_POOL;
use crate::{CLUSTER, POOL, added};

const ZONES: &str = "node_locations";
const FAMILY: &str = "cloud.google.com/machine-family";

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
fn count(json: &Json) -> Option<u32> {
    json.as_u64().and_then(|number| number.try_into().ok()).or_else(|| json.as_str()?.parse().ok())
}

fn size(pool: &Json) -> u32 {
    count(&pool["@nodeCount"]).or(count(&pool["initialNodeCount"])).unwrap_or_default()
}

/// The nodes in each zone: as they were read, unless a plan has resized the pool since.
fn zone_sizes(pool: &Json) -> impl Iterator<Item = u32> {
    let read = Some(&pool["@zones"]).filter(|read| read["nodeCount"] == pool["@nodeCount"]);
    let zones = items(&pool["locations"]).iter().filter_map(Json::as_str);
    zones.map(move |zone| read.and_then(|read| count(&read["sizes"][zone])).unwrap_or_else(|| size(pool)))
}

fn bounds(pool: &Json) -> Option<Bounds> {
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

fn foresee(before: Option<&Json>, after: &Json) -> Pool {
    let (mut pool, old, new) = (describe(after), before.map_or(&Json::Null, |it| &it["config"]), &after["config"]);
    let coming = added::coming_taints(old, new);
    pool.shape.taints.retain(|taint| !taint.is_among(&coming));
    pool.shape.taints.extend(coming);
    if let Some(machine) = new["machineType"].as_str().filter(|machine| old["machineType"] != *machine) {
        let family = machine.split('-').next().filter(|family| *family != "custom").unwrap_or("n1");
        let architecture = if added::is_arm(machine) { "arm64" } else { "amd64" };
        pool.shape
            .labels
            .extend([(FAMILY, family), (added::ARCH, architecture)].map(|(key, it)| (key.into(), it.into())));
    }
    pool
}

fn describe(pool: &Json) -> Pool {
    let config = &pool["config"];
    let zones: Vec<String> = Value::from(&pool["locations"]).strings().map(str::to_owned).collect();
    let per_zone = |nodes: u32| nodes.saturating_mul(zones.len().max(1) as u32);
    let labels = config["labels"].as_object().into_iter().flatten();
    let mut labels: BTreeMap<_, _> =
        labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect();
    let accelerator = &config["accelerators"][0];
    let implied = [
        ("cloud.google.com/gke-spot", (config["spot"] == true).then_some("true")),
        ("cloud.google.com/gke-preemptible", (config["preemptible"] == true).then_some("true")),
        ("cloud.google.com/gke-accelerator", accelerator["acceleratorType"].as_str()),
    ];
    labels.extend(implied.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned()))));
    let sharers = count(&accelerator["gpuSharingConfig"]["maxSharedClientsPerGpu"]).unwrap_or(1);
    let gpus =
        count(&accelerator["acceleratorCount"]).map(|gpus| (added::GPU.to_owned(), gpus.saturating_mul(sharers)));
    Pool {
        name: name_of(pool).to_owned(),
        nodes: zone_sizes(pool).reduce(u32::saturating_add),
        max_nodes: bounds(pool).map(|bounds| if bounds.is_total { bounds.max } else { per_zone(bounds.max) }),
        shape: Shape {
            labels,
            taints: items(&config["taints"]).iter().filter_map(taint).collect(),
            machine: config["machineType"].as_str().map(str::to_owned),
            devices: gpus.into_iter().collect(),
            max_pods: count(&pool["maxPodsConstraint"]["maxPodsPerNode"]),
            zones,
        },
    }
}

fn taint(taint: &Json) -> Option<Taint> {
    let effect = match taint["effect"].as_str()? {
        "NO_SCHEDULE" => Effect::NoSchedule,
        "PREFER_NO_SCHEDULE" => Effect::PreferNoSchedule,
        "NO_EXECUTE" => Effect::NoExecute,
        _ => return None,
    };
    Some(Taint {
        key: taint["key"].as_str()?.into(),
        value: taint["value"].as_str().unwrap_or_default().into(),
        effect,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(machine: &str) -> Json {
        json!({"config": {"machineType": machine}})
    }

    #[test]
    fn new_hardware_brings_its_taints_and_labels() {
        let arm = foresee(Some(&pool("e2-medium")), &pool("t2a-standard-2")).shape;
        assert_eq!(arm.taints, ["kubernetes.io/arch=arm64:NoSchedule".parse().unwrap()]);
        assert_eq!([&arm.labels[added::ARCH], &arm.labels[FAMILY]], ["arm64", "t2a"]);
        assert_eq!(foresee(None, &pool("g2-standard-4")).shape.taints[0].key, added::GPU);
        assert_eq!(foresee(Some(&pool("g2-standard-4")), &pool("g2-standard-4")), describe(&pool("g2-standard-4")));
    }

    #[test]
    fn old_hardware_takes_its_taints_along_unless_they_are_configured() {
        let taints = json!([{"key": added::GPU, "effect": "NO_SCHEDULE"}, {"key": "team", "effect": "NO_SCHEDULE"}]);
        let left = |node_config: Json| {
            let mut after = json!({"machineType": "e2-medium", "taints": taints});
            added::shed_taints(&json!({"machineType": "g2-standard-4"}), &mut after, &Value::from(&node_config));
            after["taints"].take()
        };
        assert_eq!(left(json!({})), json!([taints[1]]));
        assert_eq!(left(json!({"taint": [{"key": added::GPU}]})), taints);
    }
}

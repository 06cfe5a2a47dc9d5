//! What a pool's Nodes look like, for the forecast.

use std::collections::BTreeMap;

use poolwright_forecast::{CloudLabel, Pool, Shape};
use poolwright_model::document::get;
use poolwright_model::{Json, Taint, Value};

use super::allocatable;
use super::size::{bounds, size};
use crate::added;
use crate::json::{count, items, known_name};

const FAMILY: &str = "cloud.google.com/machine-family";

pub(super) fn describe_planned(before: Option<&Json>, after: &Json) -> Pool {
    let (mut pool, old, new) = (describe(after), before.map_or(&Json::Null, |it| &it["config"]), &after["config"]);
    let coming = added::taints_gained(old, new);
    pool.shape.taints.retain(|taint| !taint.is_among(&coming));
    pool.shape.taints.extend(coming);
    if let (Some(room), Some(machine)) = (&mut pool.shape.allocatable, new["machineType"].as_str()) {
        allocatable::allow_for_disk_types(room, old["machineType"].as_str(), machine);
    }
    pool
}

pub(super) fn describe(pool: &Json) -> Pool {
    let config = &pool["config"];
    let zones: Vec<String> = Value::from(&pool["locations"]).strings().map(str::to_owned).collect();
    let per_zone = |nodes: u32| nodes.saturating_mul(zones.len().max(1) as u32);
    let labels = config["labels"].as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect();
    let accelerator = &config["accelerators"][0];
    let sharers = count(&accelerator["gpuSharingConfig"]["maxSharedClientsPerGpu"]).unwrap_or(1);
    let gpus =
        count(&accelerator["acceleratorCount"]).map(|gpus| (added::GPU.to_owned(), gpus.saturating_mul(sharers)));
    Pool {
        name: known_name(pool).map(str::to_owned),
        nodes: size(pool).map(|size| size.total),
        max_nodes: bounds(pool).map(|bounds| if bounds.is_total { bounds.max } else { per_zone(bounds.max) }),
        shape: Shape {
            labels,
            taints: items(&config["taints"]).iter().filter_map(Taint::from_cloud).collect(),
            machine: config["machineType"].as_str().map(str::to_owned),
            allocatable: allocatable::estimate(pool),
            reservations: allocatable::reservations(pool),
            devices: gpus.into_iter().collect(),
            max_pods: count(&pool["maxPodsConstraint"]["maxPodsPerNode"]),
            zones,
            cloud_labels: cloud_labels(pool),
            cloud_domains: &["cloud.google.com", "iam.gke.io", "sandbox.gke.io"],
            ..Shape::default()
        },
        ..Pool::default()
    }
}

fn cloud_labels(pool: &Json) -> BTreeMap<&'static str, CloudLabel> {
    let config = &pool["config"];
    let follows = |paths: &[&str]| CloudLabel::Follows(paths.iter().map(|it| get(config, it).to_string()).collect());
    let is_or_unknown = |value: Option<&str>| value.map_or(CloudLabel::Follows(String::new()), |it| Some(it).into());
    let true_if = |holds: bool| CloudLabel::from(holds.then_some("true"));
    let (is_spot, is_preemptible) = (config["spot"] == true, config["preemptible"] == true);
    let provisioning = match (is_spot, is_preemptible) {
        (true, _) => Some("spot").into(),
        (_, true) => Some("preemptible").into(),
        _ if config["flexStart"] == true => follows(&["flexStart"]),
        _ => Some("standard").into(),
    };
    let machine = config["machineType"].as_str();
    let family = machine.map(crate::machine::series).map(|series| if series == "custom" { "n1" } else { series });
    let architecture = is_or_unknown(machine.map(|machine| if added::is_arm(machine) { "arm64" } else { "amd64" }));
    let image = config["imageType"].as_str().map(str::to_lowercase);
    let distribution = image.as_deref().and_then(|image| image.split('_').next());
    let os = is_or_unknown(distribution.map(|name| if name == "windows" { "windows" } else { "linux" }));
    let distribution = match distribution {
        Some(name @ ("cos" | "ubuntu")) => Some(name).into(),
        _ => follows(&["imageType"]),
    };
    let accelerator = match config["accelerators"][0]["acceleratorType"].as_str() {
        None if added::has_gpus(config) => follows(&["machineType"]),
        named => named.into(),
    };
    let max_pods = count(&pool["maxPodsConstraint"]["maxPodsPerNode"]).map(|pods| pods.to_string());
    let metadata_server = config["workloadMetadataConfig"]["mode"].as_str();
    let metadata_server = metadata_server.map_or_else(|| follows(&[]), |mode| true_if(mode == "GKE_METADATA"));
    BTreeMap::from([
        ("beta.kubernetes.io/arch", architecture.clone()),
        ("beta.kubernetes.io/os", os.clone()),
        ("cloud.google.com/gke-accelerator", accelerator),
        ("cloud.google.com/gke-boot-disk", is_or_unknown(config["diskType"].as_str())),
        ("cloud.google.com/gke-confidential-nodes", follows(&["confidentialNodes"])),
        ("cloud.google.com/gke-container-runtime", follows(&[])),
        ("cloud.google.com/gke-cpu-scaling-level", follows(&["machineType"])),
        ("cloud.google.com/gke-ephemeral-storage-local-ssd", follows(&["ephemeralStorageLocalSsdConfig"])),
        ("cloud.google.com/gke-gpu-driver-version", follows(&["accelerators"])),
        ("cloud.google.com/gke-gpu-sharing-strategy", follows(&["accelerators"])),
        ("cloud.google.com/gke-local-nvme-ssd", follows(&["localNvmeSsdBlockConfig"])),
        ("cloud.google.com/gke-local-ssd", true_if(count(&config["localSsdCount"]).is_some_and(|disks| disks > 0))),
        ("cloud.google.com/gke-logging-variant", follows(&["loggingConfig"])),
        ("cloud.google.com/gke-max-pods-per-node", is_or_unknown(max_pods.as_deref())),
        ("cloud.google.com/gke-os-distribution", distribution),
        ("cloud.google.com/gke-preemptible", true_if(is_preemptible)),
        ("cloud.google.com/gke-provisioning", provisioning),
        ("cloud.google.com/gke-spot", true_if(is_spot)),
        (FAMILY, is_or_unknown(family)),
        ("iam.gke.io/gke-metadata-server-enabled", metadata_server),
        (added::ARCH, architecture),
        ("kubernetes.io/os", os),
        ("sandbox.gke.io/runtime", config["sandboxConfig"]["type"].as_str().map(str::to_lowercase).into()),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pool(machine: &str) -> Json {
        json!({"config": {"machineType": machine}})
    }

    #[test]
    fn new_hardware_brings_its_taints_and_labels() {
        let arm = describe_planned(Some(&pool("e2-medium")), &pool("t2a-standard-2")).shape;
        assert_eq!(arm.taints, ["kubernetes.io/arch=arm64:NoSchedule".parse().unwrap()]);
        assert_eq!(
            [added::ARCH, FAMILY].map(|key| arm.cloud_labels[key].clone()),
            ["arm64", "t2a"].map(|it| Some(it).into())
        );
        assert_eq!(describe_planned(None, &pool("g2-standard-4")).shape.taints[0].key, added::GPU);
        assert_eq!(
            describe_planned(Some(&pool("g2-standard-4")), &pool("g2-standard-4")),
            describe(&pool("g2-standard-4"))
        );
    }

    #[test]
    fn old_hardware_takes_its_taints_along_unless_they_are_configured() {
        let taints = json!([{"key": added::GPU, "effect": "NO_SCHEDULE"}, {"key": "team", "effect": "NO_SCHEDULE"}]);
        let left = |node_config: Json| {
            let mut after = json!({"machineType": "e2-medium", "taints": taints});
            added::remove_stale_taints(
                &json!({"machineType": "g2-standard-4"}),
                &mut after,
                &Value::from(&node_config),
            );
            after["taints"].take()
        };
        assert_eq!(left(json!({})), json!([taints[1]]));
        assert_eq!(left(json!({"taint": [{"key": added::GPU}]})), taints);
    }
}

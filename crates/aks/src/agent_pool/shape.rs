//! What a pool's Nodes look like, for the forecast.

use std::collections::BTreeMap;

use poolwright_forecast::{CloudLabel, Pool, Shape};
use poolwright_model::Json;

use super::profile::{self, is_spot, is_windows, number};
use super::vm_size::VmSize;
use crate::tables::pool::SPOT_KEY;

pub(super) fn describe(pool: &Json) -> Pool {
    let texts = |key: &str| pool[key].as_array().into_iter().flatten().filter_map(Json::as_str);
    let labels = pool["nodeLabels"].as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let implied = [
        Some(("kubernetes.io/os", os(pool))),
        Some(("kubernetes.azure.com/mode", if pool["mode"] == "User" { "user" } else { "system" })),
        is_spot(pool).then_some((SPOT_KEY, "spot")),
        is_spot(pool).then_some(("kubernetes.azure.com/priority", "spot")),
    ];
    let labels = labels.chain(implied.into_iter().flatten());
    let spot_taint = is_spot(pool).then(|| format!("{SPOT_KEY}=spot:NoSchedule"));
    let taints = texts("nodeTaints").filter(|taint| Some(*taint) != spot_taint.as_deref()).chain(spot_taint.as_deref());
    let zone = |zone| Some(format!("{}-{zone}", pool["@location"].as_str()?));
    Pool {
        name: profile::known_name(pool).map(str::to_owned),
        shape: Shape {
            labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
            taints: taints.filter_map(|taint| taint.parse().ok()).collect(),
            machine: pool["vmSize"].as_str().map(str::to_owned),
            allocatable: super::allocatable::estimate(pool),
            reservations: super::allocatable::reservations(pool),
            max_pods: number(&pool["maxPods"]),
            zones: texts("availabilityZones").filter_map(zone).collect(),
            cloud_labels: cloud_labels(pool),
            cloud_domains: &["kubernetes.azure.com"],
            ..Shape::default()
        },
        nodes: number(&pool["count"]),
        max_nodes: profile::bounds(pool).map(|bounds| bounds.max),
        ..Pool::default()
    }
}

pub(super) fn describe_planned(before: Option<&Json>, after: &Json) -> Pool {
    let has_zones = |pool: &Json| pool["availabilityZones"].get(0).is_some();
    let mut pool = describe(after);
    if before.is_some_and(has_zones) && !has_zones(after) {
        // What AKS writes in the zone label of a node that is in no zone.
        pool.shape.zones = vec!["0".to_owned()];
    }
    pool
}

fn os(pool: &Json) -> &'static str {
    if is_windows(pool) { "windows" } else { "linux" }
}

fn cloud_labels(pool: &Json) -> BTreeMap<&'static str, CloudLabel> {
    let follows = |keys: &[&str]| CloudLabel::Follows(keys.iter().map(|key| pool[key].to_string()).collect());
    let is_or_unknown = |value: Option<&str>| value.map_or(CloudLabel::Follows(String::new()), |it| Some(it).into());
    let size = pool["vmSize"].as_str().and_then(VmSize::parse);
    let architecture = is_or_unknown(size.as_ref().map(|size| if size.is_arm() { "arm64" } else { "amd64" }));
    let accelerator = match size {
        Some(size) if !size.is_gpu_family() => CloudLabel::Absent,
        _ => follows(&["vmSize"]),
    };
    // AKS may drop the version from this label, so its value is certain only for a SKU without a version.
    let os_sku = match pool["osSKU"].as_str() {
        Some(sku @ ("Ubuntu" | "AzureLinux")) => Some(sku).into(),
        _ => follows(&["osSKU"]),
    };
    let disk = pool["osDiskType"].as_str().map(str::to_lowercase);
    BTreeMap::from([
        ("accelerator", accelerator.clone()),
        ("beta.kubernetes.io/arch", architecture.clone()),
        ("beta.kubernetes.io/os", Some(os(pool)).into()),
        ("kubernetes.io/arch", architecture),
        ("kubernetes.azure.com/accelerator", accelerator),
        ("kubernetes.azure.com/cluster", follows(&[])),
        ("kubernetes.azure.com/fips_enabled", (pool["enableFIPS"] == true).then_some("true").into()),
        ("kubernetes.azure.com/network-subnet", follows(&["vnetSubnetID"])),
        ("kubernetes.azure.com/nodepool-type", follows(&["type"])),
        ("kubernetes.azure.com/os-sku", os_sku),
        ("kubernetes.azure.com/os-sku-requested", is_or_unknown(pool["osSKU"].as_str())),
        ("kubernetes.azure.com/ppg", follows(&["proximityPlacementGroupID"])),
        ("kubernetes.azure.com/priority", follows(&["scaleSetPriority"])),
        ("kubernetes.azure.com/role", follows(&[])),
        (SPOT_KEY, follows(&["scaleSetPriority"])),
        ("kubernetes.azure.com/sku-cpu", follows(&["vmSize"])),
        ("kubernetes.azure.com/sku-memory", follows(&["vmSize"])),
        ("kubernetes.azure.com/storageprofile", is_or_unknown(disk.as_deref())),
        ("kubernetes.azure.com/storagetier", follows(&["vmSize", "osDiskType"])),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pool_that_loses_its_zones_is_in_none_of_them() {
        let zonal = json!({"availabilityZones": ["1"], "@location": "westeurope"});
        assert_eq!(describe_planned(Some(&zonal), &zonal).shape.zones, ["westeurope-1"]);
        assert_eq!(describe_planned(Some(&zonal), &json!({})).shape.zones, ["0"]);
        assert!(describe_planned(Some(&json!({})), &json!({})).shape.zones.is_empty());
    }

    #[test]
    fn labels_follow_the_size_and_the_distribution() {
        let label = |pool: Json, key: &str| cloud_labels(&pool)[key].clone();
        assert_eq!(label(json!({"vmSize": "Standard_D4pds_v5"}), "kubernetes.io/arch"), Some("arm64").into());
        assert_eq!(label(json!({"vmSize": "Standard_NP10s"}), "kubernetes.io/arch"), Some("amd64").into());
        assert_eq!(label(json!({"vmSize": "Standard_D4s_v5"}), "kubernetes.azure.com/accelerator"), CloudLabel::Absent);
        assert_eq!(label(json!({"osSKU": "AzureLinux"}), "kubernetes.azure.com/os-sku"), Some("AzureLinux").into());
        assert!(matches!(label(json!({"osSKU": "Ubuntu2404"}), "kubernetes.azure.com/os-sku"), CloudLabel::Follows(_)));
    }
}

//! The Kubernetes Nodes that a cluster's pools stand for.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cluster::Cluster;
use super::pool::{Pool, series};
use super::{PROJECT, catalog};
use crate::fields::Fields;
use crate::plane::{ClusterShape, Drain, NodeShape, PoolShape, Taint};

pub(super) fn shape(cluster: &Cluster) -> ClusterShape {
    ClusterShape { id: cluster.id(), pools: cluster.pools.iter().map(|pool| pool_shape(pool, cluster)).collect() }
}

fn pool_shape(pool: &Pool, cluster: &Cluster) -> PoolShape {
    let view = pool.view(cluster);
    let status = view.text("status");
    let ignores_budgets = status == "STOPPING" && !view.flag("nodeDrainConfig.respectPdbDuringNodePoolDeletion");
    let mut nodes = Vec::new();
    for group in pool.groups.iter().filter(|_| !matches!(status, "STOPPING" | "ERROR")) {
        for index in 0..group.size {
            let name = format!("{}-{:02x}{index:02x}", group.base_name, pool.generation);
            nodes.push(NodeShape {
                labels: labels(pool, view.at("config"), cluster.location.region(), &group.zone),
                taints: view.items("config.taints").iter().map(taint).collect(),
                allocatable: allocatable(&view),
                version: view.text("version").to_owned(),
                provider_id: format!("gce://{PROJECT}/{}/{name}", group.zone),
                name,
            });
        }
    }
    PoolShape {
        name: pool.name().to_owned(),
        nodes,
        drain: if ignores_budgets { Drain::Delete } else { Drain::EvictThenDelete },
    }
}

fn labels(pool: &Pool, config: &Value, region: &str, zone: &str) -> BTreeMap<String, String> {
    let machine = config.text("machineType");
    let gpu = config.items("accelerators").first().map_or("", |gpu| gpu.text("acceleratorType"));
    let true_if = |field| if config.flag(field) { "true" } else { "" };
    let own = [
        ("cloud.google.com/gke-accelerator", gpu),
        ("cloud.google.com/gke-boot-disk", config.text("diskType")),
        ("cloud.google.com/gke-nodepool", pool.name()),
        ("cloud.google.com/gke-preemptible", true_if("preemptible")),
        ("cloud.google.com/gke-spot", true_if("spot")),
        ("cloud.google.com/machine-family", series(machine)),
        ("kubernetes.io/arch", if pool.is_arm() { "arm64" } else { "amd64" }),
        ("kubernetes.io/os", if pool.is_windows() { "windows" } else { "linux" }),
        ("node.kubernetes.io/instance-type", machine),
        ("topology.kubernetes.io/region", region),
        ("topology.kubernetes.io/zone", zone),
    ];
    let users = config.entries("labels").map(|(key, value)| (key, value.as_str().unwrap_or_default()));
    let own = own.into_iter().filter(|(_, value)| !value.is_empty());
    users.chain(own).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn taint(taint: &Value) -> Taint {
    let effect = match taint.text("effect") {
        "NO_EXECUTE" => "NoExecute",
        "PREFER_NO_SCHEDULE" => "PreferNoSchedule",
        _ => "NoSchedule",
    };
    Taint { key: taint.text("key").to_owned(), value: taint.text("value").to_owned(), effect: effect.to_owned() }
}

fn allocatable(pool: &Value) -> BTreeMap<String, String> {
    let (cpus, memory) = catalog::machine_size(pool.text("config.machineType"));
    let pods = pool.at("maxPodsConstraint.maxPodsPerNode").as_str().unwrap_or("110");
    let gpus = pool.items("config.accelerators").first().map(|gpu| gpu.number("acceleratorCount").to_string());
    [("cpu", cpus.to_string()), ("memory", format!("{memory}Mi")), ("pods", pods.to_owned())]
        .into_iter()
        .chain(gpus.map(|count| ("nvidia.com/gpu", count)))
        .map(|(resource, quantity)| (resource.to_owned(), quantity))
        .collect()
}

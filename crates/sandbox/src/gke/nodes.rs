//! Derives the Kubernetes Nodes of a cluster's pools.

use std::collections::BTreeMap;

use serde_json::Value;

use super::PROJECT;
use super::cluster::Cluster;
use super::container::Container;
use super::machines::Machine;
use super::pool::{Group, Pool, series};
use crate::fields::Fields;
use crate::limits::GoogleLimits;
use crate::plane::{Autoscaling, ClusterShape, DrainMode, NodeShape, PoolShape, Resize, Taint};

pub(super) fn shape(cluster: &Cluster, container: &Container, limits: &GoogleLimits) -> ClusterShape {
    let id = cluster.id();
    let pools = cluster.pools.iter().map(|pool| {
        let mut running = container.operations.iter().filter(|it| it.is_running() && it.progress.cluster == id);
        let has_operation = running.any(|it| it.target.pool.as_deref().is_none_or(|name| name == pool.name()));
        let mut shape = pool_shape(pool, cluster, has_operation, limits);
        if let Some(autoscaling) = &mut shape.autoscaling
            && !container.can_grow(cluster, pool.name(), limits)
        {
            autoscaling.addable.clear();
        }
        shape
    });
    ClusterShape { pools: pools.collect(), id }
}

fn pool_shape(pool: &Pool, cluster: &Cluster, has_operation: bool, limits: &GoogleLimits) -> PoolShape {
    let view = pool.view(cluster);
    let machine = Machine::of(view.text("config.machineType"), limits);
    let status = view.text("status");
    let ignores_budgets = status == "STOPPING" && !view.flag("nodeDrainConfig.respectPdbDuringNodePoolDeletion");
    let groups = if matches!(status, "STOPPING" | "ERROR") { &[] } else { pool.groups.as_slice() };
    let node = |group: &Group, index| {
        let name = node_name(group, pool.generation, index);
        NodeShape {
            labels: labels(pool, &view, machine.arm, cluster.location.region(), &group.zone),
            taints: view.items("config.taints").iter().map(taint).collect(),
            allocatable: allocatable(&view, &machine),
            version: view.text("version").to_owned(),
            provider_id: format!("gce://{PROJECT}/{}/{name}", group.zone),
            name,
        }
    };
    let nodes = groups.iter().flat_map(|group| group.instances.live(group.count()).map(|index| node(group, index)));
    let autoscaling = view.flag("autoscaling.enabled").then(|| {
        let (growing, shrinking) = resizable(groups, view.at("autoscaling"));
        let next = |group: &Group| Some(node(group, group.instances.upcoming(group.count()).next()?));
        let removable = shrinking.into_iter().flat_map(|group| {
            group.instances.live(group.count()).map(|index| node_name(group, pool.generation, index))
        });
        Autoscaling { addable: growing.into_iter().filter_map(next).collect(), removable: removable.collect() }
    });
    PoolShape {
        name: pool.name().to_owned(),
        nodes: nodes.collect(),
        drain: if ignores_budgets { DrainMode::Delete } else { DrainMode::EvictThenDelete },
        has_operation,
        autoscaling,
    }
}

/// The groups that may grow by one, smallest first, and those that may shrink by one.
/// A pool's bounds are either for each zone or for all zones together.
fn resizable<'a>(groups: &'a [Group], bounds: &Value) -> (Vec<&'a Group>, Vec<&'a Group>) {
    let total: i64 = groups.iter().map(|group| group.size).sum();
    let (min, max, is_total) = match bounds.number("totalMaxNodeCount") {
        0 => (bounds.number("minNodeCount"), bounds.number("maxNodeCount"), false),
        max => (bounds.number("totalMinNodeCount"), max, true),
    };
    let size = |group: &Group| if is_total { total } else { group.size };
    let mut growing: Vec<_> = groups.iter().filter(|group| size(group) < max).collect();
    growing.sort_by_key(|group| group.size);
    (growing, groups.iter().filter(|group| size(group) > min).collect())
}

/// Adds or removes a machine for the autoscaler. None if the Node is not one of this pool's.
pub(super) fn resize(pool: &mut Pool, resize: &Resize) -> Option<()> {
    let (Resize::Add(name) | Resize::Remove(name)) = resize;
    let (group, index) = pool.groups.iter_mut().find_map(|group| {
        let is_named = |index: &usize| node_name(group, pool.generation, *index) == *name;
        // One more than the group has, as the name may be that of its next machine.
        let index = group.instances.live(group.count() + 1).find(is_named)?;
        Some((group, index))
    })?;
    match resize {
        Resize::Add(_) => group.size += 1,
        Resize::Remove(_) => {
            group.instances.remove(index);
            group.size -= 1;
        }
    }
    Some(())
}

fn node_name(group: &Group, generation: u32, index: usize) -> String {
    format!("{}-{generation:02x}{index:02x}", group.base_name)
}

fn labels(pool: &Pool, view: &Value, is_arm: bool, region: &str, zone: &str) -> BTreeMap<String, String> {
    let config = view.at("config");
    let machine = config.text("machineType");
    let gpu = config.items("accelerators").first().map_or("", |gpu| gpu.text("acceleratorType"));
    let true_if = |field| if config.flag(field) { "true" } else { "" };
    let provisioning = ["spot", "preemptible"].into_iter().find(|model| config.flag(model)).unwrap_or("standard");
    // `COS_CONTAINERD` names the distribution and the runtime. The retired images with no suffix ran Docker.
    let image = config.text("imageType").to_lowercase();
    let (distribution, runtime) =
        image.strip_suffix("_containerd").map_or((&*image, "docker"), |os| (os, "containerd"));
    let own = [
        ("cloud.google.com/gke-accelerator", gpu),
        ("cloud.google.com/gke-boot-disk", config.text("diskType")),
        ("cloud.google.com/gke-container-runtime", runtime),
        ("cloud.google.com/gke-max-pods-per-node", max_pods(view)),
        ("cloud.google.com/gke-nodepool", pool.name()),
        ("cloud.google.com/gke-os-distribution", distribution),
        ("cloud.google.com/gke-preemptible", true_if("preemptible")),
        ("cloud.google.com/gke-provisioning", provisioning),
        ("cloud.google.com/gke-spot", true_if("spot")),
        ("cloud.google.com/machine-family", series(machine)),
        ("kubernetes.io/arch", if is_arm { "arm64" } else { "amd64" }),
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

fn max_pods(pool: &Value) -> &str {
    pool.at("maxPodsConstraint.maxPodsPerNode").as_str().unwrap_or("110")
}

fn allocatable(pool: &Value, machine: &Machine) -> BTreeMap<String, String> {
    let (cpus, memory) = (machine.cpus, machine.memory_mib);
    let gpus = machine.gpus_with(pool.at("config")).first().map(|(_, count)| count.to_string());
    [("cpu", cpus.to_string()), ("memory", format!("{memory}Mi")), ("pods", max_pods(pool).to_owned())]
        .into_iter()
        .chain(gpus.map(|count| ("nvidia.com/gpu", count)))
        .map(|(resource, quantity)| (resource.to_owned(), quantity))
        .collect()
}

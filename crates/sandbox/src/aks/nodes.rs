//! Derives the Kubernetes Nodes of a cluster's pools.

use std::collections::BTreeMap;

use super::cluster::Cluster;
use super::pool::{Machines, Pool, vm_sizes};
use super::sizes::MachineSize;
use super::{Azure, SUBSCRIPTION};
use crate::fields::Fields;
use crate::limits::AzureLimits;
use crate::plane::{Autoscaling, ClusterShape, DrainMode, NodeShape, PoolShape, Resize, Taint};

/// Reads `key[=value]:Effect`.
pub(super) fn parse_taint(text: &str) -> Option<Taint> {
    let (pair, effect) = text.split_once(':')?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let is_name = |name: &str| {
        name.len() <= 63
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.ends_with(|last: char| last.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let valid = is_name(key.split_once('/').map_or(key, |(_, name)| name))
        && (value.is_empty() || is_name(value))
        && ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
    valid.then(|| Taint { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() })
}

pub(super) fn shape(cluster: &Cluster, azure: &Azure, limits: &AzureLimits) -> ClusterShape {
    let pools = cluster.pools.iter().map(|pool| {
        let is_stopped = pool.properties.text("powerState.code") == "Stopped";
        let is_running = pool.machines == Machines::Running && !is_stopped;
        let sizes = if is_running { vm_sizes(&pool.properties) } else { Vec::new() };
        let machines = pool.instances.live(sizes.len()).zip(sizes);
        let nodes: Vec<_> = machines.map(|(index, vm_size)| node(cluster, pool, index, vm_size, limits)).collect();
        PoolShape {
            name: pool.name.clone(),
            drain: match pool.machines {
                Machines::Draining { honours_budgets: false } => DrainMode::Delete,
                _ if is_stopped => DrainMode::EvictThenDelete,
                _ => DrainMode::EvictOrFail,
            },
            has_operation: azure.operations.check_idle(&cluster.key(), Some(&pool.name)).is_err(),
            autoscaling: is_running.then(|| autoscaling(cluster, pool, &nodes, azure, limits)).flatten(),
            nodes,
        }
    });
    ClusterShape { id: cluster.key(), pools: pools.collect() }
}

fn autoscaling(
    cluster: &Cluster,
    pool: &Pool,
    nodes: &[NodeShape],
    azure: &Azure,
    limits: &AzureLimits,
) -> Option<Autoscaling> {
    let properties = &pool.properties;
    if !properties.flag("enableAutoScaling") || !properties.has("count") {
        return None;
    }
    let count = properties.number("count");
    let may_grow = count < properties.number("maxCount") && azure.can_grow(cluster, &pool.name, limits);
    let may_shrink = count > properties.number("minCount").max(pool.is_system().into());
    // Machines are spread over zones round-robin, so this many upcoming ones cover every zone.
    let upcoming = pool.instances.upcoming(nodes.len()).take(properties.items("availabilityZones").len().max(1));
    let addable =
        upcoming.filter(|_| may_grow).map(|index| node(cluster, pool, index, properties.text("vmSize"), limits));
    let removable = nodes.iter().filter(|_| may_shrink).map(|node| node.name.clone());
    Some(Autoscaling { addable: addable.collect(), removable: removable.collect() })
}

/// Adds or removes a machine for the autoscaler. None if the Node is not one of this pool's.
pub(super) fn resize(pool: &mut Pool, resize: &Resize) -> Option<()> {
    let (Resize::Add(name) | Resize::Remove(name)) = resize;
    let index = usize::from_str_radix(name.strip_prefix(&scale_set(pool))?, 16).ok()?;
    let count = vm_sizes(&pool.properties).len();
    let count = match resize {
        Resize::Add(_) => {
            pool.instances.skip_to(count, index);
            count + 1
        }
        Resize::Remove(_) => {
            pool.instances.remove(index);
            count.saturating_sub(1)
        }
    };
    pool.properties.put("count", count);
    pool.touch();
    Some(())
}

fn scale_set(pool: &Pool) -> String {
    format!("aks-{}-{}-vmss", pool.name, pool.scale_set)
}

fn node(cluster: &Cluster, pool: &Pool, index: usize, vm_size: &str, limits: &AzureLimits) -> NodeShape {
    let properties = &pool.properties;
    let size = MachineSize::of(vm_size, limits);
    let scale_set = scale_set(pool);
    let (region, node_group) = (cluster.body.text("location"), cluster.properties().text("nodeResourceGroup"));
    let zones = properties.texts("availabilityZones");
    let zone = zones.iter().cycle().nth(index).map_or("0".to_owned(), |zone| format!("{region}-{zone}"));
    let node_group_label: String = node_group
        .chars()
        .filter(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(*letter))
        .take(63)
        .collect();
    let own = [
        ("agentpool", pool.name.as_str()),
        ("kubernetes.azure.com/agentpool", &pool.name),
        ("kubernetes.azure.com/cluster", node_group_label.trim_matches(['-', '_', '.'])),
        ("kubernetes.azure.com/mode", &properties.text("mode").to_lowercase()),
        ("kubernetes.azure.com/os-sku", properties.text("osSKU")),
        ("kubernetes.io/arch", if size.arm { "arm64" } else { "amd64" }),
        ("kubernetes.io/os", &properties.text("osType").to_lowercase()),
        ("node.kubernetes.io/instance-type", vm_size),
        ("topology.kubernetes.io/region", region),
        ("topology.kubernetes.io/zone", &zone),
    ];
    let conditional = [
        (properties.flag("enableFIPS"), ("kubernetes.azure.com/fips_enabled", "true")),
        (properties.text("scaleSetPriority") == "Spot", ("kubernetes.azure.com/priority", "spot")),
        (properties.text("osDiskType") == "Managed", ("kubernetes.azure.com/storageprofile", "managed")),
    ];
    let own = own.into_iter().chain(conditional.into_iter().filter_map(|(applies, label)| applies.then_some(label)));
    let users = properties.entries("nodeLabels").map(|(key, value)| (key, value.as_str().unwrap_or_default()));
    NodeShape {
        name: format!("{scale_set}{index:06x}"),
        labels: users.chain(own).map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        taints: properties.texts("nodeTaints").iter().filter_map(|taint| parse_taint(taint)).collect(),
        allocatable: allocatable(&size, properties.number("maxPods").clamp(0, 250)),
        version: properties.text("currentOrchestratorVersion").to_owned(),
        provider_id: format!(
            "azure:///subscriptions/{SUBSCRIPTION}/resourceGroups/{}/providers/Microsoft.Compute/\
             virtualMachineScaleSets/{scale_set}/virtualMachines/{index}",
            node_group.to_lowercase()
        ),
    }
}

/// The machine's capacity, less what the kubelet reserves.
fn allocatable(size: &MachineSize, max_pods: i64) -> BTreeMap<String, String> {
    let reserved_millicpus = match size.cpus {
        ..=1 => 60,
        2 => 100,
        cpus => 100 + 10 * cpus,
    };
    let reserved_mib = (20 * max_pods + 50).min(size.memory_mib / 4) + 100;
    let mut allocatable = BTreeMap::from([
        ("cpu".to_owned(), format!("{}m", size.cpus * 1000 - reserved_millicpus)),
        ("memory".to_owned(), format!("{}Mi", size.memory_mib - reserved_mib)),
        ("pods".to_owned(), max_pods.to_string()),
    ]);
    allocatable.extend((size.gpus > 0).then(|| ("nvidia.com/gpu".to_owned(), size.gpus.to_string())));
    allocatable
}

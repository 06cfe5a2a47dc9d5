//! The Kubernetes Nodes that a cluster's pools stand for.

use std::collections::BTreeMap;

use super::SUBSCRIPTION;
use super::cluster::Cluster;
use super::operations::Operations;
use super::pool::{Machines, Pool, vm_sizes};
use crate::fields::Fields;
use crate::plane::{Autoscaling, ClusterShape, Drain, NodeShape, PoolShape, Resize, Taint};

/// What the name of a VM size implies. The sandbox has no catalogue.
pub(super) struct MachineSize {
    cpus: i64,
    memory_mib: i64,
    gpus: i64,
    arm: bool,
    pub local_disk_gb: i64,
}

impl MachineSize {
    /// Reads `Standard_D4pds_v5` as family `d`, 4 CPUs and the features `pds`.
    pub fn of(size: &str) -> Self {
        let size = size.to_lowercase();
        let model = size.split('_').nth(1).unwrap_or_default();
        let numbered = model.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let features = numbered.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let cpus = i64::from(numbered.strip_suffix(features).and_then(|cpus| cpus.parse::<u16>().ok()).unwrap_or(2));
        let mib_per_cpu = match model.chars().next() {
            Some('a' | 'f') => 2048,
            Some('e' | 'l' | 'm' | 'n') => 8192,
            _ => 4096,
        };
        Self {
            cpus,
            memory_mib: cpus * mib_per_cpu,
            gpus: i64::from(model.starts_with('n')),
            arm: features.contains('p'),
            local_disk_gb: if features.contains('d') { cpus * 75 / 2 } else { 0 },
        }
    }
}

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

pub(super) fn shape(cluster: &Cluster, operations: &Operations) -> ClusterShape {
    let pools = cluster.pools.iter().map(|pool| {
        let is_stopped = pool.properties.text("powerState.code") == "Stopped";
        let is_running = pool.machines == Machines::Running && !is_stopped;
        let sizes = if is_running { vm_sizes(&pool.properties) } else { Vec::new() };
        let machines = pool.instances.live(sizes.len()).zip(sizes);
        let nodes: Vec<_> = machines.map(|(index, vm_size)| node(cluster, pool, index, vm_size)).collect();
        PoolShape {
            name: pool.name.clone(),
            drain: match pool.machines {
                Machines::Draining { honours_budgets: false } => Drain::Delete,
                _ if is_stopped => Drain::EvictThenDelete,
                _ => Drain::EvictOrFail,
            },
            has_operation: operations.check_idle(&cluster.key(), Some(&pool.name)).is_err(),
            autoscaling: is_running.then(|| autoscaling(cluster, pool, &nodes)).flatten(),
            nodes,
        }
    });
    ClusterShape { id: cluster.key(), pools: pools.collect() }
}

fn autoscaling(cluster: &Cluster, pool: &Pool, nodes: &[NodeShape]) -> Option<Autoscaling> {
    let properties = &pool.properties;
    if !properties.flag("enableAutoScaling") || !properties.has("count") {
        return None;
    }
    let count = properties.number("count");
    let may_grow = count < properties.number("maxCount");
    let may_shrink = count > properties.number("minCount").max(pool.is_system().into());
    // Machines take the zones in turn, so this many upcoming ones offer every zone.
    let upcoming = pool.instances.upcoming(nodes.len()).take(properties.items("availabilityZones").len().max(1));
    let addable = upcoming.filter(|_| may_grow).map(|index| node(cluster, pool, index, properties.text("vmSize")));
    let removable = nodes.iter().filter(|_| may_shrink).map(|node| node.name.clone());
    Some(Autoscaling { addable: addable.collect(), removable: removable.collect() })
}

/// None if the Node's name is not one of this pool's.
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

fn node(cluster: &Cluster, pool: &Pool, index: usize, vm_size: &str) -> NodeShape {
    let properties = &pool.properties;
    let size = MachineSize::of(vm_size);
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

/// The machine, less what the kubelet reserves.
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

//! Estimates a new node's allocatable resources: its VM size, less what the kernel and AKS reserve.

use poolwright_forecast::{Allocatable, Reservations, Snapshot, Span};
use poolwright_model::{Json, Value, Version, document};
use poolwright_pool::MachineSize;

use super::profile::{is_windows, number};
use super::vm_size::VmSize;

/// The range that AKS allows. Its default depends on the cluster's network.
const MAX_PODS: Span = Span { least: 10, most: 250 };
const SMALLEST_OS_DISK_GIB: u64 = 30;

/// `None` if neither the catalogue nor the name gives the machine's size.
pub(crate) fn estimate(pool: &Json) -> Option<Allocatable> {
    let name = VmSize::parse(pool["vmSize"].as_str()?);
    let published = name.as_ref().and_then(VmSize::published);
    let size = MachineSize::grafted_in(pool).or(published)?;
    let cpus = name.as_ref().and_then(|name| name.active_cpus).map_or(size.cpus, |active| active.min(size.cpus));
    let gpus = match size.gpus.or(published.and_then(|size| size.gpus)) {
        Some(gpus) if gpus == 0 || pool["gpuInstanceProfile"].is_null() => Span::exactly(gpus.into()),
        None if name.as_ref().is_some_and(|name| !name.is_gpu_family()) => Span::exactly(0),
        _ => Span::UNKNOWN,
    };
    Some(Allocatable {
        machine_cpus: cpus,
        machine_memory_mib: size.memory_mib,
        millicpus: millicpus(cpus.into(), pool),
        memory_mib: seen_by_kernel(size.memory_mib).less(reserved_mib(size.memory_mib, pool)),
        ephemeral_storage_mib: ephemeral_storage_mib(pool),
        gpus,
        disk_driver: "disk.csi.azure.com",
        disks: disks(name.as_ref(), cpus, size.max_data_disks),
    })
}

pub(crate) fn reservations(pool: &Json) -> Reservations {
    let disk = (number(&pool["osDiskSizeGB"]), pool["kubeletDiskType"] == "Temporary");
    Reservations {
        cpu_and_memory: format!("{:?}", (is_windows(pool), number(&pool["maxPods"]), reserves_by_pods(pool))),
        storage: format!("{:?}", (is_windows(pool), disk)),
    }
}

/// Whether AKS reserves memory by `maxPods`, as it does from Kubernetes 1.29. `None` if the version is not known.
fn reserves_by_pods(pool: &Json) -> Option<bool> {
    crate::retry::POOL_VERSION.into_iter().find_map(|key| pool[key].as_str().and_then(is_by_pods))
}

fn is_by_pods(version: &str) -> Option<bool> {
    Version::parse(version).map(|version| (version.major(), version.minor()) >= (1, 29))
}

/// A pool that names no version gets the control plane's, which is no older than any node's.
pub(crate) fn inherit_version(pool: &mut Json, cluster: &Value, snapshot: &Snapshot) {
    if reserves_by_pods(pool).is_none() {
        let planned = ["kubernetes_version", "current_kubernetes_version"].map(|name| cluster.get(name).text());
        let at_least = || snapshot.kubelet_versions().find(|version| is_by_pods(version) == Some(true));
        document::set(pool, "orchestratorVersion", planned.into_iter().flatten().next().or_else(at_least));
    }
}

fn millicpus(cpus: u64, pool: &Json) -> Span {
    let reserved = match cpus {
        ..=2 => 20 + 40 * cpus,
        3 => 120,
        _ => 100 + 10 * cpus,
    };
    // Windows reserves more CPU, and the amount is not published.
    let more = if is_windows(pool) { 500 } else { 0 };
    Span::exactly(cpus * 1000).less(Span::between(reserved, reserved + more))
}

/// The memory left after the kernel's share, which is not published. The formula fits real nodes, and the margin allows
/// for other images and hardware.
fn seen_by_kernel(nominal_mib: u64) -> Span {
    Span::around(nominal_mib.saturating_sub(110 + nominal_mib / 58), 64 + nominal_mib / 50)
}

/// The memory that AKS reserves, including the eviction threshold.
fn reserved_mib(nominal_mib: u64, pool: &Json) -> Span {
    let tiers = [(0, 4, 25), (4, 8, 20), (8, 16, 10), (16, 128, 6), (128, u64::from(u32::MAX), 2)];
    let share = |(from, to, percent): (u64, u64, u64)| nominal_mib.min(to * 1024).saturating_sub(from * 1024) * percent;
    let by_size = tiers.into_iter().map(share).sum::<u64>() / 100 + 750;

    let pods = number(&pool["maxPods"]).map_or(MAX_PODS, |pods| Span::exactly(pods.into()));
    let [least, most] = [pods.least, pods.most].map(|pods| (20 * pods + 50).min(nominal_mib / 4) + 100);

    let linux = match reserves_by_pods(pool) {
        Some(true) => Span { least, most },
        Some(false) => Span::exactly(by_size),
        None => Span { least: least.min(by_size), most: most.max(by_size) },
    };
    // Windows keeps 2 GB more, and its kernel's share has not been measured.
    if is_windows(pool) { Span { least: linux.least + 1536, most: linux.most + 2560 } } else { linux }
}

/// The file system and the eviction threshold take less than a quarter of the disk.
fn ephemeral_storage_mib(pool: &Json) -> Span {
    match number(&pool["osDiskSizeGB"]).map(u64::from).filter(|gib| *gib > 0) {
        _ if pool["kubeletDiskType"] == "Temporary" || is_windows(pool) => Span::UNKNOWN,
        Some(gib) => Span::between(gib * 768, gib * 1024),
        None => Span::at_least(SMALLEST_OS_DISK_GIB * 768),
    }
}

fn disks(name: Option<&VmSize>, cpus: u32, listed: Option<u32>) -> Span {
    let count = match (listed, name) {
        (Some(listed), _) => Span::exactly(listed.into()),
        (None, Some(name)) if !name.is_gpu_family() => Span::between(2 * u64::from(cpus.min(8)), 64),
        (None, _) => Span::between(4, 64),
    };
    // A size without premium storage may attach none of the volumes, as a volume does not say whether it is premium.
    if name.is_some_and(VmSize::takes_premium_disks) { count } else { Span { least: 0, ..count } }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn room(version: Option<&str>, max_pods: Option<u32>) -> Allocatable {
        estimate(&json!({"vmSize": "Standard_D4s_v5", "orchestratorVersion": version, "maxPods": max_pods})).unwrap()
    }

    #[test]
    fn what_is_reserved_follows_the_version_and_the_pods() {
        let kernel = seen_by_kernel(16384);
        assert_eq!(room(None, None).millicpus, Span::exactly(3860));
        assert_eq!(room(Some("1.28.5"), Some(30)).memory_mib, kernel.less(Span::exactly(2662 + 750)));
        assert_eq!(room(Some("1.29"), Some(30)).memory_mib, kernel.less(Span::exactly(650 + 100)));
        assert_eq!(room(Some("1.33"), Some(250)).memory_mib, kernel.less(Span::exactly(4096 + 100)));
    }

    #[test]
    fn the_margin_spans_what_is_not_known() {
        let memory = |version, max_pods| room(version, max_pods).memory_mib;
        let (old, new) = (memory(Some("1.28"), Some(30)), memory(Some("1.33"), Some(30)));
        assert_eq!(memory(None, Some(30)), Span { least: old.least, most: new.most });
        let (few, many) = (memory(Some("1.33"), Some(10)), memory(Some("1.33"), Some(250)));
        assert_eq!(memory(Some("1.33"), None), Span { least: many.least, most: few.most });
    }

    #[test]
    fn only_settings_that_change_the_room_count_as_reserving() {
        let with = |key: &str, value: Json| {
            let mut pool = json!({"orchestratorVersion": "1.32", "maxPods": 30, "osDiskSizeGB": 128});
            pool[key] = value;
            reservations(&pool)
        };
        let plain = with("osType", "Linux".into());
        assert_eq!(with("orchestratorVersion", "1.33.1".into()), plain);
        for other in [with("maxPods", 250.into()), with("osType", "Windows".into())] {
            assert_ne!(other.cpu_and_memory, plain.cpu_and_memory);
        }
        assert_ne!(with("osDiskSizeGB", 30.into()).storage, plain.storage);
    }

    #[test]
    fn a_pool_without_a_version_takes_the_clusters() {
        let version = |mut pool: Json, cluster: Json, kubelet: &str| {
            let nodes = json!({"items": [{"metadata": {}, "status": {"nodeInfo": {"kubeletVersion": kubelet}}}]});
            let mut snapshot = Snapshot::default();
            snapshot.add_page(poolwright_forecast::Kind::Nodes, nodes.to_string().as_bytes()).unwrap();
            inherit_version(&mut pool, &Value::from(&cluster), &snapshot);
            pool["orchestratorVersion"].take()
        };
        let cluster = || json!({"kubernetes_version": "1.32"});
        assert_eq!(version(json!({}), cluster(), "v1.28.5"), "1.32");
        assert_eq!(version(json!({"orchestratorVersion": "1.28"}), cluster(), "v1.32.7"), "1.28");
        assert_eq!(version(json!({}), Json::Null, "v1.32.7"), "1.32.7");
        assert_eq!(version(json!({}), Json::Null, "v1.28.5"), Json::Null);
    }

    #[test]
    fn windows_has_less() {
        let windows = estimate(&json!({"vmSize": "Standard_D4s_v5", "osType": "Windows"})).unwrap();
        assert!(windows.memory_mib.most + 1500 < room(None, None).memory_mib.most);
    }

    #[test]
    fn the_catalogue_comes_before_the_name() {
        let listed = |name: &str, cpus, memory_mib| {
            let mut pool = json!({"vmSize": name});
            MachineSize { cpus, memory_mib, gpus: None, max_data_disks: Some(6) }.graft(&mut pool);
            estimate(&pool).unwrap()
        };
        assert_eq!(estimate(&json!({"vmSize": "Standard_M8ms"})), None);
        let unnamed = listed("Standard_M8ms", 8, 224_000);
        assert_eq!([unnamed.millicpus, unnamed.gpus, unnamed.disks], [7820, 0, 6].map(Span::exactly));
        assert_eq!(listed("Standard_D4s_v5", 2, 8192).millicpus, Span::exactly(1900));
        assert_eq!(listed("Standard_E32-8s_v5", 32, 262_144).millicpus, Span::exactly(7820));
        assert_eq!(listed("Standard_NG8ads_V620_v1", u32::MAX, u64::MAX).gpus, Span::UNKNOWN);
    }

    #[test]
    fn a_size_without_premium_storage_may_take_no_disk() {
        let disks = |name: &str| estimate(&json!({"vmSize": name})).unwrap().disks.least;
        assert_eq!(["Standard_D4s_v5", "Standard_DS2_v2", "Standard_D4_v5"].map(disks), [8, 4, 0]);
    }
}

//! Estimates a new node's allocatable resources: its machine type, less what the kernel and GKE reserve.

use poolwright_forecast::{Allocatable, Reservations, Snapshot, Span};
use poolwright_model::{Json, Value, Version, document};
use poolwright_pool::MachineSize;

use super::machine_type::{has_shared_cores, published};
use crate::json::count;
use crate::{added, machine};

/// What the kernel keeps in MiB, by a machine's memory in GiB.
const KERNEL: [(u64, u64); 9] =
    [(0, 0), (2, 78), (4, 177), (8, 247), (16, 388), (32, 669), (64, 1231), (128, 2259), (256, 4222)];
/// The range that GKE allows for a node's maximum pods. It stands in when the pool's value is unknown.
const MAX_PODS: Span = Span { least: 8, most: 256 };

/// `None` if neither Compute's list nor the type's name gives the machine's size, and for Windows, which reserves
/// different amounts.
pub(crate) fn estimate(pool: &Json) -> Option<Allocatable> {
    let config = &pool["config"];
    let name = config["machineType"].as_str().filter(|_| !is_windows(config))?;
    let size = MachineSize::grafted_in(pool).or_else(|| published(name))?;
    let pods = max_pods(pool).map_or(MAX_PODS, |pods| Span::exactly(pods.into()));
    let may_reserve_less = may_reserve_less(pool);

    let reserved = reserved_mib(size.memory_mib, config, may_reserve_less.then_some(pods.least));
    Some(Allocatable {
        machine_cpus: size.cpus,
        machine_memory_mib: size.memory_mib,
        millicpus: millicpus(name, size.cpus.into(), config, pods, may_reserve_less),
        memory_mib: seen_by_kernel(size.memory_mib, config).less(reserved),
        ephemeral_storage_mib: ephemeral_storage_mib(config),
        gpus: gpus(config, size.gpus.or_else(|| published(name)?.gpus)),
        disk_driver: "pd.csi.storage.gke.io",
        disks: disks(name, size.max_data_disks),
    })
}

pub(crate) fn reservations(pool: &Json) -> Reservations {
    let config = &pool["config"];
    let counts = [
        "advancedMachineFeatures.threadsPerCore",
        "linuxNodeConfig.hugepages.hugepageSize2m",
        "linuxNodeConfig.hugepages.hugepageSize1g",
    ];
    let counts = counts.map(|path| count(document::get(config, path)).unwrap_or(0));
    let switches = ["confidentialNodes", "gcfsConfig"].map(|key| config[key]["enabled"] == true);
    let system = (is_windows(config), config["sandboxConfig"]["type"].is_string());
    let disks = ["diskSizeGb", "ephemeralStorageLocalSsdConfig.localSsdCount", "ephemeralStorageConfig.localSsdCount"];
    let disks = disks.map(|path| count(document::get(config, path)).unwrap_or(0));
    Reservations {
        cpu_and_memory: format!("{:?}", (system, max_pods(pool), may_reserve_less(pool), counts, switches)),
        storage: format!("{:?}", (is_windows(config), disks)),
    }
}

/// Gives a pool the version and the most pods per node of its cluster, unless it has its own.
pub(crate) fn inherit_defaults(pool: &mut Json, cluster: &Value, snapshot: &Snapshot) {
    if pool["version"].as_str().is_none_or(str::is_empty) {
        document::set(pool, "version", cluster.get("master_version").text());
    }
    if max_pods(pool).is_none() {
        let of_all_nodes = || {
            let mut limits = snapshot.node_label_values("cloud.google.com/gke-max-pods-per-node");
            limits.next().filter(|first| limits.all(|other| other == *first))?.parse::<i64>().ok()
        };
        let default = cluster.get("default_max_pods_per_node").as_int().filter(|pods| *pods > 0);
        document::set(pool, "maxPodsConstraint.maxPodsPerNode", default.or_else(of_all_nodes));
    }
}

fn is_windows(config: &Json) -> bool {
    config["imageType"].as_str().is_some_and(|image| image.to_ascii_uppercase().starts_with("WINDOWS"))
}

fn max_pods(pool: &Json) -> Option<u32> {
    count(&pool["maxPodsConstraint"]["maxPodsPerNode"])
}

/// A release of GKE 1.37 is expected to reserve less. No real node has confirmed that, so from 1.37 on the estimate
/// spans both formulas.
fn may_reserve_less(pool: &Json) -> bool {
    let version = pool["version"].as_str().and_then(Version::parse);
    version.is_none_or(|version| (version.major(), version.minor()) >= (1, 37))
}

fn millicpus(name: &str, cpus: u64, config: &Json, pods: Span, may_reserve_less: bool) -> Span {
    let has_two_threads = !added::is_arm(name) && machine::series(name) != "t2d";
    let cpus = match count(&config["advancedMachineFeatures"]["threadsPerCore"]) {
        Some(1) if has_two_threads => Span::exactly(cpus.div_ceil(2)),
        // gVisor switches the second thread off on some processors.
        None if has_two_threads && config["sandboxConfig"]["type"].is_string() => Span::between(cpus.div_ceil(2), cpus),
        _ => Span::exactly(cpus),
    };
    let reserved = |cpus: u64, pods: u64| {
        let for_cores = match cpus {
            _ if has_shared_cores(name) => 1060,
            ..=1 => 60,
            2..=4 => 60 + 5 * cpus,
            _ => 70 + 5 * cpus / 2,
        };
        for_cores + if pods > 110 { 400 } else { 0 }
    };
    let cap = if may_reserve_less && !has_shared_cores(name) { 1000 } else { u64::MAX };
    Span {
        least: (cpus.least * 1000).saturating_sub(reserved(cpus.least, pods.most)),
        most: (cpus.most * 1000).saturating_sub(reserved(cpus.most, pods.least).min(cap)),
    }
}

/// The memory that the kernel leaves, in MiB. The margin allows for images and hardware that were not measured.
fn seen_by_kernel(nominal_mib: u64, config: &Json) -> Span {
    let above = KERNEL.partition_point(|(gib, _)| gib * 1024 < nominal_mib).clamp(1, KERNEL.len() - 1);
    let [(from, kept_at_from), (to, kept_at_to)] = [KERNEL[above - 1], KERNEL[above]];
    let beyond = nominal_mib.saturating_sub(from * 1024).saturating_mul(kept_at_to - kept_at_from);
    let kept = kept_at_from + beyond / ((to - from) * 1024);
    let for_encryption = if config["confidentialNodes"]["enabled"] == true { 1024 } else { 0 };
    Span::around(nominal_mib.saturating_sub(kept), 32 + nominal_mib / 70).less(Span::between(0, for_encryption))
}

/// The memory that GKE reserves, including the eviction threshold and huge pages. `pods` is the node's maximum, given
/// if the reservation may depend on it.
fn reserved_mib(nominal_mib: u64, config: &Json, pods: Option<u64>) -> Span {
    let tiers = [(0, 4, 25), (4, 8, 20), (8, 16, 10), (16, 128, 6), (128, u64::from(u32::MAX), 2)];
    let share = |(from, to, percent): (u64, u64, u64)| nominal_mib.min(to * 1000).saturating_sub(from * 1000) * percent;
    let by_size = (tiers.into_iter().map(share).sum::<u64>() / 100).max(255);
    let for_streaming = if config["gcfsConfig"]["enabled"] == true { by_size / 25 } else { 0 };
    let pages = |key: &str| u64::from(count(&config["linuxNodeConfig"]["hugepages"][key]).unwrap_or(0));
    let rest = 100 + for_streaming + 2 * pages("hugepageSize2m") + 1024 * pages("hugepageSize1g");
    Span::between(pods.map_or(by_size, |pods| by_size.min(15 * pods + 500)) + rest, by_size + rest)
}

/// GKE keeps up to half of the boot disk, and the image and the eviction threshold weigh most on a small one.
fn ephemeral_storage_mib(config: &Json) -> Span {
    let is_on_local_ssds = ["ephemeralStorageLocalSsdConfig", "ephemeralStorageConfig"]
        .into_iter()
        .any(|key| config[key].as_object().is_some_and(|settings| !settings.is_empty()));
    let gib = count(&config["diskSizeGb"]).filter(|gib| *gib > 0).map_or(100, u64::from);
    if is_on_local_ssds || config["machineType"].as_str().is_some_and(machine::has_local_ssds) {
        return Span::UNKNOWN;
    }
    Span::between(gib.saturating_sub(12) * 400, gib * 1024)
}

/// `built_in` is the number of GPUs that come with the machine type.
fn gpus(config: &Json, built_in: Option<u32>) -> Span {
    let accelerator = &config["accelerators"][0];
    let sharers = count(&accelerator["gpuSharingConfig"]["maxSharedClientsPerGpu"]).unwrap_or(1);
    match count(&accelerator["acceleratorCount"]).or(built_in) {
        Some(gpus) if accelerator["gpuPartitionSize"].as_str().is_none_or(str::is_empty) => {
            Span::exactly(u64::from(gpus) * u64::from(sharers))
        }
        None if !added::has_gpus(config) => Span::exactly(0),
        _ => Span::UNKNOWN,
    }
}

fn disks(name: &str, listed: Option<u32>) -> Span {
    match listed {
        // The boot disk may count against the listed limit.
        Some(listed) => Span::between(listed.saturating_sub(1).into(), listed.into()),
        None if machine::takes_only_hyperdisk(name) => Span::between(3, 128),
        None => Span::between(15, 128),
    }
}

/// A volume does not say whether it is a Hyperdisk, so one that suits the old machine may not attach to the new.
pub(crate) fn allow_for_disk_types(room: &mut Allocatable, before: Option<&str>, after: &str) {
    let is_only_hyperdisk = machine::takes_only_hyperdisk(after);
    let took_both = before.is_some_and(|before| matches!(machine::series(before), "c3" | "c3d"));
    let keeps_both = matches!(machine::series(after), "c3" | "c3d");
    if before.is_some_and(machine::takes_only_hyperdisk) != is_only_hyperdisk || (took_both && !keeps_both) {
        room.disks.least = 0;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn room(name: &str, edits: &[(&str, Json)]) -> Allocatable {
        let mut pool = json!({
            "version": "1.33.5-gke.1", "maxPodsConstraint": {"maxPodsPerNode": "110"}, "config": {"machineType": name},
        });
        edits.iter().for_each(|(path, value)| document::set(&mut pool, path, value.clone()));
        estimate(&pool).unwrap()
    }

    #[test]
    fn cpus_are_reserved_by_the_core() {
        let millicpus = |name, edits| room(name, edits).millicpus;
        let plain = ["e2-medium", "n1-standard-1", "e2-standard-4", "n2-standard-32"].map(|name| millicpus(name, &[]));
        assert_eq!(plain, [940, 940, 3920, 31850].map(Span::exactly));
        let dense = [("maxPodsConstraint.maxPodsPerNode", json!("200"))];
        assert_eq!(millicpus("e2-standard-4", &dense), Span::exactly(3520));
        let one_thread = [("config.advancedMachineFeatures.threadsPerCore", json!("1"))];
        assert_eq!(millicpus("n2-standard-8", &one_thread), Span::exactly(3920));
        assert_eq!(millicpus("t2d-standard-4", &one_thread), Span::exactly(3920));
    }

    #[test]
    fn the_margin_spans_what_is_not_known() {
        let (known, unknown) = (room("n2-standard-16", &[]), room("n2-standard-16", &[("version", Json::Null)]));
        assert_eq!(unknown.memory_mib, Span { most: known.memory_mib.most + 5572 - 2150, ..known.memory_mib });
        assert_eq!(room("e2-standard-4", &[("maxPodsConstraint", Json::Null)]).millicpus, Span::between(3520, 3920));
        assert_eq!(estimate(&json!({"config": {"machineType": "n2-standard-4", "imageType": "windows_ltsc"}})), None);
    }

    #[test]
    fn only_settings_that_change_the_room_count_as_reserving() {
        let with = |path: &str, value: &str| {
            let mut pool = json!({"version": "1.33.5-gke.1", "maxPodsConstraint": {"maxPodsPerNode": "110"}});
            document::set(&mut pool, path, value);
            reservations(&pool)
        };
        let plain = with("config.imageType", "COS_CONTAINERD");
        assert_eq!(with("version", "1.34.1-gke.1"), plain);
        for other in [with("maxPodsConstraint.maxPodsPerNode", "200"), with("config.imageType", "WINDOWS_LTSC")] {
            assert_ne!(other.cpu_and_memory, plain.cpu_and_memory);
        }
        assert_ne!(with("config.diskSizeGb", "30").storage, plain.storage);
    }

    #[test]
    fn a_pool_takes_the_clusters_defaults() {
        let inherited = |cluster: Json, live: &[&str]| {
            let node = |pods| json!({"metadata": {"labels": {"cloud.google.com/gke-max-pods-per-node": pods}}});
            let nodes = json!({"items": Vec::from_iter(live.iter().map(node))});
            let (mut pool, mut snapshot) = (json!({}), Snapshot::default());
            snapshot.add_page(poolwright_forecast::Kind::Nodes, nodes.to_string().as_bytes()).unwrap();
            inherit_defaults(&mut pool, &Value::from(&cluster), &snapshot);
            (max_pods(&pool), may_reserve_less(&pool))
        };
        let cluster = json!({"default_max_pods_per_node": 64, "master_version": "1.35.5-gke.1"});
        assert_eq!(inherited(cluster, &["110"]), (Some(64), false));
        assert_eq!(inherited(Json::Null, &["110", "110"]), (Some(110), true));
        assert_eq!(inherited(Json::Null, &["110", "200"]), (None, true));
    }

    #[test]
    fn huge_pages_come_out_of_the_memory() {
        let with_pages = room("n2-standard-4", &[("config.linuxNodeConfig.hugepages.hugepageSize1g", json!(2))]);
        assert_eq!(with_pages.memory_mib, room("n2-standard-4", &[]).memory_mib.less(Span::exactly(2048)));
    }

    #[test]
    fn gpus_come_with_the_type_or_are_attached() {
        let attached = |accelerator| room("n1-standard-4", &[("config.accelerators", json!([accelerator]))]).gpus;
        assert_eq!(["e2-medium", "g2-standard-24"].map(|name| room(name, &[]).gpus), [0, 2].map(Span::exactly));
        let shared = json!({"acceleratorCount": "2", "gpuSharingConfig": {"maxSharedClientsPerGpu": "3"}});
        assert_eq!(attached(shared), Span::exactly(6));
        assert_eq!(attached(json!({"acceleratorCount": "1", "gpuPartitionSize": "1g.5gb"})), Span::UNKNOWN);
    }

    #[test]
    fn the_catalogue_comes_before_the_name() {
        for name in ["m3-ultramem-32", "e2-standard-2"] {
            let mut pool = json!({"config": {"machineType": name}});
            MachineSize { cpus: 32, memory_mib: u64::MAX, gpus: None, max_data_disks: None }.graft(&mut pool);
            assert_eq!(estimate(&pool).unwrap().millicpus.most, 31850);
        }
    }

    #[test]
    fn a_volume_may_not_attach_across_disk_generations() {
        let least = |before, after| {
            let mut room = room(after, &[]);
            allow_for_disk_types(&mut room, Some(before), after);
            room.disks.least
        };
        assert_eq!([least("e2-medium", "n2-standard-4"), least("c4-standard-4", "n4-standard-4")], [15, 3]);
        assert_eq!([least("e2-medium", "n4-standard-4"), least("n4-standard-4", "e2-medium")], [0, 0]);
    }
}

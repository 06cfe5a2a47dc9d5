use serde_json::{Map, Value as Json, json};

use super::{Case, case};

fn numbered(count: usize, entry: impl Fn(usize) -> (String, String)) -> Json {
    (0..count).map(entry).map(|(key, value)| (key, Json::from(value))).collect::<Map<_, _>>().into()
}

fn taint(key: &str, effect: &str) -> Json {
    json!({"key": key, "value": "v", "effect": effect})
}

#[rustfmt::skip]
pub(super) fn standalone() -> Vec<Case> {
    let no_pools = json!({"master_version": "1.35.1-gke.1", "node_pool": []});
    vec![
        case("alpha-management", json!({"management.auto_repair": false}),
            json!({"management": {"auto_repair": false, "auto_upgrade": false}}))
            .within(json!({"enable_kubernetes_alpha": true})),
        case("pool-on-autopilot", json!({}), json!({})).within(json!({"enable_autopilot": true}))
            .mended_by_cluster(json!({"enable_autopilot": false})),
        case("windows-needs-linux", json!({"node_config.image_type": "WINDOWS_LTSC_CONTAINERD"}), json!({}))
            .within(no_pools.clone()).mended_by_cluster(json!({"node_pool": [{"name": "linux"}]})),
        case("sandbox-only-pool", json!({"node_config.sandbox_config.type": "GVISOR"}), json!({}))
            .within(no_pools).mended_by_cluster(json!({"node_pool": [{"name": "plain"}]})),
    ]
}

#[rustfmt::skip]
pub(super) fn any_pool() -> Vec<Case> {
    let at_1_33 = json!({"master_version": "1.33.2-gke.100"});
    let rollout = "upgrade_settings.blue_green_settings.standard_rollout_policy";
    vec![
        case("spot-queued", json!({"node_config.spot": true, "queued_provisioning.enabled": true}),
            json!({"node_config.spot": false})),
        case("compact-zones",
            json!({"placement_policy.type": "COMPACT", "node_locations": ["europe-west4-a", "europe-west4-b"]}),
            json!({"node_locations": ["europe-west4-a"]})),
        case("compact-blue-green",
            json!({"placement_policy.type": "COMPACT", "upgrade_settings.strategy": "BLUE_GREEN"}),
            json!({"upgrade_settings.strategy": "SURGE"})),
        case("pool-name-and-prefix", json!({"name_prefix": "p-"}), json!({"name": null})),
        case("pool-two-counts", json!({"initial_node_count": 1, "node_count": 2}), json!({"initial_node_count": 0})),
        case("pool-zones", json!({"node_locations": ["europe-west1-b"]}),
            json!({"node_locations": ["europe-west4-b"]})),
        case("pool-version-skew", json!({"version": "1.33.3"}), json!({"version": "1.33"})).within(at_1_33.clone()),
        case("pool-version-skew", json!({"version": "1.30"}), json!({"version": "1.31"})).within(at_1_33),
        case("scale-min-max", json!({"autoscaling": {"min_node_count": 4, "max_node_count": 3}}),
            json!({"autoscaling.min_node_count": 3})),
        case("scale-total-min-max", json!({"autoscaling": {"total_min_node_count": 4, "total_max_node_count": 3}}),
            json!({"autoscaling.total_min_node_count": 3})),
        case("scale-mixed", json!({"autoscaling": {"min_node_count": 1, "total_max_node_count": 3}}),
            json!({"autoscaling.min_node_count": 0})),
        case("scale-no-max", json!({"autoscaling.max_node_count": 0}), json!({"autoscaling.total_max_node_count": 1})),
        case("channel-management", json!({"management.auto_upgrade": false}), json!({}))
            .within(json!({"release_channel.channel": "REGULAR"}))
            .mended_by_cluster(json!({"release_channel.channel": "UNSPECIFIED"})),
        case("flex-repair", json!({"node_config.flex_start": true}), json!({"management.auto_repair": false})),
        case("surge-limit", json!({"upgrade_settings": {"max_surge": 15, "max_unavailable": 6}}),
            json!({"upgrade_settings.max_unavailable": 5})),
        case("surge-zero", json!({"upgrade_settings": {"max_surge": 0, "max_unavailable": 0}}),
            json!({"upgrade_settings.max_unavailable": 1})),
        case("surge-wrong-strategy", json!({"upgrade_settings": {"strategy": "BLUE_GREEN", "max_surge": 1}}),
            json!({"upgrade_settings.max_surge": 0})),
        case("blue-green-wrong-strategy",
            json!({"upgrade_settings.blue_green_settings.node_pool_soak_duration": "60s"}),
            json!({"upgrade_settings.strategy": "BLUE_GREEN"})),
        case("blue-green-batch", json!({"batch_percentage": 25}), json!({"batch_percentage": 1})).under(rollout),
        case("blue-green-batch", json!({"batch_percentage": 0.5, "batch_node_count": 1}),
            json!({"batch_percentage": null})).under(rollout),
        case("queued-reservation", json!({"queued_provisioning.enabled": true}),
            json!({"node_config.reservation_affinity.consume_reservation_type": "NO_RESERVATION"})),
        case("max-pods-routes", json!({"max_pods_per_node": 32}), json!({}))
            .within(json!({"networking_mode": "ROUTES"})).mended_by_cluster(json!({"networking_mode": "VPC_NATIVE"})),
        case("pod-range", json!({"network_config.pod_ipv4_cidr_block": "10.0.0.0/16"}),
            json!({"network_config.create_pod_range": true})),
    ]
}

#[rustfmt::skip]
pub(super) fn node_config() -> Vec<Case> {
    let labels = |count| numbered(count, |i| (format!("k{i:03}"), "v".repeat(60)));
    let tags = |count| numbered(count, |i| (format!("tagKeys/{i}"), format!("tagValues/{i}")));
    let gpus = |count: u8| json!([{"type": "nvidia-l4", "count": count}]);
    let registry = |host: Json,
        count| json!({"registry_hosts": [{"server": "r.example.com", "hosts": vec![host; count]}]});
    let kubelet = |code, broken, mend| case(code, broken, mend).under("kubelet_config");
    vec![
        case("taint-gpu", json!({"taint": [taint("nvidia.com/gpu", "NO_SCHEDULE")], "guest_accelerator": gpus(1)}),
            json!({"guest_accelerator": gpus(0)})),
        case("taint-gvisor", json!({"taint": [taint("sandbox.gke.io/runtime", "NO_SCHEDULE")]}),
            json!({"sandbox_config.type": "GVISOR"})),
        case("label-gvisor", json!({"labels": {"sandbox.gke.io/runtime": "gvisor"}}),
            json!({"sandbox_config.type": "GVISOR"})),
        case("label-syntax", json!({"labels": {"team": "a b"}}), json!({"labels": {"team": ""}})),
        case("label-total", json!({"labels": labels(17)}), json!({"labels": labels(16)})),
        case("label-reserved", json!({"labels": {"node-role.kubernetes.io/web": "a"}}),
            json!({"labels": {"node.kubernetes.io/web": "a"}})),
        case("label-gke-managed", json!({"labels": {"cloud.google.com/gke-nodepool": "a"}}),
            json!({"labels": {"cloud.google.com/compute-class": "a"}})),
        case("metadata-key", json!({"metadata": {"a.b": "c"}}), json!({"metadata": {"A_b-1": "c"}})),
        case("metadata-reserved", json!({"metadata": {"startup-script": "ls"}}),
            json!({"metadata": {"enable-oslogin": "true"}})),
        case("metadata-size", json!({"metadata": {"a": "x".repeat(32769)}}),
            json!({"metadata": {"a": "x".repeat(32768)}})),
        case("resource-label-syntax", json!({"resource_labels": {"team": "Shop"}}),
            json!({"resource_labels": {"équipe": "日本"}})),
        case("resource-label-count", json!({"resource_labels": labels(65)}), json!({"resource_labels": labels(64)})),
        case("tag-syntax", json!({"tags": ["web_1"]}), json!({"tags": ["web-1"]})),
        case("manager-tags", json!({"resource_manager_tags": tags(6)}), json!({"resource_manager_tags": tags(5)})),
        case("manager-tags", json!({"resource_manager_tags": {"tagKeys/1": "prod"}}),
            json!({"resource_manager_tags": {"shop/env": "prod"}})),

        case("machine-micro", json!({"machine_type": "f1-micro"}), json!({"machine_type": "e2-micro"})),
        case("gpu-machine",
            json!({"guest_accelerator": [{"type": "nvidia-tesla-t4", "count": 1}], "machine_type": "e2-standard-4"}),
            json!({"guest_accelerator": [{"type": "", "count": 0}]})),
        case("gpu-machine", json!({"guest_accelerator": [{"type": "nvidia-tesla-t4", "count": 1}]}),
            json!({"machine_type": "n1-standard-4"})),
        case("local-ssd-machine", json!({"machine_type": "e2-medium", "local_ssd_count": 1}),
            json!({"local_ssd_count": 0})),
        case("local-ssd-kinds", json!({"local_ssd_count": 1, "local_nvme_ssd_block_config.local_ssd_count": 1}),
            json!({"local_ssd_count": 0})),
        case("spot-reservation",
            json!({"spot": true, "reservation_affinity.consume_reservation_type": "SPECIFIC_RESERVATION"}),
            json!({"reservation_affinity.consume_reservation_type": "ANY_RESERVATION"})),
        case("spot-flex-start", json!({"spot": true, "flex_start": true}), json!({"spot": false})),
        case("shutdown-grace-spot", json!({"kubelet_config.shutdown_grace_period_seconds": 60}),
            json!({"preemptible": true})),
        case("shutdown-grace-order",
            json!({"kubelet_config.shutdown_grace_period_seconds": 60,
            "kubelet_config.shutdown_grace_period_critical_pods_seconds": 61}),
            json!({"kubelet_config.shutdown_grace_period_seconds": 61})),
        case("disk-size", json!({"disk_size_gb": 9}), json!({"disk_size_gb": 15})),
        case("disk-size", json!({"boot_disk.size_gb": 14}), json!({"boot_disk.size_gb": 15})),
        case("disk-mismatch", json!({"disk_size_gb": 50, "boot_disk.size_gb": 60}), json!({"disk_size_gb": 60})),
        case("disk-iops", json!({"disk_type": "pd-ssd", "boot_disk.provisioned_iops": 3000}),
            json!({"disk_type": "hyperdisk-balanced"})),
        case("disk-boot-type", json!({"disk_type": "hyperdisk-extreme"}), json!({"disk_type": "hyperdisk-balanced"})),
        case("disk-machine", json!({"disk_type": "pd-standard", "machine_type": "n4-standard-2"}),
            json!({"machine_type": "n2-standard-2"})),
        case("image-docker", json!({"image_type": "cos"}), json!({"image_type": "cos_containerd"})),
        case("sandbox-image", json!({"sandbox_config.type": "GVISOR", "image_type": "UBUNTU_CONTAINERD"}),
            json!({"image_type": null})),
        case("gcfs-image", json!({"gcfs_config.enabled": true, "image_type": "UBUNTU_CONTAINERD"}),
            json!({"gcfs_config.enabled": false})),
        case("secondary-disk-gcfs", json!({"secondary_boot_disks.disk_image": "cache"}),
            json!({"gcfs_config.enabled": true})),
        case("fast-socket-gvnic", json!({"fast_socket.enabled": true}), json!({"gvnic.enabled": true})),
        case("workload-metadata", json!({"workload_metadata_config.mode": "GKE_METADATA"}), json!({}))
            .within(json!({"name": "c"}))
            .mended_by_cluster(json!({"workload_identity_config.workload_pool": "shop.svc.id.goog"})),
        case("reservation-name", json!({"consume_reservation_type": "SPECIFIC_RESERVATION"}),
            json!({"values": ["mine"]})).under("reservation_affinity"),

        kubelet("kubelet-cfs-period", json!({"cpu_cfs_quota_period": "100us"}),
            json!({"cpu_cfs_quota_period": "1000us"})),
        kubelet("kubelet-log-size", json!({"container_log_max_size": "1Gi"}),
            json!({"container_log_max_size": "500Mi"})),
        kubelet("kubelet-gc-percent",
            json!({"image_gc_low_threshold_percent": 70, "image_gc_high_threshold_percent": 70}),
            json!({"image_gc_low_threshold_percent": 69})),
        kubelet("kubelet-gc-age", json!({"image_minimum_gc_age": "121s"}), json!({"image_minimum_gc_age": "2m0s"})),
        kubelet("kubelet-gc-age", json!({"image_maximum_gc_age": "1m"}), json!({"image_maximum_gc_age": "0s"})),
        kubelet("kubelet-sysctls", json!({"allowed_unsafe_sysctls": ["vm.*"]}),
            json!({"allowed_unsafe_sysctls": ["net.*"]})),
        kubelet("kubelet-eviction-soft", json!({"eviction_soft.imagefs_available": "14%"}),
            json!({"eviction_soft.imagefs_available": "15%"})),
        kubelet("kubelet-eviction-soft", json!({"eviction_soft.memory_available": "99Mi"}),
            json!({"eviction_soft.memory_available": "0.1Gi"})),
        kubelet("kubelet-eviction-reclaim", json!({"eviction_minimum_reclaim.pid_available": "11%"}),
            json!({"eviction_minimum_reclaim.pid_available": "10%"})),
        case("linux-sysctls", json!({"sysctls": {"net.core.somaxcon": "1"}}),
            json!({"sysctls": {"net.core.somaxconn": "1"}})).under("linux_node_config"),
        case("linux-cgroup-v1", json!({"cgroup_mode": "CGROUP_MODE_V1"}), json!({"cgroup_mode": "CGROUP_MODE_V2"}))
            .under("linux_node_config"),
        case("registry-count", registry(json!({"host": "a"}), 11), registry(json!({"host": "a"}), 10))
            .under("containerd_config"),
        case("registry-scheme", registry(json!({"host": "oci://a"}), 1), registry(json!({"host": "http://a"}), 1))
            .under("containerd_config"),
        case("registry-client-cert", json!({"host": "a", "client.key.gcp_secret_manager_secret_uri": "k"}),
            json!({"client.cert.gcp_secret_manager_secret_uri": "c"}))
            .under("containerd_config.registry_hosts.hosts"),
    ]
}

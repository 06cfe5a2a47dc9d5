use poolwright_model::testing::rule_cases::{Case, case};
use serde_json::json;

#[rustfmt::skip]
pub(super) fn standalone() -> Vec<Case> {
    vec![
        case("spot-max-surge", json!({"priority": "Spot", "upgrade_settings.max_surge": "1"}),
            json!({"upgrade_settings.max_surge": null})),
        case("spot-max-surge", json!({"priority": "Spot", "upgrade_settings.max_surge": "10%"}),
            json!({"priority": "Regular"})),
        case("spot-max-unavailable", json!({"priority": "Spot", "upgrade_settings.max_unavailable": "1"}),
            json!({"upgrade_settings.max_unavailable": "0"})),
        case("spot-system", json!({"priority": "Spot", "mode": "System"}), json!({"mode": "User"})),
        case("spot-price", json!({"priority": "Spot", "spot_max_price": 0.123456}), json!({"spot_max_price": 0.12345})),
        case("spot-price", json!({"priority": "Spot", "spot_max_price": -2}), json!({"spot_max_price": -1})),
        case("spot-only-arguments", json!({"spot_max_price": 0.5}), json!({"priority": "Spot"})),
        case("spot-only-arguments", json!({"eviction_policy": "Deallocate"}), json!({"priority": "Spot"})),
        case("eviction-policy-dropped", json!({"eviction_policy": "Delete"}), json!({"priority": "Spot"})),
        case("unavailable-system", json!({"mode": "System", "upgrade_settings.max_unavailable": "1"}),
            json!({"mode": "User"})),
        case("count-system", json!({"mode": "System", "node_count": 0}), json!({"node_count": 1})),
        case("count-system", json!({"mode": "System"}),
            json!({"node_count": 1}))
            .after(json!({"mode": "User", "node_count": 0})),
        case("count-system", json!({"mode": "System", "auto_scaling_enabled": true, "max_count": 3}),
            json!({"mode": "User"}))
            .after(json!({"mode": "User", "auto_scaling_enabled": true, "max_count": 3, "node_count": 0})),
        case("pod-subnet-mixed", json!({"pod_subnet_id": "/p"}),
            json!({}))
            .within(json!({"default_node_pool.name": "a"}))
            .mended_by_cluster(json!({"default_node_pool.pod_subnet_id": "/q"})),
        case("auto-provisioning-autoscaler", json!({"auto_scaling_enabled": true}),
            json!({}))
            .within(json!({"node_provisioning_profile.mode": "Auto"}))
            .mended_by_cluster(json!({"node_provisioning_profile.mode": "Manual"})),
        case("windows-2019-version", json!({"os_sku": "Windows2019", "orchestrator_version": "1.33"}),
            json!({"orchestrator_version": "1.32"})),
        case("system-min-count",
            json!({"mode": "System", "auto_scaling_enabled": true, "min_count": 0, "max_count": 3}),
            json!({"mode": "User"})),
        case("taint-system", json!({"mode": "System", "node_taints": ["a=b:NoSchedule"]}),
            json!({"node_taints": ["a=b:PreferNoSchedule", "CriticalAddonsOnly=true:NoExecute"]})),
        case("taint-system", json!({"mode": "System", "node_taints": ["a:NoExecute"]}), json!({"mode": "User"}))
            .after(json!({"mode": "User", "node_taints": ["a:NoExecute"]})),
        case("label-azure-prefix", json!({"node_labels": {"kubernetes.azure.com/scalesetpriority": "spot"}}),
            json!({"priority": "Spot"})),
        case("system-last", json!({"mode": "User"}), json!({}))
            .after(json!({"mode": "System"}))
            .within(json!({"@pool_modes": {"work": "System", "b": "User"}}))
            .mended_by_cluster(json!({"@pool_modes": {"work": "System", "b": "System"}})),
        case("pool-limit", json!({}), json!({"name": "p0"}))
            .within(json!({"@pool_modes":
                (0..100).map(|index| (format!("p{index}"), "User")).collect::<serde_json::Value>()})),
        case("pool-basic-lb", json!({}), json!({}))
            .within(json!({"network_profile.load_balancer_sku": "basic"}))
            .mended_by_cluster(json!({"network_profile.load_balancer_sku": "standard"})),
        case("subnet-same-vnet", json!({"vnet_subnet_id": "/b/subnets/x"}), json!({"vnet_subnet_id": "/A/subnets/x"}))
            .within(json!({"default_node_pool.vnet_subnet_id": "/a/subnets/y"})),
        case("version-above-plane", json!({"orchestrator_version": "1.32.8"}), json!({"orchestrator_version": "1.32"}))
            .within(json!({"kubernetes_version": "1.32", "current_kubernetes_version": "1.32.7"})),
        case("version-above-plane", json!({"orchestrator_version": "1.34"}), json!({"orchestrator_version": "1.33"}))
            .after(json!({"orchestrator_version": "1.32"}))
            .within(json!({"kubernetes_version": "1.32"})),
        case("pool-name-windows", json!({"os_type": "Windows", "name": "windows"}), json!({"name": "window"})),
        case("rotation-name-windows", json!({"os_type": "Windows", "temporary_name_for_rotation": "wintemp"}),
            json!({"os_type": "Linux"})),
        case("system-linux", json!({"os_type": "Windows", "mode": "System"}), json!({"mode": "User"})),
        case("os-sku-type", json!({"os_sku": "Windows2022"}), json!({"os_type": "Windows"})),
        case("windows-kubenet", json!({"os_type": "Windows"}), json!({}))
            .within(json!({"network_profile.network_plugin": "kubenet"}))
            .mended_by_cluster(json!({"network_profile.network_plugin": "azure"})),
        case("windows-cilium", json!({"os_type": "Windows"}), json!({}))
            .within(json!({"network_profile.network_data_plane": "cilium"}))
            .mended_by_cluster(json!({"network_profile.network_data_plane": "azure"})),
        case("windows-linux-config", json!({"os_type": "Windows", "linux_os_config.swap_file_size_mb": 1}),
            json!({"os_type": "Linux"})),
        case("windows-kubelet-config", json!({"os_type": "Windows", "kubelet_config.pod_max_pid": 9}),
            json!({"kubelet_config": {"container_log_max_files": 9}})),
        case("windows-outbound-nat", json!({"os_type": "Windows", "windows_profile.outbound_nat_enabled": false}),
            json!({}))
            .within(json!({"network_profile.outbound_type": "loadBalancer"}))
            .mended_by_cluster(json!({"network_profile.outbound_type": "managedNATGateway"})),
    ]
}

#[rustfmt::skip]
pub(super) fn any_pool() -> Vec<Case> {
    vec![
        case("surge-and-unavailable",
            json!({"upgrade_settings.max_surge": "1", "upgrade_settings.max_unavailable": "5%"}),
            json!({"upgrade_settings.max_surge": "0"})),
        case("surge-both-zero", json!({"upgrade_settings.max_surge": "0%"}),
            json!({"upgrade_settings.max_unavailable": "1"})),
        case("rotation-same-name", json!({"temporary_name_for_rotation": "work"}),
            json!({"temporary_name_for_rotation": "work2"})),
        case("autoscale-needs-range", json!({"auto_scaling_enabled": true, "min_count": 1}), json!({"max_count": 1})),
        case("autoscale-order", json!({"auto_scaling_enabled": true, "min_count": 4, "max_count": 3}),
            json!({"min_count": 3})),
        case("autoscale-off-range", json!({"min_count": 1, "max_count": 3}), json!({"auto_scaling_enabled": true})),
        case("autoscale-off-range", json!({"auto_scaling_enabled": false, "max_count": 3}), json!({"max_count": 0})),
        case("autoscale-count-create", json!({"auto_scaling_enabled": true, "node_count": 4, "max_count": 3}),
            json!({"node_count": 3})),
        case("max-pods-capacity", json!({"max_pods": 10, "node_count": 2}), json!({"node_count": 3})),
        case("label-kubernetes-io", json!({"node_labels": {"node-role.kubernetes.io/a": "b"}}),
            json!({"node_labels": {"node.kubernetes.io/a": "b", "mykubernetes.io/a": "b"}})),
        case("label-azure-prefix", json!({"node_labels": {"kubernetes.azure.com/a": "b"}}),
            json!({"node_labels": {"my.azure.com/a": "b"}})),
        case("label-agentpool", json!({"node_labels": {"agentpool": "other"}}),
            json!({"node_labels": {"agentpool": "work"}})),
        case("ephemeral-sku", json!({"os_disk_type": "Ephemeral", "vm_size": "Standard_D4s_v5"}),
            json!({"vm_size": "Standard_D4ds_v5"})),
        case("ephemeral-sku", json!({"os_disk_type": "Ephemeral", "vm_size": "Standard_E8as_v5"}),
            json!({"vm_size": "Standard_E8s_v3"})),
        case("ephemeral-sku", json!({"os_disk_type": "Ephemeral", "vm_size": "Standard_D4s_v4"}),
            json!({"vm_size": "Standard_D4as_v4"})),
        case("pool-name-reserved", json!({"name": "aksmanagedap"}), json!({"name": "aksmanaged"})),
        case("drain-timeout-short", json!({"upgrade_settings.drain_timeout_in_minutes": 4}),
            json!({"upgrade_settings.drain_timeout_in_minutes": 0})),
        case("drain-timeout-unset", json!({"upgrade_settings.drain_timeout_in_minutes": 0}),
            json!({"upgrade_settings.drain_timeout_in_minutes": 30}))
            .after(json!({"upgrade_settings.drain_timeout_in_minutes": 20})),
        case("kata-os-sku", json!({"workload_runtime": "KataVmIsolation"}), json!({"os_sku": "AzureLinux"})),
        case("kata-fips", json!({"workload_runtime": "KataVmIsolation", "fips_enabled": true}),
            json!({"fips_enabled": false})),
        case("ephemeral-deallocate", json!({"os_disk_type": "Ephemeral", "scale_down_mode": "Deallocate"}),
            json!({"os_disk_type": "Managed"})),
        case("os-sku-2404-fips", json!({"os_sku": "Ubuntu2404", "fips_enabled": true}),
            json!({"os_sku": "Ubuntu2204"})),
        case("gpu-instance-size", json!({"gpu_instance": "MIG1g", "vm_size": "Standard_NC6s_v3"}),
            json!({"vm_size": "Standard_ND96asr_v4"})),
        case("image-gc-order", json!({"kubelet_config.image_gc_low_threshold": 86}),
            json!({"kubelet_config.image_gc_high_threshold": 86})),
        case("sysctl-port-range", json!({"linux_os_config.sysctl_config.net_ipv4_ip_local_port_range_max": 40000}),
            json!({"linux_os_config.sysctl_config.net_ipv4_ip_local_port_range_min": 2000})),
        case("public-ip-prefix", json!({"node_public_ip_prefix_id": "/p"}), json!({"node_public_ip_enabled": true})),
        case("ppg-zones", json!({"proximity_placement_group_id": "/p", "zones": ["1", "2"]}), json!({"zones": ["1"]})),
        case("ultra-ssd-zones", json!({"ultra_ssd_enabled": true}), json!({"zones": ["1"]})),
        case("reservation-identity", json!({"host_group_id": "/h"}), json!({}))
            .within(json!({"identity.type": "SystemAssigned"}))
            .mended_by_cluster(json!({"identity.type": "UserAssigned"})),
        case("version-skew", json!({"orchestrator_version": "1.28"}), json!({"orchestrator_version": "1.29"}))
            .within(json!({"kubernetes_version": "1.32"})),
        case("version-downgrade", json!({"orchestrator_version": "1.32.6"}), json!({"orchestrator_version": "1.32"}))
            .after(json!({"orchestrator_version": "1.32.7"})),
        case("surge-over-1000",
            json!({"orchestrator_version": "1.33", "node_count": 910, "upgrade_settings.max_surge": "10%"}),
            json!({"node_count": 909}))
            .after(json!({"orchestrator_version": "1.32"})),
        case("os-sku-2404-version", json!({"os_sku": "Ubuntu2404", "orchestrator_version": "1.31"}),
            json!({"orchestrator_version": "1.32"})),
    ]
}

use serde_json::{Value as Json, json};

use super::{Case, case};

fn networks(ranges: impl IntoIterator<Item = String>) -> Json {
    let blocks: Vec<_> = ranges.into_iter().map(|range| json!({"cidr_block": range})).collect();
    json!({"master_authorized_networks_config.cidr_blocks": blocks})
}

fn exclusions(count: usize, end: &str, scope: &str) -> Json {
    let exclusion = |i| {
        json!({"exclusion_name": format!("e{i}"), "start_time": "2030-01-01T00:00:00Z", "end_time": end,
               "exclusion_options.scope": scope})
    };
    json!({"maintenance_exclusion": (0..count).map(exclusion).collect::<Vec<_>>()})
}

#[rustfmt::skip]
pub(super) fn cases() -> Vec<Case> {
    let identity = json!({"workload_identity_config.workload_pool": "shop.svc.id.goog"});
    let one_network = |range: &str| networks([range.to_owned()]);
    let many_networks = |count| networks((0..count).map(|i| format!("10.{i}.0.0/16")));
    let window = |end| json!({"recurring_window": {"start_time": "2030-01-01T22:00:00Z", "end_time": end,
        "recurrence": "FREQ=DAILY"}});
    let policy = |code, broken, mend| case(code, broken, mend).under("maintenance_policy");
    vec![
        case("cluster-location", json!({"location": "West Europe"}), json!({"location": "europe-west4-a"})),
        case("cluster-location", json!({"location": "zones/a"}),
            json!({"location": "projects/my-shop/zones/europe-west4-a"})),
        case("cluster-no-nodes", json!({"initial_node_count": 0, "remove_default_node_pool": true}),
            json!({"initial_node_count": 1})),
        case("cluster-pool-and-config", json!({"node_pool.name": "p"}), json!({"initial_node_count": null})),
        case("cluster-own-zone", json!({"location": "europe-west4-a", "node_locations": ["europe-west4-a"]}),
            json!({"location": "europe-west4"})),
        case("cluster-zones", json!({"node_locations": ["europe-west40-a"]}),
            json!({"node_locations": ["europe-west4-a"]})),
        case("cluster-node-version", json!({"node_version": "1.33.2-gke.1", "min_master_version": "1.34.1-gke.1"}),
            json!({"min_master_version": "1.33.2-gke.2"})),
        case("cluster-node-version-removed", json!({"node_version": "1.33", "remove_default_node_pool": true}),
            json!({"remove_default_node_pool": false})),
        case("sandbox-default-pool", json!({"sandbox_config.type": "GVISOR"}), json!({"sandbox_config": []}))
            .under("node_config"),
        case("autopilot-zonal", json!({"enable_autopilot": true, "location": "europe-west4-a"}),
            json!({"location": "europe-west4"})),
        case("autopilot-standard-only", json!({"enable_autopilot": true, "remove_default_node_pool": true}),
            json!({"remove_default_node_pool": false})),
        case("autopilot-kubelet",
            json!({"enable_autopilot": true,
            "node_pool_defaults.node_config_defaults.insecure_kubelet_readonly_port_enabled": "FALSE"}),
            json!({"enable_autopilot": false})),
        case("nap-limits", json!({"enabled": true, "resource_limits": [{"resource_type": "cpu", "maximum": 8}]}),
            json!({"resource_limits": [{"resource_type": "cpu", "maximum": 8},
            {"resource_type": "memory", "maximum": 8}]})).under("cluster_autoscaling"),
        case("nap-tags", json!({"node_pool_auto_config.network_tags.tags": ["a"]}), json!({"enable_autopilot": true})),
        case("mesh-identity", json!({"mesh_certificates.enable_certificates": true}), identity.clone()),
        case("connector-identity", json!({"addons_config.config_connector_config.enabled": true}), identity),
        case("cloudrun-balancer", json!({"cloudrun_config.disabled": false, "http_load_balancing.disabled": true}),
            json!({"cloudrun_config.disabled": true})).under("addons_config"),
        case("monitoring-workloads", json!({"monitoring_config.enable_components": ["WORKLOADS"]}),
            json!({"min_master_version": "1.23"})),
        case("monitoring-legacy", json!({"monitoring_service": "monitoring.googleapis.com"}),
            json!({"monitoring_service": "monitoring.googleapis.com/kubernetes"})),
        case("binary-authorization-mode", json!({"enabled": true, "evaluation_mode": "DISABLED"}),
            json!({"enabled": null})).under("binary_authorization"),
        case("groups-name", json!({"security_group": "admins@example.com"}),
            json!({"security_group": "gke-security-groups@example.com"})).under("authenticator_groups_config"),
        case("notification-topic", json!({"enabled": true, "topic": "projects/other/topics/t"}),
            json!({"topic": "projects/123/topics/t"})).under("notification_config.pubsub"),
        case("fleet-move", json!({"fleet.project": "new"}), json!({"fleet.project": ""}))
            .after(json!({"fleet.project": "old"})),

        case("policy-dataplane-v2", json!({"network_policy.enabled": true, "datapath_provider": "ADVANCED_DATAPATH"}),
            json!({"network_policy.enabled": false})),
        case("policy-addon",
            json!({"network_policy.enabled": true, "addons_config.network_policy_config.disabled": true}),
            json!({"addons_config.network_policy_config.disabled": false}))
            .after(json!({"addons_config.network_policy_config.disabled": true})),
        case("private-routes",
            json!({"private_cluster_config.enable_private_nodes": true, "networking_mode": "ROUTES"}),
            json!({"networking_mode": null})),
        case("default-max-pods-routes", json!({"default_max_pods_per_node": 32, "networking_mode": "ROUTES"}),
            json!({"networking_mode": "VPC_NATIVE"})),
        case("private-master-range", json!({"master_ipv4_cidr_block": "172.16.0.0/24"}),
            json!({"master_ipv4_cidr_block": "172.16.0.0/28"})).under("private_cluster_config"),
        case("private-master-overlap",
            json!({"private_cluster_config.master_ipv4_cidr_block": "10.3.255.240/28",
            "cluster_ipv4_cidr": "10.0.0.0/14"}), json!({"cluster_ipv4_cidr": "10.0.0.0/15"})),
        case("private-endpoint-networks", json!({"private_cluster_config.enable_private_endpoint": true}),
            json!({"master_authorized_networks_config": {}})),
        case("private-endpoint-public-range",
            json!({"private_cluster_config.enable_private_endpoint": true,
            "master_authorized_networks_config.cidr_blocks": [{"cidr_block": "172.32.0.0/16"}]}),
            one_network("172.31.0.0/16")),
        case("authorized-networks", one_network("10.0.0.1"), one_network("10.0.0.1/32")),
        case("authorized-networks-count", many_networks(51), many_networks(50)),
        case("two-pod-ranges",
            json!({"cluster_ipv4_cidr": "10.0.0.0/14", "ip_allocation_policy.cluster_ipv4_cidr_block": "/14"}),
            json!({"cluster_ipv4_cidr": ""})),
        case("snat-private", json!({"default_snat_status.disabled": true}),
            json!({"private_cluster_config.enable_private_nodes": true})),

        policy("maintenance-two-windows",
            json!({"daily_maintenance_window": {"start_time": "03:00"}, "recurring_window.recurrence": "FREQ=DAILY"}),
            json!({"daily_maintenance_window": []})),
        policy("maintenance-order", window("2030-01-01T04:00:00Z"), window("2030-01-02T04:00:00Z")),
        policy("maintenance-exclusion-order", exclusions(1, "2030-01-01T01:00:00+01:00", "NO_UPGRADES"),
            exclusions(1, "2030-01-01T01:00:00Z", "NO_UPGRADES")),
        policy("maintenance-hours", window("2030-01-02T01:59:00Z"), window("2030-01-02T02:00:00Z")),
        policy("maintenance-hours", exclusions(1, "2030-06-01T00:00:00Z", "NO_UPGRADES"),
            exclusions(1, "2030-06-01T00:00:00Z", "NO_MINOR_UPGRADES")),
        policy("maintenance-exclusions", exclusions(4, "2030-01-02T00:00:00Z", "NO_UPGRADES"),
            exclusions(4, "2030-01-02T00:00:00Z", "NO_MINOR_UPGRADES")),
    ]
}

//! Cases for the rules on pairs of a cluster's arguments.

use poolwright_model::testing::rule_cases::{Case, case};
use serde_json::json;

pub(super) fn cases() -> impl Iterator<Item = Case> {
    network_profile().into_iter().map(|case| case.under("network_profile")).chain(cluster())
}

#[rustfmt::skip]
fn network_profile() -> Vec<Case> {
    vec![
        case("udr-balancer-profile",
            json!({"outbound_type": "userDefinedRouting", "load_balancer_profile.managed_outbound_ip_count": 2}),
            json!({"outbound_type": "loadBalancer"})),
        case("udr-balancer-profile",
            json!({"outbound_type": "userDefinedRouting", "load_balancer_profile.idle_timeout_in_minutes": 5}),
            json!({"load_balancer_profile": []}))
            .after(json!({"outbound_type": "userDefinedRouting"})),
        case("outbound-ports-multiple", json!({"load_balancer_profile.outbound_ports_allocated": 1001}),
            json!({"load_balancer_profile.outbound_ports_allocated": 1000})),
        case("basic-balancer", json!({"load_balancer_sku": "basic"}), json!({"load_balancer_sku": "standard"})),
        case("cilium-policy", json!({"network_policy": "cilium"}), json!({"network_data_plane": "cilium"})),
        case("cilium-other-policy", json!({"network_data_plane": "cilium", "network_policy": "azure"}),
            json!({"network_policy": "cilium"})),
        case("cilium-other-policy", json!({"network_data_plane": "cilium", "network_policy": "calico"}),
            json!({"network_policy": null}))
            .after(json!({"network_data_plane": "azure", "network_policy": "calico"})),
        case("cilium-plugin", json!({"network_plugin": "kubenet", "network_data_plane": "cilium"}),
            json!({"network_plugin": "azure"})),
        case("cilium-plugin", json!({"network_plugin": "azure", "network_data_plane": "cilium"}),
            json!({"network_data_plane": null}))
            .after(json!({"network_plugin": "kubenet"})),
        case("overlay-plugin", json!({"network_plugin": "kubenet", "network_plugin_mode": "overlay"}),
            json!({"network_plugin": "azure"})),
        case("overlay-migration-policy", json!({"network_plugin_mode": "overlay"}),
            json!({"network_plugin_mode": null}))
            .after(json!({"network_policy": "calico"})),
        case("policy-without-plugin", json!({"network_plugin": "none", "network_policy": "calico"}),
            json!({"network_plugin": "azure"})),
        case("cidr-overlap", json!({"pod_cidr": "10.0.0.0/8"}), json!({"service_cidr": "172.16.0.0/16"})),
        case("cidr-overlap", json!({"pod_cidrs": ["10.4.0.0/14"], "service_cidrs": ["10.7.0.0/16"]}),
            json!({"service_cidrs": ["10.8.0.0/16"]})),
        case("cidrs-dual-stack", json!({"pod_cidrs": ["10.4.0.0/14", "fd12::/64"]}),
            json!({"ip_versions": ["IPv4", "IPv6"]})),
    ]
}

#[rustfmt::skip]
fn cluster() -> Vec<Case> {
    vec![
        case("version-downgrade", json!({"kubernetes_version": "1.32.6"}),
            json!({"kubernetes_version": "1.32.7"}))
            .after(json!({"kubernetes_version": "1.32", "current_kubernetes_version": "1.32.7"})),
        case("managed-nat-subnet",
            json!({"network_profile.outbound_type": "managedNATGateway", "default_node_pool.vnet_subnet_id": "/s"}),
            json!({"network_profile.outbound_type": "userAssignedNATGateway"})),
        case("own-nat-subnet", json!({"network_profile.outbound_type": "userAssignedNATGateway"}),
            json!({"default_node_pool.vnet_subnet_id": "/s"})),
        case("outbound-ports-total",
            json!({"network_profile.load_balancer_profile.outbound_ports_allocated": 8000,
            "default_node_pool.max_count": 9}),
            json!({"network_profile.load_balancer_profile.outbound_ip_address_ids": ["/a", "/b"]})),
        case("outbound-ports-total",
            json!({"network_profile.load_balancer_profile.outbound_ports_allocated": 8000,
            "default_node_pool.node_count": 9}),
            json!({"network_profile.load_balancer_profile.outbound_ip_prefix_ids": ["/a"]})),
        case("pod-cidr-size",
            json!({"network_profile.network_plugin_mode": "overlay", "network_profile.pod_cidr": "10.9.0.0/22",
            "default_node_pool.max_count": 5}),
            json!({"default_node_pool.max_count": 4})),
        case("virtual-nodes-kubenet",
            json!({"aci_connector_linux.subnet_name": "a", "network_profile.network_plugin": "kubenet"}),
            json!({"network_profile.network_plugin": "azure"})),
        case("private-zone-identity", json!({"private_cluster_enabled": true, "private_dns_zone_id": "/z"}),
            json!({"identity.type": "UserAssigned"})),
        case("private-zone-identity", json!({"private_cluster_enabled": true, "private_dns_zone_id": "/z"}),
            json!({"private_dns_zone_id": "None"})),
        case("private-zone-name",
            json!({"private_cluster_enabled": true, "private_dns_zone_id": "/privatelink.westus2.azmk8s.io",
            "location": "West US"}),
            json!({"private_dns_zone_id": "/shop.private.westus.azmk8s.io"})),
        case("private-zone-none", json!({"private_cluster_enabled": true, "private_dns_zone_id": "None"}),
            json!({"private_cluster_public_fqdn_enabled": true})),
        case("api-subnet-missing",
            json!({"api_server_access_profile.virtual_network_integration_enabled": true,
            "default_node_pool.vnet_subnet_id": "/s"}),
            json!({"api_server_access_profile.subnet_id": "/a"})),
        case("api-integration-off", json!({"api_server_access_profile.virtual_network_integration_enabled": false}),
            json!({"api_server_access_profile.virtual_network_integration_enabled": true}))
            .after(json!({"api_server_access_profile.virtual_network_integration_enabled": true})),
        case("kms-identity", json!({"key_management_service.key_vault_key_id": "/k"}),
            json!({"identity.type": "UserAssigned"})),
        case("kms-private-vault", json!({"key_management_service.key_vault_network_access": "Private"}),
            json!({"api_server_access_profile.virtual_network_integration_enabled": true})),
        case("kms-access-change", json!({"key_management_service.key_vault_network_access": "Private"}),
            json!({"key_management_service": []}))
            .after(json!({"key_management_service.key_vault_network_access": "Public"})),
        case("node-group-length", json!({"name": "c".repeat(63), "resource_group_name": "ggg"}),
            json!({"location": "East US 2"})),
        case("node-group-length", json!({"node_resource_group": "n".repeat(81)}),
            json!({"node_resource_group": "n".repeat(80)})),
        case("node-group-same", json!({"node_resource_group": "G"}), json!({"node_resource_group": "g-nodes"})),
        case("entra-rbac",
            json!({"role_based_access_control_enabled": false,
            "azure_active_directory_role_based_access_control.tenant_id": "00000000-0000-0000-0000-000000000001"}),
            json!({"role_based_access_control_enabled": null})),
        case("needs-managed-identity", json!({"service_principal.client_id": "a", "cost_analysis_enabled": true}),
            json!({"service_principal": []})),
        case("two-meshes", json!({"service_mesh_profile.mode": "Istio", "open_service_mesh_enabled": true}),
            json!({"open_service_mesh_enabled": false})),
        case("http-routing-retired", json!({"http_application_routing_enabled": true}),
            json!({"http_application_routing_enabled": false})),
        case("auto-provisioning-autoscaler",
            json!({"node_provisioning_profile.mode": "Auto", "default_node_pool.auto_scaling_enabled": true}),
            json!({"node_provisioning_profile.mode": "Manual"})),
        case("auto-provisioning-limits",
            json!({"node_provisioning_profile.mode": "Auto", "network_profile.network_policy": "calico"}),
            json!({"network_profile.network_policy": "azure"})),
    ]
}

//! Rules on add-ons and features that exclude or need one another, and on the group that holds the nodes.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, is, is_set, naming, newly, when};
use poolwright_model::{Rule, Value};

use super::cluster::has_entra;
use super::network::has_family;
use super::predicates::is_new;
use super::sources::{MANUAL, RELEASE_NOTES, documented};
use crate::values::region;

const LONGEST_NODE_GROUP: usize = 80;

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/node-group-length",
        severity: Error,
        stage: Plan,
        arguments: &["node_resource_group", "name", "resource_group_name", "location"],
        reason: "The name of the nodes' resource group, MC_GROUP_CLUSTER_REGION unless you set it, has at most 80 \
                 characters.",
        cure: "Set a shorter `node_resource_group`.",
        source: "https://github.com/Azure-Terraform/terraform-azurerm-kubernetes/issues/33",
        check: |s| {
            let length = is_new(s).then(|| node_group(s.planned))??.chars().count();
            (length > LONGEST_NODE_GROUP).then(|| format!("This one has {length}."))
        },
    },
    Rule {
        code: "aks/node-group-same",
        severity: Warning,
        stage: Plan,
        arguments: &["node_resource_group", "resource_group_name"],
        reason: "AKS creates the nodes' resource group, so it cannot be the one that holds the cluster.",
        cure: "Give `node_resource_group` a name that no group has, or remove it.",
        source: MANUAL,
        check: |s| when(is_new(s) && is(s.config, "resource_group_name", s.config.get("node_resource_group").text()?)),
    },
    Rule {
        code: "aks/entra-rbac",
        severity: Warning,
        stage: Plan,
        arguments: &["role_based_access_control_enabled", "azure_active_directory_role_based_access_control"],
        reason: "Entra integration needs Kubernetes RBAC.",
        cure: "Set `role_based_access_control_enabled = true`.",
        source: documented!("entra-id-control-plane-authentication"),
        check: |s| {
            when(has_entra(s.config) && s.config.get("role_based_access_control_enabled").as_bool() == Some(false))
        },
    },
    Rule {
        code: "aks/needs-managed-identity",
        severity: Warning,
        stage: Plan,
        arguments: &["service_principal", "web_app_routing", "cost_analysis_enabled"],
        reason: "Application routing and cost analysis need a cluster with a managed identity.",
        cure: "Replace `service_principal` with an `identity` block.",
        source: documented!("app-routing"),
        check: |s| {
            naming(at_fault(["web_app_routing", "cost_analysis_enabled"], |name| {
                is_set(s.config, "service_principal") && is_set(s.config, name)
            }))
        },
    },
    Rule {
        code: "aks/two-meshes",
        severity: Warning,
        stage: Plan,
        arguments: &["service_mesh_profile", "open_service_mesh_enabled"],
        reason: "The Istio add-on does not work beside Open Service Mesh.",
        cure: "Turn `open_service_mesh_enabled` off first.",
        source: documented!("istio-about"),
        check: |s| {
            newly(s, |cluster| is_set(cluster, "service_mesh_profile") && is_set(cluster, "open_service_mesh_enabled"))
        },
    },
    Rule {
        code: "aks/http-routing-retired",
        severity: Warning,
        stage: Plan,
        arguments: &["http_application_routing_enabled"],
        reason: "HTTP application routing was retired in March 2025, and new clusters cannot have it.",
        cure: "Use `web_app_routing`.",
        source: RELEASE_NOTES,
        check: |s| when(is_new(s) && is_set(s.config, "http_application_routing_enabled")),
    },
    Rule {
        code: "aks/auto-provisioning-autoscaler",
        severity: Warning,
        stage: Plan,
        arguments: &["default_node_pool.auto_scaling_enabled", "node_provisioning_profile.mode"],
        reason: "Node auto-provisioning runs beside the cluster autoscaler only in a subscription that has \
                 registered for it.",
        cure: "Turn `auto_scaling_enabled` off in every pool, or register the feature AllowClusterAutoscalerAndNAP.",
        source: documented!("migrate-from-autoscaler-to-node-auto-provisioning"),
        check: |s| {
            newly(s, |cluster| auto_provisions(cluster) && is_set(cluster, "default_node_pool.auto_scaling_enabled"))
        },
    },
    Rule {
        code: "aks/auto-provisioning-limits",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "node_provisioning_profile.mode",
            "service_principal",
            "network_profile.network_policy",
            "network_profile.ip_versions",
            "default_node_pool.pod_subnet_id",
        ],
        reason: "Node auto-provisioning works with none of a service principal, Calico, IPv6 and a subnet for pods.",
        cure: "Do without these, or set `mode = \"Manual\"`.",
        source: documented!("node-auto-provisioning"),
        check: |s| {
            let obstacles: [(_, &dyn Fn() -> bool); 4] = [
                ("service_principal", &|| is_set(s.config, "service_principal")),
                ("network_policy", &|| is(s.config, "network_profile.network_policy", "calico")),
                ("ip_versions", &|| has_family(s.planned.get("network_profile").block(), "IPv6")),
                ("pod_subnet_id", &|| is_set(s.planned, "default_node_pool.pod_subnet_id")),
            ];
            let found = at_fault(obstacles, |(_, is_there)| auto_provisions(s.planned) && is_there());
            naming(found.into_iter().map(|(name, _)| name))
        },
    },
];

/// Rules for `azurerm_kubernetes_cluster_node_pool` only.
pub(super) const STANDALONE: &[Rule] = &[Rule {
    code: "aks/auto-provisioning-autoscaler",
    severity: Warning,
    stage: Plan,
    arguments: &["auto_scaling_enabled"],
    reason: "Node auto-provisioning runs beside the cluster autoscaler only in a subscription that has \
                 registered for it.",
    cure: "Turn `auto_scaling_enabled` off in every pool, or register the feature AllowClusterAutoscalerAndNAP.",
    source: documented!("migrate-from-autoscaler-to-node-auto-provisioning"),
    check: |s| when(auto_provisions(s.cluster) && is_set(s.planned, "auto_scaling_enabled")),
}];

fn auto_provisions(cluster: &Value) -> bool {
    is(cluster, "node_provisioning_profile.mode", "Auto")
}

fn node_group(cluster: &Value) -> Option<String> {
    let text = |name| cluster.get(name).text();
    match text("node_resource_group") {
        Some(given) => Some(given.to_owned()),
        None => Some(format!("MC_{}_{}_{}", text("resource_group_name")?, text("name")?, region(cluster))),
    }
}

//! Rules on a cluster's identity, access and features.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is, is_set, when};
use poolwright_model::{Rule, Subject, Value, Version};

use super::predicates::is_new;
use super::sources::{SPECIFICATION, UPSTREAM, documented};

const ENTRA: &str = "azure_active_directory_role_based_access_control";

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/default-pool-missing",
        severity: Error,
        stage: Plan,
        arguments: &["default_node_pool", "agent_pool_profile"],
        reason: "A cluster needs a first pool.",
        cure: "Add a `default_node_pool` block.",
        source: UPSTREAM,
        check: |s| when(count_set(s.config, &["default_node_pool", "agent_pool_profile"]) == 0),
    },
    Rule {
        code: "aks/identity-or-principal",
        severity: Error,
        stage: Plan,
        arguments: &["identity", "service_principal"],
        reason: "A cluster signs in with either a managed identity or a service principal.",
        cure: "Give exactly one of the blocks `identity` and `service_principal`.",
        source: UPSTREAM,
        check: |s| when(count_set(s.config, &["identity", "service_principal"]) != 1),
    },
    Rule {
        code: "aks/identity-ids",
        severity: Error,
        stage: Plan,
        arguments: &["identity.identity_ids", "identity.type"],
        reason: "`identity_ids` goes with the type `UserAssigned`, which needs it.",
        cure: "Set both, or use `SystemAssigned` alone.",
        source: UPSTREAM,
        check: |s| {
            when(
                is_set(s.config, "identity.type")
                    && is(s.config, "identity.type", "UserAssigned") != is_set(s.config, "identity.identity_ids"),
            )
        },
    },
    Rule {
        code: "aks/kubelet-identity",
        severity: Error,
        stage: Plan,
        arguments: &["kubelet_identity", "identity.type"],
        reason: "A kubelet identity of your own needs all three of its ids, and a cluster with a `UserAssigned` \
                 identity.",
        cure: "Set `client_id`, `object_id` and `user_assigned_identity_id`, and assign the cluster an identity.",
        source: UPSTREAM,
        check: |s| {
            let given =
                count_set(s.config.get("kubelet_identity"), &["client_id", "object_id", "user_assigned_identity_id"]);
            when(is_new(s) && given > 0 && (given < 3 || !is(s.config, "identity.type", "UserAssigned")))
        },
    },
    Rule {
        code: "aks/dns-prefix-choice",
        severity: Error,
        stage: Plan,
        arguments: &["dns_prefix", "dns_prefix_private_cluster"],
        reason: "A cluster's host name starts with one prefix.",
        cure: "Set exactly one of `dns_prefix` and `dns_prefix_private_cluster`.",
        source: UPSTREAM,
        check: |s| when(count_set(s.config, &["dns_prefix", "dns_prefix_private_cluster"]) != 1),
    },
    Rule {
        code: "aks/dns-prefix-private",
        severity: Error,
        stage: Plan,
        arguments: &["dns_prefix_private_cluster", "private_cluster_enabled", "private_dns_zone_id"],
        reason: "`dns_prefix_private_cluster` is for a private cluster in a DNS zone of your own.",
        cure: "Set `private_cluster_enabled` and a zone's id in `private_dns_zone_id`, or use `dns_prefix`.",
        source: UPSTREAM,
        check: |s| {
            let has_zone = || s.planned.get("private_dns_zone_id").text().is_some_and(|zone| zone.starts_with('/'));
            when(is_set(s.config, "dns_prefix_private_cluster") && !(is_private(s.planned) && has_zone()))
        },
    },
    Rule {
        code: "aks/workload-identity-oidc",
        severity: Error,
        stage: Plan,
        arguments: &["workload_identity_enabled", "oidc_issuer_enabled", "kubernetes_version"],
        reason: "Workload identity needs the OIDC issuer.",
        cure: "Set `oidc_issuer_enabled = true`.",
        source: UPSTREAM,
        check: |s| when(s.planned.get("workload_identity_enabled").is_true() && lacks_issuer(s)),
    },
    Rule {
        code: "aks/oidc-off",
        severity: Warning,
        stage: Plan,
        arguments: &["oidc_issuer_enabled"],
        reason: "The OIDC issuer cannot be turned off once it is on.",
        cure: "Keep `oidc_issuer_enabled = true`, or replace the cluster.",
        source: documented!("use-oidc-issuer"),
        check: |s| {
            when(
                s.prior.get("oidc_issuer_enabled").is_true()
                    && s.planned.get("oidc_issuer_enabled").as_bool() == Some(false),
            )
        },
    },
    Rule {
        code: "aks/local-accounts",
        severity: Error,
        stage: Plan,
        arguments: &[
            "local_account_disabled",
            "azure_active_directory_role_based_access_control",
            "role_based_access_control",
        ],
        reason: "With local accounts off and no Entra integration, nobody could sign in.",
        cure: "Add the block `azure_active_directory_role_based_access_control`.",
        source: SPECIFICATION,
        check: |s| {
            // Only a cluster with Entra has `kube_admin_config`, so it also reveals Entra that was enabled outside
            // Terraform.
            let had_entra = has_entra(s.prior) || is_set(s.prior, "kube_admin_config");
            when(s.planned.get("local_account_disabled").is_true() && !has_entra(s.planned) && !had_entra)
        },
    },
    Rule {
        code: "aks/entra-off",
        severity: Warning,
        stage: Plan,
        arguments: &["azure_active_directory_role_based_access_control", "role_based_access_control"],
        reason: "AKS cannot take Entra integration off a cluster.",
        cure: "Keep the block, or replace the cluster.",
        source: "The AKS API has no call that removes a cluster's aadProfile",
        check: |s| when(has_entra(s.prior) && !has_entra(s.planned)),
    },
    Rule {
        code: "aks/cost-analysis-tier",
        severity: Warning,
        stage: Plan,
        arguments: &["cost_analysis_enabled", "sku_tier"],
        reason: "Cost analysis is not part of the Free tier.",
        cure: "Set `sku_tier` to `Standard` or `Premium`.",
        source: SPECIFICATION,
        check: |s| when(s.planned.get("cost_analysis_enabled").is_true() && is(s.planned, "sku_tier", "Free")),
    },
    Rule {
        code: "aks/lts-tier",
        severity: Warning,
        stage: Plan,
        arguments: &["support_plan", "sku_tier"],
        reason: "Long-term support comes only with the Premium tier.",
        cure: "Set `sku_tier` to `Premium`.",
        source: documented!("long-term-support"),
        check: |s| when(is(s.planned, "support_plan", "AKSLongTermSupport") && !is(s.planned, "sku_tier", "Premium")),
    },
    Rule {
        code: "aks/node-image-channel",
        severity: Warning,
        stage: Plan,
        arguments: &["node_os_upgrade_channel", "automatic_upgrade_channel"],
        reason: "The upgrade channel `node-image` decides the nodes' channel too.",
        cure: "Set `node_os_upgrade_channel` to `NodeImage`, or choose another `automatic_upgrade_channel`.",
        source: documented!("auto-upgrade-node-os-image"),
        check: |s| {
            when(
                is(s.planned, "automatic_upgrade_channel", "node-image")
                    && is_set(s.config, "node_os_upgrade_channel")
                    && !is(s.config, "node_os_upgrade_channel", "NodeImage"),
            )
        },
    },
    Rule {
        code: "aks/authorized-ranges-private",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "api_server_access_profile.authorized_ip_ranges",
            "api_server_authorized_ip_ranges",
            "private_cluster_enabled",
        ],
        reason: "A private cluster has no public endpoint to limit.",
        cure: "Remove the authorized ranges.",
        source: documented!("api-server-authorized-ip-ranges"),
        check: |s| when(is_private(s.planned) && authorized_ranges(s.config) > 0),
    },
    Rule {
        code: "aks/authorized-ranges-count",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "api_server_access_profile.authorized_ip_ranges",
            "api_server_authorized_ip_ranges",
            "api_server_access_profile.virtual_network_integration_enabled",
            "network_profile.load_balancer_sku",
        ],
        reason: "AKS takes 200 authorized ranges, 2,000 with virtual network integration, and none with the Basic \
                 load balancer.",
        cure: "Merge the ranges, and use the `standard` load balancer.",
        source: documented!("api-server-authorized-ip-ranges"),
        check: |s| {
            let limit = if is(s.planned, "network_profile.load_balancer_sku", "basic") {
                0
            } else if s.planned.at("api_server_access_profile.virtual_network_integration_enabled").is_true() {
                2000
            } else {
                200
            };
            when(authorized_ranges(s.config) > limit)
        },
    },
    Rule {
        code: "aks/gateway-choice",
        severity: Error,
        stage: Plan,
        arguments: &["ingress_application_gateway"],
        reason: "The ingress controller uses an existing gateway, or makes one in a subnet or in a range.",
        cure: "Set one of `gateway_id`, `subnet_id` and `subnet_cidr`.",
        source: UPSTREAM,
        check: |s| {
            when(
                is_set(s.config, "ingress_application_gateway")
                    && count_set(
                        s.config.get("ingress_application_gateway"),
                        &["gateway_id", "subnet_id", "subnet_cidr"],
                    ) == 0,
            )
        },
    },
];

fn count_set(block: &Value, arguments: &[&str]) -> usize {
    arguments.iter().filter(|argument| is_set(block, argument)).count()
}

fn is_private(cluster: &Value) -> bool {
    cluster.get("private_cluster_enabled").is_true()
}

pub(super) fn has_entra(cluster: &Value) -> bool {
    count_set(cluster, &[ENTRA, "role_based_access_control.azure_active_directory"]) > 0
}

/// If the argument is omitted, AKS enables the issuer from Kubernetes 1.34 on. With no version given, it may too.
fn lacks_issuer(subject: &Subject<'_>) -> bool {
    match subject.planned.get("oidc_issuer_enabled").as_bool() {
        Some(enabled) => !enabled,
        None => subject
            .planned
            .get("kubernetes_version")
            .text()
            .and_then(Version::parse)
            .is_some_and(|version| version.minor() < 34),
    }
}

fn authorized_ranges(cluster: &Value) -> usize {
    let [current, former] = ["api_server_access_profile.authorized_ip_ranges", "api_server_authorized_ip_ranges"]
        .map(|argument| cluster.at(argument).items().len());
    current.max(former)
}

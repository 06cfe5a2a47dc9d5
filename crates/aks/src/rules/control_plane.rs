//! Rules on the API server's private address, and on the key that encrypts its Secrets.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is, is_set, naming, newly, when};
use poolwright_model::{Rule, Value};

use super::predicates::is_new;
use super::sources::{UPSTREAM, documented};
use crate::values::region;

const INTEGRATION: &str = "api_server_access_profile.virtual_network_integration_enabled";
const VAULT_ACCESS: &str = "key_management_service.key_vault_network_access";

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/private-zone-identity",
        severity: Error,
        stage: Plan,
        arguments: &["private_dns_zone_id", "identity.type", "private_cluster_enabled"],
        reason: "A DNS zone of your own needs an identity that has access to it before the cluster exists.",
        cure: "Give the cluster a `UserAssigned` identity, or set `private_dns_zone_id = \"System\"`.",
        source: UPSTREAM,
        check: |s| when(is_new(s) && is(s.planned, "identity.type", "SystemAssigned") && own_zone(s.planned).is_some()),
    },
    Rule {
        code: "aks/private-zone-name",
        severity: Warning,
        stage: Plan,
        arguments: &["private_dns_zone_id", "location", "private_cluster_enabled"],
        reason: "A cluster's private DNS zone is named after its region.",
        cure: "Name it privatelink.REGION.azmk8s.io, or private.REGION.azmk8s.io with virtual network \
                 integration. One more label may come first.",
        source: documented!("private-clusters"),
        check: |s| naming(own_zone(s.planned).filter(|zone| is_new(s) && !is_zone_of(zone, &region(s.planned)))),
    },
    Rule {
        code: "aks/private-zone-none",
        severity: Warning,
        stage: Plan,
        arguments: &["private_dns_zone_id", "private_cluster_public_fqdn_enabled", "private_cluster_enabled"],
        reason: "With no private DNS zone and no public name, the nodes could not find the API server.",
        cure: "Set `private_cluster_public_fqdn_enabled = true`, or use a zone.",
        source: documented!("private-clusters"),
        check: |s| {
            newly(s, |cluster| {
                is_set(cluster, "private_cluster_enabled")
                    && is(cluster, "private_dns_zone_id", "None")
                    && !is_set(cluster, "private_cluster_public_fqdn_enabled")
            })
        },
    },
    Rule {
        code: "aks/api-subnet-missing",
        severity: Error,
        stage: Plan,
        arguments: &[
            "api_server_access_profile.virtual_network_integration_enabled",
            "api_server_access_profile.subnet_id",
            "default_node_pool.vnet_subnet_id",
        ],
        reason: "In a network of your own, virtual network integration needs a subnet for the API server.",
        cure: "Set `subnet_id` in `api_server_access_profile`.",
        source: "https://github.com/pulumi/pulumi-azure-native/issues/4348",
        check: |s| {
            newly(s, |cluster| {
                is_set(cluster, INTEGRATION)
                    && is_set(cluster, "default_node_pool.vnet_subnet_id")
                    && !is_set(cluster, "api_server_access_profile.subnet_id")
            })
        },
    },
    Rule {
        code: "aks/api-integration-off",
        severity: Warning,
        stage: Plan,
        arguments: &["api_server_access_profile.virtual_network_integration_enabled"],
        reason: "Virtual network integration cannot be turned off once it is on.",
        cure: "Keep `virtual_network_integration_enabled = true`, or replace the cluster.",
        source: documented!("api-server-vnet-integration"),
        check: |s| when(is_set(s.prior, INTEGRATION) && !is_set(s.planned, INTEGRATION)),
    },
    Rule {
        code: "aks/kms-identity",
        severity: Error,
        stage: Plan,
        arguments: &["key_management_service", "identity.type"],
        reason: "AKS does not encrypt Secrets with your key under a system-assigned identity.",
        cure: "Give the cluster a `UserAssigned` identity that may use the key.",
        source: "https://github.com/Azure/AKS-Construction/issues/303",
        check: |s| {
            newly(s, |cluster| {
                is_set(cluster, "key_management_service") && is(cluster, "identity.type", "SystemAssigned")
            })
        },
    },
    Rule {
        code: "aks/kms-private-vault",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "key_management_service.key_vault_network_access",
            "api_server_access_profile.virtual_network_integration_enabled",
        ],
        reason: "The API server reaches a private vault only from inside your network.",
        cure: "Set `virtual_network_integration_enabled = true` in `api_server_access_profile`.",
        source: documented!("use-kms-etcd-encryption"),
        check: |s| newly(s, |cluster| is(cluster, VAULT_ACCESS, "Private") && !is_set(cluster, INTEGRATION)),
    },
    Rule {
        code: "aks/kms-access-change",
        severity: Warning,
        stage: Plan,
        arguments: &["key_management_service.key_vault_network_access"],
        reason: "The way to the vault cannot change while its key is in use.",
        cure: "Remove `key_management_service` and apply, then add it with the new access.",
        source: documented!("use-kms-etcd-encryption"),
        check: |s| when(s.prior.at(VAULT_ACCESS).text()? != s.planned.at(VAULT_ACCESS).text()?),
    },
];

/// The name of the DNS zone that a private cluster is given by its id.
fn own_zone(cluster: &Value) -> Option<&str> {
    let id = is_set(cluster, "private_cluster_enabled").then(|| cluster.get("private_dns_zone_id").text())??;
    id.rsplit_once('/').map(|(_, name)| name)
}

/// The suffix after the region differs among Azure's clouds, so it is not checked.
fn is_zone_of(zone: &str, region: &str) -> bool {
    let zone = format!(".{}", zone.to_lowercase());
    ["privatelink", "private"].iter().any(|kind| zone.contains(&format!(".{kind}.{region}.")))
}

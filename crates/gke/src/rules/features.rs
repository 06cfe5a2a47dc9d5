//! Rules on alpha clusters, volume drivers and the key that encrypts Secrets.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is, is_set, newly, when};
use poolwright_model::{Rule, Value};

use super::common::{is_off, lacks_workload_identity};
use crate::name::region;

const KEY_PAGE: &str = "https://cloud.google.com/kubernetes-engine/docs/how-to/encrypting-secrets";

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/alpha-management",
        severity: Error,
        stage: Plan,
        arguments: &["enable_kubernetes_alpha", "node_pool.management"],
        reason: "An alpha cluster can neither upgrade nor repair its nodes automatically.",
        cure: "Set `auto_upgrade` and `auto_repair` to false in the `management` of each pool.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/790",
        check: |s| when(s.prior.is_null() && is_alpha(s.planned) && inline_pools(s.planned).any(asks_for_management)),
    },
    Rule {
        code: "gke/alpha-management",
        severity: Warning,
        stage: Plan,
        arguments: &["enable_kubernetes_alpha", "node_pool.management"],
        reason: "An alpha cluster can neither upgrade nor repair its nodes automatically, and GKE turns both on for \
                 a pool that does not say.",
        cure: "Declare the pools in `node_pool` blocks, with `auto_upgrade` and `auto_repair` false in their \
                 `management`.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/790",
        check: |s| {
            let by_default = !is_set(s.planned, "node_pool") || !inline_pools(s.planned).all(is_unmanaged);
            when(
                s.prior.is_null()
                    && is_alpha(s.planned)
                    && by_default
                    && !inline_pools(s.planned).any(asks_for_management),
            )
        },
    },
    Rule {
        code: "gke/fuse-identity",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "addons_config.gcs_fuse_csi_driver_config.enabled",
            "workload_identity_config",
            "enable_autopilot",
        ],
        reason: "The volume driver for Cloud Storage needs Workload Identity.",
        cure: "Add `workload_identity_config` with a `workload_pool`.",
        source: "GKE answers \"Workload Identity must be enabled for GCS Fuse CSI driver addon\"",
        check: |s| {
            newly(s, |cluster| {
                is_set(cluster, "addons_config.gcs_fuse_csi_driver_config.enabled") && lacks_workload_identity(cluster)
            })
        },
    },
    Rule {
        code: "gke/encryption-no-key",
        severity: Warning,
        stage: Plan,
        arguments: &["database_encryption.state", "database_encryption.key_name"],
        reason: "Encryption of Secrets needs a key.",
        cure: "Set `key_name`, or `state = \"DECRYPTED\"`.",
        source: KEY_PAGE,
        check: |s| when(encrypts(s.config) && !is_set(s.config, "database_encryption.key_name")),
    },
    Rule {
        code: "gke/encryption-key-region",
        severity: Warning,
        stage: Plan,
        arguments: &["database_encryption.key_name", "database_encryption.state", "location"],
        reason: "The key that encrypts Secrets must be in the cluster's region.",
        cure: "Use a key ring of that region.",
        source: KEY_PAGE,
        check: |s| {
            let (_, rest) = s.config.at("database_encryption.key_name").text()?.split_once("/locations/")?;
            let (key_region, own) = (rest.split('/').next()?, region(s.planned.at("location").text()?));
            (encrypts(s.config) && key_region != own).then(|| format!("They are {key_region} and {own}."))
        },
    },
];

/// For a pool that is a resource of its own.
pub(super) const STANDALONE: &[Rule] = &[Rule {
    code: "gke/alpha-management",
    severity: Warning,
    stage: Plan,
    arguments: &["management"],
    reason: "An alpha cluster can neither upgrade nor repair its nodes automatically.",
    cure: "Set `auto_upgrade` and `auto_repair` to false in `management`.",
    source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/790",
    check: |s| when(is_alpha(s.cluster) && !is_unmanaged(s.planned)),
}];

const MANAGEMENT: [&str; 2] = ["management.auto_upgrade", "management.auto_repair"];

fn is_alpha(cluster: &Value) -> bool {
    is_set(cluster, "enable_kubernetes_alpha")
}

fn inline_pools(cluster: &Value) -> impl Iterator<Item = &Value> {
    cluster.at("node_pool").items().iter()
}

fn asks_for_management(pool: &Value) -> bool {
    MANAGEMENT.iter().any(|setting| is_set(pool, setting))
}

fn is_unmanaged(pool: &Value) -> bool {
    MANAGEMENT.iter().all(|setting| is_off(pool, setting))
}

fn encrypts(cluster: &Value) -> bool {
    is_set(cluster, "database_encryption.state") && !is(cluster, "database_encryption.state", "DECRYPTED")
}

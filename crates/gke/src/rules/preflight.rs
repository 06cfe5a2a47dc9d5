//! The codes and texts of the rules that need live facts from Google. `crate::preflight` evaluates them.

use poolwright_model::PreflightRule;
use poolwright_model::Severity::{Error, Warning};
use poolwright_pool::preflight::skipped_rule;

pub(crate) const POOL_RULES: &[&PreflightRule] = &[
    &MACHINE_ZONE,
    &GPU_ZONE,
    &GPU_COUNT,
    &QUOTA_LIMIT,
    &QUOTA_FREE,
    &QUOTA_CEILING,
    &POD_RANGE_SIZE,
    &SUBNET_SIZE,
    &RANGE_FREE,
    &POOL_VERSION,
    &SKIPPED,
];

pub(crate) const CLUSTER_RULES: &[&PreflightRule] = &[&CLUSTER_VERSION, &VERSION_STEP];

pub(crate) const SKIPPED: PreflightRule = skipped_rule("gke/preflight-skipped");

pub(crate) const MACHINE_TYPE: &str = "node_config.machine_type";
pub(crate) const GPUS: &str = "node_config.guest_accelerator";

pub(crate) const MACHINE_ZONE: PreflightRule = PreflightRule {
    code: "gke/machine-zone",
    severity: Error,
    arguments: &[MACHINE_TYPE, "node_locations"],
    reason: "The machine type is not offered in each of the pool's zones.",
    cure: "Choose another type, or keep `node_locations` to the zones that `gcloud compute machine-types list` gives \
           for it.",
    source: "https://github.com/keras-team/kinetic/issues/305",
};

pub(crate) const GPU_ZONE: PreflightRule = PreflightRule {
    code: "gke/gpu-zone",
    severity: Error,
    arguments: &[GPUS, "node_locations"],
    reason: "The GPU is not offered in each of the pool's zones.",
    cure: "Choose another GPU, or keep `node_locations` to the zones that `gcloud compute accelerator-types list` \
           gives for it.",
    source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/263",
};

pub(crate) const GPU_COUNT: PreflightRule = PreflightRule {
    code: "gke/gpu-count",
    severity: Error,
    arguments: &[GPUS],
    reason: "One machine does not take so many of this GPU.",
    cure: "Lower `count`, and add nodes instead.",
    source: "Compute Engine's list of accelerator types",
};

const QUOTA_ARGUMENTS: &[&str] = &["node_count", "initial_node_count", "node_config.machine_type"];

pub(crate) const QUOTA_LIMIT: PreflightRule = PreflightRule {
    code: "gke/quota-limit",
    severity: Error,
    arguments: QUOTA_ARGUMENTS,
    reason: "The change needs more than the project's whole quota.",
    cure: "Request more quota, or use fewer nodes, fewer zones, or smaller machines or disks.",
    source: "GKE answers \"Insufficient regional quota to satisfy request\"",
};

pub(crate) const QUOTA_FREE: PreflightRule = PreflightRule {
    code: "gke/quota-free",
    severity: Warning,
    arguments: QUOTA_ARGUMENTS,
    reason: "The change needs more quota than is free, so the apply fails unless something frees enough first.",
    cure: QUOTA_LIMIT.cure,
    source: QUOTA_LIMIT.source,
};

pub(crate) const QUOTA_CEILING: PreflightRule = PreflightRule {
    code: "gke/quota-ceiling",
    severity: Warning,
    arguments: &["autoscaling"],
    reason: "The autoscaler would run out of quota before the pool reaches its ceiling.",
    cure: "Request more quota, or lower the ceiling.",
    source: "https://cloud.google.com/compute/resource-usage",
};

const EXHAUSTED: &str = "GKE's operation fails with IP_SPACE_EXHAUSTED";
const RANGE_ARGUMENTS: &[&str] = &["node_count", "initial_node_count", "autoscaling"];

pub(crate) const POD_RANGE_SIZE: PreflightRule = PreflightRule {
    code: "gke/pod-range-size",
    severity: Error,
    arguments: &["max_pods_per_node", "node_count", "initial_node_count", "autoscaling"],
    reason: "The pod range is too small for the cluster's nodes, each of which takes a block of it.",
    cure: "Lower `max_pods_per_node`, use fewer nodes, or give the pool a range of its own. If this plan also deletes \
           or shrinks a pool, apply that first.",
    source: EXHAUSTED,
};

pub(crate) const SUBNET_SIZE: PreflightRule = PreflightRule {
    code: "gke/subnet-size",
    severity: Error,
    arguments: RANGE_ARGUMENTS,
    reason: "The subnetwork is too small for the cluster's nodes.",
    cure: "Use fewer nodes. If this plan also widens the subnetwork or deletes or \
           shrinks a pool, apply that first.",
    source: EXHAUSTED,
};

pub(crate) const RANGE_FREE: PreflightRule = PreflightRule {
    code: "gke/range-free",
    severity: Warning,
    arguments: RANGE_ARGUMENTS,
    reason: "A range has too few free addresses, so the apply fails unless something frees enough first.",
    cure: "Use fewer nodes, or another range.",
    source: EXHAUSTED,
};

pub(crate) const MIN_MASTER_VERSION: &str = "min_master_version";

pub(crate) const CLUSTER_VERSION: PreflightRule = PreflightRule {
    code: "gke/cluster-version",
    severity: Error,
    arguments: &[MIN_MASTER_VERSION],
    reason: "GKE does not offer this version for the control plane.",
    cure: "Choose one that it offers, or another release channel. A version with no patch number lasts longer.",
    source: "https://github.com/hashicorp/terraform-provider-google/issues/22167",
};

pub(crate) const VERSION_STEP: PreflightRule = PreflightRule {
    code: "gke/version-step",
    severity: Warning,
    arguments: &[MIN_MASTER_VERSION],
    reason: "GKE upgrades a control plane one minor version at a time.",
    cure: "Apply each minor version in turn.",
    source: "https://cloud.google.com/kubernetes-engine/versioning",
};

pub(crate) const POOL_VERSION: PreflightRule = PreflightRule {
    code: "gke/pool-version-unknown",
    severity: Error,
    arguments: &["version"],
    reason: "GKE does not offer this version for nodes.",
    cure: "Choose one that it offers, or remove `version` to take the control plane's.",
    source: "GKE answers \"Node version ... is unsupported.\"",
};

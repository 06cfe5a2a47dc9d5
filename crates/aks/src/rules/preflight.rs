//! The rules that need facts from Azure. The specs list them from here, and `preflight/` evaluates them.

use poolwright_model::PreflightRule;
use poolwright_model::Severity::{Error, Warning};
use poolwright_pool::preflight::skipped_rule;

pub(crate) const POOL: &[&PreflightRule] = &[
    &SIZE_UNAVAILABLE,
    &SIZE_ZONE,
    &SIZE_SPOT,
    &EPHEMERAL_SKU,
    &EPHEMERAL_SIZE,
    &SIZE_HOST_ENCRYPTION,
    &QUOTA_LIMIT,
    &QUOTA_FREE,
    &QUOTA_CEILING,
    &SUBNET_SIZE,
    &SUBNET_FREE,
    &POD_CIDR_SIZE,
    &KUBENET_NODES,
    &POOL_VERSION_NOT_OFFERED,
    &SKIPPED,
];

pub(crate) const CLUSTER: &[&PreflightRule] = &[&VERSION_NOT_OFFERED, &VERSION_SUPPORT_PLAN, &VERSION_UPGRADE];

pub(crate) const SKIPPED: PreflightRule = skipped_rule("aks/preflight-skipped");

const SKUS: &str = "Azure's list of resource SKUs";

pub(crate) const SIZE_UNAVAILABLE: PreflightRule = PreflightRule {
    code: "aks/size-unavailable",
    severity: Error,
    arguments: &["vm_size"],
    reason: "The subscription is not offered this machine size in the region.",
    cure: "Choose a size that `az vm list-skus --location REGION` lists with no restriction.",
    source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/13781",
};

pub(crate) const SIZE_ZONE: PreflightRule = PreflightRule {
    code: "aks/size-zone",
    severity: Error,
    arguments: &["zones"],
    reason: "The subscription is not offered this machine size in each of the pool's zones.",
    cure: "Keep to the zones that have it, or choose another size.",
    source: "AKS answers AvailabilityZoneNotSupported",
};

pub(crate) const SIZE_SPOT: PreflightRule = PreflightRule {
    code: "aks/size-spot",
    severity: Error,
    arguments: &["vm_size"],
    reason: "This machine size is not sold as Spot.",
    cure: "Choose another size, or set `priority` to `Regular`.",
    source: SKUS,
};

pub(crate) const EPHEMERAL_SKU: PreflightRule = PreflightRule {
    code: "aks/ephemeral-sku",
    severity: Error,
    arguments: &["os_disk_type", "vm_size"],
    reason: "This machine size cannot hold an ephemeral system disk.",
    cure: "Choose a size with a local disk, such as `Standard_D4ds_v5`, or set `os_disk_type` to `Managed`.",
    source: "AKS answers VMSizeDoesNotSupportEphemeralOS",
};

pub(crate) const EPHEMERAL_SIZE: PreflightRule = PreflightRule {
    code: "aks/ephemeral-size",
    severity: Error,
    arguments: &["os_disk_size_gb"],
    reason: "The ephemeral system disk is larger than the machine's own storage.",
    cure: "Lower `os_disk_size_gb`, choose a larger size, or set `os_disk_type` to `Managed`.",
    source: "AKS answers VMCannotFitEphemeralOSDisk",
};

pub(crate) const SIZE_HOST_ENCRYPTION: PreflightRule = PreflightRule {
    code: "aks/size-host-encryption",
    severity: Error,
    arguments: &["host_encryption_enabled"],
    reason: "This machine size has no encryption at host.",
    cure: "Choose another size, or turn `host_encryption_enabled` off.",
    source: SKUS,
};

pub(crate) const QUOTA_LIMIT: PreflightRule = PreflightRule {
    code: "aks/quota-limit",
    severity: Error,
    arguments: &["vm_size", "node_count"],
    reason: "The change needs more than the subscription's whole quota.",
    cure: "Request more quota, or use fewer nodes or another size.",
    source: "AKS answers ErrCode_InsufficientVCPUQuota or QuotaExceeded",
};

pub(crate) const QUOTA_FREE: PreflightRule = PreflightRule {
    code: "aks/quota-free",
    severity: Warning,
    arguments: QUOTA_LIMIT.arguments,
    reason: "The change needs more quota than is free, so the apply fails unless something frees enough first.",
    cure: "Request more quota, or use fewer nodes or another size.",
    source: QUOTA_LIMIT.source,
};

pub(crate) const QUOTA_CEILING: PreflightRule = PreflightRule {
    code: "aks/quota-ceiling",
    severity: Warning,
    arguments: &["max_count"],
    reason: "The autoscaler would run out of quota before the pool reaches its ceiling.",
    cure: "Request more quota, or lower `max_count`.",
    source: "https://github.com/kubernetes/autoscaler/issues/2607",
};

pub(crate) const SUBNET_SIZE: PreflightRule = PreflightRule {
    code: "aks/subnet-size",
    severity: Error,
    arguments: &["vnet_subnet_id", "pod_subnet_id"],
    reason: "The subnet is too small for the cluster's pools.",
    cure: "Use a larger subnet, fewer nodes or a lower `max_pods`. If this plan also widens the subnet or deletes or \
           shrinks a pool, apply that first.",
    source: "AKS answers InsufficientSubnetSize",
};

pub(crate) const SUBNET_FREE: PreflightRule = PreflightRule {
    code: "aks/subnet-free",
    severity: Warning,
    arguments: SUBNET_SIZE.arguments,
    reason: "The subnet has too few free addresses, so the apply fails unless something frees enough first.",
    cure: "Use another subnet, fewer nodes or a lower `max_pods`.",
    source: "https://github.com/Azure/AKS/issues/3653",
};

pub(crate) const POD_CIDR_SIZE: PreflightRule = PreflightRule {
    code: "aks/pod-cidr-size",
    severity: Error,
    arguments: &["max_count", "node_count"],
    reason: "Each node takes a /24 of the cluster's `pod_cidr`, which is too small for the pools. An overlay sets one \
             aside for every node that the autoscaler may add.",
    cure: "Use fewer nodes, or create the cluster with a larger `pod_cidr`. If this plan also deletes or shrinks a \
           pool, apply that first.",
    source: "https://github.com/Azure/AKS-Construction/issues/701",
};

pub(crate) const KUBENET_NODES: PreflightRule = PreflightRule {
    code: "aks/kubenet-nodes",
    severity: Warning,
    arguments: &["node_count"],
    reason: "With kubenet, each node takes one route of a table that holds 400.",
    cure: "Use fewer and larger nodes, or move the cluster to the overlay.",
    source: "https://learn.microsoft.com/azure/aks/configure-kubenet",
};

pub(crate) const VERSION_NOT_OFFERED: PreflightRule = PreflightRule {
    code: "aks/version-not-offered",
    severity: Error,
    arguments: &["kubernetes_version"],
    reason: "AKS does not offer this Kubernetes version in the region.",
    cure: "Choose one that it offers. A version with no patch number lasts longer.",
    source: "AKS answers K8sVersionNotSupported",
};

pub(crate) const VERSION_SUPPORT_PLAN: PreflightRule = PreflightRule {
    code: "aks/version-support-plan",
    severity: Error,
    arguments: &["kubernetes_version"],
    reason: "This Kubernetes version is left only in long-term support.",
    cure: "Choose a newer one, or set `sku_tier = \"Premium\"` and `support_plan = \"AKSLongTermSupport\"`.",
    source: "https://learn.microsoft.com/azure/aks/supported-kubernetes-versions",
};

pub(crate) const VERSION_UPGRADE: PreflightRule = PreflightRule {
    code: "aks/version-upgrade",
    severity: Error,
    arguments: &["kubernetes_version"],
    reason: "AKS does not offer this upgrade to the control plane.",
    cure: "Choose one that it offers, and go on from there in another apply.",
    source: "AKS answers OperationNotAllowed, with the available upgrades",
};

pub(crate) const POOL_VERSION_NOT_OFFERED: PreflightRule = PreflightRule {
    code: "aks/pool-version-not-offered",
    severity: Warning,
    arguments: &["orchestrator_version"],
    reason: "AKS no longer lists this Kubernetes version in the region, and may refuse it for a pool.",
    cure: "Use the control plane's version, or one that is listed.",
    source: "AKS answers AgentPoolK8sVersionNotSupported",
};

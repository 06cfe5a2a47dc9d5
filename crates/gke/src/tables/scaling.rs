//! Autoscaling, and the defaults of pools that GKE makes.

use poolwright_model::Type::{Block, Blocks, Bool, Float, Int, List, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes};
use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Unset};

use super::addons::ENABLED;
use super::common::{NOT_ENABLED, is_autopilot};
use super::containerd::CONTAINERD;
use super::forms::{CHOICE, CPU_PLATFORM, SCOPE, SCOPE_URLS, SECONDS, UPPER_CASE_FLAG};
use super::linux::KERNEL_MODULES;
use super::node_config::{GCFS, SHIELDED_INSTANCE};
use crate::added;

#[rustfmt::skip]
pub(super) const SCALING: Table = &[
    Arg::new("cluster_autoscaling", Block(CLUSTER_AUTOSCALING), "autoscaling", InPlace,
        "The cluster autoscaler, and the pools that it makes by itself.")
        .kept().via("desiredClusterAutoscaling"),
    Arg::new("node_pool_auto_config", Block(NODE_POOL_AUTO_CONFIG), "nodePoolAutoConfig", InPlace,
        "Settings of the pools that Autopilot or the autoscaler makes.")
        .kept(),
    Arg::new("node_pool_defaults", Block(NODE_POOL_DEFAULTS), "nodePoolDefaults", InPlace, "Defaults of new pools.")
        .kept(),
    Arg::new("vertical_pod_autoscaling", Block(ENABLED), "verticalPodAutoscaling", InPlace,
        "Adjusts pods' requests to what they use.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredVerticalPodAutoscaling"),
    Arg::new("pod_autoscaling", Block(POD_AUTOSCALING), "podAutoscaling", InPlace, "Horizontal pod autoscaling.")
        .kept().via("desiredPodAutoscaling"),
];

#[rustfmt::skip]
const CLUSTER_AUTOSCALING: Table = &[
    Arg::new("enabled", Bool, "enableNodeAutoprovisioning", AsParent, "Lets the autoscaler create and delete pools.")
        .kept(),
    Arg::new("autoscaling_profile", Text, "autoscalingProfile", AsParent, "How eagerly nodes are removed.")
        .defaulted(Lit::Text("BALANCED")).one_of(&["BALANCED", "OPTIMIZE_UTILIZATION"]).yields(is_autopilot),
    Arg::new("default_compute_class_enabled", Bool, "defaultComputeClassConfig.enabled", AsParent,
        "Applies the ComputeClass named `default` to pods that select none."),
    Arg::new("auto_provisioning_locations", Type::TEXTS, "autoprovisioningLocations", AsParent,
        "The zones in which pools may be made.")
        .kept().unordered(),
    Arg::new("resource_limits", Blocks(RESOURCE_LIMITS), "resourceLimits", AsParent,
        "A limit on the whole cluster's size.")
        .kept().keyed_by(&["resource_type"]).yields(drops_limits),
    Arg::new("auto_provisioning_defaults", Block(AUTO_PROVISIONING_DEFAULTS), "autoprovisioningNodePoolDefaults",
        AsParent,
        "What such pools are made of.")
        .kept(),
];

#[rustfmt::skip]
const RESOURCE_LIMITS: Table = &[
    Arg::new("resource_type", Text, "resourceType", AsParent, "`cpu`, `memory` or a GPU model.").required(),
    Arg::new("minimum", Int, "minimum", AsParent, "The least of it.").codec(Codec::Quoted),
    Arg::new("maximum", Int, "maximum", AsParent, "The most of it.").required().codec(Codec::Quoted).range(1, i64::MAX),
];

#[rustfmt::skip]
const AUTO_PROVISIONING_DEFAULTS: Table = &[
    Arg::new("service_account", Text, "serviceAccount", AsParent, "The service account that their nodes run as.")
        .defaulted(Lit::Text("default")),
    Arg::new("oauth_scopes", List(&Type::Form(&SCOPE)), "oauthScopes", AsParent, "The OAuth scopes of that account.")
        .kept().codec(SCOPE_URLS).unordered().injected(added::is_scope),
    Arg::new("disk_size", Int, "diskSizeGb", AsParent, "The boot disk's size in GB.")
        .defaulted(Lit::Int(100)).yields(is_autopilot).must(Requirement::new(Limit::Range(10, i64::MAX)).advisory()),
    Arg::new("disk_type", Text, "diskType", AsParent, "The boot disk's type.")
        .defaulted(Lit::Text("pd-standard")).one_of(&["pd-standard", "pd-ssd", "pd-balanced", "hyperdisk-balanced"])
        .yields(is_autopilot),
    Arg::new("image_type", Type::Form(&Form::CASELESS), "imageType", AsParent, "The operating system image.")
        .defaulted(Lit::Text("COS_CONTAINERD")).one_of(&["COS_CONTAINERD", "COS", "UBUNTU_CONTAINERD", "UBUNTU"])
        .yields(is_autopilot),
    Arg::new("min_cpu_platform", Type::Form(&CPU_PLATFORM), "minCpuPlatform", AsParent,
        "The oldest processor generation that their nodes may get.")
        .unset(Unset::Both(Lit::Text("automatic"))),
    Arg::new("boot_disk_kms_key", Text, "bootDiskKmsKey", AsParent, "The Cloud KMS key that encrypts the boot disks."),
    Arg::new("shielded_instance_config", Block(SHIELDED_INSTANCE), "shieldedInstanceConfig", AsParent,
        "Shielded VM features.")
        .cloud_filled(),
    Arg::new("management", Block(PROVISIONED_MANAGEMENT), "management", AsParent,
        "What GKE does to their nodes unasked.")
        .kept(),
    Arg::new("upgrade_settings", Block(PROVISIONED_UPGRADES), "upgradeSettings", AsParent,
        "How GKE recreates their nodes.")
        .kept(),
];

#[rustfmt::skip]
const PROVISIONED_MANAGEMENT: Table = &[
    Arg::new("auto_upgrade", Bool, "autoUpgrade", AsParent, "Keeps the nodes' version in step with the control plane.")
        .kept(),
    Arg::new("auto_repair", Bool, "autoRepair", AsParent, "Recreates nodes that stay unhealthy.").kept(),
    Arg::output("upgrade_options", Block(UPGRADE_OPTIONS), "upgradeOptions", "The next automatic upgrade."),
];

#[rustfmt::skip]
const UPGRADE_OPTIONS: Table = &[
    Arg::output("auto_upgrade_start_time", Text, "autoUpgradeStartTime", "When it starts."),
    Arg::output("description", Text, "description", "What it does."),
];

#[rustfmt::skip]
const PROVISIONED_UPGRADES: Table = &[
    Arg::new("max_surge", Int, "maxSurge", AsParent, "Extra nodes that a surge upgrade may add."),
    Arg::new("max_unavailable", Int, "maxUnavailable", AsParent, "Nodes that a surge upgrade may take away at once."),
    Arg::new("strategy", Type::Form(&CHOICE), "strategy", AsParent,
        "Whether nodes are swapped a few at a time, or a whole new set is built first.")
        .kept().one_of(&["NODE_POOL_UPDATE_STRATEGY_UNSPECIFIED", "BLUE_GREEN", "SURGE"]),
    Arg::new("blue_green_settings", Block(PROVISIONED_BLUE_GREEN), "blueGreenSettings", AsParent,
        "The pace of the `BLUE_GREEN` strategy.")
        .kept(),
];

#[rustfmt::skip]
const PROVISIONED_BLUE_GREEN: Table = &[
    Arg::new("node_pool_soak_duration", Type::Form(&Form::GO_DURATION), "nodePoolSoakDuration", AsParent,
        "How long the drained nodes are kept for a rollback.")
        .kept().codec(SECONDS),
    Arg::new("standard_rollout_policy", Block(PROVISIONED_ROLLOUT), "standardRolloutPolicy", AsParent,
        "Drains the old nodes in batches.")
        .kept(),
];

#[rustfmt::skip]
const PROVISIONED_ROLLOUT: Table = &[
    Arg::new("batch_percentage", Float, "batchPercentage", AsParent, "The share of nodes in a batch, from 0 to 1.")
        .kept().range(0, 1).follows(&["batch_node_count"]),
    Arg::new("batch_node_count", Int, "batchNodeCount", AsParent, "The number of nodes in a batch.")
        .kept().follows(&["batch_percentage"]),
    Arg::new("batch_soak_duration", Type::Form(&Form::GO_DURATION), "batchSoakDuration", AsParent,
        "The pause after each batch.")
        .defaulted(Lit::Text("0s")).codec(SECONDS),
];

#[rustfmt::skip]
const NODE_POOL_AUTO_CONFIG: Table = &[
    Arg::new("network_tags", Block(NETWORK_TAGS), "networkTags", AsParent, "Network tags on their nodes.")
        .via("desiredNodePoolAutoConfigNetworkTags"),
    Arg::new("resource_manager_tags", Type::TEXT_MAP, "resourceManagerTags.tags", AsParent,
        "Resource Manager tags on their nodes.")
        .via("desiredNodePoolAutoConfigResourceManagerTags.tags"),
    Arg::new("node_kubelet_config", Block(NODE_KUBELET_CONFIG), "nodeKubeletConfig", AsParent,
        "Their kubelet settings.")
        .kept().via("desiredNodePoolAutoConfigKubeletConfig"),
    Arg::new("linux_node_config", Block(AUTO_LINUX), "linuxNodeConfig", AsParent, "Their kernel settings.")
        .via("desiredNodePoolAutoConfigLinuxNodeConfig"),
];

#[rustfmt::skip]
const NETWORK_TAGS: Table = &[
    Arg::new("tags", Type::TEXTS, "tags", AsParent, "The tags."),
];

#[rustfmt::skip]
const NODE_KUBELET_CONFIG: Table = &[
    Arg::new("insecure_kubelet_readonly_port_enabled", Text, "insecureKubeletReadonlyPortEnabled", AsParent,
        "Whether the unauthenticated port 10255 is open.")
        .kept().codec(UPPER_CASE_FLAG).one_of(&["FALSE", "TRUE"]),
];

#[rustfmt::skip]
const AUTO_LINUX: Table = &[
    Arg::new("cgroup_mode", Type::Form(&CHOICE), "cgroupMode", AsParent, "The cgroup version.")
        .kept().one_of(&["CGROUP_MODE_UNSPECIFIED", "CGROUP_MODE_V1", "CGROUP_MODE_V2"]),
    Arg::new("node_kernel_module_loading", Block(KERNEL_MODULES), "nodeKernelModuleLoading", AsParent,
        "Which kernel modules may be loaded."),
];

#[rustfmt::skip]
const NODE_POOL_DEFAULTS: Table = &[
    Arg::new("node_config_defaults", Block(NODE_CONFIG_DEFAULTS), "nodeConfigDefaults", AsParent,
        "Defaults of their `node_config`."),
];

#[rustfmt::skip]
const NODE_CONFIG_DEFAULTS: Table = &[
    Arg::new("containerd_config", Block(CONTAINERD), "containerdConfig", AsParent, "Settings of the container runtime.")
        .kept().via("desiredContainerdConfig"),
    Arg::new("gcfs_config", Block(GCFS), "gcfsConfig", RecreatesNodes, "Image streaming.")
        .kept().via("desiredGcfsConfig"),
    Arg::new("insecure_kubelet_readonly_port_enabled", Text, "nodeKubeletConfig.insecureKubeletReadonlyPortEnabled",
        AsParent,
        "Whether the unauthenticated port 10255 is open.")
        .kept().codec(UPPER_CASE_FLAG).one_of(&["FALSE", "TRUE"])
        .via("desiredNodeKubeletConfig.insecureKubeletReadonlyPortEnabled"),
    Arg::new("logging_variant", Text, "loggingConfig.variantConfig.variant", AsParent,
        "The throughput that the logging agent is sized for.")
        .kept().one_of(&["DEFAULT", "MAX_THROUGHPUT"]).when_absent(Lit::Text("DEFAULT"))
        .via("desiredNodePoolLoggingConfig.variantConfig.variant"),
];

#[rustfmt::skip]
const POD_AUTOSCALING: Table = &[
    Arg::new("hpa_profile", Text, "hpaProfile", AsParent, "`PERFORMANCE` reacts faster.")
        .required().one_of(&["NONE", "PERFORMANCE"]),
];

/// GKE drops the limits of an autoscaler that may not create pools.
fn drops_limits(at: &RowContext<'_>) -> bool {
    let is_off = || !at.config("enabled").as_bool().unwrap_or(at.prior("enabled").is_true());
    is_autopilot(at) || (at.prior("resource_limits").is_empty() && is_off())
}

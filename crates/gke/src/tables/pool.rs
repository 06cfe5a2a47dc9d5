//! A node pool's arguments, shared by the pool resource and a cluster's inline pools.

use poolwright_model::Type::{Block, Blocks, Bool, Float, Int, Text};
use poolwright_model::Update::{AsParent, AtCreate, InPlace, RecreatesNodes, Replace, Rotate};
use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Unset, Value};

use super::forms::{CHOICE, LINK, RANGE_OR_SIZE, RFC_1035, SECONDS, is_reached};
use super::node_config::NODE_CONFIG;
use poolwright_model::join;
use poolwright_pool::{ROTATION, TEMPORARY_NAME};

pub(super) const POOL: Table = join!(SETTINGS, ROTATION, &[TEMPORARY_NAME.must(Requirement::new(RFC_1035).timeless())]);

#[rustfmt::skip]
const SETTINGS: Table = &[
    Arg::new("name", Text, "name", Replace, "The pool's name in its cluster. Generated when omitted.")
        .kept().must(Requirement::new(RFC_1035).timeless().code("pool-name")).follows(&["name_prefix"]),
    Arg::new("name_prefix", Text, "@namePrefix", Replace, "The start of a generated name, for `create_before_destroy`.")
        .kept().write_only().must(Requirement::new(NAME_PREFIX).timeless().code("pool-name-prefix")),
    Arg::new("initial_node_count", Int, "initialNodeCount", AtCreate,
        "Nodes per zone at creation. Later changes have no effect on a pool that exists.")
        .kept().must(Requirement::new(Limit::Range(0, 1000)).advisory().code("pool-size")).yields(|_| true),
    Arg::new("node_count", Int, "@nodeCount", InPlace,
        "Nodes per zone. While the pool autoscales, this is only its size at creation.")
        .kept().must(Requirement::new(Limit::Range(0, 1000)).advisory().code("pool-size"))
        .yields(size_is_left_to_others).via(":setSize"),
    Arg::local("ignore_node_count_changes", Bool,
        "Does not read the pool's size, so only an edit of `node_count` resizes it. A rotation or deletion still reads \
         it."),
    Arg::new("node_locations", Type::TEXT_SET, "locations", InPlace,
        "The zones that hold the pool's nodes. Omitted or empty, the cluster's.")
        .kept().via("locations"),
    Arg::new("version", Type::Form(&Form::VERSION), "version", RecreatesNodes,
        "The nodes' Kubernetes version, in full or as a prefix. With `auto_upgrade` on, the lowest one.")
        .kept().yields(was_upgraded).via("nodeVersion"),
    Arg::new("max_pods_per_node", Int, "maxPodsConstraint.maxPodsPerNode", Rotate, "The most pods that one node runs.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted),
    Arg::output("instance_group_urls", Type::TEXTS, "instanceGroupUrls",
        "The instance group managers behind the pool, one per zone.")
        .follows(&["node_locations"]),
    Arg::output("managed_instance_group_urls", Type::TEXTS, "@instanceGroups",
        "The instance groups that those managers run.")
        .follows(&["node_locations"]),
    Arg::new("autoscaling", Block(AUTOSCALING), "autoscaling", InPlace,
        "Lets the cluster autoscaler choose the pool's size.")
        .switch("enabled").via(":setAutoscaling"),
    Arg::new("management", Block(MANAGEMENT), "management", InPlace, "What GKE does to the nodes unasked.")
        .kept().via(":setManagement"),
    Arg::new("upgrade_settings", Block(UPGRADE_SETTINGS), "upgradeSettings", InPlace,
        "How GKE recreates nodes, for upgrades and for other changes.")
        .cloud_filled().via("upgradeSettings"),
    Arg::new("node_drain_config", Block(NODE_DRAIN_CONFIG), "nodeDrainConfig", InPlace,
        "How GKE drains the nodes when the pool is deleted.")
        .cloud_filled().via("nodeDrainConfig"),
    Arg::new("maintenance_policy", Block(MAINTENANCE_POLICY), "maintenancePolicy", InPlace,
        "Holds off automatic upgrades of this pool.")
        .via("maintenancePolicy"),
    Arg::new("placement_policy", Block(PLACEMENT_POLICY), "placementPolicy", Rotate,
        "Where the nodes stand in relation to each other."),
    Arg::new("queued_provisioning", Block(QUEUED_PROVISIONING), "queuedProvisioning", RecreatesNodes,
        "Obtains nodes all at once, through ProvisioningRequest objects.")
        .via("queuedProvisioning"),
    Arg::new("network_config", Block(NETWORK_CONFIG), "networkConfig", Rotate,
        "The pool's own networking, where it differs from the cluster's.")
        .kept(),
    Arg::new("node_config", Block(NODE_CONFIG), "config", Rotate, "What each node is made of.").kept(),
];

#[rustfmt::skip]
const AUTOSCALING: Table = &[
    Arg::new("min_node_count", Int, "minNodeCount", AsParent, "The fewest nodes per zone.").range(0, i64::MAX),
    Arg::new("max_node_count", Int, "maxNodeCount", AsParent, "The most nodes per zone.").range(0, i64::MAX),
    Arg::new("total_min_node_count", Int, "totalMinNodeCount", AsParent,
        "The fewest nodes over all zones, in place of the per-zone limits.")
        .range(0, i64::MAX),
    Arg::new("total_max_node_count", Int, "totalMaxNodeCount", AsParent,
        "The most nodes over all zones, in place of the per-zone limits.")
        .range(0, i64::MAX),
    Arg::new("location_policy", Text, "locationPolicy", AsParent,
        "Whether growth keeps zones even, or takes capacity wherever there is some.")
        .kept().one_of(&["BALANCED", "ANY"]).derived_from(&["node_config.spot"]),
];

#[rustfmt::skip]
const MANAGEMENT: Table = &[
    Arg::new("auto_repair", Bool, "autoRepair", AsParent, "Recreates nodes that stay unhealthy.")
        .defaulted(Lit::Bool(true)),
    Arg::new("auto_upgrade", Bool, "autoUpgrade", AsParent, "Keeps the nodes' version in step with the control plane.")
        .defaulted(Lit::Bool(true)),
];

#[rustfmt::skip]
const UPGRADE_SETTINGS: Table = &[
    Arg::new("max_surge", Int, "maxSurge", AsParent, "Extra nodes that a surge upgrade may add.")
        .cloud_filled().unset(Unset::Sent(Lit::Int(1))).range(0, i64::MAX),
    Arg::new("max_unavailable", Int, "maxUnavailable", AsParent, "Nodes that a surge upgrade may take away at once.")
        .cloud_filled().range(0, i64::MAX),
    Arg::new("strategy", Text, "strategy", AsParent,
        "Whether nodes are swapped a few at a time, or a whole new set is built first.")
        .defaulted(Lit::Text("SURGE")).one_of(&["SURGE", "BLUE_GREEN", "SHORT_LIVED"]),
    Arg::new("blue_green_settings", Block(BLUE_GREEN_SETTINGS), "blueGreenSettings", AsParent,
        "The pace of the `BLUE_GREEN` strategy.")
        .kept(),
];

#[rustfmt::skip]
const BLUE_GREEN_SETTINGS: Table = &[
    Arg::new("node_pool_soak_duration", Type::Form(&Form::GO_DURATION), "nodePoolSoakDuration", AsParent,
        "How long the drained nodes are kept for a rollback.")
        .kept().codec(SECONDS),
    Arg::new("standard_rollout_policy", Block(STANDARD_ROLLOUT_POLICY), "standardRolloutPolicy", AsParent,
        "Drains the old nodes in batches.")
        .required(),
];

#[rustfmt::skip]
const STANDARD_ROLLOUT_POLICY: Table = &[
    Arg::new("batch_percentage", Float, "batchPercentage", AsParent, "The share of nodes in a batch, from 0 to 1.")
        .kept().range(0, 1).follows(&["batch_node_count"]),
    Arg::new("batch_node_count", Int, "batchNodeCount", AsParent, "The number of nodes in a batch.")
        .kept().follows(&["batch_percentage"]),
    Arg::new("batch_soak_duration", Type::Form(&Form::GO_DURATION), "batchSoakDuration", AsParent,
        "The pause after each batch.")
        .kept().codec(SECONDS),
];

#[rustfmt::skip]
const NODE_DRAIN_CONFIG: Table = &[
    Arg::new("respect_pdb_during_node_pool_deletion", Bool, "respectPdbDuringNodePoolDeletion", AsParent,
        "Waits for disruption budgets, for up to an hour."),
    Arg::new("pdb_timeout_duration", Type::Form(&Form::GO_DURATION), "pdbTimeoutDuration", AsParent,
        "How long to wait for disruption budgets.")
        .codec(SECONDS),
    Arg::new("grace_termination_duration", Type::Form(&Form::GO_DURATION), "graceTerminationDuration", AsParent,
        "The longest grace period that a pod gets.")
        .codec(SECONDS),
];

#[rustfmt::skip]
const MAINTENANCE_POLICY: Table = &[
    Arg::new("exclusion_until_end_of_support", Block(EXCLUSION_UNTIL_END_OF_SUPPORT), "exclusionUntilEndOfSupport",
        AsParent,
        "Keeps the pool on its version for as long as that is supported."),
];

#[rustfmt::skip]
const EXCLUSION_UNTIL_END_OF_SUPPORT: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns the exclusion on."),
    Arg::output("start_time", Text, "startTime", "When the exclusion began."),
    Arg::output("end_time", Text, "endTime", "When the exclusion ends."),
];

#[rustfmt::skip]
const PLACEMENT_POLICY: Table = &[
    Arg::new("type", Type::Form(&CHOICE), "type", AsParent, "`COMPACT` puts the nodes close together.").required(),
    Arg::new("policy_name", Text, "policyName", AsParent, "A Compute Engine resource policy to follow."),
    Arg::new("tpu_topology", Text, "tpuTopology", AsParent, "The shape of a TPU slice, such as `2x2x2`."),
];

#[rustfmt::skip]
const QUEUED_PROVISIONING: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns queued provisioning on.").required(),
];

#[rustfmt::skip]
const NETWORK_CONFIG: Table = &[
    Arg::new("create_pod_range", Bool, "createPodRange", Replace, "Makes a new secondary range for the pool's pods.")
        .write_only(),
    Arg::new("pod_range", Text, "podRange", AsParent, "The name of the secondary range that pods take addresses from.")
        .kept().derived_from(&["subnetwork"]),
    Arg::new("pod_ipv4_cidr_block", Type::Form(&RANGE_OR_SIZE), "podIpv4CidrBlock", Replace,
        "The addresses of a new pod range, or only its size, such as `/20`.")
        .kept().derived_from(&["pod_range", "subnetwork"]),
    Arg::new("enable_private_nodes", Bool, "enablePrivateNodes", RecreatesNodes, "Gives the nodes no public address.")
        .kept().via("nodeNetworkConfig.enablePrivateNodes"),
    Arg::new("subnetwork", Type::Form(&LINK), "subnetwork", AsParent, "The subnetwork that the nodes join.").kept(),
    Arg::new("accelerator_network_profile", Text, "acceleratorNetworkProfile", AsParent,
        "`auto` lets GKE set up the networks that the accelerators need.")
        .one_of(&["auto"]),
    Arg::new("additional_node_network_configs", Blocks(ADDITIONAL_NODE_NETWORK_CONFIGS), "additionalNodeNetworkConfigs",
        AsParent,
        "Further network interfaces for each node.")
        .kept(),
    Arg::new("additional_pod_network_configs", Blocks(ADDITIONAL_POD_NETWORK_CONFIGS), "additionalPodNetworkConfigs",
        AsParent,
        "Further networks for pods."),
    Arg::new("pod_cidr_overprovision_config", Block(POOL_OVERPROVISIONING), "podCidrOverprovisionConfig", AsParent,
        "Whether each node reserves twice as many addresses as it has pods.")
        .kept(),
    Arg::new("network_performance_config", Block(POOL_BANDWIDTH), "networkPerformanceConfig", RecreatesNodes,
        "The nodes' bandwidth.")
        .via("nodeNetworkConfig.networkPerformanceConfig"),
];

#[rustfmt::skip]
const ADDITIONAL_NODE_NETWORK_CONFIGS: Table = &[
    Arg::new("network", Type::Form(&LINK), "network", AsParent, "The interface's VPC network.").kept(),
    Arg::new("subnetwork", Type::Form(&LINK), "subnetwork", AsParent, "The interface's subnetwork.").kept(),
];

#[rustfmt::skip]
const ADDITIONAL_POD_NETWORK_CONFIGS: Table = &[
    Arg::new("subnetwork", Type::Form(&LINK), "subnetwork", AsParent, "The subnetwork that holds the range."),
    Arg::new("secondary_pod_range", Text, "secondaryPodRange", AsParent,
        "The secondary range that pods take addresses from."),
    Arg::new("max_pods_per_node", Int, "maxPodsPerNode.maxPodsPerNode", AsParent,
        "The most pods per node on this network.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted),
];

#[rustfmt::skip]
const POOL_OVERPROVISIONING: Table = &[
    Arg::new("disabled", Bool, "disable", AsParent, "Reserves no spare addresses.").required(),
];

#[rustfmt::skip]
const POOL_BANDWIDTH: Table = &[
    Arg::new("total_egress_bandwidth_tier", Text, "totalEgressBandwidthTier", AsParent,
        "`TIER_1` raises the limit on outgoing traffic.")
        .required(),
];

const NAME_PREFIX: Limit =
    Limit::Pattern("[a-z][-a-z0-9]{0,30}", "up to 31 lower-case letters, digits and `-`, starting with a letter");

/// GKE upgrades nodes by itself, and a configured version must not undo that.
fn was_upgraded(at: &RowContext<'_>) -> bool {
    let is_off = |flag: &Value| flag.as_bool() == Some(false);
    is_reached(at.config("version"), at.prior("version"))
        && !is_off(at.prior("management.auto_upgrade"))
        && !is_off(at.config("management.auto_upgrade"))
}

/// Whether a differing `node_count` is no change: the autoscaler owns it, or a release before 0.3.0 stored the live
/// size in spite of `ignore_node_count_changes`.
fn size_is_left_to_others(at: &RowContext<'_>) -> bool {
    let was_ignored = || at.prior(IGNORES_SIZE).is_true() || at.cluster(IGNORES_SIZE).is_true();
    let is_unedited = || at.is_unrecorded && was_ignored() && at.config("node_count") == at.prior("initial_node_count");
    !at.config("autoscaling").is_empty() || is_unedited()
}

const IGNORES_SIZE: &str = "ignore_node_count_changes";

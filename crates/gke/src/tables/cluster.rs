//! A cluster's identity, versions, mode and labels.

use poolwright_model::Type::{Block, Bool, Int, Text};
use poolwright_model::Update::{AsParent, AtCreate, InPlace, RecreatesNodes, Replace};
use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Form, Lit, Requirement, Table, Type, Unset, Value};

use super::forms::{RFC_1035, is_reached};

#[rustfmt::skip]
pub(super) const GENERAL: Table = &[
    Arg::new("name", Text, "name", Replace, "The cluster's name in its project and location.")
        .required().must(Requirement::new(RFC_1035).timeless().code("cluster-name")),
    Arg::new("description", Text, "description", Replace, "Free text about the cluster."),
    Arg::new("node_locations", Type::TEXT_SET, "locations", InPlace,
        "The zones that hold nodes. A zonal cluster's own zone is implied.")
        .kept().via("desiredLocations"),
    Arg::new("initial_node_count", Int, "initialNodeCount", AtCreate,
        "Nodes per zone in the default pool at creation. Later changes have no effect.")
        .cloud_filled().yields(|_| true),
    Arg::local("remove_default_node_pool", Bool, "Deletes the pool that GKE makes with the cluster."),
    Arg::local("deletion_protection", Bool, "Refuses to destroy the cluster until this is applied as false.")
        .defaulted(Lit::Bool(true)),
    Arg::local("skip_node_pool_refresh", Bool, "Leaves pools that are not declared inline out of `node_pool`."),
    Arg::local("ignore_node_count_changes", Bool, "Does the same for every inline pool as a pool's own argument."),
    Arg::new("min_master_version", Text, "@minMasterVersion", InPlace,
        "The lowest version of the control plane. Raising it above the running version upgrades the cluster.")
        .write_only().yields(is_minimum_already_met).via(":version"),
    Arg::output("master_version", Text, "currentMasterVersion", "The version that the control plane runs.")
        .follows(&["min_master_version"]),
    Arg::new("node_version", Type::Form(&Form::VERSION), "currentNodeVersion", RecreatesNodes,
        "The version of the default pool.")
        .kept()
        .yields(|at| {
            at.config(
                "remove_default_node_pool",
            ).is_true() || is_reached(at.config("node_version"), at.prior("node_version"))
        }),
    Arg::local("rollback_safe_upgrade", Block(ROLLBACK_SAFE_UPGRADE),
        "Makes the upgrades that `min_master_version` starts take two steps, so that the first can be undone."),
    Arg::new("desired_emulated_version", Text, "@desiredEmulatedVersion", InPlace,
        "The minor version to emulate, which completes a two-step upgrade.")
        .write_only().via("desiredEmulatedVersion"),
    Arg::output("emulated_version", Text, "currentEmulatedVersion",
        "The minor version that the control plane emulates.")
        .follows(&["min_master_version", "desired_emulated_version"]),
    Arg::new("release_channel", Block(RELEASE_CHANNEL), "releaseChannel", InPlace,
        "The stream of versions that the cluster follows.")
        .kept().via("desiredReleaseChannel"),
    Arg::new("gke_auto_upgrade_config", Block(GKE_AUTO_UPGRADE_CONFIG), "gkeAutoUpgradeConfig", InPlace,
        "The pace of automatic upgrades.")
        .kept().via("gkeAutoUpgradeConfig"),
    Arg::new("enable_kubernetes_alpha", Bool, "enableKubernetesAlpha", Replace,
        "Turns every alpha API on. GKE deletes such a cluster after 30 days.")
        .defaulted(Lit::Bool(false)),
    Arg::new("enable_k8s_beta_apis", Block(ENABLE_K8S_BETA_APIS), "enableK8sBetaApis", InPlace,
        "Beta APIs to serve. Taking one away replaces the cluster.")
        .except(Replace, "an API is taken away", loses_an_api).via("desiredK8sBetaApis"),
    Arg::new("enable_autopilot", Bool, "autopilot.enabled", Replace, "Leaves nodes entirely to GKE."),
    Arg::new("allow_net_admin", Bool, "autopilot.workloadPolicyConfig.allowNetAdmin", InPlace,
        "Lets Autopilot pods have the NET_ADMIN capability.")
        .via("desiredAutopilotWorkloadPolicyConfig.allowNetAdmin"),
    Arg::new("autopilot_privileged_admission", Type::TEXTS, "autopilot.privilegedAdmissionConfig.allowlistPaths",
        InPlace,
        "The `gke://` and `gs://` paths of allowlists for privileged workloads.")
        .unset(Unset::Sent(Lit::Texts(&["gke://*"]))).when_absent(Lit::Texts(&["gke://*"]))
        .via("desiredPrivilegedAdmissionConfig.allowlistPaths"),
    Arg::new("autopilot_cluster_policy_config", Block(AUTOPILOT_POLICY), "autopilot.clusterPolicyConfig", InPlace,
        "Autopilot's restrictions, applied to the whole cluster.")
        .kept().via("desiredAutopilotClusterPolicyConfig"),
    Arg::new("enable_tpu", Bool, "enableTpu", Replace, "Lets pods use Cloud TPU nodes."),
    Arg::output("tpu_ipv4_cidr_block", Text, "tpuIpv4CidrBlock", "The addresses of those TPUs."),
    Arg::new("resource_labels", Type::TEXT_MAP, "@labels", InPlace,
        "Google Cloud labels on the cluster. Labels that others set are kept.")
        .shared(),
    Arg::output("terraform_labels", Type::TEXT_MAP, "@terraformLabels",
        "`resource_labels` together with the provider's `default_labels`."),
    Arg::output("effective_labels", Type::TEXT_MAP, "resourceLabels", "Every label of the cluster, whoever set it."),
    Arg::output("label_fingerprint", Text, "labelFingerprint", "A hash of the labels."),
    Arg::output("endpoint", Text, "endpoint", "The address of the Kubernetes API."),
    Arg::output("self_link", Text, "selfLink", "The cluster's URL in the GKE API."),
    Arg::new("enterprise_config", Block(ENTERPRISE_CONFIG), "enterpriseConfig", InPlace, "The GKE edition.").kept(),
    Arg::new("fleet", Block(FLEET), "fleet", InPlace, "Registers the cluster with a fleet.")
        .cloud_filled().shown().via("desiredFleet"),
];

#[rustfmt::skip]
const ROLLBACK_SAFE_UPGRADE: Table = &[
    Arg::local("control_plane_soak_duration", Type::Form(&Form::GO_DURATION),
        "How long the new version emulates the old one."),
];

#[rustfmt::skip]
const RELEASE_CHANNEL: Table = &[
    Arg::new("channel", Text, "channel", AsParent, "The channel, or `UNSPECIFIED` for none.")
        .required().when_absent(Lit::Text("UNSPECIFIED"))
        .one_of(&["UNSPECIFIED", "RAPID", "REGULAR", "STABLE", "EXTENDED"]),
];

#[rustfmt::skip]
const GKE_AUTO_UPGRADE_CONFIG: Table = &[
    Arg::new("patch_mode", Text, "patchMode", AsParent, "`ACCELERATED` takes patches as soon as the channel has them.")
        .required(),
];

#[rustfmt::skip]
const ENABLE_K8S_BETA_APIS: Table = &[
    Arg::new("enabled_apis", Type::TEXT_SET, "enabledApis", AsParent, "The APIs, each as `group/version/resource`.")
        .required(),
];

#[rustfmt::skip]
const AUTOPILOT_POLICY: Table = &[
    Arg::new("no_system_mutation", Bool, "noSystemMutation", AsParent, "Forbids changes to objects that GKE manages."),
    Arg::new("no_system_impersonation", Bool, "noSystemImpersonation", AsParent,
        "Forbids impersonating GKE's own identities."),
    Arg::new("no_unsafe_webhooks", Bool, "noUnsafeWebhooks", AsParent,
        "Forbids webhooks that intercept system requests."),
    Arg::new("no_standard_node_pools", Bool, "noStandardNodePools", AsParent,
        "Forbids pools that Autopilot does not manage."),
];

#[rustfmt::skip]
const ENTERPRISE_CONFIG: Table = &[
    Arg::output("cluster_tier", Text, "clusterTier", "The edition in force.").follows(&["desired_tier"]),
    Arg::new("desired_tier", Text, "desiredTier", AsParent, "The edition to ask for.")
        .kept().one_of(&["STANDARD", "ENTERPRISE"]).via("desiredEnterpriseConfig.desiredTier"),
];

#[rustfmt::skip]
const FLEET: Table = &[
    Arg::new("project", Text, "project", AsParent, "The fleet's host project."),
    Arg::new("membership_type", Text, "membershipType", AsParent, "`LIGHTWEIGHT` registers with fewer features.")
        .one_of(&["LIGHTWEIGHT"]),
    Arg::output("membership", Text, "membership", "The membership's full name.").follows(&["project"]),
    Arg::output("membership_id", Text, "@id", "The last part of that name.").follows(&["project"]),
    Arg::output("membership_location", Text, "@location", "The membership's location.").follows(&["project"]),
    Arg::output("pre_registered", Bool, "preRegistered", "Whether the cluster was registered through the fleet API."),
];

fn loses_an_api(before: &Value, after: &Value) -> bool {
    let (before, after) = (before.at("enabled_apis"), after.at("enabled_apis"));
    !after.has_unknown() && before.items().iter().any(|api| !after.items().contains(api))
}

/// An import cannot read `min_master_version`, and a minimum that the cluster already meets needs no update.
fn is_minimum_already_met(at: &RowContext<'_>) -> bool {
    at.prior("min_master_version").is_empty() && is_reached(at.config("min_master_version"), at.prior("master_version"))
}

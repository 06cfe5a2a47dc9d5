//! Rules on a pool's size, zones, version and upgrades.

use std::cmp::Ordering;

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{any_at_fault, either, in_force, is, is_set, number, reported, when};
use poolwright_model::{Rule, Subject, Value, Version};

use super::common::foreign_zones;

/// For a pool that is a resource of its own.
pub(super) const STANDALONE: &[Rule] = &[
    Rule {
        code: "gke/pool-on-autopilot",
        severity: Warning,
        stage: Plan,
        arguments: &["cluster"],
        reason: "An Autopilot cluster manages its own nodes and takes no node pools.",
        cure: "Remove the pool, or put it in a Standard cluster.",
        source: "https://github.com/gke-labs/kube-agents/issues/920",
        check: |s| when(s.cluster.at("enable_autopilot").is_true()),
    },
    Rule {
        code: "gke/windows-needs-linux",
        severity: Warning,
        stage: Plan,
        arguments: &["node_config.image_type"],
        reason: "A Windows pool needs a Linux pool beside it, and the cluster has none yet.",
        cure: "Add a Linux pool, and name it in this pool's `depends_on`.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/858",
        check: |s| when(s.prior.is_null() && is_windows(s.config) && has_only(s, is_windows)),
    },
    Rule {
        code: "gke/sandbox-only-pool",
        severity: Warning,
        stage: Plan,
        arguments: &["node_config.sandbox_config"],
        reason: "A sandboxed pool needs a pool without GKE Sandbox beside it, and the cluster has none yet.",
        cure: "Add an ordinary pool, and name it in this pool's `depends_on`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/concepts/sandbox-pods",
        check: |s| when(s.prior.is_null() && is_sandboxed(s.config) && has_only(s, is_sandboxed)),
    },
];

pub(super) const POOL: &[Rule] = &[
    Rule {
        code: "gke/pool-name-and-prefix",
        severity: Error,
        stage: Plan,
        arguments: &["name_prefix", "name"],
        reason: "A pool is named by `name` or by `name_prefix`, not by both.",
        cure: "Remove one of them.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| when(s.prior.is_null() && is_set(s.config, "name") && is_set(s.config, "name_prefix")),
    },
    Rule {
        code: "gke/pool-two-counts",
        severity: Error,
        stage: Plan,
        arguments: &["initial_node_count", "node_count"],
        reason: "A new pool's size is given by both `initial_node_count` and `node_count`.",
        cure: "Keep `node_count` for a fixed size, or `initial_node_count` for a pool that scales.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| when(s.prior.is_null() && is_set(s.config, "initial_node_count") && is_set(s.config, "node_count")),
    },
    Rule {
        code: "gke/pool-zones",
        severity: Error,
        stage: Plan,
        arguments: &["node_locations"],
        reason: "A pool's nodes must be in zones of its cluster's region.",
        cure: "List only zones of that region.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let zones = Some(s.config.at("node_locations")).filter(|zones| !zones.is_empty())?;
            foreign_zones(zones, s.config.at("location").text().or_else(|| s.cluster.at("location").text())?)
        },
    },
    Rule {
        code: "gke/pool-version-skew",
        severity: Warning,
        stage: Plan,
        arguments: &["version"],
        reason: "Nodes can be neither newer than the control plane nor more than two minor versions behind it.",
        cure: "Upgrade the control plane first, or choose a version within that range.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/node-pools",
        check: version_skew,
    },
    Rule {
        code: "gke/scale-min-max",
        severity: Error,
        stage: Validate,
        arguments: &["autoscaling.min_node_count", "autoscaling.max_node_count"],
        reason: "`min_node_count` is above `max_node_count`.",
        cure: "Lower the minimum or raise the maximum.",
        source: "GKE API reference, NodePoolAutoscaling",
        check: |s| inverted(s.config, "autoscaling.min_node_count", "autoscaling.max_node_count"),
    },
    Rule {
        code: "gke/scale-total-min-max",
        severity: Error,
        stage: Validate,
        arguments: &["autoscaling.total_min_node_count", "autoscaling.total_max_node_count"],
        reason: "`total_min_node_count` is above `total_max_node_count`.",
        cure: "Lower the minimum or raise the maximum.",
        source: "GKE API reference, NodePoolAutoscaling",
        check: |s| inverted(s.config, "autoscaling.total_min_node_count", "autoscaling.total_max_node_count"),
    },
    Rule {
        code: "gke/scale-mixed",
        severity: Error,
        stage: Validate,
        arguments: &[
            "autoscaling.total_max_node_count",
            "autoscaling.total_min_node_count",
            "autoscaling.max_node_count",
            "autoscaling.min_node_count",
        ],
        reason: "The autoscaler takes limits for each zone or limits for the whole pool, not both.",
        cure: "Keep either `min_node_count` and `max_node_count`, or the two `total_` limits.",
        source: "GKE API reference, NodePoolAutoscaling",
        check: |s| {
            let any = |names: [&str; 2]| any_at_fault(names, |name| is_set(s.config.at("autoscaling"), name));
            when(any(["total_min_node_count", "total_max_node_count"]) && any(["min_node_count", "max_node_count"]))
        },
    },
    Rule {
        code: "gke/scale-no-max",
        severity: Error,
        stage: Plan,
        arguments: &["autoscaling"],
        reason: "The autoscaler needs a maximum above zero.",
        cure: "Set `max_node_count` or `total_max_node_count`, or remove the `autoscaling` block.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/pull/1554",
        check: |s| {
            let limits = s.config.at("autoscaling");
            when(
                !limits.is_empty()
                    && limits.at("max_node_count").is_zero()
                    && limits.at("total_max_node_count").is_zero(),
            )
        },
    },
    Rule {
        code: "gke/channel-management",
        severity: Warning,
        stage: Plan,
        arguments: &["management"],
        reason: "GKE has refused to switch off automatic upgrades or repairs in a cluster that follows a release \
                 channel.",
        cure: "Leave both on, or set the cluster's `release_channel` to UNSPECIFIED.",
        source: "https://github.com/kaiwaehner/\
                 hivemq-mqtt-tensorflow-kafka-realtime-iot-machine-learning-training-inference/issues/47",
        check: |s| {
            let off = |name| s.config.at("management").at(name).as_bool() == Some(false);
            let repair_off = || off("auto_repair") && s.config.at("node_config.flex_start").is_zero();
            let channel = either(|| off("auto_upgrade"), repair_off)
                .then(|| s.cluster.at("release_channel.channel").text())??;
            (channel != "UNSPECIFIED").then(|| format!("The cluster follows {channel}."))
        },
    },
    Rule {
        code: "gke/flex-repair",
        severity: Warning,
        stage: Plan,
        arguments: &["node_config.flex_start", "management"],
        reason: "Flex-start nodes are meant to run without automatic repair.",
        cure: "Set `auto_repair = false` in `management`.",
        source: "https://github.com/GoogleCloudPlatform/cluster-toolkit/pull/4027",
        check: |s| {
            let repairs = || s.planned.at("management.auto_repair").as_bool() != Some(false);
            when(s.config.at("node_config.flex_start").is_true() && repairs())
        },
    },
    Rule {
        code: "gke/surge-limit",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_surge", "upgrade_settings.max_unavailable"],
        reason: "GKE upgrades at most 20 nodes of a pool at once.",
        cure: "Keep the sum of `max_surge` and `max_unavailable` at 20 or less.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let settings = in_force(s).at("upgrade_settings");
            when(number(settings, "max_surge").saturating_add(number(settings, "max_unavailable")) > 20)
        },
    },
    Rule {
        code: "gke/surge-zero",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_surge", "upgrade_settings.max_unavailable", "upgrade_settings.strategy"],
        reason: "With no surge and no unavailable node, an upgrade can make no progress.",
        cure: "Set `max_surge` or `max_unavailable` to 1 or more.",
        source: "GKE API reference, UpgradeSettings",
        check: |s| {
            let settings = in_force(s).at("upgrade_settings");
            let zero = |name| settings.at(name).as_int() == Some(0);
            when(zero("max_surge") && zero("max_unavailable") && !is(settings, "strategy", "BLUE_GREEN"))
        },
    },
    Rule {
        code: "gke/surge-wrong-strategy",
        severity: Error,
        stage: Plan,
        arguments: &["upgrade_settings.max_surge", "upgrade_settings.max_unavailable", "upgrade_settings.strategy"],
        reason: "`max_surge` and `max_unavailable` belong to the SURGE strategy, not to BLUE_GREEN.",
        cure: "Remove them, or change `strategy`.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            let surges = ["upgrade_settings.max_surge", "upgrade_settings.max_unavailable"];
            when(
                is(s.config, "upgrade_settings.strategy", "BLUE_GREEN")
                    && any_at_fault(surges, |path| is_newly_set(s, path)),
            )
        },
    },
    Rule {
        code: "gke/blue-green-wrong-strategy",
        severity: Error,
        stage: Plan,
        arguments: &["upgrade_settings.blue_green_settings", "upgrade_settings.strategy"],
        reason: "`blue_green_settings` belongs to the BLUE_GREEN strategy.",
        cure: "Set `strategy = \"BLUE_GREEN\"`, or remove the block.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            when(
                is_newly_set(s, "upgrade_settings.blue_green_settings")
                    && !is(s.config, "upgrade_settings.strategy", "BLUE_GREEN"),
            )
        },
    },
    Rule {
        code: "gke/blue-green-batch",
        severity: Error,
        stage: Plan,
        arguments: &["upgrade_settings.blue_green_settings.standard_rollout_policy"],
        reason: "A batch is either a number of nodes or a share of the pool above 0 and up to 1.",
        cure: "Set `batch_node_count`, or `batch_percentage` as a fraction such as 0.25.",
        source: "GKE API reference, StandardRolloutPolicy",
        check: |s| {
            let policy = s.config.at("upgrade_settings.blue_green_settings.standard_rollout_policy");
            let share = policy.at("batch_percentage").as_float().filter(|share| *share != 0.0)?;
            when(!(0.0..=1.0).contains(&share) || is_set(policy, "batch_node_count"))
        },
    },
    Rule {
        code: "gke/queued-reservation",
        severity: Error,
        stage: Plan,
        arguments: &["queued_provisioning.enabled", "node_config.reservation_affinity"],
        reason: "Queued provisioning cannot draw on reservations.",
        cure: "Add `reservation_affinity { consume_reservation_type = \"NO_RESERVATION\" }` to `node_config`.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/18341",
        check: |s| {
            let is_unreserved =
                || is(s.planned, "node_config.reservation_affinity.consume_reservation_type", "NO_RESERVATION");
            when(s.config.at("queued_provisioning.enabled").is_true() && !is_unreserved())
        },
    },
    Rule {
        code: "gke/max-pods-routes",
        severity: Warning,
        stage: Plan,
        arguments: &["max_pods_per_node"],
        reason: "Only a VPC-native cluster lets a pool choose its number of pods.",
        cure: "Remove `max_pods_per_node`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/flexible-pod-cidr",
        check: |s| when(is(s.cluster, "networking_mode", "ROUTES") && is_newly_set(s, "max_pods_per_node")),
    },
    Rule {
        code: "gke/pod-range",
        severity: Warning,
        stage: Plan,
        arguments: &["network_config.pod_ipv4_cidr_block", "network_config.create_pod_range"],
        reason: "A pool's own block of pod addresses applies only to a new range in a VPC-native cluster.",
        cure: "Set `create_pod_range = true`, or name an existing range with `pod_range` alone.",
        source: "GKE API reference, NodeNetworkConfig",
        check: |s| {
            let applies = || {
                s.config.at("network_config.create_pod_range").is_true() && !is(s.cluster, "networking_mode", "ROUTES")
            };
            when(is_newly_set(s, "network_config.pod_ipv4_cidr_block") && !applies())
        },
    },
];

/// Whether `path` is set to a value that the pool does not already have. Upstream's plans repeat values that GKE once
/// chose, and those do not count.
fn is_newly_set(subject: &Subject<'_>, path: &str) -> bool {
    is_set(subject.config, path) && in_force(subject).at(path) != subject.prior.at(path)
}

fn inverted(pool: &Value, min: &str, max: &str) -> Option<String> {
    let (min, max) = (number(pool, min), number(pool, max));
    (max > 0 && min > max).then(|| format!("They are {min} and {max}."))
}

fn version_skew(subject: &Subject<'_>) -> Option<String> {
    let nodes = Version::parse(subject.config.at("version").text()?)?;
    let (running, wanted) = (reported(subject.cluster, "master_version"), subject.cluster.at("min_master_version"));
    if wanted.is_unknown() || is(subject.cluster, "min_master_version", "latest") {
        return None;
    }
    let versions =
        [running, wanted.text()].into_iter().flatten().filter_map(|text| Some((Version::parse(text)?, text)));
    let (master, spelt) = versions.max_by(|(a, _), (b, _)| a.compare(b))?;
    // `min_master_version` is only a floor, so alone it cannot show that a pool is too new.
    let too_new = running.is_some() && nodes.compare(&master) == Ordering::Greater;
    (too_new || master.minor().saturating_sub(nodes.minor()) > 2).then(|| format!("The control plane is at {spelt}."))
}

fn is_windows(pool: &Value) -> bool {
    pool.at("node_config.image_type").text().is_some_and(|image| image.to_ascii_uppercase().starts_with("WINDOWS"))
}

fn is_sandboxed(pool: &Value) -> bool {
    is_set(pool, "node_config.sandbox_config")
}

/// Whether the cluster is running, and every pool that it has passes `test`.
fn has_only(subject: &Subject<'_>, test: fn(&Value) -> bool) -> bool {
    let pools = subject.cluster.at("node_pool");
    is_set(subject.cluster, "master_version") && matches!(pools, Value::List(pools) if pools.iter().all(test))
}

//! Rules on a cluster's nodes, mode and add-ons.

use std::cmp::Ordering;

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, either, in_force, is, is_set, naming, texts_at_fault, when};
use poolwright_model::{Rule, Version};

use super::common::{GCLOUD, foreign_zones, is_autopilot, lacks_workload_identity};
use crate::name::{self, is_project_number, is_zone};

/// The arguments that Autopilot manages itself.
const STANDARD_ONLY: &[&str] =
    &["remove_default_node_pool", "network_policy.enabled", "node_pool", "cluster_autoscaling.resource_limits"];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/cluster-location",
        severity: Error,
        stage: Plan,
        arguments: &["location"],
        reason: "A location is a region such as europe-west1, or a zone such as europe-west1-b.",
        cure: "Correct the spelling. `gcloud compute zones list` shows them all.",
        source: "The acceptance tests of hashicorp/google 7.33.0",
        check: |s| naming(s.config.at("location").text().map(name::location).filter(|location| !is_location(location))),
    },
    Rule {
        code: "gke/cluster-no-nodes",
        severity: Error,
        stage: Plan,
        arguments: &["initial_node_count", "node_pool", "enable_autopilot"],
        reason: "A Standard cluster is created with at least one node, even if its default pool is then removed.",
        cure: "Set `initial_node_count = 1`, or add a `node_pool` block.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/13540",
        check: |s| {
            when(
                s.prior.is_null()
                    && ["initial_node_count", "node_pool", "enable_autopilot"]
                        .iter()
                        .all(|name| s.config.at(name).is_zero()),
            )
        },
    },
    Rule {
        code: "gke/cluster-pool-and-config",
        severity: Error,
        stage: Plan,
        arguments: &["node_pool", "initial_node_count", "node_config"],
        reason: "A cluster with `node_pool` blocks has no default pool for `initial_node_count` and `node_config` \
                 to describe.",
        cure: "Move those settings into a `node_pool` block.",
        source: "GKE API reference, Cluster.nodePools",
        check: |s| {
            let describes_default =
                || either(|| is_set(s.config, "initial_node_count"), || is_set(s.config, "node_config"));
            when(s.prior.is_null() && is_set(s.config, "node_pool") && describes_default())
        },
    },
    Rule {
        code: "gke/cluster-own-zone",
        severity: Error,
        stage: Plan,
        arguments: &["node_locations", "location"],
        reason: "A zonal cluster's `node_locations` lists its other zones, not its own.",
        cure: "Remove the cluster's own zone from the list.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            let own = s.planned.at("location").text().filter(|location| is_zone(location))?;
            naming(texts_at_fault(s.config.at("node_locations"), |zone| zone == own))
        },
    },
    Rule {
        code: "gke/cluster-zones",
        severity: Error,
        stage: Plan,
        arguments: &["node_locations", "location"],
        reason: "A cluster's nodes must be in zones of its region.",
        cure: "List only zones of that region.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| foreign_zones(s.config.at("node_locations"), s.planned.at("location").text()?),
    },
    Rule {
        code: "gke/cluster-node-version",
        severity: Error,
        stage: Plan,
        arguments: &["node_version", "min_master_version"],
        reason: "A new cluster's default pool starts at the version of its control plane.",
        cure: "Set `min_master_version` to the same version, or remove `node_version`.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            let release = |name| s.config.at(name).text().and_then(|version| version.split('-').next());
            when(s.prior.is_null() && Some(release("node_version")?) != release("min_master_version"))
        },
    },
    Rule {
        code: "gke/cluster-node-version-removed",
        severity: Error,
        stage: Plan,
        arguments: &["node_version", "remove_default_node_pool"],
        reason: "`node_version` is the version of the default pool, which this cluster removes.",
        cure: "Set `version` on the pools instead.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/9021",
        check: |s| {
            when(s.prior.is_null() && is_set(s.config, "node_version") && is_set(s.config, "remove_default_node_pool"))
        },
    },
    Rule {
        code: "gke/sandbox-default-pool",
        severity: Warning,
        stage: Plan,
        arguments: &["node_config.sandbox_config"],
        reason: "A cluster's default pool cannot use GKE Sandbox.",
        cure: "Move `sandbox_config` to a second pool.",
        source: "https://cloud.google.com/kubernetes-engine/docs/concepts/sandbox-pods",
        check: |s| when(s.prior.is_null() && is_set(s.config, "node_config.sandbox_config")),
    },
    Rule {
        code: "gke/autopilot-zonal",
        severity: Error,
        stage: Plan,
        arguments: &["location", "enable_autopilot"],
        reason: "An Autopilot cluster is regional.",
        cure: "Set `location` to a region.",
        source: "GKE answers \"Autopilot clusters must be regional clusters.\"",
        check: |s| when(is_autopilot(s.config) && is_zone(s.planned.at("location").text()?)),
    },
    Rule {
        code: "gke/autopilot-standard-only",
        severity: Error,
        stage: Plan,
        arguments: &[
            "enable_autopilot",
            "remove_default_node_pool",
            "network_policy.enabled",
            "node_pool",
            "cluster_autoscaling.resource_limits",
        ],
        reason: "Autopilot manages nodes, their limits and network policy itself.",
        cure: "Remove these settings, or use a Standard cluster.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            naming(at_fault(STANDARD_ONLY.iter().copied(), |path| {
                s.prior.is_null() && is_autopilot(s.config) && is_set(s.config, path)
            }))
        },
    },
    Rule {
        code: "gke/autopilot-kubelet",
        severity: Error,
        stage: Plan,
        arguments: &[
            "node_pool_defaults.node_config_defaults.insecure_kubelet_readonly_port_enabled",
            "enable_autopilot",
        ],
        reason: "Autopilot takes no kubelet settings in `node_pool_defaults`.",
        cure: "Set it in `node_pool_auto_config.node_kubelet_config` instead.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/2075",
        check: |s| {
            when(
                is_autopilot(s.config)
                    && is_set(
                        s.config,
                        "node_pool_defaults.node_config_defaults.insecure_kubelet_readonly_port_enabled",
                    ),
            )
        },
    },
    Rule {
        code: "gke/nap-limits",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "cluster_autoscaling.resource_limits",
            "cluster_autoscaling.enabled",
            "enable_autopilot",
            "cluster_autoscaling.default_compute_class_enabled",
        ],
        reason: "Node auto-provisioning needs limits for both cpu and memory.",
        cure: "Add a `resource_limits` block for each.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let scaling = in_force(s).at("cluster_autoscaling");
            let needs_limits = scaling.at("enabled").is_true()
                && !is_autopilot(s.config)
                && !is_set(scaling, "default_compute_class_enabled");
            let limits = |resource| {
                scaling.at("resource_limits").items().iter().any(|limit| is(limit, "resource_type", resource))
            };
            naming(["cpu", "memory"].into_iter().filter(|resource| needs_limits && !limits(resource)))
        },
    },
    Rule {
        code: "gke/nap-tags",
        severity: Error,
        stage: Plan,
        arguments: &["node_pool_auto_config.network_tags.tags", "cluster_autoscaling.enabled", "enable_autopilot"],
        reason: "These tags go on pools that GKE creates, and this cluster creates none.",
        cure: "Switch on `cluster_autoscaling`, or set `tags` on the pools.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            let provisions = is_autopilot(s.config) || s.planned.at("cluster_autoscaling.enabled").is_true();
            when(is_set(s.config, "node_pool_auto_config.network_tags.tags") && !provisions)
        },
    },
    Rule {
        code: "gke/mesh-identity",
        severity: Warning,
        stage: Plan,
        arguments: &["mesh_certificates.enable_certificates", "workload_identity_config", "enable_autopilot"],
        reason: "Mesh certificates need Workload Identity.",
        cure: "Add `workload_identity_config` with a `workload_pool`.",
        source: "GKE API reference, MeshCertificates",
        check: |s| {
            when(s.config.at("mesh_certificates.enable_certificates").is_true() && lacks_workload_identity(s.planned))
        },
    },
    Rule {
        code: "gke/connector-identity",
        severity: Warning,
        stage: Plan,
        arguments: &["addons_config.config_connector_config.enabled", "workload_identity_config", "enable_autopilot"],
        reason: "Config Connector needs Workload Identity.",
        cure: "Add `workload_identity_config` with a `workload_pool`.",
        source: GCLOUD,
        check: |s| {
            when(
                s.config.at("addons_config.config_connector_config.enabled").is_true()
                    && lacks_workload_identity(s.planned),
            )
        },
    },
    Rule {
        code: "gke/cloudrun-balancer",
        severity: Warning,
        stage: Plan,
        arguments: &["addons_config.cloudrun_config.disabled", "addons_config.http_load_balancing.disabled"],
        reason: "Cloud Run needs HTTP load balancing.",
        cure: "Switch `http_load_balancing` on, or Cloud Run off.",
        source: GCLOUD,
        check: |s| {
            let runs = s.config.at("addons_config.cloudrun_config.disabled").as_bool() == Some(false);
            when(runs && s.planned.at("addons_config.http_load_balancing.disabled").is_true())
        },
    },
    Rule {
        code: "gke/monitoring-workloads",
        severity: Error,
        stage: Plan,
        arguments: &["monitoring_config.enable_components", "min_master_version"],
        reason: "Workload monitoring ended with GKE 1.24.",
        cure: "Remove WORKLOADS, and use `managed_prometheus`.",
        source: "https://github.com/mozilla/terraform-modules/pull/69",
        check: |s| {
            let version = || {
                s.prior
                    .at("master_version")
                    .text()
                    .or_else(|| s.config.at("min_master_version").text())
                    .and_then(Version::parse)
            };
            let is_older = || {
                version()
                    .zip(Version::parse("1.24"))
                    .is_some_and(|(version, end)| version.compare(&end) == Ordering::Less)
            };
            let components = in_force(s).at("monitoring_config.enable_components");
            when(texts_at_fault(components, |name| name == "WORKLOADS").next().is_some() && !is_older())
        },
    },
    Rule {
        code: "gke/monitoring-legacy",
        severity: Error,
        stage: Plan,
        arguments: &["monitoring_service"],
        reason: "Legacy monitoring ended with GKE 1.15.",
        cure: "Use monitoring.googleapis.com/kubernetes.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/384",
        check: |s| when(is(s.config, "monitoring_service", "monitoring.googleapis.com")),
    },
    Rule {
        code: "gke/binary-authorization-mode",
        severity: Error,
        stage: Plan,
        arguments: &["binary_authorization.enabled", "binary_authorization.evaluation_mode"],
        reason: "`enabled` and `evaluation_mode` are two ways to set one thing.",
        cure: "Keep only `evaluation_mode`.",
        source: "hashicorp/google 7.33.0 refuses it too",
        check: |s| {
            when(
                s.config.at("binary_authorization.enabled").is_true()
                    && is_set(s.config, "binary_authorization.evaluation_mode"),
            )
        },
    },
    Rule {
        code: "gke/groups-name",
        severity: Warning,
        stage: Plan,
        arguments: &["authenticator_groups_config.security_group"],
        reason: "The group for RBAC must be named gke-security-groups@ and your domain.",
        cure: "Create a group of that name, and make your own groups its members.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            when(!s.config.at("authenticator_groups_config.security_group").text()?.starts_with("gke-security-groups@"))
        },
    },
    Rule {
        code: "gke/notification-topic",
        severity: Warning,
        stage: Plan,
        arguments: &["notification_config.pubsub.topic"],
        reason: "Notifications go to a topic of the cluster's own project, written as \
                 projects/PROJECT/topics/TOPIC.",
        cure: "Use the `id` of a topic in that project.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let topic = s.config.at("notification_config.pubsub.topic").text()?;
            let ["projects", project, "topics", _] = topic.split('/').collect::<Vec<_>>()[..] else {
                return when(true);
            };
            when(are_different_projects(project, s.planned.at("project").text()?))
        },
    },
    Rule {
        code: "gke/fleet-move",
        severity: Error,
        stage: Plan,
        arguments: &["fleet.project"],
        reason: "A registered cluster cannot move straight to another fleet.",
        cure: "Remove `fleet` and apply, then add it with the new project.",
        source: "GKE API reference, Fleet",
        check: |s| {
            when(are_different_projects(s.prior.at("fleet.project").text()?, s.config.at("fleet.project").text()?))
        },
    },
];

/// Only the form of the name is checked, since Google keeps adding regions.
fn is_location(location: &str) -> bool {
    location.contains('-')
        && location.contains(|c: char| c.is_ascii_digit())
        && location.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

/// An id and a number may name the same project.
fn are_different_projects(one: &str, other: &str) -> bool {
    one != other && is_project_number(one) == is_project_number(other)
}

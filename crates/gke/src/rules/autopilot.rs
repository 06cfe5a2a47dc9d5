//! Rules on what an Autopilot cluster cannot do without.

use poolwright_model::Rule;
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, is, is_set, naming, newly, when};

use super::common::{is_autopilot, is_off};

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/autopilot-prometheus",
        severity: Error,
        stage: Plan,
        arguments: &["monitoring_config.managed_prometheus.enabled", "enable_autopilot"],
        reason: "An Autopilot cluster always runs Managed Service for Prometheus.",
        cure: "Remove `managed_prometheus`, or set `enabled = true` in it.",
        source: "GKE answers \"Managed Service for Prometheus cannot be disabled in Autopilot clusters\"",
        check: |s| {
            newly(s, |cluster| is_autopilot(cluster) && is_off(cluster, "monitoring_config.managed_prometheus.enabled"))
        },
    },
    Rule {
        code: "gke/autopilot-addons",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "addons_config.http_load_balancing",
            "addons_config.horizontal_pod_autoscaling",
            "addons_config.gce_persistent_disk_csi_driver_config",
            "enable_autopilot",
        ],
        reason: "An Autopilot cluster needs HTTP load balancing, horizontal pod autoscaling and the driver for \
                 persistent disks.",
        cure: "Remove the blocks that switch them off.",
        source: "https://github.com/GoogleCloudPlatform/cloud-foundation-fabric/pull/1746",
        check: |s| {
            let addons = is_autopilot(s.config).then(|| s.config.at("addons_config"))?;
            let needed = ["http_load_balancing", "horizontal_pod_autoscaling", "gce_persistent_disk_csi_driver_config"];
            // Some add-ons have a `disabled` flag, and others an `enabled` flag.
            naming(at_fault(needed, |name| is_set(addons.at(name), "disabled") || is_off(addons.at(name), "enabled")))
        },
    },
    Rule {
        code: "gke/autopilot-vertical-scaling",
        severity: Warning,
        stage: Plan,
        arguments: &["vertical_pod_autoscaling.enabled", "enable_autopilot"],
        reason: "An Autopilot cluster needs vertical pod autoscaling.",
        cure: "Remove `vertical_pod_autoscaling`, or set `enabled = true` in it.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/pull/1564",
        check: |s| when(is_autopilot(s.config) && is_off(s.config, "vertical_pod_autoscaling.enabled")),
    },
    Rule {
        code: "gke/autopilot-channel",
        severity: Warning,
        stage: Plan,
        arguments: &["release_channel.channel", "enable_autopilot"],
        reason: "An Autopilot cluster always follows a release channel.",
        cure: "Choose a channel, or remove `release_channel`.",
        source: "https://github.com/mineiros-io/terraform-google-gke-autopilot-cluster/pull/2",
        check: |s| when(is_autopilot(s.config) && is(s.config, "release_channel.channel", "UNSPECIFIED")),
    },
];

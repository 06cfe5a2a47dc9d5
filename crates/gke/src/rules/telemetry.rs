//! Rules on logs, metrics and notifications.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, in_force, is, is_set, naming, when};
use poolwright_model::{Rule, Value};

use super::common::{GCLOUD, is_off};

/// The older and the newer argument for logs, and the same for metrics.
const SPELLINGS: [[&str; 2]; 2] = [
    ["logging_service", "logging_config.enable_components"],
    ["monitoring_service", "monitoring_config.enable_components"],
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/service-and-config",
        severity: Error,
        stage: Plan,
        arguments: &[
            "logging_service",
            "monitoring_service",
            "logging_config.enable_components",
            "monitoring_config.enable_components",
        ],
        reason: "GKE takes either the services or the components of logs and metrics at creation, and here they \
                 disagree.",
        cure: "Remove the service, and let `enable_components` say what is collected.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/10805",
        check: |s| {
            let disagree = |[service, components]: &[&str; 2]| {
                let listed = matches!(s.config.at(components), Value::List(_));
                listed && is_set(s.config, service) && is(s.config, service, "none") == is_set(s.config, components)
            };
            naming(
                at_fault(SPELLINGS, |pair| s.prior.is_null() && disagree(pair)).into_iter().map(|[service, _]| service),
            )
        },
    },
    Rule {
        code: "gke/system-components",
        severity: Warning,
        stage: Plan,
        arguments: &["logging_config.enable_components", "monitoring_config.enable_components"],
        reason: "GKE collects no logs or metrics without those of the system's components.",
        cure: "Add SYSTEM_COMPONENTS to the list.",
        source: GCLOUD,
        check: |s| {
            naming(at_fault(SPELLINGS.map(|[_, components]| components), |components| {
                is_set(s.config, components)
                    && !s.config.at(components).strings().any(|name| name == "SYSTEM_COMPONENTS")
            }))
        },
    },
    Rule {
        code: "gke/addon-telemetry",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "addons_config.config_connector_config.enabled",
            "addons_config.cloudrun_config.disabled",
            "logging_service",
            "monitoring_service",
            "logging_config.enable_components",
            "monitoring_config.enable_components",
        ],
        reason: "Config Connector and Cloud Run need the system's logs and metrics.",
        cure: "Collect both, or switch the add-on off.",
        source: GCLOUD,
        check: |s| {
            let needs = is_set(in_force(s), "addons_config.config_connector_config.enabled")
                || is_off(in_force(s), "addons_config.cloudrun_config.disabled");
            // An empty list of metrics leaves a running cluster's alone.
            let no_logs =
                || matches!(s.config.at("logging_config.enable_components"), Value::List(names) if names.is_empty());
            when(needs && (no_logs() || SPELLINGS.iter().any(|[service, _]| is(s.config, service, "none"))))
        },
    },
    Rule {
        code: "gke/auto-monitoring-prometheus",
        severity: Warning,
        stage: Plan,
        arguments: &["monitoring_config.managed_prometheus"],
        reason: "Automatic monitoring of workloads needs Managed Service for Prometheus.",
        cure: "Set `enabled = true`, or `scope = \"NONE\"`.",
        source: GCLOUD,
        check: |s| {
            let prometheus = s.config.at("monitoring_config.managed_prometheus");
            when(is(prometheus, "auto_monitoring_config.scope", "ALL") && is_off(prometheus, "enabled"))
        },
    },
    Rule {
        code: "gke/notification-no-topic",
        severity: Warning,
        stage: Plan,
        arguments: &["notification_config.pubsub.enabled", "notification_config.pubsub.topic"],
        reason: "Notifications need a topic to go to.",
        cure: "Set `topic`, or `enabled = false`.",
        source: GCLOUD,
        check: |s| {
            when(
                is_set(s.config, "notification_config.pubsub.enabled")
                    && !is_set(s.config, "notification_config.pubsub.topic"),
            )
        },
    },
];

//! Logs, metrics, notifications and maintenance.

use poolwright_model::Type::{Block, BlockSet, Bool, Int, Text};
use poolwright_model::Update::{AsParent, InPlace};
use poolwright_model::{Arg, Form, Lit, Table, Type};

use super::addons::ENABLED;
use super::common::{NOT_ENABLED, never};
use super::forms::{CHOICE, CLOCK, EXCLUSIONS, INSTANT, RECURRENCE, SECONDS};

#[rustfmt::skip]
pub(super) const OPERATIONS: Table = &[
    Arg::new("logging_service", Text, "loggingService", InPlace, "Where logs go, or `none`. `logging_config` is finer.")
        .kept().one_of(&["logging.googleapis.com", "logging.googleapis.com/kubernetes", "none"])
        .follows(&["logging_config"]).via(":services"),
    Arg::new("monitoring_service", Text, "monitoringService", InPlace,
        "Where metrics go, or `none`. `monitoring_config` is finer.")
        .kept().one_of(&["monitoring.googleapis.com", "monitoring.googleapis.com/kubernetes", "none"])
        .follows(&["monitoring_config"]).via(":services"),
    Arg::new("logging_config", Block(LOGGING_CONFIG), "loggingConfig", InPlace, "What Cloud Logging collects.")
        .kept().via("desiredLoggingConfig"),
    Arg::new("monitoring_config", Block(MONITORING_CONFIG), "monitoringConfig", InPlace,
        "What Cloud Monitoring collects.")
        .kept().via("desiredMonitoringConfig"),
    Arg::new("notification_config", Block(NOTIFICATION_CONFIG), "notificationConfig", InPlace,
        "Messages about upgrades and security bulletins.")
        .kept().off_when_deleted(&[("pubsub.enabled", Lit::Bool(false))], never).via("desiredNotificationConfig"),
    Arg::new("cost_management_config", Block(ENABLED), "costManagementConfig", InPlace,
        "Breaks the bill down by namespace and label.")
        .kept().off_when_deleted(NOT_ENABLED, never).via("desiredCostManagementConfig"),
    Arg::new("resource_usage_export_config", Block(RESOURCE_USAGE_EXPORT_CONFIG), "resourceUsageExportConfig", InPlace,
        "Exports what each namespace uses to BigQuery.")
        .via("desiredResourceUsageExportConfig"),
    Arg::new("maintenance_policy", Block(CLUSTER_MAINTENANCE_POLICY), "maintenancePolicy", InPlace,
        "When GKE may upgrade the cluster.")
        .via(":setMaintenancePolicy"),
    Arg::new("managed_opentelemetry_config", Block(OPENTELEMETRY), "managedOpentelemetryConfig", InPlace,
        "An OpenTelemetry pipeline that GKE runs.")
        .kept().via("desiredManagedOpentelemetryConfig"),
    Arg::new("managed_machine_learning_diagnostics_config", Block(DIAGNOSTICS),
        "managedMachineLearningDiagnosticsConfig", InPlace,
        "Profiles of machine learning workloads.")
        .kept().via("desiredManagedMachineLearningDiagnosticsConfig"),
    Arg::unsupported("cluster_telemetry", Block(TELEMETRY),
        "Only GKE's beta API has this setting. Use `logging_config` and `monitoring_config`."),
];

#[rustfmt::skip]
const LOGGING_CONFIG: Table = &[
    Arg::new("enable_components", Type::TEXTS, "componentConfig.enableComponents", AsParent,
        "The sources of logs, in any order.")
        .required().unordered()
        .one_of(&[
            "SYSTEM_COMPONENTS", "APISERVER", "CONTROLLER_MANAGER", "KCP_CONNECTION", "KCP_SSHD", "KCP_HPA", "KCP_VPA",
            "SCHEDULER", "WORKLOADS",
        ]),
];

#[rustfmt::skip]
const MONITORING_CONFIG: Table = &[
    Arg::new("enable_components", Type::TEXTS, "componentConfig.enableComponents", AsParent,
        "The sources of metrics, in any order.")
        .kept().unordered(),
    Arg::new("managed_prometheus", Block(MANAGED_PROMETHEUS), "managedPrometheusConfig", AsParent,
        "Managed Service for Prometheus.")
        .kept(),
    Arg::new("advanced_datapath_observability_config", Block(DATAPATH_OBSERVABILITY),
        "advancedDatapathObservabilityConfig", AsParent,
        "Insight into Dataplane V2.")
        .kept(),
];

#[rustfmt::skip]
const MANAGED_PROMETHEUS: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Runs its collectors.").required(),
    Arg::new("auto_monitoring_config", Block(AUTO_MONITORING_CONFIG), "autoMonitoringConfig", AsParent,
        "Finds well-known workloads and scrapes them.")
        .kept(),
];

#[rustfmt::skip]
const AUTO_MONITORING_CONFIG: Table = &[
    Arg::new("scope", Text, "scope", AsParent, "Which workloads.").required().one_of(&["ALL", "NONE"]),
];

#[rustfmt::skip]
const DATAPATH_OBSERVABILITY: Table = &[
    Arg::new("enable_metrics", Bool, "enableMetrics", AsParent, "Collects flow metrics.").required(),
    Arg::new("enable_relay", Bool, "enableRelay", AsParent, "Runs Hubble Relay.").kept(),
    Arg::new("relay_mode", Text, "relayMode", AsParent, "The older spelling of `enable_relay`.")
        .deprecated("Use `enable_relay`.").one_of(&["DISABLED", "INTERNAL_VPC_LB", "EXTERNAL_LB"]).cloud_filled(),
];

#[rustfmt::skip]
const NOTIFICATION_CONFIG: Table = &[
    Arg::new("pubsub", Block(PUBSUB), "pubsub", AsParent, "Sends them to Pub/Sub.").required(),
];

#[rustfmt::skip]
const PUBSUB: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns sending on.").required(),
    Arg::new("topic", Text, "topic", AsParent, "The topic, as `projects/PROJECT/topics/NAME`."),
    Arg::new("filter", Block(FILTER), "filter", AsParent, "Sends only some of them."),
];

#[rustfmt::skip]
const FILTER: Table = &[
    Arg::new("event_type", Type::TEXTS, "eventType", AsParent, "The kinds to send.")
        .required().unordered()
        .one_of(&["UPGRADE_AVAILABLE_EVENT", "UPGRADE_EVENT", "SECURITY_BULLETIN_EVENT", "UPGRADE_INFO_EVENT"]),
];

#[rustfmt::skip]
const RESOURCE_USAGE_EXPORT_CONFIG: Table = &[
    Arg::new("enable_network_egress_metering", Bool, "enableNetworkEgressMetering", AsParent,
        "Measures outgoing traffic too.")
        .defaulted(Lit::Bool(false)),
    Arg::new("enable_resource_consumption_metering", Bool, "consumptionMeteringConfig.enabled", AsParent,
        "Measures actual use beside requests.")
        .defaulted(Lit::Bool(true)),
    Arg::new("bigquery_destination", Block(BIGQUERY_DESTINATION), "bigqueryDestination", AsParent,
        "Where the figures go.")
        .required(),
];

#[rustfmt::skip]
const BIGQUERY_DESTINATION: Table = &[
    Arg::new("dataset_id", Text, "datasetId", AsParent, "The BigQuery dataset.").required(),
];

#[rustfmt::skip]
const CLUSTER_MAINTENANCE_POLICY: Table = &[
    Arg::new("daily_maintenance_window", Block(DAILY_MAINTENANCE_WINDOW), "window.dailyMaintenanceWindow", AsParent,
        "A window at the same time each day."),
    Arg::new("recurring_window", Block(RECURRING_WINDOW), "window.recurringWindow", AsParent,
        "A window that repeats by a rule."),
    Arg::new("recurring_maintenance_window", Block(RECURRING_MAINTENANCE_WINDOW), "window.recurringMaintenanceWindow",
        AsParent,
        "A window that repeats by a rule, given by time of day and length."),
    Arg::new("maintenance_exclusion", BlockSet(MAINTENANCE_EXCLUSION), "window.maintenanceExclusions", AsParent,
        "A period without some or all upgrades.")
        .keyed_by(&["exclusion_name"]).codec(EXCLUSIONS),
    Arg::new("disruption_budget", Block(DISRUPTION_BUDGET), "disruptionBudget", AsParent,
        "The least time between upgrades of the control plane."),
];

#[rustfmt::skip]
const DAILY_MAINTENANCE_WINDOW: Table = &[
    Arg::new("start_time", Type::Form(&CLOCK), "startTime", AsParent, "When it opens, as `HH:MM` in UTC.").required(),
    Arg::output("duration", Text, "duration", "How long it lasts."),
];

#[rustfmt::skip]
const RECURRING_WINDOW: Table = &[
    Arg::new("start_time", Type::Form(&INSTANT), "window.startTime", AsParent, "When the first one opens, in RFC 3339.")
        .required(),
    Arg::new("end_time", Type::Form(&INSTANT), "window.endTime", AsParent, "When the first one closes.").required(),
    Arg::new("recurrence", Type::Form(&RECURRENCE), "recurrence", AsParent, "The rule, as an RFC 5545 RRULE.")
        .required(),
];

#[rustfmt::skip]
const RECURRING_MAINTENANCE_WINDOW: Table = &[
    Arg::new("window_start_time", Block(WINDOW_START_TIME), "windowStartTime", AsParent, "When it opens, in UTC.")
        .required(),
    Arg::new("window_duration", Type::Form(&Form::GO_DURATION), "windowDuration", AsParent, "How long it lasts.")
        .required().codec(SECONDS),
    Arg::new("recurrence", Type::Form(&RECURRENCE), "recurrence", AsParent, "The rule, as an RFC 5545 RRULE.")
        .required(),
    Arg::new("delay_until", Block(DELAY_UNTIL), "delayUntil", AsParent, "The first day on which it may open."),
];

#[rustfmt::skip]
const WINDOW_START_TIME: Table = &[
    Arg::new("hours", Int, "hours", AsParent, "The hour.").required().range(0, 23),
    Arg::new("minutes", Int, "minutes", AsParent, "The minute.").required().range(0, 59),
    Arg::new("seconds", Int, "seconds", AsParent, "The second.").required().range(0, 59),
];

#[rustfmt::skip]
const DELAY_UNTIL: Table = &[
    Arg::new("year", Int, "year", AsParent, "The year.").required(),
    Arg::new("month", Int, "month", AsParent, "The month.").required().range(1, 12),
    Arg::new("day", Int, "day", AsParent, "The day of the month.").required().range(1, 31),
];

#[rustfmt::skip]
const MAINTENANCE_EXCLUSION: Table = &[
    Arg::new("exclusion_name", Text, "@name", AsParent, "A name for it.").required(),
    Arg::new("start_time", Type::Form(&INSTANT), "startTime", AsParent, "When it begins, in RFC 3339.").required(),
    Arg::new("end_time", Type::Form(&INSTANT), "endTime", AsParent, "When it ends."),
    Arg::new("exclusion_options", Block(EXCLUSION_OPTIONS), "maintenanceExclusionOptions", AsParent,
        "What it holds off."),
];

#[rustfmt::skip]
const EXCLUSION_OPTIONS: Table = &[
    Arg::new("scope", Text, "scope", AsParent, "The upgrades that must wait.")
        .required().when_absent(Lit::Text("NO_UPGRADES"))
        .one_of(&["NO_UPGRADES", "NO_MINOR_UPGRADES", "NO_MINOR_OR_NODE_UPGRADES"]),
    Arg::new("end_time_behavior", Text, "endTimeBehavior", AsParent,
        "Ends it when the version's support ends, in place of `end_time`.")
        .one_of(&["UNTIL_END_OF_SUPPORT"]),
];

#[rustfmt::skip]
const DISRUPTION_BUDGET: Table = &[
    Arg::new("minor_version_disruption_interval", Type::Form(&Form::GO_DURATION), "minorVersionDisruptionInterval",
        AsParent,
        "Between minor upgrades.")
        .codec(SECONDS),
    Arg::new("patch_version_disruption_interval", Type::Form(&Form::GO_DURATION), "patchVersionDisruptionInterval",
        AsParent,
        "Between patches.")
        .codec(SECONDS),
    Arg::output("last_minor_version_disruption_time", Text, "lastMinorVersionDisruptionTime",
        "When the last minor upgrade was."),
    Arg::output("last_disruption_time", Text, "lastDisruptionTime", "When the last upgrade of any kind was."),
];

#[rustfmt::skip]
const OPENTELEMETRY: Table = &[
    Arg::new("scope", Type::Form(&CHOICE), "scope", AsParent, "Which of its components run.")
        .kept().one_of(&["SCOPE_UNSPECIFIED", "NONE", "COLLECTION_AND_INSTRUMENTATION_COMPONENTS"]),
];

const DIAGNOSTICS: Table = &[Arg::new("enabled", Bool, "enabled", AsParent, "Turns diagnostics on.").kept()];

const TELEMETRY: Table = &[Arg::local("type", Type::Form(&CHOICE), "Which logs and metrics are collected.")];

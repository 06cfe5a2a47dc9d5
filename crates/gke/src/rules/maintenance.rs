//! Rules on maintenance windows and exclusions.

use jiff::{SignedDuration, Timestamp};
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{at_fault, is_set, naming, when};
use poolwright_model::{Rule, Value};

use super::common::GCLOUD;

/// GKE looks for time to maintain a cluster in every period this long.
const ROLLING_PERIOD: SignedDuration = SignedDuration::from_hours(92 * 24);
const SHORTEST_WINDOW: SignedDuration = SignedDuration::from_hours(4);

pub(super) const POLICY: &[Rule] = &[
    Rule {
        code: "gke/maintenance-exclusion-end",
        severity: Warning,
        stage: Plan,
        arguments: &["maintenance_exclusion"],
        reason: "An exclusion needs an end.",
        cure: "Set `end_time`, or `end_time_behavior` in `exclusion_options`.",
        source: GCLOUD,
        check: |s| {
            exclusions_where(s.config, |exclusion| {
                ["end_time", "exclusion_options.end_time_behavior"].iter().all(|end| exclusion.at(end).is_empty())
            })
        },
    },
    Rule {
        code: "gke/maintenance-two-windows",
        severity: Error,
        stage: Validate,
        arguments: &["recurring_window", "daily_maintenance_window"],
        reason: "A cluster has a daily window or a recurring one, not both.",
        cure: "Remove one of them.",
        source: "GKE API reference, MaintenanceWindow",
        check: |s| when(is_set(s.config, "recurring_window") && is_set(s.config, "daily_maintenance_window")),
    },
    Rule {
        code: "gke/maintenance-order",
        severity: Error,
        stage: Validate,
        arguments: &["recurring_window.end_time", "recurring_window.start_time"],
        reason: "A window must end after it starts.",
        cure: "Give `end_time` the end of the first occurrence, on the next day if it passes midnight.",
        source: "GKE API reference, TimeWindow",
        check: |s| when(!length(s.config.at("recurring_window"))?.is_positive()),
    },
    Rule {
        code: "gke/maintenance-exclusion-order",
        severity: Error,
        stage: Validate,
        arguments: &["maintenance_exclusion"],
        reason: "An exclusion must end after it starts.",
        cure: "Correct `start_time` or `end_time`.",
        source: "GKE API reference, TimeWindow",
        check: |s| {
            exclusions_where(s.config, |exclusion| length(exclusion).is_some_and(|length| !length.is_positive()))
        },
    },
    Rule {
        code: "gke/maintenance-hours",
        severity: Warning,
        stage: Plan,
        arguments: &["recurring_window", "maintenance_exclusion"],
        reason: "GKE needs 48 hours for maintenance in every 92 days, and counts only stretches of 4 hours or more.",
        cure: "Lengthen the window, or shorten the exclusion or narrow its `scope`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/concepts/maintenance-windows-and-exclusions",
        check: |s| {
            let short = length(s.config.at("recurring_window"))
                .is_some_and(|length| length.is_positive() && length < SHORTEST_WINDOW);
            when(short).or_else(|| {
                exclusions_where(s.config, |exclusion| {
                    blocks_all(exclusion) && length(exclusion).is_some_and(|length| length > ROLLING_PERIOD)
                })
            })
        },
    },
    Rule {
        code: "gke/maintenance-exclusions",
        severity: Warning,
        stage: Plan,
        arguments: &["maintenance_exclusion"],
        reason: "A cluster takes 20 exclusions, of which 3 may have the default scope, NO_UPGRADES.",
        cure: "Remove those that have passed, or narrow their `scope`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/concepts/maintenance-windows-and-exclusions",
        check: |s| {
            let exclusions = s.config.at("maintenance_exclusion").items();
            when(exclusions.len() > 20 || exclusions.iter().filter(|exclusion| blocks_all(exclusion)).count() > 3)
        },
    },
];

fn length(window: &Value) -> Option<SignedDuration> {
    let time = |name| window.at(name).text()?.parse::<Timestamp>().ok();
    Some(time("end_time")?.duration_since(time("start_time")?))
}

fn blocks_all(exclusion: &Value) -> bool {
    exclusion.at("exclusion_options.scope").text().is_none_or(|scope| scope == "NO_UPGRADES")
}

fn exclusions_where(policy: &Value, test: impl Fn(&Value) -> bool) -> Option<String> {
    let exclusions = at_fault(policy.at("maintenance_exclusion").items(), |exclusion| test(exclusion));
    naming(exclusions.into_iter().filter_map(|exclusion| exclusion.at("exclusion_name").as_str()))
}

//! Rules on the windows in which AKS may upgrade a cluster.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, is_set, naming, number, when};
use poolwright_model::{Rule, Value};

use super::sources::SPECIFICATION;

pub(super) const WINDOW: &[Rule] = &[
    Rule {
        code: "aks/maintenance-interval",
        severity: Error,
        stage: Plan,
        arguments: &["interval", "frequency"],
        reason: "A window comes back at least every 7 days, 4 weeks or 6 months, by its `frequency`.",
        cure: "Lower `interval`, or choose a longer `frequency`.",
        source: SPECIFICATION,
        check: |s| when(number(s.planned, "interval") > schedule(s.planned)?.longest_interval),
    },
    Rule {
        code: "aks/maintenance-day",
        severity: Error,
        stage: Plan,
        arguments: &["frequency", "day_of_week", "week_index", "day_of_month"],
        reason: "The window does not say on which day it opens.",
        cure: "Set what its `frequency` needs.",
        source: SPECIFICATION,
        check: |s| naming(at_fault(schedule(s.planned)?.needs.iter().copied(), |day| !is_set(s.planned, day))),
    },
    Rule {
        code: "aks/maintenance-unused-day",
        severity: Warning,
        stage: Plan,
        arguments: &["frequency", "day_of_week", "week_index", "day_of_month"],
        reason: "A window of this `frequency` has no place for these, so they are not sent and stay in every plan.",
        cure: "Remove them, or change `frequency`.",
        source: SPECIFICATION,
        check: |s| {
            let (needs, days) = (schedule(s.planned)?.needs, ["day_of_week", "week_index", "day_of_month"]);
            naming(at_fault(days, |day| !needs.contains(day) && is_set(s.config, day)))
        },
    },
    Rule {
        code: "aks/maintenance-start",
        severity: Warning,
        stage: Plan,
        arguments: &["start_time", "frequency"],
        reason: "The window does not say at what time it opens.",
        cure: "Set `start_time`.",
        source: SPECIFICATION,
        check: |s| when(is_set(s.planned, "frequency") && !is_set(s.planned, "start_time")),
    },
];

struct Schedule {
    longest_interval: i64,
    needs: &'static [&'static str],
}

fn schedule(window: &Value) -> Option<Schedule> {
    let (longest_interval, needs): (_, &[_]) = match window.get("frequency").text()? {
        "Daily" => (7, &[]),
        "Weekly" => (4, &["day_of_week"]),
        "AbsoluteMonthly" => (6, &["day_of_month"]),
        "RelativeMonthly" => (6, &["day_of_week", "week_index"]),
        _ => return None,
    };
    Some(Schedule { longest_interval, needs })
}

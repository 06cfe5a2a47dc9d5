//! Maintenance windows. Each is an object of its own in the API, grafted into the cluster's document by its name.

use poolwright_model::Type::{Block, BlockSet, Int, Set, Text};
use poolwright_model::Update::{AsParent, InPlace};
use poolwright_model::{Arg, Codec, Form, Json, Lit, Table, Type, Unset, document};

use super::{TIMESTAMP, WHOLE, range};

const DAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// AKS keeps only the date.
const DATE: Type = Type::Form(&Form { same: |wanted, held| date(wanted) == date(held), ..TIMESTAMP });
const MIDNIGHT: Codec = Codec::Custom {
    read: |held| held.as_str().map(|held| format!("{}T00:00:00Z", date(held))).into(),
    write: |time, held| *held = time.as_str().map(date).into(),
};

fn date(time: &str) -> &str {
    time.get(..10).unwrap_or(time)
}

/// Whether a start date has arrived. All such dates are equivalent, as the schedule already applies.
pub(crate) fn is_today_or_past(time: &str) -> bool {
    *date(time) <= *jiff::Timestamp::now().strftime("%F").to_string()
}

#[rustfmt::skip]
pub(crate) const WINDOWS: Table = &[
    Arg::new("maintenance_window", Block(MAINTENANCE_WINDOW), "@maintenance.default", InPlace,
        "When AKS may roll out its weekly releases.")
        .codec(WHOLE),
    Arg::new("maintenance_window_auto_upgrade", Block(SCHEDULED),
        "@maintenance.aksManagedAutoUpgradeSchedule.maintenanceWindow", InPlace,
        "When `automatic_upgrade_channel` may upgrade the cluster.")
        .codec(RECURRENCE),
    Arg::new("maintenance_window_node_os", Block(SCHEDULED),
        "@maintenance.aksManagedNodeOSUpgradeSchedule.maintenanceWindow", InPlace,
        "When `node_os_upgrade_channel` may update the nodes.")
        .codec(RECURRENCE),
];

#[rustfmt::skip]
const MAINTENANCE_WINDOW: Table = &[
    Arg::new("allowed", BlockSet(ALLOWED), "timeInWeek", AsParent, "Hours in which maintenance may start."),
    Arg::new("not_allowed", BlockSet(NOT_ALLOWED), "notAllowedTime", AsParent, "Spans of time with no maintenance."),
];

#[rustfmt::skip]
const NOT_ALLOWED: Table = &[
    Arg::new("start", Type::Form(&TIMESTAMP), "start", AsParent, "When the span begins.").required(),
    Arg::new("end", Type::Form(&TIMESTAMP), "end", AsParent, "When it ends.").required(),
];

#[rustfmt::skip]
const ALLOWED: Table = &[
    Arg::new("day", Text, "day", AsParent, "The day of the week.").required().one_of(DAYS),
    Arg::new("hours", Set(&Int), "hourSlots", AsParent, "The hours of that day, in UTC, each by its start.")
        .required().range(0, 23),
];

#[rustfmt::skip]
const SCHEDULED: Table = &[
    Arg::new("frequency", Text, "recurrence.frequency", AsParent, "How the window recurs.")
        .required().one_of(&["Daily", "Weekly", "AbsoluteMonthly", "RelativeMonthly"]),
    Arg::new("interval", Int, "recurrence.interval", AsParent, "The days, weeks or months from one window to the next.")
        .required().range(1, i64::MAX),
    Arg::new("day_of_week", Text, "recurrence.dayOfWeek", AsParent, "The day, for `Weekly` and `RelativeMonthly`.")
        .one_of(DAYS),
    Arg::new("week_index", Text, "recurrence.weekIndex", AsParent,
        "Which such day of the month, for `RelativeMonthly`.")
        .one_of(&["First", "Second", "Third", "Fourth", "Last"]),
    Arg::new("day_of_month", Int, "recurrence.dayOfMonth", AsParent, "The date, for `AbsoluteMonthly`.").range(0, 31),
    Arg::new("duration", Int, "durationHours", AsParent, "The window's length in hours.")
        .required().must(range(4, 24, "maintenance-duration")),
    Arg::new("start_time", Text, "startTime", AsParent, "When the window opens, as `HH:MM`."),
    Arg::new("utc_offset", Text, "utcOffset", AsParent, "The offset of its times and dates, such as `+05:30`.")
        .unset(Unset::Both(Lit::Text("+00:00"))),
    Arg::new("start_date", DATE, "startDate", AsParent, "The first day on which the schedule applies.")
        .kept().codec(MIDNIGHT)
        .yields(|at| {
            [
                at.config("start_date"), at.prior("start_date"),
            ].iter().all(|date| date.text().is_some_and(is_today_or_past))
        })
        .follows(&[
            "frequency", "interval", "day_of_week", "week_index", "day_of_month", "duration", "start_time",
            "utc_offset", "not_allowed",
        ]),
    Arg::new("not_allowed", BlockSet(NOT_ALLOWED_DATES), "notAllowedDates", AsParent,
        "Spans of days with no maintenance."),
];

#[rustfmt::skip]
const NOT_ALLOWED_DATES: Table = &[
    Arg::new("start", DATE, "start", AsParent, "The span's first day.").required().codec(MIDNIGHT),
    Arg::new("end", DATE, "end", AsParent, "Its last day.").required().codec(MIDNIGHT),
];

/// Each frequency, its object under `schedule`, that object's name for the interval, and its other fields.
const SCHEDULES: [(&str, &str, &str, &[&str]); 4] = [
    ("Daily", "daily", "intervalDays", &[]),
    ("Weekly", "weekly", "intervalWeeks", &["dayOfWeek"]),
    ("AbsoluteMonthly", "absoluteMonthly", "intervalMonths", &["dayOfMonth"]),
    ("RelativeMonthly", "relativeMonthly", "intervalMonths", &["dayOfWeek", "weekIndex"]),
];

/// The API's `schedule` has one object for each frequency, where the rows have one flat `recurrence`.
const RECURRENCE: Codec = Codec::Custom { read: flatten_schedule, write: nest_schedule };

fn flatten_schedule(held: &Json) -> Json {
    let mut window = held.clone();
    let mut schedule = document::take(&mut window, "schedule");
    for (frequency, key, interval, _) in SCHEDULES {
        let mut recurrence = document::take(&mut schedule, key);
        if recurrence.is_object() {
            let interval = document::take(&mut recurrence, interval);
            document::set(&mut recurrence, "interval", interval);
            document::set(&mut recurrence, "frequency", frequency);
            document::set(&mut window, "recurrence", recurrence);
        }
    }
    window
}

fn nest_schedule(block: Json, window: &mut Json) {
    *window = block;
    let recurrence = document::take(window, "recurrence");
    for (_, key, interval, fields) in SCHEDULES.iter().filter(|(frequency, ..)| recurrence["frequency"] == *frequency) {
        let schedule = document::entry(window, &format!("schedule.{key}"));
        document::set(schedule, interval, recurrence["interval"].clone());
        for field in *fields {
            document::set(schedule, field, recurrence[field].clone());
        }
    }
}

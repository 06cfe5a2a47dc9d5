//! The arguments that steer a rotation or a deletion.

use std::collections::BTreeSet;
use std::time::Duration;

use poolwright_drain::{DrainPolicy, Stranded, Unhealthy};
use poolwright_model::{Arg, Form, Limit, Requirement, Table, Type, Value, parse_go_duration};

use crate::FORECAST;

const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_mins(15);
const DELETE_FIRST: &str = "delete_first";
pub(crate) const BLOCK: &str = "rotation";
pub(crate) const STATUS: &str = "rotation_status";
pub(crate) const STATUS_FIELD: &str = "@rotation";

/// Rows for every pool table, at the level whose JSON is the pool's document.
#[rustfmt::skip]
pub const ROTATION: Table = &[
    Arg::local(BLOCK, Type::Block(OPTIONS), "How the pool is drained when it is rotated or deleted."),
    Arg::output(STATUS, Type::Text, STATUS_FIELD, "Empty, unless a rotation or a deletion was left unfinished."),
];

/// The row for a provider block.
#[rustfmt::skip]
pub const PROVIDER_ROTATION: Arg = Arg::local(BLOCK, Type::Block(OPTIONS),
    "Defaults for the `rotation` block of every pool. What a pool's own block sets comes first.");

/// The row for `temporary_name_for_rotation`. A cloud may add its own limit on the name.
#[rustfmt::skip]
pub const TEMPORARY_NAME: Arg = Arg::local("temporary_name_for_rotation", Type::Text,
    "The name of the temporary pool of a rotation. Without it, one is derived from the pool's name.");

const DURATION: Type = Type::Form(&Form::GO_DURATION);

#[rustfmt::skip]
const OPTIONS: Table = &[
    Arg::local("drain_timeout", DURATION,
        "How long a workload may go without a pod leaving or a replacement turning Ready. 15 minutes unless set."),
    Arg::local("soak", DURATION,
        "How long the moved workloads must stay healthy before a rotated or replaced pool is deleted. Unless set, the \
         soak that the pool's `upgrade_settings` give, or none."),
    Arg::local("force", Type::Bool,
        "When a workload's `drain_timeout` is up, deletes its pods whatever their budgets say, and goes on although \
         its replacements are not Ready."),
    Arg::local("allow_stranded", Type::Bool,
        "Lets a rotation go ahead although pods would have nowhere to run, and does not wait for those."),
    Arg::local("strategy", Type::Text,
        "`delete_first` needs no spare quota, and leaves the pool without nodes for a while. `create_first` unless \
         set.")
        .must(Requirement::new(Limit::OneOf(&["create_first", DELETE_FIRST])).timeless()),
];

/// What a provider block says about all of its pools.
#[derive(Clone, Debug, Default)]
pub(crate) struct Defaults {
    rotation: Value,
    forecast: Value,
}

impl Defaults {
    pub(crate) fn of(provider_block: &Value) -> Self {
        let forecast = Value::object([(FORECAST.name, provider_block.get(FORECAST.name).clone())]);
        Self { rotation: provider_block.get(BLOCK).clone(), forecast }
    }

    pub(crate) fn forecasts(&self) -> bool {
        crate::forecasts(&self.forecast)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub temporary_name: Option<String>,
    /// Whether the pool or its provider has a `rotation` block, however empty.
    pub has_block: bool,
    pub has_own_block: bool,
    /// The name of an argument whose duration cannot be parsed. That can happen if the user waived its rule.
    pub unreadable: Option<&'static str>,
    pub drain_timeout: Duration,
    /// `None` unless a `rotation` block sets it.
    pub soak: Option<Duration>,
    pub force: bool,
    pub allows_stranded: bool,
    pub deletes_first: bool,
    pub forecasts: bool,
}

impl Settings {
    /// `pool` is the resource's values, or those of the block that declares the pool.
    pub(crate) fn of(pool: &Value, defaults: &Defaults, may_be_empty: bool) -> Self {
        let (own, shared) = (pool.get(BLOCK), &defaults.rotation);
        let get =
            |name: &str| Some(own.block().get(name)).filter(|it| !it.is_empty()).unwrap_or(shared.block().get(name));
        let duration = |name: &str| get(name).as_str().and_then(parse_go_duration);
        // The provider's `strategy` applies only to pools that may be empty.
        let strategy = if may_be_empty { get("strategy") } else { own.block().get("strategy") };
        Self {
            temporary_name: pool.get(TEMPORARY_NAME.name).text().map(str::to_owned),
            has_block: !own.is_empty() || !shared.is_empty(),
            has_own_block: !own.is_empty(),
            unreadable: ["drain_timeout", "soak"]
                .into_iter()
                .find(|it| get(it).text().is_some() && duration(it).is_none()),
            drain_timeout: duration("drain_timeout").unwrap_or(DEFAULT_DRAIN_TIMEOUT),
            soak: duration("soak"),
            force: get("force").is_true(),
            allows_stranded: get("allow_stranded").is_true(),
            deletes_first: strategy.as_str() == Some(DELETE_FIRST),
            forecasts: defaults.forecasts(),
        }
    }

    /// The drain policy for a rotation or a replacement: unhealthy replacement pods stop the drain.
    pub(crate) fn rotation_policy(&self) -> DrainPolicy {
        let ignores = self.allows_stranded || self.deletes_first;
        DrainPolicy {
            timeout: self.drain_timeout,
            force: self.force,
            soak: Duration::ZERO,
            unhealthy: Unhealthy::StopsTheDrain,
            lacks_record: false,
            cloud_ignores_budgets: false,
            stranded: if ignores { Stranded::IsIgnored { except: BTreeSet::new() } } else { Stranded::IsAwaited },
        }
    }

    /// The drain policy for a deletion, which has to finish: unhealthy replacement pods only slow it down.
    pub(crate) fn deletion_policy(&self) -> DrainPolicy {
        let stranded = Stranded::IsIgnored { except: BTreeSet::new() };
        DrainPolicy { unhealthy: Unhealthy::IsIgnored, stranded, ..self.rotation_policy() }
    }
}

/// A duration as a configuration would write it, such as `1h30m`.
pub(crate) fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let text: String =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { format!("{}s", duration.as_secs_f64()) } else { text }
}

//! Questions about a resource's values that several files of rules ask.

use poolwright_model::predicates::{is, number};
use poolwright_model::{Subject, Value};

pub(super) const DEFAULT_POOL: &str = "default_node_pool";

pub(super) fn is_system(pool: &Value) -> bool {
    is(pool, "mode", "System")
}

pub(super) fn is_spot(pool: &Value) -> bool {
    is(pool, "priority", "Spot")
}

pub(super) fn is_windows(pool: &Value) -> bool {
    is(pool, "os_type", "Windows")
}

/// The number in `2` or `33%`. None if it is unset or malformed.
pub(super) fn amount(pool: &Value, setting: &str) -> Option<i64> {
    pool.at("upgrade_settings").block().get(setting).text()?.trim_end_matches('%').parse().ok()
}

/// The size that a pool has, or that its autoscaler may give it.
pub(super) fn most_nodes(pool: &Value) -> i64 {
    number(pool, "node_count").max(number(pool, "max_count"))
}

pub(super) fn is_new(subject: &Subject<'_>) -> bool {
    subject.prior.is_null()
}

//! A launch template's version, which is a number or one of the aliases `$Latest` and `$Default`. No I/O.

use poolwright_model::{Json, Value, document};

use crate::arguments::TEMPLATE_VERSION;

pub(crate) const FIELD: &str = "launchTemplate.version";

/// The graft that holds the running version's number while [`FIELD`] holds an alias.
pub(crate) const RUNNING: &str = "@templateVersion";

pub(crate) fn alias(values: &Value) -> Option<&str> {
    values.at(TEMPLATE_VERSION).as_str().filter(|version| matches!(*version, "$Latest" | "$Default"))
}

/// The number of the version that a group runs, from a document that a plan has read.
pub(crate) fn running(group: &Json) -> Option<&str> {
    group[RUNNING].as_str().or(document::get(group, FIELD).as_str())
}

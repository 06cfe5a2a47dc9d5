//! Questions about a resource's values that several files of rules ask.

use poolwright_model::{Subject, Value};

/// The configuration, for a rule about which arguments are set. `None` for a saved plan, which fills in omitted ones.
pub(crate) fn as_written<'a>(subject: &Subject<'a>) -> Option<&'a Value> {
    (!subject.is_saved).then_some(subject.config)
}

/// The engine plans a replacement twice. The first time, `ignore_changes` puts the old group's values in the
/// configuration, and the new group will not have them.
pub(crate) fn is_first_plan_of_replacement(subject: &Subject<'_>) -> bool {
    subject.prior.is_null() && subject.live.is_some()
}

/// Whether `launch_template` is known to be present.
pub(crate) fn has_template(group: &Value) -> bool {
    !group.at("launch_template").items().is_empty()
}

/// Whether `launch_template` is known to be absent.
pub(crate) fn lacks_template(group: &Value) -> bool {
    group.at("launch_template").is_empty()
}

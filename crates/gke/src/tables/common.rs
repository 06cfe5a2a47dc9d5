//! Values and predicates that rows of several tables use.

use poolwright_model::table::RowContext;
use poolwright_model::{Limit, Lit, Requirement};

pub(super) const DELETION_POLICIES: Requirement =
    Requirement::new(Limit::OneOf(&["DELETE", "PREVENT", "ABANDON"])).timeless();

/// The values that switch most blocks off.
pub(super) const NOT_ENABLED: &[(&str, Lit)] = &[("enabled", Lit::Bool(false))];

pub(super) fn never(_: &RowContext<'_>) -> bool {
    false
}

/// Autopilot chooses many values itself, and keeps many features on.
pub(super) fn is_autopilot(at: &RowContext<'_>) -> bool {
    at.cluster("enable_autopilot").is_true()
}

//! Values and predicates that rows of several tables use.

use poolwright_model::table::Context;
use poolwright_model::{Limit, Lit, Requirement};

pub const DELETION_POLICIES: Requirement = Requirement::new(Limit::OneOf(&["DELETE", "PREVENT", "ABANDON"])).timeless();

/// The values that switch most blocks off.
pub const NOT_ENABLED: &[(&str, Lit)] = &[("enabled", Lit::Bool(false))];

pub fn never(_: &Context<'_>) -> bool {
    false
}

/// Autopilot chooses many values itself, and keeps many features on.
pub fn is_autopilot(at: &Context<'_>) -> bool {
    at.cluster("enable_autopilot").is_true()
}

//! The rules that take more than a group's own values: its cluster, its launch template, its role, and whether the
//! change creates a group or upgrades one.
//!
//! `group/preflight.rs` reads those facts from AWS, and `saved.rs` finds them in a saved plan. There is no I/O here.

mod change;
mod evaluate;
mod facts;
mod findings;
mod placement;
pub(crate) mod saved;
mod templates;
#[cfg(test)]
mod tests;
mod versions;

use poolwright_model::PreflightRule;

pub(crate) use self::change::{ChangeKind, GroupChange};
pub(crate) use self::evaluate::evaluate;
pub(crate) use self::facts::{Facts, Template};

pub(crate) const RULES: &[(&str, &[&PreflightRule])] =
    &[("", placement::RULES), ("", templates::RULES), ("", versions::RULES)];

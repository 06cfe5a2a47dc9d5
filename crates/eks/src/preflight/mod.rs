//! The rules that take more than a group's own values: its cluster, its launch template, its role, and whether the
//! change creates a group or upgrades one.
//!
//! `live.rs` asks AWS for those facts, and `saved.rs` finds them in a saved plan. The other modules judge, with no I/O.

mod change;
mod evaluate;
mod facts;
mod findings;
mod placement;
pub mod saved;
mod templates;
#[cfg(test)]
mod tests;
mod versions;

use poolwright_model::PreflightRule;

pub use self::change::{Change, Kind};
pub use self::evaluate::judge;
pub use self::facts::{Facts, Template};

pub const RULES: &[(&str, &[&PreflightRule])] =
    &[("", placement::RULES), ("", templates::RULES), ("", versions::RULES)];

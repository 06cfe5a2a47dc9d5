//! What the providers' tests check their tables and rules with. Only the feature `testing` builds it.

mod references;
mod round_trip;
pub mod rule_cases;

pub use references::dangling_references;
pub use round_trip::round_trip;

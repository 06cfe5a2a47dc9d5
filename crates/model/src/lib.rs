//! Values, argument tables, rules and the resource traits, with no I/O.

mod diagnostic;
mod job;
mod path;
mod provider;
pub mod schema;
mod taint;
mod value;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use job::Job;
pub use path::{Path, Step};
pub use provider::{
    Applied, ApplyRequest, DataSource, Identity, Import, PlanRequest, Planned, Private, Provider, Resource, Stop, Stored,
};
pub use taint::{Effect, Taint, TaintError};
pub use value::Value;

/// A document as an API sends or takes it.
pub type Json = serde_json::Value;

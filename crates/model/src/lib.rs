//! Values, argument tables, rules and the resource traits, with no I/O.

mod diagnostic;
pub mod document;
mod duration;
mod job;
mod path;
mod provider;
mod rule;
pub mod schema;
mod suggest;
pub mod table;
mod taint;
mod value;
mod version;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use duration::parse_go_duration;
pub use job::Job;
pub use path::{Path, Step};
pub use provider::{
    Applied, ApplyRequest, DataSource, Identity, Import, PlanRequest, Planned, Private, Provider, Resource, Stop,
    Stored,
};
pub use rule::{Finding, Rule, RuleSet, Stage, Subject, Waivers};
pub use suggest::suggest;
pub use table::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Update};
pub use taint::{Effect, Taint, TaintError};
pub use value::Value;
pub use version::Version;

/// A document as an API sends or takes it.
pub type Json = serde_json::Value;

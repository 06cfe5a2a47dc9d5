//! Values, argument tables, rules and the resource traits, with no I/O.

mod catalogue;
mod cautions;
mod diagnostic;
pub mod document;
mod go;
mod job;
mod lifecycle;
mod path;
mod provider;
mod round_trip;
mod rule;
pub mod rule_cases;
pub mod schema;
mod shell;
mod spec;
mod stand_in;
mod suggest;
pub mod table;
mod taint;
mod timeouts;
mod unknowns;
mod value;
pub mod verdict;
mod version;

pub use catalogue::{RuleEntry, catalogue};
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use go::{parse_go_bool, parse_go_duration};
pub use job::Job;
pub use lifecycle::{Edit, Lookup, Remote, Unfinished, data_source, resource};
pub use path::{Path, Step};
pub use provider::{
    Applied, ApplyRequest, DataSource, Identity, Import, PlanRequest, Planned, Private, Provider, Resource, Stop,
    Stored, Variables,
};
pub use round_trip::round_trip;
pub use rule::{Finding, PreflightRule, Rule, RuleSet, Stage, Subject, Verdicts, Waivers};
pub use shell::ProviderShell;
pub use spec::{Action, Bounds, CLUSTER_GRAFT, Plan, Spec, Surroundings};
pub use stand_in::{Caution, ResourceText, StandIn, Upstream};
pub use suggest::suggest;
pub use table::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Update};
pub use taint::{Effect, Taint, TaintError};
pub use timeouts::Timeouts;
pub use value::{Key, Value};
pub use version::Version;

/// A document as an API sends or takes it.
pub type Json = serde_json::Value;

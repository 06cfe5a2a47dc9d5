//! Values, argument tables, rules and the resource traits, with no I/O.

mod catalogue;
mod declared_provider;
mod diagnostic;
pub mod document;
mod go;
mod job;
mod lifecycle;
mod path;
pub mod predicates;
mod provider;
mod rule;
pub mod schema;
mod spec;
mod suggest;
pub mod table;
mod taint;
#[cfg(feature = "testing")]
pub mod testing;
mod timeouts;
mod unknowns;
mod upstream;
mod value;
mod version;
mod warnings;

pub use catalogue::{RuleEntry, catalogue};
pub use declared_provider::DeclaredProvider;
pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use go::{parse_go_bool, parse_go_duration};
pub use job::Job;
pub use lifecycle::{Lookup, Remote, Unfinished, UpdateRequest, data_source, resource};
pub use path::{Path, PathStep};
pub use provider::{
    Applied, ApplyRequest, DataSource, Identity, Import, PlanRequest, Planned, Private, Provider, Resource, Stop,
    Stored, Variables,
};
pub use rule::{Evaluation, Finding, PreflightRule, Rule, RuleSet, Stage, Subject, Waivers};
pub use spec::{Action, CLUSTER_GRAFT, ConfigBounds, LiveContext, Plan, Spec};
pub use suggest::suggest;
pub use table::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Unset, Update};
pub use taint::{Taint, TaintEffect, TaintError};
pub use timeouts::Timeouts;
pub use upstream::{Caution, ResourceText, Upstream, UpstreamReplacement};
pub use value::{Key, Value};
pub use version::Version;

/// A document as an API sends or takes it.
pub type Json = serde_json::Value;

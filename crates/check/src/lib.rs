//! `poolwright check` and `poolwright forecast`, without their command lines.
//!
//! [`check_plans`] evaluates the providers' rules on saved plans from any provider, and forecasts what the plans do to
//! the pods. [`forecast_nodes`] forecasts a drain or a taint, with no plan. Both pass their findings through a
//! [`Gate`], which waives some and makes others fail, and give a [`Report`] that can be rendered in each [`Format`].
//!
//! The crate knows no cloud. The caller describes the providers with [`ResourceTypes`].

mod across_plans;
mod assess;
mod broken_rules;
mod cluster_forecast;
mod clusters;
mod codes;
mod companions;
mod configuration;
mod contexts;
mod disruption;
mod forecasts;
mod gate;
mod input;
mod intent;
mod locations;
mod nodes;
mod parallel;
mod pattern;
mod plans;
mod pod_ranges;
mod policy;
mod recognition;
mod references;
mod render;
mod report;
mod resource;
mod resource_types;
mod secrets;
mod with_companions;

pub use gate::{Gate, GateOptions};
pub use nodes::{NodeChange, NodeSelection, forecast_nodes};
pub use pattern::no_such_rule;
pub use plans::{CheckOptions, check_plans};
pub use render::{Format, severity_name};
pub use report::Report;
pub use resource_types::{NodeTaintType, ResourceTypes};

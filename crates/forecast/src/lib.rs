//! Each pod's fate under a change to its cluster's nodes, with no I/O.

mod autoscaler;
mod budgets;
mod change;
mod estimate;
mod fates;
mod impact;
mod index;
mod labels;
mod movable;
mod new_node;
mod outages;
mod output;
mod passes;
mod provisioning;
mod quantity;
mod reference_node;
mod resources;
mod scheduler;
mod selector_index;
mod selector_syntax;
mod simulated_cluster;
mod snapshot;
mod summary;
mod taints;
#[cfg(test)]
mod tests;

pub use change::{AutoscalerKind, CloudLabel, ClusterChange, DrainMode, Method, NodeUpdate, Pool, Pools, Shape};
pub use estimate::{Allocatable, Span};
pub use fates::forecast;
pub use labels::{Labels, NodeSelector, Selector};
pub use movable::{Controller, OwnerReference, PodAnnotations};
pub use output::{BudgetEffect, BudgetFate, Fate, Forecast, Outage, PodFate};
pub use provisioning::{AutoProvisioning, Offer, Offers};
pub(crate) use quantity::Quantity;
pub use reference_node::Reservations;
pub use selector_index::SelectorIndex;
pub use selector_syntax::SelectorError;
pub use snapshot::{Kind, PageError, Snapshot};
pub use summary::{Summary, WorkloadGroup, counted, some_of};
pub use taints::{Tolerations, is_startup_taint};

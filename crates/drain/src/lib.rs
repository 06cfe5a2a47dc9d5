//! The logic of a drain: which pods to evict now, whether it is done, and whether it must stop. No I/O, and no clock.
//!
//! The caller shows a [`Drain`] each new [`ClusterView`] and each answer to an eviction. [`Drain::decide`] is a pure
//! function of those observations.

mod decide;
mod drain;
mod obstacle;
mod policy;
mod removal;
#[cfg(test)]
mod tests;
mod view;
mod workload;

pub use decide::{Decision, DrainStatus};
pub use drain::{Drain, PodCounts, Scope};
pub use obstacle::{Cause, Exemption, Obstacle};
pub use policy::{DrainPolicy, Stranded, Unhealthy};
pub use removal::{EvictionOutcome, Removal};
pub use view::{Budget, ClusterView, Node, Pod, PodKind, PodState, Replicas, Text, WorkloadId};
pub use workload::{Baseline, Baselines};

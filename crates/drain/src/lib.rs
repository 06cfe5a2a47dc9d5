//! What a drain decides: who may go now, whether it is done, and whether it must go back. No I/O, and no clock.
//!
//! The caller shows a [`Drain`] each new [`ClusterView`] and each answer to an eviction. [`Drain::decide`] is a pure
//! function of those observations.

mod decide;
mod drain;
mod obstacle;
mod policy;
#[cfg(test)]
mod tests;
mod view;
mod workload;

pub use decide::{Decision, Removal, Verdict};
pub use drain::{Drain, Eviction, Scope, Tally};
pub use obstacle::{Cause, Obstacle, Waiver};
pub use policy::{Policy, Stranded, Unhealthy};
pub use view::{Budget, ClusterView, Node, Pod, PodKind, PodState, Replicas, Text, WorkloadId};
pub use workload::{Baseline, Baselines};

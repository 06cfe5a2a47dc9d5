//! A request to take a pod off its Node, and its outcome.

use crate::{Text, WorkloadId};

/// One pod to take off its Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    /// The pod's workload, which also gives its namespace.
    pub workload: WorkloadId,
    /// The pod's name.
    pub name: Text,
    /// Sent as a precondition, so that a later pod of the same name is not removed.
    pub uid: Text,
    /// Whether the pod is Ready, so that its workload loses a serving replica.
    pub is_ready: bool,
    /// Whether to delete the pod instead of evicting it, which bypasses its budget.
    pub is_forced: bool,
}

/// The answer to a [`Removal`].
#[derive(Clone, Debug, PartialEq)]
pub enum EvictionOutcome {
    /// The API server accepted it, or the pod is gone already.
    Accepted,
    /// The PodDisruptionBudget of this name refused it.
    BlockedByBudget(Text),
    /// Something else refused it, with this message. The same request may succeed later.
    Denied(Text),
    /// We lack the right to evict this pod.
    Forbidden,
    /// No answer came, so the pod may or may not be going.
    Unanswered,
}

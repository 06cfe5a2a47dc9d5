//! Whether the cluster runs cluster-autoscaler, for the pools that nothing else would grow.

use crate::fates::PodOutcome;
use crate::snapshot::State;
use crate::{Fate, Snapshot};

/// cluster-autoscaler's example manifests and its Helm chart both give the Deployment this suffix.
fn is_autoscaler(snapshot: &Snapshot, workload: usize) -> bool {
    snapshot.workloads[workload].name.ends_with("cluster-autoscaler")
}

/// The number of Ready cluster-autoscaler pods.
pub(crate) fn ready_pods(snapshot: &Snapshot) -> usize {
    let pod_counts = snapshot.coverage().workloads.iter().enumerate();
    pod_counts.filter(|(workload, _)| is_autoscaler(snapshot, *workload)).map(|(_, pods)| pods.ready as usize).sum()
}

/// Whether every Ready cluster-autoscaler pod is evicted with no sure place on an existing node. It cannot add a node
/// for itself.
pub(crate) fn is_displaced(snapshot: &Snapshot, outcomes: &[PodOutcome]) -> bool {
    let displaced = outcomes.iter().filter(|it| it.eviction.is_some() && it.fate != Fate::Moves).map(|it| it.pod);
    let displaced = displaced.filter(|pod| pod.state == State::Ready && is_autoscaler(snapshot, pod.workload)).count();
    displaced > 0 && displaced == ready_pods(snapshot)
}

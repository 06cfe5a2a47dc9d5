//! Whether the cluster runs cluster-autoscaler, for the pools that nothing else would grow.

use crate::fates::Verdict;
use crate::snapshot::State;
use crate::{Fate, Snapshot};

/// Its manifests and its chart both end the Deployment's name in this way.
fn is_autoscaler(snapshot: &Snapshot, workload: usize) -> bool {
    snapshot.workloads[workload].name.ends_with("cluster-autoscaler")
}

/// How many of its pods are Ready.
pub(crate) fn ready_pods(snapshot: &Snapshot) -> usize {
    let headcounts = snapshot.coverage().workloads.iter().enumerate();
    headcounts.filter(|(workload, _)| is_autoscaler(snapshot, *workload)).map(|(_, pods)| pods.ready as usize).sum()
}

/// Whether none of its pods is sure of a place on the nodes that there are. It cannot add a node for itself.
pub(crate) fn is_displaced(snapshot: &Snapshot, verdicts: &[Verdict]) -> bool {
    let displaced = verdicts.iter().filter(|it| it.eviction.is_some() && it.fate != Fate::Moves).map(|it| it.pod);
    let displaced = displaced.filter(|pod| pod.state == State::Ready && is_autoscaler(snapshot, pod.workload)).count();
    displaced > 0 && displaced == ready_pods(snapshot)
}

//! The scheduling passes over one simulated cluster state. One is usually enough. Further passes, with more room or
//! with provisioned nodes, run only if a pod is left without a place.

use std::collections::HashMap;

use crate::estimate::Bound;
use crate::fates::{PodOutcome, pod_outcomes};
use crate::provisioning::is_karpenter_stranded;
use crate::simulated_cluster::SimulatedCluster;
use crate::{Fate, Kind, Pools, Snapshot, autoscaler, some_of};

pub(crate) struct Passes<'s> {
    snapshot: &'s Snapshot,
    pools: &'s Pools,
    /// The changed nodes and a verb, for use in a reason: "this pool has".
    changed: &'s str,
    /// The notes of the last simulated cluster.
    pub notes: Vec<String>,
    is_karpenter_stranded: bool,
}

pub(crate) fn has_no_place(outcome: &PodOutcome) -> bool {
    matches!(outcome.fate, Fate::Stranded | Fate::AtRisk)
}

impl<'s> Passes<'s> {
    pub(crate) fn new(snapshot: &'s Snapshot, pools: &'s Pools, changed: &'s str) -> Self {
        Self { snapshot, pools, changed, notes: Vec::new(), is_karpenter_stranded: false }
    }

    fn has_provisioners(&self) -> bool {
        !self.snapshot.node_pools.is_empty() || self.pools.auto_provisioning.is_some()
    }

    /// Gives new nodes the least room that they may have, and then, if a pod is left over, the most.
    pub(crate) fn within_margin(&mut self, simulate: impl Fn(Bound) -> SimulatedCluster<'s>) -> Vec<PodOutcome<'s>> {
        let least = simulate(Bound::Least);
        let has_margin = least.has_estimates() || self.has_provisioners();
        let mut outcomes = self.with_provisioners(least);
        if has_margin && outcomes.iter().any(has_no_place) {
            reconcile(&mut outcomes, self.with_provisioners(simulate(Bound::Most)));
        }
        outcomes
    }

    /// Places the pods, and then again with the nodes that provisioners would make for those that found no sure place.
    fn with_provisioners(&mut self, mut cluster: SimulatedCluster<'s>) -> Vec<PodOutcome<'s>> {
        let snapshot = self.snapshot;
        self.notes = std::mem::take(&mut cluster.notes);
        let mut first = pod_outcomes(snapshot, &cluster, self.changed);
        if cluster.counts_on_autoscaler && autoscaler::is_displaced(snapshot, &first) {
            cluster.counts_on_autoscaler = false;
            first = pod_outcomes(snapshot, &cluster, self.changed);
        }
        if !self.has_provisioners() {
            return first;
        }
        let pending = first.iter().filter(|it| has_no_place(it) || it.fate == Fate::Uncertain);
        let pending: Vec<_> = pending.map(|outcome| outcome.pod).collect();
        if pending.is_empty() {
            return first;
        }
        let is_stranded = !snapshot.node_pools.is_empty() && is_karpenter_stranded(snapshot, &first);
        self.is_karpenter_stranded |= is_stranded && cluster.bound == Bound::Most;
        let node_pools = snapshot.node_pools.iter().filter(|_| !is_stranded);
        let mut provisioners: Vec<_> = node_pools.map(|it| it.provisioner(snapshot, cluster.bound)).collect();
        provisioners.extend(self.pools.auto_provisioning.as_ref().map(|it| it.provisioner(snapshot, &cluster)));
        if !cluster.provision(provisioners, &pending) {
            return first;
        }
        drop(first);
        pod_outcomes(snapshot, &cluster, self.changed)
    }

    /// Notes on the nodes that the forecast does not count, to show when a pod has no place.
    pub(crate) fn uncounted_nodes(&self) -> impl Iterator<Item = String> {
        let autoscaler = match self.snapshot.node_pools.is_empty() {
            true => "Nodes that an autoscaler might add are not counted.",
            false => "Nodes that an autoscaler other than Karpenter might add are not counted.",
        };
        let unlisted = "Karpenter's NodePools could not be listed, so the nodes that it might add are not counted.";
        let stranded = "Karpenter's own pods have nowhere to go, so no NodePool is counted.";
        let notes = [
            (self.pools.pools.is_empty(), autoscaler),
            (!self.snapshot.has(Kind::NodePools), unlisted),
            (self.is_karpenter_stranded, stranded),
        ];
        let uncounted = Some(&self.snapshot.uncounted_node_pools).filter(|names| !names.is_empty());
        let uncounted =
            uncounted.map(|names| format!("These NodePools are not counted: {}.", some_of(names.clone(), 5)));
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).chain(uncounted)
    }
}

/// Merges the two passes. A pod with no place even with the most room keeps that fate. A pod that has a place only with
/// the most room is uncertain.
fn reconcile<'s>(with_least: &mut Vec<PodOutcome<'s>>, with_most: Vec<PodOutcome<'s>>) {
    let mut with_most: HashMap<_, _> = with_most.into_iter().map(|it| (std::ptr::from_ref(it.pod), it)).collect();
    with_least.retain_mut(|outcome| {
        match with_most.remove(&std::ptr::from_ref(outcome.pod)) {
            Some(other) if has_no_place(&other) => *outcome = other,
            Some(other) if has_no_place(outcome) => {
                *outcome = other;
                outcome.fate = Fate::Uncertain;
            }
            Some(_) => {}
            // The pod keeps running, and may well fit after a restart, so it is not reported.
            None => return false,
        }
        true
    });
}

//! The passes that one stage of a change takes. Most take one; the others are made only for pods that are left over.

use std::collections::HashMap;

use crate::aftermath::Aftermath;
use crate::estimate::Bound;
use crate::fates::{Verdict, verdicts};
use crate::provisioning::is_karpenter_stranded;
use crate::{Fate, Kind, Pools, Snapshot, autoscaler, some_of};

pub(crate) struct Passes<'s> {
    snapshot: &'s Snapshot,
    pools: &'s Pools,
    /// Names the nodes that the change is to, with its verb.
    changed: &'s str,
    /// Those of the last aftermath.
    pub notes: Vec<String>,
    is_karpenter_stranded: bool,
}

pub(crate) fn has_no_place(verdict: &Verdict) -> bool {
    matches!(verdict.fate, Fate::Stranded | Fate::AtRisk)
}

impl<'s> Passes<'s> {
    pub fn new(snapshot: &'s Snapshot, pools: &'s Pools, changed: &'s str) -> Self {
        Self { snapshot, pools, changed, notes: Vec::new(), is_karpenter_stranded: false }
    }

    fn has_provisioners(&self) -> bool {
        !self.snapshot.node_pools.is_empty() || self.pools.auto_provisioning.is_some()
    }

    /// Gives new nodes the least room that they may have, and then, if a pod is left over, the most.
    pub fn within_margin(&mut self, aftermath: impl Fn(Bound) -> Aftermath<'s>) -> Vec<Verdict<'s>> {
        let least = aftermath(Bound::Least);
        let has_margin = least.has_estimates() || self.has_provisioners();
        let mut verdicts = self.with_provisioners(least);
        if has_margin && verdicts.iter().any(has_no_place) {
            reconcile(&mut verdicts, self.with_provisioners(aftermath(Bound::Most)));
        }
        verdicts
    }

    /// Places the pods, and then again with the nodes that provisioners would make for those that found no sure place.
    fn with_provisioners(&mut self, mut aftermath: Aftermath<'s>) -> Vec<Verdict<'s>> {
        let snapshot = self.snapshot;
        self.notes = std::mem::take(&mut aftermath.notes);
        let mut first = verdicts(snapshot, &aftermath, self.changed);
        if aftermath.counts_on_autoscaler && autoscaler::is_displaced(snapshot, &first) {
            aftermath.counts_on_autoscaler = false;
            first = verdicts(snapshot, &aftermath, self.changed);
        }
        if !self.has_provisioners() {
            return first;
        }
        let pending = first.iter().filter(|it| has_no_place(it) || it.fate == Fate::Uncertain);
        let pending: Vec<_> = pending.map(|verdict| verdict.pod).collect();
        if pending.is_empty() {
            return first;
        }
        let is_stranded = !snapshot.node_pools.is_empty() && is_karpenter_stranded(snapshot, &first);
        self.is_karpenter_stranded |= is_stranded && aftermath.bound == Bound::Most;
        let node_pools = snapshot.node_pools.iter().filter(|_| !is_stranded);
        let mut provisioners: Vec<_> = node_pools.map(|it| it.provisioner(snapshot, aftermath.bound)).collect();
        provisioners.extend(self.pools.auto_provisioning.as_ref().map(|it| it.provisioner(snapshot, &aftermath)));
        if !aftermath.provision(provisioners, &pending) {
            return first;
        }
        drop(first);
        verdicts(snapshot, &aftermath, self.changed)
    }

    /// What a reader must know beside a pod that has no place, each as a sentence.
    pub fn uncounted_nodes(&self) -> impl Iterator<Item = String> {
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

/// A pod that has no place even with the most room has none. One that has a place only then is uncertain.
fn reconcile<'s>(with_least: &mut Vec<Verdict<'s>>, with_most: Vec<Verdict<'s>>) {
    let mut with_most: HashMap<_, _> = with_most.into_iter().map(|it| (std::ptr::from_ref(it.pod), it)).collect();
    with_least.retain_mut(|verdict| {
        match with_most.remove(&std::ptr::from_ref(verdict.pod)) {
            Some(other) if has_no_place(&other) => *verdict = other,
            Some(other) if has_no_place(verdict) => {
                *verdict = other;
                verdict.fate = Fate::Uncertain;
            }
            Some(_) => {}
            // It keeps running, and might well fit after a restart.
            None => return false,
        }
        true
    });
}

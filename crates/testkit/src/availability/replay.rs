//! Goes through a recorded history and finds each disruption that took a workload under its budget.
//!
//! A disruption is the deletion or eviction of a Ready pod on a Ready Node. Other losses of pods are not checked.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use poolwright_sandbox::objects::{IntOrPercent, OwnerReference, Pod, PodDisruptionBudget};

use super::history::{Controller, Object, ObjectEvent};

/// The result of a replay. Both maps are keyed by the workload's `NAMESPACE/NAME`.
pub(super) struct ReplaySummary {
    pub fewest_ready: BTreeMap<String, usize>,
    /// Each workload's worst breach of its budget.
    pub breaches: BTreeMap<String, Breach>,
}

pub(super) struct Breach {
    ready: usize,
    pub description: String,
}

pub(super) fn replay(changes: &[Arc<ObjectEvent>]) -> ReplaySummary {
    let mut cluster = Cluster::default();
    // The first lists are read one after another, so a pod can be listed before the event of its ReplicaSet.
    for change in changes {
        if let Object::Controller(Controller { metadata, .. }) = &change.object {
            cluster.owners.extend(metadata.controller().map(|owner| (metadata.uid.as_str(), owner)));
        }
    }
    for change in changes {
        cluster.apply(change);
    }
    let fewest_ready = cluster.workloads.into_iter().map(|(name, workload)| (name, workload.fewest_ready)).collect();
    ReplaySummary { fewest_ready, breaches: cluster.breaches }
}

/// The cluster at one moment of the history. Maps are by uid, unless they say otherwise.
#[derive(Default)]
struct Cluster<'a> {
    /// The controller of each ReplicaSet that has one.
    owners: HashMap<&'a str, &'a OwnerReference>,
    /// How many pods each controller wants. One that is deleted wants none.
    replicas: HashMap<&'a str, usize>,
    budgets: HashMap<&'a str, &'a PodDisruptionBudget>,
    /// By name.
    not_ready_nodes: HashSet<&'a str>,
    pods: HashMap<&'a str, &'a Pod>,
    pods_at_start: Vec<&'a Pod>,
    /// By `NAMESPACE/NAME`.
    workloads: HashMap<String, Workload<'a>>,
    breaches: BTreeMap<String, Breach>,
}

#[derive(Default)]
struct Workload<'a> {
    ready: usize,
    fewest_ready: usize,
    ready_at_start: usize,
    /// The expected Ready pods: those at the start, or fewer after a scale-down until the workload has grown back.
    baseline: usize,
    /// The uids of pods that were lost other than by a disruption and have not been replaced, oldest first.
    excused: Vec<&'a str>,
}

impl<'a> Cluster<'a> {
    fn apply(&mut self, change: &'a ObjectEvent) {
        match &change.object {
            Object::Controller(Controller { metadata, spec }) => {
                let is_deleted = change.is_deletion || metadata.deletion_timestamp.is_some();
                self.replicas.insert(&metadata.uid, if is_deleted { 0 } else { spec.replicas });
            }
            Object::Budget(budget) if change.is_deletion => drop(self.budgets.remove(&*budget.metadata.uid)),
            Object::Budget(budget) => drop(self.budgets.insert(&budget.metadata.uid, budget)),
            Object::Node(node) if node.is_not_ready() => drop(self.not_ready_nodes.insert(&node.metadata.name)),
            Object::Node(node) => drop(self.not_ready_nodes.remove(&*node.metadata.name)),
            Object::Pod(pod) => self.apply_pod(pod, change),
        }
    }

    fn apply_pod(&mut self, pod: &'a Pod, change: &ObjectEvent) {
        let uid = pod.metadata.uid.as_str();
        let before = if change.is_deletion { self.pods.remove(uid) } else { self.pods.insert(uid, pod) };
        let (was_ready, is_ready) = (before.is_some_and(Pod::is_ready), pod.is_ready() && !change.is_deletion);
        if change.seen_after.is_none() {
            self.pods_at_start.push(pod);
        }
        // A pod that is orphaned or adopted counts for its first workload until then, and for its new one after.
        let (old_name, name) = (before.and_then(|before| self.workload_of(before)), self.workload_of(pod));
        let has_moved = old_name != name;
        let replicas = before.and_then(|before| self.wanted_by_owner_of(before));

        if let Some(name) = name {
            let workload = self.workloads.entry(name).or_default();
            match change.seen_after {
                None if is_ready => workload.count_at_start(),
                Some(_) if is_ready && (!was_ready || has_moved) => workload.gain(uid),
                _ => {}
            }
        }
        if let (Some(name), Some(before), Some(moment)) = (old_name, before, change.seen_after)
            && was_ready
            && (!is_ready || has_moved)
        {
            let is_deleted = change.is_deletion || pod.is_terminating();
            let is_disruption = is_deleted && !self.not_ready_nodes.contains(&*pod.spec.node_name);
            self.workloads.entry(name.clone()).or_default().lose(replicas, (!is_disruption).then_some(uid));
            if is_disruption {
                self.record_breach(name, before, moment);
            }
        }
    }

    /// Records a breach if the disruption of the pod `lost` took the workload `name` below its budget.
    fn record_breach(&mut self, name: String, lost: &Pod, moment: Duration) {
        let budgets: Vec<_> = self.budgets.values().filter(|budget| budget.selects(lost)).collect();
        let shortfall = match budgets.is_empty() {
            true => self.workloads.get(&name).and_then(Workload::shortfall),
            false => budgets.into_iter().find_map(|budget| self.shortfall(budget)),
        };
        let Some(Shortfall { ready, limit }) = shortfall else { return };
        if self.breaches.get(&name).is_none_or(|worst| ready < worst.ready) {
            let (seconds, pod, node) = (moment.as_secs_f64(), &lost.metadata.name, &lost.spec.node_name);
            let description = format!(
                "{name} fell to {ready} Ready {seconds:.1} s into the watch, when pod {pod} on node {node} \
                 was deleted; {limit}"
            );
            self.breaches.insert(name, Breach { ready, description });
        }
    }

    fn shortfall(&self, budget: &PodDisruptionBudget) -> Option<Shortfall> {
        let selected_at_start: Vec<_> = self.pods_at_start.iter().filter(|pod| budget.selects(pod)).collect();
        let ready_at_start = selected_at_start.iter().filter(|pod| pod.is_ready()).count();
        let ready = self.pods.values().filter(|pod| pod.is_ready() && budget.selects(pod)).count();

        // As for the disruption controller, percentages and `maxUnavailable` refer to the owners' replicas.
        // Where an owner's replicas are not recorded, its pods at the start stand in for them.
        let (mut owners, mut expected) = (BTreeSet::new(), 0);
        for pod in selected_at_start.into_iter().filter(|pod| !pod.is_terminating() && !pod.is_finished()) {
            match self.top_controller(pod).zip(self.wanted_by_owner_of(pod)) {
                Some((owner, replicas)) => expected += if owners.insert(&owner.uid) { replicas } else { 0 },
                None => expected += 1,
            }
        }
        let wanted = match (&budget.spec.min_available, &budget.spec.max_unavailable) {
            (Some(available), _) => scaled(available, expected).min(expected),
            (None, Some(unavailable)) => expected.saturating_sub(scaled(unavailable, expected)),
            (None, None) => 0,
        };
        let floor = wanted.min(ready_at_start);
        let limit = format!("its PodDisruptionBudget {} holds it to {floor}", budget.metadata.name);
        (ready < floor).then_some(Shortfall { ready, limit })
    }

    /// The pod's workload. None for a pod that is not checked: a bare or static pod, a Job's or a DaemonSet's.
    fn workload_of(&self, pod: &Pod) -> Option<String> {
        let owner = self.top_controller(pod).filter(|owner| owner.kind != "Job" && !pod.belongs_to_node())?;
        Some(format!("{}/{}", pod.metadata.namespace, owner.name))
    }

    fn wanted_by_owner_of(&self, pod: &Pod) -> Option<usize> {
        self.replicas.get(&*self.top_controller(pod)?.uid).copied()
    }

    /// The pod's controller or, if that is a ReplicaSet, the ReplicaSet's own controller if it has one.
    fn top_controller<'p>(&'p self, pod: &'p Pod) -> Option<&'p OwnerReference> {
        let owner = pod.metadata.controller()?;
        Some(self.owners.get(&*owner.uid).copied().filter(|_| owner.kind == "ReplicaSet").unwrap_or(owner))
    }
}

struct Shortfall {
    ready: usize,
    /// The limit that was broken, in words.
    limit: String,
}

impl<'a> Workload<'a> {
    fn count_at_start(&mut self) {
        self.ready += 1;
        (self.fewest_ready, self.ready_at_start, self.baseline) = (self.ready, self.ready, self.ready);
    }

    fn gain(&mut self, uid: &str) {
        self.ready += 1;
        self.baseline = self.baseline.max(self.ready.min(self.ready_at_start));
        self.excused.retain(|excused| *excused != uid);
        self.excused.truncate(self.baseline.saturating_sub(self.ready));
    }

    /// Counts a lost pod. `replicas` is the controller's replica count, if known. `excused` is the pod's uid, unless it
    /// was disrupted.
    fn lose(&mut self, replicas: Option<usize>, excused: Option<&'a str>) {
        self.ready = self.ready.saturating_sub(1);
        self.fewest_ready = self.fewest_ready.min(self.ready);
        self.baseline = self.baseline.min(replicas.unwrap_or(usize::MAX));
        self.excused.extend(excused);
    }

    /// Checks the workload against the implicit budget, which applies when no PodDisruptionBudget selects it.
    fn shortfall(&self) -> Option<Shortfall> {
        let (baseline, allowed) = (self.baseline, (self.baseline / 4).max(1));
        let limit = format!("with no PodDisruptionBudget it may lose {allowed} of its {baseline} pods");
        (self.ready + self.excused.len() + allowed < baseline).then_some(Shortfall { ready: self.ready, limit })
    }
}

/// A budget's amount as a number of pods. Percentages round up.
fn scaled(amount: &IntOrPercent, total: usize) -> usize {
    match amount {
        IntOrPercent::Int(count) => *count,
        IntOrPercent::Percent(text) => (text.trim_end_matches('%').parse().unwrap_or(0) * total).div_ceil(100),
    }
}

//! The part of a cluster that a drain looks at.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use poolwright_forecast::{Labels, Selector, SelectorIndex};
use poolwright_model::Taint;
use serde::{Deserialize, Serialize};

/// A name or a uid, which is cheap to copy.
pub type Text = Arc<str>;

/// The objects that a drain reads, each kind by uid. A list that we may not read is `None`, which differs from empty.
#[derive(Clone, Debug, Default)]
pub struct ClusterView {
    /// Every Node of the cluster.
    pub nodes: BTreeMap<Text, Node>,
    /// The pods that a drain could move, on any Node. DaemonSet pods, static pods and finished pods are left out.
    pub pods: BTreeMap<Text, Pod>,
    /// The PodDisruptionBudgets that have a selector.
    pub budgets: Option<BTreeMap<Text, Budget>>,
    /// The ReplicaSets, which give each Deployment's desired replicas.
    pub replica_sets: Option<BTreeMap<Text, Replicas>>,
    /// The StatefulSets, with the desired replicas of each.
    pub stateful_sets: Option<BTreeMap<Text, Replicas>>,
}

/// The fields of a Node that a drain reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// `metadata.uid`.
    pub uid: Text,
    /// `metadata.name`.
    pub name: Text,
    /// `metadata.creationTimestamp`, in seconds since 1970.
    pub created: i64,
    /// `metadata.labels`.
    pub labels: Labels,
    /// `spec.taints`.
    pub taints: Vec<Taint>,
    /// The `Ready` condition is `True`.
    pub ready: bool,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    /// The Node has the annotation that Poolwright sets with its own cordon.
    pub cordoned_by_us: bool,
    /// The autoscaler's `scale-down-disabled` annotation is set.
    pub scale_down_disabled: bool,
    /// Poolwright set that annotation, and so may remove it.
    pub scale_down_disabled_by_us: bool,
    /// The text of each progress record that the Node holds, by the name of the pool that it is about.
    pub progress: BTreeMap<String, String>,
}

/// The fields of a Pod that a drain reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// `metadata.uid`.
    pub uid: Text,
    /// `metadata.name`. The namespace is in `workload`.
    pub name: Text,
    /// Its workload, as far as its owner reference shows. The drain prefers what the owning ReplicaSet
    /// or StatefulSet says.
    pub workload: WorkloadId,
    /// The uid of its controlling owner. `None` for a bare pod.
    pub owner_uid: Option<Text>,
    /// Whether and how it is replaced after an eviction.
    pub kind: PodKind,
    /// `spec.nodeName`. `None` until the pod is scheduled.
    pub node: Option<Text>,
    /// `metadata.labels`, which budgets select on.
    pub labels: Labels,
    /// Derived from its conditions, its containers' states and its `deletionTimestamp`.
    pub state: PodState,
    /// `spec.terminationGracePeriodSeconds`.
    pub grace: Duration,
    /// It tolerates `node.kubernetes.io/unschedulable`, so it can land on a cordoned Node.
    pub tolerates_cordon: bool,
    /// The node label keys in its `nodeSelector` and its required node affinity.
    pub node_label_keys: Vec<Text>,
}

/// Whether and how a pod is replaced after an eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodKind {
    /// Its controller creates a replacement.
    Replica,
    /// Its StatefulSet creates a replacement only once it is gone, and perhaps only while all lower ordinals are Ready.
    StatefulReplica,
    /// A bare pod or one that runs to completion, for which no replacement is awaited.
    OneOff {
        /// The annotation with which the running pod asks not to be evicted, if it has one.
        do_not_disrupt: Option<&'static str>,
    },
}

/// A pod's health.
#[derive(Clone, Debug, PartialEq)]
pub enum PodState {
    /// The `Ready` condition is `True`.
    Ready,
    /// Not Ready, and no container has failed. Holds the reason that Kubernetes gives.
    Starting(Text),
    /// Not Ready, for the reason that Kubernetes gives.
    Failing(Text),
    /// No Node fits it, for the scheduler's reason.
    Unschedulable(Text),
    /// It has a `deletionTimestamp`.
    Terminating {
        /// When its grace period ends, by our clock.
        grace_ends: Instant,
    },
}

/// A Deployment with all of its ReplicaSets, any other top controller, or a bare pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkloadId {
    /// The namespace of the workload and its pods.
    pub namespace: Text,
    /// With its API group, unless it is one of Kubernetes' own: `Deployment`, `Cluster.postgresql.cnpg.io`.
    pub kind: Text,
    /// The name of the top controller, or of the bare pod.
    pub name: Text,
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// A budget selects pods only in its own namespace.
    pub namespace: Text,
    /// `metadata.name`.
    pub name: Text,
    /// `spec.selector`.
    pub selector: Selector,
    /// `status.disruptionsAllowed`, which lags behind evictions.
    pub disruptions_allowed: u32,
}

/// The desired replicas of one ReplicaSet or StatefulSet.
#[derive(Clone, Debug, PartialEq)]
pub struct Replicas {
    /// The set's controller, or the set itself if it has none.
    pub workload: WorkloadId,
    /// `spec.replicas`, or zero while the set is being deleted.
    pub count: u32,
}

impl ClusterView {
    /// The pod's workload, taken from its ReplicaSet or StatefulSet if that is in the view.
    pub(crate) fn workload_of<'a>(&'a self, pod: &'a Pod) -> &'a WorkloadId {
        let sets = if pod.kind == PodKind::StatefulReplica { &self.stateful_sets } else { &self.replica_sets };
        let owner = sets.as_ref().zip(pod.owner_uid.as_ref()).and_then(|(sets, uid)| sets.get(uid));
        owner.map_or(&pod.workload, |owner| &owner.workload)
    }
}

/// How many pods each workload wants now.
pub(crate) struct DesiredReplicas<'a> {
    view: &'a ClusterView,
    sums: HashMap<&'a WorkloadId, u32>,
}

impl<'a> DesiredReplicas<'a> {
    pub(crate) fn of(view: &'a ClusterView) -> Self {
        let mut sums = HashMap::<_, u32>::new();
        for set in view.replica_sets.iter().chain(&view.stateful_sets).flat_map(BTreeMap::values) {
            let sum = sums.entry(&set.workload).or_default();
            *sum = sum.saturating_add(set.count);
        }
        Self { view, sums }
    }

    /// Zero for a workload that is known to be gone, and `None` if its controller cannot be read.
    pub(crate) fn wanted(&self, workload: &WorkloadId) -> Option<u32> {
        let would_be_listed = match &*workload.kind {
            "Deployment" | "ReplicaSet" => self.view.replica_sets.is_some(),
            "StatefulSet" => self.view.stateful_sets.is_some(),
            _ => false,
        };
        self.sums.get(workload).copied().or(would_be_listed.then_some(0))
    }
}

/// Finds the budgets that select a pod without trying each one.
pub(crate) struct BudgetIndex<'a>(SelectorIndex<'a, &'a Budget>);

impl<'a> BudgetIndex<'a> {
    pub(crate) fn of(view: &'a ClusterView) -> Self {
        let budgets = view.budgets.iter().flat_map(BTreeMap::values);
        Self(SelectorIndex::new(budgets.map(|budget| (Some(&*budget.namespace), &budget.selector, budget))))
    }

    pub(crate) fn selecting(&self, pod: &Pod) -> Option<&'a Budget> {
        self.0.matching(&pod.workload.namespace, &pod.labels).next().copied()
    }
}

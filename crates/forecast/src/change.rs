//! What is about to be done to a cluster's nodes.

use std::collections::BTreeMap;

use poolwright_model::Taint;

use crate::{Allocatable, AutoProvisioning, Reserving, Span};

/// A cluster's pools as the cloud has them now. The default, no pools, is for a caller that cannot see the cloud.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pools {
    /// The node label whose value is the pool's name, then any older labels that say the same.
    pub labels: Vec<String>,
    pub pools: Vec<Pool>,
    /// `None` where it is off, or the cluster's settings are not known.
    pub auto_provisioning: Option<AutoProvisioning>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    /// `None` for a new pool whose name is not known until apply.
    pub name: Option<String>,
    pub shape: Shape,
    /// The number of nodes over all zones. `None` leaves it as the cluster has it, or at 0 for a new pool.
    pub nodes: Option<u32>,
    /// The autoscaler's ceiling over all zones. `None` for a pool that is not autoscaled.
    pub max_nodes: Option<u32>,
    pub autoscaler: Autoscaler,
}

/// What grows a pool to its `max_nodes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Autoscaler {
    /// One that is known to be there.
    #[default]
    Known,
    /// cluster-autoscaler, if the user has installed it. Unless its pods show that, the pool may never grow.
    Workload,
}

/// What a pool declares about its nodes. Whatever else its live nodes carry is assumed to stay.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// The machine type, as `node.kubernetes.io/instance-type` spells it. A node's room is copied from a live node
    /// of that type as far as `reserving` agrees. For the rest it is `allocatable`, and without that it is unknown.
    pub machine: Option<String>,
    /// Its nodes come in several sizes, so none of them stands for a new one.
    pub mixes_sizes: bool,
    pub allocatable: Option<Allocatable>,
    pub reserving: Reserving,
    /// Extended resources such as `nvidia.com/gpu`, where the pool's settings decide them and the machine type does not.
    pub devices: BTreeMap<String, u32>,
    pub max_pods: Option<u32>,
    /// Where the machine type decides the limit on pods: the usual one, and the most that a network's settings allow.
    pub machine_pods: Option<Span>,
    /// As `topology.kubernetes.io/zone` spells them. Empty leaves the nodes where they are.
    pub zones: Vec<String>,
    /// The labels that the cloud derives from the pool's settings when it makes a node.
    pub cloud_labels: BTreeMap<&'static str, CloudLabel>,
    /// The label prefixes that are the cloud's own. Any other label of theirs is unknown on a rebuilt node.
    /// A whole key stands for that label alone.
    pub cloud_domains: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq)]
pub enum CloudLabel {
    Is(String),
    Absent,
    /// Its value is not known, but stays as the live nodes have it for as long as this setting does.
    Follows(String),
}

impl<T: Into<String>> From<Option<T>> for CloudLabel {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, |value| Self::Is(value.into()))
    }
}

/// Taints and labels put on a node or taken off it. Removals come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub add_taints: Vec<Taint>,
    /// Matched by key and effect.
    pub remove_taints: Vec<Taint>,
    pub set_labels: BTreeMap<String, String>,
    pub remove_labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    EditNode {
        node: String,
        edit: Edit,
    },
    /// As `kubectl drain` does: the node stays, cordoned, with its daemons.
    DrainNode(String),
    /// Harms no pod, but gives room to those that other changes evict.
    CreatePool(Box<Pool>),
    /// Covers a resize too: where `after` has fewer nodes or zones, the surplus goes.
    UpdatePool {
        before: Box<Pool>,
        after: Box<Pool>,
        method: Method,
        drain: Drain,
    },
    DeletePool {
        name: String,
        drain: Drain,
    },
    /// The cordons that an unfinished drain of Poolwright's left on this pool are undone.
    UncordonPool(String),
    /// The cluster is deleted or replaced, and every object in it with it.
    DeleteCluster,
}

/// How a pool's nodes come to have their new shape.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// Taints and labels reach the running nodes.
    InPlace,
    /// New nodes come up before the old ones go: an upgrade, or a replacement that creates first.
    Recreate,
    /// Pods move to a pool of the new shape named `temporary`, then back to the pool under its own name.
    Rotate { temporary: String },
    /// The pool is deleted, then created.
    Replace,
    /// As `Replace`, unless the resource has `create_before_destroy`, which a provider cannot see.
    ReplaceInUnknownOrder,
}

/// How pods are taken off a node that goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drain {
    /// Poolwright's own drain, which honours budgets and also waits for pods that ask not to be disrupted.
    HonoursAnnotations,
    HonoursBudgets,
    /// An upgrade, which honours budgets and empties one node after another.
    NodeByNode,
    IgnoresBudgets,
}

impl Edit {
    /// What turns a node of one shape into a node of the other.
    pub fn between(before: &Shape, after: &Shape) -> Self {
        let only_in =
            |these: &[Taint], others: &[Taint]| these.iter().filter(|taint| !others.contains(taint)).cloned().collect();
        let changed = after.labels.iter().filter(|(key, value)| before.labels.get(*key) != Some(value));
        Self {
            add_taints: only_in(&after.taints, &before.taints),
            remove_taints: only_in(&before.taints, &after.taints),
            set_labels: changed.map(|(key, value)| (key.clone(), value.clone())).collect(),
            remove_labels: before.labels.keys().filter(|key| !after.labels.contains_key(*key)).cloned().collect(),
        }
    }

    /// A new label counts, as a pod may ask for its absence.
    fn is_disruptive(&self) -> bool {
        self.add_taints.iter().any(|taint| taint.effect != poolwright_model::Effect::PreferNoSchedule)
            || !self.set_labels.is_empty()
            || !self.remove_labels.is_empty()
    }
}

impl Change {
    pub fn names_pool(&self, pool: &str) -> bool {
        match self {
            Self::CreatePool(created) => created.is_named(pool),
            Self::DeletePool { name, .. } => name == pool,
            Self::UpdatePool { before, after, .. } => before.is_named(pool) || after.is_named(pool),
            Self::EditNode { .. } | Self::DrainNode(_) | Self::UncordonPool(_) | Self::DeleteCluster => false,
        }
    }

    /// Whether this could affect a running pod. If no change does, there is no need to read the cluster.
    pub fn is_disruptive(&self) -> bool {
        match self {
            Self::EditNode { edit, .. } => edit.is_disruptive(),
            Self::CreatePool(_) | Self::UncordonPool(_) => false,
            Self::UpdatePool { before, after, method: Method::InPlace, .. } => {
                Edit::between(&before.shape, &after.shape).is_disruptive()
                    || before.may_shrink_to(after)
                    || before.shape.zones.iter().any(|zone| !after.shape.allows_zone(zone))
            }
            Self::DrainNode(_) | Self::UpdatePool { .. } | Self::DeletePool { .. } | Self::DeleteCluster => true,
        }
    }
}

impl Pool {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    pub(crate) fn may_shrink_to(&self, after: &Self) -> bool {
        let lowered = |before: Option<u32>, after: Option<u32>| after.is_some_and(|n| before.is_none_or(|was| n < was));
        let ceiling = self.nodes.or(self.max_nodes);
        lowered(self.nodes, after.nodes) || (after.max_nodes != self.max_nodes && lowered(ceiling, after.max_nodes))
    }
}

impl Shape {
    pub(crate) fn allows_zone(&self, zone: &str) -> bool {
        self.zones.is_empty() || self.zones.iter().any(|allowed| allowed == zone)
    }
}

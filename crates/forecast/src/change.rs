//! The input of a forecast: a cluster's pools, and the planned changes to its nodes.

use std::collections::BTreeMap;

use poolwright_model::Taint;

use crate::{Allocatable, AutoProvisioning, Reservations, Span};

/// A cluster's pools as the cloud has them now. The default, no pools, is for a caller that cannot see the cloud.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pools {
    /// The node label whose value is the pool's name, then any older labels that say the same.
    pub labels: Vec<String>,
    /// Includes the pools that do not change, as an autoscaler may grow them.
    pub pools: Vec<Pool>,
    /// The cloud's node auto-provisioning. `None` if it is off, or the cluster's settings are not known.
    pub auto_provisioning: Option<AutoProvisioning>,
}

/// A node pool, in terms that are the same on every cloud.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    /// `None` for a new pool whose name is not known until apply.
    pub name: Option<String>,
    /// What each of the pool's nodes looks like.
    pub shape: Shape,
    /// The number of nodes over all zones. `None` leaves it as the cluster has it, or at 0 for a new pool.
    pub nodes: Option<u32>,
    /// The autoscaler's ceiling over all zones. `None` for a pool that is not autoscaled.
    pub max_nodes: Option<u32>,
    /// Matters only if `max_nodes` is set.
    pub autoscaler: AutoscalerKind,
}

/// What grows a pool to its `max_nodes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AutoscalerKind {
    /// An autoscaler that is known to run, such as the cloud's managed one.
    #[default]
    Known,
    /// A self-managed cluster-autoscaler. Growth is certain only if the snapshot has a Ready pod of it.
    Workload,
}

/// What a pool declares about its nodes. Whatever else its live nodes carry is assumed to stay.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// The node labels in the pool's configuration.
    pub labels: BTreeMap<String, String>,
    /// The node taints in the pool's configuration.
    pub taints: Vec<Taint>,
    /// The machine type, as in `node.kubernetes.io/instance-type`. A new node's room is copied from a live node of that
    /// type wherever `reservations` is equal. The rest comes from `allocatable`, or is unknown.
    pub machine: Option<String>,
    /// The pool mixes machine sizes, so no live node predicts the room of a new one.
    pub mixes_sizes: bool,
    /// The cloud crate's estimate for a new node. `None` if it does not know the machine type.
    pub allocatable: Option<Allocatable>,
    /// The settings that decide how much of a machine the system reserves.
    pub reservations: Reservations,
    /// Extended resources such as `nvidia.com/gpu`, if the pool's settings decide them and not the machine type.
    pub devices: BTreeMap<String, u32>,
    /// The kubelet's `maxPods`. `None` leaves it to the cloud.
    pub max_pods: Option<u32>,
    /// The pod limit, if the machine type decides it: from the default to the most that network settings allow.
    pub machine_pods: Option<Span>,
    /// Values of `topology.kubernetes.io/zone`. Empty keeps the nodes in their present zones.
    pub zones: Vec<String>,
    /// The labels that the cloud derives from the pool's settings when it makes a node.
    pub cloud_labels: BTreeMap<&'static str, CloudLabel>,
    /// The label prefixes, or whole keys, that the cloud manages. On a recreated node, such a label is unknown unless
    /// it is in `cloud_labels`.
    pub cloud_domains: &'static [&'static str],
}

/// What is known of a label that the cloud puts on a new node.
#[derive(Clone, Debug, PartialEq)]
pub enum CloudLabel {
    /// The label has this value.
    Is(String),
    /// The node does not get the label.
    Absent,
    /// The value is unknown, but depends on the setting given here. While that is unchanged, so is the label.
    Follows(String),
}

impl<T: Into<String>> From<Option<T>> for CloudLabel {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, |value| Self::Is(value.into()))
    }
}

/// Taints and labels put on a node or taken off it. Removals come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeUpdate {
    /// Each replaces any taint with the same key and effect.
    pub add_taints: Vec<Taint>,
    /// Matched by key and effect.
    pub remove_taints: Vec<Taint>,
    /// Labels to add or overwrite.
    pub set_labels: BTreeMap<String, String>,
    /// Label keys.
    pub remove_labels: Vec<String>,
}

/// One planned change to a cluster's nodes.
#[derive(Clone, Debug, PartialEq)]
pub enum ClusterChange {
    /// Changes one node's taints or labels.
    EditNode {
        /// The node's name.
        node: String,
        /// The taints and labels to add and remove.
        edit: NodeUpdate,
    },
    /// As `kubectl drain` does: the node stays, cordoned, with its daemons.
    DrainNode(String),
    /// Harms no pod, but gives room to those that other changes evict.
    CreatePool(Box<Pool>),
    /// Updates or resizes a pool. If `after` has fewer nodes or zones, the surplus nodes are removed.
    UpdatePool {
        /// The pool as it is now.
        before: Box<Pool>,
        /// The pool as planned.
        after: Box<Pool>,
        /// How the nodes get the new shape.
        method: Method,
        /// How pods leave the nodes that are removed.
        drain: DrainMode,
    },
    /// Removes all of a pool's nodes.
    DeletePool {
        /// The pool's name.
        name: String,
        /// How pods leave the pool's nodes.
        drain: DrainMode,
    },
    /// Uncordons the nodes of this pool that an unfinished Poolwright drain left cordoned.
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
    /// Pods move to a temporary pool of the new shape, then back to the pool under its own name.
    Rotate {
        /// The temporary pool's name.
        temporary: String,
    },
    /// The pool is deleted, then created.
    Replace,
    /// As `Replace`, unless the resource has `create_before_destroy`, which a provider cannot see.
    ReplaceInUnknownOrder,
}

/// How pods are taken off a node that is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainMode {
    /// Poolwright's own drain, which honours budgets and also waits for pods that ask not to be disrupted.
    HonoursAnnotations,
    /// A drain through the Eviction API, of all nodes at once.
    HonoursBudgets,
    /// An upgrade, which honours budgets and empties one node after another.
    NodeByNode,
    /// Pods are deleted without the Eviction API.
    IgnoresBudgets,
}

impl NodeUpdate {
    /// The edit that turns a node of shape `before` into one of shape `after`.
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

    /// A new label counts too, as a pod's node affinity may require its absence.
    fn is_disruptive(&self) -> bool {
        self.add_taints.iter().any(|taint| taint.effect != poolwright_model::TaintEffect::PreferNoSchedule)
            || !self.set_labels.is_empty()
            || !self.remove_labels.is_empty()
    }
}

impl ClusterChange {
    /// Whether this creates, updates or deletes the pool with that name.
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
                NodeUpdate::between(&before.shape, &after.shape).is_disruptive()
                    || before.may_shrink_to(after)
                    || before.shape.zones.iter().any(|zone| !after.shape.allows_zone(zone))
            }
            Self::DrainNode(_) | Self::UpdatePool { .. } | Self::DeletePool { .. } | Self::DeleteCluster => true,
        }
    }
}

impl Pool {
    /// False for every name while the pool's own is unknown.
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

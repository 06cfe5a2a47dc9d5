//! The desired state of a cluster's pools and Nodes, in a form that all clouds share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClusterShape {
    /// Any stable text that is unique across all clouds.
    pub id: String,
    pub pools: Vec<PoolShape>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PoolShape {
    pub name: String,
    pub nodes: Vec<NodeShape>,
    /// How to drain a Node that is not in `nodes`. A pool that is being deleted has no `nodes`.
    pub drain: DrainMode,
    /// Whether a cloud operation is running on the pool or on its whole cluster.
    pub has_operation: bool,
    /// None unless the pool has autoscaling switched on.
    pub autoscaling: Option<Autoscaling>,
}

impl PoolShape {
    /// A pool that the cloud no longer has, but whose Nodes are still there.
    pub(super) fn gone(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            nodes: Vec::new(),
            drain: DrainMode::Delete,
            has_operation: false,
            autoscaling: None,
        }
    }

    /// Whether the autoscaler may make this change now.
    pub(crate) fn allows(&self, resize: &Resize) -> bool {
        self.autoscaling.as_ref().filter(|_| !self.has_operation).is_some_and(|autoscaling| match resize {
            Resize::Add(name) => autoscaling.addable.iter().any(|node| node.name == *name),
            Resize::Remove(name) => autoscaling.removable.contains(name),
        })
    }
}

/// The changes of one node that would keep a pool within its autoscaling bounds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Autoscaling {
    /// The next node of each zone that may grow, the preferred one first.
    pub addable: Vec<NodeShape>,
    /// The names of the Nodes that may be removed.
    pub removable: Vec<String>,
}

/// A change that the autoscaler makes to a pool, with the name of the Node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Resize {
    Add(String),
    Remove(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DrainMode {
    /// Pods are deleted, whatever their budgets say.
    Delete,
    /// Pods are evicted. If a budget blocks that for too long, the operation fails.
    EvictOrFail,
    /// Pods are evicted. If a budget blocks that for too long, they are deleted.
    EvictThenDelete,
    /// Like [`Self::EvictThenDelete`], once the Nodes that stay have been uncordoned.
    RollBack,
}

/// A Node. Its hostname label, and the labels for its OS and architecture, are added if absent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeShape {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// Quantities by resource: `cpu`, `memory`, `pods`, `nvidia.com/gpu`. Also shown as the capacity.
    pub allocatable: BTreeMap<String, String>,
    /// Such as `1.34.3`.
    pub version: String,
    pub provider_id: String,
}

impl NodeShape {
    /// A Node with 4 CPUs, 16 GiB and no taints.
    #[cfg(test)]
    pub(crate) fn named(name: &str) -> Self {
        let allocatable = [("cpu", "4"), ("memory", "16Gi"), ("pods", "110")];
        Self {
            name: name.to_owned(),
            labels: BTreeMap::new(),
            taints: Vec::new(),
            allocatable: allocatable.map(|(resource, quantity)| (resource.to_owned(), quantity.to_owned())).into(),
            version: "1.34.3".to_owned(),
            provider_id: String::new(),
        }
    }

    /// The Node's labels, with those that every kubelet adds.
    pub(super) fn all_labels(&self) -> BTreeMap<String, String> {
        let added =
            [("kubernetes.io/hostname", &*self.name), ("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")];
        let added = added.map(|(key, value)| (key.to_owned(), value.to_owned()));
        added.into_iter().chain(self.labels.clone()).collect()
    }
}

/// A Node's taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    /// Such as `node.kubernetes.io/unreachable`.
    pub key: String,
    /// Empty if the taint has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// As Kubernetes spells it: `NoSchedule`.
    pub effect: String,
}

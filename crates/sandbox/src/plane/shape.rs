//! What Kubernetes should show of a cloud's cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClusterShape {
    /// Any stable text that is unique across both clouds.
    pub id: String,
    pub pools: Vec<PoolShape>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PoolShape {
    pub name: String,
    pub nodes: Vec<NodeShape>,
    /// How a node that is not in `nodes` is emptied before it goes. A pool that is being deleted has no nodes.
    pub drain: Drain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drain {
    /// Pods are deleted, whatever their budgets say.
    Delete,
    /// Pods are evicted. If a budget holds out, the operation fails.
    EvictOrFail,
    /// Pods are evicted. If a budget holds out, they are deleted.
    EvictThenDelete,
}

/// A Node. Its hostname label, and the labels for its OS and architecture, are added if absent.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeShape {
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
    pub fn named(name: &str) -> Self {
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// As Kubernetes spells it: `NoSchedule`.
    pub effect: String,
}

//! Indexes that are built once for a snapshot and shared by all its forecasts. With them, a forecast reads only the
//! nodes that its changes touch and the pods that are affected.

mod column;
mod coverage;
mod domains;
mod lists;
mod node_index;
mod node_set;
mod pod_sets;
mod pods_by_node;
mod queries;
mod room;

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

pub(crate) use self::coverage::{Coverage, PodCount};
pub(crate) use self::domains::TopologyDomains;
pub(crate) use self::node_index::{IfUnknown, NodeIndex, Tolerated};
pub(crate) use self::node_set::NodeSet;
pub(crate) use self::pod_sets::{Member, PodSets, TopologyTerm};
pub(crate) use self::pods_by_node::PodsByNode;
pub(crate) use self::room::{LiveRoom, Room};
use crate::Snapshot;
use crate::labels::{INSTANCE_TYPE, Text};
use crate::snapshot::Node;

/// Each index is built on first use. A node's number is its position in the snapshot.
#[derive(Default)]
pub(crate) struct Indexes {
    node_positions: OnceLock<HashMap<Text, usize>>,
    /// The first node of each machine type, by that type in lower case.
    machines: OnceLock<HashMap<String, usize>>,
    pods_by_node: OnceLock<PodsByNode>,
    lowest_priority: OnceLock<i32>,
    by_priority: OnceLock<Vec<(i32, usize, usize)>>,
    node_index: OnceLock<NodeIndex>,
    room: OnceLock<LiveRoom>,
    pod_sets: OnceLock<PodSets>,
    coverage: OnceLock<Coverage>,
}

impl fmt::Debug for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexes").finish_non_exhaustive()
    }
}

impl Snapshot {
    pub(crate) fn node_position(&self, name: &str) -> Option<usize> {
        let positions = || self.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        self.indexes.node_positions.get_or_init(positions).get(name).copied()
    }

    pub(crate) fn node_of_machine_type(&self, machine: &str) -> Option<&Node> {
        let machines = self.indexes.machines.get_or_init(|| {
            let nodes = self.nodes.iter().enumerate().rev();
            nodes.filter_map(|(at, node)| Some((node.labels.get(INSTANCE_TYPE)?.to_ascii_lowercase(), at))).collect()
        });
        machines.get(&machine.to_ascii_lowercase()).map(|position| &self.nodes[*position])
    }

    pub(crate) fn pods_by_node(&self) -> &PodsByNode {
        self.indexes.pods_by_node.get_or_init(|| PodsByNode::of(self))
    }

    pub(crate) fn lowest_priority(&self) -> i32 {
        let lowest = || self.templates.items.iter().map(|template| template.priority).min().unwrap_or_default();
        *self.indexes.lowest_priority.get_or_init(lowest)
    }

    /// Each pod's priority, node and template, sorted by priority, lowest first.
    pub(crate) fn pods_by_priority(&self) -> &[(i32, usize, usize)] {
        self.indexes.by_priority.get_or_init(|| {
            let pods =
                self.placed_pods().map(|(pod, node)| (self.templates[pod.template].priority, node, pod.template));
            let mut pods: Vec<_> = pods.collect();
            pods.sort_unstable();
            pods
        })
    }

    pub(crate) fn node_index(&self) -> &NodeIndex {
        self.indexes.node_index.get_or_init(|| NodeIndex::of(self.nodes.iter().enumerate()))
    }

    pub(crate) fn live_room(&self) -> &LiveRoom {
        self.indexes.room.get_or_init(|| LiveRoom::of(self))
    }

    pub(crate) fn pod_sets(&self) -> &PodSets {
        self.indexes.pod_sets.get_or_init(|| PodSets::of(self))
    }

    pub(crate) fn coverage(&self) -> &Coverage {
        self.indexes.coverage.get_or_init(|| Coverage::of(self))
    }
}

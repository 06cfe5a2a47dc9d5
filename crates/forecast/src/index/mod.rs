//! What is worked out from a snapshot once, for all the forecasts that are made of it. With these, a forecast reads
//! only the nodes that its changes touch and the pods that those concern.

mod catalog;
mod column;
mod coverage;
mod domains;
mod lists;
mod node_set;
mod queries;
mod residents;
mod room;
mod rosters;

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

pub(crate) use self::catalog::{Catalog, Tolerated, Unknown};
pub(crate) use self::coverage::{Coverage, Headcount};
pub(crate) use self::domains::Domains;
pub(crate) use self::node_set::NodeSet;
pub(crate) use self::residents::Residents;
pub(crate) use self::room::{LiveRoom, Room};
pub(crate) use self::rosters::{Member, Rosters, Term};
use crate::Snapshot;
use crate::labels::{INSTANCE_TYPE, Text};
use crate::snapshot::Node;

/// Each is built when it is first needed. A node's number is its position in the snapshot.
#[derive(Default)]
pub(crate) struct Indexes {
    node_positions: OnceLock<HashMap<Text, usize>>,
    /// The first node of each machine type, by that type in lower case.
    machines: OnceLock<HashMap<String, usize>>,
    residents: OnceLock<Residents>,
    lowest_priority: OnceLock<i32>,
    by_priority: OnceLock<Vec<(i32, usize, usize)>>,
    catalog: OnceLock<Catalog>,
    room: OnceLock<LiveRoom>,
    rosters: OnceLock<Rosters>,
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

    pub(crate) fn residents(&self) -> &Residents {
        self.indexes.residents.get_or_init(|| Residents::of(self))
    }

    pub(crate) fn lowest_priority(&self) -> i32 {
        let lowest = || self.templates.items.iter().map(|template| template.priority).min().unwrap_or_default();
        *self.indexes.lowest_priority.get_or_init(lowest)
    }

    /// The priority, the node and the template of each pod, in that order.
    pub(crate) fn pods_by_priority(&self) -> &[(i32, usize, usize)] {
        self.indexes.by_priority.get_or_init(|| {
            let pods =
                self.placed_pods().map(|(pod, node)| (self.templates[pod.template].priority, node, pod.template));
            let mut pods: Vec<_> = pods.collect();
            pods.sort_unstable();
            pods
        })
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.indexes.catalog.get_or_init(|| Catalog::of(self.nodes.iter().enumerate()))
    }

    pub(crate) fn live_room(&self) -> &LiveRoom {
        self.indexes.room.get_or_init(|| LiveRoom::of(self))
    }

    pub(crate) fn rosters(&self) -> &Rosters {
        self.indexes.rosters.get_or_init(|| Rosters::of(self))
    }

    pub(crate) fn coverage(&self) -> &Coverage {
        self.indexes.coverage.get_or_init(|| Coverage::of(self))
    }
}

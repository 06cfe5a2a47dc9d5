//! Which pods run on which node.

use std::collections::HashSet;

use super::lists::Lists;
use crate::snapshot::Pod;
use crate::{Controller, Snapshot};

pub(crate) struct PodsByNode {
    /// By the number of a node's name. `None` if the node was not listed.
    nodes: Vec<Option<usize>>,
    /// By node: the positions of its pods.
    pods: Lists<usize>,
    /// The position of one pod of each DaemonSet that has any.
    daemons: Vec<usize>,
    /// The workload numbers of the pods in `daemons`.
    daemon_sets: HashSet<usize>,
}

impl PodsByNode {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let nodes: Vec<_> = snapshot.node_names.items.iter().map(|name| snapshot.node_position(name)).collect();
        let placed = snapshot.pods.iter().enumerate().filter_map(|(at, pod)| Some((nodes[pod.node_name]?, at)));
        let pods = Lists::grouping(snapshot.nodes.len(), placed);

        let workloads = snapshot.workloads.items.iter();
        let is_daemon_set: Vec<_> = workloads.map(|it| it.controller == Controller::DaemonSet).collect();
        let mut daemon_sets = HashSet::new();
        let daemons = (0..snapshot.nodes.len()).flat_map(|node| &pods[node]).copied().filter(|pod| {
            let workload = snapshot.pods[*pod].workload;
            is_daemon_set[workload] && daemon_sets.insert(workload)
        });
        let daemons = daemons.collect();
        Self { nodes, pods, daemons, daemon_sets }
    }
}

impl Snapshot {
    pub(crate) fn pods_on(&self, node: usize) -> impl Iterator<Item = &Pod> {
        self.pods_by_node().pods[node].iter().map(|pod| &self.pods[*pod])
    }

    /// Each pod whose node was listed, with that node.
    pub(crate) fn placed_pods(&self) -> impl Iterator<Item = (&Pod, usize)> + Clone {
        let nodes = &self.pods_by_node().nodes;
        self.pods.iter().filter_map(|pod| Some((pod, nodes[pod.node_name]?)))
    }

    /// One pod of each DaemonSet.
    pub(crate) fn daemons(&self) -> impl Iterator<Item = &Pod> {
        let PodsByNode { daemons, daemon_sets, .. } = self.pods_by_node();
        let idle = self.idle_daemons.iter().filter(|pod| !daemon_sets.contains(&pod.workload));
        daemons.iter().map(|pod| &self.pods[*pod]).chain(idle)
    }
}

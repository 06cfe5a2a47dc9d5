//! Stands in for the cluster autoscaler: adds a node for a pod that fits nowhere, and removes a node that stays empty.

mod fit;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use self::fit::SimulatedNode;
use super::objects::{Node, Pod};
use super::{ClusterShape, KubeApi, Resize};
use crate::conditions::Conditions;

const SCAN_INTERVAL: Duration = Duration::from_millis(500);
/// The scheduler backs off for up to ten seconds, so a pod can still be marked Unschedulable beside a new Node.
/// If a pod stays so for longer, something that is not simulated keeps it off that Node, such as anti-affinity.
const SCHEDULER_BACKOFF: SignedDuration = SignedDuration::from_secs(12);
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

#[derive(Default)]
pub(super) struct Autoscaler {
    last_scan: Option<Instant>,
    /// By Node uid.
    empty_since: HashMap<String, Instant>,
}

impl Autoscaler {
    /// Scans the cluster if a scan is due, and returns at most one change for each pool, with the pool's name.
    pub(super) async fn scan(
        &mut self,
        api: &KubeApi,
        cluster: &ClusterShape,
        conditions: &Conditions,
    ) -> Result<Vec<(String, Resize)>> {
        if !conditions.autoscaler || cluster.pools.iter().all(|pool| pool.autoscaling.is_none()) {
            *self = Self::default();
            return Ok(Vec::new());
        }
        if self.last_scan.is_some_and(|last| last.elapsed() < SCAN_INTERVAL) {
            return Ok(Vec::new());
        }
        self.last_scan = Some(Instant::now());
        let pods = api.list("/api/v1/pods").await?.items;
        let nodes = api.list("/api/v1/nodes").await?.items;

        let ScaleUp { mut changes, needed } = scale_up(cluster, &nodes, &pods);
        let unneeded = self.unneeded(&nodes, &pods, &needed, conditions.scale_down_after);
        for pool in cluster.pools.iter().filter(|pool| !pool.has_operation) {
            let mut removable = pool.autoscaling.iter().flat_map(|autoscaling| &autoscaling.removable);
            if let Some(node) = removable.find(|node| unneeded.contains(node.as_str())) {
                changes.entry(pool.name.clone()).or_insert_with(|| Resize::Remove(node.clone()));
            }
        }
        Ok(changes.into_iter().collect())
    }

    /// The names of the Nodes that have been empty for `after`, except those annotated `scale-down-disabled`.
    fn unneeded<'a>(
        &mut self,
        nodes: &'a [Node],
        pods: &[Pod],
        needed: &HashSet<String>,
        after: Duration,
    ) -> HashSet<&'a str> {
        let workers = pods.iter().filter(|pod| !pod.belongs_to_node() && !pod.is_finished());
        let in_use: HashSet<_> = workers.map(|pod| &pod.spec.node_name).chain(needed).collect();
        let earlier = std::mem::take(&mut self.empty_since);
        let mut unneeded = HashSet::new();
        for Node { metadata, .. } in nodes.iter().filter(|node| !in_use.contains(&node.metadata.name)) {
            let since = earlier.get(&metadata.uid).copied().unwrap_or_else(Instant::now);
            self.empty_since.insert(metadata.uid.clone(), since);
            if since.elapsed() >= after && metadata.annotation(SCALE_DOWN_DISABLED) != Some("true") {
                unneeded.insert(metadata.name.as_str());
            }
        }
        unneeded
    }
}

#[derive(Default)]
struct ScaleUp {
    /// By pool.
    changes: HashMap<String, Resize>,
    /// The names of the Nodes that an Unschedulable pod is expected to land on.
    needed: HashSet<String>,
}

/// Adds a node only for a pod that has no room on the Nodes that are new or on their way.
fn scale_up(cluster: &ClusterShape, nodes: &[Node], pods: &[Pod]) -> ScaleUp {
    let registered: HashSet<_> = nodes.iter().map(|node| &node.metadata.name).collect();
    let joining = cluster.pools.iter().flat_map(|pool| &pool.nodes).filter(|node| !registered.contains(&node.name));
    let is_new = |node: &&Node| {
        let age = node.metadata.creation_timestamp.map(|created| Timestamp::now().duration_since(created));
        !node.spec.unschedulable && age.is_some_and(|age| age < SCHEDULER_BACKOFF)
    };
    let new = nodes.iter().filter(is_new).map(|node| SimulatedNode::live(node, pods));
    let mut expected: Vec<_> = new.chain(joining.map(SimulatedNode::empty)).collect();

    let mut result = ScaleUp::default();
    for pod in pods.iter().filter(|pod| is_unschedulable(pod)) {
        if let Some(node) = expected.iter_mut().find(|node| node.fits(pod)) {
            node.add_pod(pod);
            result.needed.insert(node.name.clone());
            continue;
        }
        let open = cluster.pools.iter().filter(|pool| !pool.has_operation && !result.changes.contains_key(&pool.name));
        let mut options = open.flat_map(|pool| {
            let addable = pool.autoscaling.iter().flat_map(|autoscaling| &autoscaling.addable);
            addable.map(move |shape| (pool, SimulatedNode::empty(shape)))
        });
        if let Some((pool, mut node)) = options.find(|(_, node)| node.fits(pod)) {
            node.add_pod(pod);
            result.changes.insert(pool.name.clone(), Resize::Add(node.name.clone()));
            expected.push(node);
        }
    }
    result
}

fn is_unschedulable(pod: &Pod) -> bool {
    pod.is_movable()
        && pod.spec.node_name.is_empty()
        && pod.condition("PodScheduled").is_some_and(|scheduled| scheduled.reason == "Unschedulable")
}

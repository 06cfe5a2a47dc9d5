//! A cloud's own drain: cordons the Nodes that leave a pool, empties them and deletes them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::kubelet::CONTAINER_CREATING;
use super::nodes::AppliedSettings;
use super::objects::{Node, Pod, PodDisruptionBudget};
use super::{DrainMode, KubeApi, Taint};
use crate::fields::Fields;

/// A second pass catches pods that the scheduler placed before it saw the cordon. Later ones are deleted with the Node.
const PASSES: u8 = 2;
/// `deletionTimestamp` is rounded down to a second, and the kubelet needs a moment to act.
const GRACE_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// An evictable pod that was still running when its pool was deleted ignoring PodDisruptionBudgets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeletedPod {
    /// The cluster's id, as in [`crate::Sandbox::clusters`].
    pub cluster: String,
    /// The name of the deleted pool.
    pub pool: String,
    /// The name of the Node that the pod was on.
    pub node: String,
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
}

pub(super) enum DrainProgress {
    Done,
    /// Something changed, or a pod that the drain waits for is starting or stopping.
    Advancing,
    /// Nothing can move. The text becomes the operation's error if the drain stays blocked.
    Blocked(String),
}

/// The state of one pool's drain, kept between steps.
#[derive(Default)]
pub(super) struct PoolDrain {
    /// By Node name.
    nodes: HashMap<String, NodeDrain>,
    /// Pods that [`DrainMode::Delete`] has deleted, for the caller to take.
    pub deleted: Vec<Pod>,
}

#[derive(Default)]
struct NodeDrain {
    /// The uids of the pods that were on the Node when the present pass began.
    awaited: HashSet<String>,
    passes: u8,
}

impl PoolDrain {
    /// Takes every step that can be taken now. `force` deletes the pods that would otherwise be evicted.
    pub(super) async fn step(
        &mut self,
        api: &KubeApi,
        leaving: &[&Node],
        drain: DrainMode,
        force: bool,
    ) -> Result<DrainProgress> {
        self.nodes.retain(|name, _| leaving.iter().any(|node| node.metadata.name == *name));
        for node in leaving.iter().filter(|node| !node.spec.unschedulable) {
            api.call(Method::PATCH, &node.path(), json!({"spec": {"unschedulable": true}})).await?;
        }
        let pods = pods_by_node(api, leaving).await?;
        let (mut progress, mut emptied) = (DrainProgress::Done, Vec::new());
        for node in leaving {
            let pods = pods.get(&node.metadata.name).map_or(&[][..], Vec::as_slice);
            let awaited = self.nodes.entry(node.metadata.name.clone()).or_default().awaited(node, pods);
            if awaited.is_empty() {
                emptied.push(*node);
            } else if drain != DrainMode::Delete && !force {
                // An evicting drain empties one Node after another.
                delete_nodes(api, &emptied).await?;
                return evict_all(api, node, &awaited).await;
            } else {
                progress = DrainProgress::Advancing;
                for pod in awaited.into_iter().filter(|pod| !pod.is_terminating()) {
                    if drain == DrainMode::Delete {
                        self.deleted.push(pod.clone());
                    }
                    delete_pod(api, pod, None).await?;
                }
            }
        }
        delete_nodes(api, &emptied).await?;
        Ok(progress)
    }
}

impl NodeDrain {
    /// The pods that must go before the Node does.
    fn awaited<'a>(&mut self, node: &Node, pods: &'a [Pod]) -> Vec<&'a Pod> {
        // No kubelet stops a pod on a NotReady Node, and no pod is waited for beyond its grace period.
        let is_stopping = |pod: &Pod| {
            let grace_ends = pod.metadata.deletion_timestamp.filter(|_| !node.is_not_ready());
            grace_ends.is_some_and(|end| Timestamp::now().duration_since(end) < GRACE_SLACK)
        };
        let mut pods: Vec<_> =
            pods.iter().filter(|pod| pod.is_movable() || (is_stopping(pod) && !pod.belongs_to_node())).collect();
        if self.passes < PASSES && !pods.iter().any(|pod| self.awaited.contains(&pod.metadata.uid)) {
            self.passes += 1;
            self.awaited = pods.iter().map(|pod| pod.metadata.uid.clone()).collect();
        }
        pods.retain(|pod| self.awaited.contains(&pod.metadata.uid));
        pods
    }
}

async fn evict_all(api: &KubeApi, node: &Node, pods: &[&Pod]) -> Result<DrainProgress> {
    let cordon =
        Taint { key: "node.kubernetes.io/unschedulable".into(), value: "".into(), effect: "NoSchedule".into() };
    if pods.iter().any(|pod| pod.tolerates(&cordon)) && zero_allocatable_pods(api, node).await? {
        return Ok(DrainProgress::Advancing);
    }
    let mut refusals = Vec::new();
    for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.metadata.name}});
        let reply = api.send(Method::POST, &format!("{}/eviction", pod.path()), eviction).await?;
        if !reply.is_success() && reply.status != 404 {
            refusals.push((*pod, reply.body.text("message").to_owned()));
        }
    }
    let Some((pod, message)) = refusals.first().filter(|_| refusals.len() == pods.len()) else {
        return Ok(DrainProgress::Advancing);
    };
    let refused: Vec<_> = refusals.iter().map(|(pod, _)| *pod).collect();
    if is_replacement_starting(api, &refused).await? {
        return Ok(DrainProgress::Advancing);
    }
    let (node, namespace, pod) = (&node.metadata.name, &pod.metadata.namespace, &pod.metadata.name);
    Ok(DrainProgress::Blocked(format!(
        "PodDrainFailure: Drain of node {node} failed when evicting pod {namespace}/{pod}: {message}"
    )))
}

/// Sets a Node's allocatable pods to zero. Returns false if they already were.
///
/// The scheduler puts a pod that tolerates the cordon back on the emptiest Node, which is the one being drained.
/// Those pods would all go down with the Node, whatever their budget says.
async fn zero_allocatable_pods(api: &KubeApi, node: &Node) -> Result<bool> {
    let Some(applied) = AppliedSettings::of(node).filter(|applied| !applied.sealed) else { return Ok(false) };
    let annotations = AppliedSettings { sealed: true, ..applied }.annotations()?;
    let patch = json!({"metadata": {"annotations": annotations}, "status": {"allocatable": {"pods": "0"}}});
    api.call(Method::PATCH, &format!("{}/status", node.path()), patch).await.map(|_| true)
}

/// Whether the budget of any of these pods is about to have one more healthy pod.
async fn is_replacement_starting(api: &KubeApi, refused: &[&Pod]) -> Result<bool> {
    let budgets = api.list::<PodDisruptionBudget>("/apis/policy/v1/poddisruptionbudgets").await?.items;
    let pending = api.list::<Pod>("/api/v1/pods?fieldSelector=status.phase%3DPending").await?.items;
    let mut starting = pending.iter().filter(|pod| pod.waiting_reason() == Some(CONTAINER_CREATING));
    Ok(starting.any(|starting| {
        budgets.iter().any(|budget| budget.selects(starting) && refused.iter().any(|pod| budget.selects(pod)))
    }))
}

/// Also removes the pods that are left on them, which the pod garbage collector would take a minute to do.
async fn delete_nodes(api: &KubeApi, nodes: &[&Node]) -> Result<()> {
    for node in nodes {
        api.send(Method::DELETE, &node.path(), Value::Null).await?;
    }
    for pod in pods_by_node(api, nodes).await?.values().flatten() {
        delete_pod(api, pod, Some(0)).await?;
    }
    Ok(())
}

async fn delete_pod(api: &KubeApi, pod: &Pod, grace_seconds: Option<u64>) -> Result<()> {
    let options = json!({"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.metadata.uid}});
    api.send(Method::DELETE, &pod.path(), options).await.map(drop)
}

/// The pods on these Nodes, by Node name. One list serves all, as the server scans every pod even for a single Node.
async fn pods_by_node(api: &KubeApi, nodes: &[&Node]) -> Result<HashMap<String, Vec<Pod>>> {
    let mut by_node: HashMap<_, _> = nodes.iter().map(|node| (node.metadata.name.clone(), Vec::new())).collect();
    if !by_node.is_empty() {
        for pod in api.list::<Pod>("/api/v1/pods").await?.items {
            if let Some(pods) = by_node.get_mut(&pod.spec.node_name) {
                pods.push(pod);
            }
        }
    }
    Ok(by_node)
}

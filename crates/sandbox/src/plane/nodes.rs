//! Reconciles a cluster's Nodes with its pools.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::drain::{DeletedPod, DrainProgress, PoolDrain};
use super::objects::{Labels, Node};
use super::{ClusterShape, DrainMode, KubeApi, NodeShape, PoolShape, Taint, kubelet};
use crate::conditions::Conditions;
use crate::fields::Fields;

/// How long a pool may stay blocked before its operation fails or is forced. Real clouds wait ten minutes or an hour.
const STALL_TIMEOUT: Duration = Duration::from_secs(15);
const APPLIED_ANNOTATION: &str = "sandbox.poolwright/applied";

/// The settings that a pool last applied to a Node, so that an update can keep other clients' labels and taints.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct AppliedSettings {
    pub pool: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub version: String,
    /// A drain has set the Node's allocatable pods to zero. They are restored if the Node is to stay after all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sealed: bool,
}

impl AppliedSettings {
    fn new(pool: &PoolShape, node: &NodeShape) -> Self {
        let NodeShape { labels, taints, version, .. } = node.clone();
        Self { pool: pool.name.clone(), labels, taints, version, sealed: false }
    }

    pub(super) fn of(node: &Node) -> Option<Self> {
        serde_json::from_str(node.metadata.annotation(APPLIED_ANNOTATION)?).ok()
    }

    pub(super) fn annotations(&self) -> Result<Value> {
        Ok(json!({APPLIED_ANNOTATION: serde_json::to_string(self)?}))
    }
}

/// Why a pool's Nodes do not match it.
#[derive(Clone)]
pub(super) enum Lag {
    Working,
    /// All that is left is for new Nodes to register, which a cloud operation does not wait for.
    Joining,
    GaveUp(String),
}

#[derive(Default)]
pub(super) struct NodeReconciler {
    /// By name.
    pools: HashMap<String, PoolReconciler>,
    /// False during the first step, whose Nodes join with no delay.
    has_stepped: bool,
    /// Pods deleted ignoring their PodDisruptionBudgets. The caller empties this list.
    pub deleted_pods: Vec<DeletedPod>,
}

impl NodeReconciler {
    /// Takes every step that can be taken now, and returns the pools that need more.
    pub(super) async fn step(
        &mut self,
        api: &KubeApi,
        cluster: &ClusterShape,
        conditions: &Conditions,
    ) -> Result<BTreeMap<String, Lag>> {
        let mut live: BTreeMap<String, Vec<Node>> = BTreeMap::new();
        for node in api.list("/api/v1/nodes").await?.items {
            if let Some(applied) = AppliedSettings::of(&node) {
                live.entry(applied.pool).or_default().push(node);
            }
        }
        let gone = live.keys().filter(|name| cluster.pools.iter().all(|pool| pool.name != **name));
        let gone: Vec<_> = gone.map(|name| PoolShape::gone(name)).collect();
        let node_join = if self.has_stepped { conditions.node_join } else { Duration::ZERO };
        let conditions = Conditions { node_join, ..conditions.clone() };
        self.has_stepped = true;

        let mut earlier = std::mem::take(&mut self.pools);
        let mut lags = BTreeMap::new();
        for pool in cluster.pools.iter().chain(&gone) {
            let mut reconciler = earlier.remove(&pool.name).unwrap_or_default();
            let lag = reconciler.step(api, pool, live.get(&pool.name).map_or(&[], Vec::as_slice), &conditions).await;
            self.deleted_pods.extend(reconciler.drain.deleted.drain(..).map(|pod| DeletedPod {
                cluster: cluster.id.clone(),
                pool: pool.name.clone(),
                node: pod.spec.node_name,
                namespace: pod.metadata.namespace,
                name: pod.metadata.name,
            }));
            if let Some(lag) = lag {
                lags.insert(pool.name.clone(), lag);
                self.pools.insert(pool.name.clone(), reconciler);
            }
        }
        Ok(lags)
    }
}

/// The state that is kept for a pool until its Nodes match it.
#[derive(Default)]
struct PoolReconciler {
    /// The Nodes that have yet to register, each with the start of its delay once that has begun.
    joining: HashMap<String, Option<Instant>>,
    drain: PoolDrain,
    blocked_since: Option<Instant>,
}

impl PoolReconciler {
    async fn step(&mut self, api: &KubeApi, pool: &PoolShape, live: &[Node], conditions: &Conditions) -> Option<Lag> {
        let since = self.blocked_since.take().unwrap_or_else(Instant::now);
        let has_stalled = since.elapsed() > STALL_TIMEOUT;
        let force = has_stalled && matches!(pool.drain, DrainMode::EvictThenDelete | DrainMode::RollBack);
        let progress = self.reconcile(api, pool, live, conditions, force).await;
        match progress.unwrap_or_else(|error| DrainProgress::Blocked(format!("{error:#}"))) {
            DrainProgress::Done if self.joining.is_empty() => None,
            DrainProgress::Done => Some(Lag::Joining),
            DrainProgress::Advancing => Some(Lag::Working),
            DrainProgress::Blocked(reason) => {
                self.blocked_since = Some(since);
                Some(if has_stalled { Lag::GaveUp(reason) } else { Lag::Working })
            }
        }
    }

    async fn reconcile(
        &mut self,
        api: &KubeApi,
        pool: &PoolShape,
        live: &[Node],
        conditions: &Conditions,
        force: bool,
    ) -> Result<DrainProgress> {
        let wanted: HashSet<_> = pool.nodes.iter().map(|shape| &shape.name).collect();
        let (staying, leaving): (Vec<_>, Vec<_>) = live.iter().partition(|node| wanted.contains(&node.metadata.name));
        if pool.drain == DrainMode::RollBack && uncordon(api, &staying).await? {
            return Ok(DrainProgress::Advancing);
        }
        let staying: HashMap<_, _> = staying.into_iter().map(|node| (&node.metadata.name, node)).collect();
        // An operation that replaces Nodes cannot end before the new ones are there, so their delay begins at once.
        let delay_may_begin = !pool.has_operation || !leaving.is_empty();
        self.joining.retain(|name, _| wanted.contains(name) && !staying.contains_key(name));
        for shape in &pool.nodes {
            if let Some(node) = staying.get(&shape.name) {
                update(api, node, shape, &AppliedSettings::new(pool, shape)).await?;
                continue;
            }
            let since = self.joining.entry(shape.name.clone()).or_default();
            *since = since.or_else(|| delay_may_begin.then(Instant::now));
            if since.map_or(Duration::ZERO, |since| since.elapsed()) >= conditions.node_join {
                register(api, shape, &AppliedSettings::new(pool, shape), conditions).await?;
                self.joining.remove(&shape.name);
            }
        }
        if !leaving.is_empty() && !self.joining.is_empty() {
            return Ok(DrainProgress::Advancing);
        }
        self.drain.step(api, &leaving, pool.drain, force).await
    }
}

/// Uncordons the Nodes, and returns whether any was cordoned.
async fn uncordon(api: &KubeApi, nodes: &[&Node]) -> Result<bool> {
    let cordoned: Vec<_> = nodes.iter().filter(|node| node.spec.unschedulable).collect();
    for node in &cordoned {
        api.call(Method::PATCH, &node.path(), json!({"spec": {"unschedulable": null}})).await?;
    }
    Ok(!cordoned.is_empty())
}

async fn register(api: &KubeApi, shape: &NodeShape, applied: &AppliedSettings, conditions: &Conditions) -> Result<()> {
    let mut node = manifest(shape);
    node.put("metadata.annotations", applied.annotations()?);
    if conditions.is_not_ready(&shape.all_labels()) {
        kubelet::make_unreachable(&mut node);
    }
    api.call(Method::POST, "/api/v1/nodes", node).await.map(drop)
}

async fn update(api: &KubeApi, node: &Node, shape: &NodeShape, wanted: &AppliedSettings) -> Result<()> {
    let Some(applied) = AppliedSettings::of(node).filter(|applied| applied != wanted) else { return Ok(()) };
    let removed = applied.labels.keys().map(|key| (key, Value::Null));
    let labels: Value = removed.chain(wanted.labels.iter().map(|(key, value)| (key, json!(value)))).collect();
    let is_pools = |taint: &Taint| {
        applied.taints.iter().chain(&wanted.taints).any(|own| own.key == taint.key && own.effect == taint.effect)
    };
    let others = node.spec.taints.iter().filter(|it| !is_pools(&it.taint)).map(|taint| json!(taint));
    let taints: Value = others.chain(wanted.taints.iter().map(|taint| json!(taint))).collect();
    let patch = json!({
        "metadata": {
            "resourceVersion": node.metadata.resource_version, "labels": labels, "annotations": wanted.annotations()?,
        },
        "spec": {"taints": taints},
    });
    api.call(Method::PATCH, &node.path(), patch).await?;

    // A change to the pool does not make a NotReady Node Ready.
    let mut status = manifest(shape)["status"].take();
    status.clear("conditions");
    api.call(Method::PATCH, &format!("{}/status", node.path()), json!({"status": status})).await.map(drop)
}

fn manifest(node: &NodeShape) -> Value {
    let labels = node.all_labels();
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": node.name, "labels": labels},
        "spec": {"providerID": node.provider_id, "taints": node.taints},
        "status": {
            "capacity": node.allocatable, "allocatable": node.allocatable,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "Hostname", "address": node.name}],
            "nodeInfo": {
                "kubeletVersion": format!("v{}", node.version),
                "operatingSystem": labels.get("kubernetes.io/os"), "architecture": labels.get("kubernetes.io/arch"),
            },
        },
    })
}

//! Makes a cluster's Nodes follow its pools.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, bail};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ClusterShape, Drain, KubeApi, NodeShape, PoolShape, Taint, kubelet};
use crate::fields::Fields;

/// How long a pool may make no headway. The clouds wait ten minutes or an hour.
const PATIENCE: Duration = Duration::from_secs(15);
const APPLIED_ANNOTATION: &str = "sandbox.poolwright/applied";

/// What a pool last put on a Node, so that what others put there can be kept.
#[derive(PartialEq, Serialize, Deserialize)]
struct Applied {
    pool: String,
    labels: BTreeMap<String, String>,
    taints: Vec<Taint>,
    version: String,
}

impl Applied {
    fn of(node: &Value) -> Option<Self> {
        serde_json::from_str(node.at("metadata.annotations").get(APPLIED_ANNOTATION)?.as_str()?).ok()
    }
}

/// Why a pool's Nodes do not match it.
#[derive(Clone)]
pub(super) enum Lag {
    Working,
    GaveUp(String),
}

#[derive(Default)]
pub(super) struct Follower {
    /// Since when each pool has made no headway.
    stalled: HashMap<String, Instant>,
}

impl Follower {
    /// Takes every step that can be taken now, and returns the pools that need more.
    pub async fn step(&mut self, api: &KubeApi, cluster: &ClusterShape) -> Result<BTreeMap<String, Lag>> {
        let listed = api.get("/api/v1/nodes").await?;
        let mut live: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
        for node in listed.items("items") {
            if let Some(applied) = Applied::of(node) {
                live.entry(applied.pool).or_default().push(node);
            }
        }
        let gone = live.keys().filter(|name| cluster.pools.iter().all(|pool| pool.name != **name));
        let gone: Vec<_> =
            gone.map(|name| PoolShape { name: name.clone(), nodes: Vec::new(), drain: Drain::Delete }).collect();

        let mut lags = BTreeMap::new();
        for pool in cluster.pools.iter().chain(&gone) {
            let since = self.stalled.remove(&pool.name).unwrap_or_else(Instant::now);
            let out_of_patience = since.elapsed() > PATIENCE;
            let drain =
                if pool.drain == Drain::EvictThenDelete && out_of_patience { Drain::Delete } else { pool.drain };
            let lag = match follow(api, pool, drain, live.get(&pool.name).map_or(&[], Vec::as_slice)).await {
                Ok(true) => continue,
                Ok(false) => Lag::Working,
                Err(error) => {
                    self.stalled.insert(pool.name.clone(), since);
                    if out_of_patience { Lag::GaveUp(format!("{error:#}")) } else { Lag::Working }
                }
            };
            lags.insert(pool.name.clone(), lag);
        }
        Ok(lags)
    }
}

/// True if the Nodes now match the pool, false after some headway, and an error if there was none.
async fn follow(api: &KubeApi, pool: &PoolShape, drain: Drain, live: &[&Value]) -> Result<bool> {
    for shape in &pool.nodes {
        let wanted = Applied {
            pool: pool.name.clone(),
            labels: shape.labels.clone(),
            taints: shape.taints.clone(),
            version: shape.version.clone(),
        };
        let annotations = json!({APPLIED_ANNOTATION: serde_json::to_string(&wanted)?});
        let Some(node) = live.iter().find(|node| node.text("metadata.name") == shape.name) else {
            let mut node = manifest(shape);
            node.put("metadata.annotations", annotations);
            api.call(Method::POST, "/api/v1/nodes", node).await?;
            continue;
        };
        if let Some(applied) = Applied::of(node).filter(|applied| *applied != wanted) {
            let mut patch = update(node, &applied, &wanted);
            patch.put("metadata.annotations", annotations);
            api.call(Method::PATCH, &path(node), patch).await?;
            let status = json!({"status": manifest(shape).at("status")});
            api.call(Method::PATCH, &format!("{}/status", path(node)), status).await?;
        }
    }

    let mut leaving = live.to_vec();
    leaving.retain(|node| pool.nodes.iter().all(|shape| shape.name != node.text("metadata.name")));
    for node in leaving.iter().filter(|node| !node.flag("spec.unschedulable")) {
        api.call(Method::PATCH, &path(node), json!({"spec": {"unschedulable": true}})).await?;
    }
    for node in leaving {
        if !remove(api, node, drain).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn update(node: &Value, applied: &Applied, wanted: &Applied) -> Value {
    let removed = applied.labels.keys().map(|key| (key, Value::Null));
    let labels: Value = removed.chain(wanted.labels.iter().map(|(key, value)| (key, json!(value)))).collect();
    let is_pools = |taint: &Value| {
        let mut own = applied.taints.iter().chain(&wanted.taints);
        own.any(|own| own.key == taint.text("key") && own.effect == taint.text("effect"))
    };
    let others = node.items("spec.taints").iter().filter(|taint| !is_pools(taint)).cloned();
    let taints: Value = others.chain(wanted.taints.iter().map(|taint| json!(taint))).collect();
    json!({
        "metadata": {"resourceVersion": node.at("metadata.resourceVersion"), "labels": labels},
        "spec": {"taints": taints},
    })
}

/// Empties a cordoned Node, and deletes it once it is empty. Answers as [`follow`] does.
async fn remove(api: &KubeApi, node: &Value, drain: Drain) -> Result<bool> {
    let name = node.text("metadata.name");
    let pods = api.get(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name}")).await?;
    let is_daemon =
        |pod: &&Value| pod.items("metadata.ownerReferences").iter().any(|owner| owner.text("kind") == "DaemonSet");
    let (mut evicted, mut blocker) = (false, None);
    if drain != Drain::Delete {
        for pod in pods.items("items").iter().filter(|pod| !is_daemon(pod) && !pod.has("metadata.deletionTimestamp")) {
            let (namespace, pod_name) = (pod.text("metadata.namespace"), pod.text("metadata.name"));
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod_name}});
            let reply = api.send(Method::POST, &format!("{}/eviction", kubelet::path(pod)), eviction).await?;
            if reply.is_success() || reply.status == 404 {
                evicted = true;
            } else {
                blocker = Some(format!("{namespace}/{pod_name}: {}", reply.body.text("message")));
            }
        }
    }
    match blocker {
        Some(_) if evicted => return Ok(false),
        Some(blocker) => bail!("PodDrainFailure: Drain of node {name} failed when evicting pod {blocker}"),
        None => {}
    }
    api.send(Method::DELETE, &path(node), Value::Null).await?;
    for pod in pods.items("items") {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.at("metadata.uid")}});
        api.send(Method::DELETE, &kubelet::path(pod), options).await?;
    }
    Ok(true)
}

fn path(node: &Value) -> String {
    format!("/api/v1/nodes/{}", node.text("metadata.name"))
}

pub(super) fn manifest(node: &NodeShape) -> Value {
    let mut labels = json!(node.labels);
    labels
        .fill(json!({"kubernetes.io/hostname": node.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}));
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
                "operatingSystem": labels["kubernetes.io/os"], "architecture": labels["kubernetes.io/arch"],
            },
        },
    })
}

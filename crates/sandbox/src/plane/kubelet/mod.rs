//! Stands in for every Node's kubelet, and for the controller that notices when a kubelet stops reporting.
//!
//! Each pod and each Node has a task of its own, so a pod that is slow holds up no other.

mod node_lifecycle;
mod pod_status;
mod pod_worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

pub use self::node_lifecycle::NOT_READY_ANNOTATION;
pub(super) use self::node_lifecycle::make_unreachable;
pub(super) use self::pod_status::CONTAINER_CREATING;
pub use self::pod_worker::{NEVER_READY_ANNOTATION, START_ANNOTATION, STOP_ANNOTATION};
use super::KubeApi;
use super::objects::{Node, Pod};
use super::watch::WatchEvent;
use crate::conditions::Conditions;

const RETRY_DELAY: Duration = Duration::from_millis(200);
/// Hundreds of timers can end in one moment, and the API server has other clients to answer.
const CONCURRENT_WRITES: usize = 16;

/// The latest state of a Node. None if there is no Node of that name.
type NodeState = Option<Arc<Node>>;

pub(super) async fn run(api: KubeApi, conditions: watch::Receiver<Conditions>) {
    let writer = Writer { api, permits: Arc::new(Semaphore::new(CONCURRENT_WRITES)) };
    loop {
        let dispatcher = Dispatcher {
            writer: writer.clone(),
            conditions: conditions.clone(),
            nodes: HashMap::new(),
            pods: HashMap::new(),
            workers: JoinSet::new(),
        };
        // Each round lists every pod and Node again, so an error loses no work.
        dispatcher.run().await.ok();
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

/// Passes each watch event to the worker of its pod or Node.
struct Dispatcher {
    writer: Writer,
    conditions: watch::Receiver<Conditions>,
    /// By name.
    nodes: HashMap<String, watch::Sender<NodeState>>,
    /// By uid. Dropping a sender ends its worker.
    pods: HashMap<String, watch::Sender<Arc<Pod>>>,
    workers: JoinSet<()>,
}

impl Dispatcher {
    async fn run(mut self) -> Result<()> {
        let api = self.writer.api.clone();
        let (nodes, mut node_events) = api.list_and_watch::<Node>("/api/v1/nodes").await?;
        let (pods, mut pod_events) = api.list_and_watch("/api/v1/pods?fieldSelector=spec.nodeName!%3D").await?;
        for node in nodes {
            self.set_node(node.metadata.name.clone(), Some(node));
        }
        for pod in pods {
            self.set_pod(pod).await?;
        }
        loop {
            tokio::select! {
                biased;
                event = node_events.next() => match event? {
                    WatchEvent::Applied(node) => self.set_node(node.metadata.name.clone(), Some(node)),
                    WatchEvent::Deleted(node) => self.set_node(node.metadata.name, None),
                },
                event = pod_events.next() => match event? {
                    WatchEvent::Applied(pod) => self.set_pod(pod).await?,
                    WatchEvent::Deleted(pod) => drop(self.pods.remove(&pod.metadata.uid)),
                },
            }
            while self.workers.try_join_next().is_some() {}
        }
    }

    fn set_node(&mut self, name: String, node: Option<Node>) {
        let sender = self.nodes.entry(name).or_insert_with(|| {
            let (sender, state) = watch::channel(None);
            self.workers.spawn(node_lifecycle::run(self.writer.clone(), state, self.conditions.clone()));
            sender
        });
        sender.send_replace(node.map(Arc::new));
    }

    async fn set_pod(&mut self, pod: Pod) -> Result<()> {
        if let Some(sender) = self.pods.get(&pod.metadata.uid) {
            sender.send_replace(Arc::new(pod));
            return Ok(());
        }
        let node_name = pod.spec.node_name.clone();
        // A pod's event can overtake that of its new Node, whose labels decide whether the pod may start.
        if self.nodes.get(&node_name).is_none_or(|node| node.borrow().is_none()) {
            let path = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{node_name}");
            let node = self.writer.api.list(&path).await?.items.pop();
            self.set_node(node_name.clone(), node);
        }
        if let Some(node) = self.nodes.get(&node_name) {
            let uid = pod.metadata.uid.clone();
            let (sender, state) = watch::channel(Arc::new(pod));
            self.workers.spawn(pod_worker::run(self.writer.clone(), state, node.subscribe(), self.conditions.clone()));
            self.pods.insert(uid, sender);
        }
        Ok(())
    }
}

/// Sends the workers' writes. Each has a precondition, so it cannot undo a change that its worker has not seen.
#[derive(Clone)]
struct Writer {
    api: KubeApi,
    permits: Arc<Semaphore>,
}

impl Writer {
    /// A strategic merge patch, so that conditions of other types are kept.
    async fn patch(&self, path: &str, patch: Value) -> Result<()> {
        self.send(Method::PATCH, path, "application/strategic-merge-patch+json", patch).await
    }

    async fn delete(&self, path: &str, options: Value) -> Result<()> {
        self.send(Method::DELETE, path, "application/json", options).await
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Value) -> Result<()> {
        let _permit = self.permits.acquire().await?;
        let reply = self.api.send_as(method, path, content_type, body).await?;
        // A 404 or 409 means that the object changed meanwhile. Its watch event will wake the worker again.
        ensure!(reply.is_success() || matches!(reply.status, 404 | 409), "the API server answered {}", reply.status);
        Ok(())
    }
}

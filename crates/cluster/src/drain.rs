//! Emptying Nodes through the Eviction API, which honours disruption budgets.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use http::Method;
use poolwright_model::Stop;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use crate::client::{Patience, Request, escape};
use crate::{Cluster, Error};

const SHORTEST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// Kubernetes' default for `terminationGracePeriodSeconds`.
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
const BLOCKERS_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct DrainOptions {
    /// For each Node.
    pub time_limit: Duration,
    /// Once the time is up, delete the pods that are left, whatever their budgets say.
    pub force: bool,
}

/// A pod that had not left when the time was up.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    pub namespace: String,
    pub pod: String,
    pub obstacle: Obstacle,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The name of the budget, in the pod's namespace, that allows no disruption.
    Budget(String),
    /// Any other refusal, such as for a pod that two budgets select.
    Refused(String),
    ShuttingDown,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DrainError {
    #[error("node {node} was not empty after {} s: {}", time_limit.as_secs(), summarize(blockers))]
    Stalled { node: String, time_limit: Duration, blockers: Vec<Blocker> },
    #[error("the drain was interrupted")]
    Stopped,
    #[error(transparent)]
    Cluster(#[from] Error),
}

impl Cluster {
    /// Empties the Nodes one after another, so that a workload with no budget does not lose every pod at once.
    /// The caller cordons them all first. DaemonSet, static and finished pods stay. Returns the pods that were forced.
    pub async fn drain(
        &self,
        nodes: &[String],
        options: DrainOptions,
        stop: &Stop,
    ) -> Result<Vec<Blocker>, DrainError> {
        let mut forced = Vec::new();
        for (position, node) in nodes.iter().enumerate() {
            log::info!("draining node {node} ({} of {})", position + 1, nodes.len());
            tokio::select! {
                biased;
                () = stop.requested() => return Err(DrainError::Stopped),
                result = self.drain_node(node, options) => forced.extend(result?),
            }
        }
        Ok(forced)
    }

    async fn drain_node(&self, node: &str, options: DrainOptions) -> Result<Vec<Blocker>, DrainError> {
        let started = Instant::now();
        let mut pods = self.movable_pods(node).await?;
        let mut blockers = Vec::new();
        while !pods.is_empty() {
            // The time limit is checked after a fresh look, so that no pod is blamed that has just left.
            if started.elapsed() >= options.time_limit && !blockers.is_empty() {
                blockers.retain(|blocker| pods.iter().any(|pod| pod.is(blocker)));
                blockers.sort_by_key(|blocker| blocker.obstacle == Obstacle::ShuttingDown);
                if !options.force {
                    return Err(DrainError::Stalled {
                        node: node.to_owned(),
                        time_limit: options.time_limit,
                        blockers,
                    });
                }
                self.delete_pods(node, pods).await?;
                return Ok(blockers);
            }
            blockers = join_all(pods.iter().map(|pod| self.evict(pod))).await.into_iter().collect::<Result<_, _>>()?;
            self.await_departures(node, &mut pods, started).await?;
        }
        Ok(Vec::new())
    }

    async fn movable_pods(&self, node: &str) -> Result<Vec<Pod>, Error> {
        let query = format!("&fieldSelector={}", escape(&format!("spec.nodeName={node}")));
        let mut pods: Vec<Pod> = self.list("/api/v1/pods", &query).await?;
        pods.retain(Pod::is_movable);
        Ok(pods)
    }

    /// Waits a moment, and keeps those of `pods` that are still there. Newcomers are not added:
    /// a pod that tolerates the cordon could return for ever.
    async fn await_departures(&self, node: &str, pods: &mut Vec<Pod>, started: Instant) -> Result<(), Error> {
        tokio::time::sleep((started.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        match self.movable_pods(node).await {
            Ok(present) => {
                let awaited: HashSet<_> = pods.drain(..).map(|pod| pod.metadata.uid).collect();
                pods.extend(present.into_iter().filter(|pod| awaited.contains(&pod.metadata.uid)));
            }
            Err(error) if error.is_passing() => log::warn!("the pods of node {node} could not be listed: {error}"),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Asks a pod to leave, and says what keeps it there for now.
    async fn evict(&self, pod: &Pod) -> Result<Blocker, Error> {
        let PodMetadata { namespace, name, uid, deletion_timestamp, .. } = &pod.metadata;
        let blocker = |obstacle| Ok(Blocker { namespace: namespace.clone(), pod: name.clone(), obstacle });
        if deletion_timestamp.is_some() {
            return blocker(Obstacle::ShuttingDown);
        }
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let request = Request::write(Method::POST, format!("{}/eviction", pod.path()), eviction).with(Patience::ONCE);
        match self.send::<IgnoredAny>(&request).await {
            Ok(_) => blocker(Obstacle::ShuttingDown),
            Err(error) if has_left(&error) => blocker(Obstacle::ShuttingDown),
            Err(error) if error.is_passing() || is_namespace_ending(&error) => blocker(Obstacle::from(&error)),
            Err(error) => Err(error),
        }
    }

    /// Deletes pods past their budgets, and gives them their grace period to shut down.
    async fn delete_pods(&self, node: &str, mut pods: Vec<Pod>) -> Result<(), Error> {
        try_join_all(pods.iter().map(|pod| async {
            log::warn!("deleting pod {}/{}, as the drain is forced", pod.metadata.namespace, pod.metadata.name);
            let options =
                json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": pod.metadata.uid}});
            match self.send::<IgnoredAny>(&Request::write(Method::DELETE, pod.path(), options)).await {
                Err(error) if !has_left(&error) => Err(error),
                _ => Ok(()),
            }
        }))
        .await?;
        let started = Instant::now();
        while pods.iter().any(|pod| started.elapsed() < pod.grace()) {
            self.await_departures(node, &mut pods, started).await?;
        }
        Ok(())
    }
}

/// A 409 means that the name now belongs to the pod's successor.
fn has_left(error: &Error) -> bool {
    matches!(error, Error::NotFound(_)) || error.has_code(409)
}

/// A namespace that is being deleted takes no evictions, but its pods are about to go anyway.
fn is_namespace_ending(error: &Error) -> bool {
    matches!(error, Error::Forbidden(message) if message.contains("is being terminated"))
}

impl From<&Error> for Obstacle {
    fn from(error: &Error) -> Self {
        // The API server names the budget only in prose: "The disruption budget web needs 3 healthy pods ...".
        let message = error.to_string();
        let budget = message.split_once("The disruption budget ").and_then(|(_, rest)| rest.split(' ').next());
        budget.map_or_else(|| Self::Refused(message.clone()), |name| Self::Budget(name.to_owned()))
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, pod, obstacle } = self;
        match obstacle {
            Obstacle::Budget(budget) => {
                write!(f, "pod {namespace}/{pod} is held by the disruption budget {namespace}/{budget}")
            }
            Obstacle::Refused(why) => write!(f, "pod {namespace}/{pod} cannot be evicted ({why})"),
            Obstacle::ShuttingDown => write!(f, "pod {namespace}/{pod} is still shutting down"),
        }
    }
}

fn summarize(blockers: &[Blocker]) -> String {
    let shown = blockers.iter().take(BLOCKERS_SHOWN).map(Blocker::to_string);
    let rest = (blockers.len() > BLOCKERS_SHOWN).then(|| format!("and {} more", blockers.len() - BLOCKERS_SHOWN));
    shown.chain(rest).collect::<Vec<_>>().join("; ")
}

#[derive(Deserialize)]
struct Pod {
    metadata: PodMetadata,
    #[serde(default)]
    spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodMetadata {
    namespace: String,
    name: String,
    uid: String,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(default)]
    annotations: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
}

impl Pod {
    fn is_movable(&self) -> bool {
        let is_static = self.metadata.annotations.contains_key("kubernetes.io/config.mirror");
        let is_daemon = self.metadata.owner_references.iter().any(|owner| owner.kind == "DaemonSet");
        !is_static && !is_daemon && !matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    fn is(&self, blocker: &Blocker) -> bool {
        self.metadata.namespace == blocker.namespace && self.metadata.name == blocker.pod
    }

    fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", escape(&self.metadata.namespace), escape(&self.metadata.name))
    }

    fn grace(&self) -> Duration {
        self.spec
            .termination_grace_period_seconds
            .map_or(DEFAULT_GRACE, |seconds| Duration::from_secs(seconds.unsigned_abs()))
    }
}

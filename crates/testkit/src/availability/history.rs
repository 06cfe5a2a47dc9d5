//! Records every change to the objects that decide whether a workload is available.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use poolwright_sandbox::objects::{Metadata, Node, Pod, PodDisruptionBudget};
use poolwright_sandbox::{KubeApi, Watch, WatchEvent};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

/// How long to wait for a watch to catch up. Only a broken watch takes this long, even on a busy machine.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(120);

/// A Deployment, a ReplicaSet or a StatefulSet.
#[derive(Clone, Deserialize)]
pub(super) struct Controller {
    pub metadata: Metadata,
    pub spec: ControllerSpec,
}

#[derive(Clone, Deserialize)]
pub(super) struct ControllerSpec {
    pub replicas: usize,
}

pub(super) enum Object {
    Pod(Box<Pod>),
    Node(Node),
    Budget(PodDisruptionBudget),
    Controller(Controller),
}

impl Object {
    fn metadata(&self) -> &Metadata {
        match self {
            Self::Pod(pod) => &pod.metadata,
            Self::Node(node) => &node.metadata,
            Self::Budget(budget) => &budget.metadata,
            Self::Controller(controller) => &controller.metadata,
        }
    }
}

/// An object as it was listed at the start, or as an event showed it.
pub(super) struct ObjectEvent {
    pub object: Object,
    pub is_deletion: bool,
    /// How long after the start the event arrived. None for an object of the first list.
    pub seen_after: Option<Duration>,
    /// All collections are in one etcd, so their `resourceVersion`s are its revisions and order all changes.
    revision: u64,
    collection: &'static str,
}

#[derive(Default)]
struct History {
    changes: Vec<Arc<ObjectEvent>>,
    /// Why a watch ended. Changes after that are missing.
    gap: Option<String>,
}

pub(super) struct Recorder {
    api: KubeApi,
    started: Instant,
    history: Arc<Mutex<History>>,
    /// The API paths of the watched collections.
    collections: Vec<&'static str>,
    watches: JoinSet<()>,
}

/// Any object, of which only the metadata is read.
#[derive(Deserialize)]
struct Listed {
    metadata: Metadata,
}

impl Recorder {
    pub(super) async fn start(api: KubeApi) -> Result<Self> {
        let (history, watches) = (Arc::default(), JoinSet::new());
        let mut recorder = Self { api, started: Instant::now(), history, collections: Vec::new(), watches };
        for path in ["/apis/apps/v1/deployments", "/apis/apps/v1/replicasets", "/apis/apps/v1/statefulsets"] {
            recorder.record(path, Object::Controller).await?;
        }
        recorder.record("/apis/policy/v1/poddisruptionbudgets", Object::Budget).await?;
        recorder.record("/api/v1/nodes", Object::Node).await?;
        recorder.record("/api/v1/pods", Object::Pod).await?;
        Ok(recorder)
    }

    /// The objects of the first lists, and then every change in the order in which the server made it.
    pub(super) fn changes(&self) -> Vec<Arc<ObjectEvent>> {
        let mut changes = lock(&self.history).changes.clone();
        changes.sort_by_key(|change| (change.seen_after.is_some(), change.revision));
        changes
    }

    /// Waits until the history has every change that the server has made so far. Pods are checked first, so that the
    /// other collections are at least as up to date.
    pub(super) async fn catch_up(&self) -> Result<()> {
        for collection in self.collections.iter().rev() {
            let list = self.api.list::<Listed>(collection).await?;
            let listed = list.items.iter().map(|it| Ok((it.metadata.uid.as_str(), revision(&it.metadata)?)));
            let listed = listed.collect::<Result<HashMap<_, _>>>()?;
            let started = Instant::now();
            while !self.has_reached(collection, &listed, revision(&list.metadata)?)? {
                ensure!(started.elapsed() < CATCH_UP_LIMIT, "the watch of {collection} never caught up");
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        Ok(())
    }

    /// `listed` has the revision of each object, by uid, in a list that was read at `list_revision`.
    fn has_reached(&self, collection: &str, listed: &HashMap<&str, u64>, list_revision: u64) -> Result<bool> {
        let history = lock(&self.history);
        if let Some(gap) = &history.gap {
            bail!("the availability watch missed changes: {gap}");
        }
        let changes = history.changes.iter().filter(|change| change.collection == collection);
        let latest: HashMap<_, _> = changes.map(|change| (change.object.metadata().uid.as_str(), change)).collect();
        let has_every_write =
            listed.iter().all(|(uid, revision)| latest.get(uid).is_some_and(|change| change.revision >= *revision));
        let has_every_deletion = latest
            .iter()
            .all(|(uid, change)| change.is_deletion || listed.contains_key(uid) || change.revision > list_revision);
        Ok(has_every_write && has_every_deletion)
    }

    async fn record<T: DeserializeOwned + Send + 'static>(
        &mut self,
        collection: &'static str,
        wrap: fn(T) -> Object,
    ) -> Result<()> {
        let (items, watch) = self.api.list_and_watch(collection).await?;
        let sink = Sink { history: self.history.clone(), collection };
        for item in items {
            sink.push(wrap(item), false, None)?;
        }
        self.collections.push(collection);
        let started = self.started;
        self.watches.spawn(async move {
            if let Err(error) = sink.fill(watch, wrap, started).await {
                lock(&sink.history).gap = Some(format!("{error:#}"));
            }
        });
        Ok(())
    }
}

/// Adds the changes of one collection to the history.
struct Sink {
    history: Arc<Mutex<History>>,
    collection: &'static str,
}

impl Sink {
    async fn fill<T: DeserializeOwned>(
        &self,
        mut watch: Watch<T>,
        wrap: fn(T) -> Object,
        started: Instant,
    ) -> Result<()> {
        loop {
            let (item, is_deletion) = match watch.next().await? {
                WatchEvent::Applied(item) => (item, false),
                WatchEvent::Deleted(item) => (item, true),
            };
            self.push(wrap(item), is_deletion, Some(started.elapsed()))?;
        }
    }

    fn push(&self, object: Object, is_deletion: bool, seen_after: Option<Duration>) -> Result<()> {
        let revision = revision(object.metadata())?;
        let change = ObjectEvent { object, is_deletion, seen_after, revision, collection: self.collection };
        lock(&self.history).changes.push(Arc::new(change));
        Ok(())
    }
}

fn revision(metadata: &Metadata) -> Result<u64> {
    metadata.resource_version.parse().context("a resourceVersion is not a number")
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().unwrap_or_else(PoisonError::into_inner)
}

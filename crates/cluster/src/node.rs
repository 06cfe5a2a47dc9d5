//! Reading Nodes, and changing their taints and cordons without losing anyone else's write.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use poolwright_model::{Json, Taint};
use poolwright_net::Backoff;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{ApiRequest, RetryPolicy, escape};
use crate::list::label_query;
use crate::objects::{NODES, Nodes, WatchedKind};
use crate::{CORDON_MARK, Cluster, Error, PROGRESS_PREFIX, SCALE_DOWN_DISABLED, SCALE_DOWN_MARK};

/// A write can lose many races in a row when several clients edit one Node.
const WRITE_ATTEMPTS: u32 = 60;
/// A conflict comes from a healthy server, so the delays only have to separate the writers.
const CONFLICT_BACKOFF: Backoff = Backoff { first: Duration::from_millis(15), cap: Duration::from_millis(120) };

/// The fields of a Node that are needed to change its taints and its cordon.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "NodeObject")]
pub struct Node {
    /// `metadata.name`.
    pub name: String,
    cordoned: bool,
    cordoned_by_us: bool,
    scale_down_disabled: bool,
    scale_down_disabled_by_us: bool,
    taints: Vec<LiveTaint>,
    version: String,
}

/// A taint with whatever else the Node holds for it, such as `timeAdded`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LiveTaint {
    #[serde(flatten)]
    taint: Taint,
    #[serde(flatten)]
    rest: BTreeMap<String, Json>,
}

/// Replaces one owner's taints on a Node. Other taints stay as they are.
#[derive(Clone, Copy, Debug)]
pub struct TaintChange<'a> {
    /// The taints that the owner set earlier. Those that are no longer wanted are removed.
    pub owned: &'a [Taint],
    /// The taints that the owner wants now.
    pub wanted: &'a [Taint],
    /// Whether a wanted taint may replace someone else's that has the same key and effect.
    pub force: bool,
    /// The name under which the write appears in `managedFields`.
    pub field_manager: &'a str,
}

/// The result of a [`TaintChange`] on one Node.
#[derive(Clone, Debug, PartialEq)]
pub enum TaintOutcome {
    /// The Node has the wanted taints.
    Done {
        /// Taints that someone else had set, with their old values, and that now belong to the owner.
        taken_over: Vec<Taint>,
    },
    /// Nothing was written, because someone else has set these taints with other values.
    Contested(Vec<Taint>),
    /// The Node does not exist.
    NoSuchNode,
}

impl Node {
    /// All of its taints, whoever set them.
    pub fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().map(|live| &live.taint)
    }
}

impl TaintChange<'_> {
    /// What applying the change to this Node would give, without applying it.
    pub fn outcome(&self, node: &Node) -> TaintOutcome {
        let theirs = node.taints().filter(|live| live.is_among(self.wanted) && !live.is_among(self.owned));
        let taken_over: Vec<_> = theirs.cloned().collect();
        let contested: Vec<_> = taken_over.iter().filter(|live| !self.wanted.contains(live)).cloned().collect();
        if contested.is_empty() || self.force {
            TaintOutcome::Done { taken_over }
        } else {
            TaintOutcome::Contested(contested)
        }
    }

    /// Whether the Node already has the taints that the change would give it.
    pub fn is_made_on(&self, node: &Node) -> bool {
        self.apply(node) == node.taints
    }

    fn apply(&self, node: &Node) -> Vec<LiveTaint> {
        let mut taints = node.taints.clone();
        taints.retain(|live| live.taint.is_among(self.wanted) || !live.taint.is_among(self.owned));
        for wanted in self.wanted {
            match taints.iter_mut().find(|live| live.taint.same_identity(wanted)) {
                Some(live) => live.taint.value.clone_from(&wanted.value),
                None => taints.push(LiveTaint { taint: wanted.clone(), rest: BTreeMap::new() }),
            }
        }
        taints
    }
}

/// An edit that a drain makes to a Node. It never undoes someone else's setting, but does undo that of
/// any Poolwright run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeEdit {
    /// Sets `spec.unschedulable` and [`CORDON_MARK`], unless the Node is cordoned already.
    Cordon,
    /// Undoes a cordon that carries [`CORDON_MARK`].
    Uncordon,
    /// Sets [`SCALE_DOWN_DISABLED`] and [`SCALE_DOWN_MARK`], unless scale-down is disabled already.
    DisableScaleDown,
    /// Removes both annotations, if the Node has [`SCALE_DOWN_MARK`].
    EnableScaleDown,
}

impl NodeEdit {
    fn patch(self, node: &Node) -> Option<NodePatch> {
        let cordon = |on: bool| {
            let (spec, mark) = (json!({"unschedulable": on.then_some(true)}), on.then_some("true"));
            NodePatch { spec, annotations: json!({CORDON_MARK: mark}) }
        };
        let disable = |on: bool| {
            let value = on.then_some("true");
            NodePatch { spec: json!({}), annotations: json!({SCALE_DOWN_DISABLED: value, SCALE_DOWN_MARK: value}) }
        };
        match self {
            Self::Cordon => (!node.cordoned).then(|| cordon(true)),
            Self::Uncordon => node.cordoned_by_us.then(|| cordon(false)),
            Self::DisableScaleDown => (!node.scale_down_disabled).then(|| disable(true)),
            Self::EnableScaleDown => node.scale_down_disabled_by_us.then(|| disable(false)),
        }
    }
}

/// A merge patch. Unlike a server-side apply, it never creates a Node or drops what the same manager applied before.
struct NodePatch {
    spec: Json,
    annotations: Json,
}

impl Cluster {
    /// `None` only if the API server says that there is no such Node.
    pub async fn node(&self, name: &str) -> Result<Option<Node>, Error> {
        match self.send(&ApiRequest::get(format!("{NODES}/{}", escape(name)))).await {
            Err(Error::NotFound(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// The Nodes that have all of these labels, by name.
    pub async fn nodes(&self, labels: &BTreeMap<String, String>) -> Result<Vec<Node>, Error> {
        self.nodes_as(labels).await
    }

    /// As [`Cluster::nodes`], for a caller that needs other fields.
    pub async fn nodes_as<T: DeserializeOwned>(&self, labels: &BTreeMap<String, String>) -> Result<Vec<T>, Error> {
        self.list(NODES, &label_query(labels)).await
    }

    /// Applies the change to the Node, and starts again from a new read after each conflict.
    pub async fn change_taints(&self, name: &str, change: TaintChange<'_>) -> Result<TaintOutcome, Error> {
        let mut first_outcome = None;
        let written = self.edit_node(name, change.field_manager, |node| {
            let (outcome, taints) = (change.outcome(node), change.apply(node));
            if matches!(outcome, TaintOutcome::Contested(_)) {
                first_outcome = Some(outcome);
                return None;
            }
            // Keep the first outcome. After a lost reply, a later read would take our own write for someone else's.
            first_outcome.get_or_insert(outcome);
            (taints != node.taints).then(|| NodePatch { spec: json!({"taints": taints}), annotations: json!({}) })
        });
        let exists = written.await?;
        Ok(first_outcome.filter(|_| exists).unwrap_or(TaintOutcome::NoSuchNode))
    }

    /// Makes the edit, if the Node needs it. A Node that is gone is no error.
    pub async fn change_node(&self, name: &str, edit: NodeEdit) -> Result<(), Error> {
        self.edit_node(name, "poolwright", |node| edit.patch(node)).await.map(drop)
    }

    /// A pool's progress record on a Node. It is tried only once.
    pub async fn read_progress(&self, node: &str, pool: &str) -> Result<Option<String>, Error> {
        let request = ApiRequest::get(format!("{NODES}/{}", escape(node))).with(RetryPolicy::BEST_EFFORT);
        let (_, node) = Nodes::read(self.send(&request).await?);
        Ok(node.and_then(|mut node| node.progress.remove(pool)))
    }

    /// Writes a pool's progress record on a Node, or with `None` removes it. It is tried only once.
    pub async fn write_progress(&self, node: &str, pool: &str, record: Option<&str>) -> Result<(), Error> {
        let path = format!("{NODES}/{}?fieldManager=poolwright", escape(node));
        let body = json!({"metadata": {"annotations": {format!("{PROGRESS_PREFIX}{pool}"): record}}});
        self.send::<IgnoredAny>(&ApiRequest::write(Method::PATCH, path, body).with(RetryPolicy::BEST_EFFORT))
            .await
            .map(drop)
    }

    /// Reads, edits and writes until no one else has written in between. Returns whether the Node exists.
    async fn edit_node(
        &self,
        name: &str,
        field_manager: &str,
        mut edit: impl FnMut(&Node) -> Option<NodePatch>,
    ) -> Result<bool, Error> {
        let path = format!("{NODES}/{}?fieldManager={}", escape(name), escape(field_manager));
        let mut attempt = 0;
        loop {
            let Some(node) = self.node(name).await? else { return Ok(false) };
            let Some(NodePatch { spec, annotations }) = edit(&node) else { return Ok(true) };
            let body = json!({"metadata": {"resourceVersion": node.version, "annotations": annotations}, "spec": spec});
            match self.send::<IgnoredAny>(&ApiRequest::write(Method::PATCH, path.clone(), body)).await {
                Ok(_) => return Ok(true),
                Err(Error::NotFound(_)) => return Ok(false),
                Err(error) if error.has_code(409) && attempt < WRITE_ATTEMPTS => attempt += 1,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(CONFLICT_BACKOFF.after_failures(attempt)).await;
        }
    }
}

#[derive(Deserialize)]
struct NodeObject {
    metadata: Metadata,
    #[serde(default)]
    spec: NodeSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    taints: Vec<LiveTaint>,
}

impl From<NodeObject> for Node {
    fn from(NodeObject { metadata, spec }: NodeObject) -> Self {
        Self {
            name: metadata.name,
            cordoned: spec.unschedulable,
            cordoned_by_us: metadata.annotations.contains_key(CORDON_MARK),
            scale_down_disabled_by_us: metadata.annotations.contains_key(SCALE_DOWN_MARK),
            scale_down_disabled: metadata.annotations.get(SCALE_DOWN_DISABLED).is_some_and(|value| value == "true"),
            taints: spec.taints,
            version: metadata.resource_version,
        }
    }
}

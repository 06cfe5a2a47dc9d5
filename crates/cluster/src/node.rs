//! Reading Nodes, and changing their taints and cordons without losing anyone else's write.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use poolwright_model::{Json, Taint};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Request, backoff, escape};
use crate::list::label_query;
use crate::{Cluster, Error};

pub(crate) const NODES: &str = "/api/v1/nodes";
/// The annotation that tells our cordon from anyone else's.
const CORDON_MARK: &str = "poolwright/cordoned";
/// The annotation that keeps the cluster autoscaler from removing a Node, and the one that says that we set it.
const PIN: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const PIN_MARK: &str = "poolwright/pinned";
/// Eight clients that wrote to one Node without pause needed up to 17.
const WRITE_ATTEMPTS: u32 = 60;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "NodeObject")]
pub struct Node {
    pub name: String,
    pub ready: bool,
    pub cordoned: bool,
    pub cordoned_by_us: bool,
    pub pinned_by_us: bool,
    pinned: bool,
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

/// Takes a Node from the taints that its owner had to those that it wants. All others stay as they are.
#[derive(Clone, Copy, Debug)]
pub struct TaintChange<'a> {
    pub owned: &'a [Taint],
    pub wanted: &'a [Taint],
    /// Whether a wanted taint may replace someone else's that has the same key and effect.
    pub force: bool,
    pub field_manager: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TaintOutcome {
    /// `taken_over` are the taints, as they were, that someone else had set and that now are the owner's.
    Done {
        taken_over: Vec<Taint>,
    },
    /// Nothing was written, as someone else set these to other values.
    Contested(Vec<Taint>),
    NoSuchNode,
}

impl Node {
    pub fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().map(|live| &live.taint)
    }
}

impl TaintChange<'_> {
    /// What the change would come to on this Node.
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

/// A merge patch. Unlike a server-side apply, it never creates a Node or drops what the same manager applied before.
struct Patch {
    spec: Json,
    annotations: Json,
}

impl Cluster {
    /// `None` only if the API server says that there is no such Node.
    pub async fn node(&self, name: &str) -> Result<Option<Node>, Error> {
        match self.send(&Request::get(format!("{NODES}/{}", escape(name)))).await {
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

    pub async fn change_taints(&self, name: &str, change: TaintChange<'_>) -> Result<TaintOutcome, Error> {
        let mut first_look = None;
        let written = self.edit_node(name, change.field_manager, |node| {
            let (outcome, taints) = (change.outcome(node), change.apply(node));
            if matches!(outcome, TaintOutcome::Contested(_)) {
                first_look = Some(outcome);
                return None;
            }
            // After a lost reply, a later look would take our own write for someone else's.
            first_look.get_or_insert(outcome);
            (taints != node.taints).then(|| Patch { spec: json!({"taints": taints}), annotations: json!({}) })
        });
        let exists = written.await?;
        Ok(first_look.filter(|_| exists).unwrap_or(TaintOutcome::NoSuchNode))
    }

    /// Keeps new pods off a Node. One that is gone, or that someone else has cordoned, is left as it is.
    pub async fn cordon(&self, name: &str) -> Result<(), Error> {
        let patch = || Patch { spec: json!({"unschedulable": true}), annotations: json!({CORDON_MARK: "true"}) };
        self.edit_node(name, "poolwright", |node| (!node.cordoned).then(patch)).await.map(drop)
    }

    /// Undoes [`Cluster::cordon`], even another process's, and no other cordon.
    pub async fn uncordon(&self, name: &str) -> Result<(), Error> {
        let patch = || Patch { spec: json!({"unschedulable": null}), annotations: json!({CORDON_MARK: null}) };
        self.edit_node(name, "poolwright", |node| node.cordoned_by_us.then(patch)).await.map(drop)
    }

    /// Keeps the autoscaler from removing a Node, or undoes that. Someone else's pin is left as it is.
    pub async fn pin(&self, name: &str, pinned: bool) -> Result<(), Error> {
        let value = pinned.then_some("true");
        let patch = || Patch { spec: json!({}), annotations: json!({PIN: value, PIN_MARK: value}) };
        let is_due = |node: &Node| if pinned { !node.pinned } else { node.pinned_by_us };
        self.edit_node(name, "poolwright", |node| is_due(node).then(patch)).await.map(drop)
    }

    /// Reads, edits and writes until no one else has written in between. Returns whether the Node exists.
    async fn edit_node(
        &self,
        name: &str,
        field_manager: &str,
        mut edit: impl FnMut(&Node) -> Option<Patch>,
    ) -> Result<bool, Error> {
        let path = format!("{NODES}/{}?fieldManager={}", escape(name), escape(field_manager));
        let mut attempt = 0;
        loop {
            let Some(node) = self.node(name).await? else { return Ok(false) };
            let Some(Patch { spec, annotations }) = edit(&node) else { return Ok(true) };
            let body = json!({"metadata": {"resourceVersion": node.version, "annotations": annotations}, "spec": spec});
            match self.send::<IgnoredAny>(&Request::write(Method::PATCH, path.clone(), body)).await {
                Ok(_) => return Ok(true),
                Err(Error::NotFound(_)) => return Ok(false),
                Err(error) if error.has_code(409) && attempt < WRITE_ATTEMPTS => attempt += 1,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(backoff(attempt, Duration::from_millis(10))).await;
        }
    }
}

#[derive(Deserialize)]
struct NodeObject {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<LiveTaint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl From<NodeObject> for Node {
    fn from(NodeObject { metadata, spec, status }: NodeObject) -> Self {
        Self {
            name: metadata.name,
            ready: status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True"),
            cordoned: spec.unschedulable,
            cordoned_by_us: metadata.annotations.contains_key(CORDON_MARK),
            pinned_by_us: metadata.annotations.contains_key(PIN_MARK),
            pinned: metadata.annotations.contains_key(PIN),
            taints: spec.taints,
            version: metadata.resource_version,
        }
    }
}

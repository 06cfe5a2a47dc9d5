//! How far a rotation or a deletion has got, as one Node's annotation holds it.
//!
//! `poolwright status` shows this record. It tells a concurrent apply that another is still at work, and a later apply
//! which workloads are still short of the pods that we evicted.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use poolwright_drain::{Baseline, Baselines, Node, WorkloadId};
use serde::{Deserialize, Serialize};

/// How often the apply that is at work writes the record.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(2);
/// A record this old belongs to an apply that has died, even allowing for clock skew.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

/// The progress record. Later releases must be able to read it, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// What is being done to the pool.
    pub activity: Activity,
    /// Identifies the apply that wrote the record. It is only compared for equality, so any text will do.
    pub(crate) run: String,
    /// Rises with each write.
    pub(crate) beat: u64,
    /// The time of the last write, by the writer's clock.
    pub updated: Timestamp,
    /// The current step, counted from 1.
    pub step: usize,
    /// How many steps there are in all.
    pub steps: usize,
    /// The current step, in words.
    pub doing: String,
    /// How many pods this step's drain has moved.
    pub pods_moved: u32,
    /// How many pods this step's drain has to move in all.
    pub pods: u32,
    /// The first few things that the apply waits for.
    pub waiting: Vec<String>,
    /// How many more things it waits for than `waiting` lists.
    pub also_waiting: usize,
    /// Why the apply gave up. `None` while it runs, or if it was killed.
    pub stopped: Option<String>,
    /// The pools whose Nodes it may have edited: its own, and those that take its pods.
    pub pools: BTreeSet<String>,
    pub(crate) owed: Vec<(WorkloadId, Baseline)>,
}

/// What is being done to a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// The pool is rebuilt with settings that the cloud cannot change in place.
    #[default]
    Rotation,
    /// A failed rotation is undone.
    Rollback,
    /// The pool is drained and deleted.
    Deletion,
    /// The deletion that ends a `create_before_destroy` replacement.
    Replacement,
}

impl Activity {
    /// What is done to a pool, to start a sentence with.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Rotation => "Rotating",
            Self::Rollback => "Rolling back",
            Self::Deletion => "Deleting",
            Self::Replacement => "Replacing",
        }
    }
}

impl Progress {
    /// The newest record of a pool. A kill can leave one on two Nodes.
    pub fn latest<'a>(nodes: impl IntoIterator<Item = &'a Node>, pool: &str) -> Option<Self> {
        Self::all(nodes, pool).max_by_key(|record| (record.updated, record.beat))
    }

    pub(crate) fn all<'a>(nodes: impl IntoIterator<Item = &'a Node>, pool: &str) -> impl Iterator<Item = Self> {
        nodes.into_iter().filter_map(move |node| Self::parse(node.progress.get(pool)?))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// The workloads that work on other pools, under way or unfinished, has left short of pods.
    pub(crate) fn owed_elsewhere<'a>(nodes: impl IntoIterator<Item = &'a Node>, pool: &str) -> Baselines {
        let texts = nodes.into_iter().flat_map(|node| &node.progress).filter(|(other, _)| *other != pool);
        let records = texts.filter_map(|(_, text)| Self::parse(text));
        records.flat_map(|record| record.owed).collect()
    }

    /// Whether an apply seems to be at work on it.
    pub fn is_under_way(&self, now: Timestamp) -> bool {
        self.stopped.is_none() && now.duration_since(self.updated).as_secs_f64() < ABANDONED_AFTER.as_secs_f64()
    }

    /// Whether a workload was still short of the pods that this work evicted.
    pub fn is_owed_pods(&self) -> bool {
        !self.owed.is_empty()
    }

    pub(crate) fn is_same_write(&self, other: &Self) -> bool {
        self.run == other.run && self.beat == other.beat
    }
}

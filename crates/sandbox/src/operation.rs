//! When a long-running operation ends, and how.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::plane::Planes;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Succeeded,
    /// With the reason to show.
    Failed(String),
    Canceled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperationProgress {
    pub cluster: String,
    pub pool: Option<String>,
    planned: Outcome,
    /// When the operation's time is up. None after loading from disk, so that a stored operation is due at once.
    #[serde(skip)]
    due: Option<Instant>,
    /// The operation cannot end until the cluster's Nodes are reconciled with this revision of the clouds' objects.
    #[serde(skip)]
    revision: u64,
}

impl OperationProgress {
    pub(crate) fn new(cluster: &str, pool: Option<&str>, time: Duration, planned: Outcome, revision: u64) -> Self {
        let due = Instant::now().checked_add(time);
        Self { cluster: cluster.to_owned(), pool: pool.map(str::to_owned), planned, due, revision }
    }

    /// Whether the operation began with no fault that will fail or cancel it.
    pub(crate) fn will_succeed(&self) -> bool {
        self.planned == Outcome::Succeeded
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()))
    }

    pub(super) fn outcome(&self, planes: &Planes) -> Option<Outcome> {
        if !self.remaining().is_zero() {
            return None;
        }
        if !self.will_succeed() {
            return Some(self.planned.clone());
        }
        planes.outcome(&self.cluster, self.pool.as_deref(), self.revision)
    }
}

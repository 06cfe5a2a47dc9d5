//! What a cloud must do for its pools to be rotated, deleted and forecast.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cloud::Error;
use poolwright_forecast::AutoProvisioning;
use poolwright_model::{Diagnostic, Job, Json};

use crate::{Bounds, Kubernetes, MachineSize, Pool, PoolFormat};

/// One cluster's pools. A write that is accepted is followed to its end.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// How this cloud's pool documents are read and edited.
    fn format(&self) -> &'static PoolFormat;

    /// Identifies the cluster. All of its resources must give the same id.
    fn cluster_id(&self) -> String;

    /// Every pool, with its current size if that can be had. Empty if the cluster is gone.
    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Pool>, Diagnostic>;

    /// Creates a pool from a document that was read, so whatever a create does not take has to be left out.
    /// Must fail, and change nothing, if the name is taken.
    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic>;

    /// Updates the pool's autoscaler and marks, and leaves its nodes alone. Must fail, and change nothing, if the name
    /// now belongs to a different pool.
    async fn adjust(&self, pool: &Pool, adjustment: &Adjustment, job: &Job) -> Result<(), AdjustError>;

    /// Tries once to delete the pool, guarded by the ETag of `pool` or else by a last read. A pool that
    /// is gone is no error.
    async fn delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Diagnostic>;

    /// A client with credentials from the cloud's API, or a clause that says why there is none.
    async fn kubernetes(&self, job: &Job) -> Result<Arc<dyn Kubernetes>, String>;

    /// What preflight has read about a planned pool's machine type. Without it, the forecast goes by the type's name.
    fn machine_size(&self, _pool: &Json) -> Option<MachineSize> {
        None
    }

    /// The cloud's own node auto-provisioning, if the cluster has that on. Karpenter is read from Kubernetes instead.
    async fn auto_provisioning(&self, _job: &Job) -> Option<AutoProvisioning> {
        None
    }
}

/// Whether a read of pools may come from the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The cached read that all of a cluster's resources share will do.
    Shared,
    /// The cloud must be asked now, as before a write.
    Fresh,
}

/// An update of a pool that leaves its nodes alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adjustment {
    /// `None` leaves the autoscaler as it is.
    pub autoscaler: Option<Autoscaler>,
    /// Our marks to set, or with `None` to remove. A mark is set before the autoscaler changes, and removed after.
    pub marks: Vec<(&'static str, Option<String>)>,
}

/// The state of a pool's autoscaler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autoscaler {
    /// The pool stays at its current size.
    Off,
    /// The pool is scaled within these bounds.
    On(Bounds),
}

impl Autoscaler {
    /// `None` if the autoscaler is off.
    pub fn bounds(self) -> Option<Bounds> {
        if let Self::On(bounds) = self { Some(bounds) } else { None }
    }
}

impl From<Option<Bounds>> for Autoscaler {
    fn from(bounds: Option<Bounds>) -> Self {
        bounds.map_or(Self::Off, Self::On)
    }
}

/// Why an [`Adjustment`] failed.
#[derive(Clone, Debug)]
pub struct AdjustError {
    /// The error to show the user.
    pub diagnostic: Diagnostic,
    /// The cloud rejects this change to this pool, or we lack the permission, so a retry is no use.
    pub is_refusal: bool,
}

impl AdjustError {
    /// From a failed call. A 400 or a 403 counts as a refusal.
    pub fn new(pool: &Pool, error: &Error) -> Self {
        let diagnostic = error.diagnostic(format!("Could not update node pool {}", pool.name));
        Self { diagnostic, is_refusal: error.has_status(400) || error.has_status(403) }
    }

    /// The error for when the name now belongs to a different pool.
    pub fn later_pool(pool: &Pool) -> Self {
        Self { diagnostic: crate::failure::replaced(&pool.name), is_refusal: false }
    }
}

/// Whether the cloud is to honour disruption budgets while it deletes a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetHandling {
    /// The cloud evicts any remaining pods within their budgets, if it can.
    Honour,
    /// The cloud removes the nodes whatever runs on them.
    Ignore,
}

/// The outcome of one call of [`Cloud::delete`].
#[derive(Clone, Debug)]
pub enum DeleteAttempt {
    /// The pool is gone.
    Deleted,
    /// Nothing was done, as the API is throttled or another operation is running.
    Busy {
        /// The cloud's message.
        why: String,
        /// The reply's `Retry-After`, if it had one.
        retry_after: Option<Duration>,
    },
    /// Nothing was done, as the pool's ETag is no longer the one that was read.
    Changed,
    /// Nothing was done, as the cloud refuses, in these words, to honour budgets for this pool.
    CannotHonourBudgets(String),
    /// The server or the network failed, so the delete may or may not have arrived.
    Fault(Diagnostic),
}

//! What is alike for node pools on every cloud: retiring them, rotation, preflight and forecast warnings.
//!
//! A cloud says with a [`PoolFormat`] how its pools are read and edited, with a [`PoolResource`] where each resource
//! type holds them, and reaches one cluster through [`Cloud`]. It then calls [`PoolFormat::view`] when it reads a
//! pool, and its [`PoolManager`] when it plans, updates or deletes one.

mod cloud;
mod cluster_wide;
mod deletion;
mod edit;
mod failure;
mod family;
mod forecaster;
mod format;
mod kubernetes;
mod machine_size;
mod manager;
mod marker;
mod operation;
mod pool;
pub mod preflight;
mod progress;
mod reporter;
mod retire;
mod review;
mod rotation;
mod settings;
mod size;
#[cfg(test)]
mod tests;

pub use cloud::{AdjustError, Adjustment, Autoscaler, BudgetHandling, Cloud, DeleteAttempt, Freshness};
pub use cluster_wide::ClusterWideChange;
pub use edit::{PoolEdit, PoolResource, Relocation};
pub use family::{ClusterKey, Companion, Companions, Family, Link, PodRanges, SavedPool};
pub use forecaster::{FORECAST, ForecastOutcome, Forecaster, forecasts};
pub use format::{Arguments, BudgetAwareDelete, Condition, Limits, PoolFormat, Protection};
pub use kubernetes::Kubernetes;
pub use machine_size::MachineSize;
pub use manager::PoolManager;
pub use pool::Pool;
pub use progress::{Activity, Progress};
pub use rotation::PoolUpdate;
pub use settings::{PROVIDER_ROTATION, ROTATION, TEMPORARY_NAME};
pub use size::{Bounds, Size};

/// Locks a mutex and ignores poisoning, as no lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

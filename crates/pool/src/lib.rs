//! What is alike for node pools on every cloud: rotation and forecast warnings.
//!
//! A cloud describes its pool documents with a [`Dialect`], says with a [`Host`] where each resource type holds them,
//! and reaches one cluster through [`Cloud`]. It then calls [`Dialect::view`] when it reads a pool, and a [`Steward`]
//! when it plans, updates or deletes one.

mod cloud;
mod edit;
mod family;
mod forecaster;
mod marker;
mod nodes;
mod review;
mod rotation;
mod settings;
mod steps;
mod sweep;
#[cfg(test)]
mod tests;

pub use cloud::{Bounds, Cloud, Condition, Dialect, Freshness, Sizing, name_of};
pub use edit::{Host, PoolEdit};
pub use family::{ClusterKey, Family};
pub use forecaster::{FORECAST, Forecaster, Outlook, forecasts};
pub use rotation::{Rotation, Steward};
pub use settings::{ROTATION, TEMPORARY_NAME};
pub use sweep::{Relocation, Sweep};

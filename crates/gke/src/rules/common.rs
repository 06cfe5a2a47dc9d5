//! Sources and predicates that several groups of rules use.

use poolwright_model::Value;
use poolwright_model::predicates::{naming, texts_at_fault};

use crate::name::region;

pub(super) const GCLOUD: &str = "gcloud refuses it before sending";
pub(super) const MANUAL: &str = "The manual of hashicorp/google";

/// Whether a flag is false, and not just unset.
pub(super) fn is_off(block: &Value, path: &str) -> bool {
    block.at(path).as_bool() == Some(false)
}

pub(super) fn is_autopilot(cluster: &Value) -> bool {
    cluster.at("enable_autopilot").is_true()
}

pub(super) fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.entries().map(|(key, _)| key)
}

/// Names the `zones` that are outside the region of `location`.
pub(super) fn foreign_zones(zones: &Value, location: &str) -> Option<String> {
    let prefix = format!("{}-", region(location));
    naming(texts_at_fault(zones, |zone| !zone.is_empty() && !zone.starts_with(&prefix)))
}

/// Whether a cluster is known to run without Workload Identity.
pub(super) fn lacks_workload_identity(cluster: &Value) -> bool {
    !cluster.is_null()
        && cluster.at("enable_autopilot").is_zero()
        && cluster.at("workload_identity_config.workload_pool").is_empty()
}

//! Reads the `taint` blocks of a resource's planned or prior values.

use poolwright_model::{Taint, TaintEffect, Value};

/// The taints in a resource's planned or prior values, without those that are still unknown.
pub fn taints_in(values: &Value) -> Vec<Taint> {
    let taint = |block: &Value| {
        let text = |name| {
            Some(block.get(name)).filter(|value| !value.is_unknown()).map(|value| value.as_str().unwrap_or_default())
        };
        Some(Taint { key: text("key")?.into(), value: text("value")?.into(), effect: text("effect")?.parse().ok()? })
    };
    values.get("taint").items().iter().filter_map(taint).collect()
}

/// Whether a resource's planned values have a taint that is not yet known, and that could affect a pod.
pub fn has_unknown_hard_taint(planned: &Value) -> bool {
    let taints = planned.get("taint");
    let is_soft = |taint: &Value| taint.get("effect").as_str() == Some(TaintEffect::PreferNoSchedule.as_str());
    taints.is_unknown() || taints.items().iter().any(|taint| taint.has_unknown() && !is_soft(taint))
}

//! A node group's document as its table reads it. No I/O.

use poolwright_model::{Json, Value, document};

use crate::id::{GroupId, prefix_of};
use crate::tags::TagPolicy;

/// Adds the grafts for the attributes that EKS's document lacks.
pub(super) fn grafted(mut group: Json, id: &GroupId, state: &Value, tags: &TagPolicy) -> Json {
    document::set(&mut group, "@id", id.to_string());
    document::set(&mut group, "@region", id.cluster.region.as_str());
    document::set(&mut group, "@namePrefix", prefix_of(&id.name));
    tags.graft(&mut group, state);
    // EKS has been seen to report another order than it was given, which must not rebuild the group.
    if has_same_items(&Value::from(&group["instanceTypes"]), state.get("instance_types")) {
        document::set(&mut group, "instanceTypes", state.get("instance_types").to_json());
    }
    group
}

pub(super) fn has_same_items(these: &Value, those: &Value) -> bool {
    let is_within = |these: &Value, those: &Value| these.items().iter().all(|item| those.items().contains(item));
    !these.items().is_empty() && is_within(these, those) && is_within(those, these)
}

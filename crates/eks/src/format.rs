//! How rotations, deletions and forecasts read and edit a node group's document. No I/O.
//!
//! A group has no autoscaling switch. An autoscaler keeps within the bounds, so equal bounds stand for "off".

use poolwright_model::{Json, Value, document};
use poolwright_pool::{Arguments, Bounds, BudgetAwareDelete, Condition, Limits, PoolFormat, PoolResource, Size};

use crate::fields::{DESIRED, MAX, MIN, count, has_custom_ami, size};
use crate::id::LONGEST_NAME;
use crate::shape;
use crate::table::NODE_GROUP;
use crate::tags::is_reserved;

/// The prefix of the tags that a rotation puts on a group.
pub(crate) const MARK_PREFIX: &str = "poolwright-";
/// EKS's limit of 50 tags, less the four of a rotation's marker.
const MOST_TAGS_TO_ROTATE: usize = 46;

pub(crate) static FORMAT: PoolFormat = PoolFormat {
    node_labels: &["eks.amazonaws.com/nodegroup"],
    budget_aware_delete: BudgetAwareDelete::Unavailable,
    arguments: Arguments {
        name: "node_group_name",
        size: &["desired_size"],
        disruptive: &["instance_types", "labels", "scaling_config", "taint"],
        is_reference: |_, _| false,
        machine: "instance_types",
        node_block: None,
        upgrade_soak: |_| None,
        protection: None,
        forced_upgrade: Some("force_update_version"),
    },
    name: |group| group["nodegroupName"].as_str().filter(|name| !name.is_empty()),
    size: |group| size(group).map(Size::whole),
    bounds,
    condition: |group| match group["status"].as_str() {
        // A group can be DEGRADED for ever, with nodes that work.
        Some("ACTIVE" | "DEGRADED") => Condition::Ready,
        Some("CREATING") => Condition::Creating,
        Some("UPDATING") => Condition::Updating,
        Some("DELETING") => Condition::Deleting,
        Some("CREATE_FAILED" | "DELETE_FAILED") => Condition::Failed,
        _ => Condition::Unknown,
    },
    mark: |group, key| group["tags"][key].as_str(),
    limits: |group| Limits {
        longest_name: LONGEST_NAME,
        zones: 1,
        may_be_empty: true,
        grows_only_on_demand: false,
        is_labelled_late: has_custom_ami(group),
        unrotatable: (own_tags(group) > MOST_TAGS_TO_ROTATE).then_some(
            "A rotation records itself in 4 tags, and EKS allows 50. Bring the group down to 46 tags in an apply of \
             its own.",
        ),
    },
    may_be_same_pool: |earlier, later| {
        earlier["nodegroupArn"].as_str().zip(later["nodegroupArn"].as_str()).is_none_or(|(a, b)| a == b)
    },
    set_name: |group, name| document::set(group, "nodegroupName", name),
    set_size: |group, nodes| {
        let is_fixed = bounds(group).is_none();
        document::set(group, DESIRED, nodes);
        if is_fixed {
            set_bounds(group, None);
        }
    },
    set_bounds,
    set_mark: |group, key, value| document::set(group, &format!("tags.{key}"), value),
    describe: shape::describe,
    describe_planned: shape::describe_planned,
    is_unaffected_by: |_, _| true,
    rotation_notes,
};

pub(crate) static GROUP_RESOURCE: PoolResource = PoolResource {
    spec: &NODE_GROUP,
    format: &FORMAT,
    block: None,
    pools: |group| vec![group.clone()],
    relocation: None,
};

fn bounds(group: &Json) -> Option<Bounds> {
    let (min, max) = (count(group, MIN)?, count(group, MAX)?);
    // The maximum is at least 1, so these are the bounds of a temporary group that is meant to stay empty.
    let is_held_empty = (min, max) == (0, 1) && FORMAT.is_temporary(group);
    (min < max && !is_held_empty).then_some(Bounds { min, max, is_total: false })
}

/// `None` pins the group at its size, except that the maximum is at least 1.
pub(crate) fn set_bounds(group: &mut Json, bounds: Option<Bounds>) {
    let held = count(group, DESIRED).map(|nodes| (nodes, nodes.max(1)));
    if let Some((min, max)) = bounds.map(|bounds| (bounds.min, bounds.max)).or(held) {
        document::set(group, MIN, min);
        document::set(group, MAX, max);
    }
}

fn own_tags(group: &Json) -> usize {
    let keys = group["tags"].as_object().into_iter().flat_map(|tags| tags.keys());
    keys.filter(|key| !key.starts_with(MARK_PREFIX) && !is_reserved(key)).count()
}

fn rotation_notes(group: &Json, planned: &Value) -> Vec<&'static str> {
    let auto_scaling = "The group gets a new Auto Scaling group, without the tags, schedules, hooks or target groups \
                        that others put on the old one.";
    let role = "If no other managed group has the old role, EKS takes it out of `aws-auth`, and any other nodes that \
                run as it go NotReady.";
    let changes_role = planned.get("node_role_arn").as_str() != group["nodeRole"].as_str();
    [auto_scaling].into_iter().chain(changes_role.then_some(role)).collect()
}

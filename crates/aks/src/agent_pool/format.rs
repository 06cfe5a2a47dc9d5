//! How rotations, deletions and forecasts read and edit an AKS pool's document. No I/O.

use std::time::Duration;

use poolwright_model::{Json, Update, Value, document};
use poolwright_pool::{Arguments, BudgetAwareDelete, Condition, Limits, PoolFormat, Size};

use super::profile::{bounds, entries, is_windows, known_name, number, set_bounds, with_location};
use super::shape::{describe, describe_planned};
use crate::arm::state;
use crate::retry;
use crate::specs::POOL;

pub(crate) static FORMAT: PoolFormat = PoolFormat {
    node_labels: &["kubernetes.azure.com/agentpool", "agentpool"],
    budget_aware_delete: BudgetAwareDelete::ByDefault,
    arguments: Arguments {
        name: "name",
        size: &["node_count", "count"],
        disruptive: &[
            "max_count",
            "max_pods",
            "node_count",
            "node_labels",
            "node_taints",
            "os_type",
            "priority",
            "zones",
        ],
        is_reference: |_, _| false,
        machine: "vm_size",
        node_block: None,
        upgrade_soak,
        protection: None,
        forced_upgrade: None,
    },
    name: known_name,
    size: |pool| number(&pool["count"]).map(Size::whole),
    bounds,
    condition: |pool| match state(pool) {
        "Succeeded" => Condition::Ready,
        "Failed" | "Canceled" => Condition::Failed,
        "Creating" => Condition::Creating,
        "Deleting" => Condition::Deleting,
        _ => Condition::Updating,
    },
    mark: |pool, key| pool["tags"][key].as_str(),
    limits,
    may_be_same_pool,
    set_name,
    set_size: |pool, nodes| document::set(pool, "count", nodes),
    set_bounds,
    set_mark: |pool, key, value| document::set(pool, &format!("tags.{key}"), value),
    describe,
    describe_planned,
    is_unaffected_by: |_, _| false,
    rotation_notes: |pool, _| {
        Vec::from_iter(
            (pool["powerState"]["code"] == "Stopped").then_some("The pool is stopped, and comes back running."),
        )
    },
};

fn upgrade_soak(pool: &Value) -> Option<Duration> {
    let minutes = pool.at("upgrade_settings.node_soak_duration_in_minutes").as_int()?;
    Some(Duration::from_mins(u32::try_from(minutes).ok()?.into()))
}

fn limits(pool: &Json) -> Limits {
    const VIRTUAL_MACHINES: &str = "It is of the type `VirtualMachines`, whose sizes and counts are not among this \
        resource's arguments, so it could not be built again as it is. Take the change back, or add a new pool and \
        delete this one.";
    Limits {
        longest_name: if is_windows(pool) { 6 } else { 12 },
        zones: 1,
        may_be_empty: pool["mode"] == "User",
        grows_only_on_demand: false,
        is_labelled_late: false,
        unrotatable: (pool["type"] == "VirtualMachines").then_some(VIRTUAL_MACHINES),
    }
}

/// A pool has no UID. Two reads that differ in an immutable setting must be of different pools.
fn may_be_same_pool(earlier: &Json, later: &Json) -> bool {
    let [before, after] = [earlier, later].map(|pool| POOL.read_all(pool, &Value::Null));
    before == after || POOL.patch(&before, &after, earlier.clone()).update() < Some(Update::Rotate)
}

fn set_name(pool: &mut Json, name: &str) {
    // AKS refuses this label with any other value than the pool's name.
    if let Some(label) = pool.pointer_mut("/nodeLabels/agentpool") {
        *label = name.into();
    }
    document::set(pool, "name", name);
}

/// The pool `name` as its resource reads it, allowing for an unfinished rotation or a failed upgrade.
pub(crate) fn view(cluster: &Json, name: &str) -> Option<Json> {
    FORMAT
        .view(entries(cluster), name)
        .map(|entry| retry::with_running_version(with_location(cluster, entry), retry::POOL_VERSION))
}

//! What a machine type's name implies: disk type, GPUs and local SSDs. GKE fills these into a pool that does not set
//! them.

use poolwright_model::Value;

/// Machine series that take no Persistent Disk.
const HYPERDISK_SERIES: &[&str] = &["a4", "a4x", "c4", "c4a", "c4d", "m4", "n4", "n4a", "n4d"];

pub(crate) fn series(machine_type: &str) -> &str {
    machine_type.split('-').next().unwrap_or_default()
}

pub(crate) fn takes_only_hyperdisk(machine_type: &str) -> bool {
    HYPERDISK_SERIES.contains(&series(machine_type))
}

pub(crate) fn default_disk_type(machine_type: &str) -> &'static str {
    if takes_only_hyperdisk(machine_type) { "hyperdisk-balanced" } else { "pd-balanced" }
}

pub(crate) fn has_gpus(machine_type: &str) -> bool {
    matches!(series(machine_type), "a2" | "a3" | "a4" | "a4x" | "g2" | "g4")
}

pub(crate) fn has_local_ssds(machine_type: &str) -> bool {
    machine_type.ends_with("lssd")
        || machine_type.starts_with("a2-ultragpu")
        || matches!(series(machine_type), "a3" | "a4" | "a4x" | "z3")
}

// The predicates below are for table rows, which pass an argument's value before and after a change.

pub(crate) fn had_gpus(before: &Value, _: &Value) -> bool {
    before.text().is_some_and(has_gpus)
}

pub(crate) fn had_local_ssds(before: &Value, _: &Value) -> bool {
    before.text().is_some_and(has_local_ssds)
}

/// Whether a change of machine type affects the local SSDs, which no update call can change.
pub(crate) fn changes_local_ssds(before: &Value, after: &Value) -> bool {
    [before, after].iter().any(|machine_type| machine_type.text().is_some_and(has_local_ssds))
}

pub(crate) fn changes_series(before: &Value, after: &Value) -> bool {
    before.text().map(series) != after.text().map(series)
}

/// Whether a change of the machine type, the disk type or the disk size affects the boot disk. Only a new machine type
/// of the same series does not.
pub(crate) fn changes_disk(before: &Value, after: &Value) -> bool {
    let is_disk_type = |name: &str| matches!(series(name), "pd" | "hyperdisk");
    before.text().is_none_or(is_disk_type) || changes_series(before, after)
}

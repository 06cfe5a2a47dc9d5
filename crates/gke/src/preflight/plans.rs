//! What a plan asks of each pool, with what GKE fills in: the default pool, zones, the machine type and surge. No I/O.

use poolwright_model::{Action, Json, Path, Plan, Value, document};
use poolwright_pool::PoolManager;
use poolwright_pool::preflight::{ClusterPlan, NodeCounts, PoolChange, Rollout};
use serde_json::json;

use crate::json::{items, name_of, pool_in};
use crate::name::{DEFAULT_POOL, is_zone, location};
use crate::pool::{CLUSTER_RESOURCE, DEFAULT_POOL_RESOURCE, FORMAT, POOL_RESOURCE};

const ZONES: &str = "node_locations";
/// Stands for each of the three zones that GKE picks for a regional cluster that names none.
const UNPICKED: [&str; 3] = ["?1", "?2", "?3"];

/// What the plan of a cluster or of a pool asks of each pool that it declares.
pub(crate) fn pool_changes(plan: &Plan, manager: &PoolManager) -> Vec<PoolChange> {
    if !plan.config.get("cluster").is_null() {
        return manager.pool_changes(&POOL_RESOURCE, plan);
    }
    let config = &plan.config;
    if !config.get("enable_autopilot").is_zero() {
        return Vec::new();
    }
    let mut changes = manager.pool_changes(&CLUSTER_RESOURCE, plan);
    let removes_default = !config.get("remove_default_node_pool").is_zero();
    if matches!(plan.action(), Action::Create | Action::Replace) {
        if config.get("node_pool").is_empty() {
            let cluster = &CLUSTER_RESOURCE.as_created(plan).patch.body;
            let after = json!({
                "name": DEFAULT_POOL,
                "config": cluster["nodeConfig"],
                "initialNodeCount": cluster["initialNodeCount"],
            });
            changes.push(as_default_pool(
                PoolChange {
                    before: None,
                    after,
                    rollout: Rollout::Create,
                    config: Value::Null,
                    path: Path::default(),
                    changed: Vec::new(),
                },
                config,
            ));
        }
        for change in changes.iter_mut().filter(|change| removes_default && name_of(&change.after) == DEFAULT_POOL) {
            change.rollout = Rollout::CreateAndRemove;
        }
    } else if removes_default {
        changes.retain(|change| name_of(&change.after) != DEFAULT_POOL);
    } else if pool_in(&plan.patch.body, DEFAULT_POOL).is_some() {
        changes.extend(
            manager.pool_changes(&DEFAULT_POOL_RESOURCE, plan).into_iter().map(|it| as_default_pool(it, config)),
        );
    }
    changes
}

/// The cluster's `node_config` and `initial_node_count` configure its default pool.
fn as_default_pool(change: PoolChange, cluster: &Value) -> PoolChange {
    let own = ["node_config", "initial_node_count"].map(|name| (name, cluster.get(name).clone()));
    PoolChange { config: Value::object(own), path: Path::default(), ..change }
}

/// Gives each pool that names no zones those of its cluster.
pub(super) fn fill_in_zones(cluster: &mut ClusterPlan) {
    let own = cluster.document["@location"].as_str().map(location);
    let mut zones = Vec::from_iter(items(&cluster.document["locations"]).iter().filter_map(Json::as_str));
    match own {
        _ if cluster.config.get(ZONES).has_unknown() => zones.clear(),
        Some(zone) if is_zone(zone) => zones.extend((!zones.contains(&zone)).then_some(zone)),
        Some(_) if zones.is_empty() => zones.extend(UNPICKED),
        _ => {}
    }
    let changed = cluster.changes.iter_mut().map(|change| &mut change.after);
    for pool in changed.chain(&mut cluster.others).filter(|pool| items(&pool["locations"]).is_empty()) {
        document::set(pool, "locations", zones.clone());
    }
}

pub(super) fn is_relocated(plan: &Plan) -> bool {
    let is_moved = plan.patch.changes.iter().any(|change| change.path.argument() == ZONES);
    is_moved && !plan.prior.is_null() && !plan.planned.get(ZONES).has_unknown()
}

/// GKE moves every pool to its cluster's new zones.
pub(super) fn relocate_others(cluster: &mut ClusterPlan, planned: &Value) {
    let Some(relocation) = CLUSTER_RESOURCE.relocation else { return };
    for before in std::mem::take(&mut cluster.others) {
        let mut after = before.clone();
        (relocation.apply)(&mut after, planned);
        let (rollout, config, path) = (Rollout::InPlace, Value::Null, Path::root(ZONES));
        cluster.changes.push(PoolChange { before: Some(before), after, rollout, config, path, changed: Vec::new() });
    }
}

/// The pool's zones. Empty if they are not known, or if GKE has yet to pick them.
pub(super) fn zones(pool: &Json) -> impl Iterator<Item = &str> {
    items(&pool["locations"]).iter().filter_map(Json::as_str).filter(|zone| !UNPICKED.contains(zone))
}

pub(super) fn has_unpicked_zones(pool: &Json) -> bool {
    pool["locations"][0] == UNPICKED[0]
}

/// The pool's node counts during the change. `None` while they are unknown.
pub(super) fn nodes(change: &PoolChange) -> Option<NodeCounts> {
    let counts = ["node_count", "autoscaling", ZONES];
    let is_unknown = change.waits_for(&counts) || (change.is_new() && change.waits_for(&["initial_node_count"]));
    let settings = &change.after["upgradeSettings"];
    let surge = |nodes: u64| match settings["strategy"].as_str() {
        _ if change.waits_for(&["upgrade_settings"]) => 0,
        Some("BLUE_GREEN") => nodes,
        Some("SHORT_LIVED") => 0,
        // GKE upgrades one zone after another. Its replies omit a `maxSurge` of zero.
        _ => {
            let in_zone = nodes.div_ceil(items(&change.after["locations"]).len().max(1) as u64);
            settings["maxSurge"].as_u64().unwrap_or(settings.is_null().into()).min(in_zone)
        }
    };
    change.nodes(&FORMAT, surge).filter(|_| !is_unknown)
}

/// Whether the change makes a machine, now or through the autoscaler.
pub(super) fn creates_machines(change: &PoolChange) -> bool {
    let is_rebuilt =
        change.builds_a_pool() || change.before.as_ref().is_some_and(|it| hardware(it) != hardware(&change.after));
    nodes(change).is_some_and(|nodes| nodes.grows() || (is_rebuilt && nodes.usage([0, 1]).grows()))
}

fn hardware(pool: &Json) -> [&Json; 6] {
    let [machine, gpus, disk, size, boot] =
        ["machineType", "accelerators", "diskType", "diskSizeGb", "bootDisk"].map(|it| &pool["config"][it]);
    [machine, gpus, disk, size, boot, &pool["networkConfig"]["enablePrivateNodes"]]
}

pub(super) fn may_create_machines(cluster: &ClusterPlan) -> bool {
    cluster.changes.iter().any(creates_machines)
}

//! The changes that a plan makes to pools, and how many nodes each change needs. No I/O.

use poolwright_model::{Json, Plan, Version};
use poolwright_pool::PoolManager;
use poolwright_pool::preflight::{NodeCounts, PoolChange, Rollout};

use crate::agent_pool::FORMAT;
use crate::agent_pool::profile::{self, is_spot};
use crate::agent_pool::resources::{POOL_RESOURCE, declaring_resource};

/// The changes to pools in the plan of a cluster or of a pool.
pub(crate) fn pool_changes(plan: &Plan, manager: &PoolManager) -> Vec<PoolChange> {
    let is_pool = !plan.config.get("kubernetes_cluster_id").is_null();
    let resource = if is_pool { &POOL_RESOURCE } else { declaring_resource(plan) };
    let mut changes = manager.pool_changes(resource, plan);
    for change in changes.iter_mut().filter(|change| change.is_new()) {
        if !is_pool {
            profile::make_default(&mut change.after);
        }
        change.after = profile::for_create(change.after.take());
    }
    for change in changes.iter_mut().filter(|change| change.rollout == Rollout::Upgrade && keeps_its_nodes(change)) {
        change.rollout = Rollout::InPlace;
    }
    changes
}

/// Setting the version that a pool already runs replaces no node.
fn keeps_its_nodes(change: &PoolChange) -> bool {
    let Some(before) = &change.before else { return false };
    let [asked, running] = [&change.after["orchestratorVersion"], &before["currentOrchestratorVersion"]]
        .map(|it| Version::parse(it.as_str()?));
    asked.zip(running).is_some_and(|(asked, running)| asked.covers(&running))
        && ["osSKU", "enableFIPS"].iter().all(|field| before[field] == change.after[field])
}

/// The pool's node counts during the change. `None` while they are not known.
pub(super) fn nodes(change: &PoolChange) -> Option<NodeCounts> {
    let counts = ["node_count", "count", "auto_scaling_enabled", "min_count", "max_count"];
    let surge = |nodes| if change.waits_for(&["upgrade_settings"]) { 0 } else { surge(&change.after, nodes) };
    change.nodes(&FORMAT, surge).filter(|_| !change.waits_for(&counts))
}

/// The surge nodes that an upgrade adds to a pool of `nodes`. With no `maxSurge`, AKS adds at least one.
pub(super) fn surge(pool: &Json, nodes: u64) -> u64 {
    let amount = |setting: &str| {
        let text = pool["upgradeSettings"][setting].as_str()?;
        let number: u64 = text.trim_end_matches('%').parse().ok()?;
        Some(if text.ends_with('%') { nodes.saturating_mul(number).div_ceil(100) } else { number })
    };
    let adds_none = is_spot(pool) || amount("maxUnavailable").is_some_and(|nodes| nodes > 0);
    if adds_none { 0 } else { amount("maxSurge").unwrap_or(1).min(nodes) }
}

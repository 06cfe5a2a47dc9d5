//! Checks a change against the subscription's vCPU quotas in a region.

use std::collections::BTreeMap;

use poolwright_model::{Json, Version};
use poolwright_pool::preflight::{
    ClusterPlan, Demand, Demands, NodeCounts, PoolChange, Quota, QuotaRules, Rollout, Violation,
};
use serde::Deserialize;

use super::changes::nodes;
use super::sizes::Catalogue;
use crate::agent_pool::FORMAT;
use crate::agent_pool::profile::is_spot;
use crate::rules::preflight::{QUOTA_CEILING, QUOTA_FREE, QUOTA_LIMIT};

const RULES: QuotaRules = QuotaRules { limit: &QUOTA_LIMIT, free: &QUOTA_FREE, ceiling: &QUOTA_CEILING };

const REGIONAL: &str = "cores";
const SPOT: &str = "lowPriorityCores";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Usage {
    name: Name,
    current_value: Option<i64>,
    limit: Option<i64>,
}

#[derive(Deserialize)]
struct Name {
    value: Option<String>,
}

/// The lists of SKUs and of usages spell a family with different case and spaces.
fn key(name: &str) -> String {
    name.replace(' ', "").to_lowercase()
}

/// The changes that may take more quota.
fn changes_to_check(cluster: &ClusterPlan) -> impl Iterator<Item = (usize, &PoolChange, NodeCounts)> {
    cluster.changes.iter().enumerate().filter_map(|(position, change)| {
        let is_known = change.after["vmSize"].is_string() && !change.waits_for(&["vm_size", "priority"]);
        let nodes = nodes(change).filter(|nodes| is_known && (nodes.grows() || change.builds_a_pool()))?;
        nodes.usage([0, 1]).grows().then_some((position, change, nodes))
    })
}

pub(super) fn is_needed(cluster: &ClusterPlan) -> bool {
    changes_to_check(cluster).next().is_some()
}

/// What one node takes of each quota.
fn costs(pool: &Json, catalogue: &Catalogue) -> Option<Vec<(String, u64)>> {
    let size = catalogue.size_of(pool)?;
    let cpus = u64::from(size.billed_cpus?);
    let quotas = if is_spot(pool) { [Some(SPOT), None] } else { [size.family.as_deref(), Some(REGIONAL)] };
    Some(quotas.into_iter().flatten().map(|quota| (key(quota), cpus)).collect())
}

fn doubt(change: &PoolChange) -> Option<&'static str> {
    let pool = &change.after;
    let has = |argument, field: &str| change.waits_for(&[argument]) || pool[field].is_string();
    let is_recent = || pool["orchestratorVersion"].as_str().and_then(Version::parse).is_none_or(|it| it.minor() >= 35);
    match change.rollout {
        _ if has("capacity_reservation_group_id", "capacityReservationGroupID")
            || has("host_group_id", "hostGroupID") =>
        {
            Some("Reserved capacity and dedicated hosts may be counted otherwise.")
        }
        Rollout::Upgrade if is_recent() || change.waits_for(&["orchestrator_version"]) => {
            Some("From Kubernetes 1.35, AKS falls back to a surge of one node.")
        }
        Rollout::InPlace if pool["scaleDownMode"] == "Deallocate" => {
            Some("Machines that the pool has deallocated may be counted already.")
        }
        _ => None,
    }
}

pub(super) fn check(cluster: &ClusterPlan, catalogue: &Catalogue, usages: &[Usage], region: &str) -> Vec<Violation> {
    let mut demands = BTreeMap::<String, Demands>::new();
    for (position, change, nodes) in changes_to_check(cluster) {
        let Some(new) = costs(&change.after, catalogue) else { continue };
        // If the old size is no longer listed, assume that it frees as much quota as the new one takes.
        let old = change.before.as_ref().and_then(|pool| costs(pool, catalogue));
        let demand = Demand::new(position, change, &FORMAT, nodes).in_doubt(doubt(change));
        Demands::file(&mut demands, &demand, [old.as_ref().unwrap_or(&new), &new]);
    }
    let found = usages.iter().filter_map(|usage| {
        let name = usage.name.value.as_deref()?;
        let demands = demands.get(&key(name))?;
        let name = match name {
            REGIONAL => format!("Total regional vCPUs ({REGIONAL})"),
            SPOT => format!("Spot vCPUs ({SPOT})"),
            family => family.escape_debug().to_string(),
        };
        let [limit, used] = [usage.limit, usage.current_value].map(|count| u64::try_from(count?).ok());
        demands
            .against_quota(&Quota { name: format!("{name} in {region}"), unit: "vCPUs", limit: limit?, used }, &RULES)
    });
    found.collect()
}

//! The preflight rules that are only arithmetic: whether all of a cluster's pools fit in its ranges for pods.

use poolwright_model::{Json, Value};
use poolwright_pool::preflight::{ClusterPlan, PoolChange, Rollout, Violation};
use poolwright_pool::{PodRanges, PoolManager};

use super::clusters::PlannedCluster;
use super::disruption;
use super::report::ReportedFinding;
use super::resource::{PlannedAction, PlannedResource};

fn changes_of(ranges: &PodRanges, pool: &PlannedResource) -> Vec<PoolChange> {
    let mut changes =
        pool.conservative_plan().map(|plan| (ranges.pool_changes)(&plan, &PoolManager::default())).unwrap_or_default();
    for change in changes.iter_mut().filter(|_| pool.action == PlannedAction::Replace { creates_first: true }) {
        (change.before, change.rollout) = (Some(pool.spec.request(&pool.prior.state)), Rollout::CreateFirst);
    }
    changes
}

pub(crate) fn of(cluster: &PlannedCluster) -> Vec<ReportedFinding> {
    let family = cluster.family;
    let Some(ranges) = &family.pod_ranges else { return Vec::new() };
    let Some(own) = cluster.resource.filter(|it| it.action != PlannedAction::Delete) else { return Vec::new() };
    if cluster.members().all(|it| matches!(it.action, PlannedAction::NoOp | PlannedAction::Delete)) {
        return Vec::new();
    }
    let own_plan = own.conservative_plan();
    let planned = own_plan.as_ref().map(|plan| plan.patch.body.clone()).filter(|body| !body.is_null());
    let document = planned.unwrap_or_else(|| own.spec.request(&own.prior.state));
    let config = own_plan.as_ref().map_or(Value::Null, |plan| plan.config.clone());
    let may_make_range =
        |pool: &&PlannedResource| ranges.own_range.is_some_and(|it| !pool.intent.most.at(it).is_empty());
    if !(ranges.has_range)(&document) && !cluster.pools.iter().any(may_make_range) {
        return Vec::new();
    }

    let manager = PoolManager::default();
    let mut changes: Vec<(&PlannedResource, PoolChange)> = Vec::new();
    for resource in cluster.pools.iter().filter(|pool| !cluster.is_left_by(pool)) {
        changes.extend(changes_of(ranges, resource).into_iter().map(|it| (*resource, it)));
    }
    let own_changes =
        Vec::from_iter(own_plan.iter().flat_map(|it| (ranges.pool_changes)(it, &manager)).map(|it| (own, it)));

    // Assume that deletions happen first, as a false alarm is worse than a miss.
    let mut staying = if own.is_destroyed() { Default::default() } else { disruption::documents(cluster, None) };
    let name_of = |pool: &Json| (family.pool.format.name)(pool).unwrap_or_default().to_owned();
    let going = cluster
        .pools
        .iter()
        .filter(|pool| pool.is_destroyed())
        .filter_map(|pool| pool.prior.state.get(pool.spec.name_argument).text());
    let changed = changes.iter().chain(&own_changes).filter_map(|(_, change)| change.before.as_ref()).map(name_of);
    let dropped =
        if own.action == PlannedAction::Update { disruption::pools_deleted_from(family, own) } else { Vec::new() };
    let removed = own_plan.as_ref().zip(ranges.removed_pool).and_then(|(plan, removed)| removed(plan));
    for name in going.chain(removed).map(str::to_owned).chain(changed).chain(dropped) {
        staying.remove(&name);
    }
    // If the cluster is replaced too, no old pool runs beside its replacement, so each change is a plain create.
    for (_, change) in changes.iter_mut().filter(|_| own.is_destroyed()) {
        (change.before, change.rollout) = (None, Rollout::Create);
    }
    let mut others: Vec<Json> = staying.into_values().collect();

    // The cluster's inline pools are changed first, and a removed default pool is gone before the other pools start.
    let mut findings = Vec::new();
    for round in [own_changes, changes] {
        let (resources, changes): (Vec<_>, Vec<_>) = round.into_iter().unzip();
        let plan = ClusterPlan {
            document: document.clone(),
            config: config.clone(),
            changes: changes.clone(),
            others: others.clone(),
        };
        for (position, found) in Violation::merged((ranges.evaluate)(plan), &changes) {
            let must_redact = cluster.members().any(|member| !member.secrets.is_empty());
            findings.push(ReportedFinding::of_rule(found, resources[position], must_redact));
        }
        others.extend(changes.into_iter().filter(|it| it.rollout != Rollout::CreateAndRemove).map(|it| it.after));
    }
    findings
}

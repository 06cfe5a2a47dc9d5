//! Runs the preflight rules that need only the plan's other resources, such as a launch template, and no live cloud.

use poolwright_pool::SavedPool;

use super::clusters::PlannedCluster;
use super::parallel::in_parallel;
use super::report::ReportedFinding;
use super::resource::{PlannedAction, PlannedResource};

pub(crate) fn of(cluster: &PlannedCluster) -> Vec<ReportedFinding> {
    let Some(rules) = &cluster.family.companions else { return Vec::new() };
    let values = cluster.values();
    let has_secrets = |resource: &PlannedResource| !resource.secrets.is_empty() || resource.linked.has_secrets;
    // Assume that deletions happen first, as a false alarm is worse than a miss.
    let staying = cluster.pools.iter().filter(|pool| pool.action != PlannedAction::Delete).count();

    let of_pools = in_parallel(&cluster.pools, |pool| {
        let Some(plan) = pool.conservative_plan() else { return Vec::new() };
        let (is_left, is_doubled) =
            (cluster.is_left_by(pool), pool.action == PlannedAction::Replace { creates_first: true });
        let found = (rules.evaluate_pool)(&SavedPool {
            plan: &plan,
            is_ours: pool.is_ours,
            cluster: values.as_ref().filter(|_| !is_left),
            companions: &pool.linked.companions,
            beside: if is_left { 0 } else { staying - 1 + usize::from(is_doubled) },
        });
        let must_redact = has_secrets(pool) || cluster.resource.is_some_and(has_secrets);
        found.into_iter().map(|found| ReportedFinding::of_rule(found, pool, must_redact)).collect()
    });
    let mut findings = Vec::from_iter(of_pools.into_iter().flatten());

    if let Some(own) = cluster.resource.filter(|own| own.action == PlannedAction::Update) {
        let kept =
            cluster.pools.iter().filter(|pool| matches!(pool.action, PlannedAction::NoOp | PlannedAction::Update));
        let found = (rules.evaluate_cluster)(&own.as_planned(), &Vec::from_iter(kept.map(|pool| &pool.prior.state)));
        let must_redact = cluster.members().any(has_secrets);
        findings.extend(found.into_iter().map(|found| ReportedFinding::of_rule(found, own, must_redact)));
    }
    findings
}

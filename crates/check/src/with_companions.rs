//! Runs the preflight rules for which a plan's other resources can stand in for the live cloud.

use poolwright_pool::SavedPool;

use super::clusters::Cluster;
use super::parallel::in_parallel;
use super::report::Finding;
use super::resource::{Doing, Resource};

pub fn of(cluster: &Cluster) -> Vec<Finding> {
    let Some(rules) = &cluster.family.companions else { return Vec::new() };
    let values = cluster.values();
    let has_secrets = |resource: &Resource| !resource.secrets.is_empty() || resource.linked.has_secrets;
    // What the plan deletes is taken to go first, as a false alarm is worse than a miss.
    let staying = cluster.pools.iter().filter(|pool| pool.doing != Doing::Delete).count();

    let of_pools = in_parallel(&cluster.pools, |pool| {
        let Some(plan) = pool.wary_plan() else { return Vec::new() };
        let (is_left, is_doubled) = (cluster.is_left_by(pool), pool.doing == Doing::Replace { creates_first: true });
        let found = (rules.judge_pool)(&SavedPool {
            plan: &plan,
            is_ours: pool.is_ours,
            cluster: values.as_ref().filter(|_| !is_left),
            companions: &pool.linked.companions,
            beside: if is_left { 0 } else { staying - 1 + usize::from(is_doubled) },
        });
        let is_discreet = has_secrets(pool) || cluster.resource.is_some_and(has_secrets);
        found.into_iter().map(|found| Finding::of_rule(found, pool, is_discreet)).collect()
    });
    let mut findings = Vec::from_iter(of_pools.into_iter().flatten());

    if let Some(own) = cluster.resource.filter(|own| own.doing == Doing::Update) {
        let kept = cluster.pools.iter().filter(|pool| matches!(pool.doing, Doing::Nothing | Doing::Update));
        let found = (rules.judge_cluster)(&own.as_planned(), &Vec::from_iter(kept.map(|pool| &pool.prior.state)));
        let is_discreet = cluster.members().any(has_secrets);
        findings.extend(found.into_iter().map(|found| Finding::of_rule(found, own, is_discreet)));
    }
    findings
}

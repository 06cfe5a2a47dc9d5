//! What a cluster's plan says about the pools that it manages.

use std::collections::BTreeSet;

use poolwright_model::{Action, Diagnostic, Diagnostics, Job, Json, Path, PathStep, Plan, Value};
use poolwright_pool::{Freshness, PoolResource};

use super::state::{CLOUD, INLINE, POOL_REMOVAL};
use crate::api::Api;
use crate::json::{items, name_of, pool_in};
use crate::name::{ClusterName, DEFAULT_POOL};
use crate::pool::{CLUSTER_RESOURCE, ClusterPools, DEFAULT_POOL_RESOURCE};
use crate::resources::common::mark_groups_unknown;

fn removes_default(cluster: &Value) -> bool {
    cluster.get("remove_default_node_pool").is_true()
}

fn is_default(pool: &Value) -> bool {
    pool.get("name").as_str() == Some(DEFAULT_POOL)
}

/// Plans the removal of the default pool if the create left it undone. Warns of any such removal, as the plan's diff
/// does not show that a pool is deleted.
pub(super) fn default_pool_removal(plan: &mut Plan) -> Option<Diagnostic> {
    let is_overdue = plan.prior.get("unfinished_step").as_str() == Some(POOL_REMOVAL);
    if is_overdue {
        plan.planned.set("unfinished_step", "");
    }
    let is_there = plan.live_context.live.as_ref().is_some_and(|live| pool_in(live, DEFAULT_POOL).is_some());
    let is_due = removes_default(&plan.planned) && (is_overdue || (is_there && !removes_default(&plan.prior)));
    let warning = Diagnostic::warning(
        format!("The default pool of cluster {} will be deleted", plan.prior.get("name").as_str()?),
        "`remove_default_node_pool` deletes the pool called default-pool, even if another resource manages it.",
    );
    (is_due && plan.action() != Action::Replace).then(|| warning.at(Path::root("remove_default_node_pool")))
}

/// Warns of `resource_limits` that GKE would drop. Their row plans no diff, so nothing else tells the user.
pub(super) fn ineffective_limits(plan: &Plan) -> Option<Diagnostic> {
    let [wanted, stored] = [&plan.config, &plan.prior].map(|it| it.at("cluster_autoscaling.resource_limits"));
    let enabled = [&plan.config, &plan.prior].map(|it| it.at("cluster_autoscaling.enabled"));
    let is_off = enabled.into_iter().find(|flag| !flag.is_null()).is_none_or(Value::is_zero);
    let is_idle =
        !wanted.items().is_empty() && stored.is_empty() && is_off && plan.config.get("enable_autopilot").is_zero();
    let warning = Diagnostic::warning(
        format!("resource_limits does nothing on cluster {}", plan.config.get("name").as_str()?),
        "GKE drops the limits while `cluster_autoscaling.enabled` is false. Turn that on, or remove them.",
    );
    is_idle.then(|| warning.at(Path::root("cluster_autoscaling").index(0).attribute("resource_limits")))
}

/// Records whether the configuration declares `node_pool` blocks, because a refresh does not see the configuration.
pub(super) fn record_pool_source(plan: &mut Plan) -> Option<Diagnostic> {
    // `ignore_changes` copies the listed pools into the configuration. Their computed attributes give them away.
    let is_echo = plan.config.get("node_pool").items().iter().any(|pool| !pool.get("instance_group_urls").is_null());
    if plan.action() == Action::Keep || is_echo {
        return None;
    }
    let source = match plan.config.get("node_pool") {
        Value::Unknown => Value::Unknown,
        pools => if pools.is_empty() { CLOUD } else { INLINE }.into(),
    };
    let is_first = source.as_str() == Some(INLINE) && plan.prior.get("node_pool_source").as_str() != Some(INLINE);
    plan.planned.set("node_pool_source", source);
    let names =
        |values: &Value| Vec::from_iter(values.get("node_pool").items().iter().map(|it| it.get("name").clone()));
    let (listed, declared) = (names(&plan.prior), names(&plan.planned));
    let is_removed = |name: &&str| *name == DEFAULT_POOL && removes_default(&plan.planned);
    let dropped =
        listed.iter().filter(|name| !declared.contains(name)).filter_map(Value::text).filter(|it| !is_removed(it));
    let dropped: Vec<&str> = dropped.collect();
    let warning = Diagnostic::warning(
        format!("Pools that are not known to have been declared inline are left alone: {}", dropped.join(", ")),
        "`node_pool` listed every pool so far, and from now on holds only the declared ones. The others leave the \
         list, but not the cluster. To have one deleted, apply once with its block, and then remove the block.",
    );
    (is_first && !dropped.is_empty() && plan.action() != Action::Replace).then(|| warning.at(Path::root("node_pool")))
}

/// Announces rotations and forecasts what happens to pods, for a cluster that exists.
pub(super) async fn pools(api: &Api, cluster: &ClusterName, plan: &mut Plan, job: &Job) -> Diagnostics {
    let review = async |resource: &PoolResource, plan: &mut Plan| {
        api.manager.review(resource, &ClusterPools::for_plan(api, cluster, resource, plan), plan, job).await
    };
    if CLUSTER_RESOURCE.deletes_cluster(plan) {
        return review(&CLUSTER_RESOURCE, plan).await;
    }
    let is_node_config =
        |path: &Path| matches!(path.0.first(), Some(PathStep::Attribute(name)) if name == "node_config");

    let mut own = managed_part(plan);
    own.patch.changes.retain(|change| !is_node_config(&change.path));
    let changes_default_pool = plan.patch.changes.iter().any(|change| is_node_config(&change.path));
    if let Some(Value::List(pools)) = own.prior.at_mut("node_pool").filter(|_| changes_default_pool) {
        // The default pool's unfinished rotation is announced below, with the `node_config` change that decides its
        // steps.
        pools.iter_mut().filter(|pool| is_default(pool)).for_each(|pool| pool.set("rotation_status", ""));
    }
    let mut diagnostics = review(&CLUSTER_RESOURCE, &mut own).await;
    if let Some(Value::List(pools)) = plan.planned.at_mut("node_pool") {
        for (position, pool) in pools.iter_mut().enumerate() {
            let same = |own: &&Value| own.get("name").text().is_some() && own.get("name") == pool.get("name");
            let Some(reviewed) = own.planned.get("node_pool").items().iter().find(same) else { continue };
            let is_resumed = reviewed != pool;
            *pool = reviewed.clone();
            mark_groups_unknown(pool, &Path::root("node_pool").index(position), &plan.expected, is_resumed);
        }
    }

    diagnostics.extend(overridden_zones(api, cluster, plan, job).await);
    if changes_default_pool {
        let mut default_pool = plan.clone();
        default_pool.patch.changes.retain(|change| is_node_config(&change.path));
        diagnostics.extend(review(&DEFAULT_POOL_RESOURCE, &mut default_pool).await);
    }
    diagnostics
}

/// GKE gives the cluster's new zones to every pool, those with zones of their own too.
async fn overridden_zones(api: &Api, cluster: &ClusterName, plan: &Plan, job: &Job) -> Option<Diagnostic> {
    let change = plan.patch.changes.iter().find(|change| change.field == "locations")?;
    let live = api.cluster(cluster, Freshness::Shared, job).await.ok()??;
    let zones = |object: &Json| BTreeSet::from_iter(Value::from(&object["locations"]).strings().map(str::to_owned));
    let own: Vec<_> =
        items(&live["nodePools"]).iter().filter(|pool| zones(pool) != zones(&live)).map(name_of).collect();
    let warning = Diagnostic::warning(
        format!("Changing node_locations of cluster {} overrides the zones of {}", cluster.name, own.join(", ")),
        "GKE moves every pool to the cluster's new zones. A pool that sets `node_locations` is moved back only by the \
         apply after this one. To avoid both moves, change the pools' `node_locations` and leave the cluster's.",
    );
    (!own.is_empty()).then(|| warning.at(change.anchor.clone()))
}

/// The plan, narrowed to the pools that the cluster resource manages. `remove_default_node_pool` appears in it as the
/// removal of a `node_pool` block.
fn managed_part(plan: &Plan) -> Plan {
    let declared = plan.config.get("node_pool");
    let was_declared = !declared.is_empty() && plan.prior.get("node_pool_source").as_str() == Some(INLINE);
    let pick = |values: &Value, keep: &dyn Fn(&Value) -> bool| -> Value {
        values.get("node_pool").items().iter().filter(|pool| keep(pool)).cloned().collect()
    };
    let planned = pick(&plan.planned, &|pool| {
        if is_default(pool) { !removes_default(&plan.planned) } else { !declared.is_empty() }
    });
    let is_planned = |pool: &Value| planned.items().iter().any(|planned| planned.get("name") == pool.get("name"));
    let is_going = |pool: &Value| match is_default(pool) && removes_default(&plan.planned) {
        true => !removes_default(&plan.prior),
        false => was_declared,
    };
    let mut own = plan.clone();
    own.prior.set("node_pool", pick(&plan.prior, &|pool| is_planned(pool) || is_going(pool)));
    if let Some(Json::Array(pools)) = own.patch.body.get_mut("nodePools") {
        pools.retain(|pool| pool["name"] != DEFAULT_POOL || !removes_default(&plan.planned));
    }
    if !declared.is_unknown() {
        own.planned.set("node_pool", planned);
    }
    own
}

//! Checks at plan time that Google has the machine types, quota, addresses and versions that a change needs.
//!
//! `plans.rs` works out what a plan asks for, and `facts.rs` reads the facts. Each other module declares one kind of
//! reply, and the pure checks that compare a plan with it.

mod addresses;
mod facts;
mod machines;
mod plans;
mod quota;
mod versions;

use std::sync::Arc;

use poolwright_model::{Action, Finding, Job, Json, Plan, Value};
use poolwright_pool::Freshness;
use poolwright_pool::preflight::{ClusterPlan, FactReads, PlannedCluster, PoolChange, Rollout, Violation};

use self::facts::FactCaches;
use crate::api::Api;
use crate::cluster_view::plain_view;
use crate::json::{items, name_of};
use crate::name::{ClusterName, DEFAULT_POOL, PoolName};
use crate::pool::{CLUSTER_RESOURCE, FORMAT, requests, size};
use crate::rules::preflight::SKIPPED;

pub(crate) use self::addresses::{check_pod_ranges, has_pod_range};
pub(crate) use self::plans::pool_changes;

const CLUSTER_GUESSED: &str =
    "The pool's cluster is not known until apply, and is taken to be the one that this plan creates.";
const ROLE: &str = "roles/compute.viewer, beside any GKE role, has every right that preflight needs.";
const CREATES_FIRST: &str = "That assumes `create_before_destroy`, which a provider cannot see.";

/// Runs preflight for the plans of one configured provider.
pub(crate) struct LiveChecks {
    api: Arc<Api>,
    caches: FactCaches,
}

impl LiveChecks {
    pub(crate) fn new(api: Arc<Api>) -> Self {
        Self { api, caches: FactCaches::default() }
    }

    /// `name` is the cluster's planned name.
    pub(crate) async fn check_cluster(&self, name: &ClusterName, plan: &Plan, job: &Job) -> Vec<Finding> {
        let created = CLUSTER_RESOURCE.as_created(plan);
        let (mut document, config) = (created.patch.body.clone(), created.config.clone());
        poolwright_model::document::set(&mut document, "@location", name.location.as_str());
        let mut cluster =
            ClusterPlan { document, config, changes: pool_changes(plan, &self.api.manager), others: Vec::new() };
        plans::fill_in_zones(&mut cluster);
        let lasting = cluster.changes.iter().filter(|change| change.rollout != Rollout::CreateAndRemove);
        let pools = created.prior.is_null().then(|| lasting.map(|change| change.after.clone()).collect());
        let (reading, is_new) = (FactReads::start(job), pools.is_some());
        let planned = PlannedCluster { document: cluster.document.clone(), config: cluster.config.clone(), pools };
        let key = name.to_string();
        self.api.preflight.note_cluster(key.clone(), planned);

        let is_relocated = plans::is_relocated(&created);
        if !is_new && (is_relocated || plans::may_create_machines(&cluster)) {
            let pools = self.live_pools(name, &plan.config, &reading).await;
            cluster.others = self.api.preflight.others(&key, &FORMAT, pools, &cluster.changes);
            if is_relocated {
                plans::relocate_others(&mut cluster, &plan.planned);
            }
        }
        if !is_new {
            self.api.preflight.note_changes(&key, &FORMAT, &cluster.changes);
            removed_pool(plan).into_iter().for_each(|pool| self.api.preflight.note_pool(&key, pool, None));
        }
        self.check(name, &cluster, versions::VersionRequest::of_cluster(&created).as_ref(), None, &reading, job).await
    }

    /// `name` names the pool's cluster. It is `None` if that is not known until apply.
    pub(crate) async fn check_pool(&self, name: Option<ClusterName>, plan: &Plan, job: &Job) -> Vec<Finding> {
        let old = plan.prior.get("id").as_str().and_then(PoolName::parse);
        if let Some(old) = old.filter(|_| plan.action() == Action::Replace) {
            self.api.preflight.note_pool(&old.cluster.to_string(), &old.name, None);
        }
        let (mut changes, doubt) = (pool_changes(plan, &self.api.manager), name.is_none().then_some(CLUSTER_GUESSED));
        let guess = || ClusterName::parse(&self.api.preflight.only_new_cluster()?.0);
        let Some(name) = name.or_else(guess).filter(|_| !changes.is_empty()) else { return Vec::new() };
        let is_rebuilt = self.api.preflight.planned_cluster(&name.to_string()).is_some_and(|it| it.pools.is_some());
        if is_rebuilt && matches!(plan.action(), Action::Update(_)) {
            // The cluster is being replaced and the pool is deleted with it, so this update never happens.
            return Vec::new();
        }
        // A generated name suggests `create_before_destroy`, so findings are in doubt. The engine plans the replacement
        // again as a create, and that plan reports what is certain.
        let is_generated = plan.config.get("name").is_null() && plan.action() == Action::Replace && !is_rebuilt;
        changes.iter_mut().filter(|_| is_generated).for_each(|change| change.rollout = Rollout::CreateFirst);
        let reading = FactReads::start(job);
        let cluster = self.plan_around_pool(&name, changes, &plan.config, &reading).await;
        self.check(&name, &cluster, None, doubt.or(is_generated.then_some(CREATES_FIRST)), &reading, job).await
    }

    /// A pool's cluster as this plan leaves it.
    async fn plan_around_pool(
        &self,
        name: &ClusterName,
        changes: Vec<PoolChange>,
        pool: &Value,
        reading: &FactReads,
    ) -> ClusterPlan {
        let (mut cluster, key) = (ClusterPlan { changes, ..ClusterPlan::default() }, name.to_string());
        let planned = self.api.preflight.planned_cluster(&key);
        match &planned {
            Some(planned) => (cluster.document, cluster.config) = (planned.document.clone(), planned.config.clone()),
            None => {
                cluster.document = self.api.cached_cluster(name).map(|live| plain_view(&live, name)).unwrap_or_default()
            }
        }
        plans::fill_in_zones(&mut cluster);
        if let Some(pools) = planned.and_then(|planned| planned.pools.clone()) {
            cluster.others = pools;
        } else if plans::may_create_machines(&cluster) {
            let mut pools = self.live_pools(name, pool, reading).await;
            // A tainted pool, or one under `-replace`, is planned as a create while it is still there.
            for change in cluster.changes.iter_mut().filter(|change| change.before.is_none()) {
                change.before = pools.iter().find(|pool| name_of(pool) == name_of(&change.after)).cloned();
            }
            // With a generated name, any live pool of that prefix may be the one being replaced, so do not count it.
            let is_created = cluster.changes.iter().all(|change| change.before.is_none()) && pool.get("name").is_null();
            let prefix = pool.get("name_prefix").text().unwrap_or(requests::GENERATED_PREFIX);
            pools.retain(|live| !(is_created && name_of(live).starts_with(prefix)));
            cluster.others = self.api.preflight.others(&key, &FORMAT, pools, &cluster.changes);
        }
        cluster
    }

    /// The cluster's pools, each with its size if Compute tells it and the resource's `config` lets us ask.
    async fn live_pools(&self, name: &ClusterName, config: &Value, reading: &FactReads) -> Vec<Json> {
        let Some(live) = self.api.cached_cluster(name) else { return Vec::new() };
        let pools = Vec::from_iter(items(&live["nodePools"]));
        let groups = match size::ignores_size(config) {
            true => None,
            false => {
                let read = Box::pin(self.api.groups(&pools, Freshness::Shared, &reading.job));
                self.caches.groups.get(&name.path(), reading, read).await
            }
        };
        let groups = groups.unwrap_or_default();
        pools.into_iter().map(|pool| size::with_size(pool, &groups)).collect()
    }

    /// Reads the facts and runs every check. `doubt` applies to every finding about a pool.
    async fn check(
        &self,
        name: &ClusterName,
        cluster: &ClusterPlan,
        version: Option<&versions::VersionRequest>,
        doubt: Option<&'static str>,
        reading: &FactReads,
        job: &Job,
    ) -> Vec<Finding> {
        let facts = Box::pin(facts::read(&self.api, &self.caches, name, cluster, version.is_some(), reading)).await;
        self.api.preflight.warn_of_unread_facts(SKIPPED.code, ROLE, reading, job);

        let mut found = machines::check(cluster, &facts.machines);
        found.extend(quota::check(cluster, &facts.machines, &facts.quotas, name));
        found.extend(addresses::check(cluster, &facts.subnetworks));
        found.extend(facts.versions.iter().flat_map(|offered| versions::check_pools(cluster, offered)));
        found.iter_mut().for_each(|found| found.doubt = doubt.or(found.doubt));
        let of_version = version.zip(facts.versions).and_then(|(asked, offered)| asked.check(&offered));
        of_version.into_iter().chain(Violation::merged(found, &cluster.changes).into_iter().map(|(_, it)| it)).collect()
    }
}

/// The default pool, if this update turns `remove_default_node_pool` on.
pub(crate) fn removed_pool(plan: &Plan) -> Option<&'static str> {
    let [did, does] = [&plan.prior, &plan.config].map(|it| it.get("remove_default_node_pool").is_true());
    (does && !did).then_some(DEFAULT_POOL)
}

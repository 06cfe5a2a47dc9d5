//! Checks at plan time that Azure has the VM sizes, quota, addresses and versions that a change needs.
//!
//! `changes.rs` finds the plan's changes to pools, and `facts.rs` reads from Azure. Each other module parses one kind
//! of reply and checks the plan against it, with no I/O. The rules are declared in `rules/preflight.rs`.

mod addresses;
mod changes;
mod facts;
mod quota;
mod sizes;
mod versions;

use std::sync::Arc;

use poolwright_model::{Action, Finding, Job, Json, Plan, Value};
use poolwright_pool::preflight::{ClusterPlan, FactReads, PlannedCluster, PoolChange, Preflight, Violation};
use poolwright_pool::{Freshness, MachineSize, PoolManager};

pub(crate) use self::addresses::{check_pod_cidr, has_pod_range};
pub(crate) use self::changes::pool_changes;
use self::facts::{FactReader, NeededFacts, RegionScope};
use crate::agent_pool::profile::{self, name_of};
use crate::agent_pool::resources::CLUSTER_RESOURCE;
use crate::agent_pool::{self, FORMAT};
use crate::cluster_cache::ClusterCache;
use crate::connection::Connection;
use crate::id::{ClusterId, PoolId};
use crate::rules::preflight::SKIPPED;
use crate::values::{id_in, text};

const ROLE: &str = "The Reader role, on the subscription, has every right that preflight needs.";
const GUESSED: &str = "The pool's cluster is not known until apply, and is taken to be the one that this plan creates.";

pub(crate) struct PreflightRunner {
    shared: Preflight,
    clusters: Arc<ClusterCache>,
    facts: FactReader,
}

impl PreflightRunner {
    pub(crate) fn new(connection: Arc<Connection>, clusters: Arc<ClusterCache>) -> Self {
        Self { shared: Preflight::default(), clusters, facts: FactReader::new(connection) }
    }

    pub(crate) fn configure(&self, config: &Value, is_gap_waived: bool) {
        self.shared.configure(config, is_gap_waived);
    }

    pub(crate) fn listed_size(&self, cluster: &ClusterId, pool: &Json) -> Option<MachineSize> {
        self.facts.listed_size(cluster, pool)
    }

    pub(crate) async fn check_cluster(&self, plan: &Plan, manager: &PoolManager, job: &Job) -> Vec<Finding> {
        if !self.shared.is_on() {
            return Vec::new();
        }
        let created = CLUSTER_RESOURCE.as_created(plan);
        let id = id_in::<ClusterId>(&created.prior, "id").ok();
        let (document, config) = (created.patch.body.clone(), created.config.clone());
        let changes = pool_changes(plan, manager);
        let key = id.as_ref().map_or_else(|| new_cluster_key(&config), ClusterId::key);
        let pools = id.is_none().then(|| changes.iter().map(|change| change.after.clone()).collect());
        let others = self.shared.others(&key, &FORMAT, profile::entries(&document).to_vec(), &changes);
        self.shared.note_changes(&key, &FORMAT, &changes);
        self.shared.note_cluster(key, PlannedCluster { document: document.clone(), config: config.clone(), pools });

        let scope = RegionScope::new(id.as_ref().map(|id| id.group.subscription.clone()), &text(&config, "location"));
        let version = versions::RequestedVersion::of_cluster(&created, id);
        self.check(&ClusterPlan { document, config, changes, others }, &scope, version.as_ref(), None, job).await
    }

    pub(crate) async fn check_pool(&self, plan: &Plan, manager: &PoolManager, job: &Job) -> Vec<Finding> {
        let changes = if self.shared.is_on() { pool_changes(plan, manager) } else { Vec::new() };
        if let Some(old) = id_in::<PoolId>(&plan.prior, "id").ok().filter(|_| plan.action() == Action::Replace) {
            self.shared.note_pool(&old.cluster.key(), &old.name, None);
        }
        if changes.is_empty() {
            return Vec::new();
        }
        let is_guess = plan.config.get("kubernetes_cluster_id").is_unknown();
        let Some((cluster, subscription)) = self.cluster_of(&plan.config, changes, job).await else {
            return Vec::new();
        };
        let scope = RegionScope::new(subscription, cluster.document["location"].as_str().unwrap_or_default());
        self.check(&cluster, &scope, None, is_guess.then_some(GUESSED), job).await
    }

    /// A pool's cluster as this plan leaves it, and its subscription unless it is new.
    async fn cluster_of(
        &self,
        pool: &Value,
        mut changes: Vec<PoolChange>,
        job: &Job,
    ) -> Option<(ClusterPlan, Option<String>)> {
        if pool.get("kubernetes_cluster_id").is_unknown() {
            let (_, cluster) = self.shared.only_new_cluster()?;
            let (document, config) = (cluster.document.clone(), cluster.config.clone());
            return Some((ClusterPlan { document, config, changes, others: cluster.pools.clone()? }, None));
        }
        let id: ClusterId = id_in(pool, "kubernetes_cluster_id").ok()?;
        let live = match self.clusters.last_read(&id) {
            Some(live) => live,
            None => self.clusters.get(&id, Freshness::Shared, job).await.ok()??,
        };
        // A tainted pool, or one under `-replace`, is planned as a create while it is still there.
        for change in changes.iter_mut().filter(|change| change.before.is_none()) {
            change.before = agent_pool::view(&live, name_of(&change.after));
        }
        let others = self.shared.others(&id.key(), &FORMAT, profile::entries(&live).to_vec(), &changes);
        let (document, config) = match self.shared.planned_cluster(&id.key()) {
            Some(planned) if !planned.document.is_null() => (planned.document.clone(), planned.config.clone()),
            _ => (Json::clone(&live), Value::Null),
        };
        Some((ClusterPlan { document, config, changes, others }, Some(id.group.subscription)))
    }

    /// `doubt` applies to every finding.
    async fn check(
        &self,
        cluster: &ClusterPlan,
        scope: &RegionScope,
        version: Option<&versions::RequestedVersion>,
        doubt: Option<&'static str>,
        job: &Job,
    ) -> Vec<Finding> {
        let reading = FactReads::start(job);
        let facts = Box::pin(self.facts.read(scope, &NeededFacts::by(cluster, version), &reading)).await;
        self.shared.warn_of_unread_facts(SKIPPED.code, ROLE, &reading, job);

        let mut found = addresses::check(cluster, &facts.subnets);
        if let Some(catalogue) = &facts.catalogue {
            found.extend(sizes::check(cluster, catalogue, &scope.region));
            found
                .extend(facts.usages.iter().flat_map(|usages| quota::check(cluster, catalogue, usages, &scope.region)));
        }
        found.extend(facts.offered.iter().flat_map(|offered| versions::check_pools(cluster, offered, &scope.region)));
        found.iter_mut().for_each(|found| found.doubt = doubt.or(found.doubt));
        let of_version =
            version.and_then(|it| it.check(facts.offered.as_deref(), facts.upgrades.as_deref(), &scope.region));
        of_version.into_iter().chain(Violation::merged(found, &cluster.changes).into_iter().map(|(_, it)| it)).collect()
    }
}

/// A new cluster has no id yet.
fn new_cluster_key(config: &Value) -> String {
    ["resource_group_name", "name", "location"].map(|name| config.get(name).text().unwrap_or_default()).join("/")
}

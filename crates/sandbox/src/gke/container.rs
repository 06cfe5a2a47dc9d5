//! The project's clusters, and the operations that change them.
//!
//! A change is visible as soon as its operation starts, so that Nodes can follow it, unless the operation will fail.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::Location;
use super::cluster::Cluster;
use super::operation::{self, Operation, OperationType};
use super::pool::Pool;
use super::refusal::{Refusal, Result, refuse_if};
use super::{PROJECT, combinations, compute};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::uuids;

/// How many operations one cluster runs at once.
const CONCURRENT_OPERATIONS: usize = 5;
/// How many ended operations can still be polled.
const REMEMBERED_OPERATIONS: usize = 500;
/// The status of a pool with some broken machines. Only [`crate::Sandbox::edit`] sets or clears it.
const DEGRADED: &str = "RUNNING_WITH_ERROR";

/// A cluster, or one of its pools.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Target {
    pub location: Location,
    pub cluster: String,
    pub pool: Option<String>,
}

impl Target {
    /// Reads the start of a path below the project, and returns the rest too.
    pub(super) fn parse<'a>(path: &'a [&'a str]) -> Option<(Self, &'a [&'a str])> {
        let ["locations" | "zones", location, "clusters", cluster, rest @ ..] = path else { return None };
        let (pool, rest) = match rest {
            ["nodePools", pool, rest @ ..] => (Some((*pool).to_owned()), rest),
            _ => (None, rest),
        };
        Some((Self { location: Location::parse(location).ok()?, cluster: (*cluster).to_owned(), pool }, rest))
    }

    pub(super) fn with_pool(&self, pool: &str) -> Self {
        Self { pool: Some(pool.to_owned()), ..self.clone() }
    }

    pub(super) fn cluster_id(&self) -> String {
        self.location.cluster_id(&self.cluster)
    }

    /// The cluster's path as error messages spell it.
    fn cluster_path(&self) -> String {
        format!("projects/{PROJECT}/{}/clusters/{}", self.location.path(), self.cluster)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Container {
    clusters: BTreeMap<String, Cluster>,
    pub operations: Vec<Operation>,
}

impl Container {
    pub(super) fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values()
    }

    pub(super) fn cluster(&self, target: &Target) -> Result<&Cluster> {
        let cluster = self.clusters.get(&target.cluster_id());
        cluster.ok_or_else(|| Refusal::new(404, format!("Not found: {}.", target.cluster_path())))
    }

    pub(super) fn cluster_with_id(&self, id: &str) -> Option<&Cluster> {
        self.clusters.get(id)
    }

    /// The cluster, unless it is an Autopilot cluster, whose pools the API does not expose.
    pub(super) fn standard_cluster(&self, target: &Target) -> Result<&Cluster> {
        let cluster = self.cluster(target)?;
        refuse_if!(cluster.is_autopilot(), "Autopilot node pools cannot be accessed or modified.");
        Ok(cluster)
    }

    pub(super) fn pool(&self, target: &Target) -> Result<(&Cluster, &Pool)> {
        let cluster = self.standard_cluster(target)?;
        Ok((cluster, cluster.pool(target.pool.as_deref().unwrap_or_default())?))
    }

    pub(super) fn pool_mut(&mut self, cluster_id: &str, name: &str) -> Option<&mut Pool> {
        self.clusters.get_mut(cluster_id)?.pool_mut(name)
    }

    pub(super) fn create_cluster(&mut self, location: Location, settings: &Value, context: &Context) -> Result<Value> {
        let target = Target { location: location.clone(), cluster: settings.text("name").to_owned(), pool: None };
        if self.cluster(&target).is_ok() {
            return Err(Refusal::new(409, format!("Already exists: {}.", target.cluster_path())));
        }
        let cluster = Cluster::create(settings.clone(), location, &context.limits.google)?;
        combinations::new_cluster(settings, &cluster)?;
        let context = &context.failing(self.admit(&cluster, &context.limits.google)?);
        self.clusters.insert(target.cluster_id(), cluster);
        Ok(self.record(Operation::begin(OperationType::CreateCluster, target, context)))
    }

    pub(super) fn create_pool(&mut self, cluster: &Target, settings: &Value, context: &Context) -> Result<Value> {
        let name = settings.text("name");
        let target = cluster.with_pool(name);
        let mut cluster = self.standard_cluster(&target)?.clone();
        if cluster.pool(name).is_ok() {
            return Err(Refusal::new(409, format!("Already exists: {}/nodePools/{name}.", target.cluster_path())));
        }
        let pool = Pool::create(settings.clone(), &cluster, &context.limits.google)?;
        combinations::new_pool(settings, &pool, &cluster)?;
        refuse_if!(
            pool.is_windows() && cluster.pools.iter().all(Pool::is_windows),
            "WINDOWS_SAC and WINDOWS_LTSC image families require at least one other Linux node pool."
        );
        self.check_no_conflict(&target)?;
        cluster.pools.push(pool);
        let context = &context.failing(self.admit(&cluster, &context.limits.google)?);
        self.clusters.insert(target.cluster_id(), cluster);
        Ok(self.record(Operation::begin(OperationType::CreateNodePool, target, context)))
    }

    pub(super) fn update_cluster(
        &mut self,
        kind: OperationType,
        target: Target,
        context: &Context,
        change: impl FnOnce(&mut Cluster) -> Result<()>,
    ) -> Result<Value> {
        let before = self.cluster(&target)?;
        self.check_no_conflict(&target)?;
        let mut cluster = before.clone();
        change(&mut cluster)?;
        cluster.normalize()?;
        combinations::cluster(&before.settings, &cluster.settings)?;
        let zones = cluster.settings.at("locations");
        if zones != before.settings.at("locations") {
            for pool in &mut cluster.pools {
                pool.settings.put("locations", zones.clone());
                pool.follow_zones(&target.cluster);
            }
        }
        let context = &context.failing(self.admit(&cluster, &context.limits.google)?);
        Ok(self.start(kind, target, cluster, "RECONCILING", context))
    }

    pub(super) fn update_pool(
        &mut self,
        kind: OperationType,
        target: Target,
        context: &Context,
        change: impl FnOnce(&mut Pool, &Cluster) -> Result<()>,
    ) -> Result<Value> {
        let (cluster, pool) = self.pool(&target)?;
        self.check_no_conflict(&target)?;
        let mut pool = pool.clone();
        change(&mut pool, cluster)?;
        pool.normalize(cluster)?;
        pool.follow_zones(&target.cluster);
        let mut cluster = cluster.clone();
        if let Some(old) = cluster.pool_mut(pool.name()) {
            *old = pool;
        }
        let context = &context.failing(self.admit(&cluster, &context.limits.google)?);
        Ok(self.start(kind, target, cluster, "RECONCILING", context))
    }

    pub(super) fn delete(&mut self, target: Target, context: &Context) -> Result<Value> {
        let (kind, cluster) = match target.pool {
            Some(_) => (OperationType::DeleteNodePool, self.pool(&target)?.0),
            None => (OperationType::DeleteCluster, self.cluster(&target)?),
        };
        self.check_no_conflict(&target)?;
        Ok(self.start(kind, target, cluster.clone(), "STOPPING", context))
    }

    /// Starts a no-op repair or upgrade, like those that GKE starts by itself.
    pub(super) fn occupy(&mut self, target: Target, context: &Context) -> Result<Value> {
        let (kind, cluster) = match target.pool {
            Some(_) => (OperationType::UpgradeNodes, self.pool(&target)?.0),
            None => (OperationType::RepairCluster, self.cluster(&target)?),
        };
        Ok(self.start(kind, target, cluster.clone(), "RECONCILING", context))
    }

    /// Changes a cluster, a pool, or the `targetSize` of a pool's group in one zone, with no checks.
    pub(super) fn edit(&mut self, path: &[&str], change: &mut dyn FnMut(&mut Value)) -> Option<()> {
        match Target::parse(path)? {
            (target, []) => {
                let settings = self.settings_mut(&target)?;
                change(settings);
                settings.put("etag", uuids::random());
            }
            (target, ["instanceGroupManagers", zone]) => {
                let pool = self.pool_mut(&target.cluster_id(), target.pool.as_deref()?)?;
                let group = pool.groups.iter_mut().find(|group| group.zone == *zone)?;
                let mut view = compute::view(group);
                change(&mut view);
                group.size = view.number("targetSize");
            }
            _ => return None,
        }
        Some(())
    }

    /// Ends the operations that are due, and says whether there were any.
    pub(super) fn finish_due_operations(&mut self, context: &Context) -> bool {
        let mut ended = Vec::new();
        for operation in self.operations.iter_mut().filter(|operation| operation.is_running()) {
            if let Some(outcome) = context.outcome(&operation.progress) {
                let failure = operation::failure(&outcome).map(|(_, message)| message.to_owned());
                ended.push((operation.kind, operation.target.clone(), failure, operation.was_degraded));
                operation.ended = Some((Timestamp::now(), outcome));
            }
        }
        for (kind, target, failure, was_degraded) in &ended {
            self.finish(*kind, target, failure.as_deref(), *was_degraded);
            // A repair can outlast the operation that triggered it, and keeps the cluster `RECONCILING`.
            let is_repair = |other: &Operation| other.kind == OperationType::RepairCluster && other.is_running();
            if self.operations.iter().any(|other| is_repair(other) && other.progress.cluster == target.cluster_id())
                && let Some(settings) = self.settings_mut(target).filter(|_| target.pool.is_none() && failure.is_none())
            {
                settings.put("status", "RECONCILING");
            }
        }
        !ended.is_empty()
    }

    fn finish(
        &mut self,
        kind: OperationType,
        target: &Target,
        failure: Option<&str>,
        was_degraded: bool,
    ) -> Option<()> {
        let cluster = self.clusters.get_mut(&target.cluster_id())?;
        match (kind, failure) {
            (OperationType::DeleteCluster, None) => drop(self.clusters.remove(&target.cluster_id())),
            (OperationType::DeleteNodePool, None) => {
                cluster.pools.retain(|pool| Some(pool.name()) != target.pool.as_deref())
            }
            (OperationType::CreateCluster | OperationType::CreateNodePool, _) => {
                let status = if failure.is_some() { "ERROR" } else { "RUNNING" };
                if kind == OperationType::CreateCluster {
                    cluster.pools.iter_mut().for_each(|pool| pool.settings.put("status", status));
                }
                let settings = self.settings_mut(target)?;
                settings.put("status", status);
                settings.put("statusMessage", failure);
            }
            _ => {
                let settings = self.settings_mut(target)?;
                let status = if was_degraded || settings.text("status") == DEGRADED {
                    DEGRADED
                } else if settings.has("statusMessage") {
                    // An object whose creation failed stays in `ERROR`.
                    "ERROR"
                } else {
                    "RUNNING"
                };
                settings.put("status", status);
            }
        }
        Some(())
    }

    /// Refuses a conflicting operation. Operations on different pools may overlap, and one on the cluster runs alone.
    fn check_no_conflict(&self, target: &Target) -> Result<()> {
        let id = target.cluster_id();
        let running: Vec<_> =
            self.operations.iter().filter(|op| op.is_running() && op.progress.cluster == id).collect();
        let clashes = |other: &Target| other.pool.is_none() || target.pool.is_none() || other.pool == target.pool;
        if let Some(other) = running.iter().find(|other| clashes(&other.target)) {
            return Err(operation::busy(&other.name));
        }
        if running.len() >= CONCURRENT_OPERATIONS {
            let message =
                format!("Too many operations: cluster {} hits the concurrent operations quota.", target.cluster);
            return Err(Refusal::new(429, message));
        }
        Ok(())
    }

    fn start(
        &mut self,
        kind: OperationType,
        target: Target,
        changed: Cluster,
        status: &str,
        context: &Context,
    ) -> Value {
        let was_degraded = self.settings_mut(&target).is_some_and(|settings| settings.text("status") == DEGRADED);
        let mut operation = Operation::begin(kind, target, context);
        operation.was_degraded = was_degraded;
        if operation.progress.will_succeed() {
            self.clusters.insert(changed.id(), changed);
            if let Some(settings) = self.settings_mut(&operation.target) {
                settings.put("status", status);
            }
        }
        self.record(operation)
    }

    fn record(&mut self, operation: Operation) -> Value {
        if self.operations.len() >= REMEMBERED_OPERATIONS
            && let Some(oldest) = self.operations.iter().position(|operation| !operation.is_running())
        {
            self.operations.remove(oldest);
        }
        let mut view = operation.view();
        if operation.target.pool.is_some() {
            view.put("status", "PENDING");
        }
        self.operations.push(operation);
        view
    }

    fn settings_mut(&mut self, target: &Target) -> Option<&mut Value> {
        let cluster = self.clusters.get_mut(&target.cluster_id())?;
        Some(match &target.pool {
            Some(pool) => &mut cluster.pool_mut(pool)?.settings,
            None => &mut cluster.settings,
        })
    }
}

//! One cluster's pools, as rotations and forecasts reach them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use poolwright_cloud::{Error, Request, WriteAttempt};
use poolwright_cluster::{Access, Cluster};
use poolwright_forecast::AutoProvisioning;
use poolwright_model::{Action, Diagnostic, Job, Json, Plan, UpdateRequest, Value, Version, document};
use poolwright_pool::{
    AdjustError, Adjustment, BudgetHandling, Cloud, Condition, DeleteAttempt, Freshness, Kubernetes, MachineSize, Pool,
    PoolEdit, PoolFormat, PoolResource, PoolUpdate,
};
use serde_json::json;

use super::format::FORMAT;
use super::{change, requests, size};
use crate::added;
use crate::api::{Api, is_stale};
use crate::calls::no_longer_exists;
use crate::json::{items, name_of, pool_in};
use crate::name::{ClusterName, PoolName};

const RESPECTS_BUDGETS: &str = "respectPdbDuringNodePoolDeletion";
/// A key in a planned pool's document: whether its configuration names a patch release.
const IS_VERSION_PINNED: &str = "@isVersionPinned";

pub(crate) struct ClusterPools<'a> {
    pub api: &'a Api,
    pub cluster: &'a ClusterName,
    /// Whether to ask Compute for the pools' sizes. If false, they are unknown.
    pub reads_sizes: bool,
}

impl<'a> ClusterPools<'a> {
    pub(crate) fn new(api: &'a Api, cluster: &'a ClusterName) -> Self {
        Self { api, cluster, reads_sizes: true }
    }

    /// For the review of a plan. Rotating or deleting a pool needs the sizes, even with `ignore_node_count_changes`.
    pub(crate) fn for_plan(api: &'a Api, cluster: &'a ClusterName, resource: &PoolResource, plan: &Plan) -> Self {
        let needs_sizes = |edit: &PoolEdit| {
            let is_ignored = [&plan.planned, &edit.values].into_iter().any(size::ignores_size);
            edit.retires_pool() || edit.is_resumed || !is_ignored
        };
        let edits = if plan.action() == Action::Keep { Vec::new() } else { resource.edits(plan) };
        Self { api, cluster, reads_sizes: edits.is_empty() || edits.iter().any(needs_sizes) }
    }

    /// Brings a pool to its planned values, through a rotation if need be.
    pub(crate) async fn update(&self, name: &str, edit: UpdateRequest<'_>, job: &Job) -> Result<(), Diagnostic> {
        let UpdateRequest { planned, config, .. } = edit;
        let is_version_pinned = config.get("version").text().is_some_and(|version| version.matches('.').count() > 1);
        let patch = |pool: Json| {
            let before = pool["config"].clone();
            let mut patch = edit.patch(pool);
            requests::align(&mut patch);
            added::remove_stale_taints(&before, document::entry(&mut patch.body, "config"), planned.get("node_config"));
            document::set(&mut patch.body, IS_VERSION_PINNED, is_version_pinned);
            patch
        };
        let reads_sizes = self.reads_sizes && !size::ignores_size(planned);
        let may_rotate = reads_sizes || {
            let pools = Self { reads_sizes, ..*self }.pools(Freshness::Fresh, job).await?;
            let pool = FORMAT.view(&Vec::from_iter(pools.into_iter().map(|pool| pool.document)), name);
            pool.is_some_and(|pool| FORMAT.needs_rotation(pool, &patch))
        };
        let pool = self.cluster.pool(name);
        let in_place =
            || async { change::update(self.api, &pool, edit, reads_sizes, job).await.map_err(failed("update", name)) };
        if may_rotate {
            let update = PoolUpdate { name, planned, config, patch: &patch };
            self.api.manager.rotate(&Self::new(self.api, self.cluster), update, in_place(), job).await?;
        }
        in_place().await
    }

    pub(crate) async fn remove(&self, name: &str, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.api.manager.delete(&Self::new(self.api, self.cluster), name, prior, job).await
    }

    async fn recreate(&self, name: &PoolName, pool: Json, job: &Job) -> Result<(), Error> {
        let cluster = self.api.cluster(self.cluster, Freshness::Fresh, job).await?;
        let cluster = cluster.ok_or_else(|| no_longer_exists(self.cluster))?;
        if pool_in(&cluster, &name.name).is_some() {
            return Err(Error::OperationFailed("Someone else has made a pool of that name.".into()));
        }
        let other_version = other_patch(&pool, &cluster).filter(|_| pool[IS_VERSION_PINNED] != true);
        let mut request = requests::recreation(pool, items(&cluster["nodePools"]));
        let is_about_version =
            |error: &Error| error.has_status(400) && error.to_string().to_lowercase().contains("version");
        let started = match (change::start(self.api, name, request.clone(), job).await, other_version) {
            (Err(error), Some(version)) if is_about_version(&error) => {
                let detail = format!("GKE refused the version that it ran, so it was asked for {version}.\n\n{error}");
                document::set(&mut request, "version", version);
                let started = change::start(self.api, name, request, job).await?;
                job.warn(Diagnostic::warning(
                    format!("Pool {} was built with another patch release", name.name),
                    detail,
                ));
                started
            }
            (started, _) => started?,
        };
        self.api.wait_until_created(self.cluster, &name.path(), started, job).await
    }

    /// Reads the pool again. `None` if it is gone or a newer pool has its name, which must be checked because GKE's
    /// delete takes no ETag.
    async fn reread(&self, pool: &Pool, job: &Job) -> Result<Option<Json>, Error> {
        let live = self.api.pool(&self.cluster.pool(&pool.name), job).await?;
        Ok(live.filter(|live| {
            (FORMAT.may_be_same_pool)(&pool.document, live) && (FORMAT.condition)(live) != Condition::Creating
        }))
    }

    /// Sends the request that `call` builds from a fresh read of the pool, and waits for its end.
    async fn revise(&self, pool: &Pool, call: impl Fn(&Json) -> Option<Request>, job: &Job) -> Result<(), AdjustError> {
        let is_another = AtomicBool::new(false);
        let build = || async {
            let live = self.reread(pool, job).await?;
            is_another.store(live.is_none(), Ordering::Relaxed);
            Ok(live.as_ref().and_then(&call))
        };
        self.api.revise(self.cluster, build, job).await.map_err(|error| AdjustError::new(pool, &error))?;
        if is_another.into_inner() { Err(AdjustError::later_pool(pool)) } else { Ok(()) }
    }

    async fn set_marks(&self, pool: &Pool, marks: &[(&str, Option<String>)], job: &Job) -> Result<(), AdjustError> {
        let call = |live: &Json| {
            let mut config = live["config"].clone();
            marks.iter().for_each(|(key, value)| document::set(&mut config, &format!("labels.{key}"), value.clone()));
            let is_changed = config != live["config"];
            added::strip(&mut config, false);
            let body = json!({"labels": {"labels": config["labels"]}, "etag": live["etag"]});
            is_changed.then(|| Request::put(self.cluster.pool(&pool.name).path(), body))
        };
        if marks.is_empty() { Ok(()) } else { self.revise(pool, call, job).await }
    }

    async fn try_delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Error> {
        let path = self.cluster.pool(&pool.name).path();
        let look_again = |why: &str| DeleteAttempt::Busy { why: why.to_owned(), retry_after: None };
        let mut requests = vec![Request::delete(&path)];
        // By default, GKE ignores PodDisruptionBudgets when it deletes a pool.
        let mut drain = pool.document["nodeDrainConfig"].clone();
        if budgets == BudgetHandling::Honour && drain[RESPECTS_BUDGETS] != true {
            document::set(&mut drain, RESPECTS_BUDGETS, true);
            requests.push(Request::put(&path, json!({"nodeDrainConfig": drain})));
        }
        while let Some(request) = requests.pop() {
            if self.reread(pool, job).await?.is_none() {
                return Ok(look_again("the pool has changed"));
            }
            match self.api.try_run(self.cluster, request, job).await {
                Ok(WriteAttempt::Replied(_)) => {}
                Ok(WriteAttempt::Busy { error, retry_after }) => {
                    return Ok(DeleteAttempt::Busy { why: error.to_string(), retry_after });
                }
                Ok(WriteAttempt::Fault(error)) => return Ok(DeleteAttempt::Fault(failed("delete", &pool.name)(error))),
                Err(error) if error.is_not_found() => break,
                Err(error) if is_stale(&error) => return Ok(look_again(&error.to_string())),
                Err(error) if error.has_status(400) && !requests.is_empty() => {
                    return Ok(DeleteAttempt::CannotHonourBudgets(error.to_string()));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(DeleteAttempt::Deleted)
    }
}

/// A version of the same minor release that GKE is likely to offer: the control plane's, or else the bare minor
/// version, for which GKE picks the patch.
fn other_patch(pool: &Json, cluster: &Json) -> Option<String> {
    let minor = |version: &str| Version::parse(version).map(|_| Vec::from_iter(version.split('.').take(2)).join("."));
    let (running, control_plane) = (pool["version"].as_str()?, cluster["currentMasterVersion"].as_str()?);
    let is_other_patch = control_plane != running && minor(control_plane) == minor(running);
    if is_other_patch { Some(control_plane.to_owned()) } else { minor(running) }
}

pub(crate) fn failed(verb: &str, pool: &str) -> impl Fn(Error) -> Diagnostic + use<> {
    let summary = format!("Could not {verb} node pool {pool}");
    move |error| error.diagnostic(&summary)
}

#[async_trait]
impl Cloud for ClusterPools<'_> {
    fn format(&self) -> &'static PoolFormat {
        &FORMAT
    }

    fn cluster_id(&self) -> String {
        self.cluster.to_string()
    }

    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Pool>, Diagnostic> {
        let read = async {
            let Some(cluster) = self.api.cluster(self.cluster, freshness, job).await? else { return Ok(Vec::new()) };
            change::sized(self.api, items(&cluster["nodePools"]).iter().collect(), |_| self.reads_sizes, freshness, job)
                .await
        };
        let unread = |error: Error| error.diagnostic(format!("Could not read the pools of {}", self.cluster.name));
        Pool::read_all(&FORMAT, read.await.map_err(unread)?)
    }

    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic> {
        let name = self.cluster.pool(name_of(&pool));
        self.recreate(&name, pool, job).await.map_err(failed("create", &name.name))
    }

    async fn adjust(&self, pool: &Pool, adjustment: &Adjustment, job: &Job) -> Result<(), AdjustError> {
        let (set, removed): (Vec<_>, Vec<_>) = adjustment.marks.iter().cloned().partition(|(_, value)| value.is_some());
        match self.set_marks(pool, &set, job).await {
            Err(AdjustError { diagnostic, is_refusal: true }) if adjustment.autoscaler.is_some() => {
                log::warn!("Pool {} goes without a mark: {diagnostic}", pool.name);
            }
            marked => marked?,
        }
        if let Some(autoscaler) = adjustment.autoscaler {
            let path = format!("{}:setAutoscaling", self.cluster.pool(&pool.name).path());
            let body = json!({"autoscaling": size::autoscaling(&pool.document, autoscaler.bounds())});
            self.revise(pool, |_| Some(Request::post(&path, body.clone())), job).await?;
        }
        self.set_marks(pool, &removed, job).await
    }

    async fn delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Diagnostic> {
        self.try_delete(pool, budgets, job).await.map_err(failed("delete", &pool.name))
    }

    async fn kubernetes(&self, job: &Job) -> Result<Arc<dyn Kubernetes>, String> {
        let cluster =
            self.api.cluster(self.cluster, Freshness::Shared, job).await.map_err(|error| error.to_string())?;
        let cluster = cluster.ok_or("the cluster does not exist")?;
        let client = self.api.container.clone();
        let token = move || {
            let client = client.clone();
            async move { client.token().await.map(Option::unwrap_or_default).map_err(|error| error.to_string()) }
                .boxed()
        };
        Ok(Arc::new(Cluster::new(Access { token_source: Some(Arc::new(token)), ..access(&cluster)? })))
    }

    fn machine_size(&self, pool: &Json) -> Option<MachineSize> {
        self.api.machine_types.cached_size(self.cluster, pool)
    }

    async fn auto_provisioning(&self, job: &Job) -> Option<AutoProvisioning> {
        let cluster = self.api.cluster(self.cluster, Freshness::Shared, job).await.ok()??;
        crate::auto_provisioning::of(&cluster)
    }
}

/// How to reach the Kubernetes API. The DNS endpoint has a public certificate, and the IP endpoints need the cluster's
/// CA.
fn access(cluster: &Json) -> Result<Access, String> {
    let endpoint = cluster["endpoint"].as_str().ok_or("the cluster has no endpoint yet")?;
    let endpoints = &cluster["controlPlaneEndpointsConfig"];
    let (dns, addresses) = (&endpoints["dnsEndpointConfig"], &endpoints["ipEndpointsConfig"]);
    let is_guarded =
        addresses["enablePublicEndpoint"] != true || addresses["authorizedNetworksConfig"]["enabled"] == true;
    let name = dns["endpoint"]
        .as_str()
        .filter(|name| *name == endpoint || (is_guarded && dns["allowExternalTraffic"] == true));
    if let Some(name) = name {
        return Ok(Access { host: Some(format!("https://{name}")), ..Access::default() });
    }
    let encoded = cluster["masterAuth"]["clusterCaCertificate"].as_str().unwrap_or_default();
    let pem = BASE64_STANDARD.decode(encoded).ok().and_then(|pem| String::from_utf8(pem).ok());
    let pem = pem.filter(|pem| !pem.is_empty()).ok_or("GKE gave no certificate authority for the cluster")?;
    Ok(Access { host: Some(format!("https://{endpoint}")), ca_certificate: Some(pem), ..Access::default() })
}

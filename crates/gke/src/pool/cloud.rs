//! One cluster's pools, as rotations and forecasts reach them.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use poolwright_cloud::{Error, Request};
use poolwright_cluster::{Access, Cluster};
use poolwright_forecast::Drain;
use poolwright_model::{Diagnostic, Edit, Job, Json, Value, document};
use poolwright_pool::{Bounds, Cloud, Dialect, Freshness, Rotation, name_of};
use serde_json::json;

use super::dialect::{self, DIALECT};
use super::{change, requests};
use crate::added;
use crate::api::{Api, failure, items, pool_in};
use crate::calls::vanished;
use crate::name::ClusterName;

const RESPECTS_BUDGETS: &str = "respectPdbDuringNodePoolDeletion";

pub struct PoolsOf<'a> {
    pub api: &'a Api,
    pub cluster: &'a ClusterName,
}

impl PoolsOf<'_> {
    /// Brings a pool to its planned values, through a rotation if need be.
    pub async fn update(&self, name: &str, edit: Edit<'_>, job: &Job) -> Result<(), Diagnostic> {
        let patch = |pool: Json| {
            let config = pool["config"].clone();
            let mut patch = edit.patch(pool);
            requests::align(&mut patch);
            added::shed_taints(&config, document::entry(&mut patch.body, "config"), edit.planned.get("node_config"));
            patch
        };
        self.api.steward.rotate(self, Rotation { name, planned: edit.planned, patch: &patch }, job).await?;
        change::update(self.api, &self.cluster.pool(name), edit, job).await.map_err(failed("update", name))
    }

    pub async fn remove(&self, name: &str, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        self.api.steward.remove(self, name, prior, job).await
    }

    /// Left alone, GKE deletes a pool's pods without regard to their budgets.
    async fn ask_to_honour_budgets(&self, name: &str, job: &Job) -> Result<(), Error> {
        let name = self.cluster.pool(name);
        let pool = self.api.pool(&name, job).await?.filter(|pool| failure(pool).is_none());
        let Some(mut drain) = pool.map(|pool| pool["nodeDrainConfig"].clone()) else { return Ok(()) };
        if drain[RESPECTS_BUDGETS] == true {
            return Ok(());
        }
        document::set(&mut drain, RESPECTS_BUDGETS, true);
        self.api.run(self.cluster, Request::put(name.path(), json!({"nodeDrainConfig": drain})), job).await
    }
}

pub fn failed(verb: &str, pool: &str) -> impl Fn(Error) -> Diagnostic + use<> {
    let summary = format!("Could not {verb} node pool {pool}");
    move |error| error.diagnostic(&summary)
}

#[async_trait]
impl Cloud for PoolsOf<'_> {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn cluster_id(&self) -> String {
        self.cluster.to_string()
    }

    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Json>, Diagnostic> {
        let read = async {
            let Some(cluster) = self.api.cluster(self.cluster, freshness, job).await? else { return Ok(Vec::new()) };
            change::sized(self.api, items(&cluster["nodePools"]).iter().collect(), freshness, job).await
        };
        read.await.map_err(|error| error.diagnostic(format!("Could not read the pools of {}", self.cluster.name)))
    }

    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic> {
        let name = self.cluster.pool(name_of(&pool));
        let created = async {
            let cluster = self.api.cluster(self.cluster, Freshness::Fresh, job).await?;
            let cluster = cluster.ok_or_else(|| vanished(self.cluster))?;
            if pool_in(&cluster, &name.name).is_some() {
                return Err(Error::OperationFailed("A pool of that name exists already.".into()));
            }
            let started = change::start(self.api, &name, requests::recreation(pool, items(&cluster["nodePools"])), job);
            self.api.created(self.cluster, &name.path(), started.await?, job).await
        };
        created.await.map_err(failed("create", &name.name))
    }

    async fn set_bounds(&self, name: &str, bounds: Option<Bounds>, job: &Job) -> Result<(), Diagnostic> {
        let pool = self.cluster.pool(name);
        let set = async {
            let live = self.api.pool(&pool, job).await?.ok_or_else(|| vanished(&pool))?;
            let body = json!({"autoscaling": dialect::autoscaling(&live, bounds)});
            self.api.run(self.cluster, Request::post(format!("{}:setAutoscaling", pool.path()), body), job).await
        };
        set.await.map_err(failed("set the autoscaler of", name))
    }

    async fn delete(&self, name: &str, drain: Drain, job: &Job) -> Result<(), Diagnostic> {
        if drain == Drain::HonoursBudgets {
            match self.ask_to_honour_budgets(name, job).await {
                Err(error) if error.has_status(400) => job.warn(Diagnostic::warning(
                    format!("GKE deletes pool {name} without regard to disruption budgets"),
                    format!("It refused to be told otherwise: {error}"),
                )),
                outcome => outcome.map_err(failed("delete", name))?,
            }
        }
        self.api.delete(self.cluster, &self.cluster.pool(name).path(), job).await.map_err(failed("delete", name))
    }

    async fn kubernetes(&self, job: &Job) -> Result<Cluster, String> {
        let cluster =
            self.api.cluster(self.cluster, Freshness::Shared, job).await.map_err(|error| error.to_string())?;
        let cluster = cluster.ok_or("the cluster does not exist")?;
        let client = self.api.container.clone();
        let token = move || {
            let client = client.clone();
            async move { client.token().await.map(Option::unwrap_or_default).map_err(|error| error.to_string()) }
                .boxed()
        };
        Ok(Cluster::new(Access { token_source: Some(Arc::new(token)), ..access(&cluster)? }))
    }
}

/// Where the Kubernetes API is. The DNS name has a public certificate, and the addresses have the cluster's own.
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

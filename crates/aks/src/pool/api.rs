//! The calls on one cluster's pools.

use async_trait::async_trait;
use poolwright_cloud::Error;
use poolwright_cluster::Cluster;
use poolwright_forecast::Drain;
use poolwright_model::table::Patch;
use poolwright_model::{Diagnostic, Job, Json, Value};
use poolwright_pool::{Bounds, Cloud, Dialect, Freshness, Rotation, name_of};

use super::profile::{self, DIALECT};
use crate::arm::Address;
use crate::azure::Azure;
use crate::cluster::credentials;
use crate::id::ClusterId;

pub struct PoolApi<'a> {
    pub azure: &'a Azure,
    pub cluster: ClusterId,
}

pub enum CreateError {
    Exists,
    /// Nothing was created.
    Refused(Error),
    Unfinished(Error),
}

impl PoolApi<'_> {
    fn address(&self, name: &str) -> Address {
        Address::aks(self.cluster.pool(name).path())
    }

    /// One pool, read now.
    pub async fn read(&self, name: &str, job: &Job) -> Result<Json, Error> {
        self.azure.arm(job).await?.get(&self.address(name), job).await.map(profile::from_object)
    }

    pub async fn add(&self, pool: Json, job: &Job) -> Result<(), CreateError> {
        let arm = self.azure.arm(job).await.map_err(CreateError::Refused)?;
        let address = self.address(name_of(&pool));
        let _subnets = self.azure.reserve_subnets(&pool).await;
        let _writing = self.azure.writing(&self.cluster);
        let body = profile::to_object(profile::for_create(pool));
        let accepted =
            arm.create(&address, body, job).await.map_err(CreateError::Refused)?.ok_or(CreateError::Exists)?;
        arm.finish(&address, accepted, job).await.map_err(CreateError::Unfinished)
    }

    /// Rotates the pool if it has to, and sends what else differs. `planned` holds the pool's own arguments.
    pub async fn update(
        &self,
        name: &str,
        planned: &Value,
        patch: impl Fn(Json) -> Patch + Sync,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let patch = |pool| profile::followed_through(patch(pool), planned);
        self.azure.steward.rotate(self, Rotation { name, planned, patch: &patch }, job).await?;
        let edit = |pool| Some(patch(pool)).filter(Patch::needs_request).map(|patch| patch.body);
        self.modify(planned.get("name").as_str().unwrap_or(name), edit, job).await
    }

    async fn modify(
        &self,
        name: &str,
        edit: impl Fn(Json) -> Option<Json> + Sync,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let _writing = self.azure.writing(&self.cluster);
        let edit = |object| edit(profile::from_object(object)).map(profile::to_object);
        let modify = async { self.azure.arm(job).await?.modify(&self.address(name), edit, job).await };
        modify.await.map_err(|error| error.diagnostic(format!("Could not update node pool {name}")))
    }
}

#[async_trait]
impl Cloud for PoolApi<'_> {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn cluster_id(&self) -> String {
        self.cluster.key()
    }

    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Json>, Diagnostic> {
        let cluster = self.azure.cluster(&self.cluster, freshness, job).await?;
        Ok(cluster.map(|cluster| profile::in_cluster(&cluster)).unwrap_or_default())
    }

    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic> {
        let summary = format!("Could not create node pool {}", name_of(&pool));
        self.add(pool, job).await.map_err(|error| match error {
            CreateError::Exists => Diagnostic::error(summary, "Someone else has made a pool of that name."),
            CreateError::Refused(error) | CreateError::Unfinished(error) => error.diagnostic(summary),
        })
    }

    async fn set_bounds(&self, name: &str, bounds: Option<Bounds>, job: &Job) -> Result<(), Diagnostic> {
        let edit = |mut pool| {
            (profile::sizing(&pool).bounds != bounds).then(|| {
                profile::set_bounds(&mut pool, bounds);
                pool
            })
        };
        self.modify(name, edit, job).await
    }

    async fn delete(&self, name: &str, drain: Drain, job: &Job) -> Result<(), Diagnostic> {
        let _writing = self.azure.writing(&self.cluster);
        let address = self.address(name);
        let request = match drain {
            Drain::HonoursBudgets | Drain::HonoursAnnotations => address.delete(),
            Drain::IgnoresBudgets => address.delete().query("ignore-pod-disruption-budget", "true"),
        };
        let delete = async { self.azure.arm(job).await?.delete(&address, request, job).await };
        delete.await.map_err(|error| error.diagnostic(format!("Could not delete node pool {name}")))
    }

    async fn kubernetes(&self, job: &Job) -> Result<Cluster, String> {
        credentials::connect(self.azure, &self.cluster, job).await
    }
}

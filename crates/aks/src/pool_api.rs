//! The calls on one cluster's pools.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use poolwright_cloud::{Error, WriteAttempt};
use poolwright_model::table::Patch;
use poolwright_model::{Diagnostic, Job, Json, Value, document};
use poolwright_pool::{
    AdjustError, Adjustment, BudgetHandling, Cloud, DeleteAttempt, Freshness, Kubernetes, MachineSize, Pool,
    PoolFormat, PoolUpdate,
};

use crate::agent_pool::FORMAT;
use crate::agent_pool::profile::{self, name_of};
use crate::arm::{Address, is_gone};
use crate::azure::Azure;
use crate::id::ClusterId;
use crate::{credentials, retry};

pub(crate) struct PoolApi<'a> {
    pub azure: &'a Azure,
    pub cluster: ClusterId,
}

pub(crate) enum CreateError {
    Exists,
    /// Nothing was created, so nothing goes into the state.
    Refused(Error),
    Unfinished(Error),
}

impl PoolApi<'_> {
    fn address(&self, name: &str) -> Address {
        Address::aks(self.cluster.pool(name).path())
    }

    /// Reads one pool, bypassing the shared read of its cluster.
    pub(crate) async fn read(&self, name: &str, job: &Job) -> Result<Json, Error> {
        self.azure.connection.arm(job).await?.get(&self.address(name), job).await.map(profile::from_object)
    }

    /// Creates a resource's pool.
    pub(crate) async fn add(&self, pool: Json, job: &Job) -> Result<(), CreateError> {
        let arm = self.azure.connection.arm(job).await.map_err(CreateError::Refused)?;
        let name = name_of(&pool);
        match self.add_new(pool.clone(), job).await {
            // Never overwrite the pool of a deposed object, as this apply is about to delete it.
            Err(CreateError::Exists)
                if arm.may_overwrite() && self.azure.manager.name_held_by_deposed(self, name, job).await.is_none() =>
            {
                let _writing = self.azure.clusters.writing(&self.cluster);
                let body = profile::to_object(profile::for_create(pool.clone()));
                arm.overwrite(&self.address(name), body, job).await.map_err(CreateError::Refused)
            }
            outcome => outcome,
        }
    }

    async fn add_new(&self, pool: Json, job: &Job) -> Result<(), CreateError> {
        let arm = self.azure.connection.arm(job).await.map_err(CreateError::Refused)?;
        let address = self.address(name_of(&pool));
        let _subnets = self.azure.subnets.lock(arm, &pool, job).await;
        let _writing = self.azure.clusters.writing(&self.cluster);
        let body = profile::to_object(profile::for_create(pool));
        let accepted =
            arm.create_new(&address, body, job).await.map_err(CreateError::Refused)?.ok_or(CreateError::Exists)?;
        arm.finish(&address, accepted, job).await.map_err(CreateError::Unfinished)
    }

    /// Rotates the pool if needed, then sends the remaining changes. `planned` and `config` hold the pool's own
    /// arguments. With `is_retry`, a pool that has failed is written even if nothing differs.
    pub(crate) async fn update(
        &self,
        name: &str,
        [planned, config]: [&Value; 2],
        is_retry: bool,
        patch: impl Fn(Json) -> Patch + Sync,
        job: &Job,
    ) -> Result<(), Diagnostic> {
        let patch = |pool| profile::with_dependent_fields(patch(pool), planned);
        let new_name = planned.get("name").as_str().unwrap_or(name);
        let failed = |error: Error| error.diagnostic(format!("Could not update node pool {new_name}"));
        let resized = |mut pool: Json| {
            let wanted = patch(pool.clone()).body;
            document::set(&mut pool, "count", wanted["count"].clone());
            profile::set_bounds(&mut pool, profile::bounds(&wanted));
            Some(pool)
        };
        let resize = async { self.modify(new_name, resized, job).await.map_err(failed) };
        self.azure.manager.rotate(self, PoolUpdate { name, planned, config, patch: &patch }, resize, job).await?;
        let edit = |pool| {
            let is_due = is_retry && retry::has_failed(&pool);
            Some(patch(pool)).filter(|patch| is_due || patch.needs_request()).map(|patch| patch.body)
        };
        self.modify(new_name, edit, job).await.map_err(failed)
    }

    async fn modify(&self, name: &str, edit: impl Fn(Json) -> Option<Json> + Sync, job: &Job) -> Result<(), Error> {
        let _writing = self.azure.clusters.writing(&self.cluster);
        let edit = |object| edit(profile::from_object(object)).map(profile::to_object);
        self.azure.connection.arm(job).await?.modify(&self.address(name), edit, job).await
    }

    async fn try_delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Error> {
        let (arm, address) = (self.azure.connection.arm(job).await?, self.address(&pool.name));
        let mut request = match budgets {
            BudgetHandling::Honour => address.delete(),
            BudgetHandling::Ignore => address.delete().query("ignore-pod-disruption-budget", "true"),
        };
        match pool.document["eTag"].as_str() {
            Some(tag) => request = request.header("if-match", tag),
            None => match arm.find(&address, job).await?.map(profile::from_object) {
                None => return Ok(DeleteAttempt::Deleted),
                Some(live) if (FORMAT.may_be_same_pool)(&pool.document, &live) => {}
                Some(_) => return Ok(DeleteAttempt::Changed),
            },
        }
        let _writing = self.azure.clusters.writing(&self.cluster);
        Ok(match arm.try_write(&request, job).await {
            Ok(WriteAttempt::Replied(reply)) => {
                arm.finish_delete(&address, Some(reply), job).await.map(|()| DeleteAttempt::Deleted)?
            }
            Ok(WriteAttempt::Busy { error, retry_after }) => {
                DeleteAttempt::Busy { why: error.to_string(), retry_after }
            }
            Ok(WriteAttempt::Fault(error)) => DeleteAttempt::Fault(delete_failure(pool, &error)),
            Err(error) if error.has_status(412) => DeleteAttempt::Changed,
            Err(error) if is_gone(&error) => DeleteAttempt::Deleted,
            Err(error) => return Err(error),
        })
    }
}

fn delete_failure(pool: &Pool, error: &Error) -> Diagnostic {
    error.diagnostic(format!("Could not delete node pool {}", pool.name))
}

#[async_trait]
impl Cloud for PoolApi<'_> {
    fn format(&self) -> &'static PoolFormat {
        &FORMAT
    }

    fn cluster_id(&self) -> String {
        self.cluster.key()
    }

    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Pool>, Diagnostic> {
        let cluster = self.azure.clusters.get(&self.cluster, freshness, job).await?;
        Pool::read_all(&FORMAT, cluster.map(|cluster| profile::in_cluster(&cluster)).unwrap_or_default())
    }

    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic> {
        let summary = format!("Could not create node pool {}", name_of(&pool));
        self.add_new(pool, job).await.map_err(|error| match error {
            CreateError::Exists => Diagnostic::error(summary, "Someone else has made a pool of that name."),
            CreateError::Refused(error) | CreateError::Unfinished(error) => error.diagnostic(summary),
        })
    }

    async fn adjust(&self, pool: &Pool, adjustment: &Adjustment, job: &Job) -> Result<(), AdjustError> {
        let is_another = AtomicBool::new(false);
        let edit = |live: Json| {
            is_another.store(!(FORMAT.may_be_same_pool)(&pool.document, &live), Ordering::Relaxed);
            let mut adjusted = live.clone();
            if let Some(autoscaler) = adjustment.autoscaler.filter(|it| it.bounds() != profile::bounds(&live)) {
                profile::set_bounds(&mut adjusted, autoscaler.bounds());
            }
            adjustment.marks.iter().for_each(|(key, value)| (FORMAT.set_mark)(&mut adjusted, key, value.as_deref()));
            (adjusted != live && !is_another.load(Ordering::Relaxed)).then_some(adjusted)
        };
        self.modify(&pool.name, edit, job).await.map_err(|error| AdjustError::new(pool, &error))?;
        if is_another.into_inner() { Err(AdjustError::later_pool(pool)) } else { Ok(()) }
    }

    async fn delete(&self, pool: &Pool, budgets: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Diagnostic> {
        self.try_delete(pool, budgets, job).await.map_err(|error| delete_failure(pool, &error))
    }

    fn machine_size(&self, pool: &Json) -> Option<MachineSize> {
        self.azure.preflight.listed_size(&self.cluster, pool)
    }

    async fn kubernetes(&self, job: &Job) -> Result<Arc<dyn Kubernetes>, String> {
        Ok(Arc::new(credentials::connect(self.azure, &self.cluster, job).await?))
    }
}

//! `azurerm_kubernetes_cluster_node_pool`.

use std::sync::Arc;

use async_trait::async_trait;
use poolwright_cloud::create::{already_exists, unfinished};
use poolwright_model::{
    Action, CLUSTER_GRAFT, Diagnostic, Diagnostics, Finding, Import, Job, Json, Plan, Remote, Spec, Unfinished,
    UpdateRequest, Value, document,
};
use poolwright_pool::Freshness;
use serde_json::json;

use crate::agent_pool::profile::{self, name_of};
use crate::agent_pool::resources::POOL_RESOURCE;
use crate::azure::Azure;
use crate::id::{ClusterId, PoolId};
use crate::pool_api::{CreateError, PoolApi};
use crate::rules::POOL_MODES;
use crate::specs::POOL;
use crate::tables::pool::UPGRADE_CHANNEL;
use crate::values::{id_in, imported_id, text};
use crate::{agent_pool, cluster, retry};

pub(crate) struct Pools(pub Arc<Azure>);

impl Pools {
    fn api(&self, cluster: &ClusterId) -> PoolApi<'_> {
        PoolApi { azure: &self.0, cluster: cluster.clone() }
    }
}

fn with_ids(id: &PoolId, mut pool: Json) -> Json {
    document::set(&mut pool, "@id", id.to_string());
    document::set(&mut pool, "@clusterId", id.cluster.to_string());
    pool
}

#[async_trait]
impl Remote for Pools {
    fn spec(&self) -> &'static Spec {
        &POOL
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        imported_id::<PoolId>(import)
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let id: PoolId = id_in(state, "id")?;
        let Some(cluster) = self.0.clusters.get(&id.cluster, Freshness::Shared, job).await? else { return Ok(None) };
        let Some(mut pool) = agent_pool::view(&cluster, &id.name) else { return Ok(None) };
        let (unfinished_step, channel) =
            (retry::unfinished_step(state, [&pool]), &cluster["properties"]["autoUpgradeProfile"]["upgradeChannel"]);
        document::set(&mut pool, retry::UNFINISHED_FIELD, unfinished_step);
        document::set(&mut pool, CLUSTER_GRAFT, json!({UPGRADE_CHANNEL: channel}));
        Ok(Some(with_ids(&id, pool)))
    }

    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished> {
        let id = id_in::<ClusterId>(planned, "kubernetes_cluster_id")?.pool(&text(planned, "name"));
        let (api, subject) = (self.api(&id.cluster), format!("node pool {}", id.name));
        self.0.manager.note_created(&api, &id.name, planned);
        let error = match api.add(request.clone(), job).await {
            Ok(()) => match api.read(&id.name, job).await {
                Ok(pool) => return Ok(with_ids(&id, pool)),
                Err(error) => error,
            },
            Err(CreateError::Exists) => {
                let deposed = self.0.manager.name_held_by_deposed(&api, &id.name, job).await;
                return Err(deposed.unwrap_or_else(|| already_exists(&POOL, &subject, &id)).into());
            }
            Err(CreateError::Refused(error)) => return Err(unfinished(&subject, &error, None)),
            Err(CreateError::Unfinished(error)) => error,
        };
        let left = match api.read(&id.name, job).await {
            Err(error) if error.is_not_found() => None,
            read => Some(with_ids(&id, read.unwrap_or(request))),
        };
        Err(unfinished(&subject, &error, left))
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let id: PoolId = id_in(edit.prior, "id")?;
        let api = self.api(&id.cluster);
        let is_retry = retry::is_due(edit, "orchestrator_version");
        api.update(&id.name, [edit.planned, edit.config], is_retry, |pool| edit.patch(with_ids(&id, pool)), job)
            .await?;
        let pool = api.read(&id.name, job).await;
        Ok(with_ids(&id, pool.map_err(|error| error.diagnostic(format!("Could not read node pool {}", id.name)))?))
    }

    fn note_failed_update(&self, state: &mut Value) {
        retry::note_failure(state);
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let id: PoolId = id_in(prior, "id")?;
        self.0.manager.delete(&self.api(&id.cluster), &id.name, prior, job).await
    }

    async fn delete_deposed(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let id: PoolId = id_in(prior, "id")?;
        self.0.manager.delete_deposed(&self.api(&id.cluster), &id.name, prior, job).await
    }

    async fn cluster(&self, values: &Value, job: &Job) -> Option<Value> {
        let read = async {
            let id: ClusterId = id_in(values, "kubernetes_cluster_id").ok()?;
            let object = self.0.clusters.get(&id, Freshness::Shared, job).await.ok()??;
            let modes =
                profile::entries(&object).iter().map(|pool| (name_of(pool).to_owned(), Value::from(&pool["mode"])));
            let mut values = cluster::values(&id, &object);
            values.set(POOL_MODES, Value::object(modes));
            Some(values)
        };
        Some(read.await.into())
    }

    async fn preflight(&self, plan: &Plan, job: &Job) -> Vec<Finding> {
        self.0.preflight.check_pool(plan, &self.0.manager, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let Ok(id) = id_in::<PoolId>(&plan.prior, "id") else { return Diagnostics::new() };
        let mut diagnostics = self.0.manager.review(&POOL_RESOURCE, &self.api(&id.cluster), plan, job).await;
        diagnostics.extend(retry::plan_retry(&format!("node pool {}", id.name), plan));
        if plan.action() == Action::Keep
            && let Some(cluster) = self.0.clusters.last_read(&id.cluster)
        {
            let pool = profile::entries(&cluster).iter().find(|pool| name_of(pool) == id.name);
            diagnostics.extend(pool.and_then(|pool| {
                retry::failed_state_warning(&format!("Node pool {}", id.name), pool, "az aks nodepool update")
            }));
        }
        diagnostics
    }
}

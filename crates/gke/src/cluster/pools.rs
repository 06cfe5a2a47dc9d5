//! The pools that a cluster resource manages: its inline pools and its default pool.

use poolwright_cloud::Error;
use poolwright_model::{Edit, Job, Json, Value};

use super::{CLOUD, POOL_REMOVAL};
use crate::api::{Age, Api, items, pool_in};
use crate::calls::vanished;
use crate::name::{ClusterName, PoolName};
use crate::pool::{change, requests};
use crate::tables::{DEFAULT_POOL, INLINE_POOL};

/// One pool's values before and after. Null stands for no pool.
pub struct PoolEdit {
    /// `None` until a new pool's name is generated.
    pub name: Option<String>,
    pub prior: Value,
    pub planned: Value,
}

impl PoolEdit {
    pub fn edit(&self) -> Edit<'_> {
        Edit { spec: &INLINE_POOL, prior: &self.prior, planned: &self.planned }
    }
}

/// What happens to each pool: additions first and removals last, so that pods have somewhere to go.
pub fn edits(prior: &Value, planned: &Value) -> Vec<PoolEdit> {
    let name_of = |pool: &Value| pool.get("name").text().map(str::to_owned);
    let (before, after) = (prior.get("node_pool").items(), planned.get("node_pool").items());
    let drops_default = planned.get("remove_default_node_pool").is_true();
    let mut edits = Vec::new();
    for pool in after.iter().filter(|pool| !pool.is_unknown()) {
        let held = before.iter().find(|held| name_of(held) == name_of(pool));
        if !(drops_default && name_of(pool).as_deref() == Some(DEFAULT_POOL)) {
            edits.push(PoolEdit { name: name_of(pool), prior: held.cloned().into(), planned: pool.clone() });
        }
    }

    let default_pool = |cluster: &Value| {
        Value::object([
            ("node_config", cluster.get("node_config").clone()),
            ("version", cluster.get("node_version").clone()),
        ])
    };
    let name = Some(DEFAULT_POOL.to_owned());
    if !drops_default {
        edits.push(PoolEdit { name, prior: default_pool(prior), planned: default_pool(planned) });
    } else if !prior.get("remove_default_node_pool").is_true()
        || prior.get("unfinished_step").as_str() == Some(POOL_REMOVAL)
    {
        edits.push(PoolEdit { name, prior: default_pool(prior), planned: Value::Null });
    }

    // Pools that the state merely listed were never ours to remove.
    if prior.get("node_pool_source").as_str() != Some(CLOUD) && !planned.get("node_pool").is_unknown() {
        let gone = before.iter().filter(|held| !after.iter().any(|pool| name_of(pool) == name_of(held)));
        edits.extend(gone.map(|held| PoolEdit { name: name_of(held), prior: held.clone(), planned: Value::Null }));
    }
    edits.retain(|edit| edit.prior != edit.planned);
    edits.sort_by_key(|edit| (!edit.prior.is_null(), edit.planned.is_null()));
    edits
}

/// Returns the names that were generated, in the order of their blocks.
pub async fn apply(api: &Api, cluster: &ClusterName, edit: Edit<'_>, job: &Job) -> Result<Vec<String>, Error> {
    let mut generated = Vec::new();
    for pool in edits(edit.prior, edit.planned) {
        let live = api.cluster(cluster, Age::Fresh, job).await?.ok_or_else(|| vanished(cluster))?;
        let Some(name) = pool.name.as_deref().map(|name| cluster.pool(name)) else {
            generated.push(add(api, cluster, &pool, &live, job).await?.name);
            continue;
        };
        match (pool_in(&live, &name.name), pool.prior.is_null(), pool.planned.is_null()) {
            (None, true, _) => drop(add(api, cluster, &pool, &live, job).await?),
            (Some(_), true, _) => {
                return Err(Error::OperationFailed(format!(
                    "The cluster already has a pool called {}, which this resource does not manage. Delete that pool, \
                     choose another name, or import the cluster again.",
                    name.name
                )));
            }
            (None, false, true) => {}
            (Some(_), false, true) => api.delete(cluster, &name.path(), job).await?,
            (None, false, false) if name.name == DEFAULT_POOL => job.warn(super::no_default_pool(&cluster.name)),
            (_, false, false) => change::update(api, &name, pool.edit(), job).await?,
        }
    }
    Ok(generated)
}

async fn add(api: &Api, cluster: &ClusterName, pool: &PoolEdit, live: &Json, job: &Job) -> Result<PoolName, Error> {
    let gpus_are_tainted = requests::gpus_are_tainted(items(&live["nodePools"]));
    let request = requests::creation(INLINE_POOL.request(&pool.planned), gpus_are_tainted);
    let name = cluster.pool(request["name"].as_str().unwrap_or_default());
    let started = change::start(api, &name, request, job).await?;
    let created = api.created(cluster, &name.path(), started, job).await;
    // A block cannot be tainted, so a pool that failed would otherwise stand in the way of the next apply.
    if let Err(Error::OperationFailed(_)) = created {
        api.delete(cluster, &name.path(), job).await.ok();
    }
    created.map(|()| name)
}

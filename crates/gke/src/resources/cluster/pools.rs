//! The pools that a cluster resource manages: its inline pools and its default pool.

use poolwright_cloud::Error;
use poolwright_model::{Diagnostic, Job, Json, UpdateRequest, Value};
use poolwright_pool::{Cloud, Freshness};

use super::state::{INLINE, POOL_REMOVAL};
use crate::api::Api;
use crate::json::{failure, name_of};
use crate::name::{ClusterName, DEFAULT_POOL};
use crate::pool::{ClusterPools, FORMAT, change, failed, requests, size};
use crate::tables::INLINE_POOL;

/// One pool's values before and after. Null stands for no pool.
pub(super) struct ManagedPoolChange {
    /// `None` until a new pool's name is generated.
    pub name: Option<String>,
    pub prior: Value,
    pub planned: Value,
}

impl ManagedPoolChange {
    /// `cluster` is the cluster's configuration.
    pub(super) fn edit<'a>(&'a self, cluster: &'a Value) -> UpdateRequest<'a> {
        let mut blocks = cluster.get("node_pool").items().iter();
        let config = blocks.find(|block| block.get("name").as_str() == self.name.as_deref()).unwrap_or(&Value::Null);
        UpdateRequest { spec: &INLINE_POOL, prior: &self.prior, planned: &self.planned, config }
    }
}

/// What happens to each pool: additions first and removals last, so that pods have somewhere to go.
pub(super) fn changes(prior: &Value, planned: &Value) -> Vec<ManagedPoolChange> {
    let name_in = |pool: &Value| pool.get("name").text().map(str::to_owned);
    let (before, after) = (prior.get("node_pool").items(), planned.get("node_pool").items());
    let drops_default = planned.get("remove_default_node_pool").is_true();
    let is_declared = planned.get("node_pool_source").as_str() == Some(INLINE);
    let mut changes = Vec::new();
    for pool in after.iter().filter(|_| is_declared) {
        let old = before.iter().find(|old| name_in(old) == name_in(pool));
        if !(drops_default && name_in(pool).as_deref() == Some(DEFAULT_POOL)) {
            changes.push(ManagedPoolChange { name: name_in(pool), prior: old.cloned().into(), planned: pool.clone() });
        }
    }

    let default_pool = |cluster: &Value| {
        let listed =
            cluster.get("node_pool").items().iter().find(|pool| name_in(pool).as_deref() == Some(DEFAULT_POOL));
        let status = listed.filter(|_| !is_declared).map(|pool| pool.get("rotation_status").clone());
        Value::object([
            ("node_config", cluster.get("node_config").clone()),
            ("version", cluster.get("node_version").clone()),
            ("rotation_status", status.into()),
        ])
    };
    let name = Some(DEFAULT_POOL.to_owned());
    if !drops_default {
        changes.push(ManagedPoolChange { name, prior: default_pool(prior), planned: default_pool(planned) });
    } else if !prior.get("remove_default_node_pool").is_true()
        || prior.get("unfinished_step").as_str() == Some(POOL_REMOVAL)
    {
        changes.push(ManagedPoolChange { name, prior: default_pool(prior), planned: Value::Null });
    }

    // An import and upstream's state list every pool, so only our own record proves that one was declared inline.
    if prior.get("node_pool_source").as_str() == Some(INLINE) && is_declared {
        let gone = before.iter().filter(|old| !after.iter().any(|pool| name_in(pool) == name_in(old)));
        changes.extend(gone.map(|old| ManagedPoolChange {
            name: name_in(old),
            prior: old.clone(),
            planned: Value::Null,
        }));
    }
    changes.retain(|change| change.prior != change.planned);
    changes.sort_by_key(|change| (!change.prior.is_null(), change.planned.is_null()));
    changes
}

/// Creates, updates and deletes the managed pools. Returns the generated names, in the order of their blocks.
pub(super) async fn apply(
    api: &Api,
    cluster: &ClusterName,
    edit: UpdateRequest<'_>,
    job: &Job,
) -> Result<Vec<String>, Diagnostic> {
    let mut generated = Vec::new();
    for pool in changes(edit.prior, edit.planned) {
        let reads_sizes = ![edit.planned, &pool.planned].into_iter().any(size::ignores_size);
        let cloud = ClusterPools { api, cluster, reads_sizes };
        let live: Vec<Json> = cloud.pools(Freshness::Fresh, job).await?.into_iter().map(|pool| pool.document).collect();
        let Some(name) = pool.name.as_deref() else {
            generated.push(add(api, cluster, &pool, &live, job).await?);
            continue;
        };
        match (FORMAT.view(&live, name), pool.prior.is_null(), pool.planned.is_null()) {
            (None, true, _) => drop(add(api, cluster, &pool, &live, job).await?),
            // An earlier apply may have added this pool, and then failed or been killed before it could record it.
            (Some(found), true, _)
                if failure(&found).is_none() && !pool.edit(edit.config).patch(found.clone()).needs_request() =>
            {
                job.warn(Diagnostic::warning(
                    format!("Pool {name} was there already"),
                    "It is exactly as its `node_pool` block describes it, so the cluster resource now manages it.",
                ));
            }
            (Some(_), true, _) => {
                return Err(Diagnostic::error(
                    format!("Cluster {} already has a pool called {name}", cluster.name),
                    "This resource does not manage it. Delete that pool, choose another name, or import the cluster \
                     again.",
                ));
            }
            (_, false, true) => cloud.remove(name, &pool.prior, job).await?,
            (None, false, false) if name == DEFAULT_POOL => job.warn(no_default_pool(&cluster.name)),
            (_, false, false) => cloud.update(name, pool.edit(edit.config), job).await?,
        }
    }
    Ok(generated)
}

async fn add(
    api: &Api,
    cluster: &ClusterName,
    pool: &ManagedPoolChange,
    live: &[Json],
    job: &Job,
) -> Result<String, Diagnostic> {
    let request = requests::creation(INLINE_POOL.request(&pool.planned), requests::gpus_are_tainted(live));
    let name = cluster.pool(name_of(&request));
    let failed = failed("create", &name.name);
    let started = change::start(api, &name, request, job).await.map_err(&failed)?;
    let created = api.wait_until_created(cluster, &name.path(), started, job).await;
    // The engine cannot taint one block, so delete a pool that failed, or the next apply would find its name taken.
    if let Err(Error::OperationFailed(_)) = created {
        api.delete(cluster, &name.path(), job).await.ok();
    }
    created.map(|()| name.name).map_err(failed)
}

fn no_default_pool(cluster: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("Cluster {cluster} has no default pool to change"),
        "`node_config` and `node_version` concern only the pool called default-pool. Their new values are recorded, \
         and nothing is sent. Set them on the pool that you mean.",
    )
}

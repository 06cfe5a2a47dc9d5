//! Creating and updating one pool, whichever resource declares it.

use poolwright_cloud::{Error, Request};
use poolwright_model::{Job, Json, UpdateRequest, Value};
use poolwright_pool::Freshness;
use serde_json::json;

use super::{requests, size};
use crate::added;
use crate::api::{Api, Started};
use crate::calls::{no_longer_exists, send_all};
use crate::json::{items, name_of};
use crate::name::PoolName;

/// Reads a pool afresh. `values` decide whether its size is read, and supply the size if it is not.
pub(crate) async fn read(api: &Api, name: &PoolName, values: &Value, job: &Job) -> Result<Option<Json>, Error> {
    let Some(pool) = api.pool(name, job).await? else { return Ok(None) };
    let mut pool = sized(api, vec![&pool], |_| !size::ignores_size(values), Freshness::Fresh, job).await?.pop();
    pool.iter_mut().for_each(|pool| size::fill_unread_size(pool, values));
    Ok(pool)
}

/// Adds the sizes to these pools. Compute is asked only about those whose name passes `is_sized`.
pub(crate) async fn sized(
    api: &Api,
    pools: Vec<&Json>,
    is_sized: impl Fn(&str) -> bool,
    freshness: Freshness,
    job: &Job,
) -> Result<Vec<Json>, Error> {
    let asked = Vec::from_iter(pools.iter().copied().filter(|pool| is_sized(name_of(pool))));
    let groups = api.groups(&asked, freshness, job).await?;
    Ok(pools.into_iter().map(|pool| size::with_size(pool, &groups)).collect())
}

/// Starts to create a pool that is known not to exist.
pub(crate) async fn start(api: &Api, name: &PoolName, pool: Json, job: &Job) -> Result<Started, Error> {
    let request = Request::post(format!("{}/nodePools", name.cluster.path()), json!({"nodePool": pool}));
    api.start(&name.cluster, request, job, || async { Ok(api.pool(name, job).await?.is_some()) }).await
}

/// Makes the changes that the API can make in place.
pub(crate) async fn update(
    api: &Api,
    name: &PoolName,
    edit: UpdateRequest<'_>,
    reads_size: bool,
    job: &Job,
) -> Result<(), Error> {
    let is_resized = edit.prior.get("node_count") != edit.planned.get("node_count");
    let mut stored = edit.prior.clone();
    stored.set("ignore_node_count_changes", !reads_size);
    let current = || async {
        let pool = if is_resized { read(api, name, &stored, job).await? } else { api.pool(name, job).await? };
        pool.ok_or_else(|| no_longer_exists(name))
    };
    let first = tokio::sync::OnceCell::new();
    send_all(api, &name.cluster, job, || async {
        let live = current().await?;
        let patch = edit.patch(live.clone());
        let (before, wanted) = first.get_or_init(|| async { (live.clone(), patch.body.clone()) }).await;
        // GKE never adds the GPU taint to an existing pool, so if the pool lacks it, it has to be sent.
        let is_tainted = items(&live["config"]["taints"]).iter().any(|taint| taint["key"] == added::GPU);
        let cluster = match is_tainted && added::has_gpus(&live["config"]) {
            true => api.cluster(&name.cluster, Freshness::Shared, job).await?,
            false => None,
        };
        let gpus_are_tainted = cluster.is_some_and(|cluster| requests::gpus_are_tainted(items(&cluster["nodePools"])));
        let repair = requests::taint_repair(name, before, &live, wanted);
        Ok(repair.into_iter().chain(requests::calls(name, &live, patch, gpus_are_tainted)).collect())
    })
    .await
}

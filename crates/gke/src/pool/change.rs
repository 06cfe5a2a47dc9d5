//! Creating and updating one pool, whichever resource declares it.

use poolwright_cloud::{Error, Request};
use poolwright_model::{Edit, Job, Json};
use poolwright_pool::Freshness;
use serde_json::json;

use super::requests;
use crate::added;
use crate::api::{Api, Started, items};
use crate::calls::{send_all, vanished};
use crate::name::PoolName;

/// The pool's document, as it is now.
pub async fn read(api: &Api, name: &PoolName, job: &Job) -> Result<Option<Json>, Error> {
    let Some(pool) = api.pool(name, job).await? else { return Ok(None) };
    Ok(sized(api, vec![&pool], Freshness::Fresh, job).await?.pop())
}

/// The documents of some of the API's pools.
pub async fn sized(api: &Api, pools: Vec<&Json>, freshness: Freshness, job: &Job) -> Result<Vec<Json>, Error> {
    let groups = api.groups(&pools, freshness, job).await?;
    Ok(pools.into_iter().map(|pool| requests::view(pool, &groups)).collect())
}

/// Asks for a pool that is known not to exist.
pub async fn start(api: &Api, name: &PoolName, pool: Json, job: &Job) -> Result<Started, Error> {
    let request = Request::post(format!("{}/nodePools", name.cluster.path()), json!({"nodePool": pool}));
    api.start(&name.cluster, request, job, || async { Ok(api.pool(name, job).await?.is_some()) }).await
}

/// Makes the changes that the API can make in place.
pub async fn update(api: &Api, name: &PoolName, edit: Edit<'_>, job: &Job) -> Result<(), Error> {
    let is_resized = edit.prior.get("node_count") != edit.planned.get("node_count");
    let current = || async {
        let pool = if is_resized { read(api, name, job).await? } else { api.pool(name, job).await? };
        pool.ok_or_else(|| vanished(name))
    };
    let first = tokio::sync::OnceCell::new();
    send_all(api, &name.cluster, job, || async {
        let live = current().await?;
        let patch = edit.patch(live.clone());
        let (before, wanted) = first.get_or_init(|| async { (live.clone(), patch.body.clone()) }).await;
        // GKE never adds its taint to a pool that exists, so one that the pool lacks has to be sent.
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

//! `google_container_node_pool`.

use async_trait::async_trait;
use poolwright_cloud::Error;
use poolwright_cloud::create::{already_exists, unfinished};
use poolwright_model::table::Change;
use poolwright_model::{
    Action, Diagnostic, Diagnostics, Finding, Import, Job, Json, Path, Plan, Remote, Spec, Unfinished, Update,
    UpdateRequest, Value, document,
};
use poolwright_pool::Freshness;

use super::common::{self, mark_groups_unknown};
use crate::api::Api;
use crate::calls::no_longer_exists;
use crate::cluster_view::plain_view;
use crate::connection::Connection;
use crate::json::{items, pool_in};
use crate::name::{ClusterName, PoolName};
use crate::pool::{ClusterPools, FORMAT, POOL_RESOURCE, change, failed, requests, size};
use crate::settings::Settings;
use crate::tables::{CLUSTER, POOL};

pub(crate) struct NodePoolRemote(pub Connection);

/// The cluster of a pool that exists, or of one that is planned.
fn cluster_of(values: &Value, settings: &Settings) -> Result<ClusterName, Diagnostic> {
    if values.get("id").text().is_some() {
        return Ok(common::from_id(values, PoolName::parse)?.cluster);
    }
    let cluster = values.get("cluster").text();
    let cluster =
        cluster.ok_or_else(|| Diagnostic::error("The pool has no cluster", "Set `cluster` to its name or id."))?;
    ClusterName::parse(cluster).map_or_else(|| common::cluster_named(cluster, values, settings), Ok)
}

fn with_id(mut pool: Json, name: &PoolName) -> Json {
    let ClusterName { project, location, name: cluster } = &name.cluster;
    for (key, value) in
        [("@id", &name.to_string()), ("@project", project), ("@location", location), ("@cluster", cluster)]
    {
        document::set(&mut pool, key, value.as_str());
    }
    pool
}

/// Takes the pool from a read of its cluster, which the other pools of the cluster can share.
async fn read(
    api: &Api,
    name: &PoolName,
    state: &Value,
    freshness: Freshness,
    job: &Job,
) -> Result<Option<Json>, Error> {
    let Some(cluster) = api.cluster(&name.cluster, freshness, job).await? else { return Ok(None) };
    let involved =
        items(&cluster["nodePools"]).iter().filter(|pool| pool["name"] == *name.name || FORMAT.is_temporary(pool));
    let pools = change::sized(api, involved.collect(), |_| !size::ignores_size(state), freshness, job).await?;
    Ok(FORMAT.view(&pools, &name.name))
}

/// Plans a replacement if `cluster` becomes the id of a cluster with the same name in another project or location. The
/// row takes a name and an id for equal, so it cannot see that.
fn replace_if_moved(plan: &mut Plan) {
    let (before, after) = (plan.prior.get("cluster").clone(), plan.config.get("cluster").clone());
    let current = plan.prior.get("id").as_str().and_then(PoolName::parse).map(|pool| pool.cluster);
    if let (Some(current), Some(wanted)) = (current, after.as_str().and_then(ClusterName::parse))
        && current != wanted
        && *plan.planned.get("cluster") == before
        && before != after
        && let Some(arg) = POOL.args.iter().find(|arg| arg.name == "cluster")
    {
        plan.planned.set(arg.name, after.clone());
        let (path, anchor, field) = (Path::root(arg.name), Path::root(arg.name), arg.path.to_owned());
        let (update, when, via, lost) = (Update::Replace, None, None, Vec::new());
        plan.patch.changes.push(Change { arg, path, anchor, update, when, field, via, before, after, lost });
    }
}

#[async_trait]
impl Remote for NodePoolRemote {
    fn spec(&self) -> &'static Spec {
        &POOL
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        let project = self.0.api()?.settings.project.as_deref();
        common::import_state(&POOL, import, |id| PoolName::parse_import(id, project))
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(state, PoolName::parse)?);
        let pool = match read(api, &name, state, Freshness::Shared, job).await {
            // The pool may have been created after the shared read.
            Ok(None) => read(api, &name, state, Freshness::Fresh, job).await,
            outcome => outcome,
        };
        let mut pool = pool.map_err(failed("read", &name.name))?;
        pool.iter_mut().for_each(|pool| size::fill_unread_size(pool, state));
        Ok(pool.map(|pool| with_id(pool, &name)))
    }

    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished> {
        let api = self.0.api()?;
        let cluster = cluster_of(planned, &api.settings)?;
        let unread = |error: Error| error.diagnostic(format!("Could not create a node pool in {}", cluster.name));
        let live = api.cluster(&cluster, Freshness::Fresh, job).await.map_err(unread)?.ok_or_else(|| {
            let cure = "Check the pool's `cluster`, `location` and `project`. A cluster's `id` gives all three.";
            Diagnostic::error(format!("There is no cluster {cluster}"), cure).at(Path::root("cluster"))
        })?;
        let request = requests::creation(request, requests::gpus_are_tainted(items(&live["nodePools"])));
        let name = cluster.pool(request["name"].as_str().unwrap_or_default());
        let (pools, subject) = (ClusterPools::new(api, &cluster), format!("node pool {}", name.name));
        if pool_in(&live, &name.name).is_some() {
            let deposed = api.manager.name_held_by_deposed(&pools, &name.name, job).await;
            return Err(deposed.unwrap_or_else(|| already_exists(&POOL, &subject, &name)).into());
        }

        api.manager.note_created(&pools, &name.name, planned);
        let started = change::start(api, &name, request.clone(), job).await;
        let started = started.map_err(|error| error.diagnostic(format!("Could not create {subject}")))?;
        let created = api.wait_until_created(&cluster, &name.path(), started, job).await;
        let (error, left) = match (created, change::read(api, &name, planned, job).await) {
            (Ok(()), Ok(Some(pool))) => return Ok(with_id(pool, &name)),
            (created, Ok(left)) => (created.err().unwrap_or_else(|| no_longer_exists(&name)), left),
            (created, Err(unread)) => (created.err().unwrap_or(unread), Some(request)),
        };
        Err(unfinished(&subject, &error, left.map(|pool| with_id(pool, &name))))
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(edit.prior, PoolName::parse)?);
        ClusterPools::new(api, &name.cluster).update(&name.name, edit, job).await?;
        let pool = change::read(api, &name, edit.planned, job)
            .await
            .and_then(|pool| pool.ok_or_else(|| no_longer_exists(&name)));
        Ok(with_id(pool.map_err(failed("read", &name.name))?, &name))
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(prior, PoolName::parse)?);
        if !common::may_delete(prior, &api.settings)? {
            return Ok(());
        }
        ClusterPools::new(api, &name.cluster).remove(&name.name, prior, job).await
    }

    async fn delete_deposed(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(prior, PoolName::parse)?);
        if !common::may_delete(prior, &api.settings)? {
            return Ok(());
        }
        api.manager.delete_deposed(&ClusterPools::new(api, &name.cluster), &name.name, prior, job).await
    }

    async fn cluster(&self, values: &Value, job: &Job) -> Option<Value> {
        let read = async {
            let name = cluster_of(values, self.0.settings_to_locate(values)?).ok()?;
            let live = self.0.api().ok()?.cluster(&name, Freshness::Shared, job).await.ok()??;
            Some(CLUSTER.read_all(&plain_view(&live, &name), &Value::Null))
        };
        Some(read.await.into())
    }

    async fn preflight(&self, plan: &Plan, job: &Job) -> Vec<Finding> {
        let Some(checks) = self.0.for_preflight() else { return Vec::new() };
        let values = if matches!(plan.action(), Action::Update(_)) { &plan.prior } else { &plan.config };
        // A cluster's id gives its project and location, even while the pool's own are not known.
        let by_id = values.get("cluster").text().and_then(ClusterName::parse);
        let name = by_id.or_else(|| cluster_of(values, self.0.settings_to_locate(values)?).ok());
        checks.check_pool(name, plan, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let settings = self.0.settings(&["deletion_policy"]);
        common::plan_defaults(plan, settings);
        replace_if_moved(plan);
        // Expressions in configurations treat `taint` as a list, so plan an empty list and not null.
        if plan.action() != Action::Keep
            && let Some(taints @ Value::Null) = plan.planned.at_mut("node_config.taint")
        {
            *taints = Value::List(Vec::new());
        }
        let refusal = settings.and_then(|settings| common::may_delete(&plan.prior, settings).err());
        let mut diagnostics = Diagnostics::from_iter(common::warn_of_refusal(plan, refusal));
        if let (Ok(api), Ok(name)) = (self.0.api(), common::from_id(&plan.prior, PoolName::parse))
            && common::reaches_the_api(plan, &api.settings)
        {
            let cloud = ClusterPools::for_plan(api, &name.cluster, &POOL_RESOURCE, plan);
            diagnostics.extend(api.manager.review(&POOL_RESOURCE, &cloud, plan, job).await);
        }
        if !matches!(plan.action(), Action::Keep | Action::Create | Action::Destroy) {
            let is_resumed = plan.prior.get("rotation_status").text().is_some();
            mark_groups_unknown(&mut plan.planned, &Path::default(), &plan.expected, is_resumed);
        }
        diagnostics
    }
}

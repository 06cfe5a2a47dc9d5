//! `google_container_cluster`.

mod labels;
mod pools;
mod requests;
mod review;
mod state;
mod telemetry;
mod view;

use async_trait::async_trait;
use poolwright_cloud::create::{already_exists, not_ready, unfinished};
use poolwright_cloud::{Error, Request};
use poolwright_model::{
    Action, Diagnostic, Diagnostics, Finding, Import, Job, Json, Plan, Remote, Spec, Unfinished, UpdateRequest, Value,
    document,
};
use poolwright_pool::Freshness;
use serde_json::json;

use self::state::{FAILED_CREATION, INLINE, POOL_REMOVAL};
use crate::api::{Api, Started};
use crate::calls::{no_longer_exists, send_all};
use crate::cluster_view::plain_view;
use crate::connection::Connection;
use crate::json::{failure, items, name_of, pool_in};
use crate::name::{ClusterName, DEFAULT_POOL};
use crate::pool::size::{fill_unread_size, ignores_size};
use crate::pool::{FORMAT, change};
use crate::resources::common;
use crate::settings::Settings;
use crate::tables::CLUSTER;

pub(crate) struct ClusterRemote(pub Connection);

async fn read(
    api: &Api,
    name: &ClusterName,
    state: &Value,
    freshness: Freshness,
    job: &Job,
) -> Result<Option<Json>, Error> {
    // A fresh read is only asked for at the end of a create or an update, so it also waits until the cluster is idle.
    let live = match freshness {
        Freshness::Fresh => api.cluster_when_idle(name, job).await?,
        Freshness::Shared => api.cluster(name, freshness, job).await?,
    };
    let Some(live) = live else { return Ok(None) };
    let listed = view::listed_pools(&live, state);
    let involved =
        items(&live["nodePools"]).iter().filter(|pool| listed.contains(&name_of(pool)) || FORMAT.is_temporary(pool));
    let in_state = |name: &str| {
        let mut bodies = state.get("node_pool").items().iter();
        bodies.find(|pool| pool.get("name").as_str() == Some(name)).unwrap_or(&Value::Null)
    };
    let is_sized = |name: &str| ![state, in_state(name)].into_iter().any(ignores_size);
    let mut pools = change::sized(api, involved.collect(), is_sized, freshness, job).await?;
    for pool in &mut pools {
        fill_unread_size(pool, in_state(name_of(pool)));
    }
    Ok(Some(view::view(&live, name, &pools, state, &api.settings)))
}

/// Sends the changes to the cluster itself, not to its pools. `is_due` selects them by their API field.
async fn reconfigure(
    api: &Api,
    name: &ClusterName,
    edit: UpdateRequest<'_>,
    is_due: fn(&str) -> bool,
    job: &Job,
) -> Result<(), Error> {
    send_all(api, name, job, || async {
        let live = api.cluster(name, Freshness::Fresh, job).await?.ok_or_else(|| no_longer_exists(name))?;
        let live = plain_view(&live, name);
        let mut patch = edit.patch(live.clone());
        patch.changes.retain(|change| is_due(&change.field));
        let labels = labels::wanted(&live, edit.prior, edit.planned);
        let labels = labels.map(|labels| requests::set_labels(name, &live, labels));
        Ok(requests::calls(name, &live, patch, edit.planned).into_iter().chain(labels).collect())
    })
    .await
}

/// Gives the inline pools whose names are unknown the names that were generated for them.
fn with_names(planned: &Value, mut names: impl Iterator<Item = String>) -> Value {
    let mut planned = planned.clone();
    if let Some(Value::List(pools)) = planned.at_mut("node_pool") {
        for pool in pools.iter_mut().filter(|pool| pool.get("name").text().is_none()) {
            pool.set("name", names.next());
        }
    }
    planned
}

fn may_delete(state: &Value, settings: &Settings) -> Result<bool, Diagnostic> {
    let is_deleted = common::may_delete(state, settings)?;
    // A cluster that never came up holds no workloads. It is tainted, so no apply could turn `deletion_protection` off.
    let never_ran = state.get("unfinished_step").as_str() == Some(FAILED_CREATION);
    if is_deleted && !never_ran && state.get("deletion_protection").as_bool() != Some(false) {
        return Err(Diagnostic::error(
            format!(
                "deletion_protection forbids destroying cluster {}",
                state.get("name").as_str().unwrap_or_default()
            ),
            "Set `deletion_protection = false` and apply that first.",
        ));
    }
    Ok(is_deleted)
}

/// A create that GKE has accepted.
struct Creation<'a> {
    api: &'a Api,
    name: &'a ClusterName,
    planned: &'a Value,
    job: &'a Job,
}

impl Creation<'_> {
    async fn finish(&self, started: Started, ran: &mut bool) -> Result<Json, Error> {
        let Self { api, name, planned, job } = *self;
        api.wait_until_created(name, &name.path(), started, job).await?;
        *ran = true;
        let mut default_pool = None;
        if planned.get("remove_default_node_pool").is_true() {
            default_pool = change::read(api, &name.pool(DEFAULT_POOL), planned, job).await?;
            api.delete(name, &name.pool(DEFAULT_POOL).path(), job).await?;
        }
        let edit = UpdateRequest { spec: &CLUSTER, prior: &Value::Null, planned, config: planned };
        reconfigure(api, name, edit, |field| requests::AFTER_CREATION.iter().any(|late| field.starts_with(late)), job)
            .await?;
        let mut cluster =
            read(api, name, planned, Freshness::Fresh, job).await?.ok_or_else(|| no_longer_exists(name))?;

        // The default pool is gone, but the state must match the blocks that configured it, so use the earlier read.
        if let Some(pool) = default_pool {
            document::set(&mut cluster, "nodeConfig", pool["config"].clone());
            if planned.get("node_pool_source").as_str() == Some(INLINE) {
                let pools = [items(&cluster["nodePools"]), &[pool]].concat();
                document::set(&mut cluster, "nodePools", pools);
            }
        }
        Ok(cluster)
    }

    /// The error and the state to record after a failed create. `ran` tells whether the cluster came up.
    async fn partial_state(&self, error: Error, ran: bool, request: &Json) -> Unfinished {
        let Self { api, name, planned, job } = *self;
        let live = api.cluster(name, Freshness::Fresh, job).await.unwrap_or_else(|_| Some(request.clone().into()));
        let left = live.map(|live| {
            let mut left = view::view(&live, name, items(&live["nodePools"]), planned, &api.settings);
            let keeps_default = !planned.get("remove_default_node_pool").is_true();
            let step = match failure(&live) {
                Some(_) if !ran => Some(FAILED_CREATION),
                _ if keeps_default || (ran && pool_in(&live, DEFAULT_POOL).is_none()) => None,
                _ => Some(POOL_REMOVAL),
            };
            document::set(&mut left, "@unfinished", step);
            left
        });
        let subject = format!("cluster {}", name.name);
        match left {
            Some(left) if ran => not_ready(&subject, &error, left),
            left => unfinished(&subject, &error, left),
        }
    }
}

#[async_trait]
impl Remote for ClusterRemote {
    fn spec(&self) -> &'static Spec {
        &CLUSTER
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        let project = self.0.api()?.settings.project.as_deref();
        common::import_state(&CLUSTER, import, |id| ClusterName::parse_import(id, project))
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let name = common::from_id(state, ClusterName::parse)?;
        let cluster = read(self.0.api()?, &name, state, Freshness::Shared, job).await;
        cluster.map_err(|error| error.diagnostic(format!("Could not read cluster {}", name.name)))
    }

    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished> {
        let api = self.0.api()?;
        let name = common::cluster_named(planned.get("name").as_str().unwrap_or_default(), planned, &api.settings)?;
        api.preflight.forget_cluster(&name.to_string());
        let failed = |error: Error| error.diagnostic(format!("Could not create cluster {}", name.name));
        let exists = || async { Ok(api.cluster(&name, Freshness::Fresh, job).await?.is_some()) };
        if exists().await.map_err(failed)? {
            return Err(already_exists(&CLUSTER, &format!("cluster {}", name.name), &name).into());
        }

        let cluster = telemetry::services_as_components(requests::creation(request, &name, planned));
        let declared = items(&cluster["nodePools"]).iter().zip(planned.get("node_pool").items());
        let generated = declared.filter(|(_, block)| block.get("name").text().is_none());
        let planned = &with_names(planned, generated.filter_map(|(pool, _)| Some(pool["name"].as_str()?.into())));
        let request = Request::post(format!("{}/clusters", name.location_path()), json!({"cluster": cluster}));
        let started = api.start(&name, request, job, exists).await.map_err(failed)?;

        let (creation, mut ran) = (Creation { api, name: &name, planned, job }, false);
        match creation.finish(started, &mut ran).await {
            Ok(finished) => Ok(finished),
            Err(error) => Err(creation.partial_state(error, ran, &cluster).await),
        }
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(edit.prior, ClusterName::parse)?);
        let failed = |error: Error| error.diagnostic(format!("Could not update cluster {}", name.name));
        let is_clusters = |field: &str| !["nodePools", "nodeConfig"].iter().any(|pool| field.starts_with(pool));
        reconfigure(api, &name, edit, is_clusters, job).await.map_err(failed)?;
        let planned = with_names(edit.planned, pools::apply(api, &name, edit, job).await?.into_iter());
        let cluster = read(api, &name, &planned, Freshness::Fresh, job).await;
        cluster.and_then(|cluster| cluster.ok_or_else(|| no_longer_exists(&name))).map_err(failed)
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(prior, ClusterName::parse)?);
        if !may_delete(prior, &api.settings)? {
            return Ok(());
        }
        let deleted = api.delete(&name, &name.path(), job).await;
        deleted.map_err(|error| error.diagnostic(format!("Could not delete cluster {}", name.name)))
    }

    async fn preflight(&self, plan: &Plan, job: &Job) -> Vec<Finding> {
        let name = match plan.action() {
            Action::Update(_) => common::from_id(&plan.prior, ClusterName::parse).ok(),
            _ => self.0.settings_to_locate(&plan.config).and_then(|settings| {
                // Preflight needs only the project and the location, so a placeholder serves for an unknown name.
                common::cluster_named(plan.config.get("name").text().unwrap_or("?"), &plan.config, settings).ok()
            }),
        };
        let Some((checks, name)) = self.0.for_preflight().zip(name) else { return Vec::new() };
        checks.check_cluster(&name, plan, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let settings = self.0.settings(&["deletion_policy"]);
        common::plan_defaults(plan, settings);
        labels::plan(plan, self.0.settings(&["default_labels"]));
        let refusal = settings.and_then(|settings| may_delete(&plan.prior, settings).err());
        let mut diagnostics = Diagnostics::from_iter(common::warn_of_refusal(plan, refusal));
        if let (Ok(api), Ok(name)) = (self.0.api(), common::from_id(&plan.prior, ClusterName::parse))
            && common::reaches_the_api(plan, &api.settings)
        {
            diagnostics.extend(review::pools(api, &name, plan, job).await);
        }
        if plan.action() != Action::Destroy {
            diagnostics.extend(review::default_pool_removal(plan));
            diagnostics.extend(review::ineffective_limits(plan));
            diagnostics.extend(review::record_pool_source(plan));
        }
        diagnostics
    }
}

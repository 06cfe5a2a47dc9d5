//! `azurerm_kubernetes_cluster`: the cluster's own object, its default pool, its credentials and its maintenance
//! windows.

mod maintenance;
mod requests;
mod view;

use std::sync::Arc;

use async_trait::async_trait;
use poolwright_cloud::Error;
use poolwright_cloud::create::{already_exists, unfinished};
use poolwright_model::table::Patch;
use poolwright_model::{
    Action, Diagnostic, Diagnostics, Finding, Import, Job, Json, Plan, Remote, Spec, Unfinished, UpdateRequest, Value,
    document,
};
use poolwright_pool::{Cloud, Freshness};
use serde_json::json;

pub(crate) use self::view::values;
use self::view::with_default_pool;
use crate::agent_pool::profile::make_default;
use crate::agent_pool::resources::{DEFAULT_POOL, POOL_BLOCKS, declaring_resource, default_pool};
use crate::arm::{Address, Arm, state};
use crate::azure::Azure;
use crate::id::{ClusterId, GroupId};
use crate::pool_api::PoolApi;
use crate::specs::CLUSTER;
use crate::tables::maintenance::WINDOWS;
use crate::values::{id_in, imported_id, only_arguments, text};
use crate::{credentials, retry};

pub(crate) struct Clusters(pub Arc<Azure>);

impl Clusters {
    fn pools(&self, id: &ClusterId) -> PoolApi<'_> {
        PoolApi { azure: &self.0, cluster: id.clone() }
    }

    /// `values` says which pool is the default one, and whether to read the maintenance windows.
    async fn read(&self, id: &ClusterId, values: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let Some(cluster) = self.0.clusters.get(id, Freshness::Shared, job).await? else { return Ok(None) };
        let failed = |error: Error| error.diagnostic(format!("Could not read cluster {}", id.name));
        let arm = self.0.connection.arm(job).await.map_err(failed)?;
        let is_import = default_pool(values).is_null();
        let credentials = async {
            match credentials::graft(arm, id, &cluster, job).await {
                // A cluster that never came up has no credentials, but must still be readable so that it can be
                // replaced.
                Err(error) if state(&cluster) != "Succeeded" && [400, 404].iter().any(|s| error.has_status(*s)) => {
                    Ok(Json::Null)
                }
                credentials => credentials,
            }
        };
        let windows = async {
            if is_import || maintenance::is_configured(values) {
                maintenance::graft(arm, id, job).await
            } else {
                Ok(Json::Null)
            }
        };
        let (credentials, windows) = tokio::try_join!(credentials, windows).map_err(failed)?;
        let mut document = with_default_pool(id, &cluster, values);
        document::set(&mut document, "@credentials", credentials);
        document::set(&mut document, "@maintenance", windows);
        Ok(Some(document))
    }

    async fn read_written(&self, id: &ClusterId, planned: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let gone =
            || Diagnostic::error(format!("Cluster {} is gone", id.name), "Someone deleted it during this apply.");
        self.read(id, planned, job).await?.ok_or_else(gone)
    }

    /// Applies the changes to the cluster's own object, which leaves out the default pool and the maintenance windows.
    async fn update_object(&self, arm: &Arm, id: &ClusterId, edit: UpdateRequest<'_>, job: &Job) -> Result<(), Error> {
        let _writing = self.0.clusters.writing(id);
        let address = Address::aks(id.path());
        let is_changed = |name: &str| edit.prior.get(name) != edit.planned.get(name);

        let principal = edit.planned.get("service_principal").block();
        let resets_principal = is_changed("service_principal") && !principal.is_null();
        if resets_principal {
            let body = json!({"clientId": text(principal, "client_id"), "secret": text(principal, "client_secret")});
            arm.send(&address, address.child("resetServicePrincipalProfile").request(http::Method::POST, body), job)
                .await?;
        }

        let changes_key = is_changed("key_management_service");
        let vault = if changes_key { requests::private_vault_id(arm, id, edit.planned, job).await? } else { None };
        let is_own = |name: &str| {
            let is_elsewhere = name == retry::UNFINISHED_STEP
                || POOL_BLOCKS.contains(&name)
                || WINDOWS.iter().any(|window| window.name == name);
            !(is_elsewhere || (resets_principal && name == "service_principal"))
        };
        // An upgrade goes last and alone: it may depend on the new support plan or override.
        for is_upgrade in [false, true] {
            let keeps = |name: &str| is_own(name) && (name == "kubernetes_version") == is_upgrade;
            let [prior, planned] = [edit.prior, edit.planned].map(|values| only_arguments(values, keeps));
            let is_retry = is_upgrade && retry::is_due(edit, "kubernetes_version");
            let revise = |live| {
                let is_due = is_retry && retry::has_failed(&live);
                let patch = CLUSTER.patch(&prior, &planned, view::grafted(id, live));
                let Patch { mut body, changes } = Some(patch).filter(|patch| is_due || patch.needs_request())?;
                if changes_key && !is_upgrade {
                    requests::set_vault_id(&mut body, vault.as_deref());
                }
                Some(requests::for_update(body, &changes))
            };
            if prior != planned || is_retry {
                arm.modify(&address, revise, job).await?;
            }
        }
        Ok(())
    }

    async fn update_default_pool(&self, id: &ClusterId, edit: UpdateRequest<'_>, job: &Job) -> Result<(), Diagnostic> {
        let [prior, planned] =
            [edit.prior, edit.planned].map(|values| only_arguments(values, |name| POOL_BLOCKS.contains(&name)));
        let is_retry = retry::is_due(edit, "default_node_pool.orchestrator_version");
        if prior == planned && !is_retry {
            return Ok(());
        }
        let (api, pool) = (self.pools(id), default_pool(&planned));
        if let Some(name) = default_pool(&prior).get("name").text() {
            let patch = |pool| {
                let Patch { mut body, changes } = CLUSTER.patch(&prior, &planned, json!({DEFAULT_POOL: pool}));
                Patch { body: document::take(&mut body, DEFAULT_POOL), changes }
            };
            return api.update(name, [pool, default_pool(edit.config)], is_retry, patch, job).await;
        }
        let name = text(pool, "name");
        if api.pools(Freshness::Fresh, job).await?.iter().any(|pool| pool.name == name) {
            return Ok(());
        }
        let mut pool = document::take(&mut CLUSTER.request(&planned), DEFAULT_POOL);
        // A deleted pool reads back as zero values. They are not settings, so do not send them.
        if let Json::Object(fields) = &mut pool {
            fields.retain(|_, value| *value != 0);
        }
        make_default(&mut pool);
        api.create(pool, job).await
    }
}

#[async_trait]
impl Remote for Clusters {
    fn spec(&self) -> &'static Spec {
        &CLUSTER
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        imported_id::<ClusterId>(import)
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        self.read(&id_in(state, "id")?, state, job).await
    }

    async fn create(&self, planned: &Value, request: Json, job: &Job) -> Result<Json, Unfinished> {
        let subject = format!("cluster {}", text(planned, "name"));
        let refused = |error: Error| unfinished(&subject, &error, None);
        let arm = self.0.connection.arm(job).await.map_err(refused)?;
        let group = GroupId {
            subscription: arm.subscription().await.map_err(refused)?,
            name: text(planned, "resource_group_name"),
        };
        let id = ClusterId { group, name: text(planned, "name") };
        let address = Address::aks(id.path());
        let mut body = requests::for_create(request, planned);
        requests::set_vault_id(
            &mut body,
            requests::private_vault_id(arm, &id, planned, job).await.map_err(refused)?.as_deref(),
        );

        let writing = self.0.clusters.writing(&id);
        let accepted = arm.create(&address, body.clone(), job).await.map_err(refused)?;
        let accepted = accepted.ok_or_else(|| already_exists(&CLUSTER, &subject, &id))?;
        let finish = async {
            arm.finish(&address, accepted, job).await?;
            maintenance::update(
                arm,
                &id,
                UpdateRequest { spec: &CLUSTER, prior: &Value::Null, planned, config: planned },
                job,
            )
            .await
        };
        let outcome = finish.await;
        drop(writing);
        let as_sent = || Some(with_default_pool(&id, &body, planned));
        match (outcome, self.read(&id, planned, job).await) {
            (Ok(()), Ok(Some(document))) => Ok(document),
            (Err(error), left) => Err(unfinished(&subject, &error, left.unwrap_or_else(|_| as_sent()))),
            (Ok(()), unread) => {
                let why =
                    unread.err().map_or_else(|| "Azure does not show it yet.".to_owned(), |failure| failure.detail);
                let diagnostic = Diagnostic::warning(format!("The {subject} was created, but could not be read"), why);
                Err(Unfinished { diagnostic, left: as_sent() })
            }
        }
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let id: ClusterId = id_in(edit.prior, "id")?;
        let failed = |error: Error| error.diagnostic(format!("Could not update cluster {}", id.name));
        let arm = self.0.connection.arm(job).await.map_err(failed)?;
        self.update_object(arm, &id, edit, job).await.map_err(failed)?;
        maintenance::update(arm, &id, edit, job).await.map_err(failed)?;
        self.update_default_pool(&id, edit, job).await?;
        self.read_written(&id, edit.planned, job).await
    }

    fn note_failed_update(&self, state: &mut Value) {
        retry::note_failure(state);
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let id: ClusterId = id_in(prior, "id")?;
        let (_writing, address) = (self.0.clusters.writing(&id), Address::aks(id.path()));
        let delete = async { self.0.connection.arm(job).await?.delete(&address, address.delete(), job).await };
        delete.await.map_err(|error| error.diagnostic(format!("Could not delete cluster {}", id.name)))
    }

    async fn preflight(&self, plan: &Plan, job: &Job) -> Vec<Finding> {
        self.0.preflight.check_cluster(plan, &self.0.manager, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let Ok(id) = id_in::<ClusterId>(&plan.prior, "id") else { return Diagnostics::new() };
        if matches!(plan.action(), Action::Update(_)) && default_pool(&plan.prior).get("name").is_empty() {
            return vec![Diagnostic::warning(
                format!("The default pool of cluster {} is gone", id.name),
                "The apply creates the pool that the configuration names. If the cluster has one of that name, that \
                 pool takes its place unchanged, and the next plan shows how it differs.",
            )];
        }
        let mut diagnostics = self.0.manager.review(declaring_resource(plan), &self.pools(&id), plan, job).await;
        diagnostics.extend(retry::plan_retry(&format!("cluster {}", id.name), plan));
        let cluster = self.0.clusters.last_read(&id).filter(|_| plan.action() == Action::Keep);
        diagnostics.extend(cluster.and_then(|cluster| {
            retry::failed_state_warning(&format!("Cluster {}", id.name), &cluster, "az aks update")
        }));
        diagnostics
    }
}

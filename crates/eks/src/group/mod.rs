//! `aws_eks_node_group`.

mod cloud;
mod ownership;
mod preflight;
mod requests;
mod review;
mod scaling;
mod template;
mod update;
mod view;

use std::sync::Arc;

use async_trait::async_trait;
use poolwright_cloud::create::{already_exists, unfinished};
use poolwright_model::{
    Diagnostic, Diagnostics, Finding, Import, Job, Json, Path, Plan, Private, Remote, Spec, Stored, Unfinished,
    UpdateRequest, Value, document,
};
use poolwright_pool::Freshness;
use serde_json::json;

use self::cloud::ClusterGroups;
use self::ownership::own_groups;
use self::update::Updater;
use crate::api::{Api, failed, health_report, status};
use crate::connection::Connection;
use crate::family::CLUSTER;
use crate::format::FORMAT;
use crate::id::{Arn, ClusterId, GroupId, generated_name, parse_import};
use crate::table::NODE_GROUP;
use crate::tags;

pub(crate) struct Groups(pub Arc<Connection>);

impl Groups {
    /// The API and the id of the group in a state or an import. Fails if the provider is signed in to another account:
    /// no request names the account, so the group would read as deleted, or be confused with one of the same name.
    async fn api_and_id(&self, state: &Value, job: &Job) -> Result<(&Api, GroupId), Diagnostic> {
        let (api, id) = (self.0.api()?, GroupId::of(state)?);
        let home = state.get("account_id").text().or(state.get("arn").text().and_then(Arn::parse).map(|it| it.account));
        let signed_in = api.session.account(&id.cluster.region, job).await.map_err(failed("read", &id))?;
        match home.zip(signed_in) {
            Some((home, signed_in)) if home != signed_in => Err(Diagnostic::error(
                format!("Node group {id} is in another account"),
                format!(
                    "It is in {home:?}, and the provider has signed in to {signed_in:?}. Use credentials for the \
                     group's account. To leave the group behind instead, remove it from the state with `state rm`."
                ),
            )),
            _ => Ok((api, id)),
        }
    }
}

fn no_region() -> Diagnostic {
    let cure = "Set `region` here or in the provider block, or set AWS_REGION. If a profile is to give it, check that \
                the profile exists.";
    Diagnostic::error("No region is set", cure).at(Path::root("region"))
}

/// The refusal to create a group whose name is in use.
async fn name_taken(api: &Api, id: &GroupId, job: &Job) -> Diagnostic {
    let deposed = api.manager.name_held_by_deposed(&ClusterGroups { api, cluster: &id.cluster }, &id.name, job).await;
    deposed.unwrap_or_else(|| {
        let import = format!("{id}@{}", id.cluster.region);
        let mut refusal = already_exists(&NODE_GROUP, &format!("node group {}", id.name), &import);
        refusal.detail = format!(
            "If this apply was to replace that very group, `create_before_destroy` needs `node_group_name_prefix` in \
             place of a fixed name. Otherwise, the following applies.\n\n{}",
            refusal.detail
        );
        refusal
    })
}

#[async_trait]
impl Remote for Groups {
    fn spec(&self) -> &'static Spec {
        &NODE_GROUP
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        match import {
            Import::Identity(identity) => Ok(identity.clone()),
            Import::Id(id) => parse_import(id).ok_or_else(|| {
                let cure = format!("Write {}.", NODE_GROUP.import_ids.join(" or "));
                Diagnostic::error(format!("{id:?} is not the id of a node group"), cure)
            }),
        }
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let (api, mut state) = (self.0.api()?, state.clone());
        if state.get("region").is_empty() {
            state.set("region", api.session.region().await.ok_or_else(no_region)?);
        }
        let (_, id) = self.api_and_id(&state, job).await?;
        let groups = api.with_temporary_groups(&id, Freshness::Shared, job).await.map_err(failed("read", &id))?;
        let Some(mut group) = FORMAT.view(&groups, &id.name) else { return Ok(None) };
        template::keep_alias(api, &id, &mut group, &state, job).await;
        Ok(Some(view::grafted(group, &id, &state, self.0.tags())))
    }

    async fn create(&self, planned: &Value, mut group: Json, job: &Job) -> Result<Json, Unfinished> {
        let (api, cluster) = (self.0.api()?, ClusterId::of(planned).ok_or_else(no_region)?);
        let generate = || generated_name(planned.get("node_group_name_prefix").text());
        let id = cluster.group(&planned.get("node_group_name").text().map_or_else(generate, str::to_owned));
        if api.group(&id, Freshness::Fresh, job).await.map_err(failed("create", &id))?.is_some() {
            return Err(name_taken(api, &id, job).await.into());
        }
        let tags = tags::configured(&group);
        document::set(&mut group, "tags", json!(tags));
        (FORMAT.set_name)(&mut group, &id.name);

        api.manager.note_created(&ClusterGroups { api, cluster: &cluster }, &id.name, planned);
        match api.start_create(&id, &requests::create_request(&group), job).await {
            Err(error) if error.has_status(409) => return Err(name_taken(api, &id, job).await.into()),
            started => started.map_err(failed("create", &id))?,
        }
        let view = |group| view::grafted(group, &id, planned, self.0.tags());
        match api.wait_until_created(&id, job).await {
            Ok(group) => {
                if status(&group) == "DEGRADED" {
                    job.warn(Diagnostic::warning(
                        format!("Node group {} is not healthy", id.name),
                        health_report(&group),
                    ));
                }
                Ok(view(group))
            }
            Err(error) => {
                let left = api.group(&id, Freshness::Shared, job).await.unwrap_or(Some(group));
                Err(unfinished(&format!("node group {}", id.name), &error, left.map(view)))
            }
        }
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let ((api, id), tags) = (self.api_and_id(edit.prior, job).await?, self.0.tags());
        let group = Updater { api, tags, id: &id, job }.run(edit).await?;
        Ok(view::grafted(group, &id, edit.planned, tags))
    }

    /// Records a group's first labels or taints while their update is still running. Otherwise they would arrive
    /// unmanaged, and stay when the change is reverted. DELETING counts too, as a rotation's temporary group has them.
    fn note_pending_update(&self, live: &Json, planned: &Value, state: &mut Value) {
        for (argument, field) in [("labels", "labels"), ("taint", "taints")] {
            let is_first = Value::from(&live[field]).is_empty() && !planned.get(argument).is_empty();
            if is_first && ["UPDATING", "DELETING"].contains(&status(live)) {
                state.set(argument, planned.get(argument).clone());
            }
        }
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, id) = self.api_and_id(prior, job).await?;
        own_groups(api, &id, prior, job).await?;
        api.manager.delete(&ClusterGroups { api, cluster: &id.cluster }, &id.name, prior, job).await
    }

    async fn delete_deposed(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, id) = self.api_and_id(prior, job).await?;
        own_groups(api, &id, prior, job).await?;
        api.manager.delete_deposed(&ClusterGroups { api, cluster: &id.cluster }, &id.name, prior, job).await
    }

    async fn complete(&self, prior: &Stored, config: &mut Value) -> Result<(), Diagnostic> {
        if let Some(api) = self.0.api().ok().filter(|_| config.get("region").is_empty()) {
            let held = prior.state.get("region").text().map(str::to_owned);
            config.set("region", api.session.region().await.or(held).ok_or_else(no_region)?);
        }
        config.set("tags_all", self.0.tags().all(prior, config));
        scaling::keep_autoscaled_count(prior, config);
        // Spot chooses by price and capacity, so another order of the same types is no reason to rebuild.
        let (held, wanted) = (prior.state.get("instance_types"), config.get("instance_types"));
        if prior.state.get("capacity_type").text() == Some("SPOT")
            && !config.get("capacity_type").is_unknown()
            && config.get("capacity_type").text().is_none_or(|capacity| capacity == "SPOT")
            && view::has_same_items(held, wanted)
        {
            config.set("instance_types", held.clone());
        }
        Ok(())
    }

    fn remember(&self, private: &mut Private, prior: &Value, applied: Option<[&Value; 2]>) {
        scaling::remember(private, prior, applied);
    }

    async fn cluster(&self, values: &Value, job: &Job) -> Option<Value> {
        let read = async { self.0.api().ok()?.cluster(&ClusterId::of(values)?, job).await.ok()? };
        Some(read.await.map(|cluster| CLUSTER.read_all(&cluster, &Value::Null)).into())
    }

    async fn preflight(&self, plan: &Plan, job: &Job) -> Vec<Finding> {
        preflight::findings(self.0.api().ok(), plan, job).await
    }

    async fn review(&self, plan: &mut Plan, job: &Job) -> Diagnostics {
        let Ok(api) = self.0.api() else { return Diagnostics::new() };
        if let Ok(id) = GroupId::of(&plan.prior) {
            return review::review(api, &id, plan, job).await;
        }
        // Nothing else in the plan of a create would show that the credentials fail, or are for a forbidden account.
        let Some(region) = plan.planned.get("region").text() else { return Diagnostics::new() };
        let refusal = api.session.eks(region, job).await.err().filter(|error| !error.is_interruption());
        Diagnostics::from_iter(refusal.map(|error| error.diagnostic("The eks provider cannot sign in")))
    }
}

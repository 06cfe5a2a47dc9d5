//! Brings a node group to its planned values, through a rotation if need be.

use poolwright_cloud::Error;
use poolwright_model::table::Patch;
use poolwright_model::{Diagnostic, Job, Json, UpdateRequest, Value, document};
use poolwright_pool::PoolUpdate;

use super::cloud::ClusterGroups;
use super::ownership::own_groups;
use super::{requests, scaling, template, view};
use crate::api::{Api, UpdateCall, failed};
use crate::arguments::{DESIRED_SIZE, TEMPLATE_VERSION};
use crate::fields::{DESIRED, MAX, MIN, count, size};
use crate::format::FORMAT;
use crate::id::GroupId;
use crate::tags::{TagChange, TagPolicy};
use crate::template_version;

pub(super) struct Updater<'a> {
    pub api: &'a Api,
    pub tags: &'a TagPolicy,
    pub id: &'a GroupId,
    pub job: &'a Job,
}

impl Updater<'_> {
    /// Returns the group as it is afterwards.
    pub(super) async fn run(&self, edit: UpdateRequest<'_>) -> Result<Json, Diagnostic> {
        let Self { api, id, job, .. } = *self;
        let mut planned = edit.planned.clone();
        // Resolve an alias only if the plan changes the template. Otherwise it means the running version.
        if edit.prior.get("launch_template") != planned.get("launch_template")
            && let Some(number) = template::resolve(api, &id.cluster.region, &planned, job).await
        {
            set(&mut planned, TEMPLATE_VERSION, number.into());
        }
        let edit = UpdateRequest { planned: &planned, ..edit };
        self.rotate(edit).await?;
        self.in_place(edit).await.map_err(failed("update", id))
    }

    /// The live document with the planned changes, tags included, and the change to the tags on its own.
    fn patch(&self, edit: UpdateRequest<'_>, live: &Json) -> (Patch, TagChange) {
        let live = view::grafted(live.clone(), self.id, edit.prior, self.tags);
        let mut patch = edit.patch(live.clone());
        let tags = self.tags.change(&live, &patch.body, edit.prior);
        tags.apply(&mut patch.body);
        (patch, tags)
    }

    async fn rotate(&self, edit: UpdateRequest<'_>) -> Result<(), Diagnostic> {
        let (mut prior, mut planned) = (edit.prior.clone(), edit.planned.clone());
        // Equal bounds give the new group's size, whatever count the plan has kept.
        if let Some((nodes, _)) = scaling::bounds(&planned).filter(|(min, max)| min == max) {
            set(&mut prior, DESIRED_SIZE, Value::Null);
            set(&mut planned, DESIRED_SIZE, nodes.into());
        }
        let patch = |live: Json| {
            let (mut patch, _) = self.patch(UpdateRequest { prior: &prior, planned: &planned, ..edit }, &live);
            for (argument, field) in [("version", "version"), ("release_version", "releaseVersion")] {
                document::set(&mut patch.body, field, planned.get(argument).text());
            }
            patch
        };
        // A rotation reads every group of the cluster, which most updates can do without.
        let own = own_groups(self.api, self.id, edit.prior, self.job).await?;
        if !FORMAT.view(&own, &self.id.name).is_some_and(|view| FORMAT.needs_rotation(view, &patch)) {
            return Ok(());
        }
        let update = PoolUpdate { name: &self.id.name, planned: edit.planned, config: edit.config, patch: &patch };
        let grow = async { self.grow(edit).await.map_err(failed("update", self.id)) };
        self.api
            .manager
            .rotate(&ClusterGroups { api: self.api, cluster: &self.id.cluster }, update, grow, self.job)
            .await
    }

    /// Sends the planned bounds, and the planned count if that is higher.
    async fn grow(&self, edit: UpdateRequest<'_>) -> Result<(), Error> {
        let Self { api, id, job, .. } = *self;
        let mut live = api.wait_until_idle(id, job).await?;
        let wanted = self.patch(edit, &live).0.body;
        let resize = |live: &Json| {
            let mut resized = live.clone();
            for (field, value) in
                [(MIN, count(&wanted, MIN)), (MAX, count(&wanted, MAX)), (DESIRED, size(&wanted).max(size(live)))]
            {
                document::set(&mut resized, field, value);
            }
            scaling::check_is_planned(live, &resized, edit.prior)?;
            Ok(requests::config_update(live, &resized, edit.prior))
        };
        api.update(id, &mut live, UpdateCall::Config, resize, job).await
    }

    /// The document that an in-place update must reach. A group that this apply has rebuilt keeps its count and the
    /// version that its alias resolved to, as it was created with the planned ones.
    fn wanted(&self, edit: UpdateRequest<'_>, live: &Json) -> Json {
        let mut wanted = self.patch(edit, live).0.body;
        if edit.prior.get("arn").text().is_some_and(|arn| live["nodegroupArn"] != arn) {
            let settled =
                [DESIRED].into_iter().chain(template_version::alias(edit.planned).map(|_| template_version::FIELD));
            settled.for_each(|field| document::set(&mut wanted, field, document::get(live, field).clone()));
        }
        wanted
    }

    async fn in_place(&self, edit: UpdateRequest<'_>) -> Result<Json, Error> {
        let Self { api, id, job, .. } = *self;
        let mut live = api.wait_until_idle(id, job).await?;
        let (_, tags) = self.patch(edit, &live);
        api.retag(id, &live, tags.clone(), job).await?;
        tags.apply(&mut live);

        // The settings come first, so that an upgrade follows the new `update_config` and replaces no surplus node.
        self.configure(edit, &mut live).await?;
        let force = edit.planned.get("force_update_version").is_true();
        let upgrade = |live: &Json| Ok(requests::version_update(live, &self.wanted(edit, live), force));
        api.update(id, &mut live, UpdateCall::Version, upgrade, job).await?;
        Ok(live)
    }

    async fn configure(&self, edit: UpdateRequest<'_>, live: &mut Json) -> Result<(), Error> {
        let Self { api, id, job, .. } = *self;
        let whole = |live: &Json| {
            let wanted = self.wanted(edit, live);
            scaling::check_is_planned(live, &wanted, edit.prior)?;
            Ok(requests::config_update(live, &wanted, edit.prior))
        };
        let removals = |live: &Json| Ok(whole(live)?.as_ref().and_then(requests::clashing_removals));
        match api.update(id, live, UpdateCall::Config, whole, job).await {
            // EKS may not take one taint key in both lists, as when a taint's effect changes.
            Err(error) if is_about_taints(&error) && removals(live)?.is_some() => {
                api.update(id, live, UpdateCall::Config, removals, job).await?;
                api.update(id, live, UpdateCall::Config, whole, job).await
            }
            outcome => outcome,
        }
    }
}

fn set(values: &mut Value, argument: &str, value: Value) {
    values.at_mut(argument).into_iter().for_each(|place| *place = value.clone());
}

fn is_about_taints(error: &Error) -> bool {
    error.refusal().is_some_and(|it| it.status == 400 && it.message.to_lowercase().contains("taint"))
}

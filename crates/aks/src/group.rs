//! `azurerm_resource_group` and the data source `azurerm_subscription`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cloud::create::{already_exists, unfinished};
use poolwright_cloud::{Error, PollStatus, poll, segment};
use poolwright_model::{
    Diagnostic, Import, Job, Json, Lookup, Remote, Spec, Unfinished, UpdateRequest, Value, document,
};
use serde_json::json;
use tokio::time::Instant;

use crate::arm::{Address, Arm};
use crate::azure::Azure;
use crate::id::{ClusterId, GroupId};
use crate::specs::{GROUP, SUBSCRIPTION};
use crate::values::{id_in, imported_id, region, text};

/// How long a group's list of resources may still show a deleted one.
const LIST_LAG: Duration = Duration::from_secs(120);

pub(crate) struct Groups(pub Arc<Azure>);

fn address(id: &GroupId) -> Address {
    Address::resources(id.path())
}

fn document(id: &GroupId, mut group: Json) -> Json {
    document::set(&mut group, "@id", id.to_string());
    document::set(&mut group, "@subscription", id.subscription.as_str());
    group
}

#[async_trait]
impl Remote for Groups {
    fn spec(&self) -> &'static Spec {
        &GROUP
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        let Import::Identity(identity) = import else { return imported_id::<GroupId>(import) };
        let id = GroupId { subscription: text(identity, "subscription_id"), name: text(identity, "name") };
        imported_id::<GroupId>(&Import::Id(id.to_string()))
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let id: GroupId = id_in(state, "id")?;
        let read = async { self.0.connection.arm(job).await?.find(&address(&id), job).await };
        let group =
            read.await.map_err(|error| error.diagnostic(format!("Could not read resource group {}", id.name)))?;
        Ok(group.map(|group| document(&id, group)))
    }

    async fn create(&self, planned: &Value, mut request: Json, job: &Job) -> Result<Json, Unfinished> {
        let name = text(planned, "name");
        let failed = |error: Error| error.diagnostic(format!("Could not create resource group {name}"));
        let arm = self.0.connection.arm(job).await.map_err(failed)?;
        let id = GroupId { subscription: arm.subscription().await.map_err(failed)?, name: name.clone() };
        document::set(&mut request, "location", region(planned));
        if arm.create(&address(&id), request.clone(), job).await.map_err(failed)?.is_none() {
            return Err(already_exists(&GROUP, &format!("resource group {name}"), &id).into());
        }
        // A new group takes a moment to reach every replica.
        let check = || async {
            Ok(arm
                .find(&address(&id), job)
                .await?
                .map_or_else(|| PollStatus::running("not yet visible"), PollStatus::Done))
        };
        match poll(&name, job, check).await {
            Ok(group) => Ok(document(&id, group)),
            Err(error) => Err(unfinished(&format!("resource group {name}"), &error, Some(document(&id, request)))),
        }
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let id: GroupId = id_in(edit.prior, "id")?;
        let update = async {
            let (arm, address) = (self.0.connection.arm(job).await?, address(&id));
            let patch = edit.patch(arm.get(&address, job).await?);
            if patch.needs_request() {
                // A PATCH keeps the fields that it omits, so a removed field is sent empty.
                let field = |name: &str| Some(&patch.body[name]).filter(|value| !value.is_null()).cloned();
                let body =
                    patch.changes.iter().map(|change| (&change.field, field(&change.field).unwrap_or(json!(""))));
                arm.send(&address, address.request(http::Method::PATCH, body.collect()), job).await?;
            }
            Ok(document(&id, arm.get(&address, job).await?))
        };
        update.await.map_err(|error: Error| error.diagnostic(format!("Could not update resource group {}", id.name)))
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let id: GroupId = id_in(prior, "id")?;
        let failed = |error: Error| error.diagnostic(format!("Could not delete resource group {}", id.name));
        let arm = self.0.connection.arm(job).await.map_err(failed)?;
        if self.0.connection.settings.get().is_none_or(|settings| settings.protects_nonempty_groups()) {
            let contents = contents(arm, &id, job).await.map_err(failed)?;
            if !contents.is_empty() {
                let detail = format!(
                    "Deleting the group would delete these too:\n\n  {}\n\nDelete them first, or set \
                     `prevent_deletion_if_contains_resources = false` in the provider's `features.resource_group`.",
                    contents.join("\n  ")
                );
                return Err(Diagnostic::error(format!("Resource group {} is not empty", id.name), detail));
            }
        }
        arm.delete(&address(&id), address(&id).delete(), job).await.map_err(failed)
    }
}

/// The ids of the resources in a group, once the list can be trusted.
async fn contents(arm: &Arm, id: &GroupId, job: &Job) -> Result<Vec<String>, Error> {
    let started = Instant::now();
    let check = || async {
        let listed = match arm.list(address(id).child("resources").get(), job).await {
            Err(error) if error.is_not_found() => Vec::new(),
            listed => listed?,
        };
        let ids: Vec<String> = listed.iter().filter_map(|item| item["id"].as_str().map(str::to_owned)).collect();
        // The list may be stale, but a listed cluster can be read directly to confirm that it exists.
        let mut is_certain = ids.is_empty() || started.elapsed() >= LIST_LAG.min(job.timeout / 2);
        for cluster in ids.iter().filter_map(|id| id.parse::<ClusterId>().ok()) {
            is_certain = is_certain || arm.find(&Address::aks(cluster.path()), job).await?.is_some();
        }
        Ok(if is_certain {
            PollStatus::Done(ids)
        } else {
            PollStatus::running(format!("{} resources listed", ids.len()))
        })
    };
    poll(&format!("{} to be empty", id.name), job, check).await
}

pub(crate) struct Subscriptions(pub Arc<Azure>);

#[async_trait]
impl Lookup for Subscriptions {
    fn spec(&self) -> &'static Spec {
        &SUBSCRIPTION
    }

    async fn fetch(&self, config: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let read = async {
            let arm = self.0.connection.arm(job).await?;
            let id = match config.get("subscription_id").text() {
                Some(id) => id.to_owned(),
                None => arm.subscription().await?,
            };
            let address = Address::new(format!("/subscriptions/{}", segment(&id)), "2022-12-01");
            let mut subscription = arm.get(&address, job).await?;
            document::set(&mut subscription, "@id", format!("/subscriptions/{id}"));
            Ok(subscription)
        };
        read.await.map_err(|error: Error| error.diagnostic("Could not read the subscription"))
    }
}

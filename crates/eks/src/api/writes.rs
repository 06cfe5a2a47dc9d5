//! The calls that create, update, tag and delete a group, and the waits for what they start.

use std::time::Duration;

use http::Method;
use poolwright_cloud::{Error, PollStatus, Request, WriteAttempt, WriteOutcome, pause, segment, while_busy};
use poolwright_cluster::one_line;
use poolwright_model::{Job, Json, document};
use poolwright_pool::{Condition, DeleteAttempt, Freshness};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use super::health::{health_report, listed, status};
use super::{Api, gone};
use crate::format::FORMAT;
use crate::id::{ClusterId, GroupId};
use crate::tags::TagChange;

const TAGS_A_CALL: usize = 50;
/// How long a new IAM role, group or update may take to become visible across AWS.
const PROPAGATION: Duration = Duration::from_mins(1);
/// How long to retry a 409 while the group is ACTIVE. The conflicting operation may be the cluster's.
const IDLE_CONFLICT: Duration = Duration::from_mins(3);
/// How long to retry a 409 while the group is DEGRADED, in which state it may refuse for ever.
const DEGRADED_CONFLICT: Duration = Duration::from_secs(10);
const EVICTION_CURE: &str = "\n\nLoosen the disruption budget that holds those pods, or give them somewhere to run. \
                             `force_update_version` has EKS delete them whatever their budgets say.";

#[derive(Deserialize)]
struct UpdateReply {
    update: Update,
}

#[derive(Deserialize)]
struct Update {
    id: String,
    status: String,
    #[serde(default)]
    errors: Json,
}

/// The two calls that update a group.
#[derive(Clone, Copy)]
pub(crate) enum UpdateCall {
    Config,
    Version,
}

impl Api {
    /// Sends a create, for a name that was free a moment ago.
    pub(crate) async fn start_create(&self, id: &GroupId, request: &Json, job: &Job) -> Result<(), Error> {
        let (client, started) = (self.session.eks(&id.cluster.region, job).await?, Instant::now());
        let _writing = self.lists.writing(&id.cluster.key());
        loop {
            let request = Request::post(id.cluster.groups_path(), with_token(request.clone()));
            let error = match client.write(&request, job, || self.group(id, Freshness::Fresh, job)).await {
                Ok(WriteOutcome::Replied(_) | WriteOutcome::Landed(_)) => return Ok(()),
                Err(error) => error,
            };
            // A 409 is about the name if a group has it, and otherwise about an update of the cluster.
            let is_transient = match error.has_status(409) {
                true => self.group(id, Freshness::Fresh, job).await?.is_none(),
                false => may_be_iam_lag(&error) && started.elapsed() < PROPAGATION,
            };
            if !is_transient {
                return Err(error);
            }
            wait_to_resend(&error, started, job).await?;
        }
    }

    /// Waits until the group is created. A failed create is an [`Error::OperationFailed`].
    pub(crate) async fn wait_until_created(&self, id: &GroupId, job: &Job) -> Result<Json, Error> {
        let (what, started) = (format!("node group {} to be created", id.name), Instant::now());
        let is_done =
            |group: Option<&Json>| group.map_or(started.elapsed() >= PROPAGATION, |it| status(it) != "CREATING");
        let group = self.watch(id, &what, is_done, job).await?.ok_or_else(|| gone(id))?;
        match (FORMAT.condition)(&group) {
            Condition::Failed | Condition::Deleting => Err(Error::OperationFailed(health_report(&group))),
            _ => Ok(group),
        }
    }

    /// Sends the update that `build` makes from the live group, retries while another operation conflicts, and waits
    /// for the outcome. `live` is a fresh read of the idle group, before and after.
    pub(crate) async fn update(
        &self,
        id: &GroupId,
        live: &mut Json,
        call: UpdateCall,
        build: impl Fn(&Json) -> Result<Option<Json>, Error>,
        job: &Job,
    ) -> Result<(), Error> {
        let route = match call {
            UpdateCall::Config => "update-config",
            UpdateCall::Version => "update-version",
        };
        let (client, mut since) = (self.session.eks(&id.cluster.region, job).await?, Instant::now());
        let _writing = self.groups.writing(&id.key());
        while let Some(body) = build(live)? {
            // The client resends this very request after a lost reply, and the token makes that safe.
            let request = Request::post(format!("{}/{route}", id.path()), with_token(body));
            let error = match client.write(&request, job, || async { Ok(None::<()>) }).await {
                Ok(WriteOutcome::Replied(reply)) => {
                    self.wait_for_update(id, reply.parse::<UpdateReply>()?.update, job).await?;
                    *live = self.wait_until_idle(id, job).await?;
                    break;
                }
                Ok(WriteOutcome::Landed(())) => break,
                Err(error) if error.has_status(409) => error,
                Err(error) => return Err(error),
            };
            let group = self.group(id, Freshness::Fresh, job).await?.ok_or_else(|| gone(id))?;
            match status(&group) {
                "CREATING" | "UPDATING" => since = Instant::now(),
                "ACTIVE" if since.elapsed() < IDLE_CONFLICT || self.is_updating(&id.cluster, job).await => {}
                "DEGRADED" if since.elapsed() < DEGRADED_CONFLICT => {}
                _ => return Err(error),
            }
            wait_to_resend(&error, since, job).await?;
            *live = self.wait_until_idle(id, job).await?;
        }
        Ok(())
    }

    async fn is_updating(&self, cluster: &ClusterId, job: &Job) -> bool {
        self.cluster(cluster, job).await.ok().flatten().is_some_and(|cluster| status(&cluster) == "UPDATING")
    }

    /// Polls the update itself, because the group is ACTIVE again even after a failed one.
    async fn wait_for_update(&self, id: &GroupId, update: Update, job: &Job) -> Result<(), Error> {
        let (client, started) = (self.session.eks(&id.cluster.region, job).await?, Instant::now());
        let request = Request::get(format!("{}/updates/{}", id.cluster.path(), segment(&update.id)))
            .query("nodegroupName", &id.name);
        let check = || async {
            let Update { id, status, errors } = match client.send(&request, job).await {
                Err(error) if error.is_not_found() && started.elapsed() < PROPAGATION => {
                    return Ok(PollStatus::running("not listed yet"));
                }
                reply => reply?.parse::<UpdateReply>()?.update,
            };
            match &*status {
                "Successful" => Ok(PollStatus::Done(())),
                "Failed" | "Cancelled" => {
                    let errors = listed(&errors);
                    let cure = if errors.contains("PodEvictionFailure") { EVICTION_CURE } else { "" };
                    Err(Error::OperationFailed(format!("Update {} ended as {status}.{errors}{cure}", one_line(&id))))
                }
                _ => Ok(PollStatus::running(status)),
            }
        };
        self.polls.poll(&format!("the update of node group {}", id.name), job, check).await
    }

    /// Tagging does not conflict with other operations. Removals come first, as a group holds only 50 tags.
    pub(crate) async fn retag(&self, id: &GroupId, group: &Json, change: TagChange, job: &Job) -> Result<(), Error> {
        let client = self.session.eks(&id.cluster.region, job).await?;
        let _writing = self.groups.writing(&id.key());
        let path = format!("tags/{}", segment(group["nodegroupArn"].as_str().unwrap_or_default()));
        let (removed, set) = (Vec::from_iter(change.remove), Vec::from_iter(change.set));
        let removals = removed.chunks(TAGS_A_CALL).map(|keys| {
            keys.iter().fold(Request::new(Method::DELETE, &path), |request, key| request.query("tagKeys", key))
        });
        let additions = set
            .chunks(TAGS_A_CALL)
            .map(|tags| Request::post(&path, json!({"tags": Json::from_iter(tags.iter().cloned())})));
        for request in Vec::from_iter(removals.chain(additions)) {
            client.write(&request, job, || async { Ok(None::<()>) }).await?;
        }
        Ok(())
    }

    /// Tries once. There are no ETags, so a last read makes sure that it is still the group that was drained.
    pub(crate) async fn delete(&self, id: &GroupId, drained: &Json, job: &Job) -> Result<DeleteAttempt, Error> {
        let is_same = |group: &Json| (FORMAT.may_be_same_pool)(drained, group);
        match self.group(id, Freshness::Fresh, job).await? {
            None => return Ok(DeleteAttempt::Deleted),
            Some(group) if !is_same(&group) => return Ok(DeleteAttempt::Changed),
            Some(_) => {}
        }
        let client = self.session.eks(&id.cluster.region, job).await?;
        let busy = |error: Error, retry_after| {
            let why = error.refusal().map_or_else(|| error.to_string(), |refusal| refusal.message.clone());
            Ok(DeleteAttempt::Busy { why, retry_after })
        };
        match client.try_write(&Request::delete(id.path()), job).await {
            Ok(WriteAttempt::Replied(_)) => {}
            Ok(WriteAttempt::Busy { error, retry_after }) => return busy(error, retry_after),
            Ok(WriteAttempt::Fault(error)) => {
                return Ok(DeleteAttempt::Fault(error.diagnostic(format!("Could not delete node group {}", id.name))));
            }
            Err(error) if error.has_status(409) => return busy(error, None),
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error),
        }
        let is_done = |group: Option<&Json>| group.is_none_or(|it| !is_same(it) || status(it) == "DELETE_FAILED");
        match self.watch(id, &format!("node group {} to be deleted", id.name), is_done, job).await?.filter(is_same) {
            Some(group) => Err(Error::OperationFailed(health_report(&group))),
            None => Ok(DeleteAttempt::Deleted),
        }
    }
}

fn with_token(mut request: Json) -> Json {
    document::set(&mut request, "clientRequestToken", Uuid::new_v4().simple().to_string());
    request
}

/// EKS may not yet be able to assume a role that was made seconds ago, its own service-linked one included.
fn may_be_iam_lag(error: &Error) -> bool {
    let message = error.refusal().filter(|refusal| refusal.status == 400).map(|it| it.message.to_lowercase());
    message.is_some_and(|message| ["assume", "service-linked", "trust"].iter().any(|word| message.contains(word)))
}

async fn wait_to_resend(refusal: &Error, since: Instant, job: &Job) -> Result<(), Error> {
    let why = one_line(refusal.refusal().map_or("", |refusal| &refusal.message));
    let what = format!("EKS to accept the request (last answer: {why})");
    log::info!("Waiting for {what}");
    pause(while_busy(since.elapsed()), &what, job).await
}

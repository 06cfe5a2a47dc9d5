//! Writes to clusters and pools, and waiting for the operations that they start.

use poolwright_cloud::{Error, PollStatus, Reply, Request, WriteAttempt, WriteOutcome, segment};
use poolwright_model::{Job, Json};
use serde::Deserialize;

use super::client::Api;
use super::errors::{MAX_CONFLICTS, is_stale};
use crate::json::failure;
use crate::name::ClusterName;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    name: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    operation_type: String,
    #[serde(default)]
    status_message: String,
    error: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    message: String,
}

/// A write that GKE has accepted.
pub(crate) enum Started {
    Operation(String),
    /// The reply was lost, so only the object's status tells when the write ends.
    Unnamed,
}

impl Api {
    /// Sends a write. `landed` tells whether it arrived, should the reply be lost.
    pub(crate) async fn start<F>(
        &self,
        cluster: &ClusterName,
        request: Request,
        job: &Job,
        landed: impl Fn() -> F,
    ) -> Result<Started, Error>
    where
        F: Future<Output = Result<bool, Error>>,
    {
        let _writing = self.clusters.writing(&cluster.path());
        let request = self.with_quota_project(request, &cluster.project);
        match self.container.write(&request, job, || async { Ok(landed().await?.then_some(())) }).await? {
            WriteOutcome::Replied(reply) => Ok(Started::Operation(reply.parse::<Operation>()?.name)),
            WriteOutcome::Landed(()) => Ok(Started::Unnamed),
        }
    }

    /// Sends a write that is safe to repeat, and waits for its end.
    pub(crate) async fn run(&self, cluster: &ClusterName, request: Request, job: &Job) -> Result<(), Error> {
        match self.start(cluster, request, job, || async { Ok(false) }).await? {
            Started::Operation(operation) => self.wait_for_operation(cluster, &operation, job).await,
            Started::Unnamed => Ok(()),
        }
    }

    /// Sends a write once, and if GKE accepts it, waits for its end.
    pub(crate) async fn try_run(
        &self,
        cluster: &ClusterName,
        request: Request,
        job: &Job,
    ) -> Result<WriteAttempt, Error> {
        let _writing = self.clusters.writing(&cluster.path());
        let tried = self.container.try_write(&self.with_quota_project(request, &cluster.project), job).await?;
        if let WriteAttempt::Replied(reply) = &tried {
            self.wait_for_operation(cluster, &reply.parse::<Operation>()?.name, job).await?;
        }
        Ok(tried)
    }

    /// Sends the write that `build` makes, and waits for its end. `build` runs again for each try, and returns `None`
    /// if there is nothing to send.
    pub(crate) async fn revise<F>(&self, cluster: &ClusterName, build: impl Fn() -> F, job: &Job) -> Result<(), Error>
    where
        F: Future<Output = Result<Option<Request>, Error>>,
    {
        let _writing = self.clusters.writing(&cluster.path());
        let request = || async { Ok(build().await?.map(|request| self.with_quota_project(request, &cluster.project))) };
        let mut conflicts = 0;
        loop {
            match self.container.revise(job, request).await {
                Ok(Some(reply)) => {
                    return self.wait_for_operation(cluster, &reply.parse::<Operation>()?.name, job).await;
                }
                Err(error) if is_stale(&error) && conflicts < MAX_CONFLICTS => conflicts += 1,
                outcome => return outcome.map(drop),
            }
        }
    }

    pub(crate) async fn wait_for_operation(
        &self,
        cluster: &ClusterName,
        operation: &str,
        job: &Job,
    ) -> Result<(), Error> {
        let _writing = self.clusters.writing(&cluster.path());
        let path = format!("{}/operations/{}", cluster.location_path(), segment(operation));
        let request = self.with_quota_project(Request::get(path), &cluster.project);
        let check = || async { self.progress(&self.container.send(&request, job).await?) };
        // A 404 for the operation must not read as the cluster being gone.
        self.polls.poll(&format!("operation {operation}"), job, check).await.map_err(|error| {
            match error.is_not_found() {
                true => Error::OperationFailed(format!("GKE no longer knows operation {operation}: {error}")),
                false => error,
            }
        })
    }

    fn progress(&self, reply: &Reply) -> Result<PollStatus<()>, Error> {
        let Operation { name, status, operation_type, status_message, error } = reply.parse()?;
        if status != "DONE" {
            let retry_after = reply.retry_after().or(self.settings.poll_interval);
            return Ok(PollStatus::Running { status: format!("{operation_type} {status}"), retry_after });
        }
        match error.map(|error| error.message).or(Some(status_message).filter(|message| !message.is_empty())) {
            Some(message) => Err(Error::OperationFailed(format!("{message}\n\nThis ended {operation_type} {name}."))),
            None => Ok(PollStatus::Done(())),
        }
    }

    /// Waits until the cluster or pool at `path` is gone, or neither being created nor deleted.
    pub(crate) async fn wait_until_settled(
        &self,
        cluster: &ClusterName,
        path: &str,
        job: &Job,
    ) -> Result<Option<Json>, Error> {
        let _writing = self.clusters.writing(&cluster.path());
        let check = || async {
            let object = self.get(path.to_owned(), &cluster.project, job).await?;
            Ok(match object.as_ref().and_then(|object| object["status"].as_str()) {
                Some(status @ ("PROVISIONING" | "STOPPING")) => PollStatus::running(status),
                _ => PollStatus::Done(object),
            })
        };
        self.polls.poll(path, job, check).await
    }

    /// Waits for a create to end.
    pub(crate) async fn wait_until_created(
        &self,
        cluster: &ClusterName,
        path: &str,
        started: Started,
        job: &Job,
    ) -> Result<(), Error> {
        if let Started::Operation(operation) = started {
            return self.wait_for_operation(cluster, &operation, job).await;
        }
        match self.wait_until_settled(cluster, path, job).await? {
            Some(object) => failure(&object).map_or(Ok(()), |message| Err(Error::OperationFailed(message))),
            None => Err(Error::OperationFailed("GKE began to create it, and then removed it again.".into())),
        }
    }

    /// Deletes the cluster or pool at `path`, which may be gone already.
    pub(crate) async fn delete(&self, cluster: &ClusterName, path: &str, job: &Job) -> Result<(), Error> {
        let landed = || async { Ok(self.wait_until_settled(cluster, path, job).await?.is_none()) };
        match self.start(cluster, Request::delete(path), job, landed).await {
            Ok(Started::Operation(operation)) => self.wait_for_operation(cluster, &operation, job).await,
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

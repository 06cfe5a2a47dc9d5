//! EKS's API. The reads are here, and are shared between the resources that ask at about the same time.

mod health;
mod writes;

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use poolwright_cloud::{Error, PollBudget, PollStatus, Request, SharedRead};
use poolwright_model::{Diagnostic, Job, Json, document};
use poolwright_pool::{Condition, Freshness, PoolFormat, PoolManager};

pub(crate) use self::health::{health_report, status};
pub(crate) use self::writes::UpdateCall;
use crate::aws::Session;
use crate::format::FORMAT;
use crate::id::{ClusterId, GroupId, LONGEST_NAME};

const READS_AT_ONCE: usize = 8;

pub(crate) struct Api {
    pub session: Session,
    pub manager: PoolManager,
    clusters: SharedRead<Option<Json>>,
    lists: SharedRead<Vec<String>>,
    groups: SharedRead<Option<Json>>,
    polls: PollBudget,
}

impl Api {
    pub(crate) fn new(session: Session) -> Self {
        let (manager, clusters, lists, groups) = Default::default();
        Self { session, manager, clusters, lists, groups, polls: PollBudget::new(60, Duration::from_millis(100)) }
    }

    /// The object under `key` in the reply to a GET. `None` if EKS says that there is none.
    async fn find(&self, region: &str, path: String, key: &str, job: &Job) -> Result<Option<Json>, Error> {
        let client = self.session.eks(region, job).await?;
        let Some(mut reply) = client.find(&Request::get(path), job).await? else { return Ok(None) };
        match document::take(&mut reply.body, key) {
            object if object["status"].is_string() => Ok(Some(object)),
            _ => Err(reply.unexpected(format!("it holds no {key}"))),
        }
    }

    pub(crate) async fn cluster(&self, id: &ClusterId, job: &Job) -> Result<Option<Json>, Error> {
        self.clusters.get(&id.key(), self.find(&id.region, id.path(), "cluster", job)).await
    }

    pub(crate) async fn group(&self, id: &GroupId, freshness: Freshness, job: &Job) -> Result<Option<Json>, Error> {
        if freshness == Freshness::Fresh {
            self.groups.invalidate(&id.key());
        }
        self.groups.get(&id.key(), self.find(&id.cluster.region, id.path(), "nodegroup", job)).await
    }

    /// The names of a cluster's groups. Empty if the cluster is gone.
    pub(crate) async fn names(&self, id: &ClusterId, freshness: Freshness, job: &Job) -> Result<Vec<String>, Error> {
        if freshness == Freshness::Fresh {
            self.lists.invalidate(&id.key());
        }
        let first = || Request::get(id.groups_path()).query("maxResults", "100");
        let next =
            |page: &Json| Some(first().query("nextToken", page["nextToken"].as_str().filter(|it| !it.is_empty())?));
        let list = async {
            match self.session.eks(&id.region, job).await?.list(first(), "nodegroups", next, job).await {
                Ok(names) => Ok(names.iter().filter_map(Json::as_str).map(str::to_owned).collect()),
                Err(error) if error.is_not_found() => Ok(Vec::new()),
                Err(error) => Err(error),
            }
        };
        self.lists.get(&id.key(), list).await
    }

    /// Reads each named group that exists. EKS has no call that describes several at once.
    pub(crate) async fn groups(
        &self,
        cluster: &ClusterId,
        names: Vec<String>,
        freshness: Freshness,
        job: &Job,
    ) -> Result<Vec<Json>, Error> {
        let reads =
            stream::iter(names).map(|name| async move { self.group(&cluster.group(&name), freshness, job).await });
        let groups: Vec<Option<Json>> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// A group, and the temporary groups that an unfinished rotation may have created for it.
    pub(crate) async fn with_temporary_groups(
        &self,
        id: &GroupId,
        freshness: Freshness,
        job: &Job,
    ) -> Result<Vec<Json>, Error> {
        let (own, names) = tokio::try_join!(self.group(id, freshness, job), self.names(&id.cluster, freshness, job))?;
        // If the group is gone, list again: the shared list may predate the temporary group that replaced it.
        let mut names = if own.is_some() { names } else { self.names(&id.cluster, Freshness::Fresh, job).await? };
        names.retain(|name| PoolFormat::may_be_derived_name(&id.name, name, LONGEST_NAME));
        Ok(own.into_iter().chain(self.groups(&id.cluster, names, freshness, job).await?).collect())
    }

    /// Reads a group until `is_done`. `what` completes "waiting for ...".
    async fn watch(
        &self,
        id: &GroupId,
        what: &str,
        is_done: impl Fn(Option<&Json>) -> bool,
        job: &Job,
    ) -> Result<Option<Json>, Error> {
        let check = || async {
            let group = self.group(id, Freshness::Fresh, job).await?;
            let running = PollStatus::running(group.as_ref().map_or("not found", status));
            Ok(if is_done(group.as_ref()) { PollStatus::Done(group) } else { running })
        };
        let group = self.polls.poll(what, job, check).await;
        self.lists.invalidate(&id.cluster.key());
        group
    }

    /// The group, once it is not being created, updated or deleted.
    pub(crate) async fn wait_until_idle(&self, id: &GroupId, job: &Job) -> Result<Json, Error> {
        let is_busy = |group: &Json| {
            matches!((FORMAT.condition)(group), Condition::Creating | Condition::Updating | Condition::Deleting)
        };
        let what = format!("another operation on node group {} to end", id.name);
        self.watch(id, &what, |group| !group.is_some_and(is_busy), job).await?.ok_or_else(|| gone(id))
    }
}

pub(crate) fn gone(id: &GroupId) -> Error {
    Error::OperationFailed(format!("Node group {id} no longer exists. Plan again."))
}

pub(crate) fn failed(verb: &str, id: &GroupId) -> impl Fn(Error) -> Diagnostic {
    let summary = format!("Could not {verb} node group {}", id.name);
    move |error| error.diagnostic(summary.clone())
}

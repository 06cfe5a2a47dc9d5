//! Reads of clusters, pools and instance groups. Resources share a read unless they ask for a fresh one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use poolwright_cloud::{Error, PollStatus, Request, segment};
use poolwright_model::{Diagnostic, Job, Json};
use poolwright_pool::Freshness;
use serde::Deserialize;

use super::client::Api;
use super::instance_groups::{InstanceGroup, InstanceGroups, group_address};
use crate::json::items;
use crate::name::{ClusterName, PoolName};

impl Api {
    pub(super) async fn get(&self, path: String, project: &str, job: &Job) -> Result<Option<Json>, Error> {
        Ok(self
            .container
            .find(&self.with_quota_project(Request::get(path), project), job)
            .await?
            .map(|reply| reply.body))
    }

    /// A cluster with all of its pools.
    pub(crate) async fn cluster(
        &self,
        name: &ClusterName,
        freshness: Freshness,
        job: &Job,
    ) -> Result<Option<Arc<Json>>, Error> {
        let read = async { Ok(self.get(name.path(), &name.project, job).await?.map(Arc::new)) };
        match freshness {
            Freshness::Shared => self.clusters.get(&name.path(), read).await,
            Freshness::Fresh => read.await,
        }
    }

    /// The cluster as the shared read last saw it. Makes no request.
    pub(crate) fn cached_cluster(&self, name: &ClusterName) -> Option<Arc<Json>> {
        self.clusters.peek(&name.path()).flatten()
    }

    /// Reads the cluster after a write, once GKE has stopped reconciling it, because dependent resources need its
    /// Kubernetes API. The write has succeeded, so a timeout or an interrupt is only a warning.
    pub(crate) async fn cluster_when_idle(&self, name: &ClusterName, job: &Job) -> Result<Option<Arc<Json>>, Error> {
        let check = || async {
            let cluster = self.cluster(name, Freshness::Fresh, job).await?;
            Ok(match cluster.as_ref().and_then(|cluster| cluster["status"].as_str()) {
                Some(status @ ("PROVISIONING" | "RECONCILING")) => PollStatus::running(status),
                _ => PollStatus::Done(cluster),
            })
        };
        match self.polls.poll(&format!("GKE to finish its work on cluster {}", name.name), job, check).await {
            Err(error) if error.is_interruption() => {
                let detail = format!("{error}\n\nThe change is made, but the Kubernetes API may not answer yet.");
                job.warn(Diagnostic::warning(format!("Cluster {} may not be ready", name.name), detail));
                self.cluster(name, Freshness::Fresh, job).await
            }
            outcome => outcome,
        }
    }

    pub(crate) async fn pool(&self, name: &PoolName, job: &Job) -> Result<Option<Json>, Error> {
        self.get(name.path(), &name.cluster.project, job).await
    }

    /// The instance groups of these pools, at one request per zone.
    pub(crate) async fn groups(
        &self,
        pools: &[&Json],
        freshness: Freshness,
        job: &Job,
    ) -> Result<InstanceGroups, Error> {
        let urls = pools.iter().flat_map(|pool| items(&pool["instanceGroupUrls"])).filter_map(Json::as_str);
        let wanted: Vec<_> = urls.filter_map(|url| Some((url, group_address(url)?))).collect();
        let zones: BTreeSet<_> = wanted.iter().map(|(_, (zone, _))| *zone).collect();
        let lists =
            try_join_all(zones.iter().map(|(project, zone)| self.groups_in(project, zone, freshness, job))).await?;
        let lists: BTreeMap<_, _> = zones.into_iter().zip(lists).collect();
        let found =
            |(url, (zone, name)): (&str, (_, &str))| Some((url.to_owned(), lists.get(&zone)?.get(name)?.clone()));
        Ok(wanted.into_iter().filter_map(found).collect())
    }

    async fn groups_in(
        &self,
        project: &str,
        zone: &str,
        freshness: Freshness,
        job: &Job,
    ) -> Result<Arc<BTreeMap<String, InstanceGroup>>, Error> {
        let path = format!("projects/{}/zones/{}/instanceGroupManagers", segment(project), segment(zone));
        if freshness == Freshness::Fresh {
            self.groups_by_zone.invalidate(&path);
        }
        let read = async {
            let first = self.with_quota_project(Request::get(&path), project);
            let next = |page: &Json| {
                let token = page["nextPageToken"].as_str().filter(|token| !token.is_empty())?;
                Some(first.clone().query("pageToken", token))
            };
            let listed = self.compute.list(first.clone(), "items", next, job).await?;
            let groups = listed.iter().filter_map(|group| InstanceGroup::deserialize(group).ok());
            Ok(Arc::new(groups.map(|group| (group.name.clone(), group)).collect()))
        };
        self.groups_by_zone.get(&path, read).await
    }
}

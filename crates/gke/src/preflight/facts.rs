//! Reads the facts that a plan calls for, all at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use poolwright_cloud::{Client, Error, Request, segment};
use poolwright_pool::preflight::{ClusterPlan, FactCache, FactReads, Source};
use serde::de::DeserializeOwned;

use super::addresses::{self, Subnetwork, SubnetworkName};
use super::machines::{self, AcceleratorType, Machines};
use super::plans;
use super::quota::{self, FamilyQuotas, QuotaList, Quotas};
use super::versions::{self, ServerConfig};
use crate::api::machine_types::{Availability, MACHINE_TYPES, zonal_path};
use crate::api::{Api, InstanceGroups};
use crate::name::ClusterName;

/// The replies that this run has read. Machine types are kept in [`Api`], as the forecast uses them too.
pub(super) struct FactCaches {
    accelerator_types: FactCache<Availability<AcceleratorType>>,
    regions: FactCache<QuotaList>,
    projects: FactCache<QuotaList>,
    families: FactCache<FamilyQuotas>,
    subnetworks: FactCache<Subnetwork>,
    versions: FactCache<ServerConfig>,
    pub(super) groups: FactCache<InstanceGroups>,
}

impl Default for FactCaches {
    fn default() -> Self {
        let source = |what, right| Source { what, right };
        Self {
            accelerator_types: FactCache::new(source("GPU types", "compute.acceleratorTypes.get")),
            regions: FactCache::new(source("regional quota", "compute.regions.get")),
            projects: FactCache::new(source("project quota", "compute.projects.get")),
            families: FactCache::new(source("quota by machine family", "serviceusage.quotas.get")),
            subnetworks: FactCache::new(source("subnetwork usage", "compute.subnetworks.get")),
            versions: FactCache::new(source("versions", "container.clusters.list")),
            groups: FactCache::new(source("the other pools' sizes", "compute.instanceGroupManagers.list")),
        }
    }
}

/// The facts read for one plan. A `None` or a missing entry is unknown.
pub(super) struct LiveFacts {
    pub machines: Machines,
    pub quotas: Quotas,
    pub subnetworks: BTreeMap<SubnetworkName, Arc<Subnetwork>>,
    pub versions: Option<Arc<ServerConfig>>,
}

/// The reads for one cluster.
#[derive(Clone, Copy)]
struct Reader<'a> {
    api: &'a Api,
    caches: &'a FactCaches,
    cluster: &'a ClusterName,
    reading: &'a FactReads,
}

pub(super) async fn read(
    api: &Api,
    caches: &FactCaches,
    name: &ClusterName,
    cluster: &ClusterPlan,
    is_version_asked: bool,
    reading: &FactReads,
) -> LiveFacts {
    let reader = Reader { api, caches, cluster: name, reading };
    let versions = (is_version_asked || versions::is_wanted_by_pools(cluster))
        .then(|| reader.fact(&caches.versions, &api.container, format!("{}/serverConfig", name.location_path()), None));
    let subnetworks = addresses::wanted_subnetworks(cluster).into_iter().map(|subnetwork| async move {
        let (path, view) = (subnetwork.path(name), Some(("views", "WITH_UTILIZATION")));
        Some((subnetwork, reader.fact(&caches.subnetworks, &api.compute, path, view).await?))
    });
    let (machines, quotas, subnetworks, versions) = tokio::join!(
        reader.machines(cluster),
        reader.quotas(cluster),
        join_all(subnetworks),
        OptionFuture::from(versions)
    );
    LiveFacts {
        machines,
        quotas,
        subnetworks: subnetworks.into_iter().flatten().collect(),
        versions: versions.flatten(),
    }
}

impl Reader<'_> {
    fn project(self) -> String {
        format!("projects/{}", segment(&self.cluster.project))
    }

    async fn read<T: DeserializeOwned>(self, client: &Client, request: Request) -> Result<T, Error> {
        let request = self.api.with_quota_project(request, &self.cluster.project);
        // Boxed, as the futures of a whole join would not fit on a thread's stack.
        let read = Box::pin(client.read_optional(&request, &self.reading.job)).await;
        // Google also answers 403 for a disabled API and for a rate limit. No permission would cure those, so say what
        // they are.
        read.map_err(|error| {
            let Some(refusal) = error.refusal() else { return error };
            match refusal.error.to_string().to_lowercase().replace('_', "") {
                reasons if reasons.contains("servicedisabled") || reasons.contains("accessnotconfigured") => {
                    let api = refusal.message.split_once(" API ").map_or("Its", |(name, _)| name);
                    Error::OperationFailed(format!("{api} API is not enabled in the project."))
                }
                reasons if reasons.contains("ratelimitexceeded") => {
                    Error::OperationFailed("The project is over its limit on requests.".to_owned())
                }
                _ => error,
            }
        })
    }

    async fn fact<T: DeserializeOwned>(
        self,
        facts: &FactCache<T>,
        client: &Client,
        path: String,
        query: Option<(&'static str, &'static str)>,
    ) -> Option<Arc<T>> {
        let request = query.into_iter().fold(Request::get(&path), |request, (name, value)| request.query(name, value));
        facts.get(&path, self.reading, self.read(client, request)).await
    }

    async fn offer<T: DeserializeOwned>(
        self,
        facts: &FactCache<Availability<T>>,
        kind: &str,
        zone: &str,
        name: &str,
    ) -> Option<Arc<Availability<T>>> {
        let path = zonal_path(self.cluster, zone, kind, name);
        let read = async {
            match self.read(&self.api.compute, Request::get(&path)).await {
                Ok(found) => Ok(Availability::Offered(found)),
                // A missing project or zone is a 404 too, but its message does not name the type.
                Err(error) if error.is_not_found() && error.refusal().is_some_and(|it| it.message.contains(name)) => {
                    Ok(Availability::Missing)
                }
                Err(error) => Err(error),
            }
        };
        facts.get(&path, self.reading, read).await
    }

    async fn region(self) -> Option<Arc<QuotaList>> {
        let path = format!("{}/regions/{}", self.project(), segment(self.cluster.region()));
        self.fact(&self.caches.regions, &self.api.compute, path, None).await
    }

    async fn machines(self, cluster: &ClusterPlan) -> Machines {
        let is_unpicked =
            machines::changes_to_check(cluster).any(|(_, change)| plans::has_unpicked_zones(&change.after));
        let region = OptionFuture::from(is_unpicked.then(|| self.region())).await.flatten();
        let candidates = region.map(|region| region.zones()).unwrap_or_default();
        let [types, gpus] = machines::wanted(cluster, &candidates);
        let types = types.into_iter().map(|key| async move {
            Some((key.clone(), self.offer(&self.api.machine_types.0, MACHINE_TYPES, &key.zone, &key.name).await?))
        });
        let gpus = gpus.into_iter().map(|key| async move {
            Some((
                key.clone(),
                self.offer(&self.caches.accelerator_types, "acceleratorTypes", &key.zone, &key.name).await?,
            ))
        });
        let (types, gpus) = tokio::join!(join_all(types), join_all(gpus));
        Machines {
            candidates,
            types: types.into_iter().flatten().collect(),
            gpus: gpus.into_iter().flatten().collect(),
        }
    }

    async fn quotas(self, cluster: &ClusterPlan) -> Quotas {
        if !plans::may_create_machines(cluster) {
            return Quotas::default();
        }
        let (api, project) = (self.api, self.project());
        let families = quota::has_family_quota(cluster).then(|| {
            let metric = "consumerQuotaMetrics/compute.googleapis.com%2Fcpus_per_vm_family";
            let path = format!("{project}/services/compute.googleapis.com/{metric}");
            self.fact(&self.caches.families, &api.service_usage, path, None)
        });
        let global = self.fact(&self.caches.projects, &api.compute, project.clone(), Some(("fields", "quotas")));
        let (region, project, families) = tokio::join!(self.region(), global, OptionFuture::from(families));
        Quotas { region, project, families: families.flatten() }
    }
}

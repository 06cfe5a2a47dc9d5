//! Reads the facts that a plan needs from Azure, concurrently.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use poolwright_cloud::{Error, Request, segment};
use poolwright_model::Json;
use poolwright_pool::MachineSize;
use poolwright_pool::preflight::{ClusterPlan, FactCache, FactReads, Source};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::addresses::{self, SubnetId, SubnetUsage};
use super::quota::{self, Usage};
use super::sizes::{self, Catalogue, Sku};
use super::versions::{self, OfferedVersions, RequestedVersion, UpgradeProfile};
use crate::arm::Address;
use crate::connection::Connection;
use crate::id::{ClusterId, NAMESPACE};
use crate::values::normalise_region;

pub(super) struct FactReader {
    connection: Arc<Connection>,
    catalogues: FactCache<Catalogue>,
    usages: FactCache<Vec<Usage>>,
    networks: FactCache<Vec<SubnetUsage>>,
    offered: FactCache<OfferedVersions>,
    upgrades: FactCache<UpgradeProfile>,
}

pub(super) struct RegionScope {
    /// `None` for the provider's own subscription.
    subscription: Option<String>,
    /// Empty while it is not known.
    pub region: String,
}

#[derive(Default)]
pub(super) struct NeededFacts {
    catalogue: bool,
    usages: bool,
    subnets: BTreeSet<SubnetId>,
    offered: bool,
    upgrades: Option<ClusterId>,
}

impl NeededFacts {
    pub(super) fn by(cluster: &ClusterPlan, version: Option<&RequestedVersion>) -> Self {
        let usages = quota::is_needed(cluster);
        Self {
            catalogue: usages || sizes::is_needed(cluster),
            usages,
            subnets: addresses::needed_subnets(cluster),
            offered: matches!(version, Some(RequestedVersion::AtCreation { .. }))
                || versions::is_needed_by_pools(cluster),
            upgrades: if let Some(RequestedVersion::Upgrade { cluster, .. }) = version {
                Some(cluster.clone())
            } else {
                None
            },
        }
    }
}

/// A fact that is `None` or missing is unknown.
pub(super) struct LiveFacts {
    pub catalogue: Option<Arc<Catalogue>>,
    pub usages: Option<Arc<Vec<Usage>>>,
    pub subnets: BTreeMap<SubnetId, SubnetUsage>,
    pub offered: Option<Arc<OfferedVersions>>,
    pub upgrades: Option<Arc<UpgradeProfile>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    value: Vec<T>,
    next_link: Option<String>,
}

impl RegionScope {
    pub(super) fn new(subscription: Option<String>, location: &str) -> Self {
        Self { subscription, region: normalise_region(location) }
    }

    fn key(&self) -> String {
        format!("{}/{}", self.subscription.as_deref().unwrap_or_default(), self.region)
    }

    /// A region's name goes into a filter, so it has to be a plain word.
    fn is_known(&self) -> bool {
        !self.region.is_empty() && self.region.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }
}

impl FactReader {
    pub(super) fn new(connection: Arc<Connection>) -> Self {
        let source = |what, right| Source { what, right };
        Self {
            connection,
            catalogues: FactCache::new(source("machine sizes", "Microsoft.Compute/skus/read")),
            usages: FactCache::new(source("quota", "Microsoft.Compute/locations/usages/read")),
            networks: FactCache::new(source("subnet usage", "Microsoft.Network/virtualNetworks/usages/read")),
            offered: FactCache::new(source("versions", "Microsoft.ContainerService/locations/kubernetesversions/read")),
            upgrades: FactCache::new(source(
                "upgrades",
                "Microsoft.ContainerService/managedClusters/upgradeProfiles/read",
            )),
        }
    }

    pub(super) async fn read(&self, scope: &RegionScope, needed: &NeededFacts, reading: &FactReads) -> LiveFacts {
        let scope = self.with_subscription(scope);
        let (key, is_located) = (scope.key(), self.can_sign_in() && scope.is_known());
        let regional = async |namespace: &str, what: &str, version| {
            let path = format!(
                "{}/{namespace}/locations/{}/{what}",
                self.providers_path(&scope, reading).await?,
                scope.region
            );
            Ok::<_, Error>(Address::new(path, version).get())
        };
        let catalogue = (needed.catalogue && is_located).then(|| self.catalogue(&scope, reading));
        let usages = (needed.usages && is_located).then(|| {
            let read =
                async { self.read_pages(regional("Microsoft.Compute", "usages", "2024-07-01").await?, reading).await };
            self.usages.get(&key, reading, read)
        });
        let offered = (needed.offered && is_located).then(|| {
            let read =
                async { self.read_one(regional(NAMESPACE, "kubernetesVersions", "2025-10-01").await?, reading).await };
            self.offered.get(&key, reading, read)
        });
        let upgrades = needed.upgrades.as_ref().filter(|_| self.can_sign_in()).map(|id| async move {
            let request = Address::aks(id.path()).child("upgradeProfiles/default").get();
            self.upgrades.get(&id.key(), reading, self.read_one(request, reading)).await
        });
        let subnets = needed.subnets.iter().filter(|_| self.can_sign_in()).map(|id| async move {
            let (path, version) = (format!("{}/usages", id.network_path()), "2024-05-01");
            let read = self.read_pages(Address::new(path.clone(), version).get(), reading);
            let usages = self.networks.get(&path, reading, read).await?;
            Some((id.clone(), usages.iter().find(|usage| usage.is_of(id))?.clone()))
        });
        let (catalogue, usages, offered, upgrades, subnets) = tokio::join!(
            OptionFuture::from(catalogue),
            OptionFuture::from(usages),
            OptionFuture::from(offered),
            OptionFuture::from(upgrades),
            join_all(subnets),
        );
        LiveFacts {
            catalogue: catalogue.flatten(),
            usages: usages.flatten(),
            subnets: subnets.into_iter().flatten().collect(),
            offered: offered.flatten(),
            upgrades: upgrades.flatten(),
        }
    }

    /// A planned pool's size, if this run has read its region's catalogue.
    pub(super) fn listed_size(&self, cluster: &ClusterId, pool: &Json) -> Option<MachineSize> {
        let scope = RegionScope::new(Some(cluster.group.subscription.clone()), pool["@location"].as_str()?);
        self.catalogues.known(&scope.key())?.size_of(pool)?.machine
    }

    /// Fills in the provider's subscription if it is configured, so that new and existing clusters share cached facts.
    fn with_subscription(&self, scope: &RegionScope) -> RegionScope {
        let configured = || self.connection.settings.get()?.text("subscription_id");
        RegionScope { subscription: scope.subscription.clone().or_else(configured), region: scope.region.clone() }
    }

    fn can_sign_in(&self) -> bool {
        self.connection.settings.get().is_some_and(|settings| settings.is_known())
    }

    async fn catalogue(&self, scope: &RegionScope, reading: &FactReads) -> Option<Arc<Catalogue>> {
        let read = async {
            let path = format!("{}/Microsoft.Compute/skus", self.providers_path(scope, reading).await?);
            let request =
                Address::new(path, "2021-07-01").get().query("$filter", format!("location eq '{}'", scope.region));
            Ok(Catalogue::of(self.read_pages::<Sku>(request, reading).await?, &scope.region))
        };
        self.catalogues.get(&scope.key(), reading, read).await
    }

    async fn providers_path(&self, scope: &RegionScope, reading: &FactReads) -> Result<String, Error> {
        let subscription = match &scope.subscription {
            Some(subscription) => subscription.clone(),
            None => Box::pin(async { self.connection.arm(&reading.job).await?.subscription().await }).await?,
        };
        Ok(format!("/subscriptions/{}/providers", segment(&subscription)))
    }

    async fn read_one<T: DeserializeOwned>(&self, request: Request, reading: &FactReads) -> Result<T, Error> {
        // Boxed, as the futures of a whole join would not fit on a thread's stack.
        Box::pin(async { self.connection.arm(&reading.job).await?.read_optional(&request, &reading.job).await }).await
    }

    /// Reads every page of a list, or fails: a partial list would give false findings.
    async fn read_pages<T: DeserializeOwned>(
        &self,
        mut request: Request,
        reading: &FactReads,
    ) -> Result<Vec<T>, Error> {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        loop {
            let Page { value, next_link } = self.read_one(request, reading).await?;
            all.extend(value);
            let Some(link) = next_link.filter(|link| !link.is_empty()) else { return Ok(all) };
            if !seen.insert(link.clone()) {
                return Err(Error::Unexpected { call: "A list".into(), problem: "its pages lead in a circle".into() });
            }
            request = Request::get(link);
        }
    }
}

//! Reads the facts that a plan calls for, all at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use poolwright_cloud::{Error, Request, segment};
use poolwright_model::Json;
use poolwright_pool::MachineSize;
use poolwright_pool::preflight::{ClusterPlan, Facts, Reading, Source};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::addresses::{self, SubnetId, SubnetUsage};
use super::quota::{self, Usage};
use super::sizes::{self, Catalogue, Sku};
use super::versions::{self, Asked, Offered, UpgradeProfile};
use crate::arm::Address;
use crate::connection::Connection;
use crate::id::{ClusterId, NAMESPACE};
use crate::values::region_called;

pub struct FactReader {
    connection: Arc<Connection>,
    catalogues: Facts<Catalogue>,
    usages: Facts<Vec<Usage>>,
    networks: Facts<Vec<SubnetUsage>>,
    offered: Facts<Offered>,
    upgrades: Facts<UpgradeProfile>,
}

pub struct Place {
    /// `None` for the provider's own.
    subscription: Option<String>,
    /// Empty while it is not known.
    pub region: String,
}

#[derive(Default)]
pub struct Wanted {
    catalogue: bool,
    usages: bool,
    subnets: BTreeSet<SubnetId>,
    offered: bool,
    upgrades: Option<ClusterId>,
}

impl Wanted {
    pub fn by(cluster: &ClusterPlan, version: Option<&Asked>) -> Self {
        let usages = quota::is_wanted(cluster);
        Self {
            catalogue: usages || sizes::is_wanted(cluster),
            usages,
            subnets: addresses::wanted_subnets(cluster),
            offered: matches!(version, Some(Asked::AtCreation { .. })) || versions::is_wanted_by_pools(cluster),
            upgrades: if let Some(Asked::Upgrade { cluster, .. }) = version { Some(cluster.clone()) } else { None },
        }
    }
}

/// What is `None` or missing is unknown.
pub struct LiveFacts {
    pub catalogue: Option<Arc<Catalogue>>,
    pub usages: Option<Arc<Vec<Usage>>>,
    pub subnets: BTreeMap<SubnetId, SubnetUsage>,
    pub offered: Option<Arc<Offered>>,
    pub upgrades: Option<Arc<UpgradeProfile>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    value: Vec<T>,
    next_link: Option<String>,
}

impl Place {
    pub fn new(subscription: Option<String>, location: &str) -> Self {
        Self { subscription, region: region_called(location) }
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
    pub fn new(connection: Arc<Connection>) -> Self {
        let source = |what, right| Source { what, right };
        Self {
            connection,
            catalogues: Facts::new(source("machine sizes", "Microsoft.Compute/skus/read")),
            usages: Facts::new(source("quota", "Microsoft.Compute/locations/usages/read")),
            networks: Facts::new(source("subnet usage", "Microsoft.Network/virtualNetworks/usages/read")),
            offered: Facts::new(source("versions", "Microsoft.ContainerService/locations/kubernetesversions/read")),
            upgrades: Facts::new(source("upgrades", "Microsoft.ContainerService/managedClusters/upgradeProfiles/read")),
        }
    }

    pub async fn read(&self, place: &Place, wanted: &Wanted, reading: &Reading) -> LiveFacts {
        let place = self.situated(place);
        let (key, is_located) = (place.key(), self.can_ask() && place.is_known());
        let regional = async |namespace: &str, what: &str, version| {
            let path =
                format!("{}/{namespace}/locations/{}/{what}", self.providers(&place, reading).await?, place.region);
            Ok::<_, Error>(Address::new(path, version).get())
        };
        let catalogue = (wanted.catalogue && is_located).then(|| self.catalogue(&place, reading));
        let usages = (wanted.usages && is_located).then(|| {
            let read =
                async { self.pages(regional("Microsoft.Compute", "usages", "2024-07-01").await?, reading).await };
            self.usages.get(&key, reading, read)
        });
        let offered = (wanted.offered && is_located).then(|| {
            let read =
                async { self.one(regional(NAMESPACE, "kubernetesVersions", "2025-10-01").await?, reading).await };
            self.offered.get(&key, reading, read)
        });
        let upgrades = wanted.upgrades.as_ref().filter(|_| self.can_ask()).map(|id| async move {
            let request = Address::aks(id.path()).child("upgradeProfiles/default").get();
            self.upgrades.get(&id.key(), reading, self.one(request, reading)).await
        });
        let subnets = wanted.subnets.iter().filter(|_| self.can_ask()).map(|id| async move {
            let (path, version) = (format!("{}/usages", id.network_path()), "2024-05-01");
            let read = self.pages(Address::new(path.clone(), version).get(), reading);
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
    pub fn listed_size(&self, cluster: &ClusterId, pool: &Json) -> Option<MachineSize> {
        let place = Place::new(Some(cluster.group.subscription.clone()), pool["@location"].as_str()?);
        self.catalogues.known(&place.key())?.size_of(pool)?.machine
    }

    /// Names the provider's own subscription where that takes no sign-in, so that new and running clusters share facts.
    fn situated(&self, place: &Place) -> Place {
        let configured = || self.connection.settings.get()?.text("subscription_id");
        Place { subscription: place.subscription.clone().or_else(configured), region: place.region.clone() }
    }

    fn can_ask(&self) -> bool {
        self.connection.settings.get().is_some_and(|settings| settings.is_known())
    }

    async fn catalogue(&self, place: &Place, reading: &Reading) -> Option<Arc<Catalogue>> {
        let read = async {
            let path = format!("{}/Microsoft.Compute/skus", self.providers(place, reading).await?);
            let request =
                Address::new(path, "2021-07-01").get().query("$filter", format!("location eq '{}'", place.region));
            Ok(Catalogue::of(self.pages::<Sku>(request, reading).await?, &place.region))
        };
        self.catalogues.get(&place.key(), reading, read).await
    }

    async fn providers(&self, place: &Place, reading: &Reading) -> Result<String, Error> {
        let subscription = match &place.subscription {
            Some(subscription) => subscription.clone(),
            None => Box::pin(async { self.connection.arm(&reading.job).await?.subscription().await }).await?,
        };
        Ok(format!("/subscriptions/{}/providers", segment(&subscription)))
    }

    async fn one<T: DeserializeOwned>(&self, request: Request, reading: &Reading) -> Result<T, Error> {
        // Boxed, as the futures of a whole join would not fit on a thread's stack.
        Box::pin(async { self.connection.arm(&reading.job).await?.read_optional(&request, &reading.job).await }).await
    }

    /// A list is a fact only as a whole.
    async fn pages<T: DeserializeOwned>(&self, mut request: Request, reading: &Reading) -> Result<Vec<T>, Error> {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        loop {
            let Page { value, next_link } = self.one(request, reading).await?;
            all.extend(value);
            let Some(link) = next_link.filter(|link| !link.is_empty()) else { return Ok(all) };
            if !seen.insert(link.clone()) {
                return Err(Error::Unexpected { call: "A list".into(), problem: "its pages lead in a circle".into() });
            }
            request = Request::get(link);
        }
    }
}

//! A managed cluster, with its pools and maintenance configurations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::errors::{aks, field_error};
use super::ids::{self, ClusterId};
use super::merge::merge;
use super::pool::Pool;
use super::versions::OfferedVersions;
use super::{Answer, checks, combinations, defaults};
use crate::fields::Fields;
use crate::limits::AzureLimits;
use crate::uuids;
use crate::version::Version;

const POOLS: &str = "properties.agentPoolProfiles";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cluster {
    pub group: String,
    /// The cluster as the API shows it, without the pools.
    pub body: Value,
    pub pools: Vec<Pool>,
    pub maintenance: BTreeMap<String, Value>,
}

impl Cluster {
    pub(super) fn create(id: ClusterId, sent: &Value, limits: &AzureLimits) -> Answer<Self> {
        let mut body = json!({"id": id.id(), "name": id.name, "type": "Microsoft.ContainerService/ManagedClusters"});
        merge(&mut body, &own_fields(sent));
        checks::new_cluster(&body)?;
        defaults::complete(&mut body, id.group, sent, OfferedVersions(limits))?;
        checks::cluster(&body)?;
        OfferedVersions(limits).check(None, body.at("properties"))?;
        let mut cluster = Self { group: id.group.to_owned(), body, pools: Vec::new(), maintenance: BTreeMap::new() };
        for profile in sent.items(POOLS) {
            let mut profile = profile.clone();
            profile.fill(json!({"mode": "System"}));
            cluster.set_pool(Pool::create(profile.text("name"), &profile, cluster.properties(), limits)?);
        }
        checks::pools(&cluster.pools)?;
        combinations::check_request(None, &cluster, sent)?;
        combinations::check(None, &cluster, &cluster.pools)?;
        Ok(cluster)
    }

    /// The cluster after a PUT. Pools that the request lists are updated, and the rest are kept.
    pub(super) fn updated(&self, sent: &Value, limits: &AzureLimits) -> Answer<Self> {
        let mut cluster = self.clone();
        // Resource Manager owns tags, and its PUT replaces them even when they are left out.
        cluster.body.clear("tags");
        merge(&mut cluster.body, &own_fields(sent));
        defaults::complete(&mut cluster.body, &self.group, sent, OfferedVersions(limits))?;
        checks::cluster_change(&self.body, &cluster.body)?;
        OfferedVersions(limits).check(Some(self.properties()), cluster.properties())?;
        checks::cluster(&cluster.body)?;
        for profile in sent.items(POOLS) {
            let name = profile.text("name");
            let pool = self.pool(name).ok_or_else(|| {
                let message = format!("Agent pool '{name}' is new. Add pools through the agent pool API.");
                field_error("agentPoolProfiles", "BadRequest", message)
            })?;
            cluster.set_pool(pool.updated(profile, cluster.properties(), limits)?);
        }
        for pool in &cluster.pools {
            checks::skew(&pool.name, &pool.properties, cluster.properties())?;
        }
        checks::pools(&cluster.pools)?;
        combinations::check_request(Some(self), &cluster, sent)?;
        combinations::check(Some(self), &cluster, &cluster.pools)?;
        Ok(cluster)
    }

    pub(super) fn key(&self) -> String {
        self.body.text("id").to_lowercase()
    }

    pub(super) fn properties(&self) -> &Value {
        self.body.at("properties")
    }

    pub(super) fn region(&self) -> &str {
        self.body.text("location")
    }

    /// The control plane's version.
    pub(super) fn version(&self) -> Option<Version> {
        Version::parse(self.properties().text("currentKubernetesVersion"))
    }

    pub(super) fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn pool_mut(&mut self, name: &str) -> Option<&mut Pool> {
        self.pools.iter_mut().find(|pool| pool.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn set_pool(&mut self, pool: Pool) {
        match self.pool_mut(&pool.name) {
            Some(stored) => *stored = pool,
            None => self.pools.push(pool),
        }
    }

    pub(super) fn view(&self) -> Value {
        let profiles = self.pools.iter().map(|pool| {
            let mut profile = pool.properties.clone();
            profile.put("name", pool.name.as_str());
            profile
        });
        let mut view = self.body.clone();
        view.put(POOLS, profiles.collect::<Value>());
        view
    }

    pub(super) fn pool_view(&self, name: &str) -> Option<Value> {
        let pool = self.pool(name)?;
        Some(json!({
            "id": format!("{}/agentPools/{}", self.body.text("id"), pool.name),
            "name": pool.name,
            "type": "Microsoft.ContainerService/managedClusters/agentPools",
            "properties": pool.properties,
        }))
    }

    /// Applies an unchecked change to [`Self::view`].
    pub(super) fn edit(&mut self, change: &mut dyn FnMut(&mut Value)) {
        let mut view = self.view();
        change(&mut view);
        for profile in view.items(POOLS) {
            if let Some(pool) = self.pool_mut(profile.text("name")) {
                pool.properties = profile.clone();
                pool.properties.clear("name");
            }
        }
        view.clear(POOLS);
        self.body = view;
        self.touch();
    }

    pub(super) fn touch(&mut self) {
        self.body.put("eTag", uuids::random());
        self.pools.iter_mut().for_each(Pool::touch);
    }

    /// Unlike a cluster or a pool, a maintenance configuration is replaced whole.
    pub(super) fn put_maintenance(&mut self, name: &str, sent: &Value) -> Answer<Value> {
        if !["default", "aksManagedAutoUpgradeSchedule", "aksManagedNodeOSUpgradeSchedule"].contains(&name) {
            return Err(aks(400, "InvalidParameter", format!("'{name}' is not a maintenance configuration name.")));
        }
        let id = ClusterId { group: &self.group, name: self.body.text("name") }.id();
        let id = format!("{}/maintenanceConfigurations/{name}", id.replacen("resourcegroups", "resourceGroups", 1));
        let mut configuration = json!({"id": id, "name": name});
        merge(&mut configuration, &json!({"properties": sent.at("properties")}));
        if configuration.has("properties.maintenanceWindow") {
            let today = jiff::Timestamp::now().strftime("%F").to_string();
            configuration
                .fill(json!({"properties": {"maintenanceWindow": {"startDate": today, "utcOffset": "+00:00"}}}));
        }
        checks::maintenance(configuration.at("properties"))?;
        self.maintenance.insert(name.to_owned(), configuration.clone());
        Ok(configuration)
    }
}

/// The part of a request that is about the cluster itself and that a client may set.
fn own_fields(sent: &Value) -> Value {
    let mut fields = sent.clone();
    for path in ["id", "name", "type", "properties.powerState", POOLS] {
        fields.clear(path);
    }
    fields.put_nonzero("location", ids::location(sent.text("location")));
    fields
}

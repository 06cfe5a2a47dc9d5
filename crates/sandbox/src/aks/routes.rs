//! The routes under a subscription.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{aks, arm, no_route};
use super::ids::{self, ClusterId, ResourceId, Target};
use super::operations::OperationKind;
use super::pool::{Machines, Pool};
use super::resources::{is_under, passes};
use super::versions::OfferedVersions;
use super::{
    Answer, Azure, SUBSCRIPTION, TENANT, checks, combinations, credentials, permissions, sign_in, version_lists,
};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::{Call, Reply};

const POOLS_PER_PAGE: usize = 50;

impl Azure {
    pub(super) fn route(&mut self, call: &Call, context: &Context) -> Answer {
        sign_in::authorize(call)?;
        if !call.trusted && !call.query.contains_key("api-version") {
            return Err(arm(400, "MissingApiVersionParameter", "The api-version query parameter is required."));
        }
        let method = call.method.as_str();
        if matches!(method, "PUT" | "PATCH") && !call.body.is_object() {
            return Err(arm(400, "InvalidRequestContent", "The request content must be a JSON object."));
        }
        let target = Target::parse(&call.path);
        if context.throttle && !call.trusted {
            self.buckets.spend(call, target)?;
        }
        permissions::check(call, target, context.limits)?;
        let limits = &context.limits.azure;
        let offered = OfferedVersions(limits);
        match (method, target) {
            ("GET", Target::Subscription) if call.segments().len() == 1 => Ok(list([subscription()])),
            ("GET", Target::Subscription) => Ok(Reply::ok(subscription())),
            ("GET", Target::Providers) => Ok(list(providers())),
            ("GET", Target::Orchestrators) => Ok(version_lists::orchestrators(call, offered)),
            ("GET", Target::KubernetesVersions) => Ok(version_lists::kubernetes_versions(offered)),
            ("GET", Target::Skus) => self.list_skus(call, limits),
            ("GET", Target::ComputeUsages(region)) => Ok(self.list_usages(&ids::location(region), limits)),
            ("GET", Target::NetworkUsages) => {
                Ok(self.list_subnet_usages(ids::parent(&format!("/{}", call.segments().join("/")), 1), limits))
            }
            ("GET", Target::Operation(id)) => self.operations.status(id),
            ("GET", Target::OperationResult(id)) => self.operations.result(id),
            ("GET", Target::Resources { group, kind }) => self.list_resources(group, kind, call),

            ("GET", Target::Groups) => Ok(list(self.resources.groups().cloned())),
            ("GET", Target::Group(name)) => Ok(Reply::ok(self.group(name)?)),
            ("PUT", Target::Group(name)) => self.resources.put_group(name, &call.body),
            ("PATCH", Target::Group(name)) => self.resources.patch_group(name, &call.body),
            ("DELETE", Target::Group(name)) => self.delete_group(name, context),

            (_, Target::Foreign { group }) => self.serve_neighbour(group, call),

            ("GET", Target::Cluster(id)) => Ok(Reply::ok(self.cluster(id)?.view())),
            ("PUT", Target::Cluster(id)) => self.put_cluster(id, call, context),
            ("DELETE", Target::Cluster(id)) => self.delete_cluster(id, call, context),
            ("GET", Target::ClusterUpgrades(id)) => Ok(version_lists::cluster_upgrades(self.cluster(id)?, offered)),
            ("POST", Target::Action(id, action)) => self.act(id, action, call, context),

            ("GET", Target::Pools(id)) => Ok(page_of_pools(self.cluster(id)?, call, context)),
            ("GET", Target::Pool(id, name)) => Ok(Reply::ok(pool_view(self.cluster(id)?, name)?)),
            ("PUT", Target::Pool(id, name)) => self.put_pool(id, name, call, context),
            ("DELETE", Target::Pool(id, name)) => self.delete_pool(id, name, call, context),
            ("GET", Target::PoolUpgrades(id, name)) => {
                let cluster = self.cluster(id)?;
                Ok(version_lists::pool_upgrades(cluster, &pool_view(cluster, name)?, offered))
            }
            ("GET", Target::PoolVersions(id)) => Ok(version_lists::pool_versions(self.cluster(id)?, offered)),

            ("GET", Target::MaintenanceList(id)) => Ok(list(self.cluster(id)?.maintenance.values().cloned())),
            ("GET", Target::Maintenance(id, name)) => match self.cluster(id)?.maintenance.get(name) {
                Some(configuration) => Ok(Reply::ok(configuration.clone())),
                None => Err(aks(404, "NotFound", format!("Could not find the maintenance configuration {name}."))),
            },
            ("PUT", Target::Maintenance(id, name)) => {
                Ok(Reply::ok(self.cluster_mut(id)?.put_maintenance(name, &call.body)?))
            }
            ("DELETE", Target::Maintenance(id, name)) => {
                let existed = self.cluster_mut(id)?.maintenance.remove(name).is_some();
                Ok(Reply::new(if existed { 200 } else { 204 }, Value::Null))
            }
            _ => Err(no_route(call)),
        }
    }

    /// A resource group, which may be the one that AKS keeps for a cluster's nodes.
    pub(super) fn group(&self, name: &str) -> Answer<Value> {
        let is_owner = |cluster: &&Cluster| cluster.properties().text("nodeResourceGroup").eq_ignore_ascii_case(name);
        self.resources.group(name).cloned().or_else(|missing| {
            let owner = &self.clusters.values().find(is_owner).ok_or(missing)?.body;
            let name = owner.text("properties.nodeResourceGroup");
            Ok(json!({
                "id": ids::group_id(name), "name": name, "location": owner.at("location"), "managedBy": owner.at("id"),
                "properties": {"provisioningState": "Succeeded"},
            }))
        })
    }

    pub(super) fn cluster(&self, id: ClusterId) -> Answer<&Cluster> {
        self.resources.group(id.group)?;
        self.clusters.get(&id.key()).ok_or_else(|| no_cluster(id))
    }

    fn cluster_mut(&mut self, id: ClusterId) -> Answer<&mut Cluster> {
        self.clusters.get_mut(&id.key()).ok_or_else(|| no_cluster(id))
    }

    fn list_resources(&self, group: Option<&str>, kind: Option<(&str, &str)>, call: &Call) -> Answer {
        let scope = match group {
            Some(name) => self.group(name)?.text("id").to_owned(),
            None => "/subscriptions".to_owned(),
        };
        let filter = match kind {
            Some((namespace, kind)) => format!("resourceType eq '{namespace}/{kind}'"),
            None => call.query.get("$filter").cloned().unwrap_or_default(),
        };
        let is_listed = |resource: &&Value| ResourceId::parse(resource.text("id")).is_some_and(|id| id.is_top_level());
        let foreign = self.resources.foreign().filter(is_listed).cloned();
        let resources = self.clusters.values().map(Cluster::view).chain(foreign);
        Ok(list(resources.filter(|resource| is_under(resource.text("id"), &scope) && passes(resource, &filter))))
    }

    /// Deletes the group and its contents at once, but replies as a long-running operation does.
    fn delete_group(&mut self, name: &str, context: &Context) -> Answer {
        self.resources.group(name)?;
        let started = if context.will_succeed() {
            let id = ids::group_id(name);
            self.resources.remove(&id);
            self.clusters.retain(|key, _| !is_under(key, &id));
            self.operations.finished("global", context)
        } else {
            self.operations.blocked(name, context)
        };
        let mut reply = started.reply(202, Value::Null);
        reply.headers.remove("azure-asyncoperation");
        Ok(reply)
    }

    fn put_cluster(&mut self, id: ClusterId, call: &Call, context: &Context) -> Answer {
        self.resources.group(id.group)?;
        let existing = self.clusters.get(&id.key());
        self.operations.check_idle(&id.key(), None)?;
        check_etag(call, existing.map(|cluster| &cluster.body))?;
        let limits = &context.limits.azure;
        let (changed, verb, status) = match existing {
            Some(existing) => (existing.updated(&call.body, limits)?, OperationKind::Updating, 200),
            None => (Cluster::create(id, &call.body, limits)?, OperationKind::Creating, 201),
        };
        let failure = self.admit(&changed, None, limits)?;
        // A change that will fail for lack of addresses is not stored, so the existing machines stay.
        let mut cluster = existing.filter(|_| failure.is_some()).cloned().unwrap_or(changed);
        let context = &context.failing(failure);
        let reply = self.operations.start(&mut cluster, None, verb, context).reply(status, cluster.view());
        self.clusters.insert(id.key(), cluster);
        Ok(reply)
    }

    fn delete_cluster(&mut self, id: ClusterId, call: &Call, context: &Context) -> Answer {
        let Some(cluster) = self.clusters.get_mut(&id.key()) else { return Ok(Reply::new(204, Value::Null)) };
        self.operations.check_idle(&id.key(), None)?;
        check_etag(call, Some(&cluster.body))?;
        Ok(self.operations.start(cluster, None, OperationKind::Deleting, context).reply(202, Value::Null))
    }

    fn act(&mut self, id: ClusterId, action: &str, call: &Call, context: &Context) -> Answer {
        let cluster = self.clusters.get_mut(&id.key()).ok_or_else(|| no_cluster(id))?;
        match action {
            "listClusterUserCredential" => credentials::list(cluster, "clusterUser", context),
            "listClusterAdminCredential" => credentials::list(cluster, "clusterAdmin", context),
            "listClusterMonitoringUserCredential" => credentials::list(cluster, "clusterMonitoringUser", context),
            "resetServicePrincipalProfile" => {
                self.operations.check_idle(&id.key(), None)?;
                if cluster.body.has("identity") || !call.body.has("clientId") || !call.body.has("secret") {
                    let message = "This needs a clientId, a secret, and a cluster that has no managed identity.";
                    return Err(aks(400, "BadRequest", message));
                }
                cluster.body.put("properties.servicePrincipalProfile.clientId", call.body.text("clientId"));
                Ok(self.operations.start(cluster, None, OperationKind::Updating, context).reply(202, Value::Null))
            }
            "abort" if self.operations.abort(&id.key()) => {
                Ok(self.operations.finished(cluster.body.text("location"), context).reply(202, cluster.view()))
            }
            "abort" => Err(aks(409, "OperationNotAllowed", "No operation is running on the cluster.")),
            _ => Err(no_route(call)),
        }
    }

    fn put_pool(&mut self, id: ClusterId, name: &str, call: &Call, context: &Context) -> Answer {
        let cluster = self.clusters.get(&id.key()).ok_or_else(|| no_cluster(id))?;
        let limits = &context.limits.azure;
        self.operations.check_idle(&id.key(), Some(name))?;
        let (existing, sent) = (cluster.pool(name), call.body.at("properties"));
        check_etag(call, existing.map(|pool| &pool.properties))?;
        let pool = match existing {
            Some(existing) => existing.updated(sent, cluster.properties(), limits)?,
            None => Pool::create(name, sent, cluster.properties(), limits)?,
        };
        let (verb, status) =
            existing.map_or((OperationKind::Creating, 201), |existing| (existing.verb_for(&pool), 200));
        let name = pool.name.clone();
        let pools = || cluster.pools.iter().filter(|other| other.name != name).chain([&pool]);
        checks::pools(pools())?;
        combinations::check(Some(cluster), cluster, pools())?;
        let mut changed = cluster.clone();
        changed.set_pool(pool);
        let failure = self.admit(&changed, Some(&name), limits)?;
        // A change that will fail for lack of addresses is not stored, so the existing machines stay.
        let mut cluster = if failure.is_some() && existing.is_some() { cluster.clone() } else { changed };
        let started = self.operations.start(&mut cluster, Some(&name), verb, &context.failing(failure));
        let reply = started.reply(status, pool_view(&cluster, &name)?);
        self.clusters.insert(id.key(), cluster);
        Ok(reply)
    }

    fn delete_pool(&mut self, id: ClusterId, name: &str, call: &Call, context: &Context) -> Answer {
        let cluster = self.clusters.get_mut(&id.key()).ok_or_else(|| no_cluster(id))?;
        let Some(mut pool) = cluster.pool(name).cloned() else { return Ok(Reply::new(204, Value::Null)) };
        self.operations.check_idle(&id.key(), Some(name))?;
        check_etag(call, Some(&pool.properties))?;
        let stays = |other: &&Pool| other.name != pool.name && other.properties.text("provisioningState") != "Deleting";
        checks::pools(cluster.pools.iter().filter(stays))?;
        if pool.machines == Machines::Running && context.will_succeed() {
            let ignores = call.query.get("ignore-pod-disruption-budget").is_some_and(|value| value == "true");
            pool.machines = Machines::Draining { honours_budgets: !ignores };
        }
        let name = pool.name.clone();
        cluster.set_pool(pool);
        Ok(self.operations.start(cluster, Some(&name), OperationKind::Deleting, context).reply(202, Value::Null))
    }
}

pub(super) fn list(items: impl IntoIterator<Item = Value>) -> Reply {
    Reply::ok(json!({"value": items.into_iter().collect::<Value>()}))
}

fn no_cluster(ClusterId { group, name }: ClusterId) -> Reply {
    let kind = "Microsoft.ContainerService/managedClusters";
    arm(404, "ResourceNotFound", format!("The Resource '{kind}/{name}' under resource group '{group}' was not found."))
}

/// `stored` is the object that holds the `eTag`, if the resource exists.
fn check_etag(call: &Call, stored: Option<&Value>) -> Answer<()> {
    let is_current =
        |wanted: &str| stored.is_some_and(|stored| ["*", stored.text("eTag")].contains(&wanted.trim_matches('"')));
    if call.header("if-match").is_some_and(|wanted| !is_current(wanted)) {
        Err(aks(412, "PreconditionFailed", "The ETag in If-Match is not the resource's current one."))
    } else if call.header("if-none-match").is_some_and(is_current) {
        Err(aks(412, "PreconditionFailed", "If-None-Match was given and the resource exists."))
    } else {
        Ok(())
    }
}

fn pool_view(cluster: &Cluster, name: &str) -> Answer<Value> {
    cluster.pool_view(name).ok_or_else(|| aks(404, "NotFound", format!("Could not find the agent pool {name}.")))
}

/// Every page that has a pool links to a next page, so the last page is empty.
fn page_of_pools(cluster: &Cluster, call: &Call, context: &Context) -> Reply {
    let query = |name: &str| call.query.get(name).map_or("", String::as_str);
    let skip = query("skipToken").parse().unwrap_or(0);
    let pools = cluster.pools.iter().skip(skip).take(POOLS_PER_PAGE);
    let mut page = list(pools.filter_map(|pool| cluster.pool_view(&pool.name)));
    if skip < cluster.pools.len() {
        let (url, path, version, next) = (context.url, &call.path, query("api-version"), skip + POOLS_PER_PAGE);
        page.body.put("nextLink", format!("{url}{path}?api-version={version}&skipToken={next}"));
    }
    page
}

fn subscription() -> Value {
    json!({
        "id": format!("/subscriptions/{SUBSCRIPTION}"), "subscriptionId": SUBSCRIPTION, "tenantId": TENANT,
        "displayName": "Poolwright sandbox", "state": "Enabled", "authorizationSource": "RoleBased",
        "subscriptionPolicies": {
            "locationPlacementId": "Public_2014-09-01", "quotaId": "PayAsYouGo_2014-09-01", "spendingLimit": "Off",
        },
    })
}

fn providers() -> [Value; 3] {
    ["Microsoft.ContainerService", "Microsoft.Network", "Microsoft.Resources"].map(|namespace| {
        let id = format!("/subscriptions/{SUBSCRIPTION}/providers/{namespace}");
        json!({"id": id, "namespace": namespace, "registrationState": "Registered"})
    })
}

//! Resources of other Azure services that configurations create with a cluster: networks, identities, roles and logs.
//!
//! Each is stored as it is sent, with the identifiers that Azure makes up for it. Its settings are not checked.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::errors::{arm, no_route};
use super::ids::{self, ResourceId, Target};
use super::resources::{is_under, passes};
use super::routes::list;
use super::{Answer, Azure, SUBSCRIPTION, TENANT};
use crate::fields::Fields;
use crate::message::{Call, Reply};
use crate::uuids;

const NETWORK: &str = "microsoft.network/virtualnetworks";
const SUBNET: &str = "microsoft.network/virtualnetworks/subnets";
const ROLE: &str = "microsoft.authorization/roledefinitions";
const WORKSPACE: &str = "microsoft.operationalinsights/workspaces";
const CLUSTER_LOGS: [&str; 11] = [
    "cloud-controller-manager",
    "cluster-autoscaler",
    "csi-azuredisk-controller",
    "csi-azurefile-controller",
    "csi-snapshot-controller",
    "guard",
    "kube-apiserver",
    "kube-audit",
    "kube-audit-admin",
    "kube-controller-manager",
    "kube-scheduler",
];

impl Azure {
    pub(super) fn serve_neighbour(&mut self, group: Option<&str>, call: &Call) -> Answer {
        let path = format!("/{}", call.segments().join("/"));
        let id = ResourceId::parse(&path).ok_or_else(|| no_route(call))?;
        let kind = id.kind.to_lowercase();
        match (call.method.as_str(), id.name) {
            ("GET", None) => self.list_neighbours(&id, call),
            // A role has one definition, which can be read through any scope.
            ("GET", Some(name)) if kind == ROLE => Ok(Reply::ok(self.neighbour(&role_id(name))?)),
            ("GET", Some(_)) => Ok(Reply::ok(self.neighbour(&path)?)),
            ("PUT", Some(_)) => {
                if let Some(group) = group {
                    self.group(group)?;
                }
                if let Target::Cluster(cluster) = Target::parse(id.scope) {
                    self.cluster(cluster)?;
                }
                self.put_neighbour(&path, call.body.clone())
            }
            ("PATCH", Some(_)) => {
                let mut resource = self.neighbour(&path)?;
                for (field, value) in call.body.as_object().into_iter().flatten() {
                    if field == "properties" {
                        resource.overlay(field, value)
                    } else {
                        resource.put(field, value.clone())
                    }
                }
                self.put_neighbour(&path, resource)
            }
            ("DELETE", Some(_)) if [NETWORK, SUBNET].contains(&&*kind) && self.is_named_by_a_pool(&path) => {
                Err(arm(400, "InUseSubnetCannotBeDeleted", format!("A node pool uses {path}. Delete the pool first.")))
            }
            ("DELETE", Some(name)) => {
                self.resources.remove(&if kind == ROLE { role_id(name) } else { path });
                Ok(Reply::ok(Value::Null))
            }
            ("POST", None) if kind.strip_suffix("/sharedkeys") == Some(WORKSPACE) => {
                self.neighbour(ids::parent(&path, 1))?;
                let key =
                    |which: &str| BASE64_STANDARD.encode(uuids::stable(&format!("{which}{}", path.to_lowercase())));
                Ok(Reply::ok(json!({"primarySharedKey": key("primary"), "secondarySharedKey": key("secondary")})))
            }
            _ => Err(no_route(call)),
        }
    }

    fn neighbour(&self, path: &str) -> Answer<Value> {
        let id = ResourceId::parse(path);
        let missing = || arm(404, "ResourceNotFound", format!("The Resource '{path}' was not found."));
        let id = id.ok_or_else(missing)?;
        let mut resource = match self.resources.get(path) {
            Some(stored) => stored.clone(),
            None if self.is_taken_to_exist(&id) => {
                id.describe(json!({"properties": {"provisioningState": "Succeeded"}}))
            }
            None => return Err(missing()),
        };
        if id.kind.eq_ignore_ascii_case(NETWORK) {
            resource.put("properties.subnets", self.children(&format!("{path}/subnets")));
        } else if id.kind.eq_ignore_ascii_case(SUBNET) {
            let policies =
                json!({"privateEndpointNetworkPolicies": "Disabled", "privateLinkServiceNetworkPolicies": "Enabled"});
            resource.fill(json!({"properties": policies}));
        }
        Ok(resource)
    }

    /// Whether to pretend that a network or subnet exists. Configurations often name one that another team made, but a
    /// provider checks that one is absent before creating it. So pretend only if its parent is absent or it is in use.
    fn is_taken_to_exist(&self, id: &ResourceId) -> bool {
        let home = match id.kind.to_lowercase().as_str() {
            NETWORK => id.scope,
            SUBNET => ids::parent(id.path, 2),
            _ => return false,
        };
        self.resources.get(home).is_none() || self.is_named_by_a_pool(id.path)
    }

    fn is_named_by_a_pool(&self, network: &str) -> bool {
        let mut pools = self.clusters.values().flat_map(|cluster| &cluster.pools);
        pools.any(|pool| {
            ["vnetSubnetID", "podSubnetID"].iter().any(|field| is_under(pool.properties.text(field), network))
        })
    }

    fn children(&self, collection: &str) -> Vec<Value> {
        let is_child = |resource: &&Value| ids::parent(resource.text("id"), 1).eq_ignore_ascii_case(collection);
        self.resources.foreign().filter(is_child).cloned().collect()
    }

    fn put_neighbour(&mut self, path: &str, mut resource: Value) -> Answer {
        let id = ResourceId::parse(path).ok_or_else(|| arm(400, "InvalidResourceId", format!("'{path}' is no id.")))?;
        let uuid = |purpose: &str| uuids::stable(&format!("{purpose}{}", path.to_lowercase()));
        if resource.text("identity.type").contains("SystemAssigned") {
            resource.overlay("identity", &json!({"principalId": uuid("principal"), "tenantId": TENANT}));
        }
        let made_up = match id.kind.to_lowercase().as_str() {
            NETWORK => {
                self.replace_subnets(path, &resource)?;
                resource.clear("properties.subnets");
                json!({"resourceGuid": uuid("guid")})
            }
            ROLE => return Ok(self.put_role(id.name.unwrap_or_default(), resource)),
            WORKSPACE => json!({"customerId": uuid("customer")}),
            "microsoft.authorization/roleassignments" => {
                json!({"scope": id.scope, "principalType": "ServicePrincipal"})
            }
            "microsoft.managedidentity/userassignedidentities" => {
                json!({"clientId": uuid("client"), "principalId": uuid("principal"), "tenantId": TENANT})
            }
            // An address of a range that is reserved for documentation.
            "microsoft.network/publicipaddresses" => {
                json!({"ipAddress": format!("203.0.113.{}", crate::fingerprint(&path.to_lowercase()) % 254 + 1)})
            }
            _ => json!({}),
        };
        resource.fill(json!({"properties": made_up}));
        let mut reply = self.resources.store(id.describe(resource));
        reply.body = self.neighbour(path)?;
        // These services give a create and an update the same status, and their clients accept no other.
        match id.kind.to_lowercase().as_str() {
            "microsoft.insights/diagnosticsettings" => reply.status = 200,
            "microsoft.authorization/roleassignments" => reply.status = 201,
            _ => {}
        }
        Ok(reply)
    }

    /// A network's PUT that lists subnets deletes the others.
    fn replace_subnets(&mut self, network: &str, sent: &Value) -> Answer<()> {
        let collection = format!("{network}/subnets");
        if sent.has("properties.subnets") {
            self.resources.remove(&collection);
        }
        for subnet in sent.items("properties.subnets") {
            self.put_neighbour(&format!("{collection}/{}", subnet.text("name")), subnet.clone())?;
        }
        Ok(())
    }

    fn put_role(&mut self, name: &str, mut role: Value) -> Reply {
        role.fill(json!({"name": name, "type": "Microsoft.Authorization/roleDefinitions"}));
        role.put("id", role_id(name));
        self.resources.store(role)
    }

    fn list_neighbours(&mut self, id: &ResourceId, call: &Call) -> Answer {
        let filter = call.query.get("$filter").map_or("", String::as_str);
        match id.kind.to_lowercase().as_str() {
            ROLE => Ok(list(self.roles(filter))),
            "microsoft.insights/diagnosticsettingscategories" => {
                let Target::Cluster(cluster) = Target::parse(id.scope) else { return Err(no_route(call)) };
                self.cluster(cluster)?;
                let categories = CLUSTER_LOGS.map(|name| (name, "Logs")).into_iter().chain([("AllMetrics", "Metrics")]);
                Ok(list(categories.map(|(name, kind)| json!({"name": name, "properties": {"categoryType": kind}}))))
            }
            _ => Ok(list(self.children(id.path).into_iter().filter(|resource| passes(resource, filter)))),
        }
    }

    /// Lists roles. The sandbox has no catalogue of built-in roles, so looking one up by name creates it.
    fn roles(&mut self, filter: &str) -> Vec<Value> {
        let mut roles = self.children(ids::parent(&role_id("any"), 1));
        roles.retain(|role| passes(role, filter));
        if let Some(name) = filter.strip_prefix("roleName eq ").filter(|_| roles.is_empty()) {
            let name = name.trim_matches('\'');
            let role = json!({"properties": {"roleName": name, "type": "BuiltInRole", "assignableScopes": ["/"]}});
            roles.push(self.put_role(&uuids::stable(&name.to_lowercase()), role).body);
        }
        roles
    }
}

fn role_id(name: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Authorization/roleDefinitions/{name}")
}

//! Other resources that configurations create with a cluster: Compute's networking, IAM policies and enabled services.
//!
//! Each object is stored as it is sent, and its settings are not checked. Its operations are done at once.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::Location;
use super::refusal::{Refusal, Result, refuse_if};
use super::routes::listing;
use super::{PROJECT, PROJECT_NUMBER, checks, ids, no_route, operation};
use crate::fields::Fields;
use crate::message::Call;

const GLOBAL: [&str; 4] = ["addresses", "firewalls", "networks", "routes"];
const REGIONAL: [&str; 3] = ["addresses", "routers", "subnetworks"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Neighbours {
    /// By the path below the project.
    compute: BTreeMap<String, Value>,
    /// By the id of the project or the service account.
    policies: BTreeMap<String, Value>,
    services: BTreeSet<String>,
}

impl Neighbours {
    /// `path` is what follows the project.
    pub(super) fn serve_compute(&mut self, call: &Call, path: &[&str]) -> Result<Value> {
        let method = call.method.as_str();
        let (scope, kind, rest) = match path {
            ["zones"] if method == "GET" => return Ok(listing("items", zones().into_iter())),
            ["global", kind, rest @ ..] if GLOBAL.contains(kind) => ("global".to_owned(), kind, rest),
            ["regions", region, kind, rest @ ..] if REGIONAL.contains(kind) => {
                (format!("regions/{}", Location::parse(region)?.name()), kind, rest)
            }
            _ => return Err(no_route(call)),
        };
        let collection = format!("{scope}/{kind}");
        let key = |name: &str| format!("{collection}/{name}");
        let name = match (method, rest) {
            ("GET", []) => {
                let objects = self.compute.iter().filter(|(path, _)| path.starts_with(&key("")));
                return Ok(listing("items", objects.map(|(_, object)| object.clone())));
            }
            ("GET", [name]) => return self.object(&key(name)).cloned(),
            ("POST", []) => {
                let name = call.body.text("name");
                refuse_if!(!checks::is_rfc1035(name, 63), "Invalid value for field 'resource.name': {name:?}.");
                if self.compute.contains_key(&key(name)) {
                    return Err(Refusal::new(409, format!("The resource '{}' already exists", link(&key(name)))));
                }
                self.compute.insert(key(name), created(&key(name), &scope, call.body.clone()));
                name
            }
            ("PATCH" | "PUT", [name])
            | ("POST", [name, "setLabels" | "setPrivateIpGoogleAccess" | "expandIpCidrRange"]) => {
                let object = self.object(&key(name))?;
                call.body.as_object().into_iter().flatten().for_each(|(field, value)| object.put(field, value.clone()));
                complete_links(object);
                name
            }
            ("DELETE", [name]) => {
                self.object(&key(name))?;
                self.compute.remove(&key(name));
                name
            }
            _ => return Err(no_route(call)),
        };
        Ok(json!({
            "kind": "compute#operation", "name": operation::new_name(), "status": "DONE", "progress": 100,
            "targetLink": link(&key(name)),
        }))
    }

    fn object(&mut self, path: &str) -> Result<&mut Value> {
        self.compute.get_mut(path).ok_or_else(|| not_found(path))
    }

    /// `verb` is `getIamPolicy` or `setIamPolicy`.
    pub(super) fn serve_policy(&mut self, call: &Call, owner: &str, verb: &str) -> Result<Value> {
        let with_etag = |mut policy: Value| {
            policy.put("etag", BASE64_STANDARD.encode(ids::fingerprint(policy.at("bindings"))));
            policy
        };
        let current = self.policies.get(owner).cloned().unwrap_or_else(|| with_etag(json!({"version": 1})));
        if verb == "getIamPolicy" {
            return Ok(current);
        }
        let sent = call.body.at("policy");
        refuse_if!(!sent.is_object(), "Field \"policy\" is required.");
        if sent.has("etag") && sent.at("etag") != current.at("etag") {
            return Err(Refusal::aborted("There were concurrent policy changes. Read the policy again."));
        }
        let policy = with_etag(sent.clone());
        self.policies.insert(owner.to_owned(), policy.clone());
        Ok(policy)
    }

    /// Service Usage. Any name is a service, and the sandbox's APIs answer whether or not they are enabled.
    pub(super) fn serve_services(&mut self, call: &Call, path: &[&str]) -> Result<Value> {
        let view = |name: &str| {
            let state = if self.services.contains(name) { "ENABLED" } else { "DISABLED" };
            let path = format!("projects/{PROJECT_NUMBER}/services/{name}");
            json!({"name": path, "config": {"name": name}, "state": state})
        };
        match (call.method.as_str(), path) {
            ("GET", ["services"]) => return Ok(listing("services", self.services.iter().map(|name| view(name)))),
            ("GET", ["services", name]) => return Ok(view(name)),
            ("POST", ["services:batchEnable"]) => self.services.extend(call.body.texts("serviceIds")),
            ("POST", ["services", action]) => match action.split_once(':') {
                Some((name, "enable")) => drop(self.services.insert(name.to_owned())),
                Some((name, "disable")) => drop(self.services.remove(name)),
                _ => return Err(no_route(call)),
            },
            _ => return Err(no_route(call)),
        }
        Ok(json!({"name": "operations/noop.DONE_OPERATION", "done": true, "response": {}}))
    }
}

/// `path` is what follows the project.
pub(super) fn not_found(path: &str) -> Refusal {
    Refusal::new(404, format!("The resource 'projects/{PROJECT}/{path}' was not found"))
}

pub(super) fn link(path: &str) -> String {
    format!("https://www.googleapis.com/compute/v1/projects/{PROJECT}/{path}")
}

fn created(path: &str, scope: &str, mut object: Value) -> Value {
    object.put("region", (scope != "global").then(|| link(scope)));
    object.put("selfLink", link(path));
    object.fill(json!({"id": ids::digits(18), "creationTimestamp": Timestamp::now()}));
    object.fill(match path.rsplit('/').nth(1) {
        Some("networks") => json!({
            "routingConfig": {"routingMode": "REGIONAL"},
            "networkFirewallPolicyEnforcementOrder": "AFTER_CLASSIC_FIREWALL",
        }),
        Some("subnetworks") => json!({"purpose": "PRIVATE", "stackType": "IPV4_ONLY", "fingerprint": "c2FuZGJveA=="}),
        Some("firewalls") => json!({"direction": "INGRESS", "priority": 1000}),
        // An address of a range that is reserved for documentation.
        Some("addresses") => json!({"address": format!("203.0.113.{}", crate::fingerprint(path) % 254 + 1)}),
        _ => json!({}),
    });
    complete_links(&mut object);
    object
}

/// Compute takes a partial link, and returns a whole one.
fn complete_links(object: &mut Value) {
    for field in ["network", "subnetwork"] {
        if object.text(field).starts_with("projects/") {
            object.put(field, format!("https://www.googleapis.com/compute/v1/{}", object.text(field)));
        }
    }
}

/// The zones of the public regions. Clients pick a region's zones out of the whole list.
fn zones() -> Vec<Value> {
    let zones_of = |region: Location| {
        let view = |zone: String| {
            let region = link(&format!("regions/{}", region.name()));
            json!({"name": zone, "region": region, "selfLink": link(&format!("zones/{zone}")), "status": "UP"})
        };
        region.default_zones().into_iter().map(view).collect::<Vec<_>>()
    };
    Location::regions().flat_map(zones_of).collect()
}

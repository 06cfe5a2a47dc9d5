//! Google Cloud: GKE, IAM, Compute, Resource Manager, Service Usage and billing.

mod addresses;
mod admission;
mod catalog;
mod checks;
mod cluster;
mod cluster_update;
mod combinations;
mod compute;
mod container;
mod demand;
mod iam;
mod ids;
mod kind;
mod machines;
mod messages;
mod neighbours;
mod network;
mod nodes;
mod operation;
mod permissions;
mod pool;
mod pool_update;
mod quota;
mod refusal;
mod routes;
#[cfg(test)]
mod tests;
mod versions;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::cluster::Cluster;
use self::container::{Container, Target};
pub(crate) use self::kind::KIND;
use self::refusal::{Refusal, Result};
use crate::cloud::{self, Context, SimulatedCloud};
use crate::fields::Fields;
use crate::limits::Limits;
use crate::message::{Call, Reply};
use crate::plane::{ClusterShape, Resize};

/// The id of the only Google Cloud project. Any other gets a 403.
pub const PROJECT: &str = "poolwright-sandbox";
const PROJECT_NUMBER: &str = "123456789012";
/// The Google access token. It is also the bearer token of [`crate::CLIENT_USER`] in every cluster.
pub const ACCESS_TOKEN: &str = "sandbox-token";
const POLICY_VERBS: [&str; 2] = ["getIamPolicy", "setIamPolicy"];
/// The path of a metric, whose name holds a slash.
const FAMILY_QUOTA: [&str; 5] =
    ["services", "compute.googleapis.com", "consumerQuotaMetrics", "compute.googleapis.com", "cpus_per_vm_family"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Google {
    container: Container,
    accounts: iam::Accounts,
    neighbours: neighbours::Neighbours,
}

impl Google {
    fn answer(&mut self, call: &Call, context: &Context) -> Result<Value> {
        if call.is_sign_in() {
            return iam::sign_in(call);
        }
        if !call.trusted && call.bearer() != Some(ACCESS_TOKEN) {
            return Err(unauthenticated());
        }
        let (api, project, path) = address(call).ok_or_else(|| no_route(call))?;
        let (project, project_verb) = project.rsplit_once(':').unwrap_or((project, ""));
        if !(is_own(project) || (api, project) == ("iam", "-")) {
            return Err(forbidden(project));
        }
        permissions::check(call, api, &path, context.limits)?;
        let limits = &context.limits.google;
        match (api, call.method.as_str(), path.as_slice()) {
            ("crm", "POST", []) if POLICY_VERBS.contains(&project_verb) => {
                self.neighbours.serve_policy(call, PROJECT, project_verb)
            }
            _ if !project_verb.is_empty() => Err(no_route(call)),
            ("iam", "POST", ["serviceAccounts", action]) if action.ends_with("IamPolicy") => {
                let named = action.rsplit_once(':').filter(|(_, verb)| POLICY_VERBS.contains(verb));
                let (name, verb) = named.ok_or_else(|| no_route(call))?;
                self.neighbours.serve_policy(call, self.accounts.get(name)?.text("uniqueId"), verb)
            }
            ("container", _, path) => self.container.serve(call, path, context),
            ("iam", _, ["serviceAccounts", path @ ..]) => self.accounts.serve(call, path),
            ("compute", "GET", ["zones", zone, "instanceGroupManagers"]) => Ok(compute::list(&self.container, zone)),
            ("compute", "GET", ["zones", zone, "instanceGroupManagers", name]) => {
                compute::get(&self.container, zone, name)
            }
            ("compute", "GET", []) => {
                Ok(quota::project(&self.container, call.query.get("fields").map(String::as_str), limits))
            }
            ("compute", "GET", ["regions", region]) => quota::region(&self.container, region, limits),
            ("compute", "GET", ["zones", zone, "machineTypes", name]) => machines::machine_type(zone, name, limits),
            ("compute", "GET", ["zones", zone, "acceleratorTypes", name]) => {
                machines::accelerator_type(zone, name, limits)
            }
            ("compute", "GET", path @ ["regions", region, "subnetworks", name]) => {
                let stored = self.neighbours.serve_compute(call, path);
                let with_utilization = call.query.get("views").is_some_and(|view| view == "WITH_UTILIZATION");
                addresses::subnetwork(&self.container, (region, name), stored.as_ref().ok(), with_utilization, limits)
                    .map_or(stored, Ok)
            }
            ("serviceusage", "GET", path) if path == FAMILY_QUOTA => Ok(quota::per_family(limits)),
            ("compute", _, path) => self.neighbours.serve_compute(call, path),
            ("serviceusage", _, path) => self.neighbours.serve_services(call, path),
            ("crm", "GET", []) => Ok(json!({
                "createTime": "2026-01-01T00:00:00.000Z",
                "lifecycleState": "ACTIVE",
                "name": "Poolwright sandbox",
                "parent": {"type": "organization", "id": "210987654321"},
                "projectId": PROJECT,
                "projectNumber": PROJECT_NUMBER,
            })),
            ("billing", "GET", ["billingInfo"]) => Ok(json!({
                "billingAccountName": "billingAccounts/000000-000000-000000",
                "billingEnabled": true,
                "name": format!("projects/{PROJECT}/billingInfo"),
                "projectId": PROJECT,
            })),
            _ => Err(no_route(call)),
        }
    }
}

impl SimulatedCloud for Google {
    fn serve(&mut self, call: &Call, context: &Context) -> Reply {
        self.answer(call, context).map_or_else(Reply::from, Reply::ok)
    }

    fn finish_due_operations(&mut self, context: &Context) -> bool {
        self.container.finish_due_operations(context)
    }

    fn refuse(&self, _: &Call, refusal: cloud::InjectedError) -> Reply {
        Reply::from(match refusal {
            cloud::InjectedError::Status(401) | cloud::InjectedError::ExpiredToken => unauthenticated(),
            cloud::InjectedError::Status(status) => {
                let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
                Refusal::new(status, format!("{}.", reason.unwrap_or("Unknown error")))
            }
            cloud::InjectedError::Busy => operation::busy(&operation::new_name()),
            cloud::InjectedError::Quota => {
                Refusal::new(403, "Insufficient regional quota to satisfy request: resource \"CPUS\".")
            }
        })
    }

    fn cluster_written(&self, _: &Call, reply: &Reply) -> Option<String> {
        operation::cluster_of(&reply.body).map(str::to_owned)
    }

    /// Group names are random, so a pool's group is also found at `POOL/instanceGroupManagers/ZONE`.
    fn get(&self, id: &str, context: &Context) -> Option<Value> {
        let path = below_project(id)?;
        if let ["serviceAccounts", name] = path[..] {
            return self.accounts.get(name).ok().cloned();
        }
        let (target, rest) = Target::parse(&path)?;
        let cluster = self.container.cluster(&target).ok()?;
        let Some(name) = &target.pool else { return rest.is_empty().then(|| show(cluster, context)) };
        let pool = cluster.pool(name).ok()?;
        match rest {
            [] => Some(pool.view(cluster)),
            ["instanceGroupManagers", zone] => pool.groups.iter().find(|group| group.zone == *zone).map(compute::view),
            _ => None,
        }
    }

    fn edit(&mut self, id: &str, change: &mut dyn FnMut(&mut Value)) -> serde_json::Result<bool> {
        Ok(match below_project(id).as_deref() {
            Some(["serviceAccounts", name]) => self.accounts.get_mut(name).map(change).is_ok(),
            Some(path) => self.container.edit(path, change).is_some(),
            None => false,
        })
    }

    fn touch(&mut self, call: &Call) {
        if let Some((_, _, path)) = address(call) {
            let path: Vec<_> = path.iter().filter_map(|segment| segment.split(':').next()).collect();
            self.container.edit(&path, &mut |settings| {
                for guard in ["labelFingerprint", "maintenancePolicy.resourceVersion"] {
                    settings.put(guard, settings.has(guard).then(|| ids::hex(8)));
                }
            });
        }
    }

    fn occupy(&mut self, id: &str, context: &Context) -> bool {
        let target = below_project(id).and_then(|path| Some(Target::parse(&path)?.0));
        target.is_some_and(|target| self.container.occupy(target, context).is_ok())
    }

    fn clusters(&self, limits: &Limits) -> Vec<ClusterShape> {
        self.container.clusters().map(|cluster| nodes::shape(cluster, &self.container, &limits.google)).collect()
    }

    fn resize(&mut self, cluster: &str, pool: &str, resize: &Resize) -> bool {
        self.container.pool_mut(cluster, pool).and_then(|pool| nodes::resize(pool, resize)).is_some()
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code, refusal.body())
    }
}

/// A cluster as a read returns it, with its control plane's endpoint and credentials.
fn show(cluster: &Cluster, context: &Context) -> Value {
    let access = context.access(&cluster.id());
    let mut view = cluster.view(&access.address.to_string());
    view.put("masterAuth.clusterCaCertificate", BASE64_STANDARD.encode(access.ca));
    if cluster.has_client_certificate {
        view.put("masterAuth.clientCertificate", BASE64_STANDARD.encode(access.client_certificate));
        view.put("masterAuth.clientKey", BASE64_STANDARD.encode(access.client_key));
    }
    view
}

/// The API, the project, and the path below it. Older clients repeat the version after a custom endpoint.
fn address(call: &Call) -> Option<(&str, &str, Vec<&str>)> {
    match call.segments()[..] {
        [api @ "serviceusage", version, "projects", project, ref path @ ..] if path == FAMILY_QUOTA => {
            (version == "v1beta1").then(|| (api, project, path.to_vec()))
        }
        [api, "v1", "projects", project, ref path @ ..] | [api, "v1", "v1", "projects", project, ref path @ ..] => {
            Some((api, project, path.to_vec()))
        }
        _ => None,
    }
}

fn below_project(id: &str) -> Option<Vec<&str>> {
    let (project, path) = id.strip_prefix("projects/")?.split_once('/')?;
    is_own(project).then(|| path.split('/').collect())
}

fn is_own(project: &str) -> bool {
    project == PROJECT || project == PROJECT_NUMBER
}

fn forbidden(project: &str) -> Refusal {
    Refusal::new(403, format!("Permission denied on project {project:?}: the sandbox serves only {PROJECT:?}."))
}

fn unauthenticated() -> Refusal {
    Refusal::new(401, "Request had invalid authentication credentials. Expected OAuth 2 access token.")
}

/// Not a 404, which a client would take to mean that an object is gone.
fn no_route(call: &Call) -> Refusal {
    Refusal::new(501, format!("The sandbox does not serve {} {}.", call.method, call.path))
}

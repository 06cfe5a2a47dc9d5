//! AWS: EKS, and as much of EC2, IAM and STS as a cluster and its node groups need.

mod checks;
mod cluster;
mod configure;
mod create;
mod ec2;
mod errors;
mod group;
mod iam;
mod ids;
mod images;
mod kind;
mod machines;
mod nodes;
mod operations;
mod query;
mod routes;
mod shapes;
mod signature;
mod sts;
mod subnets;
mod tags;
mod templates;
#[cfg(test)]
mod tests;
mod token;
mod upgrade;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::cluster::Cluster;
use self::errors::{Error, Result};
use self::group::Group;
use self::ids::{Object, Target};
use self::kind::Api;
pub(crate) use self::kind::KIND;
use self::templates::Templates;
use crate::cloud::{Context, InjectedError, SimulatedCloud};
use crate::limits::Limits;
use crate::message::{Call, Reply};
use crate::plane::{ClusterShape, Resize};

/// The id of the only AWS account. A caller of any other gets a 403.
pub const AWS_ACCOUNT: &str = "111122223333";
/// The default region. Others exist as soon as a request names them.
pub const AWS_REGION: &str = "us-east-1";
/// The access key of the account's only IAM user.
pub const AWS_ACCESS_KEY_ID: &str = "SANDBOXACCESSKEY0001";
/// The secret of [`AWS_ACCESS_KEY_ID`]. Every session's secret starts with it.
pub const AWS_SECRET_ACCESS_KEY: &str = "sandbox/aws+secret";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Aws {
    regions: BTreeMap<String, Region>,
    roles: iam::Roles,
    sts: sts::Sts,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Region {
    clusters: BTreeMap<String, Cluster>,
    templates: Templates,
    accepted: routes::AcceptedRequests,
}

impl Aws {
    fn answer(&mut self, api: Api, call: &Call, context: &Context) -> Result<Value> {
        let action = call.segments().get(1).copied().unwrap_or_default();
        if (api, action) == (Api::Sts, "AssumeRoleWithWebIdentity") {
            return self.sts.assume_with_web_identity(call, &self.roles);
        }
        let (caller, region) = match call.trusted {
            true => (sts::Caller::User, call.query.get("region").map_or(AWS_REGION, String::as_str).to_owned()),
            false => signature::check_request(call, api)?,
        };
        match api {
            Api::Sts => self.sts.serve(action, call, &caller, &self.roles),
            // Never a 404, so that the real state of another account cannot read as deleted.
            _ if caller.account() != AWS_ACCOUNT => {
                Err(Error::denied(format!("{} is not of the sandbox's account, {AWS_ACCOUNT}.", caller.arn())))
            }
            Api::Iam => self.roles.serve(action, &call.body),
            Api::Ec2 => {
                ec2::serve(action, call, &region, &mut self.regions.entry(region.clone()).or_default().templates)
            }
            Api::Eks => self.regions.entry(region.clone()).or_default().serve(call, &region, &self.roles, context),
        }
    }

    fn cluster(&self, target: &Target) -> Option<&Cluster> {
        self.regions.get(target.region)?.clusters.get(target.cluster()?)
    }

    fn cluster_mut(&mut self, target: &Target) -> Option<&mut Cluster> {
        self.regions.get_mut(target.region)?.clusters.get_mut(target.cluster()?)
    }

    fn group_mut(&mut self, target: &Target) -> Option<&mut Group> {
        let Object::Group(_, name) = target.object else { return None };
        self.cluster_mut(target)?.groups.get_mut(name)
    }
}

impl SimulatedCloud for Aws {
    fn serve(&mut self, call: &Call, context: &Context) -> Reply {
        let api = Api::of(call);
        match self.answer(api, call, context) {
            Ok(body) if api == Api::Eks || call.trusted => Reply::ok(body),
            Ok(body) => query::reply(api, call, &body),
            Err(error) => error.reply(api),
        }
    }

    fn finish_due_operations(&mut self, context: &Context) -> bool {
        let mut ended = false;
        for region in self.regions.values_mut() {
            ended |= cluster::finish_due_operations(&mut region.clusters, context);
        }
        ended
    }

    fn refuse(&self, call: &Call, refusal: InjectedError) -> Reply {
        let api = Api::of(call);
        Error::injected(api, refusal).reply(api)
    }

    fn complete(&self, reply: Reply) -> Reply {
        match reply.body["__type"].as_str().map(str::to_owned) {
            Some(code) => reply.with_header(errors::TYPE_HEADER, code),
            None => reply,
        }
    }

    fn token<'a>(&self, call: &'a Call) -> Option<&'a str> {
        call.header("x-amz-security-token")
    }

    fn authenticate(&self, cluster: &str, token: &str, context: &Context) -> Result<(), String> {
        let cluster = Target::parse(cluster).and_then(|target| self.cluster(&target)).ok_or("the cluster is gone")?;
        token::check(token, cluster, context.url)
    }

    fn cluster_written(&self, call: &Call, _: &Reply) -> Option<String> {
        let ["clusters", name, ..] = call.segments()[..] else { return None };
        Some(ids::cluster_arn(&signature::region_of(call)?, name))
    }

    fn get(&self, id: &str, context: &Context) -> Option<Value> {
        let target = Target::parse(id)?;
        match target.object {
            Object::Cluster(_) => Some(self.cluster(&target)?.view(context)),
            Object::Groups(_) => Some(json!({"nodegroups": Vec::from_iter(self.cluster(&target)?.groups.keys())})),
            Object::Group(_, name) => Some(self.cluster(&target)?.groups.get(name)?.view()),
            Object::Template(name) => self.regions.get(target.region)?.templates.view(name),
            Object::Role(name) => self.roles.view(name),
            Object::Sts => Some(json!(self.sts)),
        }
    }

    fn edit(&mut self, id: &str, change: &mut dyn FnMut(&mut Value)) -> serde_json::Result<bool> {
        let Some(target) = Target::parse(id) else { return Ok(false) };
        match target.object {
            Object::Cluster(_) => edit(self.cluster_mut(&target).map(|cluster| &mut cluster.shown), change),
            Object::Group(..) => edit(self.group_mut(&target).map(|group| &mut group.shown), change),
            Object::Sts => edit(Some(&mut self.sts), change),
            _ => Err(serde::de::Error::custom("this kind of object changes only through its API")),
        }
    }

    /// EKS has no ETags, so another client's write shows only in `modifiedAt`.
    fn touch(&mut self, call: &Call) {
        if let (Some(region), ["clusters", cluster, "node-groups", name, ..]) =
            (signature::region_of(call), &call.segments()[..])
            && let Some(group) = self.group_mut(&Target { region: &region, object: Object::Group(cluster, name) })
        {
            group.shown.modified_at = shapes::now();
        }
    }

    fn occupy(&mut self, id: &str, context: &Context) -> bool {
        let Some(target) = Target::parse(id) else { return false };
        let Some(cluster) = self.cluster_mut(&target) else { return false };
        match target.object {
            Object::Group(_, name) => {
                let arn = &cluster.shown.arn;
                cluster.groups.get_mut(name).map(|group| group.occupy(arn, context)).is_some()
            }
            _ => {
                cluster.occupy(context);
                true
            }
        }
    }

    fn clusters(&self, _: &Limits) -> Vec<ClusterShape> {
        let regions = self.regions.iter();
        regions.flat_map(|(name, region)| region.clusters.values().map(|cluster| nodes::shape(cluster, name))).collect()
    }

    fn resize(&mut self, cluster: &str, pool: &str, resize: &Resize) -> bool {
        let cluster = Target::parse(cluster).and_then(|target| self.cluster_mut(&target));
        cluster.and_then(|cluster| nodes::resize(cluster.groups.get_mut(pool)?, resize)).is_some()
    }
}

/// Changes a typed object through its JSON. False if `object` is None.
fn edit<T: Serialize + DeserializeOwned>(
    object: Option<&mut T>,
    change: &mut dyn FnMut(&mut Value),
) -> serde_json::Result<bool> {
    let Some(object) = object else { return Ok(false) };
    let mut json = shapes::to_wire(object);
    change(&mut json);
    *object = serde_json::from_value(json)?;
    Ok(true)
}

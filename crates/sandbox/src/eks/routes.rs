//! EKS's routes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{Error, Result, require};
use super::iam::Roles;
use super::operations::Updates;
use super::templates::Templates;
use super::{Region, configure, create, tags, upgrade};
use crate::cloud::Context;
use crate::message::Call;

const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(24);

/// The writes that came with an idempotency token, by their path and that token.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct AcceptedRequests(BTreeMap<String, Accepted>);

#[derive(Serialize, Deserialize)]
struct Accepted {
    at: Timestamp,
    request: Value,
    reply: Value,
}

impl Region {
    /// Serves an EKS request. A repeat with the same idempotency token gets the first reply, and changes nothing.
    pub(super) fn serve(&mut self, call: &Call, region: &str, roles: &Roles, context: &Context) -> Result<Value> {
        let Some(token) = call.body["clientRequestToken"].as_str() else {
            return self.route(call, region, roles, context);
        };
        let key = format!("{} {token}", call.path);
        self.accepted.0.retain(|_, accepted| Timestamp::now().duration_since(accepted.at) < TOKEN_LIFE);
        if let Some(earlier) = self.accepted.0.get(&key) {
            require(earlier.request == call.body, "The clientRequestToken was already used for another request.")?;
            return Ok(earlier.reply.clone());
        }
        let reply = self.route(call, region, roles, context)?;
        self.accepted
            .0
            .insert(key, Accepted { at: Timestamp::now(), request: call.body.clone(), reply: reply.clone() });
        Ok(reply)
    }

    fn route(&mut self, call: &Call, region: &str, roles: &Roles, context: &Context) -> Result<Value> {
        // An encoded slash belongs to its segment.
        let segments: Vec<_> =
            call.raw_path().split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let segments: Vec<_> = segments.iter().map(|segment| &**segment).collect();
        match (call.method.as_str(), &segments[..]) {
            (_, ["tags", arn]) => tags::serve(call, arn, region, &mut self.clusters),
            (_, ["tags", arn @ ..]) if call.trusted => tags::serve(call, &arn.join("/"), region, &mut self.clusters),
            ("GET", ["clusters"]) => page(call, "clusters", self.clusters.keys()),
            ("POST", ["clusters"]) => {
                let mut cluster = Cluster::create(call, region, roles)?;
                let name = cluster.shown.name.clone();
                if self.clusters.contains_key(&name) {
                    return Err(Error::in_use(format!("Cluster already exists with name: {name}")));
                }
                cluster.start_creating(context);
                Ok(json!({"cluster": self.clusters.entry(name).or_insert(cluster).view(context)}))
            }
            (_, ["clusters", name, rest @ ..]) if !name.is_empty() => {
                let absent = || Error::not_found(format!("No cluster found for name: {name}."));
                let cluster = self.clusters.get_mut(*name).ok_or_else(absent)?;
                in_cluster(cluster, call, rest, (&self.templates, roles), context)
            }
            _ => Err(no_route(call)),
        }
    }
}

fn in_cluster(
    cluster: &mut Cluster,
    call: &Call,
    path: &[&str],
    (templates, roles): (&Templates, &Roles),
    context: &Context,
) -> Result<Value> {
    let arn = cluster.shown.arn.clone();
    if call.is_write()
        && let ["node-groups", name, ..] = path
    {
        cluster.group_mut(name)?;
        cluster.check_active()?;
    }
    match (call.method.as_str(), path) {
        ("GET", []) => Ok(json!({"cluster": cluster.view(context)})),
        ("DELETE", []) => cluster.delete(context).map(|()| json!({"cluster": cluster.view(context)})),
        ("POST", ["updates"]) => cluster.upgrade(&call.body, context),
        ("GET", ["updates"]) => page(call, "updateIds", updates(cluster, call)?.0.iter().map(|update| &update.id)),
        ("GET", ["updates", id]) => {
            let update = updates(cluster, call)?.0.iter().find(|update| update.id == *id);
            Ok(json!({"update": update.ok_or_else(|| Error::not_found(format!("No update found for ID: {id}")))?}))
        }
        ("GET", ["node-groups"]) => page(call, "nodegroups", cluster.groups.keys()),
        ("POST", ["node-groups"]) => create::create(cluster, &call.body, (templates, roles), context),
        ("GET", ["node-groups", name]) => Ok(json!({"nodegroup": cluster.group_mut(name)?.view()})),
        ("DELETE", ["node-groups", name]) => {
            let group = cluster.group_mut(name)?;
            group.delete(&arn, context).map(|()| json!({"nodegroup": group.view()}))
        }
        ("POST", ["node-groups", name, "update-config"]) => {
            configure::configure(cluster.group_mut(name)?, &call.body, &arn, context)
        }
        ("POST", ["node-groups", name, "update-version"]) => {
            upgrade::upgrade(cluster, name, &call.body, templates, context)
        }
        _ => Err(no_route(call)),
    }
}

/// The updates of the group that the query names, or else of the cluster.
fn updates<'a>(cluster: &'a mut Cluster, call: &Call) -> Result<&'a Updates> {
    match call.query.get("nodegroupName") {
        Some(name) => Ok(&cluster.group_mut(name)?.updates),
        None => Ok(&cluster.updates),
    }
}

/// One page of a list. `nextToken` is the previous page's last item in padded base64, so clients must URL-encode it.
fn page<'a>(call: &Call, field: &str, items: impl Iterator<Item = &'a String>) -> Result<Value> {
    let size = call.query.get("maxResults").map_or(Some(100), |text| text.parse().ok());
    let size = size.filter(|size| (1..=100).contains(size));
    let size = size.ok_or_else(|| Error::parameter("maxResults must be from 1 to 100"))?;
    let after = call.query.get("nextToken").map(|token| BASE64_STANDARD.decode(token)).transpose();
    let after = after.map_err(|_| Error::parameter("The nextToken is not valid."))?.unwrap_or_default();
    let mut items: Vec<_> = items.filter(|item| item.as_bytes() > &after[..]).collect();
    items.sort();
    let next = (items.len() > size).then(|| BASE64_STANDARD.encode(items[size - 1]));
    items.truncate(size);
    Ok(super::shapes::to_wire(&json!({field: items, "nextToken": next})))
}

/// Not a 404, which a client would take to mean that its object is gone.
fn no_route(call: &Call) -> Error {
    Error::request(format!("The sandbox does not serve {} {}.", call.method, call.raw_path()))
}

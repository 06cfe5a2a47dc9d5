//! Long-running operations: what they block, and what happens when they end.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{aks, busy};
use super::pool::Machines;
use super::{Answer, SUBSCRIPTION, ids};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::Reply;
use crate::operation::{Outcome, Progress};

/// Also the object's `provisioningState` while the operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Verb {
    Creating,
    Updating,
    Scaling,
    Upgrading,
    Deleting,
}

#[derive(Serialize, Deserialize)]
struct Operation {
    id: String,
    verb: Verb,
    started: Timestamp,
    progress: Progress,
    /// An end that was decided after it began.
    overruled: Option<Outcome>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Operations {
    running: Vec<Operation>,
    /// The last status of each, by id.
    #[serde(skip)]
    ended: HashMap<String, Value>,
}

/// An operation that has just begun.
pub(super) struct Started {
    id: String,
    /// The URL under which the region's operations are found.
    region: String,
    retry_after: u64,
}

impl Started {
    fn new(location: &str, retry_after: u64, context: &Context) -> Self {
        let service = format!("{}/subscriptions/{SUBSCRIPTION}/providers/Microsoft.ContainerService", context.url);
        Self { id: ids::random_uuid(), region: format!("{service}/locations/{location}"), retry_after }
    }

    pub fn reply(&self, status: u16, body: Value) -> Reply {
        let url = |collection| format!("{}/{collection}/{}?api-version=2025-03-01", self.region, self.id);
        let reply = Reply::new(status, body)
            .with_header("azure-asyncoperation", url("operations"))
            .with_header("retry-after", self.retry_after);
        if status == 202 { reply.with_header("location", url("operationresults")) } else { reply }
    }
}

impl Operations {
    /// Only operations on different pools of a cluster may overlap.
    pub fn check_idle(&self, cluster: &str, pool: Option<&str>) -> Answer<()> {
        let blocks = |running: &&Operation| {
            let other = running.progress.pool.as_deref();
            running.progress.cluster == cluster
                && pool.zip(other).is_none_or(|(pool, other)| pool.eq_ignore_ascii_case(other))
        };
        self.running.iter().find(blocks).map_or(Ok(()), |running| {
            let object =
                running.progress.pool.as_ref().map_or("the cluster".into(), |name| format!("node pool {name}"));
            Err(busy(&format!("{:?} operation (operation ID: {}) on {object}", running.verb, running.id)))
        })
    }

    pub fn start(&mut self, cluster: &mut Cluster, pool: Option<&str>, verb: Verb, context: &Context) -> Started {
        let progress = context.begin(&cluster.key(), pool);
        let overruled = pool.filter(|_| verb == Verb::Creating).and_then(|name| self.subnet_clash(cluster, name));
        set_state(cluster, pool, verb == Verb::Creating, &format!("{verb:?}"));
        if progress.will_succeed() && overruled.is_none() && verb != Verb::Deleting {
            for provisioned in cluster.pools.iter_mut().filter(|each| pool.is_none_or(|name| name == each.name)) {
                provisioned.machines = Machines::Running;
            }
        }
        let retry_after = context.outcome(&progress).map_or_else(|| retry_after(&progress), |_| 0);
        let started = Started::new(cluster.body.text("location"), retry_after, context);
        self.running.push(Operation { id: started.id.clone(), verb, started: Timestamp::now(), progress, overruled });
        started
    }

    /// AKS accepts two pools being created on one subnet at once, and may then fail one.
    fn subnet_clash(&self, cluster: &Cluster, name: &str) -> Option<Outcome> {
        let subnet = |name: &str| Some(cluster.pool(name)?.properties.at("vnetSubnetID").as_str()?.to_lowercase());
        let own = subnet(name)?;
        let creating = self.running.iter().filter(|running| running.verb == Verb::Creating);
        creating
            .filter(|running| running.progress.cluster == cluster.key())
            .any(|running| running.progress.pool.as_deref().and_then(subnet).is_some_and(|other| other == own))
            .then(|| Outcome::Failed(format!("SetVNetOwnershipFailed: another operation is using subnet {own}.")))
    }

    /// Cancels the operation on the cluster itself. False if none is running.
    pub fn abort(&mut self, cluster: &str) -> bool {
        let mut running = self.running.iter_mut();
        let found = running.find(|running| running.progress.cluster == cluster && running.progress.pool.is_none());
        found.map(|running| running.overruled = Some(Outcome::Canceled)).is_some()
    }

    /// An operation that has nothing to wait for.
    pub fn finished(&mut self, location: &str, context: &Context) -> Started {
        let started = Started::new(location, 0, context);
        let now = Timestamp::now();
        let status = json!({"name": started.id, "status": "Succeeded", "startTime": now, "endTime": now});
        self.ended.insert(started.id.clone(), status);
        started
    }

    pub fn settle(&mut self, clusters: &mut BTreeMap<String, Cluster>, context: &Context) -> bool {
        let before = self.running.len();
        self.running.retain(|operation| {
            let Some(outcome) = operation.overruled.clone().or_else(|| context.outcome(&operation.progress)) else {
                return true;
            };
            operation.finish(&outcome, clusters);
            self.ended.insert(operation.id.clone(), operation.last_status(&outcome));
            false
        });
        self.running.len() < before
    }

    /// What the `Azure-AsyncOperation` URL answers.
    pub fn status(&self, id: &str) -> Answer {
        if let Some(running) = self.running.iter().find(|running| running.id == id) {
            // While it runs, the status is free text.
            let status = match (running.verb, &running.progress.pool) {
                (Verb::Creating, Some(_)) => "CreatingAgentPool: 0/1 nodes completed",
                (Verb::Creating, None) => "ProvisioningControlPlane",
                _ => "InProgress",
            };
            let status = json!({"name": id, "status": status, "startTime": running.started});
            return Ok(Reply::ok(status).with_header("retry-after", retry_after(&running.progress)));
        }
        let status =
            self.ended.get(id).ok_or_else(|| aks(404, "NotFound", format!("Operation {id} was not found.")))?;
        Ok(Reply::ok(status.clone()))
    }

    /// What the `Location` URL answers.
    pub fn result(&self, id: &str) -> Answer {
        let status = self.status(id)?;
        Ok(match status.body.text("status") {
            "Succeeded" => Reply::new(204, Value::Null),
            "Failed" | "Canceled" => Reply::new(400, json!({"error": status.body.at("error")})),
            _ => Reply { status: 202, body: Value::Null, ..status },
        })
    }
}

impl Operation {
    fn finish(&self, outcome: &Outcome, clusters: &mut BTreeMap<String, Cluster>) {
        let Some(cluster) = clusters.get_mut(&self.progress.cluster) else { return };
        let pool = self.progress.pool.as_deref();
        if self.verb == Verb::Deleting && *outcome == Outcome::Succeeded {
            match pool {
                Some(name) => cluster.pools.retain(|pool| pool.name != name),
                None => drop(clusters.remove(&self.progress.cluster)),
            }
            return;
        }
        if let Some(pool) = pool.and_then(|name| cluster.pool_mut(name))
            && matches!(pool.machines, Machines::Draining { .. })
        {
            pool.machines = Machines::Running;
        }
        set_state(cluster, pool, self.verb == Verb::Creating, state(outcome));
    }

    fn last_status(&self, outcome: &Outcome) -> Value {
        let mut status =
            json!({"name": self.id, "status": state(outcome), "startTime": self.started, "endTime": Timestamp::now()});
        let (code, message) = match outcome {
            Outcome::Succeeded => return status,
            Outcome::Canceled => ("Canceled", "The operation was canceled."),
            Outcome::Failed(reason) => match reason.split_once(": ") {
                Some((code, message)) if !code.contains(' ') => (code, message),
                _ => ("VMExtensionProvisioningError", reason.as_str()),
            },
        };
        status.put("error", json!({"code": code, "message": message}));
        status
    }
}

fn state(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded => "Succeeded",
        Outcome::Failed(_) => "Failed",
        Outcome::Canceled => "Canceled",
    }
}

/// A cluster's operation changes every ETag, and a pool's only that pool's.
fn set_state(cluster: &mut Cluster, pool: Option<&str>, creating: bool, state: &str) {
    if let Some(name) = pool {
        if let Some(pool) = cluster.pool_mut(name) {
            pool.properties.put("provisioningState", state);
            pool.touch();
        }
        return;
    }
    cluster.body.put("properties.provisioningState", state);
    for pool in cluster.pools.iter_mut().filter(|_| creating || state == "Succeeded") {
        pool.properties.put("provisioningState", state);
    }
    cluster.touch();
}

fn retry_after(progress: &Progress) -> u64 {
    progress.remaining().as_secs().clamp(1, 30)
}

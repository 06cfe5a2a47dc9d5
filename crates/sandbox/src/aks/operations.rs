//! Long-running operations: what they block, and what happens when they end.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::cluster::Cluster;
use super::errors::{aks, busy};
use super::pool::Machines;
use super::resources::is_under;
use super::{Answer, SUBSCRIPTION};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::Reply;
use crate::operation::{OperationProgress, Outcome};
use crate::uuids;

const GROUP_BLOCKED: &str = "ResourceGroupDeletionBlocked";

/// What an operation does. The variant's name is also the object's `provisioningState` while the operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum OperationKind {
    Creating,
    Updating,
    Scaling,
    Upgrading,
    Deleting,
}

#[derive(Serialize, Deserialize)]
struct Operation {
    id: String,
    verb: OperationKind,
    started: Timestamp,
    progress: OperationProgress,
    /// An outcome that overrides the one in `progress`: an abort, or a clash over a subnet.
    overruled: Option<Outcome>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Operations {
    running: Vec<Operation>,
    /// The final status of each ended operation, by id.
    #[serde(skip)]
    ended: HashMap<String, Value>,
    /// Subnets that have been given a new pool, each with the time during which it and its network are `Updating`.
    #[serde(skip)]
    updating: Vec<(String, Range<Instant>)>,
}

/// An operation that has just begun.
pub(super) struct Started {
    id: String,
    /// The URL under which the region's operations are found.
    region: String,
    retry_after: Option<u64>,
}

impl Started {
    fn new(location: &str, retry_after: Option<u64>, context: &Context) -> Self {
        let service = format!("{}/subscriptions/{SUBSCRIPTION}/providers/Microsoft.ContainerService", context.url);
        Self { id: uuids::random(), region: format!("{service}/locations/{location}"), retry_after }
    }

    pub(super) fn reply(&self, status: u16, body: Value) -> Reply {
        let url = |collection| format!("{}/{collection}/{}?api-version=2025-03-01", self.region, self.id);
        let reply = Reply::new(status, body).with_header("azure-asyncoperation", url("operations"));
        let reply = with_retry_after(reply, self.retry_after);
        if status == 202 { reply.with_header("location", url("operationresults")) } else { reply }
    }
}

impl Operations {
    /// Only operations on different pools of a cluster may overlap.
    pub(super) fn check_idle(&self, cluster: &str, pool: Option<&str>) -> Answer<()> {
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

    pub(super) fn start(
        &mut self,
        cluster: &mut Cluster,
        pool: Option<&str>,
        verb: OperationKind,
        context: &Context,
    ) -> Started {
        let progress = context.begin(&cluster.key(), pool);
        let overruled =
            pool.filter(|_| verb == OperationKind::Creating).and_then(|name| self.subnet_clash(cluster, name));
        if let Some(subnet) = pool.filter(|_| verb == OperationKind::Creating).and_then(|name| subnet_of(cluster, name))
            && overruled.is_none()
        {
            // No source says how long the network takes, so it takes a quarter of the operation's time.
            let (now, time) = (Instant::now(), progress.remaining());
            self.updating.retain(|(_, during)| now < during.end);
            self.updating.push((subnet, now + time..now + time + time / 4));
        }
        set_state(cluster, pool, verb == OperationKind::Creating, &format!("{verb:?}"));
        if progress.will_succeed() && overruled.is_none() && verb != OperationKind::Deleting {
            for provisioned in cluster.pools.iter_mut().filter(|each| pool.is_none_or(|name| name == each.name)) {
                provisioned.machines = Machines::Running;
            }
        }
        let retry_after = context.outcome(&progress).map_or_else(|| retry_after(&progress), |_| Some(0));
        let started = Started::new(cluster.body.text("location"), retry_after, context);
        self.running.push(Operation { id: started.id.clone(), verb, started: Timestamp::now(), progress, overruled });
        started
    }

    /// Fails a new pool's operation if another pool is being created on its subnet, or its network is updating. AKS
    /// accepts such a request, and may then fail it.
    fn subnet_clash(&self, cluster: &Cluster, name: &str) -> Option<Outcome> {
        let own = subnet_of(cluster, name)?;
        let network = own.split("/subnets/").next().unwrap_or_default();
        let creating = self.running.iter().filter(|running| running.verb == OperationKind::Creating);
        let is_shared = creating
            .filter(|running| running.progress.cluster == cluster.key())
            .any(|running| running.progress.pool.as_ref().and_then(|it| subnet_of(cluster, it)).as_ref() == Some(&own));
        let cause = format!("Code=\"VirtualNetworkNotInSucceededState\" Message=\"{network} is in Updating state.\"");
        (is_shared || self.is_updating(network))
            .then(|| Outcome::Failed(format!("SetVNetOwnershipFailed: Set virtual network ownership failed. {cause}")))
    }

    /// Whether the subnet or network with this id is `Updating`.
    fn is_updating(&self, id: &str) -> bool {
        self.updating.iter().any(|(subnet, during)| during.contains(&Instant::now()) && is_under(subnet, id))
    }

    /// Shows a subnet or a network as `Updating` for a while after a pool is added to it.
    pub(super) fn with_network_state(&self, mut reply: Reply) -> Reply {
        let id = reply.body.text("id").to_lowercase();
        if id.contains("/virtualnetworks/") && self.is_updating(&id) {
            reply.body.put("properties.provisioningState", "Updating");
        }
        reply
    }

    /// Cancels the operation on the cluster itself. False if none is running.
    pub(super) fn abort(&mut self, cluster: &str) -> bool {
        let mut running = self.running.iter_mut();
        let found = running.find(|running| running.progress.cluster == cluster && running.progress.pool.is_none());
        found.map(|running| running.overruled = Some(Outcome::Canceled)).is_some()
    }

    /// Records an operation that has already succeeded.
    pub(super) fn finished(&mut self, location: &str, context: &Context) -> Started {
        let started = Started::new(location, Some(0), context);
        let now = Timestamp::now();
        let status = json!({"name": started.id, "status": "Succeeded", "startTime": now, "endTime": now});
        self.ended.insert(started.id.clone(), status);
        started
    }

    /// Records a resource group's delete that failed because something in the group cannot be deleted.
    pub(super) fn blocked(&mut self, group: &str, context: &Context) -> Started {
        let started = Started::new("global", Some(0), context);
        let message = format!("Resource group '{group}' was not deleted, as some of its resources could not be.");
        let error = json!({"code": GROUP_BLOCKED, "message": message});
        self.ended.insert(started.id.clone(), json!({"name": started.id, "status": "Failed", "error": error}));
        started
    }

    pub(super) fn finish_due_operations(
        &mut self,
        clusters: &mut BTreeMap<String, Cluster>,
        context: &Context,
    ) -> bool {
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

    /// The reply to polling the `Azure-AsyncOperation` URL.
    pub(super) fn status(&self, id: &str) -> Answer {
        if let Some(running) = self.running.iter().find(|running| running.id == id) {
            // While it runs, the status is free text.
            let status = match (running.verb, &running.progress.pool) {
                (OperationKind::Creating, Some(_)) => "CreatingAgentPool: 0/1 nodes completed",
                (OperationKind::Creating, None) => "ProvisioningControlPlane",
                _ => "InProgress",
            };
            let status = json!({"name": id, "status": status, "startTime": running.started});
            return Ok(with_retry_after(Reply::ok(status), retry_after(&running.progress)));
        }
        let status =
            self.ended.get(id).ok_or_else(|| aks(404, "NotFound", format!("Operation {id} was not found.")))?;
        Ok(Reply::ok(status.clone()))
    }

    /// The reply to polling the `Location` URL.
    pub(super) fn result(&self, id: &str) -> Answer {
        let status = self.status(id)?;
        Ok(match status.body.text("status") {
            "Succeeded" => Reply::new(204, Value::Null),
            "Failed" if status.body.text("error.code") == GROUP_BLOCKED => {
                Reply::new(409, json!({"error": status.body.at("error")}))
            }
            "Failed" | "Canceled" => Reply::new(400, json!({"error": status.body.at("error")})),
            _ => Reply { status: 202, body: Value::Null, ..status },
        })
    }
}

impl Operation {
    fn finish(&self, outcome: &Outcome, clusters: &mut BTreeMap<String, Cluster>) {
        let Some(cluster) = clusters.get_mut(&self.progress.cluster) else { return };
        let pool = self.progress.pool.as_deref();
        if self.verb == OperationKind::Deleting && *outcome == Outcome::Succeeded {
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
        set_state(cluster, pool, self.verb == OperationKind::Creating, state(outcome));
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

/// Sets `provisioningState`. A cluster's operation changes every ETag, and a pool's operation only that pool's.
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

fn subnet_of(cluster: &Cluster, pool: &str) -> Option<String> {
    Some(cluster.pool(pool)?.properties.at("vnetSubnetID").as_str()?.to_lowercase())
}

/// Real AKS sends no `Retry-After`. The sandbox sends one only for an operation whose time is already up, because
/// azurerm would otherwise wait 10 s for each instant operation.
fn retry_after(progress: &OperationProgress) -> Option<u64> {
    progress.remaining().is_zero().then_some(1)
}

fn with_retry_after(mut reply: Reply, seconds: Option<u64>) -> Reply {
    reply.headers.extend(seconds.map(|seconds| ("retry-after", seconds.to_string())));
    reply
}

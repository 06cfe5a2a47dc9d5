//! GKE's long-running operations.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::PROJECT_NUMBER;
use super::container::Target;
use super::refusal::Refusal;
use crate::cloud::Context;
use crate::fields::Fields;
use crate::operation::{OperationProgress, Outcome};
use crate::uuids;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum OperationType {
    CreateCluster,
    UpdateCluster,
    UpgradeMaster,
    RepairCluster,
    DeleteCluster,
    CreateNodePool,
    UpgradeNodes,
    SetNodePoolManagement,
    SetNodePoolSize,
    DeleteNodePool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Operation {
    pub name: String,
    pub kind: OperationType,
    pub target: Target,
    pub progress: OperationProgress,
    started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
    /// The target was `RUNNING_WITH_ERROR` when this began, and is so again when it ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_degraded: bool,
}

impl Operation {
    pub(super) fn begin(kind: OperationType, target: Target, context: &Context) -> Self {
        let progress = context.begin(&target.cluster_id(), target.pool.as_deref());
        Self { name: new_name(), kind, target, progress, started: Timestamp::now(), ended: None, was_degraded: false }
    }

    pub(super) fn is_running(&self) -> bool {
        self.ended.is_none()
    }

    pub(super) fn view(&self) -> Value {
        let Target { location, cluster, pool } = &self.target;
        let base_url = format!("https://container.googleapis.com/v1/projects/{PROJECT_NUMBER}/{}", location.path());
        let pool = pool.as_ref().map(|pool| format!("/nodePools/{pool}")).unwrap_or_default();
        let mut view = json!({
            "name": self.name,
            "operationType": self.kind,
            "selfLink": format!("{base_url}/operations/{}", self.name),
            "startTime": self.started,
            "status": if self.is_running() { "RUNNING" } else { "DONE" },
            "targetLink": format!("{base_url}/clusters/{cluster}{pool}"),
            "zone": location.name(),
        });
        if let Some((time, outcome)) = &self.ended {
            view.put("endTime", time.to_string());
            if let Some((code, message)) = failure(outcome) {
                view.put("error", json!({"code": code, "message": message}));
                view.put("statusMessage", message);
            }
        }
        view
    }
}

/// The gRPC code and message of an operation that did not succeed.
pub(super) fn failure(outcome: &Outcome) -> Option<(u8, &str)> {
    match outcome {
        Outcome::Succeeded => None,
        Outcome::Failed(reason) => Some((13, reason)),
        Outcome::Canceled => Some((10, "Operation was aborted.")),
    }
}

/// The id of the cluster that an operation, as the API shows it, works on.
pub(super) fn cluster_of(operation: &Value) -> Option<&str> {
    operation["targetLink"].as_str()?.split_once("/v1/")?.1.split("/nodePools/").next()
}

pub(super) fn new_name() -> String {
    format!("operation-{}-{}", Timestamp::now().as_millisecond(), uuids::random())
}

pub(super) fn busy(running: &str) -> Refusal {
    Refusal::precondition(format!("Cluster is running incompatible operation {running}."))
}

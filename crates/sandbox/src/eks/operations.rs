//! The records of updates, which clients poll.

use serde::{Deserialize, Serialize};

use super::shapes::now;
use crate::operation::Outcome;
use crate::uuids;

/// The codes that an update's error and a group's health issue have in common.
const UPDATE_CODES: [&str; 3] = ["NodeCreationFailure", "PodEvictionFailure", "ClusterUnreachable"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Update {
    pub id: String,
    status: UpdateStatus,
    r#type: UpdateType,
    params: Vec<Param>,
    created_at: f64,
    errors: Vec<UpdateError>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum UpdateStatus {
    InProgress,
    Failed,
    Cancelled,
    Successful,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum UpdateType {
    ConfigUpdate,
    VersionUpdate,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Param {
    r#type: String,
    value: String,
}

impl Param {
    pub(super) fn new(name: &str, value: impl ToString) -> Self {
        Self { r#type: name.to_owned(), value: value.to_string() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdateError {
    error_code: String,
    error_message: String,
    resource_ids: Vec<String>,
}

/// The updates of a cluster or group, oldest first. At most one is in progress.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Updates(pub Vec<Update>);

impl Updates {
    pub(super) fn begin(&mut self, r#type: UpdateType, params: Vec<Param>) -> Update {
        let status = UpdateStatus::InProgress;
        let update = Update { id: uuids::random(), status, r#type, params, created_at: now(), errors: Vec::new() };
        self.0.push(update.clone());
        update
    }

    /// Ends the update that is in progress, if there is one.
    pub(super) fn end(&mut self, outcome: &Outcome, resource: &str) {
        let Some(update) = self.0.last_mut().filter(|it| it.status == UpdateStatus::InProgress) else { return };
        update.status = match outcome {
            Outcome::Succeeded => UpdateStatus::Successful,
            Outcome::Canceled => UpdateStatus::Cancelled,
            Outcome::Failed(reason) => {
                let (code, message) = code_and_message(reason, "NodeCreationFailure");
                update.errors.push(UpdateError {
                    error_code: if UPDATE_CODES.contains(&code) { code } else { "Unknown" }.to_owned(),
                    error_message: message,
                    resource_ids: vec![resource.to_owned()],
                });
                UpdateStatus::Failed
            }
        };
    }
}

/// Splits a failure's reason into EKS's error code and message. `default` is the code if the reason names none.
pub(super) fn code_and_message<'a>(reason: &'a str, default: &'a str) -> (&'a str, String) {
    match reason.split_once(": ") {
        Some(("PodDrainFailure", detail)) => {
            ("PodEvictionFailure", format!("Reached max retries while trying to evict pods from nodes. {detail}"))
        }
        Some(("ControlPlaneFailed", detail)) => ("ClusterUnreachable", detail.to_owned()),
        Some((code, detail)) if !code.contains(' ') => (code, detail.to_owned()),
        _ => (default, reason.to_owned()),
    }
}

//! A node group, and the one operation that can run on it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::configure::ConfigChange;
use super::errors::{Error, Result};
use super::ids;
use super::operations::{UpdateType, Updates, code_and_message};
use super::shapes::{Issue, Nodegroup, Status, now, to_wire};
use super::upgrade::Upgrade;
use crate::cloud::Context;
use crate::instances::InstanceIds;
use crate::operation::{OperationProgress, Outcome};

#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    pub shown: Nodegroup,
    /// None if no machine was ever launched.
    pub fleet: Option<Fleet>,
    pub operation: Option<Operation>,
    pub updates: Updates,
}

/// The machines that were launched from one image and one version of a template.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fleet {
    /// Unique in the cluster, and part of the machines' addresses.
    pub number: usize,
    pub instances: InstanceIds,
    /// The group's instance types, or else its launch template's.
    pub instance_types: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Operation {
    pub work: Work,
    pub progress: OperationProgress,
}

/// What an operation does. The API shows the change only after it succeeds, but the Nodes change meanwhile.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Work {
    Create,
    Configure(Box<ConfigChange>),
    Upgrade(Box<Upgrade>),
    /// The new machines of an upgrade that failed, for this reason, are being removed.
    RollBack(String),
    Delete,
}

impl Group {
    pub(super) fn view(&self) -> Value {
        to_wire(&self.shown)
    }

    /// Starts an operation. `cluster` is the cluster's ARN.
    pub(super) fn begin(&mut self, work: Work, cluster: &str, context: &Context) {
        self.shown.status = match work {
            Work::Create => Status::Creating,
            Work::Delete => Status::Deleting,
            _ => Status::Updating,
        };
        self.shown.modified_at = now();
        self.operation = Some(Operation { work, progress: context.begin(cluster, Some(&self.shown.nodegroup_name)) });
    }

    /// Starts a no-op update, as another client would. Does nothing if an operation is running.
    pub(super) fn occupy(&mut self, cluster: &str, context: &Context) {
        if self.operation.is_none() {
            self.updates.begin(UpdateType::ConfigUpdate, Vec::new());
            self.begin(Work::Configure(Box::default()), cluster, context);
        }
    }

    pub(super) fn check_updatable(&self) -> Result<()> {
        match self.shown.status {
            Status::Active | Status::Degraded if self.operation.is_none() => Ok(()),
            _ => Err(Error::in_use("Nodegroup cannot be updated as it is currently not in Active State")),
        }
    }

    pub(super) fn delete(&mut self, cluster: &str, context: &Context) -> Result<()> {
        match self.shown.status {
            Status::Updating => return Err(Error::in_use("Nodegroup cannot be deleted while it is being updated")),
            Status::Deleting if self.operation.is_some() => {}
            _ => self.begin(Work::Delete, cluster, context),
        }
        Ok(())
    }

    /// Ends the operation if it is due, and returns whether the group still exists. None if nothing ended.
    pub(super) fn finish_if_due(&mut self, context: &Context) -> Option<bool> {
        let outcome = context.outcome(&self.operation.as_ref()?.progress)?;
        let Operation { work, progress } = self.operation.take()?;
        self.shown.modified_at = now();
        match (work, outcome) {
            (Work::Delete, Outcome::Succeeded) => return Some(false),
            (Work::Delete, outcome) => self.fail(Status::DeleteFailed, "NodeTerminationFailure", &outcome),
            (Work::Create, outcome) => self.end_create(&outcome),
            (Work::Upgrade(_), Outcome::Failed(reason)) if progress.will_succeed() => {
                self.operation =
                    Some(Operation { work: Work::RollBack(reason), progress: context.follow_up(&progress) });
            }
            (Work::RollBack(reason), _) => self.end_update(&Outcome::Failed(reason)),
            (work, outcome) => {
                if outcome == Outcome::Succeeded {
                    work.apply(&mut self.shown, &mut self.fleet);
                }
                self.end_update(&outcome);
            }
        }
        Some(true)
    }

    fn end_create(&mut self, outcome: &Outcome) {
        let mut resources = json!({"autoScalingGroups": [{"name": self.scaling_group()}]});
        if self.shown.remote_access.is_some() {
            resources["remoteAccessSecurityGroup"] =
                format!("sg-{}", ids::stable_hex(&self.shown.nodegroup_arn)).into();
        }
        self.shown.resources = Some(resources);
        self.shown.labels.get_or_insert_default();
        match outcome {
            Outcome::Succeeded => self.shown.status = Status::Active,
            _ => self.fail(Status::CreateFailed, "NodeCreationFailure", outcome),
        }
    }

    fn end_update(&mut self, outcome: &Outcome) {
        self.updates.end(outcome, &self.scaling_group());
        self.shown.status = if self.shown.health.issues.is_empty() { Status::Active } else { Status::Degraded };
    }

    fn fail(&mut self, status: Status, default_code: &str, outcome: &Outcome) {
        let (code, message) = match outcome {
            Outcome::Failed(reason) => code_and_message(reason, default_code),
            _ => ("InternalFailure", "The operation was cancelled.".to_owned()),
        };
        let issue = Issue { code: code.to_owned(), message, resource_ids: vec![self.scaling_group()] };
        self.shown.health.issues.push(issue);
        self.shown.status = status;
    }

    fn scaling_group(&self) -> String {
        let uuid = self.shown.nodegroup_arn.rsplit('/').next().unwrap_or_default();
        format!("eks-{}-{uuid}", self.shown.nodegroup_name)
    }
}

impl Work {
    /// Applies the result of this work to a group and its machines.
    pub(super) fn apply(&self, group: &mut Nodegroup, fleet: &mut Option<Fleet>) {
        match self {
            Self::Configure(change) => change.apply(group),
            Self::Upgrade(upgrade) => upgrade.apply(group, fleet),
            Self::Delete => *fleet = None,
            Self::Create | Self::RollBack(_) => {}
        }
    }
}

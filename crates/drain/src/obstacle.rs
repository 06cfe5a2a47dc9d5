//! What a drain waits for, and what it has stopped waiting for.

use std::fmt;

use crate::{Text, WorkloadId};

/// One thing that a workload's drain is waiting for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    /// Comes first, so that obstacles sort by severity.
    pub cause: Cause,
    /// The workload that is held up.
    pub workload: WorkloadId,
    /// `None` for a replacement that does not exist.
    pub pod: Option<Text>,
}

/// Why a workload is held up, ordered from the most serious to the most ordinary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A pod is not Ready, for the reason that Kubernetes gives.
    Failing(Text),
    /// A replacement cannot be scheduled, for the scheduler's reason.
    Unschedulable(Text),
    /// An admission policy, a webhook or the API server refuses the eviction, in these words.
    Denied(Text),
    /// The PodDisruptionBudget of this name allows no eviction.
    Budget {
        /// The budget's name, in the workload's namespace.
        name: Text,
        /// Whether the protected pod is Ready, which decides the advice given.
        pod_is_ready: bool,
    },
    /// The pod asks not to be disrupted, with this annotation.
    DoNotDisrupt(&'static str),
    /// The pod is still Terminating after its grace period, on a Node that is Ready.
    StuckTerminating,
    /// A replacement is not Ready yet, and no container has failed.
    Starting(Text),
    /// The pod is shutting down, within its grace period.
    Terminating,
    /// The workload's controller has not created a replacement.
    NoReplacement,
}

impl Cause {
    /// Whether this is a normal stage of a healthy drain, and so needs no warning.
    pub fn is_ordinary(&self) -> bool {
        matches!(self, Self::Starting(_) | Self::Terminating | Self::NoReplacement)
    }

    /// Whether the problem is with replacements, as opposed to pods that do not leave.
    pub(crate) fn is_about_health(&self) -> bool {
        matches!(self, Self::Failing(_) | Self::Unschedulable(_) | Self::Starting(_) | Self::NoReplacement)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, cause, .. } = self;
        let (namespace, name) = (&workload.namespace, self.pod.as_deref().unwrap_or_default());
        match cause {
            Cause::Failing(why) => write!(f, "{workload}: pod {name} is not Ready: {why}"),
            Cause::Unschedulable(why) => write!(f, "{workload}: pod {name} is Unschedulable: {why}"),
            Cause::Starting(why) => write!(f, "{workload}: pod {name} is not Ready yet: {why}"),
            Cause::NoReplacement => write!(f, "{workload}: no replacement pod has been created"),
            Cause::Denied(why) => write!(f, "the eviction of pod {namespace}/{name} is denied: {why}"),
            Cause::Budget { name: budget, .. } => {
                write!(f, "pod {namespace}/{name} is held by the disruption budget {namespace}/{budget}")
            }
            Cause::DoNotDisrupt(annotation) => {
                write!(f, "pod {namespace}/{name} is still running, and has {annotation}")
            }
            Cause::Terminating => write!(f, "pod {namespace}/{name} is shutting down"),
            Cause::StuckTerminating => write!(f, "pod {namespace}/{name} is still Terminating after its grace period"),
        }
    }
}

/// Something that a drain stopped waiting for. The user gets a warning for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exemption {
    /// The workload's pods were deleted in spite of this obstacle.
    Forced(Obstacle),
    /// The drain stopped waiting for the workload, which still had this obstacle.
    Ignored(Obstacle),
    /// A StatefulSet creates no replacement until this pod is Ready, and the pod was not Ready before the drain either.
    WaitsOnUnready {
        /// The StatefulSet.
        workload: WorkloadId,
        /// The name of the pod that is not Ready.
        pod: Text,
    },
}

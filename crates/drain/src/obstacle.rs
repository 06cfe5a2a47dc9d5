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

/// Ordered from the most telling to the most ordinary.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A pod is not Ready, for the reason that Kubernetes gives.
    Failing(Text),
    /// With the scheduler's reason.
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
    /// With the annotation that says so.
    DoNotDisrupt(&'static str),
    /// Past its grace period, on a Node that is Ready.
    StuckTerminating,
    /// A replacement is not Ready yet, and no container has failed.
    Starting(Text),
    /// The pod is shutting down, within its grace period.
    Terminating,
    /// The workload's controller has not created a replacement.
    NoReplacement,
}

impl Cause {
    /// Whether every healthy drain meets this.
    pub fn is_ordinary(&self) -> bool {
        matches!(self, Self::Starting(_) | Self::Terminating | Self::NoReplacement)
    }

    /// Whether pods that have left are not back, as opposed to pods not leaving.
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

/// Something that a drain went on without. The user is told of each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiver {
    /// The workload's pods were deleted past this.
    Forced(Obstacle),
    /// The workload was no longer awaited, in spite of this.
    LetGo(Obstacle),
    /// A StatefulSet makes no replacement until this pod, which was not Ready before, is.
    WaitsOnUnready {
        /// The StatefulSet.
        workload: WorkloadId,
        /// The name of the pod that is not Ready.
        pod: Text,
    },
}

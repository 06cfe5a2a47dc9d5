//! The settings of a drain.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Text, WorkloadId};

/// The limits of one drain, and what it does when a workload does not recover.
#[derive(Clone, Debug)]
pub struct DrainPolicy {
    /// How long a workload may go without a pod leaving or a replacement turning Ready.
    pub timeout: Duration,
    /// Once `timeout` is up, delete pods regardless of their budgets, and stop waiting for replacements.
    pub force: bool,
    /// How long everything must stay healthy once the pods have moved.
    pub soak: Duration,
    /// Applies once `timeout` is up.
    pub unhealthy: Unhealthy,
    /// Applies without waiting for `timeout`.
    pub stranded: Stranded,
    /// An earlier drain's progress record is lost, so a pod that is not Ready on the receiving Nodes may replace one
    /// that it evicted.
    pub lacks_record: bool,
    /// The cloud's delete honours no budget, so even a pod that tolerates the cordon is evicted a few more times.
    pub cloud_ignores_budgets: bool,
}

/// What becomes of a workload whose replacements are not Ready in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unhealthy {
    /// The drain ends as unhealthy.
    StopsTheDrain,
    /// The drain goes on without waiting for that workload.
    IsIgnored,
}

/// What becomes of a replacement that is Unschedulable.
#[derive(Clone, Debug)]
pub enum Stranded {
    /// It is waited for, like any replacement that is not Ready.
    IsAwaited,
    /// The drain goes on without waiting for it.
    IsIgnored {
        /// The namespaces and names of the workloads that an autoscaler is expected to make room for.
        except: BTreeSet<(Text, Text)>,
    },
}

impl Stranded {
    pub(crate) fn ignores(&self, workload: &WorkloadId) -> bool {
        match self {
            Self::IsAwaited => false,
            Self::IsIgnored { except } => !except.contains(&(workload.namespace.clone(), workload.name.clone())),
        }
    }
}

//! How much a drain insists on.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Text, WorkloadId};

/// The limits of one drain, and what it does when a workload does not recover.
#[derive(Clone, Debug)]
pub struct Policy {
    /// How long a workload may go without advancing.
    pub timeout: Duration,
    /// Once that time is up, pods are deleted past their budgets, and no replacement is awaited any longer.
    pub force: bool,
    /// How long everything must stay healthy once the pods have moved.
    pub soak: Duration,
    /// Applies once `timeout` is up.
    pub unhealthy: Unhealthy,
    /// Applies without waiting for `timeout`.
    pub stranded: Stranded,
    /// An earlier drain's record is lost, so a pod that is not Ready on the receiving Nodes may be a replacement.
    pub lacks_record: bool,
    /// The cloud's delete honours no budget, so even a pod that tolerates the cordon is evicted a few more times.
    pub is_last_defence: bool,
}

/// What becomes of a workload whose replacements are not Ready in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unhealthy {
    /// The drain ends as unhealthy.
    StopsTheDrain,
    /// The drain goes on without waiting for that workload.
    IsLetGo,
}

/// What becomes of a replacement that is Unschedulable.
#[derive(Clone, Debug)]
pub enum Stranded {
    /// It is waited for, like any replacement that is not Ready.
    IsAwaited,
    /// The drain goes on without waiting for it.
    IsLetGo {
        /// The namespaces and names of the workloads that an autoscaler is expected to make room for.
        except: BTreeSet<(Text, Text)>,
    },
}

impl Stranded {
    pub(crate) fn lets_go(&self, workload: &WorkloadId) -> bool {
        match self {
            Self::IsAwaited => false,
            Self::IsLetGo { except } => !except.contains(&(workload.namespace.clone(), workload.name.clone())),
        }
    }
}

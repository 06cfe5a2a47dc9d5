//! The output of a forecast.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

/// The predicted effect of some changes on a cluster's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Forecast {
    /// The affected pods, worst first.
    pub pods: Vec<PodFate>,
    /// The budgets that are broken or that block a drain, worst first.
    pub budgets: Vec<BudgetFate>,
    /// Sorted by namespace and workload.
    pub outages: Vec<Outage>,
    /// What had to be assumed or could not be read, each as a sentence.
    pub notes: Vec<String>,
    /// Pods are evicted and the disruption budgets could not be listed, so `budgets` proves nothing.
    #[serde(skip)]
    pub lacks_budgets: bool,
}

/// What happens to an affected pod, ordered from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// Evicted; its replacement fits nowhere.
    Stranded,
    /// Evicted and not recreated.
    Lost,
    /// Evicted, and depends on something that is not modelled.
    Uncertain,
    /// Keeps running, but would fit nowhere after a restart.
    AtRisk,
    /// Evicted; fits only once an autoscaled pool grows, or Karpenter or node auto-provisioning adds a node.
    Scales,
    /// Evicted; its replacement fits on a node that is there, or that the change adds.
    Moves,
}

/// One affected pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PodFate {
    /// The pod's namespace.
    pub namespace: Arc<str>,
    /// The pod's name.
    pub name: Arc<str>,
    /// The node that the pod runs on now.
    pub node: Arc<str>,
    /// What happens to the pod.
    pub fate: Fate,
    /// Why, as a clause about the pod: "fits on another node".
    pub reason: Arc<str>,
    /// The Deployment or other controller that the pod belongs to, or the pod's own name.
    pub workload: Arc<str>,
    /// Tells apart workloads of one name and different kinds.
    #[serde(skip)]
    pub workload_number: usize,
    /// How many pods that workload has on nodes now, affected or not.
    #[serde(skip)]
    pub workload_size: u32,
    /// The replacement must wait for a pool that is created only after the old one is deleted.
    #[serde(skip)]
    pub is_late: bool,
    /// The pod moves without waiting, and its reason has no warning.
    #[serde(skip)]
    pub merely_moves: bool,
}

/// A workload that would have no Ready pod for a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Outage {
    /// The workload's namespace.
    pub namespace: Arc<str>,
    /// The workload's name.
    pub workload: Arc<str>,
    /// Why, as a clause about the workload: "its only Ready pod is evicted".
    pub reason: &'static str,
}

/// How a change conflicts with a PodDisruptionBudget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetEffect {
    /// More pods are removed than the budget allows, by a means that bypasses the Eviction API.
    Broken,
    /// A drain would stall on the budget.
    Blocks,
}

/// A PodDisruptionBudget that a change conflicts with, or a pod whose annotation blocks a drain.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BudgetFate {
    /// The namespace of the budget or pod.
    pub namespace: Arc<str>,
    /// The name of the budget or pod.
    pub name: Arc<str>,
    /// Whether it is broken, or blocks the drain.
    pub effect: BudgetEffect,
    /// Why, as a clause about the budget or pod.
    pub reason: String,
    /// The workloads that the budget covers and that lose a pod.
    pub workloads: Vec<Arc<str>>,
    /// This entry is a pod with a do-not-disrupt annotation, and not a PodDisruptionBudget.
    #[serde(skip)]
    pub(crate) is_pod: bool,
}

impl BudgetFate {
    /// "Pod" or "Budget", to start a sentence with.
    pub fn kind(&self) -> &'static str {
        if self.is_pod { "Pod" } else { "Budget" }
    }
}

impl Forecast {
    /// Whether no pod and no budget is affected.
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.budgets.is_empty()
    }

    /// The affected pods that have this fate, by namespace and name.
    pub fn with_fate(&self, fate: Fate) -> impl Iterator<Item = &PodFate> {
        self.pods.iter().filter(move |pod| pod.fate == fate)
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stranded => "stranded",
            Self::Lost => "lost",
            Self::Uncertain => "uncertain",
            Self::AtRisk => "at risk",
            Self::Scales => "waiting for the autoscaler",
            Self::Moves => "moved",
        })
    }
}

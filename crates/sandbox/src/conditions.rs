//! How slow and how unreliable the sandbox's Kubernetes clusters are.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// How pods, Nodes and the autoscaler behave in every cluster. By default nothing is slow and nothing fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    /// How long a scheduled pod is `ContainerCreating` before it is Ready.
    pub pod_start: Duration,
    /// How long a deleted pod stays Terminating, if its grace period is not shorter.
    pub pod_stop: Duration,
    /// A pod cannot pull its image on a Node that has any of these labels. Running pods are not affected.
    pub broken_nodes: Vec<(String, String)>,
    /// How long after the end of a cloud operation its new Nodes register. A cluster's first Nodes do so at once.
    pub node_join: Duration,
    /// A Node that has any of these labels is NotReady, as if its kubelet had stopped reporting.
    pub not_ready_nodes: Vec<(String, String)>,
    /// Runs a cluster autoscaler for the pools that have autoscaling switched on.
    pub autoscaler: bool,
    /// How long a Node must be empty before the autoscaler removes it.
    pub scale_down_after: Duration,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            pod_start: Duration::ZERO,
            pod_stop: Duration::ZERO,
            broken_nodes: Vec::new(),
            node_join: Duration::ZERO,
            not_ready_nodes: Vec::new(),
            autoscaler: false,
            // The real autoscaler's default.
            scale_down_after: Duration::from_secs(600),
        }
    }
}

impl Conditions {
    pub(crate) fn is_broken(&self, node_labels: &BTreeMap<String, String>) -> bool {
        has_any(node_labels, &self.broken_nodes)
    }

    pub(crate) fn is_not_ready(&self, node_labels: &BTreeMap<String, String>) -> bool {
        has_any(node_labels, &self.not_ready_nodes)
    }
}

fn has_any(labels: &BTreeMap<String, String>, wanted: &[(String, String)]) -> bool {
    wanted.iter().any(|(key, value)| labels.get(key) == Some(value))
}

/// A time during which the clusters' public ports refuse connections.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outage {
    began: Option<Instant>,
    length: Duration,
}

impl Outage {
    pub(crate) fn remaining(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| self.length.saturating_sub(began.elapsed()))
    }
}

/// Changes the conditions of a running sandbox. It borrows nothing, so a hook or another thread can own one.
#[derive(Clone, Default)]
pub struct Controls {
    conditions: watch::Sender<Conditions>,
    outage: watch::Sender<Outage>,
}

impl Controls {
    /// The change also applies to pods and Nodes that are already waiting.
    pub fn set_conditions(&self, change: impl FnOnce(&mut Conditions)) {
        self.conditions.send_modify(change);
    }

    /// Cuts the connections to every cluster's public port, and refuses new ones for `length` from now.
    /// A later call replaces an earlier one, so a length of zero brings the API back.
    pub fn start_api_outage(&self, length: Duration) {
        self.outage.send_replace(Outage { began: Some(Instant::now()), length });
    }

    pub(crate) fn conditions(&self) -> watch::Receiver<Conditions> {
        self.conditions.subscribe()
    }

    pub(crate) fn outage(&self) -> watch::Receiver<Outage> {
        self.outage.subscribe()
    }
}

//! Waits until the scheduler and the DaemonSet controller have seen the changes made to the nodes so far.

use poolwright_testkit::Result;
use serde_json::{Value, json};

use super::cluster::{Cluster, until};
use super::generate::{Case, Controller};

/// A node that no generated pod can use, and the namespace of the pods that probe it.
pub(super) const BARRIER: &str = "barrier";

impl Cluster {
    /// Relabels the barrier node. Returns a fresh name, and the spec of a pod that fits there only from now on.
    fn next_probe(&self) -> Result<(String, Value)> {
        self.probes.set(self.probes.get() + 1);
        let name = format!("probe{}", self.probes.get());
        self.patch(&format!("/api/v1/nodes/{BARRIER}"), json!({"metadata": {"labels": {BARRIER: name}}}))?;
        let spec = json!({"containers": [{"name": "main", "image": "app"}], "nodeSelector": {BARRIER: name},
            "tolerations": [{"key": BARRIER}]});
        Ok((name, spec))
    }

    /// Returns once the scheduler has seen every change made to a node so far, as it sees them in order.
    pub(super) fn await_scheduler(&self) -> Result<()> {
        let (name, spec) = self.next_probe()?;
        let pods = format!("/api/v1/namespaces/{BARRIER}/pods");
        self.post(&pods, json!({"metadata": {"name": name}, "spec": spec}))?;
        let path = format!("{pods}/{name}");
        until("the scheduler", || Ok(self.api.get(&path)?["spec"].get("nodeName").map(drop)))?;
        self.delete(&path)
    }

    /// Returns once the case's DaemonSet runs on every node that it should.
    pub(super) fn await_daemons(&self, case: &Case) -> Result<()> {
        let Some(daemon) = case.workloads.iter().find(|it| it.controller == Controller::DaemonSet) else {
            return Ok(());
        };
        // A DaemonSet that has found the relabelled barrier shows that the controller has seen the nodes before it.
        let (name, spec) = self.next_probe()?;
        let (sets, labels) = (format!("/apis/apps/v1/namespaces/{BARRIER}/daemonsets"), json!({"app": name}));
        let set =
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}});
        self.post(&sets, json!({"metadata": {"name": name}, "spec": set}))?;
        let probe = format!("{sets}/{name}");
        until("the probe", || Ok((self.api.get(&probe)?["status"]["desiredNumberScheduled"] == 1).then_some(())))?;
        self.delete(&probe)?;

        // Any change to the spec has the controller count again.
        let path = format!("{}/{}", daemon.path("/apis/apps/v1", "daemonsets"), daemon.name);
        let status = self.reconciled(&path, &json!({"revisionHistoryLimit": 10 + self.probes.get()}))?;
        until("the daemons", || {
            let running = self.pods()?.iter().filter(|pod| pod.app == daemon.name && pod.is_running).count();
            Ok((status["desiredNumberScheduled"] == running).then_some(()))
        })
    }
}

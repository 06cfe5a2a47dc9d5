//! The availability watch fails when it should, and only then.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Method, NEVER_READY_ANNOTATION, NOT_READY_ANNOTATION};
use poolwright_testkit::{AvailabilityWatch, Setup, Trial, Workspace, check, test};
use serde_json::{Value, json};

use crate::fixtures::{DEPLOYMENTS, Kube, aks, aks_cluster, aks_pool, change, eventually, put_aks_pool};

pub(super) fn tests() -> [Trial; 1] {
    [test("availability::fails_on_each_kind_of_breach", fails_on_each_kind_of_breach)]
}

fn fails_on_each_kind_of_breach() -> Result<()> {
    let (workspace, kube) = aks(Setup::default())?;
    let fixture = Fixture { workspace: &workspace, kube: &kube };
    fixture.explicit_budget().context("a written budget")?;
    fixture.implicit_budget().context("an implicit budget")?;
    fixture.losses_that_are_no_disruption().context("losses that are no disruption")?;
    fixture.pool_deleted_under_pods().context("a pool deleted with budgets off")
}

fn fails_with(watch: &AvailabilityWatch, words: &[&str]) -> Result<()> {
    let failure = watch.finish().err().with_context(|| format!("the watch passed, and should say {words:?}"))?;
    check(&json!({"<contains>": words}), &failure.to_string().into())
}

struct Fixture<'a> {
    workspace: &'a Workspace,
    kube: &'a Kube,
}

impl Fixture<'_> {
    /// Runs a Deployment on the pool `system`. Pods that start after it stay Pending, so its losses add up.
    fn deploy(&self, app: &str, replicas: usize) -> Result<()> {
        self.start_pods_in(Duration::ZERO);
        self.kube.deploy(app, replicas, json!({"nodeSelector": {"agentpool": "system"}}))?;
        self.kube.await_replicas(app, replicas)?;
        self.start_pods_in(Duration::from_secs(3600));
        Ok(())
    }

    fn start_pods_in(&self, time: Duration) {
        self.workspace.sandbox.set_conditions(|conditions| conditions.pod_start = time);
    }

    fn delete_ready(&self, app: &str, count: usize) -> Result<()> {
        self.kube.ready_pods(app)?[..count].iter().try_for_each(|pod| self.kube.delete_pod(&pod.metadata.name))
    }

    fn explicit_budget(&self) -> Result<()> {
        // Each of these allows two of four to go, which is more than the implicit budget does.
        for (app, budget) in [("least", json!({"minAvailable": 2})), ("most", json!({"maxUnavailable": "30%"}))] {
            self.deploy(app, 4)?;
            self.kube.guard(app, budget, 4)?;
            let mut watch = AvailabilityWatch::start(self.workspace)?;
            self.delete_ready(app, 2)?;
            watch.finish()?;
            self.delete_ready(app, 1)?;
            let fell = format!("default/{app} fell to 1 Ready");
            fails_with(&watch, &[&fell, "s into the watch", &format!("PodDisruptionBudget {app} holds it to 2")])?;
            watch.exempt(&format!("default/{app}")).finish()?;
        }

        // A workload that starts under its budget is held to what it had.
        let watch = AvailabilityWatch::start(self.workspace)?;
        watch.finish()?;
        self.delete_ready("most", 1)?;
        fails_with(&watch, &["default/most fell to 0 Ready", "holds it to 1"])
    }

    fn implicit_budget(&self) -> Result<()> {
        self.deploy("web", 8)?;
        let watch = AvailabilityWatch::start(self.workspace)?;
        self.delete_ready("web", 2)?;
        ensure!(watch.fewest_ready("default/web") == 6);
        watch.finish()?;
        self.delete_ready("web", 1)?;

        // The dip is remembered after it is over.
        self.start_pods_in(Duration::ZERO);
        self.kube.await_replicas("web", 8)?;
        ensure!(watch.fewest_ready("default/web") == 5);
        fails_with(&watch, &["default/web fell to 5 Ready", "may lose 2 of its 8 pods"])?;

        // The ReplicaSets of one Deployment are one workload, so a surge from one to the other loses nothing.
        let watch = AvailabilityWatch::start(self.workspace)?;
        let strategy = json!({"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 8}});
        let template = json!({"metadata": {"labels": {"release": "2"}}});
        self.kube
            .patch(&format!("{DEPLOYMENTS}/web"), json!({"spec": {"strategy": strategy, "template": template}}))?;
        self.kube.await_replicas("web,!release", 0)?;
        ensure!(watch.fewest_ready("default/web") == 8);
        watch.finish()?;

        ensure!(watch.fewest_ready("default/wbe") == 0);
        fails_with(&watch, &["no workload default/wbe"])
    }

    fn losses_that_are_no_disruption(&self) -> Result<()> {
        put_aks_pool(self.workspace, "flaky", json!({"count": 1}))?;
        self.kube.deploy("remote", 3, json!({"nodeSelector": {"agentpool": "flaky"}}))?;
        let (labels, spec) =
            (json!({"app": "job"}), json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}));
        let job = json!({"parallelism": 3, "template": {"metadata": {"labels": labels}, "spec": spec}});
        let jobs = "/apis/batch/v1/namespaces/default/jobs";
        self.kube.0.call(Method::POST, jobs, &json!({"metadata": {"name": "job"}, "spec": job}))?;
        self.kube.await_replicas("remote", 3)?;
        self.kube.await_replicas("job", 3)?;
        self.deploy("sickly", 6)?;
        let watch = AvailabilityWatch::start(self.workspace)?;

        self.delete_ready("job", 3)?;
        self.kube.patch(&format!("{DEPLOYMENTS}/web"), json!({"spec": {"replicas": 2}}))?;
        self.kube.await_replicas("web", 2)?;
        let node = self.kube.nodes("agentpool=flaky")?.remove(0);
        self.kube.patch(&node.path(), json!({"metadata": {"annotations": {NOT_READY_ANNOTATION: "true"}}}))?;
        for pod in &self.kube.ready_pods("sickly")?[..3] {
            self.kube.patch(&pod.path(), json!({"metadata": {"annotations": {NEVER_READY_ANNOTATION: "true"}}}))?;
        }
        self.kube.await_replicas("remote", 0)?;
        self.kube.await_replicas("sickly", 3)?;
        change(self.workspace, Method::DELETE, &aks_pool("flaky"), Value::Null)?;
        self.delete_ready("sickly", 1)?;
        self.delete_ready("web", 1)?;
        ensure!(watch.fewest_ready("default/remote") == 0);
        watch.finish()?;

        // Those losses do not mask a disruption that exceeds the budget.
        self.delete_ready("sickly", 1)?;
        self.delete_ready("web", 1)?;
        fails_with(&watch, &["default/sickly fell to 1 Ready", "default/web fell to 0 Ready", "1 of its 2 pods"])
    }

    fn pool_deleted_under_pods(&self) -> Result<()> {
        self.start_pods_in(Duration::ZERO);
        let tolerant =
            |pool: &str| json!({"nodeSelector": {"agentpool": pool}, "tolerations": [{"operator": "Exists"}]});
        for pool in ["spent", "busy"] {
            put_aks_pool(self.workspace, pool, json!({"count": 1, "nodeTaints": ["own:NoSchedule"]}))?;
            self.kube.run_pod(pool, json!({}), tolerant(pool))?;
            self.kube.await_ready(pool)?;
        }
        self.kube
            .patch(&format!("{}/status", self.kube.pod("spent")?.path()), json!({"status": {"phase": "Succeeded"}}))?;
        let (labels, mut spec) = (json!({"app": "agent"}), tolerant("spent"));
        spec["containers"] = json!([{"name": "a", "image": "a"}]);
        let daemons =
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}});
        let daemon_sets = "/apis/apps/v1/namespaces/default/daemonsets";
        self.kube.0.call(Method::POST, daemon_sets, &json!({"metadata": {"name": "agent"}, "spec": daemons}))?;
        self.kube.await_replicas("agent", 1)?;

        let mut watch = AvailabilityWatch::start(self.workspace)?;
        let delete = |pool| {
            let target = format!("{}?ignore-pod-disruption-budget=true", aks_pool(pool));
            change(self.workspace, Method::DELETE, &target, Value::Null)
        };
        delete("spent")?;
        watch.finish()?;
        delete("busy")?;
        fails_with(&watch, &["pool busy was deleted with budgets off while pod default/busy"])?;
        AvailabilityWatch::start(self.workspace)?.finish().context("an earlier deletion was counted")?;

        // The watch still reports the failure after the cluster is deleted.
        change(self.workspace, Method::DELETE, &aks_cluster(), Value::Null)?;
        eventually("the control plane ends", || Ok(self.kube.nodes("agentpool").is_err()))?;
        fails_with(&watch, &["pool busy was deleted"])?;
        watch.allow_pods_deleted_with_pools().finish()
    }
}

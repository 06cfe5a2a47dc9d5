//! What blocks a drain, what must not, and how a drain copes with outages and missing rights.

use std::time::Duration;

use poolwright_testkit::sandbox::{CLIENT_USER, Method, NOT_READY_ANNOTATION, STOP_ANNOTATION};
use poolwright_testkit::{Kubernetes, Result, ensure};
use serde_json::{Value, json};

use super::test_env::{DRAIN_WAITS, TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};
use crate::fixtures::{PODS, consistently, eventually};

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("budgets", cases![a_budget_stops_a_rotation_and_holds_back_no_other_pod, a_pod_that_asks_to_stay_is_waited_for]),
    ("policies", cases![a_denied_eviction_is_tried_again, the_cloud_drains_if_nodes_may_not_be_edited]),
    ("api_server", cases![a_short_outage_is_waited_out, the_rights_of_the_first_release_are_enough]),
    ("deletions", cases![a_deletion_gives_grace_and_skips_a_dead_node, a_deletion_lets_go_of_what_has_no_place]),
];

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
const BINDINGS: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";

pub(super) fn a_budget_stops_a_rotation_and_holds_back_no_other_pod(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    env.deploy("shop", 2, json!({}))?;
    let (watch, strict) = (env.watch()?, env.pod_names("strict")?);
    env.set(json!({"rotation": {"drain_timeout": "8s"}}))?;
    env.change_to_rotate()?;
    let run = env.apply()?;
    expect_error(&run, &["pod default/strict-", "budget default/strict", "rotation.force", "webtmp stays"])?;
    let shop = env.kube().ready_pods("shop")?;
    let temporary = env.kube().node_names(&format!("{}=webtmp", env.cloud.pool_label))?;
    ensure!(shop.len() == 2 && shop.iter().all(|pod| temporary.contains(&pod.spec.node_name)), "{shop:#?}");
    ensure!(env.pod_names("strict")? == strict);
    env.expect_in_service("web")?;

    env.release_drain()?;
    env.apply()?.ok()?;
    env.expect_finished()?;
    watch.finish()
}

fn a_pod_that_asks_to_stay_is_waited_for(env: &TestEnv) -> Result<()> {
    let (kube, on_web) = (env.kube(), json!({"role": "web"}));
    kube.run_pod("notebook", json!({"karpenter.sh/do-not-disrupt": "true"}), json!({"nodeSelector": on_web}))?;
    let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
    let spec =
        json!({"nodeSelector": on_web, "restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]});
    let template = json!({"metadata": {"labels": {"app": "report"}, "annotations": annotations}, "spec": spec});
    let job = json!({"metadata": {"name": "report"}, "spec": {"backoffLimit": 0, "template": template}});
    let jobs = "/apis/batch/v1/namespaces/default/jobs";
    kube.0.call(Method::POST, jobs, &job)?;
    kube.await_ready("notebook")?;
    kube.await_replicas("report", 1)?;

    let watch = env.watch()?;
    env.change_to_rotate()?;
    let running = env.apply_until(DRAIN_WAITS)?;
    consistently("both pods run", || Ok(kube.pod("notebook")?.is_ready() && env.pod_names("report")?.len() == 1))?;
    for pod in env.pod_names("report")?.iter().map(String::as_str).chain(["notebook"]) {
        kube.patch(&format!("{PODS}/{pod}/status"), json!({"status": {"phase": "Succeeded"}}))?;
    }
    let run = running.wait()?.ok()?;
    expect_warning(&run, &["default/notebook", "do-not-disrupt", "default/report", "safe-to-evict"])?;
    // The Job controller counts finished pods in batches, which can be after the apply has ended.
    eventually("the Job has succeeded", || Ok(kube.0.get(&format!("{jobs}/report"))?["status"]["succeeded"] == 1))?;
    env.expect_finished()?;
    watch.finish()
}

/// Denies the providers' requests to `resource` that match the CEL in `when`. Returns once the policy is in force.
fn deny(env: &TestEnv, resource: &str, when: &str, reason: &str, probe: (Method, &str, Value)) -> Result<Denial> {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    let expression = format!("!(request.userInfo.username == '{CLIENT_USER}' && {when})");
    let validation = json!({"expression": expression, "message": "ask the payments team first", "reason": reason});
    let (metadata, api) = (json!({"name": "guard"}), &env.kube().0);
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    api.call(Method::POST, POLICIES, &json!({"metadata": metadata, "spec": spec}))?;
    let spec = json!({"policyName": "guard", "validationActions": ["Deny"]});
    api.call(Method::POST, BINDINGS, &json!({"metadata": metadata, "spec": spec}))?;
    let (client, (method, path, body)) = (Kubernetes::new(env.workspace.client_access()?)?, probe);
    let denial = Denial { client, method, path: format!("{path}?dryRun=All"), body };
    eventually("the policy is in force", || Ok(denial.is_in_force()))?;
    Ok(denial)
}

pub(super) fn deny_node_edits(env: &TestEnv) -> Result<Denial> {
    let node = env.nodes("web")?.remove(0);
    deny(env, "nodes", "true", "Invalid", (Method::PATCH, &node.path(), json!({"spec": {"unschedulable": true}})))
}

/// An admission policy, and a request that it denies. The API server takes up to a second to see a policy change.
pub(super) struct Denial {
    client: Kubernetes,
    method: Method,
    path: String,
    body: Value,
}

impl Denial {
    fn is_in_force(&self) -> bool {
        let reply = self.client.call(self.method.clone(), &self.path, &self.body);
        reply.is_err_and(|it| it.to_string().contains("payments team"))
    }

    pub(super) fn lift(self, env: &TestEnv) -> Result<()> {
        for all in [BINDINGS, POLICIES] {
            env.kube().0.call(Method::DELETE, all, &Value::Null)?;
        }
        eventually("the policy is out of force", || Ok(!self.is_in_force()))
    }
}

fn a_denied_eviction_is_tried_again(env: &TestEnv) -> Result<()> {
    env.deploy("ledger", 1, json!({}))?;
    let (watch, pods) = (env.watch()?, env.pod_names("ledger")?);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pods[0]}});
    let path = format!("{PODS}/{}/eviction", pods[0]);
    let denial =
        deny(env, "pods/eviction", "request.name.startsWith('ledger')", "Forbidden", (Method::POST, &path, eviction))?;
    env.set(json!({"defaults": {"drain_timeout": "2s"}}))?;
    env.change_to_rotate()?;
    let run = env.apply()?;
    expect_error(&run, &["default/ledger-", "ask the payments team first"])?;
    ensure!(env.pod_names("ledger")? == pods && env.deleted_within_budgets(&run, "web").is_none());
    env.expect_in_service("web")?;

    env.set(json!({"defaults": null}))?;
    let running = env.apply_until(DRAIN_WAITS)?;
    denial.lift(env)?;
    running.wait()?.ok()?;
    env.expect_finished()?;
    watch.finish()
}

fn the_cloud_drains_if_nodes_may_not_be_edited(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    env.kube().guard("shop", json!({"maxUnavailable": 1}), 2)?;
    let (watch, denial) = (env.watch()?, deny_node_edits(env)?);
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["left to the cloud to drain", "ask the payments team first"])?;
    ensure!(["web", "webtmp"].iter().all(|pool| env.deleted_within_budgets(&run, pool) == Some(true)));
    denial.lift(env)?;
    env.expect_finished()?;
    watch.finish()
}

pub(super) fn a_short_outage_is_waited_out(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    let (watch, controls) = (env.watch()?, env.workspace.sandbox.controls());
    env.workspace.sandbox.after_write(1, move || controls.start_api_outage(Duration::from_secs(5)));
    env.change_to_rotate()?;
    // And once more while a pod is on the move.
    let running = env.apply_until("step 4 of 4")?;
    eventually("a pod is evicted", || Ok(env.pod_names("shop")?.len() < 3))?;
    env.workspace.sandbox.start_api_outage(Duration::from_secs(2));
    expect_no_message(&running.wait()?.ok()?, "left to the cloud")?;
    ensure!(watch.fewest_ready("default/shop") == 2);
    env.expect_finished()?;
    watch.finish()
}

/// Must run last in its group, as the RBAC rights stay limited.
fn the_rights_of_the_first_release_are_enough(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    env.deploy("cart", 2, json!({}))?;
    env.kube().guard("cart", json!({"minAvailable": 1}), 2)?;
    let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    let rules = [rule("nodes", &["list", "get", "patch"]), rule("pods", &["list"]), rule("pods/eviction", &["create"])];
    env.kube().0.limit_client_to(json!(rules))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    expect_no_message(&env.apply()?.ok()?, "left to the cloud")?;
    ensure!(watch.fewest_ready("default/shop") == 2 && env.events()?.is_empty());
    env.expect_finished()?;
    watch.finish()
}

fn a_deletion_gives_grace_and_skips_a_dead_node(env: &TestEnv) -> Result<()> {
    let (kube, nodes) = (env.kube(), env.nodes("web")?);
    let on = |node: usize, grace: u32| {
        let name = &nodes[node].metadata.name;
        json!({"nodeName": name, "terminationGracePeriodSeconds": grace})
    };
    kube.run_pod("slow", json!({STOP_ANNOTATION: "6"}), on(0, 3600))?;
    kube.run_pod("stuck", json!({}), on(1, 1))?;
    ["slow", "stuck"].iter().try_for_each(|pod| kube.await_ready(pod))?;
    kube.patch(&nodes[1].path(), json!({"metadata": {"annotations": {NOT_READY_ANNOTATION: "true"}}}))?;
    eventually("the node is NotReady", || Ok(env.nodes("web")?[1].is_not_ready()))?;

    let watch = env.watch()?;
    env.set(json!({"pools": [], "defaults": {"drain_timeout": "2s"}}))?;
    let running = env.workspace.start_apply()?;
    eventually("the slow pod is evicted", || Ok(kube.pod("slow")?.is_terminating()))?;
    eventually("it has stopped", || {
        let is_going = json!(env.pools()?).to_string().contains("Deleting")
            || json!(env.pools()?).to_string().contains("STOPPING");
        let has_stopped = kube.pod("slow").is_err();
        ensure!(has_stopped || !is_going, "the pool is deleted within the pod's grace period");
        Ok(has_stopped)
    })?;
    expect_no_message(&running.wait()?.ok()?, "no Ready replacement")?;
    env.expect_finished()?;
    watch.finish()
}

fn a_deletion_lets_go_of_what_has_no_place(env: &TestEnv) -> Result<()> {
    env.apply()?.ok()?;
    env.deploy("homeless", 3, json!({}))?;
    let preference =
        json!({"weight": 100, "preference": {"matchExpressions": [{"key": "role", "operator": "Exists"}]}});
    let affinity = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}});
    env.kube().deploy("shop", 3, json!({"affinity": affinity}))?;
    env.kube().await_replicas("shop", 3)?;
    let mut watch = env.watch()?;
    watch.exempt("default/homeless");
    env.set(json!({"pools": [], "defaults": {}}))?;
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["no Ready replacement", "default/homeless", "Unschedulable"])?;
    ensure!(watch.fewest_ready("default/shop") == 2);
    env.expect_finished()?;
    watch.finish()?;

    // With no `rotation` block anywhere, AKS drains its own pool.
    env.set(json!({"pools": ["web"], "defaults": null}))?;
    env.apply()?.ok()?;
    env.set(json!({"pools": []}))?;
    let run = env.apply()?.ok()?;
    ensure!(run.log.contains("have the cloud drain web") == env.is_aks(), "{}", run.log);
    ensure!(env.deleted_within_budgets(&run, "web") == Some(env.is_aks()), "{}", run.report());
    Ok(())
}

//! The plan's forecast agrees with what the apply then does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Result, ensure};
use serde_json::json;

use super::test_env::{TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};
use crate::fixtures::{PODS, consistently};

pub(super) const GROUPS: &[(&str, &[Case])] = &[(
    "plans",
    cases![
        a_derived_label_follows_its_argument,
        a_pod_that_is_pinned_to_the_pool_fails_the_plan,
        a_daemon_set_of_another_group_goes_with_its_node,
        a_startup_taint_passes_and_is_waited_for,
    ],
)];

const CILIUM: &str = "node.cilium.io/agent-not-ready";

fn a_derived_label_follows_its_argument(env: &TestEnv) -> Result<()> {
    let (label, value, change) = match env.is_aks() {
        true => ("kubernetes.azure.com/os-sku", "Ubuntu", "os_sku = \"AzureLinux\""),
        false => (
            "cloud.google.com/gke-provisioning",
            "standard",
            "node_config {\nspot = true\nlabels = { role = \"web\" }\n}",
        ),
    };
    env.deploy("picky", 1, json!({"nodeSelector": {label: value}}))?;
    let config = format!("resource \"{}\" \"this\" {{\n{change}\n}}\n", env.cloud.pool_type);
    env.workspace.write("pool_override.tf", config)?;
    env.change_to_rotate()?;
    expect_error(&env.workspace.plan()?, &["default/picky", label])?;
    env.workspace.remove("pool_override.tf")?;
    env.revert()
}

fn a_pod_that_is_pinned_to_the_pool_fails_the_plan(env: &TestEnv) -> Result<()> {
    env.deploy("pinned", 2, json!({"nodeSelector": {env.cloud.pool_label: "web"}}))?;
    env.deploy("shop", 2, json!({}))?;
    let mut watch = env.watch()?;
    watch.exempt("default/pinned");
    env.change_to_rotate()?;
    let run = env.apply()?;
    expect_error(&run, &["default/pinned", "allow_stranded"])?;
    ensure!(run.writes().count() == 0);

    env.set(json!({"rotation": {"allow_stranded": true}}))?;
    expect_warning(&env.apply()?.ok()?, &["no Ready replacement", "default/pinned"])?;
    env.kube().await_replicas("pinned", 2)?;
    env.expect_finished()?;
    watch.finish()
}

fn a_daemon_set_of_another_group_goes_with_its_node(env: &TestEnv) -> Result<()> {
    let node = env.nodes("web")?.remove(0).metadata.name;
    let owner = json!({
        "apiVersion": "apps.kruise.io/v1alpha1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true,
    });
    let spec = json!({
        "nodeName": node,
        "nodeSelector": {"kubernetes.io/hostname": node},
        "containers": [{"name": "app", "image": "app"}],
    });
    let pod =
        json!({"metadata": {"name": "agent", "labels": {"app": "agent"}, "ownerReferences": [owner]}, "spec": spec});
    env.kube().0.call(Method::POST, PODS, &pod)?;
    env.kube().await_ready("agent")?;
    // A drain that tried to evict it would be held for good.
    env.kube().guard("agent", json!({"minAvailable": 1}), 1)?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    expect_no_message(&env.apply()?.ok()?, "default/agent")?;
    env.expect_finished()?;
    watch.finish()
}

fn a_startup_taint_passes_and_is_waited_for(env: &TestEnv) -> Result<()> {
    let kube = env.kube();
    let lift = || {
        for node in
            kube.nodes("role=web")?.iter().filter(|node| node.spec.taints.iter().any(|it| it.taint.key == CILIUM))
        {
            let taints = Vec::from_iter(node.spec.taints.iter().filter(|it| it.taint.key != CILIUM));
            // The Node may have changed or gone since, and is then seen again.
            let patch =
                json!({"metadata": {"resourceVersion": node.metadata.resource_version}, "spec": {"taints": taints}});
            kube.patch(&node.path(), patch).ok();
        }
        anyhow::Ok(())
    };
    env.set(json!({"taints": [CILIUM]}))?;
    env.apply()?.ok()?;
    lift()?;
    env.deploy("shop", 2, json!({}))?;
    let (watch, pods) = (env.watch()?, env.pod_names("shop")?);
    env.change_to_rotate()?;
    let running = env.apply_until(&format!("free of the start-up taint {CILIUM}"))?;
    consistently("no pod moves", || Ok(env.pod_names("shop")? == pods))?;
    let is_done = AtomicBool::new(false);
    let (run, agent) = std::thread::scope(|scope| {
        let agent = scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                lift()?;
                std::thread::sleep(Duration::from_millis(200));
            }
            anyhow::Ok(())
        });
        let run = running.wait();
        is_done.store(true, Ordering::Relaxed);
        (run, agent.join())
    });
    agent.ok().context("the agent panicked")??;
    run?.ok()?;
    env.expect_finished()?;
    watch.finish()
}

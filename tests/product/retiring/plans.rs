//! The plan's forecast agrees with what the apply then does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Result, ensure};
use serde_json::json;

use super::bench::{Bench, expect_error, expect_silence, expect_warning};
use super::{Case, cases};
use crate::scene::{PODS, consistently};

pub const GROUPS: &[(&str, &[Case])] = &[(
    "plans",
    cases![
        a_derived_label_follows_its_argument,
        a_pod_that_is_pinned_to_the_pool_fails_the_plan,
        a_daemon_set_of_another_group_goes_with_its_node,
        a_startup_taint_passes_and_is_waited_for,
    ],
)];

const CILIUM: &str = "node.cilium.io/agent-not-ready";

fn a_derived_label_follows_its_argument(bench: &Bench) -> Result<()> {
    let (label, value, change) = match bench.is_aks() {
        true => ("kubernetes.azure.com/os-sku", "Ubuntu", "os_sku = \"AzureLinux\""),
        false => (
            "cloud.google.com/gke-provisioning",
            "standard",
            "node_config {\nspot = true\nlabels = { role = \"web\" }\n}",
        ),
    };
    bench.deploy("picky", 1, json!({"nodeSelector": {label: value}}))?;
    let config = format!("resource \"{}\" \"this\" {{\n{change}\n}}\n", bench.cloud.pool_type);
    bench.workspace.write("pool_override.tf", config)?;
    bench.change()?;
    expect_error(&bench.workspace.plan()?, &["default/picky", label])?;
    bench.workspace.remove("pool_override.tf")?;
    bench.revert()
}

fn a_pod_that_is_pinned_to_the_pool_fails_the_plan(bench: &Bench) -> Result<()> {
    bench.deploy("pinned", 2, json!({"nodeSelector": {bench.cloud.pool_label: "web"}}))?;
    bench.deploy("shop", 2, json!({}))?;
    let mut watch = bench.watch()?;
    watch.exempt("default/pinned");
    bench.change()?;
    let run = bench.apply()?;
    expect_error(&run, &["default/pinned", "allow_stranded"])?;
    ensure!(run.writes().count() == 0);

    bench.set(json!({"rotation": {"allow_stranded": true}}))?;
    expect_warning(&bench.apply()?.ok()?, &["no Ready replacement", "default/pinned"])?;
    bench.kube().await_replicas("pinned", 2)?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_daemon_set_of_another_group_goes_with_its_node(bench: &Bench) -> Result<()> {
    let node = bench.nodes("web")?.remove(0).metadata.name;
    let owner = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true});
    let spec = json!({"nodeName": node, "nodeSelector": {"kubernetes.io/hostname": node}, "containers": [{"name": "app", "image": "app"}]});
    let pod =
        json!({"metadata": {"name": "agent", "labels": {"app": "agent"}, "ownerReferences": [owner]}, "spec": spec});
    bench.kube().0.call(Method::POST, PODS, &pod)?;
    bench.kube().await_ready("agent")?;
    // A drain that tried to evict it would be held for good.
    bench.kube().guard("agent", json!({"minAvailable": 1}), 1)?;
    let watch = bench.watch()?;
    bench.change()?;
    expect_silence(&bench.apply()?.ok()?, "default/agent")?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_startup_taint_passes_and_is_waited_for(bench: &Bench) -> Result<()> {
    let kube = bench.kube();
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
    bench.set(json!({"taints": [CILIUM]}))?;
    bench.apply()?.ok()?;
    lift()?;
    bench.deploy("shop", 2, json!({}))?;
    let (watch, pods) = (bench.watch()?, bench.pod_names("shop")?);
    bench.change()?;
    let running = bench.apply_until(&format!("free of the start-up taint {CILIUM}"))?;
    consistently("no pod moves", || Ok(bench.pod_names("shop")? == pods))?;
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
    bench.expect_finished()?;
    watch.finish()
}

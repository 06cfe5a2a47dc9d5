//! Pods move only as fast as their replacements turn Ready, and go back if those never do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use poolwright_testkit::sandbox::objects::{Node, Pod};
use poolwright_testkit::sandbox::{Method, NEVER_READY_ANNOTATION};
use poolwright_testkit::{Context, Result, ensure};
use serde_json::json;

use super::bench::{Bench, expect_error, expect_silence, expect_warning};
use super::{Case, cases};
use crate::scene::{PODS, eventually};

pub const GROUPS: &[(&str, &[Case])] = &[
    ("health", cases![three_slow_replicas_never_fall_under_two, pods_that_tolerate_the_cordon_are_left_to_the_cloud]),
    ("bad_nodes", cases![bad_nodes_are_rolled_back, small_nodes_stop_before_the_first_eviction, force_goes_on]),
    (
        "rollback",
        cases![a_rollback_outlasts_a_short_timeout, a_pod_that_returns_to_bad_nodes_does_not_stall_a_rollback],
    ),
    ("stateful", cases![a_database_moves_its_primary_last, what_was_not_ready_holds_nothing_up]),
];

pub fn three_slow_replicas_never_fall_under_two(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 3, json!({}))?;
    bench.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_secs(3));
    let watch = bench.watch()?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    ensure!(watch.fewest_ready("default/shop") == 2 && bench.pod_names("shop")?.len() == 3);
    ensure!(bench.deleted_within_budgets(&run, "web") == Some(false), "a fresh look found the pool empty");

    // The plan, the log and the Events tell of the same steps.
    let plan = run.warnings().find(|it| it.summary.contains("rotates pool web")).context("no steps")?;
    let steps = Vec::from_iter(plan.detail.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(". ")));
    let steps = Vec::from_iter(steps.iter().map(|(n, step)| format!("Rotating pool web, step {n} of 4: {step}")));
    ensure!(steps.len() == 4 && steps.iter().all(|step| run.log.matches(step).count() == 1), "{steps:?}\n{}", run.log);
    let events = bench.events()?;
    ensure!(events == [steps, vec!["The rotation of pool web is finished".to_owned()]].concat(), "{events:#?}");
    bench.expect_finished()?;
    watch.finish()
}

fn pods_that_tolerate_the_cordon_are_left_to_the_cloud(bench: &Bench) -> Result<()> {
    bench.deploy("edge", 8, json!({"tolerations": [{"operator": "Exists"}]}))?;
    bench.kube().guard("edge", json!({"maxUnavailable": 1}), 8)?;
    let watch = bench.watch()?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    expect_warning(&run, &["left to the cloud to evict", "default/edge-"])?;
    ensure!(bench.deleted_within_budgets(&run, "web") == Some(true) && watch.fewest_ready("default/edge") == 7);
    bench.expect_finished()?;
    watch.finish()
}

pub fn bad_nodes_are_rolled_back(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 3, json!({}))?;
    bench.deploy("single", 1, json!({}))?;
    let (watch, nodes) = (bench.watch()?, bench.node_uids("web")?);
    bench.set(json!({"defaults": {"drain_timeout": "4s"}}))?;
    bench.change()?;
    bench.break_new_nodes();
    let run = bench.apply()?;
    expect_error(&run, &["was rolled back", "default/shop", "ImagePullBackOff"])?;
    expect_silence(&run, "rotation.force")?;
    ensure!(bench.node_uids("web")? == nodes && bench.pod_names("shop")?.len() == 3, "{}", run.report());
    ensure!(watch.fewest_ready("default/shop") == 2, "only one pod tries the new nodes");
    ensure!(watch.fewest_ready("default/single") == 1, "and it is one that can be spared");
    ensure!(bench.events()?.iter().any(|it| it.contains("waits: default/shop") && it.contains("ImagePullBackOff")));
    bench.revert()?;
    bench.set(json!({"defaults": null}))?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_rollback_outlasts_a_short_timeout(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    bench.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_secs(4));
    let watch = bench.watch()?;
    bench.set(json!({"defaults": {"drain_timeout": "1s"}}))?;
    bench.change()?;
    expect_error(&bench.apply()?, &["was rolled back", "only slow to start"])?;
    ensure!(bench.pod_names("shop")?.len() == 2);
    bench.revert()?;
    bench.set(json!({"defaults": null}))?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_pod_that_returns_to_bad_nodes_does_not_stall_a_rollback(bench: &Bench) -> Result<()> {
    bench.change()?;
    let newest = json!({"key": "generation", "operator": "In", "values": [bench.generation().to_string()]});
    let preference = json!({"weight": 100, "preference": {"matchExpressions": [newest]}});
    let affinity = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}});
    bench.deploy("edge", 3, json!({"tolerations": [{"operator": "Exists"}], "affinity": affinity}))?;
    let watch = bench.watch()?;
    bench.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    bench.break_new_nodes();
    let run = bench.apply()?;
    expect_error(&run, &["was rolled back", "default/edge", "ImagePullBackOff"])?;
    expect_warning(&run, &["pool webtmp were left to the cloud", "a workload that has none"])?;
    bench.kube().await_replicas("edge", 3)?;
    ensure!(watch.fewest_ready("default/edge") == 2);
    bench.revert()?;
    bench.set(json!({"defaults": null}))?;
    bench.expect_finished()?;
    watch.finish()
}

fn small_nodes_stop_before_the_first_eviction(bench: &Bench) -> Result<()> {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}});
    bench.set(json!({"cpus": 2}))?;
    bench.change()?;
    // The pods come after the plan, so only a second forecast can know of them.
    let (deployed, is_deployed) = mpsc::channel::<()>();
    bench.workspace.sandbox.after_write(1, move || is_deployed.recv().unwrap_or_default());
    let running = bench.apply_until("step 1 of 4")?;
    bench.deploy("big", 2, json!({"containers": [container]}))?;
    let (watch, pods) = (bench.watch()?, bench.pod_names("big")?);
    drop(deployed);
    expect_error(&running.wait()?, &["was rolled back", "default/big", "3 cpu"])?;
    ensure!(bench.pod_names("big")? == pods, "a pod was evicted");
    bench.set(json!({"cpus": 4}))?;
    bench.revert()?;
    bench.expect_finished()?;
    watch.finish()
}

fn force_goes_on(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    bench.hold_drain()?;
    let mut watch = bench.watch()?;
    watch.exempt("default/shop").exempt("default/strict");
    bench.set(json!({"rotation": {"drain_timeout": "1s", "force": true}}))?;
    bench.change()?;
    bench.break_new_nodes();
    let run = bench.apply()?.ok()?;
    expect_warning(&run, &["rotates pool web", "`rotation.force` is set", "not rolled back"])?;
    expect_warning(&run, &["forced off", "budget default/strict"])?;
    expect_warning(&run, &["no Ready replacement", "default/shop"])?;
    bench.expect_finished()?;
    watch.finish()
}

fn stateful_set(bench: &Bench, name: &str) -> Result<()> {
    let (labels, containers) = (json!({"app": name}), json!([{"name": "app", "image": "app"}]));
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"nodeSelector": {"role": "web"}, "containers": containers}});
    let spec = json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template});
    let sets = "/apis/apps/v1/namespaces/default/statefulsets";
    bench.kube().0.call(Method::POST, sets, &json!({"metadata": {"name": name}, "spec": spec}))?;
    bench.kube().await_replicas(name, 3)
}

/// As with CloudNativePG, a budget pins the primary, and an operator moves that role off a cordoned node only while
/// both replicas are Ready on open ones.
fn a_database_moves_its_primary_last(bench: &Bench) -> Result<()> {
    stateful_set(bench, "db")?;
    let kube = bench.kube();
    let set_role =
        |pod: &Pod, role: Option<&str>| kube.patch(&pod.path(), json!({"metadata": {"labels": {"primary": role}}}));
    let on_first_node = kube.ready_pods("db")?.into_iter().min_by_key(|pod| pod.spec.node_name.clone());
    set_role(&on_first_node.context("no pod")?, Some("yes"))?;
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"primary": "yes"}}});
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    kube.0.call(Method::POST, budgets, &json!({"metadata": {"name": "primary"}, "spec": budget}))?;

    let is_done = AtomicBool::new(false);
    let operate = || {
        let mut switchovers = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            let nodes = kube.nodes("role=web")?;
            // A pool's nodes are not cordoned in one instant, and a look in between must not pick one of them.
            let pool_of = |node: &Node| node.metadata.labels.get(bench.cloud.pool_label).cloned();
            let closed = Vec::from_iter(nodes.iter().filter(|node| node.spec.unschedulable).map(pool_of));
            let is_open = |pod: &Pod| {
                nodes.iter().any(|node| node.metadata.name == pod.spec.node_name && !closed.contains(&pool_of(node)))
            };
            let (primary, replicas): (Vec<_>, Vec<_>) =
                kube.ready_pods("db")?.into_iter().partition(|pod| pod.metadata.labels.contains_key("primary"));
            ensure!(primary.len() == 1, "the primary was evicted");
            if !is_open(&primary[0]) && replicas.len() == 2 && replicas.iter().all(is_open) {
                set_role(&primary[0], None)?;
                set_role(&replicas[0], Some("yes"))?;
                switchovers.push([&primary[0], &replicas[0]].map(|pod| pod.spec.node_name.clone()));
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(switchovers)
    };
    let watch = bench.watch()?;
    bench.change()?;
    let (run, switchovers) = std::thread::scope(|scope| {
        let operator = scope.spawn(operate);
        let run = bench.apply();
        is_done.store(true, Ordering::Relaxed);
        (run, operator.join())
    });
    run?.ok()?;
    let switchovers = switchovers.ok().context("the operator panicked")??;
    ensure!(watch.fewest_ready("default/db") == 2);
    ensure!(switchovers.len() == 2, "{switchovers:?}");
    bench.expect_finished()?;
    watch.finish()
}

fn what_was_not_ready_holds_nothing_up(bench: &Bench) -> Result<()> {
    let kube = bench.kube();
    let on_web = json!({"nodeSelector": {"role": "web"}});
    kube.deploy_annotated("broken", 2, json!({NEVER_READY_ANNOTATION: "true"}), on_web.clone())?;
    kube.run_pod("bare", json!({}), on_web.clone())?;
    kube.run_pod("finished", json!({}), on_web)?;
    let node = bench.nodes("web")?.remove(0).metadata.name;
    kube.run_pod("static", json!({"kubernetes.io/config.mirror": "x"}), json!({"nodeName": node}))?;
    ["bare", "finished", "static"].iter().try_for_each(|pod| kube.await_ready(pod))?;
    kube.patch(&format!("{PODS}/finished/status"), json!({"status": {"phase": "Succeeded"}}))?;

    // `queue-0` is outside the pool and never Ready again, so the StatefulSet replaces none of the others.
    stateful_set(bench, "queue")?;
    let template = json!({"metadata": {"annotations": {NEVER_READY_ANNOTATION: "true"}}, "spec": {"nodeSelector": {"role": null, bench.cloud.pool_label: bench.cloud.first_pool}}});
    let patch = json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}, "template": template}});
    kube.patch("/apis/apps/v1/namespaces/default/statefulsets/queue", patch)?;
    kube.delete_pod("queue-0")?;
    eventually("queue-0 fails", || {
        Ok(kube.pod("queue-0").is_ok_and(|it| it.waiting_reason() == Some("CrashLoopBackOff")))
    })?;

    let mut watch = bench.watch()?;
    watch.exempt("default/queue");
    bench.change()?;
    expect_warning(&bench.apply()?.ok()?, &["default/queue waits for its pod queue-0"])?;
    bench.expect_finished()?;
    watch.finish()
}

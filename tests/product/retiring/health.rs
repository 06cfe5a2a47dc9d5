//! Pods move only as fast as their replacements turn Ready, and go back if those never do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use poolwright_testkit::sandbox::objects::{Node, Pod};
use poolwright_testkit::sandbox::{Method, NEVER_READY_ANNOTATION};
use poolwright_testkit::{Context, Result, ensure};
use serde_json::json;

use super::test_env::{TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};
use crate::fixtures::{PODS, eventually};

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("health", cases![three_slow_replicas_never_fall_under_two, pods_that_tolerate_the_cordon_are_left_to_the_cloud]),
    ("bad_nodes", cases![bad_nodes_are_rolled_back, small_nodes_stop_before_the_first_eviction, force_goes_on]),
    (
        "rollback",
        cases![a_rollback_outlasts_a_short_timeout, a_pod_that_returns_to_bad_nodes_does_not_stall_a_rollback],
    ),
    ("stateful", cases![a_database_moves_its_primary_last, what_was_not_ready_holds_nothing_up]),
];

pub(super) fn three_slow_replicas_never_fall_under_two(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    env.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_secs(3));
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    ensure!(watch.fewest_ready("default/shop") == 2 && env.pod_names("shop")?.len() == 3);
    ensure!(env.deleted_within_budgets(&run, "web") == Some(false), "a fresh look found the pool empty");

    // The plan, the log and the Events tell of the same steps.
    let plan = run.warnings().find(|it| it.summary.contains("rotates pool web")).context("no steps")?;
    let steps = Vec::from_iter(plan.detail.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(". ")));
    let steps = Vec::from_iter(steps.iter().map(|(n, step)| format!("Rotating pool web, step {n} of 4: {step}")));
    ensure!(steps.len() == 4 && steps.iter().all(|step| run.log.matches(step).count() == 1), "{steps:?}\n{}", run.log);
    let events = env.events()?;
    ensure!(events == [steps, vec!["The rotation of pool web is finished".to_owned()]].concat(), "{events:#?}");
    env.expect_finished()?;
    watch.finish()
}

fn pods_that_tolerate_the_cordon_are_left_to_the_cloud(env: &TestEnv) -> Result<()> {
    env.deploy("edge", 8, json!({"tolerations": [{"operator": "Exists"}]}))?;
    env.kube().guard("edge", json!({"maxUnavailable": 1}), 8)?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["left to the cloud to evict", "default/edge-"])?;
    ensure!(env.deleted_within_budgets(&run, "web") == Some(true) && watch.fewest_ready("default/edge") == 7);
    env.expect_finished()?;
    watch.finish()
}

pub(super) fn bad_nodes_are_rolled_back(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    env.deploy("single", 1, json!({}))?;
    let (watch, nodes) = (env.watch()?, env.node_uids("web")?);
    env.set(json!({"defaults": {"drain_timeout": "4s"}}))?;
    env.change_to_rotate()?;
    env.break_new_nodes();
    let run = env.apply()?;
    expect_error(&run, &["was rolled back", "default/shop", "ImagePullBackOff"])?;
    expect_no_message(&run, "rotation.force")?;
    ensure!(env.node_uids("web")? == nodes && env.pod_names("shop")?.len() == 3, "{}", run.report());
    ensure!(watch.fewest_ready("default/shop") == 2, "only one pod tries the new nodes");
    ensure!(watch.fewest_ready("default/single") == 1, "and it is one that can be spared");
    ensure!(env.events()?.iter().any(|it| it.contains("waits: default/shop") && it.contains("ImagePullBackOff")));
    env.revert()?;
    env.set(json!({"defaults": null}))?;
    env.expect_finished()?;
    watch.finish()
}

fn a_rollback_outlasts_a_short_timeout(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    env.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_secs(4));
    let watch = env.watch()?;
    env.set(json!({"defaults": {"drain_timeout": "1s"}}))?;
    env.change_to_rotate()?;
    expect_error(&env.apply()?, &["was rolled back", "only slow to start"])?;
    ensure!(env.pod_names("shop")?.len() == 2);
    env.revert()?;
    env.set(json!({"defaults": null}))?;
    env.expect_finished()?;
    watch.finish()
}

fn a_pod_that_returns_to_bad_nodes_does_not_stall_a_rollback(env: &TestEnv) -> Result<()> {
    env.change_to_rotate()?;
    let newest = json!({"key": "generation", "operator": "In", "values": [env.generation().to_string()]});
    let preference = json!({"weight": 100, "preference": {"matchExpressions": [newest]}});
    let affinity = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}});
    env.deploy("edge", 3, json!({"tolerations": [{"operator": "Exists"}], "affinity": affinity}))?;
    let watch = env.watch()?;
    env.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    env.break_new_nodes();
    let run = env.apply()?;
    expect_error(&run, &["was rolled back", "default/edge", "ImagePullBackOff"])?;
    expect_warning(&run, &["pool webtmp were left to the cloud", "a workload that has none"])?;
    env.kube().await_replicas("edge", 3)?;
    ensure!(watch.fewest_ready("default/edge") == 2);
    env.revert()?;
    env.set(json!({"defaults": null}))?;
    env.expect_finished()?;
    watch.finish()
}

fn small_nodes_stop_before_the_first_eviction(env: &TestEnv) -> Result<()> {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}});
    env.set(json!({"cpus": 2}))?;
    env.change_to_rotate()?;
    // The pods come after the plan, so only a second forecast can know of them.
    let (deployed, is_deployed) = mpsc::channel::<()>();
    env.workspace.sandbox.after_write(1, move || is_deployed.recv().unwrap_or_default());
    let running = env.apply_until("step 1 of 4")?;
    env.deploy("big", 2, json!({"containers": [container]}))?;
    let (watch, pods) = (env.watch()?, env.pod_names("big")?);
    drop(deployed);
    expect_error(&running.wait()?, &["was rolled back", "default/big", "3 cpu"])?;
    ensure!(env.pod_names("big")? == pods, "a pod was evicted");
    env.set(json!({"cpus": 4}))?;
    env.revert()?;
    env.expect_finished()?;
    watch.finish()
}

fn force_goes_on(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    env.hold_drain()?;
    let mut watch = env.watch()?;
    watch.exempt("default/shop").exempt("default/strict");
    env.set(json!({"rotation": {"drain_timeout": "1s", "force": true}}))?;
    env.change_to_rotate()?;
    env.break_new_nodes();
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["rotates pool web", "`rotation.force` is set", "not rolled back"])?;
    expect_warning(&run, &["forced off", "budget default/strict"])?;
    expect_warning(&run, &["no Ready replacement", "default/shop"])?;
    env.expect_finished()?;
    watch.finish()
}

fn stateful_set(env: &TestEnv, name: &str) -> Result<()> {
    let (labels, containers) = (json!({"app": name}), json!([{"name": "app", "image": "app"}]));
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"nodeSelector": {"role": "web"}, "containers": containers}});
    let spec = json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template});
    let sets = "/apis/apps/v1/namespaces/default/statefulsets";
    env.kube().0.call(Method::POST, sets, &json!({"metadata": {"name": name}, "spec": spec}))?;
    env.kube().await_replicas(name, 3)
}

/// As with CloudNativePG, a budget pins the primary. An operator moves that role off a cordoned node only while both
/// replicas are Ready on uncordoned ones.
fn a_database_moves_its_primary_last(env: &TestEnv) -> Result<()> {
    stateful_set(env, "db")?;
    let kube = env.kube();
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
            // A pool's nodes are cordoned one by one, so treat the whole pool as cordoned once any node is.
            let pool_of = |node: &Node| node.metadata.labels.get(env.cloud.pool_label).cloned();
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
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let (run, switchovers) = std::thread::scope(|scope| {
        let operator = scope.spawn(operate);
        let run = env.apply();
        is_done.store(true, Ordering::Relaxed);
        (run, operator.join())
    });
    run?.ok()?;
    let switchovers = switchovers.ok().context("the operator panicked")??;
    ensure!(watch.fewest_ready("default/db") == 2);
    ensure!(switchovers.len() == 2, "{switchovers:?}");
    env.expect_finished()?;
    watch.finish()
}

fn what_was_not_ready_holds_nothing_up(env: &TestEnv) -> Result<()> {
    let kube = env.kube();
    let on_web = json!({"nodeSelector": {"role": "web"}});
    kube.deploy_annotated("broken", 2, json!({NEVER_READY_ANNOTATION: "true"}), on_web.clone())?;
    kube.run_pod("bare", json!({}), on_web.clone())?;
    kube.run_pod("finished", json!({}), on_web)?;
    let node = env.nodes("web")?.remove(0).metadata.name;
    kube.run_pod("static", json!({"kubernetes.io/config.mirror": "x"}), json!({"nodeName": node}))?;
    ["bare", "finished", "static"].iter().try_for_each(|pod| kube.await_ready(pod))?;
    kube.patch(&format!("{PODS}/finished/status"), json!({"status": {"phase": "Succeeded"}}))?;

    // `queue-0` is outside the pool and never Ready again, so the StatefulSet replaces none of the others.
    stateful_set(env, "queue")?;
    let template = json!({
        "metadata": {"annotations": {NEVER_READY_ANNOTATION: "true"}},
        "spec": {"nodeSelector": {"role": null, env.cloud.pool_label: env.cloud.first_pool}},
    });
    let patch = json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}, "template": template}});
    kube.patch("/apis/apps/v1/namespaces/default/statefulsets/queue", patch)?;
    kube.delete_pod("queue-0")?;
    eventually("queue-0 fails", || {
        Ok(kube.pod("queue-0").is_ok_and(|it| it.waiting_reason() == Some("CrashLoopBackOff")))
    })?;

    let mut watch = env.watch()?;
    watch.exempt("default/queue");
    env.change_to_rotate()?;
    expect_warning(&env.apply()?.ok()?, &["default/queue waits for its pod queue-0"])?;
    env.expect_finished()?;
    watch.finish()
}

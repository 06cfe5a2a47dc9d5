//! Pods that are slow or never start, and Nodes that are late or NotReady.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Method, NEVER_READY_ANNOTATION, NOT_READY_ANNOTATION, START_ANNOTATION, STOP_ANNOTATION};
use poolwright_testkit::{Engine, Setup, Trial, Workspace, check, test};
use serde_json::{Value, json};

use crate::fixtures::{
    Kube, PODS, aks, aks_pool, call, change, consistently, eventually, put_aks_pool, settle, took_at_least,
};

/// Longer than any test, so a test that passes has not waited for it.
const HOUR: Duration = Duration::from_secs(3600);

pub(super) fn tests() -> [Trial; 2] {
    [
        test("sandbox::pods_start_and_stop_slowly", pods_start_and_stop_slowly),
        test("sandbox::nodes_are_late_broken_or_not_ready", nodes_are_late_broken_or_not_ready),
    ]
}

fn pods_start_and_stop_slowly() -> Result<()> {
    let setup = Setup { bare_control_plane: true, without_controllers: true, ..Setup::default() };
    let workspace =
        Workspace::with(Engine::Tofu, &Setup { pod_start_seconds: 3600.0, pod_stop_seconds: 3600.0, ..setup })?;
    let kube = Kube(workspace.kubernetes()?);
    kube.0.call(Method::POST, "/api/v1/nodes", &json!({"metadata": {"name": "n"}}))?;
    let run = |name: &str, annotations: Value, grace: u32| {
        kube.run_pod(name, annotations, json!({"nodeName": "n", "terminationGracePeriodSeconds": grace}))
    };

    let started = Instant::now();
    run("slow", json!({}), 3600)?;
    run("own-pace", json!({START_ANNOTATION: "1.5", STOP_ANNOTATION: "1"}), 3600)?;
    run("crashing", json!({START_ANNOTATION: "0", NEVER_READY_ANNOTATION: "true"}), 2)?;
    run("mistyped", json!({STOP_ANNOTATION: "3s"}), 0)?;
    kube.await_ready("own-pace")?;
    took_at_least(started, 1.5)?;
    for (pod, phase, reason) in [
        ("slow", "Pending", "ContainerCreating"),
        ("crashing", "Running", "CrashLoopBackOff"),
        ("mistyped", "Pending", "CreateContainerConfigError"),
    ] {
        kube.await_waiting(pod, reason)?;
        let pod = kube.pod(pod)?;
        ensure!(pod.status.phase == phase && !pod.is_ready(), "{pod:?}");
    }

    for (pod, seconds) in [("own-pace", 1.0), ("crashing", 2.0)] {
        let started = Instant::now();
        kube.delete_pod(pod)?;
        kube.await_gone(pod)?;
        took_at_least(started, seconds)?;
    }

    // One after another, these would take twenty minutes to start and as long to stop.
    workspace.sandbox.set_conditions(|conditions| conditions.pod_start = Duration::from_secs(4));
    let crowd = 300;
    (0..crowd).try_for_each(|number| run(&format!("crowd-{number}"), json!({}), 4))?;
    let count = |phase: &str| {
        let pods = kube.0.get(&format!("{PODS}?fieldSelector=status.phase={phase}"))?;
        pods["items"].as_array().map(Vec::len).context("no list")
    };
    eventually("the crowd and the slow pod run", || Ok(count("Running")? == crowd + 1))?;

    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    kube.patch(&format!("{PODS}/crowd-0/status"), unready)?;
    kube.patch(&format!("{PODS}/crowd-1/status"), json!({"status": {"phase": "Succeeded"}}))?;
    kube.patch(&format!("{PODS}/crowd-2"), json!({"metadata": {"annotations": {NEVER_READY_ANNOTATION: ""}}}))?;
    kube.await_waiting("crowd-2", "CrashLoopBackOff")?;
    kube.patch(&format!("{PODS}/crowd-2"), json!({"metadata": {"annotations": null}}))?;
    kube.await_ready("crowd-2")?;
    consistently("statuses written by hand are kept", || {
        Ok(!kube.pod("crowd-0")?.is_ready() && kube.pod("crowd-1")?.is_finished())
    })?;

    kube.0.call(Method::DELETE, PODS, &Value::Null)?;
    eventually("only the slow pod is left", || Ok(count("Running")? == 1))?;
    ensure!(kube.pod("slow")?.is_terminating());
    workspace.sandbox.set_conditions(|conditions| conditions.pod_stop = Duration::ZERO);
    kube.await_gone("slow")
}

fn nodes_are_late_broken_or_not_ready() -> Result<()> {
    let (workspace, kube) = aks(Setup { without_controllers: true, node_join_seconds: 3600.0, ..Setup::default() })?;
    ensure!(kube.nodes("agentpool=system")?.len() == 1, "a cluster's first Nodes join at once");
    nodes_join_late(&workspace, &kube).context("late Nodes")?;
    pods_cannot_start_on_a_broken_node(&workspace, &kube).context("a broken Node")?;
    nodes_go_not_ready(&workspace, &kube).context("NotReady Nodes")
}

/// Leaves the pool `work` with two Nodes.
fn nodes_join_late(workspace: &Workspace, kube: &Kube) -> Result<()> {
    call(workspace, Method::PUT, &aks_pool("work"), json!({"properties": {"count": 1}}))?;
    let state = || workspace.sandbox.get(&aks_pool("work")).map(|mut it| it["properties"]["provisioningState"].take());
    eventually("the operation ends", || Ok(state() == Some("Succeeded".into())))?;
    ensure!(kube.nodes("agentpool=work")?.is_empty());
    workspace.sandbox.set_conditions(|conditions| conditions.node_join = Duration::from_secs(1));
    settle(workspace)?;
    ensure!(kube.nodes("agentpool=work")?.len() == 1);

    // The delay begins when the operation ends.
    let started = Instant::now();
    workspace.sandbox.occupy(&aks_pool("work"), Duration::from_secs(2))?;
    workspace.sandbox.edit(&aks_pool("work"), |pool| pool["properties"]["count"] = 2.into())?;
    settle(workspace)?;
    ensure!(kube.nodes("agentpool=work")?.len() == 2);
    workspace.sandbox.set_conditions(|conditions| conditions.node_join = Duration::ZERO);
    took_at_least(started, 3.0)
}

fn pods_cannot_start_on_a_broken_node(workspace: &Workspace, kube: &Kube) -> Result<()> {
    let on = |pool: &str| kube.node_names(&format!("agentpool={pool}")).map(|names| json!({"nodeName": names[0]}));
    kube.run_pod("earlier", json!({}), on("work")?)?;
    kube.await_ready("earlier")?;
    workspace.sandbox.set_conditions(|conditions| conditions.broken_nodes.push(("agentpool".into(), "work".into())));
    kube.run_pod("later", json!({}), on("work")?)?;
    kube.run_pod("elsewhere", json!({}), on("system")?)?;
    kube.await_waiting("later", "ImagePullBackOff")?;
    kube.await_ready("elsewhere")?;
    let waiting = json!([{"state": {"waiting": {"message": {"<contains>": ["image \"app\""]}}}}]);
    check(
        &json!({"status": {"phase": "Pending", "containerStatuses": waiting}}),
        &kube.0.get(&format!("{PODS}/later"))?,
    )?;
    ensure!(kube.pod("earlier")?.is_ready());
    workspace.sandbox.set_conditions(|conditions| conditions.broken_nodes.clear());
    kube.await_ready("later")
}

/// The first Node of `work` holds the pods `earlier` and `later`.
fn nodes_go_not_ready(workspace: &Workspace, kube: &Kube) -> Result<()> {
    let node = kube.nodes("agentpool=work")?.remove(0);
    let name = &node.metadata.name;
    let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"});
    let not_ready = json!({"spec": {"taints": [taint]}, "status": {"conditions": [{"status": "Unknown"}]}});
    let ready = json!({"spec": {"taints": "<absent>"}, "status": {"conditions": [{"status": "True"}]}});
    let shows = |pattern: &Value| Ok(check(pattern, &kube.0.get(&node.path())?).is_ok());

    let hostname = ("kubernetes.io/hostname".to_owned(), name.clone());
    workspace.sandbox.set_conditions(|conditions| conditions.not_ready_nodes.push(hostname));
    eventually("the Node and its pod are not ready", || Ok(shows(&not_ready)? && !kube.pod("earlier")?.is_ready()))?;
    kube.delete_pod("later")?;
    kube.run_pod("newcomer", json!({}), json!({"nodeName": name}))?;
    put_aks_pool(workspace, "work", json!({"nodeLabels": {"changed": "yes"}}))?;
    consistently("nothing happens on the Node", || {
        Ok(shows(&not_ready)? && kube.pod("later")?.is_terminating() && kube.pod("newcomer")?.status.phase == "Pending")
    })?;
    ensure!(kube.nodes("agentpool")?.iter().filter(|node| node.is_not_ready()).count() == 1);
    workspace.sandbox.set_conditions(|conditions| conditions.not_ready_nodes.clear());
    eventually("the Node is Ready again", || shows(&ready))?;
    kube.await_gone("later")?;
    kube.await_ready("earlier")?;
    kube.await_ready("newcomer")?;

    workspace.sandbox.set_conditions(|conditions| conditions.pod_stop = HOUR);
    kube.run_pod("stuck", json!({}), json!({"nodeName": name, "terminationGracePeriodSeconds": 3600}))?;
    kube.patch(&node.path(), json!({"metadata": {"annotations": {NOT_READY_ANNOTATION: "true"}}}))?;
    eventually("the annotation takes effect", || shows(&not_ready))?;
    change(workspace, Method::DELETE, &aks_pool("work"), Value::Null)?;
    ensure!(kube.0.get(&format!("{PODS}/stuck"))?.is_null(), "a pod outlived its Node");

    workspace.sandbox.set_conditions(|conditions| conditions.not_ready_nodes.push(("agentpool".into(), "new".into())));
    put_aks_pool(workspace, "new", json!({"count": 1}))?;
    check(&json!({"items": [not_ready]}), &kube.0.get("/api/v1/nodes?labelSelector=agentpool=new")?)
}

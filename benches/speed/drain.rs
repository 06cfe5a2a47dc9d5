//! Times the drain of a pool against `kubectl drain`, and counts its requests to the API server.

use std::time::{Duration, Instant};

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::sandbox::objects::{Node, Pod};
use poolwright_testkit::{AvailabilityWatch, Context, Engine, Kubernetes, Result, Setup, Workspace, ensure, kit};
use serde_json::json;

const REPLICAS: usize = 10;
const NEW_NODES: usize = 30;

#[derive(Clone, Copy)]
struct Load {
    nodes: usize,
    deployments: usize,
    /// How long a pod takes to start, and again to stop.
    pod_seconds: u64,
}

pub(crate) fn tables() -> Result<()> {
    let load = Load { nodes: 30, deployments: 30, pod_seconds: 4 };
    let ((ours, _), (theirs, _)) = (measure(load, delete_pool)?, measure(load, kubectl_drain)?);
    println!("\n| 300 pods off 30 nodes | wall, s | times faster |\n| --- | ---: | ---: |");
    println!(
        "| `kubectl drain`, one node after another | {theirs:.0} |  |\n| Poolwright | {ours:.0} | {:.1} |",
        theirs / ours
    );

    println!("\n| nodes | pods moved | a pod starts and stops in, s | wall, s | requests | without the cordons |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: |");
    for (deployments, pod_seconds) in [(10, 4), (10, 16), (40, 4)] {
        let (nodes, pods) = (1000, deployments * REPLICAS);
        let (wall, requests) = measure(Load { nodes, deployments, pod_seconds }, delete_pool)?;
        println!("| {nodes} | {pods} | {pod_seconds} | {wall:.0} | {requests} | {} |", requests - 2 * nodes);
    }
    Ok(())
}

/// The seconds until every pod is Ready on the new pool, and what `drain` returned.
fn measure<T>(load: Load, drain: fn(&Workspace) -> Result<T>) -> Result<(f64, T)> {
    let workspace = Workspace::with(Engine::Terraform, &Setup { control_planes: true, ..Setup::default() })?;
    workspace.write("main.tf", include_str!("drain.tf"))?;
    workspace.add_resource_group("bench")?;
    workspace.set_vars(&json!({"pools": {"old": load.nodes}}))?;
    workspace.apply()?.ok()?;
    let kubernetes = workspace.kubernetes()?;
    (0..load.deployments).try_for_each(|number| deploy(&kubernetes, &format!("app-{number}")))?;
    await_ready(&kubernetes, load, "aks-old")?;
    workspace.set_vars(&json!({"pools": {"old": load.nodes, "new": NEW_NODES}}))?;
    workspace.apply()?.ok()?;
    let pace = Duration::from_secs(load.pod_seconds);
    workspace.sandbox.set_conditions(|it| (it.pod_start, it.pod_stop) = (pace, pace));

    let (watch, started) = (AvailabilityWatch::start(&workspace)?, Instant::now());
    let outcome = drain(&workspace)?;
    await_ready(&kubernetes, load, "aks-new")?;
    let seconds = started.elapsed().as_secs_f64();
    watch.finish().map(|()| (seconds, outcome))
}

/// Returns the number of requests to Kubernetes, each of which has a line in the provider's log.
fn delete_pool(workspace: &Workspace) -> Result<usize> {
    workspace.set_env("TF_LOG_PROVIDER", "DEBUG");
    workspace.set_vars(&json!({"pools": {"new": NEW_NODES}}))?;
    let run = workspace.apply()?.ok()?;
    ensure!(run.warnings().count() == 0, "{}", run.report());
    Ok(run.log.lines().filter(|line| line.contains(" /api") && line.contains(" answered ")).count())
}

/// All nodes are cordoned first, or pods would move several times.
fn kubectl_drain(workspace: &Workspace) -> Result<()> {
    workspace.write("kubeconfig", workspace.client_access()?.kubeconfig())?;
    let kubectl = |args: &[&str]| {
        let output = workspace.command(&kit().program("kubectl")).arg("--kubeconfig=kubeconfig").args(args).output()?;
        ensure!(output.status.success(), "kubectl {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    kubectl(&["cordon", "--selector=agentpool=old"])?;
    let mut nodes = workspace.kubernetes()?.get("/api/v1/nodes?labelSelector=agentpool=old")?;
    let nodes: Vec<Node> = serde_json::from_value(nodes["items"].take())?;
    nodes.iter().try_for_each(|node| kubectl(&["drain", &node.metadata.name]))
}

fn deploy(kubernetes: &Kubernetes, name: &str) -> Result<()> {
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m"}}});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"nodeSelector": {"role": "web"}, "containers": [container]}});
    let selector = json!({"matchLabels": labels});
    let objects = [
        (
            "apps/v1/namespaces/default/deployments",
            json!({"replicas": REPLICAS, "selector": selector, "template": template}),
        ),
        ("policy/v1/namespaces/default/poddisruptionbudgets", json!({"maxUnavailable": 2, "selector": selector})),
    ];
    objects.into_iter().try_for_each(|(path, spec)| {
        kubernetes.call(Method::POST, &format!("/apis/{path}"), &json!({"metadata": metadata, "spec": spec})).map(drop)
    })
}

fn await_ready(kubernetes: &Kubernetes, load: Load, node_prefix: &str) -> Result<()> {
    for _ in 0..600 {
        let pods: Vec<Pod> =
            serde_json::from_value(kubernetes.get("/api/v1/namespaces/default/pods")?["items"].take())?;
        let ready = pods.iter().filter(|pod| pod.is_ready() && pod.spec.node_name.starts_with(node_prefix));
        if ready.count() == load.deployments * REPLICAS {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    None.with_context(|| format!("the pods are not Ready on the nodes {node_prefix}-*"))
}

//! Cordons and drains, judged by the real Eviction API and disruption controller.

use std::time::{Duration, Instant};

use poolwright_cluster::{Access, Blocker, Cluster, DrainError, DrainOptions, Obstacle};
use poolwright_model::Stop;
use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Engine, Kubernetes, Result, Setup, Trial, Workspace, bail, check, ensure, kit, test};
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

pub fn tests() -> impl IntoIterator<Item = Trial> {
    [test("drain::honours_budgets_until_forced", honours_budgets_until_forced)]
}

fn wait_for(kubernetes: &Kubernetes, path: &str, pattern: &Value) -> Result<()> {
    let started = Instant::now();
    loop {
        match check(pattern, &kubernetes.get(path)?) {
            Err(_) if started.elapsed() < Duration::from_secs(120) => std::thread::sleep(Duration::from_millis(50)),
            result => return result,
        }
    }
}

/// Node `a` holds a pod under a budget that allows nothing, a free pod, a static pod and a DaemonSet's.
fn set_scene(kubernetes: &Kubernetes) -> Result<()> {
    let status = json!({"allocatable": {"pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]});
    let node =
        |name, cordoned| json!({"metadata": {"name": name}, "spec": {"unschedulable": cordoned}, "status": status});
    kubernetes.call(Method::POST, "/api/v1/nodes", &node("a", false))?;
    kubernetes.call(Method::POST, "/api/v1/nodes", &node("theirs", true))?;

    let spec = json!({"nodeName": "a", "containers": [{"name": "main", "image": "none"}]});
    let pods = [
        json!({"name": "held", "labels": {"app": "web"}}),
        json!({"name": "free"}),
        json!({"name": "static", "annotations": {"kubernetes.io/config.mirror": "x"}}),
    ];
    for metadata in pods {
        kubernetes.call(Method::POST, PODS, &json!({"metadata": metadata, "spec": spec}))?;
    }
    let labels = json!({"app": "agent"});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let daemons =
        json!({"metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    kubernetes.call(Method::POST, "/apis/apps/v1/namespaces/default/daemonsets", &daemons)?;
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    kubernetes.call(Method::POST, BUDGETS, &json!({"metadata": {"name": "web"}, "spec": budget}))?;

    wait_for(kubernetes, &format!("{BUDGETS}/web"), &json!({"status": {"currentHealthy": 1}}))?;
    wait_for(kubernetes, PODS, &json!({"items": {"<length>": 4}}))
}

fn honours_budgets_until_forced() -> Result<()> {
    let workspace = Workspace::with(Engine::Tofu, &Setup { bare_control_plane: true, ..Setup::default() })?;
    let kubernetes = workspace.kubernetes()?;
    set_scene(&kubernetes)?;
    let cluster = Cluster::new(Access {
        host: Some(kubernetes.access.address.to_string()),
        ca_certificate: Some(kubernetes.access.ca.clone()),
        client_certificate: Some(kubernetes.access.client_certificate.clone()),
        client_key: Some(kubernetes.access.client_key.clone().into()),
        ..Access::default()
    });
    let runtime = &kit().runtime;
    let drain = |seconds, force, stop: Stop| {
        let options = DrainOptions { time_limit: Duration::from_secs(seconds), force };
        runtime.block_on(cluster.drain(&["a".to_owned()], options, &stop))
    };
    let cordons = || -> Result<Vec<_>> {
        let nodes = runtime.block_on(cluster.nodes(&Default::default()))?;
        Ok(nodes.iter().map(|node| (node.ready, node.cordoned, node.cordoned_by_us)).collect())
    };

    ["a", "theirs", "gone"].iter().try_for_each(|node| runtime.block_on(cluster.cordon(node)))?;
    ensure!(cordons()? == [(true, true, true), (true, true, false)], "after a cordon: {:?}", cordons()?);

    let held = Blocker { namespace: "default".into(), pod: "held".into(), obstacle: Obstacle::Budget("web".into()) };
    match drain(1, false, Stop::default()) {
        Err(DrainError::Stalled { blockers, .. }) if blockers.first() == Some(&held) => {}
        other => bail!("the budget did not stall the drain: {other:?}"),
    }
    wait_for(&kubernetes, &format!("{PODS}/free"), &json!("<absent>"))?;

    let soon = Stop::when(async { tokio::time::sleep(Duration::from_millis(300)).await });
    let stopped = drain(3600, true, soon);
    ensure!(stopped == Err(DrainError::Stopped), "a drain went on after a stop: {stopped:?}");
    check(
        &json!({"metadata": {"name": "held", "deletionTimestamp": "<absent>"}}),
        &kubernetes.get(&format!("{PODS}/held"))?,
    )?;

    let forced = drain(0, true, Stop::default())?;
    ensure!(forced == [held], "these were forced: {forced:?}");
    let stays = json!([{"metadata": {"generateName": "agent-"}}, {"metadata": {"name": "static"}}]);
    wait_for(&kubernetes, PODS, &json!({"items": stays}))?;
    drain(0, false, Stop::default())?;
    check(&json!({"items": stays}), &kubernetes.get(PODS)?)?;

    ["a", "theirs"].iter().try_for_each(|node| runtime.block_on(cluster.uncordon(node)))?;
    ensure!(cordons()? == [(true, false, false), (true, true, false)], "after an uncordon: {:?}", cordons()?);
    Ok(())
}

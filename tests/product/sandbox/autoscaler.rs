//! The autoscaler adds and removes nodes, within each cloud's bounds.

use anyhow::{Context, Result};
use poolwright_sandbox::Method;
use poolwright_testkit::{Setup, Trial, test};
use serde_json::{Value, json};

use crate::fixtures::{
    DEPLOYMENTS, GKE_POOL_LABEL, aks, aks_pool, change, consistently, create_gke_pool, eventually, gke, gke_pool,
    put_aks_pool,
};

pub(super) fn tests() -> [Trial; 2] {
    [test("sandbox::autoscales_aks", autoscales_aks), test("sandbox::autoscales_gke", autoscales_gke)]
}

fn asking(cpus: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpus}}}]);
    spec
}

fn autoscales_aks() -> Result<()> {
    let (workspace, kube) = aks(Setup { autoscaler: true, node_join_seconds: 1.0, ..Setup::default() })?;
    let pool = json!({"enableAutoScaling": true, "minCount": 0, "maxCount": 4, "nodeTaints": ["batch:NoSchedule"]});
    put_aks_pool(&workspace, "work", pool)?;
    let count = || workspace.sandbox.get(&aks_pool("work")).map(|mut pool| pool["properties"]["count"].take());
    let has = |nodes: usize| Ok(count() == Some(nodes.into()) && kube.nodes("agentpool=work")?.len() == nodes);
    let on_work =
        json!({"nodeSelector": {"agentpool": "work"}, "tolerations": [{"key": "batch", "operator": "Exists"}]});

    kube.run_pod("too-large", json!({}), asking("5", on_work.clone()))?;
    kube.run_pod("intolerant", json!({}), json!({"nodeSelector": {"agentpool": "work"}}))?;
    kube.run_pod("fixed-pool", json!({}), asking("5", json!({"nodeSelector": {"agentpool": "system"}})))?;
    eventually("the scheduler has looked", || Ok(kube.pod("fixed-pool")?.condition("PodScheduled").is_some()))?;
    consistently("no node is added for pods that would not fit it", || has(0))?;

    // A node has four CPUs, so it takes two of these.
    kube.deploy("batch", 6, asking("1500m", on_work))?;
    kube.await_replicas("batch", 6)?;
    consistently("no more nodes are added than are needed", || has(3))?;
    let scale = |replicas: usize| kube.patch(&format!("{DEPLOYMENTS}/batch"), json!({"spec": {"replicas": replicas}}));
    scale(12)?;
    kube.await_replicas("batch", 8)?;
    consistently("the maximum holds", || has(4))?;

    let nodes = kube.nodes("agentpool=work")?;
    let (pinned, busy) = (&nodes[1], &nodes[3]);
    let pin = |value: Value| {
        let annotations = json!({"cluster-autoscaler.kubernetes.io/scale-down-disabled": value});
        kube.patch(&pinned.path(), json!({"metadata": {"annotations": annotations}}))
    };
    pin("true".into())?;
    kube.run_pod("resident", json!({}), json!({"nodeName": busy.metadata.name}))?;
    scale(0)?;
    workspace.sandbox.set_conditions(|conditions| conditions.scale_down_after = std::time::Duration::from_millis(500));
    eventually("the empty nodes go", || has(2))?;
    let kept = [pinned, busy].map(|node| node.metadata.name.clone());
    consistently("the pinned and the busy node stay", || Ok(kube.node_names("agentpool=work")? == kept))?;

    put_aks_pool(&workspace, "work", json!({"minCount": 1}))?;
    pin(Value::Null)?;
    eventually("the unpinned node goes", || has(1))?;
    kube.delete_pod("resident")?;
    consistently("the minimum holds", || Ok(kube.node_names("agentpool=work")? == kept[1..]))
}

fn autoscales_gke() -> Result<()> {
    let (workspace, kube) = gke(Setup { autoscaler: true, scale_down_seconds: Some(2.0), ..Setup::default() })?;
    let zones = ["europe-west4-a", "europe-west4-b"];
    let bounds = json!({"enabled": true, "maxNodeCount": 2});
    create_gke_pool(&workspace, json!({"name": "work", "locations": zones, "autoscaling": bounds}))?;
    let pool = gke_pool("work");
    let size = |zone| workspace.sandbox.get(&format!("{pool}/instanceGroupManagers/{zone}"))?["targetSize"].as_u64();
    let sizes = || zones.into_iter().map(size).collect::<Option<Vec<_>>>().context("no groups");
    let total = || sizes().map(|sizes| sizes.iter().sum::<u64>());

    let term =
        json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zones[1]]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    kube.deploy("zonal", 3, asking("1500m", json!({"affinity": affinity})))?;
    kube.await_replicas("zonal", 2)?;
    consistently("only the right zone grows, up to its own maximum", || Ok(sizes()? == [0, 2]))?;

    let set_bounds =
        |bounds| change(&workspace, Method::POST, &format!("{pool}:setAutoscaling"), json!({"autoscaling": bounds}));
    set_bounds(json!({"enabled": true, "totalMinNodeCount": 1, "totalMaxNodeCount": 4}))?;
    kube.await_replicas("zonal", 3)?;
    kube.deploy("anywhere", 3, asking("1500m", json!({"nodeSelector": {GKE_POOL_LABEL: "work"}})))?;
    kube.await_replicas("anywhere", 1)?;
    consistently("the total maximum holds", || Ok(sizes()? == [1, 3]))?;

    set_bounds(json!({}))?;
    kube.0.call(Method::DELETE, DEPLOYMENTS, &Value::Null)?;
    kube.await_replicas("zonal", 0)?;
    (0..2).try_for_each(|_| consistently("a pool with autoscaling off keeps its size", || Ok(total()? == 4)))?;
    set_bounds(json!({"enabled": true, "totalMinNodeCount": 1, "totalMaxNodeCount": 4}))?;
    eventually("the empty nodes go", || Ok(kube.nodes(&format!("{GKE_POOL_LABEL}=work"))?.len() == 1))?;
    consistently("the total minimum holds", || Ok(total()? == 1))
}

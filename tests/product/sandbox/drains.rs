//! The clouds' own drains are as slow as the pods, and keep to budgets.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use poolwright_sandbox::{Method, STOP_ANNOTATION};
use poolwright_testkit::{AvailabilityWatch, Setup, Trial, test};
use serde_json::{Value, json};

use crate::fixtures::{
    GKE_POOL_LABEL, aks, aks_pool, change, create_gke_pool, gke, gke_pool, put_aks_pool, took_at_least,
};

pub(super) fn tests() -> [Trial; 2] {
    [
        test("sandbox::a_drain_waits_for_slow_pods", a_drain_waits_for_slow_pods),
        test("sandbox::a_drain_ends_although_pods_come_back", a_drain_ends_although_pods_come_back),
    ]
}

fn a_drain_waits_for_slow_pods() -> Result<()> {
    let (workspace, kube) = aks(Setup::default())?;
    for (pool, query) in [("evicted", ""), ("deleted", "?ignore-pod-disruption-budget=true")] {
        put_aks_pool(&workspace, pool, json!({"count": 1}))?;
        kube.run_pod(pool, json!({STOP_ANNOTATION: "2"}), json!({"nodeSelector": {"agentpool": pool}}))?;
        kube.await_ready(pool)?;
        let started = Instant::now();
        change(&workspace, Method::DELETE, &format!("{}{query}", aks_pool(pool)), Value::Null)?;
        took_at_least(started, 2.0)?;
    }

    put_aks_pool(&workspace, "old", json!({"count": 1, "nodeLabels": {"role": "web"}}))?;
    kube.deploy("web", 2, json!({"nodeSelector": {"role": "web"}}))?;
    kube.guard("web", json!({"maxUnavailable": 1}), 2)?;
    put_aks_pool(&workspace, "new", json!({"count": 1, "nodeLabels": {"role": "web"}}))?;
    // Longer than the 15 seconds after which a blocked drain fails.
    workspace.sandbox.set_conditions(|conditions| conditions.pod_start = Duration::from_secs(17));
    let (watch, started) = (AvailabilityWatch::start(&workspace)?, Instant::now());
    change(&workspace, Method::DELETE, &aks_pool("old"), Value::Null)?;
    took_at_least(started, 17.0)?;
    ensure!(workspace.sandbox.get(&aks_pool("old")).is_none(), "the deletion failed");
    watch.finish()
}

fn a_drain_ends_although_pods_come_back() -> Result<()> {
    let (workspace, kube) = gke(Setup { pod_start_seconds: 0.3, pod_stop_seconds: 0.3, ..Setup::default() })?;
    let pool = |name: &str, nodes: usize| {
        json!({
            "name": name, "initialNodeCount": nodes, "config": {"labels": {"role": "web"}},
            "nodeDrainConfig": {"respectPdbDuringNodePoolDeletion": true},
        })
    };
    create_gke_pool(&workspace, pool("old", 2))?;
    kube.deploy("web", 8, json!({"nodeSelector": {"role": "web"}, "tolerations": [{"operator": "Exists"}]}))?;
    kube.guard("web", json!({"maxUnavailable": 1}), 8)?;
    create_gke_pool(&workspace, pool("new", 1))?;

    let watch = AvailabilityWatch::start(&workspace)?;
    change(&workspace, Method::DELETE, &gke_pool("old"), Value::Null)?;
    ensure!(kube.nodes(&format!("{GKE_POOL_LABEL}=old"))?.is_empty());
    kube.await_replicas("web", 8)?;

    // An update that recreates the nodes waits for the new ones to join before it drains the old.
    workspace.sandbox.set_conditions(|conditions| conditions.node_join = Duration::from_secs(1));
    let before = kube.node_names("role=web")?;
    change(&workspace, Method::PUT, &gke_pool("new"), json!({"machineType": "e2-standard-4"}))?;
    ensure!(kube.node_names("role=web")? != before);
    ensure!(watch.fewest_ready("default/web") == 7);
    watch.finish()
}

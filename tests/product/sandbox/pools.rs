//! Nodes follow their pools.

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{ACCESS_TOKEN, Access, Method};
use poolwright_testkit::{Engine, Kubernetes, Setup, Trial, Workspace, check, test};
use serde_json::{Value, json};

use crate::fixtures::{
    DEPLOYMENTS, GKE_POOL_LABEL, Kube, aks, aks_pool, call, change, create_gke_pool, eventually, gke, gke_cluster,
    gke_pool, put_aks_pool, settle,
};

pub(super) fn tests() -> [Trial; 4] {
    [
        test("sandbox::aks_nodes_follow_their_pool", aks_nodes_follow_their_pool),
        test("sandbox::aks_nodes_show_the_kind_of_pool", aks_nodes_show_the_kind_of_pool),
        test("sandbox::gke_nodes_follow_their_pool", gke_nodes_follow_their_pool),
        test("sandbox::gke_nodes_show_the_kind_of_pool", gke_nodes_show_the_kind_of_pool),
    ]
}

/// Runs a pod on a Node with this label, under a PodDisruptionBudget that forbids its eviction.
fn run_guarded_pod(kube: &Kube, label: &str, value: &str) -> Result<()> {
    kube.deploy("web", 1, json!({"nodeSelector": {label: value}, "tolerations": [{"operator": "Exists"}]}))?;
    kube.guard("web", json!({"minAvailable": 1}), 1)
}

fn aks_nodes_follow_their_pool() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let setup = Setup { control_planes: true, dir: Some(dir.path().into()), ..Setup::default() };
    let (workspace, kube) = aks(setup.clone())?;
    let properties = json!({
        "count": 3, "availabilityZones": ["1", "2"], "nodeLabels": {"a": "1"}, "nodeTaints": ["a:NoSchedule"],
    });
    put_aks_pool(&workspace, "work", properties)?;
    ensure!(kube.nodes("agentpool=work,a=1,topology.kubernetes.io/zone=westeurope-1")?.len() == 2);

    let node = kube.nodes("agentpool=work")?.remove(0);
    let by_hand = json!({"key": "mine", "effect": "PreferNoSchedule"});
    kube.patch(&node.path(), json!({"spec": {"taints": [node.spec.taints[0], by_hand]}}))?;
    put_aks_pool(&workspace, "work", json!({"count": 1, "nodeLabels": {"b": "2"}, "nodeTaints": []}))?;
    let left = kube.nodes("agentpool=work")?;
    ensure!(left.len() == 1 && kube.nodes("b=2,!a")?.len() == 1, "{left:?}");
    ensure!(json!(left[0].spec.taints) == json!([by_hand]), "{left:?}");

    run_guarded_pod(&kube, "agentpool", "work")?;
    let pool = aks_pool("work");
    call(&workspace, Method::DELETE, &pool, Value::Null)?;
    let state = || workspace.sandbox.get(&pool).map(|mut pool| pool["properties"]["provisioningState"].take());
    eventually("the budget fails the deletion", || Ok(state() == Some("Failed".into())))?;
    settle(&workspace)?;
    let still_cordoned = json!({"spec": {"unschedulable": true}, "status": {"allocatable": {"pods": "250"}}});
    check(&still_cordoned, &kube.0.get(&node.path())?)?;
    change(&workspace, Method::DELETE, &format!("{pool}?ignore-pod-disruption-budget=true"), Value::Null)?;
    ensure!(state().is_none() && kube.nodes("agentpool")?.len() == 1);

    drop(workspace);
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    let deployment = workspace.kubernetes()?.get(&format!("{DEPLOYMENTS}/web"))?;
    ensure!(!deployment.is_null(), "objects do not last between runs");
    Ok(())
}

fn aks_nodes_show_the_kind_of_pool() -> Result<()> {
    let (workspace, kube) = aks(Setup { without_controllers: true, ..Setup::default() })?;
    put_aks_pool(&workspace, "spot", json!({"scaleSetPriority": "Spot", "enableFIPS": true, "osDiskType": "Managed"}))?;
    let spot = kube.node_names("agentpool=spot")?;
    for label in ["priority=spot", "fips_enabled=true", "storageprofile=managed"] {
        ensure!(spot.len() == 1 && kube.node_names(&format!("kubernetes.azure.com/{label}"))? == spot, "{label}");
    }

    let edit = |change: &dyn Fn(&mut Value)| {
        workspace.sandbox.edit(&aks_pool("work"), |pool| change(&mut pool["properties"]))?;
        settle(&workspace)?;
        kube.nodes("agentpool=work").map(|nodes| nodes.len())
    };
    put_aks_pool(&workspace, "work", json!({"count": 2}))?;
    ensure!(edit(&|pool| pool["powerState"]["code"] = "Stopped".into())? == 0);
    ensure!(edit(&|pool| pool["powerState"]["code"] = "Running".into())? == 2);
    let of_virtual_machines = |pool: &mut Value| {
        let manual = json!([{"size": "Standard_D2s_v5", "count": 2}, {"size": "Standard_E8s_v5", "count": 1}]);
        pool["type"] = "VirtualMachines".into();
        pool["virtualMachinesProfile"] = json!({"scale": {"manual": manual}});
        pool.as_object_mut().map(|fields| fields.remove("count"));
    };
    ensure!(edit(&of_virtual_machines)? == 3);
    ensure!(kube.nodes("node.kubernetes.io/instance-type=Standard_E8s_v5")?.len() == 1);
    Ok(())
}

fn gke_nodes_follow_their_pool() -> Result<()> {
    let (workspace, _) = gke(Setup::default())?;
    let endpoint = workspace.sandbox.get(&gke_cluster()).context("no cluster")?["endpoint"].take();
    let kube = Kube(Kubernetes::new(Access {
        address: endpoint.as_str().unwrap_or_default().parse()?,
        token: ACCESS_TOKEN.to_owned(),
        ..workspace.client_access()?
    })?);
    ensure!(kube.nodes(GKE_POOL_LABEL)?.len() == 2);

    run_guarded_pod(&kube, GKE_POOL_LABEL, "default-pool")?;
    change(&workspace, Method::DELETE, &gke_pool("default-pool"), Value::Null)?;
    ensure!(kube.nodes(GKE_POOL_LABEL)?.is_empty(), "GKE deletes a pool whatever the budgets say");
    Ok(())
}

fn gke_nodes_show_the_kind_of_pool() -> Result<()> {
    let (workspace, kube) = gke(Setup { without_controllers: true, ..Setup::default() })?;
    let spot = json!({
        "name": "spot", "initialNodeCount": 1, "maxPodsConstraint": {"maxPodsPerNode": "32"},
        "config": {"spot": true, "imageType": "UBUNTU_CONTAINERD"},
    });
    create_gke_pool(&workspace, spot)?;
    create_gke_pool(&workspace, json!({"name": "brief", "initialNodeCount": 1, "config": {"preemptible": true}}))?;
    for (labels, count) in [
        ("nodepool=default-pool provisioning=standard os-distribution=cos max-pods-per-node=110", 2),
        ("nodepool=spot provisioning=spot os-distribution=ubuntu max-pods-per-node=32", 1),
        ("nodepool=brief provisioning=preemptible", 1),
        ("container-runtime=containerd", 4),
    ] {
        let selector: Vec<_> = labels.split(' ').map(|label| format!("cloud.google.com/gke-{label}")).collect();
        ensure!(kube.nodes(&selector.join(","))?.len() == count, "{labels}");
    }

    let uids = |selector| kube.nodes(selector).map(|nodes| Vec::from_iter(nodes.into_iter().map(|it| it.metadata.uid)));
    let (pool, before) = (gke_pool("spot"), uids("cloud.google.com/gke-spot")?);
    workspace.sandbox.edit(&pool, |pool| {
        pool["status"] = "RUNNING_WITH_ERROR".into();
        pool["statusMessage"] = "One machine could not be created.".into();
    })?;
    settle(&workspace)?;
    change(&workspace, Method::PUT, &pool, json!({"labels": {"labels": {"team": "shop"}}}))?;
    ensure!(before.len() == 1 && uids("team=shop")? == before, "the Node was recreated, or lacks the label");
    check(&json!({"status": "RUNNING_WITH_ERROR"}), &workspace.sandbox.get(&pool).context("no pool")?)
}

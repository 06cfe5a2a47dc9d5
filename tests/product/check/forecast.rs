//! `check --kubeconfig`: all of a plan's changes to one cluster, taken together.

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Engine, Kubernetes, Result, Serving, Setup, Trial, Workspace, check as fits, test};
use serde_json::{Value, json};

use super::{PLAN, check, report, save_plan};

const KUBECONFIG: [&str; 2] = ["--kubeconfig", "kubeconfig"];
const POOL_A: &str = "google_container_node_pool.ssd[\"a\"]";
const POOL_B: &str = "google_container_node_pool.ssd[\"b\"]";

pub fn tests() -> [Trial; 2] {
    [test("check::forecast::gke", gke), test("check::forecast::aks", aks)]
}

/// One pod that needs `disk=ssd`, on a node of the pool, with a budget that lets none go.
fn run_checkout(kubernetes: &Kubernetes, pool_label: &str) -> Result<String> {
    let nodes = kubernetes.get(&format!("/api/v1/nodes?labelSelector={pool_label}"))?;
    let node = nodes["items"][0]["metadata"]["name"].as_str().context("the pool has no node")?;
    let labels = json!({"app": "checkout"});
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "checkout", "uid": "1", "controller": true});
    let pod = json!({
        "metadata": {"name": "checkout-0", "labels": labels, "ownerReferences": [owner]},
        "spec": {
            "nodeSelector": {"disk": "ssd"},
            "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
            "containers": [{"name": "main", "image": "none"}],
        },
    });
    let pods = "/api/v1/namespaces/default/pods";
    kubernetes.call(Method::POST, pods, &pod)?;
    let binding = json!({"metadata": {"name": "checkout-0"}, "target": {"name": node}});
    kubernetes.call(Method::POST, &format!("{pods}/checkout-0/binding"), &binding)?;
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    kubernetes.call(Method::PATCH, &format!("{pods}/checkout-0/status"), &ready)?;
    let budget =
        json!({"metadata": {"name": "checkout"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}});
    kubernetes.call(Method::POST, "/apis/policy/v1/namespaces/default/poddisruptionbudgets", &budget)?;
    Ok(node.to_owned())
}

fn cluster(engine: Engine, config: &str) -> Result<(Workspace, Kubernetes)> {
    let setup = Setup { control_planes: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(engine, &setup)?;
    workspace.write("main.tf", config)?;
    workspace.apply()?.ok()?;
    let kubernetes = workspace.kubernetes()?;
    workspace.write("kubeconfig", kubernetes.access.kubeconfig())?;
    Ok((workspace, kubernetes))
}

fn known(addresses: &[&str], fate: &str) -> Value {
    let pod = json!({"namespace": "default", "name": "checkout-0", "fate": fate});
    json!([{"addresses": addresses, "status": "known", "pods": [pod]}])
}

fn gke() -> Result<()> {
    let (workspace, kubernetes) = cluster(Engine::Tofu, include_str!("pools.tf"))?;
    let node = run_checkout(&kubernetes, "cloud.google.com/gke-nodepool=a")?;
    workspace.serve_with(Serving::Upstream);
    let forecast = |args: &[&str]| save_plan(&workspace, args).and_then(|()| report(&workspace, &KUBECONFIG, 0));

    fits(&json!({"forecast": known(&[POOL_A], "moves")}), &forecast(&[r#"-var=tainted=["a"]"#])?)?;
    fits(&json!({"forecast": known(&[POOL_A], "moves")}), &forecast(&["-replace", POOL_A])?)?;

    let together = forecast(&[r#"-var=tainted=["a","b"]"#])?;
    let findings = json!({"<unordered>": [{"code": "forecast/stranded"}, {"code": "forecast/budget-broken"}]});
    fits(&json!({"forecast": known(&[POOL_A, POOL_B], "stranded"), "findings": findings}), &together)?;
    let budgets = json!([{"namespace": "default", "name": "checkout", "effect": "broken"}]);
    fits(&json!([{"pods": [{"node": node}], "budgets": budgets}]), &together["forecast"])?;
    let text = check(&workspace, &[&[PLAN, "--strict"], &KUBECONFIG[..]].concat(), 1)?.stdout;
    fits(&json!({"<contains>": ["default/checkout: 1 of 1 stranded"]}), &text.into())?;

    let other = Setup { bare_control_plane: true, without_controllers: true, ..Setup::default() };
    let other = Workspace::with(Engine::Tofu, &other)?;
    workspace.write("kubeconfig", other.kubernetes()?.access.kubeconfig())?;
    let unknown = |words: &str| {
        let entry = json!({"status": "unknown", "reason": {"<contains>": [words]}, "pods": []});
        fits(
            &json!({"forecast": [entry], "findings": [{"code": "forecast/unknown"}]}),
            &report(&workspace, &KUBECONFIG, 0)?,
        )
    };
    unknown("is not for cluster main")?;
    drop(other);
    unknown("127.0.0.1")
}

fn aks() -> Result<()> {
    let (workspace, kubernetes) = cluster(Engine::Terraform, include_str!("../../../examples/aks-workload/main.tf"))?;
    run_checkout(&kubernetes, "kubernetes.azure.com/agentpool=apps")?;
    let pool = "azurerm_kubernetes_cluster_node_pool.apps";
    let forecast = |args: &[&str]| save_plan(&workspace, args).and_then(|()| report(&workspace, &KUBECONFIG, 0));

    fits(&known(&[pool], "at_risk"), &forecast(&[r#"-var=taints=["a=b:NoSchedule"]"#])?["forecast"])?;
    fits(&json!([]), &forecast(&[r#"-var=taints=["a=b:PreferNoSchedule"]"#])?["forecast"])?;
    workspace.run(&["taint", pool])?.ok()?;
    let replaced = json!({"<contains>": [{"code": "plan/replacement", "message": {"<contains>": ["is tainted"]}}]});
    fits(&json!({"findings": replaced, "forecast": [{"addresses": [pool], "status": "known"}]}), &forecast(&[])?)
}

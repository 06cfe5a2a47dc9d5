//! `check --kubeconfig`: all of a plan's changes to one cluster, taken together.

use poolwright_testkit::{
    Engine, Kubernetes, ProviderSet, Result, Setup, Trial, Workspace, check as fits, ensure, test,
};
use serde_json::{Value, json};

use super::{KUBECONFIG, PLAN, check, pods, report, save_plan};

const POOL_A: &str = "google_container_node_pool.ssd[\"a\"]";
const POOL_B: &str = "google_container_node_pool.ssd[\"b\"]";

pub(super) fn tests() -> [Trial; 2] {
    [test("check::forecast::gke", gke), test("check::forecast::aks", aks)]
}

/// One pod that needs `disk=ssd`, on a node of the pool, with a budget that lets none go.
fn run_checkout(kubernetes: &Kubernetes, pool_label: &str) -> Result<String> {
    let node = pods::node_with(kubernetes, pool_label)?;
    pods::run(kubernetes, "checkout", &[&node], json!({"disk": "ssd"}))?;
    pods::protect(kubernetes, "checkout")?;
    Ok(node)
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
    workspace.serve_with(ProviderSet::Upstream);
    let forecast = |args: &[&str]| save_plan(&workspace, args).and_then(|()| report(&workspace, &KUBECONFIG, 0));

    fits(&json!({"forecast": known(&[POOL_A], "moves")}), &forecast(&[r#"-var=tainted=["a"]"#])?)?;
    fits(&json!({"forecast": known(&[POOL_A], "moves")}), &forecast(&["-replace", POOL_A])?)?;

    let together = forecast(&[r#"-var=tainted=["a","b"]"#])?;
    let findings =
        json!([{"code": "forecast/stranded"}, {"code": "forecast/budget-broken"}, {"code": "forecast/outage"}]);
    fits(&json!({"forecast": known(&[POOL_A, POOL_B], "stranded"), "findings": findings}), &together)?;
    let budgets = json!([{"namespace": "default", "name": "checkout", "effect": "broken"}]);
    fits(&json!([{"pods": [{"node": node}], "budgets": budgets}]), &together["forecast"])?;
    let text = check(&workspace, &[&[PLAN, "--strict"], &KUBECONFIG[..]].concat(), 1)?.stdout;
    let manual = std::fs::read_to_string(crate::repository().join("docs/check.md"))?;
    ensure!(text.contains("1 of 1 stranded") && manual.contains(&text), "the manual does not show this:\n{text}");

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

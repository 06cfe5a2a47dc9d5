//! Forecasts for the replacements that upstream's providers plan.

use poolwright_testkit::{Context, Engine, Result, Serving, Setup, Trial, Workspace, check as fits, test};
use serde_json::{Value, json};

use super::{KUBECONFIG, pods, report, save_plan};

pub fn tests() -> [Trial; 2] {
    [test("check::replacements::gke", gke), test("check::replacements::aks", aks)]
}

/// Each pool gets a workload that runs nowhere else, with two pods and a budget.
fn cluster(engine: Engine, config: &str, pools: &[&str]) -> Result<Workspace> {
    let setup = Setup { control_planes: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(engine, &setup)?;
    workspace.serve_with(Serving::Upstream);
    workspace.add_resource_group("shop")?;
    workspace.write("main.tf", config)?;
    workspace.apply()?.ok()?;
    let kubernetes = workspace.kubernetes()?;
    workspace.write("kubeconfig", kubernetes.access.kubeconfig())?;
    for pool in pools {
        let (node, name) = (pods::node_with(&kubernetes, &format!("pool={pool}"))?, pool.replace('_', "-"));
        pods::run(&kubernetes, &name, &[&node, &node], json!({"pool": pool}))?;
        pods::protect(&kubernetes, &name)?;
    }
    Ok(workspace)
}

fn replace(workspace: &Workspace, pool: &str) -> Result<Value> {
    save_plan(workspace, &[&format!("-var=replaced={pool}")])?;
    report(workspace, &KUBECONFIG, 0)
}

/// Both pods have a place on the new pool. `omitted` is an argument that the forecast must say it assumed.
fn moves(workspace: &Workspace, pool: &str, omitted: &str, is_down: bool) -> Result<()> {
    let (found, workload) = (replace(workspace, pool)?, pool.replace('_', "-"));
    let pod = json!({"workload": workload, "fate": "moves"});
    let outages = if is_down { json!([{"workload": workload}]) } else { json!([]) };
    let notes = json!({"<contains>": [{"<contains>": [omitted, "as before"]}]});
    let entry = json!({"status": "known", "cluster": "main", "pods": [pod, pod], "outages": outages, "notes": notes});
    fits(&json!([entry]), &found["forecast"]).with_context(|| format!("{pool}: {found:#}"))?;
    let outage = json!({"code": "forecast/outage", "severity": "note", "workloads": [format!("default/{workload}")]});
    let findings = if is_down { json!({"<contains>": [outage]}) } else { json!([{"code": "plan/replacement"}]) };
    fits(&findings, &found["findings"]).with_context(|| format!("{pool}: {found:#}"))
}

fn gke() -> Result<()> {
    let pools = ["deleted_first", "created_first", "triggered"];
    let workspace = cluster(Engine::Tofu, include_str!("replaced_gke.tf"), &pools)?;
    moves(&workspace, "deleted_first", "node_locations", true)?;
    moves(&workspace, "triggered", "node_locations", true)?;
    // Upstream's delete does not ask the budget, so both pods go at once although the new nodes are there.
    moves(&workspace, "created_first", "node_locations", true)?;
    fits(&json!([{"status": "known", "pods": []}]), &replace(&workspace, "bare")?["forecast"])?;
    let unknown = json!([{"status": "unknown", "reason": {"<contains>": ["node_config.labels", "until apply"]}}]);
    fits(&unknown, &replace(&workspace, "unknown")?["forecast"])
}

fn aks() -> Result<()> {
    let pools = ["deleted_first", "created_first", "triggered"];
    let workspace = cluster(Engine::Terraform, include_str!("replaced_aks.tf"), &pools)?;
    moves(&workspace, "deleted_first", "max_pods", true)?;
    moves(&workspace, "triggered", "max_pods", true)?;
    moves(&workspace, "created_first", "max_pods", false)
}

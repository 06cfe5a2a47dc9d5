//! Forecasts for the replacements and rebuilds that upstream's providers plan.

use std::fs;

use poolwright_testkit::{Context, Engine, ProviderSet, Result, Setup, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{KUBECONFIG, PLAN, check, pods, report, save_plan};

pub(super) fn tests() -> [Trial; 2] {
    [test("check::replacements::gke", gke), test("check::replacements::aks", aks)]
}

/// Each pool gets a workload that runs nowhere else, with two pods and a budget.
fn cluster(engine: Engine, config: &str, pools: &[&str]) -> Result<Workspace> {
    let setup = Setup { control_planes: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(engine, &setup)?;
    workspace.serve_with(ProviderSet::Upstream);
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

/// Expects both pods to fit on the new pool. `omitted` is an argument that the forecast must say it assumed.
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

    // We would take this version as a floor and plan nothing. Upstream sends it.
    let rebuilt = json!([{"status": "known", "pods": [{"workload": "triggered"}, {"workload": "triggered"}]}]);
    fits(&rebuilt, &replace(&workspace, "older")?["forecast"])?;

    let unknown = json!({"status": "unknown", "reason": {"<contains>": ["node_config.labels", "until apply"]}});
    let rest = json!({"status": "known", "outages": [{"workload": "deleted-first"}]});
    fits(&json!([unknown, rest]), &replace(&workspace, "unknown")?["forecast"])?;

    let moved = json!({"workload": "deleted-first", "fate": "moves"});
    fits(&json!([{"pods": [moved, moved]}]), &replace(&workspace, "resized")?["forecast"])?;
    let uncertain = json!([{"code": "forecast/uncertain", "severity": "note", "workloads": ["default/deleted-first"]}]);
    fits(&json!({"<contains>": uncertain}), &replace(&workspace, "unheard_of")?["findings"])?;
    let text = check(&workspace, &[PLAN, KUBECONFIG[0], KUBECONFIG[1]], 0)?.stdout;
    ensure!(text.starts_with("Poolwright: inconclusive"), "{text}");
    namesakes_elsewhere(
        &workspace,
        &[("poolwright-sandbox", "other"), ("us-central1", "us-east1"), ("gke-main-", "gke-other-")],
    )
}

/// Expects a plan of the changed pools alone to be refused as another cluster's once a part of their ids differs.
fn namesakes_elsewhere(workspace: &Workspace, edits: &[(&str, &str)]) -> Result<()> {
    let mut plan: Value = serde_json::from_slice(&fs::read(workspace.dir().join(PLAN))?)?;
    let changes = plan["resource_changes"].as_array_mut().context("no changes")?;
    changes.retain(|it| it["change"]["actions"] != json!(["no-op"]));
    workspace.write(PLAN, plan.to_string())?;
    fits(&json!([{"status": "known"}]), &report(workspace, &KUBECONFIG, 0)?["forecast"])?;
    for (own, other) in edits {
        workspace.write(PLAN, plan.to_string().replace(own, other))?;
        let refused = json!([{"status": "unknown", "reason": {"<contains>": ["is not for cluster main in"]}}]);
        fits(&refused, &report(workspace, &KUBECONFIG, 0)?["forecast"]).with_context(|| format!("with {other}"))?;
    }
    Ok(())
}

fn aks() -> Result<()> {
    let pools = ["deleted_first", "created_first", "triggered", "system"];
    let workspace = cluster(Engine::Terraform, include_str!("replaced_aks.tf"), &pools)?;
    moves(&workspace, "deleted_first", "max_pods", true)?;
    moves(&workspace, "triggered", "max_pods", true)?;
    moves(&workspace, "created_first", "max_pods", false)?;

    // We would change these two in place. Upstream rotates the pool.
    for (change, fate) in [("critical", "stranded"), ("fips", "moves")] {
        let findings = json!({"<contains>": [{"code": "plan/unnamed-rotation"}]});
        let forecast = json!([{"pods": [{"workload": "system", "fate": fate}, {"fate": fate}]}]);
        fits(&json!({"findings": findings, "forecast": forecast}), &replace(&workspace, change)?)?;
    }
    fits(&json!({"<contains>": [{"code": "plan/name-taken"}]}), &replace(&workspace, "same_name")?["findings"])?;
    namesakes_elsewhere(&workspace, &[("5a4d0000-0000-4000-8000-000000000002", "5a4d0000-0000-4000-8000-000000000009")])
}

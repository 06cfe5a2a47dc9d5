//! Forecasts in clusters where Karpenter or GKE's node auto-provisioning makes nodes.

use poolwright_testkit::{Engine, Result, Setup, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{KUBECONFIG, PLAN, pods, report, save_plan};
use crate::karpenter;

pub(super) fn tests() -> [Trial; 2] {
    [test("check::provisioners::karpenter", with_karpenter), test("check::provisioners::gke", with_auto_provisioning)]
}

/// `db` runs in the pool `ssd`, and selects `labels`.
fn cluster(labels: Value) -> Result<(Workspace, String)> {
    let setup = Setup { control_planes: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    workspace.write("main.tf", include_str!("provisioners.tf"))?;
    workspace.apply()?.ok()?;
    let kubernetes = workspace.kubernetes()?;
    workspace.write("kubeconfig", workspace.client_access()?.kubeconfig())?;
    let node = pods::node_with(&kubernetes, "disk=ssd")?;
    pods::run(&kubernetes, "db", &[&node], labels)?;
    Ok((workspace, node))
}

/// Deletes the pool `ssd`, and expects `words` both in the provider's plan and in the forecast of `check`.
fn expect_deletion(workspace: &Workspace, vars: &[&str], fate: &str, words: &str) -> Result<()> {
    let args = [&["-var=has_ssd=false"], vars].concat();
    let plan = workspace.run(&[&["plan", "-json"], &args[..]].concat())?.ok()?;
    ensure!(plan.warnings().any(|warning| warning.detail.contains(words)), "no {words:?} in\n{}", plan.report());
    save_plan(workspace, &args)?;
    let forecast = report(workspace, &KUBECONFIG, 0)?["forecast"].take();
    ensure!(forecast.to_string().contains(words), "no {words:?} in {forecast:#}");
    fits(&json!([{"pods": [{"name": "db-0", "fate": fate}]}]), &forecast)
}

fn with_karpenter() -> Result<()> {
    const UNLISTED: &str = "NodePools could not be listed";
    let (workspace, node) = cluster(json!({"disk": "ssd"}))?;
    let kubernetes = workspace.kubernetes()?;
    let expect_drain = |fate: &str, is_unlisted: bool| {
        let args = [&["forecast", "--node", &node, "--drain", "--format=json"], &KUBECONFIG[..]].concat();
        let found: Value = serde_json::from_str(&workspace.poolwright(&args)?.ok()?.stdout)?;
        ensure!(found.to_string().contains(UNLISTED) == is_unlisted, "{found:#}");
        fits(&json!([{"pods": [{"fate": fate}]}]), &found["forecast"])
    };
    let may_list = |groups: &[&str]| {
        kubernetes.limit_client_to(json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]))
    };

    expect_drain("stranded", false)?;
    // Listing NodePools is now forbidden, but the cluster has no such resource, so there is no warning.
    may_list(&[""])?;
    expect_drain("stranded", false)?;

    karpenter::install(&kubernetes)?;
    karpenter::add_node_pool(&kubernetes, "hdd", json!({"disk": "hdd"}))?;
    expect_drain("stranded", true)?;
    expect_deletion(&workspace, &[], "stranded", UNLISTED)?;

    may_list(&["", "karpenter.sh"])?;
    expect_drain("stranded", false)?;
    karpenter::add_node_pool(&kubernetes, "fast", json!({"disk": "ssd"}))?;
    expect_drain("scales", false)?;
    expect_deletion(&workspace, &[], "scales", "fits once NodePool fast adds a node")
}

fn with_auto_provisioning() -> Result<()> {
    let (workspace, _) = cluster(json!({"cloud.google.com/machine-family": "n2"}))?;
    expect_deletion(&workspace, &[], "stranded", "which only this pool has")?;
    let is_noted =
        || report(&workspace, &KUBECONFIG, 0).map(|it| it.to_string().contains("auto-provisioning is not known"));
    ensure!(!is_noted()?, "the plan has the cluster");
    let mut plan: Value = serde_json::from_slice(&std::fs::read(workspace.dir().join(PLAN))?)?;
    if let Some(changes) = plan["resource_changes"].as_array_mut() {
        changes.retain(|change| change["type"] != "google_container_cluster");
    }
    workspace.write(PLAN, plan.to_string())?;
    ensure!(is_noted()?, "a plan of the pool alone should say what it cannot count");
    for (max_cpus, fate, words) in
        [(64, "scales", "fits once node auto-provisioning adds a node"), (2, "stranded", "would pass its limits")]
    {
        let limit = format!("-var=max_cpus={max_cpus}");
        workspace.run(&["apply", "-json", "-auto-approve", &limit])?.ok()?;
        expect_deletion(&workspace, &[&limit], fate, words)?;
    }
    Ok(())
}

//! What `check` finds, and the forms in which it says so.

use std::fs;

use poolwright_testkit::{Engine, ProviderSet, Result, Trial, Workspace, check as fits, each_engine, ensure, test};
use serde_json::{Value, json};

use super::{PLAN, check, finds_no_error, report, save_plan};
use crate::repository;

const ODD_POOL: &str = "module.pools.azurerm_kubernetes_cluster_node_pool.system[\"@all `a` <b>.x\"]";

pub(super) fn tests() -> Vec<Trial> {
    let mut tests = Vec::from(each_engine("check::late_refusals", late_refusals));
    tests.extend([
        test("check::former_names", former_names),
        test("check::replacements", replacements),
        test("check::moves_and_rotations", moves_and_rotations),
        test("check::rules_are_listed_and_explained", rules_are_listed_and_explained),
    ]);
    tests
}

fn late_refusals(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.serve_with(ProviderSet::Upstream);
    workspace.copy_from(&repository().join("tests/product/check/mistakes"))?;
    save_plan(&workspace, &[])?;

    let found = report(&workspace, &[], 1)?;
    let windows = "azurerm_kubernetes_cluster_node_pool.windows";
    let expected = json!({"format_version": 1, "forecast": [], "findings": {"<unordered>": [
        {"code": "aks/pool-name-windows", "severity": "error", "address": windows, "argument": "name", "line": 43},
        {"code": "aks/windows-kubenet", "address": windows},
        {"code": "aks/taint-system", "address": ODD_POOL, "argument": "node_taints",
         "file": "pools/main.tf", "line": 12},
        {"code": "gke/policy-dataplane-v2", "argument": "network_policy.enabled", "file": "main.tf", "line": 56},
        {"code": "gke/scale-min-max", "address": "google_container_node_pool.scaled[\"known\"]"},
        {"address": "google_container_node_pool.tainted", "argument": "node_config.taint.key", "line": 78},
    ]}});
    fits(&expected, &found)?;
    every_format_says_it(&workspace)?;

    let codes = found["findings"].as_array().into_iter().flatten().filter_map(|finding| finding["code"].as_str());
    workspace.set_env("POOLWRIGHT_ALLOW", &codes.chain(["aks/taint-sytsem"]).collect::<Vec<_>>().join(","));
    let waived = check(&workspace, &[PLAN, "--strict"], 0)?;
    ensure!(waived.stderr.contains("Did you mean aks/taint-system?"), "{}", waived.stderr);
    Ok(())
}

fn every_format_says_it(workspace: &Workspace) -> Result<()> {
    let shown = |format| {
        let text = check(workspace, &[PLAN, "--format", format], 1)?.stdout;
        ensure!(!text.contains("hush"), "{format} shows a sensitive value:\n{text}");
        ensure!(!text.contains('\u{1b}'), "{format} has colours, and no terminal:\n{text}");
        Ok(text)
    };
    shown("json")?;
    let text = ["error[aks/taint-system]", ODD_POOL, "at pools/main.tf:12", "They are 4 and 3", "8 changes checked"];
    fits(&json!({"<contains>": text}), &shown("text")?.into())?;
    fits(&json!({"<contains>": [format!("`` {ODD_POOL}: node_taints ``")]}), &shown("markdown")?.into())?;

    let location = json!({"artifactLocation": {"uri": "pools/main.tf"}, "region": {"startLine": 12}});
    let result = json!({"ruleId": "aks/taint-system", "level": "error", "locations": [{"physicalLocation": location}]});
    let run = json!({"tool": {"driver": {"rules": {"<length>": 6}}}, "results": {"<contains>": [result]}});
    fits(&json!({"version": "2.1.0", "runs": [run]}), &serde_json::from_str(&shown("sarif")?)?)
}

fn former_names() -> Result<()> {
    let workspace = Workspace::new(Engine::Terraform)?;
    workspace.serve_with(ProviderSet::OldUpstream);
    workspace.write("main.tf", include_str!("former_names.tf"))?;
    save_plan(&workspace, &[])?;
    let expected = json!([{"code": "aks/autoscale-order"}, {"argument": "upgrade_settings.max_surge"}]);
    fits(&expected, &report(&workspace, &[], 1)?["findings"])
}

fn replacements() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(ProviderSet::Upstream);
    workspace.write("main.tf", include_str!("pools.tf"))?;
    workspace.apply()?.ok()?;
    finds_no_error(&workspace)?;
    fits(&json!({"findings": [], "forecast": []}), &report(&workspace, &["--strict"], 0)?)?;

    save_plan(&workspace, &["-var=driver=LATEST", "-var=max_pods=40"])?;
    let replacement = |words: [&str; 2]| json!({"code": "plan/replacement", "message": {"<contains>": words}});
    let expected = json!({
        "findings": [
            replacement(["gpu_driver_version` replaces the pool", "Poolwright would make this change in place"]),
            replacement(["`max_pods_per_node` replaces the pool", "Poolwright would rotate"]),
        ],
        "forecast": [{"status": "unknown", "reason": {"<contains>": ["--kubeconfig"]}}],
    });
    fits(&expected, &report(&workspace, &[], 0)?)?;
    check(&workspace, &[PLAN, "--strict"], 1).map(drop)
}

fn moves_and_rotations() -> Result<()> {
    let workspace = Workspace::new(Engine::Terraform)?;
    workspace.serve_with(ProviderSet::Upstream);
    workspace.add_resource_group("shop")?;
    workspace.write("main.tf", include_str!("moves.tf"))?;
    workspace.apply()?.ok()?;

    // The pool is too new only for the cluster that it leaves.
    save_plan(&workspace, &["-var=side=green"])?;
    fits(&json!([{"code": "plan/replacement"}]), &report(&workspace, &[], 0)?["findings"])?;

    save_plan(&workspace, &["-var=size=Standard_D4s_v5"])?;
    let unnamed =
        |address, argument| json!({"code": "plan/unnamed-rotation", "address": address, "argument": argument});
    let expected = json!([
        unnamed("azurerm_kubernetes_cluster.main[\"green\"]", "default_node_pool.vm_size"),
        unnamed("azurerm_kubernetes_cluster_node_pool.work", "vm_size"),
    ]);
    fits(&expected, &report(&workspace, &[], 0)?["findings"])
}

fn rules_are_listed_and_explained() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let page = |name| fs::read_to_string(repository().join("docs").join(name));
    let (manual, list) = (page("rules.md")? + &page("check.md")?, workspace.poolwright(&["rules"])?.ok()?.stdout);
    let codes: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    ensure!(codes.contains(&"gke/scale-min-max") && codes.contains(&"forecast/stranded"), "{list}");
    let unlisted: Vec<_> = codes.iter().filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    ensure!(unlisted.is_empty(), "the manual lacks {unlisted:?}");

    let explained = Value::from(workspace.poolwright(&["rules", "aks/spot-max-surge"])?.ok()?.stdout);
    fits(&json!({"<contains>": ["(error)", "max_surge", "POOLWRIGHT_ALLOW=aks/spot-max-surge"]}), &explained)?;
    let missed = workspace.poolwright(&["rules", "spot-max-surge"])?;
    ensure!(
        missed.code == Some(2) && missed.stderr.contains("Did you mean aks/spot-max-surge?"),
        "{}",
        missed.report()
    );
    Ok(())
}

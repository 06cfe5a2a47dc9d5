//! `poolwright check` on a large plan, made by copying a small plan of the upstream provider into many modules.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use poolwright_testkit::{Context, Engine, ProviderSet, Result, Workspace, ensure, kit};
use serde_json::{Value, json};

const RESOURCES: usize = 20_000;
/// A cluster and its pools.
const PER_MODULE: usize = 20;

pub(crate) fn table(runs: u8) -> Result<()> {
    let workspace = Workspace::new(Engine::Terraform)?;
    workspace.serve_with(ProviderSet::Upstream);
    workspace.write("main.tf", crate::AKS)?;
    workspace.set_vars(&json!({"size": PER_MODULE - 1}))?;
    workspace.run(&["plan", "-out=tfplan"])?.ok()?;
    let small = workspace.show("tfplan")?;

    println!("\n| resources | of them clusters and pools | plan, MB | wall, s |");
    println!("| ---: | ---: | ---: | ---: |");
    for supported in [RESOURCES / 10, RESOURCES] {
        let plan = enlarged(&small, supported)?.to_string();
        fs::write(workspace.dir().join("plan.json"), &plan)?;
        let megabytes = plan.len() as f64 / 1e6;
        drop(plan);
        let mut times = (0..runs).map(|_| seconds(&workspace)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        let wall = times[times.len() / 2];
        println!("| {RESOURCES} | {supported} | {megabytes:.0} | {wall:.2} |");
    }
    Ok(())
}

fn seconds(workspace: &Workspace) -> Result<f64> {
    let started = Instant::now();
    let ended = workspace.command(&kit().binary).args(["check", "plan.json"]).stdout(Stdio::null()).status()?;
    ensure!(ended.success(), "check ended with {ended}");
    Ok(started.elapsed().as_secs_f64())
}

/// Only the first `supported` resources keep their type. The rest are as large, but of a type that `check` skips.
fn enlarged(small: &Value, supported: usize) -> Result<Value> {
    let copies = |entries: &Value| -> Result<Vec<Value>> {
        let entries = entries.as_array().filter(|it| it.len() == PER_MODULE).context("the plan has another size")?;
        let copy = |(number, entry): (usize, &Value)| {
            let (mut entry, module) = (entry.clone(), format!("module.team[{}]", number / PER_MODULE));
            entry["address"] = format!("{module}.{}", entry["address"].as_str().unwrap_or_default()).into();
            entry["module_address"] = module.into();
            if number >= supported {
                entry["type"] = "azurerm_linux_virtual_machine".into();
            }
            entry
        };
        Ok(entries.iter().cycle().take(RESOURCES).enumerate().map(copy).collect())
    };
    Ok(json!({
        "format_version": small["format_version"],
        "planned_values": {"root_module": {"resources": copies(&small["planned_values"]["root_module"]["resources"])?}},
        "resource_changes": copies(&small["resource_changes"])?,
        "configuration": {"root_module": {"module_calls": {"team": {"module": small["configuration"]["root_module"]}}}},
    }))
}

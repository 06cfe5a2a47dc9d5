//! Each finding is put in a file that the user edits.

use std::fs;
use std::path::Path;

use poolwright_testkit::{Engine, ProviderSet, Result, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{PLAN, check, report, save_plan};

const UNIT: &str =
    "include \"root\" {\n  path = find_in_parent_folders()\n}\n\nterraform {\n  source = \"../../pools\"\n}\n";

pub(super) fn tests() -> [Trial; 1] {
    [test("check::locations", locations)]
}

fn locations() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(ProviderSet::OldUpstream);
    workspace.write("published/pools.tf", include_str!("former_names.tf"))?;
    let packed = workspace.command(Path::new("tar")).args(["czf", "pools.tgz", "-C", "published", "."]).status()?;
    ensure!(packed.success(), "tar failed");
    let call = format!("\nmodule \"pools\" {{\n  source = \"{}/pools.tgz\"\n}}\n", workspace.dir().display());
    workspace.write("team/main.tf", call)?;
    workspace.write("main.tf", "module \"team\" {\n  source = \"./team\"\n}\n")?;
    save_plan(&workspace, &[])?;
    ensure!(workspace.dir().join(".terraform/modules/team.pools/pools.tf").exists(), "nothing was downloaded");

    let at = |file: &str, line: usize| json!([{"file": file, "line": line}, {"file": file, "line": line}]);
    fits(&at("team/main.tf", 2), &report(&workspace, &[], 1)?["findings"])?;
    let sarif = check(&workspace, &[PLAN, "--format=sarif"], 1)?.stdout;
    ensure!(sarif.contains("\"uri\": \"team/main.tf\"") && !sarif.contains(".terraform"), "{sarif}");
    // A job that only has the plan and the repository has not run `init`.
    fits(&at("team/main.tf", 2), &report(&workspace, &["--data-dir=none"], 1)?["findings"])?;

    let plan = fs::read(workspace.dir().join(PLAN))?;
    let cache = "live/prod/.terragrunt-cache/a1/b2";
    workspace.write(format!("{cache}/main.tf"), fs::read(workspace.dir().join("main.tf"))?.as_slice())?;
    workspace.write(format!("{cache}/team/main.tf"), fs::read(workspace.dir().join("team/main.tf"))?)?;
    fs::remove_file(workspace.dir().join("main.tf"))?;
    workspace.write("terragrunt.hcl", "remote_state {}\n")?;
    workspace.write("live/prod/terragrunt.hcl", UNIT)?;
    workspace.write("live/prod/poolwright.toml", "[[allow]]\ncode = \"plan/*\"\nreason = \"None.\"\n")?;
    let in_cache = format!("{cache}/plan.json");
    for args in
        [&["live/prod/plan.json"][..], &[&in_cache], &["out/live/prod/tfplan.json"], &["x.json", "--dir=live/prod"]]
    {
        workspace.write(args[0], &plan)?;
        let found: Value = serde_json::from_str(&check(&workspace, &[args, &["--format=json"]].concat(), 1)?.stdout)?;
        let notices = json!([{"<contains>": ["live/prod/poolwright.toml:1"]}]);
        fits(&json!({"findings": at("live/prod/terragrunt.hcl", 6), "notices": notices}), &found)?;
    }
    Ok(())
}

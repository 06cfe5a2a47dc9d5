//! A configuration with a module that we do not own: adopted, changed and handed back.

use std::fs;
use std::path::Path;

use poolwright_testkit::sandbox::{AWS_ACCOUNT, Method, PROJECT, SUBSCRIPTION};
use poolwright_testkit::{Action, Context, Engine, Result, Trial, Workspace, check, each_engine, ensure, kit, test};
use serde_json::{Value, json};

use crate::repository;

const AKS_POOL: &str = "module.aks.azurerm_kubernetes_cluster_node_pool.team";
const GKE_POOL: &str = "module.platform.module.pool.google_container_node_pool.team";

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    let lost = each_engine("adopt::a_new_download_fails_the_plan", a_new_download_fails_the_plan);
    // On one engine, as hashicorp/aws is slow to start.
    let eks = test("adopt::eks_groups_there_and_back", || eks_groups_there_and_back(Engine::Terraform));
    each_engine("adopt::there_and_back", there_and_back).into_iter().chain(lost).chain([eks])
}

/// A source from which the engines download a copy of the module.
fn pack(workspace: &Workspace, module: &Path) -> Result<String> {
    let archive = workspace.dir().join("module.tar.gz");
    let mut tar = workspace.command(Path::new("tar"));
    ensure!(tar.arg("-czf").arg(&archive).arg("-C").arg(module).arg(".").status()?.success());
    Ok(archive.to_string_lossy().into_owned())
}

fn set_up(engine: Engine) -> Result<Workspace> {
    let workspace = Workspace::new(engine)?;
    let fixture = repository().join("tests/adopt");
    workspace.copy_from(&fixture.join("root"))?;
    let archive = pack(&workspace, &fixture.join("platform"))?;
    let main = fs::read_to_string(fixture.join("root/main.tf"))?;
    workspace.write("main.tf", main.replace("ARCHIVE", &archive))?;

    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/adopt?api-version=2023-07-01");
    ensure!(workspace.sandbox.call(Method::PUT, &group, json!({"location": "westeurope"})).is_success());
    workspace.set_env("GOOGLE_PROJECT", "");
    workspace.set_env("ARM_SUBSCRIPTION_ID", "");
    set_team(&workspace, "web")?;
    Ok(workspace)
}

fn set_team(workspace: &Workspace, team: &str) -> Result<()> {
    workspace.set_vars(&json!({"subscription": SUBSCRIPTION, "project": PROJECT, "team": team}))
}

/// How many resources the state gives to our providers.
fn ours_in_state(workspace: &Workspace) -> Result<usize> {
    Ok(fs::read_to_string(workspace.dir().join("terraform.tfstate"))?.matches("terraform.local/poolwright/").count())
}

fn there_and_back(engine: Engine) -> Result<()> {
    let workspace = set_up(engine)?;
    // Not through the workspace, whose next `init -upgrade` would download the module afresh.
    let adopt = |flags: &[&str]| -> Result<bool> {
        Ok(workspace.command(&kit().binary).arg("adopt").args(flags).output()?.status.success())
    };
    let run = |args: &[&str]| -> Result<_> {
        workspace.run(&["init", "-no-color"])?.ok()?;
        workspace.run(args)?.ok()
    };
    workspace.apply()?.ok().context("upstream")?;

    ensure!(adopt(&[])?);
    let plan = run(&["plan", "-json"])?;
    ensure!(plan.actions.is_empty() && plan.diagnostics.is_empty(), "the first plan is not quiet\n{}", plan.report());
    workspace
        .run(&["fmt", "-check", "zz_poolwright_override.tf", "poolwright_providers.tf", "poolwright_guard.tf"])?
        .ok()?;

    // A fresh checkout, and the manual's recipe for one.
    fs::remove_dir_all(workspace.dir().join(".terraform/modules"))?;
    ensure!(!adopt(&["--check"])?, "--check missed that the download is gone");
    ensure!(adopt(&["--undo"])?);
    workspace.run(&["get"])?.ok()?;
    ensure!(adopt(&[])?);
    ensure!(adopt(&["--check"])?, "--check fails right after adopt");

    set_team(&workspace, "batch")?;
    let applied = run(&["apply", "-auto-approve", "-json"])?;
    let updates = [AKS_POOL, GKE_POOL].map(|address| (address.to_owned(), Action::Update));
    ensure!(applied.actions == updates.into() && ours_in_state(&workspace)? == 4, "{}", applied.report());
    let live =
        |address| -> Result<Value> { workspace.sandbox.get(&workspace.id(address)?).context("the pool is gone") };
    check(&json!({"properties": {"nodeTaints": ["team=batch:NoSchedule"]}}), &live(AKS_POOL)?)?;
    check(&json!({"config": {"taints": [{"value": "batch"}]}}), &live(GKE_POOL)?)?;

    ensure!(adopt(&["--undo"])?);
    let back = run(&["apply", "-auto-approve", "-json"])?;
    ensure!(back.actions.is_empty() && ours_in_state(&workspace)? == 0, "upstream has work to do\n{}", back.report());
    Ok(())
}

fn eks_groups_there_and_back(engine: Engine) -> Result<()> {
    const GROUP: &str = "module.eks.module.group[\"web\"].aws_eks_node_group.this[0]";
    let workspace = Workspace::new(engine)?;
    let fixture = repository().join("tests/adopt/eks");
    let archive = pack(&workspace, &fixture.join("module"))?;
    workspace.write("main.tf", fs::read_to_string(fixture.join("root/main.tf"))?.replace("ARCHIVE", &archive))?;
    let set_team = |team: &str| workspace.set_vars(&json!({"account": AWS_ACCOUNT, "team": team}));
    let adopt = |flags: &[&str]| -> Result<()> {
        ensure!(workspace.command(&kit().binary).arg("adopt").args(flags).output()?.status.success());
        workspace.run(&["init", "-no-color"])?.ok().map(drop)
    };
    // The exit code is 2 if a resource or an output would change.
    let plan_is_empty = || workspace.run(&["plan", "-json", "-detailed-exitcode"])?.ok();
    set_team("web")?;
    workspace.apply()?.ok().context("upstream")?;

    adopt(&[])?;
    let plan = plan_is_empty().context("the first plan")?;
    ensure!(plan.diagnostics.is_empty(), "the first plan is not quiet\n{}", plan.report());

    set_team("batch")?;
    let applied = workspace.run(&["apply", "-auto-approve", "-json"])?.ok()?;
    let update = [(GROUP.to_owned(), Action::Update)];
    ensure!(applied.actions == update.into() && ours_in_state(&workspace)? == 1, "{}", applied.report());
    let outputs = json!({"status": "ACTIVE", "labels": {"team": "batch"}, "taints": [{"value": "batch"}]});
    check(&json!({"groups": {"web": outputs}}), &workspace.outputs()?)?;

    adopt(&["--undo"])?;
    plan_is_empty().context("back with upstream").map(drop)
}

/// A colleague has our committed files, and runs a plain `init`.
fn a_new_download_fails_the_plan(engine: Engine) -> Result<()> {
    const CLUSTER: &str = "module.pools.google_container_cluster.c";
    let workspace = Workspace::new(engine)?;
    let cluster = "resource \"google_container_cluster\" \"c\" {\n  name = \"c\"\n  initial_node_count = 1\n  \
                   location = \"europe-west1-b\"\n}\n";
    workspace.write("pools/main.tf", cluster)?;
    let source = pack(&workspace, &workspace.dir().join("pools"))?;
    let requirements = "terraform {\n  required_providers { google = { source = \"hashicorp/google\" } }\n}";
    workspace.write("main.tf", format!("{requirements}\nmodule \"first\" {{ source = \"{source}\" }}\n"))?;
    let adopt = || -> Result<bool> { Ok(workspace.command(&kit().binary).arg("adopt").output()?.status.success()) };
    workspace.init()?;
    ensure!(adopt()?);

    let fails_until_adopted = || -> Result<()> {
        workspace.run(&["init", "-no-color"])?.ok()?;
        let plan = workspace.run(&["plan", "-no-color"])?;
        let report = plan.report();
        ensure!(plan.ok().is_err() && report.contains("un: poolwright adopt"), "no cure is shown\n{report}");
        ensure!(adopt()?);
        Ok(())
    };

    // The call is renamed, and then its module's next version has other files.
    let main = workspace.dir().join("main.tf");
    fs::write(&main, fs::read_to_string(&main)?.replace("module \"first\"", "module \"pools\""))?;
    fails_until_adopted()?;
    fs::rename(workspace.dir().join("pools/main.tf"), workspace.dir().join("pools/cluster.tf"))?;
    pack(&workspace, &workspace.dir().join("pools"))?;
    fs::remove_dir_all(workspace.dir().join(".terraform/modules"))?;
    fails_until_adopted()?;
    workspace.run(&["plan", "-json", "-out=saved"])?.ok()?;

    // A saved plan holds the overrides, so it can be applied on another fresh checkout.
    fs::remove_dir_all(workspace.dir().join(".terraform/modules"))?;
    workspace.run(&["get"])?.ok()?;
    workspace.run(&["apply", "-json", "saved"])?.ok()?;
    ensure!(workspace.id(CLUSTER)?.ends_with("/clusters/c") && ours_in_state(&workspace)? == 1);
    Ok(())
}

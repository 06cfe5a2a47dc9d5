//! The manual: its generated pages are current, and its examples run.

mod pages;
mod prose;
mod reference;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Engine, Result, Setup, Trial, Workspace, each_engine, ensure, folders, test};
use serde_json::json;

use crate::providers::{PROVIDERS, Provider};
use crate::repository;

/// The examples take it for granted, as only hashicorp/aws could declare it.
const EKS_CLUSTER: &str = "shop";

pub(crate) fn tests() -> Result<Vec<Trial>> {
    let mut tests = vec![
        test("manual::generated_pages_are_current", generated_pages_are_current),
        test("manual::snippets_are_valid", prose::snippets_are_valid),
    ];
    for provider in PROVIDERS {
        tests
            .push(test(&format!("manual::reference_examples::{}", provider.name), || reference_examples_run(provider)));
    }
    for (name, folder) in folders(&repository().join("examples"))? {
        tests.extend(each_engine(&format!("manual::example::{name}"), move |engine| example_runs(engine, &folder)));
    }
    Ok(tests)
}

/// With `POOLWRIGHT_DOCS=write`, as `cargo xtask docs` sets it, this makes them so.
fn generated_pages_are_current() -> Result<()> {
    let docs = repository().join("docs");
    let pages: BTreeMap<PathBuf, String> =
        pages::all()?.into_iter().map(|(name, page)| (docs.join(name), page)).collect();
    let reference = docs.join("reference");
    if env::var("POOLWRIGHT_DOCS").as_deref() == Ok("write") {
        if reference.exists() {
            fs::remove_dir_all(&reference)?;
        }
        fs::create_dir_all(&reference)?;
        pages.iter().try_for_each(|(path, page)| fs::write(path, page))?;
    }

    let mut stale: Vec<_> = fs::read_dir(reference)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    stale.retain(|path| !pages.contains_key(path));
    stale.extend(
        pages.into_iter().filter(|(path, page)| fs::read_to_string(path).ok().as_ref() != Some(page)).map(|it| it.0),
    );
    ensure!(stale.is_empty(), "run `cargo xtask docs`, as these are stale: {stale:#?}");
    Ok(())
}

fn reference_examples_run(provider: &Provider) -> Result<()> {
    let bare_control_plane = provider.name == "kube";
    let workspace =
        Workspace::with(Engine::Tofu, &Setup { bare_control_plane, without_controllers: true, ..Setup::default() })?;
    if bare_control_plane {
        workspace.kubernetes()?.call(Method::POST, "/api/v1/nodes", &json!({"metadata": {"name": "node-1"}}))?;
    }
    if provider.name == "eks" {
        workspace.sandbox.add_eks_cluster(EKS_CLUSTER)?;
    }
    write_reference_examples(&workspace, std::slice::from_ref(provider))?;
    lives_and_dies(&workspace)
}

fn write_reference_examples(workspace: &Workspace, providers: &[Provider]) -> Result<()> {
    let sources = providers
        .iter()
        .map(|Provider { name, .. }| format!("{name} = {{ source = \"terraform.local/poolwright/{name}\" }}\n"));
    let mut config = format!("terraform {{\nrequired_providers {{\n{}}}\n}}\n", sources.collect::<String>());
    for spec in providers.iter().flat_map(Provider::specs) {
        ensure!(!spec.example.is_empty(), "{} has no example", spec.type_name);
        config += &format!("{}\n", spec.example);
    }
    workspace.write("main.tf", config)
}

fn example_runs(engine: Engine, folder: &Path) -> Result<()> {
    let config = fs::read_to_string(folder.join("main.tf"))?;
    let control_planes = config.contains("poolwright/kube");
    let workspace = Workspace::with(engine, &Setup { control_planes, without_controllers: true, ..Setup::default() })?;
    workspace.copy_from(folder)?;
    if config.contains("poolwright/eks") {
        workspace.sandbox.add_eks_cluster(EKS_CLUSTER)?;
    }
    crate::check::finds_no_error(&workspace)?;
    lives_and_dies(&workspace)
}

fn lives_and_dies(workspace: &Workspace) -> Result<()> {
    workspace.apply()?.ok().context("apply")?;
    workspace.expect_empty_plan()?;
    workspace.destroy()?.ok().context("destroy")?;
    ensure!(workspace.state()?.is_empty(), "the destroy left something in the state");
    Ok(())
}

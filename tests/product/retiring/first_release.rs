//! A rotation that release 0.1.0 left unfinished, in a state and a sandbox folder that it wrote.

use std::collections::BTreeMap;
use std::fs;

use poolwright_testkit::{Action, Result, Setup, Trial, Workspace, ensure, test};
use serde_json::{Value, json};

use super::status::await_status;
use super::test_env::{AKS, Cloud, FIRST_GENERATION, GKE, TestEnv, expect_warning};
use crate::repository;

pub(super) fn tests() -> Vec<Trial> {
    let ends = [("finished", FIRST_GENERATION + 1), ("reverted", FIRST_GENERATION)];
    let trials = [&AKS, &GKE].into_iter().flat_map(|cloud| {
        ends.map(|(end, pods)| {
            test(&format!("retiring::{}::left_by_0_1_0_and_{end}", cloud.name), move || resume(cloud, pods))
        })
    });
    trials.collect()
}

fn resume(cloud: &'static Cloud, pods: u64) -> Result<()> {
    let (fixture, dir) = (repository().join("tests/fixtures/0.1.0").join(cloud.name), tempfile::tempdir()?);
    for file in fs::read_dir(fixture.join("sandbox"))? {
        let file = file?;
        fs::copy(file.path(), dir.path().join(file.file_name()))?;
    }
    let setup = Setup { control_planes: true, dir: Some(dir.path().into()), ..Setup::default() };
    let workspace = Workspace::with(cloud.engine, &setup)?;
    workspace.write("main.tf", fs::read(fixture.join("main.tf"))?)?;
    workspace.write("terraform.tfstate", fs::read(fixture.join("state.json"))?)?;
    let env = TestEnv::of(cloud, workspace, true)?;
    env.expect_pools(&["web", "webtmp"])?;
    env.deploy("shop", 3, json!({}))?;
    let edits: BTreeMap<String, Value> = serde_json::from_slice(&fs::read(fixture.join("node_edits.json"))?)?;
    for (node, edit) in edits {
        env.kube().patch(&format!("/api/v1/nodes/{node}"), edit)?;
    }
    await_status(&env, &["Pool web: a drain left no record", "Cordoned: 2 nodes"])?;

    let (watch, nodes) = (env.watch()?, env.node_uids("web")?);
    env.set(json!({"pods": pods}))?;
    let run = env.apply()?.ok()?;
    ensure!(Vec::from_iter(run.actions.values()) == [&Action::Update], "{}", run.report());
    expect_warning(&run, &["An earlier rotation of pool web is unfinished"])?;
    ensure!(!run.log.contains("create the temporary pool"), "the one that is there was not used");
    ensure!((env.node_uids("web")? == nodes) == (pods == FIRST_GENERATION), "only a revert keeps the old nodes");
    await_status(&env, &["No rotation or drain is under way"])?;
    env.expect_finished()?;
    watch.finish()
}

//! `poolwright check` and `poolwright rules`, on plans that the real engines and upstream's providers made.

mod findings;
mod forecast;
mod inputs;
mod pods;
mod replacements;

use std::fs;

use poolwright_testkit::{Result, Run, Trial, Workspace, ensure};
use serde_json::Value;

const PLAN: &str = "plan.json";
const KUBECONFIG: [&str; 2] = ["--kubeconfig", "kubeconfig"];

pub fn tests() -> impl Iterator<Item = Trial> {
    findings::tests().into_iter().chain(inputs::tests()).chain(forecast::tests()).chain(replacements::tests())
}

/// Leaves `tfplan`, and its JSON in [`PLAN`].
fn save_plan(workspace: &Workspace, args: &[&str]) -> Result<()> {
    workspace.run(&[&["plan", "-json", "-out=tfplan"], args].concat())?.ok()?;
    Ok(fs::write(workspace.dir().join(PLAN), workspace.run(&["show", "-json", "tfplan"])?.ok()?.stdout)?)
}

fn check(workspace: &Workspace, args: &[&str], exit_code: i32) -> Result<Run> {
    let run = workspace.poolwright(&[&["check"], args].concat())?;
    ensure!(run.code == Some(exit_code), "{args:?} gave {:?}\n{}{}", run.code, run.stdout, run.stderr);
    Ok(run)
}

fn report(workspace: &Workspace, args: &[&str], exit_code: i32) -> Result<Value> {
    Ok(serde_json::from_str(&check(workspace, &[&[PLAN, "--format=json"], args].concat(), exit_code)?.stdout)?)
}

/// For a configuration that the cloud accepts.
pub fn finds_no_error(workspace: &Workspace) -> Result<()> {
    save_plan(workspace, &[])?;
    check(workspace, &[PLAN], 0).map(drop)
}

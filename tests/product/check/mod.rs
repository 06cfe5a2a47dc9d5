//! `poolwright check` and `poolwright rules`, on plans that the real engines and upstream's providers made.

mod action;
mod contexts;
mod doubt;
mod eks;
mod findings;
mod forecast;
mod gate;
mod inputs;
mod locations;
mod nodes;
mod pods;
mod provisioners;
mod replacements;
mod through_variables;

use std::fs;

use poolwright_testkit::{Result, Run, Trial, Workspace, ensure};
use serde_json::Value;

const PLAN: &str = "plan.json";
const KUBECONFIG: [&str; 2] = ["--kubeconfig", "kubeconfig"];

pub(crate) fn tests() -> Vec<Trial> {
    let mut tests = findings::tests();
    tests.extend(action::tests());
    tests.extend(contexts::tests());
    tests.extend(doubt::tests());
    tests.extend(eks::tests());
    tests.extend(forecast::tests());
    tests.extend(gate::tests());
    tests.extend(inputs::tests());
    tests.extend(nodes::tests());
    tests.extend(locations::tests());
    tests.extend(provisioners::tests());
    tests.extend(replacements::tests());
    tests.extend(through_variables::tests());
    tests
}

/// Saves a plan as `tfplan`, and its JSON as [`PLAN`].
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

/// Expects exit code 2, for unusable input, and each of `words` on standard error.
fn refuses(workspace: &Workspace, args: &[&str], words: &[&str]) -> Result<()> {
    let run = workspace.poolwright(args)?;
    let is_explained = run.stdout.is_empty() && words.iter().all(|word| run.stderr.contains(word));
    ensure!(run.code == Some(2) && is_explained, "{args:?} should say {words:?}\n{}", run.report());
    Ok(())
}

/// `text` in the encodings and line endings that editors and shells save it with.
fn saved_forms(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    [
        ("no last line end", text.trim_end().into()),
        ("CRLF", crlf.into()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("UTF-8 with a mark", marked.into()),
    ]
}

/// Expects `check` to pass, as it must for any configuration that the cloud accepts.
pub(crate) fn finds_no_error(workspace: &Workspace) -> Result<()> {
    save_plan(workspace, &[])?;
    check(workspace, &[PLAN], 0).map(drop)
}

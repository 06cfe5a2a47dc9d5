//! `poolwright status`.

use std::path::Path;

use poolwright_testkit::{Context, Result, Run, ensure, kit};
use serde_json::json;

use super::test_env::{DRAIN_WAITS, TestEnv, expect_error};
use super::{Case, cases};
use crate::fixtures::eventually;

pub(super) const GROUPS: &[(&str, &[Case])] = &[(
    "status",
    cases![shows_work_and_how_to_undo_it, a_lost_record_does_not_hide_bad_nodes, names_what_it_cannot_use],
)];

/// A file name that the printed commands must quote.
const KUBECONFIG: &str = "the team's kubeconfig";

fn status(env: &TestEnv, args: &[&str]) -> Result<Run> {
    let output = env.workspace.command(&kit().binary).arg("status").args(args).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Run { code: output.status.code(), stdout, stderr, ..Run::default() })
}

pub(super) fn await_status(env: &TestEnv, words: &[&str]) -> Result<String> {
    env.workspace.write(KUBECONFIG, env.workspace.client_access()?.kubeconfig())?;
    let mut text = String::new();
    let shows = eventually("the status has the words", || {
        text = status(env, &["--kubeconfig", KUBECONFIG])?.ok()?.stdout;
        Ok(words.iter().all(|word| text.contains(word)))
    });
    shows.with_context(|| format!("the status lacks {words:?}:\n{text}"))?;
    Ok(text)
}

fn run_commands(env: &TestEnv, status: &str) -> Result<()> {
    let commands = Vec::from_iter(status.lines().filter(|line| line.starts_with("    "))).join("\n");
    let mut shell = env.workspace.command(Path::new("/bin/sh"));
    let output = shell.env("PATH", kit().program("kubectl").with_file_name("")).args(["-ec", &commands]).output()?;
    ensure!(output.status.success(), "{commands}\n{output:?}");
    Ok(())
}

fn shows_work_and_how_to_undo_it(env: &TestEnv) -> Result<()> {
    await_status(env, &["No rotation or drain is under way"])?;
    env.hold_drain()?;
    env.deploy("shop", 2, json!({}))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let running = env.apply_until(DRAIN_WAITS)?;
    let step = "Step 2 of 4: move the pods to webtmp, and delete web";
    await_status(env, &["Pool web: rotation under way", step, "Pods moved: 2 of 3", "budget default/strict"])?;
    running.signaller().kill();
    running.wait()?;

    let text = await_status(env, &["Pool web: rotation left unfinished", step, "Cordoned: 2 nodes", "Apply again"])?;
    // Before each eviction, even a refused one, the progress record notes that the workload needs a replacement. After
    // a kill at that moment, the command that removes the record is commented out.
    run_commands(env, &text.replace("    # ", "    "))?;
    await_status(env, &["No rotation or drain is under way"])?;
    ensure!(env.nodes("web")?.iter().all(|node| !node.spec.unschedulable));

    env.set(json!({"defaults": {"drain_timeout": "1s"}}))?;
    expect_error(&env.apply()?, &["budget default/strict"])?;
    let why = "Why: Could not drain pool web";
    await_status(env, &["left unfinished", why, "budget default/strict", "This removes the record:\n    kubectl"])?;
    env.set(json!({"defaults": null}))?;
    env.revert()?;
    env.apply()?.ok()?;
    await_status(env, &["No rotation or drain is under way"])?;
    env.expect_finished()?;
    watch.finish()
}

fn a_lost_record_does_not_hide_bad_nodes(env: &TestEnv) -> Result<()> {
    env.deploy("single", 1, json!({}))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    env.break_new_nodes();
    let running = env.apply_until(DRAIN_WAITS)?;
    running.signaller().interrupt();
    running.wait()?;
    run_commands(env, &await_status(env, &["left unfinished", "The next apply needs the record"])?)?;
    await_status(env, &["left unfinished"])?;
    for node in env.nodes("webtmp")? {
        env.kube().patch(&node.path(), json!({"metadata": {"annotations": {"progress.poolwright/web": null}}}))?;
    }
    // Ctrl-C undid the cordons, so only the cloud still knows of the rotation.
    await_status(env, &["No rotation or drain is under way"])?;
    env.set(json!({"defaults": {"drain_timeout": "2s"}}))?;
    expect_error(&env.apply()?, &["was rolled back", "default/single"])?;
    env.revert()?;
    env.set(json!({"defaults": null}))?;
    env.expect_finished()?;
    watch.finish()
}

fn names_what_it_cannot_use(env: &TestEnv) -> Result<()> {
    let expect_refusal = |args: &[&str], words: &str| {
        let run = status(env, args)?;
        ensure!(run.code == Some(2) && run.stdout.is_empty() && run.stderr.contains(words), "{}", run.report());
        Ok(())
    };
    expect_refusal(&[], "--kubeconfig")?;
    expect_refusal(&["--kubeconfig", "missing"], "missing")?;
    expect_refusal(&["--kubeconfig", "main.tf"], "main.tf")?;
    expect_refusal(&["--kubeconfig", KUBECONFIG, "--context", "staging"], "staging")?;
    env.kube().0.limit_client_to(json!([]))?;
    expect_refusal(&["--kubeconfig", KUBECONFIG], "forbidden")
}

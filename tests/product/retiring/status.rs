//! `poolwright status`.

use std::path::Path;

use poolwright_testkit::{Context, Result, Run, ensure, kit};
use serde_json::json;

use super::bench::{Bench, DRAIN_WAITS, expect_error};
use super::{Case, cases};
use crate::scene::eventually;

pub const GROUPS: &[(&str, &[Case])] = &[(
    "status",
    cases![shows_work_and_how_to_undo_it, a_lost_record_does_not_hide_bad_nodes, names_what_it_cannot_use],
)];

/// The printed commands have to quote it.
const KUBECONFIG: &str = "the team's kubeconfig";

fn status(bench: &Bench, args: &[&str]) -> Result<Run> {
    let output = bench.workspace.command(&kit().binary).arg("status").args(args).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Run { code: output.status.code(), stdout, stderr, ..Run::default() })
}

pub fn await_status(bench: &Bench, words: &[&str]) -> Result<String> {
    bench.workspace.write(KUBECONFIG, bench.workspace.client_access()?.kubeconfig())?;
    let mut text = String::new();
    let shows = eventually("the status has the words", || {
        text = status(bench, &["--kubeconfig", KUBECONFIG])?.ok()?.stdout;
        Ok(words.iter().all(|word| text.contains(word)))
    });
    shows.with_context(|| format!("the status lacks {words:?}:\n{text}"))?;
    Ok(text)
}

fn run_commands(bench: &Bench, status: &str) -> Result<()> {
    let commands = Vec::from_iter(status.lines().filter(|line| line.starts_with("    "))).join("\n");
    let mut shell = bench.workspace.command(Path::new("/bin/sh"));
    let output = shell.env("PATH", kit().program("kubectl").with_file_name("")).args(["-ec", &commands]).output()?;
    ensure!(output.status.success(), "{commands}\n{output:?}");
    Ok(())
}

fn shows_work_and_how_to_undo_it(bench: &Bench) -> Result<()> {
    await_status(bench, &["No rotation or drain is under way"])?;
    bench.hold_drain()?;
    bench.deploy("shop", 2, json!({}))?;
    let watch = bench.watch()?;
    bench.change()?;
    let running = bench.apply_until(DRAIN_WAITS)?;
    let step = "Step 2 of 4: move the pods to webtmp, and delete web";
    await_status(bench, &["Pool web: rotation under way", step, "Pods moved: 2 of 3", "budget default/strict"])?;
    running.signaller().kill();
    running.wait()?;

    let text = await_status(bench, &["Pool web: rotation left unfinished", step, "Cordoned: 2 nodes", "Apply again"])?;
    // A workload is recorded as owed before each eviction, even one that its budget then refuses. After a kill at that
    // moment, the command that removes the record is commented out.
    run_commands(bench, &text.replace("    # ", "    "))?;
    await_status(bench, &["No rotation or drain is under way"])?;
    ensure!(bench.nodes("web")?.iter().all(|node| !node.spec.unschedulable));

    bench.set(json!({"defaults": {"drain_timeout": "1s"}}))?;
    expect_error(&bench.apply()?, &["budget default/strict"])?;
    let why = "Why: Could not drain pool web";
    await_status(bench, &["left unfinished", why, "budget default/strict", "This removes the record:\n    kubectl"])?;
    bench.set(json!({"defaults": null}))?;
    bench.revert()?;
    bench.apply()?.ok()?;
    await_status(bench, &["No rotation or drain is under way"])?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_lost_record_does_not_hide_bad_nodes(bench: &Bench) -> Result<()> {
    bench.deploy("single", 1, json!({}))?;
    let watch = bench.watch()?;
    bench.change()?;
    bench.break_new_nodes();
    let running = bench.apply_until(DRAIN_WAITS)?;
    running.signaller().interrupt();
    running.wait()?;
    run_commands(bench, &await_status(bench, &["left unfinished", "The next apply needs the record"])?)?;
    await_status(bench, &["left unfinished"])?;
    for node in bench.nodes("webtmp")? {
        bench.kube().patch(&node.path(), json!({"metadata": {"annotations": {"progress.poolwright/web": null}}}))?;
    }
    // Ctrl-C undid the cordons, so only the cloud still knows of the rotation.
    await_status(bench, &["No rotation or drain is under way"])?;
    bench.set(json!({"defaults": {"drain_timeout": "2s"}}))?;
    expect_error(&bench.apply()?, &["was rolled back", "default/single"])?;
    bench.revert()?;
    bench.set(json!({"defaults": null}))?;
    bench.expect_finished()?;
    watch.finish()
}

fn names_what_it_cannot_use(bench: &Bench) -> Result<()> {
    let expect_refusal = |args: &[&str], words: &str| {
        let run = status(bench, args)?;
        ensure!(run.code == Some(2) && run.stdout.is_empty() && run.stderr.contains(words), "{}", run.report());
        Ok(())
    };
    expect_refusal(&[], "--kubeconfig")?;
    expect_refusal(&["--kubeconfig", "missing"], "missing")?;
    expect_refusal(&["--kubeconfig", "main.tf"], "main.tf")?;
    expect_refusal(&["--kubeconfig", KUBECONFIG, "--context", "staging"], "staging")?;
    bench.kube().0.limit_client_to(json!([]))?;
    expect_refusal(&["--kubeconfig", KUBECONFIG], "forbidden")
}

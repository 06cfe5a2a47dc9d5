//! Whatever ends a drain, the pool takes pods again and has its autoscaler.

use poolwright_testkit::sandbox::{Effect, Fault, NOT_READY_ANNOTATION};
use poolwright_testkit::{Action, Result, ensure};
use serde_json::json;

use super::bench::{Bench, DRAIN_WAITS, expect_error, expect_silence, expect_warning};
use super::{Case, cases};
use crate::scene::eventually;

pub const GROUPS: &[(&str, &[Case])] = &[
    ("undo", cases![after_a_time_out_or_an_interrupt, after_a_refused_delete, after_a_kill_in_a_deletion]),
    ("reverts", cases![a_revert_expects_no_dead_node, a_cordon_of_someone_elses_stays]),
];

fn after_a_time_out_or_an_interrupt(bench: &Bench) -> Result<()> {
    bench.hold_drain()?;
    let watch = bench.watch()?;
    bench.change()?;
    let running = bench.apply_until(DRAIN_WAITS)?;
    ensure!(bench.expect_open("web").is_err(), "the drain neither cordons nor holds the autoscaler");
    running.signaller().interrupt();
    expect_error(&running.wait()?, &["cut short", "take pods again"])?;
    bench.expect_open("web")?;

    bench.set(json!({"update_timeout": "6s"}))?;
    expect_error(&bench.apply()?, &["`timeouts`", "the drain of pool web", "take pods again"])?;
    bench.expect_open("web")?;

    bench.set(json!({"update_timeout": null}))?;
    bench.revert()?;
    bench.apply()?.ok()?;
    bench.expect_finished()?;
    watch.finish()
}

pub fn after_a_refused_delete(bench: &Bench) -> Result<()> {
    let watch = bench.watch()?;
    let refusal = Fault::new(Effect::Status { status: 403, retry_after: None }).on("DELETE", &bench.path_of("web"));
    bench.workspace.sandbox.inject(refusal);
    bench.set(json!({"pools": [], "defaults": {}}))?;
    expect_error(&bench.apply()?, &["403", "take pods again"])?;
    bench.set(json!({"pools": ["web"]}))?;
    bench.expect_finished()?;
    watch.finish()
}

pub fn after_a_kill_in_a_deletion(bench: &Bench) -> Result<()> {
    bench.hold_drain()?;
    let (watch, nodes) = (bench.watch()?, bench.node_uids("web")?);
    bench.set(json!({"pools": [], "defaults": {}}))?;
    let running = bench.apply_until(DRAIN_WAITS)?;
    running.signaller().kill();
    running.wait()?;
    ensure!(bench.expect_open("web").is_err(), "the kill left nothing to undo");

    bench.set(json!({"pools": ["web"]}))?;
    let run = bench.apply()?.ok()?;
    ensure!(Vec::from_iter(run.actions.values()) == [&Action::Update], "{}", run.report());
    expect_warning(&run, &["An earlier deletion of pool web was interrupted"])?;
    ensure!(bench.node_uids("web")? == nodes, "a node was recreated");
    bench.expect_finished()?;
    watch.finish()
}

fn a_revert_expects_no_dead_node(bench: &Bench) -> Result<()> {
    let dead = bench.nodes("web")?.remove(0);
    let set_dead = |is_dead: Option<&str>| {
        bench.kube().patch(&dead.path(), json!({"metadata": {"annotations": {NOT_READY_ANNOTATION: is_dead}}}))?;
        eventually("the node has followed", || Ok(bench.nodes("web")?[0].is_not_ready() == is_dead.is_some()))
    };
    set_dead(Some("true"))?;
    bench.hold_drain()?;
    bench.deploy("shop", 2, json!({}))?;
    let watch = bench.watch()?;
    bench.change()?;
    let running = bench.apply_until(DRAIN_WAITS)?;
    eventually("a pod has moved", || {
        Ok(bench.kube().ready_pods("shop")?.iter().any(|it| it.spec.node_name.contains("tmp")))
    })?;
    running.signaller().kill();
    running.wait()?;

    bench.revert()?;
    let run = bench.apply()?.ok()?;
    expect_warning(&run, &["Finishing the rotation of pool web", "default/shop"])?;
    expect_silence(&run, "are not Ready")?;
    set_dead(None)?;
    bench.expect_finished()?;
    watch.finish()
}

fn a_cordon_of_someone_elses_stays(bench: &Bench) -> Result<()> {
    let theirs = bench.nodes("web")?.remove(0);
    let set_cordon = |is_on: bool| bench.kube().patch(&theirs.path(), json!({"spec": {"unschedulable": is_on}}));
    set_cordon(true)?;
    bench.hold_drain()?;
    let watch = bench.watch()?;
    bench.set(json!({"pools": [], "defaults": {"drain_timeout": "1s"}}))?;
    expect_error(&bench.apply()?, &["budget default/strict", "in the provider's"])?;
    let cordons = Vec::from_iter(bench.nodes("web")?.iter().map(|node| node.spec.unschedulable));
    ensure!(cordons == [true, false], "{cordons:?}");
    set_cordon(false)?;
    bench.set(json!({"pools": ["web"]}))?;
    bench.expect_finished()?;
    watch.finish()
}

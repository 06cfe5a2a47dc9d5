//! Whatever ends a drain, the pool takes pods again and has its autoscaler.

use poolwright_testkit::sandbox::{Effect, Fault, NOT_READY_ANNOTATION};
use poolwright_testkit::{Action, Result, ensure};
use serde_json::json;

use super::test_env::{DRAIN_WAITS, TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};
use crate::fixtures::eventually;

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("undo", cases![after_a_time_out_or_an_interrupt, after_a_refused_delete, after_a_kill_in_a_deletion]),
    ("reverts", cases![a_revert_expects_no_dead_node, a_cordon_of_someone_elses_stays]),
];

fn after_a_time_out_or_an_interrupt(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let running = env.apply_until(DRAIN_WAITS)?;
    ensure!(env.expect_in_service("web").is_err(), "the drain neither cordons nor holds the autoscaler");
    running.signaller().interrupt();
    expect_error(&running.wait()?, &["cut short", "take pods again"])?;
    env.expect_in_service("web")?;

    env.set(json!({"update_timeout": "6s"}))?;
    expect_error(&env.apply()?, &["`timeouts`", "the drain of pool web", "take pods again"])?;
    env.expect_in_service("web")?;

    env.set(json!({"update_timeout": null}))?;
    env.revert()?;
    env.apply()?.ok()?;
    env.expect_finished()?;
    watch.finish()
}

pub(super) fn after_a_refused_delete(env: &TestEnv) -> Result<()> {
    let watch = env.watch()?;
    let refusal = Fault::new(Effect::Status { status: 403, retry_after: None }).on("DELETE", &env.path_of("web"));
    env.workspace.sandbox.inject(refusal);
    env.set(json!({"pools": [], "defaults": {}}))?;
    expect_error(&env.apply()?, &["403", "take pods again"])?;
    env.set(json!({"pools": ["web"]}))?;
    env.expect_finished()?;
    watch.finish()
}

pub(super) fn after_a_kill_in_a_deletion(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    let (watch, nodes) = (env.watch()?, env.node_uids("web")?);
    env.set(json!({"pools": [], "defaults": {}}))?;
    let running = env.apply_until(DRAIN_WAITS)?;
    running.signaller().kill();
    running.wait()?;
    ensure!(env.expect_in_service("web").is_err(), "the kill left nothing to undo");

    env.set(json!({"pools": ["web"]}))?;
    let run = env.apply()?.ok()?;
    ensure!(Vec::from_iter(run.actions.values()) == [&Action::Update], "{}", run.report());
    expect_warning(&run, &["An earlier deletion of pool web was interrupted"])?;
    ensure!(env.node_uids("web")? == nodes, "a node was recreated");
    env.expect_finished()?;
    watch.finish()
}

fn a_revert_expects_no_dead_node(env: &TestEnv) -> Result<()> {
    let dead = env.nodes("web")?.remove(0);
    let set_dead = |is_dead: Option<&str>| {
        env.kube().patch(&dead.path(), json!({"metadata": {"annotations": {NOT_READY_ANNOTATION: is_dead}}}))?;
        eventually("the node has followed", || Ok(env.nodes("web")?[0].is_not_ready() == is_dead.is_some()))
    };
    set_dead(Some("true"))?;
    env.hold_drain()?;
    env.deploy("shop", 2, json!({}))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let running = env.apply_until(DRAIN_WAITS)?;
    eventually("a pod has moved", || {
        Ok(env.kube().ready_pods("shop")?.iter().any(|it| it.spec.node_name.contains("tmp")))
    })?;
    running.signaller().kill();
    running.wait()?;

    env.revert()?;
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["Finishing the rotation of pool web", "default/shop"])?;
    expect_no_message(&run, "are not Ready")?;
    set_dead(None)?;
    env.expect_finished()?;
    watch.finish()
}

fn a_cordon_of_someone_elses_stays(env: &TestEnv) -> Result<()> {
    let theirs = env.nodes("web")?.remove(0);
    let set_cordon = |is_on: bool| env.kube().patch(&theirs.path(), json!({"spec": {"unschedulable": is_on}}));
    set_cordon(true)?;
    env.hold_drain()?;
    let watch = env.watch()?;
    env.set(json!({"pools": [], "defaults": {"drain_timeout": "1s"}}))?;
    expect_error(&env.apply()?, &["budget default/strict", "in the provider's"])?;
    let cordons = Vec::from_iter(env.nodes("web")?.iter().map(|node| node.spec.unschedulable));
    ensure!(cordons == [true, false], "{cordons:?}");
    set_cordon(false)?;
    env.set(json!({"pools": ["web"]}))?;
    env.expect_finished()?;
    watch.finish()
}

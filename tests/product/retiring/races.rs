//! Two applies, two pools, and the autoscaler, all at once.

use std::time::Duration;

use poolwright_testkit::sandbox::{Effect, Fault};
use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::test_env::{TestEnv, expect_error, expect_no_message};
use super::{Case, cases};

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("two_applies", cases![two_copies_of_one_state_lose_no_pool, a_delete_that_is_sent_again_spares_a_later_pool]),
    ("two_pools", cases![the_autoscaler_may_take_an_idle_new_node, pools_that_need_each_other_take_turns]),
];

fn two_copies_of_one_state_lose_no_pool(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    let watch = env.watch()?;
    for head_start in [None, Some("step 2 of 4")] {
        env.change_to_rotate()?;
        let mut first = env.workspace.start_apply_in_copy()?;
        head_start.into_iter().try_for_each(|step| first.wait_for_log(step))?;
        let runs = [env.apply()?, first.wait()?];
        ensure!(runs.iter().any(|run| run.code == Some(0)), "{}\n{}", runs[0].report(), runs[1].report());
        env.workspace.run(&["apply", "-refresh-only", "-auto-approve"])?.ok()?;
        env.expect_finished()?;
    }
    watch.finish()
}

/// The first apply's DELETE fails, and before it tries again the pool is a new one.
fn a_delete_that_is_sent_again_spares_a_later_pool(env: &TestEnv) -> Result<()> {
    let (watch, sandbox) = (env.watch()?, &env.workspace.sandbox);
    env.change_to_rotate()?;
    // With Kubernetes away, neither apply can see the other.
    sandbox.start_api_outage(Duration::from_mins(10));
    sandbox.inject(Fault::new(Effect::Status { status: 429, retry_after: Some(50) }).on("DELETE", "Pools/web"));
    let mut slow = env.workspace.start_apply_in_copy()?;
    slow.wait_for_log("to be deleted")?;
    env.apply()?.ok()?;
    let nodes = env.node_uids("web")?;
    expect_error(&slow.wait()?, &["not the one that this apply began with"])?;
    sandbox.start_api_outage(Duration::ZERO);
    ensure!(env.node_uids("web")? == nodes);
    env.expect_finished()?;
    watch.finish()
}

fn the_autoscaler_may_take_an_idle_new_node(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    env.release_drain()?;
    let watch = env.watch()?;
    env.workspace.sandbox.set_conditions(|it| {
        (it.autoscaler, it.scale_down_after, it.node_join) = (true, Duration::ZERO, Duration::from_secs(1));
    });
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    expect_no_message(&run, "are not Ready")?;
    env.workspace.sandbox.set_conditions(|it| it.autoscaler = false);
    ensure!(env.pod_names("strict")?.len() == 1);
    env.expect_finished()?;
    watch.finish()
}

fn pools_that_need_each_other_take_turns(env: &TestEnv) -> Result<()> {
    env.set(json!({"pools": ["api", "web"]}))?;
    env.apply()?.ok()?;
    let by_name = json!({"key": env.cloud.pool_label, "operator": "In", "values": ["api", "web"]});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [by_name]}]});
    env.deploy(
        "picky",
        3,
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}),
    )?;
    let watch = env.watch()?;
    // The soak makes each rotation outlast the timeout. Neither soaking nor waiting for the other pool counts against
    // it.
    env.set(json!({"defaults": {"soak": "41s"}, "update_timeout": "40s"}))?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    let first_end = run.log.find("is finished").unwrap_or(usize::MAX);
    ensure!(run.log.rfind("step 1 of 4").is_some_and(|second_start| first_end < second_start), "{}", run.log);
    ensure!(watch.fewest_ready("default/picky") == 2);
    env.expect_finished()?;
    watch.finish()?;

    // Pods that may run anywhere let both go at once, within one budget.
    env.clear()?;
    env.set(json!({"pools": ["api", "web"]}))?;
    env.deploy("shop", 4, json!({}))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    ensure!(run.log.rfind("step 1 of 4") < run.log.find("is finished"), "{}", run.log);
    env.expect_finished()?;
    watch.finish()
}

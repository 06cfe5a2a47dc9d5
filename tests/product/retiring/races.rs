//! Two applies, two pools, and the autoscaler, all at once.

use std::time::Duration;

use poolwright_testkit::sandbox::{Effect, Fault};
use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::bench::{Bench, expect_error, expect_silence};
use super::{Case, cases};

pub const GROUPS: &[(&str, &[Case])] = &[
    ("two_applies", cases![two_copies_of_one_state_lose_no_pool, a_delete_that_is_sent_again_spares_a_later_pool]),
    ("two_pools", cases![the_autoscaler_may_take_an_idle_new_node, pools_that_need_each_other_take_turns]),
];

fn two_copies_of_one_state_lose_no_pool(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 3, json!({}))?;
    let watch = bench.watch()?;
    for head_start in [None, Some("step 2 of 4")] {
        bench.change()?;
        let mut first = bench.workspace.start_apply_in_copy()?;
        head_start.into_iter().try_for_each(|step| first.wait_for_log(step))?;
        let runs = [bench.apply()?, first.wait()?];
        ensure!(runs.iter().any(|run| run.code == Some(0)), "{}\n{}", runs[0].report(), runs[1].report());
        bench.workspace.run(&["apply", "-refresh-only", "-auto-approve"])?.ok()?;
        bench.expect_finished()?;
    }
    watch.finish()
}

/// The first apply's DELETE fails, and before it tries again the pool is a new one.
fn a_delete_that_is_sent_again_spares_a_later_pool(bench: &Bench) -> Result<()> {
    let (watch, sandbox) = (bench.watch()?, &bench.workspace.sandbox);
    bench.change()?;
    // With Kubernetes away, neither apply can see the other.
    sandbox.take_api_away(Duration::from_mins(10));
    sandbox.inject(Fault::new(Effect::Status { status: 429, retry_after: Some(50) }).on("DELETE", "Pools/web"));
    let mut slow = bench.workspace.start_apply_in_copy()?;
    slow.wait_for_log("to be deleted")?;
    bench.apply()?.ok()?;
    let nodes = bench.node_uids("web")?;
    expect_error(&slow.wait()?, &["not the one that this apply began with"])?;
    sandbox.take_api_away(Duration::ZERO);
    ensure!(bench.node_uids("web")? == nodes);
    bench.expect_finished()?;
    watch.finish()
}

fn the_autoscaler_may_take_an_idle_new_node(bench: &Bench) -> Result<()> {
    bench.hold_drain()?;
    bench.release_drain()?;
    let watch = bench.watch()?;
    bench.workspace.sandbox.set_conditions(|it| {
        (it.autoscaler, it.scale_down_after, it.node_join) = (true, Duration::ZERO, Duration::from_secs(1));
    });
    bench.change()?;
    let run = bench.apply()?.ok()?;
    expect_silence(&run, "are not Ready")?;
    bench.workspace.sandbox.set_conditions(|it| it.autoscaler = false);
    ensure!(bench.pod_names("strict")?.len() == 1);
    bench.expect_finished()?;
    watch.finish()
}

fn pools_that_need_each_other_take_turns(bench: &Bench) -> Result<()> {
    bench.set(json!({"pools": ["api", "web"]}))?;
    bench.apply()?.ok()?;
    let by_name = json!({"key": bench.cloud.pool_label, "operator": "In", "values": ["api", "web"]});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [by_name]}]});
    bench.deploy(
        "picky",
        3,
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}),
    )?;
    let watch = bench.watch()?;
    // The soak makes each turn longer than the time limit, which neither it nor the wait for a turn uses up.
    bench.set(json!({"defaults": {"soak": "41s"}, "update_timeout": "40s"}))?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    let first_end = run.log.find("is finished").unwrap_or(usize::MAX);
    ensure!(run.log.rfind("step 1 of 4").is_some_and(|second_start| first_end < second_start), "{}", run.log);
    ensure!(watch.fewest_ready("default/picky") == 2);
    bench.expect_finished()?;
    watch.finish()?;

    // Pods that may run anywhere let both go at once, within one budget.
    bench.clear()?;
    bench.set(json!({"pools": ["api", "web"]}))?;
    bench.deploy("shop", 4, json!({}))?;
    let watch = bench.watch()?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    ensure!(run.log.rfind("step 1 of 4") < run.log.find("is finished"), "{}", run.log);
    bench.expect_finished()?;
    watch.finish()
}

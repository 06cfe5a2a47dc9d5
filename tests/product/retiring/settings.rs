//! `soak`, the provider's defaults, and `create_before_destroy`.

use poolwright_testkit::sandbox::NEVER_READY_ANNOTATION;
use poolwright_testkit::{Action, Result, ensure};
use serde_json::json;

use super::bench::{Bench, expect_error, expect_silence, expect_warning};
use super::{Case, cases};

pub const GROUPS: &[(&str, &[Case])] = &[
    ("soak", cases![a_soak_is_taken_once, a_failure_in_the_soak_rolls_back, upgrade_settings_give_the_soak]),
    ("settings", cases![bad_defaults_are_refused]),
    ("replacement", cases![create_before_destroy_is_held_as_a_rotation_is]),
];

const SOAKING: &str = "Pool web is empty, and goes once";

fn a_soak_is_taken_once(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 1, json!({}))?;
    let watch = bench.watch()?;
    // What the pool sets comes before what the provider does.
    bench.set(json!({"defaults": {"soak": "1h"}, "rotation": {"soak": "3s"}}))?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    expect_warning(&run, &["soak for 3s, and delete web"])?;
    ensure!(run.log.matches("is empty, and goes once").count() == 1, "{}", run.log);
    bench.expect_finished()?;
    watch.finish()
}

fn a_failure_in_the_soak_rolls_back(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    let (watch, nodes) = (bench.watch()?, bench.node_uids("web")?);
    bench.set(json!({"defaults": {"soak": "1h", "drain_timeout": "4s"}}))?;
    bench.change()?;
    let running = bench.apply_until(SOAKING)?;
    let crashing = json!({"metadata": {"annotations": {NEVER_READY_ANNOTATION: "true"}}});
    bench.kube().patch(&bench.kube().ready_pods("shop")?[0].path(), crashing)?;
    expect_error(&running.wait()?, &["was rolled back", "default/shop", "CrashLoopBackOff"])?;
    ensure!(bench.node_uids("web")? == nodes && bench.pod_names("shop")?.len() == 2);
    bench.revert()?;
    bench.apply()?.ok()?;
    bench.expect_finished()?;
    watch.finish()
}

fn bad_defaults_are_refused(bench: &Bench) -> Result<()> {
    bench.change()?;
    for (argument, value) in [("soak", "30"), ("drain_timeout", "-5m"), ("strategy", "Delete_First")] {
        bench.set(json!({"defaults": {argument: value}}))?;
        expect_error(&bench.workspace.plan()?, &["Invalid", argument])?;
    }
    // Waiving the rule does not turn a soak into none.
    bench.workspace.set_env("POOLWRIGHT_ALLOW", &format!("{}/invalid-soak", bench.cloud.name));
    bench.set(json!({"defaults": {"soak": "30"}}))?;
    expect_error(&bench.workspace.plan()?, &["`rotation.soak` is not a duration"])?;
    bench.revert()
}

fn write_override(bench: &Bench, body: &str) -> Result<()> {
    bench
        .workspace
        .write("pool_override.tf", format!("resource \"{}\" \"this\" {{\n{body}\n}}\n", bench.cloud.pool_type))
}

fn upgrade_settings_give_the_soak(bench: &Bench) -> Result<()> {
    let settings = match bench.is_aks() {
        true => "max_surge = \"1\"\nnode_soak_duration_in_minutes = 5",
        false => {
            "strategy = \"BLUE_GREEN\"\nblue_green_settings {\nnode_pool_soak_duration = \"300s\"\n\
             standard_rollout_policy {\nbatch_node_count = 1\n}\n}"
        }
    };
    write_override(bench, &format!("upgrade_settings {{\n{settings}\n}}"))?;
    bench.apply()?.ok()?;
    bench.change()?;
    let running = bench.apply_until(&format!("{SOAKING} its workloads have stayed healthy for 5m"))?;
    running.signaller().interrupt();
    expect_warning(&running.wait()?, &["soak for 5m"])?;

    // The `rotation` block can switch it off, and one that only the cloud still holds is not taken.
    bench.set(json!({"rotation": {"soak": "0s"}}))?;
    expect_silence(&bench.workspace.plan()?.ok()?, "soak for")?;
    bench.set(json!({"rotation": null}))?;
    bench.workspace.remove("pool_override.tf")?;
    expect_silence(&bench.apply()?.ok()?, "soak for")?;
    bench.expect_finished()
}

/// This is how the popular modules change a pool. The two clouds' benches run on different engines.
fn create_before_destroy_is_held_as_a_rotation_is(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 3, json!({}))?;
    let (watch, nodes) = (bench.watch()?, bench.node_uids("web")?);
    let name = match bench.is_aks() {
        true => "name = \"web${substr(terraform_data.suffix.id, 0, 4)}\"",
        false => "name = \"web-${substr(terraform_data.suffix.id, 0, 4)}\"",
    };
    bench.workspace.write("suffix.tf", "resource \"terraform_data\" \"suffix\" {}\n")?;
    write_override(bench, &format!("{name}\nlifecycle {{\ncreate_before_destroy = true\n}}"))?;
    bench.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    bench.change()?;
    bench.break_new_nodes();
    let run = bench.apply()?;
    ensure!(run.actions.values().any(|action| *action == Action::Replace), "{}", run.report());
    expect_warning(&run, &["Replacing pool web", "unless"])?;
    expect_silence(&run, "pool  ")?;
    expect_error(&run, &["default/shop", "ImagePullBackOff", "stays beside the pool that replaces it"])?;
    ensure!(bench.node_uids("web")? == nodes);
    bench.expect_open("web")?;

    // The next apply is held too, although the pod that is not Ready was so before it began.
    expect_error(&bench.apply()?, &["default/shop", "ImagePullBackOff"])?;
    ensure!(bench.pod_names("shop")?.len() == 2);

    // Its old name is not free again, and the error does not advise importing a pool that the engine will destroy.
    let lifecycle = "lifecycle {\ncreate_before_destroy = true\n}";
    write_override(bench, lifecycle)?;
    let run = bench.apply()?;
    expect_error(&run, &["Pool web is still waiting to be replaced", "a name that neither pool has"])?;
    expect_silence(&run, "import {")?;
    write_override(bench, &format!("{name}\n{lifecycle}"))?;

    // It takes no `rotation` block, on AKS either.
    bench.workspace.sandbox.set_conditions(|it| it.broken_nodes.clear());
    bench.set(json!({"defaults": null}))?;
    let run = bench.apply()?.ok()?;
    ensure!(run.log.contains("Replacing pool web, step 1 of 1: drain web"), "{}", run.log);
    ensure!(bench.pools()?.len() == 1 && bench.nodes("web")?.is_empty() && watch.fewest_ready("default/shop") == 2);
    bench.expect_no_trace()?;
    watch.finish()
}

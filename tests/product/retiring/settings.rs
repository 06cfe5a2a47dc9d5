//! `soak`, the provider's defaults, and `create_before_destroy`.

use poolwright_testkit::sandbox::NEVER_READY_ANNOTATION;
use poolwright_testkit::{Action, Result, ensure};
use serde_json::json;

use super::test_env::{TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("soak", cases![a_soak_is_taken_once, a_failure_in_the_soak_rolls_back, upgrade_settings_give_the_soak]),
    ("settings", cases![bad_defaults_are_refused]),
    ("replacement", cases![create_before_destroy_is_held_as_a_rotation_is]),
];

const SOAKING: &str = "Pool web is empty, and goes once";

fn a_soak_is_taken_once(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 1, json!({}))?;
    let watch = env.watch()?;
    // The pool's own setting overrides the provider's default.
    env.set(json!({"defaults": {"soak": "1h"}, "rotation": {"soak": "3s"}}))?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    expect_warning(&run, &["soak for 3s, and delete web"])?;
    ensure!(run.log.matches("is empty, and goes once").count() == 1, "{}", run.log);
    env.expect_finished()?;
    watch.finish()
}

fn a_failure_in_the_soak_rolls_back(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    let (watch, nodes) = (env.watch()?, env.node_uids("web")?);
    env.set(json!({"defaults": {"soak": "1h", "drain_timeout": "4s"}}))?;
    env.change_to_rotate()?;
    let running = env.apply_until(SOAKING)?;
    let crashing = json!({"metadata": {"annotations": {NEVER_READY_ANNOTATION: "true"}}});
    env.kube().patch(&env.kube().ready_pods("shop")?[0].path(), crashing)?;
    expect_error(&running.wait()?, &["was rolled back", "default/shop", "CrashLoopBackOff"])?;
    ensure!(env.node_uids("web")? == nodes && env.pod_names("shop")?.len() == 2);
    env.revert()?;
    env.apply()?.ok()?;
    env.expect_finished()?;
    watch.finish()
}

fn bad_defaults_are_refused(env: &TestEnv) -> Result<()> {
    env.change_to_rotate()?;
    for (argument, value) in [("soak", "30"), ("drain_timeout", "-5m"), ("strategy", "Delete_First")] {
        env.set(json!({"defaults": {argument: value}}))?;
        expect_error(&env.workspace.plan()?, &["Invalid", argument])?;
    }
    // Waiving the rule does not turn a soak into none.
    env.workspace.set_env("POOLWRIGHT_ALLOW", &format!("{}/invalid-soak", env.cloud.name));
    env.set(json!({"defaults": {"soak": "30"}}))?;
    expect_error(&env.workspace.plan()?, &["`rotation.soak` is not a duration"])?;
    env.revert()
}

fn write_override(env: &TestEnv, body: &str) -> Result<()> {
    env.workspace.write("pool_override.tf", format!("resource \"{}\" \"this\" {{\n{body}\n}}\n", env.cloud.pool_type))
}

fn upgrade_settings_give_the_soak(env: &TestEnv) -> Result<()> {
    let settings = match env.is_aks() {
        true => "max_surge = \"1\"\nnode_soak_duration_in_minutes = 5",
        false => {
            "strategy = \"BLUE_GREEN\"\nblue_green_settings {\nnode_pool_soak_duration = \"300s\"\n\
             standard_rollout_policy {\nbatch_node_count = 1\n}\n}"
        }
    };
    write_override(env, &format!("upgrade_settings {{\n{settings}\n}}"))?;
    env.apply()?.ok()?;
    env.change_to_rotate()?;
    let running = env.apply_until(&format!("{SOAKING} its workloads have stayed healthy for 5m"))?;
    running.signaller().interrupt();
    expect_warning(&running.wait()?, &["soak for 5m"])?;

    // The `rotation` block can switch the soak off. A soak that is in the cloud but not configured is ignored.
    env.set(json!({"rotation": {"soak": "0s"}}))?;
    expect_no_message(&env.workspace.plan()?.ok()?, "soak for")?;
    env.set(json!({"rotation": null}))?;
    env.workspace.remove("pool_override.tf")?;
    expect_no_message(&env.apply()?.ok()?, "soak for")?;
    env.expect_finished()
}

/// This is how the popular modules change a pool. AKS and GKE run on different engines, so both are covered.
fn create_before_destroy_is_held_as_a_rotation_is(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    let (watch, nodes) = (env.watch()?, env.node_uids("web")?);
    let name = match env.is_aks() {
        true => "name = \"web${substr(terraform_data.suffix.id, 0, 4)}\"",
        false => "name = \"web-${substr(terraform_data.suffix.id, 0, 4)}\"",
    };
    env.workspace.write("suffix.tf", "resource \"terraform_data\" \"suffix\" {}\n")?;
    write_override(env, &format!("{name}\nlifecycle {{\ncreate_before_destroy = true\n}}"))?;
    env.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    env.change_to_rotate()?;
    env.break_new_nodes();
    let run = env.apply()?;
    ensure!(run.actions.values().any(|action| *action == Action::Replace), "{}", run.report());
    expect_warning(&run, &["Replacing pool web", "unless"])?;
    expect_no_message(&run, "pool  ")?;
    expect_error(&run, &["default/shop", "ImagePullBackOff", "stays beside the pool that replaces it"])?;
    ensure!(env.node_uids("web")? == nodes);
    env.expect_in_service("web")?;

    // The next apply stops too, although the pod was already not Ready when it began.
    expect_error(&env.apply()?, &["default/shop", "ImagePullBackOff"])?;
    ensure!(env.pod_names("shop")?.len() == 2);

    // Its old name is not free again, and the error does not advise importing a pool that the engine will destroy.
    let lifecycle = "lifecycle {\ncreate_before_destroy = true\n}";
    write_override(env, lifecycle)?;
    let run = env.apply()?;
    expect_error(&run, &["Pool web is still waiting to be replaced", "a name that neither pool has"])?;
    expect_no_message(&run, "import {")?;
    write_override(env, &format!("{name}\n{lifecycle}"))?;

    // The drain needs no `rotation` block, even on AKS.
    env.workspace.sandbox.set_conditions(|it| it.broken_nodes.clear());
    env.set(json!({"defaults": null}))?;
    let run = env.apply()?.ok()?;
    ensure!(run.log.contains("Replacing pool web, step 1 of 1: drain web"), "{}", run.log);
    ensure!(env.pools()?.len() == 1 && env.nodes("web")?.is_empty() && watch.fewest_ready("default/shop") == 2);
    env.expect_no_trace()?;
    watch.finish()
}

//! EKS, whose delete honours no budget: the shared cases that matter most, and what differs.

use std::time::Duration;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Action, Result, Run, ensure};
use serde_json::json;

use super::health::{bad_nodes_are_rolled_back, three_slow_replicas_never_fall_under_two};
use super::holds::{
    a_budget_stops_a_rotation_and_holds_back_no_other_pod, a_short_outage_is_waited_out, deny_node_edits,
};
use super::kills::{killed_after_each_write, killed_and_then_reverted_or_destroyed};
use super::test_env::{DRAIN_WAITS, TestEnv, expect_error, expect_no_message, expect_warning};
use super::undo::{after_a_kill_in_a_deletion, after_a_refused_delete};
use super::{Case, cases};
use crate::fixtures::change;

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("killed", cases![killed_after_each_write, killed_and_then_reverted_or_destroyed]),
    (
        "rotations",
        cases![
            three_slow_replicas_never_fall_under_two,
            bad_nodes_are_rolled_back,
            a_budget_stops_a_rotation_and_holds_back_no_other_pod,
            a_short_outage_is_waited_out,
            a_token_is_renewed_during_a_drain,
            a_rotation_that_lacks_room_is_freed_by_a_higher_count,
            a_generated_name_moves_its_pods_once,
        ],
    ),
    (
        "deletions",
        cases![
            a_lower_count_is_forecast_as_ignoring_budgets,
            a_saved_plan_does_only_what_it_showed,
            after_a_refused_delete,
            after_a_kill_in_a_deletion,
            a_budget_stops_a_delete_unless_it_is_forced,
            pods_that_keep_returning_end_in_a_warning,
            an_identity_that_may_only_look_deletes_nothing,
            without_kubernetes_the_delete_goes_on_and_says_so,
        ],
    ),
];

fn deletes(run: &Run) -> usize {
    run.writes().filter(|it| it.method == "DELETE" && it.path.contains("/node-groups/")).count()
}

fn restore(env: &TestEnv) -> Result<()> {
    env.set(json!({"pools": ["web"], "defaults": null}))?;
    env.apply()?.ok().map(drop)
}

fn write_override(env: &TestEnv, body: &str) -> Result<()> {
    env.workspace.write("pool_override.tf", format!("resource \"aws_eks_node_group\" \"this\" {{\n{body}\n}}\n"))
}

fn a_token_is_renewed_during_a_drain(env: &TestEnv) -> Result<()> {
    let (sandbox, role) = (&env.workspace.sandbox, "arn:aws:iam::111122223333:role/deployer");
    let provider = format!("provider \"aws\" {{\nassume_role {{\nrole_arn = {role:?}\n}}\n}}\n");
    env.workspace.write("role_override.tf", provider)?;
    // A token lasts no longer than the session that signed it, and the API server remembers one for 10 s.
    sandbox.edit("/sts", |sts| sts["sessionSeconds"] = 4.into())?;
    env.hold_drain()?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let running = env.apply_until(DRAIN_WAITS)?;
    std::thread::sleep(Duration::from_secs(15));
    env.release_drain()?;
    let run = running.wait()?.ok()?;
    expect_no_message(&run, "not protected")?;
    ensure!(run.requests.iter().filter(|it| it.path == "/sts/AssumeRole").count() > 3, "no session was renewed");
    env.workspace.remove("role_override.tf")?;
    env.expect_finished()?;
    watch.finish()
}

/// Must run last in its group, as the node group keeps its generated name.
fn a_generated_name_moves_its_pods_once(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 3, json!({}))?;
    env.kube().guard("shop", json!({"maxUnavailable": 1}), 3)?;
    let watch = env.watch()?;
    let name = "node_group_name = null\nnode_group_name_prefix = \"web-\"";
    write_override(env, &format!("{name}\nlifecycle {{\ncreate_before_destroy = true\n}}"))?;
    env.workspace.set_env("TF_LOG_PROVIDER", "DEBUG");
    // The first replacement is for the new name, and the second for an argument that would rotate a fixed name.
    for _ in 0..2 {
        env.change_to_rotate()?;
        let run = env.apply()?.ok()?;
        ensure!(Vec::from_iter(run.actions.values()) == [&Action::Replace], "{}", run.report());
        expect_no_message(&run, "its replacement starts with")?;
        expect_no_message(&run, "the new pool web")?;
        let moves = run.log.lines().filter(|it| it.contains("Evicting pod default/shop") && it.contains("Accepted"));
        ensure!(moves.count() == 3 && deletes(&run) == 1 && env.pools()?.len() == 1, "{}", run.log);
    }
    ensure!(watch.fewest_ready("default/shop") == 2);
    env.expect_no_trace()?;
    watch.finish()
}

fn scale(env: &TestEnv, [min, desired, max]: [u32; 3]) -> Result<()> {
    write_override(env, &format!("scaling_config {{\nmin_size = {min}\ndesired_size = {desired}\nmax_size = {max}\n}}"))
}

fn a_rotation_that_lacks_room_is_freed_by_a_higher_count(env: &TestEnv) -> Result<()> {
    let requests = json!({"requests": {"cpu": "3"}});
    env.deploy("big", 2, json!({"containers": [{"name": "app", "image": "app", "resources": requests}]}))?;
    let watch = env.watch()?;
    env.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    env.change_to_rotate()?;
    scale(env, [1, 1, 5])?;
    expect_error(&env.apply()?, &["delete webtmp", "Unschedulable"])?;

    env.workspace.sandbox.start_api_outage(Duration::from_mins(10));
    expect_warning(&env.workspace.plan()?.ok()?, &["budgets on pool web are not protected"])?;
    env.workspace.sandbox.start_api_outage(Duration::ZERO);

    // This restores the last fully applied count, which must not be mistaken for one that an autoscaler set.
    env.workspace.remove("pool_override.tf")?;
    env.set(json!({"defaults": null}))?;
    env.apply()?.ok()?;
    ensure!(env.nodes("web")?.len() == 2 && env.pod_names("big")?.len() == 2);
    env.expect_finished()?;
    watch.finish()
}

fn a_saved_plan_does_only_what_it_showed(env: &TestEnv) -> Result<()> {
    let (workspace, group) = (&env.workspace, "/clusters/main/node-groups/web");
    let resize = |nodes: u32| workspace.sandbox.edit(group, |it| it["scalingConfig"]["desiredSize"] = nodes.into());
    let is_refused = |meanwhile: &dyn Fn() -> Result<()>, words: &str| {
        workspace.run(&["plan", "-out=saved"])?.ok()?;
        meanwhile()?;
        let run = workspace.run(&["apply", "-json", "saved"])?;
        ensure!(run.writes().count() == 0, "{}", run.report());
        expect_error(&run, &[words, "Plan again"])
    };
    for sizes in [[1, 2, 2], [1, 3, 5]] {
        scale(env, sizes)?;
        is_refused(&|| resize(4), "has grown from 2 nodes to 4 since the plan")?;
        resize(2)?;
    }
    workspace.remove("pool_override.tf")?;

    let make_again = || {
        let held = env.pools()?.remove(0);
        let fields = ["nodegroupName", "nodeRole", "subnets", "instanceTypes", "diskSize", "labels", "scalingConfig"];
        change(workspace, Method::DELETE, group, json!(null))?;
        change(
            workspace,
            Method::POST,
            "/clusters/main/node-groups",
            fields.map(|it| (it, held[it].clone())).into_iter().collect(),
        )
    };
    env.set(json!({"pools": []}))?;
    is_refused(&make_again, "is not the one that was planned for")?;
    restore(env)
}

fn a_lower_count_is_forecast_as_ignoring_budgets(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    scale(env, [0, 0, 5])?;
    let plan = env.workspace.plan()?.ok()?;
    expect_warning(&plan, &["goes from 2 nodes to 0", "does not honour disruption budgets"])?;
    expect_warning(&plan, &["Shrinking pool web", "Budget default/strict is broken"])?;
    env.workspace.remove("pool_override.tf")
}

fn a_budget_stops_a_delete_unless_it_is_forced(env: &TestEnv) -> Result<()> {
    env.hold_drain()?;
    let (mut watch, pods) = (env.watch()?, env.pod_names("strict")?);
    env.set(json!({"pools": [], "defaults": {"drain_timeout": "1s"}}))?;
    let run = env.apply()?;
    expect_error(&run, &["budget default/strict", "rotation.force", "take pods again"])?;
    ensure!(deletes(&run) == 0 && env.pod_names("strict")? == pods);
    env.expect_in_service("web")?;

    watch.exempt("default/strict");
    env.set(json!({"defaults": {"drain_timeout": "1s", "force": true}}))?;
    expect_warning(&env.apply()?.ok()?, &["forced off", "budget default/strict"])?;
    env.expect_finished()?;
    watch.finish()?;
    restore(env)
}

fn pods_that_keep_returning_end_in_a_warning(env: &TestEnv) -> Result<()> {
    env.deploy("edge", 1, json!({"tolerations": [{"operator": "Exists"}]}))?;
    env.workspace.set_env("TF_LOG_PROVIDER", "DEBUG");
    env.set(json!({"pools": []}))?;
    let run = env.apply()?.ok()?;
    env.workspace.set_env("TF_LOG_PROVIDER", "INFO");
    expect_warning(&run, &["default/edge-", "does not honour disruption budgets"])?;
    ensure!(run.log.matches("Evicting pod default/edge").count() == 4, "{}", run.log);
    restore(env)
}

fn an_identity_that_may_only_look_deletes_nothing(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    let (watch, denial) = (env.watch()?, deny_node_edits(env)?);
    env.set(json!({"pools": []}))?;
    expect_error(&env.apply()?, &["cannot be deleted within budgets", "ask the payments team first", "`force`"])?;
    denial.lift(env)?;

    let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    env.kube().0.limit_client_to(json!([rule("nodes", &["list", "get", "patch"]), rule("pods", &["list"])]))?;
    expect_error(&env.apply()?, &["cannot be deleted within budgets", "forbids evicting"])?;
    env.set(json!({"pools": ["web"]}))?;
    env.expect_finished()?;
    watch.finish()
}

/// Must run last in its group, as the RBAC rights stay limited.
fn without_kubernetes_the_delete_goes_on_and_says_so(env: &TestEnv) -> Result<()> {
    let delete = |cause: &str| {
        env.set(json!({"pools": []}))?;
        let run = env.apply()?.ok()?;
        expect_warning(&run, &["The disruption budgets on pool web are not protected", cause])?;
        expect_warning(&run, &["Pool web was not drained", "were not protected", cause])?;
        env.expect_pools(&[])?;
        restore(env)
    };
    env.kube().0.limit_client_to(json!([]))?;
    delete("(403)")?;
    env.workspace.sandbox.edit(env.cloud.cluster, |it| it["sandbox"]["refusesCallers"] = true.into())?;
    // Tokens that are signed in the same second are equal, and the API server remembers one that it has accepted.
    std::thread::sleep(Duration::from_secs(1));
    delete("(401)")?;
    env.workspace.sandbox.start_api_outage(Duration::from_mins(10));
    delete("cannot be reached")?;
    env.workspace.sandbox.start_api_outage(Duration::ZERO);
    Ok(())
}

//! EKS, whose delete honours no budget: the shared cases that matter most, and what differs.

use std::time::Duration;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Action, Result, Run, ensure};
use serde_json::json;

use super::bench::{Bench, DRAIN_WAITS, expect_error, expect_silence, expect_warning};
use super::health::{bad_nodes_are_rolled_back, three_slow_replicas_never_fall_under_two};
use super::holds::{
    a_budget_stops_a_rotation_and_holds_back_no_other_pod, a_short_outage_is_waited_out, deny_node_edits,
};
use super::kills::{killed_after_each_write, killed_and_then_reverted_or_destroyed};
use super::undo::{after_a_kill_in_a_deletion, after_a_refused_delete};
use super::{Case, cases};
use crate::scene::change;

pub const GROUPS: &[(&str, &[Case])] = &[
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

fn restore(bench: &Bench) -> Result<()> {
    bench.set(json!({"pools": ["web"], "defaults": null}))?;
    bench.apply()?.ok().map(drop)
}

fn write_override(bench: &Bench, body: &str) -> Result<()> {
    bench.workspace.write("pool_override.tf", format!("resource \"aws_eks_node_group\" \"this\" {{\n{body}\n}}\n"))
}

fn a_token_is_renewed_during_a_drain(bench: &Bench) -> Result<()> {
    let (sandbox, role) = (&bench.workspace.sandbox, "arn:aws:iam::111122223333:role/deployer");
    let provider = format!("provider \"aws\" {{\nassume_role {{\nrole_arn = {role:?}\n}}\n}}\n");
    bench.workspace.write("role_override.tf", provider)?;
    // A token lasts no longer than the session that signed it, and the API server remembers one for 10 s.
    sandbox.edit("/sts", |sts| sts["sessionSeconds"] = 4.into())?;
    bench.hold_drain()?;
    let watch = bench.watch()?;
    bench.change()?;
    let running = bench.apply_until(DRAIN_WAITS)?;
    std::thread::sleep(Duration::from_secs(15));
    bench.release_drain()?;
    let run = running.wait()?.ok()?;
    expect_silence(&run, "not protected")?;
    ensure!(run.requests.iter().filter(|it| it.path == "/sts/AssumeRole").count() > 3, "no session was renewed");
    bench.workspace.remove("role_override.tf")?;
    bench.expect_finished()?;
    watch.finish()
}

/// It is the last of its group, as the group's name stays generated.
fn a_generated_name_moves_its_pods_once(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 3, json!({}))?;
    bench.kube().guard("shop", json!({"maxUnavailable": 1}), 3)?;
    let watch = bench.watch()?;
    let name = "node_group_name = null\nnode_group_name_prefix = \"web-\"";
    write_override(bench, &format!("{name}\nlifecycle {{\ncreate_before_destroy = true\n}}"))?;
    bench.workspace.set_env("TF_LOG_PROVIDER", "DEBUG");
    // First the name is what replaces it, and then an argument that would rotate a fixed name.
    for _ in 0..2 {
        bench.change()?;
        let run = bench.apply()?.ok()?;
        ensure!(Vec::from_iter(run.actions.values()) == [&Action::Replace], "{}", run.report());
        expect_silence(&run, "its replacement starts with")?;
        expect_silence(&run, "the new pool web")?;
        let moves = run.log.lines().filter(|it| it.contains("Evicting pod default/shop") && it.contains("Accepted"));
        ensure!(moves.count() == 3 && deletes(&run) == 1 && bench.pools()?.len() == 1, "{}", run.log);
    }
    ensure!(watch.fewest_ready("default/shop") == 2);
    bench.expect_no_trace()?;
    watch.finish()
}

fn scale(bench: &Bench, [min, desired, max]: [u32; 3]) -> Result<()> {
    write_override(
        bench,
        &format!("scaling_config {{\nmin_size = {min}\ndesired_size = {desired}\nmax_size = {max}\n}}"),
    )
}

fn a_rotation_that_lacks_room_is_freed_by_a_higher_count(bench: &Bench) -> Result<()> {
    let requests = json!({"requests": {"cpu": "3"}});
    bench.deploy("big", 2, json!({"containers": [{"name": "app", "image": "app", "resources": requests}]}))?;
    let watch = bench.watch()?;
    bench.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    bench.change()?;
    scale(bench, [1, 1, 5])?;
    expect_error(&bench.apply()?, &["delete webtmp", "Unschedulable"])?;

    bench.workspace.sandbox.take_api_away(Duration::from_mins(10));
    expect_warning(&bench.workspace.plan()?.ok()?, &["budgets on pool web are not protected"])?;
    bench.workspace.sandbox.take_api_away(Duration::ZERO);

    // This is the count that was last applied in full, so it must not pass for one that an autoscaler has moved.
    bench.workspace.remove("pool_override.tf")?;
    bench.set(json!({"defaults": null}))?;
    bench.apply()?.ok()?;
    ensure!(bench.nodes("web")?.len() == 2 && bench.pod_names("big")?.len() == 2);
    bench.expect_finished()?;
    watch.finish()
}

fn a_saved_plan_does_only_what_it_showed(bench: &Bench) -> Result<()> {
    let (workspace, group) = (&bench.workspace, "/clusters/main/node-groups/web");
    let resize = |nodes: u32| workspace.sandbox.edit(group, |it| it["scalingConfig"]["desiredSize"] = nodes.into());
    let is_refused = |meanwhile: &dyn Fn() -> Result<()>, words: &str| {
        workspace.run(&["plan", "-out=saved"])?.ok()?;
        meanwhile()?;
        let run = workspace.run(&["apply", "-json", "saved"])?;
        ensure!(run.writes().count() == 0, "{}", run.report());
        expect_error(&run, &[words, "Plan again"])
    };
    for sizes in [[1, 2, 2], [1, 3, 5]] {
        scale(bench, sizes)?;
        is_refused(&|| resize(4), "has grown from 2 nodes to 4 since the plan")?;
        resize(2)?;
    }
    workspace.remove("pool_override.tf")?;

    let make_again = || {
        let held = bench.pools()?.remove(0);
        let fields = ["nodegroupName", "nodeRole", "subnets", "instanceTypes", "diskSize", "labels", "scalingConfig"];
        change(workspace, Method::DELETE, group, json!(null))?;
        change(
            workspace,
            Method::POST,
            "/clusters/main/node-groups",
            fields.map(|it| (it, held[it].clone())).into_iter().collect(),
        )
    };
    bench.set(json!({"pools": []}))?;
    is_refused(&make_again, "is not the one that was planned for")?;
    restore(bench)
}

fn a_lower_count_is_forecast_as_ignoring_budgets(bench: &Bench) -> Result<()> {
    bench.hold_drain()?;
    scale(bench, [0, 0, 5])?;
    let plan = bench.workspace.plan()?.ok()?;
    expect_warning(&plan, &["goes from 2 nodes to 0", "does not honour disruption budgets"])?;
    expect_warning(&plan, &["Shrinking pool web", "Budget default/strict is broken"])?;
    bench.workspace.remove("pool_override.tf")
}

fn a_budget_stops_a_delete_unless_it_is_forced(bench: &Bench) -> Result<()> {
    bench.hold_drain()?;
    let (mut watch, pods) = (bench.watch()?, bench.pod_names("strict")?);
    bench.set(json!({"pools": [], "defaults": {"drain_timeout": "1s"}}))?;
    let run = bench.apply()?;
    expect_error(&run, &["budget default/strict", "rotation.force", "take pods again"])?;
    ensure!(deletes(&run) == 0 && bench.pod_names("strict")? == pods);
    bench.expect_open("web")?;

    watch.exempt("default/strict");
    bench.set(json!({"defaults": {"drain_timeout": "1s", "force": true}}))?;
    expect_warning(&bench.apply()?.ok()?, &["forced off", "budget default/strict"])?;
    bench.expect_finished()?;
    watch.finish()?;
    restore(bench)
}

fn pods_that_keep_returning_end_in_a_warning(bench: &Bench) -> Result<()> {
    bench.deploy("edge", 1, json!({"tolerations": [{"operator": "Exists"}]}))?;
    bench.workspace.set_env("TF_LOG_PROVIDER", "DEBUG");
    bench.set(json!({"pools": []}))?;
    let run = bench.apply()?.ok()?;
    bench.workspace.set_env("TF_LOG_PROVIDER", "INFO");
    expect_warning(&run, &["default/edge-", "does not honour disruption budgets"])?;
    ensure!(run.log.matches("Evicting pod default/edge").count() == 4, "{}", run.log);
    restore(bench)
}

fn an_identity_that_may_only_look_deletes_nothing(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    let (watch, denial) = (bench.watch()?, deny_node_edits(bench)?);
    bench.set(json!({"pools": []}))?;
    expect_error(&bench.apply()?, &["cannot be deleted within budgets", "ask the payments team first", "`force`"])?;
    denial.lift(bench)?;

    let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    bench.kube().0.limit_client_to(json!([rule("nodes", &["list", "get", "patch"]), rule("pods", &["list"])]))?;
    expect_error(&bench.apply()?, &["cannot be deleted within budgets", "forbids evicting"])?;
    bench.set(json!({"pools": ["web"]}))?;
    bench.expect_finished()?;
    watch.finish()
}

/// It is the last of its group, as the rights stay limited.
fn without_kubernetes_the_delete_goes_on_and_says_so(bench: &Bench) -> Result<()> {
    let delete = |cause: &str| {
        bench.set(json!({"pools": []}))?;
        let run = bench.apply()?.ok()?;
        expect_warning(&run, &["The disruption budgets on pool web are not protected", cause])?;
        expect_warning(&run, &["Pool web was not drained", "were not protected", cause])?;
        bench.expect_pools(&[])?;
        restore(bench)
    };
    bench.kube().0.limit_client_to(json!([]))?;
    delete("(403)")?;
    bench.workspace.sandbox.edit(bench.cloud.cluster, |it| it["sandbox"]["refusesCallers"] = true.into())?;
    // Tokens that are signed in the same second are equal, and the API server remembers one that it has accepted.
    std::thread::sleep(Duration::from_secs(1));
    delete("(401)")?;
    bench.workspace.sandbox.take_api_away(Duration::from_mins(10));
    delete("cannot be reached")?;
    bench.workspace.sandbox.take_api_away(Duration::ZERO);
    Ok(())
}

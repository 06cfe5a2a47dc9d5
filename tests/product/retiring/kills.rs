//! `kill -9` after each write to the cloud, and failures of the cloud's own.

use std::time::Duration;

use poolwright_testkit::sandbox::{CLIENT_SECRET, Effect, Fault};
use poolwright_testkit::{Action, Context, Result, Trial, ensure, test};
use serde_json::{Value, json};

use super::test_env::{AKS, GKE, TestEnv, expect_error, expect_warning};
use super::{Case, cases};

pub(super) const GROUPS: &[(&str, &[Case])] = &[
    ("killed_after_each_write", cases![killed_after_each_write]),
    ("killed_and_changed", cases![killed_and_then_reverted_or_destroyed]),
    ("without_quota", cases![without_quota, no_log_shows_a_secret]),
];

pub(super) fn tests() -> [Trial; 3] {
    [
        test("retiring::aks::default_pool_killed_after_each_write", default_pool_killed_after_each_write),
        test("retiring::aks::default_pool_renamed_and_taken_back", default_pool_renamed_and_taken_back),
        test("retiring::gke::killed_and_resumed_without_a_refresh", killed_and_resumed_without_a_refresh),
    ]
}

/// Kills an apply after its first write, the next one after its second, and so on, with `finish` in between.
fn at_each_write(env: &TestEnv, change: impl Fn() -> Result<()>, finish: impl Fn() -> Result<()>) -> Result<usize> {
    for write in 1.. {
        change()?;
        let was_killed = env.kill_after_write(write)?;
        finish().with_context(|| format!("after write {write}"))?;
        if !was_killed {
            return Ok(write - 1);
        }
    }
    Ok(0)
}

pub(super) fn killed_after_each_write(env: &TestEnv) -> Result<()> {
    env.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_millis(400));
    env.deploy("shop", 2, json!({}))?;
    let watch = env.watch()?;
    let finish = || {
        env.apply()?.ok()?;
        ensure!(env.pod_names("shop")?.len() == 2 && env.nodes("web")?.len() == 2);
        env.expect_finished()
    };
    let writes = at_each_write(env, || env.change_to_rotate(), finish)?;
    ensure!(writes == 6, "two pools are each created, held and deleted, yet there were {writes} writes");
    watch.finish()
}

pub(super) fn killed_and_then_reverted_or_destroyed(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    let watch = env.watch()?;
    for write in [2, 4] {
        env.change_to_rotate()?;
        ensure!(env.kill_after_write(write)?);
        env.revert()?;
        let run = env.apply()?.ok()?;
        ensure!(Vec::from_iter(run.actions.values()) == [&Action::Update], "{}", run.report());
        expect_warning(&run, &["is unfinished"])?;
        env.expect_finished()?;
    }
    watch.finish()?;
    env.remove_workloads()?;
    env.change_to_rotate()?;
    ensure!(env.kill_after_write(2)?);
    env.set(json!({"pools": []}))?;
    env.apply()?.ok()?;
    env.expect_finished()
}

/// The state knows nothing of the killed rotation, and the pool already has its planned values.
fn killed_and_resumed_without_a_refresh() -> Result<()> {
    let pool = "resource \"google_container_node_pool\" \"this\" {\n";
    let config = GKE.config.replace(pool, &format!("{pool}  ignore_node_count_changes = true\n"));
    ensure!(config != GKE.config);
    let env = TestEnv::start(&GKE, false, &config)?;
    env.change_to_rotate()?;
    ensure!(env.kill_after_write(4)?);
    env.workspace.run(&["apply", "-auto-approve", "-json", "-refresh=false"])?.ok()?;
    env.expect_finished()
}

fn without_quota(env: &TestEnv) -> Result<()> {
    env.deploy("shop", 2, json!({}))?;
    let (mut watch, before) = (env.watch()?, env.pools()?);
    env.change_to_rotate()?;
    for effect in [Effect::Quota, Effect::FailOperation] {
        env.workspace.sandbox.inject(Fault::new(effect));
        expect_error(&env.apply()?, &["Pool web is untouched"])?;
        ensure!(env.pools()? == before, "{:#?}", env.pools()?);
    }
    env.set(json!({"temporary": env.cloud.first_pool}))?;
    let run = env.apply()?;
    expect_error(&run, &["is never touched"])?;
    ensure!(run.writes().count() == 0);
    watch.finish()?;

    watch.exempt("default/shop");
    env.set(json!({"temporary": null, "rotation": {"strategy": "delete_first"}}))?;
    ensure!(env.kill_after_write(1)?);
    env.expect_pools(&["web", "webtmp"])?;
    ensure!(env.nodes("webtmp")?.is_empty());
    ensure!(env.kill_after_write(2)?);
    env.apply()?.ok()?;
    ensure!(env.nodes("web")?.len() == 2);
    env.kube().await_replicas("shop", 2)?;
    env.expect_finished()?;
    watch.finish()
}

/// The harness checks every run's diagnostics for cloud credentials. This also checks the log, and Kubernetes keys.
fn no_log_shows_a_secret(env: &TestEnv) -> Result<()> {
    for variable in ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"] {
        env.workspace.set_env(variable, "TRACE");
    }
    env.deploy("shop", 1, json!({}))?;
    let watch = env.watch()?;
    env.change_to_rotate()?;
    let run = env.apply()?.ok()?;
    let log = [&*run.log, &run.stdout, &run.stderr].concat();
    ensure!(log.contains("Evicting pod default/shop-"), "the log does not have the provider's lines");

    let tokens =
        run.requests.iter().filter_map(|request| request.headers.get("authorization")?.strip_prefix("Bearer "));
    let state = env.workspace.state()?;
    let key = |key| state[env.cloud.cluster].pointer(key).and_then(Value::as_str);
    let keys = ["/kube_config/0/client_key", "/kube_config/0/password"].map(key);
    let secrets: Vec<&str> = tokens.chain(keys.into_iter().flatten()).chain([CLIENT_SECRET, "PRIVATE KEY"]).collect();
    ensure!(secrets.len() > 2, "no request had a token");
    ensure!(!secrets.iter().any(|secret| !secret.is_empty() && log.contains(secret)), "a secret is in the log");
    watch.finish()
}

/// A cluster whose only pool is its default one, named `var.pools[0]`.
fn default_pool(has_pods: bool) -> Result<TestEnv> {
    TestEnv::start(&AKS, has_pods, include_str!("aks_default_pool.tf"))
}

fn expect_default_pool(env: &TestEnv, name: &str) -> Result<()> {
    let pools = env.all_pools()?;
    let expected =
        json!([{"name": name, "maxPods": env.generation(), "count": 2, "mode": "System", "enableAutoScaling": true}]);
    poolwright_testkit::check(&expected, &json!(pools))?;
    env.expect_no_trace()
}

fn default_pool_killed_after_each_write() -> Result<()> {
    let env = default_pool(true)?;
    env.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_millis(400));
    env.deploy("shop", 2, json!({}))?;
    let watch = env.watch()?;
    let finish = || {
        env.apply()?.ok()?;
        expect_default_pool(&env, "web")
    };
    ensure!(at_each_write(&env, || env.change_to_rotate(), finish)? == 6);
    watch.finish()
}

fn default_pool_renamed_and_taken_back() -> Result<()> {
    let env = default_pool(false)?;
    let refuse_delete = |pool: &str| {
        let refusal = Fault::new(Effect::Status { status: 403, retry_after: None });
        env.workspace.sandbox.inject(refusal.on("DELETE", &format!("agentPools/{pool}")));
    };
    // A rotation fails. Then the pool is renamed, and that apply fails at its last delete.
    for (renamed, in_the_end) in [("core", "web"), ("core", "core")] {
        env.change_to_rotate()?;
        refuse_delete("web");
        expect_error(&env.apply()?, &["webtmp stays"])?;
        env.set(json!({"pools": [renamed]}))?;
        refuse_delete("webtmp");
        expect_error(&env.apply()?, &["delete webtmp"])?;
        env.set(json!({"pools": [in_the_end]}))?;
        env.apply()?.ok()?;
        expect_default_pool(&env, in_the_end)?;
    }

    // A plain rename is killed in its last delete, and taken back.
    env.set(json!({"pools": ["main"]}))?;
    ensure!(env.kill_after_write(4)?);
    let names = Vec::from_iter(env.all_pools()?.into_iter().map(|mut pool| pool["name"].take()));
    ensure!(names == ["main"], "the fourth write is not the last delete: {names:?}");
    env.set(json!({"pools": ["core"]}))?;
    env.apply()?.ok()?;
    expect_default_pool(&env, "core")
}

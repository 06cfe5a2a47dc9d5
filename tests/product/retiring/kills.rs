//! `kill -9` after each write to the cloud, and failures of the cloud's own.

use std::time::Duration;

use poolwright_testkit::sandbox::{CLIENT_SECRET, Effect, Fault};
use poolwright_testkit::{Action, Context, Result, Trial, ensure, test};
use serde_json::{Value, json};

use super::bench::{AKS, Bench, expect_error, expect_warning};
use super::{Case, cases};

pub const GROUPS: &[(&str, &[Case])] = &[
    ("killed_after_each_write", cases![killed_after_each_write]),
    ("killed_and_changed", cases![killed_and_then_reverted_or_destroyed]),
    ("without_quota", cases![without_quota, no_log_shows_a_secret]),
];

pub fn tests() -> [Trial; 2] {
    [
        test("retiring::aks::default_pool_killed_after_each_write", default_pool_killed_after_each_write),
        test("retiring::aks::default_pool_renamed_and_taken_back", default_pool_renamed_and_taken_back),
    ]
}

/// Kills an apply after its first write, the next one after its second, and so on, with `finish` in between.
fn at_each_write(bench: &Bench, change: impl Fn() -> Result<()>, finish: impl Fn() -> Result<()>) -> Result<usize> {
    for write in 1.. {
        change()?;
        let was_killed = bench.kill_after_write(write)?;
        finish().with_context(|| format!("after write {write}"))?;
        if !was_killed {
            return Ok(write - 1);
        }
    }
    Ok(0)
}

pub fn killed_after_each_write(bench: &Bench) -> Result<()> {
    bench.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_millis(400));
    bench.deploy("shop", 2, json!({}))?;
    let watch = bench.watch()?;
    let finish = || {
        bench.apply()?.ok()?;
        ensure!(bench.pod_names("shop")?.len() == 2 && bench.nodes("web")?.len() == 2);
        bench.expect_finished()
    };
    let writes = at_each_write(bench, || bench.change(), finish)?;
    ensure!(writes == 6, "two pools are each created, held and deleted, yet there were {writes} writes");
    watch.finish()
}

pub fn killed_and_then_reverted_or_destroyed(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    let watch = bench.watch()?;
    for write in [2, 4] {
        bench.change()?;
        ensure!(bench.kill_after_write(write)?);
        bench.revert()?;
        let run = bench.apply()?.ok()?;
        ensure!(Vec::from_iter(run.actions.values()) == [&Action::Update], "{}", run.report());
        expect_warning(&run, &["is unfinished"])?;
        bench.expect_finished()?;
    }
    watch.finish()?;
    bench.remove_workloads()?;
    bench.change()?;
    ensure!(bench.kill_after_write(2)?);
    bench.set(json!({"pools": []}))?;
    bench.apply()?.ok()?;
    bench.expect_finished()
}

fn without_quota(bench: &Bench) -> Result<()> {
    bench.deploy("shop", 2, json!({}))?;
    let (mut watch, before) = (bench.watch()?, bench.pools()?);
    bench.change()?;
    for effect in [Effect::Quota, Effect::FailOperation] {
        bench.workspace.sandbox.inject(Fault::new(effect));
        expect_error(&bench.apply()?, &["Pool web is untouched"])?;
        ensure!(bench.pools()? == before, "{:#?}", bench.pools()?);
    }
    bench.set(json!({"temporary": bench.cloud.first_pool}))?;
    let run = bench.apply()?;
    expect_error(&run, &["is never touched"])?;
    ensure!(run.writes().count() == 0);
    watch.finish()?;

    watch.exempt("default/shop");
    bench.set(json!({"temporary": null, "rotation": {"strategy": "delete_first"}}))?;
    ensure!(bench.kill_after_write(1)?);
    bench.expect_pools(&["web", "webtmp"])?;
    ensure!(bench.nodes("webtmp")?.is_empty());
    ensure!(bench.kill_after_write(2)?);
    bench.apply()?.ok()?;
    ensure!(bench.nodes("web")?.len() == 2);
    bench.kube().await_replicas("shop", 2)?;
    bench.expect_finished()?;
    watch.finish()
}

/// The harness fails any run whose messages show a credential of the cloud's; this adds the log and Kubernetes' own.
fn no_log_shows_a_secret(bench: &Bench) -> Result<()> {
    for variable in ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"] {
        bench.workspace.set_env(variable, "TRACE");
    }
    bench.deploy("shop", 1, json!({}))?;
    let watch = bench.watch()?;
    bench.change()?;
    let run = bench.apply()?.ok()?;
    let log = [&*run.log, &run.stdout, &run.stderr].concat();
    ensure!(log.contains("Evicting pod default/shop-"), "the log does not have the provider's lines");

    let tokens =
        run.requests.iter().filter_map(|request| request.headers.get("authorization")?.strip_prefix("Bearer "));
    let state = bench.workspace.state()?;
    let key = |key| state[bench.cloud.cluster].pointer(key).and_then(Value::as_str);
    let keys = ["/kube_config/0/client_key", "/kube_config/0/password"].map(key);
    let secrets: Vec<&str> = tokens.chain(keys.into_iter().flatten()).chain([CLIENT_SECRET, "PRIVATE KEY"]).collect();
    ensure!(secrets.len() > 2, "no request had a token");
    ensure!(!secrets.iter().any(|secret| !secret.is_empty() && log.contains(secret)), "a secret is in the log");
    watch.finish()
}

/// A cluster whose only pool is its default one, named `var.pools[0]`.
fn default_pool(has_pods: bool) -> Result<Bench> {
    Bench::start(&AKS, has_pods, include_str!("aks_default_pool.tf"))
}

fn expect_default_pool(bench: &Bench, name: &str) -> Result<()> {
    let pools = bench.all_pools()?;
    let expected =
        json!([{"name": name, "maxPods": bench.generation(), "count": 2, "mode": "System", "enableAutoScaling": true}]);
    poolwright_testkit::check(&expected, &json!(pools))?;
    bench.expect_no_trace()
}

fn default_pool_killed_after_each_write() -> Result<()> {
    let bench = default_pool(true)?;
    bench.workspace.sandbox.set_conditions(|it| it.pod_start = Duration::from_millis(400));
    bench.deploy("shop", 2, json!({}))?;
    let watch = bench.watch()?;
    let finish = || {
        bench.apply()?.ok()?;
        expect_default_pool(&bench, "web")
    };
    ensure!(at_each_write(&bench, || bench.change(), finish)? == 6);
    watch.finish()
}

fn default_pool_renamed_and_taken_back() -> Result<()> {
    let bench = default_pool(false)?;
    let refuse_delete = |pool: &str| {
        let refusal = Fault::new(Effect::Status { status: 403, retry_after: None });
        bench.workspace.sandbox.inject(refusal.on("DELETE", &format!("agentPools/{pool}")));
    };
    // A rotation fails. Then the pool is renamed, and that apply fails at its last delete.
    for (renamed, in_the_end) in [("core", "web"), ("core", "core")] {
        bench.change()?;
        refuse_delete("web");
        expect_error(&bench.apply()?, &["webtmp stays"])?;
        bench.set(json!({"pools": [renamed]}))?;
        refuse_delete("webtmp");
        expect_error(&bench.apply()?, &["delete webtmp"])?;
        bench.set(json!({"pools": [in_the_end]}))?;
        bench.apply()?.ok()?;
        expect_default_pool(&bench, in_the_end)?;
    }

    // A plain rename is killed in its last delete, and taken back.
    bench.set(json!({"pools": ["main"]}))?;
    ensure!(bench.kill_after_write(4)?);
    let names = Vec::from_iter(bench.all_pools()?.into_iter().map(|mut pool| pool["name"].take()));
    ensure!(names == ["main"], "the fourth write is not the last delete: {names:?}");
    bench.set(json!({"pools": ["core"]}))?;
    bench.apply()?.ok()?;
    expect_default_pool(&bench, "core")
}

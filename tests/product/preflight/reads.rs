//! Which requests preflight makes, and how it treats one that fails.

use std::collections::BTreeSet;

use poolwright_testkit::sandbox::{Effect, Fault};
use poolwright_testkit::{Engine, Result, Run, Trial, ensure, test};
use serde_json::{Value, json};

use super::stack::{Cloud, Stack, expect};

/// What differs between the clouds in these tests.
struct CloudSetup {
    cloud: fn() -> Result<Cloud>,
    /// Limits that no new pool fits.
    no_quota: Value,
    quota_right: &'static str,
    quota_path: &'static str,
    tagged: Value,
}

fn aks() -> CloudSetup {
    CloudSetup {
        cloud: Cloud::aks,
        no_quota: json!({"azure": {"quotas": {"cores": 0}}}),
        quota_right: "Microsoft.Compute/locations/usages/read",
        quota_path: "/usages",
        tagged: json!({"cluster": {"tags": "={ team = \"a\" }"}, "pools": {"a": {"tags": "={ team = \"a\" }"}}}),
    }
}

fn gke() -> CloudSetup {
    CloudSetup {
        cloud: Cloud::gke,
        no_quota: json!({"google": {"quotas": {"N2_CPUS": 0}}}),
        quota_right: "compute.regions.get",
        quota_path: "/regions/europe-west4",
        tagged: json!({
            "cluster": {"resource_labels": "={ team = \"a\" }"},
            "pools": {"a": {"node_config": {"tags": ["web"], "labels": "={ team = \"a\" }"}}},
        }),
    }
}

pub(super) fn tests() -> Vec<Trial> {
    let tests = [("aks", aks as fn() -> CloudSetup), ("gke", gke)].into_iter().flat_map(|(name, setup)| {
        [
            test(&format!("preflight::{name}::asks_only_what_a_change_needs"), move || {
                asks_only_what_is_needed(&setup())
            }),
            test(&format!("preflight::{name}::an_unknown_fact_refuses_nothing"), move || refuses_nothing(&setup())),
        ]
    });
    tests.collect()
}

fn asked(run: &Run) -> Vec<String> {
    let marks = ["/skus", "/usages", "kubernetesVersions", "upgradeProfiles", "Types/", "/regions/", "serverConfig"];
    let paths = run.requests.iter().map(|request| request.path.clone());
    paths.filter(|path| marks.iter().any(|mark| path.contains(mark))).collect()
}

fn asks_only_what_is_needed(setup: &CloudSetup) -> Result<()> {
    let cloud = (setup.cloud)()?;
    let (stack, running) = (Stack::new(&cloud, Engine::Terraform)?, json!({"pools": {"a": {}}}));
    let plan = |layers: &[&Value]| {
        stack.write(&[&[&running], layers].concat())?;
        stack.workspace.plan()
    };
    let off = json!({"provider": {"preflight": false}});
    stack.build(&[&running])?;
    stack.limit(&[&setup.no_quota])?;
    for change in [&Value::Null, &setup.tagged, &json!({"pools": {"a": {"node_count": 0}}})] {
        let [with, without] = [plan(&[change])?.ok()?, plan(&[change, &off])?.ok()?];
        ensure!(with.requests.len() == without.requests.len(), "{change} asked for {:?}", asked(&with));
    }

    let many = json!({"pools": Value::from_iter((0..20).map(|number| (format!("p{number}"), json!({}))))});
    let run = plan(&[&many])?;
    let paths = asked(&run);
    ensure!(run.errors().count() > 0, "{}", run.report());
    ensure!(!paths.is_empty() && paths.len() == BTreeSet::from_iter(&paths).len(), "it asked for {paths:#?}");
    ensure!(asked(&plan(&[&many, &off])?.ok()?).is_empty());
    stack.workspace.set_env("POOLWRIGHT_ALLOW", &format!("{}/quota-limit", cloud.name));
    expect(&plan(&[&many])?.ok()?, &[])
}

fn refuses_nothing(setup: &CloudSetup) -> Result<()> {
    let cloud = (setup.cloud)()?;
    let (stack, skipped) = (Stack::new(&cloud, Engine::Tofu)?, format!("warning {}/preflight-skipped", cloud.name));
    stack.build(&[])?;
    stack.write(&[&json!({"pools": {"a": {}, "b": {}, "c": {}}})])?;
    let plan = || stack.workspace.plan()?.ok();

    stack.limit(&[&setup.no_quota, &json!({"forbidden": [setup.quota_right]})])?;
    expect(&plan()?, &[&[&skipped, setup.quota_right]])?;
    stack.workspace.set_env("POOLWRIGHT_ALLOW", &format!("{}/preflight-skipped", cloud.name));
    expect(&plan()?, &[])?;
    stack.workspace.clear_env();

    stack.limit(&[&setup.no_quota])?;
    let reply = |status: u16, body: Value| Effect::Reply { status, body };
    let unread =
        json!({"value": [], "quotas": [{"metric": "N2_CPUS", "limit": 0}], "quotaStatusWarning": {"code": "x"}});
    for (effect, words) in [
        (Effect::Status { status: 500, retry_after: None }, Some("500")),
        (Effect::NotJson { status: 200 }, Some("not what the API sends")),
        (Effect::Status { status: 429, retry_after: Some(60) }, Some("Not read")),
        (Effect::Drop, Some("no reply")),
        (reply(200, json!({"value": [], "quotas": []})), None),
        (reply(200, unread), None),
    ] {
        stack.workspace.sandbox.inject(Fault::new(effect).on("GET", setup.quota_path).times(usize::MAX));
        let run = plan()?;
        match words {
            Some(words) => expect(&run, &[&[&skipped, words]])?,
            None => expect(&run, &[])?,
        }
        let paths = asked(&run);
        ensure!(paths.len() <= 2 * BTreeSet::from_iter(&paths).len(), "it asked for {paths:#?}");
        ensure!(!run.report().contains("no answer within"), "{}", run.report());
        stack.workspace.sandbox.clear_faults();
    }
    ensure!(stack.workspace.plan()?.errors().count() > 0, "with no fault, the quota should refuse the pools");
    Ok(())
}

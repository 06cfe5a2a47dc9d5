//! Each rule fires on one plan, and keeps quiet on its near twin.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use poolwright_model::Severity::{self, Error, Warning};
use poolwright_model::{Finding, Json, Stored, Value, document};
use poolwright_pool::{Companion, SavedPool};
use serde_json::json;

use super::change::GroupChange;
use super::saved::COMPANIONS;
use super::{Facts, RULES, evaluate};
use crate::NODE_GROUP;
use crate::family::CLUSTER;
use crate::rules::machine::version_of;
use crate::rules::tests::group;

/// A scenario has `config` laid over a valid group, and for an update `prior`. It may have `upstream`, `cluster`,
/// `beside`, and the plan's `template`, `role` and `subnet`. With `live`, the group's document, it is evaluated as the
/// provider would and not as `check` would. The text `?` is an unknown.
fn found(scenario: &Json) -> Vec<Finding> {
    let name = json!({"node_group_name": "web"});
    let state = if scenario["prior"].is_null() { Value::Null } else { group(&[&name, &scenario["prior"]]) };
    let config = with_unknowns(group(&[&name, &scenario["config"]]));
    let plan = NODE_GROUP.plan_saved(&Stored { state, private: Default::default() }, &config);
    let cluster = Value::from(&scenario["cluster"]);
    if let Some(live) = scenario.get("live") {
        let (cluster_version, is_name_taken) = (version_of(&cluster), scenario["taken"] == true);
        let facts = Facts { cluster_version, are_live: true, live: Some(live), is_name_taken, ..Facts::default() };
        return GroupChange::of(&plan, true).map(|change| evaluate(&change, &facts)).unwrap_or_default();
    }
    let types = [("template", "aws_launch_template"), ("role", "aws_iam_role"), ("subnet", "aws_subnet")];
    let companions = types.into_iter().filter_map(|(key, type_name)| {
        let mut planned = with_unknowns(scenario.get(key)?.into());
        if planned.get("latest_version").is_null() {
            planned.set("latest_version", 2);
        }
        Some(Companion {
            type_name,
            address: format!("{type_name}.this"),
            prior: planned.clone(),
            planned,
            is_guessed: scenario["guessed"] == true,
        })
    });
    (COMPANIONS.evaluate_pool)(&SavedPool {
        plan: &plan,
        is_ours: scenario["upstream"] != true,
        cluster: Some(&cluster),
        companions: &Vec::from_iter(companions),
        beside: scenario["beside"].as_u64().unwrap_or_default().try_into().unwrap(),
    })
}

fn with_unknowns(value: Value) -> Value {
    match value {
        Value::String(text) if text == "?" => Value::Unknown,
        Value::List(items) => items.into_iter().map(with_unknowns).collect(),
        Value::Map(entries) => Value::object(entries.into_iter().map(|(key, value)| (key, with_unknowns(value)))),
        other => other,
    }
}

/// The scenario with some dotted paths set.
fn edited(scenario: &Json, edits: Json) -> Json {
    let mut scenario = scenario.clone();
    edits.as_object().unwrap().iter().for_each(|(path, value)| *document::entry(&mut scenario, path) = value.clone());
    scenario
}

/// The only finding of the scenario, and the edits after which it has none.
type Case = (&'static str, Severity, Json, Json);

fn template(version: &str) -> Json {
    json!({"id": "lt-1", "version": version})
}

#[rustfmt::skip]
fn versions() -> Vec<Case> {
    let at = |version: &str| json!({"version": version});
    let running = json!({"cluster": at("1.33"), "prior": {"version": "1.32", "release_version": "1.32.9-20260801"}});
    let create = |config| json!({"cluster": at("1.33"), "config": config});
    let update = |edits| edited(&running, edits);
    let issue = |code| json!({"health": {"issues": [{"code": code}]}});
    vec![
        ("version-on-create", Error, create(at("1.34")), json!({"cluster": null})),
        ("version-on-create", Warning, create(at("1.32")), json!({"config": at("1.33")})),
        ("version-on-create", Warning, edited(&create(at("1.34")), json!({"live": {}})), json!({"config": at("?")})),
        ("release-mismatch", Error, create(json!({"release_version": "1.32.9-20260801"})),
            json!({"config.version": "?"})),
        ("version-on-update", Error, update(json!({"config": at("1.34")})), json!({"cluster": at("1.34")})),
        ("version-on-update", Warning, update(json!({"config": at("1.34"), "live": {}})),
            json!({"config": at("1.33")})),
        ("version-on-update", Error, update(json!({"config.release_version": "1.34.1-20260801"})),
            json!({"config.release_version": "1.34.1-807acc8b"})),
        ("version-downgrade", Error, update(json!({"config": at("1.31")})), json!({"config": at("1.32")})),
        ("version-downgrade", Warning, update(json!({"config.release_version": "1.32.9-20260701"})),
            json!({"config.release_version": "1.32.10-20260701"})),
        ("ami-al2-retired", Error, create(json!({"ami_type": "AL2_x86_64"})), json!({"cluster": at("1.32")})),
        ("ami-al2-retired", Error, update(json!({"prior.ami_type": "AL2_x86_64", "config": at("1.33")})),
            json!({"prior.ami_type": "AL2023_x86_64_STANDARD"})),
        // A rotation keeps the image's type, and takes the cluster's version.
        ("ami-al2-retired", Error, update(json!({"prior.ami_type": "AL2_x86_64", "config.disk_size": 50})),
            json!({"config": {"labels": {"a": "b"}}})),
        ("ami-al2-retired", Warning, update(json!({"prior.ami_type": "AL2_x86_64", "config.disk_size": "?"})),
            json!({"prior.rotation_status": "draining"})),
        ("capacity-block-upgrade", Warning,
            update(json!({"prior.capacity_type": "CAPACITY_BLOCK", "config": at("1.33")})),
            json!({"config.scaling_config": {"min_size": 0, "desired_size": 0, "max_size": 1}})),
        ("update-not-active", Error, update(json!({"prior.status": "CREATE_FAILED", "config.labels": {"a": "b"}})),
            json!({"config": {"tags": {"a": "b"}}})),
        ("update-not-active", Warning, update(json!({"live.status": "CREATE_FAILED", "config.labels": {"a": "b"}})),
            json!({"live.status": "UPDATING"})),
        ("upgrade-unhealthy", Warning, update(json!({"live": issue("AccessDenied"), "config": at("1.33")})),
            json!({"live": issue("InsufficientFreeAddresses")})),
        ("upgrade-unhealthy", Warning, update(json!({"live": issue("AccessDenied"), "config": at("1.33")})),
            json!({"config": {"labels": {"a": "b"}}})),
    ]
}

#[rustfmt::skip]
fn templates() -> Vec<Case> {
    let create = |edits| edited(&json!({"config": {"launch_template": template("2")}, "template": {}}), edits);
    let upgrade = |ami_type: &str, edits| {
        let prior = json!({"launch_template": template("1"), "ami_type": ami_type, "version": "1.32"});
        edited(&create(edits), json!({"prior": prior}))
    };
    let with = |code, severity, values| (code, severity, create(json!({"template": values})), json!({"template": {}}));
    let profile = || json!({"template.iam_instance_profile": [{"name": "node"}]});
    let image = || json!({"template.image_id": "ami-1"});
    let script = |text: &str| json!({"template.user_data": BASE64_STANDARD.encode(text)});
    vec![
        ("template-immutable", Error, json!({"upstream": true, "prior": {"launch_template": template("1")}}),
            json!({"upstream": false})),
        ("template-instance-type", Error,
            create(json!({"template.instance_type": "m5.large", "config.instance_types": ["m5.large"]})),
            json!({"config.instance_types": null})),
        // The resource describes only its latest version.
        ("template-instance-profile", Error, create(profile()), json!({"config.launch_template": template("1")})),
        ("template-instance-profile", Warning, edited(&create(profile()), json!({"guessed": true})),
            json!({"template": {}})),
        ("template-instance-profile", Error,
            edited(&upgrade("AL2023_x86_64_STANDARD", profile()),
                json!({"config.launch_template": template("?"), "template.latest_version": "?"})),
            json!({"config.launch_template": template("$Default")})),
        with("template-subnet", Error, json!({"network_interfaces": [{}, {"subnet_id": "subnet-0a"}]})),
        with("template-lifecycle", Warning, json!({"instance_initiated_shutdown_behavior": "terminate"})),
        ("template-lifecycle", Warning, create(json!({"template.hibernation_options": [{"configured": true}]})),
            json!({"template.hibernation_options": [{"configured": false}]})),
        ("template-spot", Warning, create(json!({"template.instance_market_options": [{"market_type": "spot"}]})),
            json!({"template.instance_market_options": [{"market_type": "capacity-block"}]})),
        ("template-security-groups", Warning,
            create(json!({
                "template.vpc_security_group_ids": ["sg-1"],
                "template.network_interfaces": [{"security_groups": ["sg-2"]}],
            })),
            json!({"template.vpc_security_group_ids": []})),
        ("template-user-data", Warning, create(script("#!/bin/bash")), script("Content-Type: multipart/mixed")),
        ("template-user-data", Warning, create(script("#!/bin/bash")), image()),
        ("template-user-data", Warning,
            edited(&create(script("#!/bin/bash")), json!({"config.ami_type": "BOTTLEROCKET_x86_64"})),
            script("[settings.kubernetes]")),
        ("custom-ami-version", Error, edited(&create(image()), json!({"config.version": "1.32"})),
            json!({"template.image_id": "?"})),
        ("custom-ami-version", Error, edited(&upgrade("CUSTOM", image()), json!({"config.version": "1.33"})),
            json!({"config.version": "1.32"})),
        ("custom-ami-type", Error, edited(&create(image()), json!({"config.ami_type": "AL2023_x86_64_STANDARD"})),
            json!({"config.ami_type": "CUSTOM"})),
        ("custom-ami-switch", Error, upgrade("AL2023_x86_64_STANDARD", image()), json!({"config.ami_type": "CUSTOM"})),
        ("custom-ami-switch", Error, upgrade("CUSTOM", json!({})), image()),
        ("custom-ami-switch", Warning,
            edited(&upgrade("CUSTOM", json!({})), json!({"prior.launch_template": template("$Latest")})),
            json!({"prior.launch_template": template("2"), "config.launch_template": template("$Latest")})),
        ("ami-architecture", Error, create(json!({"config.instance_types": ["m7g.large"]})), image()),
        ("ami-architecture", Error, upgrade("AL2023_x86_64_STANDARD", json!({"template.instance_type": "m7g.large"})),
            json!({"template.instance_type": "m7i.large"})),
        ("label-kubelet", Error, create(json!({"config.labels": {"node-role.kubernetes.io/web": "a"}})), image()),
    ]
}

#[rustfmt::skip]
fn placement() -> Vec<Case> {
    let trusting = |principal: Json| {
        let policy = json!({"Statement": {"Effect": "Allow", "Principal": principal}});
        json!({"role": {"assume_role_policy": policy.to_string()}})
    };
    let bounds = |min, max| {
        let config = json!({"scaling_config.min_size": min, "scaling_config.max_size": max});
        json!({"upstream": true, "prior": {}, "config": config})
    };
    let public = json!({"subnet": {"map_public_ip_on_launch": false, "tags": {"kubernetes.io/role/elb": "1"}}});
    let own_role = json!({"cluster": {"role_arn": "arn:aws:iam::111122223333:role/node"}});
    let rotating = |key: &str|
        json!({"prior": {"labels": {key: "a"}}, "config": {"labels": {key: "a"}, "disk_size": 50}});
    vec![
        ("label-reserved", Error, rotating("kubernetes.io/role"), json!({"config.disk_size": null})),
        ("label-kubelet", Error, rotating("node-role.kubernetes.io/web"), json!({"config.labels": {}})),
        ("min-above-desired", Error, bounds(3, 3), json!({"upstream": false})),
        ("desired-above-max", Error, bounds(1, 1), bounds(1, 2)),
        ("group-quota", Warning, json!({"beside": 30}), json!({"beside": 29})),
        ("group-quota", Warning, json!({"beside": 29, "prior": {}, "config": {"disk_size": 50}}),
            json!({"config.rotation": {"strategy": "delete_first"}})),
        ("name-taken", Warning, json!({"live": {}, "taken": true}), json!({"taken": false})),
        ("role-trust", Error, trusting(json!({"Service": "eks.amazonaws.com"})),
            trusting(json!({"Service": ["eks.amazonaws.com", "ec2.amazonaws.com.cn"]}))),
        ("role-trust", Error, trusting(json!({"AWS": "111122223333"})), json!({"role.assume_role_policy": "?"})),
        ("role-trust", Error, trusting(json!({})), json!({"guessed": true})),
        ("role-of-creator", Warning, own_role, json!({"cluster.role_arn": "arn:aws:iam::111122223333:role/cluster"})),
        ("subnet-public-ip", Warning, public.clone(), json!({"subnet.map_public_ip_on_launch": true})),
        ("subnet-public-ip", Warning, public, json!({"subnet.tags": null})),
    ]
}

#[test]
fn every_rule_has_its_case() {
    let (mut covered, mut faults) = (BTreeSet::from(["eks/cluster-upgrade-skew".to_owned()]), Vec::new());
    for (code, severity, scenario, mend) in [versions(), templates(), placement()].concat() {
        let (code, twin) = (format!("eks/{code}"), edited(&scenario, mend));
        for (scenario, expected) in [(&scenario, vec![(code.clone(), severity)]), (&twin, Vec::new())] {
            let found = Vec::from_iter(found(scenario).into_iter().map(|it| (it.code, it.severity)));
            faults.extend((found != expected).then(|| format!("{code}: {scenario} gives {found:?}")));
        }
        covered.insert(code);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let listed = RULES.iter().flat_map(|(_, rules)| *rules);
    assert_eq!(Vec::from_iter(listed.map(|rule| rule.code).filter(|code| !covered.contains(*code))), [""; 0]);
}

#[test]
fn a_cluster_may_get_three_minor_versions_ahead_of_a_group() {
    let found = |from: &str, to: &str| {
        let [state, planned] = [from, to].map(|version| Value::from(json!({"name": "shop", "version": version})));
        let plan = CLUSTER.plan_saved(&Stored { state, private: Default::default() }, &planned);
        (COMPANIONS.evaluate_cluster)(&plan, &[&json!({"node_group_name": "web", "version": "1.29"}).into()])
    };
    assert_eq!([found("1.31", "1.32"), found("1.33", "1.33")].concat(), []);
    let [skew] = &found("1.32", "1.33")[..] else { panic!("expected one finding") };
    assert!(skew.code == "eks/cluster-upgrade-skew" && skew.problem.ends_with("It has web at 1.29."), "{skew:?}");
}

//! Each rule fires on one input, keeps quiet on its near twin, and waits on unknown values.

mod cases;

use std::collections::BTreeSet;

use poolwright_model::table::rows;
use poolwright_model::testing::rule_cases::{codes, values};
use poolwright_model::{ConfigBounds, Json, LiveContext, Stored, Value, catalogue};
use serde_json::json;

use crate::NODE_GROUP;
use crate::family::CLUSTER;

/// What a saved plan cannot tell: which of these arguments somebody wrote.
const ONLY_AS_WRITTEN: [&str; 4] = ["name-and-prefix", "tags-all", "template-id-and-name", "unavailable-one-of"];

fn base() -> Json {
    json!({
        "cluster_name": "shop", "node_role_arn": "arn:aws:iam::111122223333:role/node", "subnet_ids": ["subnet-0a"],
        "scaling_config.min_size": 1, "scaling_config.desired_size": 2, "scaling_config.max_size": 3,
    })
}

/// A valid group, with these dotted paths laid over it.
pub(crate) fn group(layers: &[&Json]) -> Value {
    values(NODE_GROUP.args, &[&[&base()], layers].concat()).unwrap()
}

fn found(config: &Json) -> Vec<String> {
    NODE_GROUP.evaluate_create(&group(&[config]), Some(&Value::Null)).into_iter().map(|it| it.code).collect()
}

#[test]
fn every_rule_has_its_case() {
    let (mut covered, mut faults) = (BTreeSet::new(), Vec::new());
    for case in cases::all() {
        let mut own = case.faults(&NODE_GROUP, &CLUSTER, &base());
        if ONLY_AS_WRITTEN.contains(&case.code) {
            let saved = group(&[&case.config]);
            let outcome = NODE_GROUP.evaluate_saved(&Value::Null, ConfigBounds { most: &saved, least: &saved }, None);
            assert!(outcome.findings.is_empty() && outcome.undecided.is_empty(), "{outcome:?}");
            own.retain(|fault| !fault.ends_with("other arguments") && !fault.ends_with("in silence"));
        }
        faults.extend(own);
        covered.insert(case.code);
    }
    assert_eq!(faults, [""; 0]);
    assert_eq!(covered, codes(&NODE_GROUP));
}

#[test]
fn the_rows_limit_their_values() {
    let taints = |effects: &[&str]| Json::from_iter(effects.iter().map(|it| json!({"key": "a", "effect": it})));
    let cases = [
        ("size-range", "scaling_config.min_size", json!(-1), json!(0)),
        ("ami-enum", "ami_type", json!("AL2023_X86_64_STANDARD"), json!("AL2023_x86_64_STANDARD")),
        ("ami-enum", "capacity_type", json!("spot"), json!("SPOT")),
        ("taint-effect", "taint", taints(&["NoSchedule"]), taints(&["NO_SCHEDULE"])),
        ("duplicate-taint", "taint", taints(&["NO_EXECUTE"; 2]), taints(&["NO_EXECUTE", "NO_SCHEDULE"])),
        ("unavailable-range", "update_config.max_unavailable", json!(101), json!(100)),
        ("unavailable-range", "update_config.max_unavailable_percentage", json!(0), json!(1)),
    ];
    for (code, argument, broken, twin) in cases {
        assert_eq!(found(&json!({argument: broken})), [format!("eks/{code}")], "{argument}");
        assert_eq!(found(&json!({argument: twin})), [""; 0], "{argument}");
    }
    let empty =
        |max| json!({"scaling_config.min_size": 0, "scaling_config.desired_size": 0, "scaling_config.max_size": max});
    assert_eq!([0, 1].map(|max| found(&empty(max))), [vec!["eks/size-range"], vec![]]);
}

#[test]
fn a_block_with_neither_of_its_two_choices_is_refused() {
    assert_eq!(found(&json!({"update_config.update_strategy": "MINIMAL"})), ["eks/unavailable-one-of"]);
    assert_eq!(found(&json!({"launch_template.version": "1"})), ["eks/template-id-and-name"]);
}

#[test]
fn new_bounds_may_exclude_a_count_that_is_not_edited() {
    let prior = Stored { state: group(&[&json!({"node_group_name": "web"})]), private: Default::default() };
    let codes = |config: Json| {
        let plan = NODE_GROUP.plan(&prior, &group(&[&config]), LiveContext { live: Some(json!({})), cluster: None });
        Vec::from_iter(plan.findings.into_iter().map(|it| it.code))
    };
    assert_eq!(codes(json!({"scaling_config.min_size": 3})), [""; 0]);
    assert_eq!(codes(json!({"scaling_config.max_size": 1})), [""; 0]);
    assert_eq!(codes(json!({"scaling_config.min_size": 4})), ["eks/min-above-max"]);
    assert_eq!(codes(json!({"scaling_config.desired_size": 4})), ["eks/desired-above-max"]);
    // The first plan of a replacement has the live count under `ignore_changes`.
    assert_eq!(codes(json!({"scaling_config.min_size": 3, "node_group_name": "other"})), [""; 0]);
}

#[test]
fn a_template_that_is_not_known_yet_still_excludes_a_disk_size() {
    let mut config = group(&[&json!({"disk_size": 50})]);
    config.set("launch_template", Value::from_iter([Value::object(["id", "version"].map(|it| (it, Value::Unknown)))]));
    assert_eq!(Vec::from_iter(NODE_GROUP.validate(&config).into_iter().map(|it| it.code)), ["eks/template-disk-size"]);
}

#[test]
fn what_people_commonly_write_passes() {
    let labels = ["node.kubernetes.io/lifecycle", "topology.kubernetes.io/zone", "karpenter.sh/controller", "role"];
    let config = json!({
        "node_group_name_prefix": "web_2-",
        "labels": Json::from_iter(labels.map(|key| (key, "a"))),
        "taint": [{"key": "nvidia.com/gpu", "value": "", "effect": "NO_SCHEDULE"}],
        "instance_types": ["m7i-flex.large", "c7i.metal-24xl", "u-6tb1.112xlarge", "p6-b200.48xlarge", "z99g.large"],
        "ami_type": "BOTTLEROCKET_x86_64", "version": "1.33", "release_version": "1.40.0-807acc8b",
        "tags": {"k8s.io/cluster-autoscaler/enabled": "", "é".repeat(128): "é".repeat(256)},
    });
    assert_eq!(found(&config), [""; 0]);
}

#[test]
fn rules_name_only_arguments_that_exist() {
    let rows = BTreeSet::from_iter(rows(NODE_GROUP.args).into_iter().map(|it| it.argument));
    for entry in catalogue([&NODE_GROUP]) {
        let mut arguments = entry.arguments.iter().map(|it| it.trim_start_matches("aws_eks_node_group."));
        assert!(arguments.all(|it| rows.contains(it)), "{entry:?}");
    }
}

//! For each rule, a configuration that breaks it and the one change that mends it.

use poolwright_model::Json;
use poolwright_model::testing::rule_cases::{Case, case};
use serde_json::json;

/// A case that differs from its twin in one argument.
fn of(code: &'static str, argument: &str, broken: impl Into<Json>, twin: impl Into<Json>) -> Case {
    case(code, json!({argument: broken.into()}), json!({argument: twin.into()}))
}

fn letters(count: usize) -> String {
    "a".repeat(count)
}

pub(super) fn all() -> Vec<Case> {
    [group(), machine(), metadata()].into_iter().flatten().collect()
}

fn group() -> Vec<Case> {
    let pair = |code, block: &str, one: &str, other: &str| {
        case(code, json!({one: 1, other: 1}), json!({other: null})).under(block)
    };
    let repair = |stem: &str| {
        let [count, percentage] = ["count", "percentage"].map(|unit| format!("{stem}_{unit}"));
        pair("repair-count-or-percentage", "node_repair_config", &count, &percentage)
    };
    vec![
        of("min-above-desired", "scaling_config.min_size", 3, 2),
        of("desired-above-max", "scaling_config.max_size", 1, 2),
        of("min-above-max", "scaling_config.min_size", 4, 3).after(json!({})),
        of("size-quota", "scaling_config.max_size", 451, 450),
        of("name-format", "node_group_name", letters(64), letters(63)),
        of("name-format", "node_group_name", "web.1", "web_1"),
        of("name-format", "node_group_name_prefix", "-web", "web-"),
        of("name-prefix-length", "node_group_name_prefix", letters(38), letters(37)),
        case(
            "name-and-prefix",
            json!({"node_group_name": "web", "node_group_name_prefix": "web-"}),
            json!({"node_group_name": "web-20260101000000000000000001"}),
        ),
        of("no-subnets", "subnet_ids", json!([]), json!(["subnet-0a"])),
        pair("unavailable-one-of", "update_config", "max_unavailable", "max_unavailable_percentage"),
        repair("max_parallel_nodes_repaired"),
        repair("max_unhealthy_node_threshold"),
    ]
}

fn machine() -> Vec<Case> {
    let template = || json!({"id": "lt-1", "version": "1"});
    let types = |count| Vec::from_iter((0..count).map(|generation| format!("m{generation}.large")));
    let beside = |code, argument: &str, value: Json| {
        case(code, json!({argument: value, "launch_template": template()}), json!({"launch_template": null}))
    };
    let needing = |code, argument: &str, value: &str| {
        case(code, json!({argument: value}), json!({"launch_template": template()}))
    };
    let arm = || json!({"ami_type": "AL2023_ARM_64_STANDARD"});
    vec![
        case("ami-architecture", json!({"instance_types": ["m7g.large"]}), arm()),
        case("ami-architecture", json!({"instance_types": ["m7g.large"]}), json!({"launch_template": template()})),
        case("ami-architecture", arm(), json!({"instance_types": ["t4g.medium"]})),
        case(
            "ami-architecture",
            json!({"ami_type": "BOTTLEROCKET_ARM_64", "instance_types": ["m7g.large", "g5.xlarge"]}),
            json!({"instance_types": ["m7g.large", "g5g.xlarge"]}),
        ),
        case("ami-architecture", json!({"node_group_name": "web", "instance_types": ["m7g.large"]}), arm())
            .after(json!({"node_group_name": "web", "instance_types": ["m5.large"], "ami_type": "AL2_x86_64"})),
        case(
            "release-mismatch",
            json!({"version": "1.33", "release_version": "1.32.9-20260801"}),
            json!({"version": "1.32"}),
        ),
        of("instance-type-count", "instance_types", types(21), types(20)),
        of("instance-type-unknown", "instance_types", ["m5.larg"], ["m5.large"]),
        of("instance-type-unknown", "instance_types", ["M5.large"], ["m55.large"]),
        beside("template-disk-size", "disk_size", json!(50)),
        beside("template-remote-access", "remote_access", json!({"ec2_ssh_key": "ops"})),
        needing("custom-ami-needs-template", "ami_type", "CUSTOM"),
        needing("capacity-block-template", "capacity_type", "CAPACITY_BLOCK"),
        case("template-id-and-name", json!({"id": "lt-1", "name": "web", "version": "1"}), json!({"name": null}))
            .under("launch_template"),
    ]
}

fn metadata() -> Vec<Case> {
    let key = |code, map, broken: &str, twin: &str| of(code, map, json!({broken: "a"}), json!({twin: "a"}));
    let value = |code, map, broken: &str, twin: &str| of(code, map, json!({"a": broken}), json!({"a": twin}));
    let taint = |key: &str, value: &str| json!({"key": key, "value": value, "effect": "NO_SCHEDULE"});
    let taints = |count| Vec::from_iter((0..count).map(|number| taint(&format!("t{number}"), "a")));
    let tags = |count| Json::from_iter((0..count).map(|number| (format!("t{number}"), "a")));
    let prefixed = |length: usize| format!("example.com/{}", letters(length - "example.com/".len()));
    vec![
        key("label-kubelet", "labels", "node-role.kubernetes.io/web", "node.kubernetes.io/web"),
        key("label-kubelet", "labels", "topology.kubernetes.io/rack", "topology.kubernetes.io/zone"),
        key("label-kubelet", "labels", "team.k8s.io/a", "team.x-k8s.io/a"),
        case(
            "label-kubelet",
            json!({"labels": {"node-role.kubernetes.io/web": "a"}}),
            json!({"launch_template": {"id": "lt-1", "version": "1"}}),
        ),
        value("label-empty-value", "labels", "", "true"),
        value("label-syntax", "labels", "a b", "a_b"),
        key("label-syntax", "labels", "a/b/c", "a.b/c"),
        value("label-length", "labels", &letters(64), &letters(63)),
        key("label-length", "labels", &letters(64), &prefixed(64)),
        key("label-prefix-length", "labels", &prefixed(64), &prefixed(63)),
        key("label-reserved", "labels", "eks.amazonaws.com/role", "vpc.amazonaws.com/role"),
        key("label-reserved-update", "labels", "kubernetes.io/role", "k8s.io/held")
            .after(json!({"labels": {"k8s.io/held": "a"}})),
        of("taint-syntax", "taint", [taint("a=b", "")], [taint("a", "")]),
        of("taint-syntax", "taint", [taint("a", "b:c")], [taint("a", "b.c")]),
        of("taint-length", "taint", [taint(&prefixed(64), "a")], [taint(&prefixed(63), "a")]),
        of("taint-length", "taint", [taint("a", &letters(64))], [taint("a", &letters(63))]),
        of("taint-count", "taint", taints(51), taints(50)),
        of("tag-limits", "tags_all", tags(51), tags(50)),
        key("tag-limits", "tags", &letters(129), &letters(128)),
        key("tag-limits", "tags", "", "a"),
        value("tag-limits", "tags_all", &letters(257), &letters(256)),
        key("tag-reserved", "tags", "AWS:team", "aws-team"),
        of("tags-all", "tags_all", json!({"a": "b"}), Json::Null),
    ]
}

use poolwright_model::{Action, Json, LiveContext, Stored, Value};
use serde_json::json;

use super::{Id, NODE_TAINT};
use crate::nodes::NODES;

fn config(node: &str, taints: &[[&str; 3]]) -> Value {
    let taints = taints.iter().map(|[key, value, effect]| json!({"key": key, "value": value, "effect": effect}));
    json!({"metadata": [{"name": node}], "taint": Json::from_iter(taints)}).into()
}

fn codes(config: &Value) -> Vec<String> {
    let planned = NODE_TAINT.plan(&Stored::default(), config, LiveContext::default());
    NODE_TAINT.validate(config).into_iter().chain(planned.findings).map(|finding| finding.code).collect()
}

#[test]
fn each_rule_fires_on_its_input_and_not_on_a_twin_or_an_unknown() {
    let good = ["example.com/a", "b", "NoSchedule"];
    let cases = [
        ("kube/node-name", "metadata.name", config("Node_1", &[good]), config("node-1.a", &[good])),
        ("kube/node-name", "metadata.name", config("", &[good]), config("n", &[good])),
        ("kube/invalid-key", "taint.key", config("n", &[["a/b/c", "", "NoExecute"]]), config("n", &[good])),
        ("kube/invalid-value", "taint.value", config("n", &[["a", "b c", "NoExecute"]]), config("n", &[good])),
        ("kube/invalid-effect", "taint.effect", config("n", &[["a", "", "NO_SCHEDULE"]]), config("n", &[good])),
        (
            "kube/blank-taint",
            "taint.key",
            config("n", &[["", "", "NoSchedule"]]),
            config("n", &[["a", "", "NoSchedule"]]),
        ),
        (
            "kube/duplicate-taint",
            "taint.effect",
            config("n", &[["a", "1", "NoSchedule"], ["a", "2", "NoSchedule"]]),
            config("n", &[["a", "1", "NoSchedule"], ["a", "1", "NoExecute"]]),
        ),
        (
            "kube/condition-taint",
            "taint.key",
            config("n", &[["node.kubernetes.io/unschedulable", "", "NoSchedule"]]),
            config("n", &[["node.kubernetes.io/out-of-service", "", "NoSchedule"]]),
        ),
    ];
    for (code, argument, mut broken, twin) in cases {
        assert_eq!(codes(&broken), [code]);
        assert_eq!(codes(&twin), [""; 0], "{code}");
        *broken.at_mut(argument).unwrap() = Value::Unknown;
        assert_eq!(codes(&broken), [""; 0], "{code}");
    }
}

#[test]
fn a_label_cannot_smuggle_in_a_selector() {
    let findings = |value: Value| {
        let metadata = Value::object([("labels", Value::object([("team", value)]))]);
        NODES.validate(&Value::object([("metadata", Value::List(vec![metadata]))])).len()
    };
    assert_eq!([findings("a,pool!=b".into()), findings("a".into()), findings(Value::Unknown)], [1, 0, 0]);
}

#[test]
fn an_id_reads_back_and_a_wrong_one_says_why() {
    let id: Id = "n1, example.com/a=b:NoSchedule,c:NoExecute".parse().unwrap();
    assert_eq!(id.to_string(), "n1,example.com/a=b:NoSchedule,c=:NoExecute");
    for (id, why) in [("n1", "there is no taint"), ("../n1,a:NoSchedule", "DNS name"), ("n1,a=b", "it has no effect")] {
        assert!(id.parse::<Id>().unwrap_err().detail.contains(why), "{id}");
    }
}

#[test]
fn upstreams_state_plans_nothing_even_with_no_refresh() {
    let state = json!({
        "id": "n,a=:NoSchedule,b=1:NoExecute", "field_manager": "Terraform", "force": null, "metadata": [{"name": "n"}],
        "taint": [
            {"key": "b", "value": "1", "effect": "NoExecute"},
            {"key": "node.kubernetes.io/unschedulable", "value": "", "effect": "NoSchedule"},
            {"key": "a", "value": "", "effect": "NoSchedule"},
        ],
    });
    let prior = Stored { state: NODE_TAINT.upgrade(0, state).unwrap(), ..Stored::default() };
    let mut config = config("n", &[["a", "", "NoSchedule"], ["b", "1", "NoExecute"]]);
    *config.at_mut("taint.value").unwrap() = Value::Null;
    assert_eq!(NODE_TAINT.plan(&prior, &config, LiveContext::default()).action(), Action::Keep);
}

//! The arguments and rules of `kubernetes_node_taint`.

use poolwright_model::{
    Arg, Form, Json, Limit, Lit, Requirement, Rule, RuleSet, Severity, Spec, Stage, Table, Taint, Type, Update,
};

use super::id::{Id, is_node_name};

/// The resource `kubernetes_node_taint`.
pub const NODE_TAINT: Spec = Spec {
    rules: &[RuleSet { under: "metadata", rules: &[NODE_NAME] }, RuleSet { under: "taint", rules: &[BLANK, MANAGED] }],
    example: r#"resource "kubernetes_node_taint" "maintenance" {
  provider = kube

  metadata {
    name = "node-1"
  }

  taint {
    key    = "maintenance"
    effect = "NoSchedule"
  }

  taint {
    key    = "maintenance"
    value  = "disk"
    effect = "NoExecute"
  }
}
"#,
    import_ids: &["NODE,KEY=VALUE:EFFECT,..."],
    migrate: Some(drop_others_taints),
    ..Spec::new("kube", "kubernetes_node_taint", 0, ARGUMENTS, "Puts taints on one node, and leaves its others alone.")
};

#[rustfmt::skip]
const ARGUMENTS: Table = &[
    Arg::new("metadata", Type::Block(METADATA), "metadata", Update::Replace, "Names the node.").required(),
    Arg::new("taint", Type::Blocks(TAINT), "taints", Update::InPlace,
        "A taint to put on the node. One key may appear with several effects.")
        .required().keyed_by(&["key", "effect"]),
    Arg::local("force", Type::Bool,
        "Takes over a taint that someone else has set with the same key and effect but another value. No other taint \
         is touched."),
    Arg::local("field_manager", Type::Text, "The name under which the node records our writes.")
        .defaulted(Lit::Text("Terraform"))
        .must(Requirement::new(Limit::Pattern(r"[^\x00-\x1f]{1,128}", "at most 128 printable characters")).timeless()),
    Arg::output("id", Type::Text, "@id", "The node's name, then each taint that this resource owns.")
        .follows(&["metadata", "taint"]),
];

#[rustfmt::skip]
const METADATA: Table = &[
    Arg::new("name", Type::Text, "name", Update::Replace, "The node's name.").required(),
];

#[rustfmt::skip]
const TAINT: Table = &[
    Arg::new("key", Type::Form(&KEY), "key", Update::InPlace, "The key that a toleration must match.").required(),
    Arg::new("value", Type::Form(&VALUE), "value", Update::InPlace, "The value that a toleration may have to match.")
        .defaulted(Lit::Text("")),
    Arg::new("effect", Type::Text, "effect", Update::InPlace,
        "What happens to pods that do not tolerate it. `NoExecute` evicts them at once, past any disruption budget.")
        .required().must(Requirement::new(Limit::OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"])).timeless()),
];

const KEY: Form = Form {
    check: |key| Taint::check_key(key).map_err(|error| error.to_string()),
    ..Form::any("a taint key", &["gpu", "example.com/team"])
};

const VALUE: Form = Form {
    check: |value| Taint::check_value(value).map_err(|error| error.to_string()),
    ..Form::any("a taint value", &["yes", "batch"])
};

const NODE_NAME: Rule = Rule {
    code: "kube/node-name",
    severity: Severity::Error,
    stage: Stage::Validate,
    arguments: &["name"],
    reason: "A node's name is a DNS name: lower-case letters, digits, `-` and `.`.",
    cure: "Give the name as `kubectl get nodes` shows it.",
    source: "kubernetes.io/docs/concepts/architecture/nodes",
    check: |subject| (!is_node_name(subject.planned.get("name").as_str()?)).then(String::new),
};

const BLANK: Rule = Rule {
    code: "kube/blank-taint",
    severity: Severity::Error,
    stage: Stage::Validate,
    arguments: &["key", "effect"],
    reason: "A taint needs a key and an effect.",
    cure: "Fill both in, or leave the block out.",
    source: "Observed on Kubernetes 1.34: the API server answers 422.",
    check: |subject| {
        ["key", "effect"].iter().any(|name| subject.planned.get(name).as_str() == Some("")).then(String::new)
    },
};

const MANAGED: Rule = Rule {
    code: "kube/condition-taint",
    severity: Severity::Warning,
    stage: Stage::Plan,
    arguments: &["key", "effect"],
    reason: "Kubernetes derives this taint from the node's state, and removes one set by hand within seconds.",
    cure: "Use a key of your own, or cordon the node.",
    source: "Observed on Kubernetes 1.34 for node.kubernetes.io/unschedulable; the node lifecycle controller \
             treats the others alike.",
    check: |subject| {
        let condition = subject.planned.get("key").as_str()?.strip_prefix("node.kubernetes.io/")?;
        let is_managed = match condition {
            "not-ready" | "unreachable" => subject.planned.get("effect").as_str()? != "PreferNoSchedule",
            "unschedulable" | "memory-pressure" | "disk-pressure" | "pid-pressure" | "network-unavailable" => {
                subject.planned.get("effect").as_str()? == "NoSchedule"
            }
            _ => false,
        };
        is_managed.then(String::new)
    },
};

/// Upstream reads every taint of the node into its state. Only the id says which are the resource's.
fn drop_others_taints(_version: i64, state: &mut Json) {
    let id = state["id"].as_str().and_then(|id| id.parse::<Id>().ok());
    if let (Some(id), Some(taints)) = (id, state.get_mut("taint").and_then(Json::as_array_mut)) {
        taints.retain(|stored| {
            id.taints.iter().any(|own| stored["key"] == own.key && stored["effect"] == own.effect.as_str())
        });
    }
}

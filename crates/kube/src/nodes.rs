//! `data.kubernetes_nodes`.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::digest;
use poolwright_model::{
    Arg, Codec, Diagnostic, Job, Json, Lookup, Rule, RuleSet, Severity, Spec, Stage, Table, Taint, Type, Update, Value,
    document,
};
use serde::Deserialize;
use serde_json::json;

use crate::connection::{Connection, within_job};

pub(crate) const NODES: Spec = Spec {
    rules: &[RuleSet { under: "metadata", rules: &[VALID_LABELS] }],
    example: r#"data "kubernetes_nodes" "gpu" {
  provider = kube

  metadata {
    labels = { accelerator = "nvidia" }
  }
}
"#,
    ..Spec::new("kube", "kubernetes_nodes", 0, ARGUMENTS, "Lists a cluster's nodes, or those with certain labels.")
};

#[rustfmt::skip]
const ARGUMENTS: Table = &[
    Arg::local("metadata", Type::Block(METADATA_ROWS), "Narrows the list."),
    Arg::output("id", Type::Text, "@id", "A digest of the names of the nodes."),
    Arg::output("nodes", Type::Objects(NODE), "items", "The nodes, in the order of their names."),
];

#[rustfmt::skip]
const METADATA_ROWS: Table = &[
    Arg::new("labels", Type::TEXT_MAP, "", Update::AsParent, "The labels that a node must have, all of them.")
        .required(),
];

#[rustfmt::skip]
const NODE: Table = &[
    Arg::output("metadata", Type::Block(METADATA), "metadata", "What identifies the node."),
    Arg::output("spec", Type::Block(SPEC), "spec", "What has been set on the node."),
    Arg::output("status", Type::Block(STATUS), "status", "What the node reports."),
];

#[rustfmt::skip]
const METADATA: Table = &[
    Arg::output("name", Type::Text, "name", "The node's name."),
    Arg::output("labels", Type::TEXT_MAP, "labels", "All of its labels."),
    Arg::output("annotations", Type::TEXT_MAP, "annotations", "All of its annotations."),
    Arg::output("generation", Type::Int, "generation", "Counts the changes to its desired state."),
    Arg::output("resource_version", Type::Text, "resourceVersion", "Changes with every write to it."),
    Arg::output("uid", Type::Text, "uid", "Tells it from an earlier node of the same name."),
];

#[rustfmt::skip]
const SPEC: Table = &[
    Arg::output("pod_cidr", Type::Text, "podCIDR", "The first range from which its pods get addresses."),
    Arg::output("pod_cidrs", Type::TEXTS, "podCIDRs", "Each such range."),
    Arg::output("provider_id", Type::Text, "providerID", "The cloud's name for the machine."),
    Arg::output("unschedulable", Type::Bool, "unschedulable", "Whether it is cordoned."),
    Arg::output("taints", Type::Objects(TAINT), "taints", "All of its taints."),
];

#[rustfmt::skip]
const TAINT: Table = &[
    Arg::output("key", Type::Text, "key", "The taint's key."),
    Arg::output("value", Type::Text, "value", "Its value, or empty."),
    Arg::output("effect", Type::Text, "effect", "Its effect."),
];

#[rustfmt::skip]
const STATUS: Table = &[
    Arg::output("addresses", Type::Objects(ADDRESS), "addresses", "Where it can be reached."),
    Arg::output("allocatable", Type::TEXT_MAP, "allocatable", "The amount of each resource that pods may request."),
    Arg::output("capacity", Type::TEXT_MAP, "capacity", "The amount of each resource that the machine has."),
    Arg::output("conditions", Type::Objects(CONDITION), "conditions", "Its health."),
    Arg::output("node_info", Type::Block(NODE_INFO), "nodeInfo", "Its machine and software."),
];

#[rustfmt::skip]
const ADDRESS: Table = &[
    Arg::output("type", Type::Text, "type", "Such as `InternalIP` or `Hostname`."),
    Arg::output("address", Type::Text, "address", "The address or name."),
];

#[rustfmt::skip]
const CONDITION: Table = &[
    Arg::output("type", Type::Text, "type", "Such as `Ready`."),
    Arg::output("status", Type::Text, "status", "`True`, `False` or `Unknown`."),
    Arg::output("reason", Type::Text, "reason", "Why, in one word."),
    Arg::output("message", Type::Text, "message", "Why, for people."),
    Arg::output("last_heartbeat_time", Type::Text, "lastHeartbeatTime", "When it was last reported.").codec(GO_TIME),
    Arg::output("last_transition_time", Type::Text, "lastTransitionTime", "When it last changed.").codec(GO_TIME),
];

#[rustfmt::skip]
const NODE_INFO: Table = &[
    Arg::output("architecture", Type::Text, "architecture", "Such as `amd64`."),
    Arg::output("boot_id", Type::Text, "bootID", "Changes when the machine restarts."),
    Arg::output("container_runtime_version", Type::Text, "containerRuntimeVersion", "The runtime and its version."),
    Arg::output("kernel_version", Type::Text, "kernelVersion", "The kernel's version."),
    Arg::output("kube_proxy_version", Type::Text, "kubeProxyVersion", "Empty on current versions of Kubernetes."),
    Arg::output("kubelet_version", Type::Text, "kubeletVersion", "The kubelet's version."),
    Arg::output("machine_id", Type::Text, "machineID", "The operating system's id for the machine."),
    Arg::output("operating_system", Type::Text, "operatingSystem", "`linux` or `windows`."),
    Arg::output("os_image", Type::Text, "osImage", "The operating system's name and release."),
    Arg::output("system_uuid", Type::Text, "systemUUID", "The hardware's id for the machine."),
];

/// Upstream spells a time as Go prints it: `2030-01-01 00:00:00 +0000 UTC`.
const GO_TIME: Codec = Codec::Custom {
    read: |time| time.as_str().unwrap_or("0001-01-01T00:00:00Z").replace('T', " ").replace('Z', " +0000 UTC").into(),
    write: |time, field| *field = time.as_str().map(|time| time.replace(" +0000 UTC", "Z").replace(' ', "T")).into(),
};

const VALID_LABELS: Rule = Rule {
    code: "kube/invalid-label",
    severity: Severity::Error,
    stage: Stage::Validate,
    arguments: &["labels"],
    reason: "No node can have such a label.",
    cure: "Give one key and one value for each label; this is not a selector expression.",
    source: "kubernetes.io/docs/concepts/overview/working-with-objects/labels",
    check: |subject| {
        let check = |(key, value): (&str, &Value)| Taint::check_key(key).and(Taint::check_value(value.as_str()?)).err();
        subject.config.get("labels").entries().find_map(check).map(|error| format!("In a label, {error}."))
    },
};

/// A Node without its two largest parts, which no attribute shows.
#[derive(Deserialize)]
#[serde(from = "Json")]
struct TrimmedNode(Json);

impl From<Json> for TrimmedNode {
    fn from(mut node: Json) -> Self {
        document::take(&mut node, "metadata.managedFields");
        document::take(&mut node, "status.images");
        Self(node)
    }
}

pub(crate) struct NodesLookup(pub Arc<Connection>);

#[async_trait]
impl Lookup for NodesLookup {
    fn spec(&self) -> &'static Spec {
        &NODES
    }

    async fn fetch(&self, config: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let label = |(key, value): (&str, &Value)| (key.to_owned(), value.as_str().unwrap_or_default().to_owned());
        let labels: BTreeMap<_, _> = config.at("metadata.labels").entries().map(label).collect();
        let nodes: Vec<TrimmedNode> = within_job(job, "Listing nodes", self.0.cluster()?.nodes_as(&labels)).await?;

        let mut names = digest::Context::new(&digest::SHA256);
        for TrimmedNode(node) in &nodes {
            names.update(node["metadata"]["name"].to_string().as_bytes());
        }
        let id: String = names.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let mut list = json!({"@id": id});
        document::set(&mut list, "items", Json::from_iter(nodes.into_iter().map(|TrimmedNode(node)| node)));
        Ok(list)
    }
}

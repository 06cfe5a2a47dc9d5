//! Karpenter's NodePools, as far as they can make a node for a pod.

use poolwright_model::Taint;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Snapshot;
use super::api::Quantities;
use super::pod::Condition;
use crate::labels::{Labels, Operator, Requirement, Text};
use crate::resources::ResourceIndex;

#[derive(Debug)]
pub(crate) struct NodePool {
    pub name: Text,
    /// The template's requirements, plus one for each of its labels.
    pub requirements: Vec<Requirement>,
    /// The template's `taints`. Its `startupTaints` are temporary, so they are left out.
    pub taints: Vec<Taint>,
    pub node_class_group: Text,
    /// Each limit, less what its nodes have. It is negative once the limit is passed.
    pub left: Vec<(ResourceIndex, i64)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePoolObject {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Text,
    labels: Labels,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Template,
    limits: Quantities,
    /// If set, the NodePool is static: it keeps this many nodes, whatever is pending.
    replicas: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Metadata,
    spec: NodeClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeClaimSpec {
    requirements: Vec<NodeRequirement>,
    taints: Vec<Taint>,
    node_class_ref: NodeClassReference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassReference {
    group: Text,
}

#[derive(Deserialize)]
struct NodeRequirement {
    key: Text,
    operator: NodeOperator,
    #[serde(default)]
    values: Vec<Text>,
}

/// Karpenter has two operators more than Kubernetes.
#[derive(Deserialize)]
enum NodeOperator {
    Gte,
    Lte,
    #[serde(untagged)]
    Other(Operator),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
    resources: Quantities,
}

impl From<NodeRequirement> for Requirement {
    fn from(NodeRequirement { key, operator, values }: NodeRequirement) -> Self {
        let shifted = |step: i64| {
            let numbers = values.iter().filter_map(|value| value.parse::<i64>().ok());
            numbers.map(|number| number.saturating_add(step).to_string().into()).collect()
        };
        match operator {
            NodeOperator::Gte => Self { key, operator: Operator::Gt, values: shifted(-1) },
            NodeOperator::Lte => Self { key, operator: Operator::Lt, values: shifted(1) },
            NodeOperator::Other(operator) => Self { key, operator, values },
        }
    }
}

impl Snapshot {
    /// A custom resource is stored as it was written, and one that cannot be read must not hide the others.
    pub(super) fn add_node_pool(&mut self, object: serde_json::Value) {
        let flaw = match NodePoolObject::deserialize(&object) {
            Err(_) => "has a field that could not be read",
            Ok(it) if it.metadata.deletion_timestamp.is_some() => "is being deleted",
            Ok(it) if it.spec.replicas.is_some() => "is static",
            Ok(it) if !it.status.conditions.iter().any(Condition::says_ready) => "is not Ready",
            Ok(it) => return self.add_active_node_pool(it),
        };
        let name = object["metadata"]["name"].as_str().unwrap_or("one with no name");
        self.uncounted_node_pools.push(format!("{name} ({flaw})"));
    }

    fn add_active_node_pool(&mut self, NodePoolObject { metadata, spec, status }: NodePoolObject) {
        let used = |name| status.resources.get(name).map_or(0, |used| used.0);
        let left =
            spec.limits.iter().map(|(name, limit)| (self.resources.add(name), limit.0.saturating_sub(used(name))));
        let left = left.collect();
        let NodeClaimSpec { requirements, taints, node_class_ref } = spec.template.spec;
        let labels = spec.template.metadata.labels.into_requirements();
        self.node_pools.push(NodePool {
            name: metadata.name,
            requirements: labels.chain(requirements.into_iter().map(Requirement::from)).collect(),
            taints,
            node_class_group: node_class_ref.group,
            left,
        });
    }
}

//! The fields of Kubernetes objects that the sandbox and its tests read. An absent field reads as its zero value.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Taint;

/// Label values by key.
pub type Labels = BTreeMap<String, String>;

/// The reply to listing a collection.
#[derive(Clone, Debug, Deserialize)]
pub struct List<T> {
    /// Only `resource_version` is set: the revision at which the list was read.
    pub metadata: Metadata,
    /// The objects of the collection.
    pub items: Vec<T>,
}

/// An object's `metadata`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Unique among objects of the same kind and namespace.
    pub name: String,
    /// Empty for a cluster-scoped object such as a Node.
    pub namespace: String,
    /// Differs between objects that have had the same name.
    pub uid: String,
    /// The etcd revision of the object's last change.
    pub resource_version: String,
    /// The labels that selectors match.
    pub labels: Labels,
    /// Annotation values by key.
    pub annotations: BTreeMap<String, String>,
    pub(crate) owner_references: Vec<OwnerReference>,
    pub(crate) creation_timestamp: Option<Timestamp>,
    /// When the grace period of a deleted object ends.
    pub deletion_timestamp: Option<Timestamp>,
    pub(crate) deletion_grace_period_seconds: Option<u64>,
}

impl Metadata {
    /// The owner that is the object's controller, if it has one.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Whether the annotation is there, with any value but `false`.
    pub(crate) fn has_flag(&self, key: &str) -> bool {
        self.annotation(key).is_some_and(|value| value != "false")
    }
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    /// Such as `ReplicaSet`.
    pub kind: String,
    /// The owner's name, in the same namespace.
    pub name: String,
    /// The owner's `metadata.uid`.
    pub uid: String,
    pub(crate) controller: bool,
}

/// One entry of a pod's or a Node's `status.conditions`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct StatusCondition {
    pub(crate) r#type: String,
    pub(crate) status: String,
    pub(crate) reason: String,
    pub(crate) message: String,
}

/// A `v1` Pod.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    /// Its name, labels and owners.
    pub metadata: Metadata,
    /// Where it runs, and what it needs.
    pub spec: PodSpec,
    /// What the scheduler and the kubelet report.
    pub status: PodStatus,
}

impl Pod {
    /// The pod's path in the Kubernetes API.
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.metadata.namespace, self.metadata.name)
    }

    /// The status condition of this type, such as `PodScheduled`.
    pub fn condition(&self, kind: &str) -> Option<&StatusCondition> {
        self.status.conditions.iter().find(|condition| condition.r#type == kind)
    }

    /// Whether the pod is Ready and not being deleted.
    pub fn is_ready(&self) -> bool {
        !self.is_terminating() && self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    /// Whether the pod has been deleted and has not gone yet.
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether the pod's phase is `Succeeded` or `Failed`.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether this is a DaemonSet pod or a static pod, which a drain does not move.
    pub fn belongs_to_node(&self) -> bool {
        self.metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet")
            || self.metadata.annotation("kubernetes.io/config.mirror").is_some()
    }

    /// Whether a drain still has to evict the pod.
    pub(crate) fn is_movable(&self) -> bool {
        !(self.belongs_to_node() || self.is_finished() || self.is_terminating())
    }

    /// The reason of the pod's first waiting container, such as `ContainerCreating`.
    pub fn waiting_reason(&self) -> Option<&str> {
        self.status.container_statuses.iter().find_map(|status| Some(status.state.waiting.as_ref()?.reason.as_str()))
    }

    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        self.spec.tolerations.iter().any(|toleration| {
            let pair_matches = match toleration.operator.as_str() {
                "Exists" => toleration.key.is_empty() || toleration.key == taint.key,
                _ => toleration.key == taint.key && toleration.value == taint.value,
            };
            pair_matches && (toleration.effect.is_empty() || toleration.effect == taint.effect)
        })
    }
}

/// A pod's `spec`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    /// Empty until the pod is scheduled.
    pub node_name: String,
    pub(crate) node_selector: Labels,
    pub(crate) affinity: Affinity,
    tolerations: Vec<Toleration>,
    pub(crate) containers: Vec<Container>,
    pub(crate) init_containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Affinity {
    pub node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelector {
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelectorTerm {
    pub match_expressions: Vec<Requirement>,
    pub match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub resources: Resources,
    /// `Always` makes an init container a sidecar.
    pub restart_policy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resources {
    pub requests: BTreeMap<String, String>,
}

/// A pod's `status`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    /// Such as `Pending` or `Running`.
    pub phase: String,
    pub(crate) start_time: Option<Timestamp>,
    conditions: Vec<StatusCondition>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
}

/// A `v1` Node.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Its name, labels and annotations.
    pub metadata: Metadata,
    /// Its cordon and taints.
    pub spec: NodeSpec,
    pub(crate) status: NodeStatus,
}

impl Node {
    /// The Node's path in the Kubernetes API.
    pub fn path(&self) -> String {
        format!("/api/v1/nodes/{}", self.metadata.name)
    }

    pub(crate) fn ready_condition(&self) -> Option<&StatusCondition> {
        self.status.conditions.iter().find(|condition| condition.r#type == "Ready")
    }

    /// Whether the Node's Ready condition is `False` or `Unknown`. A Node with no status does not count as NotReady.
    pub fn is_not_ready(&self) -> bool {
        self.ready_condition().is_some_and(|ready| ready.status != "True")
    }
}

/// A Node's `spec`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    /// Whether the Node is cordoned.
    pub unschedulable: bool,
    /// All taints, whether its pool or another client set them.
    pub taints: Vec<NodeTaint>,
}

/// A taint with all its fields, so that a list of them can be written back unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeTaint {
    /// The key, value and effect.
    #[serde(flatten)]
    pub taint: Taint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time_added: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeStatus {
    pub allocatable: BTreeMap<String, String>,
    conditions: Vec<StatusCondition>,
}

/// A `policy/v1` PodDisruptionBudget.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodDisruptionBudget {
    /// Its name and namespace.
    pub metadata: Metadata,
    /// Its selector and its limit.
    pub spec: PodDisruptionBudgetSpec,
}

impl PodDisruptionBudget {
    /// An empty selector selects every pod of the namespace, and an absent one selects none.
    pub fn selects(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }
}

/// A PodDisruptionBudget's `spec`. At most one of the two limits is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodDisruptionBudgetSpec {
    selector: Option<LabelSelector>,
    /// How many selected pods must stay available.
    pub min_available: Option<IntOrPercent>,
    /// How many selected pods may be unavailable.
    pub max_unavailable: Option<IntOrPercent>,
}

/// A number of pods, or a share of the expected pods.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum IntOrPercent {
    /// An absolute number.
    Int(usize),
    /// Such as `25%`.
    Percent(String),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    fn matches(&self, labels: &Labels) -> bool {
        has_all(labels, &self.match_labels) && self.match_expressions.iter().all(|it| it.accepts(labels.get(&it.key)))
    }
}

pub(crate) fn has_all(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// One expression of a label selector or a node selector.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Requirement {
    pub key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    /// Whether the requirement holds, given the object's `value` for its key.
    pub(crate) fn accepts(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = number(value).zip(number(self.values.first()));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }
}

/// The present moment as Kubernetes writes it, in whole seconds.
pub(crate) fn now() -> String {
    Timestamp::now().strftime("%FT%TZ").to_string()
}

//! Converts API objects to the drain's view of them. Other fields are skipped during parsing.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use poolwright_drain::{Budget, ClusterView, Node, Pod, PodKind, PodState, Replicas, Text, WorkloadId};
use poolwright_forecast::{Controller, Labels, NodeSelector, OwnerReference, PodAnnotations, Selector, Tolerations};
use poolwright_model::Taint;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::Instant;

use crate::{CORDON_MARK, PROGRESS_PREFIX, SCALE_DOWN_DISABLED, SCALE_DOWN_MARK, one_line};

pub(crate) const NODES: &str = "/api/v1/nodes";
/// Kubernetes' default for `terminationGracePeriodSeconds`.
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
/// Grace periods are capped at this, so that adding one to a time cannot overflow.
const LONGEST_GRACE: Duration = Duration::from_hours(24 * 365);

/// One kind of object in a [`ClusterView`].
pub(crate) trait WatchedKind: 'static {
    const PATH: &'static str;
    type Object: DeserializeOwned + Send;
    type Item: PartialEq + Send;

    /// Returns the object's uid and its entry in the view, which is `None` if a drain ignores the object.
    fn read(object: Self::Object) -> (Text, Option<Self::Item>);

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Self::Item>;
}

#[derive(Deserialize)]
#[serde(bound = "Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default, \
             Annotations: DeserializeOwned + Default")]
pub(crate) struct Object<Spec, Status = IgnoredAny, Annotations = IgnoredAny> {
    metadata: Metadata<Annotations>,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<Annotations> {
    uid: Text,
    namespace: Text,
    name: Text,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    labels: Labels,
    annotations: Annotations,
    owner_references: Vec<OwnerReference>,
}

impl<Annotations> Metadata<Annotations> {
    /// The workload of the object's controller. With no controller, the object itself, whose kind is `own_kind`.
    fn workload(&self, own_kind: &str) -> WorkloadId {
        let (kind, name) = match OwnerReference::controlling(&self.owner_references) {
            Some(owner) => owner.top_controller(&self.labels),
            None => (own_kind.into(), &*self.name),
        };
        WorkloadId { namespace: self.namespace.clone(), kind: kind.into(), name: name.into() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

fn condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.r#type == kind)
}

fn is_ready(conditions: &[Condition]) -> bool {
    condition(conditions, "Ready").is_some_and(|ready| ready.status == "True")
}

fn explain(reason: &str, message: &str) -> Text {
    let colon = if reason.is_empty() || message.is_empty() { "" } else { ": " };
    one_line(&format!("{reason}{colon}{message}")).trim_end_matches('.').into()
}

pub(crate) struct Nodes;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeStatus {
    conditions: Vec<Condition>,
}

impl WatchedKind for Nodes {
    const PATH: &'static str = NODES;
    type Object = Object<NodeSpec, NodeStatus, BTreeMap<String, String>>;
    type Item = Node;

    fn read(Object { metadata, spec, status }: Self::Object) -> (Text, Option<Node>) {
        let annotations = &metadata.annotations;
        let progress = annotations.iter().filter_map(|(key, text)| Some((key.strip_prefix(PROGRESS_PREFIX)?, text)));
        let node = Node {
            uid: metadata.uid.clone(),
            name: metadata.name,
            created: metadata.creation_timestamp.unwrap_or_default().as_second(),
            labels: metadata.labels,
            taints: spec.taints,
            ready: is_ready(&status.conditions),
            cordoned: spec.unschedulable,
            cordoned_by_us: annotations.contains_key(CORDON_MARK),
            scale_down_disabled: annotations.get(SCALE_DOWN_DISABLED).is_some_and(|value| value == "true"),
            scale_down_disabled_by_us: annotations.contains_key(SCALE_DOWN_MARK),
            progress: progress.map(|(pool, text)| (pool.to_owned(), text.clone())).collect(),
        };
        (metadata.uid, Some(node))
    }

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Node> {
        &mut view.nodes
    }
}

pub(crate) struct Pods;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    node_name: Option<Text>,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Tolerations,
    restart_policy: Option<String>,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
    message: String,
}

impl PodStatus {
    fn state(&self) -> PodState {
        if is_ready(&self.conditions) {
            return PodState::Ready;
        }
        if let Some(scheduled) = condition(&self.conditions, "PodScheduled").filter(|it| it.reason == "Unschedulable") {
            return PodState::Unschedulable(explain("", &scheduled.message));
        }
        let containers = self.init_container_statuses.iter().chain(&self.container_statuses);
        let waiting = containers.filter_map(|container| container.state.waiting.as_ref());
        let is_ordinary = |waiting: &&Waiting| matches!(&*waiting.reason, "ContainerCreating" | "PodInitializing");
        let (ordinary, failing): (Vec<_>, Vec<_>) = waiting.partition(is_ordinary);
        if let Some(Waiting { reason, message }) = failing.first() {
            return PodState::Failing(explain(reason, message));
        }
        let unmet = self.conditions.iter().find(|it| it.status == "False" && !it.reason.is_empty());
        PodState::Starting(match (ordinary.first(), unmet) {
            (Some(Waiting { reason, message }), _) | (_, Some(Condition { reason, message, .. })) => {
                explain(reason, message)
            }
            _ => explain(&self.phase, ""),
        })
    }
}

impl WatchedKind for Pods {
    const PATH: &'static str = "/api/v1/pods";
    type Object = Object<PodSpec, PodStatus, PodAnnotations>;
    type Item = Pod;

    fn read(Object { metadata, spec, status }: Self::Object) -> (Text, Option<Pod>) {
        let controller = Controller::of(&metadata.owner_references, &metadata.annotations);
        if !controller.is_movable() || matches!(&*status.phase, "Succeeded" | "Failed") {
            return (metadata.uid, None);
        }
        let owner = OwnerReference::controlling(&metadata.owner_references);
        // Workflow engines and CI runners own pods too, but do not recreate them.
        let runs_to_completion = matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure"));
        let kind = match owner.filter(|_| controller != Controller::Job && !runs_to_completion) {
            Some(owner) if &*owner.kind == "StatefulSet" => PodKind::StatefulReplica,
            Some(_) => PodKind::Replica,
            None => {
                let annotation = controller.do_not_disrupt(&metadata.annotations);
                PodKind::OneOff { do_not_disrupt: annotation.filter(|_| status.phase == "Running") }
            }
        };
        let seconds = spec.termination_grace_period_seconds.map(i64::unsigned_abs);
        let selected = spec.node_selector.iter().map(|(key, _)| key).chain(spec.affinity.node_affinity.required.keys());
        let pod = Pod {
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            workload: metadata.workload("Pod"),
            owner_uid: owner.map(|owner| owner.uid.clone()),
            kind,
            state: metadata.deletion_timestamp.map_or_else(|| status.state(), terminating),
            grace: seconds.map_or(DEFAULT_GRACE, Duration::from_secs),
            tolerates_cordon: spec.tolerations.tolerate_cordon(),
            node_label_keys: selected.map(Text::from).collect(),
            node: spec.node_name.filter(|name| !name.is_empty()),
            labels: metadata.labels,
        };
        (metadata.uid, Some(pod))
    }

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Pod> {
        &mut view.pods
    }
}

/// A pod's `deletionTimestamp` is the end of its grace period.
fn terminating(grace_ends: Timestamp) -> PodState {
    let (now, ahead) = (Instant::now().into_std(), grace_ends.duration_since(Timestamp::now()));
    let distance = ahead.unsigned_abs().min(LONGEST_GRACE);
    let grace_ends = if ahead.is_negative() { now.checked_sub(distance) } else { now.checked_add(distance) };
    PodState::Terminating { grace_ends: grace_ends.unwrap_or(now) }
}

pub(crate) struct Budgets;

#[derive(Default, Deserialize)]
pub(crate) struct BudgetSpec {
    selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetStatus {
    disruptions_allowed: u32,
}

impl WatchedKind for Budgets {
    const PATH: &'static str = "/apis/policy/v1/poddisruptionbudgets";
    type Object = Object<BudgetSpec, BudgetStatus>;
    type Item = Budget;

    fn read(Object { metadata, spec, status }: Self::Object) -> (Text, Option<Budget>) {
        let (Metadata { uid, namespace, name, .. }, disruptions_allowed) = (metadata, status.disruptions_allowed);
        (uid, spec.selector.map(|selector| Budget { namespace, name, selector, disruptions_allowed }))
    }

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Budget> {
        view.budgets.get_or_insert_default()
    }
}

pub(crate) struct ReplicaSets;
pub(crate) struct StatefulSets;

#[derive(Default, Deserialize)]
pub(crate) struct SetSpec {
    replicas: Option<u32>,
}

fn replicas(Object { metadata, spec, .. }: Object<SetSpec>, kind: &str) -> (Text, Option<Replicas>) {
    let count = if metadata.deletion_timestamp.is_some() { 0 } else { spec.replicas.unwrap_or(1) };
    let workload = metadata.workload(kind);
    (metadata.uid, Some(Replicas { workload, count }))
}

impl WatchedKind for ReplicaSets {
    const PATH: &'static str = "/apis/apps/v1/replicasets";
    type Object = Object<SetSpec>;
    type Item = Replicas;

    fn read(object: Self::Object) -> (Text, Option<Replicas>) {
        replicas(object, "ReplicaSet")
    }

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Replicas> {
        view.replica_sets.get_or_insert_default()
    }
}

impl WatchedKind for StatefulSets {
    const PATH: &'static str = "/apis/apps/v1/statefulsets";
    type Object = Object<SetSpec>;
    type Item = Replicas;

    fn read(object: Self::Object) -> (Text, Option<Replicas>) {
        replicas(object, "StatefulSet")
    }

    fn items_mut(view: &mut ClusterView) -> &mut BTreeMap<Text, Replicas> {
        view.stateful_sets.get_or_insert_default()
    }
}

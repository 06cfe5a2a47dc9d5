//! A pod as the scheduler sees it, and how that is read from the API's JSON.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::Quantities;
use super::storage::Claim;
use super::{Interner, Snapshot, TextInterner};
use crate::labels::{Labels, NodeSelector, Operator, Requirement, Selector, Text};
use crate::resources::{Amounts, PODS};
use crate::taints::Tolerations;
use crate::{Controller, OwnerReference, PodAnnotations, Quantity};

/// The numbers refer to the snapshot's tables of distinct values.
#[derive(Debug)]
pub(crate) struct Pod {
    pub name: Text,
    pub node_name: usize,
    pub workload: usize,
    pub identity: usize,
    pub template: usize,
    pub claims: Box<[Claim]>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// On a node, but not started. Budgets do not protect it.
    Pending,
    Unready,
    Ready,
    /// Being deleted, but its requests still count on the node.
    Terminating,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Workload {
    pub namespace: Text,
    pub name: Text,
    /// The number of its top controller's kind. A Deployment and a StatefulSet may have one name.
    kind: usize,
    pub controller: Controller,
}

/// What selectors see of a pod.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub namespace: Text,
    pub labels: Labels,
}

/// What a pod asks of a node, whatever else runs there.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeRules {
    pub tolerations: Tolerations,
    /// The node selector's labels and the required affinity. Each must hold.
    pub selectors: Vec<NodeSelector>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Template {
    pub node_rules: usize,
    pub requests: Amounts,
    pub host_ports: Box<[HostPort]>,
    pub affinity: Box<[PodTerm]>,
    pub anti_affinity: Box<[PodTerm]>,
    pub spread: Box<[Spread]>,
    pub priority: i32,
    pub preempts: bool,
    /// The pod's manifest sets `nodeName`, which bypasses the scheduler.
    pub sets_node_name: bool,
    /// The pod uses a custom scheduler, which may ignore any of the default filters.
    pub has_own_scheduler: bool,
    /// A scheduling constraint that is not modelled, worded as a pod's reason.
    pub unmodelled: Option<Text>,
    /// The do-not-disrupt annotation with which the pod asks to be left to finish.
    pub do_not_disrupt: Option<&'static str>,
}

impl Template {
    /// Shares strings and trims vectors, as there may be as many templates as pods.
    fn compact(&mut self, texts: &mut TextInterner) {
        let spread = self.spread.iter_mut().map(|spread| &mut spread.term);
        for PodTerm { pods, topology_key } in self.affinity.iter_mut().chain(&mut self.anti_affinity).chain(spread) {
            pods.namespaces.shrink_to_fit();
            texts.share(pods.namespaces.iter_mut().chain([topology_key]));
            texts.share(pods.selector.iter_mut().flat_map(Selector::texts_mut));
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct HostPort {
    #[serde(rename = "hostPort")]
    pub port: u16,
    protocol: Option<Text>,
    #[serde(rename = "hostIP")]
    address: Option<Text>,
}

impl HostPort {
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let everywhere = |port: &Self| matches!(port.address.as_deref(), None | Some("" | "0.0.0.0"));
        self.port == other.port
            && self.protocol.as_deref().unwrap_or("TCP") == other.protocol.as_deref().unwrap_or("TCP")
            && (everywhere(self) || everywhere(other) || self.address == other.address)
    }
}

/// Picks pods by namespace and label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodQuery {
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
    /// `None` picks no pod.
    pub selector: Option<Selector>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodTerm {
    pub pods: PodQuery,
    pub topology_key: Text,
}

/// A topology spread constraint with `DoNotSchedule`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spread {
    pub term: PodTerm,
    pub max_skew: u32,
    pub min_domains: u32,
    pub honours_affinity: bool,
    pub honours_taints: bool,
}

#[derive(Deserialize)]
pub(super) struct PodObject {
    metadata: PodMetadata,
    #[serde(default)]
    pub spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodMetadata {
    namespace: Text,
    name: Text,
    labels: Labels,
    annotations: PodAnnotations,
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<IgnoredAny>,
    managed_fields: Vec<FieldManager>,
}

/// An entry of `managedFields`. Binding records no manager, so if one owns `nodeName`, the manifest set it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FieldManager {
    #[serde(rename = "fieldsV1")]
    fields: ManagedFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    #[serde(rename = "f:spec")]
    spec: ManagedSpec,
}

#[derive(Default, Deserialize)]
struct ManagedSpec {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub node_name: Text,
    node_selector: Labels,
    pub affinity: Affinity,
    tolerations: Tolerations,
    topology_spread_constraints: Vec<SpreadConstraint>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Resources,
    overhead: Quantities,
    volumes: Vec<PodVolume>,
    priority: i32,
    preemption_policy: Option<String>,
    scheduler_name: Option<String>,
    resource_claims: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity {
    pub node_affinity: Required<Option<NodeSelector>>,
    pod_affinity: Required<Vec<AffinityTerm>>,
    pod_anti_affinity: Required<Vec<AffinityTerm>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Required<T: Default> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AffinityTerm {
    label_selector: Option<Selector>,
    namespaces: Vec<Text>,
    namespace_selector: Option<Selector>,
    topology_key: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpreadConstraint {
    label_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    topology_key: Text,
    max_skew: u32,
    min_domains: u32,
    when_unsatisfiable: String,
    node_affinity_policy: String,
    node_taints_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Resources,
    ports: Vec<HostPort>,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    /// The API server has already copied a lone limit here.
    requests: Quantities,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodVolume {
    persistent_volume_claim: Option<ClaimReference>,
    ephemeral: Option<IgnoredAny>,
    #[serde(alias = "gcePersistentDisk", alias = "awsElasticBlockStore", alias = "iscsi", alias = "rbd")]
    azure_disk: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimReference {
    claim_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
pub(super) struct Condition {
    r#type: String,
    status: String,
}

impl Condition {
    pub(super) fn says_ready(&self) -> bool {
        self.r#type == "Ready" && self.status == "True"
    }
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

impl PodMetadata {
    fn workload(&self, kinds: &mut Interner<String>) -> Workload {
        let controller = Controller::of(&self.owner_references, &self.annotations);
        let owner = OwnerReference::controlling(&self.owner_references).filter(|_| controller != Controller::Kubelet);
        let top = owner.map(|owner| owner.top_controller(&self.labels));
        let (kind, name) = top.map_or_else(|| (String::new(), self.name.clone()), |(kind, name)| (kind, name.into()));
        Workload { namespace: self.namespace.clone(), name, kind: kinds.add(kind), controller }
    }
}

impl PodSpec {
    fn own_scheduler(&self) -> Option<&str> {
        // GKE sets its own scheduler on every pod under one autoscaling profile. That scheduler only scores nodes
        // differently, so it counts as the default.
        const DEFAULT: [&str; 2] = ["default-scheduler", "gke.io/optimize-utilization-scheduler"];
        self.scheduler_name.as_deref().filter(|name| !DEFAULT.contains(name))
    }

    fn unmodelled(&self) -> Option<Text> {
        if let Some(scheduler) = self.own_scheduler() {
            Some(format!("is placed by the scheduler {scheduler}").into())
        } else if !self.resource_claims.is_empty() {
            Some("needs devices from a resource claim".into())
        } else if self.volumes.iter().any(|volume| volume.ephemeral.is_some()) {
            Some("needs a new ephemeral volume to be provisioned".into())
        } else if self.volumes.iter().any(|volume| volume.azure_disk.is_some()) {
            Some("mounts a disk without a volume claim".into())
        } else {
            None
        }
    }

    fn host_ports(&self) -> Box<[HostPort]> {
        let running = self.containers.iter().chain(self.init_containers.iter().filter(|init| init.is_sidecar()));
        running.flat_map(|container| &container.ports).filter(|port| port.port != 0).cloned().collect()
    }
}

impl AffinityTerm {
    /// The API server has already merged `matchLabelKeys` into the selector.
    fn resolve(mut self, own: &PodMetadata) -> PodTerm {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(own.namespace.clone());
        }
        let Self { label_selector: selector, namespaces, namespace_selector, topology_key } = self;
        PodTerm { pods: PodQuery { namespaces, namespace_selector, selector }, topology_key }
    }
}

impl SpreadConstraint {
    fn resolve(mut self, own: &PodMetadata) -> Spread {
        // Before Kubernetes 1.34 it is the scheduler, not the API server, that merges these.
        for key in self.match_label_keys {
            if let (Some(selector), Some(value)) = (&mut self.label_selector, own.labels.get(&key)) {
                let requirement = Requirement { key, operator: Operator::In, values: vec![value.into()] };
                if !selector.0.contains(&requirement) {
                    selector.0.push(requirement);
                }
            }
        }
        // The scheduler counts no pod for an empty selector.
        let selector = self.label_selector.filter(|selector| !selector.0.is_empty());
        let pods = PodQuery { namespaces: vec![own.namespace.clone()], namespace_selector: None, selector };
        Spread {
            term: PodTerm { pods, topology_key: self.topology_key },
            max_skew: self.max_skew,
            min_domains: self.min_domains,
            honours_affinity: self.node_affinity_policy != "Ignore",
            honours_taints: self.node_taints_policy == "Honor",
        }
    }
}

impl PodObject {
    /// Gives a pod made from a DaemonSet's template that DaemonSet's namespace, and the DaemonSet as its owner.
    pub(super) fn of_daemon_set(mut self, namespace: Text, name: Text) -> Self {
        let owner = OwnerReference { kind: "DaemonSet".into(), name, controller: true, ..OwnerReference::default() };
        (self.metadata.namespace, self.metadata.owner_references) = (namespace, vec![owner]);
        self
    }

    /// `None` for a pod that holds no room on any node.
    fn state(&self) -> Option<State> {
        let ready = || self.status.conditions.iter().any(Condition::says_ready);
        match &*self.status.phase {
            _ if self.spec.node_name.is_empty() => None,
            "Succeeded" | "Failed" => None,
            _ if self.metadata.deletion_timestamp.is_some() => Some(State::Terminating),
            _ if ready() => Some(State::Ready),
            "Pending" => Some(State::Pending),
            _ => Some(State::Unready),
        }
    }
}

impl Snapshot {
    /// The pod's effective requests: the larger of the sum of its containers and sidecars, and of any init container
    /// plus the sidecars that start before it.
    fn requests(&mut self, spec: &PodSpec) -> Amounts {
        let (mut total, mut peak) = (Amounts::default(), Amounts::default());
        for init in &spec.init_containers {
            let mut needed = self.amounts(&init.resources.requests);
            needed.add(&total);
            if init.is_sidecar() { total = needed } else { peak.raise_to(&needed) }
        }
        for container in &spec.containers {
            total.add(&self.amounts(&container.resources.requests));
        }
        total.raise_to(&peak);
        for (name, quantity) in &spec.resources.requests {
            total.set(self.resources.add(name), quantity.0);
        }
        total.add(&self.amounts(&spec.overhead));
        total.set(PODS, Quantity::whole(1).0);
        total
    }

    pub(super) fn add_pod(&mut self, pod: PodObject) {
        if let Some(state) = pod.state() {
            let pod = self.read_pod(pod, state);
            self.pods.push(pod);
        }
    }

    pub(super) fn read_pod(&mut self, pod: PodObject, state: State) -> Pod {
        let PodObject { metadata, spec, .. } = pod;
        let workload = metadata.workload(&mut self.kinds);
        let (requests, host_ports, unmodelled) = (self.requests(&spec), spec.host_ports(), spec.unmodelled());
        let has_own_scheduler = spec.own_scheduler().is_some();

        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = spec.affinity;
        let node_affinity = node_affinity.required.filter(|_| workload.controller != Controller::DaemonSet);
        let by_label = spec.node_selector.into_requirements().map(|label| NodeSelector::any_of([label]));
        let node_rules =
            NodeRules { tolerations: spec.tolerations, selectors: by_label.chain(node_affinity).collect() };

        let terms = |terms: Vec<AffinityTerm>| terms.into_iter().map(|term| term.resolve(&metadata)).collect();
        let hard = spec.topology_spread_constraints.into_iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule");
        let template = Template {
            node_rules: self.node_rules.add(node_rules),
            requests,
            host_ports,
            affinity: terms(pod_affinity.required),
            anti_affinity: terms(pod_anti_affinity.required),
            spread: hard.map(|constraint| constraint.resolve(&metadata)).collect(),
            priority: spec.priority,
            preempts: spec.preemption_policy.as_deref() != Some("Never"),
            sets_node_name: metadata.managed_fields.iter().any(|manager| manager.fields.spec.node_name.is_some()),
            has_own_scheduler,
            unmodelled,
            do_not_disrupt: workload.controller.do_not_disrupt(&metadata.annotations),
        };

        let claims = spec.volumes.into_iter().filter_map(|volume| Some(volume.persistent_volume_claim?.claim_name));
        let claims = claims.map(|claim| self.storage.claim(&metadata.namespace, &claim)).collect();
        let workload = self.workloads.add_with(workload, |it| self.texts.share([&mut it.namespace]));
        let identity = Identity { namespace: self.workloads[workload].namespace.clone(), labels: metadata.labels };
        let names = [&metadata.name, &self.workloads[workload].name];
        Pod {
            node_name: self.node_names.add(spec.node_name),
            workload,
            identity: self.identities.add_with(identity, |it| self.texts.share_labels(&mut it.labels, &names)),
            template: self.templates.add_with(template, |it| it.compact(&mut self.texts)),
            name: metadata.name,
            claims,
            state,
        }
    }
}

//! What the forecast needs to know of a cluster, kept small: pods that are alike share one [`Template`].

mod api;
mod daemon_set;
mod node_pool;
mod pod;
mod storage;
mod texts;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use poolwright_model::{Taint, TaintEffect};
use serde::de::DeserializeOwned;

pub(crate) use self::api::{Budget, IntOrPercent};
pub(crate) use self::node_pool::NodePool;
pub(crate) use self::pod::{HostPort, Identity, NodeRules, Pod, PodQuery, PodTerm, Spread, State, Template};
use self::storage::{Storage, Volume};
use self::texts::TextInterner;
use crate::index::Indexes;
use crate::labels::{Labels, NodeSelector, Text, UnknownLabels};
use crate::resources::{Amounts, CPU, Capacity, MEMORY, ResourceNames};
use crate::{Controller, DrainMode, NodeUpdate, Quantity};

/// A list to read from the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The cluster's Nodes.
    Nodes,
    /// The Pods of all namespaces.
    Pods,
    /// PodDisruptionBudgets.
    Budgets,
    /// PersistentVolumeClaims.
    Claims,
    /// PersistentVolumes.
    Volumes,
    /// CSINodes, which hold each node's limits on attached volumes.
    VolumeLimits,
    /// Namespaces, whose labels pod affinity may select.
    Namespaces,
    /// DaemonSets, for their node affinity and the pods that they would put on a new node.
    DaemonSets,
    /// Karpenter's NodePools. Most clusters have no such resource.
    NodePools,
}

impl Kind {
    /// Every list that a forecast uses.
    pub const ALL: [Self; 9] = [
        Self::Nodes,
        Self::Pods,
        Self::Budgets,
        Self::Claims,
        Self::Volumes,
        Self::VolumeLimits,
        Self::Namespaces,
        Self::DaemonSets,
        Self::NodePools,
    ];

    /// The list's path on the API server, over all namespaces.
    pub fn path(self) -> &'static str {
        match self {
            Self::Nodes => "/api/v1/nodes",
            Self::Pods => "/api/v1/pods",
            Self::Budgets => "/apis/policy/v1/poddisruptionbudgets",
            Self::Claims => "/api/v1/persistentvolumeclaims",
            Self::Volumes => "/api/v1/persistentvolumes",
            Self::VolumeLimits => "/apis/storage.k8s.io/v1/csinodes",
            Self::Namespaces => "/api/v1/namespaces",
            Self::DaemonSets => "/apis/apps/v1/daemonsets",
            Self::NodePools => "/apis/karpenter.sh/v1/nodepools",
        }
    }

    /// The resource's name in an RBAC rule.
    pub fn resource(self) -> &'static str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// Whether a forecast is impossible without this list. Without another, it says what it could not assess.
    pub fn is_required(self) -> bool {
        matches!(self, Self::Nodes | Self::Pods)
    }
}

/// A reply that could not be parsed as a page of the list.
#[derive(Debug, thiserror::Error)]
#[error("the reply is not a list of {}: {source}", kind.resource())]
pub struct PageError {
    kind: Kind,
    source: serde_json::Error,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub name: Text,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub cordoned_by_us: bool,
    /// Only on a node that does not exist yet.
    pub unknown_labels: Option<Arc<UnknownLabels>>,
    pub allocatable: Amounts,
    pub capacity: Capacity,
    /// The name of the node whose CSINode limits apply: this node, or a new node's reference node.
    pub volume_limits_from: Text,
}

impl Node {
    /// What Kubernetes puts on a cordoned node.
    pub(crate) fn cordon_taint() -> Taint {
        Taint { key: "node.kubernetes.io/unschedulable".into(), value: String::new(), effect: TaintEffect::NoSchedule }
    }

    pub(crate) fn cordoned_copy(&self) -> Self {
        let taints = self.taints.iter().cloned().chain([Self::cordon_taint()]).collect();
        Self { cordoned: true, taints, ..self.clone() }
    }

    pub(crate) fn uncordon(&mut self) {
        self.cordoned = false;
        self.taints.retain(|taint| !taint.same_identity(&Self::cordon_taint()));
    }

    /// The share of its scarcer resource that is free, in thousandths. The scheduler prefers the emptiest node.
    pub(crate) fn emptiness(&self, free: &Amounts) -> u64 {
        let share = |resource| free.get(resource) / (self.allocatable.get(resource) / 1000).max(1);
        share(CPU).min(share(MEMORY)).max(0).unsigned_abs()
    }

    pub(crate) fn has_unknown_label(&self, key: &str) -> bool {
        self.unknown_labels.as_ref().is_some_and(|unknown| unknown.contains(key))
    }

    pub(crate) fn apply(&mut self, edit: &NodeUpdate) {
        self.taints.retain(|old| !edit.remove_taints.iter().chain(&edit.add_taints).any(|it| it.same_identity(old)));
        self.taints.extend(edit.add_taints.iter().cloned());
        self.labels.retain(|key| !edit.remove_labels.iter().any(|removed| removed == key));
        edit.set_labels.iter().for_each(|(key, value)| self.labels.set(key, value));
    }
}

/// Keeps one copy of each value, numbered in order of arrival.
#[derive(Debug)]
pub(crate) struct Interner<T> {
    pub items: Vec<Arc<T>>,
    numbers: HashMap<Arc<T>, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub(crate) fn add(&mut self, item: T) -> usize {
        self.add_with(item, |_| {})
    }

    /// `compact` is called on an item that is new, and must leave it equal.
    fn add_with(&mut self, mut item: T, compact: impl FnOnce(&mut T)) -> usize {
        if let Some(number) = self.numbers.get(&item) {
            return *number;
        }
        compact(&mut item);
        let item = Arc::new(item);
        self.numbers.insert(Arc::clone(&item), self.items.len());
        self.items.push(item);
        self.items.len() - 1
    }
}

impl<T> std::ops::Index<usize> for Interner<T> {
    type Output = T;

    fn index(&self, number: usize) -> &T {
        &self.items[number]
    }
}

/// A cluster at one moment. Fill it with [`Snapshot::add_page`], the lists in any order.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub(crate) nodes: Vec<Node>,
    /// The pods that are bound to a node and have not finished.
    pub(crate) pods: Vec<Pod>,
    pub(crate) budgets: Vec<Budget>,
    storage: Storage,
    pub(crate) volume_limits: HashMap<Text, Amounts>,
    pub(crate) namespaces: HashMap<Text, Labels>,
    /// A DaemonSet's node affinity, which its pods do not show: theirs is replaced by their node's name.
    pub(crate) daemon_affinity: HashMap<(Text, Text), NodeSelector>,
    /// For each DaemonSet that selects no live node, the pod that it would put on a new one.
    pub(crate) idle_daemons: Vec<Pod>,
    /// The NodePools that can create nodes for pending pods.
    pub(crate) node_pools: Vec<NodePool>,
    /// The other NodePools, each with the reason why it does not count: "spare (is static)".
    pub(crate) uncounted_node_pools: Vec<String>,

    pub(crate) resources: ResourceNames,
    pub(crate) node_names: Interner<Text>,
    pub(crate) workloads: Interner<pod::Workload>,
    pub(crate) identities: Interner<Identity>,
    pub(crate) node_rules: Interner<NodeRules>,
    pub(crate) templates: Interner<Template>,
    kinds: Interner<String>,
    /// The `providerID` of any one node.
    provider_id: Option<String>,
    kubelet_versions: BTreeSet<String>,
    texts: TextInterner,
    complete: HashSet<Kind>,
    pub(crate) indexes: Indexes,
}

impl Snapshot {
    /// Takes one page of a list, as the API server's JSON, and returns the `continue` token if there are more.
    pub fn add_page(&mut self, kind: Kind, page: &[u8]) -> Result<Option<String>, PageError> {
        self.indexes = Indexes::default();
        let next = match kind {
            Kind::Nodes => self.add_each(page, Self::add_node),
            Kind::Pods => self.add_each(page, Self::add_pod),
            Kind::Budgets => self.add_each(page, Self::add_budget),
            Kind::Claims => self.add_each(page, Self::add_claim),
            Kind::Volumes => self.add_each(page, Self::add_volume),
            Kind::VolumeLimits => self.add_each(page, Self::add_volume_limits),
            Kind::Namespaces => self.add_each(page, Self::add_namespace),
            Kind::DaemonSets => self.add_each(page, Self::add_daemon_set),
            Kind::NodePools => self.add_each(page, Self::add_node_pool),
        };
        let next = next.map_err(|source| PageError { kind, source })?;
        if next.is_none() {
            self.complete.insert(kind);
        }
        if next.is_none() && kind == Kind::Pods {
            // Free the lookup tables. Only a few idle DaemonSets' pods can follow, and duplicates do no harm.
            (self.identities.numbers, self.templates.numbers) = Default::default();
        }
        Ok(next)
    }

    /// Drops what was read of a list, to start it again after its `continue` token has expired.
    pub fn forget(&mut self, kind: Kind) {
        self.indexes = Indexes::default();
        self.complete.remove(&kind);
        match kind {
            Kind::Nodes => self.nodes.clear(),
            Kind::Pods => self.pods.clear(),
            Kind::Budgets => self.budgets.clear(),
            Kind::Claims => self.storage.forget_claims(),
            Kind::Volumes => self.storage.forget_volumes(),
            Kind::VolumeLimits => self.volume_limits.clear(),
            Kind::Namespaces => self.namespaces.clear(),
            Kind::NodePools => {
                self.node_pools.clear();
                self.uncounted_node_pools.clear();
            }
            Kind::DaemonSets => {
                self.daemon_affinity.clear();
                self.idle_daemons.clear();
            }
        }
    }

    /// Records that the cluster has no such resource, which is as good as an empty list.
    pub fn add_none(&mut self, kind: Kind) {
        self.forget(kind);
        self.complete.insert(kind);
    }

    /// Whether the list was read to its last page.
    pub fn has(&self, kind: Kind) -> bool {
        self.complete.contains(&kind)
    }

    /// Whether a Node of this name was listed.
    pub fn has_node(&self, name: &str) -> bool {
        self.node_position(name).is_some()
    }

    /// The names of all Nodes, in the order of the list.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| &*node.name)
    }

    /// The `providerID` of one of the nodes, which names the cloud account that they are in.
    pub fn provider_id(&self) -> Option<&str> {
        self.provider_id.as_deref()
    }

    /// The distinct kubelet versions of the nodes, such as `1.33.5`.
    pub fn kubelet_versions(&self) -> impl Iterator<Item = &str> {
        self.kubelet_versions.iter().map(|version| version.trim_start_matches('v'))
    }

    /// Each node's name and labels.
    pub fn node_labels(&self) -> impl Iterator<Item = (&str, &Labels)> {
        self.nodes.iter().map(|node| (&*node.name, &node.labels))
    }

    /// The value of a label on each node that has it.
    pub fn node_label_values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(move |node| node.labels.get(key))
    }

    /// The volume behind each of a pod's claims, or `None` where it was not read.
    pub(crate) fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = Option<&'a Volume>> {
        pod.claims.iter().map(|claim| self.storage.volume_of(*claim))
    }

    /// The node affinity of each of the pod's volumes.
    pub(crate) fn volume_affinity_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a NodeSelector> {
        self.volumes_of(pod).flatten().flat_map(|volume| volume.affinity.iter())
    }

    /// A pod's requests, with the volumes that must be attached to its node.
    pub(crate) fn requests_of(&self, pod: &Pod) -> Cow<'_, Amounts> {
        let mut requests = Cow::Borrowed(&self.templates[pod.template].requests);
        for driver in self.volumes_of(pod).flatten().filter_map(|volume| volume.attachments) {
            let attached = requests.get(driver);
            requests.to_mut().set(driver, attached + Quantity::whole(1).0);
        }
        requests
    }

    /// What a node has free while it is empty.
    pub(crate) fn room_of(&self, node: &Node) -> Amounts {
        let mut room = self.resources.nothing();
        let limits = self.volume_limits.get(&node.volume_limits_from).into_iter().flat_map(Amounts::iter);
        node.allocatable.iter().chain(limits).for_each(|(resource, amount)| room.set(resource, amount));
        room
    }

    /// The pod's node selectors, with its DaemonSet's affinity if it has one.
    pub(crate) fn selectors_of(&self, pod: &Pod) -> impl Iterator<Item = &NodeSelector> {
        let pod::Workload { namespace, name, controller, .. } = &self.workloads[pod.workload];
        let daemon_set = (*controller == Controller::DaemonSet).then(|| (namespace.clone(), name.clone()));
        let affinity = daemon_set.and_then(|key| self.daemon_affinity.get(&key));
        self.node_rules[self.templates[pod.template].node_rules].selectors.iter().chain(affinity)
    }

    /// Whether the pod is a DaemonSet pod or a static pod, and so is no loss when its node is deleted.
    pub(crate) fn is_part_of_node(&self, pod: &Pod) -> bool {
        !self.workloads[pod.workload].controller.is_movable()
    }

    /// The annotation for which this drain leaves the pod to finish, if it does.
    pub(crate) fn awaited_by(&self, pod: &Pod, drain: DrainMode) -> Option<&'static str> {
        let is_awaited = drain == DrainMode::HonoursAnnotations && pod.state != State::Pending;
        self.templates[pod.template].do_not_disrupt.filter(|_| is_awaited)
    }

    fn add_each<T: DeserializeOwned>(
        &mut self,
        page: &[u8],
        add: impl Fn(&mut Self, T),
    ) -> serde_json::Result<Option<String>> {
        let page: api::Page<T> = serde_json::from_slice(page)?;
        page.items.into_iter().flatten().for_each(|item| add(self, item));
        Ok(page.metadata.next.filter(|token| !token.is_empty()))
    }
}

//! The fields that are read from each kind of object but pods and DaemonSets. The parser skips all others.

use std::collections::BTreeMap;

use poolwright_model::Taint;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Node, Snapshot};
use crate::Quantity;
use crate::labels::{Labels, NodeSelector, Operator, REGION, Requirement, Selector, Text, ZONE};
use crate::resources::{Amounts, Capacity};

pub(super) type Quantities = BTreeMap<String, Quantity>;

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct Page<T> {
    #[serde(default)]
    pub metadata: PageMetadata,
    /// `items` may be null but not absent, so that an error's body never reads as an empty list.
    #[serde(deserialize_with = "Option::deserialize")]
    pub items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
pub(super) struct PageMetadata {
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Object<Spec: Default, Status: Default = Unread> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Unread {}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub namespace: Text,
    pub name: Text,
    pub labels: Labels,
    annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "poolwright/cordoned")]
    cordoned_by_us: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeStatus {
    allocatable: Quantities,
    capacity: Capacity,
    #[serde(rename = "nodeInfo")]
    info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: Option<String>,
}

pub(crate) type Budget = Object<BudgetSpec, BudgetStatus>;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BudgetSpec {
    pub selector: Option<Selector>,
    pub min_available: Option<IntOrPercent>,
    pub max_unavailable: Option<IntOrPercent>,
    pub unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetStatus {
    pub expected_pods: u32,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum IntOrPercent {
    Int(u32),
    Percent(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClaimSpec {
    volume_name: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeSpec {
    node_affinity: VolumeAffinity,
    csi: Option<CsiVolume>,
    // The volume types from before CSI, which those drivers now attach.
    azure_disk: Option<Unread>,
    gce_persistent_disk: Option<Unread>,
}

#[derive(Default, Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Deserialize)]
struct CsiVolume {
    driver: String,
}

#[derive(Default, Deserialize)]
pub(super) struct CsiNodeSpec {
    drivers: Option<Vec<CsiDriver>>,
}

#[derive(Deserialize)]
struct CsiDriver {
    name: String,
    #[serde(default)]
    allocatable: VolumeCount,
}

#[derive(Default, Deserialize)]
struct VolumeCount {
    count: Option<u32>,
}

/// The node affinity implied by an older volume's zone and region labels. A node without those labels passes.
fn affinity_from_labels(labels: &Labels) -> impl Iterator<Item = NodeSelector> {
    [(ZONE, "failure-domain.beta.kubernetes.io/zone"), (REGION, "failure-domain.beta.kubernetes.io/region")]
        .into_iter()
        .filter_map(|(key, older)| {
            let values = labels.get(key).or(labels.get(older))?.split("__").map(Text::from).collect();
            Some(NodeSelector::any_of([
                Requirement { key: key.into(), operator: Operator::In, values },
                Requirement { key: key.into(), operator: Operator::DoesNotExist, values: Vec::new() },
            ]))
        })
}

impl Snapshot {
    pub(super) fn amounts(&mut self, quantities: &Quantities) -> Amounts {
        let mut amounts = Amounts::default();
        for (name, quantity) in quantities {
            amounts.set(self.resources.add(name), quantity.0);
        }
        amounts
    }

    pub(super) fn add_node(&mut self, node: Object<NodeSpec, NodeStatus>) {
        let allocatable = self.amounts(&node.status.allocatable);
        self.kubelet_versions.extend(node.status.info.kubelet_version);
        let Metadata { name, mut labels, annotations, .. } = node.metadata;
        self.texts.share_labels(&mut labels, &[&name]);
        let NodeSpec { taints, unschedulable: cordoned, provider_id } = node.spec;
        self.provider_id = self.provider_id.take().or(provider_id);
        let (cordoned_by_us, volume_limits_from) = (annotations.cordoned_by_us.is_some(), name.clone());
        self.nodes.push(Node {
            name,
            labels,
            taints,
            cordoned,
            cordoned_by_us,
            unknown_labels: None,
            allocatable,
            capacity: node.status.capacity,
            volume_limits_from,
        });
    }

    pub(super) fn add_budget(&mut self, mut budget: Budget) {
        budget.metadata.labels = Labels::default();
        self.texts.share(budget.spec.selector.iter_mut().flat_map(Selector::texts_mut));
        self.budgets.push(budget);
    }

    pub(super) fn add_claim(&mut self, claim: Object<ClaimSpec>) {
        if let Some(volume) = claim.spec.volume_name {
            self.storage.bind(&claim.metadata.namespace, &claim.metadata.name, &volume);
        }
    }

    pub(super) fn add_volume(&mut self, Object { metadata, spec, .. }: Object<VolumeSpec>) {
        let driver = (spec.csi.as_ref().map(|csi| &*csi.driver))
            .or(spec.azure_disk.map(|_| "disk.csi.azure.com"))
            .or(spec.gce_persistent_disk.map(|_| "pd.csi.storage.gke.io"));
        let attachments = driver.map(|driver| self.resources.add_attachments(driver));
        let affinity = spec.node_affinity.required.into_iter().chain(affinity_from_labels(&metadata.labels)).collect();
        self.storage.add_volume(&metadata.name, affinity, attachments);
    }

    pub(super) fn add_volume_limits(&mut self, node: Object<CsiNodeSpec>) {
        let mut limits = Amounts::default();
        for driver in node.spec.drivers.into_iter().flatten() {
            if let Some(count) = driver.allocatable.count {
                // Add a thousandth, so that a limit of 0 is not read as "no limit".
                limits.set(self.resources.add_attachments(&driver.name), Quantity::whole(count).0 + 1);
            }
        }
        self.volume_limits.insert(node.metadata.name, limits);
    }

    pub(super) fn add_namespace(&mut self, namespace: Object<Unread>) {
        self.namespaces.insert(namespace.metadata.name, namespace.metadata.labels);
    }
}

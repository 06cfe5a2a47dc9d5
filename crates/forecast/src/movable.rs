//! Which pods a drain moves. The forecast and the drain share this code, so that they cannot disagree.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Labels;

/// An entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's API group and version, such as `apps/v1`.
    pub api_version: String,
    /// The owner's kind, such as `ReplicaSet`.
    pub kind: Arc<str>,
    /// The owner's name, in the namespace of the owned object.
    pub name: Arc<str>,
    /// The owner's `metadata.uid`.
    pub uid: Arc<str>,
    /// Whether this owner is the managing controller. At most one is.
    pub controller: bool,
}

/// The annotations of a pod that matter to a drain.
#[derive(Debug, Default, Deserialize)]
pub struct PodAnnotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
    safe_to_evict: Option<String>,
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<String>,
}

/// The kind of controller that owns a pod, which decides what happens once the pod is gone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Controller {
    /// A bare pod, which nothing recreates.
    None,
    /// A ReplicaSet, StatefulSet or ReplicationController, which replaces a pod that goes.
    Replacing,
    /// A Job, which starts the pod again if its `backoffLimit` allows.
    Job,
    /// A DaemonSet of any API group, such as OpenKruise's.
    DaemonSet,
    /// The pod is the mirror of a static pod, which the kubelet runs from a file.
    Kubelet,
    /// An operator's resource of this kind.
    Other(Arc<str>),
}

impl OwnerReference {
    /// The owner that has `controller: true`.
    pub fn controlling(owners: &[Self]) -> Option<&Self> {
        owners.iter().find(|owner| owner.controller)
    }

    /// The kind and name of the top-level controller, such as a ReplicaSet's Deployment, inferred from this reference
    /// and the pod's labels. A custom resource's kind includes its API group.
    pub fn top_controller(&self, labels: &Labels) -> (String, &str) {
        let parents = [("Deployment", "pod-template-hash"), ("Rollout.argoproj.io", "rollouts-pod-template-hash")];
        let parent = parents.into_iter().filter(|_| &*self.kind == "ReplicaSet").find_map(|(kind, label)| {
            Some((kind.to_owned(), self.name.strip_suffix(labels.get(label)?)?.strip_suffix('-')?))
        });
        parent.unwrap_or_else(|| match self.api_version.split_once('/') {
            None | Some(("apps" | "batch", _)) => (self.kind.to_string(), &self.name),
            Some((group, _)) => (format!("{}.{group}", self.kind), &self.name),
        })
    }
}

impl Controller {
    /// Classifies a pod by its metadata.
    pub fn of(owners: &[OwnerReference], annotations: &PodAnnotations) -> Self {
        if annotations.mirror.is_some() {
            return Self::Kubelet;
        }
        let Some(owner) = OwnerReference::controlling(owners) else { return Self::None };
        match (&*owner.api_version, &*owner.kind) {
            ("apps/v1", "ReplicaSet" | "StatefulSet") | ("v1", "ReplicationController") => Self::Replacing,
            ("batch/v1", "Job") => Self::Job,
            (_, "DaemonSet") => Self::DaemonSet,
            ("v1", "Node") => Self::Kubelet,
            _ => Self::Other(owner.kind.clone()),
        }
    }

    /// False for DaemonSet pods and static pods, which a drain leaves to go with their node.
    pub fn is_movable(&self) -> bool {
        !matches!(self, Self::DaemonSet | Self::Kubelet)
    }

    /// The annotation with which a Job's pod or a bare pod asks to be left to finish. A service's pod never finishes,
    /// so on it these annotations only concern the autoscaler.
    pub fn do_not_disrupt(&self, annotations: &PodAnnotations) -> Option<&'static str> {
        match (self, annotations.safe_to_evict.as_deref(), annotations.do_not_disrupt.as_deref()) {
            (Self::None | Self::Job, Some("false"), _) => Some("cluster-autoscaler.kubernetes.io/safe-to-evict=false"),
            (Self::None | Self::Job, _, Some("true")) => Some("karpenter.sh/do-not-disrupt=true"),
            _ => None,
        }
    }
}

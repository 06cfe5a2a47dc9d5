//! Which pods a drain moves. The forecast and the drain both ask here, so that they cannot disagree.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Labels;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: Arc<str>,
    pub name: Arc<str>,
    pub uid: Arc<str>,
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

/// What happens to a pod's work once the pod is gone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Controller {
    None,
    /// A ReplicaSet, StatefulSet or ReplicationController, which replaces a pod that goes.
    Replacing,
    /// It starts the work again, if its `backoffLimit` allows.
    Job,
    /// Of any API group, such as OpenKruise's.
    DaemonSet,
    /// The pod mirrors one that the kubelet runs from a file.
    Kubelet,
    /// An operator's resource of this kind.
    Other(Arc<str>),
}

impl OwnerReference {
    pub fn controlling(owners: &[Self]) -> Option<&Self> {
        owners.iter().find(|owner| owner.controller)
    }

    /// The kind and name of the top controller, as far as an object that has this owner and these labels shows them.
    /// A kind that is not one of Kubernetes' own comes with its API group.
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

    /// False for pods that serve their node, and so are no loss when it goes.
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

//! Tolerations: which taints keep a pod off a node, and which evict it.

use poolwright_model::{Taint, TaintEffect};
use serde::Deserialize;

use crate::snapshot::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Toleration {
    key: Box<str>,
    operator: Box<str>,
    value: Box<str>,
    effect: Box<str>,
    toleration_seconds: Option<i64>,
}

impl Toleration {
    fn matches(&self, taint: &Taint) -> bool {
        let numbers = || Some((taint.value.parse::<i64>().ok()?, self.value.parse::<i64>().ok()?));
        (self.effect.is_empty() || *self.effect == *taint.effect.as_str())
            && (self.key.is_empty() || *self.key == taint.key)
            && match &*self.operator {
                "Exists" => true,
                "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
                "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
                _ => *self.value == taint.value,
            }
    }
}

/// A pod's `spec.tolerations`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Tolerations(Vec<Toleration>);

/// Whether this is a well-known startup taint, which an agent removes once it has set a new node up.
pub fn is_startup_taint(taint: &Taint) -> bool {
    let declared_as_such =
        ["startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"];
    taint.key.ends_with("/agent-not-ready")
        || taint.key == "cni.istio.io/not-ready"
        || declared_as_such.iter().any(|prefix| taint.key.starts_with(prefix))
}

impl Tolerations {
    /// Whether the scheduler may put the pod on a cordoned node.
    pub fn tolerate_cordon(&self) -> bool {
        self.tolerate(&Node::cordon_taint())
    }

    /// Whether any toleration matches the taint, for however long.
    pub(crate) fn tolerate(&self, taint: &Taint) -> bool {
        self.0.iter().any(|toleration| toleration.matches(taint))
    }

    /// The key and the value that a taint must have for each toleration to match it, where it asks for one.
    pub(crate) fn keys_and_values(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        self.0.iter().map(|Toleration { key, operator, value, .. }| {
            let takes_one_value = !matches!(&**operator, "Exists" | "Gt" | "Lt");
            ((!key.is_empty()).then_some(&**key), takes_one_value.then_some(&**value))
        })
    }

    /// The first taint for which the scheduler rejects the node. Scheduling ignores `tolerationSeconds`.
    pub(crate) fn barred_by<'t>(&self, taints: &'t [Taint]) -> Option<&'t Taint> {
        taints.iter().find(|taint| taint.effect != TaintEffect::PreferNoSchedule && !self.tolerate(taint))
    }

    /// The taint that evicts the pod soonest, and after how many seconds.
    pub(crate) fn evicted_by<'t>(&self, taints: &'t [Taint]) -> Option<(&'t Taint, i64)> {
        // For each taint the first matching toleration counts, not the shortest or the longest.
        let delay = |taint| match self.0.iter().find(|toleration| toleration.matches(taint)) {
            Some(toleration) => toleration.toleration_seconds.map(|seconds| seconds.max(0)),
            None => Some(0),
        };
        let evicting = taints.iter().filter(|taint| taint.effect == TaintEffect::NoExecute);
        evicting.filter_map(|taint| Some((taint, delay(taint)?))).min_by_key(|(_, seconds)| *seconds)
    }
}

//! The resource types that the providers describe, which is all that this crate knows of any cloud.

use poolwright_model::{RuleEntry, Spec, Taint, Value, catalogue};
use poolwright_pool::Family;

use super::codes::{CODES, Code};

/// The resource types to check. A plan's resources of other types are skipped.
#[derive(Default)]
pub struct ResourceTypes {
    /// Every type that one of our providers serves.
    pub served: Vec<&'static Spec>,
    /// For each cloud, how its cluster type and its pool type belong together.
    pub families: Vec<&'static Family>,
    /// The type that taints a single node. With `None`, such taints are not forecast.
    pub node_taint: Option<&'static NodeTaintType>,
}

/// How to read the values of the resource type that taints a single node.
pub struct NodeTaintType {
    /// As a configuration names it.
    pub type_name: &'static str,
    /// The taints in planned or prior values, without those that are unknown until apply.
    pub taints_in: fn(&Value) -> Vec<Taint>,
    /// Whether planned values have an unknown taint that may be `NoSchedule` or `NoExecute`.
    pub has_unknown_hard_taint: fn(&Value) -> bool,
}

/// What is known of one resource type.
#[derive(Clone, Copy)]
pub(crate) struct KnownType {
    pub spec: &'static Spec,
    /// `None` unless it is a cluster or a pool.
    pub family: Option<&'static Family>,
    pub node_taint: Option<&'static NodeTaintType>,
    pub is_served: bool,
}

impl ResourceTypes {
    /// The providers' rules, then the findings that only `check` and `forecast` give.
    pub fn rules(&self) -> Vec<RuleEntry> {
        let mut rules = catalogue(self.served.iter().copied());
        rules.extend(CODES.iter().map(Code::entry));
        rules
    }

    pub(crate) fn find(&self, type_name: &str) -> Option<KnownType> {
        let member = |it: &Family| [it.cluster.spec, it.pool.spec].into_iter().find(|it| it.type_name == type_name);
        let served = self.served.iter().copied().find(|spec| spec.type_name == type_name);
        let family = self.families.iter().copied().find(|family| member(family).is_some());
        let node_taint = self.node_taint.filter(|it| it.type_name == type_name);
        Some(KnownType { spec: served.or_else(|| member(family?))?, family, node_taint, is_served: served.is_some() })
    }

    /// Whether some cloud's pools refer to resources of this type, as an EKS node group does to a launch template.
    pub(crate) fn is_companion(&self, type_name: &str) -> bool {
        let all = self.families.iter().filter_map(|family| family.companions.as_ref());
        all.flat_map(|companions| companions.links).any(|link| link.type_name == type_name)
    }
}

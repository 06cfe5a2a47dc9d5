//! Resource Manager ids and paths.

use serde_json::Value;

use super::SUBSCRIPTION;
use crate::fields::Fields;

#[derive(Clone, Copy)]
pub(super) struct ClusterId<'a> {
    pub group: &'a str,
    pub name: &'a str,
}

impl ClusterId<'_> {
    /// The id as AKS returns it, with `resourcegroups` in lower case.
    pub(super) fn id(self) -> String {
        let Self { group, name } = self;
        format!(
            "/subscriptions/{SUBSCRIPTION}/resourcegroups/{group}/providers/\
             Microsoft.ContainerService/managedClusters/{name}"
        )
    }

    pub(super) fn key(self) -> String {
        self.id().to_lowercase()
    }
}

/// What a path under a subscription addresses.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Subscription,
    Providers,
    Operation(&'a str),
    OperationResult(&'a str),
    Orchestrators,
    KubernetesVersions,
    Skus,
    /// Compute's quota usage in this region.
    ComputeUsages(&'a str),
    NetworkUsages,
    /// The quota on clusters. The limits can forbid this read, but it is never served, as no real reply is recorded.
    AksUsages,
    Groups,
    Group(&'a str),
    /// The resources of a group or of the subscription, of one namespace and type or of all.
    Resources {
        group: Option<&'a str>,
        kind: Option<(&'a str, &'a str)>,
    },
    Cluster(ClusterId<'a>),
    ClusterUpgrades(ClusterId<'a>),
    Pools(ClusterId<'a>),
    Pool(ClusterId<'a>, &'a str),
    PoolUpgrades(ClusterId<'a>, &'a str),
    PoolVersions(ClusterId<'a>),
    MaintenanceList(ClusterId<'a>),
    Maintenance(ClusterId<'a>, &'a str),
    Action(ClusterId<'a>, &'a str),
    /// A resource of some other service, or a collection of them.
    Foreign {
        group: Option<&'a str>,
    },
    Unknown,
}

impl<'a> Target<'a> {
    pub(super) fn parse(path: &'a str) -> Self {
        let spelled: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).skip(2).collect();
        let lowered: Vec<_> = spelled.iter().map(|segment| segment.to_lowercase()).collect();
        let lowered: Vec<_> = lowered.iter().map(String::as_str).collect();
        let at = |index: usize| spelled.get(index).copied().unwrap_or_default();
        match lowered.as_slice() {
            [] => Self::Subscription,
            ["providers"] => Self::Providers,
            ["providers", "microsoft.containerservice", "locations", _, "operations", _] => Self::Operation(at(5)),
            ["providers", "microsoft.containerservice", "locations", _, "operationresults", _] => {
                Self::OperationResult(at(5))
            }
            ["providers", "microsoft.containerservice", "locations", _, "orchestrators"] => Self::Orchestrators,
            ["providers", "microsoft.containerservice", "locations", _, "kubernetesversions"] => {
                Self::KubernetesVersions
            }
            ["providers", "microsoft.containerservice", "locations", _, "usages"] => Self::AksUsages,
            ["providers", "microsoft.compute", "skus"] => Self::Skus,
            ["providers", "microsoft.compute", "locations", _, "usages"] => Self::ComputeUsages(at(3)),
            ["resourcegroups", _, "providers", "microsoft.network", "virtualnetworks", _, "usages"] => {
                Self::NetworkUsages
            }
            ["providers", "microsoft.authorization" | "microsoft.insights", _, ..] => Self::Foreign { group: None },
            ["resourcegroups", _, "providers", "microsoft.authorization", _] => Self::Foreign { group: Some(at(1)) },
            ["providers", _, _] => Self::Resources { group: None, kind: Some((at(1), at(2))) },
            ["resources"] => Self::Resources { group: None, kind: None },
            ["resourcegroups"] => Self::Groups,
            ["resourcegroups", _] => Self::Group(at(1)),
            ["resourcegroups", _, "resources"] => Self::Resources { group: Some(at(1)), kind: None },
            ["resourcegroups", _, "providers", _, _] => {
                Self::Resources { group: Some(at(1)), kind: Some((at(3), at(4))) }
            }
            ["resourcegroups", _, "providers", "microsoft.containerservice", "managedclusters", _, rest @ ..] => {
                let cluster = ClusterId { group: at(1), name: at(5) };
                match rest {
                    [] => Self::Cluster(cluster),
                    ["upgradeprofiles", "default"] => Self::ClusterUpgrades(cluster),
                    ["agentpools"] => Self::Pools(cluster),
                    ["agentpools", _] => Self::Pool(cluster, at(7)),
                    ["agentpools", _, "upgradeprofiles", "default"] => Self::PoolUpgrades(cluster, at(7)),
                    ["availableagentpoolversions"] => Self::PoolVersions(cluster),
                    ["maintenanceconfigurations"] => Self::MaintenanceList(cluster),
                    ["maintenanceconfigurations", _] => Self::Maintenance(cluster, at(7)),
                    ["providers", _, _, ..] | ["trustedaccessrolebindings", ..] => Self::Foreign { group: Some(at(1)) },
                    [_] => Self::Action(cluster, at(6)),
                    _ => Self::Unknown,
                }
            }
            ["resourcegroups", _, "providers", _, _, _, ..] => Self::Foreign { group: Some(at(1)) },
            _ => Self::Unknown,
        }
    }
}

/// The id of any resource, or the path of a collection or an action.
pub(super) struct ResourceId<'a> {
    pub path: &'a str,
    /// The id of the subscription, group or other resource that contains it or that it extends.
    pub scope: &'a str,
    /// Such as `Microsoft.Network/virtualNetworks/subnets`.
    pub kind: String,
    /// `None` for a collection or an action.
    pub name: Option<&'a str>,
}

impl<'a> ResourceId<'a> {
    pub(super) fn parse(path: &'a str) -> Option<Self> {
        let segments: Vec<_> = path.split('/').collect();
        // Keys and values alternate, and a resource may itself be named `providers`.
        let start = (1..segments.len()).step_by(2).rfind(|at| segments[*at].eq_ignore_ascii_case("providers"))?;
        let (namespace, below) = segments[start + 1..].split_first()?;
        let kind = Vec::from_iter([namespace].into_iter().chain(below.iter().step_by(2)).copied()).join("/");
        let name = below.last().copied().filter(|_| below.len() % 2 == 0);
        Some(Self { path, scope: parent(path, segments.len() - start), kind, name })
    }

    /// Adds this id to `resource`, with the name and type that the id implies.
    pub(super) fn describe(&self, mut resource: Value) -> Value {
        resource.put("id", self.path);
        resource.put("name", self.name);
        resource.put("type", self.kind.as_str());
        resource
    }

    /// Whether a resource group lists the resource. Child and extension resources are not listed.
    pub(super) fn is_top_level(&self) -> bool {
        matches!(Target::parse(self.scope), Target::Group(_))
            && self.kind.matches('/').count() == 1
            && !self.kind.to_lowercase().starts_with("microsoft.authorization/")
    }
}

/// A path without its last `levels` segments.
pub(super) fn parent(path: &str, levels: usize) -> &str {
    path.rsplitn(levels + 1, '/').last().unwrap_or_default()
}

pub(super) fn group_id(name: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}")
}

/// `West Europe` as `westeurope`.
pub(super) fn location(spelled: &str) -> String {
    spelled.to_lowercase().replace(' ', "")
}

//! Checks a requested Kubernetes version against those that the region offers and the cluster can upgrade to.

use std::collections::BTreeMap;

use poolwright_model::{Finding, Json, Path, Plan, Version};
use poolwright_pool::preflight::{ClusterPlan, PoolChange, Violation, listed};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::arm::state;
use crate::id::ClusterId;
use crate::rules::preflight::{POOL_VERSION_NOT_OFFERED, VERSION_NOT_OFFERED, VERSION_SUPPORT_PLAN, VERSION_UPGRADE};

const ARGUMENT: &str = "kubernetes_version";
const COMMUNITY: &str = "KubernetesOfficial";
const LONG_TERM: &str = "AKSLongTermSupport";

#[derive(Deserialize)]
pub(super) struct OfferedVersions {
    values: Vec<Minor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Minor {
    version: String,
    capabilities: Option<Capabilities>,
    patch_versions: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Capabilities {
    support_plan: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct UpgradeProfile {
    properties: UpgradeProperties,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpgradeProperties {
    control_plane_profile: ControlPlane,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ControlPlane {
    kubernetes_version: String,
    /// Absent if no upgrade is available.
    upgrades: Option<Vec<Upgrade>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upgrade {
    kubernetes_version: String,
}

fn covers(asked: &Version, listed: &str) -> bool {
    Version::parse(listed).is_some_and(|listed| asked.covers(&listed))
}

impl Minor {
    fn is_long_term_only(&self) -> bool {
        let plans = self.capabilities.as_ref().and_then(|it| it.support_plan.as_deref()).unwrap_or_default();
        plans.iter().any(|plan| plan == LONG_TERM) && plans.iter().all(|plan| plan != COMMUNITY)
    }
}

impl OfferedVersions {
    fn minor_of(&self, asked: &Version) -> Option<&Minor> {
        self.values.iter().find(|minor| Version::parse(&minor.version).is_some_and(|minor| minor.covers(asked)))
    }

    fn minors(&self, is_long_term_only: bool) -> Option<String> {
        listed(self.values.iter().filter(|it| it.is_long_term_only() == is_long_term_only).map(|it| &*it.version))
    }

    /// If `asked` is not offered, a sentence that lists what is. An empty list proves nothing, and gives `None`.
    fn instead_of(&self, asked: &Version, region: &str) -> Option<String> {
        let Some(minor) = self.minor_of(asked) else {
            let long_term = self.minors(true).map(|minors| format!(", and in long-term support {minors}"));
            return Some(format!(
                "{region} has {}{}, but not {asked}.",
                self.minors(false)?,
                long_term.unwrap_or_default()
            ));
        };
        let patches = || minor.patch_versions.iter().flatten().map(|(patch, _)| &**patch);
        let others = listed(patches()).filter(|_| !patches().any(|patch| covers(asked, patch)))?;
        Some(format!("{region} has {others}, but not {asked}."))
    }
}

/// The control plane version that a plan requests.
pub(super) enum RequestedVersion {
    AtCreation { version: Version, may_have_long_term_support: bool },
    Upgrade { version: Version, cluster: ClusterId, doubt: Option<&'static str> },
}

impl RequestedVersion {
    /// `cluster` is `None` if the plan creates or replaces the cluster.
    pub(super) fn of_cluster(plan: &Plan, cluster: Option<ClusterId>) -> Option<Self> {
        let version = Version::parse(plan.config.get(ARGUMENT).text()?)?;
        let Some(cluster) = cluster else {
            let may_be = |argument, value| plan.planned.get(argument).as_str().is_none_or(|it| it == value);
            let may_have_long_term_support = may_be("support_plan", LONG_TERM) && may_be("sku_tier", "Premium");
            return Some(Self::AtCreation { version, may_have_long_term_support });
        };
        let is_changed = |argument| plan.patch.changes.iter().any(|change| change.path.argument() == argument);
        let doubt = match &plan.live_context.live {
            _ if is_changed("support_plan") => Some("The new support plan may allow it."),
            Some(live) if state(live) == "Succeeded" => None,
            _ => Some("The cluster's last operation has not succeeded, so the list may change."),
        };
        is_changed(ARGUMENT).then_some(Self::Upgrade { version, cluster, doubt })
    }

    pub(super) fn check(
        &self,
        offered: Option<&OfferedVersions>,
        profile: Option<&UpgradeProfile>,
        region: &str,
    ) -> Option<Finding> {
        let path = Path::root(ARGUMENT);
        match self {
            Self::AtCreation { version, may_have_long_term_support } => {
                let offered = offered?;
                if let Some(particulars) = offered.instead_of(version, region) {
                    return Some(VERSION_NOT_OFFERED.finding(path, &particulars, None));
                }
                let others =
                    offered.minors(false).map(|it| format!("Without it, {region} has {it}.")).unwrap_or_default();
                let is_refused = offered.minor_of(version)?.is_long_term_only() && !may_have_long_term_support;
                is_refused.then(|| VERSION_SUPPORT_PLAN.finding(path, &others, None))
            }
            Self::Upgrade { version, doubt, .. } => {
                let ControlPlane { kubernetes_version: running, upgrades } = &profile?.properties.control_plane_profile;
                let steps = || upgrades.iter().flatten().map(|step| &*step.kubernetes_version);
                if steps().chain([&**running]).any(|step| covers(version, step)) {
                    return None;
                }
                let steps = listed(steps()).map_or_else(|| "nowhere".to_owned(), |steps| format!("to {steps}"));
                let particulars = format!("From {} it can go {steps}, and not to {version}.", Version::parse(running)?);
                Some(VERSION_UPGRADE.finding(path, &particulars, *doubt))
            }
        }
    }
}

/// The version that a change newly asks of a pool, unless it is the control plane's, which AKS always takes.
fn pool_version(cluster: &Json, change: &PoolChange) -> Option<Version> {
    let asked = Version::parse(change.config.get("orchestrator_version").text()?)?;
    let is_changed = |before: &Json| before["orchestratorVersion"] != change.after["orchestratorVersion"];
    let planes = ["kubernetesVersion", "currentKubernetesVersion"].map(|field| cluster["properties"][field].as_str());
    let is_planes = planes.into_iter().flatten().any(|control_plane| covers(&asked, control_plane));
    (!is_planes && (change.is_new() || change.before.as_ref().is_some_and(is_changed))).then_some(asked)
}

pub(super) fn is_needed_by_pools(cluster: &ClusterPlan) -> bool {
    cluster.changes.iter().any(|change| pool_version(&cluster.document, change).is_some())
}

pub(super) fn check_pools(cluster: &ClusterPlan, offered: &OfferedVersions, region: &str) -> Vec<Violation> {
    let found = cluster.changes.iter().enumerate().filter_map(|(position, change)| {
        let particulars = offered.instead_of(&pool_version(&cluster.document, change)?, region)?;
        Some(Violation { change: position, rule: &POOL_VERSION_NOT_OFFERED, particulars, doubt: None })
    });
    found.collect()
}

//! The Kubernetes versions that AKS offers, and the upgrades between them.

use serde_json::Value;

use super::Answer;
use super::errors::{aks, field_error};
use crate::fields::Fields;
use crate::limits::AzureLimits;
use crate::message::Reply;
use crate::version::Version;

const DEFAULT_MINOR: u32 = 32;
/// Each built-in minor version with the patch that its alias stands for. Old ones stay, for old configurations.
const MINORS: &[(u32, u32)] =
    &[(25, 6), (26, 6), (27, 7), (28, 9), (29, 7), (30, 9), (31, 7), (32, 7), (33, 3), (34, 1), (35, 1)];
/// Any patch of those up to this one can be asked for by number.
const LAST_PATCH: u32 = 15;
/// How many minor versions one upgrade can advance from a version that is left only in long-term support.
const LONG_TERM_STEP: u32 = 3;

/// The versions of the limits, or else the built-in ones.
#[derive(Clone, Copy)]
pub(super) struct OfferedVersions<'a>(pub &'a AzureLimits);

impl OfferedVersions<'_> {
    /// Every version that can be asked for, oldest first.
    pub(super) fn all(self) -> Vec<Version> {
        if self.is_built_in() {
            return MINORS
                .iter()
                .flat_map(|&(minor, _)| (0..=LAST_PATCH).map(move |patch| Version { minor, patch }))
                .collect();
        }
        self.0.versions.values().flat_map(|minor| minor.patches.iter().copied()).collect()
    }

    /// The patch that an alias such as `1.32` resolves to.
    pub(super) fn alias(self, minor: u32) -> Option<Version> {
        if self.is_built_in() {
            return MINORS.iter().find(|row| row.0 == minor).map(|&(minor, patch)| Version { minor, patch });
        }
        self.0.versions.get(&minor)?.patches.last().copied()
    }

    pub(super) fn default_minor(self) -> u32 {
        let rank = |minor: &u32| (!self.is_lts_only(*minor), *minor == DEFAULT_MINOR, *minor);
        self.0.versions.keys().copied().max_by_key(rank).unwrap_or(DEFAULT_MINOR)
    }

    pub(super) fn is_lts_only(self, minor: u32) -> bool {
        self.0.versions.get(&minor).is_some_and(|listed| listed.lts_only)
    }

    fn is_built_in(self) -> bool {
        self.0.versions.is_empty()
    }

    /// Resolves a version. An alias keeps the running patch of its minor version, and a running version stays valid
    /// after it leaves the list.
    fn find(self, asked: &str, running: Option<Version>) -> Option<Version> {
        match Version::parse_minor(asked) {
            Some(minor) => running.filter(|running| running.minor == minor).or_else(|| self.alias(minor)),
            None => Version::parse(asked).filter(|asked| running == Some(*asked) || self.all().contains(asked)),
        }
    }

    pub(super) fn for_control_plane(self, asked: &str, running: Option<Version>) -> Answer<Version> {
        self.find(asked, running).ok_or_else(|| unsupported("K8sVersionNotSupported", asked))
    }

    /// Resolves a pool's version. The control plane's version is always valid, even after it leaves the list.
    pub(super) fn for_pool(self, asked: &str, running: Option<Version>, plane: Option<Version>) -> Answer<Version> {
        if self.is_built_in() {
            return self.for_control_plane(asked, running);
        }
        let is_meant = |version: &Version| {
            Version::parse_minor(asked) == Some(version.minor) || Version::parse(asked) == Some(*version)
        };
        let found = running.into_iter().chain(plane).find(is_meant).or_else(|| self.find(asked, None));
        found.ok_or_else(|| unsupported("AgentPoolK8sVersionNotSupported", asked))
    }

    /// The versions that a control plane can upgrade to in one step under any support plan, newest first.
    pub(super) fn upgrades(self, from: Version) -> Vec<Version> {
        let oldest_supported = self.0.versions.iter().find(|(_, listed)| !listed.lts_only).map(|(minor, _)| *minor);
        let furthest = match self.0.versions.get(&from.minor) {
            Some(listed) if listed.lts_only => from.minor + LONG_TERM_STEP,
            Some(_) => from.minor + 1,
            // A cluster that is out of support may skip ahead to get back into it.
            None => oldest_supported.unwrap_or(0).max(from.minor + 1),
        };
        self.all().into_iter().rev().filter(|to| from < *to && to.minor <= furthest).collect()
    }

    /// Like [`Self::upgrades`], under the support plan of the cluster with these properties.
    pub(super) fn upgrades_under_plan(self, from: Version, cluster: &Value) -> Vec<Version> {
        let mut upgrades = self.upgrades(from);
        upgrades.retain(|to| has_long_term_support(cluster) || !self.is_lts_only(to.minor));
        upgrades
    }

    /// Checks a control plane's version and support plan. Both arguments are a cluster's properties.
    pub(super) fn check(self, before: Option<&Value>, after: &Value) -> Answer<()> {
        let running = |cluster: &Value| Version::parse(cluster.text("currentKubernetesVersion"));
        let (from, Some(to)) = (before.and_then(running), running(after)) else { return Ok(()) };
        let is_new = from != Some(to) || before.is_some_and(has_long_term_support);
        if is_new && self.is_lts_only(to.minor) && !has_long_term_support(after) {
            let message = format!(
                "Version {to} is only available for Long-Term Support (LTS). \
                 It needs the Premium tier and the support plan AKSLongTermSupport."
            );
            return Err(aks(400, "K8sVersionNotSupported", message));
        }
        let Some(from) = from.filter(|from| *from != to) else { return Ok(()) };
        let upgrades = self.upgrades_under_plan(from, after);
        if upgrades.contains(&to) {
            return Ok(());
        }
        let available = Vec::from_iter(upgrades.iter().map(Version::to_string)).join(", ");
        let message =
            format!("Upgrading Kubernetes version {from} to {to} is not allowed. Available upgrades: [{available}].");
        Err(field_error("kubernetesVersion", "OperationNotAllowed", message))
    }
}

fn has_long_term_support(cluster: &Value) -> bool {
    cluster.text("supportPlan") == "AKSLongTermSupport"
}

fn unsupported(code: &str, asked: &str) -> Reply {
    aks(400, code, format!("Version {asked} is not supported in this region."))
}

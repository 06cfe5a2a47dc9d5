//! Rules on Kubernetes versions and releases, and on whether a group can be updated at all.

use std::cmp::Ordering;

use poolwright_forecast::some_of;
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::predicates::{is, naming, number, when};
use poolwright_model::{Finding, Path, Plan, PreflightRule, Update, Value, Version};

use super::change::{ChangeKind, GroupChange};
use super::facts::Facts;
use super::findings::{finding, with_facts};
use crate::ami::kubernetes_minor;
use crate::arguments::DESIRED_SIZE;
use crate::rules::machine::{RELEASE_MISMATCH, mismatch, release_of, version_of};
use crate::rules::sources::REFERENCE;

pub(super) const RULES: &[&PreflightRule] =
    &[&ON_CREATE, &ON_UPDATE, &DOWNGRADE, &AL2_RETIRED, &CAPACITY_BLOCK, &NOT_ACTIVE, &UNHEALTHY, &SKEW];

const UPGRADING: &[&str] = &["version", "release_version", "launch_template.version"];
const FIRST_WITHOUT_AL2: u64 = 33;
const MOST_SKEW: u64 = 3;
const CLUSTER_MAY_MOVE: &str = "It is no fault if the same apply upgrades the cluster first.";
/// The health issues that do not stop an upgrade.
const HARMLESS: [&str; 5] = [
    "AsgInstanceLaunchFailures",
    "ClusterUnreachable",
    "Ec2LaunchTemplateVersionMismatch",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
];

const ON_CREATE: PreflightRule = PreflightRule {
    code: "eks/version-on-create",
    severity: Error,
    arguments: &["version"],
    reason: "A new group is meant to have its cluster's Kubernetes version.",
    cure: "Set `version` to the cluster's, or remove it.",
    source: REFERENCE,
};
const ON_UPDATE: PreflightRule = PreflightRule {
    code: "eks/version-on-update",
    severity: Error,
    arguments: &["version", "release_version"],
    reason: "A group cannot be upgraded past its cluster.",
    cure: "The cluster goes first if `version` refers to it.",
    source: "The EKS user guide, on updating a managed node group",
};
const DOWNGRADE: PreflightRule = PreflightRule {
    code: "eks/version-downgrade",
    severity: Error,
    arguments: &["version", "release_version"],
    reason: "This would take the group back to an earlier version or release, which EKS's reference forbids.",
    cure: "Keep the one that it has, or add another group.",
    source: REFERENCE,
};
const AL2_RETIRED: PreflightRule = PreflightRule {
    code: "eks/ami-al2-retired",
    severity: Error,
    arguments: &["ami_type", "version"],
    reason: "Amazon Linux 2 has no image for Kubernetes 1.33 or later.",
    cure: "Set `ami_type` to one of AL2023 or Bottlerocket.",
    source: "EKS's own message, as quoted in many public repositories",
};
const CAPACITY_BLOCK: PreflightRule = PreflightRule {
    code: "eks/capacity-block-upgrade",
    severity: Warning,
    arguments: &[DESIRED_SIZE, "capacity_type"],
    reason: "A group in a Capacity Block is upgraded only while it has no nodes.",
    cure: "Bring `desired_size` down to 0 in an apply of its own.",
    source: "The EKS user guide, on Capacity Blocks",
};
const NOT_ACTIVE: PreflightRule = PreflightRule {
    code: "eks/update-not-active",
    severity: Error,
    arguments: &[],
    reason: "A group that has failed, or is being deleted, takes no update.",
    cure: "Apply with `-replace`.",
    source: "https://github.com/aws/containers-roadmap/issues/2204",
};
const UNHEALTHY: PreflightRule = PreflightRule {
    code: "eks/upgrade-unhealthy",
    severity: Warning,
    arguments: UPGRADING,
    reason: "EKS refuses to upgrade a group with a health issue, unless that is about capacity or reaching the \
             cluster.",
    cure: "Resolve the issue first.",
    source: "EKS's own message, as quoted in two public repositories",
};
const SKEW: PreflightRule = PreflightRule {
    code: "eks/cluster-upgrade-skew",
    severity: Warning,
    arguments: &["version"],
    reason: "The cluster would get more than three minor versions ahead of a node group.",
    cure: "Upgrade the group first, in an apply of its own.",
    source: "https://github.com/aws/aws-eks-best-practices/issues/476",
};

pub(super) fn check(change: &GroupChange, facts: &Facts) -> Vec<Finding> {
    let of_kind = match change.kind {
        ChangeKind::Create | ChangeKind::Rotate => vec![on_create(change, facts), release_on_create(change, facts)],
        ChangeKind::Update => vec![on_update(change, facts), downgrade(change), not_active(change, facts)],
    };
    let of_upgrade = change.is_upgrade(facts).then(|| [capacity_block(change, facts), unhealthy(change, facts)]);
    of_kind.into_iter().chain([al2_retired(change, facts)]).chain(of_upgrade.into_iter().flatten()).flatten().collect()
}

/// `groups` are the states of the groups that stay. They depend on the cluster, so it is upgraded before them.
pub(super) fn check_cluster_upgrade(cluster: &Plan, groups: &[&Value]) -> Vec<Finding> {
    let Some(wanted) = version_of(&cluster.planned).filter(|it| Some(it) > version_of(&cluster.prior).as_ref()) else {
        return Vec::new();
    };
    let behind = groups.iter().filter_map(|group| {
        let own = version_of(group).filter(|own| own.minor().saturating_add(MOST_SKEW) < wanted.minor())?;
        Some(format!("{} at {own}", group.get("node_group_name").text()?))
    });
    let behind = Some(Vec::from_iter(behind)).filter(|behind| !behind.is_empty());
    Vec::from_iter(finding(&SKEW, behind.map(|behind| format!("It has {}.", some_of(behind, 3))), None))
}

fn compared(own: &Version, cluster: &Version) -> Option<String> {
    Some(format!("The group is to have {own}, and the cluster has {cluster}."))
}

fn on_create(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let (own, cluster) = (version_of(&change.plan.config)?, facts.cluster_version.as_ref()?);
    let doubt = match own.cmp(cluster) {
        Ordering::Equal => return None,
        // The provider's review of a rotation already warns of this.
        Ordering::Less if change.kind == ChangeKind::Rotate && facts.are_live => return None,
        Ordering::Less => Some("EKS may take an earlier version all the same."),
        Ordering::Greater => facts.are_live.then_some(CLUSTER_MAY_MOVE).or(change.doubt(facts)),
    };
    finding(&ON_CREATE, compared(&own, cluster), doubt)
}

/// With no `version`, a new group gets its cluster's, whatever its release is for.
fn release_on_create(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let release = release_of(&change.plan.config).filter(|_| change.plan.config.get("version").is_empty())?;
    let cluster = facts.cluster_version.as_ref()?;
    let doubt = (facts.are_live && release > *cluster).then_some(CLUSTER_MAY_MOVE).or(change.doubt(facts));
    finding(&with_facts(RELEASE_MISMATCH), mismatch(&release, cluster), doubt)
}

/// The Kubernetes version that an update asks for, by either argument.
fn upgraded_to(change: &GroupChange) -> Option<Version> {
    let config = &change.plan.config;
    let by_version = change.new_value("version").and_then(|_| version_of(config));
    let asked = by_version.or_else(|| change.new_value("release_version").and_then(|_| release_of(config)));
    asked.filter(|asked| Some(asked) != version_of(&change.plan.prior).as_ref())
}

fn on_update(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let cluster = facts.cluster_version.as_ref()?;
    let own = upgraded_to(change).filter(|own| own > cluster)?;
    finding(&ON_UPDATE, compared(&own, cluster), facts.are_live.then_some(CLUSTER_MAY_MOVE))
}

fn downgrade(change: &GroupChange) -> Option<Finding> {
    let (prior, particulars) = (&change.plan.prior, |held: &str| Some(format!("It has {held}.")));
    if let Some(wanted) = upgraded_to(change) {
        let held = version_of(prior).filter(|held| wanted < *held)?;
        return finding(&DOWNGRADE, particulars(&held.to_string()), None);
    }
    let (held, wanted) = (prior.get("release_version").text()?, change.new_value("release_version")?.text()?);
    let is_earlier = order_of(wanted)? < order_of(held)?;
    let doubt = "EKS has been seen to take an earlier release all the same.";
    let found = finding(&DOWNGRADE, particulars(held).filter(|_| is_earlier), Some(doubt))?;
    Some(Finding { path: Path::root("release_version"), ..found })
}

/// A sort key for a release: its version numbers, then its date. Bottlerocket has a commit in place of the date, which
/// has no order.
fn order_of(release: &str) -> Option<(Version, &str)> {
    let (numbers, rest) = release.split_once('-')?;
    Some((Version::parse(numbers)?, kubernetes_minor(release).map_or("", |_| rest)))
}

fn al2_retired(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let Plan { config, planned, .. } = change.plan;
    let ami_type = planned.get("ami_type").text().filter(|it| it.starts_with("AL2_"))?;
    let (version, origin) = match change.kind {
        ChangeKind::Update => (upgraded_to(change)?, ""),
        _ if config.get("version").is_empty() => (facts.cluster_version.clone()?, ", as a new one gets its cluster's"),
        _ => (version_of(config)?, ""),
    };
    let particulars = format!("The group is to have {ami_type} and {version}{origin}.");
    finding(&AL2_RETIRED, (version.minor() >= FIRST_WITHOUT_AL2).then_some(particulars), change.doubt(facts))
}

fn capacity_block(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let Plan { prior, planned, .. } = change.plan;
    let has_nodes = [prior, planned].iter().all(|group| number(group, DESIRED_SIZE) > 0);
    finding(&CAPACITY_BLOCK, when(has_nodes && is(prior, "capacity_type", "CAPACITY_BLOCK")), change.doubt(facts))
}

/// The apply waits for a running update, so only a permanent status counts.
fn not_active(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let status = facts.live.map_or(change.plan.prior.get("status").text(), |live| live["status"].as_str());
    let status = status.filter(|it| ["CREATE_FAILED", "DELETE_FAILED", "DELETING"].contains(it))?;
    // Tags have a call of their own.
    let mut updates = change.plan.patch.changes.iter().filter(|it| it.update == Update::InPlace);
    let is_sent = updates.any(|it| !it.arg.name.starts_with("tags")) || change.is_upgrade(facts);
    let doubt = facts.are_live.then_some("If this plan replaces it already, which a provider cannot see, all is well.");
    finding(&NOT_ACTIVE, is_sent.then(|| format!("Its status is {status}.")), doubt.or(change.doubt(facts)))
}

fn unhealthy(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let codes = facts.live?["health"]["issues"].as_array()?.iter().filter_map(|issue| issue["code"].as_str());
    finding(&UNHEALTHY, naming(codes.filter(|code| !HARMLESS.contains(code))), change.doubt(facts))
}

//! Rules on Kubernetes versions.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is, is_set, number, reported, when};
use poolwright_model::{Rule, Subject, Value, Version};

use super::predicates::{amount, is_new};
use super::sources::{SPECIFICATION, documented};

/// Rules for `azurerm_kubernetes_cluster_node_pool` only.
pub(super) const STANDALONE: &[Rule] = &[
    Rule {
        code: "aks/windows-2019-version",
        severity: Warning,
        stage: Plan,
        arguments: &["os_sku", "orchestrator_version"],
        reason: "Windows Server 2019 ends with Kubernetes 1.32.",
        cure: "Set `os_sku = \"Windows2022\"`.",
        source: documented!("windows-vs-linux-containers"),
        check: |s| {
            let version = || version(s.planned, "orchestrator_version").or_else(|| control_plane(s.cluster));
            when(is(s.planned, "os_sku", "Windows2019") && version()?.minor() > 32)
        },
    },
    Rule {
        code: "aks/version-above-plane",
        severity: Warning,
        stage: Plan,
        arguments: &["orchestrator_version"],
        reason: "A pool cannot run a newer Kubernetes than its control plane.",
        cure: "Upgrade the cluster first, or lower `orchestrator_version`.",
        source: SPECIFICATION,
        check: |s| {
            let (pool, control_plane) = (version(s.config, "orchestrator_version")?, control_plane(s.cluster)?);
            // An existing pool is most often upgraded in the same apply as its cluster, which may gain one minor
            // version.
            let is_ahead = if is_new(s) {
                pool.compare(&control_plane).is_gt()
            } else {
                pool.minor() > control_plane.minor().saturating_add(1)
            };
            is_ahead.then(|| both_versions(s))
        },
    },
];

/// Rules for every pool, the default one included.
pub(super) const ANY: &[Rule] = &[
    Rule {
        code: "aks/version-skew",
        severity: Warning,
        stage: Plan,
        arguments: &["orchestrator_version"],
        reason: "A pool may be at most three minor versions behind its control plane.",
        cure: "Raise `orchestrator_version`.",
        source: documented!("supported-kubernetes-versions"),
        check: |s| {
            is_left_behind(&version(s.config, "orchestrator_version")?, &control_plane(s.cluster)?)
                .then(|| both_versions(s))
        },
    },
    Rule {
        code: "aks/version-downgrade",
        severity: Warning,
        stage: Plan,
        arguments: &["orchestrator_version"],
        reason: "AKS lowers the version of a running pool only to roll back an upgrade of the last seven days.",
        cure: "Keep the version that runs, or replace the pool.",
        source: documented!("roll-back-node-pool-version"),
        check: |s| {
            downgrade(
                s.planned,
                "orchestrator_version",
                live_version(s).or(s.prior.get("orchestrator_version").text())?,
            )
        },
    },
    Rule {
        code: "aks/surge-over-1000",
        severity: Warning,
        stage: Plan,
        arguments: &["orchestrator_version", "node_count", "upgrade_settings.max_surge"],
        reason: "The pool and the nodes that its upgrade adds must not be more than 1,000.",
        cure: "Lower `max_surge`, or shrink the pool first.",
        source: documented!("upgrade-aks-node-pools-rolling"),
        check: |s| {
            let upgrades =
                version(s.prior, "orchestrator_version")?.compare(&version(s.planned, "orchestrator_version")?).is_lt();
            let (nodes, surge) =
                (number(s.planned, "node_count").clamp(0, 1000), amount(s.planned, "max_surge")?.clamp(0, 1000));
            let is_share = s.planned.at("upgrade_settings.max_surge").text()?.ends_with('%');
            when(upgrades && nodes + if is_share { (nodes * surge + 99) / 100 } else { surge } > 1000)
        },
    },
    Rule {
        code: "aks/os-sku-2404-version",
        severity: Warning,
        stage: Plan,
        arguments: &["os_sku", "orchestrator_version"],
        reason: "`Ubuntu2404` is offered for Kubernetes 1.32 to 1.38.",
        cure: "Upgrade the pool first, or choose `Ubuntu`.",
        source: documented!("upgrade-os-version"),
        check: |s| {
            when(
                is(s.planned, "os_sku", "Ubuntu2404")
                    && version(s.planned, "orchestrator_version")
                        .is_some_and(|version| !(32..=38).contains(&version.minor())),
            )
        },
    },
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/version-above-plane",
        severity: Error,
        stage: Plan,
        arguments: &["default_node_pool.orchestrator_version", "kubernetes_version"],
        reason: "A pool cannot run a newer Kubernetes than its control plane.",
        cure: "Upgrade the cluster first, or lower `orchestrator_version`.",
        source: SPECIFICATION,
        check: |s| {
            let (pool, control_plane) = (
                version(s.config, "default_node_pool.orchestrator_version")?,
                version(s.planned, "kubernetes_version")?,
            );
            when(pool.compare(&control_plane).is_gt() && is_set(s.config, "kubernetes_version"))
        },
    },
    Rule {
        code: "aks/version-at-create",
        severity: Warning,
        stage: Plan,
        arguments: &["default_node_pool.orchestrator_version", "kubernetes_version"],
        reason: "A new cluster's default pool must start on the control plane's version.",
        cure: "Give both the same version, or remove `orchestrator_version`.",
        source: documented!("create-node-pools"),
        check: |s| {
            when(
                is_new(s)
                    && version(s.config, "default_node_pool.orchestrator_version")
                        .zip(version(s.config, "kubernetes_version"))
                        .is_some_and(|(pool, control_plane)| pool.compare(&control_plane).is_lt()),
            )
        },
    },
    Rule {
        code: "aks/version-leaves-pool-behind",
        severity: Warning,
        stage: Plan,
        arguments: &["kubernetes_version", "default_node_pool.orchestrator_version"],
        reason: "This upgrade would leave the default pool more than three minor versions behind.",
        cure: "Raise the pool's `orchestrator_version` first.",
        source: documented!("supported-kubernetes-versions"),
        check: |s| {
            let (held, control_plane) =
                (version(s.prior, "kubernetes_version")?, version(s.planned, "kubernetes_version")?);
            when(
                control_plane.compare(&held).is_gt()
                    && is_left_behind(&version(s.planned, "default_node_pool.orchestrator_version")?, &control_plane),
            )
        },
    },
    Rule {
        code: "aks/version-downgrade",
        severity: Warning,
        stage: Plan,
        arguments: &["kubernetes_version"],
        reason: "AKS does not lower the version of a running control plane.",
        cure: "Keep the version that runs, or replace the cluster.",
        source: documented!("upgrade-node-pools"),
        check: |s| {
            let held = |name| s.prior.get(name).text();
            downgrade(
                s.planned,
                "kubernetes_version",
                held("current_kubernetes_version").or(held("kubernetes_version"))?,
            )
        },
    },
    Rule {
        code: "aks/version-skip",
        severity: Warning,
        stage: Plan,
        arguments: &["kubernetes_version"],
        reason: "While a cluster's version is supported, it is upgraded one minor version at a time.",
        cure: "Apply each minor version in turn.",
        source: SPECIFICATION,
        check: |s| {
            let next = control_plane(s.prior)?.minor().saturating_add(1);
            let skips = version(s.planned, "kubernetes_version")?.minor() > next;
            (skips && !is(s.planned, "support_plan", "AKSLongTermSupport")).then(|| format!("The next is 1.{next}."))
        },
    },
];

fn version(block: &Value, path: &str) -> Option<Version> {
    Version::parse(block.at(path).text()?)
}

/// The control plane's version: the one asked for, unless the one that runs is newer or more exact.
fn control_plane(cluster: &Value) -> Option<Version> {
    let asked = version(cluster, "kubernetes_version")?;
    let running = reported(cluster, "current_kubernetes_version").and_then(Version::parse);
    Some(running.filter(|running| running.compare(&asked).is_ge()).unwrap_or(asked))
}

fn is_left_behind(pool: &Version, control_plane: &Version) -> bool {
    pool.minor().saturating_add(3) < control_plane.minor()
}

fn both_versions(subject: &Subject<'_>) -> String {
    let [pool, control_plane] = [subject.config.get("orchestrator_version"), subject.cluster.get("kubernetes_version")]
        .map(|version| version.text().unwrap_or_default());
    format!("They are {pool} and {control_plane}.")
}

/// The version that a pool runs. Its state has only the one that was asked for, which may be `1.32`.
fn live_version<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let live = subject.live.filter(|_| !is_new(subject))?;
    live.get("@defaultPool").unwrap_or(live)["currentOrchestratorVersion"].as_str()
}

fn downgrade(planned: &Value, argument: &str, running: &str) -> Option<String> {
    version(planned, argument)?.compare(&Version::parse(running)?).is_lt().then(|| format!("It runs {running}."))
}

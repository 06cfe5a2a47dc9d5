//! Rules on a pool's size, price, upgrades, taints and labels.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{
    any_at_fault, at_fault, in_force, is, is_set, naming, newly, number, texts_at_fault, when,
};
use poolwright_model::{Rule, Subject, Taint, TaintEffect, Value};

use super::predicates::{amount, is_new, is_spot, is_system, most_nodes};
use super::sources::{RELEASE_NOTES, SPECIFICATION, UPSTREAM, documented};
use crate::tables::pool::{SPOT_KEY, spot_price};

/// The domains, and the keys outside them, that Kubernetes lets a kubelet put on its own Node.
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// Rules for `azurerm_kubernetes_cluster_node_pool` only.
pub(super) const STANDALONE: &[Rule] = &[
    Rule {
        code: "aks/spot-max-surge",
        severity: Error,
        stage: Validate,
        arguments: &["upgrade_settings.max_surge", "priority"],
        reason: "A Spot pool cannot add nodes during an upgrade, so AKS refuses `max_surge` on it.",
        cure: "Remove `max_surge`, or set it to null where `priority` is `Spot`.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/19355",
        check: |s| when(is_spot(s.planned) && is_set(s.config, "upgrade_settings.max_surge")),
    },
    Rule {
        code: "aks/spot-max-unavailable",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_unavailable", "priority"],
        reason: "`max_unavailable` is not meant for a Spot pool.",
        cure: "Remove it, or set it to null where `priority` is `Spot`.",
        source: UPSTREAM,
        check: |s| when(is_spot(s.planned) && amount(s.config, "max_unavailable") > Some(0)),
    },
    Rule {
        code: "aks/spot-system",
        severity: Warning,
        stage: Plan,
        arguments: &["priority", "mode"],
        reason: "A Spot pool cannot be a system pool.",
        cure: "Set `mode` to `User`, or `priority` to `Regular`.",
        source: documented!("spot-node-pool"),
        check: |s| when(is_spot(s.planned) && is_system(s.planned)),
    },
    Rule {
        code: "aks/spot-price",
        severity: Warning,
        stage: Plan,
        arguments: &["spot_max_price", "priority"],
        reason: "A Spot price is -1, or a positive number with at most five decimals.",
        cure: "Round it, or use -1 to pay up to the regular price.",
        source: documented!("spot-node-pool"),
        check: |s| when(is_spot(s.planned) && spot_price(s.config).is_some_and(|price| !is_price(price))),
    },
    Rule {
        code: "aks/spot-only-arguments",
        severity: Error,
        stage: Plan,
        arguments: &["priority", "eviction_policy", "spot_max_price"],
        reason: "Only a Spot pool has an eviction policy and a price.",
        cure: "Set `priority` to `Spot`, or remove them.",
        source: UPSTREAM,
        check: |s| {
            let is_given = |name: &str| match name {
                "eviction_policy" => is(s.config, name, "Deallocate"),
                _ => spot_price(s.config).is_some(),
            };
            naming(at_fault(["eviction_policy", "spot_max_price"], |name| is_given(name) && !is_spot(s.planned)))
        },
    },
    Rule {
        code: "aks/eviction-policy-dropped",
        severity: Warning,
        stage: Plan,
        arguments: &["eviction_policy", "priority"],
        reason: "AKS drops the policy `Delete` from a pool that is not Spot, and the azurerm provider refuses it at \
                 apply.",
        cure: "Set `priority` to `Spot`, or remove `eviction_policy`.",
        source: UPSTREAM,
        check: |s| when(is(s.config, "eviction_policy", "Delete") && !is_spot(s.planned)),
    },
    Rule {
        code: "aks/unavailable-system",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_unavailable", "mode"],
        reason: "A system pool cannot take nodes out during an upgrade.",
        cure: "Use `max_surge` instead of `max_unavailable`.",
        source: documented!("upgrade-aks-node-pools-rolling"),
        check: |s| when(is_system(s.planned) && amount(s.config, "max_unavailable") > Some(0)),
    },
    Rule {
        code: "aks/count-system",
        severity: Error,
        stage: Plan,
        arguments: &["node_count", "mode", "auto_scaling_enabled", "min_count"],
        reason: "A system pool needs at least one node.",
        cure: "Give it a node, or use a `User` pool to scale to zero.",
        source: SPECIFICATION,
        check: |s| newly(s, |pool| is_system(pool) && (is_fixed_at_zero(pool) || is_idle(pool))),
    },
    Rule {
        arguments: &["min_count", "mode", "auto_scaling_enabled"],
        check: |s| when(is_system(s.planned) && may_scale_to_zero(s.planned)),
        ..SYSTEM_MIN_COUNT
    },
    Rule {
        code: "aks/taint-system",
        severity: Error,
        stage: Plan,
        arguments: &["node_taints", "mode"],
        reason: "A system pool takes no taint that could keep the cluster's own pods off it.",
        cure: "Use the effect `PreferNoSchedule` or the key `CriticalAddonsOnly`, or set `mode` to `User`.",
        source: "https://github.com/Azure/AKS/issues/2578",
        check: |s| {
            let taints = is_system(s.planned).then(|| s.planned.get("node_taints"))?;
            naming(texts_at_fault(taints, is_restricted))
        },
    },
];

/// Rules for the default pool, which is always a system pool.
pub(super) const DEFAULT: &[Rule] = &[
    Rule {
        code: "aks/unavailable-system",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_unavailable"],
        reason: "A system pool cannot take nodes out during an upgrade.",
        cure: "Use `max_surge` instead of `max_unavailable`.",
        source: documented!("upgrade-aks-node-pools-rolling"),
        check: |s| when(amount(s.config, "max_unavailable") > Some(0)),
    },
    Rule {
        code: "aks/count-system",
        severity: Error,
        stage: Plan,
        arguments: &["node_count", "auto_scaling_enabled"],
        reason: "A system pool needs at least one node.",
        cure: "Give it a node, or use a `User` pool to scale to zero.",
        source: SPECIFICATION,
        check: |s| when(is_fixed_at_zero(s.config)),
    },
    SYSTEM_MIN_COUNT,
];

const SYSTEM_MIN_COUNT: Rule = Rule {
    code: "aks/system-min-count",
    severity: Warning,
    stage: Plan,
    arguments: &["min_count", "auto_scaling_enabled"],
    reason: "The autoscaler may not take a system pool down to no nodes.",
    cure: "Set `min_count` to 1 or more.",
    source: documented!("use-system-pools"),
    check: |s| when(may_scale_to_zero(s.planned)),
};

pub(super) const ANY: &[Rule] = &[
    Rule {
        code: "aks/pool-name-reserved",
        severity: Error,
        stage: Plan,
        arguments: &["name", "temporary_name_for_rotation"],
        reason: "AKS keeps the name `aksmanagedap` for a pool of its own.",
        cure: "Choose another name.",
        source: RELEASE_NOTES,
        check: |s| {
            newly(s, |pool| {
                any_at_fault(["name", "temporary_name_for_rotation"], |name| is(pool, name, "aksmanagedap"))
            })
        },
    },
    Rule {
        code: "aks/drain-timeout-short",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.drain_timeout_in_minutes"],
        reason: "AKS takes no drain timeout below 5 minutes.",
        cure: "Set `drain_timeout_in_minutes` to 5 or more.",
        source: documented!("upgrade-aks-node-pools-rolling"),
        check: |s| when((1..5).contains(&number(s.config, "upgrade_settings.drain_timeout_in_minutes"))),
    },
    Rule {
        code: "aks/drain-timeout-unset",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.drain_timeout_in_minutes"],
        reason: "AKS cannot unset a drain timeout, so it becomes 30 minutes. If you go back to the azurerm provider, \
                 it then replaces the pool, or the whole cluster if this is its default pool.",
        cure: "Write `drain_timeout_in_minutes = 30`.",
        source: "The azurerm provider, 4.74.0, replaces a pool whose drain timeout is removed",
        check: |s| {
            let minutes = |pool| number(pool, "upgrade_settings.drain_timeout_in_minutes");
            when(minutes(s.prior) > 0 && minutes(s.planned) == 0)
        },
    },
    Rule {
        code: "aks/surge-and-unavailable",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_unavailable", "upgrade_settings.max_surge"],
        reason: "An upgrade either adds nodes or takes them out, not both.",
        cure: "Set one of `max_surge` and `max_unavailable` to 0, or remove it.",
        source: "https://github.com/Azure/AKS/issues/4277",
        check: |s| when(amount(s.config, "max_surge") > Some(0) && amount(s.config, "max_unavailable") > Some(0)),
    },
    Rule {
        code: "aks/surge-both-zero",
        severity: Warning,
        stage: Plan,
        arguments: &["upgrade_settings.max_surge", "upgrade_settings.max_unavailable"],
        reason: "An upgrade that may neither add a node nor take one out cannot proceed.",
        cure: "Raise `max_surge` or `max_unavailable`.",
        source: documented!("upgrade-aks-node-pools-rolling"),
        check: |s| when(amount(s.config, "max_surge") == Some(0) && amount(s.planned, "max_unavailable") <= Some(0)),
    },
    Rule {
        code: "aks/rotation-same-name",
        severity: Error,
        stage: Plan,
        arguments: &["temporary_name_for_rotation", "name"],
        reason: "The temporary pool cannot have the name of the pool that it stands in for.",
        cure: "Give `temporary_name_for_rotation` another name, or remove it.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/32068",
        check: |s| when(s.config.get("temporary_name_for_rotation").text()? == s.config.get("name").text()?),
    },
    Rule {
        code: "aks/autoscale-needs-range",
        severity: Error,
        stage: Plan,
        arguments: &["auto_scaling_enabled", "max_count"],
        reason: "The autoscaler needs to know how far the pool may grow.",
        cure: "Set `max_count`, and `min_count` unless it is 0.",
        source: UPSTREAM,
        check: |s| {
            when(autoscales(s.planned) && s.planned.get("max_count").is_null() && s.config.get("max_count").is_null())
        },
    },
    Rule {
        code: "aks/autoscale-order",
        severity: Error,
        stage: Validate,
        arguments: &["min_count", "max_count", "auto_scaling_enabled"],
        reason: "`min_count` is above `max_count`.",
        cure: "Lower the one, or raise the other.",
        source: UPSTREAM,
        check: |s| {
            let (least, most) = bounds(s.config)?;
            (autoscales(s.config) && least > most).then(|| format!("They are {least} and {most}."))
        },
    },
    Rule {
        code: "aks/autoscale-off-range",
        severity: Error,
        stage: Plan,
        arguments: &["max_count", "min_count", "auto_scaling_enabled"],
        reason: "`min_count` and `max_count` do nothing while the autoscaler is off.",
        cure: "Set `auto_scaling_enabled = true`, or set both to null.",
        source: UPSTREAM,
        check: |s| when(!autoscales(s.planned) && any_at_fault(["min_count", "max_count"], |it| is_set(s.config, it))),
    },
    Rule {
        code: "aks/autoscale-count-create",
        severity: Warning,
        stage: Plan,
        arguments: &["node_count", "min_count", "max_count", "auto_scaling_enabled"],
        reason: "A new pool should start with a size that the autoscaler allows.",
        cure: "Remove `node_count`, or put it between `min_count` and `max_count`.",
        source: UPSTREAM,
        check: |s| {
            let ((least, most), count) = (bounds(s.config)?, number(s.config, "node_count"));
            when(is_new(s) && autoscales(s.config) && count > 0 && least <= most && !(least..=most).contains(&count))
        },
    },
    Rule {
        code: "aks/max-pods-capacity",
        severity: Warning,
        stage: Plan,
        arguments: &["max_pods", "node_count", "max_count"],
        reason: "A pool must have room for 30 pods in all.",
        cure: "Raise `max_pods`, or add nodes.",
        source: documented!("concepts-network-ip-address-planning"),
        check: |s| {
            let pods = Some(number(in_force(s), "max_pods")).filter(|pods| *pods < 30 && *pods != 0)?;
            let room = pods.saturating_mul(most_nodes(s.planned));
            (1..30).contains(&room).then(|| format!("This one has room for {room}."))
        },
    },
    Rule {
        code: "aks/label-kubernetes-io",
        severity: Error,
        stage: Plan,
        arguments: &["node_labels"],
        reason: "A node may not label itself under `kubernetes.io` or `k8s.io`.",
        cure: "Use a domain of your own, or `node.kubernetes.io`.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/18567",
        check: |s| {
            naming(new_labels(s).filter(|key| {
                (is_under(key, "kubernetes.io") || is_under(key, "k8s.io"))
                    && !KUBELET_DOMAINS.iter().any(|domain| is_under(key, domain))
                    && !KUBELET_LABELS.contains(key)
            }))
        },
    },
    Rule {
        code: "aks/label-azure-prefix",
        severity: Error,
        stage: Plan,
        arguments: &["node_labels"],
        reason: "Labels under `kubernetes.azure.com/` belong to AKS.",
        cure: "Use a domain of your own.",
        source: "https://github.com/ams0/aks-nvme-ssd-provisioner/issues/5",
        check: |s| {
            let is_spot_label =
                |key: &str| key == SPOT_KEY && (is_spot(s.planned) || s.planned.get("priority").is_unknown());
            naming(at_fault(new_labels(s), |key| key.starts_with("kubernetes.azure.com/") && !is_spot_label(key)))
        },
    },
    Rule {
        code: "aks/label-agentpool",
        severity: Warning,
        stage: Plan,
        arguments: &["node_labels", "name"],
        reason: "AKS sets the label `agentpool` to the pool's name, and refuses another value.",
        cure: "Remove the label: the nodes get it anyway.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/28636",
        check: |s| {
            when(s.config.get("node_labels").get("agentpool").text().is_some_and(|value| !is(s.planned, "name", value)))
        },
    },
];

fn autoscales(pool: &Value) -> bool {
    pool.get("auto_scaling_enabled").is_true()
}

fn bounds(pool: &Value) -> Option<(i64, i64)> {
    Some((number(pool, "min_count"), pool.get("max_count").as_int()?))
}

fn is_fixed_at_zero(pool: &Value) -> bool {
    !autoscales(pool) && pool.get("node_count").as_int() == Some(0)
}

/// The autoscaler has taken the pool down to no nodes, and may leave it there.
fn is_idle(pool: &Value) -> bool {
    may_scale_to_zero(pool) && pool.get("node_count").as_int() == Some(0)
}

fn may_scale_to_zero(pool: &Value) -> bool {
    autoscales(pool) && number(pool, "min_count") == 0
}

fn is_price(price: f64) -> bool {
    price > 0.0 && price.to_string().split_once('.').is_none_or(|(_, decimals)| decimals.len() <= 5)
}

fn is_restricted(taint: &str) -> bool {
    taint
        .parse::<Taint>()
        .is_ok_and(|taint| taint.key != "CriticalAddonsOnly" && taint.effect != TaintEffect::PreferNoSchedule)
}

/// The label keys that the pool does not have yet. AKS has already accepted the others.
fn new_labels<'a>(subject: &Subject<'a>) -> impl Iterator<Item = &'a str> {
    let held = subject.prior.get("node_labels");
    let labels = subject.config.get("node_labels").entries();
    labels.filter(move |(key, value)| !value.is_null() && held.get(key).is_null()).map(|(key, _)| key)
}

fn is_under(key: &str, parent: &str) -> bool {
    let below = key.split_once('/').and_then(|(domain, _)| domain.strip_suffix(parent));
    below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
}

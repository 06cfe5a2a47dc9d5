//! Rules on a pool's zones, hosts and subnet, and on the cluster's other pools.

use poolwright_model::Severity::Warning;
use poolwright_model::Stage::{Destroy, Plan};
use poolwright_model::predicates::{any_at_fault, is, is_set, when};
use poolwright_model::{Rule, Subject, Value};

use super::predicates::{is_new, is_system};
use super::sources::documented;

/// A map from each pool's name to its mode. It is not an argument: the provider adds it to a live cluster's values.
pub(crate) const POOL_MODES: &str = "@pool_modes";

/// Rules for `azurerm_kubernetes_cluster_node_pool` only.
pub(super) const STANDALONE: &[Rule] = &[
    Rule {
        code: "aks/system-last",
        severity: Warning,
        stage: Plan,
        arguments: &["mode"],
        reason: "This is the cluster's only system pool, and AKS needs one.",
        cure: "Add another system pool first, and name it in this pool's `depends_on`.",
        source: documented!("use-system-pools"),
        check: |s| when(is_last_system_pool(s) && !is_system(s.planned)),
    },
    Rule {
        code: "aks/system-last-destroy",
        severity: Warning,
        stage: Destroy,
        arguments: &["mode"],
        reason: "This is the cluster's only system pool, which AKS deletes only with the cluster.",
        cure: "Add another system pool first.",
        source: documented!("use-system-pools"),
        check: |s| when(is_last_system_pool(s)),
    },
    Rule {
        code: "aks/pool-limit",
        severity: Warning,
        stage: Plan,
        arguments: &["name"],
        reason: "The cluster already has 100 pools, which is all that AKS allows.",
        cure: "Remove a pool first, or use another cluster.",
        source: "The limit that AKS reports as a cluster's maxAgentPools",
        check: |s| when(is_new(s) && other_pools(s).is_some_and(|modes| modes.count() >= 100)),
    },
    Rule {
        code: "aks/pool-basic-lb",
        severity: Warning,
        stage: Plan,
        arguments: &["kubernetes_cluster_id"],
        reason: "A cluster with the Basic load balancer can have only one pool.",
        cure: "Use a cluster whose `load_balancer_sku` is `standard`.",
        source: documented!("create-node-pools"),
        check: |s| when(is_new(s) && is(s.cluster, "network_profile.load_balancer_sku", "basic")),
    },
    Rule {
        code: "aks/subnet-same-vnet",
        severity: Warning,
        stage: Plan,
        arguments: &["vnet_subnet_id"],
        reason: "All pools of a cluster must be in one virtual network.",
        cure: "Choose a subnet of the network that the default pool is in.",
        source: documented!("node-pool-unique-subnet"),
        check: |s| {
            let (own, clusters) = (network_of(s.config)?, network_of(s.cluster.get("default_node_pool"))?);
            when(own != clusters)
        },
    },
];

/// Rules for every pool, the default one included.
pub(super) const ANY: &[Rule] = &[
    Rule {
        code: "aks/ppg-zones",
        severity: Warning,
        stage: Plan,
        arguments: &["zones", "proximity_placement_group_id"],
        reason: "A proximity placement group lies in one zone.",
        cure: "Give one zone, or use a pool and a group for each.",
        source: documented!("reduce-latency-ppg"),
        check: |s| when(s.planned.get("zones").items().len() > 1 && is_set(s.config, "proximity_placement_group_id")),
    },
    Rule {
        code: "aks/ultra-ssd-zones",
        severity: Warning,
        stage: Plan,
        arguments: &["ultra_ssd_enabled", "zones"],
        reason: "In most regions only machines in a zone can attach Ultra disks.",
        cure: "Set `zones`.",
        source: documented!("use-ultra-disks"),
        check: |s| when(s.planned.get("ultra_ssd_enabled").is_true() && s.planned.get("zones").is_empty()),
    },
    Rule {
        code: "aks/reservation-identity",
        severity: Warning,
        stage: Plan,
        arguments: &["capacity_reservation_group_id", "host_group_id"],
        reason: "Reserved capacity and dedicated hosts need a cluster whose identity was given access to them \
                 beforehand.",
        cure: "Give the cluster a `UserAssigned` identity.",
        source: documented!("use-capacity-reservation-groups"),
        check: |s| {
            when(
                is(s.cluster, "identity.type", "SystemAssigned")
                    && any_at_fault(["capacity_reservation_group_id", "host_group_id"], |id| is_set(s.config, id)),
            )
        },
    },
];

/// The modes of the cluster's other pools, where they are all known.
fn other_pools<'a>(subject: &Subject<'a>) -> Option<impl Iterator<Item = &'a str>> {
    let (modes, own) = (subject.cluster.get(POOL_MODES), subject.planned.get("name").text()?);
    let others = modes.entries().filter(move |(name, _)| *name != own).filter_map(|(_, mode)| mode.text());
    (!modes.is_null() && !modes.has_unknown()).then_some(others)
}

fn is_last_system_pool(subject: &Subject<'_>) -> bool {
    is_system(subject.prior) && other_pools(subject).is_some_and(|mut modes| !modes.any(|mode| mode == "System"))
}

fn network_of(pool: &Value) -> Option<String> {
    let subnet = pool.at("vnet_subnet_id").text()?.to_lowercase();
    subnet.split_once("/subnets/").map(|(network, _)| network.to_owned())
}

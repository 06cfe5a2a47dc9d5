//! What GKE would refuse, foreseen. A limit on one argument alone stands in that argument's row instead.
//!
//! A pool's cluster may be changed or replaced in the same apply, so a rule that reads its settings only warns.

mod autopilot;
mod capacity;
mod cluster;
mod dataplane;
mod features;
mod kubelet;
mod machine;
mod maintenance;
mod marks;
mod network;
mod pool;
mod telemetry;
#[cfg(test)]
mod tests;

use poolwright_model::verdict::{
    any_at_fault, at_fault, either, in_force, is, is_set, naming, number, texts_at_fault, when,
};
use poolwright_model::{RuleSet, Value};

use crate::name::region;

const fn under(under: &'static str, rules: &'static [poolwright_model::Rule]) -> RuleSet {
    RuleSet { under, rules }
}

pub const POOL: &[RuleSet] = &[
    under("", pool::STANDALONE),
    under("", features::STANDALONE),
    under("", pool::POOL),
    under("", capacity::POOL),
    under("node_config", machine::NODE_CONFIG),
    under("node_config", capacity::NODE_CONFIG),
    under("node_config", marks::NODE_CONFIG),
    under("node_config", marks::RESOURCE_LABELS),
    under("node_config", marks::MANAGER_TAGS),
    under("node_config", marks::NETWORK_TAGS),
    under("node_config.kubelet_config", kubelet::KUBELET),
    under("node_config.linux_node_config", kubelet::LINUX),
    under("node_config.containerd_config", kubelet::CONTAINERD),
];

pub const CLUSTER: &[RuleSet] = &[
    under("", cluster::CLUSTER),
    under("", network::CLUSTER),
    under("", autopilot::CLUSTER),
    under("", dataplane::CLUSTER),
    under("", features::CLUSTER),
    under("", telemetry::CLUSTER),
    under("", marks::RESOURCE_LABELS),
    under("maintenance_policy", maintenance::POLICY),
    under("node_pool_auto_config", marks::MANAGER_TAGS),
    under("node_pool_auto_config.network_tags", marks::NETWORK_TAGS),
    under("node_pool_defaults.node_config_defaults.containerd_config", kubelet::CONTAINERD),
    under("node_config", machine::NODE_CONFIG),
    under("node_config", capacity::NODE_CONFIG),
    under("node_config", marks::NODE_CONFIG),
    under("node_config", marks::RESOURCE_LABELS),
    under("node_config", marks::MANAGER_TAGS),
    under("node_config", marks::NETWORK_TAGS),
    under("node_config.kubelet_config", kubelet::KUBELET),
    under("node_config.linux_node_config", kubelet::LINUX),
    under("node_config.containerd_config", kubelet::CONTAINERD),
    under("node_pool", pool::POOL),
    under("node_pool", capacity::POOL),
    under("node_pool.node_config", machine::NODE_CONFIG),
    under("node_pool.node_config", capacity::NODE_CONFIG),
    under("node_pool.node_config", marks::NODE_CONFIG),
    under("node_pool.node_config", marks::RESOURCE_LABELS),
    under("node_pool.node_config", marks::MANAGER_TAGS),
    under("node_pool.node_config", marks::NETWORK_TAGS),
    under("node_pool.node_config.kubelet_config", kubelet::KUBELET),
    under("node_pool.node_config.linux_node_config", kubelet::LINUX),
    under("node_pool.node_config.containerd_config", kubelet::CONTAINERD),
];

const GCLOUD: &str = "gcloud refuses it before sending";
const MANUAL: &str = "The manual of hashicorp/google";

/// Whether a flag is false, and not just unset.
fn is_off(block: &Value, path: &str) -> bool {
    block.at(path).as_bool() == Some(false)
}

fn is_autopilot(cluster: &Value) -> bool {
    cluster.at("enable_autopilot").is_true()
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.entries().map(|(key, _)| key)
}

/// Those of `zones` that are not zones of the region that `location` is or lies in.
fn foreign_zones(zones: &Value, location: &str) -> Option<String> {
    let prefix = format!("{}-", region(location));
    naming(texts_at_fault(zones, |zone| !zone.is_empty() && !zone.starts_with(&prefix)))
}

/// Whether a cluster is known to run without Workload Identity.
fn lacks_workload_identity(cluster: &Value) -> bool {
    !cluster.is_null()
        && cluster.at("enable_autopilot").is_zero()
        && cluster.at("workload_identity_config.workload_pool").is_empty()
}

//! Rules that catch at plan time what GKE would refuse. A limit on a single argument is in that argument's row instead.
//!
//! A pool's cluster may be changed or replaced in the same apply, so a rule that reads its settings only warns.

mod autopilot;
mod capacity;
mod cluster;
mod common;
mod dataplane;
mod features;
mod kubelet;
mod labels;
mod machine;
mod maintenance;
mod network;
mod pool;
pub(crate) mod preflight;
mod telemetry;
#[cfg(test)]
mod tests;

use poolwright_model::RuleSet;

const fn under(under: &'static str, rules: &'static [poolwright_model::Rule]) -> RuleSet {
    RuleSet { under, rules }
}

pub(crate) const POOL: &[RuleSet] = &[
    under("", pool::STANDALONE),
    under("", features::STANDALONE),
    under("", pool::POOL),
    under("", capacity::POOL),
    under("node_config", machine::NODE_CONFIG),
    under("node_config", capacity::NODE_CONFIG),
    under("node_config", labels::NODE_CONFIG),
    under("node_config", labels::RESOURCE_LABELS),
    under("node_config", labels::MANAGER_TAGS),
    under("node_config", labels::NETWORK_TAGS),
    under("node_config.kubelet_config", kubelet::KUBELET),
    under("node_config.linux_node_config", kubelet::LINUX),
    under("node_config.containerd_config", kubelet::CONTAINERD),
];

pub(crate) const CLUSTER: &[RuleSet] = &[
    under("", cluster::CLUSTER),
    under("", network::CLUSTER),
    under("", autopilot::CLUSTER),
    under("", dataplane::CLUSTER),
    under("", features::CLUSTER),
    under("", telemetry::CLUSTER),
    under("", labels::RESOURCE_LABELS),
    under("maintenance_policy", maintenance::POLICY),
    under("node_pool_auto_config", labels::MANAGER_TAGS),
    under("node_pool_auto_config.network_tags", labels::NETWORK_TAGS),
    under("node_pool_defaults.node_config_defaults.containerd_config", kubelet::CONTAINERD),
    under("node_config", machine::NODE_CONFIG),
    under("node_config", capacity::NODE_CONFIG),
    under("node_config", labels::NODE_CONFIG),
    under("node_config", labels::RESOURCE_LABELS),
    under("node_config", labels::MANAGER_TAGS),
    under("node_config", labels::NETWORK_TAGS),
    under("node_config.kubelet_config", kubelet::KUBELET),
    under("node_config.linux_node_config", kubelet::LINUX),
    under("node_config.containerd_config", kubelet::CONTAINERD),
    under("node_pool", pool::POOL),
    under("node_pool", capacity::POOL),
    under("node_pool.node_config", machine::NODE_CONFIG),
    under("node_pool.node_config", capacity::NODE_CONFIG),
    under("node_pool.node_config", labels::NODE_CONFIG),
    under("node_pool.node_config", labels::RESOURCE_LABELS),
    under("node_pool.node_config", labels::MANAGER_TAGS),
    under("node_pool.node_config", labels::NETWORK_TAGS),
    under("node_pool.node_config.kubelet_config", kubelet::KUBELET),
    under("node_pool.node_config.linux_node_config", kubelet::LINUX),
    under("node_pool.node_config.containerd_config", kubelet::CONTAINERD),
];

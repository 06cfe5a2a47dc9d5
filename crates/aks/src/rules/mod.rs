//! Rules that predict what AKS would refuse. A limit on a single argument is declared in that argument's row instead.
//!
//! A pool's cluster may be changing in the same apply, so a rule that reads a changeable setting of it only warns.

mod cluster;
mod control_plane;
mod features;
mod machine;
mod maintenance;
mod network;
mod outbound;
mod placement;
mod pod_network;
mod pool;
mod predicates;
pub(crate) mod preflight;
mod proxy;
mod sources;
#[cfg(test)]
mod tests;
mod versions;
mod windows;

use poolwright_model::{Rule, RuleSet};

pub(crate) use self::placement::POOL_MODES;
use self::predicates::DEFAULT_POOL;

const fn under(under: &'static str, rules: &'static [Rule]) -> RuleSet {
    RuleSet { under, rules }
}

pub(crate) const POOL: &[RuleSet] = &[
    under("", pool::STANDALONE),
    under("", pool::ANY),
    under("", machine::ANY),
    under("", placement::STANDALONE),
    under("", placement::ANY),
    under("", versions::STANDALONE),
    under("", versions::ANY),
    under("", windows::STANDALONE),
    under("", features::STANDALONE),
    under("", pod_network::STANDALONE),
];

pub(crate) const CLUSTER: &[RuleSet] = &[
    under("", cluster::CLUSTER),
    under("", network::CLUSTER),
    under("", versions::CLUSTER),
    under("", windows::CLUSTER),
    under("", control_plane::CLUSTER),
    under("", proxy::CLUSTER),
    under("", features::CLUSTER),
    under("", outbound::CLUSTER),
    under("", pod_network::CLUSTER),
    under("network_profile", network::PROFILE),
    under("network_profile", outbound::PROFILE),
    under("network_profile", pod_network::PROFILE),
    under("maintenance_window_auto_upgrade", maintenance::WINDOW),
    under("maintenance_window_node_os", maintenance::WINDOW),
    under(DEFAULT_POOL, pool::DEFAULT),
    under(DEFAULT_POOL, pool::ANY),
    under(DEFAULT_POOL, machine::ANY),
    under(DEFAULT_POOL, placement::ANY),
    under(DEFAULT_POOL, versions::ANY),
];

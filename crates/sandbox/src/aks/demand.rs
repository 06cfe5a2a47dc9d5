//! The machines that pools have now, or need at the peak of a change.

use super::cluster::Cluster;
use super::operations::OperationKind;
use super::pool::{Machines, Pool, vm_sizes};
use crate::fields::Fields;
use crate::version::Version;

/// From this minor version on, an upgrade falls back to one surge node if its full surge does not fit.
const FALLS_BACK_FROM: u32 = 35;

pub(super) struct Demand<'a> {
    pub cluster: &'a Cluster,
    pub pool: &'a Pool,
    /// The size of each machine, surge included.
    pub sizes: Vec<&'a str>,
    pub surge: usize,
}

impl<'a> Demand<'a> {
    fn new(cluster: &'a Cluster, pool: &'a Pool) -> Self {
        let is_stopped = pool.properties.text("powerState.code") == "Stopped";
        Self { cluster, pool, sizes: if is_stopped { Vec::new() } else { vm_sizes(&pool.properties) }, surge: 0 }
    }

    /// The machines that a cluster's pools have now.
    pub(super) fn current(cluster: &'a Cluster) -> Vec<Self> {
        let pools = cluster.pools.iter().filter(|pool| pool.machines != Machines::Absent);
        pools.map(|pool| Self::new(cluster, pool)).collect()
    }

    /// The machines that a cluster needs during a PUT of the pool `only`, or of the whole cluster.
    pub(super) fn peak(before: Option<&Cluster>, after: &'a Cluster, only: Option<&str>) -> Vec<Self> {
        let is_put = |pool: &Pool| only.is_none_or(|name| name == pool.name);
        let with_surge = |pool: &'a Pool| {
            let mut demand = Self::new(after, pool);
            let old = before.and_then(|before| before.pool(&pool.name));
            if old.is_some_and(|old| old.machines != Machines::Absent && old.verb_for(pool) == OperationKind::Upgrading)
            {
                demand.surge = surge(pool, demand.sizes.len());
                demand.sizes.extend_from_within(..demand.surge);
            }
            demand
        };
        after.pools.iter().filter(|pool| pool.machines != Machines::Absent || is_put(pool)).map(with_surge).collect()
    }

    pub(super) fn nodes(&self) -> u64 {
        self.sizes.len() as u64
    }

    pub(super) fn is_spot(&self) -> bool {
        self.pool.properties.text("scaleSetPriority") == "Spot"
    }
}

/// The number of surge nodes in an upgrade, at most `nodes`. A Spot pool has none.
fn surge(pool: &Pool, nodes: usize) -> usize {
    let setting = pool.properties.text("upgradeSettings.maxSurge");
    let asked = match setting.strip_suffix('%') {
        Some(percent) => nodes.saturating_mul(percent.parse().unwrap_or(0)).div_ceil(100),
        None => setting.parse().unwrap_or(0),
    };
    let version = Version::parse(pool.properties.text("currentOrchestratorVersion"));
    asked.min(if version.is_some_and(|version| version.minor >= FALLS_BACK_FROM) { nodes.min(1) } else { nodes })
}

//! Checks a change to a cluster or a pool against the limits.

use super::cluster::Cluster;
use super::demand::Demand;
use super::pool::Machines;
use super::{Answer, Azure, sizes};
use crate::fields::Fields;
use crate::limits::AzureLimits;

impl Azure {
    /// Checks a PUT of the pool `only`, or of the whole cluster, that would result in `after`.
    /// If AKS would accept it and then fail its operation, this returns the reason.
    pub(super) fn admit(&self, after: &Cluster, only: Option<&str>, limits: &AzureLimits) -> Answer<Option<String>> {
        let before = self.clusters.get(&after.key());
        for pool in after.pools.iter().filter(|pool| only.is_none_or(|name| name == pool.name)) {
            let old = before.and_then(|before| before.pool(&pool.name)).filter(|old| old.machines != Machines::Absent);
            let kept = old.map(|old| sizes::named_by(&old.properties)).unwrap_or_default();
            for size in sizes::named_by(&pool.properties) {
                if !kept.iter().any(|kept| kept.eq_ignore_ascii_case(size)) {
                    sizes::check(size, &pool.properties, after.region(), limits)?;
                }
            }
        }
        let current = before.map(Demand::current).unwrap_or_default();
        self.find_room(after, &current, &Demand::peak(before, after, only), limits)
    }

    /// Whether the autoscaler would get one more machine for a pool.
    pub(super) fn can_grow(&self, cluster: &Cluster, pool: &str, limits: &AzureLimits) -> bool {
        if !limits_amounts(limits) {
            return true;
        }
        let mut wanted = Demand::current(cluster);
        for demand in wanted.iter_mut().filter(|demand| demand.pool.name == pool) {
            demand.sizes.push(demand.pool.properties.text("vmSize"));
        }
        matches!(self.find_room(cluster, &Demand::current(cluster), &wanted, limits), Ok(None))
    }

    fn find_room(
        &self,
        cluster: &Cluster,
        current: &[Demand],
        wanted: &[Demand],
        limits: &AzureLimits,
    ) -> Answer<Option<String>> {
        if !limits_amounts(limits) {
            return Ok(None);
        }
        self.check_quota(cluster.region(), current, wanted, limits)?;
        self.check_addresses(cluster, current, wanted, limits)
    }
}

fn limits_amounts(limits: &AzureLimits) -> bool {
    limits.pod_ranges || !limits.quotas.is_empty() || !limits.subnets.is_empty()
}

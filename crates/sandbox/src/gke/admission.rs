//! Checks a change to a cluster or its pools against the limits.

use super::cluster::Cluster;
use super::container::Container;
use super::refusal::Result;
use super::{addresses, demand, machines, quota};
use crate::limits::GoogleLimits;

impl Container {
    /// Checks a request that would result in `after`.
    /// If GKE would accept it and then fail its operation, this returns the reason.
    pub(super) fn admit(&self, after: &Cluster, limits: &GoogleLimits) -> Result<Option<String>> {
        let before = self.cluster_with_id(&after.id());
        for pool in demand::provisioned(after) {
            machines::check(before.and_then(|before| before.pool(pool.name()).ok()), pool, limits)?;
        }
        if !limits_amounts(limits) {
            return Ok(None);
        }
        quota::check(self, before, after, limits)?;
        Ok(addresses::exhaustion(self, before, after, limits))
    }

    /// Whether the autoscaler would get one more machine for a pool.
    pub(super) fn can_grow(&self, cluster: &Cluster, pool: &str, limits: &GoogleLimits) -> bool {
        if !limits_amounts(limits) {
            return true;
        }
        let mut grown = cluster.clone();
        if let Some(group) = grown.pool_mut(pool).and_then(|pool| pool.groups.first_mut()) {
            group.size = group.size.saturating_add(1);
        }
        matches!(self.admit(&grown, limits), Ok(None))
    }
}

fn limits_amounts(limits: &GoogleLimits) -> bool {
    limits.pod_ranges || !(limits.quotas.is_empty() && limits.family_quotas.is_empty() && limits.subnetworks.is_empty())
}

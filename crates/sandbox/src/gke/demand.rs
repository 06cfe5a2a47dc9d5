//! The quota or addresses that a cluster's nodes use now, and at the peak of a change.

use super::cluster::Cluster;
use super::pool::Pool;
use crate::fields::Fields;
use crate::resource_totals::ResourceTotals;

/// What the cluster's nodes use now. `cost` gives the use of a number of nodes of one pool.
pub(super) fn current<K: Ord>(
    cluster: &Cluster,
    cost: impl Fn(&Cluster, &Pool, u64) -> ResourceTotals<K>,
) -> ResourceTotals<K> {
    provisioned(cluster).flat_map(|pool| cost(cluster, pool, nodes(pool))).collect()
}

/// Like [`current`], while the cluster goes from `before` to `after`.
pub(super) fn peak<K: Ord>(
    before: Option<&Cluster>,
    after: &Cluster,
    cost: impl Fn(&Cluster, &Pool, u64) -> ResourceTotals<K>,
) -> ResourceTotals<K> {
    let of_pool = |new: &Pool| {
        let all = |pool| cost(after, pool, nodes(pool));
        match before.and_then(|before| before.pool(new.name()).ok()).filter(|old| old.generation != new.generation) {
            // The peak is at the start (all old nodes and a new surge) or the end (all new nodes and an old surge).
            Some(old) => all(old).plus(cost(after, new, surge(new))).max(all(new).plus(cost(after, old, surge(new)))),
            None => all(new),
        }
    };
    provisioned(after).flat_map(of_pool).collect()
}

/// The pools whose machines count against the project's quotas.
pub(super) fn provisioned(cluster: &Cluster) -> impl Iterator<Item = &Pool> {
    cluster.pools.iter().filter(|pool| !cluster.is_autopilot() && pool.settings.text("status") != "ERROR")
}

fn nodes(pool: &Pool) -> u64 {
    pool.groups.iter().map(|group| group.count() as u64).fold(0, u64::saturating_add)
}

/// The extra nodes during an upgrade. A surge upgrade takes one zone at a time, and blue-green doubles the pool.
fn surge(pool: &Pool) -> u64 {
    if pool.settings.text("upgradeSettings.strategy") == "BLUE_GREEN" {
        return nodes(pool);
    }
    let largest = pool.groups.iter().map(|group| group.size).max().unwrap_or(0);
    pool.settings.number("upgradeSettings.maxSurge").min(largest).max(0).unsigned_abs()
}

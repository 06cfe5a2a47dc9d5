//! Whether the cluster that a context reaches is the one that a plan changes.

use poolwright_forecast::{Pools, Snapshot};

use super::clusters::{PlannedCluster, authority};
use super::contexts::{KubeContext, Pairing};
use super::disruption;

/// The evidence that the live cluster is the planned one, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// Nothing says that it is another cluster, and it has pools of the right names.
    PoolNames,
    /// The API server's address matches. Two private clusters can share one.
    Address,
    PolicyFile,
    Nodes,
}

pub(crate) enum Recognition {
    /// Has a sentence for the forecast's notes if the evidence is weak.
    Yes(Option<String>),
    /// The reason, as a clause for the report.
    No(String),
}

/// One answer for each cluster that is tried against the context. A context reaches only one cluster, so the strongest
/// evidence wins.
pub(crate) fn of_each(
    clusters: &[(&PlannedCluster, Pairing)],
    context: &KubeContext,
    snapshot: &Snapshot,
) -> Vec<Recognition> {
    let evidence: Vec<_> = clusters.iter().map(|(it, pairing)| evidence(it, *pairing, context, snapshot)).collect();
    let best = evidence.iter().copied().max().flatten();
    let leaders = clusters.iter().zip(&evidence).filter(|(_, found)| **found == best && best.is_some());
    let leaders: Vec<_> = leaders.filter_map(|((cluster, _), _)| cluster.key.as_ref()).collect();
    let is_ambiguous = best < Some(Evidence::PolicyFile) && leaders.iter().any(|key| !key.may_be(leaders[0]));

    let answer = |(&(cluster, _), found): (&(&PlannedCluster, Pairing), &Option<Evidence>)| {
        let name = cluster.key.as_ref().map_or("of these changes", |key| &key.name);
        let is_a_leader = found.is_some() && cluster.key.iter().any(|key| leaders.iter().any(|it| it.may_be(key)));
        if !is_a_leader || is_ambiguous {
            let verb = if is_a_leader { "cannot be told to be" } else { "is not" };
            let server = context.target.as_ref().map_or("no server", |target| &target.server);
            let outer = cluster.key.iter().flat_map(|key| key.account.iter().chain(&key.place));
            let outer = outer.map(String::as_str).collect::<Vec<_>>().join("/");
            let outer = if outer.is_empty() { outer } else { format!(" in {outer}") };
            return Recognition::No(format!(
                "context {}, which points at {server}, {verb} for cluster {name}{outer}",
                context.name
            ));
        }
        Recognition::Yes(match best {
            Some(Evidence::PoolNames) => {
                Some(format!("The context is taken to be for cluster {name} by the names of its pools alone."))
            }
            Some(Evidence::PolicyFile) if !has_its_pools(cluster, snapshot) => {
                Some("The policy names this context, and none of its nodes is in a pool that the plan has.".to_owned())
            }
            _ => None,
        })
    };
    clusters.iter().zip(&evidence).map(answer).collect()
}

fn evidence(
    cluster: &PlannedCluster,
    pairing: Pairing,
    context: &KubeContext,
    snapshot: &Snapshot,
) -> Option<Evidence> {
    let states: Vec<_> = cluster.members().map(|resource| &resource.prior.state).filter(|it| !it.is_null()).collect();
    let key = cluster.key.as_ref().filter(|_| !states.is_empty())?;
    let (servers, target) = (cluster.servers(), context.target.as_ref()?);
    // A different address may be a tunnel to the same cluster, so evidence from the Nodes comes first.
    match (cluster.family.recognises)(key, &states, target, snapshot) {
        Some(is_it) => is_it.then_some(Evidence::Nodes),
        None if pairing == Pairing::NamedInPolicy => Some(Evidence::PolicyFile),
        None if servers.contains(&authority(&target.server)) => Some(Evidence::Address),
        None => (servers.is_empty() && has_its_pools(cluster, snapshot)).then_some(Evidence::PoolNames),
    }
}

fn has_its_pools(cluster: &PlannedCluster, snapshot: &Snapshot) -> bool {
    let Pools { labels, pools, .. } = disruption::pools(cluster, None);
    let mut live = labels.iter().flat_map(|label| snapshot.node_label_values(label));
    live.any(|name| pools.iter().any(|pool| pool.is_named(name)))
}

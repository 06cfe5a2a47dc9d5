//! The forecast for each cluster that the plan disturbs, with all of its changes taken together.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use poolwright_cluster::{Access, Kubeconfig, Target};
use poolwright_forecast::{Change, Forecast, Pools, Snapshot, forecast};

use super::clusters::Cluster;
use super::disruption::{self, Disruption};
use super::report::{ClusterForecast, Status};
use super::resource::Resource;

const WITHHELD: &str = "not shown, as it would give away a sensitive value";

/// The cluster that `--kubeconfig` names.
pub struct Live {
    client: poolwright_cluster::Cluster,
    target: Target,
}

impl Live {
    /// Reads the file, and sends nothing.
    pub fn open(kubeconfig: &Path, context: Option<String>) -> Result<Self> {
        let access =
            Access { kubeconfig: Kubeconfig::Files(vec![kubeconfig.to_owned()]), context, ..Access::default() };
        let client = poolwright_cluster::Cluster::new(access);
        Ok(Self { target: client.target().context("--kubeconfig cannot be used")?, client })
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let snapshot = runtime.block_on(self.client.snapshot());
        // A name lookup or a credential plugin that hangs must not hold up the report.
        runtime.shutdown_background();
        Ok(snapshot?)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    Proven,
    /// Nothing says that it is another cluster, and it has pools of the right names.
    Likely,
    No,
}

pub fn all<'a>(
    resources: &'a [Resource<'a>],
    clusters: &[Cluster<'a>],
    live: Option<&Live>,
) -> Vec<ClusterForecast<'a>> {
    let disturbed = clusters.iter().map(|cluster| (cluster, disruption::of_cluster(cluster, None)));
    let disturbed: Vec<_> = disturbed.filter(|(_, parts)| parts.iter().any(Disruption::matters)).collect();
    let taints: Vec<_> = resources.iter().filter_map(disruption::of_node_taint).collect();
    if disturbed.is_empty() && !taints.iter().any(Disruption::matters) {
        return Vec::new();
    }
    match live.map(|live| (live, live.snapshot())) {
        Some((live, Ok(snapshot))) => with_snapshot(clusters, taints, &live.target, &snapshot),
        failed => {
            let reason = failed.and_then(|(_, read)| read.err()).map(|error| error.to_string());
            let groups = disturbed.into_iter().map(|(_, parts)| parts).chain([taints]);
            groups.filter_map(|parts| unknown(&parts, reason.clone())).collect()
        }
    }
}

fn with_snapshot<'a>(
    clusters: &[Cluster<'a>],
    taints: Vec<Disruption<'a>>,
    target: &Target,
    snapshot: &Snapshot,
) -> Vec<ClusterForecast<'a>> {
    let is_here = |change: &Change| matches!(change, Change::EditNode { node, .. } if snapshot.has_node(node));
    let (mut taints, elsewhere): (Vec<_>, Vec<_>) =
        taints.into_iter().partition(|taint| taint.changes.iter().filter(|it| it.is_disruptive()).all(is_here));
    let matches: Vec<_> = clusters.iter().map(|cluster| matches(cluster, target, snapshot)).collect();
    let best = if matches.contains(&Match::Proven) { Match::Proven } else { Match::Likely };
    let is_ambiguous = best == Match::Likely && matches.iter().filter(|it| **it == best).count() > 1;

    let mut forecasts = Vec::new();
    for (cluster, found) in clusters.iter().zip(matches) {
        let mut parts = disruption::of_cluster(cluster, Some(snapshot));
        let name = cluster.key.as_ref().map_or("of these changes", |key| &key.name);
        if found != best || is_ambiguous {
            let verb = if found == best { "cannot be told to be" } else { "is not" };
            let reason = format!("the kubeconfig, which points at {}, {verb} for cluster {name}", target.server);
            forecasts.extend(unknown(&parts, Some(reason)));
            continue;
        }
        parts.append(&mut taints);
        let note = format!("The kubeconfig is taken to be for cluster {name} by the names of its pools alone.");
        let pools = disruption::pools(cluster, Some(snapshot));
        forecasts.extend(judge(&parts, &pools, snapshot, (found == Match::Likely).then_some(note)));
    }
    forecasts.extend(judge(&taints, &Pools::default(), snapshot, None));
    forecasts.extend(unknown(&elsewhere, Some(format!("the cluster at {} has no such node", target.server))));
    forecasts
}

fn matches(cluster: &Cluster, target: &Target, snapshot: &Snapshot) -> Match {
    let family = cluster.family;
    let states: Vec<_> = cluster.members().map(|resource| &resource.prior.state).filter(|it| !it.is_null()).collect();
    let Some(key) = cluster.key.as_ref().filter(|_| !states.is_empty()) else { return Match::No };
    let own = cluster.resource.map(|resource| &resource.prior.state);
    let addresses: Vec<_> = family.addresses.iter().filter_map(|attribute| own?.at(attribute).text()).collect();
    if addresses.iter().any(|address| authority(address).eq_ignore_ascii_case(authority(&target.server))) {
        return Match::Proven;
    }
    // Another address may be a tunnel to the same cluster, so what the Nodes say comes first.
    match (family.recognises)(key, &states, target, snapshot) {
        Some(true) => Match::Proven,
        Some(false) => Match::No,
        None => {
            let Pools { labels, pools } = disruption::pools(cluster, None);
            let mut live = labels.iter().flat_map(|label| snapshot.node_label_values(label));
            let has_its_pools = live.any(|name| pools.iter().any(|pool| pool.is_named(name)));
            if has_its_pools && addresses.is_empty() { Match::Likely } else { Match::No }
        }
    }
}

fn authority(address: &str) -> &str {
    address.trim_start_matches("https://").trim_end_matches('/').trim_end_matches(":443")
}

fn causes<'a>(parts: &[Disruption<'a>]) -> Option<Vec<&'a Resource<'a>>> {
    let mut causes: Vec<_> = parts.iter().filter(|part| part.matters()).map(|part| part.resource).collect();
    causes.sort_by_key(|resource| &resource.entry.address);
    causes.dedup_by_key(|resource| &resource.entry.address);
    (!causes.is_empty()).then_some(causes)
}

fn gives_away(parts: &[Disruption], text: &str) -> bool {
    parts.iter().any(|part| part.resource.secrets.are_in(text))
}

/// `reason` is `None` where no forecast was asked for.
fn unknown<'a>(parts: &[Disruption<'a>], reason: Option<String>) -> Option<ClusterForecast<'a>> {
    let reason =
        reason.map(|reason| if gives_away(parts, &reason) { format!("the cause is {WITHHELD}") } else { reason });
    Some(ClusterForecast { causes: causes(parts)?, status: reason.map_or(Status::NotAsked, Status::Unknown) })
}

fn judge<'a>(
    parts: &[Disruption<'a>],
    pools: &Pools,
    snapshot: &Snapshot,
    note: Option<String>,
) -> Option<ClusterForecast<'a>> {
    let causes = causes(parts)?;
    if let Some((address, argument)) =
        parts.iter().find_map(|it| Some((&it.resource.entry.address, it.unknown.as_ref()?)))
    {
        let status = Status::Unknown(format!("`{argument}` of {address} is not known until apply"));
        return Some(ClusterForecast { causes, status });
    }
    let changes: Vec<_> = parts.iter().flat_map(|part| part.changes.iter().cloned()).collect();
    let Forecast { mut pods, budgets, outages, mut notes } = forecast(snapshot, pools, &changes);
    notes.extend(note);
    notes.retain(|note| !gives_away(parts, note));
    let withheld: Arc<str> = format!("the reason is {WITHHELD}").into();
    pods.iter_mut().filter(|pod| gives_away(parts, &pod.reason)).for_each(|pod| pod.reason = Arc::clone(&withheld));
    Some(ClusterForecast { causes, status: Status::Known(Forecast { pods, budgets, outages, notes }) })
}

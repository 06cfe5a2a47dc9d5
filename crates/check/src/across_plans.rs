//! Merges the entries that several plans have for one cluster, so that one forecast covers all their changes.

use std::collections::HashMap;

use super::clusters::{PlannedCluster, sole};
use super::resource::{PlannedAction, PlannedResource};

/// Two plans that change one object in different ways cannot both be applied, so their clusters are not merged.
pub(crate) fn join<'a>(clusters: impl Iterator<Item = PlannedCluster<'a>>) -> Vec<PlannedCluster<'a>> {
    let (whole, pools_alone): (Vec<_>, Vec<_>) = clusters.partition(|cluster| cluster.resource.is_some());
    let (mut joined, mut by_name) = (Vec::<PlannedCluster>::new(), HashMap::<String, Vec<usize>>::new());
    for cluster in whole.into_iter().chain(pools_alone) {
        let Some(key) = &cluster.key else {
            joined.push(cluster);
            continue;
        };
        let namesakes = by_name.entry(key.name.clone()).or_default();
        let same = sole(namesakes.iter().copied().filter(|position| are_the_same(&joined[*position], &cluster)));
        match same.and_then(|position| Some((position, union(&joined[position], &cluster)?))) {
            Some((position, both)) => joined[position] = both,
            None => {
                namesakes.push(joined.len());
                joined.push(cluster);
            }
        }
    }
    joined
}

fn are_the_same(a: &PlannedCluster, b: &PlannedCluster) -> bool {
    let plan = b.members().next().map(|resource| resource.plan_number);
    let exists =
        |cluster: &PlannedCluster| cluster.resource.is_none_or(|resource| resource.action != PlannedAction::Create);
    std::ptr::eq(a.family, b.family)
        && a.key.as_ref().zip(b.key.as_ref()).is_some_and(|(a, b)| a.may_be(b))
        && a.members().all(|resource| Some(resource.plan_number) != plan)
        && exists(a)
        && exists(b)
        && (b.resource.is_none() || a.servers() == b.servers())
}

/// `None` if the two plans change one object in different ways.
fn union<'a>(a: &PlannedCluster<'a>, b: &PlannedCluster<'a>) -> Option<PlannedCluster<'a>> {
    let resource = match (a.resource, b.resource) {
        (Some(a), Some(b)) => Some(either(a, b)?),
        (a, b) => a.or(b),
    };
    let name = a.family.pool.format.arguments.name;
    let identity =
        |pool: &'a PlannedResource<'a>| Some((pool.identity().get(name).text()?, pool.action == PlannedAction::Create));
    let mut pools = a.pools.clone();
    let positions: HashMap<_, usize> = pools.iter().zip(0..).filter_map(|(it, at)| Some((identity(it)?, at))).collect();
    for pool in &b.pools {
        match identity(pool).and_then(|identity| positions.get(&identity)) {
            Some(position) => pools[*position] = either(pools[*position], pool)?,
            None => pools.push(pool),
        }
    }
    Some(PlannedCluster { family: a.family, key: a.key.clone(), resource, pools })
}

/// Picks, of two plans' entries for one object, the entry that changes the object.
fn either<'a>(a: &'a PlannedResource<'a>, b: &'a PlannedResource<'a>) -> Option<&'a PlannedResource<'a>> {
    match (a.action, b.action) {
        (_, PlannedAction::NoOp) => Some(a),
        (PlannedAction::NoOp, _) => Some(b),
        _ => (a.action == b.action && a.intent.most == b.intent.most).then_some(a),
    }
}

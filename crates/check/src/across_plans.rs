//! Joins the parts that several plans have of one cluster, so that its forecast takes all their changes together.

use std::collections::HashMap;

use super::clusters::{Cluster, sole};
use super::resource::{Doing, Resource};

/// Two plans that change one object in different ways cannot both be applied, so those stay apart.
pub fn join<'a>(clusters: impl Iterator<Item = Cluster<'a>>) -> Vec<Cluster<'a>> {
    let (whole, pools_alone): (Vec<_>, Vec<_>) = clusters.partition(|cluster| cluster.resource.is_some());
    let (mut joined, mut by_name) = (Vec::<Cluster>::new(), HashMap::<String, Vec<usize>>::new());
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

fn are_the_same(a: &Cluster, b: &Cluster) -> bool {
    let plan = b.members().next().map(|resource| resource.plan_number);
    let exists = |cluster: &Cluster| cluster.resource.is_none_or(|resource| resource.doing != Doing::Create);
    std::ptr::eq(a.family, b.family)
        && a.key.as_ref().zip(b.key.as_ref()).is_some_and(|(a, b)| a.may_be(b))
        && a.members().all(|resource| Some(resource.plan_number) != plan)
        && exists(a)
        && exists(b)
        && (b.resource.is_none() || a.servers() == b.servers())
}

/// `None` if they disagree about an object.
fn union<'a>(a: &Cluster<'a>, b: &Cluster<'a>) -> Option<Cluster<'a>> {
    let resource = match (a.resource, b.resource) {
        (Some(a), Some(b)) => Some(either(a, b)?),
        (a, b) => a.or(b),
    };
    let name = a.family.pool.format.arguments.name;
    let identity = |pool: &'a Resource<'a>| Some((pool.identity().get(name).text()?, pool.doing == Doing::Create));
    let mut pools = a.pools.clone();
    let positions: HashMap<_, usize> = pools.iter().zip(0..).filter_map(|(it, at)| Some((identity(it)?, at))).collect();
    for pool in &b.pools {
        match identity(pool).and_then(|identity| positions.get(&identity)) {
            Some(position) => pools[*position] = either(pools[*position], pool)?,
            None => pools.push(pool),
        }
    }
    Some(Cluster { family: a.family, key: a.key.clone(), resource, pools })
}

/// Of two entries for one object, the one that changes it.
fn either<'a>(a: &'a Resource<'a>, b: &'a Resource<'a>) -> Option<&'a Resource<'a>> {
    match (a.doing, b.doing) {
        (_, Doing::Nothing) => Some(a),
        (Doing::Nothing, _) => Some(b),
        _ => (a.doing == b.doing && a.intent.most == b.intent.most).then_some(a),
    }
}

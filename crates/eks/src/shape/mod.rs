//! What a node group's Nodes look like, for the forecast.
//!
//! A document may have the grafts `@zones` (the zones of its subnets), `@region` and `@templateInstanceType`. Each is
//! absent where it is not known.

mod allocatable;
mod group;
mod labels;
#[cfg(test)]
mod tests;

use poolwright_forecast::{AutoscalerKind, Pool, Shape};
use poolwright_model::{Json, Taint};

use self::group::Group;
use crate::fields::{DESIRED, MAX, MIN, count, strings_at};

pub(crate) fn describe(group: &Json) -> Pool {
    sized(Group(group), count(group, DESIRED))
}

pub(crate) fn describe_planned(before: Option<&Json>, after: &Json) -> Pool {
    // New bounds can move a count that the plan does not give.
    sized(Group(after), count(after, DESIRED).or_else(|| count(before?, DESIRED)))
}

fn sized(group: Group, nodes: Option<u32>) -> Pool {
    let (min, max) = (count(group.0, MIN).unwrap_or(0), count(group.0, MAX));
    Pool {
        name: group.0["nodegroupName"].as_str().map(str::to_owned),
        shape: shape(group),
        nodes: nodes.map(|nodes| nodes.max(min).min(max.unwrap_or(u32::MAX))),
        max_nodes: max.filter(|max| min < *max),
        autoscaler: AutoscalerKind::Workload,
    }
}

fn shape(group: Group) -> Shape {
    let (types, machines) = (group.instance_types(), group.machines());
    let sizes = Vec::from_iter(machines.iter().map(|machine| (machine.cpus, machine.memory_mib, machine.gpus)));
    let mut zones = group.texts("@zones");
    zones.sort_unstable();
    zones.dedup();
    Shape {
        labels: strings_at(group.0, "labels"),
        taints: group.0["taints"].as_array().into_iter().flatten().filter_map(Taint::from_cloud).collect(),
        machine: (!types.is_empty()).then(|| types.join(" or ")),
        mixes_sizes: types.len() > 1 && (sizes.is_empty() || sizes.windows(2).any(|pair| pair[0] != pair[1])),
        allocatable: allocatable::estimate(group),
        reservations: allocatable::reservations(group),
        machine_pods: allocatable::pods(group),
        cloud_labels: labels::derived(group),
        cloud_domains: labels::unknown(!zones.is_empty()),
        zones: zones.into_iter().map(str::to_owned).collect(),
        ..Shape::default()
    }
}

//! What a node group's Nodes look like, for the forecast.
//!
//! A document may have these grafts: `@zones`, those of its subnets; `@region`; `@templateInstanceType`; and
//! `@autoscaled`, whether the cluster is known to run cluster-autoscaler. Each is absent where it is not known.

mod allocatable;
mod families;
mod group;
mod instance_type;
mod labels;
#[cfg(test)]
mod tests;

use poolwright_forecast::{Autoscaler, Pool, Shape};
use poolwright_model::{Effect, Json, Taint};

use group::Group;
pub use instance_type::Machine;

pub fn describe(group: &Json) -> Pool {
    sized(Group(group), Group(group).size("desiredSize"))
}

pub fn foresee(before: Option<&Json>, after: &Json) -> Pool {
    // New bounds can move a count that the plan does not give.
    let count = Group(after).size("desiredSize").or_else(|| Group(before?).size("desiredSize"));
    sized(Group(after), count)
}

fn sized(group: Group, count: Option<u32>) -> Pool {
    let (min, max) = (group.size("minSize").unwrap_or(0), group.size("maxSize"));
    let is_autoscaled = group.0["@autoscaled"].as_bool();
    Pool {
        name: group.0["nodegroupName"].as_str().map(str::to_owned),
        shape: shape(group),
        nodes: count.map(|count| count.max(min).min(max.unwrap_or(u32::MAX))),
        max_nodes: max.filter(|max| min < *max && is_autoscaled != Some(false)),
        autoscaler: if is_autoscaled == Some(true) { Autoscaler::Known } else { Autoscaler::Workload },
    }
}

fn shape(group: Group) -> Shape {
    let labels = group.0["labels"].as_object().into_iter().flatten();
    let (types, machines) = (group.instance_types(), group.machines());
    let sizes = Vec::from_iter(machines.iter().map(|machine| (machine.cpus, machine.memory_mib, machine.gpus)));
    let mut zones = group.texts("@zones");
    zones.sort_unstable();
    zones.dedup();
    Shape {
        labels: labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect(),
        taints: group.0["taints"].as_array().into_iter().flatten().filter_map(taint).collect(),
        machine: (!types.is_empty()).then(|| types.join(" or ")),
        mixes_sizes: types.len() > 1 && (sizes.is_empty() || sizes.windows(2).any(|pair| pair[0] != pair[1])),
        allocatable: allocatable::estimate(group),
        reserving: allocatable::reserving(group),
        machine_pods: allocatable::pods(group),
        cloud_labels: labels::derived(group),
        cloud_domains: labels::unknown(!zones.is_empty()),
        zones: zones.into_iter().map(str::to_owned).collect(),
        ..Shape::default()
    }
}

fn taint(taint: &Json) -> Option<Taint> {
    let effect = match taint["effect"].as_str()? {
        "NO_SCHEDULE" => Effect::NoSchedule,
        "PREFER_NO_SCHEDULE" => Effect::PreferNoSchedule,
        "NO_EXECUTE" => Effect::NoExecute,
        _ => return None,
    };
    Some(Taint { key: taint["key"].as_str()?.into(), value: taint["value"].as_str().unwrap_or("").into(), effect })
}

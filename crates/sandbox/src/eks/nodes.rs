//! Derives the Kubernetes Nodes of a cluster's node groups.

use serde_json::json;

use super::checks::MAX_NODES;
use super::cluster::Cluster;
use super::group::{Fleet, Group, Work};
use super::machines::{self, Machine};
use super::shapes::{CapacityType, Nodegroup, Scaling};
use super::{ids, images, subnets};
use crate::plane::{Autoscaling, ClusterShape, DrainMode, NodeShape, PoolShape, Resize, Taint};

pub(super) fn shape(cluster: &Cluster, region: &str) -> ClusterShape {
    let pools = cluster.groups.values().map(|group| {
        let (mut shown, mut fleet) = (group.shown.clone(), group.fleet.clone());
        let work = group.operation.as_ref().filter(|it| it.progress.will_succeed()).map(|operation| &operation.work);
        work.iter().for_each(|work| work.apply(&mut shown, &mut fleet));
        let launcher = fleet.as_ref().map(|fleet| Launcher { group: &shown, fleet, region });
        let nodes = launcher.as_ref().map(Launcher::live).unwrap_or_default();
        PoolShape {
            name: shown.nodegroup_name.clone(),
            drain: match work {
                Some(Work::Upgrade(upgrade)) if upgrade.force => DrainMode::EvictThenDelete,
                Some(Work::Upgrade(_)) => DrainMode::EvictOrFail,
                Some(Work::RollBack(_)) => DrainMode::RollBack,
                _ => DrainMode::Delete,
            },
            has_operation: group.operation.is_some() || cluster.has_operation(),
            autoscaling: launcher.and_then(|launcher| launcher.autoscaling(&nodes)),
            nodes,
        }
    });
    ClusterShape { id: cluster.shown.arn.clone(), pools: pools.collect() }
}

/// Adds or removes a machine for the autoscaler. None if the Node is not one of this group's.
pub(super) fn resize(group: &mut Group, resize: &Resize) -> Option<()> {
    let (Resize::Add(name) | Resize::Remove(name)) = resize;
    let (size, fleet) = (size(&group.shown), group.fleet.as_mut()?);
    let mut candidates = fleet.instances.live(size + group.shown.subnets.len());
    let index = candidates.find(|index| name.split('.').next() == Some(&host(fleet, *index)))?;
    drop(candidates);
    match resize {
        Resize::Add(_) => {
            fleet.instances.skip_to(size, index);
            group.shown.scaling_config.desired_size += 1;
        }
        Resize::Remove(_) => {
            fleet.instances.remove(index);
            group.shown.scaling_config.desired_size -= 1;
        }
    }
    Some(())
}

fn size(group: &Nodegroup) -> usize {
    group.scaling_config.desired_size.clamp(0, MAX_NODES).unsigned_abs() as usize
}

/// A machine's host name, made from its IP address. Each fleet has a /18 of its own.
fn host(fleet: &Fleet, index: usize) -> String {
    format!("ip-10-{}-{}-{}", fleet.number / 4 % 256, fleet.number % 4 * 64 + index / 250 % 64, index % 250 + 4)
}

struct Launcher<'a> {
    group: &'a Nodegroup,
    fleet: &'a Fleet,
    region: &'a str,
}

impl Launcher<'_> {
    fn live(&self) -> Vec<NodeShape> {
        self.fleet.instances.live(size(self.group)).map(|index| self.node(index)).collect()
    }

    /// A node group has no autoscaling switch, so autoscaling is off only when its minimum and maximum are equal.
    fn autoscaling(&self, nodes: &[NodeShape]) -> Option<Autoscaling> {
        let Scaling { min_size, max_size, desired_size } = self.group.scaling_config;
        // Machines are spread over subnets round-robin, so this many upcoming ones cover every zone.
        let upcoming = self.fleet.instances.upcoming(nodes.len()).take(self.group.subnets.len());
        let addable = upcoming.filter(|_| desired_size < max_size.min(MAX_NODES)).map(|index| self.node(index));
        let removable = nodes.iter().filter(|_| desired_size > min_size).map(|node| node.name.clone());
        (min_size < max_size).then(|| Autoscaling { addable: addable.collect(), removable: removable.collect() })
    }

    fn node(&self, index: usize) -> NodeShape {
        let Self { group, fleet, region } = *self;
        let letter = round_robin(&group.subnets, index).and_then(subnets::zone_letter).unwrap_or('a');
        let zone = format!("{region}{letter}");
        // On-demand groups prefer the first instance type. Spot groups use any type, so rotate through them.
        let position = if group.capacity_type == CapacityType::Spot { index } else { 0 };
        let instance_type = round_robin(&fleet.instance_types, position).unwrap_or(machines::DEFAULT_TYPE);
        let machine = Machine::of(instance_type);
        let image = match group.ami_type == images::CUSTOM {
            true => group.release_version.clone(),
            false => format!("ami-{}", ids::stable_hex(&format!("{} {}", group.release_version, group.ami_type))),
        };
        let (capacity_type, template) = (json!(group.capacity_type), group.launch_template.as_ref());
        let zone_id = subnets::zone_id(region, letter);
        let own = [
            ("eks.amazonaws.com/nodegroup", Some(group.nodegroup_name.as_str())),
            ("eks.amazonaws.com/nodegroup-image", Some(&image)),
            ("eks.amazonaws.com/capacityType", capacity_type.as_str()),
            ("eks.amazonaws.com/sourceLaunchTemplateId", template.and_then(|it| it.id.as_deref())),
            ("eks.amazonaws.com/sourceLaunchTemplateVersion", template.and_then(|it| it.version.as_deref())),
            ("kubernetes.io/arch", Some(if machine.as_ref().is_some_and(|it| it.arm) { "arm64" } else { "amd64" })),
            ("kubernetes.io/os", Some(if images::is_windows(&group.ami_type) { "windows" } else { "linux" })),
            ("node.kubernetes.io/instance-type", Some(instance_type)),
            ("topology.kubernetes.io/region", Some(region)),
            ("topology.kubernetes.io/zone", Some(&zone)),
            ("topology.k8s.aws/zone-id", Some(&zone_id)),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
        let taints = group.taints.iter().map(|taint| Taint {
            key: taint.key.clone(),
            value: taint.value.clone().unwrap_or_default(),
            effect: format!("{:?}", taint.effect),
        });
        let domain = if region == "us-east-1" { "ec2".to_owned() } else { format!("{region}.compute") };
        let name = format!("{}.{domain}.internal", host(fleet, index));
        NodeShape {
            labels: group.labels.clone().into_iter().flatten().chain(own).collect(),
            taints: taints.collect(),
            allocatable: machine.map(|machine| machine.allocatable()).unwrap_or_default(),
            version: images::kubelet_version(&group.version, &group.release_version),
            provider_id: format!("aws:///{zone}/i-{}", ids::stable_hex(&format!("{name} {}", group.nodegroup_arn))),
            name,
        }
    }
}

fn round_robin(items: &[String], index: usize) -> Option<&str> {
    items.get(index.checked_rem(items.len())?).map(String::as_str)
}

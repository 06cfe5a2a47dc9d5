//! Estimates a new node's allocatable resources: its instance type, less what the kernel and the kubelet reserve.

use poolwright_forecast::{Allocatable, Reservations, Span};

use super::group::{Group, Image};
use crate::instance_type::InstanceType;

const EVICTION_THRESHOLD_MIB: u64 = 100;

/// A range over the group's instance types. `None` if a type is unknown, and for Windows, which reserves more.
pub(super) fn estimate(group: Group) -> Option<Allocatable> {
    let machines = linux_machines(group);
    let smallest = machines.iter().min_by_key(|machine| (machine.cpus, machine.memory_mib))?;
    let across = |of: &dyn Fn(&InstanceType) -> Span| machines.iter().map(of).reduce(widened);
    let lacks_drivers =
        group.image() != Image::Custom && !["GPU", "NVIDIA"].iter().any(|it| group.ami_type().contains(it));
    Some(Allocatable {
        machine_cpus: smallest.cpus,
        machine_memory_mib: smallest.memory_mib,
        millicpus: across(&|machine| Span::exactly(millicpus(machine.cpus.into())))?,
        memory_mib: across(&|machine| seen_by_kernel(machine.memory_mib).less(reserved_mib(machine, group.image())))?,
        ephemeral_storage_mib: group.disk_gib().map_or(Span::UNKNOWN, |gib| ephemeral_storage_mib(gib.into())),
        gpus: across(&|machine| {
            Span::between(if lacks_drivers { 0 } else { machine.gpus.into() }, machine.gpus.into())
        })?,
        disk_driver: "ebs.csi.aws.com",
        disks: across(&|machine| Span::between(if machine.is_general { 8 } else { 1 }, 128))?,
    })
}

/// EKS gives all of a group's nodes the lowest limit among its types. Prefix delegation raises it towards the cap.
pub(super) fn pods(group: Group) -> Option<Span> {
    let machines = linux_machines(group);
    let least = machines.iter().map(|machine| machine.pods.min(cap(machine))).min()?;
    // With an image of the user's own, EKS sets no limit, and each node works out its own.
    let most = match group.image() {
        Image::Custom => machines.iter().map(|machine| machine.pods.max(cap(machine))).max()?,
        _ => machines.iter().map(cap).min()?,
    };
    Some(Span::between(least.into(), most.into()))
}

/// A new version of a launch template is taken to leave its disks and its kubelet's settings alone.
pub(super) fn reservations(group: Group) -> Reservations {
    let template = group.template().map(|template| template["id"].as_str());
    Reservations {
        cpu_and_memory: format!("{:?}", (group.image(), group.source_of_type())),
        storage: format!("{:?}", (group.image(), group.disk_gib(), template)),
    }
}

fn linux_machines(group: Group) -> Vec<InstanceType> {
    if group.image() == Image::Windows { Vec::new() } else { group.machines() }
}

fn widened(one: Span, other: Span) -> Span {
    Span { least: one.least.min(other.least), most: one.most.max(other.most) }
}

/// The most pods that a managed group allows on such a node.
fn cap(machine: &InstanceType) -> u32 {
    if machine.cpus < 30 { 110 } else { 250 }
}

/// The kubelet keeps 6% of the first CPU, 1% of the second, 0.5% of the next two and 0.25% of the rest.
fn millicpus(cpus: u64) -> u64 {
    let reserved = match cpus {
        ..=2 => 50 + 10 * cpus,
        3 | 4 => 60 + 5 * cpus,
        _ => 70 + 5 * cpus / 2,
    };
    (cpus * 1000).saturating_sub(reserved)
}

/// The share of the hypervisor and the kernel is not published. Real nodes lose from 12% of 512 MiB to 3% of 512 GiB.
fn seen_by_kernel(nominal_mib: u64) -> Span {
    let most_lost = (300 + nominal_mib / 20).min(nominal_mib / 6);
    Span::exactly(nominal_mib).less(Span::between(nominal_mib / 100, most_lost))
}

/// Amazon Linux reserves memory for as many pods as the network interfaces allow. Other images may go by `maxPods`.
fn reserved_mib(machine: &InstanceType, image: Image) -> Span {
    let for_pods = |pods: u32| 255 + 11 * u64::from(pods) + EVICTION_THRESHOLD_MIB;
    let limit = if image == Image::AmazonLinux { machine.pods } else { cap(machine) };
    Span::between(for_pods(machine.pods), for_pods(limit))
}

/// The kubelet keeps 1 GiB and a tenth, and the file system a little.
fn ephemeral_storage_mib(disk_gib: u64) -> Span {
    Span::between(disk_gib * 1024 * 85 / 100, disk_gib * 1024 * 90 / 100).less(Span::exactly(1024))
}

#[cfg(test)]
mod tests {
    use poolwright_model::Json;
    use serde_json::json;

    use super::*;

    fn of(types: &[&str], ami_type: &str) -> Json {
        json!({"instanceTypes": types, "amiType": ami_type})
    }

    fn room(types: &[&str]) -> Allocatable {
        estimate(Group(&of(types, "AL2_x86_64"))).unwrap()
    }

    /// As 2i2c measured them on its EKS clusters.
    #[test]
    fn real_nodes_lie_within_the_estimate() {
        for (name, millicpus, memory_mib) in [
            ("m5.large", 1930, 6966),
            ("m5.xlarge", 3920, 14_543),
            ("r5.2xlarge", 7910, 62_506),
            ("r5.4xlarge", 15_890, 124_408),
            ("r5.16xlarge", 63_770, 501_871),
            ("g4dn.xlarge", 3920, 15_018),
        ] {
            let Allocatable { millicpus: cpu, memory_mib: Span { least, most }, .. } = room(&[name]);
            assert_eq!(cpu, Span::exactly(millicpus), "{name}");
            assert!((least..=most).contains(&memory_mib) && most - least < memory_mib / 10, "{name}: {least}..{most}");
        }
    }

    #[test]
    fn several_types_span_from_the_least_to_the_most() {
        let mixed = room(&["c5.xlarge", "r5.large"]);
        assert_eq!(mixed.millicpus, Span::between(1930, 3920));
        assert_eq!(mixed.memory_mib, widened(room(&["c5.xlarge"]).memory_mib, room(&["r5.large"]).memory_mib));
        assert_eq!(estimate(Group(&of(&["m5.large", "novel.large"], "AL2_x86_64"))), None);
        assert_eq!(estimate(Group(&of(&["m5.large"], "WINDOWS_CORE_2022_x86_64"))), None);
    }

    #[test]
    fn the_limit_on_pods_is_the_lowest_of_the_types_under_the_cap() {
        let limit = |types: &[&str], ami_type| pods(Group(&of(types, ami_type))).map(|it| (it.least, it.most));
        assert_eq!(limit(&["m5.8xlarge", "t3.medium"], "AL2_x86_64"), Some((17, 110)));
        assert_eq!(limit(&["m5.4xlarge"], "AL2_x86_64"), Some((110, 110)));
        assert_eq!(limit(&["m5.8xlarge"], "BOTTLEROCKET_x86_64"), Some((234, 250)));
        assert_eq!(limit(&["m5.4xlarge"], "CUSTOM"), Some((110, 234)));
    }

    #[test]
    fn the_image_decides_the_gpus_and_the_reserve() {
        let with = |ami_type| estimate(Group(&of(&["g4dn.xlarge"], ami_type))).unwrap();
        assert_eq!(with("AL2023_x86_64_NVIDIA").gpus, Span::exactly(1));
        assert_eq!(with("AL2023_x86_64_STANDARD").gpus, Span::between(0, 1));
        assert_eq!(with("AL2_x86_64").memory_mib.least - with("CUSTOM").memory_mib.least, 11 * (110 - 29));
    }

    #[test]
    fn a_template_hides_the_disk() {
        assert_eq!(room(&["m5.large"]).ephemeral_storage_mib, Span::between(16_384, 17_408));
        let templated = json!({"instanceTypes": ["m5.large"], "launchTemplate": {"id": "lt-1"}});
        assert_eq!(estimate(Group(&templated)).unwrap().ephemeral_storage_mib, Span::UNKNOWN);
    }
}

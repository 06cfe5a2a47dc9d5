//! The labels that EKS and the kubelet derive from a group's settings.

use std::collections::BTreeMap;

use poolwright_forecast::CloudLabel;

use super::group::{Group, Image};
use crate::instance_type::InstanceType;

const ARCHITECTURE: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
const INSTANCE_TYPE: [&str; 2] = ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];
const OS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
const REGION: [&str; 2] = ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"];
const ZONE: [&str; 3] =
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"];

const UNKNOWN: &[&str] = &[
    ZONE[0],
    ZONE[1],
    ZONE[2],
    ARCHITECTURE[0],
    ARCHITECTURE[1],
    INSTANCE_TYPE[0],
    INSTANCE_TYPE[1],
    "eks.amazonaws.com",
    "topology.k8s.aws",
];

/// The domains and the keys that are unknown on a new node, unless [`derived`] gives them.
pub(super) fn unknown(knows_zones: bool) -> &'static [&'static str] {
    if knows_zones { &UNKNOWN[ZONE.len()..] } else { UNKNOWN }
}

pub(super) fn derived(group: Group) -> BTreeMap<&'static str, CloudLabel> {
    let is = |value: &str| CloudLabel::Is(value.to_owned());
    let mut subnets = group.texts("subnets");
    subnets.sort_unstable();
    let of_template = |key: &str, is_value: fn(&str) -> bool| match group.template() {
        Some(template) => template[key].as_str().filter(|value| is_value(value)).map(is),
        None => Some(CloudLabel::Absent),
    };
    let os = match group.image() {
        Image::AmazonLinux | Image::Bottlerocket => Some(is("linux")),
        Image::Windows => Some(is("windows")),
        Image::Custom => None,
    };
    let instance_type = match group.instance_types()[..] {
        [only] => Some(is(only)),
        [] => Some(CloudLabel::Follows(group.source_of_type())),
        _ => None,
    };
    let labels: [(&[&str], _); 8] = [
        (&["eks.amazonaws.com/capacityType"], Some(is(group.0["capacityType"].as_str().unwrap_or("ON_DEMAND")))),
        (&["eks.amazonaws.com/sourceLaunchTemplateId"], of_template("id", |_| true)),
        // EKS turns `$Latest` and `$Default` into a number.
        (&["eks.amazonaws.com/sourceLaunchTemplateVersion"], of_template("version", |it| it.parse::<u64>().is_ok())),
        (&ARCHITECTURE, Some(architecture(group).map_or_else(|| CloudLabel::Follows(group.source_of_type()), is))),
        (&INSTANCE_TYPE, instance_type),
        (&OS, os),
        (&REGION, group.0["@region"].as_str().map(is)),
        (&ZONE, Some(CloudLabel::Follows(subnets.join(" ")))),
    ];
    let each = |(keys, label): (&'static [&'static str], Option<CloudLabel>)| {
        keys.iter().filter_map(move |key| Some((*key, label.clone()?)))
    };
    labels.into_iter().flat_map(each).collect()
}

/// All of a group's instance types must suit its one image, so any known type gives the architecture.
fn architecture(group: Group) -> Option<&'static str> {
    let of_image = || (group.image() != Image::Custom).then(|| group.ami_type().contains("_ARM_64"));
    let known = group.instance_types().into_iter().find_map(InstanceType::named);
    known.map(|machine| machine.is_arm).or_else(of_image).map(|is_arm| if is_arm { "arm64" } else { "amd64" })
}

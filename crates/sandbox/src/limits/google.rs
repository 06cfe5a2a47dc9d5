//! The `google` section of the limits: machine types, accelerators, quotas, subnetworks and versions.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use ipnet::Ipv4Net;
use serde::Deserialize;

use super::values::{self, AddressRange, Quota};
use crate::version::Version;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GoogleLimits {
    pub pod_ranges: bool,
    pub machine_types: BTreeMap<String, MachineType>,
    pub accelerators: BTreeMap<String, Accelerator>,
    /// By metric.
    pub quotas: BTreeMap<String, Quota>,
    /// `CPUS_PER_VM_FAMILY`, by family.
    pub family_quotas: BTreeMap<String, Quota>,
    /// By name, in any region.
    pub subnetworks: BTreeMap<String, Subnetwork>,
    pub versions: BTreeMap<Channel, Vec<Build>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MachineType {
    pub cpus: NonZeroU16,
    pub memory_mb: NonZeroU32,
    #[serde(default)]
    pub zones: Zones,
    #[serde(default)]
    pub shared_cpu: bool,
    #[serde(default)]
    pub arm: bool,
    /// The GPUs that are part of the machine type, by accelerator type.
    #[serde(default)]
    pub accelerators: BTreeMap<String, NonZeroU16>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Accelerator {
    pub zones: Zones,
    pub max_per_node: Option<NonZeroU16>,
}

/// All zones, unless some are listed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Zones(Option<Vec<String>>);

impl Zones {
    pub(crate) fn contains(&self, zone: &str) -> bool {
        self.0.as_ref().is_none_or(|zones| zones.iter().any(|listed| listed == zone))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subnetwork {
    #[serde(deserialize_with = "values::prefix")]
    prefix: Ipv4Net,
    #[serde(default)]
    used: u64,
    #[serde(default)]
    pub secondary: BTreeMap<String, AddressRange>,
}

impl Subnetwork {
    pub(crate) fn primary(&self) -> AddressRange {
        AddressRange { prefix: self.prefix, used: self.used }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Channel {
    Rapid,
    Regular,
    Stable,
    Extended,
}

impl Channel {
    pub(crate) const ALL: [Self; 4] = [Self::Rapid, Self::Regular, Self::Stable, Self::Extended];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rapid => "RAPID",
            Self::Regular => "REGULAR",
            Self::Stable => "STABLE",
            Self::Extended => "EXTENDED",
        }
    }
}

/// A full GKE version, such as `1.33.2-gke.1240000`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Build(pub String);

impl TryFrom<String> for Build {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_whole = text
            .split_once("-gke.")
            .is_some_and(|(patch, build)| Version::parse(patch).is_some() && build.parse::<u32>().is_ok());
        if is_whole {
            Ok(Self(text))
        } else {
            Err(format!("expected a version such as 1.33.2-gke.1240000, not {text:?}"))
        }
    }
}

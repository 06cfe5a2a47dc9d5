//! The `azure` section of the limits: VM sizes, quotas, subnets and versions.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;

use serde::de::{Error as _, Unexpected};
use serde::{Deserialize, Deserializer};

use super::values::{AddressRange, Quota};
use crate::version::Version;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AzureLimits {
    pub pod_ranges: bool,
    pub sizes: BTreeMap<String, VmSize>,
    /// By usage name, in each region.
    pub quotas: BTreeMap<String, Quota>,
    /// By name, in any virtual network.
    pub subnets: BTreeMap<String, AddressRange>,
    /// By minor version: 32 for 1.32.
    #[serde(deserialize_with = "versions")]
    pub versions: BTreeMap<u32, Minor>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VmSize {
    pub family: String,
    pub vcpus: NonZeroU16,
    #[serde(deserialize_with = "memory")]
    pub memory_gb: f64,
    vcpus_available: Option<NonZeroU16>,
    #[serde(default)]
    pub gpus: u16,
    pub max_data_disks: Option<u16>,
    #[serde(default)]
    pub arm: bool,
    /// None means every region.
    pub regions: Option<Vec<String>>,
    #[serde(default = "three_zones", deserialize_with = "zones")]
    pub zones: Vec<String>,
    #[serde(default)]
    pub restricted: bool,
    #[serde(default, deserialize_with = "zones")]
    pub restricted_zones: Vec<String>,
    #[serde(default = "yes")]
    pub spot: bool,
    #[serde(default = "yes")]
    pub host_encryption: bool,
    #[serde(default)]
    pub ephemeral_os_disk: bool,
    #[serde(default)]
    pub cache_gb: u32,
    #[serde(default)]
    pub temp_disk_gb: u32,
    #[serde(default)]
    pub nvme_gb: u32,
}

impl VmSize {
    /// The vCPUs that a node can use. On a constrained size, that is fewer than the quota counts.
    pub(crate) fn vcpus_available(&self) -> u16 {
        self.vcpus_available.unwrap_or(self.vcpus).get()
    }

    pub(crate) fn is_listed_in(&self, region: &str) -> bool {
        let is_it = |listed: &String| listed.replace(' ', "").eq_ignore_ascii_case(region);
        self.regions.as_ref().is_none_or(|regions| regions.iter().any(is_it))
    }

    /// The largest ephemeral OS disk that fits this size.
    pub(crate) fn ephemeral_gb(&self) -> u32 {
        if self.ephemeral_os_disk { self.cache_gb.max(self.temp_disk_gb).max(self.nvme_gb) } else { 0 }
    }
}

fn yes() -> bool {
    true
}

fn three_zones() -> Vec<String> {
    ["1", "2", "3"].map(str::to_owned).into()
}

fn zones<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected the number of a zone, such as 1 or \"1\"")]
    enum Zone {
        Number(u8),
        Text(String),
    }
    let name = |zone| match zone {
        Zone::Number(number) => Ok(number.to_string()),
        Zone::Text(text) if text.parse::<u8>().is_ok() => Ok(text),
        Zone::Text(text) => Err(D::Error::invalid_value(Unexpected::Str(&text), &"the number of a zone")),
    };
    Vec::deserialize(deserializer)?.into_iter().map(name).collect()
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        gb if (0.25..=1e6).contains(&gb) => Ok(gb),
        gb => Err(D::Error::invalid_value(Unexpected::Float(gb), &"0.25 to 1000000 GiB")),
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Minor {
    pub patches: BTreeSet<Version>,
    #[serde(default)]
    pub lts_only: bool,
}

fn versions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<u32, Minor>, D::Error> {
    let checked = |(name, listed): (String, Minor)| {
        let wrong = |complaint| D::Error::custom(format!("azure.versions.{name:?} {complaint}"));
        let minor = Version::parse_minor(&name).ok_or_else(|| wrong("is not a minor version such as \"1.32\""))?;
        if listed.patches.is_empty() || listed.patches.iter().any(|patch| patch.minor != minor) {
            return Err(wrong("needs `patches`, all of that minor version"));
        }
        Ok((minor, listed))
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(checked).collect()
}

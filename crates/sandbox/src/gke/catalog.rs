//! The locations, image types and machine series that GKE offers.

use serde::{Deserialize, Serialize};

use super::PROJECT;
use super::refusal::{Refusal, Result};

pub(super) const IMAGE_TYPES: &[&str] =
    &["COS_CONTAINERD", "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD", "CUSTOM_CONTAINERD"];

/// The regions that Compute's list of zones covers: each area, with the numbers that it has.
const REGIONS: &[(&str, &[u8])] = &[
    ("africa-south", &[1]),
    ("asia-east", &[1, 2]),
    ("asia-northeast", &[1, 2, 3]),
    ("asia-south", &[1, 2]),
    ("asia-southeast", &[1, 2]),
    ("australia-southeast", &[1, 2]),
    ("europe-central", &[2]),
    ("europe-north", &[1, 2]),
    ("europe-southwest", &[1]),
    ("europe-west", &[1, 2, 3, 4, 6, 8, 9, 10, 12]),
    ("me-central", &[1, 2]),
    ("me-west", &[1]),
    ("northamerica-northeast", &[1, 2]),
    ("northamerica-south", &[1]),
    ("southamerica-east", &[1]),
    ("southamerica-west", &[1]),
    ("us-central", &[1]),
    ("us-east", &[1, 4, 5]),
    ("us-south", &[1]),
    ("us-west", &[1, 2, 3, 4]),
];

/// A region or a zone. Any name of the right shape exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Location(String);

impl Location {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let letters = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase());
        let numbered = |part: &str| {
            let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
            stem != part && letters(stem)
        };
        match name.split('-').collect::<Vec<_>>()[..] {
            [area, region] if letters(area) && numbered(region) => Ok(Self(name.to_owned())),
            [area, region, zone] if letters(area) && numbered(region) && letters(zone) => Ok(Self(name.to_owned())),
            _ => Err(Refusal::bad_request(format!("Location {name:?} does not exist."))),
        }
    }

    pub(super) fn regions() -> impl Iterator<Item = Self> {
        REGIONS.iter().flat_map(|(area, numbers)| numbers.iter().map(move |number| Self(format!("{area}{number}"))))
    }

    pub(super) fn name(&self) -> &str {
        &self.0
    }

    pub(super) fn is_zone(&self) -> bool {
        self.0.matches('-').count() == 2
    }

    pub(super) fn region(&self) -> &str {
        self.0.rsplit_once('-').filter(|_| self.is_zone()).map_or(&self.0, |(region, _)| region)
    }

    /// The location as a `selfLink` spells it: `zones/NAME` or `locations/NAME`.
    pub(super) fn path(&self) -> String {
        format!("{}/{}", if self.is_zone() { "zones" } else { "locations" }, self.0)
    }

    pub(super) fn cluster_id(&self, cluster: &str) -> String {
        format!("projects/{PROJECT}/locations/{}/clusters/{cluster}", self.0)
    }

    pub(super) fn default_zones(&self) -> Vec<String> {
        let letters = match self.name() {
            _ if self.is_zone() => return vec![self.0.clone()],
            "us-east1" | "europe-west1" => ["b", "c", "d"],
            _ => ["a", "b", "c"],
        };
        letters.map(|letter| format!("{}-{letter}", self.0)).into()
    }

    pub(super) fn check_zones(&self, zones: &[String]) -> Result<()> {
        match zones.iter().find(|zone| !Self::parse(zone).is_ok_and(|z| z.is_zone() && z.region() == self.region())) {
            Some(zone) => Err(Refusal::bad_request(format!(
                "Specified location {zone:?} is not a valid zone in the cluster's region {:?}.",
                self.region()
            ))),
            None => Ok(()),
        }
    }
}

/// Whether a machine series needs Hyperdisk, and cannot use Persistent Disk.
pub(super) fn needs_hyperdisk(series: &str) -> bool {
    matches!(series, "n4" | "n4a" | "n4d" | "c4" | "c4a" | "c4d" | "m4" | "a4" | "a4x")
}

pub(super) fn is_arm(series: &str) -> bool {
    matches!(series, "t2a" | "c4a" | "n4a" | "a4x")
}

/// The processors and the memory in MiB that a machine type's name implies.
pub(super) fn machine_size(machine_type: &str) -> (u32, u32) {
    let parts: Vec<_> = machine_type.split('-').collect();
    let mut numbers = parts.iter().filter_map(|part| part.parse::<u32>().ok());
    let cpus = numbers.next().unwrap_or(2);
    let per_cpu = match parts.get(1).copied().unwrap_or_default() {
        "micro" => 512,
        "small" | "highcpu" => 1024,
        "medium" => 2048,
        "highmem" => 8192,
        _ => 4096,
    };
    (cpus, numbers.next().unwrap_or(cpus.saturating_mul(per_cpu)))
}

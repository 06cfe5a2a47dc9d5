//! Kubernetes versions, and the types and releases of EKS's machine images.

use std::ops::RangeInclusive;

use super::errors::{Error, Result, require};
use crate::version::Version;

pub(super) const MINORS: RangeInclusive<u32> = 26..=35;
pub(super) const DEFAULT_VERSION: &str = "1.32";
/// How many minor versions a group may be behind its cluster.
pub(super) const MAX_SKEW: u32 = 3;
pub(super) const CUSTOM: &str = "CUSTOM";

const PATCH: u32 = 9;
const AMI_TYPES: &str = "AL2_x86_64 AL2_x86_64_GPU AL2_ARM_64 CUSTOM BOTTLEROCKET_ARM_64 BOTTLEROCKET_x86_64
    BOTTLEROCKET_ARM_64_FIPS BOTTLEROCKET_x86_64_FIPS BOTTLEROCKET_ARM_64_NVIDIA BOTTLEROCKET_x86_64_NVIDIA
    BOTTLEROCKET_ARM_64_NVIDIA_FIPS BOTTLEROCKET_x86_64_NVIDIA_FIPS WINDOWS_CORE_2019_x86_64 WINDOWS_FULL_2019_x86_64
    WINDOWS_CORE_2022_x86_64 WINDOWS_FULL_2022_x86_64 WINDOWS_CORE_2025_x86_64 WINDOWS_FULL_2025_x86_64
    AL2023_x86_64_STANDARD AL2023_ARM_64_STANDARD AL2023_x86_64_NEURON AL2023_x86_64_NVIDIA AL2023_ARM_64_NVIDIA";

pub(super) fn minor(version: &str) -> Result<u32> {
    let minor = Version::parse_minor(version).filter(|minor| *minor < 100 && format!("1.{minor}") == version);
    minor.ok_or_else(|| Error::parameter(format!("unsupported Kubernetes version {version}")))
}

/// The default AMI type for a minor version. It does not depend on the instance type.
pub(super) fn default_type(minor: u32) -> &'static str {
    if minor >= 30 { "AL2023_x86_64_STANDARD" } else { "AL2_x86_64" }
}

pub(super) fn is_windows(ami_type: &str) -> bool {
    ami_type.starts_with("WINDOWS_")
}

pub(super) fn is_amazon_linux(ami_type: &str) -> bool {
    ami_type.starts_with("AL2")
}

/// The release that a group of this type and version gets: the one asked for, or the newest.
pub(super) fn release(ami_type: &str, minor: u32, asked: Option<&str>) -> Result<String> {
    require(AMI_TYPES.split_whitespace().any(|known| known == ami_type), format!("amiType {ami_type} is not valid"))?;
    require(
        !ami_type.starts_with("AL2_") || minor <= 32,
        format!("AMI Type {ami_type} is only supported for kubernetes versions 1.32 or earlier"),
    )?;
    let Some(asked) = asked else {
        return Ok(match ami_type {
            _ if is_amazon_linux(ami_type) => format!("1.{minor}.{PATCH}-20260801"),
            _ if is_windows(ami_type) => format!("1.{minor}-2026.08.01"),
            _ => "1.50.0-5a4d0001".to_owned(),
        });
    };
    let fits = match is_amazon_linux(ami_type) {
        true => kubelet_of(asked).is_some_and(|kubelet| kubelet.minor == minor),
        false => !asked.is_empty(),
    };
    require(fits, format!("Requested release version {asked} is not valid for kubernetes version 1.{minor}."))?;
    Ok(asked.to_owned())
}

/// Reads a release of Amazon Linux, such as `1.32.9-20260801`.
fn kubelet_of(release: &str) -> Option<Version> {
    let (version, day) = release.split_once('-')?;
    Version::parse(version).filter(|_| day.len() == 8 && day.parse::<u32>().is_ok())
}

pub(super) fn kubelet_version(version: &str, release: &str) -> String {
    let named = kubelet_of(release).filter(|kubelet| Version::parse_minor(version) == Some(kubelet.minor));
    format!("{version}.{}-eks-5a4d001", named.map_or(PATCH, |kubelet| kubelet.patch))
}

//! VM sizes: what each has, and which pools can use it.

use serde_json::Value;

use super::Answer;
use super::errors::aks;
use crate::fields::Fields;
use crate::limits::{self, AzureLimits, VmSize};

const DEFAULT: &str = "Standard_D4ds_v5";

pub(super) struct MachineSize {
    pub cpus: i64,
    pub memory_mib: i64,
    pub gpus: i64,
    pub arm: bool,
    /// Room for an ephemeral OS disk.
    pub local_disk_gb: i64,
}

impl MachineSize {
    pub(super) fn of(name: &str, limits: &AzureLimits) -> Self {
        let Some((_, size)) = limits::find(&limits.sizes, name) else { return Self::implied_by(name) };
        Self {
            cpus: size.vcpus_available().into(),
            memory_mib: (size.memory_gb * 1024.0) as i64,
            gpus: size.gpus.into(),
            arm: size.arm,
            local_disk_gb: size.ephemeral_gb().into(),
        }
    }

    /// Reads `Standard_D4pds_v5` as family `d`, 4 CPUs and the features `pds`.
    fn implied_by(size: &str) -> Self {
        let size = size.to_lowercase();
        let model = size.split('_').nth(1).unwrap_or_default();
        let numbered = model.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let features = numbered.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let cpus = i64::from(numbered.strip_suffix(features).and_then(|cpus| cpus.parse::<u16>().ok()).unwrap_or(2));
        let mib_per_cpu = match model.chars().next() {
            Some('a' | 'f') => 2048,
            Some('e' | 'l' | 'm' | 'n') => 8192,
            _ => 4096,
        };
        Self {
            cpus,
            memory_mib: cpus * mib_per_cpu,
            gpus: i64::from(model.starts_with('n')),
            arm: features.contains('p'),
            local_disk_gb: if features.contains('d') { cpus * 75 / 2 } else { 0 },
        }
    }
}

/// The size that AKS picks for a pool that names none.
pub(super) fn default(limits: &AzureLimits) -> &str {
    let usable = limits.sizes.iter().filter(|(_, size)| !size.restricted);
    let best = usable
        .min_by_key(|(name, size)| (!name.eq_ignore_ascii_case(DEFAULT), size.gpus, size.vcpus.get().abs_diff(4)));
    best.map_or(DEFAULT, |(name, _)| name)
}

/// The sizes that a pool names, even if it has no machine of them.
pub(super) fn named_by(pool: &Value) -> Vec<&str> {
    let manual = pool.items("virtualMachinesProfile.scale.manual");
    if pool.text("type") != "VirtualMachines" || manual.is_empty() {
        return vec![pool.text("vmSize")];
    }
    manual.iter().map(|group| group.at("size").as_str().unwrap_or(pool.text("vmSize"))).collect()
}

/// Checks a size that is new to a pool.
pub(super) fn check(name: &str, pool: &Value, region: &str, limits: &AzureLimits) -> Answer<()> {
    if limits.sizes.is_empty() {
        return Ok(());
    }
    let listed = limits::find(&limits.sizes, name).filter(|(_, size)| size.is_listed_in(region) && !size.restricted);
    let Some((_, size)) = listed else {
        let message = format!("The VM size of {name} is not allowed in your subscription in location '{region}'.");
        return Err(aks(400, "BadRequest", message));
    };
    check_zones(name, size, pool, region)?;
    let lacks =
        |code, feature| Err(aks(400, code, format!("The Virtual Machine size {name} does not support {feature}.")));
    let (is_ephemeral, disk) = (pool.text("osDiskType").eq_ignore_ascii_case("Ephemeral"), pool.number("osDiskSizeGB"));
    if pool.text("scaleSetPriority") == "Spot" && !size.spot {
        lacks("BadRequest", "Spot priority")
    } else if pool.flag("enableEncryptionAtHost") && !size.host_encryption {
        lacks("VMSizeDoesNotSupportEncryptionAtHost", "EncryptionAtHost")
    } else if is_ephemeral && !size.ephemeral_os_disk {
        lacks("VMSizeDoesNotSupportEphemeralOS", "Ephemeral OS disk")
    } else if is_ephemeral && disk > size.ephemeral_gb().into() {
        let room = size.ephemeral_gb();
        let message = format!(
            "The virtual machine size {name} has room for an ephemeral OS disk of {room} GB, \
             but the OS disk requires {disk} GB."
        );
        Err(aks(400, "VMCannotFitEphemeralOSDisk", message))
    } else {
        Ok(())
    }
}

fn check_zones(name: &str, size: &VmSize, pool: &Value, region: &str) -> Answer<()> {
    let usable: Vec<_> = size.zones.iter().filter(|zone| !size.restricted_zones.contains(zone)).cloned().collect();
    let mut missing = pool.texts("availabilityZones");
    missing.retain(|zone| !usable.contains(zone));
    if missing.is_empty() {
        return Ok(());
    }
    let (missing, usable) = (missing.join(","), usable.join(","));
    let message = format!(
        "The zone(s) '{missing}' for VM size {name} is not supported. \
         The supported zones for location '{region}' are '{usable}'."
    );
    Err(aks(400, "AvailabilityZoneNotSupported", message))
}

//! Compute's list of SKUs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::errors::arm;
use super::routes::list;
use super::{Answer, Azure, ids};
use crate::fields::Fields;
use crate::limits::{AzureLimits, VmSize};
use crate::message::Call;

impl Azure {
    pub(super) fn list_skus(&self, call: &Call, limits: &AzureLimits) -> Answer {
        let regions = match call.query.get("$filter") {
            Some(filter) => BTreeSet::from([filtered_region(filter)?]),
            // The sandbox has no list of regions, so use those that the limits or a resource group name.
            None => {
                let listed = limits.sizes.values().flat_map(|size| size.regions.iter().flatten().map(String::as_str));
                self.resources.groups().map(|group| group.text("location")).chain(listed).map(ids::location).collect()
            }
        };
        Ok(list(regions.iter().flat_map(|region| {
            let sizes = limits.sizes.iter().filter(|(_, size)| size.is_listed_in(region));
            other_skus(region).into_iter().chain(sizes.map(|(name, size)| virtual_machine(name, size, region)))
        })))
    }
}

fn filtered_region(filter: &str) -> Answer<String> {
    let lowered = filter.trim().to_lowercase();
    let region = lowered.strip_prefix("location eq '").and_then(|rest| rest.strip_suffix('\''));
    let region = region.filter(|region| !region.contains('\'')).map(ids::location);
    region.ok_or_else(|| arm(400, "InvalidParameter", format!("The filter \"{filter}\" is not location eq 'NAME'.")))
}

/// SKUs that are not VM sizes and have no family. The real list has such entries, so clients must skip them.
fn other_skus(region: &str) -> [Value; 2] {
    let skus = [
        ("availabilitySets", "Aligned", "MaximumPlatformFaultDomainCount", "3"),
        ("disks", "Premium_LRS", "MaxSizeGiB", "128"),
    ];
    skus.map(|(kind, name, capability, value)| {
        json!({
            "resourceType": kind, "name": name, "locations": [region],
            "locationInfo": [{"location": region, "zones": [], "zoneDetails": []}],
            "capabilities": [{"name": capability, "value": value}], "restrictions": [],
        })
    })
}

fn virtual_machine(name: &str, size: &VmSize, region: &str) -> Value {
    let zones = unsorted(&size.zones);
    let ultra_disks = json!({"Name": zones, "capabilities": [{"name": "UltraSSDAvailable", "value": "True"}]});
    let details = Vec::from_iter((!zones.is_empty()).then_some(ultra_disks));
    let restriction = |kind: &str, info: Value| {
        let reason = "NotAvailableForSubscription";
        json!({"type": kind, "values": [region], "restrictionInfo": info, "reasonCode": reason})
    };
    let closed = unsorted(if size.restricted { &size.zones } else { &size.restricted_zones });
    let restrictions = [
        size.restricted.then(|| restriction("Location", json!({"locations": [region]}))),
        (!closed.is_empty()).then(|| restriction("Zone", json!({"locations": [region], "zones": closed}))),
    ];
    json!({
        "resourceType": "virtualMachines", "name": name, "tier": "Standard",
        "size": name.split_once('_').map_or(name, |(_, size)| size), "family": size.family, "locations": [region],
        "locationInfo": [{"location": region, "zones": zones, "zoneDetails": details}],
        "capabilities": capabilities(size), "restrictions": restrictions.into_iter().flatten().collect::<Value>(),
    })
}

/// Azure lists zones in no fixed order, so shuffle them to catch clients that rely on one.
fn unsorted(zones: &[String]) -> Vec<&String> {
    zones.iter().skip(1).chain(zones.first()).collect()
}

/// A size's capabilities. Those that the limits do not set are filler, so that a reply is as long as a real one.
fn capabilities(size: &VmSize) -> Value {
    let text = |value: &str| Some(value.to_owned());
    let flag = |is_on: bool| text(if is_on { "True" } else { "False" });
    let number = |value: u64| Some(value.to_string());
    let if_any = |value: u64| number(value).filter(|_| value > 0);
    let cpus = u64::from(size.vcpus.get());
    let disks = [("ResourceDisk", size.temp_disk_gb), ("CacheDisk", size.cache_gb), ("NvmeDisk", size.nvme_gb)];
    let placements = Vec::from_iter(disks.into_iter().filter(|(_, gb)| *gb > 0).map(|(name, _)| name)).join(",");
    let capabilities = [
        ("MaxResourceVolumeMB", number(u64::from(size.temp_disk_gb) << 10)),
        ("OSVhdSizeMB", number(1_047_552)),
        ("vCPUs", number(cpus)),
        ("MemoryPreservingMaintenanceSupported", flag(size.gpus == 0)),
        ("HyperVGenerations", text(if size.arm { "V2" } else { "V1,V2" })),
        ("SupportedEphemeralOSDiskPlacements", text(&placements).filter(|_| size.ephemeral_gb() > 0)),
        ("DiskControllerTypes", text("SCSI")),
        ("MemoryGB", Some(size.memory_gb.to_string())),
        ("MaxDataDiskCount", number(size.max_data_disks.map_or((cpus * 2).min(32), u64::from))),
        ("CpuArchitectureType", text(if size.arm { "Arm64" } else { "x64" })),
        ("LowPriorityCapable", flag(size.spot)),
        ("PremiumIO", flag(true)),
        ("VMDeploymentTypes", text("IaaS")),
        ("vCPUsAvailable", number(size.vcpus_available().into())),
        ("GPUs", if_any(size.gpus.into())),
        ("vCPUsPerCore", number(if size.arm { 1 } else { 2 })),
        ("CombinedTempDiskAndCachedIOPS", number(cpus * 4750)),
        ("CombinedTempDiskAndCachedReadBytesPerSecond", number(cpus * 62_500_000)),
        ("CombinedTempDiskAndCachedWriteBytesPerSecond", number(cpus * 62_500_000)),
        ("CachedDiskBytes", if_any(u64::from(size.cache_gb) << 30)),
        ("NvmeDiskSizeInMiB", if_any(u64::from(size.nvme_gb) << 10)),
        ("UncachedDiskIOPS", number(cpus * 1600)),
        ("UncachedDiskBytesPerSecond", number(cpus * 36_250_000)),
        ("EphemeralOSDiskSupported", flag(size.ephemeral_os_disk)),
        ("EncryptionAtHostSupported", flag(size.host_encryption)),
        ("CapacityReservationSupported", flag(true)),
        ("AcceleratedNetworkingEnabled", flag(true)),
        ("RdmaEnabled", flag(false)),
        ("MaxNetworkInterfaces", number((cpus / 2).clamp(2, 8))),
    ];
    capabilities.into_iter().filter_map(|(name, value)| Some(json!({"name": name, "value": value?}))).collect()
}

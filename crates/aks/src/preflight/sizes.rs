//! Checks a pool against the VM sizes that the subscription is offered in a region.

use std::collections::{BTreeSet, HashMap};

use poolwright_model::{Json, PreflightRule, Value, suggest};
use poolwright_pool::MachineSize;
use poolwright_pool::preflight::{ClusterPlan, PoolChange, Violation};
use serde::Deserialize;

use crate::agent_pool::profile::is_spot;
use crate::rules::preflight::{
    EPHEMERAL_SIZE, EPHEMERAL_SKU, SIZE_HOST_ENCRYPTION, SIZE_SPOT, SIZE_UNAVAILABLE, SIZE_ZONE,
};

/// The smallest OS disk that AKS is documented to choose by default.
const DEFAULT_DISK_GB: u64 = 128;

/// One entry of Azure's list, which also has disks and availability sets.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sku {
    resource_type: Option<String>,
    name: Option<String>,
    family: Option<String>,
    location_info: Option<Vec<LocationInfo>>,
    capabilities: Option<Vec<Capability>>,
    restrictions: Option<Vec<Restriction>>,
}

#[derive(Deserialize)]
struct LocationInfo {
    location: Option<String>,
    zones: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Capability {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Restriction {
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Regions, also in a restriction on zones.
    values: Option<Vec<String>>,
    restriction_info: Option<RestrictionInfo>,
}

#[derive(Deserialize)]
struct RestrictionInfo {
    zones: Option<Vec<String>>,
}

/// One VM size. A capability that Azure does not list is `None`.
#[derive(Debug)]
pub(super) struct VmSku {
    name: String,
    /// The name of its quota.
    pub family: Option<String>,
    /// The vCPUs that count against quota.
    pub billed_cpus: Option<u32>,
    /// The size as a node sees it. A constrained size has fewer CPUs than are billed.
    pub machine: Option<MachineSize>,
    is_restricted: bool,
    /// The zones that offer the size, less those that are restricted for this subscription.
    zones: Option<BTreeSet<String>>,
    has_spot: Option<bool>,
    has_host_encryption: Option<bool>,
    has_ephemeral_disk: Option<bool>,
    /// The largest of its cache, its temporary disk and its NVMe disks.
    local_gib: Option<u64>,
}

/// One region's sizes, by their names in lower case.
pub(super) struct Catalogue(HashMap<String, VmSku>);

impl Catalogue {
    pub(super) fn of(skus: Vec<Sku>, region: &str) -> Self {
        let mut sizes = HashMap::new();
        for size in skus.iter().filter_map(|sku| VmSku::of(sku, region)) {
            sizes.entry(size.name.to_lowercase()).or_insert(size);
        }
        Self(sizes)
    }

    pub(super) fn size_of(&self, pool: &Json) -> Option<&VmSku> {
        self.0.get(&pool["vmSize"].as_str()?.to_lowercase())
    }
}

impl VmSku {
    fn of(sku: &Sku, region: &str) -> Option<Self> {
        let name = sku.name.clone().filter(|_| sku.resource_type.as_deref() == Some("virtualMachines"))?;
        let is_here = |name: &String| name.eq_ignore_ascii_case(region);
        let locations = sku.location_info.as_deref().unwrap_or_default();
        let location = locations.iter().find(|location| location.location.as_ref().is_none_or(is_here));
        if location.is_none() && !locations.is_empty() {
            return None;
        }
        let restrictions = |kind: &'static str| {
            let here = sku
                .restrictions
                .iter()
                .flatten()
                .filter(|it| it.values.as_ref().is_none_or(|all| all.iter().any(is_here)));
            here.filter(move |it| it.kind.as_deref() == Some(kind))
        };
        let mut zones = location.and_then(|location| location.zones.clone());
        let barred = restrictions("Zone").filter_map(|it| it.restriction_info.as_ref()?.zones.as_ref());
        for zone in barred.flatten() {
            zones.iter_mut().for_each(|zones| _ = zones.remove(zone));
        }

        let text = |name: &str| sku.capabilities.iter().flatten().find(|it| it.name == name)?.value.as_deref();
        let flag = |name| text(name)?.to_lowercase().parse().ok();
        let count = |name| text(name)?.parse().ok();
        let storage = [("CachedDiskBytes", 30), ("MaxResourceVolumeMB", 10), ("NvmeDiskSizeInMiB", 10)];
        let local = storage.iter().filter_map(|(name, shift)| Some(text(name)?.parse::<u64>().ok()? >> shift));
        let cpus = count("vCPUsAvailable").or(count("vCPUs"));
        let memory_mib = text("MemoryGB").and_then(|gib| gib.parse().ok()).map(|gib: f64| (gib * 1024.0) as u64);
        Some(Self {
            family: sku.family.clone(),
            billed_cpus: count("vCPUs"),
            machine: cpus.zip(memory_mib).map(|(cpus, memory_mib)| MachineSize {
                cpus,
                memory_mib,
                gpus: count("GPUs"),
                max_data_disks: count("MaxDataDiskCount"),
            }),
            is_restricted: restrictions("Location").next().is_some(),
            zones,
            has_spot: flag("LowPriorityCapable"),
            has_host_encryption: flag("EncryptionAtHostSupported"),
            has_ephemeral_disk: flag("EphemeralOSDiskSupported"),
            local_gib: local.max().filter(|gib| *gib > 0),
            name,
        })
    }
}

/// The changes that ask for a pool of a known size. An edge zone has sizes of its own.
fn changes_to_check(cluster: &ClusterPlan) -> impl Iterator<Item = (usize, &PoolChange)> {
    let is_in_region = cluster.document["extendedLocation"].is_null() && !cluster.config.get("edge_zone").is_unknown();
    cluster.changes.iter().enumerate().filter(move |(_, change)| {
        is_in_region && change.builds_a_pool() && change.after["vmSize"].is_string() && !change.waits_for(&["vm_size"])
    })
}

pub(super) fn is_needed(cluster: &ClusterPlan) -> bool {
    changes_to_check(cluster).next().is_some()
}

pub(super) fn check(cluster: &ClusterPlan, catalogue: &Catalogue, region: &str) -> Vec<Violation> {
    // An empty catalogue does not prove that a size is unavailable.
    let changes = changes_to_check(cluster).filter(|_| !catalogue.0.is_empty());
    let found = changes.flat_map(|(position, change)| {
        broken(change, catalogue, region).into_iter().map(move |(rule, field, particulars)| {
            let is_kept = |before: &Json| ["vmSize", field].iter().all(|field| before[field] == change.after[field]);
            let runs_so = !change.is_new() && change.before.as_ref().is_some_and(is_kept);
            let doubt = match field {
                _ if runs_so => Some("The pool runs like this today, but its rotation has to create it again."),
                "osDiskSizeGB" if change.after[field].is_null() => Some("With no size given, AKS may ask for 128 GB."),
                _ => None,
            };
            Violation { change: position, rule, particulars, doubt }
        })
    });
    found.collect()
}

/// Each broken rule, with the field that it is about.
fn broken(
    change: &PoolChange,
    catalogue: &Catalogue,
    region: &str,
) -> Vec<(&'static PreflightRule, &'static str, String)> {
    let pool = &change.after;
    let asked = pool["vmSize"].as_str().unwrap_or_default();
    let name = asked.escape_debug();
    let size = match catalogue.size_of(pool) {
        Some(size) if !size.is_restricted => size,
        Some(_) => return vec![(&SIZE_UNAVAILABLE, "vmSize", format!("{name} is in {region}, but is restricted."))],
        None => {
            let offered = BTreeSet::from_iter(catalogue.0.values().filter(|it| !it.is_restricted).map(|it| &*it.name));
            let nearest = suggest(asked, offered).map(|near| format!(" The nearest name is {}.", near.escape_debug()));
            return vec![(
                &SIZE_UNAVAILABLE,
                "vmSize",
                format!("{region} has no {name}.{}", nearest.unwrap_or_default()),
            )];
        }
    };

    let mut broken = Vec::new();
    let mut add = |rule: &'static PreflightRule, field, also_reads: &[&str], particulars: Option<String>| {
        let is_known = !change.waits_for(rule.arguments) && !change.waits_for(also_reads);
        broken.extend(particulars.filter(|_| is_known).map(|particulars| (rule, field, particulars)));
    };
    let lacks =
        |is_asked_for: bool, has: Option<bool>| (is_asked_for && has == Some(false)).then(|| format!("It is {name}."));
    let is_ephemeral = pool["osDiskType"] == "Ephemeral";
    add(&SIZE_ZONE, "availabilityZones", &[], missing_zones(pool, size, region));
    add(&SIZE_SPOT, "scaleSetPriority", &["priority"], lacks(is_spot(pool), size.has_spot));
    add(
        &SIZE_HOST_ENCRYPTION,
        "enableEncryptionAtHost",
        &[],
        lacks(pool["enableEncryptionAtHost"] == true, size.has_host_encryption),
    );
    add(&EPHEMERAL_SKU, "osDiskType", &[], lacks(is_ephemeral, size.has_ephemeral_disk));
    let room = size.local_gib.filter(|_| is_ephemeral && size.has_ephemeral_disk == Some(true));
    let too_large = room.and_then(|room| match pool["osDiskSizeGB"].as_u64() {
        Some(disk) => (disk > room).then(|| format!("It is {disk} GB, and {name} has room for {room}.")),
        None => (DEFAULT_DISK_GB > room).then(|| format!("{name} has room for {room} GB.")),
    });
    add(&EPHEMERAL_SIZE, "osDiskSizeGB", &["os_disk_type"], too_large);
    broken
}

fn missing_zones(pool: &Json, size: &VmSku, region: &str) -> Option<String> {
    let (usable, asked) = (size.zones.as_ref()?, Value::from(&pool["availabilityZones"]));
    let list = |zones: Vec<&str>| zones.join(", ").escape_debug().to_string();
    let missing = list(asked.strings().filter(|zone| !usable.contains(*zone)).collect());
    let rest = match list(usable.iter().map(String::as_str).collect()) {
        none if none.is_empty() => "only with no `zones`".to_owned(),
        zones => format!("in {zones}"),
    };
    (!missing.is_empty())
        .then(|| format!("In {region}, {} is not in zone {missing}. It is offered {rest}.", size.name.escape_debug()))
}

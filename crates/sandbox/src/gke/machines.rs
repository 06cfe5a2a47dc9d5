//! Compute's machine types and accelerator types: what each has, and where it is offered.

use serde_json::{Value, json};

use super::catalog::{self, Location};
use super::neighbours::{link, not_found};
use super::pool::Pool;
use super::refusal::{Result, refuse_if};
use crate::fields::Fields;
use crate::limits::GoogleLimits;

/// The `creationTimestamp` of Compute's built-in resources.
pub(super) const EPOCH: &str = "1969-12-31T16:00:00.000-08:00";
/// The most GPUs that any machine takes.
const MOST_CARDS: u16 = 16;

pub(super) struct Machine {
    pub cpus: u32,
    pub memory_mib: u32,
    pub arm: bool,
    shared_cpu: bool,
    /// The GPUs that are part of the machine type: each accelerator type and its count.
    gpus: Vec<(String, u64)>,
}

impl Machine {
    /// The machine type from the limits, or else one inferred from its name.
    pub(super) fn of(name: &str, limits: &GoogleLimits) -> Self {
        let arm = catalog::is_arm(family(name));
        if let Some(listed) = limits.machine_types.get(name) {
            return Self {
                cpus: listed.cpus.get().into(),
                memory_mib: listed.memory_mb.get(),
                arm: arm || listed.arm,
                shared_cpu: listed.shared_cpu,
                gpus: listed.accelerators.iter().map(|(kind, count)| (kind.clone(), count.get().into())).collect(),
            };
        }
        let (cpus, memory_mib) =
            Custom::parse(name).map_or_else(|| catalog::machine_size(name), |it| (it.cpus, it.memory_mib));
        Self { cpus, memory_mib, arm, shared_cpu: name.split('-').any(is_shared_core), gpus: Vec::new() }
    }

    /// The GPUs of a node with this `NodeConfig`, which may spell out those that come with the machine.
    pub(super) fn gpus_with(&self, config: &Value) -> Vec<(String, u64)> {
        let asked = |gpu: &Value| {
            (gpu.text("acceleratorType").to_owned(), gpu.number("acceleratorCount").max(0).unsigned_abs())
        };
        if config.has("accelerators") {
            config.items("accelerators").iter().map(asked).collect()
        } else {
            self.gpus.clone()
        }
    }
}

/// A custom type that names no family is an N1.
pub(super) fn family(machine_type: &str) -> &str {
    match super::pool::series(machine_type) {
        "custom" => "n1",
        series => series,
    }
}

fn is_shared_core(word: &str) -> bool {
    matches!(word, "micro" | "small" | "medium")
}

/// `[FAMILY-]custom-CPUS-MIB[-ext]`.
struct Custom {
    cpus: u32,
    memory_mib: u32,
    is_legal: bool,
}

impl Custom {
    fn parse(name: &str) -> Option<Self> {
        let family = family(name);
        let shape = name.strip_prefix(family).and_then(|rest| rest.strip_prefix('-')).unwrap_or(name);
        let (cpus, memory, is_extended) = match shape.split('-').collect::<Vec<_>>()[..] {
            ["custom", cpus, memory] => (cpus, memory, false),
            ["custom", cpus, memory, "ext"] => (cpus, memory, true),
            _ => return None,
        };
        let cpus: u32 = if family == "e2" && is_shared_core(cpus) { 2 } else { cpus.parse().ok()? };
        let memory_mib: u32 = memory.parse().ok()?;
        let (least, most) = if family == "n1" { (922, 6656) } else { (512, 8192) };
        let is_legal = matches!(family, "e2" | "g2" | "n1" | "n2" | "n2d" | "n4" | "n4a" | "n4d")
            && ((cpus > 0 && cpus.is_multiple_of(2)) || (cpus == 1 && matches!(family, "n1" | "n4a")))
            && memory_mib.is_multiple_of(256)
            && memory_mib >= cpus.saturating_mul(least)
            && (is_extended || memory_mib <= cpus.saturating_mul(most));
        Some(Self { cpus, memory_mib, is_legal })
    }
}

fn has_machine_type(zone: &str, name: &str, limits: &GoogleLimits) -> bool {
    if let Some(listed) = limits.machine_types.get(name) {
        return listed.zones.contains(zone);
    }
    let mut relatives = limits.machine_types.iter().filter(|(listed, _)| family(listed) == family(name));
    limits.machine_types.is_empty()
        || (Custom::parse(name).is_some_and(|custom| custom.is_legal)
            && relatives.any(|(_, it)| it.zones.contains(zone)))
}

fn has_accelerator(zone: &str, name: &str, limits: &GoogleLimits) -> bool {
    limits.accelerators.is_empty() || limits.accelerators.get(name).is_some_and(|listed| listed.zones.contains(zone))
}

fn max_per_node(accelerator: &str, limits: &GoogleLimits) -> Option<u16> {
    Some(limits.accelerators.get(accelerator)?.max_per_node?.get())
}

/// Checks a pool's machine type and accelerators if the type or zone is new. A pool may keep what is no longer offered.
pub(super) fn check(old: Option<&Pool>, pool: &Pool, limits: &GoogleLimits) -> Result<()> {
    let config = pool.settings.at("config");
    let machine = config.text("machineType");
    let same_machine = old.filter(|old| old.settings.text("config.machineType") == machine);
    let kept = same_machine.map(|old| old.settings.texts("locations")).unwrap_or_default();
    for zone in pool.settings.texts("locations").iter().filter(|zone| !kept.contains(zone)) {
        refuse_if!(
            !has_machine_type(zone, machine, limits),
            "Invalid machine type {machine:?} in zone {zone:?}: GCE_NOT_FOUND"
        );
        for gpu in config.items("accelerators") {
            let (name, count) = (gpu.text("acceleratorType"), gpu.number("acceleratorCount"));
            refuse_if!(
                !has_accelerator(zone, name, limits),
                "Accelerator type {name:?} does not exist in zone {zone}."
            );
            let most = max_per_node(name, limits).map_or(i64::MAX, i64::from);
            refuse_if!(count > most, "Accelerator type {name:?} allows at most {most} cards on a node, not {count}.");
        }
    }
    Ok(())
}

pub(super) fn machine_type(zone: &str, name: &str, limits: &GoogleLimits) -> Result<Value> {
    let path = format!("zones/{zone}/machineTypes/{name}");
    if !is_zone(zone) || !has_machine_type(zone, name, limits) {
        return Err(not_found(&path));
    }
    let Machine { cpus, memory_mib, arm, shared_cpu, gpus } = Machine::of(name, limits);
    let mut view = json!({
        "kind": "compute#machineType", "id": numeric_id(name), "name": name,
        "description": "Custom created machine type.", "guestCpus": cpus, "memoryMb": memory_mib,
        "isSharedCpu": shared_cpu, "maximumPersistentDisks": 128, "maximumPersistentDisksSizeGb": "263168",
        "zone": zone, "selfLink": link(&path),
    });
    if Custom::parse(name).is_none() {
        view.put("description", format!("{cpus} vCPUs, {} GB RAM", f64::from(memory_mib) / 1024.0));
        view.fill(json!({"creationTimestamp": EPOCH, "imageSpaceGb": 0}));
        view.put("architecture", if arm { "ARM64" } else { "X86_64" });
    }
    let gpu = |(kind, count)| json!({"guestAcceleratorType": kind, "guestAcceleratorCount": count});
    view.put_nonzero("accelerators", gpus.into_iter().map(gpu).collect::<Value>());
    Ok(view)
}

pub(super) fn accelerator_type(zone: &str, name: &str, limits: &GoogleLimits) -> Result<Value> {
    let path = format!("zones/{zone}/acceleratorTypes/{name}");
    if !is_zone(zone) || !has_accelerator(zone, name, limits) {
        return Err(not_found(&path));
    }
    Ok(json!({
        "kind": "compute#acceleratorType", "id": numeric_id(name), "creationTimestamp": EPOCH, "name": name,
        "description": name, "zone": link(&format!("zones/{zone}")), "selfLink": link(&path),
        "maximumCardsPerInstance": max_per_node(name, limits).unwrap_or(MOST_CARDS),
    }))
}

fn is_zone(name: &str) -> bool {
    Location::parse(name).is_ok_and(|location| location.is_zone())
}

pub(super) fn numeric_id(name: &str) -> String {
    (crate::fingerprint(name) % 1_000_000).to_string()
}

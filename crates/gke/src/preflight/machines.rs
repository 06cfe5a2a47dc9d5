//! The machine types and GPUs that a project is offered in each zone, and the rules on those that a pool asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use poolwright_model::{Json, PreflightRule};
use poolwright_pool::preflight::{ClusterPlan, PoolChange, Violation};
use serde::Deserialize;

use super::plans::{creates_machines, has_unpicked_zones, zones};
use crate::api::machine_types::{Availability, MachineType};
use crate::json::{count, items, machine_type};
use crate::name::location;
use crate::rules::preflight::{GPU_COUNT, GPU_ZONE, GPUS, MACHINE_TYPE, MACHINE_ZONE};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AcceleratorType {
    maximum_cards_per_instance: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct InZone {
    pub name: String,
    pub zone: String,
}

/// A type that has no entry for a zone is unknown there.
#[derive(Default)]
pub(super) struct Machines {
    /// The region's zones, if a pool leaves the choice to GKE.
    pub candidates: Vec<String>,
    pub types: BTreeMap<InZone, Arc<Availability<MachineType>>>,
    pub gpus: BTreeMap<InZone, Arc<Availability<AcceleratorType>>>,
}

impl Machines {
    /// The pool's machine type, as any zone describes it.
    pub(super) fn type_of(&self, pool: &Json) -> Option<&MachineType> {
        let mut offers = self.types.iter().filter(|(key, _)| key.name == machine_type(pool));
        offers.find_map(|(_, offer)| if let Availability::Offered(found) = &**offer { Some(found) } else { None })
    }
}

/// The GPUs that a pool names, each with its number on one node.
pub(super) fn gpus(pool: &Json) -> impl Iterator<Item = (&str, u32)> {
    let gpus = items(&pool["config"]["accelerators"]).iter();
    gpus.filter_map(|gpus| {
        Some((location(gpus["acceleratorType"].as_str()?), count(&gpus["acceleratorCount"]).filter(|it| *it > 0)?))
    })
}

/// The changes that ask for a machine type, a GPU or a zone that the pool does not have yet, or for more machines.
pub(super) fn changes_to_check(cluster: &ClusterPlan) -> impl Iterator<Item = (usize, &PoolChange)> {
    cluster.changes.iter().enumerate().filter(|(_, change)| {
        let is_other = |before: &Json| {
            machine_type(before) != machine_type(&change.after) || zones(&change.after).any(|zone| !is_in(before, zone))
        };
        let asks = change.builds_a_pool() || creates_machines(change) || change.before.as_ref().is_some_and(is_other);
        asks && !change.waits_for(&["node_locations"])
    })
}

fn is_in(pool: &Json, zone: &str) -> bool {
    zones(pool).any(|own| own == zone)
}

fn zones_to_ask<'a>(pool: &'a Json, candidates: &'a [String]) -> Vec<&'a str> {
    if has_unpicked_zones(pool) { candidates.iter().map(String::as_str).collect() } else { zones(pool).collect() }
}

/// The machine types and the GPUs to ask about.
pub(super) fn wanted(cluster: &ClusterPlan, candidates: &[String]) -> [BTreeSet<InZone>; 2] {
    let (mut types, mut cards) = (BTreeSet::new(), BTreeSet::new());
    let key = |name: &str, zone: &str| InZone { name: name.to_owned(), zone: zone.to_owned() };
    for (_, change) in changes_to_check(cluster) {
        for zone in zones_to_ask(&change.after, candidates) {
            types.extend((!change.waits_for(&[MACHINE_TYPE])).then(|| key(machine_type(&change.after), zone)));
            cards.extend(gpus(&change.after).filter(|_| !change.waits_for(&[GPUS])).map(|(gpu, _)| key(gpu, zone)));
        }
        // The old machine type tells how much quota the old nodes free.
        types.extend(change.before.as_ref().and_then(|pool| Some(key(machine_type(pool), zones(pool).next()?))));
    }
    [types, cards]
}

pub(super) fn check(cluster: &ClusterPlan, machines: &Machines) -> Vec<Violation> {
    let mut found = Vec::new();
    for (position, change) in changes_to_check(cluster) {
        let (pool, before) = (&change.after, change.before.as_ref().filter(|_| !change.is_new()));
        let zone_check = ZoneCheck { position, change, zones: zones_to_ask(pool, &machines.candidates) };
        if !change.waits_for(&[MACHINE_TYPE]) {
            let name = machine_type(pool);
            found.extend(zone_check.missing(
                &MACHINE_ZONE,
                &machines.types,
                name,
                before.filter(|it| machine_type(it) == name),
            ));
        }
        for (name, cards) in gpus(pool).filter(|_| !change.waits_for(&[GPUS])) {
            let running = before.filter(|it| gpus(it).any(|had| had == (name, cards)));
            found.extend(zone_check.missing(&GPU_ZONE, &machines.gpus, name, running));
            let offers = machines.gpus.iter().filter(|(key, _)| key.name == name && running.is_none());
            let most = offers.filter_map(|(_, it)| {
                if let Availability::Offered(gpu) = &**it { gpu.maximum_cards_per_instance } else { None }
            });
            found.extend(most.max().filter(|most| (1..cards).contains(most)).map(|most| {
                let particulars = format!("It takes {most} of {}, and not {cards}.", name.escape_debug());
                Violation { change: position, rule: &GPU_COUNT, particulars, doubt: None }
            }));
        }
    }
    found
}

struct ZoneCheck<'a> {
    position: usize,
    change: &'a PoolChange,
    zones: Vec<&'a str>,
}

impl ZoneCheck<'_> {
    /// The finding for zones that do not offer `name`. `running` is the live pool, if it already has this type.
    fn missing<T>(
        &self,
        rule: &'static PreflightRule,
        offers: &BTreeMap<InZone, Arc<Availability<T>>>,
        name: &str,
        running: Option<&Json>,
    ) -> Option<Violation> {
        let offer = |zone: &str| offers.get(&InZone { name: name.to_owned(), zone: zone.to_owned() }).map(|it| &**it);
        let runs_in = |zone: &str| running.is_some_and(|pool| is_in(pool, zone));
        let is_checked = |zone: &&&str| self.change.builds_a_pool() || !runs_in(zone);
        let missing = Vec::from_iter(
            self.zones.iter().filter(is_checked).copied().filter(|it| matches!(offer(it), Some(Availability::Missing))),
        );
        let offered =
            Vec::from_iter(self.zones.iter().copied().filter(|it| matches!(offer(it), Some(Availability::Offered(_)))));
        let doubt = match () {
            () if missing.is_empty() => return None,
            () if has_unpicked_zones(&self.change.after) => Some("The cluster names no zones, so GKE may pick others."),
            () if missing.iter().all(|zone| runs_in(zone)) => {
                Some("The pool runs like this today, but its rotation has to create it again.")
            }
            () if name.contains("custom-") => Some("Google's list may lack a custom type that GKE takes."),
            () => None,
        };
        let rest = if offered.is_empty() { String::new() } else { format!(" It is in {}.", offered.join(", ")) };
        let particulars = format!("{name} is not in {}.{rest}", missing.join(", ")).escape_debug().to_string();
        Some(Violation { change: self.position, rule, particulars, doubt })
    }
}

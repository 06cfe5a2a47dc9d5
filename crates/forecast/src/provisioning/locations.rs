//! The zones in which a provisioner may make a node.

use std::collections::BTreeMap;

use super::Provisioner;
use crate::Snapshot;
use crate::estimate::Bound;
use crate::labels::{HOSTNAME, Labels, Operator, REGION, Requirement, Text, ZONE, is_zone};

/// Most regions that have zones have this many.
const USUAL_ZONES: usize = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub labels: Labels,
    pub is_zone_known: bool,
}

/// Whether the label says where a node is. A provisioner cannot choose such labels independently.
pub(super) fn is_location_label(key: &str) -> bool {
    is_zone(key) || key.ends_with("/region") || key == HOSTNAME
}

/// AKS labels a node that is in no zone with the number of its fault domain.
fn is_real(zone: &str) -> bool {
    !zone.bytes().all(|letter| letter.is_ascii_digit())
}

fn named_zones<'a>(requirements: impl Iterator<Item = &'a Requirement>) -> impl Iterator<Item = &'a Text> {
    requirements.filter(|it| is_zone(&it.key) && it.operator == Operator::In).flat_map(|it| &it.values)
}

impl Provisioner<'_> {
    /// One location for each zone, labelled like the live nodes there. `wanted` is all the pods' requirements.
    pub(super) fn locations<'a>(
        &'a self,
        snapshot: &Snapshot,
        hostname: &str,
        wanted: impl Iterator<Item = &'a Requirement>,
        bound: Bound,
    ) -> Vec<Location> {
        let examples: BTreeMap<_, _> = snapshot.nodes.iter().map(|node| (node.labels.get(ZONE), node)).collect();
        let live = examples.into_iter().map(|(zone, node)| {
            let mut labels = node.labels.clone();
            labels.retain(is_location_label);
            let is_zone_known =
                zone.is_some_and(is_real) || self.live_nodes.iter().any(|it| it.labels.get(ZONE) == zone);
            Location { labels, is_zone_known }
        });
        let mut locations: Vec<_> = live.collect();
        let model = locations.last().map(|location| location.labels.clone()).unwrap_or_default();
        if locations.iter().any(|location| location.is_zone_known) {
            locations.retain(|location| location.is_zone_known);
        }

        let mut others: Vec<Text> = named_zones(self.requirements.iter()).cloned().collect();
        if others.is_empty() && self.may_use_any_zone && bound == Bound::Most {
            others.extend(named_zones(wanted).filter(|zone| is_real(zone)).cloned());
            // A real name has no space, so no selector can pick these.
            others.extend((locations.len()..USUAL_ZONES).map(|number| format!("zone {number}").into()));
        }
        for zone in others {
            if locations.iter().all(|location| location.labels.get(ZONE) != Some(&zone)) {
                let mut labels = model.clone();
                let keys = model.iter().map(|(key, _)| key).filter(|key| is_zone(key));
                keys.chain([ZONE]).for_each(|key| labels.set(key, &zone));
                locations.push(Location { labels, is_zone_known: true });
            }
        }
        let own = self.requirements_for(ZONE).chain(self.requirements_for(REGION));
        locations.retain(|location| own.clone().all(|it| it.matches(&location.labels)));
        locations.iter_mut().for_each(|location| location.labels.set(HOSTNAME, hostname));
        locations
    }
}

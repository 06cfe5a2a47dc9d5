//! Compute Engine's instance group managers, which alone know a pool's size.

use std::collections::BTreeMap;

use serde::Deserialize;

/// An instance group manager, which holds a pool's nodes in one zone.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct InstanceGroup {
    pub(super) name: String,
    pub target_size: u32,
    pub instance_group: String,
}

/// Instance groups, by their URL in a pool's `instanceGroupUrls`.
pub(crate) type InstanceGroups = BTreeMap<String, InstanceGroup>;

/// The project and zone of a group, and its name. Autopilot's groups cannot be read.
pub(crate) fn group_address(url: &str) -> Option<((&str, &str), &str)> {
    match url.split('/').collect::<Vec<_>>()[..] {
        [.., "projects", project, "zones", zone, "instanceGroupManagers", name] if !name.starts_with("gk3-") => {
            Some(((project, zone), name))
        }
        _ => None,
    }
}

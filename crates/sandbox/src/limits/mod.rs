//! The catalogue, quotas and permissions that a user can give the clouds. An omitted setting limits nothing.

mod azure;
mod google;
mod permission;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;

use serde::Deserialize;

pub(crate) use self::azure::{AzureLimits, VmSize};
pub(crate) use self::google::{Channel, GoogleLimits, Subnetwork};
pub(crate) use self::permission::Permission;
pub(crate) use self::values::{AddressRange, Quota};
use crate::message::Call;

/// What the clouds offer and allow. `docs/sandbox.md` describes the format.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    forbidden: Vec<Permission>,
    pub(crate) azure: AzureLimits,
    pub(crate) google: GoogleLimits,
}

impl Limits {
    /// Whether the call is denied `permission`. Calls from [`crate::Sandbox::call`] never are.
    pub(crate) fn forbids(&self, call: &Call, permission: Permission) -> bool {
        !call.trusted && self.forbidden.contains(&permission)
    }
}

/// Looks up `name`, ignoring case. Returns the key as the user spelled it, and the value.
pub(crate) fn find<'a, T>(table: &'a BTreeMap<String, T>, name: &str) -> Option<(&'a str, &'a T)> {
    let entry = table.get_key_value(name).or_else(|| table.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
    entry.map(|(key, value)| (key.as_str(), value))
}

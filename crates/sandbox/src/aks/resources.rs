//! Resource groups, and the store that they share with the resources of other services.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::errors::arm;
use super::{Answer, ids};
use crate::fields::Fields;
use crate::message::Reply;

const GROUP_TYPE: &str = "Microsoft.Resources/resourceGroups";

/// By id in lower case.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Resources(BTreeMap<String, Value>);

impl Resources {
    pub(super) fn get(&self, id: &str) -> Option<&Value> {
        self.0.get(&id.to_lowercase())
    }

    pub(super) fn get_mut(&mut self, id: &str) -> Option<&mut Value> {
        self.0.get_mut(&id.to_lowercase())
    }

    pub(super) fn group(&self, name: &str) -> Answer<&Value> {
        self.get(&ids::group_id(name))
            .ok_or_else(|| arm(404, "ResourceGroupNotFound", format!("Resource group '{name}' could not be found.")))
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Value> {
        self.0.values().filter(|resource| resource.text("type") == GROUP_TYPE)
    }

    pub(super) fn foreign(&self) -> impl Iterator<Item = &Value> {
        self.0.values().filter(|resource| resource.text("type") != GROUP_TYPE)
    }

    pub(super) fn put_group(&mut self, name: &str, sent: &Value) -> Answer {
        let location = ids::location(sent.text("location"));
        if location.is_empty() {
            return Err(arm(400, "LocationRequired", "The location property is required."));
        }
        let existing = self.group(name).ok();
        if let Some(home) = existing.map(|group| group.text("location")).filter(|home| *home != location) {
            let message = format!("Resource group '{name}' already exists in location '{home}'.");
            return Err(arm(409, "InvalidResourceGroupLocation", message));
        }
        let name = existing.map_or(name, |group| group.text("name"));
        let mut group = json!({"id": ids::group_id(name), "name": name, "type": GROUP_TYPE, "location": location});
        group.put("tags", sent.at("tags").clone());
        group.put_nonzero("managedBy", sent.text("managedBy"));
        Ok(self.store(group))
    }

    pub(super) fn patch_group(&mut self, name: &str, sent: &Value) -> Answer {
        let mut group = self.group(name)?.clone();
        for field in ["tags", "managedBy"].into_iter().filter(|field| sent.has(field)) {
            group.put(field, sent.at(field).clone());
        }
        self.put_group(name, &group)
    }

    /// Removes a resource and all that is under it.
    pub(super) fn remove(&mut self, id: &str) {
        self.0.retain(|key, _| !is_under(key, id));
    }

    pub(super) fn store(&mut self, mut resource: Value) -> Reply {
        resource.put("properties.provisioningState", "Succeeded");
        let existed = self.0.insert(resource.text("id").to_lowercase(), resource.clone()).is_some();
        Reply::new(if existed { 200 } else { 201 }, resource)
    }
}

/// Whether `id` is `parent` or lies under it.
pub(super) fn is_under(id: &str, parent: &str) -> bool {
    format!("{}/", id.to_lowercase()).starts_with(&format!("{}/", parent.to_lowercase()))
}

/// Whether a resource passes a `$filter` of the form `resourceType eq 'T' and name eq 'N'`.
pub(super) fn passes(resource: &Value, filter: &str) -> bool {
    filter.split(" and ").filter_map(|clause| clause.split_once(" eq ")).all(|(field, wanted)| {
        let field = if field.trim() == "resourceType" { "type" } else { field.trim() };
        let holder = if resource.has(field) { resource } else { resource.at("properties") };
        holder.text(field).eq_ignore_ascii_case(wanted.trim().trim_matches('\''))
    })
}

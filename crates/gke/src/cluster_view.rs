//! A cluster's document in the form that the tables read, as far as that needs no state.

use poolwright_model::Json;
use poolwright_model::document::{self, get};

use crate::json::items;
use crate::name::ClusterName;

/// Adds the `@` fields that follow from the API's document alone, and normalizes the fields that have several forms.
pub(crate) fn plain_view(live: &Json, name: &ClusterName) -> Json {
    let mut cluster = live.clone();
    let mut set = |path: &str, value: Json| document::set(&mut cluster, path, value);
    set("@id", name.to_string().into());
    set("@project", name.project.as_str().into());
    set("@location", name.location.as_str().into());
    set("locations", items(&live["locations"]).iter().filter(|zone| **zone != *name.location).cloned().collect());
    for field in ["network", "subnetwork"] {
        set(field, live["networkConfig"].get(field).unwrap_or(&live[field]).clone());
    }
    let has_aliases = live["ipAllocationPolicy"]["useIpAliases"] == true;
    set("@networkingMode", if has_aliases { "VPC_NATIVE" } else { "ROUTES" }.into());
    if !has_aliases {
        set("ipAllocationPolicy", Json::Null);
    }
    let is_issued = live["masterAuth"]["clientCertificate"].as_str().is_some_and(|pem| !pem.is_empty());
    set("masterAuth.clientCertificateConfig.issueClientCertificate", is_issued.into());
    if !live["releaseChannel"].is_object() {
        set("releaseChannel.channel", "UNSPECIFIED".into());
    }
    // Every cluster has a maintenance policy, if only to hold its `resourceVersion`.
    let policy = &live["maintenancePolicy"];
    set("@policyVersion", policy["resourceVersion"].clone());
    if policy["window"].is_null() && policy["disruptionBudget"].is_null() {
        set("maintenancePolicy", Json::Null);
    }
    let membership: Vec<_> = get(live, "fleet.membership").as_str().unwrap_or_default().split('/').collect();
    if let [.., "locations", location, "memberships", id] = membership[..] {
        set("fleet.@id", id.into());
        set("fleet.@location", location.into());
    }
    cluster
}

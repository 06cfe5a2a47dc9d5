//! Which nodes GKE's node auto-provisioning would make, for the forecast.

use poolwright_forecast::Offer::{AtLeast, Never, OneOf, Perhaps, Usually, WithTaint};
use poolwright_forecast::{AutoProvisioning, Offers, Span};
use poolwright_model::{Json, Value};

use crate::json::items;
use crate::name::region;

const OFFERS: Offers = &[
    ("cloud.google.com/gke-nodepool", Never),
    ("cloud.google.com/gke-preemptible", WithTaint),
    ("cloud.google.com/gke-spot", WithTaint),
    ("cloud.google.com/machine-family", AtLeast(&["e2", "n1", "n2", "n2d", "t2d"])),
    ("cloud.google.com/*", Perhaps),
    ("iam.gke.io/*", Perhaps),
    ("kubernetes.io/arch", Usually("amd64")),
    ("kubernetes.io/os", OneOf(&["linux"])),
    ("node.kubernetes.io/*", Perhaps),
    ("sandbox.gke.io/*", Perhaps),
];

/// Takes a cluster's document. `None` if auto-provisioning is off.
pub(crate) fn of(cluster: &Json) -> Option<AutoProvisioning> {
    let settings = Some(&cluster["autoscaling"]).filter(|it| it["enableNodeAutoprovisioning"] == true)?;
    let limits = items(&settings["resourceLimits"]);
    let maximum = |resource: &str, unit: u64| {
        let maximum = &limits.iter().find(|limit| limit["resourceType"] == resource)?["maximum"];
        let maximum = maximum.as_u64().or_else(|| maximum.as_str()?.parse().ok())?;
        Some(Span::exactly(maximum.saturating_mul(unit)))
    };
    let is_for_gpus = |limit: &Json| !matches!(limit["resourceType"].as_str(), Some("cpu" | "memory"));
    Some(AutoProvisioning {
        zones: zones(cluster),
        offers: OFFERS,
        max_cpus: maximum("cpu", 1).unwrap_or(Span::UNKNOWN),
        max_memory_mib: maximum("memory", 1024).unwrap_or(Span::UNKNOWN),
        may_add_gpus: limits.is_empty() || limits.iter().any(is_for_gpus),
    })
}

/// The zones set for auto-provisioning, or else the cluster's. A state omits a zonal cluster's own zone from
/// `locations`, so it is added here.
fn zones(cluster: &Json) -> Vec<String> {
    let list = |zones: &Json| Vec::from_iter(Value::from(zones).strings().map(str::to_owned));
    let own = list(&cluster["autoscaling"]["autoprovisioningLocations"]);
    if !own.is_empty() {
        return own;
    }
    let location = cluster["location"].as_str().or(cluster["@location"].as_str());
    let mut zones = list(&cluster["locations"]);
    zones.extend(location.filter(|it| region(it) != *it && !zones.iter().any(|zone| zone == it)).map(str::to_owned));
    zones
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_clusters_settings_give_the_limits_and_the_zones() {
        let limits = json!([{"resourceType": "cpu", "maximum": "40"}, {"resourceType": "memory", "maximum": "128"}]);
        let mut cluster = json!({"location": "us-central1-a", "autoscaling": {"resourceLimits": limits}});
        assert_eq!(of(&cluster), None);

        cluster["autoscaling"]["enableNodeAutoprovisioning"] = true.into();
        let found = of(&cluster).unwrap();
        assert_eq!([found.max_cpus, found.max_memory_mib], [40, 128 * 1024].map(Span::exactly));
        assert_eq!((found.zones, found.may_add_gpus), (vec!["us-central1-a".to_owned()], false));

        cluster["autoscaling"]["autoprovisioningLocations"] = json!(["us-central1-f"]);
        cluster["autoscaling"]["resourceLimits"] = json!([{"resourceType": "nvidia-l4", "maximum": "2"}]);
        let found = of(&cluster).unwrap();
        assert_eq!((found.zones, found.may_add_gpus), (vec!["us-central1-f".to_owned()], true));
        assert_eq!(found.max_cpus, Span::UNKNOWN);
    }
}

//! How `poolwright check` tells which GKE cluster a resource, or a kubeconfig, belongs to.

use std::collections::BTreeSet;

use poolwright_cluster::Target;
use poolwright_forecast::Snapshot;
use poolwright_model::{Json, Value, document};
use poolwright_pool::{ClusterKey, Family, PodRanges};

use crate::name::{ClusterName, is_project_number, region};
use crate::pool::{CLUSTER_RESOURCE, DEFAULT_POOL_RESOURCE, POOL_RESOURCE};
use crate::preflight;

const LINK: &str = "cluster";

/// How `poolwright check` links GKE's pools to their clusters, and recognises a live cluster.
pub static FAMILY: Family = Family {
    cluster: &CLUSTER_RESOURCE,
    default_pool: Some(&DEFAULT_POOL_RESOURCE),
    pool: &POOL_RESOURCE,
    link: LINK,
    cluster_of,
    addresses: &[
        "endpoint",
        "private_cluster_config.private_endpoint",
        "control_plane_endpoints_config.dns_endpoint_config.endpoint",
    ],
    recognises,
    is_found_by_name: false,
    inherit_from_cluster: Some(inherit_from_cluster),
    pod_ranges: Some(PodRanges {
        pool_changes: preflight::pool_changes,
        has_range: preflight::has_pod_range,
        own_range: Some("network_config.pod_ipv4_cidr_block"),
        removed_pool: Some(preflight::removed_pool),
        evaluate: preflight::check_pod_ranges,
    }),
    companions: None,
    auto_provisioning: Some(crate::auto_provisioning::of),
    careful_delete: Some("node_drain_config.respect_pdb_during_node_pool_deletion"),
    abandoning: Some(("deletion_policy", "ABANDON")),
    also_rotated_upstream: None,
};

fn cluster_of(values: &Value) -> Option<ClusterKey> {
    let name = values.get(if values.get(LINK).is_null() { "name" } else { LINK }).text()?;
    Some(match ClusterName::parse(name) {
        Some(full) => ClusterKey::new(Some(&full.project), Some(&full.location), &full.name),
        None => ClusterKey::new(values.get("project").text(), values.get("location").text(), name),
    })
}

/// Whether the live cluster is the planned one, or `None` if nothing tells. A Node's name starts with its instance
/// group's, and gcloud names a kubeconfig's cluster `gke_PROJECT_LOCATION_NAME`.
fn recognises(key: &ClusterKey, states: &[&Value], target: &Target, snapshot: &Snapshot) -> Option<bool> {
    if snapshot.provider_id().is_some_and(|id| is_elsewhere(key, id)) {
        return Some(false);
    }
    let pools = || states.iter().flat_map(|state| state.get("node_pool").items().iter().chain([*state]));
    let groups = pools().flat_map(|pool| pool.get("instance_group_urls").strings());
    let stems: BTreeSet<&str> = groups.filter_map(|url| url.rsplit('/').next()?.strip_suffix("-grp")).collect();
    if snapshot.node_names().filter_map(|name| name.rsplit_once('-')).any(|(stem, _)| stems.contains(stem)) {
        return Some(true);
    }
    if let Some(["gke", project, location, name]) =
        target.name.as_ref().map(|it| Vec::from_iter(it.split('_'))).as_deref()
    {
        return Some(key.may_be(&ClusterKey::new(Some(project), Some(location), name)));
    }
    // A pool of the same name, with Nodes from other instance groups, is another cluster's.
    let with_groups = pools().filter(|pool| !pool.get("instance_group_urls").is_empty());
    let names: BTreeSet<&str> = with_groups.filter_map(|pool| pool.get("name").text()).collect();
    let mut live = POOL_RESOURCE.format.node_labels.iter().flat_map(|label| snapshot.node_label_values(label));
    live.any(|pool| names.contains(pool)).then_some(false)
}

/// Whether a Node's `gce://PROJECT/ZONE/NAME` is in another project or region than the cluster.
fn is_elsewhere(key: &ClusterKey, provider_id: &str) -> bool {
    let ["gce:", "", project, zone, _] = Vec::from_iter(provider_id.split('/'))[..] else { return false };
    key.account.as_ref().is_some_and(|planned| !is_project_number(planned) && planned != project)
        || key.place.as_ref().is_some_and(|place| region(place) != region(zone))
}

/// A new pool that names no zones gets the cluster's.
fn inherit_from_cluster(pool: &mut Json, cluster: &Value, snapshot: &Snapshot) {
    crate::pool::allocatable::inherit_defaults(pool, cluster, snapshot);
    if Value::from(&pool["locations"]).is_empty() {
        let zones: BTreeSet<&str> = snapshot.node_label_values("topology.kubernetes.io/zone").collect();
        document::set(pool, "locations", Vec::from_iter(zones));
    }
}

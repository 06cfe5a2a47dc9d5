//! How `poolwright check` tells which AKS cluster a resource, or a kubeconfig, belongs to.

use poolwright_cluster::Target;
use poolwright_forecast::Snapshot;
use poolwright_model::{Value, document};
use poolwright_pool::{ClusterKey, Family, PodRanges};

use crate::agent_pool::allocatable;
use crate::agent_pool::resources::{CLUSTER_RESOURCE, POOL_RESOURCE};
use crate::preflight;

const LINK: &str = "kubernetes_cluster_id";

/// How `poolwright check` links AKS pools to their clusters, and clusters to a kubeconfig.
pub static FAMILY: Family = Family {
    cluster: &CLUSTER_RESOURCE,
    default_pool: None,
    pool: &POOL_RESOURCE,
    link: LINK,
    cluster_of,
    addresses: &["fqdn", "private_fqdn", "kube_config.host"],
    recognises,
    is_found_by_name: false,
    inherit_from_cluster: Some(|pool, cluster, snapshot| {
        allocatable::inherit_version(pool, cluster, snapshot);
        document::set(pool, "@location", snapshot.node_label_values("topology.kubernetes.io/region").next());
    }),
    pod_ranges: Some(PodRanges {
        pool_changes: preflight::pool_changes,
        has_range: preflight::has_pod_range,
        own_range: None,
        removed_pool: None,
        evaluate: preflight::check_pod_cidr,
    }),
    companions: None,
    // Node auto-provisioning on AKS is Karpenter, whose NodePools are read from the cluster.
    auto_provisioning: None,
    careful_delete: None,
    abandoning: None,
    also_rotated_upstream: Some(&["fips_enabled", "only_critical_addons_enabled"]),
};

fn cluster_of(values: &Value) -> Option<ClusterKey> {
    let id = values.get(LINK).text().or(values.get("id").text()).unwrap_or_default();
    match id.split('/').collect::<Vec<_>>()[..] {
        ["", _, subscription, _, group, _, _, _, name, ..] => {
            Some(ClusterKey::new(Some(subscription), Some(group), name))
        }
        _ => Some(ClusterKey::new(None, Some(values.get("resource_group_name").text()?), values.get("name").text()?)),
    }
}

/// Whether the snapshot is of this cluster. Every Node is labelled with the node resource group, truncated to fit.
fn recognises(key: &ClusterKey, states: &[&Value], _: &Target, snapshot: &Snapshot) -> Option<bool> {
    const LONGEST_LABEL: usize = 63;
    // Group and cluster names are often reused across subscriptions, so compare the subscription first.
    let subscription =
        snapshot.provider_id().and_then(|id| id.strip_prefix("azure:///subscriptions/")?.split('/').next());
    if subscription.zip(key.account.as_ref()).is_some_and(|(live, planned)| !live.eq_ignore_ascii_case(planned)) {
        return Some(false);
    }
    let label = snapshot.node_label_values("kubernetes.azure.com/cluster").next()?;
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "");
    let is_cut_from = |group: &str| label.len() + 1 >= LONGEST_LABEL && letters(group).starts_with(&letters(label));
    if let Some(group) = states.iter().find_map(|state| state.get("node_resource_group").text()) {
        return Some(letters(group) == letters(label) || is_cut_from(group));
    }
    // Only the default name of a node resource group, MC_GROUP_CLUSTER_REGION, identifies its cluster.
    let usual = format!("mc_{}_{}_", key.place.as_ref()?, key.name);
    label.starts_with("MC_").then(|| letters(label).starts_with(&letters(&usual)) || is_cut_from(&usual))
}

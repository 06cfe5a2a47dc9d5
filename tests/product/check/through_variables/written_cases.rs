//! The cases of the rules' own tests, and the resources that they are laid over.

#[path = "../../../../crates/aks/src/rules/tests/cluster.rs"]
mod aks_cluster;
#[path = "../../../../crates/aks/src/rules/tests/combinations.rs"]
mod aks_combinations;
#[path = "../../../../crates/aks/src/rules/tests/pool.rs"]
mod aks_pool;
#[path = "../../../../crates/gke/src/rules/tests/cluster.rs"]
mod gke_cluster;
#[path = "../../../../crates/gke/src/rules/tests/combinations.rs"]
mod gke_combinations;
#[path = "../../../../crates/gke/src/rules/tests/pool.rs"]
mod gke_pool;

use poolwright_model::testing::rule_cases::{Case, case};
use poolwright_model::{Json, Spec};
use serde_json::json;

pub(super) struct Suite {
    pub spec: &'static Spec,
    /// Builds a valid resource, given the name of the cluster that it is or belongs to.
    pub base: fn(&str) -> Json,
    pub cases: Vec<Case>,
}

/// The cluster comes last: where a pool has the same row, the pool is quicker to plan.
pub(super) fn aks() -> Vec<Suite> {
    let pool = |cluster: &str| {
        let id =
            format!("/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/{cluster}");
        json!({"name": "work", "kubernetes_cluster_id": id})
    };
    let cluster = |name: &str| {
        json!({
            "name": name, "resource_group_name": "g", "location": "westeurope", "dns_prefix": "c",
            "identity.type": "SystemAssigned", "default_node_pool.name": "work",
        })
    };
    let of_pools = aks_pool::standalone().into_iter().chain(aks_pool::any_pool());
    let of_clusters = aks_cluster::cases().into_iter().chain(aks_combinations::cases());
    let of_clusters = of_clusters.chain(inside(aks_pool::any_pool(), "default_node_pool"));
    vec![
        Suite {
            spec: &poolwright_aks::GROUP,
            base: |_| json!({"name": "g", "location": "westeurope"}),
            cases: Vec::new(),
        },
        Suite { spec: &poolwright_aks::POOL, base: pool, cases: of_pools.collect() },
        Suite { spec: &poolwright_aks::CLUSTER, base: cluster, cases: of_clusters.collect() },
    ]
}

pub(super) fn gke() -> Vec<Suite> {
    let pool = |cluster: &str| json!({"name": "p", "cluster": cluster, "project": "shop", "location": "europe-west4"});
    let cluster =
        |name: &str| json!({"name": name, "project": "shop", "location": "europe-west4", "initial_node_count": 1});
    let node_config = gke_pool::node_config().into_iter().map(|case| case.under("node_config"));
    let of_pools = gke_pool::standalone().into_iter().chain(gke_pool::any_pool()).chain(node_config);
    let of_clusters = gke_cluster::cases().into_iter().chain(gke_combinations::cases());
    let of_clusters = of_clusters.chain(inside(gke_pool::any_pool(), "node_pool"));
    vec![
        Suite { spec: &poolwright_gke::SERVICE_ACCOUNT, base: |_| json!({"account_id": "worker"}), cases: Vec::new() },
        Suite { spec: &poolwright_gke::POOL, base: pool, cases: of_pools.collect() },
        Suite { spec: &poolwright_gke::CLUSTER, base: cluster, cases: of_clusters.collect() },
    ]
}

pub(super) fn kube() -> Vec<Suite> {
    let base =
        |_: &str| json!({"metadata.name": "node-1", "taint": {"key": "a", "value": "b", "effect": "NoSchedule"}});
    let cases = vec![
        case("node-name", json!({"metadata.name": "Node_1"}), json!({"metadata.name": "node-1"})),
        case("blank-taint", json!({"taint.key": ""}), json!({"taint.key": "a"})),
        case("condition-taint", json!({"taint.key": "node.kubernetes.io/unschedulable"}), json!({"taint.key": "a"})),
    ];
    vec![Suite { spec: &poolwright_kube::NODE_TAINT, base, cases }]
}

/// A pool's cases, for the block in which a cluster declares one.
fn inside(cases: Vec<Case>, block: &str) -> impl Iterator<Item = Case> {
    cases.into_iter().filter(|case| !case.needs_cluster()).map(move |case| case.under(block))
}

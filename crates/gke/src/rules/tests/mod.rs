//! Each rule fires on a broken input, passes the corrected one, and stays silent while values are unknown.

mod cluster;
mod combinations;
mod pool;

use std::collections::BTreeSet;

use poolwright_model::testing::rule_cases::{Case, case, codes};
use poolwright_model::{Json, Spec};
use serde_json::json;

/// Returns the codes that the cases cover.
fn verify(spec: &Spec, base: &Json, cases: impl IntoIterator<Item = Case>) -> BTreeSet<&'static str> {
    let (covered, faults): (_, Vec<_>) =
        cases.into_iter().map(|case| (case.code, case.faults(spec, &crate::CLUSTER, base))).unzip();
    assert_eq!(faults.concat(), [""; 0]);
    covered
}

#[test]
fn every_rule_of_a_pool_has_its_case() {
    let base = json!({"name": "p", "cluster": "c", "location": "europe-west4"});
    let node_config = pool::node_config().into_iter().map(|case| case.under("node_config"));
    let covered =
        verify(&crate::POOL, &base, pool::standalone().into_iter().chain(pool::any_pool()).chain(node_config));
    assert_eq!(covered, codes(&crate::POOL));
}

#[test]
fn every_rule_of_a_cluster_has_its_case() {
    let base = json!({"name": "c", "project": "shop", "location": "europe-west4", "initial_node_count": 1});
    let uncovered = &codes(&crate::CLUSTER)
        - &verify(&crate::CLUSTER, &base, cluster::cases().into_iter().chain(combinations::cases()));
    assert!(uncovered.is_subset(&codes(&crate::POOL)), "{uncovered:?}");
}

#[test]
fn the_pools_inside_a_cluster_meet_the_same_rules() {
    let alone = |cases: Vec<Case>| cases.into_iter().filter(|case| !case.needs_cluster());
    let default_pool = json!({"name": "c", "location": "europe-west4", "initial_node_count": 1});
    verify(&crate::CLUSTER, &default_pool, alone(pool::node_config()).map(|case| case.under("node_config")));

    let inline = json!({"name": "c", "location": "europe-west4", "node_pool.name": "p"});
    let cases = alone(pool::node_config()).map(|case| case.under("node_config")).chain(alone(pool::any_pool()));
    verify(&crate::CLUSTER, &inline, cases.map(|case| case.under("node_pool")));
}

mod cluster;
mod combinations;
mod pool;

use std::collections::BTreeSet;

use poolwright_model::testing::rule_cases::{Case, codes, values};
use poolwright_model::{Json, LiveContext, Severity, Stored, Value};
use serde_json::json;

use crate::{CLUSTER, POOL};

fn plain_pool() -> Json {
    let cluster = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c";
    json!({"name": "work", "kubernetes_cluster_id": cluster})
}

fn plain_cluster() -> Json {
    json!({
        "name": "c", "resource_group_name": "g", "location": "westeurope", "dns_prefix": "c",
        "identity.type": "SystemAssigned", "default_node_pool.name": "work",
    })
}

#[test]
fn every_rule_of_a_pool_has_its_case() {
    let cases: Vec<_> = pool::standalone().into_iter().chain(pool::any_pool()).collect();
    let faults: Vec<_> = cases.iter().flat_map(|case| case.faults(&POOL, &CLUSTER, &plain_pool())).collect();
    assert_eq!(faults, [""; 0]);
    let covered: BTreeSet<_> = cases.iter().map(|case| case.code).chain(["system-last-destroy"]).collect();
    assert_eq!(covered, codes(&POOL));
}

#[test]
fn every_rule_of_a_cluster_has_its_case() {
    let default_pool = pool::any_pool().into_iter().filter(|case| !case.needs_cluster());
    let cases: Vec<Case> = default_pool
        .map(|case| case.under("default_node_pool"))
        .chain(cluster::cases())
        .chain(combinations::cases())
        .collect();
    let faults: Vec<_> = cases.iter().flat_map(|case| case.faults(&CLUSTER, &CLUSTER, &plain_cluster())).collect();
    assert_eq!(faults, [""; 0]);
    assert_eq!(cases.iter().map(|case| case.code).collect::<BTreeSet<_>>(), codes(&CLUSTER));
}

#[test]
fn destroying_the_last_system_pool_warns() {
    let state = values(POOL.args, &[&plain_pool(), &json!({"mode": "System"})]).unwrap();
    let findings = |other_mode: Value| {
        let modes = Value::object([("work", "System".into()), ("other", other_mode)]);
        let live_context = LiveContext { live: None, cluster: Some(Value::object([(super::POOL_MODES, modes)])) };
        let prior = Stored { state: state.clone(), private: Default::default() };
        POOL.plan(&prior, &Value::Null, live_context)
            .findings
            .into_iter()
            .map(|finding| finding.code)
            .collect::<Vec<_>>()
    };
    assert_eq!(findings("User".into()), ["aks/system-last-destroy"]);
    assert_eq!([findings("System".into()), findings(Value::Unknown)].concat(), [""; 0]);
}

#[test]
fn a_patch_below_the_one_that_runs_is_a_downgrade() {
    let running = json!({"currentOrchestratorVersion": "1.32.7"});
    let default_pool = (&CLUSTER, plain_cluster(), "default_node_pool.", json!({"@defaultPool": running}));
    for (spec, base, block, live) in [(&POOL, plain_pool(), "", running), default_pool] {
        let at =
            |version| values(spec.args, &[&base, &json!({format!("{block}orchestrator_version"): version})]).unwrap();
        let problems = |version| {
            let prior = Stored { state: at("1.32"), private: Default::default() };
            let plan = spec.plan(&prior, &at(version), LiveContext { live: Some(live.clone()), cluster: None });
            let downgrades = plan.findings.into_iter().filter(|finding| finding.code == "aks/version-downgrade");
            downgrades.map(|finding| finding.problem).collect::<String>()
        };
        assert!(problems("1.32.6").ends_with("It runs 1.32.7."), "{}", spec.type_name);
        assert_eq!(problems("1.32.7"), "");
    }
}

#[test]
fn a_balancer_profile_beside_own_routes_is_an_error_only_where_it_is_sent() {
    let cluster = |outbound, profile| {
        let network = json!({"network_plugin": "azure", "outbound_type": outbound, "load_balancer_profile": profile});
        values(CLUSTER.args, &[&plain_cluster(), &json!({"network_profile": network})]).unwrap()
    };
    let wanted = cluster("userDefinedRouting", json!({"backend_pool_type": "NodeIP"}));
    let severities = |state| {
        let plan = CLUSTER.plan(&Stored { state, private: Default::default() }, &wanted, LiveContext::default());
        let found = plan.findings.into_iter().filter(|finding| finding.code == "aks/udr-balancer-profile");
        found.map(|finding| finding.severity).collect::<Vec<_>>()
    };
    assert_eq!(severities(Value::Null), [Severity::Error]);
    assert_eq!(severities(cluster("loadBalancer", json!([]))), [Severity::Warning]);
    assert_eq!(severities(cluster("userDefinedRouting", json!({"idle_timeout_in_minutes": 30}))), []);
}

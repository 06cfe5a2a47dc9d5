//! Pools whose autoscaler, machine type, zone or pod limit is uncertain.

use super::estimates::allocatable;
use super::placing::with_disk;
use super::*;
use crate::{AutoscalerKind, BudgetEffect, CloudLabel, Span};

const MACHINE: &str = "node.kubernetes.io/instance-type";
const NOT_GROWN: &str = "fits only if pool a grows, and no cluster-autoscaler is known to be there to grow it";

/// `web-0` needs a second node in pool a.
fn crowded() -> TestCluster {
    let cluster = TestCluster::of(&["a1", "b1"]).pod("db-0", "a1", cpu("3")).pod("web-0", "b1", cpu("2"));
    cluster.pool(Pool { max_nodes: Some(3), autoscaler: AutoscalerKind::Workload, ..pool("a") })
}

fn with_autoscaler(cluster: TestCluster, node: &str, spec: Value, ready: &str) -> TestCluster {
    let name = "my-aws-cluster-autoscaler-5d";
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": true});
    let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
    let patch = json!({"metadata": {"ownerReferences": [owner]}, "spec": spec, "status": status});
    cluster.patched_pod("scaler-0", node, patch)
}

#[test]
fn a_pool_that_a_workload_must_grow_is_counted_on_only_while_that_runs() {
    let beside = |ready| only(with_autoscaler(crowded(), "a1", json!({}), ready).forecast(&[delete("b")]));
    assert_eq!(only(crowded().forecast(&[delete("b")])), (Fate::Uncertain, NOT_GROWN.into()));
    assert_eq!(beside("True"), (Fate::Scales, "fits once pool a grows".into()));
    assert_eq!(beside("False"), (Fate::Uncertain, NOT_GROWN.into()));

    let too_large = crowded().pod("big-0", "b1", cpu("5")).forecast(&[delete("b")]);
    assert_eq!(fates(&too_large), [("big-0", Fate::Stranded), ("web-0", Fate::Uncertain)]);
}

#[test]
fn an_autoscaler_cannot_make_room_for_itself() {
    let evicted = |cpus| with_autoscaler(crowded(), "b1", cpu(cpus), "True").forecast(&[delete("b")]);
    assert_eq!(fates(&evicted("1")), [("web-0", Fate::Scales), ("scaler-0", Fate::Moves)]);
    assert_eq!(fates(&evicted("2")), [("scaler-0", Fate::Uncertain), ("web-0", Fate::Uncertain)]);
}

#[test]
fn a_lower_count_can_break_a_budget() {
    let budget = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"selector": {}, "minAvailable": 2}});
    let cluster = TestCluster::of(&["b1", "b2"]).pod("web-0", "b1", json!({})).pod("web-1", "b2", json!({}));
    let [before, after] = [2, 1].map(|nodes| Box::new(Pool { nodes: Some(nodes), ..pool("b") }));
    let shrink = ClusterChange::UpdatePool { before, after, method: Method::InPlace, drain: DrainMode::IgnoresBudgets };
    let forecast = cluster.add(Kind::Budgets, budget, json!({})).forecast(&[shrink]);
    assert_eq!(Vec::from_iter(forecast.budgets.iter().map(|it| it.effect)), [BudgetEffect::Broken]);
}

#[test]
fn no_live_node_stands_for_a_pool_of_mixed_sizes() {
    let rebuilt = |mixes_sizes| {
        let mut before = pool("b");
        (before.shape.machine, before.shape.mixes_sizes) = (Some("m2 or m4".into()), mixes_sizes);
        before.shape.allocatable = Some(crate::Allocatable { millicpus: Span::between(1900, 4000), ..allocatable() });
        only(TestCluster::of(&["b1"]).pod("web-0", "b1", cpu("3")).forecast(&[update(
            before,
            Method::Recreate,
            |_| {},
        )]))
        .0
    };
    assert_eq!([false, true].map(rebuilt), [Fate::Moves, Fate::Uncertain]);
}

#[test]
fn a_single_key_can_be_unknown_for_selectors_volumes_and_spread() {
    let rebuilt = |cluster: TestCluster, subnets: &str| {
        let mut before = pool("b");
        before.shape.cloud_domains = &[ZONE, MACHINE];
        before.shape.cloud_labels.insert(ZONE, CloudLabel::Follows("old".into()));
        let moved = |pool: &mut Pool| _ = pool.shape.cloud_labels.insert(ZONE, CloudLabel::Follows(subnets.into()));
        only(cluster.forecast(&[update(before, Method::Recreate, moved)]))
    };
    let node =
        || TestCluster::default().labelled("b1", json!({ZONE: "y", MACHINE: "m4", "node.kubernetes.io/own": "a"}));
    let selecting = |selector| rebuilt(node().pod("web-0", "b1", json!({"nodeSelector": selector})), "old").0;
    assert_eq!(selecting(json!({MACHINE: "m4"})), Fate::Uncertain);
    assert_eq!(selecting(json!({"node.kubernetes.io/own": "a", ZONE: "y"})), Fate::Moves);

    let spread = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}});
    let spreading = || node().pod("web-0", "b1", json!({"topologySpreadConstraints": [spread]}));
    let unknown = (Fate::Uncertain, format!("depends on {ZONE}, whose value on new nodes of pool b is not known"));
    assert_eq!(rebuilt(with_disk(node(), "db-0", "b1"), "new"), unknown);
    assert_eq!(rebuilt(spreading(), "new"), unknown);
    assert_eq!([with_disk(node(), "db-0", "b1"), spreading()].map(|it| rebuilt(it, "old").0), [Fate::Moves; 2]);
}

#[test]
fn the_live_nodes_show_whether_the_network_raises_a_machines_limit_on_pods() {
    let third_pod = |live_limit: &str, new_least| {
        let cluster = TestCluster::default().node("b1", json!({"status": {"allocatable": {"pods": live_limit}}}));
        let cluster = (0..3).fold(cluster, |cluster, n| cluster.pod(&format!("web-{n}"), "b1", json!({})));
        let mut before = pool("b");
        before.shape.machine_pods = Some(Span::between(17, 110));
        let change = update(before, Method::Recreate, |pool| {
            (pool.shape.machine, pool.shape.allocatable) = (Some("m2".into()), Some(allocatable()));
            pool.shape.machine_pods = Some(Span::between(new_least, 110));
        });
        cluster.forecast(&[change]).pods[0].fate
    };
    assert_eq!(third_pod("17", 2), Fate::Stranded);
    assert_eq!(third_pod("110", 2), Fate::Uncertain);
    assert_eq!([third_pod("17", 3), third_pod("110", 3)], [Fate::Moves; 2]);
}

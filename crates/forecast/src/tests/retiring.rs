//! Where the forecast must agree with what a rotation or a deletion then does.

use super::*;
use crate::{BudgetEffect, CloudLabel};

const PROVISIONING: &str = "cloud.example/provisioning";

fn rotation() -> Method {
    Method::Rotate { temporary: "btmp".into() }
}

fn cloud_pool(label: CloudLabel) -> Pool {
    let mut pool = pool("b");
    pool.shape.cloud_domains = &["cloud.example"];
    pool.shape.cloud_labels.insert(PROVISIONING, label);
    pool
}

#[test]
fn a_declared_taint_that_no_live_node_has_is_a_startup_taint() {
    let fate = |cluster: TestCluster, declared: &str, added: &[&str]| {
        let mut before = pool("b");
        before.shape.taints.push(declared.parse().unwrap());
        let add = |pool: &mut Pool| pool.shape.taints.extend(added.iter().map(|taint| taint.parse().unwrap()));
        only(cluster.pod("web-0", "b1", json!({})).forecast(&[update(before, rotation(), add)])).0
    };
    assert_eq!(fate(TestCluster::of(&["b1"]), "booting=yes:NoExecute", &[]), Fate::Moves);
    assert_eq!(fate(TestCluster::of(&["b1"]), "booting=yes:NoExecute", &["new=yes:NoSchedule"]), Fate::Stranded);
    assert_eq!(
        fate(TestCluster::of(&["b1"]), "a=b:NoSchedule", &["node.cilium.io/agent-not-ready:NoExecute"]),
        Fate::Moves
    );
    let tainted = json!({"spec": {"taints": [{"key": "team", "value": "b", "effect": "NoSchedule"}]}});
    assert_eq!(fate(TestCluster::default().node("b1", tainted), "team=b:NoSchedule", &[]), Fate::Stranded);
}

#[test]
fn a_label_that_the_cloud_derives_follows_its_setting() {
    let cluster = TestCluster::default().labelled("b1", json!({PROVISIONING: "spot"}));
    let cluster = cluster.pod("web-0", "b1", json!({"nodeSelector": {PROVISIONING: "spot"}}));
    let fate = |before: CloudLabel, after: CloudLabel| {
        only(cluster.forecast(&[update(cloud_pool(before), rotation(), |pool| *pool = cloud_pool(after))])).0
    };
    let (is, follows) = (|it: &str| CloudLabel::Is(it.into()), |it: &str| CloudLabel::Follows(it.into()));
    assert_eq!(fate(is("spot"), is("spot")), Fate::Moves);
    assert_eq!(fate(is("spot"), is("standard")), Fate::Stranded);
    assert_eq!(fate(is("spot"), CloudLabel::Absent), Fate::Stranded);
    assert_eq!(fate(follows("a"), follows("a")), Fate::Moves);
    assert_eq!(fate(follows("a"), follows("b")), Fate::Uncertain);
}

#[test]
fn a_cloud_label_that_cannot_be_derived_makes_only_its_own_requirement_uncertain() {
    let cluster = || TestCluster::default().labelled("b1", json!({"cloud.example/tier": "1"}));
    let fate = |selector: Value, method: Method| {
        let change = update(cloud_pool(CloudLabel::Absent), method, |_| {});
        only(cluster().pod("web-0", "b1", json!({"nodeSelector": selector})).forecast(&[change]))
    };
    let reason = "selects cloud.example/tier, whose value on new nodes of pool b is not known";
    assert_eq!(fate(json!({"cloud.example/tier": "1"}), Method::Recreate), (Fate::Uncertain, reason.into()));
    assert_eq!(fate(json!({"cloud.example/tier": "1", "pool": "b"}), rotation()).0, Fate::Stranded);
    assert_eq!(fate(json!({}), rotation()).0, Fate::Moves);
}

#[test]
fn a_daemon_set_of_any_api_group_goes_with_its_node() {
    let cluster =
        TestCluster::of(&["b1"]).owned_pod("logs-0", "b1", ["apps.kruise.io/v1alpha1", "DaemonSet"], json!({}));
    assert!(cluster.forecast(&[delete("b")]).is_empty());
}

#[test]
fn a_replacement_names_no_unknown_pool_and_says_when_its_order_is_unknown() {
    let cluster = TestCluster::of(&["b1"]).pod("web-0", "b1", json!({}));
    let reason = |method| only(cluster.forecast(&[update(pool("b"), method, |pool| pool.name = None)])).1;
    assert_eq!(reason(Method::Recreate), "fits on a new node of the new pool");
    assert_eq!(
        reason(Method::ReplaceInUnknownOrder),
        "is down until the new pool has been created, unless the resource has `create_before_destroy`"
    );
}

#[test]
fn a_job_that_asks_not_to_be_disrupted_holds_up_only_our_own_drain() {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "report", "controller": true});
    let annotations = json!({"karpenter.sh/do-not-disrupt": "true"});
    let cluster = TestCluster::of(&["a1", "b1"])
        .patched_pod("report-0", "b1", json!({"metadata": {"ownerReferences": [owner], "annotations": annotations}}))
        .patched_pod("web-0", "b1", json!({"metadata": {"annotations": annotations}}));
    let ours =
        cluster.forecast(&[ClusterChange::DeletePool { name: "b".into(), drain: DrainMode::HonoursAnnotations }]);
    assert_eq!(fates(&ours), [("report-0", Fate::Uncertain), ("web-0", Fate::Moves)]);
    assert_eq!(
        ours.budgets.iter().map(|it| (&*it.name, it.effect)).collect::<Vec<_>>(),
        [("report-0", BudgetEffect::Blocks)]
    );
    assert!(ours.summary("Deleting").lines.iter().any(|line| line.starts_with("Pod shop/report-0 would stall")));
    assert!(cluster.forecast(&[delete("b")]).budgets.is_empty());
}

#[test]
fn a_revert_undoes_our_cordons_and_nobody_elses() {
    let fate = |annotations: Value| {
        let cordoned = json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}});
        let cluster = TestCluster::of(&["t1"]).node("b1", cordoned).pod("web-0", "t1", json!({}));
        only(cluster.forecast(&[ClusterChange::UncordonPool("b".into()), delete("t")])).0
    };
    assert_eq!(fate(json!({"poolwright/cordoned": "true"})), Fate::Moves);
    assert_eq!(fate(json!({})), Fate::Stranded);
}

/// Two replicas, one on each of the nodes, that must be spread over hosts.
fn spread_over_hosts(nodes: [&str; 2], tolerations: Value) -> TestCluster {
    let spread = json!({"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}});
    let spec = json!({"topologySpreadConstraints": [spread], "tolerations": tolerations});
    let cluster = TestCluster::of(if nodes[0] == nodes[1] { &nodes[..1] } else { &nodes });
    cluster.pod("web-0", nodes[0], spec.clone()).pod("web-1", nodes[1], spec)
}

#[test]
fn the_emptied_temporary_nodes_count_for_spread_on_the_way_back() {
    let cluster = spread_over_hosts(["b1", "b2"], json!([]));
    let to = |nodes, method| cluster.forecast(&[update(pool("b"), method, |pool| pool.nodes = Some(nodes))]);
    let forecast = to(1, rotation());
    assert_eq!(fates(&forecast), [("web-0", Fate::Stranded), ("web-1", Fate::Moves)]);
    assert!(forecast.pods[0].reason.starts_with("until the rotation ends, its spread"), "{forecast:?}");
    assert_eq!(to(2, rotation()).with_fate(Fate::Moves).count(), 2);
    assert_eq!(to(1, Method::Recreate).with_fate(Fate::Moves).count(), 2);
}

#[test]
fn emptied_nodes_do_not_hold_back_the_spread_of_pods_that_tolerate_the_cordon() {
    let stranded = |tolerations| {
        let forecast = spread_over_hosts(["b1", "b1"], tolerations).forecast(&[update(pool("b"), rotation(), |_| {})]);
        forecast.with_fate(Fate::Stranded).count()
    };
    assert_eq!(stranded(json!([{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}])), 0);
    assert_eq!(stranded(json!([{"key": "other", "operator": "Exists"}])), 1);
}

#[test]
fn the_daemons_of_emptied_nodes_count_for_affinity() {
    let fate = |daemon_pool: &str| {
        let term = json!({"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": ZONE});
        let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let cluster = TestCluster::default().labelled("b1", json!({ZONE: "x"}));
        let cluster = cluster.owned_pod("cache-0", "b1", DAEMON_SET, json!({"nodeSelector": {"pool": daemon_pool}}));
        let cluster = cluster.pod("web-0", "b1", json!({"affinity": affinity}));
        only(cluster.forecast(&[update(pool("b"), rotation(), |_| {})])).0
    };
    // The daemon does not run on the temporary pool, but is still in the zone when the pod moves there.
    assert_eq!(fate("b"), Fate::Moves);
    assert_eq!(fate("other"), Fate::Stranded);
}

#[test]
fn a_daemon_set_that_only_the_new_nodes_suit_takes_its_room_there() {
    let fate = |spec: Value, wanted: u32| {
        let daemon_set = json!({"metadata": {"namespace": "system", "name": "driver"},
            "status": {"desiredNumberScheduled": wanted}});
        let mut template = json!({"nodeSelector": {PROVISIONING: "standard"}});
        merge(&mut template, spec);
        let cluster = TestCluster::default().labelled("b1", json!({PROVISIONING: "spot"})).pod("web-0", "b1", cpu("3"));
        let cluster = cluster.add(Kind::DaemonSets, daemon_set, json!({"spec": {"template": {"spec": template}}}));
        let [before, after] = ["spot", "standard"].map(|value| cloud_pool(Some(value).into()));
        only(cluster.forecast(&[update(before, rotation(), |pool| *pool = after)])).0
    };
    let asks = |resources: Value| json!({"containers": [{"resources": resources}]});
    assert_eq!(fate(cpu("2"), 0), Fate::Stranded);
    assert_eq!(fate(asks(json!({"limits": {"cpu": "2"}})), 0), Fate::Stranded);
    assert_eq!(fate(asks(json!({"limits": {"cpu": "2"}, "requests": {"cpu": "1"}})), 0), Fate::Moves);
    assert_eq!(fate(cpu("2"), 1), Fate::Moves);

    let needs = |requirement: Value| {
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [requirement]}]});
        let mut spec = cpu("2");
        spec["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
        spec
    };
    assert_eq!(fate(needs(json!({"key": "gpu", "operator": "DoesNotExist"})), 0), Fate::Stranded);
    assert_eq!(fate(needs(json!({"key": "gpu", "operator": "Exists"})), 0), Fate::Moves);
    assert_eq!(fate(needs(json!({"key": "cloud.example/tier", "operator": "DoesNotExist"})), 0), Fate::Moves);
}

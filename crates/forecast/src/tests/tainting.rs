use super::*;

#[test]
fn a_summary_names_the_worst_first() {
    let ssd = json!({"nodeSelector": {"disk": "ssd"}});
    let mut cluster = TestCluster::of(&["a1"]).labelled("b1", json!({"disk": "ssd"})).pool(pool("a"));
    for n in 0..3 {
        cluster = cluster.pod(&format!("checkout-{n}"), "b1", ssd.clone());
    }
    cluster = cluster.pod("web-0", "a1", json!({})).pod("web-1", "b1", json!({}));
    let summary = cluster.forecast(&[taint_pool("b", "batch=yes:NoExecute")]).summary("Tainting pool b");
    assert_eq!(summary.headline, "Tainting pool b evicts 4 pods; 3 have nowhere to go");
    assert_eq!(
        summary.lines,
        [
            "shop/checkout: 3 of 3 stranded: needs disk=ssd, which only this pool has, and does not tolerate \
             batch=yes:NoExecute",
            "shop/web: 1 of 2 moved: fits on another node"
        ]
    );
}

#[test]
fn a_summary_stays_short() {
    let cluster =
        (0..25).fold(TestCluster::of(&["a1", "b1"]), |cluster, n| cluster.pod(&format!("w{n}-0"), "b1", json!({})));
    let lines = cluster.forecast(&[delete("b")]).summary("Deleting pool b").lines;
    assert_eq!(lines, ["25 pods moved: shop/w0, shop/w1, shop/w10, shop/w11, shop/w12, shop/w13 and 19 more"]);

    let late = cluster.pod("late-0", "b1", json!({"nodeSelector": {"pool": "b"}}));
    let lines = late.forecast(&[update(pool("b"), Method::Replace, |_| {})]).summary("Replacing pool b").lines;
    assert!(lines[0].starts_with("shop/late: 1 of 1 moved: ") && lines[1].starts_with("25 pods moved"), "{lines:?}");

    let pinned =
        |cluster: TestCluster, n| cluster.pod(&format!("w{n}-0"), "b1", json!({"nodeSelector": {"pool": "b"}}));
    let lines =
        (0..25).fold(TestCluster::of(&["a1", "b1"]), pinned).forecast(&[delete("b")]).summary("Deleting pool b").lines;
    assert_eq!(lines[6], "Other pods: 19 stranded");
}

#[test]
fn the_first_matching_toleration_counts() {
    let [lasting, brief] = [json!(null), json!(4)]
        .map(|seconds| json!({"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}));
    let cluster = TestCluster::of(&["a1", "b1"]).pod("stays-0", "b1", json!({"tolerations": [lasting, brief]})).pod(
        "goes-0",
        "b1",
        json!({"tolerations": [brief, lasting]}),
    );
    let reason = "evicted after 4 s; fits on another node, but may be put on a node with k=v:NoExecute and evicted \
                  again every 4 s";
    assert_eq!(only(cluster.forecast(&[taint_pool("b", "k=v:NoExecute")])), (Fate::Moves, reason.into()));

    let nowhere_else = TestCluster::of(&["b1"]).pod("loops-0", "b1", json!({"tolerations": [brief]}));
    assert_eq!(only(nowhere_else.forecast(&[taint_pool("b", "k=v:NoExecute")])).0, Fate::Stranded);
}

#[test]
fn the_controller_decides_what_an_eviction_means() {
    let cluster = TestCluster::of(&["a1", "b1"])
        .patched_pod("bare", "b1", json!({"metadata": {"ownerReferences": []}}))
        .owned_pod("logs-0", "b1", DAEMON_SET, json!({}))
        .owned_pod("proxy-0", "b1", ["v1", "Node"], json!({}))
        .owned_pod("step-0", "b1", ["argoproj.io/v1alpha1", "Workflow"], json!({}))
        .owned_pod("db-0", "b1", ["apps/v1", "StatefulSet"], json!({}))
        .patched_pod("done-0", "b1", json!({"status": {"phase": "Succeeded"}}))
        .patched_pod("going-0", "b1", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    use Fate::*;
    assert_eq!(
        fates(&cluster.forecast(&[taint_pool("b", "k:NoExecute")])),
        [("bare", Lost), ("logs-0", Lost), ("proxy-0", Uncertain), ("step-0", Uncertain), ("db-0", Moves)]
    );
    assert_eq!(fates(&cluster.forecast(&[delete("b")])), [("bare", Lost), ("step-0", Uncertain), ("db-0", Moves)]);
}

#[test]
fn no_schedule_endangers_only_pods_with_nowhere_else() {
    let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"labelSelector": {"matchLabels": {"app": "solo"}}, "topologyKey": ZONE}]}});
    let cluster = TestCluster::default()
        .labelled("a1", json!({ZONE: "z"}))
        .labelled("b1", json!({ZONE: "z"}))
        .pod("pinned-0", "b1", json!({"nodeSelector": {"pool": "b"}}))
        // Its own presence in the zone does not count against it.
        .pod("solo-0", "b1", json!({"affinity": apart}));
    assert_eq!(fates(&cluster.forecast(&[taint_pool("b", "k:NoSchedule")])), [("pinned-0", Fate::AtRisk)]);
    assert!(!taint_pool("b", "k:PreferNoSchedule").is_disruptive());
}

#[test]
fn a_removed_label_deletes_the_daemons_that_need_it() {
    let needs = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]}}});
    let template = json!({"spec": {"affinity": needs}});
    let daemon_set = json!({"metadata": {"namespace": "shop", "name": "driver"}, "spec": {"template": template}});
    let cluster = TestCluster::of(&["a1"])
        .labelled("b1", json!({"gpu": "t4"}))
        .add(Kind::DaemonSets, daemon_set, json!({}))
        .owned_pod("driver-0", "b1", DAEMON_SET, json!({}))
        .pod("train-0", "b1", json!({"affinity": needs}));
    let change = edit_node("b1", NodeUpdate { remove_labels: vec!["gpu".into()], ..NodeUpdate::default() });
    assert_eq!(fates(&cluster.forecast(&[change])), [("driver-0", Fate::Lost), ("train-0", Fate::AtRisk)]);
}

#[test]
fn two_pools_tainted_at_once_cannot_take_each_others_pods() {
    let cluster = TestCluster::of(&["a1", "b1"]).pod("x-0", "a1", json!({})).pod("y-0", "b1", json!({}));
    let changes = [taint_pool("a", "k:NoExecute"), taint_pool("b", "k:NoExecute")];
    assert_eq!(fates(&cluster.forecast(&changes[..1])), [("x-0", Fate::Moves)]);
    assert_eq!(fates(&cluster.forecast(&changes)), [("x-0", Fate::Stranded), ("y-0", Fate::Stranded)]);
}

#[test]
fn an_argo_rollout_goes_by_its_own_name() {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "canary-7f", "controller": true});
    let metadata = json!({"labels": {"rollouts-pod-template-hash": "7f"}, "ownerReferences": [owner]});
    let cluster = TestCluster::of(&["a1", "b1"]).patched_pod("canary-7f-x", "b1", json!({"metadata": metadata}));
    assert_eq!(&*cluster.forecast(&[delete("b")]).pods[0].workload, "canary");
}

#[test]
fn a_drained_node_keeps_its_daemons_and_takes_no_pod_back() {
    let cluster = TestCluster::of(&["a1", "b1"])
        .owned_pod("logs-0", "b1", DAEMON_SET, json!({}))
        .pod("web-0", "b1", json!({}))
        .pod("pinned-0", "b1", json!({"nodeSelector": {"pool": "b"}}));
    let forecast = cluster.forecast(&[ClusterChange::DrainNode("b1".into())]);
    assert_eq!(fates(&forecast), [("pinned-0", Fate::Stranded), ("web-0", Fate::Moves)]);
    assert_eq!(&*forecast.pods[0].reason, "needs pool=b, which only this node has");
}

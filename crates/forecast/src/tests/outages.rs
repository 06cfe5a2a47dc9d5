use super::*;

/// Two pods on two nodes of pool b, with room in pool a.
fn cluster(spec: Value) -> TestCluster {
    TestCluster::of(&["a1", "b1", "b2"]).pod("web-0", "b1", spec.clone()).pod("web-1", "b2", spec)
}

fn with_budget(cluster: TestCluster, spec: Value) -> TestCluster {
    let selector = json!({"matchLabels": {"app": "web"}});
    let budget = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"selector": selector}});
    cluster.add(Kind::Budgets, budget, json!({"spec": spec}))
}

fn outage(cluster: &TestCluster, method: Method, drain: DrainMode) -> Option<&'static str> {
    let change = ClusterChange::UpdatePool { before: pool("b").into(), after: pool("b").into(), method, drain };
    cluster.forecast(&[change]).outages.first().map(|outage| outage.reason)
}

const AT_ONCE: Option<&str> = Some("all its Ready pods are evicted at once");

#[test]
fn a_workload_is_down_unless_something_paces_its_evictions() {
    let free = cluster(json!({}));
    assert_eq!(outage(&free, Method::Recreate, DrainMode::IgnoresBudgets), AT_ONCE);
    assert_eq!(outage(&free, Method::Recreate, DrainMode::HonoursBudgets), AT_ONCE);
    assert_eq!(outage(&free, Method::Recreate, DrainMode::NodeByNode), None);
    assert_eq!(outage(&free, Method::Recreate, DrainMode::HonoursAnnotations), None);

    let guarded = with_budget(cluster(json!({})), json!({"minAvailable": 1}));
    assert_eq!(outage(&guarded, Method::Recreate, DrainMode::HonoursBudgets), None);
    assert_eq!(outage(&guarded, Method::Recreate, DrainMode::IgnoresBudgets), AT_ONCE);
    let loose = with_budget(cluster(json!({})), json!({"maxUnavailable": 2}));
    assert_eq!(outage(&loose, Method::Recreate, DrainMode::HonoursBudgets), AT_ONCE);

    let on_one_node = TestCluster::of(&["a1", "b1"]).pod("web-0", "b1", json!({})).pod("web-1", "b1", json!({}));
    assert_eq!(outage(&on_one_node, Method::Recreate, DrainMode::NodeByNode), AT_ONCE);
}

#[test]
fn pacing_does_not_help_a_single_replica_or_pods_that_wait_for_their_pool() {
    let single = TestCluster::of(&["a1", "b1"]).pod("web-0", "b1", json!({}));
    assert_eq!(outage(&single, Method::Recreate, DrainMode::HonoursAnnotations), Some("its only Ready pod is evicted"));
    let pinned = cluster(json!({"nodeSelector": {"pool": "b"}}));
    let reason = Some("no replacement can start before its last pod goes");
    assert_eq!(outage(&pinned, Method::Replace, DrainMode::HonoursAnnotations), reason);
}

#[test]
fn only_a_ready_pod_elsewhere_keeps_a_workload_up() {
    let spared = cluster(json!({})).pod("web-2", "a1", json!({}));
    assert_eq!(outage(&spared, Method::Replace, DrainMode::IgnoresBudgets), None);
    let unready = cluster(json!({})).patched_pod("web-2", "a1", json!({"status": {"conditions": []}}));
    assert_eq!(outage(&unready, Method::Replace, DrainMode::IgnoresBudgets), AT_ONCE);
}

#[test]
fn a_job_has_no_outage() {
    let job = TestCluster::of(&["a1", "b1"]).owned_pod("report-0", "b1", ["batch/v1", "Job"], json!({}));
    assert_eq!(outage(&job, Method::Replace, DrainMode::IgnoresBudgets), None);
}

#[test]
fn a_namesake_of_another_kind_keeps_no_workload_up() {
    let cluster = |node| {
        let deployment = TestCluster::of(&["a1", "b1"]).owned_pod("web-0", "b1", ["apps/v1", "ReplicaSet"], json!({}));
        deployment.owned_pod("web-1", node, ["apps/v1", "StatefulSet"], json!({}))
    };
    let only = Some("its only Ready pod is evicted");
    assert_eq!(outage(&cluster("a1"), Method::Recreate, DrainMode::HonoursAnnotations), only);
    let both = cluster("b1").forecast(&[ClusterChange::DrainNode("b1".into())]);
    let groups: Vec<_> = both.groups().iter().map(|group| (group.count, group.example.workload_size)).collect();
    assert_eq!((groups, both.outages.len()), (vec![(1, 1), (1, 1)], 1));
}

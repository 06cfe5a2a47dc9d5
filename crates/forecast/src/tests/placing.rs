use super::*;

fn stranded(reason: &str) -> (Fate, String) {
    (Fate::Stranded, reason.into())
}

#[test]
fn evicted_pods_compete_for_room() {
    let cluster = TestCluster::of(&["a1", "b1", "b2"]).pod("web-0", "b1", cpu("3")).pod("web-1", "b2", cpu("3"));
    let forecast = cluster.forecast(&[delete("b")]);
    assert_eq!(fates(&forecast), [("web-1", Fate::Stranded), ("web-0", Fate::Moves)]);
    assert_eq!(
        &*forecast.pods[0].reason,
        "no node that it may use has room for 3 cpu once the other evicted pods are placed"
    );
}

#[test]
fn requests_follow_init_containers_and_sidecars() {
    let asks = |amount: &str, policy| json!({"resources": {"requests": {"cpu": amount}}, "restartPolicy": policy});
    let (sidecar, init, main) = (asks("1", Some("Always")), asks("2", None), asks("500m", None));
    for (spec, fits) in [
        (json!({"initContainers": [init, sidecar], "containers": [main]}), true),
        (json!({"initContainers": [sidecar, init], "containers": [main]}), false),
        (json!({"containers": [main], "resources": {"requests": {"cpu": "3"}}}), false),
        (json!({"containers": [init], "overhead": {"cpu": "1m"}}), false),
    ] {
        let cluster = TestCluster::of(&["a1", "b1"]).pod("other-0", "a1", cpu("2")).pod("web-0", "b1", spec.clone());
        assert_eq!(only(cluster.forecast(&[delete("b")])).0 == Fate::Moves, fits, "{spec}");
    }
}

#[test]
fn a_terminating_pod_holds_its_room_and_a_finished_one_does_not() {
    for (patch, fate) in [
        (json!({"spec": cpu("4"), "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), Fate::Stranded),
        (json!({"spec": cpu("4"), "status": {"phase": "Failed"}}), Fate::Moves),
    ] {
        let cluster = TestCluster::of(&["a1", "b1"]).patched_pod("old-0", "a1", patch).pod("web-0", "b1", cpu("1"));
        assert_eq!(only(cluster.forecast(&[delete("b")])).0, fate);
    }
}

#[test]
fn each_filter_gives_its_own_reason() {
    let port = json!({"containers": [{"ports": [{"hostPort": 80}]}]});
    let terms = |app| {
        let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST});
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
    };
    let gpu = json!({"containers": [{"resources": {"requests": {"nvidia.com/gpu": "1"}}}]});
    for (theirs, ours, reason) in [
        (port.clone(), port, "host port 80 is taken on every node with room"),
        (json!({}), gpu, "no node that it may use has room for 1 nvidia.com/gpu"),
        (
            json!({"affinity": {"podAntiAffinity": terms("web")}}),
            json!({}),
            "other pods' anti-affinity keeps it off the nodes with room",
        ),
        (
            json!({}),
            json!({"affinity": {"podAntiAffinity": terms("db")}}),
            "must not share a kubernetes.io/hostname with pods with app=db, and the nodes with room do",
        ),
        (
            json!({}),
            json!({"affinity": {"podAffinity": terms("cache")}}),
            "must share a kubernetes.io/hostname with pods with app=cache, and no node with room does",
        ),
    ] {
        let cluster = TestCluster::of(&["a1", "b1"]).pod("db-0", "a1", theirs).pod("web-0", "b1", ours);
        assert_eq!(only(cluster.forecast(&[delete("b")])), stranded(reason));
    }
    let cordoned =
        TestCluster::of(&["b1"]).node("a1", json!({"spec": {"unschedulable": true}})).pod("web-0", "b1", json!({}));
    assert_eq!(only(cordoned.forecast(&[delete("b")])), stranded("every node that it may use is cordoned"));
}

#[test]
fn a_pod_follows_the_evicted_pod_that_it_needs() {
    let near = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": HOST}]}}});
    let cluster = TestCluster::of(&["a1", "a2", "b1"]).pod("api-0", "b1", near).pod("db-0", "b1", cpu("2"));
    assert_eq!(fates(&cluster.forecast(&[delete("b")])), [("api-0", Fate::Moves), ("db-0", Fate::Moves)]);
}

#[test]
fn spread_counts_a_tainted_zone_unless_told_not_to() {
    for (policy, left_out) in [("Ignore", 2), ("Honor", 0)] {
        let spread = json!({"topologySpreadConstraints": [{
            "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}}, "nodeTaintsPolicy": policy,
        }]});
        let cluster = TestCluster::default().labelled("a1", json!({ZONE: "x"})).labelled("b1", json!({ZONE: "y"}));
        let cluster = (0..3).fold(cluster, |cluster, n| cluster.pod(&format!("web-{n}"), "b1", spread.clone()));
        assert_eq!(cluster.forecast(&[taint_pool("b", "k:NoExecute")]).with_fate(Fate::Stranded).count(), left_out);
    }
}

pub(super) fn with_disk(cluster: TestCluster, pod: &str, node: &str) -> TestCluster {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["y"]}]});
    let zonal = json!({"required": {"nodeSelectorTerms": [term]}});
    cluster
        .add(
            Kind::Claims,
            json!({"metadata": {"namespace": "shop", "name": pod}, "spec": {"volumeName": pod}}),
            json!({}),
        )
        .add(
            Kind::Volumes,
            json!({"metadata": {"name": pod}, "spec": {"nodeAffinity": zonal, "csi": {"driver": "disk"}}}),
            json!({}),
        )
        .pod(pod, node, json!({"volumes": [{"persistentVolumeClaim": {"claimName": pod}}]}))
}

#[test]
fn a_volume_holds_a_pod_to_its_zone_and_to_the_nodes_limit() {
    let cluster = |zone| with_disk(TestCluster::of(&["b1"]).labelled("a1", json!({ZONE: zone})), "db-0", "b1");
    assert_eq!(only(cluster("y").forecast(&[delete("b")])).0, Fate::Moves);
    assert_eq!(
        only(cluster("x").forecast(&[delete("b")])),
        stranded("its volume needs topology.kubernetes.io/zone=y, which no node that it may use has")
    );
    assert_eq!(only(cluster("x").without(Kind::Volumes).forecast(&[delete("b")])).0, Fate::Uncertain);

    let limit =
        json!({"metadata": {"name": "a1"}, "spec": {"drivers": [{"name": "disk", "allocatable": {"count": 1}}]}});
    let full = with_disk(cluster("y"), "other-0", "a1").add(Kind::VolumeLimits, limit, json!({}));
    assert_eq!(
        only(full.forecast(&[delete("b")])),
        stranded("no node that it may use has room for 1 more disk volume(s)")
    );
}

#[test]
fn what_is_not_modelled_never_moves() {
    for (spec, cause) in [
        (json!({"schedulerName": "volcano"}), "volcano"),
        (json!({"resourceClaims": [{"name": "gpu"}]}), "resource claim"),
        (json!({"volumes": [{"ephemeral": {}}]}), "ephemeral volume"),
        (json!({"priority": 10, "containers": cpu("3")["containers"]}), "preempt"),
    ] {
        let cluster = TestCluster::of(&["a1", "b1"]).pod("low-0", "a1", cpu("2")).pod("web-0", "b1", spec);
        let (fate, reason) = only(cluster.forecast(&[delete("b")]));
        assert!(fate == Fate::Uncertain && reason.contains(cause), "{fate}: {reason}");
    }
}

#[test]
fn a_pod_that_no_node_accepts_is_stranded_whatever_else_it_needs() {
    let fate = |mut spec: Value| {
        merge(&mut spec, json!({"nodeSelector": {"pool": "b"}}));
        only(TestCluster::of(&["a1", "b1"]).pod("web-0", "b1", spec).forecast(&[delete("b")])).0
    };
    assert_eq!(fate(json!({"volumes": [{"ephemeral": {}}]})), Fate::Stranded);
    assert_eq!(fate(json!({"schedulerName": "gke.io/optimize-utilization-scheduler"})), Fate::Stranded);
    assert_eq!(fate(json!({"schedulerName": "volcano"})), Fate::Uncertain);
}

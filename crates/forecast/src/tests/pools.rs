use super::*;

const MACHINE: &str = "node.kubernetes.io/instance-type";

fn rotate(edit: impl FnOnce(&mut Pool)) -> ClusterChange {
    update(pool("b"), Method::Rotate { temporary: "btmp".into() }, edit)
}

#[test]
fn an_autoscaled_pool_grows_up_to_its_ceiling_less_its_daemons() {
    let cluster = (0..4).fold(TestCluster::of(&["a1", "b1", "b2"]), |cluster, n| {
        cluster.pod(&format!("web-{n}"), ["b1", "b2"][n % 2], cpu("2"))
    });
    let cluster =
        cluster.owned_pod("logs-0", "a1", DAEMON_SET, cpu("1")).pool(Pool { max_nodes: Some(3), ..pool("a") });
    let found: Vec<_> = cluster.forecast(&[delete("b")]).pods.iter().map(|pod| pod.fate).collect();
    assert_eq!(found, [Fate::Stranded, Fate::Scales, Fate::Scales, Fate::Moves]);
}

#[test]
fn a_rotation_strands_a_pod_that_is_pinned_to_the_pools_name() {
    let cluster = TestCluster::of(&["b1"]).pod("pinned-0", "b1", json!({"nodeSelector": {"pool": "b"}})).pod(
        "web-0",
        "b1",
        cpu("4"),
    );
    let forecast = cluster.forecast(&[rotate(|_| {})]);
    assert_eq!(fates(&forecast), [("pinned-0", Fate::Stranded), ("web-0", Fate::Moves)]);
    assert_eq!(&*forecast.pods[0].reason, "until the rotation ends, needs pool=b, which only this pool has");
    assert_eq!(cluster.forecast(&[update(pool("b"), Method::Recreate, |_| {})]).with_fate(Fate::Moves).count(), 2);
}

#[test]
fn a_full_pool_fits_its_own_successor() {
    let sizes = [("b1", "1"), ("b1", "1"), ("b1", "2"), ("b2", "4")].into_iter().zip(0..);
    let cluster = sizes.fold(TestCluster::of(&["b1", "b2"]), |cluster, ((node, size), n)| {
        cluster.pod(&format!("w{n}-0"), node, cpu(size))
    });
    assert_eq!(cluster.forecast(&[rotate(|_| {})]).with_fate(Fate::Moves).count(), 4);
}

#[test]
fn a_new_machine_type_is_sized_by_a_live_node_or_not_at_all() {
    let small = json!({"metadata": {"labels": {MACHINE: "small"}}, "status": {"allocatable": {"cpu": "1"}}});
    let cluster = TestCluster::of(&["b1"]).node("a1", small).pod("web-0", "b1", cpu("2"));
    let to = |machine: &str| only(cluster.forecast(&[rotate(|pool| pool.shape.machine = Some(machine.into()))]));
    assert_eq!(to("Small").0, Fate::Stranded);
    assert_eq!(
        to("large"),
        (Fate::Uncertain, "fits only on new nodes of pool b, whose size, large, is not known".into())
    );
}

#[test]
fn a_replacement_says_that_its_pods_wait() {
    let cluster = TestCluster::of(&["b1"]).pod("web-0", "b1", json!({}));
    let reason = "is down until the new pool b has been created";
    assert_eq!(only(cluster.forecast(&[update(pool("b"), Method::Replace, |_| {})])), (Fate::Moves, reason.into()));
}

#[test]
fn a_new_node_lacks_what_was_put_on_one_node_by_hand() {
    let cluster = TestCluster::of(&["b2"]).labelled("b1", json!({"own": "yes"})).pod(
        "web-0",
        "b1",
        json!({"nodeSelector": {"own": "yes"}}),
    );
    assert_eq!(only(cluster.forecast(&[update(pool("b"), Method::Recreate, |_| {})])).0, Fate::Stranded);
}

#[test]
fn a_new_pool_takes_the_pods_of_one_that_goes() {
    let cluster = TestCluster::default().labelled("b1", json!({MACHINE: "m", "disk": "ssd"}));
    let cluster = cluster.pod("web-0", "b1", json!({"nodeSelector": {"disk": "ssd"}}));
    let mut new = Pool { nodes: Some(1), ..pool("c") };
    new.shape.machine = Some("m".into());
    assert_eq!(only(cluster.forecast(&[delete("b"), ClusterChange::CreatePool(new.clone().into())])).0, Fate::Stranded);
    new.shape.labels.insert("disk".into(), "ssd".into());
    assert_eq!(only(cluster.forecast(&[delete("b"), ClusterChange::CreatePool(new.into())])).0, Fate::Moves);
}

#[test]
fn shrinking_assumes_the_worst_node_and_says_so() {
    let cluster = TestCluster::of(&["b1", "b2", "b3"]).pod("web-0", "b1", cpu("3")).patched_pod(
        "bare",
        "b2",
        json!({"metadata": {"ownerReferences": []}}),
    );
    let sized = Pool { nodes: Some(3), ..pool("b") };
    let forecast = cluster.forecast(&[update(sized.clone(), Method::InPlace, |pool| pool.nodes = Some(2))]);
    assert_eq!(fates(&forecast), [("bare", Fate::Lost)]);
    assert_eq!(forecast.notes, ["The cloud picks the 1 node that pool b loses; this assumes the worst."]);
    assert!(!update(sized, Method::InPlace, |pool| pool.nodes = Some(4)).is_disruptive());
}

#[test]
fn a_dropped_zone_takes_its_nodes() {
    let cluster = TestCluster::default().labelled("b1", json!({ZONE: "x"})).labelled("b2", json!({ZONE: "y"}));
    let cluster = cluster.pod("web-0", "b1", json!({})).pod("web-1", "b2", json!({}));
    let mut before = pool("b");
    before.shape.zones = vec!["x".into(), "y".into()];
    let change = update(before, Method::InPlace, |pool| pool.shape.zones.truncate(1));
    assert!(change.is_disruptive());
    assert_eq!(fates(&cluster.forecast(&[change])), [("web-1", Fate::Moves)]);
}

#[test]
fn a_deleted_cluster_loses_every_pod() {
    let cluster = TestCluster::of(&["a1", "b1"]).pod("web-0", "a1", json!({}));
    assert_eq!(fates(&cluster.forecast(&[ClusterChange::DeleteCluster])), [("web-0", Fate::Lost)]);
}

#[test]
fn the_emptied_nodes_of_a_rotation_still_count_for_spread() {
    let stranded = |policy: &str| {
        let spec = json!({"topologySpreadConstraints": [{
            "maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": policy,
            "labelSelector": {"matchLabels": {"app": "web"}},
        }]});
        let cluster = TestCluster::of(&["b1"]).pod("web-0", "b1", spec.clone()).pod("web-1", "b1", spec);
        cluster.forecast(&[rotate(|_| {})]).with_fate(Fate::Stranded).count()
    };
    assert_eq!((stranded("Ignore"), stranded("Honor")), (1, 0));
}

#[test]
fn a_temporary_pool_has_the_planned_size_and_may_grow() {
    let small = json!({"metadata": {"labels": {MACHINE: "small"}}, "spec": {"unschedulable": true},
        "status": {"allocatable": {"cpu": "2"}}});
    let cluster = TestCluster::of(&["b1"]).node("a1", small).pod("web-0", "b1", cpu("2")).pod("web-1", "b1", cpu("2"));
    let worst = |nodes, max_nodes| {
        let change = rotate(|pool| {
            pool.shape.machine = Some("small".into());
            (pool.nodes, pool.max_nodes) = (nodes, max_nodes);
        });
        cluster.forecast(&[change]).pods[0].fate
    };
    assert_eq!(worst(None, None), Fate::Stranded);
    assert_eq!(worst(Some(2), None), Fate::Moves);
    assert_eq!(worst(None, Some(2)), Fate::Scales);
}

#[test]
fn a_new_node_lacks_a_label_whose_value_differs_from_node_to_node() {
    let cluster = TestCluster::default().labelled("b1", json!({"shard": "1"})).labelled("b2", json!({"shard": "2"}));
    let cluster = cluster.pod("web-0", "b1", json!({"nodeSelector": {"shard": "1"}}));
    assert_eq!(only(cluster.forecast(&[update(pool("b"), Method::Recreate, |_| {})])).0, Fate::Stranded);
}

#[test]
fn shrinking_assumes_the_node_whose_pod_a_volume_holds_in_its_zone() {
    let affinity = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["y"]}]});
    let volume =
        json!({"metadata": {"name": "pv"}, "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [affinity]}}}});
    let claim = json!({"metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "pv"}});
    let cluster = TestCluster::default().labelled("b1", json!({ZONE: "x"})).labelled("b2", json!({ZONE: "y"}));
    let cluster = cluster.add(Kind::Volumes, volume, json!({})).add(Kind::Claims, claim, json!({}));
    let mounts = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
    let cluster = cluster.pod("web-0", "b1", cpu("3")).pod("db-0", "b2", mounts);
    let shrink = update(Pool { nodes: Some(2), ..pool("b") }, Method::InPlace, |pool| pool.nodes = Some(1));
    assert_eq!(fates(&cluster.forecast(&[shrink])), [("db-0", Fate::Stranded)]);
}

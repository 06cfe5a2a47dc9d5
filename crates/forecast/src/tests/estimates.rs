use super::*;
use crate::{Allocatable, Span};

const GPU: &str = "nvidia.com/gpu";

pub(super) fn allocatable() -> Allocatable {
    Allocatable {
        machine_cpus: 2,
        machine_memory_mib: 8192,
        millicpus: Span::exactly(1900),
        memory_mib: Span::between(6000, 6400),
        ephemeral_storage_mib: Span::at_least(1024),
        gpus: Span::exactly(0),
        disk_driver: "disks",
        disks: Span::between(1, 2),
    }
}

fn resize_to(before: Pool, allocatable: Allocatable) -> ClusterChange {
    update(before, Method::Rotate { temporary: "btmp".into() }, |pool| {
        (pool.shape.machine, pool.shape.allocatable) = (Some("m2".into()), Some(allocatable));
    })
}

fn resize() -> ClusterChange {
    resize_to(pool("b"), allocatable())
}

fn asking(resource: &str, amount: &str) -> Value {
    json!({"containers": [{"resources": {"requests": {resource: amount}}}]})
}

fn resized(resource: &str, amount: &str) -> (Fate, String) {
    only(TestCluster::of(&["b1"]).pod("web-0", "b1", asking(resource, amount)).forecast(&[resize()]))
}

#[test]
fn a_pod_moves_below_the_margin_and_is_stranded_above_it() {
    assert_eq!(resized("memory", "6000Mi"), (Fate::Moves, "fits on a new node of pool b".into()));
    let reason = "fits on new nodes of pool b only within the margin of the estimate for m2";
    assert_eq!(resized("memory", "6400Mi"), (Fate::Uncertain, reason.into()));
    let reason = "no node that it may use has room for 2 cpu; the room of a new m2 node is estimated";
    assert_eq!(resized("cpu", "2"), (Fate::Stranded, reason.into()));
    assert_eq!(resized("memory", "6401Mi").0, Fate::Stranded);
}

#[test]
fn pods_and_daemons_share_the_estimated_room() {
    let cluster = TestCluster::of(&["b1"]).owned_pod("logs-0", "b1", DAEMON_SET, asking("memory", "100Mi"));
    let cluster = (0..3).fold(cluster, |cluster, n| cluster.pod(&format!("web-{n}"), "b1", asking("memory", "3000Mi")));
    let found: Vec<_> = cluster.forecast(&[resize()]).pods.iter().map(|pod| pod.fate).collect();
    assert_eq!(found, [Fate::Stranded, Fate::Uncertain, Fate::Moves]);
}

#[test]
fn a_live_node_of_the_type_comes_before_the_estimate() {
    let alike =
        json!({"metadata": {"labels": {"node.kubernetes.io/instance-type": "m2"}}, "spec": {"unschedulable": true}});
    let cluster = TestCluster::of(&["b1"]).node("a1", alike).pod("web-0", "b1", cpu("3"));
    assert_eq!(only(cluster.forecast(&[resize()])).0, Fate::Moves);
}

#[test]
fn what_is_not_known_of_a_new_node_makes_a_pod_that_needs_it_uncertain() {
    assert_eq!(resized("ephemeral-storage", "1Gi").0, Fate::Moves);
    let reason = "needs room for 2Gi of ephemeral-storage, which new m2 nodes of pool b are not known to have";
    assert_eq!(resized("ephemeral-storage", "2Gi"), (Fate::Uncertain, reason.into()));
    assert_eq!(resized("hugepages-2Mi", "2Mi").0, Fate::Uncertain);
    assert_eq!(resized(GPU, "1").0, Fate::Stranded);
}

#[test]
fn gpus_count_where_the_live_nodes_bear_the_estimate_out() {
    let with_gpus = |gpus| Allocatable { gpus: Span::exactly(gpus), ..allocatable() };
    let fate = |offered: &str, after| {
        let cluster = TestCluster::default().node("b1", json!({"status": {"allocatable": {GPU: offered}}}));
        let mut before = pool("b");
        before.shape.allocatable = Some(with_gpus(2));
        only(cluster.pod("train-0", "b1", asking(GPU, "2")).forecast(&[resize_to(before, with_gpus(after))])).0
    };
    assert_eq!([fate("2", 4), fate("2", 1)], [Fate::Moves, Fate::Stranded]);
    assert_eq!(fate("8", 1), Fate::Uncertain, "each GPU is shared four ways");
}

#[test]
fn volumes_count_against_the_estimated_limit() {
    let fate = |driver: &str, volumes: usize| {
        let limited = json!([{"name": "other", "allocatable": {"count": 9}}]);
        let limits = json!({"metadata": {"name": "b1"}, "spec": {"drivers": limited}});
        let (mut cluster, mut mounts) =
            (TestCluster::of(&["b1"]).add(Kind::VolumeLimits, limits, json!({})), Vec::new());
        for name in (0..volumes).map(|n| format!("data{n}")) {
            let volume = json!({"metadata": {"name": name}, "spec": {"csi": {"driver": driver}}});
            let claim = json!({"metadata": {"namespace": "shop", "name": name}, "spec": {"volumeName": name}});
            cluster = cluster.add(Kind::Volumes, volume, json!({})).add(Kind::Claims, claim, json!({}));
            mounts.push(json!({"persistentVolumeClaim": {"claimName": name}}));
        }
        only(cluster.pod("db-0", "b1", json!({"volumes": mounts})).forecast(&[resize()])).0
    };
    assert_eq!([1, 2, 3].map(|volumes| fate("disks", volumes)), [Fate::Moves, Fate::Uncertain, Fate::Stranded]);
    assert_eq!([fate("files", 3), fate("other", 1)], [Fate::Moves, Fate::Uncertain]);
}

#[test]
fn an_empty_autoscaled_pool_grows_by_its_estimate() {
    let mut empty = Pool { max_nodes: Some(1), ..pool("a") };
    (empty.shape.machine, empty.shape.allocatable) = (Some("m2".into()), Some(allocatable()));
    let cluster = |memory| TestCluster::of(&["b1"]).pool(empty.clone()).pod("web-0", "b1", asking("memory", memory));
    assert_eq!(only(cluster("1Gi").forecast(&[delete("b")])).0, Fate::Scales);
    let at_risk =
        |memory| cluster(memory).forecast(&[taint_pool("b", "a=b:NoSchedule")]).with_fate(Fate::AtRisk).count();
    assert_eq!(["6400Mi", "7Gi"].map(at_risk), [0, 1]);
}

/// A pool of `m2` nodes whose settings are estimated to leave this much memory.
fn reservations(name: &str, memory_mib: u64) -> Pool {
    let mut pool = Pool { nodes: Some(1), ..pool(name) };
    pool.shape.machine = Some("m2".into());
    pool.shape.allocatable = Some(Allocatable { memory_mib: Span::around(memory_mib, 100), ..allocatable() });
    pool.shape.reservations.cpu_and_memory = memory_mib.to_string();
    pool
}

fn on_m2(resource: &str, amount: &str) -> TestCluster {
    let labels = json!({"node.kubernetes.io/instance-type": "m2"});
    let node = json!({"metadata": {"labels": labels}, "status": {"allocatable": {"ephemeral-storage": "90Gi"}}});
    TestCluster::default().node("b1", node).pod("web-0", "b1", asking(resource, amount))
}

#[test]
fn a_pools_own_nodes_predict_only_the_room_that_new_settings_leave_alone() {
    let fate = |cluster: TestCluster, after: Pool| {
        let rotation = update(reservations("b", 8000), Method::Rotate { temporary: "btmp".into() }, |it| *it = after);
        only(cluster.forecast(&[rotation])).0
    };
    let memory = |amount, after| fate(on_m2("memory", amount), reservations("b", after));
    assert_eq!([memory("8Gi", 8000), memory("8Gi", 8050)], [Fate::Moves; 2]);
    assert_eq!(["4Gi", "5000Mi", "7Gi"].map(|it| memory(it, 5000)), [Fate::Moves, Fate::Uncertain, Fate::Stranded]);
    assert_eq!(fate(on_m2("cpu", "4"), reservations("b", 5000)), Fate::Moves);

    let mut other = reservations("b", 8000);
    other.shape.reservations.storage = "smaller".into();
    assert_eq!(fate(on_m2("ephemeral-storage", "50Gi"), other.clone()), Fate::Uncertain);
    other.shape.allocatable = None;
    assert_eq!(fate(on_m2("memory", "8Gi"), other.clone()), Fate::Moves);
    other.shape.reservations.cpu_and_memory = "windows".into();
    assert_eq!(fate(on_m2("memory", "1Gi"), other), Fate::Uncertain);
}

#[test]
fn another_pools_node_is_a_reference_only_if_it_is_known_to_reserve_the_same() {
    let fate = |cluster: TestCluster| {
        only(cluster.forecast(&[delete("b"), ClusterChange::CreatePool(reservations("c", 5000).into())])).0
    };
    assert_eq!(fate(on_m2("memory", "7Gi").pool(reservations("b", 5000))), Fate::Moves);
    assert_eq!(fate(on_m2("memory", "7Gi").pool(reservations("b", 8000))), Fate::Stranded);
    assert_eq!(fate(on_m2("memory", "7Gi")), Fate::Stranded);
}

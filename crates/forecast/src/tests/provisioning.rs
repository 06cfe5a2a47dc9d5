use super::*;
use crate::Fate::{Moves, Scales, Stranded, Uncertain};
use crate::{Offer, Span};

impl TestCluster {
    /// A Ready NodePool on Azure.
    fn node_pool(self, patch: Value) -> Self {
        let node_pool = json!({
            "metadata": {"name": "default"},
            "spec": {"template": {"spec": {"nodeClassRef": {"group": "karpenter.azure.com"}}}},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.add(Kind::NodePools, node_pool, patch)
    }

    fn replicas(self, count: usize, spec: &Value) -> Self {
        (0..count).fold(self, |cluster, n| cluster.pod(&format!("web-{n}"), "b1", spec.clone()))
    }

    fn fates_without_b(&self) -> Vec<Fate> {
        self.forecast(&[delete("b")]).pods.iter().map(|pod| pod.fate).collect()
    }
}

fn in_zone_x() -> TestCluster {
    let capacity = json!({"cpu": "4", "memory": "16Gi"});
    TestCluster::default().node("b1", json!({"metadata": {"labels": {ZONE: "x"}}, "status": {"capacity": capacity}}))
}

fn template(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn requiring(key: &str, operator: &str, values: &[&str]) -> Value {
    template(json!({"requirements": [{"key": key, "operator": operator, "values": values}]}))
}

fn selecting(key: &str, value: &str) -> Value {
    json!({"nodeSelector": {key: value}})
}

fn with_affinity(key: &str, operator: &str, values: &[&str]) -> Value {
    let terms = json!([{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]);
    let required = json!({"nodeSelectorTerms": terms});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
}

fn fate(node_pool: Value, spec: Value) -> Fate {
    only(in_zone_x().node_pool(node_pool).pod("web-0", "b1", spec).forecast(&[delete("b")])).0
}

#[test]
fn a_node_pool_takes_only_the_pods_that_have_no_other_place() {
    let cluster = TestCluster::of(&["a1", "b1"]).node_pool(json!({})).replicas(2, &cpu("3"));
    let forecast = cluster.forecast(&[delete("b")]);
    assert_eq!(fates(&forecast), [("web-1", Scales), ("web-0", Moves)]);
    assert_eq!(&*forecast.pods[0].reason, "fits once NodePool default adds a node");
    let tainted =
        in_zone_x().node_pool(json!({})).replicas(1, &json!({})).forecast(&[taint_pool("b", "a=b:NoSchedule")]);
    assert!(tainted.is_empty(), "a restarted pod would get a node: {tainted:?}");
}

#[test]
fn a_node_pool_that_is_not_in_use_does_not_count() {
    for unused in [
        json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        json!({"spec": {"replicas": 2}}),
    ] {
        assert_eq!(fate(unused.clone(), json!({})), Stranded, "{unused}");
    }
}

#[test]
fn its_taints_must_be_tolerated_but_not_its_startup_taints() {
    let taints = json!([{"key": "team", "effect": "NoSchedule"}]);
    assert_eq!(fate(template(json!({"taints": taints})), json!({})), Stranded);
    assert_eq!(fate(template(json!({"taints": taints})), json!({"tolerations": [{"key": "team"}]})), Scales);
    assert_eq!(fate(template(json!({"startupTaints": taints})), json!({})), Scales);
}

#[test]
fn a_selector_must_overlap_its_labels_and_requirements() {
    let labelled = json!({"spec": {"template": {"metadata": {"labels": {"disk": "ssd"}}}}});
    let cpus = "karpenter.azure.com/sku-cpu";
    let on_aws = template(json!({"nodeClassRef": {"group": "eks.amazonaws.com"}}));
    let machine = "node.kubernetes.io/instance-type";
    for (node_pool, spec, expected) in [
        (labelled.clone(), selecting("disk", "ssd"), Scales),
        (labelled.clone(), selecting("disk", "hdd"), Stranded),
        (labelled, with_affinity("disk", "DoesNotExist", &[]), Stranded),
        (json!({}), selecting("disk", "ssd"), Stranded),
        (json!({}), with_affinity("disk", "NotIn", &["ssd"]), Scales),
        (requiring("team", "Exists", &[]), selecting("team", "a"), Scales),
        (requiring("team", "NotIn", &["a"]), selecting("team", "a"), Stranded),
        (requiring("team", "In", &["a", "b"]), with_affinity("team", "NotIn", &["a"]), Scales),
        (requiring(cpus, "Lte", &["8"]), with_affinity(cpus, "Gt", &["7"]), Scales),
        (requiring(cpus, "Lt", &["8"]), with_affinity(cpus, "Gt", &["7"]), Stranded),
        (requiring(cpus, "Gte", &["8"]), selecting(cpus, "4"), Stranded),
        (requiring(ZONE, "In", &["y"]), selecting(ZONE, "x"), Stranded),
        (requiring(ZONE, "In", &["y"]), selecting(ZONE, "y"), Scales),
        (requiring("kubernetes.io/arch", "In", &["amd64"]), selecting("beta.kubernetes.io/arch", "arm64"), Stranded),
        (json!({}), selecting("kubernetes.io/arch", "arm64"), Scales),
        (json!({}), selecting("karpenter.sh/capacity-type", "spot"), Scales),
        (json!({}), selecting("karpenter.sh/nodepool", "other"), Stranded),
        (json!({}), with_affinity("karpenter.sh/nodepool", "DoesNotExist", &[]), Stranded),
        (json!({}), selecting("karpenter.azure.com/sku-family", "E"), Scales),
        (json!({}), selecting("kubernetes.azure.com/mode", "user"), Scales),
        (json!({}), selecting("kubernetes.azure.com/agentpool", "b"), Stranded),
        (json!({}), selecting(HOST, "b1"), Stranded),
        (json!({}), selecting(machine, "big"), Uncertain),
        (requiring(machine, "In", &["big"]), selecting(machine, "big"), Scales),
        (on_aws.clone(), selecting("eks.amazonaws.com/compute-type", "auto"), Scales),
        (on_aws.clone(), selecting("eks.amazonaws.com/nodegroup", "b"), Stranded),
        (on_aws, selecting("karpenter.azure.com/sku-family", "E"), Stranded),
    ] {
        assert_eq!(fate(node_pool.clone(), spec.clone()), expected, "{node_pool} and {spec}");
    }
}

#[test]
fn a_volume_holds_the_new_node_to_its_zone() {
    let key = "topology.disk.csi.azure.com/zone";
    let affinity =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": ["x"]}]}]});
    let fates = |zones: &[&str]| {
        let volume = json!({"metadata": {"name": "pv"}, "spec": {"nodeAffinity": {"required": affinity}}});
        let claim = json!({"metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "pv"}});
        let cluster =
            TestCluster::default().labelled("b1", json!({ZONE: "x", key: "x"})).node_pool(requiring(ZONE, "In", zones));
        let cluster = cluster.add(Kind::Volumes, volume, json!({})).add(Kind::Claims, claim, json!({}));
        cluster.replicas(1, &json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]})).fates_without_b()
    };
    assert_eq!([fates(&["y", "x"]), fates(&["y"])], [[Scales], [Stranded]]);
}

#[test]
fn anti_affinity_holds_among_its_nodes() {
    let fates = |key: &str| {
        let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}});
        let spec = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
        in_zone_x().node_pool(requiring(ZONE, "In", &["x", "y"])).replicas(3, &spec).fates_without_b()
    };
    assert_eq!([fates(HOST), fates(ZONE)], [[Scales, Scales, Scales], [Stranded, Scales, Scales]]);
}

#[test]
fn pods_compete_for_what_is_left_of_its_limits() {
    let limited = |limits: Value, used: Value| json!({"spec": {"limits": limits}, "status": {"resources": used}});
    let cluster = in_zone_x().node_pool(limited(json!({"cpu": 110}), json!({"cpu": "100"}))).replicas(4, &cpu("3"));
    assert_eq!(cluster.fates_without_b(), [Stranded, Uncertain, Scales, Scales]);
    let reason = "needs a new node, and NodePool default would pass its limits";
    assert_eq!(&*cluster.forecast(&[delete("b")]).pods[0].reason, reason);

    assert_eq!(fate(limited(json!({"cpu": "0"}), json!({})), json!({})), Stranded);
    assert_eq!(fate(limited(json!({"nodes": "2"}), json!({"nodes": "2"})), json!({})), Stranded);
    assert_eq!(fate(limited(json!({"cpu": "1e30"}), json!({"cpu": "-1e30"})), cpu("1e30")), Uncertain);
}

#[test]
fn a_pod_that_may_be_too_large_for_its_machines_is_uncertain() {
    let small = || requiring("karpenter.azure.com/sku-cpu", "In", &["2", "4"]);
    assert_eq!(["3", "3900m", "5"].map(|cpus| fate(small(), cpu(cpus))), [Scales, Uncertain, Stranded]);
    let gpu = json!({"containers": [{"resources": {"requests": {"nvidia.com/gpu": "1"}}}]});
    assert_eq!(fate(json!({}), gpu.clone()), Uncertain);
    let made = json!({
        "metadata": {"labels": {"karpenter.sh/nodepool": "default"}}, "spec": {"unschedulable": true},
        "status": {"allocatable": {"nvidia.com/gpu": "1"}},
    });
    assert_eq!(in_zone_x().node("k1", made).node_pool(json!({})).replicas(1, &gpu).fates_without_b(), [Scales]);
}

#[test]
fn no_node_pool_counts_once_karpenter_itself_is_stranded() {
    let controller = json!({"metadata": {"labels": {"app.kubernetes.io/name": "karpenter"}}, "spec": cpu("3")});
    let cluster =
        |nodes| TestCluster::of(nodes).node_pool(json!({})).patched_pod("karpenter-0", "b1", controller.clone());
    let alone = cluster(&["b1"]).replicas(1, &cpu("3")).forecast(&[delete("b")]);
    assert_eq!(alone.with_fate(Stranded).count(), 2);
    assert!(alone.notes.iter().any(|note| note.contains("Karpenter's own pods")), "{:?}", alone.notes);
    let with_standby = cluster(&["a1", "b1"]).patched_pod("karpenter-1", "a1", controller.clone());
    assert!(fates(&with_standby.replicas(1, &cpu("3")).forecast(&[delete("b")])).contains(&("web-0", Scales)));
}

#[test]
fn node_pools_that_could_not_be_listed_are_mentioned_beside_a_stranded_pod() {
    let is_mentioned = |cluster: TestCluster| {
        cluster.replicas(1, &json!({})).forecast(&[delete("b")]).notes.iter().any(|note| note.contains("NodePools"))
    };
    assert!(is_mentioned(TestCluster::of(&["b1"]).without(Kind::NodePools)));
    assert!(!is_mentioned(TestCluster::of(&["a1", "b1"]).without(Kind::NodePools)));
    assert!(!is_mentioned(TestCluster::of(&["b1"])));
}

fn auto_provisioned(max_cpus: u64, zones: &[&str]) -> TestCluster {
    let auto_provisioning = Some(AutoProvisioning {
        zones: zones.iter().map(|zone| (*zone).to_owned()).collect(),
        offers: &[
            ("pool", Offer::Never),
            ("cloud.example/family", Offer::AtLeast(&["e2", "n2"])),
            ("cloud.example/*", Offer::Perhaps),
        ],
        max_cpus: Span::exactly(max_cpus),
        max_memory_mib: Span::exactly(u64::MAX),
        may_add_gpus: false,
    });
    TestCluster { auto_provisioning, ..in_zone_x() }
}

#[test]
fn auto_provisioning_gives_a_label_only_with_its_taint() {
    let tolerating = |key: &str, toleration: Value| json!({"nodeSelector": {key: "b"}, "tolerations": [toleration]});
    for (spec, expected) in [
        (json!({}), Scales),
        (selecting("team", "b"), Stranded),
        (tolerating("team", json!({"key": "team", "value": "b", "effect": "NoSchedule"})), Scales),
        (tolerating("team", json!({"key": "team", "value": "c"})), Stranded),
        (tolerating("team", json!({"operator": "Exists"})), Stranded),
        (tolerating("pool", json!({"key": "pool", "value": "b"})), Stranded),
        (selecting("cloud.example/family", "n2"), Scales),
        (selecting("cloud.example/family", "zz9"), Uncertain),
        (selecting("cloud.example/class", "fast"), Uncertain),
        (json!({"containers": [{"resources": {"requests": {"nvidia.com/gpu": "1"}}}]}), Stranded),
    ] {
        assert_eq!(auto_provisioned(100, &[]).replicas(1, &spec).fates_without_b(), [expected], "{spec}");
    }
    assert_eq!(auto_provisioned(100, &["y"]).replicas(1, &selecting(ZONE, "x")).fates_without_b(), [Stranded]);
}

#[test]
fn the_clusters_limits_count_the_nodes_that_wait_for_our_drain() {
    let cluster = auto_provisioned(6, &[]).replicas(1, &cpu("3"));
    assert_eq!(cluster.fates_without_b(), [Scales]);
    let drained = ClusterChange::DeletePool { name: "b".into(), drain: DrainMode::HonoursAnnotations };
    assert_eq!(only(cluster.forecast(&[drained])).0, Stranded);
}

const TYPE: &str = "node.kubernetes.io/instance-type";
const ARCH: &str = "kubernetes.io/arch";
const CAPACITY: &str = "karpenter.sh/capacity-type";
const SKU_CPU: &str = "karpenter.azure.com/sku-cpu";
const SKU_MEMORY: &str = "karpenter.azure.com/sku-memory";
const SKU_FAMILY: &str = "karpenter.azure.com/sku-family";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const FAMILY: &str = "karpenter.k8s.aws/instance-family";

fn both(mut one: Value, other: Value) -> Value {
    merge(&mut one, other);
    one
}

fn on_aws(node_pool: Value) -> Value {
    both(node_pool, template(json!({"nodeClassRef": {"group": "karpenter.k8s.aws"}})))
}

fn limited_to(limits: Value, node_pool: Value) -> Value {
    both(node_pool, json!({"spec": {"limits": limits}}))
}

#[test]
fn limits_must_have_room_for_the_smallest_machine() {
    for (node_pool, expected) in [
        (requiring(TYPE, "In", &["Standard_D16s_v5"]), Stranded),
        (requiring(TYPE, "In", &["Standard_D16s_v5", "Standard_D4s_v5"]), Scales),
        (requiring("karpenter.azure.com/sku-name", "In", &["Standard_D16s_v5"]), Stranded),
        (requiring(SKU_CPU, "Gt", &["15"]), Stranded),
        (requiring(SKU_CPU, "In", &["16", "32"]), Stranded),
        (on_aws(requiring(TYPE, "In", &["m5.4xlarge"])), Stranded),
        (on_aws(requiring("karpenter.k8s.aws/instance-size", "In", &["4xlarge"])), Stranded),
        (requiring(SKU_MEMORY, "Gt", &["32000"]), Uncertain),
        (requiring(TYPE, "In", &["big"]), Uncertain),
        (requiring(SKU_FAMILY, "In", &["N"]), Uncertain),
        (requiring(SKU_FAMILY, "In", &["D"]), Scales),
    ] {
        assert_eq!(fate(limited_to(json!({"cpu": 4}), node_pool.clone()), cpu("100m")), expected, "{node_pool}");
        assert_eq!(fate(limited_to(json!({"cpu": 1000}), node_pool.clone()), cpu("100m")), Scales, "{node_pool}");
    }
    assert_eq!(fate(limited_to(json!({"cpu": 4}), json!({})), selecting(SKU_CPU, "16")), Stranded);
    assert_eq!(fate(limited_to(json!({"cpu": 8}), requiring(SKU_CPU, "In", &["2", "64"])), cpu("3")), Stranded);
}

#[test]
fn a_live_node_vouches_only_for_a_machine_that_can_still_be_made() {
    let fates = |node_pool: Value| {
        let made = json!({
            "metadata": {"labels": {"karpenter.sh/nodepool": "default", SKU_FAMILY: "N"}},
            "spec": {"unschedulable": true}, "status": {"allocatable": {"nvidia.com/gpu": "4"}},
        });
        let gpu = json!({"containers": [{"resources": {"requests": {"nvidia.com/gpu": "1"}}}]});
        in_zone_x().node("k1", made).node_pool(node_pool).replicas(1, &gpu).fates_without_b()
    };
    assert_eq!(["N", "D"].map(|family| fates(requiring(SKU_FAMILY, "In", &[family]))), [[Scales], [Uncertain]]);
    assert_eq!(
        [4, 2].map(|gpus| fates(limited_to(json!({"nvidia.com/gpu": gpus}), json!({})))),
        [[Scales], [Uncertain]]
    );
}

#[test]
fn well_known_keys_depend_on_each_other() {
    let (priority, only) = ("kubernetes.azure.com/scalesetpriority", |key, value| requiring(key, "In", &[value]));
    let usual = || {
        let generation = json!({"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["2"]});
        let category = json!({"key": CATEGORY, "operator": "In", "values": ["c", "m", "r"]});
        on_aws(template(json!({"requirements": [generation, category]})))
    };
    for (node_pool, spec, expected) in [
        (only(CAPACITY, "on-demand"), selecting(priority, "spot"), Stranded),
        (only(CAPACITY, "on-demand"), selecting("kubernetes.azure.com/priority", "spot"), Stranded),
        (only(CAPACITY, "on-demand"), with_affinity(priority, "NotIn", &["spot"]), Scales),
        (only(CAPACITY, "spot"), with_affinity(priority, "NotIn", &["spot"]), Stranded),
        (json!({}), selecting(priority, "spot"), Scales),
        (only(SKU_FAMILY, "D"), selecting("karpenter.azure.com/sku-gpu-name", "A100"), Uncertain),
        (only(SKU_FAMILY, "D"), selecting(ARCH, "amd64"), Scales),
        (on_aws(only(TYPE, "c5.large")), selecting(ARCH, "arm64"), Uncertain),
        (on_aws(only(TYPE, "c5.large")), selecting(ARCH, "amd64"), Scales),
        (on_aws(only(TYPE, "c6g.large")), selecting(ARCH, "amd64"), Uncertain),
        (on_aws(only(TYPE, "c5.large")), selecting(FAMILY, "m5"), Uncertain),
        (usual(), selecting(FAMILY, "t3"), Uncertain),
        (usual(), selecting(ARCH, "amd64"), Scales),
        (usual(), selecting(CATEGORY, "c"), Scales),
    ] {
        // The node that is proposed for another pod must not change the answer.
        let cluster = in_zone_x().node_pool(node_pool.clone()).pod("any-0", "b1", json!({}));
        let forecast = cluster.pod("web-0", "b1", spec.clone()).forecast(&[delete("b")]);
        let found = fates(&forecast);
        assert!(
            found.contains(&("web-0", expected)) && found.contains(&("any-0", Scales)),
            "{node_pool}, {spec}: {found:?}"
        );
    }
}

#[test]
fn families_and_names_bound_a_machines_room() {
    for (node_pool, spec, expected) in [
        (on_aws(requiring(FAMILY, "In", &["t3"])), cpu("12"), Uncertain),
        (on_aws(requiring(FAMILY, "In", &["t3"])), cpu("2"), Scales),
        (on_aws(requiring(FAMILY, "In", &["t3", "m5"])), cpu("12"), Scales),
        (on_aws(requiring(FAMILY, "In", &["t3", "m5"])), both(cpu("12"), selecting(FAMILY, "t3")), Uncertain),
        (on_aws(requiring(CATEGORY, "In", &["t"])), cpu("12"), Uncertain),
        (requiring(SKU_FAMILY, "In", &["A", "B"]), cpu("12"), Uncertain),
        (requiring(SKU_FAMILY, "In", &["D"]), cpu("28"), Scales),
        (requiring(TYPE, "In", &["Standard_D2s_v5"]), cpu("8"), Stranded),
        (requiring(SKU_MEMORY, "Lt", &["8193"]), cpu("1"), Scales),
        (requiring(SKU_MEMORY, "Lt", &["8193"]), cpu("3"), Uncertain),
    ] {
        assert_eq!(fate(node_pool.clone(), spec.clone()), expected, "{node_pool} and {spec}");
    }
}

#[test]
fn only_a_real_zone_with_a_live_node_is_sure() {
    let cordoned = json!({"metadata": {"labels": {ZONE: "0"}}, "spec": {"unschedulable": true}});
    let fates = |cluster: TestCluster, count, spec: Value| {
        cluster.node("a1", cordoned.clone()).node_pool(json!({})).replicas(count, &spec).fates_without_b()
    };
    let selected = |zone| fates(in_zone_x(), 1, selecting(ZONE, zone));
    assert_eq!(["x", "y", "0"].map(selected), [[Scales], [Uncertain], [Stranded]]);
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    assert_eq!(fates(in_zone_x(), 2, apart), [Uncertain, Scales]);
    let in_no_zone = |spec| fates(TestCluster::default().labelled("b1", json!({ZONE: "0"})), 1, spec);
    assert_eq!([json!({}), selecting(ZONE, "0")].map(in_no_zone), [[Scales], [Uncertain]]);
}

#[test]
fn node_pools_that_do_not_count_are_named_and_hide_no_other() {
    let named = |name: &str, patch| both(patch, json!({"metadata": {"name": name}}));
    let cluster = in_zone_x()
        .node_pool(named("odd", requiring("team", "Near", &[])))
        .node_pool(named("fixed", json!({"spec": {"replicas": 1}})))
        .node_pool(json!({}));
    let forecast =
        cluster.pod("web-0", "b1", json!({})).pod("db-0", "b1", selecting("a", "b")).forecast(&[delete("b")]);
    assert_eq!(fates(&forecast), [("db-0", Stranded), ("web-0", Scales)]);
    let names_both = |note: &String| note.contains("odd (has a field that") && note.contains("fixed (is static)");
    assert!(forecast.notes.iter().any(names_both), "{:?}", forecast.notes);
}

#[test]
fn reasons_name_only_what_stands_in_the_way() {
    let reason = |node_pool, spec| only(in_zone_x().node_pool(node_pool).replicas(1, &spec).forecast(&[delete("b")])).1;
    assert!(!reason(json!({}), cpu("40")).contains("limits"));
    assert!(reason(limited_to(json!({"cpu": 50}), json!({})), cpu("40")).contains("within its limits"));
    let large = json!({"containers": [{"resources": {"requests": {"cpu": "28", "memory": "128Mi"}}}]});
    assert_eq!(reason(requiring(SKU_CPU, "Lt", &["8"]), large), "no node that it may use has room for 28 cpu");
}

#[test]
fn a_node_that_is_set_apart_for_one_pod_is_not_sure_for_another() {
    let tolerating = |toleration| both(selecting("team", "a"), json!({"tolerations": [toleration]}));
    let forecast = auto_provisioned(100, &[])
        .pod("own-0", "b1", tolerating(json!({"key": "team", "value": "a"})))
        .pod("any-0", "b1", tolerating(json!({"operator": "Exists"})))
        .pod("none-0", "b1", selecting("team", "a"))
        .forecast(&[delete("b")]);
    assert_eq!(fates(&forecast), [("none-0", Stranded), ("any-0", Uncertain), ("own-0", Scales)]);
    assert_eq!(&*forecast.pods[0].reason, "needs team=a, which no node has");
}

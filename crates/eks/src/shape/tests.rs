//! A group of one node with one pod is rebuilt, and the real forecast says what becomes of the pod.

use poolwright_forecast::Fate::{self, Moves, Stranded, Uncertain};
use poolwright_forecast::{ClusterChange, DrainMode, Kind, Method, Pools, Snapshot, forecast};
use serde_json::json;

use super::*;

const GROUP: &str = "eks.amazonaws.com/nodegroup";
const TYPE: &str = "node.kubernetes.io/instance-type";
const ZONE: &str = "topology.kubernetes.io/zone";
const VERSION: &str = "eks.amazonaws.com/sourceLaunchTemplateVersion";

fn with(mut group: Json, patch: &Json) -> Json {
    patch.as_object().unwrap().iter().for_each(|(key, value)| group[key] = value.clone());
    group
}

fn group(patch: Json) -> Json {
    let group = json!({
        "nodegroupName": "web", "instanceTypes": ["m5.xlarge"], "subnets": ["subnet-a", "subnet-b"],
        "amiType": "AL2023_x86_64_STANDARD", "scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 1},
    });
    with(group, &patch)
}

fn fate(before: &Json, change: Json, pod: Json) -> Fate {
    let labels = json!({
        GROUP: "web", TYPE: "m5.xlarge", ZONE: "us-east-1a", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
        "eks.amazonaws.com/capacityType": "ON_DEMAND", "eks.amazonaws.com/nodegroup-image": "ami-1",
    });
    let room = json!({"cpu": "3920m", "memory": "14543Mi", "pods": "58"});
    let node = json!({"metadata": {"name": "n", "labels": labels}, "status": {"allocatable": room}});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true});
    let pod = json!({
        "metadata": {"namespace": "shop", "name": "web-0", "ownerReferences": [owner]},
        "spec": with(pod, &json!({"nodeName": "n"})), "status": {"phase": "Running"},
    });
    let mut snapshot = Snapshot::default();
    for (kind, item) in [(Kind::Nodes, node), (Kind::Pods, pod)] {
        snapshot.add_page(kind, json!({"items": [item]}).to_string().as_bytes()).unwrap();
    }
    let pools = Pools { labels: vec![GROUP.into()], pools: vec![describe(before)], auto_provisioning: None };
    let [before, after] =
        [describe(before), describe_planned(Some(before), &with(before.clone(), &change))].map(Box::new);
    let change =
        ClusterChange::UpdatePool { before, after, method: Method::Recreate, drain: DrainMode::HonoursBudgets };
    forecast(&snapshot, &pools, &[change]).pods[0].fate
}

fn selecting(key: &str, value: &str) -> Json {
    json!({"nodeSelector": {key: value}})
}

fn asking(cpu: &str) -> Json {
    json!({"containers": [{"resources": {"requests": {"cpu": cpu}}}]})
}

#[test]
fn each_label_follows_its_argument() {
    let template = |version: &str| json!({"launchTemplate": {"id": "lt-1", "version": version}});
    for (change, key, value, expected) in [
        (json!({}), "eks.amazonaws.com/capacityType", "ON_DEMAND", Moves),
        (json!({"capacityType": "SPOT"}), "eks.amazonaws.com/capacityType", "ON_DEMAND", Stranded),
        (json!({"nodegroupName": "next"}), GROUP, "web", Stranded),
        (json!({"instanceTypes": ["m6g.xlarge"]}), "kubernetes.io/arch", "amd64", Stranded),
        (json!({"instanceTypes": ["m6i.xlarge", "m6a.xlarge"]}), "kubernetes.io/arch", "amd64", Moves),
        (json!({"instanceTypes": ["m6i.xlarge"]}), TYPE, "m5.xlarge", Stranded),
        (json!({"instanceTypes": ["m5.xlarge", "m6i.xlarge"]}), TYPE, "m5.xlarge", Uncertain),
        (json!({"amiType": "WINDOWS_CORE_2022_x86_64"}), "kubernetes.io/os", "linux", Stranded),
        (json!({}), "eks.amazonaws.com/nodegroup-image", "ami-1", Uncertain),
        (json!({}), VERSION, "1", Stranded),
        (template("2"), VERSION, "2", Moves),
        (template("2"), VERSION, "1", Stranded),
        (template("$Latest"), VERSION, "1", Uncertain),
        (template("2"), "eks.amazonaws.com/sourceLaunchTemplateId", "lt-1", Moves),
        (json!({"labels": {"team": "a"}}), "team", "a", Moves),
    ] {
        assert_eq!(fate(&group(json!({})), change.clone(), selecting(key, value)), expected, "{change} {key}");
    }
}

#[test]
fn the_zones_are_the_live_ones_until_the_subnets_change() {
    let after = |change| fate(&group(json!({})), change, selecting(ZONE, "us-east-1a"));
    assert_eq!(after(json!({"subnets": ["subnet-b", "subnet-a"]})), Moves);
    assert_eq!(after(json!({"subnets": ["subnet-c"]})), Uncertain);
    assert_eq!(after(json!({"subnets": null})), Uncertain);
    assert_eq!(after(json!({"subnets": ["subnet-c"], "@zones": ["us-east-1a"]})), Moves);
    assert_eq!(after(json!({"subnets": ["subnet-c"], "@zones": ["us-east-1c"]})), Stranded);
}

#[test]
fn a_pod_is_sure_of_a_place_only_if_it_fits_every_type() {
    let after = |types: Json, cpu| fate(&group(json!({})), json!({"instanceTypes": types}), asking(cpu));
    let mixed = || json!(["m5.xlarge", "m5.large"]);
    assert_eq!(["1", "3", "4"].map(|cpu| after(mixed(), cpu)), [Moves, Uncertain, Stranded]);
    assert_eq!(fate(&group(json!({"instanceTypes": mixed()})), json!({}), asking("3")), Uncertain);
    assert_eq!(after(json!(["novel.xlarge"]), "1"), Uncertain);
    assert_eq!(after(json!([]), "3"), Stranded, "t3.medium is the default");
}

#[test]
fn a_template_hides_the_type_until_it_is_read() {
    let template = |version: &str| json!({"id": "lt-1", "version": version});
    let before = group(json!({"instanceTypes": null, "launchTemplate": template("1")}));
    let after = |change| fate(&before, change, asking("3"));
    assert_eq!(after(json!({})), Moves);
    assert_eq!(after(json!({"launchTemplate": template("2")})), Uncertain);
    assert_eq!(after(json!({"launchTemplate": template("2"), "@templateInstanceType": "m5.large"})), Stranded);
    assert_eq!(after(json!({"launchTemplate": template("2"), "@templateInstanceType": "c5.xlarge"})), Moves);
}

#[test]
fn room_to_grow_is_no_promise_of_an_autoscaler() {
    let growth = |min: u32| {
        let pool = describe(&json!({"scalingConfig": {"minSize": min, "maxSize": 3}}));
        pool.max_nodes.map(|max| (max, pool.autoscaler))
    };
    assert_eq!(growth(1), Some((3, AutoscalerKind::Workload)));
    assert_eq!(growth(3), None);
}

#[test]
fn the_count_keeps_within_new_bounds() {
    let before = json!({"scalingConfig": {"minSize": 1, "desiredSize": 5, "maxSize": 9}});
    let count = |sizes: Json| describe_planned(Some(&before), &json!({"scalingConfig": sizes})).nodes;
    assert_eq!(count(json!({"minSize": 2, "maxSize": 2})), Some(2));
    assert_eq!(count(json!({"minSize": 7, "desiredSize": 5, "maxSize": 9})), Some(7));
    assert_eq!(describe_planned(None, &json!({})).nodes, None);
}

#[test]
fn taints_are_spelt_as_kubernetes_spells_them() {
    let taints =
        json!([{"key": "a", "effect": "NO_EXECUTE"}, {"key": "b", "value": "c", "effect": "PREFER_NO_SCHEDULE"}]);
    let expected: [Taint; 2] = ["a:NoExecute", "b=c:PreferNoSchedule"].map(|text| text.parse().unwrap());
    assert_eq!(describe(&json!({"taints": taints})).shape.taints, expected);
}

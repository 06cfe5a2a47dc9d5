//! Configuring and upgrading a node group.

use super::*;
use crate::{Effect, Fault};

#[tokio::test]
async fn a_change_is_a_list_of_differences_that_reaches_the_same_nodes() {
    let scene = Scene::new().await;
    let taint = |key: &str, value: &str, effect: &str| json!({"key": key, "value": value, "effect": effect});
    let taints = [taint("a", "1", "NO_SCHEDULE"), taint("b", "1", "NO_SCHEDULE")];
    scene.create(json!({"labels": {"kept": "1", "gone": "1"}, "taints": taints})).await;
    let before = scene.nodes();
    let added = [taint("a", "2", "NO_SCHEDULE"), taint("b", "1", "NO_EXECUTE")];
    let change = json!({
        "labels": {"addOrUpdateLabels": {"new": "2"}, "removeLabels": ["gone"]},
        "taints": {"addOrUpdateTaints": added, "removeTaints": [taints[1]]},
    });
    assert_eq!(scene.poll(&scene.configure(change).await).await["status"], "Successful");
    let (web, after) = (scene.web(), scene.nodes());
    assert_eq!((&web["labels"], &web["taints"]), (&json!({"kept": "1", "new": "2"}), &json!(added)));
    assert_eq!((&after[0].name, &*after[0].labels["new"], &*after[0].taints[0].value), (&before[0].name, "2", "2"));

    assert_invalid(&scene.configure(json!({"labels": {}})).await, "no change");
    let both = json!({"taints": {"addOrUpdateTaints": [added[0]], "removeTaints": [taints[0]]}});
    assert_invalid(&scene.configure(both).await, "both added and removed");
    assert_invalid(&scene.configure(json!({"instanceTypes": ["m5.large"]})).await, "unknown field");
}

#[tokio::test]
async fn bounds_refuse_rather_than_move_the_count() {
    let scene = Scene::new().await;
    scene.create(json!({"scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 9}})).await;
    scene.edit(WEB, "scalingConfig.desiredSize", json!(5));
    let scale = async |scaling: Value| scene.configure(json!({"scalingConfig": scaling})).await;
    assert_invalid(&scale(json!({"maxSize": 4})).await, "desired capacity 5");
    assert_invalid(&scale(json!({"minSize": 6})).await, "desired size 5");
    scale(json!({"minSize": 5, "maxSize": 5})).await;
    assert_eq!(scene.web()["scalingConfig"], json!({"minSize": 5, "desiredSize": 5, "maxSize": 5}));
    assert!(scene.sandbox.shapes()[0].pools[0].autoscaling.is_none());
    scale(json!({"minSize": 0, "desiredSize": 0})).await;
    assert!(scene.nodes().is_empty() && scene.sandbox.shapes()[0].pools[0].autoscaling.is_some());
}

#[tokio::test]
async fn one_update_runs_at_a_time_and_shows_only_once_it_has_succeeded() {
    let scene = Scene::new().await;
    scene.create(json!({})).await;
    let change = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
    for (effect, status, errors) in [(Effect::FailOperation, "Failed", 1), (Effect::CancelOperation, "Cancelled", 0)] {
        scene.sandbox.inject(Fault::new(effect));
        let update = scene.poll(&scene.configure(change.clone()).await).await;
        assert_eq!((update.text("status"), update.items("errors").len()), (status, errors));
        assert_eq!((scene.web().text("status"), &scene.web()["labels"]), ("ACTIVE", &json!({})));
    }

    scene.sandbox.set_operation_time(HOUR);
    let started = scene.configure(change.clone()).await;
    assert_eq!(scene.poll(&started).await["status"], "InProgress");
    assert_eq!((scene.web().text("status"), &scene.web()["labels"]), ("UPDATING", &json!({})));
    for refused in [scene.configure(change).await, scene.upgrade(json!({})).await, scene.delete(WEB).await] {
        assert_eq!(verdict(&refused), (409, "ResourceInUseException"));
    }
    assert!(scene.create(json!({"nodegroupName": "other"})).await.is_success());
    assert_eq!(scene.get(&format!("{CLUSTER}/updates/{}", started.body.text("update.id"))).await.status, 404);

    tokio::time::pause();
    tokio::time::advance(HOUR).await;
    assert_eq!((scene.web().text("status"), &scene.web()["labels"]), ("ACTIVE", &json!({"a": "1"})));
}

#[tokio::test]
async fn an_upgrade_with_no_version_goes_to_the_clusters() {
    let scene = Scene::new().await;
    scene.template("web", json!({"InstanceType": "m5.large"}));
    scene.template_version("web", json!({"InstanceType": "m5.xlarge"}));
    scene.create(json!({"launchTemplate": {"name": "web", "version": "$Default"}})).await;
    scene.call("/clusters/main/updates", json!({"version": "1.33"}));
    let state = || ["version", "launchTemplate.version"].map(|path| scene.web().text(path).to_owned());
    assert_eq!(state(), ["1.32", "1"]);

    let (before, latest) = (scene.nodes(), json!({"name": "web", "version": "$Latest"}));
    scene.upgrade(json!({"launchTemplate": latest, "version": "1.32"})).await;
    scene.template_version("web", json!({}));
    assert_eq!(state(), ["1.32", "2"]);
    let after = scene.nodes();
    assert!(after.iter().all(|node| before.iter().all(|old| old.name != node.name)));
    assert_eq!(after[0].labels["node.kubernetes.io/instance-type"], "m5.xlarge");
    scene.upgrade(json!({"launchTemplate": latest})).await;
    assert_eq!(state(), ["1.33", "3"]);
    assert!(scene.nodes()[0].version.starts_with("1.33."));

    scene.template("other", json!({}));
    scene.template_version("web", json!({"ImageId": "ami-01"}));
    for (request, words) in [
        (json!({"version": "1.34"}), "newer than the cluster's"),
        (json!({"version": "1.32"}), "older than the group's"),
        (json!({"releaseVersion": "1.32.9-20260801"}), "not valid for"),
        (json!({"launchTemplate": {"name": "other"}}), "created with"),
        (json!({"launchTemplate": latest}), "custom AMI"),
    ] {
        assert_invalid(&scene.upgrade(request).await, words);
    }
}

#[tokio::test]
async fn a_custom_image_changes_only_with_its_template() {
    let scene = Scene::new().await;
    scene.template("web", json!({"ImageId": "ami-01"}));
    scene.template_version("web", json!({"ImageId": "ami-02"}));
    scene.create(json!({"launchTemplate": {"name": "web"}})).await;
    let second = json!({"name": "web", "version": "2"});
    assert_invalid(&scene.upgrade(json!({})).await, "can't be null");
    assert_invalid(&scene.upgrade(json!({"launchTemplate": second, "version": "1.32"})).await, "custom AMIs");
    scene.upgrade(json!({"launchTemplate": second})).await;
    assert_eq!(scene.web()["releaseVersion"], "ami-02");
}

#[tokio::test]
async fn a_degraded_group_stays_so_and_most_issues_stop_an_upgrade() {
    let scene = Scene::new().await;
    scene.create(json!({})).await;
    scene.edit(WEB, "status", json!("DEGRADED"));
    for (code, expected) in [("AccessDenied", (400, "InvalidRequestException")), ("ClusterUnreachable", (200, ""))] {
        scene.edit(WEB, "health.issues", json!([{"code": code}]));
        assert_eq!(verdict(&scene.upgrade(json!({})).await), expected);
        assert!(scene.configure(json!({"scalingConfig": {"maxSize": 3}})).await.is_success());
        assert_eq!(scene.web()["status"], "DEGRADED");
    }
}

#[tokio::test]
async fn a_cluster_goes_one_version_at_a_time_and_not_too_far_ahead_of_a_group() {
    let scene = Scene::new().await;
    scene.create(json!({"version": "1.29"})).await;
    let upgrade = async |version| scene.eks(Method::POST, "/clusters/main/updates", json!({"version": version})).await;
    assert_invalid(&upgrade("1.34").await, "from 1.32 to 1.34");
    assert_invalid(&upgrade("1.33").await, "Nodegroup web");
}

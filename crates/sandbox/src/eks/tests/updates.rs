//! Configuring and upgrading a node group.

use super::*;
use crate::{Effect, Fault};

#[tokio::test]
async fn a_change_is_a_list_of_differences_that_reaches_the_same_nodes() {
    let fixture = Fixture::new().await;
    let taint = |key: &str, value: &str, effect: &str| json!({"key": key, "value": value, "effect": effect});
    let taints = [taint("a", "1", "NO_SCHEDULE"), taint("b", "1", "NO_SCHEDULE")];
    fixture.create(json!({"labels": {"kept": "1", "gone": "1"}, "taints": taints})).await;
    let before = fixture.nodes();
    let added = [taint("a", "2", "NO_SCHEDULE"), taint("b", "1", "NO_EXECUTE")];
    let change = json!({
        "labels": {"addOrUpdateLabels": {"new": "2"}, "removeLabels": ["gone"]},
        "taints": {"addOrUpdateTaints": added, "removeTaints": [taints[1]]},
    });
    assert_eq!(fixture.poll(&fixture.configure(change).await).await["status"], "Successful");
    let (web, after) = (fixture.web(), fixture.nodes());
    assert_eq!((&web["labels"], &web["taints"]), (&json!({"kept": "1", "new": "2"}), &json!(added)));
    assert_eq!((&after[0].name, &*after[0].labels["new"], &*after[0].taints[0].value), (&before[0].name, "2", "2"));

    assert_invalid(&fixture.configure(json!({"labels": {}})).await, "no change");
    let both = json!({"taints": {"addOrUpdateTaints": [added[0]], "removeTaints": [taints[0]]}});
    assert_invalid(&fixture.configure(both).await, "both added and removed");
    assert_invalid(&fixture.configure(json!({"instanceTypes": ["m5.large"]})).await, "unknown field");
}

#[tokio::test]
async fn bounds_refuse_rather_than_move_the_count() {
    let fixture = Fixture::new().await;
    fixture.create(json!({"scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 9}})).await;
    fixture.edit(WEB, "scalingConfig.desiredSize", json!(5));
    let scale = async |scaling: Value| fixture.configure(json!({"scalingConfig": scaling})).await;
    assert_invalid(&scale(json!({"maxSize": 4})).await, "desired capacity 5");
    assert_invalid(&scale(json!({"minSize": 6})).await, "desired size 5");
    scale(json!({"minSize": 5, "maxSize": 5})).await;
    assert_eq!(fixture.web()["scalingConfig"], json!({"minSize": 5, "desiredSize": 5, "maxSize": 5}));
    assert!(fixture.sandbox.shapes()[0].pools[0].autoscaling.is_none());
    scale(json!({"minSize": 0, "desiredSize": 0})).await;
    assert!(fixture.nodes().is_empty() && fixture.sandbox.shapes()[0].pools[0].autoscaling.is_some());
}

#[tokio::test]
async fn one_update_runs_at_a_time_and_shows_only_once_it_has_succeeded() {
    let fixture = Fixture::new().await;
    fixture.create(json!({})).await;
    let change = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
    for (effect, status, errors) in [(Effect::FailOperation, "Failed", 1), (Effect::CancelOperation, "Cancelled", 0)] {
        fixture.sandbox.inject(Fault::new(effect));
        let update = fixture.poll(&fixture.configure(change.clone()).await).await;
        assert_eq!((update.text("status"), update.items("errors").len()), (status, errors));
        assert_eq!((fixture.web().text("status"), &fixture.web()["labels"]), ("ACTIVE", &json!({})));
    }

    fixture.sandbox.set_operation_time(HOUR);
    let started = fixture.configure(change.clone()).await;
    assert_eq!(fixture.poll(&started).await["status"], "InProgress");
    assert_eq!((fixture.web().text("status"), &fixture.web()["labels"]), ("UPDATING", &json!({})));
    for refused in [fixture.configure(change).await, fixture.upgrade(json!({})).await, fixture.delete(WEB).await] {
        assert_eq!(status_and_code(&refused), (409, "ResourceInUseException"));
    }
    assert!(fixture.create(json!({"nodegroupName": "other"})).await.is_success());
    assert_eq!(fixture.get(&format!("{CLUSTER}/updates/{}", started.body.text("update.id"))).await.status, 404);

    tokio::time::pause();
    tokio::time::advance(HOUR).await;
    assert_eq!((fixture.web().text("status"), &fixture.web()["labels"]), ("ACTIVE", &json!({"a": "1"})));
}

#[tokio::test]
async fn an_upgrade_with_no_version_goes_to_the_clusters() {
    let fixture = Fixture::new().await;
    fixture.template("web", json!({"InstanceType": "m5.large"}));
    fixture.template_version("web", json!({"InstanceType": "m5.xlarge"}));
    fixture.create(json!({"launchTemplate": {"name": "web", "version": "$Default"}})).await;
    fixture.call("/clusters/main/updates", json!({"version": "1.33"}));
    let state = || ["version", "launchTemplate.version"].map(|path| fixture.web().text(path).to_owned());
    assert_eq!(state(), ["1.32", "1"]);

    let (before, latest) = (fixture.nodes(), json!({"name": "web", "version": "$Latest"}));
    fixture.upgrade(json!({"launchTemplate": latest, "version": "1.32"})).await;
    fixture.template_version("web", json!({}));
    assert_eq!(state(), ["1.32", "2"]);
    let after = fixture.nodes();
    assert!(after.iter().all(|node| before.iter().all(|old| old.name != node.name)));
    assert_eq!(after[0].labels["node.kubernetes.io/instance-type"], "m5.xlarge");
    fixture.upgrade(json!({"launchTemplate": latest})).await;
    assert_eq!(state(), ["1.33", "3"]);
    assert!(fixture.nodes()[0].version.starts_with("1.33."));

    fixture.template("other", json!({}));
    fixture.template_version("web", json!({"ImageId": "ami-01"}));
    for (request, words) in [
        (json!({"version": "1.34"}), "newer than the cluster's"),
        (json!({"version": "1.32"}), "older than the group's"),
        (json!({"releaseVersion": "1.32.9-20260801"}), "not valid for"),
        (json!({"launchTemplate": {"name": "other"}}), "created with"),
        (json!({"launchTemplate": latest}), "custom AMI"),
    ] {
        assert_invalid(&fixture.upgrade(request).await, words);
    }
}

#[tokio::test]
async fn a_custom_image_changes_only_with_its_template() {
    let fixture = Fixture::new().await;
    fixture.template("web", json!({"ImageId": "ami-01"}));
    fixture.template_version("web", json!({"ImageId": "ami-02"}));
    fixture.create(json!({"launchTemplate": {"name": "web"}})).await;
    let second = json!({"name": "web", "version": "2"});
    assert_invalid(&fixture.upgrade(json!({})).await, "can't be null");
    assert_invalid(&fixture.upgrade(json!({"launchTemplate": second, "version": "1.32"})).await, "custom AMIs");
    fixture.upgrade(json!({"launchTemplate": second})).await;
    assert_eq!(fixture.web()["releaseVersion"], "ami-02");
}

#[tokio::test]
async fn a_degraded_group_stays_so_and_most_issues_stop_an_upgrade() {
    let fixture = Fixture::new().await;
    fixture.create(json!({})).await;
    fixture.edit(WEB, "status", json!("DEGRADED"));
    for (code, expected) in [("AccessDenied", (400, "InvalidRequestException")), ("ClusterUnreachable", (200, ""))] {
        fixture.edit(WEB, "health.issues", json!([{"code": code}]));
        assert_eq!(status_and_code(&fixture.upgrade(json!({})).await), expected);
        assert!(fixture.configure(json!({"scalingConfig": {"maxSize": 3}})).await.is_success());
        assert_eq!(fixture.web()["status"], "DEGRADED");
    }
}

#[tokio::test]
async fn a_cluster_goes_one_version_at_a_time_and_not_too_far_ahead_of_a_group() {
    let fixture = Fixture::new().await;
    fixture.create(json!({"version": "1.29"})).await;
    let upgrade =
        async |version| fixture.eks(Method::POST, "/clusters/main/updates", json!({"version": version})).await;
    assert_invalid(&upgrade("1.34").await, "from 1.32 to 1.34");
    assert_invalid(&upgrade("1.33").await, "Nodegroup web");
}

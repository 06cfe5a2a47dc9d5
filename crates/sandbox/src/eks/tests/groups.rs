//! Creating, listing and deleting node groups, and their Nodes.

use super::*;
use crate::{Effect, Fault};

const IN_USE: (u16, &str) = (409, "ResourceInUseException");

#[tokio::test]
async fn a_create_that_breaks_a_rule_is_refused_and_leaves_nothing() {
    let fixture = Fixture::new().await;
    fixture.template("plain", json!({}));
    fixture.template("custom", json!({"ImageId": "ami-01"}));
    fixture.template("sized", json!({"InstanceType": "m5.large"}));
    fixture.template("profiled", json!({"IamInstanceProfile": {"Name": "own"}}));
    let trust = json!({"Statement": [{"Effect": "Allow", "Principal": {"Service": "eks.amazonaws.com"}}]});
    fixture.call("/iam/CreateRole", json!({"RoleName": "other", "AssumeRolePolicyDocument": trust}));
    fixture.call("/clusters/main/updates", json!({"version": "1.33"}));
    let sizes = |min, desired, max| json!({"scalingConfig": {"minSize": min, "desiredSize": desired, "maxSize": max}});
    let taint = json!({"key": "a", "effect": "NO_SCHEDULE"});
    for (settings, words) in [
        (json!({"nodegroupName": "-a"}), "begin with a letter"),
        (json!({"nodegroupName": "a".repeat(64)}), "at most 63"),
        (json!({"clusterName": "main"}), "unknown field"),
        (json!({"subnets": ["subnet-xyz"]}), "does not exist"),
        (json!({"nodeRole": ROLE.replace("node", "other")}), "ec2.amazonaws.com"),
        (sizes(2, 1, 3), "greater than desired size 1"),
        (sizes(1, 4, 3), "greater than max size 3"),
        (sizes(0, 0, 0), "at least 1"),
        (json!({"labels": {"a": ""}}), "the label a"),
        (json!({"labels": {"a b": "c"}}), "Label key"),
        (json!({"labels": {"eks.amazonaws.com/a": "b"}}), "reserved"),
        (json!({"taints": [{"key": "a", "effect": "NoSchedule"}]}), "NO_SCHEDULE"),
        (json!({"taints": [taint, taint]}), "twice"),
        (json!({"tags": {"aws:a": "b"}}), "reserved"),
        (json!({"instanceTypes": ["m5.large", "m7g.large"]}), "[m7g.large] is not a valid instance type"),
        (json!({"amiType": "AL2023_ARM_64_STANDARD"}), "[t3.medium]"),
        (json!({"amiType": "AL2_x86_64"}), "1.32 or earlier"),
        (json!({"amiType": "UBUNTU"}), "not valid"),
        (json!({"version": "1.34"}), "does not fit"),
        (json!({"version": "1.29"}), "does not fit"),
        (json!({"releaseVersion": "1.32.9-20260801"}), "not valid for kubernetes version 1.33"),
        (json!({"capacityType": "CAPACITY_BLOCK"}), "needs a launch template"),
        (json!({"updateConfig": {"maxUnavailable": 1, "maxUnavailablePercentage": 1}}), "either"),
        (json!({"updateConfig": {"maxUnavailable": 101}}), "1 to 100"),
        (json!({"nodeRepairConfig": {"maxParallelNodesRepairedCount": 0}}), "at least 1"),
        (json!({"launchTemplate": {"name": "plain", "id": "lt-01"}}), "Either provide"),
        (json!({"launchTemplate": {"name": "plain", "version": "2"}}), "no version 2"),
        (json!({"launchTemplate": {"name": "plain"}, "diskSize": 30}), "Disk size"),
        (json!({"launchTemplate": {"name": "plain"}, "remoteAccess": {"ec2SshKey": "k"}}), "Remote access"),
        (json!({"launchTemplate": {"name": "profiled"}}), "instance profile"),
        (json!({"launchTemplate": {"name": "custom"}, "version": "1.33"}), "custom AMIs"),
        (json!({"launchTemplate": {"name": "custom"}, "releaseVersion": "ami-01"}), "custom AMIs"),
        (json!({"launchTemplate": {"name": "custom"}, "amiType": "BOTTLEROCKET_x86_64"}), "custom AMIs"),
    ] {
        assert_invalid(&fixture.create(settings).await, words);
    }
    let both = fixture.create(json!({"launchTemplate": {"name": "sized"}, "instanceTypes": ["m5.large"]})).await;
    assert_eq!(status_and_code(&both), (400, "InvalidRequestException"));
    assert_eq!(fixture.get(GROUPS).await.body, json!({"nodegroups": []}));
}

#[tokio::test]
async fn a_create_that_fails_later_never_recovers_and_can_be_deleted() {
    let fixture = Fixture::new().await;
    fixture.template("script", json!({"UserData": "IyEvYmluL3No"}));
    for (settings, fault, code) in [
        (json!({}), true, "NodeCreationFailure"),
        (json!({"labels": {"node-role.kubernetes.io/web": "yes"}}), false, "NodeCreationFailure"),
        (json!({"instanceTypes": ["m5.huge"]}), false, "Ec2LaunchTemplateInvalidConfiguration"),
        (json!({"launchTemplate": {"name": "script"}}), false, "Ec2LaunchTemplateInvalidConfiguration"),
    ] {
        fixture.sandbox.inject(Fault::new(Effect::FailOperation).times(fault.into()));
        assert_eq!(fixture.create(settings).await.body.text("nodegroup.status"), "CREATING");
        let web = fixture.web();
        assert_eq!((web.text("status"), web.items("health.issues")[0].text("code")), ("CREATE_FAILED", code));
        assert!(fixture.nodes().is_empty());
        assert_eq!(status_and_code(&fixture.upgrade(json!({})).await), IN_USE);
        assert_eq!(status_and_code(&fixture.create(json!({})).await), IN_USE);
        fixture.delete(WEB).await;
    }

    fixture.create(json!({})).await;
    fixture.sandbox.inject(Fault::new(Effect::FailOperation));
    fixture.delete(WEB).await;
    assert_eq!((fixture.web().text("status"), fixture.nodes().len()), ("DELETE_FAILED", 2));
    assert_eq!(status_and_code(&fixture.delete(CLUSTER).await), IN_USE);
    fixture.delete(WEB).await;
    fixture.delete(CLUSTER).await;
    assert!(fixture.sandbox.clusters().is_empty());
}

#[tokio::test]
async fn a_token_makes_a_write_safe_to_send_again() {
    let fixture = Fixture::new().await;
    let create = json!({"clientRequestToken": "one"});
    fixture.sandbox.inject(Fault::new(Effect::LostReply { status: Some(500) }));
    assert_eq!(status_and_code(&fixture.create(create.clone()).await), (500, "ServerException"));
    assert_eq!(fixture.create(create).await.body.at("nodegroup.nodegroupArn"), fixture.web().at("nodegroupArn"));
    assert_invalid(&fixture.create(json!({"clientRequestToken": "one", "diskSize": 30})).await, "already used");
    assert_eq!(status_and_code(&fixture.create(json!({"clientRequestToken": "two"})).await), IN_USE);

    fixture.sandbox.set_operation_time(HOUR);
    let change = json!({"clientRequestToken": "three", "scalingConfig": {"maxSize": 9}});
    assert_eq!(fixture.configure(change.clone()).await, fixture.configure(change).await);
    assert_eq!(fixture.get("/clusters/main/updates?nodegroupName=web").await.body.items("updateIds").len(), 1);
}

#[tokio::test]
async fn faults_are_in_the_words_of_eks() {
    let fixture = Fixture::new().await;
    let status = |status| Effect::Status { status, retry_after: None };
    for (effect, expected) in [
        (status(429), (429, "ThrottlingException")),
        (status(403), (403, "AccessDeniedException")),
        (status(503), (503, "ServiceUnavailableException")),
        (Effect::Busy, IN_USE),
        (Effect::Quota, (400, "ResourceLimitExceededException")),
        (Effect::NotJson { status: 404 }, (404, "")),
        (Effect::Reply { status: 400, body: json!({"__type": "ClientException"}) }, (400, "ClientException")),
    ] {
        fixture.sandbox.inject(Fault::new(effect));
        assert_eq!(status_and_code(&fixture.create(json!({})).await), expected);
    }
    assert!(fixture.sandbox.get(WEB).is_none());
    assert_eq!(status_and_code(&fixture.get("/clusters/main/addons").await), (400, "InvalidRequestException"));

    fixture.sandbox.inject(Fault::new(Effect::Reconcile { seconds: 3600.0 }));
    fixture.create(json!({})).await;
    assert_eq!(fixture.sandbox.get(CLUSTER).unwrap()["status"], "UPDATING");
    assert_eq!(status_and_code(&fixture.delete(WEB).await), IN_USE);
    assert_eq!(status_and_code(&fixture.delete(&format!("{GROUPS}/none")).await), (404, "ResourceNotFoundException"));
}

#[tokio::test]
async fn a_list_comes_in_pages() {
    let fixture = Fixture::new().await;
    for name in ["c", "a", "b"] {
        fixture.create(json!({"nodegroupName": name})).await;
    }
    let first = fixture.get(&format!("{GROUPS}?maxResults=2")).await.body;
    assert_eq!(first.texts("nodegroups"), ["a", "b"]);
    let token = first.text("nextToken").replace('=', "%3D");
    assert_eq!(
        fixture.get(&format!("{GROUPS}?maxResults=2&nextToken={token}")).await.body,
        json!({"nodegroups": ["c"]})
    );
    assert_invalid(&fixture.get(&format!("{GROUPS}?maxResults=0")).await, "maxResults");
    assert_invalid(&fixture.get(&format!("{GROUPS}?nextToken=-")).await, "nextToken");
}

#[tokio::test]
async fn nodes_show_their_group_and_take_the_subnets_in_turn() {
    let fixture = Fixture::new().await;
    fixture.template("arm", json!({"InstanceType": "m6g.large", "ImageId": "ami-01"}));
    let taints = json!([{"key": "a", "effect": "PREFER_NO_SCHEDULE"}]);
    let settings = json!({"launchTemplate": {"name": "arm"}, "capacityType": "SPOT", "taints": taints});
    fixture.create(settings).await;
    let web = fixture.web();
    assert_eq!([web.text("amiType"), web.text("releaseVersion"), web.text("version")], ["CUSTOM", "ami-01", "1.32"]);
    assert!(!web.has("diskSize") && !web.has("instanceTypes"));

    fixture.edit(WEB, "scalingConfig.desiredSize", json!(3));
    let nodes = fixture.nodes();
    let zones: Vec<_> = nodes.iter().map(|node| &node.labels["topology.kubernetes.io/zone"]).collect();
    assert_eq!(zones, ["us-east-1a", "us-east-1b", "us-east-1a"]);
    let node = &nodes[1];
    for (key, value) in [
        ("eks.amazonaws.com/nodegroup", "web"),
        ("eks.amazonaws.com/capacityType", "SPOT"),
        ("eks.amazonaws.com/nodegroup-image", "ami-01"),
        ("eks.amazonaws.com/sourceLaunchTemplateId", web.text("launchTemplate.id")),
        ("kubernetes.io/arch", "arm64"),
        ("node.kubernetes.io/instance-type", "m6g.large"),
    ] {
        assert_eq!(node.labels[key], value);
    }
    assert_eq!([&node.allocatable["cpu"], &node.allocatable["pods"]], ["1930m", "29"]);
    assert_eq!(node.taints[0].effect, "PreferNoSchedule");
    assert!(node.provider_id.starts_with("aws:///us-east-1b/i-0") && node.provider_id != nodes[0].provider_id);
}

#[tokio::test]
async fn objects_last_and_a_running_upgrade_ends_between_runs() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { dir: Some(dir.path().into()), ..Options::default() };
    let fixture = Fixture::with(options.clone()).await;
    fixture.template("web", json!({}));
    fixture.create(json!({"launchTemplate": {"name": "web"}, "version": "1.31", "clientRequestToken": "one"})).await;
    fixture.call("/clusters?region=eu-west-1", json!({"name": "main", "version": "1.30"}));
    fixture.sandbox.set_operation_time(HOUR);
    let started = fixture.upgrade(json!({})).await;
    drop(fixture);

    let fixture = Fixture::with(options).await;
    assert_eq!(fixture.poll(&started).await["status"], "Successful");
    assert_eq!(fixture.web()["version"], "1.32");
    assert_eq!(fixture.sandbox.get("arn:aws:eks:eu-west-1:111122223333:cluster/main").unwrap()["version"], "1.30");
    assert!(fixture.sandbox.get("/launch-templates/web").is_some());
}

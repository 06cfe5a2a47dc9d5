//! Replays real EKS traffic, and checks the sandbox's replies against EKS's API specification.

use std::collections::BTreeSet;
use std::time::Duration;

use poolwright_sandbox::{Method, Options, Reply, Sandbox};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{read_json, shared};

/// Fields with generated values. They must be present on both sides, but may differ.
const GENERATED: &str = "createdAt modifiedAt id nodegroupArn autoScalingGroups.name remoteAccessSecurityGroup \
    endpoint data issuer clusterSecurityGroupId vpcId platformVersion";

/// Where else the sandbox differs: the recordings, the field, and why.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    ("group_delete_404 group_read_delete", "updateConfig", "EKS had no such setting when these were recorded."),
    ("group_delete_404", "capacityType", "EKS had no Spot groups when this was recorded."),
    ("example_create_read", "releaseVersion", "The newest release moves with time."),
    ("example_updates", "params.value.ReleaseVersion", "The newest release moves with time."),
];

/// The fields of a group that its create can set.
const SETTINGS: &str = "nodegroupName nodeRole subnets scalingConfig instanceTypes amiType diskSize remoteAccess tags \
    releaseVersion";

const ROLE: &str = "arn:aws:iam::111122223333:role/node";

#[derive(Deserialize)]
struct Recorded {
    method: String,
    url: String,
    request: Value,
    status: u16,
    response_headers: Map<String, Value>,
    response: Value,
}

impl Recorded {
    fn region_and_path(&self) -> (&str, &str) {
        self.url.trim_start_matches("https://eks.").split_once(".amazonaws.com").unwrap()
    }
}

#[tokio::test]
async fn recordings_replay_with_only_the_listed_differences() {
    let (mut unexplained, mut used, api) = (Vec::new(), BTreeSet::new(), ApiModel::read());
    let files: Vec<_> = std::fs::read_dir(shared("eks/recordings")).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let recording: Vec<Recorded> = serde_json::from_str(&crate::read(&file)).unwrap();
        let mut found = Vec::new();
        // The examples come from separate runs, so each of their requests gets a sandbox of its own.
        for run in recording.chunks(if name.starts_with("example_") { 1 } else { recording.len() }) {
            let sandbox = prepare_sandbox(run).await;
            for recorded in run {
                let (region, path) = recorded.region_and_path();
                // A delete lasts for as long as the recording goes on seeing the group.
                let is_seen_later = run.last().is_some_and(|last| last.response["nodegroup"]["status"] == "DELETING");
                let time = Duration::from_secs(if is_seen_later { 3600 } else { 0 });
                let target = format!("{path}?region={region}");
                let reply =
                    sandbox.call_lasting(time, recorded.method.parse().unwrap(), &target, recorded.request.clone());
                assert_eq!(reply.status, recorded.status, "{name}: {path}: {}", reply.body);
                assert_eq!(json!(reply.headers), json!(recorded.response_headers), "{name}: {path}");
                api.check(&recorded.method, path, &reply);
                compare("", &recorded.response, &reply.body, &mut found);
            }
        }
        for (path, example) in found {
            let explains = |(scope, field, _): &&(&str, &str, &str)| scope.contains(name) && names(&path, field);
            match DIFFERENCES.iter().find(explains) {
                Some(reason) => drop(used.insert(reason)),
                None => unexplained.push(format!("{name}: {path}: {example}")),
            }
        }
    }
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    assert_eq!(used, BTreeSet::from_iter(DIFFERENCES), "some no longer differ");
}

/// Makes the cluster and the groups that were there before a recording began.
async fn prepare_sandbox(run: &[Recorded]) -> Sandbox {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let (region, path) = run[0].region_and_path();
    let segments: Vec<_> = path.split('/').collect();
    let post = |path: &str, body: Value| {
        let reply = sandbox.call(Method::POST, &format!("{path}?region={region}"), body);
        assert!(reply.is_success(), "{path}: {}", reply.body);
        reply.body
    };
    if let Some(cluster) = run[0].response.get("cluster") {
        let settings = "name version roleArn kubernetesNetworkConfig logging accessConfig upgradePolicy \
            zonalShiftConfig computeConfig storageConfig";
        let (mut body, network) = (pick(cluster, settings), &cluster["resourcesVpcConfig"]);
        body["resourcesVpcConfig"] = pick(network, "subnetIds endpointPrivateAccess");
        post("/clusters", body);
        return sandbox;
    }

    let groups: Vec<_> = run.iter().filter_map(|recorded| recorded.response.get("nodegroup")).collect();
    let version = groups.first().map_or(json!("1.26"), |group| group["version"].clone());
    let arn = post("/clusters", json!({"name": segments[2]}))["cluster"]["arn"].take();
    sandbox.edit(arn.as_str().unwrap(), |cluster| cluster["version"] = version.clone()).unwrap();
    let list = format!("/clusters/{}/node-groups", segments[2]);
    if segments.len() == 6 {
        post(&list, json!({"nodegroupName": segments[4], "nodeRole": ROLE, "subnets": ["subnet-0a"]}));
    }
    let mut made = BTreeSet::new();
    for group in groups.iter().filter(|group| group["status"] != "CREATING") {
        if made.insert(group["nodegroupName"].as_str()) {
            post(&list, pick(group, SETTINGS));
        }
    }
    sandbox
}

fn pick(object: &Value, fields: &str) -> Value {
    fields.split_whitespace().filter_map(|field| Some((field, object.get(field)?.clone()))).collect()
}

fn names(path: &str, field: &str) -> bool {
    path.ends_with(&format!(".{field}"))
}

/// Collects each differing field, by its path without list indexes.
fn compare(path: &str, real: &Value, ours: &Value, found: &mut Vec<(String, String)>) {
    match (real, ours) {
        // An update's parameter holds JSON as text, in no fixed order.
        (Value::Object(_), Value::Object(_)) if names(path, "params") && real["type"] == ours["type"] => {
            let read = |param: &Value| {
                serde_json::from_str(param["value"].as_str().unwrap()).unwrap_or(param["value"].clone())
            };
            compare(&format!("{path}.value.{}", real["type"].as_str().unwrap()), &read(real), &read(ours), found);
        }
        (Value::Object(real_fields), Value::Object(our_fields)) => {
            for name in BTreeSet::from_iter(real_fields.keys().chain(our_fields.keys())) {
                compare(&format!("{path}.{name}"), &real[name], &ours[name], found);
            }
        }
        (Value::Array(real), Value::Array(ours)) if real.len() == ours.len() => {
            real.iter().zip(ours).for_each(|(real, ours)| compare(path, real, ours, found));
        }
        _ if real == ours => {}
        _ if !real.is_null() && !ours.is_null() && GENERATED.split_whitespace().any(|field| names(path, field)) => {}
        _ => found.push((path.to_owned(), format!("EKS {real}, the sandbox {ours}"))),
    }
}

struct ApiModel(Value);

impl ApiModel {
    fn read() -> Self {
        Self(read_json("eks/spec/eks-2017-11-01.json"))
    }

    /// Fails unless the reply is one that the route's operation can give. Returns the operation's name.
    fn check(&self, method: &str, target: &str, reply: &Reply) -> &str {
        let segments: Vec<_> = target.split('?').next().unwrap().split('/').collect();
        let is_route = |operation: &Value| {
            let template: Vec<_> = operation["http"]["requestUri"].as_str().unwrap().split('/').collect();
            operation["http"]["method"] == method
                && template.len() == segments.len()
                && template.iter().zip(&segments).all(|(part, segment)| part.starts_with('{') || part == segment)
        };
        let (name, operation) = self.0["operations"].as_object().unwrap().iter().find(|(_, it)| is_route(it)).unwrap();
        let shape = match reply.headers.get("x-amzn-errortype") {
            None => {
                assert_eq!(reply.status, 200, "{name}");
                &operation["output"]["shape"]
            }
            Some(code) => {
                let listed = operation["errors"].as_array().unwrap().iter().find(|error| error["shape"] == **code);
                assert_eq!(self.0["shapes"][code]["error"]["httpStatusCode"], reply.status, "{name}");
                &listed.unwrap_or_else(|| panic!("{name} has no {code}"))["shape"]
            }
        };
        self.check_shape(name, shape, &reply.body);
        name
    }

    fn check_shape(&self, path: &str, name: &Value, value: &Value) {
        let shape = &self.0["shapes"][name.as_str().unwrap_or_else(|| panic!("EKS has no {path}"))];
        let fits = match (shape["type"].as_str().unwrap(), value) {
            ("structure", Value::Object(fields)) => {
                for (field, value) in fields {
                    self.check_shape(&format!("{path}.{field}"), &shape["members"][field]["shape"], value);
                }
                true
            }
            ("map", Value::Object(entries)) => {
                entries.values().for_each(|value| self.check_shape(path, &shape["value"]["shape"], value));
                true
            }
            ("list", Value::Array(items)) => {
                items.iter().for_each(|item| self.check_shape(path, &shape["member"]["shape"], item));
                true
            }
            ("string", Value::String(_)) => shape["enum"].as_array().is_none_or(|known| known.contains(value)),
            ("integer", Value::Number(number)) => number.is_i64(),
            ("timestamp", Value::Number(_)) | ("boolean", Value::Bool(_)) => true,
            _ => false,
        };
        assert!(fits, "{path} is {value}, which is no {name}");
    }
}

#[tokio::test]
async fn every_operation_of_the_specification_is_served_in_its_shapes() {
    let (sandbox, api) = (Sandbox::start(Options::default()).await.unwrap(), ApiModel::read());
    sandbox.add_eks_cluster("main").unwrap();
    sandbox.call(Method::POST, "/ec2/CreateLaunchTemplate", json!({"LaunchTemplateName": "web"}));
    let mut served = BTreeSet::new();
    let mut call = |method: &str, target: &str, body: Value, status: u16| {
        let reply = sandbox.call(method.parse().unwrap(), target, body);
        assert_eq!(reply.status, status, "{method} {target}: {}", reply.body);
        served.insert(api.check(method, target, &reply));
        reply.body
    };
    let (groups, web) = ("/clusters/main/node-groups", "/clusters/main/node-groups/web");
    let taints = json!([{"key": "a", "value": "b", "effect": "NO_EXECUTE"}]);
    let settings = json!({
        "scalingConfig": {"minSize": 0, "maxSize": 2, "desiredSize": 1},
        "updateConfig": {"maxUnavailablePercentage": 50, "updateStrategy": "MINIMAL"},
        "nodeRepairConfig": {"enabled": true, "nodeRepairConfigOverrides": [{"repairAction": "Reboot"}]},
        "warmPoolConfig": {"enabled": true, "poolState": "STOPPED"},
    });
    let group = |name: &str, mut more: Value| {
        let required = json!({"nodegroupName": name, "nodeRole": ROLE, "subnets": ["subnet-0a"]});
        more.as_object_mut().unwrap().extend(required.as_object().unwrap().clone());
        more
    };
    let mut create = group("web", settings.clone());
    (create["launchTemplate"], create["taints"]) = (json!({"name": "web"}), taints.clone());
    let arn = call("POST", groups, create.clone(), 200)["nodegroup"]["nodegroupArn"].take();
    call("POST", groups, create, 409);
    call("POST", groups, group("failed", json!({"instanceTypes": ["none"]})), 200);
    for (number, ami_type) in api.0["shapes"]["AMITypes"]["enum"].as_array().unwrap().iter().enumerate() {
        let instance_type = if ami_type.as_str().unwrap().contains("ARM") { "t4g.large" } else { "t3.large" };
        let body = group(&number.to_string(), json!({"amiType": ami_type, "instanceTypes": [instance_type]}));
        call("POST", groups, body, if ami_type == "CUSTOM" { 400 } else { 200 });
    }

    let mut change = settings;
    (change["labels"], change["taints"]) = (json!({"removeLabels": ["a"]}), json!({"removeTaints": taints}));
    call("POST", &format!("{web}/update-config"), change, 200);
    call("POST", &format!("{web}/update-config"), json!({}), 400);
    let broken = json!({"LaunchTemplateName": "web", "LaunchTemplateData": {"UserData": "IyEvYmluL3No"}});
    sandbox.call(Method::POST, "/ec2/CreateLaunchTemplateVersion", broken);
    call("POST", &format!("{web}/update-version"), json!({"launchTemplate": {"name": "web", "version": "2"}}), 200);
    let updates = call("GET", "/clusters/main/updates?nodegroupName=web", Value::Null, 200);
    let statuses = updates["updateIds"].as_array().unwrap().iter().map(|id| {
        let target = format!("/clusters/main/updates/{}?nodegroupName=web", id.as_str().unwrap());
        call("GET", &target, Value::Null, 200)["update"]["status"].as_str().unwrap().to_owned()
    });
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(statuses)), ["Failed", "Successful"]);

    let tags = format!("/tags/{}", arn.as_str().unwrap().replace('/', "%2F"));
    call("POST", &tags, json!({"tags": {"a": "b"}}), 200);
    call("DELETE", &tags, Value::Null, 400);
    call("DELETE", &format!("{tags}?tagKeys=a"), Value::Null, 200);
    for target in ["/clusters/main", &format!("{groups}?maxResults=1"), web, &format!("{groups}/failed"), &tags] {
        call("GET", target, Value::Null, 200);
    }
    call("DELETE", web, Value::Null, 200);
    for target in ["/clusters/none", "/clusters/none/node-groups", "/clusters/main/updates/none", web, &tags] {
        call("GET", target, Value::Null, 404);
    }
    assert_eq!(served, api.0["operations"].as_object().unwrap().keys().map(String::as_str).collect());
}

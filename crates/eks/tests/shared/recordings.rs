//! The provider against recorded replies: it reads each group, and sends what the recordings sent.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::{Transport, TransportError};
use poolwright_eks::{NODE_GROUP, provider_over};
use poolwright_model::{ApplyRequest, Diagnostic, Import, Json, PlanRequest, Resource, Stop, Stored, Value, Waivers};
use serde_json::json;

use crate::shared;

const CLUSTER: &str = "my-eks-cluster";

fn recording(name: &str) -> Vec<Json> {
    serde_json::from_str(&shared(&format!("eks/recordings/{name}.json"))).unwrap()
}

/// Holds at most one group, answers a write as it is told, and keeps the write's body.
#[derive(Default)]
struct Replay {
    group: Mutex<Json>,
    reply: Json,
    written: Mutex<Vec<Json>>,
}

#[async_trait]
impl Transport for Replay {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let (path, mut group) = (request.uri().path(), self.group.lock().unwrap());
        let mut response = http::Response::builder();
        let body = if request.method() == "POST" {
            self.written.lock().unwrap().push(serde_json::from_slice(request.body()).unwrap());
            if let Some(created) = self.reply.get("nodegroup") {
                *group = created.clone();
                group["status"] = "ACTIVE".into();
            }
            self.reply.clone()
        } else if path.contains("/updates/") {
            json!({"update": {"id": self.reply["update"]["id"], "status": "Successful"}})
        } else if path.ends_with("/node-groups") {
            json!({"nodegroups": []})
        } else if path.contains("/node-groups/") && !group.is_null() {
            json!({"nodegroup": *group})
        } else {
            let gone = recording("group_delete_404").pop().unwrap();
            let kind = gone["response_headers"]["x-amzn-errortype"].as_str().unwrap();
            response = response.status(404).header("x-amzn-errortype", kind);
            gone["response"].clone()
        };
        Ok(response.body(body.to_string().into()).unwrap())
    }
}

fn launch(group: Json, reply: Json) -> (Arc<dyn Resource>, Arc<Replay>) {
    let replay = Arc::new(Replay { group: group.into(), reply, ..Replay::default() });
    let provider = provider_over(Some(replay.clone()), Default::default(), Waivers::default());
    let block = json!({
        "region": "us-east-2", "access_key": "key", "secret_key": "secret", "forecast": false,
        "skip_credentials_validation": true, "skip_metadata_api_check": "true",
        "shared_config_files": ["none"], "shared_credentials_files": ["none"],
    });
    assert_eq!(provider.configure(block.into()), []);
    (provider.resources().remove(0), replay)
}

/// The configuration that a create's body, or a group, stands for.
fn configuration(document: &Json) -> Value {
    let mut config = NODE_GROUP.read_all(document, &Value::Null);
    config.set("cluster_name", document["clusterName"].as_str().unwrap_or(CLUSTER));
    config.set("tags", &document["tags"]);
    // No recording has one, and an empty one asks for the default.
    config.at_mut("update_config.update_strategy").into_iter().for_each(|strategy| *strategy = Value::Null);
    for argument in ["arn", "id", "node_group_name_prefix", "region", "resources", "status", "tags_all"] {
        config.set(argument, Value::Null);
    }
    config
}

async fn import(resource: &dyn Resource, group: &Json) -> Stored {
    let id = format!("{}:{}", group["clusterName"].as_str().unwrap(), group["nodegroupName"].as_str().unwrap());
    let imported = resource.import(Import::Id(id), &Stop::default()).await.unwrap();
    resource.read(imported, &Stop::default()).await.unwrap().unwrap()
}

/// The one request that the apply sends, without its token.
async fn sent(resource: &dyn Resource, replay: &Replay, prior: Stored, config: Value) -> Json {
    let stop = Stop::default();
    let planned = resource.plan(PlanRequest { prior: prior.clone(), config: config.clone() }, &stop).await;
    let applied = resource.apply(ApplyRequest { prior: prior.state, planned: planned.planned, config }, &stop).await;
    let diagnostics = [planned.diagnostics, applied.diagnostics].concat();
    assert!(!diagnostics.iter().any(Diagnostic::is_error), "{diagnostics:?}");
    let [mut request] = <[Json; 1]>::try_from(replay.written.lock().unwrap().clone()).unwrap();
    assert!(request.as_object_mut().unwrap().remove("clientRequestToken").is_some());
    request
}

#[tokio::test]
async fn every_recorded_group_is_imported_with_an_empty_plan() {
    let exchanges = ["example_create_read", "group_delete_404", "group_read_delete"].map(recording).concat();
    let groups = Vec::from_iter(exchanges.iter().filter_map(|exchange| exchange["response"].get("nodegroup")));
    assert_eq!(groups.len(), 8);
    for group in groups {
        let (resource, _) = launch(group.clone(), Json::Null);
        let prior = import(&*resource, group).await;
        assert_eq!(prior.state.get("arn").as_str(), group["nodegroupArn"].as_str());
        let request = PlanRequest { prior: prior.clone(), config: configuration(group) };
        let planned = resource.plan(request, &Stop::default()).await;
        assert_eq!((planned.planned.state, planned.diagnostics), (prior.state.clone(), Vec::new()));

        let (resource, _) = launch(Json::Null, Json::Null);
        assert_eq!(resource.read(prior, &Stop::default()).await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_create_sends_what_was_recorded() {
    for exchange in &recording("example_create_read")[..2] {
        let (resource, replay) = launch(Json::Null, exchange["response"].clone());
        let config = configuration(&exchange["request"]);
        assert_eq!(sent(&*resource, &replay, Stored::default(), config).await, exchange["request"]);
    }
}

#[tokio::test]
async fn an_update_sends_what_was_recorded() {
    let updates = recording("example_updates");
    let added = |position: usize| {
        let request = &updates[position]["request"];
        json!({"labels": request["labels"]["addOrUpdateLabels"], "taints": request["taints"]["addOrUpdateTaints"]})
    };
    let resized = json!({"scalingConfig": {"minSize": 0, "maxSize": 3, "desiredSize": 1}});
    let older = json!({"releaseVersion": "1.26.12-20240301"});
    let steps = [
        (0, json!({}), added(0)),
        (1, added(0), json!({"labels": {}, "taints": []})),
        (2, added(0), added(2)),
        (3, resized, updates[3]["request"].clone()),
        (5, older, json!({"releaseVersion": updates[5]["request"]["releaseVersion"]})),
    ];
    for (position, before, after) in steps {
        let with = |fields: Json| {
            let mut group = recording("example_create_read")[2]["response"]["nodegroup"].take();
            group.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            group
        };
        let (before, exchange) = (with(before), &updates[position]);
        let (resource, replay) = launch(before.clone(), exchange["response"].clone());
        let prior = import(&*resource, &before).await;
        assert_eq!(sent(&*resource, &replay, prior, configuration(&with(after))).await, exchange["request"]);
    }
}

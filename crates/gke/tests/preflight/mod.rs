//! The provider's plans against what Google really answered about machine types, quota and versions.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::{Transport, TransportError};
use poolwright_gke::{CLUSTER, provider_over};
use poolwright_model::testing::rule_cases::values;
use poolwright_model::{Json, PlanRequest, Stop, Stored, Waivers};
use serde_json::json;

use crate::shared;

struct Recorded;

fn recorded(file: &str, exchange: usize) -> Json {
    serde_json::from_str::<Json>(&shared(&format!("preflight/{file}"))).unwrap()[exchange]["response"].take()
}

#[async_trait]
impl Transport for Recorded {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let path = request.uri().path();
        let body = match path.rsplit('/').collect::<Vec<_>>()[..] {
            ["serverConfig", ..] => Some(recorded("gke-server-config.json", 0)),
            [_, "regions", ..] => Some(recorded("gce-region.json", 0)),
            // No reply about a GPU has been recorded.
            [_, "acceleratorTypes", ..] => Some(json!({})),
            ["custom-1-1024", ..] => Some(recorded("gce-machine-types.json", 1)),
            [name, "machineTypes", ..] => {
                let listed = recorded("gce-machine-types.json", 0);
                listed["items"]["zones/us-central1-a"]["machineTypes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|it| it["name"] == name)
                    .cloned()
            }
            _ => None,
        };
        let status = if body.is_some() { 200 } else { 404 };
        let missing = json!({"error": {"code": 404, "message": path, "errors": [{"reason": "notFound"}]}});
        Ok(http::Response::builder().status(status).body(body.unwrap_or(missing).to_string().into()).unwrap())
    }
}

#[tokio::test]
async fn a_new_cluster_is_checked_against_the_real_replies() {
    let base = json!({
        "name": "c", "location": "europe-west4-a", "initial_node_count": 1, "node_config.machine_type": "n1-standard-4",
    });
    let on = |channel: &str, version: &str| json!({"release_channel.channel": channel, "min_master_version": version});
    let large = |nodes| {
        json!({
            "location": "europe-west4", "initial_node_count": nodes, "node_config.machine_type": "n1-highmem-96",
        })
    };
    let gpus = |count| json!({"node_config.guest_accelerator": [{"type": "nvidia-tesla-p100", "count": count}]});
    let mut spot_gpus = gpus(2);
    spot_gpus["node_config.spot"] = true.into();
    let cases: &[(Json, &[&str])] = &[
        (json!({}), &[]),
        (json!({"node_config.machine_type": "custom-1-1024"}), &[]),
        (json!({"node_config.machine_type": "n1-standard-3"}), &["Error", "gke/machine-zone"]),
        (large(10), &[]),
        (large(11), &["Error", "gke/quota-limit", "CPUS in europe-west4", "needs 3168", "3000 of 3000"]),
        (json!({"node_config.disk_size_gb": 41000}), &["Error", "SSD_TOTAL_GB", "needs 41000 GB"]),
        (json!({"node_config.disk_size_gb": 41000, "node_config.disk_type": "pd-standard"}), &[]),
        (gpus(1), &[]),
        (spot_gpus, &[]),
        (json!({"min_master_version": "1.29"}), &[]),
        (json!({"min_master_version": "1.2"}), &["Error", "gke/cluster-version", "1.29, 1.28, 1.27"]),
        (on("STABLE", "1.28"), &[]),
        (on("STABLE", "1.29"), &["Error", "The STABLE channel has 1.28, 1.27, 1.26, 1.25", "RAPID, REGULAR"]),
        (on("STABLE", "1.28.7"), &["Warning", "gke/cluster-version", "1.28.3-gke.1286000"]),
        (on("EXTENDED", "1.20"), &[]),
    ];
    for (overrides, expected) in cases {
        let provider = provider_over(Arc::new(Recorded), Arc::new(|_| None), Waivers::default());
        provider.configure(json!({"project": "example", "access_token": "t"}).into());
        let request =
            PlanRequest { prior: Stored::default(), config: values(CLUSTER.args, &[&base, overrides]).unwrap() };
        let planned = provider.resources()[0].plan(request, &Stop::default()).await;
        let said = Vec::from_iter(planned.diagnostics.iter().map(|it| format!("{:?} {it}", it.severity)));
        assert_eq!(said.len(), usize::from(!expected.is_empty()), "{overrides}: {said:#?}");
        assert!(expected.iter().all(|words| said[0].contains(words)), "{overrides}: {said:#?}");
    }
}

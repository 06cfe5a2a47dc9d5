//! Stands in for the kubelet: pods that are bound start at once, and pods that are deleted stop at once.

use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::KubeApi;
use crate::fields::Fields;

/// A pod with this annotation is left alone, so that it can stay pending or terminating.
pub const UNMANAGED_ANNOTATION: &str = "sandbox.poolwright/unmanaged";

pub(super) async fn run(api: KubeApi) {
    loop {
        // A new watch begins with every pod, so whatever went wrong is tried again.
        watch(&api).await.ok();
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn watch(api: &KubeApi) -> Result<()> {
    let request = api.request(Method::GET, "/api/v1/pods?watch=true&fieldSelector=spec.nodeName!%3D");
    let mut events = request.send().await?.error_for_status()?;
    let mut pending = Vec::new();
    while let Some(chunk) = events.chunk().await? {
        pending.extend_from_slice(&chunk);
        while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
            let event: Value = serde_json::from_slice(pending.drain(..=end).as_slice())?;
            if matches!(event.text("type"), "ADDED" | "MODIFIED") {
                tend(api, event.at("object")).await?;
            }
        }
    }
    Ok(())
}

async fn tend(api: &KubeApi, pod: &Value) -> Result<()> {
    let reply = if pod.at("metadata.annotations").get(UNMANAGED_ANNOTATION).is_some() {
        return Ok(());
    } else if pod.has("metadata.deletionTimestamp") {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.at("metadata.uid")}});
        api.send(Method::DELETE, &path(pod), options).await?
    } else if pod.text("status.phase") == "Pending" {
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
        let patch = json!({
            "metadata": {"resourceVersion": pod.at("metadata.resourceVersion")},
            "status": {"phase": "Running", "startTime": now, "conditions": conditions},
        });
        api.send(Method::PATCH, &format!("{}/status", path(pod)), patch).await?
    } else {
        return Ok(());
    };
    // A pod that has changed or gone since brings an event of its own.
    ensure!(reply.is_success() || matches!(reply.status, 404 | 409), "the API server answered {}", reply.status);
    Ok(())
}

pub(super) fn path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.text("metadata.namespace"), pod.text("metadata.name"))
}

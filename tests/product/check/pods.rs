//! Pods that are put on a node by hand, for a control plane with no controllers.

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Kubernetes, Result};
use serde_json::{Value, json};

pub(super) fn node_with(kubernetes: &Kubernetes, label: &str) -> Result<String> {
    let nodes = kubernetes.get(&format!("/api/v1/nodes?labelSelector={label}"))?;
    Ok(nodes["items"][0]["metadata"]["name"].as_str().with_context(|| format!("no node has {label}"))?.to_owned())
}

/// A StatefulSet's Ready pods in `default`, one on each of `nodes`, with the label `app=NAME`.
pub(super) fn run(kubernetes: &Kubernetes, name: &str, nodes: &[&str], node_selector: Value) -> Result<()> {
    const PODS: &str = "/api/v1/namespaces/default/pods";
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": name, "controller": true});
    for (number, node) in nodes.iter().enumerate() {
        let pod = format!("{name}-{number}");
        let spec = json!({
            "nodeSelector": node_selector,
            "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
            "containers": [{"name": "main", "image": "none"}],
        });
        let metadata = json!({"name": pod, "labels": {"app": name}, "ownerReferences": [owner]});
        kubernetes.call(Method::POST, PODS, &json!({"metadata": metadata, "spec": spec}))?;
        let binding = json!({"metadata": {"name": pod}, "target": {"name": node}});
        kubernetes.call(Method::POST, &format!("{PODS}/{pod}/binding"), &binding)?;
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        kubernetes.call(Method::PATCH, &format!("{PODS}/{pod}/status"), &ready)?;
    }
    Ok(())
}

/// A PodDisruptionBudget that requires one of the workload's pods to stay Ready.
pub(super) fn protect(kubernetes: &Kubernetes, name: &str) -> Result<()> {
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": name}}});
    let budget = json!({"metadata": {"name": name}, "spec": spec});
    kubernetes.call(Method::POST, "/apis/policy/v1/namespaces/default/poddisruptionbudgets", &budget).map(drop)
}

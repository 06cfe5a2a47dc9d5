//! Karpenter's NodePool resource on a real control plane. No controller runs, so no node ever comes.

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Kubernetes, Result};
use serde_json::{Value, json};

use crate::fixtures::eventually;

const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";

pub(crate) fn install(kubernetes: &Kubernetes) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "karpenter.sh", "scope": "Cluster", "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let definition = json!({"metadata": {"name": "nodepools.karpenter.sh"}, "spec": spec});
    kubernetes.call(Method::POST, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition)?;
    let is_served = |path| kubernetes.get(path).is_ok_and(|found| !found.is_null());
    eventually("NodePools are served", || Ok(is_served(NODE_POOLS) && is_served("/apis/karpenter.sh/v1")))
}

/// A Ready NodePool whose nodes get these labels.
pub(crate) fn add_node_pool(kubernetes: &Kubernetes, name: &str, labels: Value) -> Result<()> {
    let requirements = json!([{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"requirements": requirements}});
    let node_pool = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {"template": template, "limits": {"cpu": 100}},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "resources": {"cpu": "8"}},
    });
    kubernetes.call(Method::POST, NODE_POOLS, &node_pool).map(drop)
}

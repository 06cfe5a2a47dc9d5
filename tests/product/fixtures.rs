//! Sets up clusters, pools and pods by hand, with no provider involved.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::objects::{Node, Pod};
use poolwright_sandbox::{Method, PROJECT, SUBSCRIPTION};
use poolwright_testkit::{Engine, Kubernetes, Setup, Workspace, kit};
use serde_json::{Value, json};

pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";
pub(crate) const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub(crate) const GKE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";

pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds()? {
        ensure!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// Checks for two seconds, which covers several rounds of every loop in the sandbox.
pub(crate) fn consistently(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    for _ in 0..10 {
        std::thread::sleep(Duration::from_millis(200));
        ensure!(holds()?, "it did not stay true that {what}");
    }
    Ok(())
}

pub(crate) fn took_at_least(started: Instant, seconds: f64) -> Result<()> {
    let taken = started.elapsed();
    ensure!(taken.as_secs_f64() >= seconds, "what should take {seconds} s took {taken:?}");
    Ok(())
}

/// Calls a cloud, and does not wait for the operation.
pub(crate) fn call(workspace: &Workspace, method: Method, target: &str, body: Value) -> Result<()> {
    let target = if target.starts_with("projects/") { format!("/container/v1/{target}") } else { target.to_owned() };
    let reply = workspace.sandbox.call(method, &target, body);
    ensure!(reply.is_success(), "{target}: {}", reply.body);
    Ok(())
}

pub(crate) fn settle(workspace: &Workspace) -> Result<()> {
    kit().runtime.block_on(workspace.sandbox.settle())
}

/// Calls a cloud, and waits until the Nodes have followed.
pub(crate) fn change(workspace: &Workspace, method: Method, target: &str, body: Value) -> Result<()> {
    call(workspace, method, target, body)?;
    settle(workspace)
}

pub(crate) fn aks_cluster() -> String {
    format!(
        "/subscriptions/{SUBSCRIPTION}/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/main"
    )
}

pub(crate) fn aks_pool(name: &str) -> String {
    format!("{}/agentPools/{name}", aks_cluster())
}

/// Creates an AKS cluster with the pool `system` of one node.
pub(crate) fn create_aks_cluster(workspace: &Workspace) -> Result<()> {
    workspace.add_resource_group("shop")?;
    let cluster = json!({
        "location": "westeurope", "identity": {"type": "SystemAssigned"},
        "properties": {"dnsPrefix": "main", "agentPoolProfiles": [{"name": "system"}]},
    });
    change(workspace, Method::PUT, &aks_cluster(), cluster)
}

pub(crate) fn put_aks_pool(workspace: &Workspace, name: &str, properties: Value) -> Result<()> {
    change(workspace, Method::PUT, &aks_pool(name), json!({"properties": properties}))
}

pub(crate) fn aks(setup: Setup) -> Result<(Workspace, Kube)> {
    let workspace = Workspace::with(Engine::Tofu, &Setup { control_planes: true, ..setup })?;
    create_aks_cluster(&workspace)?;
    let kube = Kube(workspace.kubernetes()?);
    Ok((workspace, kube))
}

fn gke_clusters() -> String {
    format!("projects/{PROJECT}/locations/europe-west4-a/clusters")
}

pub(crate) fn gke_cluster() -> String {
    format!("{}/main", gke_clusters())
}

pub(crate) fn gke_pool(name: &str) -> String {
    format!("{}/nodePools/{name}", gke_cluster())
}

pub(crate) fn create_gke_pool(workspace: &Workspace, pool: Value) -> Result<()> {
    change(workspace, Method::POST, &format!("{}/nodePools", gke_cluster()), json!({"nodePool": pool}))
}

/// A workspace with a GKE cluster, whose pool `default-pool` has two nodes.
pub(crate) fn gke(setup: Setup) -> Result<(Workspace, Kube)> {
    let workspace = Workspace::with(Engine::Tofu, &Setup { control_planes: true, ..setup })?;
    change(&workspace, Method::POST, &gke_clusters(), json!({"cluster": {"name": "main", "initialNodeCount": 2}}))?;
    let kube = Kube(workspace.kubernetes()?);
    Ok((workspace, kube))
}

/// A Kubernetes client for the namespace `default`.
pub(crate) struct Kube(pub Kubernetes);

impl Kube {
    pub(crate) fn patch(&self, path: &str, patch: Value) -> Result<()> {
        self.0.call(Method::PATCH, path, &patch).map(drop)
    }

    pub(crate) fn nodes(&self, selector: &str) -> Result<Vec<Node>> {
        Ok(serde_json::from_value(self.0.get(&format!("/api/v1/nodes?labelSelector={selector}"))?["items"].take())?)
    }

    pub(crate) fn node_names(&self, selector: &str) -> Result<Vec<String>> {
        Ok(self.nodes(selector)?.into_iter().map(|node| node.metadata.name).collect())
    }

    /// Creates a bare pod. `spec` gets a container unless it has one.
    pub(crate) fn run_pod(&self, name: &str, annotations: Value, spec: Value) -> Result<()> {
        let pod = json!({"metadata": {"name": name, "annotations": annotations}, "spec": with_container(spec)});
        self.0.call(Method::POST, PODS, &pod).map(drop)
    }

    pub(crate) fn pod(&self, name: &str) -> Result<Pod> {
        serde_json::from_value(self.0.get(&format!("{PODS}/{name}"))?).with_context(|| format!("no pod {name}"))
    }

    pub(crate) fn delete_pod(&self, name: &str) -> Result<()> {
        self.0.call(Method::DELETE, &format!("{PODS}/{name}"), &Value::Null).map(drop)
    }

    pub(crate) fn await_ready(&self, pod: &str) -> Result<()> {
        eventually(&format!("{pod} is Ready"), || Ok(self.pod(pod)?.is_ready()))
    }

    pub(crate) fn await_waiting(&self, pod: &str, reason: &str) -> Result<()> {
        eventually(&format!("{pod} shows {reason}"), || Ok(self.pod(pod)?.waiting_reason() == Some(reason)))
    }

    pub(crate) fn await_gone(&self, pod: &str) -> Result<()> {
        eventually(&format!("{pod} is gone"), || Ok(self.0.get(&format!("{PODS}/{pod}"))?.is_null()))
    }

    /// Creates a Deployment whose pods have the label `app=NAME`.
    pub(crate) fn deploy(&self, name: &str, replicas: usize, spec: Value) -> Result<()> {
        self.deploy_annotated(name, replicas, json!({}), spec)
    }

    pub(crate) fn deploy_annotated(&self, name: &str, replicas: usize, annotations: Value, spec: Value) -> Result<()> {
        let labels = json!({"app": name});
        let template =
            json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": with_container(spec)});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.0.call(Method::POST, DEPLOYMENTS, &json!({"metadata": {"name": name}, "spec": spec})).map(drop)
    }

    /// Gives an app a PodDisruptionBudget, and waits until that has counted `healthy` pods.
    pub(crate) fn guard(&self, app: &str, mut spec: Value, healthy: usize) -> Result<()> {
        let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
        spec["selector"] = json!({"matchLabels": {"app": app}});
        self.0.call(Method::POST, budgets, &json!({"metadata": {"name": app}, "spec": spec}))?;
        let counted = || Ok(self.0.get(&format!("{budgets}/{app}"))?["status"]["currentHealthy"] == healthy);
        eventually(&format!("the budget of {app} counts {healthy} pods"), counted)
    }

    pub(crate) fn ready_pods(&self, app: &str) -> Result<Vec<Pod>> {
        let pods: Vec<Pod> =
            serde_json::from_value(self.0.get(&format!("{PODS}?labelSelector=app={app}"))?["items"].take())?;
        Ok(pods.into_iter().filter(Pod::is_ready).collect())
    }

    pub(crate) fn await_replicas(&self, app: &str, count: usize) -> Result<()> {
        eventually(&format!("{app} has {count} Ready pods"), || Ok(self.ready_pods(app)?.len() == count))
    }
}

fn with_container(mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([{"name": "app", "image": "app"}]);
    }
    spec
}

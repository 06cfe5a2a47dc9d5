//! Maps a pool's settings to each cloud's configuration, and reads them back from each cloud's API.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use http_body_util::{BodyExt, Full};
use poolwright_cloud::{Transport, TransportError};
use poolwright_model::{Provider, Resource, Variables, Waivers};
use poolwright_testkit::sandbox::{AWS_ACCOUNT, PROJECT, SUBSCRIPTION, Sandbox};
use poolwright_testkit::{Context, Result, ensure};
use serde_json::{Value, json};
use tower::ServiceExt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PoolSettings {
    /// A change rotates the pool.
    pub max_pods: u64,
    pub is_tainted: bool,
    /// `None` for an autoscaled pool.
    pub fixed_size: Option<u32>,
}

type Environment = BTreeMap<String, String>;

pub(crate) struct Cloud {
    pub name: &'static str,
    pub pool_type: &'static str,
    pub first_pool: &'static str,
    /// Whether `config` leaves a taint or the autoscaler out, rather than spelling its absence.
    pub omits_what_is_off: bool,
    /// Whether a pool's document shows an update only once it is done.
    pub shows_updates_late: bool,
    pub provider: fn(Arc<dyn Transport>, Environment) -> Arc<dyn Provider>,
    pub cluster_id: fn() -> String,
    pub pool_id: fn(&str) -> String,
    /// Creates the cluster.
    pub prepare: fn(&Sandbox) -> Result<()>,
    pub config: fn(&str, &PoolSettings) -> Value,
    pub read_pools: fn(&Sandbox) -> Result<BTreeMap<String, PoolSettings>>,
}

impl Cloud {
    /// A resource of a newly started provider, as the engine starts one for every command.
    pub(crate) fn launch(&self, sandbox: &Sandbox, type_name: &str) -> Result<Arc<dyn Resource>> {
        let provider =
            (self.provider)(Arc::new(InProcess(sandbox.router())), sandbox.environment().into_iter().collect());
        let resource = provider.resources().into_iter().find(|resource| resource.type_name() == type_name);
        ensure!(provider.configure(json!({"forecast": false}).into()).is_empty());
        resource.context("no such resource")
    }
}

pub(crate) struct InProcess(pub axum::Router);

#[async_trait]
impl Transport for InProcess {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let Ok(response) = self.0.clone().oneshot(request.map(Full::new)).await;
        let (head, body) = response.into_parts();
        let body = body.collect().await.map_err(|error| TransportError::Dropped(error.to_string()))?;
        Ok(http::Response::from_parts(head, body.to_bytes()))
    }
}

pub(crate) static AKS: Cloud = Cloud {
    name: "aks",
    pool_type: "azurerm_kubernetes_cluster_node_pool",
    first_pool: "system",
    omits_what_is_off: false,
    shows_updates_late: false,
    provider: |transport, all| poolwright_aks::provider_over(transport, by_name(all), Waivers::default()),
    cluster_id: || {
        format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c")
    },
    pool_id: |name| format!("{}/agentPools/{name}", (AKS.cluster_id)()),
    prepare: |sandbox| {
        let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/g?api-version=2023-07-01");
        create(sandbox, Method::PUT, &group, json!({"location": "westeurope"}))?;
        let pool = json!({"name": AKS.first_pool, "mode": "System", "count": 1, "vmSize": "Standard_D2s_v3"});
        let properties = json!({"dnsPrefix": "c", "agentPoolProfiles": [pool]});
        let cluster =
            json!({"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": properties});
        create(sandbox, Method::PUT, &format!("{}?api-version=2025-10-01", (AKS.cluster_id)()), cluster)
    },
    config: |name, settings| {
        let is_autoscaled = settings.fixed_size.is_none();
        json!({
            "name": name,
            "kubernetes_cluster_id": (AKS.cluster_id)(),
            "vm_size": "Standard_D2s_v3",
            "max_pods": settings.max_pods,
            "node_taints": if settings.is_tainted { json!(["k=v:NoSchedule"]) } else { json!([]) },
            "node_count": settings.fixed_size,
            "auto_scaling_enabled": is_autoscaled,
            "min_count": is_autoscaled.then_some(1),
            "max_count": is_autoscaled.then_some(5),
        })
    },
    read_pools: |sandbox| {
        pools(sandbox, &AKS, "/properties/agentPoolProfiles", |pool| {
            let fixed_size = (pool["enableAutoScaling"] != true).then(|| number(&pool["count"]) as u32);
            PoolSettings {
                max_pods: number(&pool["maxPods"]),
                is_tainted: pool["nodeTaints"][0].is_string(),
                fixed_size,
            }
        })
    },
};

pub(crate) static GKE: Cloud = Cloud {
    name: "gke",
    pool_type: "google_container_node_pool",
    first_pool: "default-pool",
    omits_what_is_off: true,
    shows_updates_late: false,
    provider: |transport, all| poolwright_gke::provider_over(transport, by_name(all), Waivers::default()),
    cluster_id: || format!("projects/{PROJECT}/locations/us-central1-a/clusters/c"),
    pool_id: |name| format!("{}/nodePools/{name}", (GKE.cluster_id)()),
    prepare: |sandbox| {
        let clusters = format!("/container/v1/projects/{PROJECT}/locations/us-central1-a/clusters");
        create(sandbox, Method::POST, &clusters, json!({"cluster": {"name": "c", "initialNodeCount": 1}}))
    },
    config: |name, settings| {
        let taint = json!({"key": "k", "value": "v", "effect": "NO_SCHEDULE"});
        let autoscaling = json!({"min_node_count": 1, "max_node_count": 5});
        json!({
            "name": name,
            "cluster": (GKE.cluster_id)(),
            "max_pods_per_node": settings.max_pods,
            "node_config": [{"taint": Vec::from_iter(settings.is_tainted.then_some(taint))}],
            "node_count": settings.fixed_size,
            "autoscaling": Vec::from_iter(settings.fixed_size.is_none().then_some(autoscaling)),
        })
    },
    read_pools: |sandbox| {
        pools(sandbox, &GKE, "/nodePools", |pool| PoolSettings {
            max_pods: number(&pool["maxPodsConstraint"]["maxPodsPerNode"]),
            is_tainted: pool["config"]["taints"][0].is_object(),
            fixed_size: (pool["autoscaling"]["enabled"] != true).then(|| number(&pool["initialNodeCount"]) as u32),
        })
    },
};

pub(crate) static EKS: Cloud = Cloud {
    name: "eks",
    pool_type: "aws_eks_node_group",
    first_pool: "system",
    omits_what_is_off: true,
    shows_updates_late: true,
    provider: |transport, all| poolwright_eks::provider_over(Some(transport), all, Waivers::default()),
    cluster_id: || "/clusters/c".to_owned(),
    pool_id: |name| format!("c:{name}"),
    prepare: |sandbox| {
        sandbox.add_eks_cluster("c")?;
        let group = json!({"nodegroupName": EKS.first_pool, "nodeRole": node_role(), "subnets": ["subnet-0a"]});
        create(sandbox, Method::POST, "/clusters/c/node-groups", group)
    },
    config: |name, settings| {
        let taint = json!({"key": "k", "value": "v", "effect": "NO_SCHEDULE"});
        let [min, max] = [1, 5].map(|bound| settings.fixed_size.unwrap_or(bound));
        json!({
            "node_group_name": name,
            "cluster_name": "c",
            "node_role_arn": node_role(),
            "subnet_ids": ["subnet-0a"],
            "disk_size": settings.max_pods,
            "taint": Vec::from_iter(settings.is_tainted.then_some(taint)),
            "scaling_config": [{"min_size": min, "desired_size": min, "max_size": max}],
        })
    },
    read_pools: |sandbox| {
        let read = |group: Value| {
            let [min, max] = ["minSize", "maxSize"].map(|bound| number(&group["scalingConfig"][bound]) as u32);
            let (max_pods, is_tainted) = (number(&group["diskSize"]), group["taints"][0].is_object());
            let name = group["nodegroupName"].as_str().unwrap_or_default().to_owned();
            (name, PoolSettings { max_pods, is_tainted, fixed_size: (min == max).then_some(min) })
        };
        Ok(node_groups(sandbox, &(EKS.cluster_id)())?.into_iter().map(read).collect())
    },
};

fn node_role() -> String {
    format!("arn:aws:iam::{AWS_ACCOUNT}:role/node")
}

pub(crate) fn node_groups(sandbox: &Sandbox, cluster: &str) -> Result<Vec<Value>> {
    let list = sandbox.get(&format!("{cluster}/node-groups")).context("the cluster is gone")?;
    let names = list.get("nodegroups").unwrap_or(&list).as_array().context("no list")?;
    Ok(names.iter().filter_map(|name| sandbox.get(&format!("{cluster}/node-groups/{}", name.as_str()?))).collect())
}

fn by_name(environment: Environment) -> Variables {
    Arc::new(move |name| environment.get(name).cloned())
}

fn create(sandbox: &Sandbox, method: Method, target: &str, body: Value) -> Result<()> {
    let reply = sandbox.call(method, target, body);
    ensure!(reply.status < 300, "{target} was answered with {}", reply.status);
    Ok(())
}

fn pools(
    sandbox: &Sandbox,
    cloud: &Cloud,
    pointer: &str,
    read: fn(&Value) -> PoolSettings,
) -> Result<BTreeMap<String, PoolSettings>> {
    let cluster = sandbox.get(&(cloud.cluster_id)()).context("the cluster is gone")?;
    let pools = cluster.pointer(pointer).and_then(Value::as_array).context("no pools")?;
    Ok(pools.iter().map(|pool| (pool["name"].as_str().unwrap_or_default().to_owned(), read(pool))).collect())
}

fn number(json: &Value) -> u64 {
    json.as_u64().or_else(|| json.as_str()?.parse().ok()).unwrap_or_default()
}

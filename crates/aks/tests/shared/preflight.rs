//! The provider's plans against what Azure really answered about sizes, quota, subnets and versions.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_aks::{CLUSTER, provider_over};
use poolwright_cloud::{Transport, TransportError};
use poolwright_model::testing::rule_cases::values;
use poolwright_model::{Json, PlanRequest, Stop, Stored, Value, Waivers};
use serde_json::json;

use crate::{read, shared};

const HOST: &str = "https://127.0.0.1:1";
const ZEROS: &str = "00000000-0000-0000-0000-000000000000";

struct Recorded;

fn recorded(file: &str, exchange: usize) -> Json {
    read(shared("../preflight").join(file))[exchange]["response"].take()
}

fn running_cluster() -> Json {
    let pool = json!({"name": "system", "mode": "System", "vmSize": "Standard_D64s_v6", "count": 1});
    let properties =
        json!({"kubernetesVersion": "1.28.9", "provisioningState": "Succeeded", "agentPoolProfiles": [pool]});
    let id = format!("/subscriptions/{ZEROS}/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c");
    json!({"id": id, "name": "c", "location": "eastus2", "properties": properties})
}

#[async_trait]
impl Transport for Recorded {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let path = request.uri().path();
        let body = match path.rsplit('/').next().unwrap() {
            "token" => json!({"access_token": "t", "expires_in": 3600}),
            "endpoints" => json!({"resourceManager": HOST, "authentication": {"loginEndpoint": HOST}}),
            "skus" => recorded("azure-skus.json", 0),
            "usages" if path.contains("virtualNetworks") => recorded("azure-vnet-usages.json", 1),
            "usages" => recorded("azure-compute-usages.json", 0),
            "kubernetesVersions" => recorded("aks-versions.json", 0),
            "default" => recorded("aks-upgrade-profiles.json", 0),
            "c" => running_cluster(),
            _ => json!({"kubeconfigs": []}),
        };
        Ok(http::Response::new(body.to_string().into()))
    }
}

fn config(overrides: &Json) -> Value {
    let base = json!({
        "name": "c", "resource_group_name": "g", "location": "East US 2", "dns_prefix": "c",
        "identity.type": "SystemAssigned", "default_node_pool.name": "system",
        "default_node_pool.vm_size": "Standard_D64s_v6", "default_node_pool.node_count": 1,
    });
    values(CLUSTER.args, &[&base, overrides]).unwrap()
}

async fn said(state: Value, overrides: Json) -> Vec<String> {
    let variables = |name: &str| match name {
        "ARM_METADATA_HOSTNAME" => Some(HOST.to_owned()),
        "ARM_TENANT_ID" | "ARM_CLIENT_ID" | "ARM_CLIENT_SECRET" | "ARM_SUBSCRIPTION_ID" => Some(ZEROS.to_owned()),
        _ => None,
    };
    let provider = provider_over(Arc::new(Recorded), Arc::new(variables), Waivers::default());
    provider.configure(json!({"forecast": false}).into());
    let request = PlanRequest { prior: Stored { state, ..Stored::default() }, config: config(&overrides) };
    let planned = provider.resources()[0].plan(request, &Stop::default()).await;
    planned.diagnostics.iter().map(|it| format!("{:?} {it}", it.severity)).collect()
}

fn assert_says(said: &[String], expected: &[&str]) {
    assert_eq!(said.len(), usize::from(!expected.is_empty()), "{said:#?}");
    assert!(expected.iter().all(|words| said[0].contains(words)), "{said:#?} lacks one of {expected:?}");
}

#[tokio::test]
async fn a_new_cluster_is_checked_against_the_real_replies() {
    let subnet = format!(
        "/subscriptions/{ZEROS}/resourceGroups/ps2253/providers/Microsoft.Network/virtualNetworks/ps3698/subnets/ps9900"
    );
    let pool = |arguments: Json| {
        let entries = arguments.as_object().unwrap().clone().into_iter();
        Json::from_iter(entries.map(|(name, value)| (format!("default_node_pool.{name}"), value)))
    };
    let flat = |max_pods| {
        let mut cluster =
            pool(json!({"vnet_subnet_id": subnet, "max_pods": max_pods, "upgrade_settings.max_surge": "1"}));
        cluster["network_profile.network_plugin"] = "azure".into();
        cluster
    };
    let small = "Standard_NV8as_v4";
    let cases: &[(Json, &[&str])] = &[
        (json!({}), &[]),
        (pool(json!({"vm_size": "standard_d64s_V6", "zones": ["3", "1"]})), &[]),
        (pool(json!({"vm_size": "Aligned"})), &["Error", "aks/size-unavailable"]),
        (pool(json!({"vm_size": "Standard_D64pls_v6", "zones": ["3"]})), &["Error", "aks/size-zone", "in 1, 2"]),
        (pool(json!({"vm_size": "Standard_D64ps_v5"})), &["Error", "aks/size-unavailable", "restricted"]),
        (pool(json!({"vm_size": "Standard_D64s_v3", "zones": ["3"]})), &["Error", "aks/size-zone", "in 1, 2"]),
        (pool(json!({"vm_size": "Standard_D64s_v3"})), &[]),
        (pool(json!({"os_disk_type": "Ephemeral"})), &["Error", "aks/ephemeral-sku"]),
        (pool(json!({"vm_size": small, "os_disk_type": "Ephemeral", "os_disk_size_gb": 176})), &[]),
        (
            pool(json!({"vm_size": small, "os_disk_type": "Ephemeral", "os_disk_size_gb": 177})),
            &["aks/ephemeral-size", "176"],
        ),
        (pool(json!({"node_count": 2})), &["Error", "aks/quota-limit", "(cores)", "needs 128", "95 of 100"]),
        (flat(100), &[]),
        (flat(250), &["Warning", "aks/subnet-free", "250 of 251"]),
        (json!({"kubernetes_version": "1.32"}), &[]),
        (json!({"kubernetes_version": "1.32.8"}), &["Error", "aks/version-not-offered", "1.32.7, 1.32.6"]),
        (json!({"kubernetes_version": "1.27"}), &["Error", "1.33, 1.32, 1.31, and in long-term support 1.30"]),
        (json!({"kubernetes_version": "1.30"}), &["Error", "aks/version-support-plan"]),
        (json!({"kubernetes_version": "1.30", "sku_tier": "Premium", "support_plan": "AKSLongTermSupport"}), &[]),
    ];
    for (overrides, expected) in cases {
        // The quotas were recorded elsewhere, in a subscription that has none for most families.
        let mut said = said(Value::Null, overrides.clone()).await;
        said.retain(|it| !it.contains("Family in eastus2") || it.contains("(cores)"));
        assert_says(&said, expected);
    }
}

#[tokio::test]
async fn an_upgrade_is_checked_against_the_real_profile() {
    let planned =
        CLUSTER.plan(&Stored::default(), &config(&json!({"kubernetes_version": "1.28.9"})), Default::default());
    let mut state = CLUSTER.settle(&CLUSTER.request(&planned.planned), &planned.planned);
    state.set("id", Value::from(&running_cluster()["id"]));
    for (version, expected) in [
        ("1.29", &[][..]),
        ("1.29.2", &[]),
        ("1.29.3", &["Error", "aks/version-upgrade", "From 1.28.9 it can go to 1.29.4, 1.29.2"]),
    ] {
        assert_says(&said(state.clone(), json!({"kubernetes_version": version})).await, expected);
    }
}

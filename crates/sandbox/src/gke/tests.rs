//! GKE behaviour that the recordings do not cover: GKE's own taints, conflicts, failures and etags.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use http::Request;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::{ACCESS_TOKEN, PROJECT};
use crate::fields::Fields;
use crate::{Effect, Fault, Options, Sandbox};

const LOCATION: &str = "projects/poolwright-sandbox/locations/europe-west4";

struct Gke(Sandbox);

impl Gke {
    /// A regional cluster `c` with its default pool.
    async fn start() -> Self {
        let gke = Self(Sandbox::start(Options::default()).await.unwrap());
        gke.ok("POST", "clusters", json!({"cluster": {"name": "c", "initialNodeCount": 1}})).await;
        gke
    }

    async fn send_as(&self, token: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = Request::builder().method(method).uri(path).header("authorization", format!("Bearer {token}"));
        let reply = self.0.router().oneshot(request.body(Body::from(body.to_string())).unwrap()).await.unwrap();
        let status = reply.status().as_u16();
        (status, serde_json::from_slice(&to_bytes(reply.into_body(), usize::MAX).await.unwrap()).unwrap())
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.send_as(ACCESS_TOKEN, method, &format!("/container/v1/{LOCATION}/{path}"), body).await
    }

    async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(method, path, body).await;
        assert_eq!(status, 200, "{reply}");
        reply
    }

    /// Sends a request that must be refused, and returns the refusal as `400 STATUS: message`.
    async fn refused(&self, method: &str, path: &str, body: Value) -> String {
        let (status, reply) = self.send(method, path, body).await;
        format!("{status} {}: {}", reply.text("error.status"), reply.text("error.message"))
    }

    async fn add_pool(&self, name: &str, config: Value) -> Value {
        let pool = json!({"name": name, "initialNodeCount": 1, "config": config});
        self.ok("POST", "clusters/c/nodePools", json!({"nodePool": pool})).await
    }

    fn get(&self, path: &str) -> Value {
        self.0.get(&format!("{LOCATION}/clusters/c{path}")).unwrap_or_default()
    }

    fn taint_keys(&self, pool: &str) -> Vec<String> {
        let pool = self.get(&format!("/nodePools/{pool}"));
        pool.items("config.taints").iter().map(|taint| taint.text("key").to_owned()).collect()
    }
}

#[tokio::test]
async fn its_own_taints_survive_a_taints_update_and_cannot_be_repeated() {
    let gke = Gke::start().await;
    let cases = [
        (
            "nvidia.com/gpu",
            json!({"machineType": "g2-standard-4", "accelerators": [{"acceleratorType": "nvidia-l4",
                "acceleratorCount": 1}]}),
        ),
        ("sandbox.gke.io/runtime", json!({"sandboxConfig": {"type": "GVISOR"}})),
        ("kubernetes.io/arch", json!({"machineType": "t2a-standard-1"})),
        ("node.kubernetes.io/os", json!({"imageType": "windows_ltsc_containerd"})),
    ];
    for (key, mut config) in cases {
        config.put("taints", json!([{"key": "mine", "effect": "NO_EXECUTE"}]));
        gke.add_pool("p", config).await;
        assert_eq!(gke.taint_keys("p"), ["mine", key]);
        gke.ok("PUT", "clusters/c/nodePools/p", json!({"taints": {}})).await;
        assert_eq!(gke.taint_keys("p"), [key]);
        let repeated = json!({"taints": {"taints": [{"key": key, "effect": "NO_SCHEDULE"}]}});
        assert!(gke.refused("PUT", "clusters/c/nodePools/p", repeated).await.contains("more than one taint"));
        gke.ok("DELETE", "clusters/c/nodePools/p", Value::Null).await;
    }
}

#[tokio::test]
async fn a_cluster_shows_the_node_config_of_whichever_pool_remains() {
    let gke = Gke::start().await;
    gke.ok("DELETE", "clusters/c/nodePools/default-pool", Value::Null).await;
    assert!(!gke.get("").has("nodeConfig"));
    let gpus = json!([{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}]);
    gke.add_pool("gpu", json!({"machineType": "g2-standard-4", "accelerators": gpus})).await;
    assert_eq!(gke.get("").items("nodeConfig.accelerators").len(), 1);
    assert!(gke.taint_keys("gpu").is_empty(), "a cluster's only pool gets no GPU taint");
}

#[tokio::test(start_paused = true)]
async fn five_pools_change_at_once_and_the_cluster_waits_for_all() {
    let gke = Gke::start().await;
    gke.0.set_operation_time(Duration::from_secs(30));
    let first = gke.add_pool("p0", json!({})).await;
    for name in ["p1", "p2", "p3", "p4"] {
        gke.add_pool(name, json!({})).await;
    }
    assert!(gke.refused("POST", "clusters/c/nodePools", json!({"nodePool": {"name": "p5"}})).await.starts_with("429"));
    let busy = format!("400 FAILED_PRECONDITION: Cluster is running incompatible operation {}.", first.text("name"));
    assert_eq!(gke.refused("PUT", "clusters/c/nodePools/p0", json!({"tags": {}})).await, busy);
    assert_eq!(gke.refused("POST", "clusters/c:setLegacyAbac", json!({})).await, busy);
    assert_eq!(gke.get("/nodePools/p0").text("status"), "PROVISIONING");

    tokio::time::advance(Duration::from_secs(30)).await;
    assert_eq!(gke.get("/nodePools/p0").text("status"), "RUNNING");
    gke.ok("POST", "clusters/c:setLegacyAbac", json!({})).await;
}

#[tokio::test]
async fn a_failed_create_leaves_the_pool_and_a_failed_update_changes_nothing() {
    let gke = Gke::start().await;
    gke.0.inject(Fault::new(Effect::FailOperation).times(2));
    let operation = gke.add_pool("p", json!({})).await;
    let ended = gke.ok("GET", &format!("operations/{}", operation.text("name")), Value::Null).await;
    assert_eq!((ended.text("status"), ended.number("error.code")), ("DONE", 13));
    assert_eq!(gke.get("/nodePools/p").text("status"), "ERROR");

    let before = gke.get("/nodePools/default-pool");
    gke.ok("PUT", "clusters/c/nodePools/default-pool", json!({"machineType": "n2-standard-4"})).await;
    assert_eq!(gke.get("/nodePools/default-pool"), before);
}

#[tokio::test]
async fn stale_guards_are_refused_and_a_pool_change_keeps_the_cluster_etag() {
    let gke = Gke::start().await;
    let (cluster, pool) = (gke.get(""), gke.get("/nodePools/default-pool"));
    let pool_update = json!({"etag": pool["etag"], "tags": {"tags": ["a"]}});
    let cluster_update = json!({"update": {"etag": cluster["etag"], "desiredShieldedNodes": {}}});
    for (path, update) in [("clusters/c/nodePools/default-pool", pool_update), ("clusters/c", cluster_update)] {
        gke.ok("PUT", path, update.clone()).await;
        assert!(gke.refused("PUT", path, update).await.starts_with("409 ABORTED"));
    }
    let labels = json!({"labelFingerprint": cluster["labelFingerprint"], "resourceLabels": {"a": "b"}});
    gke.ok("POST", "clusters/c:setResourceLabels", labels.clone()).await;
    assert!(gke.refused("POST", "clusters/c:setResourceLabels", labels).await.contains("fingerprint"));
}

#[tokio::test]
async fn an_update_needs_one_field_that_the_api_has() {
    let gke = Gke::start().await;
    let pool = "clusters/c/nodePools/default-pool";
    let cases = [
        (pool, json!({"name": "default-pool", "accelerators": []}), "At least one of"),
        (pool, json!({"spot": true}), "Unknown name \"spot\""),
        (pool, json!({"taints": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}), "'taints.taints[0].effect'"),
        (pool, json!("not an object"), "Invalid value"),
        ("clusters/c", json!({"update": {"desiredLocations": []}}), "Must specify a field"),
        ("clusters/c", json!({"update": {"desiredFleet": {}, "desiredShieldedNodes": {}}}), "Only one field"),
    ];
    for (path, body, words) in cases {
        let refusal = gke.refused("PUT", path, body).await;
        assert!(refusal.starts_with("400 INVALID_ARGUMENT") && refusal.contains(words), "{refusal}");
    }
}

#[tokio::test]
async fn every_field_of_both_updates_is_modelled() {
    let gke = Gke::start().await;
    for message in ["ClusterUpdate", "UpdateNodePoolRequest"] {
        let words = include_str!("messages.txt").split_whitespace().skip_while(|word| *word != message).skip(1);
        let fields: Vec<_> = words.map_while(|word| word.trim_start_matches('?').split_once(':')).collect();
        assert!(fields.len() > 30);
        for (name, kind) in fields {
            let value = match kind {
                "bool" => json!(true),
                "string" | "int64" => json!("20"),
                "duration" => json!("60s"),
                "[string]" => json!(["europe-west4-a"]),
                _ if kind.starts_with('[') => json!([{}]),
                _ if kind.starts_with('(') => json!(kind.trim_end_matches(')').rsplit('|').next()),
                _ => json!({}),
            };
            let (status, reply) = match message {
                "ClusterUpdate" => gke.send("PUT", "clusters/c", json!({"update": {name: value}})).await,
                _ => gke.send("PUT", "clusters/c/nodePools/default-pool", json!({name: value})).await,
            };
            assert!(status < 500, "{name}: {reply}");
        }
    }
}

#[tokio::test]
async fn only_set_size_rewrites_the_initial_count() {
    let gke = Gke::start().await;
    let group = "/nodePools/default-pool/instanceGroupManagers/europe-west4-b";
    gke.0.edit(&format!("{LOCATION}/clusters/c{group}"), |group| group.put("targetSize", 7)).unwrap();
    gke.ok("PUT", "clusters/c/nodePools/default-pool", json!({"labels": {"labels": {"a": "b"}}})).await;
    let counts =
        || (gke.get(group).number("targetSize"), gke.get("/nodePools/default-pool").number("initialNodeCount"));
    assert_eq!(counts(), (7, 1));
    gke.ok("POST", "clusters/c/nodePools/default-pool:setSize", json!({"nodeCount": 2})).await;
    assert_eq!(counts(), (2, 2));
}

#[tokio::test]
async fn nothing_of_another_project_reads_as_deleted() {
    let gke = Gke::start().await;
    for path in [
        "/container/v1/projects/real/locations/europe-west4/clusters/c",
        "/compute/v1/projects/real/zones/europe-west4-a/instanceGroupManagers/g",
        "/iam/v1/projects/real/serviceAccounts/robot@real.iam.gserviceaccount.com",
        "/iam/v1/projects/-/serviceAccounts/robot@real.iam.gserviceaccount.com",
        "/crm/v1/projects/real",
        "/billing/v1/projects/real/billingInfo",
    ] {
        assert_eq!(gke.send_as(ACCESS_TOKEN, "GET", path, Value::Null).await.0, 403, "{path}");
    }
    assert_eq!(gke.send_as("wrong", "GET", &format!("/crm/v1/projects/{PROJECT}"), Value::Null).await.0, 401);
}

#[tokio::test]
async fn a_new_pool_may_spell_out_the_gpu_taint() {
    let gke = Gke::start().await;
    let taint = json!({"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"});
    let accelerator = json!({"acceleratorType": "nvidia-l4", "acceleratorCount": 1});
    gke.add_pool("p", json!({"machineType": "g2-standard-4", "accelerators": [accelerator], "taints": [taint]})).await;
    assert_eq!(gke.taint_keys("p"), ["nvidia.com/gpu"]);
}

#[tokio::test]
async fn a_policy_is_guarded_by_its_etag_and_a_network_by_its_name() {
    let gke = Gke::start().await;
    let post = async |path: &str, body: Value| gke.send_as(ACCESS_TOKEN, "POST", path, body).await;
    let project = format!("/crm/v1/projects/{PROJECT}");
    let (_, mut policy) = post(&format!("{project}:getIamPolicy"), json!({})).await;
    policy.put("bindings", json!([{"role": "roles/viewer", "members": ["user:a@example.com"]}]));
    let networks = format!("/compute/v1/projects/{PROJECT}/global/networks");
    for expected in [200, 409] {
        assert_eq!(post(&format!("{project}:setIamPolicy"), json!({"policy": policy})).await.0, expected);
        assert_eq!(post(&networks, json!({"name": "main"})).await.0, expected);
    }
    assert_eq!(post("/crm/v1/projects/another:getIamPolicy", json!({})).await.0, 403);
    assert_eq!(post(&format!("{project}:undelete"), json!({})).await.0, 501);
}

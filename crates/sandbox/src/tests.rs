//! The sandbox over its sockets: sign-in, faults, the fence and the store.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use crate::aks::{CLIENT_ID, TENANT};
use crate::fields::Fields;
use crate::{CLIENT_SECRET, Effect, Fault, Options, Reply, SUBSCRIPTION, Sandbox};

pub(crate) fn group() -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/shop")
}

pub(crate) fn cluster() -> String {
    format!("{}/providers/Microsoft.ContainerService/managedClusters/main", group())
}

pub(crate) fn pool(name: &str) -> String {
    format!("{}/agentPools/{name}", cluster())
}

/// A sandbox that holds [`cluster`], and a client that has signed in to it.
pub(crate) struct Fixture {
    pub sandbox: Sandbox,
    client: reqwest::Client,
    token: String,
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        Self::with(Options::default()).await
    }

    pub(crate) async fn with(options: Options) -> Self {
        let sandbox = Sandbox::start(options).await.unwrap();
        sandbox.call(Method::PUT, &group(), json!({"location": "West Europe"}));
        let body = json!({
            "location": "West Europe", "identity": {"type": "SystemAssigned"},
            "properties": {"dnsPrefix": "main", "agentPoolProfiles": [{"name": "system"}]},
        });
        assert_eq!(sandbox.call(Method::PUT, &cluster(), body).status, 201);
        let ca = reqwest::Certificate::from_pem(sandbox.ca_pem().as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
        let mut fixture = Self { sandbox, client, token: String::new() };
        fixture.sign_in(CLIENT_SECRET).await;
        fixture.sandbox.take_requests();
        fixture
    }

    async fn sign_in(&mut self, secret: &str) -> Value {
        let form = [("grant_type", "client_credentials"), ("client_id", CLIENT_ID), ("client_secret", secret)];
        let request = self.client.post(format!("{}/{TENANT}/oauth2/v2.0/token", self.sandbox.url())).form(&form);
        let grant: Value = request.send().await.unwrap().json().await.unwrap();
        self.token = grant.text("access_token").to_owned();
        grant
    }

    /// `target` is a path, or a URL that the sandbox gave.
    pub(crate) fn request(&self, method: Method, target: &str) -> reqwest::RequestBuilder {
        let url = match target.starts_with('/') {
            true => format!("{}{target}?api-version=2025-10-01", self.sandbox.url()),
            false => target.to_owned(),
        };
        self.client.request(method, url).bearer_auth(&self.token)
    }

    pub(crate) async fn get(&self, target: &str) -> Reply {
        send(self.request(Method::GET, target)).await
    }

    pub(crate) async fn put(&self, target: &str, properties: Value) -> Reply {
        send(self.request(Method::PUT, target).json(&json!({"properties": properties}))).await
    }

    pub(crate) async fn delete(&self, target: &str) -> Reply {
        send(self.request(Method::DELETE, target)).await
    }

    pub(crate) async fn poll(&self, started: &Reply) -> Value {
        self.get(&started.headers["azure-asyncoperation"]).await.body
    }

    pub(crate) fn properties(&self, id: &str) -> Value {
        self.sandbox.get(id).unwrap()["properties"].take()
    }
}

pub(crate) async fn send(request: reqwest::RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let mut reply = Reply::new(response.status().as_u16(), Value::Null);
    for name in ["azure-asyncoperation", "location", "retry-after"] {
        reply.headers.extend(response.headers().get(name).map(|value| (name, value.to_str().unwrap().to_owned())));
    }
    let text = response.text().await.unwrap();
    Reply { body: serde_json::from_str(&text).unwrap_or(text.into()), ..reply }
}

#[tokio::test]
async fn a_wrong_secret_gets_no_token_and_no_token_gets_nothing() {
    let mut fixture = Fixture::new().await;
    assert_eq!(fixture.sign_in("wrong").await["error"], "invalid_client");
    assert_eq!(fixture.get(&cluster()).await.status, 401);
}

#[tokio::test]
async fn another_subscription_is_forbidden_rather_than_absent() {
    let fixture = Fixture::new().await;
    let foreign = cluster().replace(SUBSCRIPTION, TENANT);
    assert_eq!((fixture.get(&foreign).await.status, fixture.delete(&foreign).await.status), (403, 403));
}

#[tokio::test]
async fn a_fault_hits_only_the_requests_it_names() {
    let fixture = Fixture::new().await;
    let effect = Effect::Status { status: 429, retry_after: Some(7) };
    fixture.sandbox.inject(Fault::new(effect).on("GET", "agentpools").skip(1).times(2));
    let mut answers = Vec::new();
    for path in [pool("system"), cluster(), pool("system"), pool("system"), pool("system")] {
        let reply = fixture.get(&path).await;
        answers.push(format!("{} {:?}", reply.status, reply.headers.get("retry-after")));
    }
    assert_eq!(answers, ["200 None", "200 None", "429 Some(\"7\")", "429 Some(\"7\")", "200 None"]);
    assert!(fixture.sandbox.clear_faults().is_empty());
}

#[tokio::test]
async fn only_a_lost_reply_leaves_the_write_done() {
    let fixture = Fixture::new().await;
    let cases = [
        ("a", Effect::Drop, None, false),
        ("b", Effect::LostReply { status: None }, None, true),
        ("c", Effect::LostReply { status: Some(500) }, Some(500), true),
        ("d", Effect::NotJson { status: 502 }, Some(502), false),
        ("e", Effect::Busy, Some(409), false),
        ("f", Effect::Quota, Some(400), false),
    ];
    for (name, effect, status, done) in cases {
        fixture.sandbox.inject(Fault::new(effect));
        let response = fixture.request(Method::PUT, &pool(name)).json(&json!({})).send().await;
        assert_eq!(response.ok().map(|response| response.status().as_u16()), status, "{name}");
        assert_eq!(fixture.sandbox.get(&pool(name)).is_some(), done, "{name}");
        let log = fixture.sandbox.take_requests();
        assert_eq!((log.len(), log[0].write, log[0].status), (1, true, status), "{name}");
    }
}

#[tokio::test]
async fn a_delayed_request_is_overtaken_and_arrives_although_its_client_has_gone() {
    let fixture = Fixture::new().await;
    fixture.sandbox.inject(Fault::new(Effect::Delay { seconds: 3600.0 }).on("PUT", "agentPools/held"));
    let held = fixture.request(Method::PUT, &pool("held")).json(&json!({})).timeout(Duration::from_secs(1));
    let other = pool("other");
    let (held, other) = tokio::join!(held.send(), fixture.put(&other, json!({})));
    assert!(held.unwrap_err().is_timeout() && other.is_success());
    assert!(fixture.sandbox.clear_faults().is_empty() && fixture.sandbox.get(&pool("held")).is_none());

    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert!(fixture.sandbox.get(&pool("held")).is_some());
    assert!(serde_json::from_value::<Effect>(json!({"delay": {"seconds": -1}})).is_err());
}

#[tokio::test]
async fn an_expired_token_stays_refused_and_a_new_one_works() {
    let mut fixture = Fixture::new().await;
    fixture.sandbox.inject(Fault::new(Effect::ExpiredToken));
    for _ in 0..2 {
        assert_eq!(fixture.get(&cluster()).await.body["error"]["code"], "ExpiredAuthenticationToken");
    }
    fixture.sign_in(CLIENT_SECRET).await;
    assert_eq!(fixture.get(&cluster()).await.status, 200);
}

#[tokio::test]
async fn a_hook_counts_accepted_writes_and_runs_before_the_reply() {
    let fixture = Fixture::new().await;
    let (sender, ran) = mpsc::channel();
    fixture.sandbox.after_write(2, move || sender.send(()).unwrap());
    fixture.put(&pool("a"), json!({})).await;
    fixture.put(&pool("REFUSED"), json!({})).await;
    send(fixture.request(Method::POST, &format!("{}/listClusterUserCredential", cluster()))).await;
    assert!(ran.try_recv().is_err());
    fixture.put(&pool("b"), json!({})).await;
    assert!(ran.try_recv().is_ok());
}

#[tokio::test]
async fn the_fence_refuses_and_records_without_the_query() {
    let Fixture { sandbox, .. } = Fixture::new().await;
    let (_, proxy) = sandbox.environment().into_iter().find(|(name, _)| name == "HTTPS_PROXY").unwrap();
    let client = reqwest::Client::builder().proxy(reqwest::Proxy::all(proxy).unwrap()).build().unwrap();
    assert!(client.get(sandbox.url()).send().await.is_err());
    let plain = sandbox.url().replace("https", "http");
    assert_eq!(client.get(format!("{plain}/token?secret=1")).send().await.unwrap().status(), 403);
    let host = plain.trim_start_matches("http://");
    assert_eq!(sandbox.fence().refused(), [format!("CONNECT {host} ()"), format!("GET {host}/token ()")]);
    assert!(sandbox.requests().is_empty());
}

fn in_dir(dir: &Path) -> Options {
    Options { dir: Some(dir.to_owned()), ..Options::default() }
}

async fn refusal_to_start(dir: &Path) -> String {
    format!("{:#}", Sandbox::start(in_dir(dir)).await.err().unwrap())
}

#[tokio::test]
async fn objects_last_and_a_running_operation_ends_between_runs() {
    let dir = tempfile::tempdir().unwrap();
    let fixture = Fixture::with(in_dir(dir.path())).await;
    fixture.sandbox.set_operation_time(Duration::from_secs(3600));
    fixture.put(&pool("work"), json!({"count": 4})).await;
    assert!(refusal_to_start(dir.path()).await.contains("another sandbox is using"));
    let ca = fixture.sandbox.ca_pem().to_owned();
    drop(fixture);

    let sandbox = Sandbox::start(in_dir(dir.path())).await.unwrap();
    let work = sandbox.get(&pool("work")).unwrap();
    assert_eq!((work.number("properties.count"), work.text("properties.provisioningState")), (4, "Succeeded"));
    assert_eq!(sandbox.ca_pem(), ca);
}

#[tokio::test]
async fn a_directory_of_format_1_can_be_read_and_used() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("objects.json"), include_str!("../tests/fixtures/objects-format-1.json")).unwrap();
    let sandbox = Sandbox::start(in_dir(dir.path())).await.unwrap();
    assert_eq!(sandbox.get(&pool("work")).unwrap().texts("properties.nodeTaints"), ["gpu=yes:NoSchedule"]);
    let gke = format!("projects/{}/locations/europe-west4-a/clusters/main", crate::PROJECT);
    assert_eq!(sandbox.get(&gke).unwrap()["status"], "RUNNING");
    for path in [cluster(), format!("/container/v1/{gke}")] {
        assert!(sandbox.call(Method::DELETE, &path, Value::Null).is_success());
    }
    assert!(sandbox.clusters().is_empty());
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_refused_and_left_as_it_is() {
    for (content, complaint) in [
        (r#"{"format_version": 1, "azure": {"clu"#, "is damaged"),
        (r#"{"format_version": 1, "azure": []1}"#, "is damaged"),
        ("", "is damaged"),
        (r#"{"format_version": 2}"#, "has format 2"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("objects.json");
        std::fs::write(&file, content).unwrap();
        let refusal = refusal_to_start(dir.path()).await;
        assert!(refusal.contains(complaint) && refusal.contains("objects.json"), "{refusal}");
        assert_eq!(std::fs::read_to_string(file).unwrap(), content);
    }
}

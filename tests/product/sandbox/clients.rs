//! A cluster's clients: their Kubernetes user, limited rights, API outages, and concurrent applies.

use std::fs;
use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{CLIENT_USER, Effect, Fault, Method};
use poolwright_testkit::{Engine, Kubernetes, Setup, Trial, Workspace, each_engine, kit, test};
use serde_json::{Value, json};

use crate::fixtures::{Kube, aks, eventually, put_aks_pool, took_at_least};

pub(super) fn tests() -> impl IntoIterator<Item = Trial> {
    let tests = [
        test("sandbox::clients_are_a_user_of_their_own", clients_are_a_user_of_their_own),
        test("sandbox::the_api_goes_away", the_api_goes_away),
    ];
    tests
        .into_iter()
        .chain(each_engine("sandbox::a_copy_applies_beside_the_original", a_copy_applies_beside_the_original))
}

fn user_of(kubernetes: &Kubernetes) -> Result<Value> {
    let mut review = kubernetes.call(Method::POST, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({}))?;
    Ok(review["status"]["userInfo"]["username"].take())
}

/// Runs kubectl with the kubeconfig that AKS handed out. Its certificate, and not its token, names the user.
fn user_of_kubeconfig(workspace: &Workspace) -> Result<String> {
    let raw = workspace.state()?["azurerm_kubernetes_cluster.main"]["kube_config_raw"].clone();
    let kubeconfig = workspace.dir().join("from-aks");
    fs::write(&kubeconfig, raw.as_str().context("no kubeconfig")?)?;
    let mut kubectl = workspace.command(&kit().program("kubectl"));
    kubectl.arg("--kubeconfig").arg(kubeconfig).args(["auth", "whoami", "-o=jsonpath={.status.userInfo.username}"]);
    let output = kubectl.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

const AKS_CLUSTER: &str = r#"
    resource "azurerm_kubernetes_cluster" "main" {
      name                = "main"
      location            = "westeurope"
      resource_group_name = "shop"
      dns_prefix          = "main"
      identity { type = "SystemAssigned" }
      default_node_pool {
        name       = "system"
        vm_size    = "Standard_D4ds_v5"
        node_count = 1
      }
    }"#;

fn clients_are_a_user_of_their_own() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let setup =
        Setup { control_planes: true, without_controllers: true, dir: Some(dir.path().into()), ..Setup::default() };
    let earlier = Workspace::with(Engine::Tofu, &setup)?;
    earlier.add_resource_group("shop")?;
    earlier.write("main.tf", AKS_CLUSTER)?;
    earlier.apply()?.ok()?;
    ensure!(user_of_kubeconfig(&earlier)? == CLIENT_USER);

    // Release 0.1.0 left neither a binding nor a certificate for the client.
    let binding = format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{CLIENT_USER}");
    earlier.kubernetes()?.call(Method::DELETE, &binding, &Value::Null)?;
    let state = fs::read(earlier.dir().join("terraform.tfstate"))?;
    drop(earlier);
    let mut keys: Value = serde_json::from_slice(&fs::read(dir.path().join("keys.json"))?)?;
    keys.as_object_mut().and_then(|keys| keys.remove("client")).context("no client was stored")?;
    fs::write(dir.path().join("keys.json"), keys.to_string())?;

    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    workspace.write("main.tf", AKS_CLUSTER)?;
    workspace.write("terraform.tfstate", state)?;
    workspace.apply()?.ok()?;
    ensure!(user_of_kubeconfig(&workspace)? == CLIENT_USER);
    let (admin, client) = (workspace.kubernetes()?, Kubernetes::new(workspace.client_access()?)?);
    ensure!(user_of(&client)? == CLIENT_USER && user_of(&admin)? == "admin");
    client.get("/api/v1/secrets")?;

    let may_list = |resource: &str| client.get(&format!("/api/v1/{resource}")).is_ok();
    for (allowed, forbidden) in [("pods", "nodes"), ("nodes", "pods")] {
        admin.limit_client_to(json!([{"apiGroups": [""], "resources": [allowed], "verbs": ["list"]}]))?;
        ensure!(may_list(allowed) && !may_list(forbidden), "the client should list {allowed} and no {forbidden}");
    }
    ensure!(admin.limit_client_to(json!({"verbs": ["list"]})).is_err());
    put_aks_pool(&workspace, "work", json!({"count": 2}))?;
    ensure!(Kube(admin).nodes("agentpool=work")?.len() == 2, "the limit reached the sandbox's own machinery");
    Ok(())
}

fn the_api_goes_away() -> Result<()> {
    let (workspace, kube) = aks(Setup::default())?;
    let access = workspace.client_access()?;
    let client = Kubernetes::new(access.clone())?;
    let is_refused = || TcpStream::connect(access.address).is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused);
    let mut open = TcpStream::connect(access.address)?;
    client.get("/api/v1/nodes")?;

    workspace.sandbox.start_api_outage(Duration::from_secs(3600));
    ensure!(client.get("/api/v1/nodes").is_err(), "a request got through");
    open.set_read_timeout(Some(Duration::from_secs(20)))?;
    let read = open.read(&mut [0]);
    ensure!(read.as_ref().map_or_else(|it| it.kind() == ErrorKind::ConnectionReset, |it| *it == 0), "{read:?}");
    eventually("connections are refused", || Ok(is_refused()))?;

    put_aks_pool(&workspace, "work", json!({"count": 1}))?;
    kube.deploy("web", 2, json!({"nodeSelector": {"agentpool": "work"}}))?;
    kube.await_replicas("web", 2)?;
    ensure!(is_refused());

    let started = Instant::now();
    workspace.sandbox.controls().start_api_outage(Duration::from_secs(1));
    eventually("the API is back", || Ok(client.get("/api/v1/nodes").is_ok()))?;
    took_at_least(started, 1.0)
}

fn a_copy_applies_beside_the_original(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.write("main.tf", r#"resource "google_service_account" "nodes" { account_id = "cluster-nodes" }"#)?;
    workspace.set_env("TF_LOG_PROVIDER", "TRACE");
    workspace.sandbox.inject(Fault::new(Effect::Delay { seconds: 3600.0 }).on("POST", "serviceAccounts").times(2));
    let mut both = [workspace.start_apply_in_copy()?, workspace.start_apply()?];
    both.iter_mut().try_for_each(|running| running.wait_for_log("ApplyResourceChange"))?;
    for running in both {
        running.signaller().kill();
        ensure!(running.wait()?.code.is_none(), "an apply ended although its request was held");
    }

    workspace.sandbox.clear_faults();
    let mut copy = workspace.start_apply_in_copy()?;
    ensure!(copy.wait_for_log("words that no log has").is_err());
    ensure!(copy.wait()?.ok()?.writes().count() == 1);
    ensure!(workspace.state()?.is_empty(), "the copy wrote to the original's state");
    Ok(())
}

//! `poolwright sandbox`, and the sandbox's real control planes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Access, KubeApi, Method, Options, PROJECT, Programs, SUBSCRIPTION, Sandbox};
use poolwright_testkit::{Trial, kit, test};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub fn tests() -> [Trial; 5] {
    [
        test("sandbox::passes_on_the_exit_code", passes_on_the_exit_code),
        test("sandbox::hides_real_credentials", hides_real_credentials),
        test("sandbox::leaves_no_process_behind", leaves_no_process_behind),
        test("sandbox::aks_nodes_follow_their_pool", || kit().runtime.block_on(aks_nodes_follow_their_pool())),
        test("sandbox::gke_nodes_follow_their_pool", || kit().runtime.block_on(gke_nodes_follow_their_pool())),
    ]
}

fn sandbox(options: &[&str], command: &[&str]) -> Command {
    let mut sandbox = Command::new(&kit().binary);
    sandbox.arg("sandbox").args(options).arg("--").args(command);
    sandbox
}

fn passes_on_the_exit_code() -> Result<()> {
    let cases: [(&[&str], _); 4] =
        [(&["true"], 0), (&["sh", "-c", "exit 7"], 7), (&["sh", "-c", "kill $$"], 143), (&["./no such program"], 127)];
    for (command, code) in cases {
        let status = sandbox(&[], command).output()?.status;
        ensure!(status.code() == Some(code), "{command:?} gave {status}");
    }
    Ok(())
}

fn hides_real_credentials() -> Result<()> {
    let names = ["ARM_CLIENT_SECRET", "ARM_OIDC_TOKEN", "GOOGLE_CREDENTIALS", "KUBE_CONFIG_PATH", "https_proxy"];
    let output = sandbox(&[], &["env"]).env_clear().envs(names.map(|name| (name, "real"))).env("KEPT", "1").output()?;
    let variables = String::from_utf8(output.stdout)?;
    ensure!(variables.contains("KEPT=1") && !variables.contains("=real"), "{variables}");
    ensure!(variables.contains(SUBSCRIPTION) && variables.contains("HTTPS_PROXY=http://127.0.0.1:"), "{variables}");
    Ok(())
}

fn leaves_no_process_behind() -> Result<()> {
    let dir = tempfile::tempdir()?;
    kit().runtime.block_on(async {
        create_aks_cluster(&Sandbox::start(Options { dir: Some(dir.path().into()), ..Options::default() }).await?)
    })?;
    let programs = tempfile::tempdir()?;
    for name in ["etcd", "kube-apiserver"] {
        std::os::unix::fs::symlink(kit().program(name), programs.path().join(name))?;
    }
    let running = || -> Result<usize> {
        let listed = String::from_utf8(Command::new("ps").args(["-A", "-ww", "-o", "args="]).output()?.stdout)?;
        Ok(listed.lines().filter(|line| line.contains(&*programs.path().to_string_lossy())).count())
    };

    for signal in [Signal::TERM, Signal::KILL] {
        let mut command = sandbox(&["--dir", &dir.path().to_string_lossy()], &["/bin/sh", "-c", "echo up; read _"]);
        let mut child = command.env("PATH", programs.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let keeps_command_waiting = child.stdin.take();
        BufReader::new(child.stdout.take().context("no output")?).read_line(&mut String::new())?;
        ensure!(running()? >= 2, "no control plane was started");
        kill_process(Pid::from_child(&child), signal)?;
        let status = child.wait()?;
        ensure!(signal == Signal::KILL || status.code() == Some(143), "the command was not told to stop: {status}");
        drop(keeps_command_waiting);
        kit().runtime.block_on(eventually("the control plane ends", async || Ok(running()? == 0)))?;
    }
    Ok(())
}

async fn eventually(what: &str, holds: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds().await? {
        ensure!(Instant::now() < deadline, "it never came true that {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

fn call(sandbox: &Sandbox, method: Method, path: &str, body: Value) -> Result<Value> {
    let reply = sandbox.call(method, path, body);
    ensure!(reply.is_success(), "{path}: {}", reply.body);
    Ok(reply.body)
}

fn create_aks_cluster(sandbox: &Sandbox) -> Result<String> {
    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/shop");
    call(sandbox, Method::PUT, &group, json!({"location": "westeurope"}))?;
    let id = format!("{group}/providers/Microsoft.ContainerService/managedClusters/main");
    let cluster = json!({
        "location": "westeurope", "identity": {"type": "SystemAssigned"},
        "properties": {"dnsPrefix": "main", "agentPoolProfiles": [{"name": "system"}]},
    });
    call(sandbox, Method::PUT, &id, cluster).map(|_| id)
}

async fn start(dir: Option<&Path>) -> Result<Sandbox> {
    let programs = Some(Programs::find_in(&kit().tools.join("bin"))?);
    Sandbox::start(Options { dir: dir.map(Path::to_owned), programs, ..Options::default() }).await
}

async fn nodes(api: &KubeApi, selector: &str) -> Result<Vec<Value>> {
    Ok(serde_json::from_value(api.get(&format!("/api/v1/nodes?labelSelector={selector}")).await?["items"].take())?)
}

/// Runs a pod, on a Node with the label, that its budget forbids evicting.
async fn run_guarded_pod(api: &KubeApi, label: &str, value: &str) -> Result<()> {
    let selector = json!({"matchLabels": {"app": "web"}});
    let deployment = json!({"metadata": {"name": "web"}, "spec": {"selector": selector, "template": {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"nodeSelector": {label: value}, "containers": [{"name": "web", "image": "web"}]},
    }}});
    api.call(Method::POST, "/apis/apps/v1/namespaces/default/deployments", deployment).await?;
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let budget = json!({"metadata": {"name": "web"}, "spec": {"minAvailable": 1, "selector": selector}});
    api.call(Method::POST, budgets, budget).await?;
    let healthy = async || Ok(api.get(&format!("{budgets}/web")).await?["status"]["currentHealthy"] == 1);
    eventually("the pod runs", healthy).await
}

async fn aks_nodes_follow_their_pool() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let sandbox = start(Some(dir.path())).await?;
    let cluster = create_aks_cluster(&sandbox)?;
    let pool = format!("{cluster}/agentPools/work");
    let put = async |properties: Value| {
        sandbox.settle().await?;
        call(&sandbox, Method::PUT, &pool, json!({"properties": properties}))?;
        sandbox.settle().await
    };
    put(json!({"count": 3, "availabilityZones": ["1", "2"], "nodeLabels": {"a": "1"}, "nodeTaints": ["a:NoSchedule"]}))
        .await?;
    let access = sandbox.access(&cluster).context("no access")?;
    let api = KubeApi::new(&access)?;
    ensure!(nodes(&api, "agentpool=work,a=1,topology.kubernetes.io/zone=westeurope-1").await?.len() == 2);

    let first = nodes(&api, "agentpool=work").await?.remove(0);
    let path = format!("/api/v1/nodes/{}", first["metadata"]["name"].as_str().unwrap_or_default());
    let by_hand = json!({"key": "mine", "effect": "PreferNoSchedule"});
    api.call(Method::PATCH, &path, json!({"spec": {"taints": [first["spec"]["taints"][0], by_hand]}})).await?;
    put(json!({"count": 1, "nodeLabels": {"b": "2"}, "nodeTaints": []})).await?;
    let left = nodes(&api, "agentpool=work").await?;
    ensure!(left.len() == 1 && nodes(&api, "b=2,!a").await?.len() == 1, "{left:?}");
    ensure!(left[0]["spec"]["taints"] == json!([by_hand]), "{left:?}");

    run_guarded_pod(&api, "agentpool", "work").await?;
    call(&sandbox, Method::DELETE, &pool, Value::Null)?;
    let state = || sandbox.get(&pool).map(|mut pool| pool["properties"]["provisioningState"].take());
    eventually("the budget fails the deletion", async || Ok(state() == Some("Failed".into()))).await?;
    sandbox.settle().await?;
    ensure!(api.get(&path).await?["spec"]["unschedulable"] == true);
    call(&sandbox, Method::DELETE, &format!("{pool}?ignore-pod-disruption-budget=true"), Value::Null)?;
    eventually("the pool goes", async || Ok(state().is_none())).await?;
    ensure!(nodes(&api, "agentpool").await?.len() == 1);

    drop(sandbox);
    let sandbox = start(Some(dir.path())).await?;
    let api = KubeApi::new(&sandbox.access(&cluster).context("no access")?)?;
    api.get("/apis/apps/v1/namespaces/default/deployments/web").await.context("objects last between runs").map(drop)
}

async fn gke_nodes_follow_their_pool() -> Result<()> {
    let sandbox = start(None).await?;
    let clusters = format!("projects/{PROJECT}/locations/europe-west4-a/clusters");
    let cluster = json!({"cluster": {"name": "main", "initialNodeCount": 2}});
    call(&sandbox, Method::POST, &format!("/container/v1/{clusters}"), cluster)?;
    sandbox.settle().await?;

    let id = format!("{clusters}/main");
    let endpoint = sandbox.get(&id).context("no cluster")?["endpoint"].take();
    let api = KubeApi::new(&Access {
        address: endpoint.as_str().unwrap_or_default().parse()?,
        token: poolwright_sandbox::ACCESS_TOKEN.to_owned(),
        ..sandbox.access(&id).context("no access")?
    })?;
    let label = "cloud.google.com/gke-nodepool";
    ensure!(nodes(&api, label).await?.len() == 2);

    run_guarded_pod(&api, label, "default-pool").await?;
    call(&sandbox, Method::DELETE, &format!("/container/v1/{id}/nodePools/default-pool"), Value::Null)?;
    sandbox.settle().await?;
    ensure!(nodes(&api, label).await?.is_empty(), "GKE deletes a pool whatever the budgets say");
    Ok(())
}

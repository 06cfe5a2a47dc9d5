//! Rotation on both clouds: killed at every write, and with real pods on a real control plane.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::Method;
use poolwright_testkit::sandbox::{Effect, Fault};
use poolwright_testkit::{
    Action, Context, Engine, Kubernetes, Result, Run, Setup, Trial, Workspace, bail, ensure, test,
};
use serde_json::{Value, json};

/// A cluster with the pool `web`, which rotates when `var.pods` changes.
#[derive(Clone, Copy)]
struct Cloud {
    name: &'static str,
    engine: Engine,
    config: &'static str,
    cluster: &'static str,
    pool: &'static str,
    /// The pool that the cluster itself declares.
    first_pool: &'static str,
    pool_label: &'static str,
    /// JSON pointers: to the pools in a cluster, then to fields of one of them.
    pools: &'static str,
    max_pods: &'static str,
    autoscaler: &'static str,
    marks: &'static str,
}

const AKS: Cloud = Cloud {
    name: "aks",
    engine: Engine::Tofu,
    config: include_str!("rotation/aks.tf"),
    cluster: "azurerm_kubernetes_cluster.main",
    pool: "azurerm_kubernetes_cluster_node_pool.web[0]",
    first_pool: "system",
    pool_label: "kubernetes.azure.com/agentpool",
    pools: "/properties/agentPoolProfiles",
    max_pods: "/maxPods",
    autoscaler: "/enableAutoScaling",
    marks: "/tags",
};

const GKE: Cloud = Cloud {
    name: "gke",
    engine: Engine::Terraform,
    config: include_str!("rotation/gke.tf"),
    cluster: "google_container_cluster.main",
    pool: "google_container_node_pool.web[0]",
    first_pool: "default-pool",
    pool_label: "cloud.google.com/gke-nodepool",
    pools: "/nodePools",
    max_pods: "/maxPodsConstraint/maxPodsPerNode",
    autoscaler: "/autoscaling/enabled",
    marks: "/config/resourceLabels",
};

pub fn tests() -> impl IntoIterator<Item = Trial> {
    type Case = fn(Cloud) -> Result<()>;
    let cases: [(&str, Case); 5] = [
        ("killed_after_each_write", killed_after_each_write),
        ("killed_and_then_reverted_or_destroyed", killed_and_then_reverted_or_destroyed),
        ("without_quota", without_quota),
        ("with_pods", with_pods),
        ("shows_no_secret", shows_no_secret),
    ];
    cases.into_iter().flat_map(|(name, case)| {
        [AKS, GKE].map(|cloud| test(&format!("rotation::{}::{name}", cloud.name), move || case(cloud)))
    })
}

struct Bench {
    cloud: Cloud,
    workspace: Workspace,
    cluster_id: String,
}

impl Bench {
    fn new(cloud: Cloud, control_planes: bool) -> Result<Self> {
        let workspace = Workspace::with(cloud.engine, &Setup { control_planes, ..Setup::default() })?;
        workspace.write("variables.tf", include_str!("rotation/variables.tf"))?;
        workspace.write("main.tf", cloud.config)?;
        workspace.apply()?.ok()?;
        Ok(Self { cloud, cluster_id: workspace.id(cloud.cluster)?, workspace })
    }

    /// The pools beside the cluster's own.
    fn pools(&self) -> Result<Vec<Value>> {
        let cluster = self.workspace.sandbox.get(&self.cluster_id).context("the cluster is gone")?;
        let pools = cluster.pointer(self.cloud.pools).and_then(Value::as_array).context("no pools")?;
        Ok(pools.iter().filter(|pool| pool["name"] != self.cloud.first_pool).cloned().collect())
    }

    fn apply(&self, vars: Value) -> Result<Run> {
        self.workspace.set_vars(&vars)?;
        self.workspace.apply()
    }

    /// Whether the apply got as far as that write.
    fn kill(&self, vars: Value, write: usize) -> Result<bool> {
        self.workspace.set_vars(&vars)?;
        let running = self.workspace.start_apply()?;
        running.kill_after_write(write);
        let run = running.wait()?;
        let was_killed = self.workspace.sandbox.clear_hooks() == 0;
        if !was_killed {
            run.ok()?;
        }
        Ok(was_killed)
    }

    fn expect_finished(&self, pods: u32) -> Result<()> {
        let pools = self.pools()?;
        let [pool] = &pools[..] else { bail!("expected only the pool web: {pools:#?}") };
        let field = |pointer| pool.pointer(pointer).map(Value::to_string).unwrap_or_default();
        ensure!(pool["name"] == "web" && field(self.cloud.max_pods).trim_matches('"') == pods.to_string(), "{pool:#}");
        ensure!(field(self.cloud.autoscaler) == "true" && !field(self.cloud.marks).contains("poolwright"), "{pool:#}");
        ensure!(self.workspace.state()?[self.cloud.pool]["node_count"] == 2, "the pool has lost its size");
        self.workspace.settles()
    }
}

fn expect_error(run: &Run, words: &[&str]) -> Result<()> {
    let says = |text: String| words.iter().all(|word| text.contains(word));
    ensure!(
        run.errors().any(|error| says(format!("{}\n{}", error.summary, error.detail))),
        "no {words:?} in\n{}",
        run.report()
    );
    Ok(())
}

fn killed_after_each_write(cloud: Cloud) -> Result<()> {
    let bench = Bench::new(cloud, false)?;
    let mut write = 1;
    while bench.kill(json!({"pods": 40 + write}), write as usize)? {
        ensure!(!bench.pools()?.is_empty(), "no capacity after write {write}");
        bench.workspace.apply()?.ok()?;
        bench.expect_finished(40 + write).with_context(|| format!("after write {write}"))?;
        write += 1;
    }
    ensure!(write > 6, "two pools are each created, held and deleted, yet there were {} writes", write - 1);
    bench.expect_finished(40 + write)
}

fn killed_and_then_reverted_or_destroyed(cloud: Cloud) -> Result<()> {
    let bench = Bench::new(cloud, false)?;
    for write in [2, 4] {
        ensure!(bench.kill(json!({"pods": 50}), write)?);
        let run = bench.apply(json!({}))?.ok()?;
        ensure!(run.actions.get(cloud.pool) == Some(&Action::Update), "{}", run.report());
        ensure!(run.warnings().any(|warning| warning.summary.contains("is unfinished")), "{}", run.report());
        bench.expect_finished(30)?;
    }
    ensure!(bench.kill(json!({"pods": 50}), 2)?);
    bench.apply(json!({"pools": 0}))?.ok()?;
    ensure!(bench.pools()?.is_empty(), "a pool outlived its resource");
    Ok(())
}

fn without_quota(cloud: Cloud) -> Result<()> {
    let bench = Bench::new(cloud, false)?;
    let before = bench.pools()?;
    for effect in [Effect::Quota, Effect::FailOperation] {
        bench.workspace.sandbox.inject(Fault::new(effect));
        expect_error(&bench.apply(json!({"pods": 50}))?, &["Pool web is untouched"])?;
        ensure!(bench.pools()? == before, "{:#?}", bench.pools()?);
    }
    let taken = json!({"pods": 50, "temporary": if cloud.name == "aks" { "system" } else { "default-pool" }});
    let run = bench.apply(taken)?;
    expect_error(&run, &["is never touched"])?;
    ensure!(run.writes().count() == 0);

    let delete_first = json!({"pods": 50, "strategy": "delete_first"});
    ensure!(bench.kill(delete_first.clone(), 1)?);
    let record = bench.pools()?.into_iter().find(|pool| pool["name"] == "webtmp").context("no record")?;
    ensure!(record["count"].as_u64().or(record["initialNodeCount"].as_u64()).unwrap_or(0) == 0, "{record:#}");
    ensure!(bench.kill(delete_first.clone(), 3)?);
    bench.apply(delete_first)?.ok()?;
    bench.expect_finished(50)
}

fn deploy(kubernetes: &Kubernetes, name: &str, replicas: usize, nodes: Value, min_available: usize) -> Result<()> {
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let pod = json!({"nodeSelector": nodes, "containers": [{"name": "main", "image": "none"}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    kubernetes.call(
        Method::POST,
        "/apis/apps/v1/namespaces/default/deployments",
        &json!({"metadata": metadata, "spec": spec}),
    )?;
    let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": labels}});
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    kubernetes.call(Method::POST, budgets, &json!({"metadata": metadata, "spec": spec}))?;
    await_true(name, || Ok(kubernetes.get(&format!("{budgets}/{name}"))?["status"]["currentHealthy"] == replicas))
}

fn await_true(what: &str, holds: impl Fn() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds()? {
        ensure!(started.elapsed() < Duration::from_mins(2), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn ready_pods(kubernetes: &Kubernetes, app: &str) -> Result<usize> {
    let pods = kubernetes.get(&format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{app}"))?;
    let is_ready = |pod: &&Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
    Ok(pods["items"].as_array().context("no list")?.iter().filter(is_ready).count())
}

fn expect_no_mark_on_nodes(kubernetes: &Kubernetes, marks: &[&str]) -> Result<()> {
    for node in kubernetes.get("/api/v1/nodes")?["items"].as_array().context("no list")? {
        let held = format!("{} {}", node["spec"], node["metadata"]["annotations"]);
        ensure!(!marks.iter().any(|mark| held.contains(mark)), "{held}");
    }
    Ok(())
}

fn with_pods(cloud: Cloud) -> Result<()> {
    let bench = Bench::new(cloud, true)?;
    let kubernetes = bench.workspace.kubernetes()?;
    let remove = |name: &str| {
        kubernetes.call(Method::DELETE, &format!("/apis/apps/v1/namespaces/default/deployments/{name}"), &json!({}))?;
        await_true("pods to go", || Ok(ready_pods(&kubernetes, name)? == 0))
    };
    deploy(&kubernetes, "shop", 4, json!({"role": "web"}), 3)?;

    deploy(&kubernetes, "pinned", 1, json!({cloud.pool_label: "web"}), 0)?;
    let run = bench.apply(json!({"pods": 50}))?;
    expect_error(&run, &["default/pinned", "allow_stranded"])?;
    ensure!(run.writes().count() == 0);
    bench.workspace.set_vars(&json!({"pods": 50, "allow_stranded": true}))?;
    bench.workspace.plan()?.ok()?;
    remove("pinned")?;

    let is_done = AtomicBool::new(false);
    let fewest = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut fewest = 4;
            while !is_done.load(Ordering::Relaxed) {
                fewest = fewest.min(ready_pods(&kubernetes, "shop")?);
                std::thread::sleep(Duration::from_millis(20));
            }
            anyhow::Ok(fewest)
        });
        let run = bench.apply(json!({"pods": 50}));
        is_done.store(true, Ordering::Relaxed);
        let run = run?.ok()?;
        ensure!(!run.warnings().any(|warning| warning.summary.contains("left to the cloud")), "{}", run.report());
        watcher.join().ok().context("the watcher panicked")?
    })?;
    ensure!(fewest >= 3, "only {fewest} of 4 pods were ready");
    await_true("all pods", || Ok(ready_pods(&kubernetes, "shop")? == 4))?;
    expect_no_mark_on_nodes(
        &kubernetes,
        &["unschedulable", "poolwright/cordoned", "poolwright/pinned", "scale-down-disabled"],
    )?;
    bench.expect_finished(50)?;
    remove("shop")?;

    deploy(&kubernetes, "strict", 1, json!({"role": "web"}), 1)?;
    let run = bench.apply(json!({"pods": 60, "drain_timeout": "1s"}))?;
    expect_error(&run, &["pod default/strict-", "budget default/strict", "rotation.force"])?;
    ensure!(ready_pods(&kubernetes, "strict")? == 1 && bench.pools()?.len() == 2);
    expect_no_mark_on_nodes(&kubernetes, &["unschedulable"])?;
    let run = bench.apply(json!({"pods": 60, "drain_timeout": "1s", "force": true}))?.ok()?;
    ensure!(run.warnings().any(|warning| warning.summary.contains("forced off")), "{}", run.report());
    bench.expect_finished(60)?;

    // A deletion holds the autoscaler off while it drains, and gives it back if a budget stops it.
    await_true("the forced pod", || Ok(ready_pods(&kubernetes, "strict")? == 1))?;
    bench.apply(json!({"pods": 60, "drain_timeout": "1s"}))?.ok()?;
    let run = bench.apply(json!({"pools": 0}))?;
    expect_error(&run, &["budget default/strict"])?;
    ensure!(run.writes().count() == 2, "{}", run.report());
    bench.workspace.set_vars(&json!({"pods": 60, "drain_timeout": "1s"}))?;
    bench.expect_finished(60)
}

/// The harness fails any run whose messages show a credential of the cloud's; this adds the log and Kubernetes' own.
fn shows_no_secret(cloud: Cloud) -> Result<()> {
    let bench = Bench::new(cloud, true)?;
    for variable in ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"] {
        bench.workspace.set_env(variable, "TRACE");
    }
    let run = bench.apply(json!({"pods": 50}))?.ok()?;
    let log = [&*run.log, &run.stdout, &run.stderr].concat();
    ensure!(log.contains("Rotating pool web, step 1 of"), "the log does not have the provider's lines");

    let tokens =
        run.requests.iter().filter_map(|request| request.headers.get("authorization")?.strip_prefix("Bearer "));
    let state = bench.workspace.state()?;
    let keys =
        ["/kube_config/0/client_key", "/kube_config/0/password"].map(|key| state[cloud.cluster].pointer(key)?.as_str());
    let secrets: Vec<&str> = tokens
        .chain(keys.into_iter().flatten())
        .chain([poolwright_testkit::sandbox::CLIENT_SECRET, "PRIVATE KEY"])
        .collect();
    ensure!(secrets.len() > 2, "no request had a token");
    ensure!(!secrets.iter().any(|secret| !secret.is_empty() && log.contains(secret)), "a secret is in the log");
    Ok(())
}

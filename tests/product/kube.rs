//! The kube provider on a real control plane: with few RBAC rights, many nodes, and a concurrent writer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{
    Context, Engine, Kubernetes, ProviderSet, Result, Setup, Trial, Workspace, check, ensure, test,
};
use serde_json::{Value, json};

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    [
        test("kube::works_with_get_and_patch_alone", works_with_get_and_patch_alone),
        test("kube::many_taints_share_one_list", many_taints_share_one_list),
        test("kube::no_write_is_lost_to_a_race", no_write_is_lost_to_a_race),
        test("kube::nodes_read_as_upstreams_do", nodes_read_as_upstreams_do),
    ]
}

fn with_control_plane(engine: Engine) -> Result<Workspace> {
    Workspace::with(engine, &Setup { bare_control_plane: true, without_controllers: true, ..Setup::default() })
}

/// `count` resources, each with a taint of its own, dealt over `nodes` nodes.
fn cluster_with_taints(count: usize, nodes: usize) -> Result<(Workspace, Kubernetes)> {
    let workspace = with_control_plane(Engine::Tofu)?;
    let kubernetes = workspace.kubernetes()?;
    for node in 0..nodes {
        kubernetes.call(Method::POST, "/api/v1/nodes", &json!({"metadata": {"name": format!("n{node}")}}))?;
    }
    let config = r#"
        variable "taints" {}
        variable "nodes" {}
        resource "kubernetes_node_taint" "each" {
          count = var.taints
          metadata { name = "n${count.index % var.nodes}" }
          taint {
            key    = "ours-${count.index}"
            effect = "NoSchedule"
          }
        }"#;
    workspace.write("main.tf", config)?;
    workspace.set_vars(&json!({"taints": count, "nodes": nodes}))?;
    Ok((workspace, kubernetes))
}

fn taints_of(kubernetes: &Kubernetes, node: &str) -> Result<Vec<Value>> {
    let node = kubernetes.get(&format!("/api/v1/nodes/{node}"))?;
    Ok(node["spec"]["taints"].as_array().cloned().unwrap_or_default())
}

/// Makes the provider act as a user who may do only these things to Nodes.
fn restrict(workspace: &Workspace, kubernetes: &Kubernetes, verbs: &[&str]) -> Result<()> {
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let metadata = json!({"name": "tainter"});
    let role = json!({"metadata": metadata, "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": verbs}]});
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "tainter"},
        "subjects": [{"kind": "User", "name": "tainter"}],
    });
    kubernetes.call(Method::POST, &format!("{rbac}/clusterroles"), &role)?;
    kubernetes.call(Method::POST, &format!("{rbac}/clusterrolebindings"), &binding)?;

    let access = &kubernetes.access;
    let server = format!("https://{}", access.address);
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "u", "user": {"token": access.token, "as": "tainter"}}],
    });
    workspace.write("ca.pem", &access.ca)?;
    workspace.write("kubeconfig", kubeconfig.to_string())?;
    workspace.set_env("KUBE_CONFIG_PATH", "kubeconfig");
    Ok(())
}

/// The API server's own count of the requests for Nodes.
fn requests_served(kubernetes: &Kubernetes) -> Result<u32> {
    let metrics = kubernetes.get("/metrics")?;
    let lines = metrics.as_str().context("the metrics are not text")?.lines();
    let counters =
        lines.filter(|line| line.starts_with("apiserver_request_total{") && line.contains("resource=\"nodes\""));
    counters.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u32>()?)).sum()
}

fn works_with_get_and_patch_alone() -> Result<()> {
    // Enough resources to make the provider try a list.
    let (workspace, kubernetes) = cluster_with_taints(15, 15)?;
    restrict(&workspace, &kubernetes, &["get", "patch"])?;

    let run = workspace.apply()?.ok()?;
    let is_honest = run.warnings().any(|it| it.summary.contains("unknown impact") && it.detail.contains("cannot list"));
    ensure!(is_honest, "no warning says that the forecast was forbidden\n{}", run.report());
    check(&json!([{"key": "ours-14"}]), &taints_of(&kubernetes, "n14")?.into())?;
    workspace.expect_empty_plan()?;

    workspace.set_env("KUBE_TOKEN", "not-the-token");
    let refused = workspace.apply()?;
    let says_why =
        |detail: &str| detail.contains("did not accept the credentials") && !detail.contains("not-the-token");
    ensure!(refused.code == Some(1) && refused.errors().all(|it| says_why(&it.detail)), "{}", refused.report());
    ensure!(workspace.state()?.len() == 15, "a wrong token emptied the state");
    workspace.set_env("KUBE_TOKEN", "");

    workspace.destroy()?.ok()?;
    ensure!(taints_of(&kubernetes, "n14")?.is_empty(), "the taint outlived its resource");
    Ok(())
}

fn many_taints_share_one_list() -> Result<()> {
    let (workspace, kubernetes) = cluster_with_taints(100, 100)?;
    restrict(&workspace, &kubernetes, &["get", "list", "patch"])?;
    workspace.apply()?.ok()?;

    let before = requests_served(&kubernetes)?;
    workspace.expect_empty_plan()?;
    let requests = requests_served(&kubernetes)? - before;
    ensure!((1..=20).contains(&requests), "an empty plan took {requests} requests");

    // The provider reads most of these Nodes from its shared list.
    for node in 0..30 {
        kubernetes.call(Method::PATCH, &format!("/api/v1/nodes/n{node}"), &json!({"spec": {"taints": null}}))?;
        kubernetes.call(Method::DELETE, &format!("/api/v1/nodes/n{}", node + 30), &Value::Null)?;
    }
    let plan = workspace.plan()?.ok()?;
    ensure!(plan.actions.len() == 60, "the plan missed some drift\n{}", plan.report());
    Ok(())
}

fn no_write_is_lost_to_a_race() -> Result<()> {
    let (workspace, kubernetes) = cluster_with_taints(10, 1)?;
    let is_done = AtomicBool::new(false);
    // Adds taints while the engine runs, with a `resourceVersion` precondition, and counts the accepted ones.
    let neighbour = || -> Result<usize> {
        let mut added = 0;
        while !is_done.load(Ordering::Relaxed) && added < 500 {
            let node = kubernetes.get("/api/v1/nodes/n0")?;
            let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
            taints.push(json!({"key": format!("theirs-{added}"), "effect": "NoSchedule"}));
            let version = &node["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}});
            added += usize::from(kubernetes.call(Method::PATCH, "/api/v1/nodes/n0", &patch).is_ok());
            thread::sleep(std::time::Duration::from_millis(30));
        }
        Ok(added)
    };
    let count = |prefix: &str| -> Result<usize> {
        let taints = taints_of(&kubernetes, "n0")?;
        Ok(taints.iter().filter(|taint| taint["key"].as_str().is_some_and(|key| key.starts_with(prefix))).count())
    };

    workspace.run(&["validate"])?.ok()?;
    let (applied, added) = thread::scope(|scope| {
        let neighbour = scope.spawn(neighbour);
        let applied = workspace.apply().and_then(|run| run.ok()).and_then(|_| count("ours"));
        let destroyed = workspace.destroy().and_then(|run| run.ok());
        is_done.store(true, Ordering::Relaxed);
        (destroyed.and(applied), neighbour.join().ok().context("the neighbour crashed"))
    });
    let (applied, added) = (applied?, added??);
    ensure!((applied, count("ours")?) == (10, 0), "{applied} of our 10 taints were set, and {} stayed", count("ours")?);
    ensure!(added > 0 && count("theirs")? == added, "{} of the neighbour's {added} taints are left", count("theirs")?);
    Ok(())
}

fn nodes_read_as_upstreams_do() -> Result<()> {
    let workspace = with_control_plane(Engine::Terraform)?;
    let kubernetes = workspace.kubernetes()?;
    let full = json!({
        "metadata": {"name": "full", "labels": {"kubernetes.io/os": "linux", "empty": ""}, "annotations": {"a": "b"}},
        "spec": {
            "podCIDR": "10.0.0.0/24", "podCIDRs": ["10.0.0.0/24"], "providerID": "gce://p/z/full",
            "unschedulable": true,
            "taints": [{"key": "z", "effect": "NoExecute"}, {"key": "a", "value": "1", "effect": "NoSchedule"}],
        },
        "status": {
            "addresses": [{"type": "InternalIP", "address": "10.1.0.2"}, {"type": "Hostname", "address": "full"}],
            "capacity": {"cpu": "4", "memory": "16Gi"},
            "allocatable": {"cpu": "3920m", "memory": "13621528Ki"},
            "conditions": [
                {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "fine",
                 "lastHeartbeatTime": "2030-01-02T03:04:05Z", "lastTransitionTime": "2030-01-01T00:00:00Z"},
                {"type": "DiskPressure", "status": "False"},
            ],
            "nodeInfo": {
                "machineID": "m", "systemUUID": "s", "bootID": "b", "kernelVersion": "k", "osImage": "i",
                "containerRuntimeVersion": "c", "kubeletVersion": "v", "kubeProxyVersion": "p",
                "operatingSystem": "linux", "architecture": "amd64",
            },
        },
    });
    for node in [full, json!({"metadata": {"name": "bare"}, "status": {"nodeInfo": {"kubeletVersion": "v"}}})] {
        kubernetes.call(Method::POST, "/api/v1/nodes", &node)?;
    }
    let config = r#"
        data "kubernetes_nodes" "all" {}
        data "kubernetes_nodes" "some" {
          metadata { labels = { "kubernetes.io/os" = "linux", empty = "" } }
        }
        data "kubernetes_nodes" "none" {
          metadata { labels = { absent = "yes" } }
        }
        output "all" { value = data.kubernetes_nodes.all.nodes }
        output "some" { value = data.kubernetes_nodes.some.nodes }
        output "none" { value = data.kubernetes_nodes.none.nodes }"#;
    workspace.write("main.tf", config)?;
    let read = |serving| {
        workspace.serve_with(serving);
        workspace.apply()?.ok()?;
        workspace.outputs()
    };
    let (theirs, ours) = (read(ProviderSet::Upstream)?, read(ProviderSet::Ours)?);
    check(&json!({"all": {"<length>": 2}, "some": {"<length>": 1}, "none": []}), &ours)?;
    ensure!(ours == theirs, "we read {ours:#}\nand upstream reads {theirs:#}");

    let id = workspace.id("data.kubernetes_nodes.all")?;
    let heartbeat = json!({"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2031-01-01T00:00:00Z"}]}});
    kubernetes.call(Method::PATCH, "/api/v1/nodes/full/status", &heartbeat)?;
    workspace.apply()?.ok()?;
    ensure!(workspace.id("data.kubernetes_nodes.all")? == id, "a heartbeat changed the id");
    Ok(())
}

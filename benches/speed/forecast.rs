//! The forecast at Kubernetes' limit, on made-up pages. Each size runs in a process of its own, for its peak memory.

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use poolwright_forecast::{Change, Drain, Kind, Pools, Snapshot, forecast};
use poolwright_testkit::{Context, Result, ensure};
use serde_json::{Value, json};
use wait4::Wait4;

pub const FLAG: &str = "--forecast";
const POOLS: usize = 5;
const PODS_PER_NODE: usize = 30;
const REPLICAS: usize = 50;
const PAGE_SIZE: usize = 1000;
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

pub fn table() -> Result<()> {
    println!("\n| nodes | pods | parsing, s | forecast, s | evicted | memory, MB |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: |");
    for nodes in ["500", "5000"] {
        let mut child = Command::new(env::current_exe()?).args([FLAG, nodes]).stdout(Stdio::piped()).spawn()?;
        let row = io::read_to_string(child.stdout.take().context("the child has no output")?)?;
        let ended = child.wait4()?;
        ensure!(ended.status.success(), "the forecast for {nodes} nodes ended with {}", ended.status);
        println!("{} {:.0} |", row.trim_end(), ended.rusage.maxrss as f64 / 1e6);
    }
    Ok(())
}

/// Forecasts the removal of one pool in five.
pub fn row(nodes: usize) -> Result<ExitCode> {
    let (mut snapshot, mut parsing) = (Snapshot::default(), Duration::ZERO);
    let pods = nodes * PODS_PER_NODE;
    for kind in Kind::ALL {
        let (count, item): (usize, &dyn Fn(usize) -> Value) = match kind {
            Kind::Nodes => (nodes, &node),
            Kind::Pods => (pods, &|number| pod(number, nodes)),
            Kind::Budgets => (pods / REPLICAS, &budget),
            _ => (0, &|_| Value::Null),
        };
        for first in (0..count.max(1)).step_by(PAGE_SIZE) {
            let end = count.min(first + PAGE_SIZE);
            let items = (first..end).map(|number| item(number).to_string()).collect::<Vec<_>>().join(",");
            let next = if end < count { "more" } else { "" };
            let page = format!(r#"{{"metadata":{{"continue":"{next}"}},"items":[{items}]}}"#);
            let started = Instant::now();
            snapshot.add_page(kind, page.as_bytes())?;
            parsing += started.elapsed();
        }
    }
    let pools = Pools { labels: vec!["pool".into()], pools: Vec::new() };
    let started = Instant::now();
    let found = forecast(&snapshot, &pools, &[Change::DeletePool { name: "p0".into(), drain: Drain::HonoursBudgets }]);
    std::hint::black_box(found.summary("Deleting pool p0"));
    let [parsing, forecasting] = [parsing, started.elapsed()].map(|time| time.as_secs_f64());
    println!("| {nodes} | {pods} | {parsing:.2} | {forecasting:.3} | {} |", found.pods.len());
    Ok(ExitCode::SUCCESS)
}

fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let labels = json!({HOST: name, ZONE: format!("zone-{}", number % 3), "pool": format!("p{}", number % POOLS)});
    let room = json!({"cpu": "16", "memory": "64Gi", "pods": "110"});
    json!({"metadata": {"name": name, "labels": labels}, "status": {"capacity": room, "allocatable": room}})
}

/// Of every four Deployments, one keeps its pods apart, one spreads them over zones and one selects nodes.
fn pod(number: usize, nodes: usize) -> Value {
    let workload = number / REPLICAS;
    let (app, node) = (format!("app-{workload}"), number % nodes);
    let selector = json!({"matchLabels": {"app": app}});
    let mut spec = match workload % 4 {
        0 => {
            let terms = json!([{"topologyKey": HOST, "labelSelector": selector}]);
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
        }
        1 => json!({"topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector},
        ]}),
        2 => json!({"nodeSelector": {"pool": format!("p{}", node % POOLS)}}),
        _ => json!({}),
    };
    let requests =
        json!({"cpu": format!("{}m", 100 + workload % 500), "memory": format!("{}Mi", 128 + workload % 1024)});
    let variables: Vec<_> =
        (0..40).map(|it| json!({"name": format!("SETTING_{it}"), "value": "x".repeat(60)})).collect();
    spec["nodeName"] = format!("node-{node}").into();
    spec["containers"] = json!([{"name": "main", "image": app, "env": variables, "resources": {"requests": requests}}]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-5d"), "controller": true});
    json!({
        "metadata": {
            "namespace": namespace(workload),
            "name": format!("{app}-5d-{number}"),
            "labels": {"app": app, "pod-template-hash": "5d"},
            "ownerReferences": [owner],
        },
        "spec": spec,
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn budget(workload: usize) -> Value {
    let app = format!("app-{workload}");
    json!({
        "metadata": {"namespace": namespace(workload), "name": app},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}},
        "status": {"expectedPods": REPLICAS},
    })
}

fn namespace(workload: usize) -> String {
    format!("team-{}", workload / 30)
}

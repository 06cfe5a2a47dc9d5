//! Times our providers and the pinned upstream ones, on the same sandbox or control plane. Run by `cargo xtask bench`.

mod check;
mod drain;
mod forecast;
mod meter;
mod preflight;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Engine, Launch, ProviderSet, Result, Setup, Workspace, with_kit};
use serde_json::json;

use crate::meter::{Cost, measure};

/// Prints Markdown tables of medians.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// Only the rows whose names contain this; `forecast`, `check`, `preflight` and `drain` are tables of their own
    filter: Option<String>,
    /// Timed plans for each row and provider
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Use OpenTofu instead of Terraform
    #[arg(long)]
    tofu: bool,
    /// Leave upstream out
    #[arg(long)]
    ours: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// An empty plan, with this many pools.
    CloudPlan,
    /// An empty plan, with this many Nodes.
    NodePlan,
    /// Like `NodePlan`, but without the upstream provider, which would take many minutes at this size.
    OurNodePlan,
    /// Create, update and destroy, once, with operations of 2 s.
    Lifecycle,
}

const AKS: &str = include_str!("aks.tf");
const GKE: &str = include_str!("gke.tf");
const NODES: &str = include_str!("nodes.tf");

const ROWS: &[(&str, &str, usize, Work)] = &[
    ("AKS cluster, 1 pool", AKS, 1, Work::CloudPlan),
    ("AKS cluster, 50 pools", AKS, 50, Work::CloudPlan),
    ("GKE cluster, 1 pool", GKE, 1, Work::CloudPlan),
    ("GKE cluster, 50 pools", GKE, 50, Work::CloudPlan),
    ("EKS, 30 node groups", include_str!("eks.tf"), 30, Work::CloudPlan),
    ("500 node taints", include_str!("taints.tf"), 500, Work::NodePlan),
    ("node list, 500 nodes", NODES, 500, Work::NodePlan),
    ("node list, 5,000 nodes", NODES, 5000, Work::OurNodePlan),
    ("lifecycle of an AKS cluster, 10 pools", AKS, 10, Work::Lifecycle),
];

fn main() -> Result<ExitCode> {
    match env::args().collect::<Vec<_>>().as_slice() {
        [_, flag, program] if flag == meter::FLAG => return meter::run_provider(program),
        [_, flag, shape, nodes] if flag == forecast::FLAG => return forecast::run(shape, nodes.parse()?),
        _ => {}
    }
    let options = Options::parse();
    let launch = Launch::Through(vec![env::current_exe()?.to_string_lossy().into_owned(), meter::FLAG.to_owned()]);
    with_kit(env!("CARGO_BIN_EXE_poolwright"), launch, || {
        let is_wanted = |name: &str| options.filter.as_ref().is_none_or(|filter| name.contains(filter));
        forecast::table(is_wanted, options.runs)?;
        let rows: Vec<_> = ROWS.iter().filter(|(name, ..)| is_wanted(name)).collect();
        if !rows.is_empty() {
            println!(
                "\n| row | provider | wall, s | core CPU, s | provider CPU, s | provider memory, MB | requests \
                 | times faster |"
            );
            println!("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |");
        }
        for &(name, config, size, work) in rows {
            row(&options, name, config, size, work).context(name)?;
        }
        if is_wanted("check") {
            check::table(options.runs)?;
        }
        if is_wanted("preflight") {
            preflight::table(options.runs)?;
        }
        if is_wanted("drain") {
            drain::tables()?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn row(options: &Options, name: &str, config: &str, size: usize, work: Work) -> Result<()> {
    let bare_control_plane = matches!(work, Work::NodePlan | Work::OurNodePlan);
    let engine = if options.tofu { Engine::Tofu } else { Engine::Terraform };
    let workspace =
        Workspace::with(engine, &Setup { bare_control_plane, without_controllers: true, ..Setup::default() })?;
    workspace.write("main.tf", config)?;
    workspace.set_vars(&json!({"size": size}))?;
    workspace.add_resource_group("bench")?;
    workspace.sandbox.add_eks_cluster("bench")?;
    if bare_control_plane {
        add_nodes(&workspace, size)?;
    }

    let cost = |serving| {
        workspace.serve_with(serving);
        if work == Work::Lifecycle {
            lifecycle(&workspace)
        } else {
            empty_plan(&workspace, options.runs, bare_control_plane)
        }
    };
    let ours = cost(ProviderSet::Ours)?;
    let theirs = (!options.ours && work != Work::OurNodePlan).then(|| cost(ProviderSet::Upstream)).transpose()?;
    theirs.iter().for_each(|theirs| print_row(name, "upstream", theirs, ""));
    print_row(
        name,
        "Poolwright",
        &ours,
        &theirs.map(|theirs| format!("{:.1}", theirs.wall / ours.wall)).unwrap_or_default(),
    );
    Ok(())
}

fn print_row(name: &str, provider: &str, cost: &Cost, ratio: &str) {
    let Cost { wall, core_cpu, provider_cpu, provider_megabytes, requests } = cost;
    println!(
        "| {name} | {provider} | {wall:.2} | {core_cpu:.2} | {provider_cpu:.3} | {provider_megabytes:.0} \
         | {requests} | {ratio} |"
    );
}

fn empty_plan(workspace: &Workspace, runs: u8, asks_kubernetes: bool) -> Result<Cost> {
    // Creates the objects or takes them over. The second `init` then drops the provider that the state named before.
    workspace.apply()?.ok()?;
    workspace.init()?;
    let node_requests = || if asks_kubernetes { node_requests(workspace) } else { Ok(0.0) };
    let runs = (0..runs).map(|_| {
        let before = node_requests()?;
        let cost = measure(workspace, &["plan", "-detailed-exitcode"])?;
        Ok(Cost { requests: cost.requests + node_requests()? - before, ..cost })
    });
    Ok(Cost::median(&runs.collect::<Result<Vec<_>>>()?))
}

fn lifecycle(workspace: &Workspace) -> Result<Cost> {
    workspace.init()?;
    workspace.sandbox.set_operation_time(Duration::from_secs(2));
    let mut changes = ["-var=team=shop", "-var=team=search", "-destroy"].into_iter();
    changes.try_fold(Cost::default(), |cost, change| {
        Ok(cost.then(measure(workspace, &["apply", "-auto-approve", change])?))
    })
}

/// Nodes as a kubelet reports them, with 20 images each.
fn add_nodes(workspace: &Workspace, count: usize) -> Result<()> {
    let kubernetes = workspace.kubernetes()?;
    let room = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    let image = |number| {
        let name = format!("images.example/app-{number}@sha256:{number:064}");
        json!({"names": [name], "sizeBytes": 50_000_000})
    };
    (0..count).try_for_each(|number| {
        let name = format!("node-{number}");
        let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": "batch"});
        let node = json!({
            "metadata": {"name": name, "labels": labels},
            "status": {
                "capacity": room,
                "allocatable": room,
                "addresses": [{"type": "Hostname", "address": name}],
                "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
                "images": (0..20).map(image).collect::<Vec<_>>(),
            },
        });
        kubernetes.call(Method::POST, "/api/v1/nodes", &node).map(drop)
    })
}

/// How many requests about Nodes the API server has answered, by its own count.
fn node_requests(workspace: &Workspace) -> Result<f64> {
    let metrics = workspace.kubernetes()?.get("/metrics")?;
    let lines = metrics.as_str().context("the metrics are not text")?.lines();
    let counters =
        lines.filter(|line| line.starts_with("apiserver_request_total{") && line.contains("resource=\"nodes\""));
    counters.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
}

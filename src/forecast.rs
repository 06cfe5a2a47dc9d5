//! The command line of `poolwright forecast`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use poolwright_check::{Gate, NodeChange, NodeSelection, forecast_nodes};
use poolwright_cluster::Cluster;
use poolwright_forecast::Selector;
use poolwright_model::Taint;

use crate::gate::GateArgs;
use crate::{kubeconfig, providers};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("nodes").required(true),
    group = clap::ArgGroup::new("change").required(true),
    after_help = "It only reads. Exits with 1 if --strict, --fail-on or the policy says so, and with 2 if the input \
                  cannot be used."
)]
pub(crate) struct Args {
    /// The nodes, by name
    #[arg(long, group = "nodes", num_args = 1.., value_delimiter = ',', value_name = "NAME")]
    node: Vec<String>,
    /// The nodes, by their labels, as kubectl selects them
    #[arg(long, short = 'l', group = "nodes", value_name = "LABELS")]
    selector: Option<Selector>,
    /// Forecast `kubectl drain` of all of them
    #[arg(long, group = "change")]
    drain: bool,
    /// Forecast this taint on all of them. It may be given more than once
    #[arg(long, group = "change", value_name = "KEY=VALUE:EFFECT")]
    taint: Vec<Taint>,
    /// A kubeconfig, or a list of them [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    gate: GateArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (options, types) = (args.gate.options(), providers::resource_types());
    let gate = Gate::without_plans(&options, &types)?;
    let named = args.kubeconfig.as_deref().map(kubeconfig::named).transpose()?;
    let access = kubeconfig::as_kubectl_finds(named.unwrap_or_default(), args.context.clone());
    let cluster = Cluster::new(access.clone());
    cluster.target().context(match args.kubeconfig {
        Some(_) => "there is no cluster to look at",
        None => "there is no cluster to look at; name one with --kubeconfig",
    })?;
    let current = access.kubeconfig.contexts()?.into_iter().find(|context| context.is_current);
    let context = args.context.clone().filter(|name| !name.is_empty()).or(current.map(|context| context.name));

    // `kubectl get nodes -o name` writes `node/` before each name.
    let names = args.node.iter().map(|name| name.strip_prefix("node/").unwrap_or(name).to_owned());
    let nodes = args.selector.map_or_else(|| NodeSelection::Names(names.collect()), NodeSelection::Labels);
    let change = if args.drain { NodeChange::Drain } else { NodeChange::AddTaints(args.taint) };
    args.gate.publish(&forecast_nodes(&gate, &cluster, context, &nodes, &change)?, &types)
}

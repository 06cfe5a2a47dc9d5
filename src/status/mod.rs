//! `poolwright status`: each rotation or drain that is under way or was left unfinished. It only lists Nodes.

mod render;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use poolwright_cluster::Cluster;
use poolwright_drain::Node;
use poolwright_pool::Progress;

use self::render::{Kubectl, render};
use crate::kubeconfig;
use crate::providers::PROVIDERS;

const WATCH_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's kubeconfig [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Keep looking, and print the status again whenever it changes
    #[arg(long)]
    watch: bool,
}

/// The progress record, cordons and annotations that Poolwright has left on a cluster's Nodes for one pool.
#[derive(Debug, Default)]
struct PoolStatus<'a> {
    /// `None` where an apply left no record, as release 0.1.0 never does.
    progress: Option<Progress>,
    record_holders: Vec<&'a str>,
    cordoned: Vec<&'a str>,
    scale_down_disabled: Vec<&'a str>,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let cluster =
        Cluster::new(kubeconfig::as_kubectl_finds(args.kubeconfig.iter().cloned().collect(), args.context.clone()));
    cluster.target().context(match args.kubeconfig {
        Some(_) => "there is no cluster to look at",
        None => "there is no cluster to look at; name one with --kubeconfig",
    })?;
    let kubectl = Kubectl::new(args.kubeconfig.as_deref(), args.context.as_deref());
    let look = async || {
        Ok::<_, poolwright_cluster::Error>(render(&statuses(&cluster.list_nodes().await?), &kubectl, Timestamp::now()))
    };
    let mut shown = look().await.context("cannot list the cluster's Nodes")?;
    let mut out = std::io::stdout();
    let mut text = shown.clone();
    // A closed pipe, as `head` leaves, ends the command.
    while write!(out, "{text}").and_then(|()| out.flush()).is_ok() && args.watch {
        tokio::time::sleep(WATCH_EVERY).await;
        let now = look().await.unwrap_or_else(|error| format!("The cluster's Nodes cannot be listed: {error}.\n"));
        text =
            if now == shown { String::new() } else { format!("\n{}\n{now}", Timestamp::now().strftime("--- %T UTC")) };
        shown = now;
    }
    Ok(ExitCode::SUCCESS)
}

/// Groups what the Nodes show by the name of the pool that is being rotated or deleted.
fn statuses(nodes: &[Node]) -> BTreeMap<&str, PoolStatus<'_>> {
    let mut all = BTreeMap::<&str, PoolStatus>::new();
    for (pool, node) in nodes.iter().flat_map(|node| node.progress.keys().map(move |pool| (pool, node))) {
        let status = all
            .entry(pool)
            .or_insert_with(|| PoolStatus { progress: Progress::latest(nodes, pool), ..PoolStatus::default() });
        status.record_holders.push(&node.name);
    }
    for node in nodes.iter().filter(|node| node.cordoned_by_us || node.scale_down_disabled_by_us) {
        let mut formats = PROVIDERS.iter().filter_map(|provider| Some(provider.family?.pool.format));
        let own = formats.find_map(|format| format.pool_of(node)).unwrap_or(&node.name);
        let involves = |status: &PoolStatus| {
            status.progress.as_ref().is_some_and(|progress| progress.pools.iter().any(|it| it == own))
        };
        let pool = all.iter().find(|(_, status)| involves(status)).map_or(own, |(pool, _)| pool);
        let status = all.entry(pool).or_default();
        status.cordoned.extend(node.cordoned_by_us.then_some(&*node.name));
        status.scale_down_disabled.extend(node.scale_down_disabled_by_us.then_some(&*node.name));
    }
    for status in all.values_mut() {
        [&mut status.record_holders, &mut status.cordoned, &mut status.scale_down_disabled]
            .into_iter()
            .for_each(|it| it.sort_unstable());
    }
    all
}

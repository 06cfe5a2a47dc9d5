//! `poolwright forecast`: what draining or tainting some nodes would do to their pods. It needs no plan, and only reads.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use poolwright_cluster::Cluster;
use poolwright_forecast::{Change, Edit, Pools, Selector, Snapshot, counted, forecast, some_of};
use poolwright_model::{Taint, suggest};

use crate::check::{ClusterForecast, GateOptions, Judged, Origin, Policy, Scope, Status, read_snapshot};
use crate::kubeconfig;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("nodes").required(true),
    group = clap::ArgGroup::new("change").required(true),
    after_help = "It only reads. Exits with 1 if --strict, --fail-on or the policy says so, and with 2 if the input cannot \
                  be used."
)]
pub struct Args {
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
    gate: GateOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let policy = Policy::load(args.gate.policy.clone().or_else(|| Policy::file_in(Path::new("."))))?;
    let gate = args.gate.with_policies(vec![policy])?;
    let named = args.kubeconfig.as_deref().map(kubeconfig::named).transpose()?;
    let access = kubeconfig::as_kubectl_finds(named.unwrap_or_default(), args.context.clone());
    let cluster = Cluster::new(access.clone());
    cluster.target().context(match args.kubeconfig {
        Some(_) => "there is no cluster to look at",
        None => "there is no cluster to look at; name one with --kubeconfig",
    })?;
    let current = access.kubeconfig.contexts()?.into_iter().find(|context| context.is_current);
    let context = args.context.clone().filter(|name| !name.is_empty()).or(current.map(|context| context.name));

    let (nodes, status) = match read_snapshot(&cluster) {
        Ok(snapshot) => {
            let nodes = args.nodes_in(&snapshot)?;
            let changes: Vec<_> = nodes.iter().map(|node| args.change_to(node)).collect();
            (nodes, Status::Known(forecast(&snapshot, &Pools::default(), &changes)))
        }
        Err(error) => (args.named_nodes(), Status::Unknown(error.to_string())),
    };
    let scope = Scope::Nodes(matches!(status, Status::Known(_)).then_some(nodes.len()));
    let entry = ClusterForecast {
        subject: args.subject(&nodes),
        cluster: None,
        context,
        causes: nodes.iter().map(|node| Origin::of_node(node)).collect(),
        causes_by_node: nodes.into_iter().zip(0..).map(|(node, cause)| (node, vec![cause])).collect::<HashMap<_, _>>(),
        status,
    };
    gate.publish(&gate.report(scope, Judged::default(), vec![entry]))
}

impl Args {
    /// `kubectl get nodes -o name` writes `node/` before each.
    fn named_nodes(&self) -> BTreeSet<String> {
        self.node.iter().map(|name| name.strip_prefix("node/").unwrap_or(name).to_owned()).collect()
    }

    fn nodes_in(&self, snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        if let Some(selector) = &self.selector {
            let selected = snapshot.node_labels().filter(|(_, labels)| selector.matches(labels));
            let selected: BTreeSet<_> = selected.map(|(name, _)| name.to_owned()).collect();
            let all = counted(snapshot.node_names().count(), "node");
            ensure!(
                !selected.is_empty(),
                "the selector matches no node; the cluster has {all}. `kubectl get nodes --show-labels` shows their labels."
            );
            return Ok(selected);
        }
        let named = self.named_nodes();
        if let Some(missing) = named.iter().find(|name| !snapshot.has_node(name)) {
            let hint = suggest(missing, snapshot.node_names()).map(|near| format!(" Did you mean {near:?}?"));
            bail!("the cluster has no node {missing:?}.{} `kubectl get nodes` lists them.", hint.unwrap_or_default());
        }
        Ok(named)
    }

    fn change_to(&self, node: &str) -> Change {
        if self.drain {
            return Change::DrainNode(node.to_owned());
        }
        Change::EditNode { node: node.to_owned(), edit: Edit { add_taints: self.taint.clone(), ..Edit::default() } }
    }

    fn subject(&self, nodes: &BTreeSet<String>) -> String {
        let verb = if self.drain { "Draining" } else { "Tainting" };
        match nodes.len() {
            0 => format!("{verb} the selected nodes"),
            _ => format!("{verb} {}", some_of(nodes.iter().cloned(), 3)),
        }
    }
}

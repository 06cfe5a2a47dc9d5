//! `poolwright forecast`: what draining or tainting some nodes would do to their pods. It needs no plan.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use poolwright_cluster::Cluster;
use poolwright_forecast::{ClusterChange, NodeUpdate, Pools, Selector, Snapshot, counted, forecast, some_of};
use poolwright_model::{Taint, suggest};

use super::cluster_forecast::{ClusterForecast, ForecastStatus};
use super::contexts::read_snapshot;
use super::gate::Gate;
use super::report::{Assessment, Checked, Origin, Report};

/// The nodes that a forecast is about.
pub enum NodeSelection {
    /// By name. Each must exist.
    Names(BTreeSet<String>),
    /// By a label selector, which must match at least one.
    Labels(Selector),
}

/// What is to be done to all of the selected nodes.
pub enum NodeChange {
    /// As `kubectl drain` does.
    Drain,
    /// As `kubectl taint` does.
    AddTaints(Vec<Taint>),
}

/// Reads the cluster, and forecasts the change without making it. `context` is only shown in the report.
///
/// A cluster that cannot be read gives a report whose forecast is unknown, and not an error.
pub fn forecast_nodes(
    gate: &Gate,
    cluster: &Cluster,
    context: Option<String>,
    selection: &NodeSelection,
    change: &NodeChange,
) -> Result<Report> {
    let (nodes, status) = match read_snapshot(cluster) {
        Ok(snapshot) => {
            let nodes = selection.nodes_in(&snapshot)?;
            let changes: Vec<_> = nodes.iter().map(|node| change.on(node)).collect();
            (nodes, ForecastStatus::Known(forecast(&snapshot, &Pools::default(), &changes)))
        }
        Err(error) => (selection.names(), ForecastStatus::Unknown(error.to_string())),
    };
    let checked = Checked::Nodes(matches!(status, ForecastStatus::Known(_)).then_some(nodes.len()));
    let entry = ClusterForecast {
        subject: change.subject(&nodes),
        cluster: None,
        context,
        causes: nodes.iter().map(|node| Origin::of_node(node)).collect(),
        causes_by_node: nodes.into_iter().zip(0..).map(|(node, cause)| (node, vec![cause])).collect(),
        status,
    };
    Ok(gate.report(checked, Assessment::default(), vec![entry]))
}

impl NodeSelection {
    /// The names that are known without reading the cluster.
    fn names(&self) -> BTreeSet<String> {
        match self {
            Self::Names(names) => names.clone(),
            Self::Labels(_) => BTreeSet::new(),
        }
    }

    fn nodes_in(&self, snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        if let Self::Labels(selector) = self {
            let selected = snapshot.node_labels().filter(|(_, labels)| selector.matches(labels));
            let selected: BTreeSet<_> = selected.map(|(name, _)| name.to_owned()).collect();
            let all = counted(snapshot.node_names().count(), "node");
            ensure!(
                !selected.is_empty(),
                "the selector matches no node; the cluster has {all}. `kubectl get nodes --show-labels` shows their \
                 labels."
            );
            return Ok(selected);
        }
        let named = self.names();
        if let Some(missing) = named.iter().find(|name| !snapshot.has_node(name)) {
            let hint = suggest(missing, snapshot.node_names()).map(|near| format!(" Did you mean {near:?}?"));
            bail!("the cluster has no node {missing:?}.{} `kubectl get nodes` lists them.", hint.unwrap_or_default());
        }
        Ok(named)
    }
}

impl NodeChange {
    fn on(&self, node: &str) -> ClusterChange {
        let node = node.to_owned();
        match self {
            Self::Drain => ClusterChange::DrainNode(node),
            Self::AddTaints(taints) => ClusterChange::EditNode {
                node,
                edit: NodeUpdate { add_taints: taints.clone(), ..NodeUpdate::default() },
            },
        }
    }

    fn subject(&self, nodes: &BTreeSet<String>) -> String {
        let verb = if matches!(self, Self::Drain) { "Draining" } else { "Tainting" };
        match nodes.len() {
            0 => format!("{verb} the selected nodes"),
            _ => format!("{verb} {}", some_of(nodes.iter().cloned(), 3)),
        }
    }
}

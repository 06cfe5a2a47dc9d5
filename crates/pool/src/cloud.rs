//! What a cloud must tell and do for its pools to be rotated and forecast.

use async_trait::async_trait;
use poolwright_cluster::Cluster;
use poolwright_forecast::{Drain, Pool, Pools};
use poolwright_model::{Diagnostic, Job, Json};

/// How to read and edit one cloud's pool documents, each of which has its name under `name`.
///
/// A document may also be one that was rebuilt from a state, and then lacks all that only the cloud fills in.
pub struct Dialect {
    /// The Node label whose value is the pool's name, then any older ones that say the same.
    pub node_labels: &'static [&'static str],
    /// The path of the string map (tags, resource labels) in which a temporary pool carries our marker.
    pub marks: &'static str,
    /// Whether a plain delete of a pool honours disruption budgets.
    pub deletes_within_budgets: bool,
    pub condition: fn(&Json) -> Condition,
    pub sizing: fn(&Json) -> Sizing,
    pub set_sizing: fn(&mut Json, Sizing),
    /// Gives a document another name, wherever it holds it: ids and labels too.
    pub rename: fn(&mut Json, &str),
    pub longest_name: fn(&Json) -> usize,
    /// Whether a pool like this may have no nodes.
    pub may_be_empty: fn(&Json) -> bool,
    /// Whether this argument of a cluster, which recreates nodes, leaves those of this pool alone.
    pub spares: fn(&str, &Json) -> bool,
    pub describe: fn(&Json) -> Pool,
    /// Describes a planned pool, with what the cloud will add to it. The first is the pool as it is, if there is one.
    pub foresee: fn(Option<&Json>, &Json) -> Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Ready,
    /// It is being created, updated or deleted.
    Busy,
    Failed,
}

/// In the unit that the cloud creates pools in. Where that is per zone, `nodes` is the largest zone's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizing {
    pub nodes: u32,
    /// `None` while the autoscaler is off.
    pub bounds: Option<Bounds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
    /// The bounds count all zones together, although [`Sizing::nodes`] is per zone.
    pub is_total: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The read that serves all of a cluster's resources will do.
    Shared,
    Fresh,
}

/// One cluster's pools. Each write waits its turn, and then for its end.
#[async_trait]
pub trait Cloud: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    /// The same for all resources of one cluster.
    fn cluster_id(&self) -> String;

    /// Every pool as the API has it, with its current size. None if the cluster is gone.
    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Json>, Diagnostic>;

    /// Creates a pool from a document that was read, so whatever a create does not take has to be left out.
    /// Must fail, and change nothing, if the name is taken.
    async fn create(&self, pool: Json, job: &Job) -> Result<(), Diagnostic>;

    /// Switches the autoscaler on or off, and leaves the pool's size alone.
    async fn set_bounds(&self, name: &str, bounds: Option<Bounds>, job: &Job) -> Result<(), Diagnostic>;

    /// `Drain::HonoursBudgets` asks for the cloud's own budget-aware delete. A pool that is gone is no error.
    async fn delete(&self, name: &str, drain: Drain, job: &Job) -> Result<(), Diagnostic>;

    /// A client with credentials from the cloud's API, or a clause that says why there is none.
    async fn kubernetes(&self, job: &Job) -> Result<Cluster, String>;
}

pub fn name_of(pool: &Json) -> &str {
    pool["name"].as_str().unwrap_or_default()
}

pub(crate) fn named<'a>(pools: &'a [Json], name: &str) -> Option<&'a Json> {
    pools.iter().find(|pool| name_of(pool) == name)
}

impl Dialect {
    /// These pools as the forecast takes them.
    pub fn pools<'a>(&self, pools: impl IntoIterator<Item = &'a Json>) -> Pools {
        let labels = self.node_labels.iter().map(|label| (*label).to_owned()).collect();
        Pools { labels, pools: pools.into_iter().map(self.describe).collect() }
    }
}

impl Sizing {
    /// A cloud creates no pool outside its own bounds.
    pub(crate) fn within_bounds(self) -> Self {
        let nodes = match self.bounds {
            Some(Bounds { min, max, is_total: false }) => self.nodes.min(max).max(min),
            _ => self.nodes,
        };
        Self { nodes, ..self }
    }
}

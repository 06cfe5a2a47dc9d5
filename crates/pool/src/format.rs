//! How one cloud's pools are read and edited. No I/O.

use std::time::Duration;

use poolwright_drain::Node;
use poolwright_forecast::{self as forecast, Pools};
use poolwright_model::{Json, Value};

use crate::{Bounds, Size};

/// Functions that read and edit one cloud's pool documents. A document is a pool's JSON as the cloud's API has it. One
/// that was rebuilt from a state or a plan lacks the fields that only the cloud fills in.
pub struct PoolFormat {
    /// The Node label whose value is the pool's name, then any older ones that say the same.
    pub node_labels: &'static [&'static str],
    /// Decides whether a deletion may be left to the cloud.
    pub budget_aware_delete: BudgetAwareDelete,
    /// The names of the resource's arguments.
    pub arguments: Arguments,

    /// The pool's name. `None` if it is missing or empty.
    pub name: fn(&Json) -> Option<&str>,
    /// `None` if the document does not tell the number of nodes.
    pub size: fn(&Json) -> Option<Size>,
    /// `None` while the autoscaler is off.
    pub bounds: fn(&Json) -> Option<Bounds>,
    /// Maps the cloud's provisioning state.
    pub condition: fn(&Json) -> Condition,
    /// The value of one of our marks, which are tags or labels on the pool.
    pub mark: for<'a> fn(&'a Json, &str) -> Option<&'a str>,
    /// The cloud's constraints on a pool like this one.
    pub limits: fn(&Json) -> Limits,
    /// Whether two reads of one name may be the same pool. False if an immutable field differs.
    pub may_be_same_pool: fn(&Json, &Json) -> bool,

    /// Sets the name wherever the document holds it, including ids and labels.
    pub set_name: fn(&mut Json, &str),
    /// Sets the number of nodes, which is for each zone if the cloud counts so.
    pub set_size: fn(&mut Json, u32),
    /// `None` switches the autoscaler off.
    pub set_bounds: fn(&mut Json, Option<Bounds>),
    /// Sets one of our marks, or with `None` removes it.
    pub set_mark: fn(&mut Json, &str, Option<&str>),

    /// Describes an existing pool for the forecast.
    pub describe: fn(&Json) -> forecast::Pool,
    /// Describes a planned pool for the forecast, with what the cloud will add to it. The first argument is the
    /// existing pool, if any.
    pub describe_planned: fn(Option<&Json>, &Json) -> forecast::Pool,
    /// Whether this argument of a cluster, which recreates nodes, leaves those of this pool alone.
    pub is_unaffected_by: fn(&Json, &str) -> bool,
    /// Extra sentences for the plan's warning about this pool's rotation, given its planned values.
    pub rotation_notes: fn(&Json, &Value) -> Vec<&'static str>,
}

/// A pool's provisioning state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// No operation is running, and the last one succeeded.
    Ready,
    /// The cloud is creating it.
    Creating,
    /// The cloud is updating, scaling or upgrading it.
    Updating,
    /// The cloud is deleting it.
    Deleting,
    /// Its last operation failed. It may still have nodes, and pods on them.
    Failed,
    /// The cloud gives no state, or one that we do not know.
    Unknown,
}

impl Condition {
    pub(crate) fn is_busy(self) -> bool {
        matches!(self, Self::Creating | Self::Updating | Self::Deleting)
    }
}

/// Whether the cloud can delete a pool within its pods' disruption budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetAwareDelete {
    /// Its plain delete does, so a deletion is left to it unless the user asks for more.
    ByDefault,
    /// Its delete does if the request asks for it.
    OnRequest,
    /// Its delete never does, so only our own drain protects budgets.
    Unavailable,
}

/// What the resource's arguments are called.
pub struct Arguments {
    /// The argument that holds the pool's name.
    pub name: &'static str,
    /// The arguments that hold the number of nodes.
    pub size: &'static [&'static str],
    /// The arguments that decide which pods can run on the pool, and the blocks that hold only such arguments.
    pub disruptive: &'static [&'static str],
    /// Whether this argument's value refers to another resource by a name that stays known while that one is replaced.
    pub is_reference: fn(&str, &Value) -> bool,
    /// The machine type.
    pub machine: &'static str,
    /// A block that holds some of the disruptive ones, and hides them while it is unknown as a whole.
    pub node_block: Option<&'static str>,
    /// The soak that a pool's configuration gives in its upgrade settings.
    pub upgrade_soak: fn(&Value) -> Option<Duration>,
    /// `None` if the resource has no deletion protection.
    pub protection: Option<Protection>,
    /// The flag with which the cloud's own upgrade deletes the pods that budgets hold.
    pub forced_upgrade: Option<&'static str>,
}

/// An argument of the resource that forbids deleting a pool, and so rotating it.
#[derive(Clone, Copy)]
pub struct Protection {
    /// The argument's name.
    pub argument: &'static str,
    /// The value that forbids deletion.
    pub forbids: &'static str,
    /// The value that an error suggests instead.
    pub allows: &'static str,
}

/// The cloud's constraints on one pool.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most characters that its name may have.
    pub longest_name: usize,
    /// How many zones each get the requested number of nodes. 1 if the cloud counts the pool as a whole.
    pub zones: u32,
    /// Whether the pool may have no nodes.
    pub may_be_empty: bool,
    /// The cloud may refuse to create it with nodes, or without its autoscaler.
    pub grows_only_on_demand: bool,
    /// Its nodes may be Ready before they have its labels and taints.
    pub is_labelled_late: bool,
    /// Why it cannot be rotated, and the cure.
    pub unrotatable: Option<&'static str>,
}

impl PoolFormat {
    /// Whether the cloud takes nodes away with no regard for budgets, so that only our own drain protects them.
    pub fn breaks_budgets(&self) -> bool {
        self.budget_aware_delete == BudgetAwareDelete::Unavailable
    }

    /// Converts pool documents to the forecast's input.
    pub fn pools<'a>(&self, documents: impl IntoIterator<Item = &'a Json>) -> Pools {
        let labels = self.node_labels.iter().map(|label| (*label).to_owned()).collect();
        Pools { labels, pools: documents.into_iter().map(self.describe).collect(), auto_provisioning: None }
    }

    /// The name of the Node's pool, from its labels.
    pub fn pool_of<'a>(&self, node: &'a Node) -> Option<&'a str> {
        self.node_labels.iter().find_map(|label| node.labels.get(label))
    }

    pub(crate) fn nodes_of<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>, pool: &str) -> Vec<&'a Node> {
        nodes.into_iter().filter(|node| self.pool_of(node) == Some(pool)).collect()
    }

    pub(crate) fn find<'a>(&self, documents: &'a [Json], name: &str) -> Option<&'a Json> {
        documents.iter().find(|document| (self.name)(document) == Some(name))
    }
}

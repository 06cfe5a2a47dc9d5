//! What `poolwright check` must know of a cloud to take a plan's clusters and pools together, with no credentials.

use poolwright_cluster::Target;
use poolwright_forecast::{AutoProvisioning, Snapshot};
use poolwright_model::{Finding, Json, Plan, Value};

use crate::preflight::{ClusterPlan, PoolChange, Violation};
use crate::{PoolEdit, PoolManager, PoolResource};

/// One cloud's cluster and pool resource types, and how they relate.
pub struct Family {
    /// The cluster's resource type. If our provider does not serve it, `check` reads it only in a plan
    /// that also has a pool.
    pub cluster: &'static PoolResource,
    /// A second way in which a cluster declares a pool.
    pub default_pool: Option<&'static PoolResource>,
    /// The resource type that declares a single pool.
    pub pool: &'static PoolResource,
    /// The pool's argument that names its cluster.
    pub link: &'static str,
    /// The cluster that a cluster's or a pool's values name, if they are known.
    pub cluster_of: fn(&Value) -> Option<ClusterKey>,
    /// The cluster's attributes that hold an address of its API server.
    pub addresses: &'static [&'static str],
    /// Whether a kubeconfig's context is for this cluster, going by its Nodes, its name, and the plan's states of the
    /// cluster and its pools. `None` if they do not tell.
    pub recognises: fn(&ClusterKey, &[&Value], &Target, &Snapshot) -> Option<bool>,
    /// Whether the name that a kubeconfig gives a cluster is enough to choose its context, wherever its server is.
    pub is_found_by_name: bool,
    /// Fills in what a pool's document inherits from its cluster, from the cluster's values or from the Nodes.
    pub inherit_from_cluster: Option<fn(&mut Json, &Value, &Snapshot)>,
    /// `None` if the cloud's pod address ranges cannot be checked from a plan.
    pub pod_ranges: Option<PodRanges>,
    /// `None` if a pool's checks need no other resource of the plan.
    pub companions: Option<Companions>,
    /// The cloud's own node auto-provisioning, from a cluster's document.
    pub auto_provisioning: Option<fn(&Json) -> Option<AutoProvisioning>>,
    /// The pool's flag that has upstream's delete honour budgets, where the cloud's plain one does not.
    pub careful_delete: Option<&'static str>,
    /// The argument, and its value, with which a delete only forgets the object.
    pub abandoning: Option<(&'static str, &'static str)>,
    /// `Some` if upstream also rotates pools, which it does only with a temporary name that the user gives. Lists the
    /// arguments for which upstream rotates and we need not.
    pub also_rotated_upstream: Option<&'static [&'static str]>,
}

/// How to check pod address ranges, on a cloud where each node takes a block of a range for its pods.
pub struct PodRanges {
    /// What a plan asks of each pool that the resource declares, be it a cluster or a pool.
    pub pool_changes: fn(&Plan, &PoolManager) -> Vec<PoolChange>,
    /// Whether a cluster's document tells the size of such a range.
    pub has_range: fn(&Json) -> bool,
    /// The pool's argument that gives it a range of its own.
    pub own_range: Option<&'static str>,
    /// The name of a pool that a cluster's update deletes although none of its blocks is removed.
    pub removed_pool: Option<fn(&Plan) -> Option<&'static str>>,
    /// Evaluates the preflight rules that need no facts from the cloud.
    pub evaluate: fn(ClusterPlan) -> Vec<Violation>,
}

/// How to check pools that refer to resources which upstream still manages, such as a launch template.
pub struct Companions {
    /// Of several links to one type, the first whose argument is known decides.
    pub links: &'static [Link],
    /// Evaluates a pool's preflight rules, with the plan's other resources in place of the live cloud.
    pub evaluate_pool: fn(&SavedPool) -> Vec<Finding>,
    /// Evaluates the preflight rules for a cluster's update, given the states of the pools that stay in it.
    pub evaluate_cluster: fn(&Plan, &[&Value]) -> Vec<Finding>,
    /// Adds to an edit's documents what the forecast needs from the companions.
    pub add_facts: fn(&mut PoolEdit, &[Companion]),
}

/// A pool's argument that holds an attribute of another resource, or a list of them.
pub struct Link {
    /// The pool's argument, as a dotted path.
    pub argument: &'static str,
    /// The other resource's type, such as `aws_launch_template`.
    pub type_name: &'static str,
    /// The other resource's attribute whose value the argument holds.
    pub attribute: &'static str,
}

/// A resource of a saved plan that a pool is to use.
#[derive(Clone, Debug)]
pub struct Companion {
    /// Such as `aws_launch_template`.
    pub type_name: &'static str,
    /// The resource's address in the plan.
    pub address: String,
    /// Null if the plan creates or replaces it.
    pub prior: Value,
    /// Its planned values, which may be partly unknown.
    pub planned: Value,
    /// The plan does not show the link, and this is the likeliest of several.
    pub is_guessed: bool,
}

/// A pool that a saved plan creates or updates. A replacement is a create.
pub struct SavedPool<'a> {
    /// The pool's plan, by our table.
    pub plan: &'a Plan,
    /// Whether one of our providers planned it.
    pub is_ours: bool,
    /// The cluster's values as the pool will find them, if the plan has it.
    pub cluster: Option<&'a Value>,
    /// The plan's other resources that the pool refers to.
    pub companions: &'a [Companion],
    /// How many other pools of the plan are in that cluster while this one's new object exists.
    pub beside: usize,
}

/// Identifies a cluster. The account and the location are optional, as a configuration may leave them to its provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterKey {
    /// The subscription, project or account.
    pub account: Option<String>,
    /// The resource group, location or region.
    pub place: Option<String>,
    /// The cluster's name, in lower case.
    pub name: String,
}

impl ClusterKey {
    /// Lowers the case of each part, as keys are compared without case.
    pub fn new(account: Option<&str>, place: Option<&str>, name: &str) -> Self {
        Self { account: account.map(str::to_lowercase), place: place.map(str::to_lowercase), name: name.to_lowercase() }
    }

    /// Whether both may name one cluster. A part that either leaves out matches anything.
    pub fn may_be(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        self.name == other.name && agree(&self.account, &other.account) && agree(&self.place, &other.place)
    }
}

//! What `poolwright check` must know of a cloud to take a plan's clusters and pools together, with no credentials.

use poolwright_cluster::Target;
use poolwright_forecast::{AutoProvisioning, Snapshot};
use poolwright_model::{Finding, Json, Plan, Value};

use crate::preflight::{ClusterPlan, Found, PoolChange};
use crate::{PoolEdit, PoolManager, PoolResource};

/// One cloud's cluster and pool resource types, and how they relate.
pub struct Family {
    /// If the provider does not serve this type, `check` reads it only in a plan that also has a pool.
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
    /// Whether the Nodes or the kubeconfig's name prove or disprove that it is for this cluster, given the states of
    /// the cluster and of its pools as far as the plan has them.
    pub recognises: fn(&ClusterKey, &[&Value], &Target, &Snapshot) -> Option<bool>,
    /// Whether the name that a kubeconfig gives a cluster is enough to choose its context, wherever its server is.
    pub is_found_by_name: bool,
    /// Gives a pool's document what it takes from its cluster, as the cluster's values or the Nodes show it.
    pub situate: Option<fn(&mut Json, &Value, &Snapshot)>,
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
    /// If upstream rotates pools too, which it does only through a name that the user gives: the arguments for which
    /// it does so and we need not.
    pub also_rotated_upstream: Option<&'static [&'static str]>,
}

/// For a cloud on which each node takes a block of a range for its pods.
pub struct PodRanges {
    /// What a plan asks of each pool that the resource declares, be it a cluster or a pool.
    pub pool_changes: fn(&Plan, &PoolManager) -> Vec<PoolChange>,
    /// Whether a cluster's document tells the size of such a range.
    pub has_range: fn(&Json) -> bool,
    /// The pool's argument that gives it a range of its own.
    pub own_range: Option<&'static str>,
    /// The pool that a cluster's update deletes although no block of it goes.
    pub removed_pool: Option<fn(&Plan) -> Option<&'static str>>,
    /// The preflight rules that are only arithmetic.
    pub judge: fn(ClusterPlan) -> Vec<Found>,
}

/// For a cloud whose pools name resources that stay with upstream, such as a launch template.
pub struct Companions {
    /// Of several links to one type, the first whose argument is known decides.
    pub links: &'static [Link],
    /// The preflight rules, with the plan's other resources in place of the live cloud.
    pub judge_pool: fn(&SavedPool) -> Vec<Finding>,
    /// The same for an update of a cluster, given the states of the pools that stay in it.
    pub judge_cluster: fn(&Plan, &[&Value]) -> Vec<Finding>,
    /// Gives an edit's documents what the forecast needs of the companions.
    pub situate: fn(&mut PoolEdit, &[Companion]),
}

/// A pool's argument that holds an attribute of another resource, or a list of them.
pub struct Link {
    /// A dotted path.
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
    /// How many pools the plan has in that cluster that exist beside this one's new object.
    pub beside: usize,
}

/// A configuration may leave the outer parts to its provider block.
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

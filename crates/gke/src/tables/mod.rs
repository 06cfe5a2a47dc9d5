//! Every argument, declared once.
//!
//! A row's `via` tag is the field of the update request that carries it, dotted where the request wraps the value. A
//! tag that starts with `:` names a call of its own. A path that starts with `@` is not in the API's document: the
//! resource adds it when it reads the object.

mod addons;
mod cluster;
mod common;
mod containerd;
mod forms;
mod kubelet;
mod linux;
mod network;
mod node_config;
mod operations;
mod pool;
mod provider;
mod scaling;
mod security;
#[cfg(test)]
mod tests;

use poolwright_model::Type::{self, Block, Blocks, Text};
use poolwright_model::Update::{InPlace, Replace, Rotate};
use poolwright_model::{Arg, Json, Spec, Table, Timeouts, Value, document, join};

use self::common::DELETION_POLICIES;
use crate::name::DEFAULT_POOL;

pub(crate) use self::forms::{in_seconds, is_reached};
pub use self::provider::SETTINGS;

/// The rows that every resource has.
#[rustfmt::skip]
pub(crate) const RESOURCE: Table = &[
    Arg::output("id", Text, "@id", "The full name of the object."),
    Arg::new("project", Text, "@project", Replace, "The project. Omitted, the provider's.").kept(),
    Arg::local("deletion_policy", Text, "`PREVENT` refuses to destroy the object, and `ABANDON` only forgets it.")
        .kept().must(DELETION_POLICIES),
];

#[rustfmt::skip]
const LOCATION_ROWS: Table = &[
    Arg::new("location", Type::Form(&forms::LINK), "@location", Replace,
        "The cluster's region or zone. Omitted, the provider's.")
        .kept(),
    Arg::output("operation", Text, "@operation", "Always empty. It is here for hand-over."),
];

#[rustfmt::skip]
const POOL_ROWS: Table = &[
    Arg::new("cluster", Type::Form(&forms::LINK), "@cluster", Replace, "The cluster's name or id.").required(),
    Timeouts::block(&[Timeouts::CREATE, Timeouts::UPDATE, Timeouts::DELETE]),
];

/// The resource `google_container_node_pool`.
pub static POOL: Spec = Spec {
    rules: crate::rules::POOL,
    preflight_rules: &[("", crate::rules::preflight::POOL_RULES)],
    timeouts: Timeouts { create: 120, read: 20, update: 120, delete: 120 },
    example: include_str!("node_pool.tf"),
    import_ids: &[
        "projects/PROJECT/locations/LOCATION/clusters/CLUSTER/nodePools/NAME",
        "PROJECT/LOCATION/CLUSTER/NAME",
        "LOCATION/CLUSTER/NAME",
    ],
    migrate: Some(|_, state| fill_effective_taints(state)),
    ..Spec::new(
        "gke",
        "google_container_node_pool",
        1,
        join!(RESOURCE, LOCATION_ROWS, POOL_ROWS, pool::POOL),
        "A group of like nodes in a GKE cluster.",
    )
};

/// One `node_pool` block of a cluster, or its default pool.
pub(crate) static INLINE_POOL: Spec = Spec::new("gke", "node_pool", 0, pool::POOL, "");

#[rustfmt::skip]
const CLUSTER_ROWS: Table = &[
    Arg::new("node_config", Block(node_config::NODE_CONFIG), "nodeConfig", Rotate,
        "What the default pool's nodes are made of. With `remove_default_node_pool`, it is used only at creation.")
        .kept().at_most(Rotate).yields(|at| at.config("remove_default_node_pool").is_true()),
    Arg::new("node_pool", Blocks(pool::POOL), "nodePools", InPlace,
        "A pool that is managed with the cluster. While there are none, the state lists every pool.")
        .kept().at_most(Rotate).keyed_by(&["name"]).injected(is_removed_default_pool),
    Arg::output("node_pool_source", Text, "@poolSource",
        "`inline` if `node_pool` holds declared pools, and `cloud` if it lists every pool."),
    Arg::output("unfinished_step", Text, "@unfinished", "What the cluster's creation left undone, if anything."),
    Timeouts::ALL,
];

/// The resource `google_container_cluster`.
pub static CLUSTER: Spec = Spec {
    rules: crate::rules::CLUSTER,
    preflight_rules: &[
        ("", crate::rules::preflight::CLUSTER_RULES),
        ("node_pool", crate::rules::preflight::POOL_RULES),
    ],
    timeouts: Timeouts { create: 90, read: 90, update: 90, delete: 90 },
    example: include_str!("cluster.tf"),
    import_ids: &["projects/PROJECT/locations/LOCATION/clusters/NAME", "PROJECT/LOCATION/NAME", "LOCATION/NAME"],
    migrate: Some(|_, state| {
        fill_effective_taints(state);
        state.get_mut("node_pool").and_then(Json::as_array_mut).into_iter().flatten().for_each(fill_effective_taints);
    }),
    ..Spec::new(
        "gke",
        "google_container_cluster",
        2,
        join!(
            RESOURCE,
            LOCATION_ROWS,
            cluster::GENERAL,
            network::NETWORK,
            security::SECURITY,
            addons::ADDONS,
            scaling::SCALING,
            operations::OPERATIONS,
            CLUSTER_ROWS,
        ),
        "A GKE cluster.",
    )
};

/// Modules declare the default pool inline only to shape it for the minutes that it exists.
fn is_removed_default_pool(cluster: &Value, name: &str) -> bool {
    name == DEFAULT_POOL && cluster.get("id").text().is_some() && cluster.get("remove_default_node_pool").is_true()
}

/// Fills in `effective_taints`, by which GKE's own taints are recognised. A state of hashicorp/google 4 lacks it, and
/// has every taint in `taint`.
fn fill_effective_taints(holder: &mut Json) {
    if let Some(config) = holder.pointer_mut("/node_config/0").filter(|config| config.get("effective_taints").is_none())
    {
        document::set(config, "effective_taints", config["taint"].clone());
    }
}

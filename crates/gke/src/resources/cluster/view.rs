//! A cluster as the tables read it.

use poolwright_model::document::{self, get};
use poolwright_model::{Json, Value};

use super::labels;
use super::requests::IP_ENDPOINTS;
use super::state::{FAILED_CREATION, INLINE, POOL_REMOVAL};
use crate::cluster_view::plain_view;
use crate::json::{failure, items, name_of, pool_in};
use crate::name::{ClusterName, DEFAULT_POOL};
use crate::pool::FORMAT;
use crate::settings::Settings;
use crate::tables::CLUSTER;

/// The names of the pools that belong in `node_pool`, some of which may be gone.
pub(super) fn listed_pools<'a>(live: &'a Json, state: &'a Value) -> Vec<&'a str> {
    let mut names: Vec<_> = state.get("node_pool").items().iter().filter_map(|pool| pool.get("name").text()).collect();
    if state.get("node_pool_source").as_str() == Some(INLINE) {
        return names;
    }
    if state.get("skip_node_pool_refresh").is_true() {
        return Vec::new();
    }
    // Leave out temporary and auto-provisioned pools, so that no plan offers to remove them.
    let is_transient = |pool: &Json| FORMAT.is_temporary(pool) || pool["autoscaling"]["autoprovisioned"] == true;
    for name in items(&live["nodePools"]).iter().filter(|pool| !is_transient(pool)).map(name_of) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// The cluster's document, with the labels and pools that `state` says this resource manages. `pools` are the documents
/// of its pools.
pub(super) fn view(live: &Json, name: &ClusterName, pools: &[Json], state: &Value, settings: &Settings) -> Json {
    let mut cluster = plain_view(live, name);
    labels::graft(&mut cluster, state, settings);
    let mut set = |path: &str, value: Json| document::set(&mut cluster, path, value);
    set("nodePools", listed_pools(live, state).into_iter().filter_map(|name| FORMAT.view(pools, name)).collect());
    // Upstream reads a control plane with no address at all as one with no public address.
    if get(live, IP_ENDPOINTS)["enabled"] == false {
        set(&format!("{IP_ENDPOINTS}.enablePublicEndpoint"), false.into());
    }
    set("@poolSource", state.get("node_pool_source").to_json());

    let is_unfinished = match state.get("unfinished_step").as_str() {
        Some(FAILED_CREATION) => failure(live).is_some(),
        Some(POOL_REMOVAL) => pool_in(live, DEFAULT_POOL).is_some(),
        _ => false,
    };
    if is_unfinished {
        set("@unfinished", state.get("unfinished_step").to_json());
    }

    // Without a default pool, the API shows some other pool's settings in `nodeConfig`. That is not drift.
    match FORMAT
        .view(items(&live["nodePools"]), DEFAULT_POOL)
        .filter(|_| !state.get("remove_default_node_pool").is_true())
    {
        Some(pool) => {
            set("nodeConfig", pool["config"].clone());
            set("currentNodeVersion", pool["version"].clone());
        }
        None if state.get("node_config").is_empty() || state.get("node_config").has_unknown() => {}
        None => {
            let stored = Value::object([("node_config", state.get("node_config").clone())]);
            set("nodeConfig", CLUSTER.request(&stored)["nodeConfig"].clone());
            if let taints @ Value::List(_) = stored.at("node_config.effective_taints") {
                set("nodeConfig.taints", taints.to_json());
            }
        }
    }
    cluster
}

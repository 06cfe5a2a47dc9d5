//! A live cluster's document as its table reads it. No I/O.

use poolwright_model::table::rows;
use poolwright_model::{Json, Value, document};

use crate::agent_pool::profile::{self, name_of};
use crate::agent_pool::resources::{DEFAULT_POOL, default_pool};
use crate::agent_pool::{self, FORMAT};
use crate::id::ClusterId;
use crate::retry;
use crate::specs::CLUSTER;
use crate::tables::addons::ADDONS;

/// A live cluster's values, as its pools' rules see them.
pub(crate) fn values(id: &ClusterId, cluster: &Json) -> Value {
    CLUSTER.read_all(&with_default_pool(id, cluster, &Value::Null), &Value::Null)
}

/// Grafts in the default pool. An import takes the first system pool. If the pool that the state names is gone, no
/// other takes its place, as that one may belong to another resource.
pub(super) fn with_default_pool(id: &ClusterId, cluster: &Json, values: &Value) -> Json {
    let is_permanent_system = |pool: &&Json| pool["mode"] == "System" && !FORMAT.is_temporary(pool);
    let name = match default_pool(values) {
        Value::Null => profile::entries(cluster).iter().find(is_permanent_system).map(name_of),
        pool => pool.get("name").text(),
    };
    let mut document = grafted(id, retry::with_running_version(cluster.clone(), retry::CLUSTER_VERSION));
    let pool = name.and_then(|name| agent_pool::view(cluster, name)).unwrap_or_default();
    document::set(&mut document, retry::UNFINISHED_FIELD, retry::unfinished_step(values, [cluster, &pool]));
    document::set(&mut document, DEFAULT_POOL, pool);
    document
}

/// Adds the grafts that need no further request.
pub(super) fn grafted(id: &ClusterId, mut cluster: Json) -> Json {
    document::set(&mut cluster, "@id", id.to_string());
    document::set(&mut cluster, "@resourceGroup", id.group.name.as_str());
    let nodes = cluster["properties"]["nodeResourceGroup"].as_str();
    let nodes = nodes.map(|group| format!("/subscriptions/{}/resourceGroups/{group}", id.group.subscription));
    document::set(&mut cluster, "@nodeResourceGroupId", nodes);
    // The portal changes the case of add-ons' names and of their settings.
    for field in rows(ADDONS).into_iter().filter_map(|row| row.field) {
        respell(&mut cluster, &field);
    }
    cluster
}

fn respell(object: &mut Json, path: &str) {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    let Json::Object(fields) = object else { return };
    let other = fields.keys().find(|own| *own != key && own.eq_ignore_ascii_case(key)).cloned();
    if let Some(value) = other.and_then(|other| fields.remove(&other)) {
        fields.entry(key).or_insert(value);
    }
    if let Some(inner) = fields.get_mut(key).filter(|_| !rest.is_empty()) {
        respell(inner, rest);
    }
}

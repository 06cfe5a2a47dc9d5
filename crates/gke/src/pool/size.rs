//! A pool's size and its autoscaler's bounds, as they are read from its document and written to it. No I/O.

use std::collections::BTreeMap;

use poolwright_model::{Json, Value, document};
use poolwright_pool::{Bounds, Size};
use serde_json::json;

use crate::api::{InstanceGroups, group_address};
use crate::json::{count, items};

/// The API's pool with its size added. Only the instance groups know the size.
pub(crate) fn with_size(pool: &Json, groups: &InstanceGroups) -> Json {
    let urls = items(&pool["instanceGroupUrls"]).iter().filter_map(Json::as_str);
    let listed = urls.clone().count();
    let own: Vec<_> = urls.filter_map(|url| Some((group_address(url)?.0.1, groups.get(url)?))).collect();
    let mut sizes = BTreeMap::<&str, i64>::new();
    for (zone, group) in &own {
        *sizes.entry(zone).or_default() += i64::from(group.target_size);
    }
    let node_count = sizes.values().sum::<i64>() / own.len().max(1) as i64;
    let mut view = pool.clone();
    document::set(&mut view, "@nodeCount", node_count);
    // If Compute does not list a group, its size is unknown, not zero.
    let sizes = (listed > 0 && own.len() == listed).then_some(sizes);
    document::set(&mut view, "@zones", json!({"nodeCount": node_count, "sizes": sizes}));
    document::set(&mut view, "@instanceGroups", Json::from_iter(own.iter().map(|(_, group)| &*group.instance_group)));
    view
}

/// Whether the pool or cluster with these values has turned off reading sizes.
pub(crate) fn ignores_size(values: &Value) -> bool {
    values.get("ignore_node_count_changes").is_true()
}

/// If the pool's size was not read, takes it from the state, or else from `initialNodeCount`.
pub(crate) fn fill_unread_size(pool: &mut Json, state: &Value) {
    if pool["@zones"].get("sizes").is_some_and(Json::is_null) {
        let nodes = state.get("node_count").as_int().or(pool["initialNodeCount"].as_i64()).unwrap_or_default();
        document::set(pool, "@nodeCount", nodes);
        document::set(pool, "@zones.nodeCount", nodes);
        if pool["@instanceGroups"] == json!([]) {
            document::set(pool, "@instanceGroups", state.get("managed_instance_group_urls").to_json());
        }
    }
}

/// The pool's size as Compute reported it for each zone, or the planned size if a plan has resized it. `None` if a zone
/// could not be read.
pub(crate) fn size(pool: &Json) -> Option<Size> {
    let each = count(&pool["@nodeCount"]).or(count(&pool["initialNodeCount"])).unwrap_or_default();
    let read = Some(&pool["@zones"]).filter(|read| read.is_object() && read["nodeCount"] == pool["@nodeCount"]);
    if read.is_some_and(|read| read["sizes"].is_null()) {
        return None;
    }
    let zones = items(&pool["locations"]).iter().filter_map(Json::as_str);
    let sizes = zones.map(|zone| read.and_then(|read| count(&read["sizes"][zone])).unwrap_or(each));
    Some(Size { total: sizes.clone().reduce(u32::saturating_add)?, largest_zone: sizes.max()? })
}

pub(crate) fn set_size(pool: &mut Json, nodes: u32) {
    document::set(pool, "@nodeCount", nodes);
    document::set(pool, "initialNodeCount", nodes);
    document::take(pool, "@zones");
}

pub(crate) fn bounds(pool: &Json) -> Option<Bounds> {
    let autoscaling = Some(&pool["autoscaling"]).filter(|autoscaling| autoscaling["enabled"] == true)?;
    let limit = |field: &str| count(&autoscaling[field]).unwrap_or_default();
    let is_total = limit("totalMaxNodeCount") > 0;
    let [min, max] = bound_fields(is_total).map(limit);
    Some(Bounds { min, max, is_total })
}

fn bound_fields(is_total: bool) -> [&'static str; 2] {
    if is_total { ["totalMinNodeCount", "totalMaxNodeCount"] } else { ["minNodeCount", "maxNodeCount"] }
}

/// The pool's autoscaling settings with other bounds.
pub(crate) fn autoscaling(pool: &Json, bounds: Option<Bounds>) -> Json {
    let Some(Bounds { min, max, is_total }) = bounds else { return json!({"enabled": false}) };
    let [least, most] = bound_fields(is_total);
    let mut autoscaling = json!({"enabled": true, least: min, most: max});
    document::set(&mut autoscaling, "locationPolicy", pool["autoscaling"]["locationPolicy"].clone());
    autoscaling
}

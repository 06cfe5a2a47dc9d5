//! The bodies of a create and of the two updates. An update is a list of differences, not a document. No I/O.

use poolwright_model::document::{self, prune};
use poolwright_model::{Json, Value};
use serde_json::json;

use crate::ami::kubernetes_minor;
use crate::fields::{DESIRED, MAX, MIN, count, has_custom_ami, size, strings_at};
use crate::tags::is_reserved;

/// The fields that CreateNodegroup takes. `warmPoolConfig` has no argument, but a copy of a live group keeps it.
const CREATED_WITH: [&str; 18] = [
    "amiType",
    "capacityType",
    "diskSize",
    "instanceTypes",
    "labels",
    "launchTemplate",
    "nodeRepairConfig",
    "nodeRole",
    "nodegroupName",
    "releaseVersion",
    "remoteAccess",
    "scalingConfig",
    "subnets",
    "tags",
    "taints",
    "updateConfig",
    "version",
    "warmPoolConfig",
];

pub(super) fn create_request(group: &Json) -> Json {
    let mut request = Json::from_iter(CREATED_WITH.map(|field| (field, group[field].clone())));
    document::set(&mut request, "launchTemplate", template(group));
    document::set(&mut request, "taints", Vec::from_iter(taints(group).iter().map(taint)));
    if let Json::Object(fields) = &mut request {
        fields.retain(|_, value| !value.is_null());
    }
    prune(&mut request);
    request
}

/// The request that creates a copy of a live group. EKS refuses some of the fields that it reports.
pub(super) fn recreate_request(mut group: Json) -> Json {
    if has_custom_ami(&group) {
        ["amiType", "releaseVersion", "version"].into_iter().for_each(|field| drop(document::take(&mut group, field)));
    }
    if !group["launchTemplate"].is_null() {
        document::take(&mut group, "diskSize");
    }
    let mut tags = strings_at(&group, "tags");
    tags.retain(|key, _| !is_reserved(key));
    document::set(&mut group, "tags", json!(tags));
    create_request(&group)
}

/// The body of UpdateNodegroupConfig, if anything differs. `wanted` is `live` with the planned changes. Once labels or
/// taints are in the `prior` state, only those that the plan showed are removed.
pub(super) fn config_update(live: &Json, wanted: &Json, prior: &Value) -> Option<Json> {
    let (labels, mut new_labels) = (strings_at(live, "labels"), strings_at(wanted, "labels"));
    let was_shown = |key: &str| prior.get("labels").is_null() || !prior.get("labels").get(key).is_null();
    let old_labels = Vec::from_iter(labels.keys().filter(|key| !new_labels.contains_key(*key) && was_shown(key)));
    new_labels.retain(|key, value| labels.get(key) != Some(value));

    let shown = Vec::from_iter(prior.get("taint").items().iter().map(Value::to_json));
    let is_among =
        |taints: &[Json], it: &Json| taints.iter().any(|own| ["key", "effect"].iter().all(|k| own[k] == it[k]));
    let goes = |it: &&Json| !is_among(taints(wanted), it) && (shown.is_empty() || is_among(&shown, it));
    let old_taints = Vec::from_iter(taints(live).iter().filter(goes).map(taint));
    let is_new = |it: &Json| taints(live).iter().all(|held| taint(held) != *it);
    let new_taints = Vec::from_iter(taints(wanted).iter().map(taint).filter(is_new));

    let mut request = json!({
        "labels": {"addOrUpdateLabels": new_labels, "removeLabels": old_labels},
        "taints": {"addOrUpdateTaints": new_taints, "removeTaints": old_taints},
    });
    // Send the count only if the plan changes it or the bounds exclude it: an autoscaler may have moved it since.
    for (path, value) in [(MIN, count(wanted, MIN)), (MAX, count(wanted, MAX)), (DESIRED, size(wanted))] {
        document::set(&mut request, path, value.filter(|value| Some(*value) != count(live, path)));
    }
    for whole in ["updateConfig", "nodeRepairConfig"].into_iter().filter(|field| wanted[field] != live[field]) {
        document::set(&mut request, whole, wanted[whole].clone());
    }
    prune(&mut request);
    (request != json!({})).then_some(request)
}

/// A request that removes only the taints whose key `request` both adds and removes.
pub(super) fn clashing_removals(request: &Json) -> Option<Json> {
    let [added, removed] = ["addOrUpdateTaints", "removeTaints"].map(|list| request["taints"][list].as_array());
    let (added, removed) = added.zip(removed)?;
    let clashes = Vec::from_iter(removed.iter().filter(|old| added.iter().any(|new| new["key"] == old["key"])));
    (!clashes.is_empty()).then(|| json!({"taints": {"removeTaints": clashes}}))
}

/// The body of UpdateNodegroupVersion. EKS defaults to the cluster's version and the newest release, so unchanged
/// values are sent too.
pub(super) fn version_update(live: &Json, wanted: &Json, force: bool) -> Option<Json> {
    let changes =
        |path| Some(document::get(wanted, path)).is_some_and(|it| !it.is_null() && it != document::get(live, path));
    let changes_template = changes("launchTemplate.version");
    if !changes_template && !changes("version") && !changes("releaseVersion") {
        return None;
    }
    let of_release = wanted["releaseVersion"].as_str().and_then(kubernetes_minor).map(|minor| minor.to_string());
    let version = wanted["version"].as_str().or(of_release.as_deref()).or(live["version"].as_str());
    let (mut request, is_custom) = (json!({"force": force}), has_custom_ami(live));
    for (field, value) in [("version", version), ("releaseVersion", wanted["releaseVersion"].as_str())] {
        // With a custom AMI, EKS reports a version and a release, but refuses them in a request.
        document::set(&mut request, field, value.filter(|_| !is_custom || changes(field)));
    }
    document::set(&mut request, "launchTemplate", template(wanted).filter(|_| changes_template || is_custom));
    Some(request)
}

/// Replies hold both the id and the name, and a request may hold only one.
fn template(group: &Json) -> Option<Json> {
    let template = &group["launchTemplate"];
    let key = ["id", "name"].into_iter().find(|key| template[key].as_str().is_some_and(|it| !it.is_empty()))?;
    Some(json!({key: template[key], "version": template["version"]}))
}

fn taints(group: &Json) -> &[Json] {
    group["taints"].as_array().map_or(&[], Vec::as_slice)
}

/// An empty value is left out, as EKS has been seen to refuse one.
fn taint(held: &Json) -> Json {
    let mut taint = json!({"key": held["key"], "effect": held["effect"]});
    document::set(&mut taint, "value", held["value"].as_str().filter(|value| !value.is_empty()));
    taint
}

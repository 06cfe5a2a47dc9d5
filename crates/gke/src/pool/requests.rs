//! The requests that create and change a pool. No I/O.

use poolwright_cloud::Request;
use poolwright_model::Json;
use poolwright_model::document::{self, prune, without_grafts};
use poolwright_model::table::Patch;
use serde_json::json;

use crate::calls::{Call, fields, keep_one_batch_size};
use crate::json::items;
use crate::name::PoolName;
use crate::{added, machine};

/// What a pool's generated name starts with if it has no `name_prefix`.
pub(crate) const GENERATED_PREFIX: &str = "terraform-";
/// The fields that are sent in one call, so that GKE recreates the nodes only once.
const MACHINE: [&str; 5] = ["machineType", "diskType", "diskSizeGb", "bootDisk", "storagePools"];
/// The calls to send first. They decide how later calls recreate nodes, or must allow the size that a later call sets.
const FIRST: [&str; 4] = ["upgradeSettings", "nodeDrainConfig", ":setManagement", ":setAutoscaling"];
/// The API's two fields for the boot disk's size, and for its type.
const DISK: [(&str, &str); 2] =
    [("config.diskSizeGb", "config.bootDisk.sizeGb"), ("config.diskType", "config.bootDisk.diskType")];
const ON_BY_DEFAULT: [(&str, &str); 4] = [
    ("management", "autoRepair"),
    ("management", "autoUpgrade"),
    ("config.shieldedInstanceConfig", "enableIntegrityMonitoring"),
    ("config.gcfsConfig", "enabled"),
];

/// A name that sorts by age and leaves room for the prefix.
pub(crate) fn generated_name(prefix: Option<&str>) -> String {
    let prefix = prefix.unwrap_or(GENERATED_PREFIX);
    let now = jiff::Timestamp::now();
    let stamp = now.strftime(if prefix.len() > 14 { "%y%m%d" } else { "%Y%m%d%H%M%S" }).to_string();
    let room = 40_usize.saturating_sub(prefix.len() + stamp.len()).min(12);
    let random: String = std::iter::repeat_with(|| fastrand::digit(36)).take(room).collect();
    format!("{prefix}{stamp}{random}")
}

/// Whether GKE would taint a new pool with GPUs.
pub(crate) fn gpus_are_tainted(pools: &[Json]) -> bool {
    pools.iter().any(|pool| !added::has_gpus(&pool["config"]))
}

/// The pool to create from a document, named if it has no name.
pub(crate) fn creation(mut pool: Json, gpus_are_tainted: bool) -> Json {
    if !pool["name"].is_string() {
        let name = generated_name(pool["@namePrefix"].as_str());
        document::set(&mut pool, "name", name);
    }
    if let Some(size) = pool["@nodeCount"].as_i64().filter(|size| *size > 0) {
        document::set(&mut pool, "initialNodeCount", size);
    }
    if let Some(config) = pool.get_mut("config") {
        added::strip(config, gpus_are_tainted);
    }
    prune(&mut pool);
    without_grafts(pool)
}

/// The pool to create from the document of a live pool. `pools` are the cluster's present pools.
pub(crate) fn recreation(mut pool: Json, pools: &[Json]) -> Json {
    const REPORTED: [&str; 12] = [
        "conditions",
        "config.effectiveCgroupMode",
        "etag",
        "instanceGroupUrls",
        "kubeletCertInfo",
        "networkConfig.networkTierConfig",
        "networkConfig.podIpv4RangeUtilization",
        "podIpv4CidrSize",
        "selfLink",
        "status",
        "statusMessage",
        "updateInfo",
    ];
    let network = &pool["networkConfig"];
    let range_exists = pools.iter().any(|other| other["networkConfig"]["podRange"] == network["podRange"]);
    let joins_range = range_exists || network["createPodRange"] != true;
    let has_own_image =
        pool["config"]["imageType"].as_str().is_some_and(|image| image.to_uppercase().contains("CUSTOM"));
    let chosen_afresh = [
        ("networkConfig.createPodRange", joins_range),
        ("networkConfig.podIpv4CidrBlock", joins_range),
        ("networkConfig.additionalNodeNetworkConfigs", network["acceleratorNetworkProfile"].is_string()),
        ("config.nodeImageConfig", !has_own_image),
    ];
    for field in chosen_afresh.into_iter().filter(|(_, is)| *is).map(|(field, _)| field).chain(REPORTED) {
        document::take(&mut pool, field);
    }
    // A reply leaves out a flag that is off, and a create takes a missing one for its default.
    for (object, flag) in ON_BY_DEFAULT {
        if document::get(&pool, object).as_object().is_some_and(|fields| !fields.contains_key(flag)) {
            document::set(document::entry(&mut pool, object), flag, false);
        }
    }
    if let Some(settings) = pool.get_mut("upgradeSettings") {
        *settings = upgrade_settings(settings.take());
    }
    creation(pool, gpus_are_tainted(pools))
}

/// Where the API has two fields for one setting, makes them follow whichever the patch changed.
pub(crate) fn align(patch: &mut Patch) {
    keep_one_batch_size(patch);
    for (flat, nested) in DISK {
        let changed = |field| patch.changes.iter().any(|change| change.field == field);
        let (from, to) = if changed(nested) { (nested, flat) } else { (flat, nested) };
        if changed(from) && !document::get(&patch.body, to).is_null() {
            let value = document::get(&patch.body, from).clone();
            document::set(&mut patch.body, to, value);
        }
    }
    let is_retyped = patch.changes.iter().any(|change| change.arg.name == "disk_type");
    if is_retyped && *document::get(&patch.body, "config.bootDisk.diskType") != "hyperdisk-balanced" {
        document::take(&mut patch.body, "config.bootDisk.provisionedIops");
        document::take(&mut patch.body, "config.bootDisk.provisionedThroughput");
    }
}

/// The calls for a patch of the pool `live`, in the order to send them.
pub(crate) fn calls(name: &PoolName, live: &Json, mut patch: Patch, gpus_are_tainted: bool) -> Vec<Call> {
    align(&mut patch);
    let pool = &patch.body;
    let put = |key, mut body: Json| {
        document::set(&mut body, "etag", live["etag"].clone());
        Call { key, request: Request::put(name.path(), body) }
    };
    let post = |key, body| Call { key, request: Request::post(format!("{}{key}", name.path()), body) };

    let (machine, others): (Vec<_>, Vec<_>) = fields(&patch).into_iter().partition(|(key, _)| MACHINE.contains(key));
    let mut calls = Vec::new();
    for (key, body) in others {
        calls.push(match key {
            ":setSize" => post(key, json!({"nodeCount": pool["@nodeCount"]})),
            ":setManagement" => post(key, json!({"management": body[key]})),
            ":setAutoscaling" if body[key]["enabled"] == true => post(key, json!({"autoscaling": body[key]})),
            ":setAutoscaling" => post(key, json!({"autoscaling": {"enabled": false}})),
            "upgradeSettings" => put(key, json!({key: upgrade_settings(body[key].clone())})),
            "image" => put(key, with_image_type(body[key].clone(), pool)),
            "taints" => put(key, json!({key: {key: added::user_taints(&pool["config"], gpus_are_tainted)}})),
            "labels" => {
                let mut wrapper = body[key].clone();
                added::strip(&mut wrapper, false);
                put(key, json!({key: wrapper}))
            }
            _ => put(key, body),
        });
    }
    if !machine.is_empty() {
        let mut body: Json = machine.iter().map(|(key, body)| (*key, body[key].clone())).collect();
        if let Some(disk_type) = new_default_disk_type(&live["config"], &pool["config"]) {
            document::set(&mut body, "diskType", disk_type);
        }
        calls.push(put("machine", body));
    }
    calls.sort_by_key(|call| !FIRST.contains(&call.key));
    calls
}

/// The default disk type of the new machine series, if it differs from the old one's and no type is set. Otherwise an
/// update would keep the old type, which the new series may not support.
fn new_default_disk_type(before: &Json, after: &Json) -> Option<&'static str> {
    let [old, new] = [before, after].map(|config| config["machineType"].as_str().map(machine::default_disk_type));
    new.filter(|_| old != new && after["diskType"].is_null() && after["bootDisk"]["diskType"].is_null())
}

/// Removes the settings of the other upgrade strategy. GKE refuses them, and the live pool may still hold them.
pub(crate) fn upgrade_settings(mut settings: Json) -> Json {
    let foreign: &[_] =
        if settings["strategy"] == "BLUE_GREEN" { &["maxSurge", "maxUnavailable"] } else { &["blueGreenSettings"] };
    for field in foreign {
        document::take(&mut settings, field);
    }
    if settings["strategy"] == "SURGE" && settings["maxSurge"].is_null() && settings["maxUnavailable"].is_null() {
        document::set(&mut settings, "maxSurge", 1);
    }
    settings
}

fn with_image_type(mut image: Json, pool: &Json) -> Json {
    document::set(&mut image, "imageType", pool["config"]["imageType"].clone());
    image
}

/// Restores a GPU taint that an update left out because GKE seemed to manage it, if GKE then dropped it.
pub(crate) fn taint_repair(name: &PoolName, before: &Json, live: &Json, wanted: &Json) -> Option<Call> {
    let [before, now, wanted] = [before, live, wanted].map(|pool| items(&pool["config"]["taints"]));
    let lost =
        before.iter().filter(|taint| taint["key"] == added::GPU && wanted.contains(taint) && !now.contains(taint));
    let lost: Vec<_> = lost.cloned().collect();
    let taints = [added::user_taints(&live["config"], false), lost.clone()].concat();
    let body = json!({"taints": {"taints": taints}, "etag": live["etag"]});
    (!lost.is_empty()).then(|| Call { key: "taint repair", request: Request::put(name.path(), body) })
}

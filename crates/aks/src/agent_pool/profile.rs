//! A pool's document: its entry in the cluster's `agentPoolProfiles`, which is also the `properties` of its own object.

use poolwright_model::document::without_grafts;
use poolwright_model::table::{Change, Patch};
use poolwright_model::{Json, Value, document};
use poolwright_pool::Bounds;
use serde_json::json;

use crate::tables::pool::{DEFAULT_DRAIN_MINUTES, DEFAULT_SURGE, SPOT_KEY};
use crate::tables::set_if_absent;

const SURGE: &str = "upgradeSettings.maxSurge";
const UNAVAILABLE: &str = "upgradeSettings.maxUnavailable";
const DRAIN_TIMEOUT: &str = "upgradeSettings.drainTimeoutInMinutes";
const READ_ONLY: [&str; 6] = [
    "currentOrchestratorVersion",
    "eTag",
    "nodeImageVersion",
    "provisioningState",
    "status",
    "virtualMachineNodesStatus",
];

/// The cluster's `agentPoolProfiles`, unchanged.
pub(crate) fn entries(cluster: &Json) -> &[Json] {
    cluster["properties"]["agentPoolProfiles"].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn in_cluster(cluster: &Json) -> Vec<Json> {
    entries(cluster).iter().map(|entry| with_location(cluster, entry.clone())).collect()
}

pub(crate) fn with_location(cluster: &Json, mut entry: Json) -> Json {
    document::set(&mut entry, "@location", cluster["location"].clone());
    completed(entry)
}

/// The document in the reply to a GET of the pool's own address.
pub(crate) fn from_object(mut object: Json) -> Json {
    let mut pool = document::take(&mut object, "properties");
    document::set(&mut pool, "name", object["name"].clone());
    completed(pool)
}

/// Fills in `orchestratorVersion`, which a pool that was last written through an old API version lacks.
fn completed(mut pool: Json) -> Json {
    let running = pool["currentOrchestratorVersion"].clone();
    set_if_absent(&mut pool, "orchestratorVersion", running);
    pool
}

/// The body of a PUT to the pool's own address.
pub(crate) fn to_object(pool: Json) -> Json {
    let mut properties = without_grafts(pool);
    for key in READ_ONLY.into_iter().chain(["name"]) {
        document::take(&mut properties, key);
    }
    json!({"properties": properties})
}

/// Turns a planned request, or a live pool's document, into one that AKS accepts for a create.
pub(crate) fn for_create(mut pool: Json) -> Json {
    document::take(&mut pool, "powerState");
    set_if_absent(&mut pool, "type", "VirtualMachineScaleSets");
    let least = pool["minCount"].as_u64().filter(|_| is_autoscaled(&pool)).unwrap_or(0);
    if pool["count"].as_u64().unwrap_or(0) == 0 {
        let count = if pool["count"].is_null() && pool["mode"] == "System" { least.max(1) } else { least };
        document::set(&mut pool, "count", count);
    }
    if is_nonzero(document::get(&pool, UNAVAILABLE)) {
        set_if_absent(&mut pool, SURGE, "0");
    }
    if *document::get(&pool, DRAIN_TIMEOUT) == 0 {
        document::take(&mut pool, DRAIN_TIMEOUT);
    }
    make_consistent(&mut pool);
    pool
}

/// Updates the fields that depend on the patch's changes.
pub(crate) fn with_dependent_fields(Patch { body: mut pool, changes }: Patch, planned: &Value) -> Patch {
    let change = |name: &str| changes.iter().find(|change: &&Change| change.arg.name == name);
    let is_set = |name| change(name).is_some_and(|change| !change.after.is_null());
    let is_changed = |name| change(name).is_some();

    // A Spot pool accepts neither `maxSurge` nor `maxUnavailable`.
    for (argument, field) in [("max_surge", SURGE), ("max_unavailable", UNAVAILABLE)] {
        if is_spot(&pool) && !is_set(argument) && (is_changed(argument) || is_changed("priority")) {
            document::take(&mut pool, field);
        }
    }
    // The planned values also hold inherited defaults, which nobody chose.
    let is_chosen = |name, default| {
        is_set(name) || planned.at("upgrade_settings").block().get(name).text().is_some_and(|it| it != default)
    };
    if (is_changed("max_unavailable") || is_changed("max_surge"))
        && !is_chosen("max_surge", DEFAULT_SURGE)
        && !is_spot(&pool)
    {
        match [UNAVAILABLE, SURGE].map(|field| is_nonzero(document::get(&pool, field))) {
            [true, _] => document::set(&mut pool, SURGE, "0"),
            [false, false] => document::set(&mut pool, SURGE, DEFAULT_SURGE),
            [false, true] => {}
        }
    } else if is_set("max_surge") && !is_chosen("max_unavailable", "0") && is_nonzero(document::get(&pool, SURGE)) {
        document::set(&mut pool, UNAVAILABLE, "0");
    }
    if *document::get(&pool, DRAIN_TIMEOUT) == 0 {
        document::set(
            &mut pool,
            DRAIN_TIMEOUT,
            is_changed("drain_timeout_in_minutes").then_some(DEFAULT_DRAIN_MINUTES),
        );
    }
    if pool["gpuProfile"] == json!({}) {
        document::take(&mut pool, "gpuProfile");
    }
    if is_changed("priority") {
        strip_spot_taint_and_label(&mut pool);
    }
    make_consistent(&mut pool);
    Patch { body: pool, changes }
}

fn make_consistent(pool: &mut Json) {
    if is_autoscaled(pool) {
        set_if_absent(pool, "minCount", 0);
    } else {
        set_bounds(pool, None);
    }
    if !is_spot(pool) {
        document::take(pool, "scaleSetEvictionPolicy");
        document::take(pool, "spotMaxPrice");
    }
}

fn strip_spot_taint_and_label(pool: &mut Json) {
    if let Some(Json::Array(taints)) = pool.get_mut("nodeTaints") {
        taints.retain(|taint| !taint.as_str().is_some_and(|taint| taint.starts_with(SPOT_KEY)));
    }
    if let Some(Json::Object(labels)) = pool.get_mut("nodeLabels") {
        labels.remove(SPOT_KEY);
    }
}

fn is_nonzero(amount: &Json) -> bool {
    amount.as_str().is_some_and(|amount| !matches!(amount, "" | "0" | "0%"))
}

pub(crate) fn is_spot(pool: &Json) -> bool {
    pool["scaleSetPriority"] == "Spot"
}

pub(crate) fn is_windows(pool: &Json) -> bool {
    pool["osType"] == "Windows"
}

fn is_autoscaled(pool: &Json) -> bool {
    pool["enableAutoScaling"] == true
}

pub(crate) fn number(field: &Json) -> Option<u32> {
    field.as_u64()?.try_into().ok()
}

pub(crate) fn name_of(pool: &Json) -> &str {
    pool["name"].as_str().unwrap_or_default()
}

pub(crate) fn known_name(pool: &Json) -> Option<&str> {
    Some(name_of(pool)).filter(|name| !name.is_empty())
}

pub(crate) fn bounds(pool: &Json) -> Option<Bounds> {
    let [min, max] = ["minCount", "maxCount"].map(|key| number(&pool[key]).unwrap_or(0));
    is_autoscaled(pool).then_some(Bounds { min, max, is_total: false })
}

pub(crate) fn set_bounds(pool: &mut Json, bounds: Option<Bounds>) {
    document::set(pool, "enableAutoScaling", bounds.is_some());
    document::set(pool, "minCount", bounds.map(|bounds| bounds.min));
    document::set(pool, "maxCount", bounds.map(|bounds| bounds.max));
}

/// Gives a pool the mode and operating system of a cluster's default pool.
pub(crate) fn make_default(pool: &mut Json) {
    set_if_absent(pool, "mode", "System");
    set_if_absent(pool, "osType", "Linux");
}

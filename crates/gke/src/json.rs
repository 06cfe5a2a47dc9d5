//! Readers for fields of the API's cluster and pool documents.

use poolwright_model::Json;

const DEFAULT_MACHINE: &str = "e2-medium";

/// The items of an array, and none for anything else.
pub(crate) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The API writes some numbers as strings.
pub(crate) fn count(json: &Json) -> Option<u32> {
    json.as_u64().and_then(|number| number.try_into().ok()).or_else(|| json.as_str()?.parse().ok())
}

pub(crate) fn name_of(pool: &Json) -> &str {
    pool["name"].as_str().unwrap_or_default()
}

/// `None` for a planned pool whose name has yet to be generated.
pub(crate) fn known_name(pool: &Json) -> Option<&str> {
    Some(name_of(pool)).filter(|name| !name.is_empty())
}

pub(crate) fn pool_in<'a>(cluster: &'a Json, name: &str) -> Option<&'a Json> {
    items(&cluster["nodePools"]).iter().find(|pool| pool["name"] == name)
}

pub(crate) fn machine_type(pool: &Json) -> &str {
    pool["config"]["machineType"].as_str().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_MACHINE)
}

/// Why a cluster or pool is in a failed state, if it is.
pub(crate) fn failure(object: &Json) -> Option<String> {
    let status = object["status"].as_str().filter(|status| matches!(*status, "ERROR" | "RUNNING_WITH_ERROR"))?;
    let reason = object["conditions"][0]["message"].as_str().or(object["statusMessage"].as_str());
    Some(format!("GKE reports the status {status}: {}", reason.unwrap_or("it gives no reason.")))
}

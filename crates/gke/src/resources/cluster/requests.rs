//! The requests that create and change a cluster. No I/O.

use poolwright_cloud::Request;
use poolwright_model::document::{self, get, prune, without_grafts};
use poolwright_model::table::Patch;
use poolwright_model::{Json, Value};
use serde_json::json;

use crate::added;
use crate::calls::{Call, fields, keep_one_batch_size};
use crate::json::items;
use crate::name::ClusterName;
use crate::pool::requests as pools;
use crate::tables::{in_seconds, is_reached};

pub(super) const IP_ENDPOINTS: &str = "controlPlaneEndpointsConfig.ipEndpointsConfig";
const EXTRA_RANGES: &str = "ipAllocationPolicy.additionalIpRangesConfigs";
const POD_RANGES: &str = "ipAllocationPolicy.additionalPodRangesConfig";

/// The fields that a create request cannot set. Updates set them right after it.
pub(super) const AFTER_CREATION: [&str; 4] =
    [EXTRA_RANGES, POD_RANGES, "nodePoolAutoConfig.linuxNodeConfig", "addonsConfig.gcePersistentDiskCsiDriverConfig"];

/// The cluster to send in a create request, from the document that the table built.
pub(super) fn creation(mut cluster: Json, name: &ClusterName, planned: &Value) -> Json {
    let version = document::take(&mut cluster, "@minMasterVersion");
    let version = version.as_str().or(planned.get("node_version").text());
    document::set(&mut cluster, "initialClusterVersion", version);
    document::take(&mut cluster, "currentNodeVersion");
    let labels = planned.get("terraform_labels");
    document::set(&mut cluster, "resourceLabels", (!labels.is_empty()).then(|| labels.to_json()));
    for field in AFTER_CREATION {
        document::take(&mut cluster, field);
    }

    let mode = cluster["@networkingMode"].as_str();
    let by_routes = mode.map_or(cluster["clusterIpv4Cidr"].is_string(), |mode| mode == "ROUTES");
    if by_routes || mode.is_some() || cluster["ipAllocationPolicy"].is_object() {
        let flag = if by_routes { "ipAllocationPolicy.useRoutes" } else { "ipAllocationPolicy.useIpAliases" };
        document::set(&mut cluster, flag, true);
    }
    // An empty list leaves a running cluster's metrics alone, but gives a new one none.
    if *planned.at("monitoring_config.enable_components") == Value::List(Vec::new()) {
        document::set(&mut cluster, "monitoringConfig.componentConfig", json!({}));
    }

    if cluster["networkPolicy"]["enabled"] != true {
        document::take(&mut cluster, "networkPolicy");
    }

    if let Some(config) = cluster.get_mut("nodeConfig") {
        added::strip(config, false);
    }
    let gpus_are_tainted = pools::gpus_are_tainted(items(&cluster["nodePools"]));
    for pool in cluster.get_mut("nodePools").and_then(Json::as_array_mut).into_iter().flatten() {
        *pool = pools::creation(pool.take(), gpus_are_tainted);
    }
    complete(&mut cluster, name);
    without_grafts(cluster)
}

/// Turns a document into what the API takes, where that depends on more than one row.
fn complete(cluster: &mut Json, name: &ClusterName) {
    let expand = |link: &mut Json, collection: &str| {
        if let Some(text) = link.as_str() {
            let relative = text.find("projects/").and_then(|start| text.get(start..)).map(str::to_owned);
            let last = text.rsplit('/').next().unwrap_or(text);
            *link = relative.unwrap_or_else(|| format!("projects/{}/{collection}/{last}", name.project)).into();
        }
    };
    let subnetworks = format!("regions/{}/subnetworks", name.region());
    cluster.get_mut("network").into_iter().for_each(|link| expand(link, "global/networks"));
    cluster.get_mut("subnetwork").into_iter().for_each(|link| expand(link, &subnetworks));
    let ranges = cluster.pointer_mut("/ipAllocationPolicy/additionalIpRangesConfigs").and_then(Json::as_array_mut);
    for link in ranges.into_iter().flatten().filter_map(|range| range.get_mut("subnetwork")) {
        expand(link, &subnetworks);
    }

    if let Some(Json::Array(zones)) = cluster.get_mut("locations")
        && name.is_zonal()
        && !zones.iter().any(|zone| *zone == *name.location)
    {
        zones.push(name.location.as_str().into());
    }
    if let Some(groups) = cluster.get_mut("authenticatorGroupsConfig") {
        document::set(groups, "enabled", groups["securityGroup"].is_string());
    }
    if get(cluster, IP_ENDPOINTS).is_object() {
        let endpoints = document::entry(cluster, IP_ENDPOINTS);
        if endpoints["enabled"] == false {
            *endpoints = json!({"enabled": false});
        } else {
            let is_public = endpoints["enablePublicEndpoint"] != false;
            document::set(endpoints, "enabled", true);
            document::set(endpoints, "enablePublicEndpoint", is_public);
            // Leftover settings of the authorized networks would contradict `enabled: false`.
            if endpoints["authorizedNetworksConfig"]["enabled"] == false {
                document::set(endpoints, "authorizedNetworksConfig", json!({"enabled": false}));
            }
        }
    }
    if let Some(policy) = cluster.get_mut("maintenancePolicy") {
        // A deleted window still has the fields that GKE computed for it, so remove it whole.
        for (window, essential) in [
            ("window.dailyMaintenanceWindow", "startTime"),
            ("window.recurringWindow", "recurrence"),
            ("window.recurringMaintenanceWindow", "recurrence"),
        ] {
            if get(policy, window)[essential].is_null() {
                document::take(policy, window);
            }
        }
        prune(policy);
    }
}

/// The calls for a patch of the cluster `live`, in the order to send them. Pools and labels are not among them.
pub(super) fn calls(name: &ClusterName, live: &Json, mut patch: Patch, planned: &Value) -> Vec<Call> {
    complete(&mut patch.body, name);
    keep_one_batch_size(&mut patch);
    if patch.changes.iter().any(|change| change.arg.name == "strategy")
        && let Some(settings) = patch.body.pointer_mut("/autoscaling/autoprovisioningNodePoolDefaults/upgradeSettings")
    {
        *settings = pools::upgrade_settings(settings.take());
    }
    let cluster = &patch.body;
    let put = |key, mut update: Json| {
        document::set(&mut update, "etag", live["etag"].clone());
        Call { key, request: Request::put(name.path(), json!({"update": update})) }
    };
    let post = |key, body| Call { key, request: Request::post(format!("{}{key}", name.path()), body) };
    // A required argument is null only if its block was deleted. The block's defaulted and kept fields would leave the
    // feature half on, so an empty object is sent.
    let is_deleted =
        |argument| patch.changes.iter().any(|change| change.after.is_null() && change.path.argument() == argument);
    let gained = |field: &str| missing(get(cluster, field), get(live, field));

    let mut calls = Vec::new();
    for (key, body) in fields(&patch) {
        let call = match key {
            ":version" => match body[key].as_str() {
                Some(version)
                    if version == "latest" || !is_reached(&version.into(), &(&live["currentMasterVersion"]).into()) =>
                {
                    let mut update = json!({"desiredMasterVersion": version});
                    document::set(&mut update, "desiredRollbackSafeUpgrade", rollback_safe_upgrade(planned));
                    put(key, update)
                }
                _ => continue,
            },
            "desiredEmulatedVersion" if !body[key].is_string() => continue,
            ":endpoints" => {
                put(key, json!({"desiredControlPlaneEndpointsConfig": cluster["controlPlaneEndpointsConfig"]}))
            }
            ":services" => put(
                key,
                json!({
                    "desiredLoggingService": cluster["loggingService"],
                    "desiredMonitoringService": cluster["monitoringService"],
                }),
            ),
            ":podRanges" => {
                let names = format!("{POD_RANGES}.podRangeNames");
                let removed = missing(get(live, &names), get(cluster, &names));
                let mut update = json!({
                    "additionalPodRangesConfig": {"podRangeNames": gained(&names)},
                    "removedAdditionalPodRangesConfig": {"podRangeNames": removed},
                });
                prune(&mut update);
                put(key, update)
            }
            "desiredK8sBetaApis" => put(key, json!({key: {"enabledApis": gained("enableK8sBetaApis.enabledApis")}})),
            "desiredLocations" => {
                // GKE cannot add and remove zones in one call, and adding first keeps the capacity.
                let leaving = missing(&live["locations"], &body[key]);
                let arriving = gained("locations").into_iter().any(|zone| zone != *name.location);
                if arriving && !leaving.is_empty() {
                    calls.push(put("more zones", json!({key: ([items(&body[key]), &leaving].concat())})));
                }
                put(key, body)
            }
            "desiredResourceUsageExportConfig"
                if is_deleted("resource_usage_export_config.bigquery_destination.dataset_id") =>
            {
                put(key, json!({key: {}}))
            }
            "desiredSecretManagerConfig" if is_deleted("secret_manager_config.enabled") => put(key, json!({key: {}})),
            "desiredSecretSyncConfig" if is_deleted("secret_sync_config.enabled") => put(key, json!({key: {}})),
            ":setLegacyAbac" => post(key, json!({"enabled": body[key]})),
            ":setNetworkPolicy" if body[key]["enabled"] == true => post(key, json!({"networkPolicy": body[key]})),
            ":setNetworkPolicy" => post(key, json!({"networkPolicy": {"enabled": false}})),
            ":setMaintenancePolicy" => {
                let mut policy = body[key].clone();
                document::set(&mut policy, "resourceVersion", live["@policyVersion"].clone());
                post(key, json!({"maintenancePolicy": policy}))
            }
            _ => put(key, body),
        };
        calls.push(call);
    }
    // Order the calls: network policy enforcement needs its add-on, and several add-ons need Workload Identity.
    calls.sort_by_key(|call| match call.key {
        ":setNetworkPolicy" if cluster["networkPolicy"]["enabled"] == true => 2,
        ":setNetworkPolicy" => 0,
        "desiredWorkloadIdentityConfig" if cluster["workloadIdentityConfig"]["workloadPool"].is_string() => 0,
        "desiredWorkloadIdentityConfig" => 2,
        "desiredReleaseChannel" => 0,
        _ => 1,
    });
    calls
}

/// GKE accepts `rollback_safe_upgrade` only as part of an upgrade, and never returns it.
fn rollback_safe_upgrade(planned: &Value) -> Option<Json> {
    let soak = planned.get("rollback_safe_upgrade").items().first()?.get("control_plane_soak_duration");
    Some(soak.text().and_then(in_seconds).map_or(json!({}), |soak| json!({"controlPlaneSoakDuration": soak})))
}

/// The items of one array that another lacks.
fn missing(these: &Json, from: &Json) -> Vec<Json> {
    items(these).iter().filter(|item| !items(from).contains(item)).cloned().collect()
}

pub(super) fn set_labels(name: &ClusterName, live: &Json, labels: Json) -> Call {
    let key = ":setResourceLabels";
    let body = json!({"resourceLabels": labels, "labelFingerprint": live["labelFingerprint"]});
    Call { key, request: Request::post(format!("{}{key}", name.path()), body) }
}

//! Replays real AKS traffic, and compares every field of every reply.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use poolwright_sandbox::{Method, Options, SUBSCRIPTION, Sandbox};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{read, shared};

/// Fields with generated values. They must be present on both sides, but may differ.
const GENERATED: &str = "azurePortalFQDN clientId eTag effectiveOutboundIPs.id fqdn issuerURL latestNodeImageVersion \
    kubeconfigs.value message nextLink nodeImageVersion objectId principalId resourceUID startDate tenantId";

/// The newest recordings, whose defaults the sandbox follows.
const NEWEST: [&str; 2] = ["cluster_400_404", "cluster_create_pool_add"];

/// Fields that AKS has come to fill in over the years. Only the sandbox may have them, and only in older recordings.
const ADDED_SINCE: &str = "artifactSource backendPoolType costAnalysis eTag enableSecureBoot enableVTPM maxSurge \
    maxUnavailable networkPolicy nextLink nodeOSUpgradeChannel nodeProvisioningProfile resourceUID scaleDownMode";

/// The opening words of refusals about preview features. The sandbox lacks those, so the requests are not replayed.
const PREVIEW_REFUSALS: [&str; 2] = ["Gateway API installation requires", "'ManagedSystem' pool is limited"];

/// Where else the sandbox differs: the recordings (all if empty), the fields, and why.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    (
        "",
        "controlPlanePluginProfiles diskCSIDriver.version podLinkLocalAccess upgradeStrategy",
        "These belong to preview versions of the API.",
    ),
    ("cluster_create_pool_add", "enableFIPS", "A cluster has this field only in preview versions."),
    ("cluster_omitted_kept operation_canceled", "restrictionLevel sshAccess", "A preview filled these in for a while."),
    ("cluster_400_404 cluster_create_pool_add", "vmSize", "AKS picks a size by the region's capacity."),
    (
        "pool_fips system_pool_taint_400",
        "currentKubernetesVersion currentOrchestratorVersion",
        "The patch that an alias stands for moves with time.",
    ),
    ("cluster_omitted_kept operation_canceled", "orchestratorVersion", "AKS once replaced an alias by its patch."),
    ("autoscaler_on_off pool_autoscaler_range", "count", "The sandbox runs no autoscaler."),
    (
        "operation_canceled upgrade_version",
        "provisioningState",
        "The recording read the object during an operation, and here operations take no time.",
    ),
    (
        "operation_canceled",
        "effectiveOutboundIPs identityProfile",
        "The sandbox makes a cluster's parts all at once, so a cancelled cluster has them too.",
    ),
    ("operation_canceled", "addonProfiles", "AKS showed its internal add-ons while it created the cluster."),
    ("pool_delete_ignore_pdb", "value", "The recording listed a pool that was still being deleted."),
    (
        "invalid_parameter_400 pool_sparse_put",
        "count currentKubernetesVersion currentOrchestratorVersion enableNodePublicIP orchestratorVersion \
         osDiskSizeGB type virtualMachineNodesStatus virtualMachinesProfile vmSize",
        "The preview mode ManagedSystem makes another type of pool. The sandbox makes a scale set.",
    ),
    ("cluster_400_404", "code details error message subcode", "AKS has two shapes of 404, and the sandbox uses one."),
];

#[derive(Deserialize)]
struct Recorded {
    method: String,
    url: String,
    request: Value,
    status: u16,
    response_headers: BTreeMap<String, String>,
    response: Value,
}

/// Each differing field, by its path without list indexes, with both values.
type Found = BTreeSet<(String, String)>;

#[tokio::test]
async fn recordings_replay_with_only_the_listed_differences() {
    let (mut unexplained, mut used) = (Vec::new(), BTreeSet::new());
    let mut recordings: Vec<_> =
        std::fs::read_dir(shared("aks/recordings")).unwrap().map(|entry| entry.unwrap().path()).collect();
    recordings.sort();
    assert!(!recordings.is_empty());
    for file in recordings {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let text = read(&file).replace("00000000-0000-0000-0000-000000000000", SUBSCRIPTION);
        for (path, example) in replay(serde_json::from_str(&text).unwrap()).await {
            let added = ADDED_SINCE.split(' ').any(|field| names(&path, field)) && example.starts_with("AKS null");
            if added && !NEWEST.contains(&name) {
                continue;
            }
            let reasons =
                DIFFERENCES.iter().filter(|(scope, ..)| scope.is_empty() || scope.split(' ').any(|one| one == name));
            match reasons
                .flat_map(|(_, fields, why)| fields.split(' ').map(move |field| (field, why)))
                .find(|(field, _)| names(&path, field))
            {
                Some(reason) => drop(used.insert(reason)),
                None => unexplained.push(format!("{name}: {path}: {example}")),
            }
        }
    }
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    for (_, fields, why) in DIFFERENCES {
        println!("{fields}\n    {why}");
        let stale: Vec<_> = fields.split(' ').filter(|field| !used.contains(&(field, why))).collect();
        assert!(stale.is_empty(), "these no longer differ: {stale:?}");
    }
}

fn names(path: &str, field: &str) -> bool {
    format!(".{path}.").contains(&format!(".{field}."))
}

async fn replay(recording: Vec<Recorded>) -> Found {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let (mut found, mut operation) = (Found::new(), String::new());
    for mut recorded in recording {
        let target = &recorded.url[recorded.url.find("/subscriptions").unwrap()..];
        // The recordings leave out Resource Manager's own calls.
        if let Some((group, _)) = target.split_once("/providers/").filter(|_| target.contains("/resourceGroups/")) {
            sandbox.call(Method::PUT, group, json!({"location": "westus2"}));
        }
        let message = recorded.response["message"].as_str().unwrap_or_default();
        let is_passing_fault = recorded.status == 429 || recorded.status >= 500;
        if is_passing_fault || PREVIEW_REFUSALS.iter().any(|start| message.starts_with(start)) {
            continue;
        }
        if let Some((cluster, _)) = target.split_once("/abort") {
            sandbox.occupy(cluster, Duration::from_secs(3600)).unwrap();
        }
        if target.contains("/operation") {
            // The number of polls depends only on timing, so compare just the final status.
            if recorded.response["endTime"].is_string() && !operation.is_empty() {
                let status = &sandbox.call(Method::GET, &operation, Value::Null).body["status"];
                compare("operation.status", &recorded.response["status"], status, &mut found);
            }
            continue;
        }
        if recorded.status == 201 && recorded.request["location"].is_string() {
            pin_defaults(&mut recorded);
        }
        let target = recorded.url[recorded.url.find("/subscriptions").unwrap()..].to_owned();
        let target = target
            .split_once("skipToken=")
            .map_or(target.clone(), |(start, _)| format!("{}skipToken=50", start.trim_end_matches('$')));
        let reply = sandbox.call(recorded.method.parse().unwrap(), &target, recorded.request);
        operation = reply
            .headers
            .get("azure-asyncoperation")
            .map_or("", |url| url.trim_start_matches(sandbox.url()))
            .to_owned();

        if reply.status != recorded.status {
            found.insert((format!("status.{}", recorded.status), format!("{} {}", reply.status, reply.body)));
            continue;
        }
        for header in ["azure-asyncoperation", "location"] {
            let [theirs, ours] = [recorded.response_headers.contains_key(header), reply.headers.contains_key(header)];
            compare(&format!("header.{header}"), &theirs.into(), &ours.into(), &mut found);
        }
        if recorded.method == "PUT" && !operation.is_empty() {
            // The reply to a PUT is a work in progress. The GET that follows is compared in full.
            let [theirs, ours] = [&recorded.response, &reply.body].map(|body| &body["properties"]["provisioningState"]);
            compare("reply.provisioningState", theirs, ours, &mut found);
        } else {
            compare("", &recorded.response, &reply.body, &mut found);
        }
    }
    found
}

/// The default version and network plugin move with the years, so an older create asks for those that it got.
fn pin_defaults(create: &mut Recorded) {
    create.request["properties"]["kubernetesVersion"] = create.response["properties"]["kubernetesVersion"].clone();
    if create.response["properties"]["networkProfile"]["networkPlugin"] == "kubenet" {
        create.request["properties"]["networkProfile"]["networkPlugin"] = "kubenet".into();
    }
}

/// Collects the differing fields. Absent, null and `{}` are equal, as AKS uses them interchangeably.
fn compare(path: &str, theirs: &Value, ours: &Value, found: &mut Found) {
    match (theirs, ours) {
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            for key in [theirs, ours].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()) {
                compare(&format!("{path}.{key}"), &theirs[key], &ours[key], found);
            }
        }
        (Value::Array(theirs), Value::Array(ours)) if theirs.len() == ours.len() => {
            theirs.iter().zip(ours).for_each(|(theirs, ours)| compare(path, theirs, ours, found));
        }
        (Value::String(_), Value::String(_)) if GENERATED.split(' ').any(|field| names(path, field)) => {}
        (Value::String(theirs), Value::String(ours)) if theirs.eq_ignore_ascii_case(ours) => {}
        _ if theirs == ours => {}
        _ => drop(found.insert((path.trim_start_matches('.').to_owned(), format!("AKS {theirs}, sandbox {ours}")))),
    }
}

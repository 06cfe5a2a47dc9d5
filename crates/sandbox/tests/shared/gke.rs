//! Replays real GKE and IAM traffic, and compares every field of every reply.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use poolwright_sandbox::{Options, PROJECT, Sandbox};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{read, read_json, shared};

/// Fields with generated values. They must be present on both sides, but may differ.
const GENERATED: &str = "baseInstanceName clusterCaCertificate clusterSecondaryRangeName createTime \
    currentMasterVersion currentNodeVersion operations.endTime endpoint etag id image initialClusterVersion \
    instanceGroup instanceGroupUrls instanceGroupManagers.name labelFingerprint oauth2ClientId podRange \
    privateEndpoint publicEndpoint resourceVersion operations.startTime uniqueId version";

/// Where the sandbox differs: the recordings (all if empty), the fields, and why.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    (
        "",
        "clusterTelemetry identityNamespace identityProvider istioConfig kalmConfig master nodeMetadata privateCluster \
         protectConfig",
        "The recordings are of v1beta1, and v1 lacks these fields.",
    ),
    (
        RECORDED_IN_2025,
        "anonymousAuthenticationConfig autoprovisioningNodePoolDefaults bootDisk controlPlaneEgress dnsCacheConfig \
         enableK8sCertsViaDns enableK8sTokensViaDns hpaProfile maxParallelImagePulls networkConfig.subnetwork \
         networkTierConfig",
        "These defaults have changed since 2025. The sandbox follows the recordings of 2026.",
    ),
    ("", "nodeCreationConfig nodeImageConfig nodeReadinessConfig", "GKE added these fields in mid-2026."),
    (
        "pool-containerd-config pool-linux-config",
        "anonymousAuthenticationConfig releaseChannel",
        "GKE picks these defaults by version, and the sandbox gives every version those of the newest.",
    ),
    (
        "",
        "clusterIpv4Cidr clusterIpv4CidrBlock podIpv4CidrBlock",
        "GKE picks a free range. The sandbox has no networks.",
    ),
    ("", "locations instanceGroupManagers.zone", "GKE picks three zones of a region, and the sandbox the first three."),
    (
        "",
        "defaultPodIpv4RangeUtilization kubeletCertInfo operations.progress podIpv4RangeUtilization",
        "Gauges that no argument shows.",
    ),
    (
        "",
        "creationTimestamp currentActions fingerprint instanceGroupManagers.id instanceGroupManagers.serviceAccount \
         instanceGroupManagers.status instanceLifecyclePolicy instanceTemplate listManagedInstancesResults \
         satisfiesPzi satisfiesPzs standbyPolicy targetSizePolicy targetStoppedSize targetSuspendedSize \
         updatePolicy versions",
        "Of an instance group, the sandbox models the names and the size.",
    ),
    (
        "pool-containerd-config pool-kubelet-config pool-linux-config pool-resize",
        "currentNodeCount",
        "GKE's count lags, and includes the surge node of an upgrade.",
    ),
    ("pool-kubelet-config", "maxParallelImagePulls", "GKE moved this default from 2 to 3 during an update."),
    ("pool-kubelet-config", "operations.status", "A pool's operation may start as PENDING or as RUNNING."),
    ("error-invalid-enum", "message", "The sandbox names the same fields and values, but not the enum's type."),
];

const RECORDED_IN_2025: &str = "cluster-autoprovisioning cluster-dns-endpoint-only cluster-maintenance cluster-minimal \
    cluster-private-endpoint pool-taints-autoscaling-timed";

#[derive(Deserialize)]
struct Recorded {
    method: String,
    url: String,
    request: Value,
    status: u16,
    response: Value,
}

#[tokio::test]
async fn recordings_replay_with_only_the_listed_differences() {
    let mut unused: BTreeSet<_> =
        DIFFERENCES.iter().flat_map(|(_, fields, why)| fields.split(' ').map(move |field| (field, why))).collect();
    let mut unexplained = BTreeSet::new();
    let (mut exchanges, mut equal, mut different) = (0, 0, 0);
    for file in std::fs::read_dir(shared("gke/recordings")).unwrap() {
        let file = file.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        let mut replay = Replay::start(name).await;
        for mut recorded in load(&read(&file)) {
            // GKE called the certificate missing although the recorded request holds one, and pool-containerd-config
            // shows the same `client` accepted a day later. So that refusal is replayed with the certificate left out.
            if name == "error-bad-request" {
                let cert = "/nodePool/config/containerdConfig/registryHosts/0/hosts/0/client/0/cert";
                recorded.request.pointer_mut(cert).unwrap().take();
            }
            exchanges += 1;
            for (field, (theirs, ours)) in replay.compare(&recorded) {
                let generated =
                    theirs.is_some() && ours.is_some() && GENERATED.split(' ').any(|end| ends_in(&field, end));
                if theirs == ours || generated {
                    equal += 1;
                    continue;
                }
                different += 1;
                let rows =
                    DIFFERENCES.iter().filter(|row| row.0.is_empty() || row.0.split(' ').any(|file| file == name));
                let mut listed = rows.flat_map(|(_, fields, why)| fields.split(' ').map(move |field| (field, why)));
                match listed.find(|(part, _)| contains(&field, part)) {
                    Some(entry) => drop(unused.remove(&entry)),
                    None => drop(unexplained.insert(format!("{name} {field}: recorded {theirs:?}, sandbox {ours:?}"))),
                }
            }
        }
    }
    println!("{exchanges} exchanges: {equal} fields agree, {different} differ for a listed reason");
    assert!(unexplained.is_empty(), "{}", Vec::from_iter(unexplained).join("\n"));
    assert!(unused.is_empty(), "listed, but no longer different: {unused:#?}");
}

#[test]
fn the_message_table_agrees_with_the_discovery_document() {
    let schemas = read_json("gke/spec/container.v1.json")["schemas"].take();
    let presence = read_json("gke/spec/explicit-presence.json");
    let table = include_str!("../../src/gke/messages.txt").lines().filter(|line| !line.starts_with('#'));
    let mut messages = BTreeMap::<_, BTreeSet<_>>::new();
    let mut current = "";
    for word in table.flat_map(str::split_whitespace) {
        if word.contains(':') {
            messages.entry(current).or_default().insert(word.to_owned());
        } else {
            current = word;
        }
    }
    assert!(messages.len() > 200);
    for (message, fields) in messages {
        let specified = schemas[message]["properties"].as_object().unwrap().iter().map(|(name, field)| {
            let keeps_zero = presence[message].as_array().is_some_and(|names| names.contains(&json!(name)));
            let mark = if field["readOnly"] == true {
                "!"
            } else if keeps_zero {
                "?"
            } else {
                ""
            };
            format!("{mark}{name}:{}", kind(field))
        });
        assert_eq!(fields, specified.collect(), "{message}");
    }
}

fn kind(field: &Value) -> String {
    if let Some(names) = field["enum"].as_array() {
        return format!("({})", names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|"));
    }
    match ["$ref", "format", "type"].iter().find_map(|key| field[key].as_str()).unwrap() {
        "array" => format!("[{}]", kind(&field["items"])),
        "object" => format!("{{{}}}", kind(&field["additionalProperties"])),
        "boolean" => "bool".to_owned(),
        "double" => "float".to_owned(),
        "google-datetime" => "time".to_owned(),
        "google-duration" => "duration".to_owned(),
        other => other.to_owned(),
    }
}

/// Moves a recording to the sandbox's project, and from v1beta1 to v1.
fn load(text: &str) -> Vec<Recorded> {
    let replacements = [
        ("${projectId}", PROJECT),
        ("example-project", PROJECT),
        ("projects/123456789/", "projects/${projectNumber}/"),
        ("${projectNumber}", "123456789012"),
        ("${uniqueId}", "x1"),
        ("${networkID}", "network"),
        ("${subnetworkID}", "subnetwork"),
        ("/v1beta1/", "/v1/"),
        ("/compute/beta/", "/compute/v1/"),
    ];
    serde_json::from_str(&replacements.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))).unwrap()
}

struct Replay {
    sandbox: Sandbox,
    /// The sandbox's latest value for each recorded name, fingerprint or resource version.
    names: HashMap<String, String>,
}

impl Replay {
    async fn start(recording: &str) -> Self {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        // The `error-` recordings begin after their cluster was created.
        if recording.starts_with("error-") {
            let clusters = format!("/container/v1/projects/{PROJECT}/locations/us-central1-a/clusters");
            let body = json!({"cluster": {"name": "cluster-sample-x1", "initialNodeCount": 1}});
            assert!(sandbox.call(http::Method::POST, &clusters, body).is_success());
        }
        Self { sandbox, names: HashMap::new() }
    }

    /// Each field of the two replies, as recorded and as the sandbox gives it.
    fn compare(&mut self, recorded: &Recorded) -> BTreeMap<String, (Option<String>, Option<String>)> {
        let (host, path) = recorded.url.trim_start_matches("https://").split_once(".googleapis.com").unwrap();
        let path = if host == "compute" { path.to_owned() } else { format!("/{host}{path}") };
        let mut body = recorded.request.clone();
        for guard in ["/labelFingerprint", "/maintenancePolicy/resourceVersion"] {
            if let Some(value) = body.pointer_mut(guard) {
                *value = json!(self.names[guard]);
            }
        }
        for addons in ["/cluster/addonsConfig", "/update/desiredAddonsConfig"] {
            if let Some(Value::Object(addons)) = body.pointer_mut(addons) {
                addons.retain(|name, _| !["istioConfig", "kalmConfig"].contains(&name.as_str()));
            }
        }
        let reply = self.sandbox.call(recorded.method.parse().unwrap(), &self.translate(&path), body);
        assert_eq!(reply.status, recorded.status, "{} {path}: {}", recorded.method, reply.body);
        self.learn(&recorded.response, &reply.body);

        let kind = ["operations", "instanceGroupManagers"].into_iter().find(|kind| path.contains(kind));
        let kind = kind.unwrap_or(if reply.body["operationType"].is_string() { "operations" } else { "object" });
        let mut fields = BTreeMap::<_, (_, _)>::new();
        if !recorded.response.is_null() {
            flatten(&recorded.response, kind, &mut |field, text| {
                fields.entry(field).or_default().0 = Some(self.translate(&text))
            });
            flatten(&reply.body, kind, &mut |field, text| fields.entry(field).or_default().1 = Some(text));
        }
        fields
    }

    fn translate(&self, text: &str) -> String {
        self.names.iter().fold(text.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours))
    }

    fn learn(&mut self, theirs: &Value, ours: &Value) {
        for guard in ["/labelFingerprint", "/maintenancePolicy/resourceVersion"] {
            self.names.extend(ours.pointer(guard).and_then(Value::as_str).map(|value| (guard.into(), value.into())));
        }
        if let (Some(theirs), Some(name), true) =
            (theirs["name"].as_str(), ours["name"].as_str(), ours["operationType"].is_string())
        {
            self.names.insert(theirs.into(), name.into());
        }
        // GKE picks three zones of a region at random, so groups are paired by position, zone and all.
        let groups = |object: &Value| object["instanceGroupUrls"].as_array().cloned().unwrap_or_default();
        for (theirs, ours) in groups(theirs).iter().zip(&groups(ours)) {
            let name = |url: &Value| url.as_str().unwrap().rsplit_once("/zones/").unwrap().1.to_owned();
            self.names.insert(name(theirs), name(ours));
        }
    }
}

/// Lists of plain texts are compared as sets.
fn flatten(value: &Value, path: &str, leaf: &mut dyn FnMut(String, String)) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(name, value)| flatten(value, &format!("{path}.{name}"), leaf));
        }
        Value::Array(items) if items.iter().all(Value::is_string) => {
            leaf(
                path.to_owned(),
                Vec::from_iter(BTreeSet::from_iter(items.iter().filter_map(Value::as_str))).join(" "),
            );
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, item)| flatten(item, &format!("{path}.{i}"), leaf))
        }
        Value::String(text) => leaf(path.to_owned(), text.clone()),
        other => leaf(path.to_owned(), other.to_string()),
    }
}

fn ends_in(field: &str, end: &str) -> bool {
    format!(".{field}").ends_with(&format!(".{end}"))
}

fn contains(field: &str, part: &str) -> bool {
    format!(".{field}.").contains(&format!(".{part}."))
}

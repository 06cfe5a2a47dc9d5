//! The taints, labels, metadata and scopes that GKE itself adds to a pool. They are not drift, and a create request
//! must leave them out.

use std::collections::BTreeSet;

use poolwright_model::{Json, Taint, TaintEffect, Value, document};

use crate::json::items;
use crate::machine;
use crate::scopes::scope_url;

const GVISOR: &str = "sandbox.gke.io/runtime";
const OS: &str = "node.kubernetes.io/os";
const TPU: &str = "google.com/tpu";
pub(crate) const ARCH: &str = "kubernetes.io/arch";
pub(crate) const GPU: &str = "nvidia.com/gpu";

/// The properties of a node that decide which taints GKE adds.
struct Hardware<'a> {
    machine_type: &'a str,
    image_type: &'a str,
    has_gpus: bool,
    sandboxed: bool,
    arm_taint_off: bool,
}

impl<'a> Hardware<'a> {
    /// Reads an API `NodeConfig`.
    fn of(config: &'a Json, gpus_are_tainted: bool) -> Self {
        Self {
            machine_type: config["machineType"].as_str().unwrap_or_default(),
            image_type: config["imageType"].as_str().unwrap_or_default(),
            has_gpus: gpus_are_tainted && has_gpus(config),
            sandboxed: config["sandboxConfig"]["type"].is_string(),
            arm_taint_off: config["taintConfig"]["architectureTaintBehavior"] == "NONE",
        }
    }

    fn explains(&self, taint: &Json) -> bool {
        taint["effect"] == "NO_SCHEDULE" && taint["key"].as_str().is_some_and(|key| self.is_tainted_with(key))
    }

    fn is_tainted_with(&self, key: &str) -> bool {
        let series = machine::series(self.machine_type);
        match key {
            GPU => self.has_gpus,
            GVISOR => self.sandboxed,
            ARCH => is_arm(self.machine_type) && !self.arm_taint_off,
            OS => self.image_type.to_ascii_uppercase().starts_with("WINDOWS"),
            TPU => series.starts_with("ct") || series.starts_with("tpu"),
            _ => false,
        }
    }
}

pub(crate) fn is_arm(machine_type: &str) -> bool {
    matches!(machine::series(machine_type), "t2a" | "c4a" | "n4a" | "a4x")
}

/// Whether GKE added the taint `KEY:EFFECT`. False for a taint that the pool lacks, so that a configuration can still
/// add it.
pub(crate) fn is_taint(node_config: &Value, identity: &str) -> bool {
    let Some(key) = identity.strip_suffix(":NO_SCHEDULE") else { return false };
    let is_it =
        |taint: &Value| taint.get("key").as_str() == Some(key) && taint.get("effect").as_str() == Some("NO_SCHEDULE");
    let machine_type = node_config.get("machine_type").as_str().unwrap_or_default();
    let gpus = node_config.get("guest_accelerator").items();
    let hardware = Hardware {
        machine_type,
        image_type: node_config.get("image_type").as_str().unwrap_or_default(),
        has_gpus: machine::has_gpus(machine_type) || gpus.iter().any(|gpus| !gpus.get("count").is_zero()),
        sandboxed: !node_config.get("sandbox_config").is_empty(),
        arm_taint_off: node_config.at("taint_config.architecture_taint_behavior").as_str() == Some("NONE"),
    };
    hardware.is_tainted_with(key) && node_config.get("effective_taints").items().iter().any(is_it)
}

pub(crate) fn is_label(_: &Value, key: &str) -> bool {
    key == GVISOR
}

pub(crate) fn is_resource_label(_: &Value, key: &str) -> bool {
    key.starts_with("goog-gke")
}

pub(crate) fn is_metadata(node_config: &Value, key: &str) -> bool {
    key == "disable-legacy-endpoints" && node_config.get("metadata").get(key).as_str() != Some("false")
}

/// Whether GKE added this scope. A scope that `oauth_scopes` lists is still sent, as a request with no scopes at all
/// gets the widest one.
pub(crate) fn is_scope(defaults: &Value, scope: &str) -> bool {
    let is_added =
        |scope: &str| matches!(scope, "https://www.googleapis.com/auth/monitoring.write" | "monitoring-write");
    is_added(scope) && !defaults.get("oauth_scopes").strings().any(is_added)
}

/// Whether a pool has the wanted scopes, and beyond them only those that GKE adds for its logs and metrics.
pub(crate) fn has_only_more_scopes(live: &Value, wanted: &Value) -> bool {
    let [live, wanted] = [live, wanted].map(|scopes| BTreeSet::from_iter(scopes.strings().map(scope_url)));
    let added = ["logging-write", "monitoring"].map(scope_url);
    // `cloud-platform` covers both scopes, so GKE adds neither beside it.
    let is_added = |scope: &String| added.contains(scope) && !wanted.contains(&scope_url("cloud-platform"));
    !wanted.is_empty() && wanted.is_subset(&live) && live.difference(&wanted).all(is_added)
}

/// Whether an API `NodeConfig` has GPUs.
pub(crate) fn has_gpus(config: &Json) -> bool {
    config["accelerators"].get(0).is_some() || config["machineType"].as_str().is_some_and(machine::has_gpus)
}

/// The taints of an API `NodeConfig`, without those that GKE adds.
///
/// GKE taints a GPU pool only if the cluster has a pool without GPUs, which `gpus_are_tainted` tells.
pub(crate) fn user_taints(config: &Json, gpus_are_tainted: bool) -> Vec<Json> {
    let hardware = Hardware::of(config, gpus_are_tainted);
    items(&config["taints"]).iter().filter(|taint| !hardware.explains(taint)).cloned().collect()
}

/// The taints that GKE will add for what the API `NodeConfig` `after` has and `before` lacks.
pub(crate) fn taints_gained(before: &Json, after: &Json) -> Vec<Taint> {
    let [before, after] = [before, after].map(|config| Hardware::of(config, true));
    let all = [(GPU, "present"), (TPU, "present"), (GVISOR, "gvisor"), (ARCH, "arm64"), (OS, "windows")];
    let coming = all.into_iter().filter(move |(key, _)| after.is_tainted_with(key) && !before.is_tainted_with(key));
    coming.map(|(key, value)| Taint { key: key.into(), value: value.into(), effect: TaintEffect::NoSchedule }).collect()
}

/// Removes from the API `NodeConfig` `after` the taints that GKE added for hardware that only `before` has. Taints that
/// `node_config` declares stay.
pub(crate) fn remove_stale_taints(before: &Json, after: &mut Json, node_config: &Value) {
    let [old, new] = [before, &*after].map(|config| Hardware::of(config, true));
    let is_named = |taint: &Json| {
        node_config.get("taint").items().iter().any(|it| it.get("key").as_str() == taint["key"].as_str())
    };
    let stays = |taint: &&Json| !old.explains(taint) || new.explains(taint) || is_named(taint);
    let taints: Vec<Json> = items(&after["taints"]).iter().filter(stays).cloned().collect();
    document::set(after, "taints", (!taints.is_empty()).then_some(taints));
}

/// Takes out of an API `NodeConfig` what GKE will add again when it creates the pool.
pub(crate) fn strip(config: &mut Json, gpus_are_tainted: bool) {
    let taints = user_taints(config, gpus_are_tainted);
    document::set(config, "taints", (!taints.is_empty()).then_some(taints));
    if let Some(Json::Object(labels)) = config.get_mut("labels") {
        labels.remove(GVISOR);
    }
    if let Some(Json::Object(labels)) = config.get_mut("resourceLabels") {
        labels.retain(|key, _| !is_resource_label(&Value::Null, key));
    }
}

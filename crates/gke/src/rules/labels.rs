//! Rules on taints, labels, tags and metadata.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{any_at_fault, at_fault, is, is_set, naming, texts_at_fault, when};
use poolwright_model::{Rule, Taint, Value};

use super::common::keys;

const GVISOR_KEY: &str = "sandbox.gke.io/runtime";
const MANAGED_LABELS: &[&str] = &[
    "cloud.google.com/gke-boot-disk",
    "cloud.google.com/gke-container-runtime",
    "cloud.google.com/gke-nodepool",
    "cloud.google.com/gke-os-distribution",
    "cloud.google.com/machine-family",
];
const RESERVED_METADATA: &[&str] = &[
    "cluster-location",
    "cluster-name",
    "cluster-uid",
    "common-psm1",
    "configure-sh",
    "containerd-configure-sh",
    "disable-address-manager",
    "enable-os-login",
    "gci-ensure-gke-docker",
    "gci-metrics-enabled",
    "gci-update-strategy",
    "install-ssh-psm1",
    "instance-template",
    "k8s-node-setup-psm1",
    "kube-env",
    "startup-script",
    "user-data",
    "user-profile-psm1",
    "windows-startup-script-ps1",
];

pub(super) const NODE_CONFIG: &[Rule] = &[
    Rule {
        code: "gke/taint-gpu",
        severity: Warning,
        stage: Plan,
        arguments: &["taint", "guest_accelerator"],
        reason: "GKE puts the taint nvidia.com/gpu on a new GPU pool itself if the cluster has a pool without GPUs, \
                 and has refused it twice over.",
        cure: "Remove the taint, unless every pool of the cluster has GPUs.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/7928",
        check: |s| {
            let has_gpus = || any_at_fault(s.config.at("guest_accelerator").items(), |gpu| is_set(gpu, "count"));
            when(
                s.prior.is_null()
                    && has_taint(s.config, "nvidia.com/gpu", |effect| effect == "NO_SCHEDULE")
                    && has_gpus(),
            )
        },
    },
    Rule {
        code: "gke/taint-gvisor",
        severity: Error,
        stage: Plan,
        arguments: &["taint", "sandbox_config"],
        reason: "Only GKE may set the taint sandbox.gke.io/runtime.",
        cure: "Remove the taint. `sandbox_config` brings it.",
        source: "https://github.com/crossplane-contrib/provider-gcp/issues/491",
        check: |s| when(s.prior.is_null() && !is_gvisor(s.config) && has_taint(s.config, GVISOR_KEY, |_| true)),
    },
    Rule {
        code: "gke/label-gvisor",
        severity: Error,
        stage: Plan,
        arguments: &["labels", "sandbox_config"],
        reason: "Only GKE may set the label sandbox.gke.io/runtime.",
        cure: "Remove the label. `sandbox_config` brings it.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/252",
        check: |s| {
            when(s.prior.is_null() && !is_gvisor(s.config) && keys(s.config.at("labels")).any(|key| key == GVISOR_KEY))
        },
    },
    Rule {
        code: "gke/label-syntax",
        severity: Error,
        stage: Validate,
        arguments: &["labels"],
        reason: "A node label must be one that Kubernetes accepts.",
        cure: "Use up to 63 letters, digits, `-`, `_` and `.` with a letter or digit at each end. A key may start \
                 with a lower-case DNS name and `/`, and a value may be empty.",
        source: "GKE API reference, NodeConfig.labels",
        check: |s| {
            failing(s.config.at("labels"), |key, value| {
                Taint::check_key(key).is_err() || Taint::check_value(text(value)).is_err()
            })
        },
    },
    Rule {
        code: "gke/label-total",
        severity: Warning,
        stage: Plan,
        arguments: &["labels"],
        reason: "A pool's node labels may have 1,024 characters in all.",
        cure: "Shorten or remove some.",
        source: "GKE API reference, NodeConfig.labels",
        check: |s| {
            Some(size(s.config.at("labels"))).filter(|size| *size > 1024).map(|size| format!("These have {size}."))
        },
    },
    Rule {
        code: "gke/label-reserved",
        severity: Error,
        stage: Plan,
        arguments: &["labels"],
        reason: "Node labels under kubernetes.io/, k8s.io/ and node-role.kubernetes.io/ are reserved.",
        cure: "Use a prefix of your own, or none.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/6003",
        check: |s| {
            failing(s.config.at("labels"), |key, _| {
                matches!(key.split_once('/'), Some(("kubernetes.io" | "k8s.io" | "node-role.kubernetes.io", _)))
            })
        },
    },
    Rule {
        code: "gke/label-gke-managed",
        severity: Warning,
        stage: Plan,
        arguments: &["labels"],
        reason: "GKE sets this label itself, and may refuse a pool that names it.",
        cure: "Remove the label. The nodes get it anyway.",
        source: "https://github.com/GoogleCloudPlatform/magic-modules/pull/11878",
        check: |s| failing(s.config.at("labels"), |key, _| MANAGED_LABELS.contains(&key)),
    },
    Rule {
        code: "gke/metadata-key",
        severity: Error,
        stage: Plan,
        arguments: &["metadata"],
        reason: "A metadata key is 1 to 127 letters, digits, `-` and `_`.",
        cure: "Rename the key.",
        source: "GKE API reference, NodeConfig.metadata",
        check: |s| {
            failing(s.config.at("metadata"), |key, _| {
                !(1..128).contains(&key.len()) || !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            })
        },
    },
    Rule {
        code: "gke/metadata-reserved",
        severity: Error,
        stage: Plan,
        arguments: &["metadata"],
        reason: "GKE reserves this metadata key for setting up its nodes.",
        cure: "Remove it. To run something on every node, use a DaemonSet.",
        source: "GKE API reference, NodeConfig.metadata",
        check: |s| failing(s.config.at("metadata"), |key, _| RESERVED_METADATA.contains(&key)),
    },
    Rule {
        code: "gke/metadata-size",
        severity: Warning,
        stage: Plan,
        arguments: &["metadata"],
        reason: "Metadata may hold 32 KB in one value, and less than 512 KB in all.",
        cure: "Keep large content in a bucket or a ConfigMap.",
        source: "GKE API reference, NodeConfig.metadata",
        check: |s| {
            let metadata = s.config.at("metadata");
            failing(metadata, |_, value| text(value).len() > 32 << 10).or_else(|| when(size(metadata) >= 512 << 10))
        },
    },
];

pub(super) const RESOURCE_LABELS: &[Rule] = &[
    Rule {
        code: "gke/resource-label-syntax",
        severity: Error,
        stage: Plan,
        arguments: &["resource_labels"],
        reason: "A resource label's key and value are each up to 63 lower-case letters, digits, `_` and `-`, and \
                 the key starts with a letter.",
        cure: "Respell the label. Kubernetes labels belong in `node_config.labels`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/creating-managing-labels",
        check: |s| {
            failing(s.config.at("resource_labels"), |key, value| {
                !(key.starts_with(char::is_alphabetic) && is_label_text(key) && is_label_text(text(value)))
            })
        },
    },
    Rule {
        code: "gke/resource-label-count",
        severity: Warning,
        stage: Plan,
        arguments: &["resource_labels"],
        reason: "A resource may have 64 labels.",
        cure: "Remove some.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/creating-managing-labels",
        check: |s| when(keys(s.config.at("resource_labels")).count() > 64),
    },
];

pub(super) const NETWORK_TAGS: &[Rule] = &[Rule {
    code: "gke/tag-syntax",
    severity: Error,
    stage: Plan,
    arguments: &["tags"],
    reason: "A network tag is up to 63 lower-case letters, digits and `-`, with a letter first and no `-` last.",
    cure: "Respell the tag.",
    source: "GKE API reference, NodeConfig.tags",
    check: |s| naming(texts_at_fault(s.config.at("tags"), |tag| !tag.is_empty() && !is_network_tag(tag))),
}];

pub(super) const MANAGER_TAGS: &[Rule] = &[Rule {
    code: "gke/manager-tags",
    severity: Warning,
    stage: Plan,
    arguments: &["resource_manager_tags"],
    reason: "Nodes take up to 5 resource manager tags, each as `tagKeys/ID = tagValues/ID` or as `PARENT/KEY = \
                 VALUE`.",
    cure: "Use one of the two forms for each tag, and at most five tags.",
    source: "GKE API reference, ResourceManagerTags",
    check: |s| {
        let tags = s.config.at("resource_manager_tags");
        let malformed = |key: &str, value: &Value| {
            !key.contains('/') || key.starts_with("tagKeys/") != text(value).starts_with("tagValues/")
        };
        failing(tags, malformed).or(when(keys(tags).count() > 5))
    },
}];

fn has_taint(node_config: &Value, key: &str, is_effect: fn(&str) -> bool) -> bool {
    any_at_fault(node_config.at("taint").items(), |taint| {
        taint.at("key").text() == Some(key) && taint.at("effect").text().is_some_and(is_effect)
    })
}

/// A gVisor pool may declare the taint and label that GKE adds, as they are left out of the request.
fn is_gvisor(node_config: &Value) -> bool {
    ["sandbox_config.type", "sandbox_config.sandbox_type"].iter().any(|path| is(node_config, path, "GVISOR"))
}

/// Names the keys of the entries at fault, and never their values.
fn failing(map: &Value, is_at_fault: impl Fn(&str, &Value) -> bool) -> Option<String> {
    naming(at_fault(map.entries(), |(key, value)| is_at_fault(key, value)).into_iter().map(|(key, _)| key))
}

/// A null in a map reads as empty.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn size(map: &Value) -> usize {
    map.entries().map(|(key, value)| key.len() + text(value).len()).sum()
}

fn is_label_text(text: &str) -> bool {
    text.chars().count() <= 63 && text.chars().all(|c| (c.is_alphanumeric() && !c.is_uppercase()) || "-_".contains(c))
}

fn is_network_tag(tag: &str) -> bool {
    tag.len() <= 63
        && tag.starts_with(|c: char| c.is_ascii_lowercase())
        && !tag.ends_with('-')
        && tag.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

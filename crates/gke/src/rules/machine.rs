//! Rules on a node's disk, image and machine.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{any_at_fault, either, is, is_set, naming, number, when};
use poolwright_model::{Rule, Subject, Value};

use super::common::{GCLOUD, lacks_workload_identity};

pub(super) const NODE_CONFIG: &[Rule] = &[
    Rule {
        code: "gke/disk-size",
        severity: Warning,
        stage: Plan,
        arguments: &["disk_size_gb", "boot_disk.size_gb"],
        reason: "GKE documents a smallest boot disk of 12 GB, and of 15 GB from version 1.36.3.",
        cure: "Ask for 15 GB or more.",
        source: "GKE API reference, NodeConfig.diskSizeGb",
        check: |s| {
            let is_too_small = |size: i64| size != 0 && size < 15;
            when(any_at_fault(["disk_size_gb", "boot_disk.size_gb"], |path| is_too_small(number(s.config, path))))
        },
    },
    Rule {
        code: "gke/disk-mismatch",
        severity: Error,
        stage: Plan,
        arguments: &["boot_disk.size_gb", "boot_disk.disk_type", "disk_size_gb", "disk_type"],
        reason: "`boot_disk` describes the same disk as `disk_size_gb` and `disk_type`, and they disagree.",
        cure: "Keep one of the two spellings.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let spellings = [("disk_size_gb", "boot_disk.size_gb"), ("disk_type", "boot_disk.disk_type")];
            when(any_at_fault(spellings, |(old, new)| disagree(s, old, new)))
        },
    },
    Rule {
        code: "gke/disk-iops",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "boot_disk.provisioned_iops",
            "boot_disk.provisioned_throughput",
            "boot_disk.disk_type",
            "disk_type",
        ],
        reason: "Only a hyperdisk-balanced boot disk has provisioned IOPS and throughput.",
        cure: "Remove them, or change the disk's type.",
        source: "GKE API reference, BootDisk",
        check: |s| {
            let provisioned = either(
                || is_set(s.config, "boot_disk.provisioned_iops"),
                || is_set(s.config, "boot_disk.provisioned_throughput"),
            );
            when(provisioned && disk_type(s.config)? != "hyperdisk-balanced")
        },
    },
    Rule {
        code: "gke/disk-boot-type",
        severity: Warning,
        stage: Plan,
        arguments: &["disk_type", "boot_disk.disk_type"],
        reason: "A node cannot boot from hyperdisk-extreme or hyperdisk-throughput.",
        cure: "Use hyperdisk-balanced, or a Persistent Disk type.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/node-pools",
        check: |s| when(matches!(disk_type(s.config)?, "hyperdisk-extreme" | "hyperdisk-throughput")),
    },
    Rule {
        code: "gke/disk-machine",
        severity: Warning,
        stage: Plan,
        arguments: &["disk_type", "boot_disk.disk_type", "machine_type"],
        reason: "This machine series takes no Persistent Disk.",
        cure: "Set `disk_type = \"hyperdisk-balanced\"`, or choose another series.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/node-pools",
        check: |s| {
            let (series, _) = s.planned.at("machine_type").text()?.split_once('-')?;
            let disk = crate::machine::takes_only_hyperdisk(series)
                .then(|| disk_type(s.config).or_else(|| disk_type(s.planned)))??;
            disk.starts_with("pd-").then(|| format!("It is {series}, with {disk}."))
        },
    },
    Rule {
        code: "gke/image-docker",
        severity: Error,
        stage: Plan,
        arguments: &["image_type"],
        reason: "Node images that run Docker ended with GKE 1.24.",
        cure: "Use COS_CONTAINERD or UBUNTU_CONTAINERD.",
        source: "https://github.com/gruntwork-io/terraform-google-gke/issues/140",
        check: |s| when(is(s.config, "image_type", "COS") || is(s.config, "image_type", "UBUNTU")),
    },
    Rule {
        code: "gke/sandbox-image",
        severity: Warning,
        stage: Plan,
        arguments: &["sandbox_config", "image_type"],
        reason: "GKE Sandbox runs only on the COS_CONTAINERD image.",
        cure: "Change `image_type`, or remove `sandbox_config`.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| when(is_set(s.config, "sandbox_config") && has_other_image(s.planned)),
    },
    Rule {
        code: "gke/gcfs-image",
        severity: Warning,
        stage: Plan,
        arguments: &["gcfs_config.enabled", "image_type"],
        reason: "Image streaming is documented for the COS_CONTAINERD image only.",
        cure: "Change `image_type`, or switch `gcfs_config` off.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| when(s.config.at("gcfs_config.enabled").is_true() && has_other_image(s.planned)),
    },
    Rule {
        code: "gke/secondary-disk-gcfs",
        severity: Warning,
        stage: Plan,
        arguments: &["secondary_boot_disks", "gcfs_config.enabled"],
        reason: "Secondary boot disks need image streaming.",
        cure: "Add `gcfs_config { enabled = true }`.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| {
            let by_default = || s.cluster.at("node_pool_defaults.node_config_defaults.gcfs_config.enabled");
            when(
                is_set(s.config, "secondary_boot_disks")
                    && !s.planned.at("gcfs_config.enabled").is_true()
                    && by_default().is_zero(),
            )
        },
    },
    Rule {
        code: "gke/fast-socket-gvnic",
        severity: Warning,
        stage: Plan,
        arguments: &["fast_socket.enabled", "gvnic.enabled"],
        reason: "NCCL Fast Socket needs gVNIC.",
        cure: "Add `gvnic { enabled = true }`.",
        source: "The manual of hashicorp/google 7.33.0",
        check: |s| when(s.config.at("fast_socket.enabled").is_true() && !s.planned.at("gvnic.enabled").is_true()),
    },
    Rule {
        code: "gke/workload-metadata",
        severity: Warning,
        stage: Plan,
        arguments: &["workload_metadata_config.mode"],
        reason: "GKE_METADATA needs Workload Identity, which the cluster does not have.",
        cure: "Give the cluster a `workload_identity_config` first, or use GCE_METADATA.",
        source: "GKE API reference, WorkloadMetadataConfig.mode",
        check: |s| {
            when(is(s.config, "workload_metadata_config.mode", "GKE_METADATA") && lacks_workload_identity(s.cluster))
        },
    },
    Rule {
        code: "gke/reservation-name",
        severity: Warning,
        stage: Plan,
        arguments: &["reservation_affinity"],
        reason: "SPECIFIC_RESERVATION needs the reservation's name in `values`, and no other type takes one.",
        cure: "Set both, or neither.",
        source: GCLOUD,
        check: |s| {
            let affinity = s.config.at("reservation_affinity");
            let specific = is(affinity, "consume_reservation_type", "SPECIFIC_RESERVATION");
            naming(affinity.at("consume_reservation_type").text().filter(|_| specific != is_set(affinity, "values")))
        },
    },
];

fn disk_type(node_config: &Value) -> Option<&str> {
    node_config.at("disk_type").text().or_else(|| node_config.at("boot_disk.disk_type").text())
}

/// Whether two arguments for one setting conflict. One that keeps its prior value may only be GKE's copy of the other,
/// so it does not count.
fn disagree(subject: &Subject<'_>, old: &str, new: &str) -> bool {
    let Subject { config, prior, .. } = subject;
    [new, old].iter().all(|path| is_set(config, path) && config.at(path) != prior.at(path))
        && config.at(old) != config.at(new)
}

fn has_other_image(node_config: &Value) -> bool {
    is_set(node_config, "image_type") && !is(node_config, "image_type", "COS_CONTAINERD")
}

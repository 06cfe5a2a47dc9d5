//! What a node is made of.

use poolwright_model::Type::{Block, BlockSet, Blocks, Bool, Int, Objects, Set, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Rotate};
use poolwright_model::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Unset, Value, text_or_default};

use super::containerd::CONTAINERD;
use super::forms::{
    BETA_ONLY, CHOICE, LINK, SCOPE, SCOPE_URLS, SECONDS, SOLE_ITEM, TAINT_KEY, TAINT_VALUE, UPPER_CASE,
};
use super::kubelet::KUBELET_CONFIG;
use super::linux::LINUX_NODE_CONFIG;
use crate::{added, machine};

const MACHINE: &[&str] = &["machine_type"];
/// The arguments that decide whether the boot disk is a Hyperdisk, and its default IOPS and throughput.
const DISK_SPEED: &[&str] = &["machine_type", "disk_type", "disk_size_gb", "size_gb"];

#[rustfmt::skip]
pub(super) const NODE_CONFIG: Table = &[
    Arg::new("machine_type", Text, "machineType", RecreatesNodes, "The Compute Engine machine type.")
        .kept().via("machineType").except(Rotate, "either type comes with local SSDs", machine::changes_local_ssds),
    Arg::new("image_type", Type::Form(&Form::CASELESS), "imageType", RecreatesNodes,
        "The operating system image, such as `COS_CONTAINERD`.")
        .kept().via("imageType"),
    Arg::new("node_image_config", Block(NODE_IMAGE_CONFIG), "nodeImageConfig", RecreatesNodes,
        "A node image of your own.")
        .kept().derived_from(&["image_type"]).via("image"),
    Arg::new("labels", Type::TEXT_MAP, "labels", InPlace, "Kubernetes labels on every node.")
        .cloud_filled().injected(added::is_label).via("labels.labels"),
    Arg::new("taint", Objects(TAINT), "taints", InPlace,
        "Kubernetes taints on every node, as blocks or as a list of objects. Taints that others set are kept.")
        .keyed_by(&["key", "effect"]).shared().injected(added::is_taint).via("taints.taints"),
    Arg::output("effective_taints", Objects(EFFECTIVE_TAINTS), "taints", "Every taint of the pool, whoever set it.")
        .follows(&["taint", "taint_config", "guest_accelerator", "sandbox_config", "machine_type"]),
    Arg::new("taint_config", Block(TAINT_CONFIG), "taintConfig", InPlace, "The taints that GKE adds by itself.")
        .via("taintConfig"),
    Arg::new("tags", Type::TEXTS, "tags", InPlace, "Network tags, which firewall rules match.")
        .unordered().via("tags.tags"),
    Arg::new("resource_labels", Type::TEXT_MAP, "resourceLabels", RecreatesNodes,
        "Google Cloud labels on the nodes' virtual machines.")
        .injected(added::is_resource_label).via("resourceLabels.labels"),
    Arg::new("resource_manager_tags", Type::TEXT_MAP, "resourceManagerTags.tags", InPlace,
        "Resource Manager tags on the nodes' virtual machines.")
        .via("resourceManagerTags.tags"),
    Arg::new("metadata", Type::TEXT_MAP, "metadata", AsParent, "Compute Engine metadata on every node.")
        .kept().injected(added::is_metadata),
    Arg::new("service_account", Text, "serviceAccount", AsParent, "The service account that the nodes run as.").kept(),
    Arg::new("oauth_scopes", Set(&Type::Form(&SCOPE)), "oauthScopes", AsParent,
        "The OAuth scopes of that account, as URLs or as gcloud's aliases.")
        .kept().codec(SCOPE_URLS)
        .yields(|at| added::has_only_more_scopes(at.prior("oauth_scopes"), at.config("oauth_scopes"))),
    Arg::new("workload_metadata_config", Block(WORKLOAD_METADATA_CONFIG), "workloadMetadataConfig", RecreatesNodes,
        "Which metadata server pods see.")
        .kept().via("workloadMetadataConfig"),
    Arg::new("spot", Bool, "spot", AsParent, "Uses Spot virtual machines.").defaulted(Lit::Bool(false)),
    Arg::new("preemptible", Bool, "preemptible", AsParent,
        "Uses preemptible virtual machines, which last a day at most.")
        .defaulted(Lit::Bool(false)),
    Arg::new("flex_start", Bool, "flexStart", RecreatesNodes,
        "Uses flex-start virtual machines, which start when there is capacity.")
        .via("flexStart"),
    Arg::new("max_run_duration", Type::Form(&Form::GO_DURATION), "maxRunDuration", RecreatesNodes,
        "How long a node lives before it is removed.")
        .codec(SECONDS).except(Rotate, "it is deleted", may_be_deleted).via("maxRunDuration"),
    Arg::new("min_cpu_platform", Text, "minCpuPlatform", AsParent,
        "The oldest processor generation that the nodes may get.")
        .kept(),
    Arg::new("disk_size_gb", Int, "diskSizeGb", RecreatesNodes, "The boot disk's size in GB.")
        .kept().range(1, i64::MAX).follows(&["boot_disk.size_gb"]).via("diskSizeGb"),
    Arg::new("disk_type", Text, "diskType", RecreatesNodes, "The boot disk's type, such as `pd-balanced`.")
        .kept().follows(&["boot_disk.disk_type"]).via("diskType").derived_when(MACHINE, machine::changes_series),
    Arg::new("boot_disk", Block(BOOT_DISK), "bootDisk", RecreatesNodes,
        "The boot disk, in more detail than `disk_size_gb` and `disk_type` give.")
        .kept().via("bootDisk"),
    Arg::new("boot_disk_kms_key", Text, "bootDiskKmsKey", AsParent, "The Cloud KMS key that encrypts the boot disk."),
    Arg::new("storage_pools", Type::TEXTS, "storagePools", RecreatesNodes,
        "The Hyperdisk storage pools that boot disks come from.")
        .except(Rotate, "it is deleted", may_be_deleted).via("storagePools"),
    Arg::new("enable_confidential_storage", Bool, "enableConfidentialStorage", AsParent,
        "Puts Hyperdisk boot disks in confidential mode."),
    Arg::new("secondary_boot_disks", Blocks(SECONDARY_BOOT_DISKS), "secondaryBootDisks", AsParent,
        "Disks with preloaded images or data, attached to every node."),
    Arg::new("local_ssd_count", Int, "localSsdCount", AsParent, "The number of SCSI local SSDs on each node.")
        .kept().range(0, i64::MAX).derived_when(MACHINE, machine::had_local_ssds),
    Arg::new("local_ssd_encryption_mode", text_or_default!("STANDARD_ENCRYPTION"), "localSsdEncryptionMode", AsParent,
        "Which keys encrypt the local SSDs.")
        .one_of(&["STANDARD_ENCRYPTION", "EPHEMERAL_KEY_ENCRYPTION"]),
    Arg::new("ephemeral_storage_local_ssd_config", Block(EPHEMERAL_SSDS), "ephemeralStorageLocalSsdConfig", AsParent,
        "Backs ephemeral storage with local SSDs.")
        .cloud_filled().derived_when(MACHINE, machine::had_local_ssds),
    Arg::new("local_nvme_ssd_block_config", Block(LOCAL_NVME_SSD_BLOCK_CONFIG), "localNvmeSsdBlockConfig", AsParent,
        "Attaches local NVMe SSDs as raw block devices.")
        .cloud_filled().derived_when(MACHINE, machine::had_local_ssds),
    Arg::new("guest_accelerator", Objects(GUEST_ACCELERATOR), "accelerators", AsParent,
        "GPUs on each node, as blocks or as a list of objects.")
        .cloud_filled().derived_when(MACHINE, machine::had_gpus).void_when(|gpus| gpus.get("count").as_int() == Some(0))
        .via("accelerators"),
    Arg::new("gpudirect_strategy", Type::Form(&Form::CASELESS), "gpuDirectConfig.gpuDirectStrategy", AsParent,
        "How GPUs on different nodes talk to each other.")
        .kept().codec(UPPER_CASE),
    Arg::new("gvnic", Block(GVNIC), "gvnic", RecreatesNodes, "Google's virtual network card.").via("gvnic"),
    Arg::new("fast_socket", Block(FAST_SOCKET), "fastSocket", RecreatesNodes,
        "A faster transport for NCCL, which needs `gvnic`.")
        .via("fastSocket"),
    Arg::new("gcfs_config", Block(GCFS), "gcfsConfig", RecreatesNodes, "Image streaming.")
        .kept().via("gcfsConfig").derived_from(&["image_type"]),
    Arg::new("logging_variant", Text, "loggingConfig.variantConfig.variant", RecreatesNodes,
        "The throughput that the logging agent is sized for.")
        .kept().one_of(&["DEFAULT", "MAX_THROUGHPUT"]).when_absent(Lit::Text("DEFAULT"))
        .via("loggingConfig.variantConfig.variant"),
    Arg::new("shielded_instance_config", Block(SHIELDED_INSTANCE), "shieldedInstanceConfig", AsParent,
        "Shielded VM features.")
        .kept(),
    Arg::new("confidential_nodes", Block(CONFIDENTIAL_NODES), "confidentialNodes", RecreatesNodes,
        "Encrypts the nodes' memory.")
        .kept().via("confidentialNodes"),
    Arg::new("sandbox_config", Block(SANDBOX_CONFIG), "sandboxConfig", AsParent, "Runs pods in GKE Sandbox."),
    Arg::new("reservation_affinity", Block(RESERVATION_AFFINITY), "reservationAffinity", AsParent,
        "Which Compute Engine reservations the nodes use."),
    Arg::new("node_group", Text, "nodeGroup", AsParent, "The sole-tenant node group to run on."),
    Arg::new("sole_tenant_config", Block(SOLE_TENANT_CONFIG), "soleTenantConfig", AsParent,
        "Selects sole-tenant hosts by their labels."),
    Arg::new("advanced_machine_features", Block(ADVANCED_MACHINE_FEATURES), "advancedMachineFeatures", AsParent,
        "Processor features."),
    Arg::unsupported("host_maintenance_policy", Block(HOST_MAINTENANCE_POLICY), BETA_ONLY),
    Arg::new("windows_node_config", Block(WINDOWS_NODE_CONFIG), "windowsNodeConfig", RecreatesNodes,
        "Settings of Windows nodes.")
        .kept().derived_from(&["image_type"]).via("windowsNodeConfig"),
    Arg::new("kubelet_config", Block(KUBELET_CONFIG), "kubeletConfig", RecreatesNodes, "Kubelet settings.")
        .cloud_filled().via("kubeletConfig"),
    Arg::new("linux_node_config", Block(LINUX_NODE_CONFIG), "linuxNodeConfig", RecreatesNodes, "Kernel settings.")
        .cloud_filled().via("linuxNodeConfig"),
    Arg::new("containerd_config", Block(CONTAINERD), "containerdConfig", RecreatesNodes,
        "Settings of the container runtime.")
        .cloud_filled().via("containerdConfig"),
    Arg::local("ephemeral_storage_config", Block(EPHEMERAL_STORAGE_CONFIG), "Accepted only with no SSDs."),
];

#[rustfmt::skip]
const NODE_IMAGE_CONFIG: Table = &[
    Arg::new("image", Text, "image", AsParent, "The image's name.").kept(),
    Arg::new("image_project", Text, "imageProject", AsParent, "The project that holds the image.").kept(),
];

#[rustfmt::skip]
const TAINT: Table = &[
    Arg::new("key", Type::Form(&TAINT_KEY), "key", AsParent, "The taint's key.").required(),
    Arg::new("value", Type::Form(&TAINT_VALUE), "value", AsParent, "The taint's value, which may be empty.").required(),
    Arg::new("effect", Text, "effect", AsParent, "What happens to pods that do not tolerate the taint.")
        .required().must(Requirement::new(EFFECTS).timeless().code("taint-effect")),
];

#[rustfmt::skip]
const EFFECTIVE_TAINTS: Table = &[
    Arg::output("key", Text, "key", "The taint's key."),
    Arg::output("value", Text, "value", "The taint's value."),
    Arg::output("effect", Text, "effect", "The taint's effect."),
];

#[rustfmt::skip]
const TAINT_CONFIG: Table = &[
    Arg::new("architecture_taint_behavior", Type::Form(&CHOICE), "architectureTaintBehavior", AsParent,
        "`NONE` stops GKE from tainting Arm nodes.")
        .required().one_of(&["ARCHITECTURE_TAINT_BEHAVIOR_UNSPECIFIED", "NONE", "ARM"]),
];

#[rustfmt::skip]
const WORKLOAD_METADATA_CONFIG: Table = &[
    Arg::new("mode", Type::Form(&CHOICE), "mode", AsParent,
        "`GKE_METADATA` for Workload Identity, or `GCE_METADATA` for the node's own.")
        .kept().one_of(&["MODE_UNSPECIFIED", "GCE_METADATA", "GKE_METADATA"]),
    Arg::new("node_metadata", Text, "mode", AsParent, "The older spelling of `mode`.")
        .deprecated("Use `mode`: GKE_METADATA_SERVER is now GKE_METADATA, and EXPOSE is GCE_METADATA.")
        .one_of(&["GKE_METADATA_SERVER", "EXPOSE"])
        .codec(Codec::Renamed(&[("GKE_METADATA_SERVER", "GKE_METADATA"), ("EXPOSE", "GCE_METADATA")])),
];

#[rustfmt::skip]
const BOOT_DISK: Table = &[
    Arg::new("disk_type", Text, "diskType", AsParent, "The disk's type.")
        .kept().follows(&["disk_type"]).derived_when(MACHINE, machine::changes_series),
    Arg::new("size_gb", Int, "sizeGb", AsParent, "The disk's size in GB.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted).follows(&["disk_size_gb"]),
    Arg::new("provisioned_iops", Int, "provisionedIops", AsParent, "Operations per second, for Hyperdisk Balanced.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted).derived_when(DISK_SPEED, machine::changes_disk),
    Arg::new("provisioned_throughput", Int, "provisionedThroughput", AsParent,
        "MiB per second, for Hyperdisk Balanced.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted).derived_when(DISK_SPEED, machine::changes_disk),
];

#[rustfmt::skip]
const SECONDARY_BOOT_DISKS: Table = &[
    Arg::new("disk_image", Text, "diskImage", AsParent, "The disk image to attach.").required(),
    Arg::new("mode", Type::Form(&CHOICE), "mode", AsParent,
        "`CONTAINER_IMAGE_CACHE` makes the disk a cache of container images."),
];

#[rustfmt::skip]
const EPHEMERAL_SSDS: Table = &[
    Arg::new("local_ssd_count", Int, "localSsdCount", AsParent, "The number of SSDs for ephemeral storage.")
        .required().range(0, i64::MAX),
    Arg::new("data_cache_count", Int, "dataCacheCount", AsParent, "The number of SSDs for GKE Data Cache.")
        .range(0, i64::MAX),
];

#[rustfmt::skip]
const LOCAL_NVME_SSD_BLOCK_CONFIG: Table = &[
    Arg::new("local_ssd_count", Int, "localSsdCount", AsParent, "The number of raw SSDs.")
        .required().range(0, i64::MAX),
];

#[rustfmt::skip]
const GUEST_ACCELERATOR: Table = &[
    Arg::new("type", Type::Form(&LINK), "acceleratorType", AsParent, "The GPU model, such as `nvidia-l4`.").required(),
    Arg::new("count", Int, "acceleratorCount", AsParent, "GPUs per node. With 0 the entry is left out.")
        .required().codec(Codec::Quoted),
    Arg::new("gpu_partition_size", Text, "gpuPartitionSize", AsParent, "Splits each GPU into instances of this size."),
    Arg::new("gpu_driver_installation_config", Objects(GPU_DRIVER), "gpuDriverInstallationConfig", RecreatesNodes,
        "The driver that GKE installs.")
        .kept().added_later().codec(SOLE_ITEM),
    Arg::new("gpu_sharing_config", Objects(GPU_SHARING_CONFIG), "gpuSharingConfig", RecreatesNodes,
        "Lets several containers use one GPU.")
        .codec(SOLE_ITEM),
];

#[rustfmt::skip]
const GPU_DRIVER: Table = &[
    Arg::new("gpu_driver_version", Type::Form(&CHOICE), "gpuDriverVersion", AsParent, "Which driver, if any.")
        .required().one_of(&["GPU_DRIVER_VERSION_UNSPECIFIED", "INSTALLATION_DISABLED", "DEFAULT", "LATEST"]),
];

#[rustfmt::skip]
const GPU_SHARING_CONFIG: Table = &[
    Arg::new("gpu_sharing_strategy", Text, "gpuSharingStrategy", AsParent, "`TIME_SHARING` or `MPS`.")
        .required().one_of(&["TIME_SHARING", "MPS"]),
    Arg::new("max_shared_clients_per_gpu", Int, "maxSharedClientsPerGpu", AsParent, "The most containers on one GPU.")
        .required().codec(Codec::Quoted),
];

#[rustfmt::skip]
const GVNIC: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Uses gVNIC in place of VirtIO.").required(),
];

#[rustfmt::skip]
const FAST_SOCKET: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns NCCL Fast Socket on.").required(),
];

#[rustfmt::skip]
pub(super) const GCFS: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Starts containers before their images are fully pulled.")
        .required(),
];

#[rustfmt::skip]
pub(super) const SHIELDED_INSTANCE: Table = &[
    Arg::new("enable_secure_boot", Bool, "enableSecureBoot", AsParent, "Boots only signed software.")
        .defaulted(Lit::Bool(false)),
    Arg::new("enable_integrity_monitoring", Bool, "enableIntegrityMonitoring", AsParent,
        "Compares each boot with a known good one.")
        .defaulted(Lit::Bool(true)),
];

#[rustfmt::skip]
const CONFIDENTIAL_NODES: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Uses Confidential VMs.").required(),
    Arg::new("confidential_instance_type", Text, "confidentialInstanceType", AsParent,
        "The processor technology that does the encryption.")
        .one_of(&["SEV", "SEV_SNP", "TDX"]).derived_when(MACHINE, machine::changes_series),
];

#[rustfmt::skip]
const SANDBOX_CONFIG: Table = &[
    Arg::new("type", Type::Form(&Form::CASELESS), "type", AsParent, "The sandbox runtime.")
        .required().one_of(&["GVISOR", "MICROVM"]).codec(UPPER_CASE).formerly(&["sandbox_type"]),
];

#[rustfmt::skip]
const RESERVATION_AFFINITY: Table = &[
    Arg::new("consume_reservation_type", Type::Form(&CHOICE), "consumeReservationType", AsParent,
        "None, any that matches, or named ones.")
        .required()
        .one_of(&[
            "UNSPECIFIED", "NO_RESERVATION", "ANY_RESERVATION", "SPECIFIC_RESERVATION", "ANY_RESERVATION_THEN_FAIL",
        ]),
    Arg::new("key", Text, "key", AsParent, "The label key that selects a reservation."),
    Arg::new("values", Type::TEXT_SET, "values", AsParent, "The label values, which are the reservations' names."),
];

#[rustfmt::skip]
const SOLE_TENANT_CONFIG: Table = &[
    Arg::new("min_node_cpus", Int, "minNodeCpus", AsParent,
        "The fewest vCPUs that a node is guaranteed on an overcommitted host."),
    Arg::new("node_affinity", BlockSet(NODE_AFFINITY), "nodeAffinities", AsParent,
        "One condition on the host's labels.")
        .required(),
];

#[rustfmt::skip]
const NODE_AFFINITY: Table = &[
    Arg::new("key", Text, "key", AsParent, "The label's key.").required(),
    Arg::new("operator", Text, "operator", AsParent, "Whether the label must have one of the values, or none.")
        .required().one_of(&["IN", "NOT_IN"]),
    Arg::new("values", Type::TEXTS, "values", AsParent, "The values to compare with.").required(),
];

#[rustfmt::skip]
const ADVANCED_MACHINE_FEATURES: Table = &[
    Arg::new("threads_per_core", Int, "threadsPerCore", AsParent, "1 turns simultaneous multithreading off.")
        .required().codec(Codec::Quoted),
    Arg::new("enable_nested_virtualization", Bool, "enableNestedVirtualization", AsParent,
        "Lets nodes run virtual machines."),
    Arg::new("performance_monitoring_unit", Text, "performanceMonitoringUnit", AsParent,
        "Which hardware counters the nodes can read.")
        .unset(Unset::Upstream(Lit::Text("STANDARD"))).one_of(&["ARCHITECTURAL", "STANDARD", "ENHANCED"]),
];

#[rustfmt::skip]
const HOST_MAINTENANCE_POLICY: Table = &[
    Arg::local("maintenance_interval", Type::Form(&CHOICE), "How often maintenance happens."),
];

#[rustfmt::skip]
const WINDOWS_NODE_CONFIG: Table = &[
    Arg::new("osversion", Type::Form(&CHOICE), "osVersion", AsParent, "The Windows Server release.")
        .defaulted(Lit::Text("OS_VERSION_UNSPECIFIED"))
        .one_of(&["OS_VERSION_UNSPECIFIED", "OS_VERSION_LTSC2019", "OS_VERSION_LTSC2022"]),
];

const EFFECTS: Limit = Limit::OneOf(&["NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE"]);

#[rustfmt::skip]
const EPHEMERAL_STORAGE_CONFIG: Table = &[Arg::unsupported("local_ssd_count", Int,
    "Only GKE's beta API has this setting. Use `ephemeral_storage_local_ssd_config`, its successor.")];

fn may_be_deleted(_: &Value, after: &Value) -> bool {
    after.is_empty() || after.has_unknown()
}

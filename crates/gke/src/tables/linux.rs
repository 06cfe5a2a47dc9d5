//! Kernel settings.

use poolwright_model::Type::{Block, Bool, Int, Text};
use poolwright_model::Update::AsParent;
use poolwright_model::{Arg, Codec, Table, Type};

use super::forms::CHOICE;

#[rustfmt::skip]
pub(super) const LINUX_NODE_CONFIG: Table = &[
    Arg::new("sysctls", Type::TEXT_MAP, "sysctls", AsParent, "Kernel parameters, by name."),
    Arg::new("cgroup_mode", Type::Form(&CHOICE), "cgroupMode", AsParent, "The cgroup version.")
        .kept().one_of(&["CGROUP_MODE_UNSPECIFIED", "CGROUP_MODE_V1", "CGROUP_MODE_V2"]),
    Arg::new("node_kernel_module_loading", Block(KERNEL_MODULES), "nodeKernelModuleLoading", AsParent,
        "Which kernel modules may be loaded."),
    Arg::new("transparent_hugepage_enabled", Type::Form(&CHOICE), "transparentHugepageEnabled", AsParent,
        "When anonymous memory gets huge pages.")
        .kept()
        .one_of(&[
            "TRANSPARENT_HUGEPAGE_ENABLED_ALWAYS", "TRANSPARENT_HUGEPAGE_ENABLED_MADVISE",
            "TRANSPARENT_HUGEPAGE_ENABLED_NEVER", "TRANSPARENT_HUGEPAGE_ENABLED_UNSPECIFIED",
        ]),
    Arg::new("transparent_hugepage_defrag", Type::Form(&CHOICE), "transparentHugepageDefrag", AsParent,
        "When memory is compacted to make huge pages.")
        .one_of(&[
            "TRANSPARENT_HUGEPAGE_DEFRAG_ALWAYS",
            "TRANSPARENT_HUGEPAGE_DEFRAG_DEFER",
            "TRANSPARENT_HUGEPAGE_DEFRAG_DEFER_WITH_MADVISE",
            "TRANSPARENT_HUGEPAGE_DEFRAG_MADVISE",
            "TRANSPARENT_HUGEPAGE_DEFRAG_NEVER",
            "TRANSPARENT_HUGEPAGE_DEFRAG_UNSPECIFIED",
        ]),
    Arg::new("hugepages_config", Block(HUGEPAGES_CONFIG), "hugepages", AsParent, "Huge pages reserved at boot."),
    Arg::new("swap_config", Block(SWAP_CONFIG), "swapConfig", AsParent, "Swap space."),
    Arg::new("accurate_time_config", Block(ACCURATE_TIME_CONFIG), "accurateTimeConfig", AsParent, "The nodes' clock."),
    Arg::new("custom_node_init", Block(CUSTOM_NODE_INIT), "customNodeInit", AsParent,
        "Work done before a node joins the cluster."),
];

#[rustfmt::skip]
pub(super) const KERNEL_MODULES: Table = &[
    Arg::new("policy", Type::Form(&CHOICE), "policy", AsParent, "Whether modules must be signed.")
        .one_of(&["POLICY_UNSPECIFIED", "ENFORCE_SIGNED_MODULES", "DO_NOT_ENFORCE_SIGNED_MODULES"]),
];

#[rustfmt::skip]
const HUGEPAGES_CONFIG: Table = &[
    Arg::new("hugepage_size_2m", Int, "hugepageSize2m", AsParent, "The number of 2 MiB pages."),
    Arg::new("hugepage_size_1g", Int, "hugepageSize1g", AsParent, "The number of 1 GiB pages."),
];

#[rustfmt::skip]
const SWAP_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns swap on."),
    Arg::new("encryption_config", Block(ENCRYPTION_CONFIG), "encryptionConfig", AsParent, "Encryption of swap space."),
    Arg::new("boot_disk_profile", Block(SWAP_SIZE), "bootDiskProfile", AsParent, "Puts swap on the boot disk."),
    Arg::new("ephemeral_local_ssd_profile", Block(SWAP_SIZE), "ephemeralLocalSsdProfile", AsParent,
        "Puts swap on the local SSDs that hold ephemeral storage."),
    Arg::new("dedicated_local_ssd_profile", Block(DEDICATED_LOCAL_SSD_PROFILE), "dedicatedLocalSsdProfile", AsParent,
        "Puts swap on local SSDs of its own."),
];

#[rustfmt::skip]
const ENCRYPTION_CONFIG: Table = &[
    Arg::new("disabled", Bool, "disabled", AsParent, "Leaves swap unencrypted."),
];

#[rustfmt::skip]
const SWAP_SIZE: Table = &[
    Arg::new("swap_size_gib", Int, "swapSizeGib", AsParent, "Its size in GiB.").codec(Codec::Quoted),
    Arg::new("swap_size_percent", Int, "swapSizePercent", AsParent, "Its size as a percentage of the disk."),
];

#[rustfmt::skip]
const DEDICATED_LOCAL_SSD_PROFILE: Table = &[
    Arg::new("disk_count", Int, "diskCount", AsParent, "The number of those SSDs.").codec(Codec::Quoted),
];

#[rustfmt::skip]
const ACCURATE_TIME_CONFIG: Table = &[
    Arg::new("enable_ptp_kvm_time_sync", Bool, "enablePtpKvmTimeSync", AsParent,
        "Takes the time from the host through PTP."),
];

#[rustfmt::skip]
const CUSTOM_NODE_INIT: Table = &[
    Arg::new("init_script", Block(INIT_SCRIPT), "initScript", AsParent, "The script to run."),
];

#[rustfmt::skip]
const INIT_SCRIPT: Table = &[
    Arg::new("gcs_uri", Text, "gcsUri", AsParent, "Its address in Cloud Storage."),
    Arg::new("gcs_generation", Int, "gcsGeneration", AsParent, "The generation of that object.")
        .kept().codec(Codec::Quoted),
    Arg::new("gcp_secret_manager_secret_uri", Text, "gcpSecretManagerSecretUri", AsParent,
        "The secret version that holds it, in place of Cloud Storage."),
];

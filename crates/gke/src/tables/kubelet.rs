//! Kubelet settings.

use poolwright_model::Type::{Block, Bool, Int, Text};
use poolwright_model::Update::AsParent;
use poolwright_model::{Arg, Codec, Form, Limit, Lit, Requirement, Table, Type, Unset};

use super::forms::UPPER_CASE_FLAG;

#[rustfmt::skip]
pub(super) const KUBELET_CONFIG: Table = &[
    Arg::new("cpu_manager_policy", Text, "cpuManagerPolicy", AsParent,
        "`static` gives Guaranteed pods cores of their own.")
        .one_of(&["static", "none"]),
    Arg::new("cpu_cfs_quota", Bool, "cpuCfsQuota", AsParent, "Enforces CPU limits.")
        .cloud_filled().when_absent(Lit::Bool(true)).unset(Unset::Upstream(Lit::Bool(false))),
    Arg::new("cpu_cfs_quota_period", Type::Form(&Form::GO_DURATION), "cpuCfsQuotaPeriod", AsParent,
        "The window over which CPU limits are enforced, from 1ms to 1s."),
    Arg::new("memory_manager", Block(MEMORY_MANAGER), "memoryManager", AsParent, "NUMA-aware memory allocation."),
    Arg::new("topology_manager", Block(TOPOLOGY_MANAGER), "topologyManager", AsParent,
        "Aligns a pod's CPUs, memory and devices on NUMA nodes."),
    Arg::new("insecure_kubelet_readonly_port_enabled", Text, "insecureKubeletReadonlyPortEnabled", AsParent,
        "Whether the unauthenticated port 10255 is open.")
        .kept().codec(UPPER_CASE_FLAG).one_of(&["FALSE", "TRUE"]),
    Arg::new("pod_pids_limit", Int, "podPidsLimit", AsParent, "The most processes in one pod.")
        .codec(Codec::Quoted).must(documented(1024, 4194303)),
    Arg::new("single_process_oom_kill", Bool, "singleProcessOomKill", AsParent,
        "Kills only the process that ran out of memory, not its whole container."),
    Arg::new("allowed_unsafe_sysctls", Type::TEXTS, "allowedUnsafeSysctls", AsParent,
        "Unsafe sysctls, or patterns of them, that pods may set."),
    Arg::new("max_parallel_image_pulls", Int, "maxParallelImagePulls", AsParent, "The most images pulled at once.")
        .kept().must(documented(2, 5))
        .derived_from(&["disk_type", "boot_disk.disk_type", "ephemeral_storage_local_ssd_config"]),
    Arg::new("container_log_max_size", Text, "containerLogMaxSize", AsParent,
        "The size at which a container's log is rotated, such as `50Mi`."),
    Arg::new("container_log_max_files", Int, "containerLogMaxFiles", AsParent, "The most log files kept per container.")
        .must(documented(2, 10)),
    Arg::new("image_gc_low_threshold_percent", Int, "imageGcLowThresholdPercent", AsParent,
        "The disk use at which image clean-up stops.")
        .must(documented(10, 85)),
    Arg::new("image_gc_high_threshold_percent", Int, "imageGcHighThresholdPercent", AsParent,
        "The disk use at which image clean-up starts.")
        .must(documented(10, 85)),
    Arg::new("image_minimum_gc_age", Type::Form(&Form::GO_DURATION), "imageMinimumGcAge", AsParent,
        "How long an unused image is safe from clean-up."),
    Arg::new("image_maximum_gc_age", Type::Form(&Form::GO_DURATION), "imageMaximumGcAge", AsParent,
        "How long an unused image is kept at most."),
    Arg::new("shutdown_grace_period_seconds", Int, "shutdownGracePeriodSeconds", AsParent,
        "How long a node delays its shutdown for its pods.")
        .kept(),
    Arg::new("shutdown_grace_period_critical_pods_seconds", Int, "shutdownGracePeriodCriticalPodsSeconds", AsParent,
        "The part of that delay which is kept for critical pods.")
        .kept(),
    Arg::new("crash_loop_back_off", Block(CRASH_LOOP_BACK_OFF), "crashLoopBackOff", AsParent,
        "The delay between restarts of a failing container."),
    Arg::new("eviction_max_pod_grace_period_seconds", Int, "evictionMaxPodGracePeriodSeconds", AsParent,
        "The longest grace period in a soft eviction.")
        .must(documented(0, 300)),
    Arg::new("eviction_soft", Block(EVICTION_SIGNALS), "evictionSoft", AsParent,
        "The levels below which pods are evicted after a grace period."),
    Arg::new("eviction_soft_grace_period", Block(EVICTION_SIGNALS), "evictionSoftGracePeriod", AsParent,
        "How long each level must be crossed before pods are evicted."),
    Arg::new("eviction_minimum_reclaim", Block(EVICTION_SIGNALS), "evictionMinimumReclaim", AsParent,
        "How much an eviction frees at least, as a percentage."),
];

#[rustfmt::skip]
const MEMORY_MANAGER: Table = &[
    Arg::new("policy", Text, "policy", AsParent, "`Static` pins the memory of Guaranteed pods.")
        .kept().one_of(&["None", "Static"]),
];

#[rustfmt::skip]
const TOPOLOGY_MANAGER: Table = &[
    Arg::new("policy", Text, "policy", AsParent, "How strict the alignment is.")
        .kept().one_of(&["none", "restricted", "single-numa-node", "best-effort"]),
    Arg::new("scope", Text, "scope", AsParent, "Whether each container is aligned, or the whole pod.")
        .kept().one_of(&["container", "pod"]),
];

#[rustfmt::skip]
const CRASH_LOOP_BACK_OFF: Table = &[
    Arg::new("max_container_restart_period", Type::Form(&Form::GO_DURATION), "maxContainerRestartPeriod", AsParent,
        "The longest such delay."),
];

#[rustfmt::skip]
const EVICTION_SIGNALS: Table = &[
    Arg::new("memory_available", Text, "memoryAvailable", AsParent, "For free memory."),
    Arg::new("nodefs_available", Text, "nodefsAvailable", AsParent, "For free space on the node's file system."),
    Arg::new("nodefs_inodes_free", Text, "nodefsInodesFree", AsParent, "For free inodes on the node's file system."),
    Arg::new("imagefs_available", Text, "imagefsAvailable", AsParent, "For free space on the image file system."),
    Arg::new("imagefs_inodes_free", Text, "imagefsInodesFree", AsParent, "For free inodes on the image file system."),
    Arg::new("pid_available", Text, "pidAvailable", AsParent, "For free process ids."),
];

const fn documented(least: i64, most: i64) -> Requirement {
    Requirement::new(Limit::Range(least, most)).advisory()
}

//! Kubelet and kernel settings, the same for every kind of pool.

use poolwright_model::Type::{Block, Bool, Int};
use poolwright_model::Update::AsParent;
use poolwright_model::{Arg, Codec, Json, Lit, Table, Type, Unset, text_or_default};

use super::{DURATION, documented, range};

#[rustfmt::skip]
pub(super) const KUBELET: Table = &[
    Arg::new("cpu_manager_policy", text_or_default!("none"), "cpuManagerPolicy", AsParent,
        "With `static`, Guaranteed pods that ask for whole CPUs get them to themselves.")
        .one_of(&["none", "static"]),
    Arg::new("cpu_cfs_quota_enabled", Bool, "cpuCfsQuota", AsParent,
        "Enforces containers' CPU limits. On unless set to false.")
        .unset(Unset::Both(Lit::Bool(true))).when_absent(Lit::Bool(true)),
    Arg::new("cpu_cfs_quota_period", DURATION, "cpuCfsQuotaPeriod", AsParent,
        "The window over which CPU limits are enforced.")
        .when_absent(Lit::Text("100ms")),
    Arg::new("topology_manager_policy", text_or_default!("none"), "topologyManagerPolicy", AsParent,
        "How strictly a pod's CPUs and devices are kept on one NUMA node.")
        .one_of(&["none", "best-effort", "restricted", "single-numa-node"]),
    Arg::new("image_gc_high_threshold", Int, "imageGcHighThreshold", AsParent,
        "The disk use, in percent, at which unused images start to be removed.")
        .range(0, 100).when_absent(Lit::Int(85)),
    Arg::new("image_gc_low_threshold", Int, "imageGcLowThreshold", AsParent,
        "The disk use, in percent, at which that stops.")
        .range(0, 100).when_absent(Lit::Int(80)),
    Arg::new("allowed_unsafe_sysctls", Type::TEXT_SET, "allowedUnsafeSysctls", AsParent,
        "Unsafe sysctls, or patterns ending in `*`, that pods may set."),
    Arg::new("container_log_max_size_mb", Int, "containerLogMaxSizeMB", AsParent,
        "The size at which a container's log file is rotated."),
    Arg::new("container_log_max_files", Int, "containerLogMaxFiles", AsParent,
        "How many log files are kept for a container.")
        .formerly(&["container_log_max_line"]).cloud_filled().must(range(2, i64::MAX, "log-max-files")),
    Arg::new("pod_max_pid", Int, "podMaxPids", AsParent, "The most processes in one pod."),
];

#[rustfmt::skip]
pub(super) const LINUX: Table = &[
    Arg::new("swap_file_size_mb", Int, "swapFileSizeMB", AsParent, "The size of a swap file made on each node."),
    Arg::new("transparent_huge_page", text_or_default!("always"), "transparentHugePageEnabled", AsParent,
        "When the kernel backs memory with huge pages.")
        .formerly(&["transparent_huge_page_enabled"]).cloud_filled().one_of(&["always", "madvise", "never"]),
    Arg::new("transparent_huge_page_defrag", text_or_default!("madvise"), "transparentHugePageDefrag", AsParent,
        "When the kernel compacts memory to make huge pages.")
        .one_of(&["always", "defer", "defer+madvise", "madvise", "never"]),
    Arg::new("sysctl_config", Block(SYSCTLS), "sysctls", AsParent, "Kernel parameters."),
];

#[rustfmt::skip]
const SYSCTLS: Table = &[
    Arg::new("fs_aio_max_nr", Int, "fsAioMaxNr", AsParent, "Sets `fs.aio-max-nr`.").must(documented(65_536, 6_553_500)),
    Arg::new("fs_file_max", Int, "fsFileMax", AsParent, "Sets `fs.file-max`.").must(documented(8_192, 12_000_500)),
    Arg::new("fs_inotify_max_user_watches", Int, "fsInotifyMaxUserWatches", AsParent,
        "Sets `fs.inotify.max_user_watches`.")
        .must(documented(781_250, 2_097_152)),
    Arg::new("fs_nr_open", Int, "fsNrOpen", AsParent, "Sets `fs.nr_open`.").must(documented(8_192, 20_000_500)),
    Arg::new("kernel_threads_max", Int, "kernelThreadsMax", AsParent, "Sets `kernel.threads-max`.")
        .must(documented(20, 513_785)),
    Arg::new("net_core_netdev_max_backlog", Int, "netCoreNetdevMaxBacklog", AsParent,
        "Sets `net.core.netdev_max_backlog`.")
        .must(documented(1_000, 3_240_000)),
    Arg::new("net_core_optmem_max", Int, "netCoreOptmemMax", AsParent, "Sets `net.core.optmem_max`.")
        .must(documented(20_480, 4_194_304)),
    Arg::new("net_core_rmem_default", Int, "netCoreRmemDefault", AsParent, "Sets `net.core.rmem_default`.")
        .must(documented(212_992, 134_217_728)),
    Arg::new("net_core_rmem_max", Int, "netCoreRmemMax", AsParent, "Sets `net.core.rmem_max`.")
        .must(documented(212_992, 134_217_728)),
    Arg::new("net_core_somaxconn", Int, "netCoreSomaxconn", AsParent, "Sets `net.core.somaxconn`.")
        .must(documented(4_096, 3_240_000)),
    Arg::new("net_core_wmem_default", Int, "netCoreWmemDefault", AsParent, "Sets `net.core.wmem_default`.")
        .must(documented(212_992, 134_217_728)),
    Arg::new("net_core_wmem_max", Int, "netCoreWmemMax", AsParent, "Sets `net.core.wmem_max`.")
        .must(documented(212_992, 134_217_728)),
    Arg::new("net_ipv4_neigh_default_gc_thresh1", Int, "netIpv4NeighDefaultGcThresh1", AsParent,
        "Sets `net.ipv4.neigh.default.gc_thresh1`.")
        .must(documented(128, 80_000)),
    Arg::new("net_ipv4_neigh_default_gc_thresh2", Int, "netIpv4NeighDefaultGcThresh2", AsParent,
        "Sets `net.ipv4.neigh.default.gc_thresh2`.")
        .must(documented(512, 90_000)),
    Arg::new("net_ipv4_neigh_default_gc_thresh3", Int, "netIpv4NeighDefaultGcThresh3", AsParent,
        "Sets `net.ipv4.neigh.default.gc_thresh3`.")
        .must(documented(1_024, 100_000)),
    Arg::new("net_ipv4_tcp_fin_timeout", Int, "netIpv4TcpFinTimeout", AsParent, "Sets `net.ipv4.tcp_fin_timeout`.")
        .must(documented(5, 120)),
    Arg::new("net_ipv4_tcp_keepalive_intvl", Int, "netIpv4TcpkeepaliveIntvl", AsParent,
        "Sets `net.ipv4.tcp_keepalive_intvl`.")
        .must(range(10, 90, "sysctl-ranges").advisory()),
    Arg::new("net_ipv4_tcp_keepalive_probes", Int, "netIpv4TcpKeepaliveProbes", AsParent,
        "Sets `net.ipv4.tcp_keepalive_probes`.")
        .must(documented(1, 15)),
    Arg::new("net_ipv4_tcp_keepalive_time", Int, "netIpv4TcpKeepaliveTime", AsParent,
        "Sets `net.ipv4.tcp_keepalive_time`.")
        .must(documented(30, 432_000)),
    Arg::new("net_ipv4_tcp_max_syn_backlog", Int, "netIpv4TcpMaxSynBacklog", AsParent,
        "Sets `net.ipv4.tcp_max_syn_backlog`.")
        .must(documented(128, 3_240_000)),
    Arg::new("net_ipv4_tcp_max_tw_buckets", Int, "netIpv4TcpMaxTwBuckets", AsParent,
        "Sets `net.ipv4.tcp_max_tw_buckets`.")
        .must(documented(8_000, 1_440_000)),
    Arg::new("net_netfilter_nf_conntrack_buckets", Int, "netNetfilterNfConntrackBuckets", AsParent,
        "Sets `net.netfilter.nf_conntrack_buckets`.")
        .must(range(65_536, 524_288, "sysctl-ranges").advisory()),
    Arg::new("net_netfilter_nf_conntrack_max", Int, "netNetfilterNfConntrackMax", AsParent,
        "Sets `net.netfilter.nf_conntrack_max`.")
        .must(range(131_072, 2_097_152, "sysctl-ranges").advisory()),
    Arg::new("vm_max_map_count", Int, "vmMaxMapCount", AsParent, "Sets `vm.max_map_count`.")
        .must(documented(65_530, 262_144)),
    Arg::new("vm_swappiness", Int, "vmSwappiness", AsParent, "Sets `vm.swappiness`.").must(documented(0, 100)),
    Arg::new("vm_vfs_cache_pressure", Int, "vmVfsCachePressure", AsParent, "Sets `vm.vfs_cache_pressure`.")
        .must(documented(0, 100)),
    Arg::new("net_ipv4_tcp_tw_reuse", Bool, "netIpv4TcpTwReuse", AsParent, "Sets `net.ipv4.tcp_tw_reuse`."),
    Arg::new("net_ipv4_ip_local_port_range_min", Int, "netIpv4IpLocalPortRange", AsParent,
        "The first port of `net.ipv4.ip_local_port_range`.")
        .codec(Codec::Custom { read: read_port::<0>, write: write_port::<0> }).must(documented(1_024, 60_999)),
    Arg::new("net_ipv4_ip_local_port_range_max", Int, "netIpv4IpLocalPortRange", AsParent,
        "The last port of `net.ipv4.ip_local_port_range`.")
        .codec(Codec::Custom { read: read_port::<1>, write: write_port::<1> }).must(documented(32_768, 65_535)),
];

/// The API holds both ends in one string, `32768 60999`. An end that is not set reads as 0.
fn ports(range: &Json) -> [u64; 2] {
    let mut ends = range.as_str().unwrap_or_default().split_whitespace();
    [(); 2].map(|()| ends.next().and_then(|end| end.parse().ok()).unwrap_or(0))
}

fn read_port<const END: usize>(range: &Json) -> Json {
    Some(ports(range)[END]).filter(|port| *port > 0).into()
}

fn write_port<const END: usize>(port: Json, range: &mut Json) {
    let mut ends = ports(range);
    ends[END] = port.as_u64().unwrap_or(0);
    *range = (ends != [0, 0]).then(|| format!("{} {}", ends[0], ends[1])).into();
}

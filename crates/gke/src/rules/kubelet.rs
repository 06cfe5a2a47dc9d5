//! Rules on the kubelet, the kernel and containerd.

use std::time::Duration;

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{any_at_fault, at_fault, is, is_set, naming, number, texts_at_fault, when};
use poolwright_model::{Rule, Value, parse_go_duration};

use super::common::keys;

const MIB: f64 = 1024.0 * 1024.0;
const DEFAULT_MINIMUM_AGE: Duration = Duration::from_secs(120);
/// The least share that each soft eviction signal takes, in percent. The most is 50.
const SOFT_FLOORS: &[(&str, f64)] = &[
    ("imagefs_available", 15.0),
    ("imagefs_inodes_free", 5.0),
    ("nodefs_available", 10.0),
    ("nodefs_inodes_free", 5.0),
    ("pid_available", 10.0),
];
/// The kernel parameters that GKE lets a pool set, by prefix.
const SYSCTLS: &[(&str, &str)] = &[
    ("fs.", "aio-max-nr file-max inotify.max_user_instances inotify.max_user_watches nr_open"),
    ("kernel.", "core_pattern dmesg_restrict keys.maxbytes keys.maxkeys kptr_restrict perf_event_paranoid"),
    ("kernel.", "sched_rt_runtime_us shmall shmmax shmmni softlockup_panic sysrq yama.ptrace_scope"),
    ("net.core.", "busy_poll busy_read netdev_max_backlog optmem_max somaxconn"),
    ("net.core.", "rmem_default rmem_max wmem_default wmem_max"),
    ("net.ipv4.neigh.default.", "gc_thresh1 gc_thresh2 gc_thresh3"),
    ("net.ipv4.tcp_", "congestion_control ecn max_orphans max_tw_buckets mtu_probing rmem syn_retries tw_reuse wmem"),
    ("net.netfilter.nf_conntrack_", "acct buckets max"),
    ("net.netfilter.nf_conntrack_tcp_timeout_", "close_wait established time_wait"),
    ("vm.dirty_", "background_bytes background_ratio bytes expire_centisecs ratio writeback_centisecs"),
    ("vm.", "max_map_count min_free_kbytes overcommit_memory overcommit_ratio swappiness"),
    ("vm.", "vfs_cache_pressure watermark_scale_factor"),
];

pub(super) const KUBELET: &[Rule] = &[
    Rule {
        code: "gke/kubelet-cfs-period",
        severity: Error,
        stage: Plan,
        arguments: &["cpu_cfs_quota_period"],
        reason: "The kernel takes a CPU quota period from 1ms to 1s.",
        cure: "Choose a period in that range. The default is 100ms.",
        source: "GKE API reference, NodeKubeletConfig",
        check: |s| {
            let period = duration(s.config, "cpu_cfs_quota_period")?;
            when(!(Duration::from_millis(1)..=Duration::from_secs(1)).contains(&period))
        },
    },
    Rule {
        code: "gke/kubelet-log-size",
        severity: Warning,
        stage: Plan,
        arguments: &["container_log_max_size"],
        reason: "A container's log file may be from 10Mi to 500Mi.",
        cure: "Give a size in that range, in Ki, Mi or Gi.",
        source: "GKE API reference, NodeKubeletConfig",
        check: |s| {
            when(
                !bytes(s.config.at("container_log_max_size").text()?)
                    .is_some_and(|size| (10.0 * MIB..=500.0 * MIB).contains(&size)),
            )
        },
    },
    Rule {
        code: "gke/kubelet-gc-percent",
        severity: Error,
        stage: Plan,
        arguments: &["image_gc_low_threshold_percent", "image_gc_high_threshold_percent"],
        reason: "The low threshold for collecting images must be below the high one.",
        cure: "Lower `image_gc_low_threshold_percent` or raise `image_gc_high_threshold_percent`.",
        source: "GKE API reference, NodeKubeletConfig",
        check: |s| {
            let (low, high) = (
                number(s.config, "image_gc_low_threshold_percent"),
                number(s.config, "image_gc_high_threshold_percent"),
            );
            (high > 0 && low >= high).then(|| format!("They are {low} and {high}."))
        },
    },
    Rule {
        code: "gke/kubelet-gc-age",
        severity: Warning,
        stage: Plan,
        arguments: &["image_minimum_gc_age", "image_maximum_gc_age"],
        reason: "An unused image's minimum age is at most 2m, and its maximum age is 0s or above the minimum.",
        cure: "Shorten `image_minimum_gc_age` or lengthen `image_maximum_gc_age`.",
        source: "GKE API reference, NodeKubeletConfig",
        check: |s| {
            let least = duration(s.config, "image_minimum_gc_age").unwrap_or(DEFAULT_MINIMUM_AGE);
            let most = || duration(s.config, "image_maximum_gc_age").filter(|age| !age.is_zero());
            when(least > DEFAULT_MINIMUM_AGE || most().is_some_and(|most| most <= least))
        },
    },
    Rule {
        code: "gke/kubelet-sysctls",
        severity: Warning,
        stage: Plan,
        arguments: &["allowed_unsafe_sysctls"],
        reason: "Pods can be allowed only kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*.",
        cure: "Remove the others. Settings for the whole node belong in `linux_node_config.sysctls`.",
        source: "GKE API reference, NodeKubeletConfig",
        check: |s| {
            naming(texts_at_fault(s.config.at("allowed_unsafe_sysctls"), |name| {
                !["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue.", "net."]
                    .iter()
                    .any(|group| name.starts_with(group))
            }))
        },
    },
    Rule {
        code: "gke/kubelet-eviction-soft",
        severity: Warning,
        stage: Plan,
        arguments: &["eviction_soft"],
        reason: "A soft eviction threshold is outside what GKE takes.",
        cure: "Use at least 100Mi of memory. The others go up to 50%, from 15% for image space, 10% for node \
                 space and PIDs, and 5% for inodes.",
        source: "GKE API reference, EvictionSignals",
        check: |s| {
            let soft = s.config.at("eviction_soft");
            let signals = ["memory_available"].into_iter().chain(SOFT_FLOORS.iter().map(|(name, _)| *name));
            naming(at_fault(signals, |name| match SOFT_FLOORS.iter().find(|(own, _)| own == name) {
                Some((_, floor)) => percent(soft.at(name)).is_some_and(|share| !(*floor..=50.0).contains(&share)),
                None => soft.at(name).text().and_then(bytes).is_some_and(|size| size < 100.0 * MIB),
            }))
        },
    },
    Rule {
        code: "gke/kubelet-eviction-reclaim",
        severity: Warning,
        stage: Plan,
        arguments: &["eviction_minimum_reclaim"],
        reason: "An eviction can be told to reclaim at most 10%.",
        cure: "Lower the share.",
        source: "GKE API reference, EvictionMinimumReclaim",
        check: |s| {
            let shares = s.config.at("eviction_minimum_reclaim").block().entries();
            let found = at_fault(shares, |(_, share)| percent(share).is_some_and(|share| share > 10.0));
            naming(found.into_iter().map(|(name, _)| name))
        },
    },
];

pub(super) const LINUX: &[Rule] = &[
    Rule {
        code: "gke/linux-sysctls",
        severity: Warning,
        stage: Plan,
        arguments: &["sysctls"],
        reason: "GKE sets only the kernel parameters on its list, and this one is not known to be on it.",
        cure: "Check the spelling, or set it from a privileged DaemonSet.",
        source: "GKE API reference, LinuxNodeConfig.sysctls",
        check: |s| {
            naming(keys(s.config.at("sysctls")).filter(|key| {
                !SYSCTLS
                    .iter()
                    .any(|(prefix, names)| names.split(' ').any(|name| key.strip_prefix(prefix) == Some(name)))
            }))
        },
    },
    Rule {
        code: "gke/linux-cgroup-v1",
        severity: Warning,
        stage: Plan,
        arguments: &["cgroup_mode"],
        reason: "Current versions of GKE refuse cgroup v1.",
        cure: "Use CGROUP_MODE_V2, or remove `cgroup_mode`.",
        source: "The acceptance tests of hashicorp/google 7.33.0",
        check: |s| when(is(s.config, "cgroup_mode", "CGROUP_MODE_V1")),
    },
];

pub(super) const CONTAINERD: &[Rule] = &[
    Rule {
        code: "gke/registry-count",
        severity: Warning,
        stage: Plan,
        arguments: &["registry_hosts"],
        reason: "A pool takes 25 registry servers, with 10 hosts each.",
        cure: "Remove some.",
        source: "GKE API reference, ContainerdConfig",
        check: |s| {
            let servers = s.config.at("registry_hosts").items();
            when(servers.len() > 25 || any_at_fault(servers, |server| server.at("hosts").items().len() > 10))
        },
    },
    Rule {
        code: "gke/registry-scheme",
        severity: Error,
        stage: Plan,
        arguments: &["registry_hosts"],
        reason: "A registry host is reached over http or https.",
        cure: "Use one of those schemes, or give none.",
        source: "GKE API reference, HostConfig",
        check: |s| {
            let is_foreign = |scheme: &str| !["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
            naming(
                at_fault(hosts(s.config), |host| scheme(host).is_some_and(is_foreign)).into_iter().filter_map(scheme),
            )
        },
    },
    Rule {
        code: "gke/registry-client-cert",
        severity: Error,
        stage: Plan,
        arguments: &["registry_hosts"],
        reason: "A registry host's `client` needs a certificate.",
        cure: "Add `cert { gcp_secret_manager_secret_uri = ... }`, or remove `client`.",
        source: "GKE answers \"The cert field in client is required.\"",
        check: |s| {
            let clients = hosts(s.config).flat_map(|host| host.at("client").items());
            when(any_at_fault(clients, |client| !is_set(client, "cert.gcp_secret_manager_secret_uri")))
        },
    },
];

fn hosts(containerd: &Value) -> impl Iterator<Item = &Value> {
    containerd.at("registry_hosts").items().iter().flat_map(|server| server.at("hosts").items())
}

fn scheme(host: &Value) -> Option<&str> {
    Some(host.at("host").text()?.split_once("://")?.0)
}

fn duration(kubelet: &Value, name: &str) -> Option<Duration> {
    parse_go_duration(kubelet.at(name).text()?)
}

fn bytes(quantity: &str) -> Option<f64> {
    let units = [("Ki", 1024.0), ("Mi", MIB), ("Gi", 1024.0 * MIB)];
    units.into_iter().find_map(|(unit, size)| Some(quantity.strip_suffix(unit)?.parse::<f64>().ok()? * size))
}

fn percent(share: &Value) -> Option<f64> {
    share.text()?.strip_suffix('%')?.parse().ok()
}

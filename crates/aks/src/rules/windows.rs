//! Rules on Windows pools, and on what they need of their cluster.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{at_fault, either, is, is_set, naming, when};
use poolwright_model::{Rule, Subject};

use super::predicates::{is_system, is_windows};
use super::sources::{SPECIFICATION, UPSTREAM, documented};

const LINUX_KUBELET: [&str; 5] =
    ["allowed_unsafe_sysctls", "cpu_cfs_quota_period", "cpu_manager_policy", "pod_max_pid", "topology_manager_policy"];

const RESERVED_NAMES: &str = "1 123 a actuser adm admin admin1 admin2 administrator aspnet backup console david guest \
    john owner root server sql support support_388945a0 sys test test1 test2 test3 user user1 user2 user3 user4 user5";

pub(super) const STANDALONE: &[Rule] = &[
    Rule {
        code: "aks/pool-name-windows",
        severity: Error,
        stage: Validate,
        arguments: &["name", "os_type"],
        reason: "The name of a Windows pool has at most 6 characters.",
        cure: "Shorten `name`.",
        source: "https://github.com/jenkins-infra/azure/pull/284",
        check: |s| when(is_too_long(s, "name")),
    },
    Rule {
        code: "aks/rotation-name-windows",
        severity: Error,
        stage: Plan,
        arguments: &["temporary_name_for_rotation", "os_type"],
        reason: "The name of a Windows pool, a temporary one too, has at most 6 characters.",
        cure: "Shorten `temporary_name_for_rotation`, or remove it.",
        source: "https://github.com/jenkins-infra/azure/pull/284",
        check: |s| when(is_too_long(s, "temporary_name_for_rotation")),
    },
    Rule {
        code: "aks/system-linux",
        severity: Warning,
        stage: Plan,
        arguments: &["mode", "os_type"],
        reason: "A system pool must run Linux.",
        cure: "Set `mode` to `User`.",
        source: documented!("use-system-pools"),
        check: |s| when(is_windows(s.planned) && is_system(s.planned)),
    },
    Rule {
        code: "aks/os-sku-type",
        severity: Warning,
        stage: Plan,
        arguments: &["os_sku", "os_type"],
        reason: "`os_sku` names a distribution of another operating system than `os_type`.",
        cure: "Make them agree. `os_type` is `Linux` unless you set it.",
        source: SPECIFICATION,
        check: |s| {
            when(s.config.get("os_sku").text().is_some_and(|sku| sku.starts_with("Windows") != is_windows(s.planned)))
        },
    },
    Rule {
        code: "aks/windows-kubenet",
        severity: Warning,
        stage: Plan,
        arguments: &["os_type"],
        reason: "A cluster that uses kubenet cannot have Windows pools.",
        cure: "Use a cluster whose `network_plugin` is `azure`.",
        source: documented!("configure-kubenet"),
        check: |s| when(is_windows(s.planned) && is(s.cluster, "network_profile.network_plugin", "kubenet")),
    },
    Rule {
        code: "aks/windows-cilium",
        severity: Warning,
        stage: Plan,
        arguments: &["os_type"],
        reason: "A cluster whose data plane is Cilium cannot have Windows pools.",
        cure: "Use a cluster whose `network_data_plane` is `azure`.",
        source: documented!("azure-cni-powered-by-cilium"),
        check: |s| when(is_windows(s.planned) && is(s.cluster, "network_profile.network_data_plane", "cilium")),
    },
    Rule {
        code: "aks/windows-linux-config",
        severity: Error,
        stage: Plan,
        arguments: &["linux_os_config", "os_type"],
        reason: "A Windows pool has no Linux kernel to configure.",
        cure: "Remove `linux_os_config`.",
        source: UPSTREAM,
        check: |s| when(is_windows(s.planned) && is_set(s.config, "linux_os_config")),
    },
    Rule {
        code: "aks/windows-kubelet-config",
        severity: Warning,
        stage: Plan,
        arguments: &["kubelet_config", "os_type"],
        reason: "On Windows, AKS takes only the kubelet's settings for removing images and rotating logs.",
        cure: "Remove the others.",
        source: documented!("custom-node-configuration"),
        check: |s| {
            naming(at_fault(LINUX_KUBELET, |name| {
                is_windows(s.planned) && is_set(s.config.get("kubelet_config"), name)
            }))
        },
    },
    Rule {
        code: "aks/windows-outbound-nat",
        severity: Warning,
        stage: Plan,
        arguments: &["windows_profile.outbound_nat_enabled", "node_public_ip_enabled"],
        reason: "Outbound NAT can be off only where traffic leaves by neither the load balancer nor the nodes' own \
                 addresses.",
        cure: "Give the cluster a NAT gateway as its `outbound_type`, and the nodes no public addresses.",
        source: documented!("nat-gateway"),
        check: |s| {
            when(
                s.planned.at("windows_profile.outbound_nat_enabled").as_bool() == Some(false)
                    && either(
                        || s.planned.get("node_public_ip_enabled").is_true(),
                        || is(s.cluster, "network_profile.outbound_type", "loadBalancer"),
                    ),
            )
        },
    },
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/windows-default-pool",
        severity: Warning,
        stage: Plan,
        arguments: &["default_node_pool.os_sku"],
        reason: "The default pool is a system pool, and must run Linux.",
        cure: "Put the Windows nodes in a pool of their own.",
        source: documented!("create-node-pools"),
        check: |s| when(s.config.at("default_node_pool.os_sku").text().is_some_and(|sku| sku.starts_with("Windows"))),
    },
    Rule {
        code: "aks/windows-admin-name",
        severity: Error,
        stage: Plan,
        arguments: &["windows_profile.admin_username"],
        reason: "A Windows administrator's name has at most 20 characters, does not end in a dot, and is not a \
                 well-known one such as `admin`.",
        cure: "Choose another name.",
        source: SPECIFICATION,
        check: |s| {
            let name = s.config.at("windows_profile.admin_username").text()?.to_lowercase();
            when(
                name.chars().count() > 20
                    || name.ends_with('.')
                    || RESERVED_NAMES.split(' ').any(|reserved| reserved == name),
            )
        },
    },
    Rule {
        code: "aks/windows-admin-password",
        severity: Error,
        stage: Plan,
        arguments: &["windows_profile.admin_password"],
        reason: "A Windows password has 8 to 123 characters, of three kinds among lower case, upper case, digits \
                 and others.",
        cure: "Choose a stronger password.",
        source: SPECIFICATION,
        check: |s| when(s.config.at("windows_profile.admin_password").text().is_some_and(is_weak)),
    },
];

fn is_too_long(subject: &Subject<'_>, argument: &str) -> bool {
    is_windows(subject.planned) && subject.config.get(argument).text().is_some_and(|name| name.len() > 6)
}

fn is_weak(password: &str) -> bool {
    let kinds: [fn(char) -> bool; 4] =
        [char::is_lowercase, char::is_uppercase, char::is_numeric, |other| !other.is_ascii_alphanumeric()];
    !(8..=123).contains(&password.chars().count())
        || kinds.into_iter().filter(|kind| password.contains(*kind)).count() < 3
}

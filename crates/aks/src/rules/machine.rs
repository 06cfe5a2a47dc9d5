//! Rules on a pool's machines, disks and node settings.

use poolwright_model::Rule;
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is, is_set, number, when};

use super::sources::{RELEASE_NOTES, SPECIFICATION, UPSTREAM, documented};

pub(super) const ANY: &[Rule] = &[
    Rule {
        code: "aks/kata-os-sku",
        severity: Warning,
        stage: Plan,
        arguments: &["workload_runtime", "os_sku"],
        reason: "Pod sandboxing runs only on Azure Linux.",
        cure: "Set `os_sku = \"AzureLinux\"`.",
        source: documented!("use-pod-sandboxing"),
        check: |s| {
            let is_azure_linux = || {
                s.planned
                    .get("os_sku")
                    .text()
                    .is_some_and(|sku| sku.starts_with("AzureLinux") || sku.ends_with("Mariner"))
            };
            when(is(s.planned, "workload_runtime", "KataVmIsolation") && !is_azure_linux())
        },
    },
    Rule {
        code: "aks/kata-fips",
        severity: Warning,
        stage: Plan,
        arguments: &["fips_enabled", "workload_runtime"],
        reason: "Pod sandboxing has no FIPS image.",
        cure: "Turn `fips_enabled` off, or use another `workload_runtime`.",
        source: RELEASE_NOTES,
        check: |s| {
            when(is(s.planned, "workload_runtime", "KataVmIsolation") && s.planned.get("fips_enabled").is_true())
        },
    },
    Rule {
        code: "aks/ephemeral-sku",
        severity: Warning,
        stage: Plan,
        arguments: &["os_disk_type", "vm_size"],
        reason: "From version 4 on, a D or E size has a local disk only if a `d` follows its number, and an \
                 ephemeral system disk needs one.",
        cure: "Choose a size such as `Standard_D4ds_v5`, or set `os_disk_type` to `Managed`.",
        source: "https://github.com/Azure/AKS/issues/2694",
        check: |s| {
            when(
                is(s.planned, "os_disk_type", "Ephemeral")
                    && s.planned.get("vm_size").text().is_some_and(lacks_local_disk),
            )
        },
    },
    Rule {
        code: "aks/ephemeral-deallocate",
        severity: Warning,
        stage: Plan,
        arguments: &["scale_down_mode", "os_disk_type"],
        reason: "A machine with an ephemeral system disk cannot be deallocated.",
        cure: "Set `scale_down_mode` to `Delete`, or `os_disk_type` to `Managed`.",
        source: documented!("scale-down-mode"),
        check: |s| when(is(s.planned, "os_disk_type", "Ephemeral") && is(s.planned, "scale_down_mode", "Deallocate")),
    },
    Rule {
        code: "aks/os-sku-2404-fips",
        severity: Warning,
        stage: Plan,
        arguments: &["fips_enabled", "os_sku"],
        reason: "Ubuntu 24.04 has no FIPS image.",
        cure: "Choose `Ubuntu2204` or `AzureLinux`.",
        source: documented!("upgrade-os-version"),
        check: |s| when(is(s.planned, "os_sku", "Ubuntu2404") && s.planned.get("fips_enabled").is_true()),
    },
    Rule {
        code: "aks/gpu-instance-size",
        severity: Warning,
        stage: Plan,
        arguments: &["gpu_instance", "vm_size"],
        reason: "Only A100, H100 and H200 GPUs can be split into instances.",
        cure: "Choose a size that has one of them, or remove `gpu_instance`.",
        source: documented!("gpu-multi-instance"),
        check: |s| {
            when(
                is_set(s.config, "gpu_instance")
                    && s.planned.get("vm_size").text().is_some_and(|size| !has_divisible_gpu(size)),
            )
        },
    },
    Rule {
        code: "aks/image-gc-order",
        severity: Error,
        stage: Plan,
        arguments: &["kubelet_config.image_gc_low_threshold", "kubelet_config.image_gc_high_threshold"],
        reason: "The kubelet's low threshold for removing images is above its high one, which is 85 unless you set \
                 it.",
        cure: "Lower `image_gc_low_threshold`, or raise `image_gc_high_threshold`.",
        source: SPECIFICATION,
        check: |s| {
            let high = Some(number(s.planned, "kubelet_config.image_gc_high_threshold"))
                .filter(|high| *high > 0)
                .unwrap_or(85);
            when(number(s.planned, "kubelet_config.image_gc_low_threshold") > high)
        },
    },
    Rule {
        code: "aks/sysctl-port-range",
        severity: Error,
        stage: Plan,
        arguments: &[
            "linux_os_config.sysctl_config.net_ipv4_ip_local_port_range_min",
            "linux_os_config.sysctl_config.net_ipv4_ip_local_port_range_max",
        ],
        reason: "The range of local ports needs both its ends, the lower one first.",
        cure: "Set `net_ipv4_ip_local_port_range_min` and a larger `net_ipv4_ip_local_port_range_max`, or \
                 neither.",
        source: UPSTREAM,
        check: |s| {
            let sysctls = s.planned.at("linux_os_config.sysctl_config");
            let [first, last] =
                ["min", "max"].map(|end| number(sysctls, &format!("net_ipv4_ip_local_port_range_{end}")));
            when(first > last || (first == 0 && last > 0))
        },
    },
    Rule {
        code: "aks/public-ip-prefix",
        severity: Error,
        stage: Plan,
        arguments: &["node_public_ip_prefix_id", "node_public_ip_enabled"],
        reason: "A prefix of public addresses is of no use to nodes that get none.",
        cure: "Set `node_public_ip_enabled = true`, or remove the prefix.",
        source: UPSTREAM,
        check: |s| {
            when(!s.planned.get("node_public_ip_enabled").is_true() && is_set(s.config, "node_public_ip_prefix_id"))
        },
    },
];

/// Reads the name alone: `Standard_D4s_v5` has no local disk, and `Standard_D4ds_v5` has one.
fn lacks_local_disk(size: &str) -> bool {
    let size = size.to_lowercase();
    let ["standard", model, version] = size.split('_').collect::<Vec<_>>()[..] else { return false };
    let is_recent = version.strip_prefix('v').and_then(|number| number.parse::<u32>().ok()) >= Some(4);
    let features = model.strip_prefix(['d', 'e']).filter(|rest| rest.starts_with(|digit: char| digit.is_ascii_digit()));
    // AMD's sizes kept their local disk for one more version.
    is_recent
        && features.is_some_and(|features| !(features.contains('d') || (features.contains('a') && version == "v4")))
}

fn has_divisible_gpu(size: &str) -> bool {
    // The first A100 size does not name its GPU.
    ["a100", "h100", "h200", "nd96asr_v4"].iter().any(|mark| size.to_lowercase().contains(mark))
}

//! A node pool, alone or as a cluster's `default_node_pool`. Paths are those of an entry in `agentPoolProfiles`.

use base64::prelude::{BASE64_STANDARD, Engine};
use poolwright_model::Type::{Block, Blocks, Bool, Float, Int, List, Text};
use poolwright_model::Update::{AsParent, AtCreate, InPlace, RecreatesNodes, Replace, Rotate};
use poolwright_model::table::RowContext;
use poolwright_model::{
    Arg, Codec, Form, Json, Lit, Requirement, Table, Timeouts, Type, Unset, Value, Version, join, text_or_default,
};
use poolwright_pool::{ROTATION, TEMPORARY_NAME};
use serde_json::json;

use super::node::{KUBELET, LINUX};
use super::{CASELESS, ID, RESOURCE_ID, UNFINISHED, VERSION, WHOLE, documented, pattern, range, set_if_absent, tags};
use crate::id::ClusterId;

/// The key of the taint and of the label that AKS gives a Spot pool.
pub(crate) const SPOT_KEY: &str = "kubernetes.azure.com/scalesetpriority";
pub(crate) const DEFAULT_SURGE: &str = "10%";
pub(crate) const DEFAULT_DRAIN_MINUTES: i64 = 30;
pub(crate) const UPGRADE_CHANNEL: &str = "automatic_upgrade_channel";
const CRITICAL_ADDONS: &str = "CriticalAddonsOnly=true:NoSchedule";

pub(super) const POOL_NAME: Requirement =
    pattern("[a-z][a-z0-9]{0,11}", "a lower-case letter, then at most 11 lower-case letters and digits", "pool-name")
        .timeless();
const SURGE: Requirement = pattern("[0-9]+%?", "a whole number, or one followed by %", "surge-format").timeless();

const CLUSTER_ID: Type = Type::Form(&Form {
    check: |text| text.parse::<ClusterId>().map(drop),
    is_id: true,
    same: str::eq_ignore_ascii_case,
    ..Form::any(
        "a cluster's resource id",
        &[
            "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/a",
            "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/b",
        ],
    )
});

const OS_SKU: Type =
    Type::Form(&Form { same: |wanted, held| os_sku(wanted) == os_sku(held), ..Form::any("a distribution", &[]) });

fn os_sku(name: &str) -> &str {
    if matches!(name, "Mariner" | "CBLMariner") { "AzureLinux" } else { name }
}

/// `0` and `0%` are the same amount, which upstream's state shows as empty.
const AMOUNT: Type = Type::Form(&Form {
    same: |wanted, held| wanted == held || [wanted, held].iter().all(|amount| matches!(*amount, "" | "0" | "0%")),
    ..Form::any("a number of nodes or a percentage", &["2", "33%"])
});

#[rustfmt::skip]
pub(crate) const POOL: Table = join!(&[
    ID,
    Arg::new("name", Text, "name", Replace, "The pool's name.").required().must(POOL_NAME),
    Arg::new("kubernetes_cluster_id", CLUSTER_ID, "@clusterId", Replace, "The cluster that the pool belongs to.")
        .required(),
    Arg::new("mode", Text, "mode", InPlace, "A `System` pool is preferred by the cluster's own pods.")
        .defaulted(Lit::Text("User")).one_of(&["System", "User"]),
    Arg::new("node_taints", List(&Type::Form(&Form::TAINT)), "nodeTaints", InPlace,
        "Taints on every node, each as `key=value:Effect`.")
        .unordered().injected(|pool, taint| is_spot(pool) && taint.strip_prefix(SPOT_KEY) == Some(":NoSchedule")),
    Arg::new("os_type", Text, "osType", Rotate, "The nodes' operating system.")
        .defaulted(Lit::Text("Linux")).one_of(&["Linux", "Windows"]),
    Arg::new("priority", Text, "scaleSetPriority", Rotate,
        "`Spot` nodes cost less, and Azure may take them back at any time.")
        .defaulted(Lit::Text("Regular")).one_of(&["Regular", "Spot"]),
    Arg::new("eviction_policy", Text, "scaleSetEvictionPolicy", Rotate,
        "What happens to a Spot machine that Azure takes back. AKS chooses `Delete`.")
        .unset(Unset::Both(Lit::Text("Delete"))).one_of(&["Delete", "Deallocate"])
        .except(
            AtCreate,
            "a regular pool is given `Delete`",
            |held, wanted| held.is_zero() && wanted.as_str() == Some("Delete"),
        )
        .yields(|at| stays_regular(at) && at.config("eviction_policy").as_str() != Some("Deallocate")),
    Arg::new("spot_max_price", Float, "spotMaxPrice", Rotate,
        "The most to pay for a Spot machine, in US dollars an hour. -1 means up to the regular price.")
        .defaulted(Lit::Int(-1)).yields(|at| stays_regular(at) && named_price(at.config("spot_max_price")).is_none()),
    Arg::new("windows_profile", Block(WINDOWS_PROFILE), "windowsProfile", Rotate, "Settings for Windows nodes."),
    Arg::new("workload_runtime", Text, "workloadRuntime", InPlace, "What kind of workload the nodes run.")
        .unset(Unset::Both(Lit::Text("OCIContainer"))).one_of(RUNTIMES),
    Arg::output("node_image_version", Text, "nodeImageVersion", "The image that the nodes run.").follows(&["*"]),
    UNFINISHED,
], SHARED, ROTATION, &[Timeouts::ALL]);

#[rustfmt::skip]
const WINDOWS_PROFILE: Table = &[
    Arg::new("outbound_nat_enabled", Bool, "disableOutboundNat", AsParent,
        "Translates the addresses of pods' outbound traffic on the node.")
        .codec(Codec::Negated).defaulted(Lit::Bool(true)).when_absent(Lit::Bool(true)),
];

#[rustfmt::skip]
pub(crate) const DEFAULT_POOL: Table = join!(&[
    Arg::new("name", Text, "name", Rotate, "The pool's name.").required().must(POOL_NAME),
    Arg::new("type", Text, "type", Rotate, "How the machines are grouped.")
        .defaulted(Lit::Text("VirtualMachineScaleSets")).one_of(&["VirtualMachineScaleSets"]),
    Arg::new("only_critical_addons_enabled", Bool, "nodeTaints", InPlace,
        "Keeps ordinary pods off the pool, with the taint `CriticalAddonsOnly=true:NoSchedule`.")
        .codec(Codec::Custom { read: has_critical_taint, write: set_critical_taint }),
    Arg::unsupported("node_taints", Type::TEXTS,
        "AKS allows no hard taint of yours on a system pool. Use `only_critical_addons_enabled`."),
    Arg::new("workload_runtime", Text, "workloadRuntime", InPlace, "What kind of workload the nodes run.")
        .kept().one_of(RUNTIMES),
], SHARED, ROTATION);

const RUNTIMES: &[&str] = &["OCIContainer", "WasmWasi", "KataVmIsolation"];

#[rustfmt::skip]
const SHARED: Table = &[
    Arg::new("vm_size", CASELESS, "vmSize", Rotate, "The nodes' machine size, such as `Standard_D4s_v5`.").kept(),
    Arg::new("node_count", Int, "count", InPlace,
        "How many nodes there are. With the autoscaler on, only how many to start with.")
        .kept().must(range(0, 1000, "count-user")).yields(autoscaler_decides)
        .follows(&["auto_scaling_enabled", "min_count", "max_count"]),
    Arg::new("auto_scaling_enabled", Bool, "enableAutoScaling", InPlace,
        "Lets the cluster autoscaler choose the node count.")
        .formerly(&["enable_auto_scaling"]),
    Arg::new("min_count", Int, "minCount", InPlace, "The fewest nodes that the autoscaler may leave.").range(0, 1000),
    Arg::new("max_count", Int, "maxCount", InPlace, "The most nodes that the autoscaler may run.").range(0, 1000),
    Arg::new("scale_down_mode", Text, "scaleDownMode", InPlace,
        "Whether machines that are scaled away are deleted or only stopped.")
        .defaulted(Lit::Text("Delete")).one_of(&["Delete", "Deallocate"]),
    Arg::new("node_labels", Type::TEXT_MAP, "nodeLabels", InPlace, "Kubernetes labels on every node.")
        .cloud_filled().injected(|pool, key| is_spot(pool) && key == SPOT_KEY),
    tags("Azure tags on the pool's machines."),
    Arg::new("orchestrator_version", VERSION, "orchestratorVersion", RecreatesNodes,
        "The nodes' Kubernetes version, with or without its patch number.")
        .kept().yields(|context| was_auto_upgraded(context, "orchestrator_version")),
    Arg::new("upgrade_settings", Block(UPGRADE), "upgradeSettings", InPlace, "How AKS replaces nodes in an upgrade."),
    TEMPORARY_NAME.must(POOL_NAME),
    Arg::new("zones", Type::TEXT_SET, "availabilityZones", Rotate, "The availability zones to spread the nodes over.")
        .shown().formerly(&["availability_zones"]),
    Arg::new("max_pods", Int, "maxPods", Rotate, "The most pods on one node.")
        .kept().must(documented(10, 250).code("max-pods-range")),
    Arg::new("os_sku", OS_SKU, "osSKU", RecreatesNodes,
        "The nodes' distribution. `Mariner` and `CBLMariner` are former names of `AzureLinux`.")
        .kept().derived_from(&["os_type"])
        .codec(Codec::Custom { read: Json::clone, write: |name, held| *held = name.as_str().map(os_sku).into() })
        .one_of(&["AzureLinux", "AzureLinux3", "Ubuntu", "Ubuntu2204", "Ubuntu2404", "Windows2019", "Windows2022"])
        .except(
            Rotate,
            "either is a Windows one",
            |before, after| after.is_unknown() || is_windows_sku(before) || is_windows_sku(after),
        ),
    Arg::new("os_disk_size_gb", Int, "osDiskSizeGB", Rotate, "The size of each node's system disk.")
        .kept().must(range(1, 2048, "os-disk-range")).derived_from(&["vm_size", "os_disk_type"]),
    Arg::new("os_disk_type", Text, "osDiskType", Rotate,
        "An `Ephemeral` system disk lives on the machine's own storage.")
        .defaulted(Lit::Text("Managed")).one_of(&["Ephemeral", "Managed"]),
    Arg::new("kubelet_disk_type", Text, "kubeletDiskType", Rotate, "The disk that holds images and `emptyDir` volumes.")
        .kept().one_of(&["OS", "Temporary"]),
    Arg::new("ultra_ssd_enabled", Bool, "enableUltraSSD", Rotate, "Lets the nodes attach Ultra disks."),
    Arg::new("fips_enabled", Bool, "enableFIPS", RecreatesNodes, "Runs an image whose cryptography is FIPS-validated.")
        .except(
            Rotate, "the pool runs Windows", |_, os_type| os_type.is_unknown() || os_type.as_str() == Some("Windows"),
        )
        .by_sibling("os_type"),
    Arg::new("host_encryption_enabled", Bool, "enableEncryptionAtHost", Rotate,
        "Encrypts temporary disks and disk caches on the host.")
        .formerly(&["enable_host_encryption"]),
    Arg::new("gpu_instance", Text, "gpuInstanceProfile", Rotate, "Splits each GPU into instances of this size.")
        .one_of(&["MIG1g", "MIG2g", "MIG3g", "MIG4g", "MIG7g"]),
    Arg::new("gpu_driver", text_or_default!("Install"), "gpuProfile.driver", Rotate,
        "Whether AKS installs the GPU driver.")
        .unset(Unset::Both(Lit::Text("Install"))).one_of(&["Install", "None"]).derived_from(&["vm_size", "os_type"]),
    Arg::new("vnet_subnet_id", RESOURCE_ID, "vnetSubnetID", Rotate, "The subnet that the nodes join."),
    Arg::new("pod_subnet_id", RESOURCE_ID, "podSubnetID", Rotate, "The subnet from which pods get their addresses."),
    Arg::new("node_public_ip_enabled", Bool, "enableNodePublicIP", Rotate, "Gives each node a public address.")
        .formerly(&["enable_node_public_ip"]),
    Arg::new("node_public_ip_prefix_id", RESOURCE_ID, "nodePublicIPPrefixID", Rotate,
        "The prefix from which those addresses come."),
    Arg::new("node_network_profile", Block(NODE_NETWORK), "networkProfile", InPlace, "Network settings of the nodes."),
    Arg::new("host_group_id", RESOURCE_ID, "hostGroupID", Rotate,
        "The group of dedicated hosts that the nodes run on."),
    Arg::new("proximity_placement_group_id", RESOURCE_ID, "proximityPlacementGroupID", Rotate,
        "Places the nodes close to that group's other machines."),
    Arg::new("capacity_reservation_group_id", RESOURCE_ID, "capacityReservationGroupID", Rotate,
        "The reserved capacity that the nodes draw on."),
    Arg::new("snapshot_id", RESOURCE_ID, "creationData.sourceResourceId", Rotate,
        "A pool snapshot to take the node image from."),
    Arg::new("kubelet_config", Block(KUBELET), "kubeletConfig", Rotate, "Kubelet settings for every node.")
        .codec(KUBELET_DEFAULTS),
    Arg::new("linux_os_config", Block(LINUX), "linuxOSConfig", Rotate, "Kernel settings for every Linux node.")
        .codec(WHOLE),
    Arg::new("message_of_the_day", Text, "messageOfTheDay", Rotate, "Text shown on logging in to a Linux node.")
        .codec(BASE64),
    Arg::retired("custom_ca_trust_enabled", Bool,
        "AKS no longer has this switch. Every pool trusts the cluster's `custom_ca_trust_certificates_base64`."),
];

#[rustfmt::skip]
const UPGRADE: Table = &[
    Arg::new("max_surge", AMOUNT, "maxSurge", AsParent, "How many extra nodes an upgrade may add. Not for Spot pools.")
        .must(SURGE).unset(Unset::Both(Lit::Text(DEFAULT_SURGE))),
    Arg::new("max_unavailable", AMOUNT, "maxUnavailable", AsParent,
        "How many nodes an upgrade may take out at once, instead of adding any.")
        .must(SURGE).unset(Unset::Both(Lit::Text("0"))),
    Arg::new("drain_timeout_in_minutes", Int, "drainTimeoutInMinutes", AsParent,
        "How long one node's drain may take. 0 stands for AKS's default, 30.")
        .must(range(0, 1440, "drain-timeout-range")).unset(Unset::Sent(Lit::Int(DEFAULT_DRAIN_MINUTES)))
        .yields(drain_timeout_is_default),
    Arg::new("node_soak_duration_in_minutes", Int, "nodeSoakDurationInMinutes", AsParent,
        "How long to wait after draining a node.")
        .must(range(0, 30, "soak-range")).unset(Unset::Sent(Lit::Int(0))),
    Arg::new("undrainable_node_behavior", CASELESS, "undrainableNodeBehavior", AsParent,
        "Whether a node that cannot be drained is set aside or put back to work.")
        .one_of(&["Cordon", "Schedule"]).unset(Unset::Sent(Lit::Text("Schedule"))),
];

#[rustfmt::skip]
const NODE_NETWORK: Table = &[
    Arg::new("allowed_host_ports", Blocks(ALLOWED_HOST_PORTS), "allowedHostPorts", AsParent,
        "Ranges of ports that the network security group opens on the nodes."),
    Arg::new("application_security_group_ids", List(&RESOURCE_ID), "applicationSecurityGroups", AsParent,
        "Application security groups that the nodes join.")
        .unordered(),
    Arg::new("node_public_ip_tags", Type::TEXT_MAP, "nodePublicIPTags", Rotate,
        "IP tags, by type, for the nodes' public addresses.")
        .codec(IP_TAGS),
];

#[rustfmt::skip]
const ALLOWED_HOST_PORTS: Table = &[
    Arg::new("port_start", Int, "portStart", AsParent, "The first port.")
        .must(range(1, 65535, "host-port-range").timeless()),
    Arg::new("port_end", Int, "portEnd", AsParent, "The last port.")
        .must(range(1, 65535, "host-port-range").timeless()),
    Arg::new("protocol", Text, "protocol", AsParent, "The protocol.").one_of(&["TCP", "UDP"]),
];

/// AKS refuses a swap file unless `failSwapOn` is false, and upstream reads an absent `cpuCfsQuota` as off.
const KUBELET_DEFAULTS: Codec = Codec::Custom {
    read: Json::clone,
    write: |block, held| {
        *held = block;
        set_if_absent(held, "failSwapOn", false);
        set_if_absent(held, "cpuCfsQuota", true);
    },
};

const BASE64: Codec = Codec::Custom {
    read: |held| {
        let bytes = held.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into()
    },
    write: |text, held| *held = text.as_str().map(|text| BASE64_STANDARD.encode(text)).into(),
};

const IP_TAGS: Codec = Codec::Custom {
    read: |held| {
        let entry = |tag: &Json| Some((tag["ipTagType"].as_str()?.to_owned(), tag["tag"].clone()));
        held.as_array().map(|tags| tags.iter().filter_map(entry).collect::<Json>()).into()
    },
    write: |tags, held| {
        *held =
            tags.as_object().into_iter().flatten().map(|(kind, tag)| json!({"ipTagType": kind, "tag": tag})).collect();
    },
};

fn is_critical_taint(taint: &Json) -> bool {
    taint.as_str().is_some_and(|taint| taint.eq_ignore_ascii_case(CRITICAL_ADDONS))
}

fn has_critical_taint(taints: &Json) -> Json {
    taints.as_array().is_some_and(|taints| taints.iter().any(is_critical_taint)).into()
}

fn set_critical_taint(wanted: Json, taints: &mut Json) {
    let others = taints.as_array().into_iter().flatten().filter(|taint| !is_critical_taint(taint)).cloned();
    *taints = others.chain((wanted == true).then(|| CRITICAL_ADDONS.into())).collect();
}

fn is_spot(pool: &Value) -> bool {
    pool.get("priority").as_str() == Some("Spot")
}

fn is_windows_sku(sku: &Value) -> bool {
    sku.as_str().is_some_and(|sku| sku.starts_with("Windows"))
}

/// The configured Spot price, if any. Upstream's plans show -1 or 0 for none.
pub(crate) fn spot_price(pool: &Value) -> Option<f64> {
    named_price(pool.get("spot_max_price"))
}

fn named_price(price: &Value) -> Option<f64> {
    price.as_float().filter(|price| ![-1.0, 0.0].contains(price))
}

/// Whether the pool is regular before and after. AKS drops the default Spot settings from such a pool. Any other value
/// must stay a change, so that a rule refuses it.
fn stays_regular(at: &RowContext<'_>) -> bool {
    at.prior("priority").as_str() != Some("Spot") && at.config("priority").as_str() != Some("Spot")
}

fn autoscaler_decides(at: &RowContext<'_>) -> bool {
    at.config("auto_scaling_enabled").is_true()
}

/// Whether a configured 0 meets a prior value that is AKS's default. AKS cannot unset a drain timeout, so the default
/// is sent in place of 0.
fn drain_timeout_is_default(at: &RowContext<'_>) -> bool {
    let argument = "drain_timeout_in_minutes";
    at.config(argument).as_int() == Some(0) && at.prior(argument).as_int() == Some(DEFAULT_DRAIN_MINUTES)
}

pub(super) fn was_auto_upgraded(at: &RowContext<'_>, argument: &str) -> bool {
    let [held, wanted] = [at.prior(argument), at.config(argument)].map(|it| it.as_str().and_then(Version::parse));
    held.zip(wanted).is_some_and(|(held, wanted)| held.compare(&wanted).is_gt())
        && at.cluster(UPGRADE_CHANNEL).text().is_some_and(|channel| !["node-image", "none"].contains(&channel))
}

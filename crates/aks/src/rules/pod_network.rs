//! Rules on the plugin, data plane, policy engine and addresses that make up the pods' network.

use ipnet::IpNet;
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, is, is_set, naming, newly, when};
use poolwright_model::{Rule, Value};

use super::network::{DEFAULT_SERVICES, has_family, overlap, range};
use super::predicates::{DEFAULT_POOL, most_nodes};
use super::sources::{MANUAL, UPSTREAM, documented};

/// An overlay gives each node a range of this size.
const NODE_PREFIX: u8 = 24;
const POD_RANGES: [&str; 2] = ["pod_cidr", "pod_cidrs"];

pub(super) const PROFILE: &[Rule] = &[
    Rule {
        code: "aks/cilium-policy",
        severity: Error,
        stage: Plan,
        arguments: &["network_policy", "network_data_plane"],
        reason: "The network policy `cilium` needs the Cilium data plane.",
        cure: "Set `network_data_plane = \"cilium\"`, or choose another policy.",
        source: "AKS answers NetworkPolicyNotSupported, with the subcode NetworkPolicyCiliumRequiresCiliumDataplane",
        check: |s| {
            newly(s, |profile| is(profile, "network_policy", "cilium") && !is(profile, "network_data_plane", "cilium"))
        },
    },
    Rule {
        code: "aks/cilium-other-policy",
        severity: Error,
        stage: Plan,
        arguments: &["network_policy", "network_data_plane"],
        reason: "The Cilium data plane enforces network policies itself, and takes no other engine.",
        cure: "Set `network_policy = \"cilium\"`.",
        source: "https://github.com/Azure/bicep-registry-modules/pull/3361",
        check: |s| {
            newly(s, |profile| is(profile, "network_data_plane", "cilium") && has_other_policy_engine(profile))
                .filter(|_| has_other_policy_engine(s.config))
        },
    },
    Rule {
        code: "aks/cilium-plugin",
        severity: Warning,
        stage: Plan,
        arguments: &["network_data_plane", "network_plugin"],
        reason: "The Cilium data plane needs the `azure` plugin.",
        cure: "Set `network_plugin = \"azure\"`. Move a running kubenet cluster to the overlay in one apply, and \
                 to Cilium in the next.",
        source: documented!("update-azure-cni"),
        check: |s| {
            when(
                is(s.config, "network_data_plane", "cilium")
                    && (!is(s.planned, "network_plugin", "azure") || is(s.prior, "network_plugin", "kubenet")),
            )
        },
    },
    Rule {
        code: "aks/overlay-plugin",
        severity: Warning,
        stage: Plan,
        arguments: &["network_plugin_mode", "network_plugin"],
        reason: "Only the `azure` plugin has an overlay mode.",
        cure: "Set `network_plugin = \"azure\"`, or remove `network_plugin_mode`.",
        source: MANUAL,
        check: |s| when(is(s.config, "network_plugin_mode", "overlay") && !is(s.planned, "network_plugin", "azure")),
    },
    Rule {
        code: "aks/overlay-migration-policy",
        severity: Warning,
        stage: Plan,
        arguments: &["network_plugin_mode"],
        reason: "A running cluster moves to the overlay only while it has no engine for network policies.",
        cure: "Take the engine off first, with `az aks update --network-policy none`.",
        source: documented!("update-azure-cni"),
        check: |s| {
            newly(s, |profile| is(profile, "network_plugin_mode", "overlay"))
                .filter(|_| has_other_policy_engine(s.prior))
        },
    },
    Rule {
        code: "aks/policy-without-plugin",
        severity: Warning,
        stage: Plan,
        arguments: &["network_policy", "network_plugin"],
        reason: "AKS installs no engine for network policies beside a plugin of your own.",
        cure: "Remove `network_policy`, and let your plugin enforce them.",
        source: "AKS has the error code NetworkPolicyNotSupportedForNone for it",
        check: |s| when(is(s.planned, "network_plugin", "none") && has_other_policy_engine(s.config)),
    },
    Rule {
        code: "aks/cidr-overlap",
        severity: Error,
        stage: Plan,
        arguments: &["pod_cidr", "pod_cidrs", "service_cidr", "service_cidrs", "network_plugin"],
        reason: "The pods' range overlaps that of the services, which is 10.0.0.0/16 unless you set it.",
        cure: "Choose ranges that are apart.",
        source: "AKS has the error code PodCidrOverlapServiceCidr for it",
        check: |s| {
            newly(s, |profile| {
                let mut services = ranges(profile, ["service_cidr", "service_cidrs"]);
                if services.is_empty() {
                    services.push(DEFAULT_SERVICES);
                }
                let clashes = |pods: &IpNet| services.iter().any(|services| overlap(pods, services));
                !is(profile, "network_plugin", "none") && ranges(profile, POD_RANGES).iter().any(clashes)
            })
        },
    },
    Rule {
        code: "aks/cidrs-dual-stack",
        severity: Warning,
        stage: Plan,
        arguments: &["pod_cidrs", "service_cidrs", "ip_versions"],
        reason: "Only a dual-stack cluster has a second range for pods or for services.",
        cure: "Set `ip_versions = [\"IPv4\", \"IPv6\"]`, or keep one range.",
        source: UPSTREAM,
        check: |s| {
            naming(at_fault(["pod_cidrs", "service_cidrs"], |name| {
                s.config.get(name).items().len() > 1 && !has_family(s.planned, "IPv6")
            }))
        },
    },
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/pod-cidr-size",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "network_profile.pod_cidr",
            "network_profile.pod_cidrs",
            "network_profile.network_plugin_mode",
            "default_node_pool.node_count",
            "default_node_pool.max_count",
        ],
        reason: "Each node of an overlay takes a /24 of the pods' range, which is too small for the default pool at \
                 its largest.",
        cure: "Choose a larger `pod_cidr`, with room for the other pools and for upgrades.",
        source: documented!("concepts-network-azure-cni-overlay"),
        check: |s| {
            let profile =
                Some(s.planned.get("network_profile")).filter(|it| is(it, "network_plugin_mode", "overlay"))?;
            let pods = ranges(profile, POD_RANGES).into_iter().find(|pods| pods.addr().is_ipv4())?;
            let room = NODE_PREFIX.checked_sub(pods.prefix_len()).map_or(0, |bits| 1_i64 << bits);
            (most_nodes(s.planned.get(DEFAULT_POOL)) > room).then(|| format!("It has room for {room}."))
        },
    },
    Rule {
        code: "aks/virtual-nodes-kubenet",
        severity: Warning,
        stage: Plan,
        arguments: &["aci_connector_linux", "network_profile.network_plugin"],
        reason: "Virtual nodes need the `azure` plugin.",
        cure: "Change `network_plugin`, or remove `aci_connector_linux`.",
        source: documented!("virtual-nodes"),
        check: |s| {
            newly(s, |cluster| {
                is_set(cluster, "aci_connector_linux") && is(cluster, "network_profile.network_plugin", "kubenet")
            })
        },
    },
];

/// Rules for `azurerm_kubernetes_cluster_node_pool` only.
pub(super) const STANDALONE: &[Rule] = &[Rule {
    code: "aks/pod-subnet-mixed",
    severity: Warning,
    stage: Plan,
    arguments: &["pod_subnet_id"],
    reason: "Either all of a cluster's pools have a subnet for their pods, or none has.",
    cure: "Set `pod_subnet_id` here if and only if the default pool has one.",
    source: "AKS answers \"All or none of the agentpools should set podsubnet.\"",
    check: |s| {
        let first = s.cluster.at("default_node_pool.pod_subnet_id");
        let is_known = is_set(s.cluster, DEFAULT_POOL) && !first.is_unknown();
        when(is_known && first.is_empty() == is_set(s.config, "pod_subnet_id"))
    },
}];

fn has_other_policy_engine(profile: &Value) -> bool {
    is(profile, "network_policy", "azure") || is(profile, "network_policy", "calico")
}

fn ranges(profile: &Value, [one, all]: [&str; 2]) -> Vec<IpNet> {
    [profile.at(one)].into_iter().chain(profile.at(all).items()).filter_map(range).collect()
}

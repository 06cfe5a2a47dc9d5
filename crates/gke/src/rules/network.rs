//! Rules on a cluster's ranges, endpoints and network policy.

use ipnet::{IpNet, Ipv4Net};
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{at_fault, in_force, is, is_set, naming, when};
use poolwright_model::{Rule, Value};

use super::common::GCLOUD;

/// The ranges that are not routed on the internet, which a VPC may use.
const RESERVED: &[&str] = &[
    "10.0.0.0/8",
    "100.64.0.0/10",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/policy-dataplane-v2",
        severity: Error,
        stage: Plan,
        arguments: &["network_policy.enabled", "datapath_provider"],
        reason: "Dataplane V2 always enforces network policies, and GKE refuses `network_policy` beside it.",
        cure: "Remove the `network_policy` block. Your policies still apply.",
        source: "https://github.com/hashicorp/terraform-provider-google/issues/11334",
        check: |s| {
            when(
                s.planned.at("network_policy.enabled").is_true()
                    && is(s.planned, "datapath_provider", "ADVANCED_DATAPATH"),
            )
        },
    },
    Rule {
        code: "gke/policy-addon",
        severity: Error,
        stage: Plan,
        arguments: &["network_policy.enabled", "addons_config.network_policy_config.disabled"],
        reason: "A running cluster can start to enforce network policies only with their add-on.",
        cure: "Add `network_policy_config { disabled = false }` to `addons_config`.",
        source: "https://github.com/gke-labs/kube-agents/pull/932",
        check: |s| {
            let starts = s.config.at("network_policy.enabled").is_true()
                && !s.prior.is_null()
                && !is_set(s.prior, "network_policy.enabled");
            when(starts && s.planned.at("addons_config.network_policy_config.disabled").is_true())
        },
    },
    Rule {
        code: "gke/private-routes",
        severity: Error,
        stage: Plan,
        arguments: &["private_cluster_config.enable_private_nodes", "networking_mode"],
        reason: "Private nodes need a VPC-native cluster.",
        cure: "Set `networking_mode = \"VPC_NATIVE\"`.",
        source: "https://github.com/sethvargo/vault-on-gke/issues/81",
        check: |s| when(is_set(s.config, "private_cluster_config.enable_private_nodes") && uses_routes(s.planned)),
    },
    Rule {
        code: "gke/default-max-pods-routes",
        severity: Error,
        stage: Plan,
        arguments: &["default_max_pods_per_node", "networking_mode"],
        reason: "Only a VPC-native cluster can choose its number of pods on a node.",
        cure: "Remove `default_max_pods_per_node`, or set `networking_mode = \"VPC_NATIVE\"`.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/flexible-pod-cidr",
        check: |s| when(is_set(s.config, "default_max_pods_per_node") && uses_routes(s.planned)),
    },
    Rule {
        code: "gke/private-master-range",
        severity: Error,
        stage: Plan,
        arguments: &["private_cluster_config.master_ipv4_cidr_block"],
        reason: "The control plane's range must be an IPv4 /28.",
        cure: "Give one such as 172.16.0.0/28, or remove the argument.",
        source: "GKE API reference, PrivateClusterConfig",
        check: |s| when(!master_range(s.config)?.parse::<Ipv4Net>().is_ok_and(|range| range.prefix_len() == 28)),
    },
    Rule {
        code: "gke/private-master-overlap",
        severity: Error,
        stage: Plan,
        arguments: &[
            "private_cluster_config.master_ipv4_cidr_block",
            "cluster_ipv4_cidr",
            "ip_allocation_policy.cluster_ipv4_cidr_block",
            "ip_allocation_policy.services_ipv4_cidr_block",
        ],
        reason: "The control plane's range overlaps that of the pods or the services.",
        cure: "Choose a /28 outside both.",
        source: "GKE API reference, PrivateClusterConfig",
        check: |s| {
            let master: Ipv4Net = master_range(s.config)?.parse().ok()?;
            let others = [
                "cluster_ipv4_cidr",
                "ip_allocation_policy.cluster_ipv4_cidr_block",
                "ip_allocation_policy.services_ipv4_cidr_block",
            ];
            let overlaps = |range: &str| {
                range.parse::<Ipv4Net>().is_ok_and(|range| range.contains(&master) || master.contains(&range))
            };
            let found = at_fault(others, |path| s.config.at(path).text().is_some_and(overlaps));
            naming(s.config.at(found.first()?).text())
        },
    },
    Rule {
        code: "gke/private-endpoint-networks",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "private_cluster_config.enable_private_endpoint",
            "master_authorized_networks_config",
            "control_plane_endpoints_config.ip_endpoints_config.enabled",
        ],
        reason: "GKE has refused a private endpoint without authorized networks.",
        cure: "Add `master_authorized_networks_config {}`, which may be empty.",
        source: "https://github.com/GoogleCloudPlatform/magic-modules/pull/8338",
        check: |s| {
            let has_ip =
                s.config.at("control_plane_endpoints_config.ip_endpoints_config.enabled").as_bool() != Some(false);
            when(
                has_ip
                    && has_private_endpoint(s.config)
                    && s.planned.at("master_authorized_networks_config").is_empty(),
            )
        },
    },
    Rule {
        code: "gke/private-endpoint-public-range",
        severity: Warning,
        stage: Plan,
        arguments: &["master_authorized_networks_config.cidr_blocks", "private_cluster_config.enable_private_endpoint"],
        reason: "GKE has refused to authorize a public range on a cluster whose only endpoint is private.",
        cure: "List only internal ranges, or switch `enable_private_endpoint` off.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/153",
        check: |s| has_private_endpoint(in_force(s)).then(|| authorized_where(s.config, is_public))?,
    },
    Rule {
        code: "gke/authorized-networks",
        severity: Error,
        stage: Validate,
        arguments: &["master_authorized_networks_config.cidr_blocks"],
        reason: "An authorized network is written in CIDR notation.",
        cure: "Add the prefix length. For one address it is /32.",
        source: "GKE API reference, CidrBlock",
        check: |s| authorized_where(s.config, |range| range.parse::<IpNet>().is_err()),
    },
    Rule {
        code: "gke/authorized-networks-count",
        severity: Warning,
        stage: Plan,
        arguments: &["master_authorized_networks_config.cidr_blocks", "private_cluster_config.enable_private_nodes"],
        reason: "A cluster takes 50 authorized networks, or 100 if its nodes are private.",
        cure: "Merge some ranges.",
        source: "GKE API reference, MasterAuthorizedNetworksConfig",
        check: |s| {
            let limit = || if is_set(s.planned, "private_cluster_config.enable_private_nodes") { 100 } else { 50 };
            let blocks = authorized(s.config);
            when(blocks.len() > 50 && blocks.iter().filter_map(range_of).count() > limit())
        },
    },
    Rule {
        code: "gke/two-pod-ranges",
        severity: Error,
        stage: Plan,
        arguments: &["cluster_ipv4_cidr", "ip_allocation_policy.cluster_ipv4_cidr_block"],
        reason: "The pods' range is given twice.",
        cure: "Keep only `ip_allocation_policy.cluster_ipv4_cidr_block`.",
        source: "GKE API reference, IPAllocationPolicy",
        check: |s| {
            when(
                s.prior.is_null()
                    && is_set(s.config, "cluster_ipv4_cidr")
                    && is_set(s.config, "ip_allocation_policy.cluster_ipv4_cidr_block"),
            )
        },
    },
    Rule {
        code: "gke/snat-private",
        severity: Warning,
        stage: Plan,
        arguments: &["default_snat_status.disabled", "private_cluster_config.enable_private_nodes", "networking_mode"],
        reason: "Default SNAT is meant to be switched off only in a VPC-native cluster with private nodes.",
        cure: "Set `enable_private_nodes = true`, or leave SNAT on.",
        source: GCLOUD,
        check: |s| {
            let is_private =
                || is_set(s.planned, "private_cluster_config.enable_private_nodes") && !uses_routes(s.planned);
            when(s.config.at("default_snat_status.disabled").is_true() && !is_private())
        },
    },
];

fn uses_routes(cluster: &Value) -> bool {
    is(cluster, "networking_mode", "ROUTES")
}

fn has_private_endpoint(cluster: &Value) -> bool {
    cluster.at("private_cluster_config.enable_private_endpoint").is_true()
}

fn master_range(cluster: &Value) -> Option<&str> {
    cluster.at("private_cluster_config.master_ipv4_cidr_block").text()
}

fn authorized(cluster: &Value) -> &[Value] {
    cluster.at("master_authorized_networks_config.cidr_blocks").items()
}

fn range_of(block: &Value) -> Option<&str> {
    block.at("cidr_block").text()
}

fn authorized_where(cluster: &Value, test: fn(&str) -> bool) -> Option<String> {
    let blocks = at_fault(authorized(cluster), |block| range_of(block).is_some_and(test));
    naming(blocks.into_iter().filter_map(range_of))
}

fn is_public(range: &str) -> bool {
    let mut reserved = RESERVED.iter().filter_map(|reserved| reserved.parse::<Ipv4Net>().ok());
    range.parse::<Ipv4Net>().is_ok_and(|range| !reserved.any(|reserved| reserved.contains(&range)))
}

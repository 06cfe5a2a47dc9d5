//! A cluster's addresses, data plane and endpoints.

use poolwright_model::Type::{Block, BlockSet, Blocks, Bool, Int, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Replace};
use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Codec, Form, Lit, Table, Type, Unset, text_or_default};

use super::common::{NOT_ENABLED, is_autopilot, never};
use super::forms::{CHOICE, LINK, RANGE_OR_SIZE};

#[rustfmt::skip]
pub(super) const NETWORK: Table = &[
    Arg::new("network", Type::Form(&LINK), "network", Replace, "The VPC network, by name or link.")
        .defaulted(Lit::Text("default")),
    Arg::new("subnetwork", Type::Form(&LINK), "subnetwork", Replace, "The nodes' subnetwork, by name or link.").kept(),
    Arg::new("networking_mode", Text, "@networkingMode", Replace, "Whether pods get alias addresses or routes.")
        .kept().one_of(&["VPC_NATIVE", "ROUTES"]),
    Arg::new("cluster_ipv4_cidr", Type::Form(&RANGE_OR_SIZE), "clusterIpv4Cidr", Replace,
        "The pods' addresses in a routes-based cluster.")
        .kept(),
    Arg::output("services_ipv4_cidr", Text, "servicesIpv4Cidr", "The addresses of Services."),
    Arg::new("default_max_pods_per_node", Int, "defaultMaxPodsConstraint.maxPodsPerNode", Replace,
        "The most pods per node, for pools that do not say.")
        .kept().range(1, i64::MAX).codec(Codec::Quoted),
    Arg::new("ip_allocation_policy", Block(IP_ALLOCATION_POLICY), "ipAllocationPolicy", Replace,
        "The address ranges of a VPC-native cluster.")
        .kept().yields(|at| at.config("networking_mode").as_str() == Some("ROUTES")),
    Arg::new("datapath_provider", text_or_default!("DATAPATH_PROVIDER_UNSPECIFIED", "LEGACY_DATAPATH"),
        "networkConfig.datapathProvider", Replace,
        "`ADVANCED_DATAPATH` selects Dataplane V2.")
        .kept().one_of(&["DATAPATH_PROVIDER_UNSPECIFIED", "LEGACY_DATAPATH", "ADVANCED_DATAPATH"]),
    Arg::new("dataplane_optimization_mode", text_or_default!("SCALABILITY_MODE_UNSPECIFIED", "DISABLED"),
        "networkConfig.dataplaneV2Config.scalabilityMode", Replace,
        "`SCALE_OPTIMIZED` tunes Dataplane V2 for very large clusters."),
    Arg::new("network_policy", Block(NETWORK_POLICY), "networkPolicy", RecreatesNodes,
        "Enforces NetworkPolicy objects on a cluster without Dataplane V2.")
        .via(":setNetworkPolicy"),
    Arg::new("enable_cilium_clusterwide_network_policy", Bool, "networkConfig.enableCiliumClusterwideNetworkPolicy",
        InPlace,
        "Enforces CiliumClusterwideNetworkPolicy objects.")
        .defaulted(Lit::Bool(false)).via("desiredEnableCiliumClusterwideNetworkPolicy"),
    Arg::new("enable_fqdn_network_policy", Bool, "networkConfig.enableFqdnNetworkPolicy", InPlace,
        "Enforces FQDNNetworkPolicy objects.")
        .defaulted(Lit::Bool(false)).via("desiredEnableFqdnNetworkPolicy"),
    Arg::new("enable_intranode_visibility", Bool, "networkConfig.enableIntraNodeVisibility", RecreatesNodes,
        "Sends traffic between pods of one node through the VPC.")
        .kept().via("desiredIntraNodeVisibilityConfig.enabled"),
    Arg::new("enable_l4_ilb_subsetting", Bool, "networkConfig.enableL4ilbSubsetting", InPlace,
        "Gives internal load balancers a subset of nodes. Turning it off replaces the cluster.")
        .kept().except(Replace, "it is turned off", |before, after| before.is_true() && after.is_zero())
        .via("desiredL4ilbSubsettingConfig.enabled"),
    Arg::new("disable_l4_lb_firewall_reconciliation", Bool, "networkConfig.disableL4LbFirewallReconciliation", InPlace,
        "Stops GKE from making firewall rules for load balancers.")
        .defaulted(Lit::Bool(false)).via("desiredDisableL4LbFirewallReconciliation"),
    Arg::new("enable_multi_networking", Bool, "networkConfig.enableMultiNetworking", InPlace,
        "Lets pods have several network interfaces.")
        .defaulted(Lit::Bool(false)).via("desiredEnableMultiNetworking"),
    Arg::new("private_ipv6_google_access", Text, "networkConfig.privateIpv6GoogleAccess", InPlace,
        "The directions in which IPv6 reaches Google services privately.")
        .kept().via("desiredPrivateIpv6GoogleAccess"),
    Arg::new("in_transit_encryption_config", Type::Form(&CHOICE), "networkConfig.inTransitEncryptionConfig",
        RecreatesNodes,
        "Whether pod traffic between nodes is encrypted.")
        .unset(Unset::Sent(Lit::Text("IN_TRANSIT_ENCRYPTION_DISABLED")))
        .one_of(&[
            "IN_TRANSIT_ENCRYPTION_CONFIG_UNSPECIFIED",
            "IN_TRANSIT_ENCRYPTION_DISABLED",
            "IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT",
        ])
        .via("desiredInTransitEncryptionConfig"),
    Arg::new("default_snat_status", Block(DEFAULT_SNAT_STATUS), "networkConfig.defaultSnatStatus", InPlace,
        "Source address translation of pod traffic.")
        .kept().via("desiredDefaultSnatStatus"),
    Arg::new("service_external_ips_config", Block(SERVICE_EXTERNAL_IPS_CONFIG),
        "networkConfig.serviceExternalIpsConfig", InPlace,
        "The `externalIPs` field of Services.")
        .kept().off_when_deleted(NOT_ENABLED, never).via("desiredServiceExternalIpsConfig"),
    Arg::new("network_performance_config", Block(CLUSTER_BANDWIDTH), "networkConfig.networkPerformanceConfig", InPlace,
        "The default bandwidth of nodes.")
        .via("desiredNetworkPerformanceConfig"),
    Arg::new("gateway_api_config", Block(GATEWAY_API_CONFIG), "networkConfig.gatewayApiConfig", InPlace,
        "The Gateway API.")
        .kept().off_when_deleted(&[("channel", Lit::Text("CHANNEL_DISABLED"))], is_autopilot)
        .via("desiredGatewayApiConfig"),
    Arg::new("dns_config", Block(DNS_CONFIG), "networkConfig.dnsConfig", InPlace, "Name resolution in the cluster.")
        .cloud_filled().via("desiredDnsConfig"),
    Arg::new("control_plane_endpoints_config", Block(CONTROL_PLANE_ENDPOINTS_CONFIG), "controlPlaneEndpointsConfig",
        InPlace,
        "The ways to reach the Kubernetes API.")
        .kept().via(":endpoints"),
    Arg::new("master_authorized_networks_config", Block(AUTHORIZED_NETWORKS),
        "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig", InPlace,
        "Limits which addresses reach the Kubernetes API.")
        .kept().switch("enabled").via(":endpoints")
        .off_when_deleted(&[], |at| at.prior("private_cluster_config.enable_private_endpoint").is_true()),
    Arg::new("private_cluster_config", Block(PRIVATE_CLUSTER_CONFIG), "", InPlace,
        "Keeps nodes and the control plane off the internet.")
        .kept(),
];

#[rustfmt::skip]
const IP_ALLOCATION_POLICY: Table = &[
    Arg::new("cluster_ipv4_cidr_block", Type::Form(&RANGE_OR_SIZE), "clusterIpv4CidrBlock", AsParent,
        "The addresses of a new pod range, or only its size, such as `/14`.")
        .kept(),
    Arg::new("services_ipv4_cidr_block", Type::Form(&RANGE_OR_SIZE), "servicesIpv4CidrBlock", AsParent,
        "The addresses of a new Service range, or only its size.")
        .kept(),
    Arg::new("cluster_secondary_range_name", Text, "clusterSecondaryRangeName", AsParent,
        "An existing secondary range for pods.")
        .kept(),
    Arg::new("services_secondary_range_name", Text, "servicesSecondaryRangeName", AsParent,
        "An existing secondary range for Services.")
        .kept(),
    Arg::new("stack_type", Text, "stackType", InPlace, "IPv4 alone, or dual stack.")
        .defaulted(Lit::Text("IPV4")).when_absent(Lit::Text("IPV4")).one_of(&["IPV4", "IPV4_IPV6"])
        .via("desiredStackType"),
    Arg::new("pod_cidr_overprovision_config", Block(CLUSTER_OVERPROVISIONING), "podCidrOverprovisionConfig", AsParent,
        "Whether each node reserves twice as many addresses as it has pods.")
        .kept(),
    Arg::new("additional_pod_ranges_config", Block(ADDITIONAL_POD_RANGES_CONFIG), "additionalPodRangesConfig", InPlace,
        "More pod ranges in the cluster's subnetwork.")
        .via(":podRanges"),
    Arg::new("additional_ip_ranges_config", Blocks(ADDITIONAL_IP_RANGES_CONFIG), "additionalIpRangesConfigs", InPlace,
        "More subnetworks for nodes and pods.")
        .via("desiredAdditionalIpRangesConfig.additionalIpRangesConfigs"),
    Arg::new("auto_ipam_config", Block(AUTO_IPAM_CONFIG), "autoIpamConfig", InPlace,
        "Lets GKE add ranges as the cluster grows.")
        .kept().via("desiredAutoIpamConfig"),
    Arg::new("network_tier_config", Block(NETWORK_TIER_CONFIG), "networkTierConfig", InPlace,
        "The network service tier of external addresses.")
        .kept().via("desiredNetworkTierConfig"),
];

#[rustfmt::skip]
const CLUSTER_OVERPROVISIONING: Table = &[
    Arg::new("disabled", Bool, "disable", AsParent, "Reserves no spare addresses.").required(),
];

#[rustfmt::skip]
const ADDITIONAL_POD_RANGES_CONFIG: Table = &[
    Arg::new("pod_range_names", Type::TEXT_SET, "podRangeNames", AsParent, "The secondary ranges' names.").required(),
];

#[rustfmt::skip]
const ADDITIONAL_IP_RANGES_CONFIG: Table = &[
    Arg::new("subnetwork", Type::Form(&LINK), "subnetwork", AsParent, "The subnetwork, by name or link.").required(),
    Arg::new("pod_ipv4_range_names", Type::TEXTS, "podIpv4RangeNames", AsParent, "Its secondary ranges for pods."),
    Arg::new("status", Text, "status", AsParent, "`DRAINING` keeps new pools out of it."),
];

#[rustfmt::skip]
const AUTO_IPAM_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns automatic address management on.").required(),
];

#[rustfmt::skip]
const NETWORK_TIER_CONFIG: Table = &[
    Arg::new("network_tier", Text, "networkTier", AsParent, "The tier, such as `NETWORK_TIER_PREMIUM`.").required(),
];

#[rustfmt::skip]
const NETWORK_POLICY: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns enforcement on.").required(),
    Arg::new("provider", Type::Form(&CHOICE), "provider", AsParent, "The software that enforces them.")
        .unset(Unset::Upstream(Lit::Text("PROVIDER_UNSPECIFIED"))).one_of(&["PROVIDER_UNSPECIFIED", "CALICO"])
        .yields(|policy| policy.config("enabled").is_zero()),
];

#[rustfmt::skip]
const DEFAULT_SNAT_STATUS: Table = &[
    Arg::new("disabled", Bool, "disabled", AsParent, "Keeps pods' own addresses on outgoing traffic.").required(),
];

#[rustfmt::skip]
const SERVICE_EXTERNAL_IPS_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Allows the field.").required(),
];

#[rustfmt::skip]
const CLUSTER_BANDWIDTH: Table = &[
    Arg::new("total_egress_bandwidth_tier", Text, "totalEgressBandwidthTier", AsParent,
        "`TIER_1` raises the limit on outgoing traffic.")
        .required(),
];

#[rustfmt::skip]
const GATEWAY_API_CONFIG: Table = &[
    Arg::new("channel", Text, "channel", AsParent, "Which set of its resources is installed.")
        .required().one_of(&["CHANNEL_DISABLED", "CHANNEL_EXPERIMENTAL", "CHANNEL_STANDARD"]),
];

#[rustfmt::skip]
const DNS_CONFIG: Table = &[
    Arg::new("cluster_dns", Type::Form(&CHOICE), "clusterDns", AsParent, "The service that answers.")
        .defaulted(Lit::Text("PROVIDER_UNSPECIFIED"))
        .one_of(&["PROVIDER_UNSPECIFIED", "PLATFORM_DEFAULT", "CLOUD_DNS", "KUBE_DNS"]),
    Arg::new("cluster_dns_scope", Type::Form(&CHOICE), "clusterDnsScope", AsParent,
        "Whether the cluster's records are seen by the whole VPC.")
        .one_of(&["DNS_SCOPE_UNSPECIFIED", "CLUSTER_SCOPE", "VPC_SCOPE"]),
    Arg::new("cluster_dns_domain", Text, "clusterDnsDomain", AsParent, "The suffix of the cluster's records."),
    Arg::new("additive_vpc_scope_dns_domain", Text, "additiveVpcScopeDnsDomain", AsParent,
        "A second suffix, under which the VPC sees headless Services."),
];

#[rustfmt::skip]
const CONTROL_PLANE_ENDPOINTS_CONFIG: Table = &[
    Arg::new("dns_endpoint_config", Block(DNS_ENDPOINT_CONFIG), "dnsEndpointConfig", AsParent,
        "Access by DNS name, guarded by IAM.")
        .kept(),
    Arg::new("ip_endpoints_config", Block(IP_ENDPOINTS_CONFIG), "ipEndpointsConfig", AsParent, "Access by IP address.")
        .kept(),
];

#[rustfmt::skip]
const DNS_ENDPOINT_CONFIG: Table = &[
    Arg::new("endpoint", Text, "endpoint", AsParent, "The DNS name.").kept(),
    Arg::new("allow_external_traffic", Bool, "allowExternalTraffic", AsParent, "Accepts users' requests on that name."),
    Arg::new("enable_k8s_tokens_via_dns", Bool, "enableK8sTokensViaDns", AsParent,
        "Accepts Kubernetes service account tokens there."),
    Arg::new("enable_k8s_certs_via_dns", Bool, "enableK8sCertsViaDns", AsParent, "Accepts client certificates there."),
];

#[rustfmt::skip]
const IP_ENDPOINTS_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Gives the control plane IP addresses.")
        .unset(Unset::Sent(Lit::Bool(true))),
];

#[rustfmt::skip]
const AUTHORIZED_NETWORKS: Table = &[
    Arg::new("cidr_blocks", BlockSet(CIDR_BLOCKS), "cidrBlocks", AsParent, "A range that may connect."),
    Arg::new("gcp_public_cidrs_access_enabled", Bool, "gcpPublicCidrsAccessEnabled", AsParent,
        "Also admits Google Cloud's public addresses.")
        .kept(),
    Arg::new("private_endpoint_enforcement_enabled", Bool, "privateEndpointEnforcementEnabled", AsParent,
        "Applies the limit to the private address too.")
        .kept(),
];

#[rustfmt::skip]
const CIDR_BLOCKS: Table = &[
    Arg::new("cidr_block", Type::Form(&Form::CIDR), "cidrBlock", AsParent, "The range, in CIDR notation.").required(),
    Arg::new("display_name", Text, "displayName", AsParent, "A name for it."),
];

#[rustfmt::skip]
const PRIVATE_CLUSTER_CONFIG: Table = &[
    Arg::new("enable_private_nodes", Bool, "networkConfig.defaultEnablePrivateNodes", AsParent,
        "Gives nodes no public address, unless their pool says otherwise.")
        .shown().via("desiredDefaultEnablePrivateNodes"),
    Arg::new("enable_private_endpoint", Bool, "controlPlaneEndpointsConfig.ipEndpointsConfig.enablePublicEndpoint",
        AsParent,
        "Takes away the control plane's public address.")
        .shown().codec(Codec::Negated).when_absent(Lit::Bool(false)).yields(has_no_address).via(":endpoints"),
    Arg::new("master_ipv4_cidr_block", Type::Form(&Form::CIDR), "privateClusterConfig.masterIpv4CidrBlock", Replace,
        "A /28 for the control plane.")
        .kept(),
    Arg::new("private_endpoint_subnetwork", Type::Form(&LINK),
        "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpointSubnetwork", Replace,
        "The subnetwork of the control plane's private address.")
        .cloud_filled().yields(has_no_address),
    Arg::new("master_global_access_config", Block(MASTER_GLOBAL_ACCESS_CONFIG),
        "controlPlaneEndpointsConfig.ipEndpointsConfig", AsParent,
        "Access to the private address from other regions.")
        .kept().via(":endpoints"),
    Arg::output("peering_name", Text, "privateClusterConfig.peeringName", "The VPC peering with the control plane."),
    Arg::output("private_endpoint", Text, "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpoint",
        "The control plane's private address."),
    Arg::output("public_endpoint", Text, "controlPlaneEndpointsConfig.ipEndpointsConfig.publicEndpoint",
        "The control plane's public address."),
];

#[rustfmt::skip]
const MASTER_GLOBAL_ACCESS_CONFIG: Table = &[
    Arg::new("enabled", Bool, "globalAccess", AsParent, "Admits every region.").required(),
];

fn has_no_address(context: &RowContext<'_>) -> bool {
    context.cluster("control_plane_endpoints_config.ip_endpoints_config.enabled").as_bool() == Some(false)
}

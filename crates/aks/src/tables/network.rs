//! A cluster's `network_profile`.

use poolwright_model::Type::{Block, Bool, Int, List, Set, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Replace};
use poolwright_model::{Arg, Codec, Form, Lit, Table, Type, Value, text_or_default};

use super::{CASELESS, CIDR, RESOURCE_ID, range};

fn goes(before: &Value, after: &Value, from: &[&str], to: &str) -> bool {
    before.as_str().is_some_and(|before| from.contains(&before)) && after.as_str() == Some(to)
}

fn was_unset(before: &Value, _: &Value) -> bool {
    before.is_empty()
}

#[rustfmt::skip]
pub(super) const NETWORK: Table = &[
    Arg::new("network_plugin", Text, "networkPlugin", Replace, "The pod network. With `none` you install your own.")
        .required().one_of(&["azure", "kubenet", "none"])
        .except(
            RecreatesNodes,
            "it goes from `kubenet` to `azure`",
            |before, after| goes(before, after, &["kubenet"], "azure"),
        ),
    Arg::new("network_plugin_mode", CASELESS, "networkPluginMode", RecreatesNodes,
        "With `overlay`, pods get addresses from `pod_cidr` and not from the subnet. There is no way back.")
        .kept().one_of(&["overlay"]),
    Arg::new("network_mode", text_or_default!("transparent"), "networkMode", Replace,
        "How Azure CNI connects pods on a node.")
        .kept().one_of(&["bridge", "transparent"]),
    Arg::new("network_policy", Text, "networkPolicy", Replace, "What enforces NetworkPolicy objects.")
        .kept().codec(Codec::Renamed(&[("", "none")])).one_of(&["azure", "calico", "cilium"])
        .derived_from(&["network_data_plane"])
        .except(
            RecreatesNodes,
            "there was none, or it becomes `cilium`",
            |before, after| before.is_empty() || after.as_str() == Some("cilium"),
        ),
    Arg::new("network_data_plane", Text, "networkDataplane", Replace, "What forwards pods' packets.")
        .kept().when_absent(Lit::Text("azure")).formerly(&["ebpf_data_plane"]).one_of(&["azure", "cilium"])
        .except(RecreatesNodes, "it becomes `cilium`", |_, after| after.as_str() == Some("cilium")),
    Arg::new("pod_cidr", CIDR, "podCidr", Replace, "The range of pod addresses, with kubenet or an overlay.")
        .kept().follows(&["network_plugin_mode"]).derived_from(&["pod_cidrs"])
        .except(InPlace, "there was none", was_unset),
    Arg::new("pod_cidrs", List(&CIDR), "podCidrs", Replace, "The same, one range for each IP version.")
        .kept().follows(&["network_plugin_mode"]).derived_from(&["pod_cidr"])
        .except(InPlace, "there was none", was_unset),
    Arg::new("service_cidr", CIDR, "serviceCidr", Replace, "The range of Service addresses.").kept(),
    Arg::new("service_cidrs", List(&CIDR), "serviceCidrs", Replace, "The same, one range for each IP version.").kept(),
    Arg::new("dns_service_ip", Type::Form(&Form::IP_ADDRESS), "dnsServiceIP", Replace,
        "The address of the cluster's DNS Service, inside `service_cidr`.")
        .kept(),
    Arg::new("ip_versions", Type::TEXTS, "ipFamilies", Replace, "IPv4 alone, or both for dual stack.")
        .kept().unordered().one_of(&["IPv4", "IPv6"]),
    Arg::new("outbound_type", Text, "outboundType", InPlace, "The way out for the nodes' traffic.")
        .defaulted(Lit::Text("loadBalancer"))
        .one_of(&["loadBalancer", "managedNATGateway", "none", "userAssignedNATGateway", "userDefinedRouting"]),
    Arg::new("load_balancer_sku", CASELESS, "loadBalancerSku", Replace, "The tier of the cluster's load balancer.")
        .defaulted(Lit::Text("standard")).one_of(&["basic", "standard"]),
    Arg::new("load_balancer_profile", Block(LOAD_BALANCER), "loadBalancerProfile", InPlace,
        "Outbound settings of the load balancer.")
        .kept().derived_from(&["outbound_type"]),
    Arg::new("nat_gateway_profile", Block(NAT_GATEWAY), "natGatewayProfile", InPlace,
        "Settings of the NAT gateway that AKS manages.")
        .kept().derived_from(&["outbound_type"]),
    Arg::new("advanced_networking", Block(ADVANCED_NETWORKING), "advancedNetworking", InPlace,
        "Turns on Advanced Container Networking Services.")
        .switch("enabled"),
    Arg::retired("docker_bridge_cidr", Text, "AKS nodes no longer run Docker, so this range is not used.")
        .cloud_filled(),
];

#[rustfmt::skip]
const ADVANCED_NETWORKING: Table = &[
    Arg::new("observability_enabled", Bool, "observability.enabled", AsParent, "Collects pod-level network metrics.")
        .defaulted(Lit::Bool(false)),
    Arg::new("security_enabled", Bool, "security.enabled", AsParent, "Allows policies by domain name. Needs Cilium.")
        .defaulted(Lit::Bool(false)),
];

const ADDRESS_SOURCES: &[&str] =
    &["managed_outbound_ip_count", "managed_outbound_ipv6_count", "outbound_ip_address_ids", "outbound_ip_prefix_ids"];

#[rustfmt::skip]
const LOAD_BALANCER: Table = &[
    Arg::new("managed_outbound_ip_count", Int, "managedOutboundIPs.count", AsParent,
        "How many IPv4 addresses AKS creates for outbound traffic.")
        .kept().must(range(1, 100, "load-balancer-ranges")).follows(ADDRESS_SOURCES),
    Arg::new("managed_outbound_ipv6_count", Int, "managedOutboundIPs.countIPv6", AsParent, "The same for IPv6.")
        .kept().must(range(0, 100, "load-balancer-ranges")).follows(ADDRESS_SOURCES),
    Arg::new("outbound_ip_address_ids", Set(&RESOURCE_ID), "outboundIPs.publicIPs", AsParent,
        "Public addresses of yours to use instead.")
        .codec(Codec::Wrapped("id")),
    Arg::new("outbound_ip_prefix_ids", Set(&RESOURCE_ID), "outboundIPPrefixes.publicIPPrefixes", AsParent,
        "Public prefixes of yours to use instead.")
        .codec(Codec::Wrapped("id")),
    Arg::new("outbound_ports_allocated", Int, "allocatedOutboundPorts", AsParent,
        "The SNAT ports of each node. With 0, Azure shares them out.")
        .defaulted(Lit::Int(0)).must(range(0, 64000, "load-balancer-ranges")),
    Arg::new("idle_timeout_in_minutes", Int, "idleTimeoutInMinutes", AsParent,
        "How long an idle outbound flow is kept.")
        .defaulted(Lit::Int(30)).must(range(4, 120, "load-balancer-ranges")),
    Arg::new("backend_pool_type", CASELESS, "backendPoolType", AsParent,
        "Whether the load balancer knows nodes by interface or by address.")
        .defaulted(Lit::Text("NodeIPConfiguration")).one_of(&["NodeIP", "NodeIPConfiguration"]),
    Arg::output("effective_outbound_ips", Type::TEXT_SET, "effectiveOutboundIPs", "The ids of the addresses in use.")
        .codec(Codec::Wrapped("id")).follows(ADDRESS_SOURCES),
];

#[rustfmt::skip]
const NAT_GATEWAY: Table = &[
    Arg::new("managed_outbound_ip_count", Int, "managedOutboundIPProfile.count", AsParent,
        "How many addresses AKS creates for the gateway.")
        .kept().must(range(1, 16, "nat-gateway-ranges")),
    Arg::new("idle_timeout_in_minutes", Int, "idleTimeoutInMinutes", AsParent,
        "How long an idle outbound flow is kept.")
        .defaulted(Lit::Int(4)).must(range(4, 120, "nat-gateway-ranges")),
    Arg::output("effective_outbound_ips", Type::TEXT_SET, "effectiveOutboundIPs", "The ids of the addresses in use.")
        .codec(Codec::Wrapped("id")).follows(&["managed_outbound_ip_count"]),
];

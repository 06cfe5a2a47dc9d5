//! Rules on a cluster's network.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{at_fault, is, is_set, naming, when};
use poolwright_model::{Rule, Value};

use super::predicates::is_new;
use super::sources::{SPECIFICATION, UPSTREAM, documented};

const fn network(address: [u8; 4], prefix: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::from_octets(address)), prefix)
}

pub(super) const DEFAULT_SERVICES: IpNet = network([10, 0, 0, 0], 16);
const DEFAULT_DNS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 0, 10));
const RESERVED: [IpNet; 3] = [network([169, 254, 0, 0], 16), network([172, 30, 0, 0], 15), network([192, 0, 2, 0], 24)];
const MANAGED_COUNT: &str = "managed_outbound_ip_count";

pub(super) const PROFILE: &[Rule] = &[
    Rule {
        code: "aks/dns-ip-in-cidr",
        severity: Error,
        stage: Plan,
        arguments: &["dns_service_ip", "service_cidr"],
        reason: "The DNS service needs an address inside `service_cidr`, other than the first, which the API \
                 server takes.",
        cure: "Choose another, such as the tenth.",
        source: SPECIFICATION,
        check: |s| {
            let (services, address) =
                (range(s.config.get("service_cidr"))?, s.config.get("dns_service_ip").text()?.parse::<IpAddr>().ok()?);
            when(
                !services.contains(&address)
                    || address == services.network()
                    || services.hosts().next() == Some(address),
            )
        },
    },
    Rule {
        code: "aks/dns-ip-pair",
        severity: Error,
        stage: Plan,
        arguments: &["dns_service_ip", "service_cidr", "service_cidrs"],
        reason: "`dns_service_ip` and `service_cidr` go together, unless the address that AKS would pick fits.",
        cure: "Set both, or neither.",
        source: UPSTREAM,
        check: |s| {
            let services =
                range(s.config.get("service_cidr")).or_else(|| range(s.config.get("service_cidrs").items().first()?));
            let address = s.config.get("dns_service_ip").text().map(str::parse::<IpAddr>);
            let fits = match (services, address) {
                (Some(services), None) => services.contains(&DEFAULT_DNS),
                (None, Some(Ok(address))) => DEFAULT_SERVICES.contains(&address),
                _ => true,
            };
            when(is_new(s) && !fits)
        },
    },
    Rule {
        code: "aks/cidr-reserved",
        severity: Warning,
        stage: Plan,
        arguments: &["service_cidr", "pod_cidr"],
        reason: "AKS keeps 169.254.0.0/16, 172.30.0.0/16, 172.31.0.0/16 and 192.0.2.0/24 for itself.",
        cure: "Choose a range outside them.",
        source: documented!("concepts-network-legacy-cni"),
        check: |s| {
            naming(at_fault(["service_cidr", "pod_cidr"], |name| {
                range(s.config.get(name)).is_some_and(|own| RESERVED.iter().any(|reserved| overlap(&own, reserved)))
            }))
        },
    },
    Rule {
        code: "aks/service-cidr-size",
        severity: Warning,
        stage: Plan,
        arguments: &["service_cidr"],
        reason: "The range of services must be smaller than a /12.",
        cure: "Use a /13 or a longer prefix.",
        source: documented!("concepts-network-ip-address-planning"),
        check: |s| {
            when(
                range(s.config.get("service_cidr"))
                    .is_some_and(|services| services.addr().is_ipv4() && services.prefix_len() <= 12),
            )
        },
    },
    Rule {
        code: "aks/pod-cidr-azure",
        severity: Error,
        stage: Plan,
        arguments: &["pod_cidr", "network_plugin", "network_plugin_mode"],
        reason: "Without an overlay, the `azure` plugin gives pods addresses from a subnet.",
        cure: "Set `network_plugin_mode = \"overlay\"`, or remove `pod_cidr`.",
        source: UPSTREAM,
        check: |s| {
            when(
                is_new(s)
                    && is_set(s.config, "pod_cidr")
                    && is(s.planned, "network_plugin", "azure")
                    && !is(s.planned, "network_plugin_mode", "overlay"),
            )
        },
    },
    Rule {
        code: "aks/network-mode",
        severity: Error,
        stage: Plan,
        arguments: &["network_mode", "network_plugin"],
        reason: "Only the `azure` plugin has a `network_mode`.",
        cure: "Remove it.",
        source: SPECIFICATION,
        check: |s| when(is_set(s.config, "network_mode") && !is(s.planned, "network_plugin", "azure")),
    },
    Rule {
        code: "aks/azure-policy-kubenet",
        severity: Warning,
        stage: Plan,
        arguments: &["network_policy", "network_plugin"],
        reason: "The network policy `azure` does not work with kubenet.",
        cure: "Use `calico`, or the `azure` plugin.",
        source: documented!("configure-kubenet"),
        check: |s| when(is(s.planned, "network_policy", "azure") && is(s.planned, "network_plugin", "kubenet")),
    },
    Rule {
        code: "aks/network-security-cilium",
        severity: Error,
        stage: Plan,
        arguments: &["advanced_networking.security_enabled", "network_data_plane"],
        reason: "The security features of advanced networking need the Cilium data plane.",
        cure: "Set `network_data_plane = \"cilium\"`, or turn `security_enabled` off.",
        source: UPSTREAM,
        check: |s| {
            when(
                s.planned.at("advanced_networking.security_enabled").is_true()
                    && !is(s.planned, "network_data_plane", "cilium"),
            )
        },
    },
    Rule {
        code: "aks/dual-stack-policy",
        severity: Warning,
        stage: Plan,
        arguments: &["network_policy", "ip_versions", "network_plugin_mode"],
        reason: "A dual-stack overlay works with neither the `azure` nor the `calico` network policy.",
        cure: "Use `cilium`, or IPv4 alone.",
        source: documented!("azure-cni-overlay"),
        check: |s| {
            when(
                has_family(s.planned, "IPv6")
                    && is(s.planned, "network_plugin_mode", "overlay")
                    && (is(s.planned, "network_policy", "azure") || is(s.planned, "network_policy", "calico")),
            )
        },
    },
    Rule {
        code: "aks/ipv6-alone",
        severity: Error,
        stage: Plan,
        arguments: &["ip_versions"],
        reason: "A cluster cannot do without IPv4.",
        cure: "List both `IPv4` and `IPv6`.",
        source: UPSTREAM,
        check: |s| when(has_family(s.config, "IPv6") && !has_family(s.config, "IPv4")),
    },
    Rule {
        code: "aks/outbound-ip-choice",
        severity: Error,
        stage: Plan,
        arguments: &[
            "load_balancer_profile.managed_outbound_ip_count",
            "load_balancer_profile.outbound_ip_address_ids",
            "load_balancer_profile.outbound_ip_prefix_ids",
        ],
        reason: "The load balancer takes its outbound addresses from one source.",
        cure: "Keep one of `managed_outbound_ip_count`, `outbound_ip_address_ids` and `outbound_ip_prefix_ids`.",
        source: UPSTREAM,
        check: |s| {
            let (wanted, held) = (s.config.get("load_balancer_profile"), s.prior.get("load_balancer_profile"));
            // After a switch to supplied addresses, azurerm's plans still show the old managed count.
            let managed = is_set(wanted, MANAGED_COUNT) && wanted.at(MANAGED_COUNT) != held.at(MANAGED_COUNT);
            let sources =
                [managed, is_set(wanted, "outbound_ip_address_ids"), is_set(wanted, "outbound_ip_prefix_ids")];
            when(sources.into_iter().filter(|given| *given).count() > 1)
        },
    },
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/udr-subnet",
        severity: Warning,
        stage: Plan,
        arguments: &["network_profile.outbound_type", "default_node_pool.vnet_subnet_id"],
        reason: "Routes of your own need a subnet of your own to hang on.",
        cure: "Set the default pool's `vnet_subnet_id`.",
        source: documented!("egress-outboundtype"),
        check: |s| {
            when(
                is(s.planned, "network_profile.outbound_type", "userDefinedRouting")
                    && is_set(s.config, "default_node_pool")
                    && s.planned.at("default_node_pool.vnet_subnet_id").is_empty(),
            )
        },
    },
    Rule {
        code: "aks/outbound-none",
        severity: Error,
        stage: Plan,
        arguments: &["network_profile.outbound_type", "bootstrap_profile.artifact_source"],
        reason: "Nodes with no way out must get their software from a cache.",
        cure: "Set `artifact_source = \"Cache\"` in `bootstrap_profile`.",
        source: UPSTREAM,
        check: |s| {
            when(
                is(s.planned, "network_profile.outbound_type", "none")
                    && !is(s.planned, "bootstrap_profile.artifact_source", "Cache"),
            )
        },
    },
];

pub(super) fn range(value: &Value) -> Option<IpNet> {
    value.text()?.parse().ok()
}

pub(super) fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

pub(super) fn has_family(profile: &Value, family: &str) -> bool {
    profile.get("ip_versions").strings().any(|own| own == family)
}

//! Rules on the nodes' outbound traffic.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{any_at_fault, is, is_set, newly, number, when};
use poolwright_model::{Rule, Subject, Value};

use super::predicates::{DEFAULT_POOL, is_new, most_nodes};
use super::sources::documented;

const PORTS_PER_ADDRESS: i64 = 64_000;
const PORTS: &str = "load_balancer_profile.outbound_ports_allocated";

/// What a load balancer's profile says about outbound traffic. A create sends the first two even if they are omitted.
const OUTBOUND_SETTINGS: [&str; 6] = [
    "load_balancer_profile.idle_timeout_in_minutes",
    PORTS,
    "load_balancer_profile.managed_outbound_ip_count",
    "load_balancer_profile.managed_outbound_ipv6_count",
    "load_balancer_profile.outbound_ip_address_ids",
    "load_balancer_profile.outbound_ip_prefix_ids",
];

pub(super) const PROFILE: &[Rule] = &[
    Rule {
        code: "aks/udr-balancer-profile",
        severity: Error,
        stage: Plan,
        arguments: &["load_balancer_profile", "outbound_type"],
        reason: "With `userDefinedRouting` no traffic leaves by the load balancer, and AKS refuses outbound \
                 settings for it.",
        cure: "Remove the `load_balancer_profile` block.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/28541",
        check: |s| {
            let is_sent = |setting: &&str| is_set(s.planned, setting) && s.planned.at(setting) != s.prior.at(setting);
            when(
                has_unused_balancer_profile(s)
                    && !switches_to_user_routing(s)
                    && any_at_fault(OUTBOUND_SETTINGS, is_sent),
            )
        },
    },
    Rule {
        code: "aks/udr-balancer-profile",
        severity: Warning,
        stage: Plan,
        arguments: &["load_balancer_profile", "outbound_type"],
        reason: "The change to `userDefinedRouting` drops the load balancer's outbound settings, and AKS refuses \
                 them from then on.",
        cure: "Remove the `load_balancer_profile` block.",
        source: "https://github.com/hashicorp/terraform-provider-azurerm/issues/28541",
        check: |s| when(has_unused_balancer_profile(s) && switches_to_user_routing(s)),
    },
    Rule {
        code: "aks/outbound-ports-multiple",
        severity: Error,
        stage: Plan,
        arguments: &["load_balancer_profile.outbound_ports_allocated", "outbound_type"],
        reason: "The load balancer hands out ports in blocks of 8.",
        cure: "Round `outbound_ports_allocated` to a multiple of 8.",
        source: documented!("configure-load-balancer-standard"),
        check: |s| newly(s, |profile| is(profile, "outbound_type", "loadBalancer") && number(profile, PORTS) % 8 != 0),
    },
    Rule {
        code: "aks/basic-balancer",
        severity: Error,
        stage: Plan,
        arguments: &["load_balancer_sku"],
        reason: "The Basic load balancer is retired, and AKS creates no cluster with it.",
        cure: "Set `load_balancer_sku = \"standard\"`.",
        source: "https://github.com/Azure/AKS/issues/5020",
        check: |s| when(is_new(s) && is(s.planned, "load_balancer_sku", "basic")),
    },
];

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "aks/managed-nat-subnet",
        severity: Error,
        stage: Plan,
        arguments: &["network_profile.outbound_type", "default_node_pool.vnet_subnet_id"],
        reason: "AKS manages a NAT gateway only in a network that it has made itself.",
        cure: "Attach a gateway to your subnet, and set `outbound_type = \"userAssignedNATGateway\"`.",
        source: "https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/5429",
        check: |s| {
            newly(s, |cluster| {
                is(cluster, "network_profile.outbound_type", "managedNATGateway")
                    && is_set(cluster, "default_node_pool.vnet_subnet_id")
            })
        },
    },
    Rule {
        code: "aks/own-nat-subnet",
        severity: Warning,
        stage: Plan,
        arguments: &["network_profile.outbound_type", "default_node_pool.vnet_subnet_id"],
        reason: "A NAT gateway of your own is attached to a subnet of your own.",
        cure: "Set the default pool's `vnet_subnet_id`, or use `managedNATGateway`.",
        source: "https://github.com/Azure/azure-cli/pull/33694",
        check: |s| {
            newly(s, |cluster| {
                is(cluster, "network_profile.outbound_type", "userAssignedNATGateway")
                    && is_set(cluster, DEFAULT_POOL)
                    && !is_set(cluster, "default_node_pool.vnet_subnet_id")
            })
        },
    },
    Rule {
        code: "aks/outbound-ports-total",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "network_profile.load_balancer_profile.outbound_ports_allocated",
            "network_profile.load_balancer_profile.managed_outbound_ip_count",
            "network_profile.load_balancer_profile.outbound_ip_address_ids",
            "network_profile.load_balancer_profile.outbound_ip_prefix_ids",
            "network_profile.outbound_type",
            "default_node_pool.node_count",
            "default_node_pool.max_count",
        ],
        reason: "Each outbound address has 64,000 ports, which are too few for the default pool at its largest.",
        cure: "Lower `outbound_ports_allocated` or add addresses. Other pools, and the nodes that an upgrade \
                 adds, need ports too.",
        source: "https://github.com/Azure/azure-cli/issues/22374",
        check: |s| {
            let profile = s.planned.get("network_profile");
            let ports = Some(number(profile, PORTS)).filter(|ports| *ports != 0)?;
            let needed = ports.saturating_mul(most_nodes(s.planned.get(DEFAULT_POOL)));
            let offered = addresses(profile)?.saturating_mul(PORTS_PER_ADDRESS);
            (needed > offered).then(|| format!("It needs {needed}, and has {offered}."))
        },
    },
];

fn has_unused_balancer_profile(subject: &Subject<'_>) -> bool {
    is(subject.planned, "outbound_type", "userDefinedRouting") && is_set(subject.config, "load_balancer_profile")
}

/// The update that changes the outbound type leaves the profile out, so that one apply succeeds.
fn switches_to_user_routing(subject: &Subject<'_>) -> bool {
    !is_new(subject) && !is(subject.prior, "outbound_type", "userDefinedRouting")
}

/// The load balancer's outbound addresses. `None` for another outbound type, or with prefixes of unknown size.
fn addresses(profile: &Value) -> Option<i64> {
    let balancer = profile.at("load_balancer_profile");
    let supplied = i64::try_from(balancer.at("outbound_ip_address_ids").items().len()).ok()?;
    (is(profile, "outbound_type", "loadBalancer") && !is_set(balancer, "outbound_ip_prefix_ids"))
        .then(|| supplied.max(number(balancer, "managed_outbound_ip_count")).max(1))
}

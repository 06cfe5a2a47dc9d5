//! Rules on what needs Dataplane V2, on DNS, and on the ranges of pods and services.

use poolwright_model::Severity::Warning;
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{any_at_fault, either, is, is_set, newly, when};
use poolwright_model::{Rule, Value};

use super::common::{GCLOUD, MANUAL, is_autopilot, is_off};

const DNS_SCOPE: &str = "dns_config.cluster_dns_scope";
const OBSERVABILITY: &str = "monitoring_config.advanced_datapath_observability_config";

pub(super) const CLUSTER: &[Rule] = &[
    Rule {
        code: "gke/fqdn-policy-dataplane",
        severity: Warning,
        stage: Plan,
        arguments: &["enable_fqdn_network_policy", "datapath_provider", "enable_autopilot"],
        reason: "Network policies by domain name need Dataplane V2.",
        cure: "Set `datapath_provider = \"ADVANCED_DATAPATH\"`, which takes a new cluster, or do without.",
        source: "https://cloud.google.com/kubernetes-engine/docs/how-to/fqdn-network-policies",
        check: |s| newly(s, |cluster| is_set(cluster, "enable_fqdn_network_policy") && lacks_dataplane_v2(cluster)),
    },
    Rule {
        code: "gke/dual-stack-dataplane",
        severity: Warning,
        stage: Plan,
        arguments: &["ip_allocation_policy.stack_type", "datapath_provider", "enable_autopilot"],
        reason: "A dual-stack cluster needs Dataplane V2.",
        cure: "Set `datapath_provider = \"ADVANCED_DATAPATH\"`, which takes a new cluster, or do without.",
        source: "https://github.com/cilium/cilium/issues/37143",
        check: |s| {
            newly(s, |cluster| {
                is(cluster, "ip_allocation_policy.stack_type", "IPV4_IPV6") && lacks_dataplane_v2(cluster)
            })
        },
    },
    Rule {
        code: "gke/dataplane-feature",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "in_transit_encryption_config",
            "monitoring_config.advanced_datapath_observability_config",
            "datapath_provider",
            "enable_autopilot",
        ],
        reason: "Encryption between nodes, flow metrics and the relay are parts of Dataplane V2.",
        cure: "Set `datapath_provider = \"ADVANCED_DATAPATH\"`, which takes a new cluster, or do without.",
        source: "gcloud's help for these settings",
        check: |s| {
            newly(s, |cluster| {
                let observes =
                    || any_at_fault(["enable_metrics", "enable_relay"], |name| is_set(cluster.at(OBSERVABILITY), name));
                let encrypts =
                    || is(cluster, "in_transit_encryption_config", "IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT");
                either(observes, encrypts) && lacks_dataplane_v2(cluster)
            })
        },
    },
    Rule {
        code: "gke/policy-addon-off",
        severity: Warning,
        stage: Plan,
        arguments: &["addons_config.network_policy_config.disabled", "network_policy.enabled"],
        reason: "The add-on for network policies cannot go while the nodes enforce them.",
        cure: "Switch `network_policy` off too, or keep the add-on.",
        source: MANUAL,
        check: |s| {
            let addon = "addons_config.network_policy_config.disabled";
            let enforces = |cluster| is_set(cluster, "network_policy.enabled");
            when(is_off(s.prior, addon) && is_set(s.planned, addon) && enforces(s.prior) && enforces(s.planned))
        },
    },
    Rule {
        code: "gke/dns-scope-provider",
        severity: Warning,
        stage: Plan,
        arguments: &["dns_config.cluster_dns_scope", "dns_config.cluster_dns", "enable_autopilot"],
        reason: "A DNS scope is a setting of Cloud DNS, and no provider of DNS is named.",
        cure: "Set `cluster_dns = \"CLOUD_DNS\"`, or remove `cluster_dns_scope`.",
        source: GCLOUD,
        check: |s| {
            newly(s, |cluster| {
                dns_scope(cluster).is_some()
                    && is(cluster, "dns_config.cluster_dns", "PROVIDER_UNSPECIFIED")
                    && !is_autopilot(cluster)
            })
        },
    },
    Rule {
        code: "gke/dns-scope-change",
        severity: Warning,
        stage: Plan,
        arguments: &["dns_config.cluster_dns_scope", "dns_config.cluster_dns"],
        reason: "The scope of Cloud DNS cannot change on a running cluster.",
        cure: "Keep the scope, or replace the cluster. `additive_vpc_scope_dns_domain` makes headless Services \
                 known to the VPC.",
        source: "https://github.com/terraform-google-modules/terraform-google-kubernetes-engine/issues/2307",
        check: |s| {
            let stays = [s.prior, s.planned].iter().all(|cluster| is(cluster, "dns_config.cluster_dns", "CLOUD_DNS"));
            when(stays && dns_scope(s.prior)? != dns_scope(s.planned)?)
        },
    },
    Rule {
        code: "gke/range-name-and-block",
        severity: Warning,
        stage: Plan,
        arguments: &[
            "ip_allocation_policy.cluster_secondary_range_name",
            "ip_allocation_policy.cluster_ipv4_cidr_block",
            "ip_allocation_policy.services_secondary_range_name",
            "ip_allocation_policy.services_ipv4_cidr_block",
        ],
        reason: "A range is either an existing one, given by its name, or a new one, given by its addresses.",
        cure: "Keep one of the two.",
        source: "hashicorp/google refuses it too",
        check: |s| {
            let given = |kind, form| is_set(s.config.at("ip_allocation_policy"), &format!("{kind}_{form}"));
            let twice = |kind| given(kind, "ipv4_cidr_block") && given(kind, "secondary_range_name");
            when(s.prior.is_null() && any_at_fault(["cluster", "services"], |kind| twice(*kind)))
        },
    },
];

fn lacks_dataplane_v2(cluster: &Value) -> bool {
    !is_autopilot(cluster) && !is(cluster, "datapath_provider", "ADVANCED_DATAPATH")
}

fn dns_scope(cluster: &Value) -> Option<&str> {
    cluster.at(DNS_SCOPE).text().filter(|scope| *scope != "DNS_SCOPE_UNSPECIFIED")
}

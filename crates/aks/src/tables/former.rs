//! Cluster arguments that azurerm has moved or dropped. A plain rename is declared in the new name's row instead.

use poolwright_model::Type::{Block, Bool, Int, Set, Text};
use poolwright_model::Update::{AsParent, InPlace, Replace, Rotate};
use poolwright_model::{Arg, Codec, Lit, Table, Unset, join};
use poolwright_pool::ROTATION;

use super::addons::POLICY;
use super::entra::ENTRA;
use super::pool::POOL_NAME;
use super::{CASELESS, RANGE_OR_ADDRESS, RESOURCE_ID, is_overridden_by};

#[rustfmt::skip]
pub(super) const FORMER: Table = &[
    Arg::new("api_server_authorized_ip_ranges", Set(&RANGE_OR_ADDRESS),
        "properties.apiServerAccessProfile.authorizedIPRanges", InPlace,
        "The only ranges that may reach the API server.")
        .deprecated("Use `api_server_access_profile.authorized_ip_ranges`.").cloud_filled()
        .yields(|context| is_overridden_by(context, "api_server_authorized_ip_ranges", "api_server_access_profile")),
    Arg::new("public_network_access_enabled", Bool, "properties.publicNetworkAccess", InPlace,
        "Sets the cluster's `publicNetworkAccess`.")
        .codec(Codec::Words("Enabled", "Disabled")).when_absent(Lit::Bool(true)).unset(Unset::Both(Lit::Bool(true)))
        .deprecated(
            "Use `private_cluster_enabled` or `api_server_access_profile` to limit who reaches the API server.",
        ),
    Arg::retired("enable_pod_security_policy", Bool, "Kubernetes 1.25 removed pod security policies."),
    Arg::new("role_based_access_control", Block(ROLE_BASED_ACCESS_CONTROL), "properties", InPlace,
        "Access control, as azurerm 2 spelt it.")
        .cloud_filled()
        .deprecated("Use `role_based_access_control_enabled` and `azure_active_directory_role_based_access_control`.")
        .yields(|context| {
            let twins = ["role_based_access_control_enabled", "azure_active_directory_role_based_access_control"];
            twins.iter().any(|twin| is_overridden_by(context, "role_based_access_control", twin))
        }),
    Arg::new("addon_profile", Block(ADDON_PROFILE), "properties.addonProfiles", InPlace,
        "Add-ons, as azurerm 2 spelt them.")
        .cloud_filled().deprecated("Use `azure_policy_enabled`, `http_application_routing_enabled` and `oms_agent`.")
        .yields(|context| {
            let twins = ["azure_policy_enabled", "http_application_routing_enabled", "oms_agent"];
            twins.iter().any(|twin| is_overridden_by(context, "addon_profile", twin))
        }),
    Arg::new("agent_pool_profile", Block(AGENT_POOL_PROFILE), "@defaultPool", InPlace,
        "The first pool, as azurerm 1 spelt it.")
        .cloud_filled().deprecated("Use `default_node_pool`.")
        .yields(|context| is_overridden_by(context, "agent_pool_profile", "default_node_pool")),
];

#[rustfmt::skip]
const AGENT_POOL_PROFILE: Table = join!(&[
    Arg::new("name", Text, "name", Rotate, "The pool's name.").required().must(POOL_NAME),
    Arg::new("count", Int, "count", InPlace, "How many nodes there are.").defaulted(Lit::Int(1)).range(1, 1000),
    Arg::new("vm_size", CASELESS, "vmSize", Rotate, "The nodes' machine size.").required(),
    Arg::new("os_type", Text, "osType", Rotate, "The nodes' operating system.")
        .defaulted(Lit::Text("Linux")).one_of(&["Linux"]),
    Arg::new("os_disk_size_gb", Int, "osDiskSizeGB", Rotate, "The size of each node's system disk.").kept(),
    Arg::new("max_pods", Int, "maxPods", Rotate, "The most pods on one node.").kept(),
    Arg::new("vnet_subnet_id", RESOURCE_ID, "vnetSubnetID", Rotate, "The subnet that the nodes join."),
], ROTATION);

#[rustfmt::skip]
const ADDON_PROFILE: Table = &[
    Arg::new("azure_policy", Block(AZURE_POLICY), "azurepolicy", AsParent, "Azure Policy."),
    Arg::new("http_application_routing", Block(&[ENABLED]), "httpApplicationRouting", AsParent,
        "The older ingress add-on."),
    Arg::new("oms_agent", Block(OMS_AGENT), "omsagent", AsParent, "Container Insights."),
    Arg::retired("kube_dashboard", Block(&[ENABLED]), "AKS no longer offers the Kubernetes dashboard."),
];

#[rustfmt::skip]
const OMS_AGENT: Table = &[
    ENABLED,
    Arg::new("log_analytics_workspace_id", RESOURCE_ID, "config.logAnalyticsWorkspaceResourceID", AsParent,
        "The workspace that receives the data."),
];

#[rustfmt::skip]
const AZURE_POLICY: Table = &[
    Arg::new("enabled", Bool, "", AsParent, "Whether it is installed.").required().codec(POLICY),
];

#[rustfmt::skip]
const ROLE_BASED_ACCESS_CONTROL: Table = &[
    Arg::new("enabled", Bool, "enableRBAC", Replace, "Turns Kubernetes RBAC on.")
        .required().unset(Unset::Sent(Lit::Bool(true))),
    Arg::new("azure_active_directory", Block(ENTRA), "aadProfile", AsParent, "Signs users in through Entra ID.")
        .switch("managed"),
];

const ENABLED: Arg = Arg::new("enabled", Bool, "enabled", AsParent, "Whether it is installed.").required();

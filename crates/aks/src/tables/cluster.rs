//! A cluster. Paths outside the API's own document lead to what [`crate::cluster`] grafts into it.

use poolwright_model::Type::{Block, Bool, Float, Int, Set, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Replace};
use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Codec, Form, Json, Lit, Requirement, Table, Timeouts, Type, Unset, Value, join};
use serde_json::json;

use super::addons::{ADDONS, PROFILES};
use super::entra::ENTRA;
use super::former::FORMER;
use super::group::GROUP_NAME;
use super::maintenance::WINDOWS;
use super::network::NETWORK;
use super::pool::{DEFAULT_POOL, was_auto_upgraded};
use super::{
    CASELESS, DURATION, ID, LOCATION, RANGE_OR_ADDRESS, RESOURCE_ID, TIMESTAMP, UNFINISHED, VERSION, is_overridden_by,
    pattern, range, set_if_absent, tags,
};

/// What azurerm 3 sent for an image cleaner with no interval. AKS needs one.
pub(crate) const CLEANER_HOURS: i64 = 48;

pub(crate) const CLUSTER: Table = join!(
    BASICS,
    UPGRADES,
    API_SERVER,
    IDENTITIES,
    SECURITY,
    NODES,
    ADDONS,
    PROFILES,
    WINDOWS,
    FORMER,
    &[Timeouts::ALL]
);

#[rustfmt::skip]
const BASICS: Table = &[
    ID,
    Arg::new("name", CASELESS, "name", Replace, "The cluster's name.")
        .required()
        .must(
            pattern(
                "[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?",
                "1 to 63 letters, digits, - and _, starting and ending with a letter or digit",
                "cluster-name",
            ).timeless(),
        ),
    Arg::new("resource_group_name", CASELESS, "@resourceGroup", Replace, "The resource group that holds the cluster.")
        .required().must(GROUP_NAME),
    Arg::new("location", LOCATION, "location", Replace, "The region.").required(),
    Arg::new("edge_zone", LOCATION, "extendedLocation.name", Replace, "An edge zone of that region to run in."),
    Arg::new("node_resource_group", CASELESS, "properties.nodeResourceGroup", Replace,
        "The group that AKS creates for the machines and their network.")
        .kept(),
    Arg::output("node_resource_group_id", Text, "@nodeResourceGroupId", "That group's resource id."),
    Arg::new("sku_tier", TIER, "sku.tier", InPlace,
        "The control plane's pricing tier. `Paid` is the former name of `Standard`.")
        .codec(Codec::Custom { read: Json::clone, write: |name, held| *held = name.as_str().map(tier).into() })
        .defaulted(Lit::Text("Free")).one_of(&["Free", "Standard", "Premium"]),
    Arg::new("support_plan", Text, "properties.supportPlan", InPlace, "How long each Kubernetes version is supported.")
        .defaulted(Lit::Text("KubernetesOfficial")).one_of(&["KubernetesOfficial", "AKSLongTermSupport"]),
    Arg::new("cost_analysis_enabled", Bool, "properties.metricsProfile.costAnalysis.enabled", InPlace,
        "Breaks costs down by namespace in Cost Management."),
    Arg::new("network_profile", Block(NETWORK), "properties.networkProfile", InPlace, "The cluster's network.").kept(),
    tags("Azure tags on the cluster."),
    UNFINISHED,
];

#[rustfmt::skip]
const UPGRADES: Table = &[
    Arg::new("kubernetes_version", VERSION, "properties.kubernetesVersion", InPlace,
        "The control plane's version, with or without its patch number. Pools keep theirs.")
        .kept().yields(|context| was_auto_upgraded(context, "kubernetes_version")),
    Arg::output("current_kubernetes_version", Text, "properties.currentKubernetesVersion",
        "The version that runs, in full.")
        .follows(&["kubernetes_version"]),
    Arg::new("automatic_upgrade_channel", Text, "properties.autoUpgradeProfile.upgradeChannel", InPlace,
        "Which Kubernetes releases AKS moves to by itself.")
        .codec(Codec::Renamed(&[("", "none")])).unset(Unset::Sent(Lit::Text("none")))
        .formerly(&["automatic_channel_upgrade"]).one_of(&["node-image", "patch", "rapid", "stable"]),
    Arg::new("node_os_upgrade_channel", Text, "properties.autoUpgradeProfile.nodeOSUpgradeChannel", InPlace,
        "How the nodes' operating system is kept up to date. AKS chooses `NodeImage`.")
        .unset(Unset::Both(Lit::Text("NodeImage"))).formerly(&["node_os_channel_upgrade"])
        .one_of(&["NodeImage", "None", "SecurityPatch", "Unmanaged"]),
    Arg::new("upgrade_override", Block(UPGRADE_OVERRIDE), "properties.upgradeSettings.overrideSettings", InPlace,
        "Sets aside the checks that AKS makes before an upgrade.")
        // `az aks upgrade --enable-force-upgrade` sets it, and AKS never drops it again.
        .cloud_filled(),
];

#[rustfmt::skip]
const UPGRADE_OVERRIDE: Table = &[
    Arg::new("force_upgrade_enabled", Bool, "forceUpgrade", AsParent,
        "Upgrades even if deprecated APIs are in use or a drain is blocked.")
        .required(),
    Arg::new("effective_until", Type::Form(&TIMESTAMP), "until", AsParent, "When the override ends.")
        .kept().derived_from(&["force_upgrade_enabled"]),
];

/// The arguments that decide which credentials AKS returns. Adding or removing a block counts as changing its
/// `tenant_id`.
const SIGN_IN: &[&str] = &[
    "azure_active_directory_role_based_access_control.tenant_id",
    "local_account_disabled",
    "role_based_access_control.azure_active_directory.tenant_id",
];

#[rustfmt::skip]
const API_SERVER: Table = &[
    Arg::new("dns_prefix", Text, "properties.dnsPrefix", Replace, "The start of the API server's host name.")
        .shown()
        .must(pattern(
            "[a-zA-Z0-9]([-a-zA-Z0-9]{0,52}[a-zA-Z0-9])?",
            "1 to 54 letters, digits and -, starting and ending with a letter or digit",
            "dns-prefix-format",
        )),
    Arg::new("dns_prefix_private_cluster", Text, "properties.fqdnSubdomain", Replace,
        "The same, for a private cluster in a DNS zone of yours."),
    Arg::new("private_cluster_enabled", Bool, "properties.apiServerAccessProfile.enablePrivateCluster", Replace,
        "Gives the API server only a private address.")
        .defaulted(Lit::Bool(false)),
    Arg::new("private_cluster_public_fqdn_enabled", Bool,
        "properties.apiServerAccessProfile.enablePrivateClusterPublicFQDN", InPlace,
        "Also names that address in public DNS.")
        .defaulted(Lit::Bool(false)),
    Arg::new("private_dns_zone_id", CASELESS, "properties.apiServerAccessProfile.privateDNSZone", Replace,
        "The id of a private cluster's DNS zone, `System` for one that AKS makes, or `None`.")
        .kept().codec(Codec::Renamed(&[("System", "system"), ("None", "none")])),
    Arg::new("run_command_enabled", Bool, "properties.apiServerAccessProfile.disableRunCommand", InPlace,
        "Allows `az aks command invoke`.")
        .codec(Codec::Negated).defaulted(Lit::Bool(true)).when_absent(Lit::Bool(true)),
    Arg::new("api_server_access_profile", Block(API_SERVER_ACCESS_PROFILE), "properties.apiServerAccessProfile",
        InPlace,
        "How the API server is reached.")
        .yields(|context| is_overridden_by(context, "api_server_access_profile", "api_server_authorized_ip_ranges")),
    Arg::output("fqdn", Text, "properties.fqdn", "The API server's public host name.")
        .follows(&["private_cluster_public_fqdn_enabled"]),
    Arg::output("private_fqdn", Text, "properties.privateFQDN", "Its private host name."),
    Arg::output("portal_fqdn", Text, "properties.azurePortalFQDN", "The host name that the Azure portal uses."),
    Arg::output("kube_config", Block(CREDENTIALS), "@credentials.clusterUser",
        "A user's credentials. With Entra ID, only the address and the CA.")
        .sensitive().follows(SIGN_IN),
    Arg::output("kube_config_raw", Text, "@credentials.clusterUser.raw", "The same as a kubeconfig file.")
        .sensitive().follows(SIGN_IN),
    Arg::output("kube_admin_config", Block(CREDENTIALS), "@credentials.clusterAdmin",
        "The local administrator's credentials, if the cluster has both Entra ID and local accounts.")
        .sensitive().follows(SIGN_IN),
    Arg::output("kube_admin_config_raw", Text, "@credentials.clusterAdmin.raw", "The same as a kubeconfig file.")
        .sensitive().follows(SIGN_IN),
];

#[rustfmt::skip]
const API_SERVER_ACCESS_PROFILE: Table = &[
    Arg::new("authorized_ip_ranges", Set(&RANGE_OR_ADDRESS), "authorizedIPRanges", AsParent,
        "The only ranges that may reach the API server.")
        .yields(|context| {
            let path = "api_server_access_profile.authorized_ip_ranges";
            is_overridden_by(context, path, "api_server_authorized_ip_ranges")
        }),
    Arg::new("virtual_network_integration_enabled", Bool, "enableVnetIntegration", AsParent,
        "Puts the API server in a subnet of the cluster's network.")
        .formerly(&["vnet_integration_enabled"]),
    Arg::new("subnet_id", RESOURCE_ID, "subnetId", AsParent, "That subnet.")
        .except(Replace, "it is removed", is_removed),
];

#[rustfmt::skip]
const CREDENTIALS: Table = &[
    Arg::output("host", Text, "host", "The API server's URL.").sensitive(),
    Arg::output("cluster_ca_certificate", Text, "certificateAuthority", "The CA that vouches for it, in base64.")
        .sensitive(),
    Arg::output("username", Text, "username", "The user's name.").sensitive(),
    Arg::output("password", Text, "token", "The user's bearer token.").sensitive(),
    Arg::output("client_certificate", Text, "certificate", "The user's certificate, in base64.").sensitive(),
    Arg::output("client_key", Text, "key", "Its key, in base64.").sensitive(),
];

#[rustfmt::skip]
const IDENTITIES: Table = &[
    Arg::new("identity", Block(IDENTITY_ROWS), "identity", InPlace,
        "The managed identity with which the control plane calls Azure.")
        .codec(IDENTITY),
    Arg::new("service_principal", Block(SERVICE_PRINCIPAL_ROWS), "properties.servicePrincipalProfile", RecreatesNodes,
        "An application to call Azure as, instead of `identity`.")
        .codec(SERVICE_PRINCIPAL)
        .except(Replace, "it takes the place of a managed identity", |before, _| before.is_empty()),
    Arg::new("kubelet_identity", Block(KUBELET_IDENTITY), "properties.identityProfile.kubeletidentity", Replace,
        "The identity with which nodes pull images. Yours needs a `UserAssigned` `identity` too.")
        .kept().follows(&["service_principal"]),
    Arg::new("role_based_access_control_enabled", Bool, "properties.enableRBAC", Replace,
        "Turns Kubernetes RBAC on. On unless set to false.")
        .when_absent(Lit::Bool(true)).unset(Unset::Both(Lit::Bool(true)))
        .yields(|context| is_overridden_by(context, "role_based_access_control_enabled", "role_based_access_control")),
    Arg::new("azure_active_directory_role_based_access_control", Block(ENTRA), "properties.aadProfile", InPlace,
        "Signs users in through Entra ID. AKS cannot turn this off again.")
        .switch("managed")
        .yields(|context| {
            is_overridden_by(context, "azure_active_directory_role_based_access_control", "role_based_access_control")
        }),
    Arg::new("local_account_disabled", Bool, "properties.disableLocalAccounts", InPlace,
        "Withdraws the credentials that bypass Entra ID."),
    Arg::new("oidc_issuer_enabled", Bool, "properties.oidcIssuerProfile.enabled", InPlace,
        "Publishes the keys that sign service account tokens. AKS cannot turn this off again.")
        .kept(),
    Arg::output("oidc_issuer_url", Text, "properties.oidcIssuerProfile.issuerURL", "Where those keys are published.")
        .follows(&["oidc_issuer_enabled"]),
    Arg::new("workload_identity_enabled", Bool, "properties.securityProfile.workloadIdentity.enabled", InPlace,
        "Lets pods sign in to Entra ID with their service account."),
];

#[rustfmt::skip]
const KUBELET_IDENTITY: Table = &[
    Arg::new("user_assigned_identity_id", RESOURCE_ID, "resourceId", AsParent, "The identity's resource id.").kept(),
    Arg::new("client_id", CASELESS, "clientId", AsParent, "Its client id.").kept(),
    Arg::new("object_id", CASELESS, "objectId", AsParent, "Its principal, for role assignments.").kept(),
];

#[rustfmt::skip]
const SERVICE_PRINCIPAL_ROWS: Table = &[
    Arg::new("client_id", CASELESS, "clientId", AsParent, "The application's id.").required(),
    Arg::new("client_secret", Text, "secret", AsParent, "Its secret.").required().write_only().sensitive(),
];

#[rustfmt::skip]
const IDENTITY_ROWS: Table = &[
    Arg::new("type", Text, "type", AsParent, "Whether AKS makes the identity or you supply it.")
        .required().one_of(&["SystemAssigned", "UserAssigned"]),
    Arg::new("identity_ids", Set(&RESOURCE_ID), "userAssignedIdentities", AsParent, "The identity that you supply.")
        .codec(KEYS),
    Arg::output("principal_id", Text, "principalId", "A system-assigned identity's principal, for role assignments.")
        .follows(&["type"]),
    Arg::output("tenant_id", Text, "tenantId", "Its tenant.").follows(&["type"]),
];

#[rustfmt::skip]
const SECURITY: Table = &[
    Arg::new("image_cleaner_enabled", Bool, "properties.securityProfile.imageCleaner.enabled", InPlace,
        "Removes unused, vulnerable images from the nodes."),
    Arg::new("image_cleaner_interval_hours", Int, "properties.securityProfile.imageCleaner.intervalHours", InPlace,
        "How often it does so. 48 if the cleaner is turned on without one.")
        .unset(Unset::Both(Lit::Int(CLEANER_HOURS))).must(range(24, 2160, "cleaner-interval"))
        .when_absent(Lit::Int(CLEANER_HOURS))
        .yields(|at| !at.prior("image_cleaner_enabled").is_true() && !at.config("image_cleaner_enabled").is_true()),
    Arg::new("microsoft_defender", Block(MICROSOFT_DEFENDER), "properties.securityProfile.defender", InPlace,
        "Runs the Defender for Containers sensor.")
        .switch("securityMonitoring.enabled"),
    Arg::new("key_management_service", Block(KEY_MANAGEMENT_SERVICE), "properties.securityProfile.azureKeyVaultKms",
        InPlace,
        "Encrypts Secrets in etcd with a key of yours.")
        .switch("enabled"),
    Arg::new("disk_encryption_set_id", RESOURCE_ID, "properties.diskEncryptionSetID", Replace,
        "Encrypts the nodes' disks with a key of yours."),
    Arg::new("custom_ca_trust_certificates_base64", Type::TEXTS, "properties.securityProfile.customCATrustCertificates",
        InPlace,
        "Up to 10 more CAs for the nodes to trust, each in base64."),
];

#[rustfmt::skip]
const KEY_MANAGEMENT_SERVICE: Table = &[
    Arg::new("key_vault_key_id", Text, "keyId", AsParent, "The key's URL, with its version.").required(),
    Arg::new("key_vault_network_access", Text, "keyVaultNetworkAccess", AsParent,
        "With `Private` the vault is reached over a private link, and must be in the cluster's subscription.")
        .defaulted(Lit::Text("Public")).one_of(&["Private", "Public"]),
];

#[rustfmt::skip]
const MICROSOFT_DEFENDER: Table = &[
    Arg::new("log_analytics_workspace_id", RESOURCE_ID, "logAnalyticsWorkspaceResourceId", AsParent,
        "The workspace that receives its findings.")
        .required(),
];

#[rustfmt::skip]
const NODES: Table = &[
    Arg::new("default_node_pool", Block(DEFAULT_POOL), "@defaultPool", InPlace,
        "The system pool that the cluster is created with. Required.")
        .yields(|context| is_overridden_by(context, "default_node_pool", "agent_pool_profile")),
    Arg::new("auto_scaler_profile", Block(AUTOSCALER), "properties.autoScalerProfile", InPlace,
        "Tunes the cluster autoscaler, for all pools.")
        .kept().codec(AUTOSCALER_DEFAULTS),
    Arg::new("node_provisioning_profile", Block(NODE_PROVISIONING_PROFILE), "properties.nodeProvisioningProfile",
        InPlace,
        "Node auto-provisioning.")
        .kept(),
    Arg::new("bootstrap_profile", Block(BOOTSTRAP_PROFILE), "properties.bootstrapProfile", InPlace,
        "Where new nodes download their software.")
        .kept(),
    Arg::new("http_proxy_config", Block(HTTP_PROXY_CONFIG), "properties.httpProxyConfig", RecreatesNodes,
        "A proxy for the nodes' and pods' outbound traffic."),
    Arg::new("linux_profile", Block(LINUX_PROFILE), "properties.linuxProfile", Replace,
        "The administrator's account on Linux nodes.")
        .kept(),
    Arg::new("windows_profile", Block(WINDOWS_PROFILE), "properties.windowsProfile", InPlace,
        "The administrator's account on Windows nodes.")
        .kept(),
];

#[rustfmt::skip]
const WINDOWS_PROFILE: Table = &[
    Arg::new("admin_username", Text, "adminUsername", Replace, "The account's name.").required(),
    Arg::new("admin_password", Text, "adminPassword", AsParent, "Its password.").write_only().sensitive(),
    Arg::new("license", Text, "licenseType", AsParent, "Set it to use Windows Server licences that you own.")
        .codec(Codec::Renamed(&[("", "None")])).unset(Unset::Sent(Lit::Text("None"))).one_of(&["Windows_Server"]),
    Arg::new("gmsa", Block(GMSA), "gmsaProfile", AsParent, "Lets Windows pods use group managed service accounts.")
        .switch("enabled").except(Replace, "it is removed", is_removed),
];

#[rustfmt::skip]
const GMSA: Table = &[
    Arg::new("dns_server", Text, "dnsServer", AsParent, "The domain's DNS server. Empty to use the network's.")
        .required().except(Replace, "it is emptied", is_removed),
    Arg::new("root_domain", Text, "rootDomainName", AsParent, "The domain's name. Empty to use the network's.")
        .required().except(Replace, "it is emptied", is_removed),
];

#[rustfmt::skip]
const LINUX_PROFILE: Table = &[
    Arg::new("admin_username", Text, "adminUsername", AsParent, "The account's name.")
        .required()
        .must(pattern("[A-Za-z][-A-Za-z0-9_]*", "a letter, then letters, digits, - and _", "linux-admin-name")),
    Arg::new("ssh_key", Block(SSH_KEY_ROWS), "ssh", AsParent, "The key that opens the account.").required(),
];

#[rustfmt::skip]
const SSH_KEY_ROWS: Table = &[
    Arg::new("key_data", SSH_KEY, "publicKeys", AsParent, "The public key, as in `authorized_keys`.")
        .required().codec(ONE_KEY),
];

#[rustfmt::skip]
const HTTP_PROXY_CONFIG: Table = &[
    Arg::new("http_proxy", Text, "httpProxy", AsParent, "The proxy for HTTP.").unset(Unset::Sent(Lit::Text(""))),
    Arg::new("https_proxy", Text, "httpsProxy", AsParent, "The proxy for HTTPS.").unset(Unset::Sent(Lit::Text(""))),
    Arg::new("no_proxy", Type::TEXT_SET, "noProxy", AsParent,
        "Hosts and ranges that are reached directly. Those that AKS adds stay.")
        .shared().injected(is_own_endpoint).cloud_filled().yields(lacks_only_added_ranges),
    // `cloud_filled`, as a configuration generated from an import omits sensitive values, and must not remove the CA.
    Arg::new("trusted_ca", Text, "trustedCa", AsParent, "The proxy's CA, in base64.")
        .sensitive().cloud_filled().unset(Unset::Sent(Lit::Text(""))),
];

#[rustfmt::skip]
const BOOTSTRAP_PROFILE: Table = &[
    Arg::new("artifact_source", Text, "artifactSource", AsParent,
        "With `Cache`, through a registry and not from the internet.")
        .defaulted(Lit::Text("Direct")).one_of(&["Cache", "Direct"]),
    Arg::new("container_registry_id", RESOURCE_ID, "containerRegistryId", AsParent, "That registry.")
        .unset(Unset::Sent(Lit::Text(""))),
];

#[rustfmt::skip]
const NODE_PROVISIONING_PROFILE: Table = &[
    Arg::new("mode", Text, "mode", AsParent, "With `Auto`, AKS creates nodes to fit pending pods.")
        .defaulted(Lit::Text("Manual")).one_of(&["Auto", "Manual"]),
    Arg::new("default_node_pools", Text, "defaultNodePools", AsParent,
        "Whether AKS supplies Karpenter NodePools for that.")
        .defaulted(Lit::Text("Auto")).one_of(&["Auto", "None"]),
];

const MINUTES: Requirement = pattern("[0-9]+m", "whole minutes, such as 10m", "autoscaler-units").advisory();

#[rustfmt::skip]
const AUTOSCALER: Table = &[
    Arg::new("expander", Text, "expander", AsParent, "How the pool to grow is chosen.")
        .defaulted(Lit::Text("random")).one_of(&["least-waste", "most-pods", "priority", "random"]),
    Arg::new("balance_similar_node_groups", Bool, "balance-similar-node-groups", AsParent,
        "Keeps pools of one shape at the same size.")
        .defaulted(Lit::Bool(false)).codec(Codec::Quoted),
    Arg::new("scan_interval", DURATION, "scan-interval", AsParent, "How often the cluster is looked at.").kept(),
    Arg::new("new_pod_scale_up_delay", DURATION, "new-pod-scale-up-delay", AsParent,
        "How old a pending pod must be to cause growth.")
        .kept(),
    Arg::new("max_node_provisioning_time", DURATION, "max-node-provision-time", AsParent,
        "How long a new node is waited for.")
        .defaulted(Lit::Text("15m")).must(MINUTES),
    Arg::new("max_unready_nodes", Int, "ok-total-unready-count", AsParent,
        "How many unready nodes never stop the autoscaler.")
        .defaulted(Lit::Int(3)).codec(Codec::Quoted).range(0, i64::MAX),
    Arg::new("max_unready_percentage", Float, "max-total-unready-percentage", AsParent,
        "The share of unready nodes past which it stops.")
        .defaulted(Lit::Int(45)).codec(Codec::Quoted).range(0, 100),
    Arg::new("scale_down_delay_after_add", DURATION, "scale-down-delay-after-add", AsParent,
        "The pause in shrinking after a node is added.")
        .kept().must(MINUTES),
    Arg::new("scale_down_delay_after_delete", DURATION, "scale-down-delay-after-delete", AsParent,
        "The pause after a node is removed.")
        .kept().derived_from(&["scan_interval"]),
    Arg::new("scale_down_delay_after_failure", DURATION, "scale-down-delay-after-failure", AsParent,
        "The pause after a removal fails.")
        .kept().must(MINUTES),
    Arg::new("scale_down_unneeded", DURATION, "scale-down-unneeded-time", AsParent,
        "How long a node must be unneeded before it goes.")
        .kept().must(MINUTES),
    Arg::new("scale_down_unready", DURATION, "scale-down-unready-time", AsParent,
        "The same for a node that is not ready.")
        .kept().must(MINUTES),
    Arg::new("scale_down_utilization_threshold", Text, "scale-down-utilization-threshold", AsParent,
        "The share of its capacity, such as `0.5`, below which a node may go.")
        .kept(),
    Arg::new("empty_bulk_delete_max", Text, "max-empty-bulk-delete", AsParent, "How many empty nodes may go at once.")
        .kept(),
    Arg::new("max_graceful_termination_sec", Text, "max-graceful-termination-sec", AsParent,
        "How long pods get to stop on a node that goes.")
        .kept(),
    Arg::new("skip_nodes_with_local_storage", Bool, "skip-nodes-with-local-storage", AsParent,
        "Spares nodes whose pods use `emptyDir` or `hostPath`.")
        .codec(Codec::Quoted).unset(Unset::Upstream(Lit::Bool(true))),
    Arg::new("skip_nodes_with_system_pods", Bool, "skip-nodes-with-system-pods", AsParent,
        "Spares nodes that run `kube-system` pods.")
        .defaulted(Lit::Bool(true)).when_absent(Lit::Bool(true)).codec(Codec::Quoted),
    Arg::new("daemonset_eviction_for_empty_nodes_enabled", Bool, "daemonset-eviction-for-empty-nodes", AsParent,
        "Stops DaemonSet pods gracefully on an empty node that goes.")
        .defaulted(Lit::Bool(false)),
    Arg::new("daemonset_eviction_for_occupied_nodes_enabled", Bool, "daemonset-eviction-for-occupied-nodes", AsParent,
        "The same on a node with other pods.")
        .defaulted(Lit::Bool(true)).when_absent(Lit::Bool(true)),
    Arg::new("ignore_daemonsets_utilization_enabled", Bool, "ignore-daemonsets-utilization", AsParent,
        "Leaves DaemonSet pods out of a node's use.")
        .defaulted(Lit::Bool(false)),
];

const TIER: Type = Type::Form(&Form { same: |wanted, held| tier(wanted) == tier(held), ..Form::any("a tier", &[]) });

fn tier(name: &str) -> &str {
    if name == "Paid" { "Standard" } else { name }
}

/// `file()` keeps a key's last line break, and AKS may not.
const SSH_KEY: Type = Type::Form(&Form {
    same: |wanted, held| wanted.trim() == held.trim(),
    ..Form::any("an SSH public key", &["ssh-rsa AAAAB3", "ssh-ed25519 AAAAC3"])
});

const IDENTITY: Codec = Codec::Custom {
    read: |held| if held["type"] == "None" { Json::Null } else { held.clone() },
    write: |block, held| *held = block,
};

/// A cluster with a managed identity has the placeholder `msi` as its client id.
const SERVICE_PRINCIPAL: Codec = Codec::Custom {
    read: |held| if held["clientId"] == "msi" { Json::Null } else { held.clone() },
    write: |block, held| *held = if block.is_null() { json!({"clientId": "msi"}) } else { block },
};

/// Upstream reads `skip-nodes-with-local-storage` as true if the API lacks it, but takes an omitted argument for false.
/// So the field is always sent.
const AUTOSCALER_DEFAULTS: Codec = Codec::Custom {
    read: Json::clone,
    write: |block, held| {
        *held = block;
        set_if_absent(held, "skip-nodes-with-local-storage", "false");
    },
};

const ONE_KEY: Codec =
    Codec::Custom { read: |keys| keys[0]["keyData"].clone(), write: |key, keys| *keys = json!([{"keyData": key}]) };

/// A set that the API holds as the keys of an object.
const KEYS: Codec = Codec::Custom {
    read: |held| held.as_object().map(|entries| entries.keys().cloned().collect::<Json>()).into(),
    write: |ids, held| {
        let ids = ids.as_array().filter(|ids| !ids.is_empty());
        *held = ids.map(|ids| ids.iter().filter_map(Json::as_str).map(|id| (id, json!({}))).collect::<Json>()).into();
    },
};

fn is_removed(before: &Value, after: &Value) -> bool {
    !before.is_empty() && after.is_empty()
}

/// What AKS adds to `no_proxy` whatever the cluster's network is.
fn is_own_endpoint(_: &Value, host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "168.63.129.16" | "169.254.169.254" | "konnectivity")
        || host.ends_with(".azmk8s.io")
}

/// AKS also adds the cluster's own ranges to `no_proxy`, and upstream's state holds them as if they were the user's.
fn lacks_only_added_ranges(at: &RowContext<'_>) -> bool {
    let (held, wanted) = (at.prior("no_proxy"), at.config("no_proxy"));
    let is_added = |entry: &str| (Form::CIDR.check)(entry).is_ok() || is_own_endpoint(held, entry);
    at.is_inherited
        && wanted.strings().all(|entry| held.strings().any(|own| own == entry) || is_own_endpoint(held, entry))
        && held.strings().all(|entry| wanted.strings().any(|own| own == entry) || is_added(entry))
}

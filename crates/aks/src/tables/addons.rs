//! What AKS can install in a cluster.

use poolwright_model::Type::{Block, Bool, List, Text};
use poolwright_model::Update::{AsParent, InPlace};
use poolwright_model::{Arg, Codec, Json, Lit, Table, Type, Unset, document};
use serde_json::json;

use super::{CIDR, DURATION, RESOURCE_ID, is_overridden_by};

#[rustfmt::skip]
const fn identity(name: &'static str) -> Arg {
    const IDENTITY: Table = &[
        Arg::output("client_id", Text, "clientId", "The identity's client id."),
        Arg::output("object_id", Text, "objectId", "The identity's principal, for role assignments."),
        Arg::output("user_assigned_identity_id", Text, "resourceId", "The identity's resource id."),
    ];
    Arg::output(name, Block(IDENTITY), "identity", "The managed identity that AKS made for the add-on.")
        .follows(&["identity"])
}

/// The add-ons under `addonProfiles`, where the API keeps every setting as text.
#[rustfmt::skip]
pub(crate) const ADDONS: Table = &[
    Arg::new("azure_policy_enabled", Bool, "properties.addonProfiles.azurepolicy", InPlace,
        "Enforces Azure Policy inside the cluster.")
        .shown().codec(POLICY).yields(|context| is_overridden_by(context, "azure_policy_enabled", "addon_profile")),
    Arg::new("open_service_mesh_enabled", Bool, "properties.addonProfiles.openServiceMesh.enabled", InPlace,
        "Installs Open Service Mesh.")
        .shown(),
    Arg::new("http_application_routing_enabled", Bool, "properties.addonProfiles.httpApplicationRouting.enabled",
        InPlace,
        "Installs the older ingress add-on. `web_app_routing` succeeds it.")
        .yields(|context| is_overridden_by(context, "http_application_routing_enabled", "addon_profile")),
    Arg::output("http_application_routing_zone_name", Text,
        "properties.addonProfiles.httpApplicationRouting.config.HTTPApplicationRoutingZoneName",
        "The DNS zone of that add-on.")
        .follows(&["http_application_routing_enabled"]),
    Arg::new("aci_connector_linux", Block(ACI_CONNECTOR_LINUX), "properties.addonProfiles.aciConnectorLinux", InPlace,
        "Adds virtual nodes, which run pods on Azure Container Instances.")
        .switch("enabled"),
    Arg::new("confidential_computing", Block(CONFIDENTIAL_COMPUTING), "properties.addonProfiles.ACCSGXDevicePlugin",
        InPlace,
        "Installs the device plugin for Intel SGX.")
        .switch("enabled"),
    Arg::new("oms_agent", Block(OMS_AGENT), "properties.addonProfiles.omsagent", InPlace,
        "Sends logs and metrics to Container Insights.")
        .switch("enabled").yields(|context| is_overridden_by(context, "oms_agent", "addon_profile")),
    Arg::new("ingress_application_gateway", Block(INGRESS_APPLICATION_GATEWAY),
        "properties.addonProfiles.ingressApplicationGateway", InPlace,
        "Serves Ingress objects through an Application Gateway.")
        .switch("enabled"),
    Arg::new("key_vault_secrets_provider", Block(KEY_VAULT_SECRETS_PROVIDER),
        "properties.addonProfiles.azureKeyvaultSecretsProvider", InPlace,
        "Lets pods mount Key Vault secrets.")
        .switch("enabled"),
];

#[rustfmt::skip]
const KEY_VAULT_SECRETS_PROVIDER: Table = &[
    Arg::new("secret_rotation_enabled", Bool, "config.enableSecretRotation", AsParent,
        "Keeps mounted secrets up to date.")
        .defaulted(Lit::Bool(false)).codec(Codec::Quoted),
    Arg::new("secret_rotation_interval", DURATION, "config.rotationPollInterval", AsParent,
        "How often the vault is asked for changes.")
        .defaulted(Lit::Text("2m")),
    identity("secret_identity"),
];

#[rustfmt::skip]
const INGRESS_APPLICATION_GATEWAY: Table = &[
    Arg::new("gateway_id", RESOURCE_ID, "config.applicationGatewayId", AsParent, "A gateway of yours to use."),
    Arg::new("gateway_name", Text, "config.applicationGatewayName", AsParent,
        "The name of the gateway that AKS creates."),
    Arg::new("subnet_cidr", CIDR, "config.subnetCIDR", AsParent, "The range of a new subnet for that gateway."),
    Arg::new("subnet_id", RESOURCE_ID, "config.subnetId", AsParent, "A subnet of yours for that gateway."),
    Arg::output("effective_gateway_id", Text, "config.effectiveApplicationGatewayId", "The gateway in use.")
        .derived_from(&["gateway_id", "gateway_name"]),
    identity("ingress_application_gateway_identity"),
];

#[rustfmt::skip]
const OMS_AGENT: Table = &[
    Arg::new("log_analytics_workspace_id", RESOURCE_ID, "config.logAnalyticsWorkspaceResourceID", AsParent,
        "The workspace that receives the data.")
        .required(),
    Arg::new("msi_auth_for_monitoring_enabled", Bool, "config.useAADAuth", AsParent,
        "The agent signs in with the cluster's managed identity.")
        .codec(Codec::Quoted),
    identity("oms_agent_identity").follows(&["identity", "msi_auth_for_monitoring_enabled"]),
];

#[rustfmt::skip]
const CONFIDENTIAL_COMPUTING: Table = &[
    Arg::new("sgx_quote_helper_enabled", Bool, "config.ACCSGXQuoteHelperEnabled", AsParent,
        "Runs the helper that attests enclaves.")
        .required().codec(Codec::Quoted),
];

#[rustfmt::skip]
const ACI_CONNECTOR_LINUX: Table = &[
    Arg::new("subnet_name", Text, "config.SubnetName", AsParent, "The subnet that the instances join.").required(),
    identity("connector_identity"),
];

/// The add-ons that have a profile of their own in the API.
#[rustfmt::skip]
pub(crate) const PROFILES: Table = &[
    Arg::new("ai_toolchain_operator_enabled", Bool, "properties.aiToolchainOperatorProfile.enabled", InPlace,
        "Installs the operator that deploys AI models."),
    Arg::new("monitor_metrics", Block(MONITOR_METRICS), "properties.azureMonitorProfile.metrics", InPlace,
        "Sends Prometheus metrics to Azure Monitor.")
        .switch("enabled"),
    Arg::new("workload_autoscaler_profile", Block(WORKLOAD_AUTOSCALER_PROFILE), "properties.workloadAutoScalerProfile",
        InPlace,
        "Autoscalers for pods."),
    Arg::new("storage_profile", Block(STORAGE_PROFILE), "properties.storageProfile", InPlace, "The CSI drivers."),
    Arg::new("web_app_routing", Block(WEB_APP_ROUTING), "properties.ingressProfile.webAppRouting", InPlace,
        "Installs a managed NGINX ingress.")
        .switch("enabled"),
    Arg::new("service_mesh_profile", Block(SERVICE_MESH), "properties.serviceMeshProfile", InPlace,
        "Installs a managed Istio.")
        .codec(MESH),
];

#[rustfmt::skip]
const WEB_APP_ROUTING: Table = &[
    Arg::new("dns_zone_ids", List(&RESOURCE_ID), "dnsZoneResourceIds", AsParent,
        "DNS zones in which records are made for Ingress objects.")
        .unordered()
        .yields(|context| is_overridden_by(context, "web_app_routing.dns_zone_ids", "web_app_routing.dns_zone_id")),
    Arg::new("dns_zone_id", RESOURCE_ID, "dnsZoneResourceIds", AsParent, "One such zone.")
        .codec(ONE_ZONE).deprecated("Use `dns_zone_ids`.")
        .yields(|context| is_overridden_by(context, "web_app_routing.dns_zone_id", "web_app_routing.dns_zone_ids")),
    Arg::new("default_nginx_controller", Text, "nginx.defaultIngressControllerType", AsParent,
        "Where the default NGINX controller can be reached from.")
        .defaulted(Lit::Text("AnnotationControlled")).one_of(&["AnnotationControlled", "External", "Internal", "None"]),
    identity("web_app_routing_identity"),
];

#[rustfmt::skip]
const STORAGE_PROFILE: Table = &[
    Arg::new("blob_driver_enabled", Bool, "blobCSIDriver.enabled", AsParent, "Installs the driver for Blob storage.")
        .defaulted(Lit::Bool(false)),
    Arg::new("disk_driver_enabled", Bool, "diskCSIDriver.enabled", AsParent, "Installs the driver for managed disks.")
        .defaulted(Lit::Bool(true)),
    Arg::new("file_driver_enabled", Bool, "fileCSIDriver.enabled", AsParent, "Installs the driver for Azure Files.")
        .defaulted(Lit::Bool(true)),
    Arg::new("snapshot_controller_enabled", Bool, "snapshotController.enabled", AsParent,
        "Installs the controller for volume snapshots.")
        .defaulted(Lit::Bool(true)),
    Arg::retired("disk_driver_version", Text, "AKS has only one version of the disk driver now.").cloud_filled(),
];

#[rustfmt::skip]
const WORKLOAD_AUTOSCALER_PROFILE: Table = &[
    Arg::new("keda_enabled", Bool, "keda.enabled", AsParent, "Installs KEDA, which scales workloads on events."),
    Arg::new("vertical_pod_autoscaler_enabled", Bool, "verticalPodAutoscaler.enabled", AsParent,
        "Installs the vertical pod autoscaler."),
];

#[rustfmt::skip]
const MONITOR_METRICS: Table = &[
    Arg::new("annotations_allowed", Text, "kubeStateMetrics.metricAnnotationsAllowList", AsParent,
        "Annotation keys to expose, separated by commas.")
        .unset(Unset::Sent(Lit::Text(""))),
    Arg::new("labels_allowed", Text, "kubeStateMetrics.metricLabelsAllowlist", AsParent,
        "Label keys to expose, separated by commas.")
        .unset(Unset::Sent(Lit::Text(""))),
];

#[rustfmt::skip]
const SERVICE_MESH: Table = &[
    Arg::new("mode", Text, "mode", AsParent, "The mesh to install.").required().one_of(&["Istio"]),
    Arg::new("revisions", Type::TEXTS, "istio.revisions", AsParent,
        "The control plane's revision, such as `asm-1-26`. Two during a canary upgrade.")
        .kept(),
    Arg::new("internal_ingress_gateway_enabled", Bool, "istio.components.ingressGateways", AsParent,
        "Runs an ingress gateway with a private address.")
        .codec(Codec::Custom {
            read: |held| has_gateway(held, "Internal"), write: |on, held| set_gateway(held, "Internal", on),
        }),
    Arg::new("external_ingress_gateway_enabled", Bool, "istio.components.ingressGateways", AsParent,
        "Runs an ingress gateway with a public address.")
        .codec(Codec::Custom {
            read: |held| has_gateway(held, "External"), write: |on, held| set_gateway(held, "External", on),
        }),
    Arg::new("certificate_authority", Block(CERTIFICATE_AUTHORITY), "istio.certificateAuthority.plugin", AsParent,
        "A certificate authority of yours for the mesh."),
];

#[rustfmt::skip]
const CERTIFICATE_AUTHORITY: Table = &[
    Arg::new("key_vault_id", RESOURCE_ID, "keyVaultId", AsParent, "The vault that holds the objects below.")
        .required().unset(Unset::Sent(Lit::Text(""))),
    Arg::new("root_cert_object_name", Text, "rootCertObjectName", AsParent, "The root certificate.")
        .required().unset(Unset::Sent(Lit::Text(""))),
    Arg::new("cert_chain_object_name", Text, "certChainObjectName", AsParent,
        "The chain from the intermediate certificate to the root.")
        .required().unset(Unset::Sent(Lit::Text(""))),
    Arg::new("cert_object_name", Text, "certObjectName", AsParent, "The intermediate certificate.")
        .required().unset(Unset::Sent(Lit::Text(""))),
    Arg::new("key_object_name", Text, "keyObjectName", AsParent, "The intermediate certificate's key.")
        .required().unset(Unset::Sent(Lit::Text(""))),
];

pub(super) const POLICY: Codec = Codec::Custom {
    read: |addon| addon["enabled"].clone(),
    write: |enabled, addon| {
        document::set(addon, "enabled", enabled == true);
        document::set(addon, "config.version", "v2");
    },
};

const MESH: Codec = Codec::Custom {
    read: |held| if held["mode"] == "Istio" { held.clone() } else { Json::Null },
    write: |block, held| *held = if block.is_null() { json!({"mode": "Disabled"}) } else { block },
};

const ONE_ZONE: Codec = Codec::Custom {
    read: |zones| zones[0].clone(),
    write: |zone, zones| *zones = zone.as_str().filter(|zone| !zone.is_empty()).into_iter().collect(),
};

fn has_gateway(gateways: &Json, mode: &str) -> Json {
    let gateway = gateways.as_array().into_iter().flatten().find(|gateway| gateway["mode"] == mode);
    gateway.map(|gateway| gateway["enabled"].clone()).into()
}

fn set_gateway(gateways: &mut Json, mode: &str, enabled: Json) {
    let others = gateways.as_array().into_iter().flatten().filter(|gateway| gateway["mode"] != mode).cloned();
    *gateways = others.chain([json!({"mode": mode, "enabled": enabled == true})]).collect();
}

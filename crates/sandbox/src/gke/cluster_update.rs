//! The calls that change a cluster.

use serde_json::{Value, json};

use super::cluster::{Cluster, LOGGED, LOGGING_SERVICE, MONITORED, MONITORING_SERVICE};
use super::messages::snake_case;
use super::network::{self, IP_ENDPOINTS};
use super::refusal::{Refusal, Result, refuse_if};
use super::versions::{self, OfferedVersions};
use crate::fields::Fields;
use crate::limits::GoogleLimits;

/// Fields of `ClusterUpdate` that replace one setting whole.
const REPLACED: &[(&str, &str)] = &[
    ("desiredAmbientNetworkingConfig", "networkConfig.ambientNetworkingConfig"),
    ("desiredAnonymousAuthenticationConfig", "anonymousAuthenticationConfig"),
    ("desiredAuthenticatorGroupsConfig", "authenticatorGroupsConfig"),
    ("desiredAutoIpamConfig", "ipAllocationPolicy.autoIpamConfig"),
    ("desiredAutopilotClusterPolicyConfig", "autopilot.clusterPolicyConfig"),
    ("desiredAutopilotWorkloadPolicyConfig", "autopilot.workloadPolicyConfig"),
    ("desiredBinaryAuthorization", "binaryAuthorization"),
    ("desiredCompliancePostureConfig", "compliancePostureConfig"),
    ("desiredContainerdConfig", "nodePoolDefaults.nodeConfigDefaults.containerdConfig"),
    ("desiredControlPlaneEgress", "controlPlaneEgress"),
    ("desiredCostManagementConfig", "costManagementConfig"),
    ("desiredDatabaseEncryption", "databaseEncryption"),
    ("desiredDatapathProvider", "networkConfig.datapathProvider"),
    ("desiredDefaultEnablePrivateNodes", "networkConfig.defaultEnablePrivateNodes"),
    ("desiredDefaultSnatStatus", "networkConfig.defaultSnatStatus"),
    ("desiredDisableL4LbFirewallReconciliation", "networkConfig.disableL4LbFirewallReconciliation"),
    ("desiredDnsConfig", "networkConfig.dnsConfig"),
    ("desiredEmulatedVersion", "currentEmulatedVersion"),
    ("desiredEnableCiliumClusterwideNetworkPolicy", "networkConfig.enableCiliumClusterwideNetworkPolicy"),
    ("desiredEnableFqdnNetworkPolicy", "networkConfig.enableFqdnNetworkPolicy"),
    ("desiredEnterpriseConfig", "enterpriseConfig"),
    ("desiredGatewayApiConfig", "networkConfig.gatewayApiConfig"),
    ("desiredGcfsConfig", "nodePoolDefaults.nodeConfigDefaults.gcfsConfig"),
    ("desiredIdentityServiceConfig", "identityServiceConfig"),
    ("desiredInTransitEncryptionConfig", "networkConfig.inTransitEncryptionConfig"),
    ("desiredManagedMachineLearningDiagnosticsConfig", "managedMachineLearningDiagnosticsConfig"),
    ("desiredManagedOpentelemetryConfig", "managedOpentelemetryConfig"),
    ("desiredMeshCertificates", "meshCertificates"),
    ("desiredNetworkPerformanceConfig", "networkConfig.networkPerformanceConfig"),
    ("desiredNetworkTierConfig", "ipAllocationPolicy.networkTierConfig"),
    ("desiredNodeCreationConfig", "nodeCreationConfig"),
    ("desiredNodeKubeletConfig", "nodePoolDefaults.nodeConfigDefaults.nodeKubeletConfig"),
    ("desiredNodePoolAutoConfigKubeletConfig", "nodePoolAutoConfig.nodeKubeletConfig"),
    ("desiredNodePoolAutoConfigLinuxNodeConfig", "nodePoolAutoConfig.linuxNodeConfig"),
    ("desiredNodePoolAutoConfigNetworkTags", "nodePoolAutoConfig.networkTags"),
    ("desiredNodePoolAutoConfigResourceManagerTags", "nodePoolAutoConfig.resourceManagerTags"),
    ("desiredNodePoolLoggingConfig", "nodePoolDefaults.nodeConfigDefaults.loggingConfig"),
    ("desiredNotificationConfig", "notificationConfig"),
    ("desiredParentProductConfig", "parentProductConfig"),
    ("desiredPodAutoscaling", "podAutoscaling"),
    ("desiredPrivateIpv6GoogleAccess", "networkConfig.privateIpv6GoogleAccess"),
    ("desiredPrivilegedAdmissionConfig", "autopilot.privilegedAdmissionConfig"),
    ("desiredReleaseChannel", "releaseChannel"),
    ("desiredResourceUsageExportConfig", "resourceUsageExportConfig"),
    ("desiredSecretManagerConfig", "secretManagerConfig"),
    ("desiredSecretSyncConfig", "secretSyncConfig"),
    ("desiredServiceExternalIpsConfig", "networkConfig.serviceExternalIpsConfig"),
    ("desiredShieldedNodes", "shieldedNodes"),
    ("desiredStackType", "ipAllocationPolicy.stackType"),
    ("desiredVerticalPodAutoscaling", "verticalPodAutoscaling"),
    ("desiredWorkloadIdentityConfig", "workloadIdentityConfig"),
    ("gkeAutoUpgradeConfig", "gkeAutoUpgradeConfig"),
];

/// Fields whose absent parts keep their values.
const OVERLAID: &[(&str, &str)] = &[
    ("desiredAddonsConfig", "addonsConfig"),
    ("desiredLoggingConfig", "loggingConfig"),
    ("desiredMonitoringConfig", "monitoringConfig"),
    ("desiredRbacBindingConfig", "rbacBindingConfig"),
    ("desiredSecurityPostureConfig", "securityPostureConfig"),
    ("desiredUserManagedKeysConfig", "userManagedKeysConfig"),
    ("userManagedKeysConfig", "userManagedKeysConfig"),
];

/// Fields that change the pool named by `desiredNodePoolId`, each with its name in a pool's own update.
pub(super) const POOL_FIELDS: &[(&str, &str)] = &[
    ("desiredImage", "image"),
    ("desiredImageProject", "imageProject"),
    ("desiredImageType", "imageType"),
    ("desiredNodeVersion", "nodeVersion"),
];

/// An update holds one field, or several of one of these groups.
const TOGETHER: &[&[&str]] = &[
    &["desiredMasterVersion", "desiredRollbackSafeUpgrade"],
    &["desiredLoggingService", "desiredMonitoringService"],
    &["desiredLoggingConfig", "desiredMonitoringConfig"],
    &["additionalPodRangesConfig", "removedAdditionalPodRangesConfig"],
    &["desiredImage", "desiredImageProject", "desiredImageType", "desiredNodeVersion"],
];

impl Cluster {
    /// The fields that a `ClusterUpdate` changes, if GKE takes them in one call.
    pub(super) fn changed_fields<'a>(&self, update: &'a Value) -> Result<Vec<&'a str>> {
        if update.has("etag") && update.at("etag") != self.settings.at("etag") {
            return Err(Refusal::aborted("The cluster's etag does not match: it was changed since it was read."));
        }
        let names = update.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let fields: Vec<_> = names.filter(|name| !matches!(*name, "etag" | "desiredNodePoolId")).collect();
        refuse_if!(fields.is_empty(), "Must specify a field to update.");
        refuse_if!(
            fields.len() > 1 && !TOGETHER.iter().any(|group| fields.iter().all(|field| group.contains(field))),
            "Only one field can be updated at a time, but got: {}.",
            fields.iter().map(|field| snake_case(field)).collect::<Vec<_>>().join(", ")
        );
        Ok(fields)
    }

    pub(super) fn change(&mut self, field: &str, update: &Value, limits: &GoogleLimits) -> Result<()> {
        let (settings, value) = (&mut self.settings, update.at(field));
        let setting_in = |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == field).map(|row| row.1);
        if let Some(setting) = setting_in(REPLACED) {
            settings.put(setting, value.clone());
            return Ok(());
        }
        if let Some(setting) = setting_in(OVERLAID) {
            settings.overlay(setting, value);
            if value.has("componentConfig") {
                let service = if setting == "loggingConfig" { LOGGING_SERVICE } else { MONITORING_SERVICE };
                let on = value.has("componentConfig.enableComponents");
                settings.put(&setting.replace("Config", "Service"), if on { service } else { "none" });
            }
            return Ok(());
        }
        match field {
            "additionalPodRangesConfig" => self.edit_pod_ranges(value, true),
            "removedAdditionalPodRangesConfig" => self.edit_pod_ranges(value, false),
            "desiredAdditionalIpRangesConfig" => {
                let ranges = value.at("additionalIpRangesConfigs").clone();
                settings.put("ipAllocationPolicy.additionalIpRangesConfigs", ranges);
            }
            // This option applies to one upgrade, and is not stored.
            "desiredRollbackSafeUpgrade" => refuse_if!(
                !update.has("desiredMasterVersion"),
                "Desired_rollback_safe_upgrade can only be specified together with desired_master_version."
            ),
            "desiredClusterAutoscaling" => {
                let mut wanted = value.clone();
                for kept in ["autoprovisioningNodePoolDefaults", "autoscalingProfile", "defaultComputeClassConfig"] {
                    if !wanted.has(kept) {
                        wanted.put(kept, settings.at("autoscaling").at(kept).clone());
                    }
                }
                if settings.flag("autopilot.enabled") {
                    wanted.put("enableNodeAutoprovisioning", true);
                }
                settings.put("autoscaling", wanted);
            }
            "desiredControlPlaneEndpointsConfig" => network::change_endpoints(settings, value),
            "desiredMasterAuthorizedNetworksConfig" => network::authorize_networks(settings, value),
            "desiredEnablePrivateEndpoint" => {
                settings.put(&format!("{IP_ENDPOINTS}.enablePublicEndpoint"), value == false)
            }
            "desiredPrivateClusterConfig" => {
                settings.put(&format!("{IP_ENDPOINTS}.globalAccess"), value.flag("masterGlobalAccessConfig.enabled"));
            }
            "desiredEnableMultiNetworking" => {
                settings.put_nonzero("networkConfig.enableMultiNetworking", value.clone())
            }
            "desiredIntraNodeVisibilityConfig" => {
                settings.put_nonzero("networkConfig.enableIntraNodeVisibility", value.flag("enabled"));
            }
            "desiredL4ilbSubsettingConfig" => {
                settings.put_nonzero("networkConfig.enableL4ilbSubsetting", value.flag("enabled"))
            }
            "desiredFleet" => {
                refuse_if!(
                    value.has("project")
                        && settings.has("fleet.project")
                        && value.at("project") != settings.at("fleet.project"),
                    "changing existing fleet host project is not supported"
                );
                settings.put_nonzero("fleet", value.clone());
            }
            "desiredK8sBetaApis" | "enableK8sBetaApis" => {
                let mut apis = settings.texts("enableK8sBetaApis.enabledApis");
                add_missing(&mut apis, value.texts("enabledApis"));
                settings.put_nonzero("enableK8sBetaApis.enabledApis", apis);
            }
            "desiredLocations" => settings.put("locations", value.clone()),
            "desiredLoggingService" => self.switch_service("logging", update.text(field), LOGGED, &[]),
            "desiredMonitoringService" => {
                let left_on = ["APISERVER", "SCHEDULER", "CONTROLLER_MANAGER"];
                self.switch_service("monitoring", update.text(field), MONITORED, &left_on);
            }
            "desiredMasterVersion" => self.upgrade_master(update.text(field), OfferedVersions(limits))?,
            _ => return Err(Refusal::new(501, format!("The sandbox does not model the cluster update {field:?}."))),
        }
        Ok(())
    }

    pub(super) fn set_labels(&mut self, request: &Value) -> Result<()> {
        if request.has("labelFingerprint") && request.at("labelFingerprint") != self.settings.at("labelFingerprint") {
            return Err(Refusal::precondition("Labels could not be set due to fingerprint mismatch."));
        }
        self.settings.put("resourceLabels", request.at("resourceLabels").clone());
        Ok(())
    }

    pub(super) fn set_maintenance_policy(&mut self, policy: &Value) -> Result<()> {
        const VERSION: &str = "maintenancePolicy.resourceVersion";
        if policy.has("resourceVersion") && policy.at("resourceVersion") != self.settings.at(VERSION) {
            return Err(Refusal::precondition("The maintenance policy's resource version does not match."));
        }
        self.settings.put("maintenancePolicy", policy.clone());
        Ok(())
    }

    pub(super) fn set_network_policy(&mut self, policy: &Value) -> Result<()> {
        refuse_if!(
            policy.flag("enabled") && self.settings.flag("addonsConfig.networkPolicyConfig.disabled"),
            "The network policy addon must be enabled before updating the nodes."
        );
        self.settings.put_nonzero("networkPolicy", policy.clone());
        Ok(())
    }

    fn edit_pod_ranges(&mut self, ranges: &Value, add: bool) {
        const CONFIG: &str = "ipAllocationPolicy.additionalPodRangesConfig";
        let (mut names, named) = (self.settings.at(CONFIG).texts("podRangeNames"), ranges.texts("podRangeNames"));
        if add {
            add_missing(&mut names, named);
        } else {
            names.retain(|name| !named.contains(name));
        }
        self.settings.put(CONFIG, (!names.is_empty()).then(|| json!({"podRangeNames": names})));
    }

    /// Switches logging or monitoring on or off. Switching off leaves all of `left_on` enabled if any of it was.
    fn switch_service(&mut self, kind: &str, service: &str, defaults: &[&str], left_on: &[&str]) {
        let (service_path, path) = (format!("{kind}Service"), format!("{kind}Config.componentConfig.enableComponents"));
        if service == "none" {
            let any = self.settings.texts(&path).iter().any(|component| left_on.contains(&component.as_str()));
            self.settings.put(&path, any.then_some(left_on));
        } else if self.settings.text(&service_path) == "none" {
            self.settings.put(&path, defaults);
        }
        self.settings.put(&service_path, service);
    }

    fn upgrade_master(&mut self, alias: &str, offered: OfferedVersions) -> Result<()> {
        let (current, wanted) =
            (self.settings.text("currentMasterVersion"), offered.for_master(alias, &self.settings)?);
        let minor = |version| versions::numbers(version).get(1).copied().unwrap_or_default();
        refuse_if!(
            !(minor(current)..=minor(current) + 1).contains(&minor(&wanted)),
            "Master cannot be upgraded from {current:?} to {wanted:?}: it moves up one minor version at a time."
        );
        self.settings.put("currentMasterVersion", wanted);
        Ok(())
    }
}

fn add_missing(names: &mut Vec<String>, added: Vec<String>) {
    for name in added {
        if !names.contains(&name) {
            names.push(name);
        }
    }
}

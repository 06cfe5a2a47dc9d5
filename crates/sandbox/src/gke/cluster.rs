//! A cluster: what GKE fills in at create, and what it adds to every read.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::Location;
use super::pool::{self, DEFAULT_POOL, Pool};
use super::refusal::{Refusal, Result, refuse_if};
use super::versions::{self, OfferedVersions};
use super::{PROJECT, PROJECT_NUMBER, checks, ids, network};
use crate::fields::Fields;
use crate::limits::GoogleLimits;
use crate::uuids;

pub(super) const LOGGING_SERVICE: &str = "logging.googleapis.com/kubernetes";
pub(super) const MONITORING_SERVICE: &str = "monitoring.googleapis.com/kubernetes";
pub(super) const LOGGED: &[&str] = &["SYSTEM_COMPONENTS", "WORKLOADS"];
pub(super) const MONITORED: &[&str] = &[
    "SYSTEM_COMPONENTS",
    "STORAGE",
    "HPA",
    "POD",
    "DAEMONSET",
    "DEPLOYMENT",
    "STATEFULSET",
    "CADVISOR",
    "KUBELET",
    "DCGM",
    "JOBSET",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cluster {
    pub location: Location,
    /// The API's `Cluster` message, without its pools and without the fields that mirror others.
    pub settings: Value,
    pub pools: Vec<Pool>,
    pub has_client_certificate: bool,
}

impl Cluster {
    pub(super) fn create(mut settings: Value, location: Location, limits: &GoogleLimits) -> Result<Self> {
        checks::new_cluster(&settings, &location)?;
        let pools = match settings.items("nodePools") {
            [] => vec![default_pool(&settings)],
            pools => pools.to_vec(),
        };
        settings.clear("nodePools");
        settings.clear("nodeConfig");

        let version = OfferedVersions(limits).for_master(settings.text("initialClusterVersion"), &settings)?;
        if let Some(channel) = OfferedVersions(limits).channel_of(&version).filter(|_| !settings.has("releaseChannel"))
        {
            settings.put("releaseChannel.channel", channel.name());
        }
        settings.put("initialClusterVersion", version.as_str());
        settings.put("currentMasterVersion", version);
        network::allocate(&mut settings, &location, limits)?;
        network::open_endpoints(&mut settings, &location);
        let has_client_certificate = settings.flag("masterAuth.clientCertificateConfig.issueClientCertificate");
        fill_defaults(&mut settings, &location);

        let mut cluster = Self { location, settings, pools: Vec::new(), has_client_certificate };
        cluster.normalize()?;
        for settings in pools {
            let pool = Pool::create(settings, &cluster, limits)?;
            refuse_if!(cluster.pool(pool.name()).is_ok(), "Duplicate node pool name {:?}.", pool.name());
            cluster.pools.push(pool);
        }
        Ok(cluster)
    }

    /// Fills in defaults after a change, validates the cluster, and gives it a new etag.
    pub(super) fn normalize(&mut self) -> Result<()> {
        let membership = format!(
            "//gkehub.googleapis.com/projects/{PROJECT_NUMBER}/locations/{}/memberships/{}",
            self.location.region(),
            self.name()
        );
        let settings = &mut self.settings;
        normalize_autoscaling(settings);
        settings.fill(json!({
            "addonsConfig": {},
            "databaseEncryption": {"state": "DECRYPTED"},
            "loggingConfig": {"componentConfig": {}},
            "monitoringConfig": {"advancedDatapathObservabilityConfig": {}, "componentConfig": {}},
            "nodePoolAutoConfig": {"nodeKubeletConfig": {"insecureKubeletReadonlyPortEnabled": false}},
            "nodePoolDefaults": {"nodeConfigDefaults": {
                "loggingConfig": {"variantConfig": {"variant": "DEFAULT"}},
                "nodeKubeletConfig": {"insecureKubeletReadonlyPortEnabled": false},
            }},
        }));
        if settings.has("addonsConfig.cloudRunConfig") {
            settings
                .fill(json!({"addonsConfig": {"cloudRunConfig": {"loadBalancerType": "LOAD_BALANCER_TYPE_EXTERNAL"}}}));
        }
        if settings.text("databaseEncryption.state") == "ENCRYPTED" {
            settings.put("databaseEncryption.state", "ALL_OBJECTS_ENCRYPTION_ENABLED");
        }
        let encryption = format!("CURRENT_STATE_{}", settings.text("databaseEncryption.state"));
        settings.put("databaseEncryption.currentState", encryption);
        let enterprise = settings.text("enterpriseConfig.desiredTier") == "ENTERPRISE";
        settings.put("enterpriseConfig.clusterTier", if enterprise { "ENTERPRISE" } else { "STANDARD" });
        settings.put("fleet.membership", settings.has("fleet.project").then_some(membership));
        if settings.has("maintenancePolicy.window.dailyMaintenanceWindow") {
            settings.put("maintenancePolicy.window.dailyMaintenanceWindow.duration", "PT4H0M0S");
        }
        settings.put_nonzero("maintenancePolicy.window", settings.at("maintenancePolicy.window").clone());
        settings.fill(json!({"maintenancePolicy": {}}));
        settings.clear("maintenancePolicy.resourceVersion");
        settings.put("maintenancePolicy.resourceVersion", ids::fingerprint(settings.at("maintenancePolicy")));
        settings.put("labelFingerprint", ids::fingerprint(settings.at("resourceLabels")));
        settings.put("etag", uuids::random());
        checks::cluster(self)
    }

    pub(super) fn name(&self) -> &str {
        self.settings.text("name")
    }

    pub(super) fn is_autopilot(&self) -> bool {
        self.settings.flag("autopilot.enabled")
    }

    pub(super) fn is_vpc_native(&self) -> bool {
        self.settings.flag("ipAllocationPolicy.useIpAliases")
    }

    pub(super) fn id(&self) -> String {
        self.location.cluster_id(self.name())
    }

    pub(super) fn link(&self) -> String {
        format!(
            "https://container.googleapis.com/v1/projects/{PROJECT}/{}/clusters/{}",
            self.location.path(),
            self.name()
        )
    }

    pub(super) fn pool(&self, name: &str) -> Result<&Pool> {
        let pool = self.pools.iter().find(|pool| pool.name() == name);
        pool.ok_or_else(|| Refusal::new(404, format!("Not found: node pool {name:?} not found.")))
    }

    pub(super) fn pool_mut(&mut self, name: &str) -> Option<&mut Pool> {
        self.pools.iter_mut().find(|pool| pool.name() == name)
    }

    /// The version that a pool gets when it asks for `alias`.
    pub(super) fn node_version(&self, alias: &str, limits: &GoogleLimits) -> Result<String> {
        let master = self.settings.text("currentMasterVersion");
        let version = OfferedVersions(limits).for_nodes(alias, master);
        let version = version.ok_or_else(|| Refusal::bad_request(format!("Node version {alias:?} is unsupported.")))?;
        let (node_numbers, master_numbers) = (versions::numbers(&version), versions::numbers(master));
        refuse_if!(
            node_numbers > master_numbers,
            "Node version {version:?} must not be newer than master version {master:?}."
        );
        refuse_if!(
            node_numbers.get(1).map(|minor| minor + 2) < master_numbers.get(1).copied(),
            "Node version {version:?} must be within two minor versions of master version {master:?}."
        );
        Ok(version)
    }

    /// The cluster as a read returns it.
    pub(super) fn view(&self, address: &str) -> Value {
        let mut view = self.settings.clone();
        network::show_endpoints(&mut view, address, &self.location);
        view.put("selfLink", self.link());
        let pools: Vec<_> = self.pools.iter().map(|pool| pool.view(self)).collect();
        let version = pools.first().map_or(self.settings.text("currentMasterVersion"), |pool| pool.text("version"));
        view.put("currentNodeVersion", version);
        view.put("nodeConfig", pools.first().map(|pool| pool.at("config").clone()));
        view.put_nonzero("nodePools", pools);
        let groups = || self.pools.iter().flat_map(|pool| &pool.groups);
        view.put_nonzero("instanceGroupUrls", groups().map(pool::Group::url).collect::<Vec<_>>());
        view.put_nonzero("currentNodeCount", groups().map(|group| group.size).sum::<i64>());
        view
    }
}

fn default_pool(cluster: &Value) -> Value {
    let mut pool = json!({"name": DEFAULT_POOL});
    pool.fill(json!({"config": cluster.at("nodeConfig"), "initialNodeCount": cluster.at("initialNodeCount")}));
    pool
}

fn fill_defaults(settings: &mut Value, location: &Location) {
    let autopilot = settings.flag("autopilot.enabled");
    // These defaults apply only to an absent message. In a message that was sent, an absent field means zero.
    let absent_defaults = [
        ("addonsConfig.dnsCacheConfig", json!({"enabled": true})),
        ("addonsConfig.kubernetesDashboard", json!({"disabled": true})),
        ("addonsConfig.networkPolicyConfig", json!({"disabled": true})),
        ("monitoringConfig.managedPrometheusConfig", json!({"enabled": true})),
        ("releaseChannel", json!({"channel": "REGULAR"})),
        ("shieldedNodes", json!({"enabled": true})),
    ];
    for (path, default) in absent_defaults {
        if !settings.has(path) {
            settings.put(path, default);
        }
    }
    for (kind, service, components) in
        [("logging", LOGGING_SERVICE, LOGGED), ("monitoring", MONITORING_SERVICE, MONITORED)]
    {
        let (service_path, config_path) = (format!("{kind}Service"), format!("{kind}Config.componentConfig"));
        if !settings.has(&config_path) && settings.text(&service_path) != "none" {
            settings.put(&config_path, json!({"enableComponents": components}));
        }
        let on = settings.at(&config_path).has("enableComponents");
        settings.put(&service_path, if on { service } else { "none" });
    }
    // GKE switches this driver on at create, whatever the request says.
    settings.put("addonsConfig.gcePersistentDiskCsiDriverConfig.enabled", true);
    settings.put_nonzero("networkPolicy", settings.at("networkPolicy").clone());
    settings.put("masterAuth.clientCertificateConfig", json!({}));
    if autopilot {
        settings.put("autoscaling.enableNodeAutoprovisioning", true);
        settings.fill(json!({
            "autoscaling": {"autoscalingProfile": "OPTIMIZE_UTILIZATION"},
            "networkConfig": {"datapathProvider": "ADVANCED_DATAPATH", "enableIntraNodeVisibility": true},
            "verticalPodAutoscaling": {"enabled": true},
            "workloadIdentityConfig": {"workloadPool": format!("{PROJECT}.svc.id.goog")},
        }));
    }
    settings.fill(json!({
        "addonsConfig": {"nodeReadinessConfig": {}},
        "anonymousAuthenticationConfig": {"mode": "LIMITED"},
        "autopilot": {},
        "controlPlaneEgress": {"mode": "VIA_CONTROL_PLANE"},
        "createTime": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string(),
        "id": ids::hex(64),
        "legacyAbac": {},
        "location": location.name(),
        "locations": location.default_zones(),
        "networkConfig": {"defaultSnatStatus": {}, "serviceExternalIpsConfig": {}},
        "nodeCreationConfig": {"nodeCreationMode": "VIA_KUBELET"},
        "notificationConfig": {"pubsub": {}},
        "podAutoscaling": {"hpaProfile": "PERFORMANCE"},
        "rbacBindingConfig": {
            "enableInsecureBindingSystemAuthenticated": true,
            "enableInsecureBindingSystemUnauthenticated": true,
        },
        "securityPostureConfig": {"mode": "BASIC", "vulnerabilityMode": "VULNERABILITY_MODE_UNSPECIFIED"},
        "status": "PROVISIONING",
        "userManagedKeysConfig": {},
        "zone": location.name(),
    }));
}

fn normalize_autoscaling(settings: &mut Value) {
    const DEFAULTS: &str = "autoscaling.autoprovisioningNodePoolDefaults";
    let mut defaults = settings.at(DEFAULTS).clone();
    if !defaults.has("management") {
        defaults.put("management", json!({"autoRepair": true, "autoUpgrade": true}));
    }
    if defaults.has("upgradeSettings") {
        defaults.fill(json!({"upgradeSettings": {"strategy": "SURGE"}}));
        if defaults.text("upgradeSettings.strategy") == "SURGE" {
            defaults.clear("upgradeSettings.blueGreenSettings");
        }
    }
    if settings.flag("autoscaling.enableNodeAutoprovisioning") {
        let scopes = ["userinfo.email", "cloud-platform"].map(pool::scope);
        defaults.fill(json!({"oauthScopes": scopes}));
    } else {
        settings.clear("autoscaling.resourceLimits");
    }
    if defaults.text("minCpuPlatform") == "automatic" {
        defaults.clear("minCpuPlatform");
    }
    defaults.fill(
        json!({"imageType": "COS_CONTAINERD", "oauthScopes": pool::default_scopes(), "serviceAccount": "default"}),
    );
    settings.put(DEFAULTS, defaults);
    settings.fill(json!({"autoscaling": {"autoscalingProfile": "BALANCED"}}));
}

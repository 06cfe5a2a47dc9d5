//! A node pool: what GKE fills in at create, and what it adds to every read.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::refusal::{Result, refuse_if};
use super::{PROJECT, addresses, catalog, checks, ids, network};
use crate::fields::Fields;
use crate::instances::InstanceIds;
use crate::limits::GoogleLimits;
use crate::uuids;

pub(super) const DEFAULT_POOL: &str = "default-pool";
const GVISOR_KEY: &str = "sandbox.gke.io/runtime";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pool {
    /// A `NodePool` without GKE's own taints and labels, so that no update can remove those.
    pub settings: Value,
    pub groups: Vec<Group>,
    /// GKE decides on this taint once, at create.
    has_gpu_taint: bool,
    /// Rises with each update that recreates the nodes.
    pub generation: u32,
}

/// The Compute instance group manager that holds a pool's nodes in one zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Group {
    pub zone: String,
    pub base_name: String,
    pub size: i64,
    #[serde(default, skip_serializing_if = "InstanceIds::has_no_gaps")]
    pub instances: InstanceIds,
}

impl Group {
    /// The number of machines. A negative `size`, which a test's edit can set, counts as zero.
    pub(super) fn count(&self) -> usize {
        usize::try_from(self.size).unwrap_or(0)
    }

    pub(super) fn name(&self) -> String {
        format!("{}-grp", self.base_name)
    }

    pub(super) fn url(&self) -> String {
        let zone = &self.zone;
        format!(
            "https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{zone}/instanceGroupManagers/{}",
            self.name()
        )
    }
}

impl Pool {
    pub(super) fn create(mut settings: Value, cluster: &Cluster, limits: &GoogleLimits) -> Result<Self> {
        checks::name("node_pool.name", settings.text("name"))?;
        refuse_if!(
            settings.items("config.taints").iter().any(|taint| taint.text("key") == GVISOR_KEY),
            "Node taints with key {GVISOR_KEY:?} are managed by GKE and must not be manually specified."
        );
        refuse_if!(
            settings.entries("config.labels").any(|(key, _)| key == GVISOR_KEY),
            "Node label {GVISOR_KEY:?} is reserved for gke sandbox."
        );
        refuse_if!(
            settings.has("maxPodsConstraint") && !cluster.is_vpc_native(),
            "Max pods constraint on node pools requires a cluster with IP aliases."
        );
        checks::workload_metadata(settings.at("config"), cluster)?;
        let version = cluster.node_version(settings.text("version"), limits)?;
        settings.put("version", version);
        if !settings.has("management") {
            settings.put("management", json!({"autoRepair": true, "autoUpgrade": true}));
        }
        if !settings.has("upgradeSettings") {
            settings.put("upgradeSettings.maxSurge", 1);
        }
        if !settings.has("config.shieldedInstanceConfig") {
            settings.put("config.shieldedInstanceConfig.enableIntegrityMonitoring", true);
        }
        let node_defaults = cluster.settings.at("nodePoolDefaults.nodeConfigDefaults");
        for inherited in ["gcfsConfig", "containerdConfig"] {
            let path = format!("config.{inherited}");
            if !settings.has(&path) {
                settings.put(&path, node_defaults.at(inherited).clone());
            }
        }
        if cluster.settings.has("workloadIdentityConfig.workloadPool") {
            settings.fill(json!({"config": {"workloadMetadataConfig": {"mode": "GKE_METADATA"}}}));
        }
        settings.fill(json!({
            "config": {
                "imageType": "COS_CONTAINERD",
                "machineType": "e2-medium",
                "metadata": {"disable-legacy-endpoints": "true"},
                "oauthScopes": default_scopes(),
                "serviceAccount": "default",
                "windowsNodeConfig": {},
            },
            "locations": cluster.settings.at("locations"),
            "maxPodsConstraint": cluster.settings.at("defaultMaxPodsConstraint"),
            "status": "PROVISIONING",
        }));
        fill_network(&mut settings, cluster, limits);
        add_scopes(&mut settings);

        // Real configurations list GKE's own GPU taint themselves. GKE then does not add it a second time.
        let gpu_taint = json!({"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"});
        let has_gpu_taint = settings.has("config.accelerators")
            && !settings.items("config.taints").contains(&gpu_taint)
            && cluster.pools.iter().any(|pool| !pool.settings.has("config.accelerators"));
        let mut pool = Self { settings, groups: Vec::new(), has_gpu_taint, generation: 0 };
        pool.normalize(cluster)?;
        pool.follow_zones(cluster.name());
        Ok(pool)
    }

    /// Fills in defaults after a change, validates the pool, and gives it a new etag.
    pub(super) fn normalize(&mut self, cluster: &Cluster) -> Result<()> {
        let settings = &mut self.settings;
        normalize_boot_disk(settings)?;
        normalize_local_ssds(settings)?;
        settings.put("config.imageType", settings.text("config.imageType").to_uppercase());
        settings.fill(json!({
            "config": {"kubeletConfig": {"insecureKubeletReadonlyPortEnabled": false, "maxParallelImagePulls": 2}},
            "upgradeSettings": {"strategy": "SURGE"},
        }));
        if settings.text("upgradeSettings.strategy") == "BLUE_GREEN" {
            settings.fill(json!({"upgradeSettings": {"blueGreenSettings": {"nodePoolSoakDuration": "3600s"}}}));
        }
        if settings.flag("autoscaling.enabled") {
            let policy = if settings.flag("config.spot") { "ANY" } else { "BALANCED" };
            settings.fill(json!({"autoscaling": {"locationPolicy": policy}}));
        }
        let mut accelerators = settings.items("config.accelerators").to_vec();
        for accelerator in &mut accelerators {
            accelerator.fill(json!({"gpuDriverInstallationConfig": {"gpuDriverVersion": "DEFAULT"}}));
        }
        settings.put_nonzero("config.accelerators", accelerators);
        settings.put("etag", uuids::random());
        checks::pool(&self.view(cluster), cluster)
    }

    /// Gives the pool one instance group in each of its zones.
    pub(super) fn follow_zones(&mut self, cluster_name: &str) {
        let size = self.groups.first().map_or(self.settings.number("initialNodeCount"), |group| group.size);
        let stem = format!("gke-{cluster_name:.16}-{:.16}", self.name());
        let group_in = |zone: String| match self.groups.iter().find(|group| group.zone == zone) {
            Some(group) => group.clone(),
            None => {
                Group { zone, base_name: format!("{stem}-{}", ids::hex(8)), size, instances: InstanceIds::default() }
            }
        };
        self.groups = self.settings.texts("locations").into_iter().map(group_in).collect();
    }

    pub(super) fn name(&self) -> &str {
        self.settings.text("name")
    }

    pub(super) fn is_windows(&self) -> bool {
        self.settings.text("config.imageType").starts_with("WINDOWS")
    }

    pub(super) fn is_arm(&self) -> bool {
        catalog::is_arm(series(self.settings.text("config.machineType")))
    }

    fn is_gvisor(&self) -> bool {
        self.settings.text("config.sandboxConfig.type") == "GVISOR"
    }

    fn own_taints(&self) -> Vec<Value> {
        let arm = self.is_arm() && self.settings.text("config.taintConfig.architectureTaintBehavior") != "NONE";
        let tpu = self.settings.text("config.machineType").starts_with("ct");
        [
            (self.has_gpu_taint, "nvidia.com/gpu", "present"),
            (self.is_gvisor(), GVISOR_KEY, "gvisor"),
            (arm, "kubernetes.io/arch", "arm64"),
            (self.is_windows(), "node.kubernetes.io/os", "windows"),
            (tpu, "google.com/tpu", "present"),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, key, value)| json!({"key": key, "value": value, "effect": "NO_SCHEDULE"}))
        .collect()
    }

    /// The pool as a read returns it.
    pub(super) fn view(&self, cluster: &Cluster) -> Value {
        let mut view = self.settings.clone();
        view.put_nonzero("config.taints", [self.settings.items("config.taints"), &self.own_taints()].concat());
        if self.is_gvisor() {
            view.overlay("config.labels", &json!({GVISOR_KEY: "gvisor"}));
        }
        let spot = view.flag("config.spot") || view.flag("config.preemptible");
        view.put(
            "config.resourceLabels.goog-gke-node-pool-provisioning-model",
            if spot { "spot" } else { "on-demand" },
        );
        if let Some(gpu) = self.settings.items("config.accelerators").first() {
            view.put("config.resourceLabels.goog-gke-accelerator-type", gpu.text("acceleratorType"));
        }
        let cgroup_v1 = view.text("config.linuxNodeConfig.cgroupMode") == "CGROUP_MODE_V1";
        view.put("config.effectiveCgroupMode", format!("EFFECTIVE_CGROUP_MODE_V{}", if cgroup_v1 { 1 } else { 2 }));
        let image = format!("gke-{}-cos-c-pre", view.text("version").replace('.', ""));
        view.fill(json!({"config": {"nodeImageConfig": {"image": image, "imageProject": "gke-node-images"}}}));
        view.put("instanceGroupUrls", self.groups.iter().map(Group::url).collect::<Vec<_>>());
        view.put("selfLink", format!("{}/nodePools/{}", cluster.link(), self.name()));
        view
    }
}

pub(super) fn default_scopes() -> [String; 6] {
    [
        "devstorage.read_only",
        "logging.write",
        "monitoring",
        "service.management.readonly",
        "servicecontrol",
        "trace.append",
    ]
    .map(scope)
}

pub(super) fn scope(name: &str) -> String {
    format!("https://www.googleapis.com/auth/{name}")
}

pub(super) fn series(machine_type: &str) -> &str {
    machine_type.split('-').next().unwrap_or_default()
}

/// GKE gives nodes that write metrics the whole monitoring scope.
fn add_scopes(settings: &mut Value) {
    let mut scopes = settings.texts("config.oauthScopes");
    let has = |name: &str| scopes.contains(&scope(name));
    if has("logging.write") && has("monitoring.write") && !has("monitoring") && !has("cloud-platform") {
        scopes.push(scope("monitoring"));
        settings.put("config.oauthScopes", scopes);
    }
}

/// A C3 machine has local SSDs only if its name ends in `-lssd`. By default they hold ephemeral storage.
fn normalize_local_ssds(settings: &mut Value) -> Result<()> {
    const USES: [&str; 2] = ["config.ephemeralStorageLocalSsdConfig", "config.localNvmeSsdBlockConfig"];
    let machine = settings.text("config.machineType").to_owned();
    let ["c3" | "c3d", _, cpus, suffix @ ..] = &machine.split('-').collect::<Vec<_>>()[..] else { return Ok(()) };
    let asked: i64 = USES.iter().map(|used| settings.at(used).number("localSsdCount")).sum();
    refuse_if!(suffix != ["lssd"] && asked > 0, "The machine type {machine:?} cannot have local SSDs.");
    if suffix == ["lssd"] && asked == 0 {
        let count = (cpus.parse::<i64>().unwrap_or(4) / 4).max(1);
        settings.put(&format!("{}.localSsdCount", USES[0]), count);
    }
    Ok(())
}

/// `diskType` and `diskSizeGb` are the same settings as `bootDisk`'s.
fn normalize_boot_disk(settings: &mut Value) -> Result<()> {
    let config = settings.at("config");
    let (old_type, new_type) = (config.text("diskType"), config.text("bootDisk.diskType"));
    let (old_size, new_size) = (config.number("diskSizeGb"), config.number("bootDisk.sizeGb"));
    refuse_if!(
        (old_type != new_type && !old_type.is_empty() && !new_type.is_empty())
            || (old_size != new_size && old_size != 0 && new_size != 0),
        "Boot_disk must match disk_type and disk_size_gb when both are specified."
    );
    let default_type =
        if catalog::needs_hyperdisk(series(config.text("machineType"))) { "hyperdisk-balanced" } else { "pd-balanced" };
    let disk_type = [old_type, new_type].into_iter().find(|name| !name.is_empty()).unwrap_or(default_type).to_owned();
    let size = [old_size, new_size].into_iter().find(|size| *size != 0).unwrap_or(100);
    settings.overlay("config", &json!({"diskType": disk_type, "diskSizeGb": size}));
    settings.overlay("config.bootDisk", &json!({"diskType": disk_type, "sizeGb": size.to_string()}));
    Ok(())
}

fn fill_network(settings: &mut Value, cluster: &Cluster, limits: &GoogleLimits) {
    let policy = cluster.settings.at("ipAllocationPolicy");
    if settings.flag("networkConfig.createPodRange") {
        let range = format!("gke-{}-pods-{}", settings.text("name"), ids::fingerprint(settings.at("name")));
        let block = network::resolve_cidr(settings.text("networkConfig.podIpv4CidrBlock"), "10.96.0.0", 14);
        settings.put("networkConfig.podIpv4CidrBlock", block);
        settings.fill(json!({"networkConfig": {"podRange": range}}));
        settings.clear("networkConfig.createPodRange");
    }
    // A range has one block of addresses, whichever pool names it.
    let mut networks = cluster.pools.iter().map(|pool| pool.settings.at("networkConfig"));
    if let Some(shared) = networks.find(|network| network.at("podRange") == settings.at("networkConfig.podRange")) {
        settings.fill(json!({"networkConfig": {"podIpv4CidrBlock": shared.at("podIpv4CidrBlock")}}));
    }
    if settings.has("networkConfig.subnetwork") {
        let subnetwork = network::subnetwork_path(settings.text("networkConfig.subnetwork"), &cluster.location);
        settings.put("networkConfig.subnetwork", subnetwork);
    }
    settings.fill(json!({"networkConfig": {
        "enablePrivateNodes": cluster.settings.flag("networkConfig.defaultEnablePrivateNodes").then_some(true),
        "networkTierConfig": policy.at("networkTierConfig"),
        "podIpv4CidrBlock": policy.at("clusterIpv4CidrBlock"),
        "podRange": policy.at("clusterSecondaryRangeName"),
        "subnetwork": cluster.settings.at("networkConfig.subnetwork"),
    }}));
    let own = settings.at("networkConfig");
    let overprovisioning = [own, policy].into_iter().find(|config| config.has("podCidrOverprovisionConfig"));
    let is_tight = overprovisioning.is_some_and(|config| config.flag("podCidrOverprovisionConfig.disable"));
    if let Some(listed) = addresses::secondary(own.text("subnetwork"), own.text("podRange"), limits) {
        settings.put("networkConfig.podIpv4CidrBlock", listed.prefix.to_string());
    }
    // A node's range holds twice as many addresses as it has pods, unless overprovisioning is off.
    let pods =
        u32::try_from(settings.number("maxPodsConstraint.maxPodsPerNode")).ok().filter(|pods| (1..=512).contains(pods));
    settings.put("podIpv4CidrSize", 31 + u32::from(is_tight) - pods.unwrap_or(110).next_power_of_two().ilog2());
}

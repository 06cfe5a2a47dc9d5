//! An agent pool: what a PUT does to it, and what AKS fills in.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::merge::{differs, merge};
use super::operations::OperationKind;
use super::sizes::{self, MachineSize};
use super::versions::OfferedVersions;
use super::{Answer, checks};
use crate::fields::{Fields, is_zero};
use crate::instances::InstanceIds;
use crate::limits::AzureLimits;
use crate::uuids;
use crate::version::Version;

pub(super) const SPOT_LABEL: &str = "kubernetes.azure.com/scalesetpriority";
const SPOT_TAINT: &str = "kubernetes.azure.com/scalesetpriority=spot:NoSchedule";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pool {
    pub name: String,
    pub properties: Value,
    /// Part of the Nodes' names, so that a pool that is recreated under the same name gets new Nodes.
    pub scale_set: u32,
    pub machines: Machines,
    #[serde(default, skip_serializing_if = "InstanceIds::has_no_gaps")]
    pub instances: InstanceIds,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Machines {
    /// The pool's creation has not succeeded.
    Absent,
    Running,
    Draining {
        honours_budgets: bool,
    },
}

impl Pool {
    /// `cluster` is the cluster's properties.
    pub(super) fn create(name: &str, sent: &Value, cluster: &Value, limits: &AzureLimits) -> Answer<Self> {
        let mut properties = json!({});
        merge(&mut properties, sent);
        properties.clear("name");
        fill_new(&mut properties, cluster, limits);
        let scale_set = fastrand::u32(10_000_000..100_000_000);
        let (machines, instances) = (Machines::Absent, InstanceIds::default());
        Self { name: name.to_owned(), properties, scale_set, machines, instances }.complete(None, cluster, limits)
    }

    pub(super) fn updated(&self, sent: &Value, cluster: &Value, limits: &AzureLimits) -> Answer<Self> {
        let mut pool = self.clone();
        merge(&mut pool.properties, sent);
        pool.properties.clear("name");
        let pool =
            pool.complete(Version::parse(self.properties.text("currentOrchestratorVersion")), cluster, limits)?;
        checks::pool_change(&self.properties, &pool.properties)?;
        Ok(pool)
    }

    /// What AKS calls the change from this pool to `after`.
    pub(super) fn verb_for(&self, after: &Self) -> OperationKind {
        let changed = |field| differs(self.properties.at(field), after.properties.at(field));
        if ["currentOrchestratorVersion", "osSKU", "enableFIPS"].into_iter().any(changed) {
            OperationKind::Upgrading
        } else if changed("count") && !after.properties.flag("enableAutoScaling") {
            OperationKind::Scaling
        } else {
            OperationKind::Updating
        }
    }

    pub(super) fn is_system(&self) -> bool {
        ["System", "ManagedSystem"].contains(&self.properties.text("mode"))
    }

    pub(super) fn touch(&mut self) {
        self.properties.put("eTag", uuids::random());
    }

    fn complete(mut self, running: Option<Version>, cluster: &Value, limits: &AzureLimits) -> Answer<Self> {
        let pool = &mut self.properties;
        if pool.text("scaleSetPriority") == "Spot" {
            let mut taints = pool.texts("nodeTaints");
            if !taints.iter().any(|taint| taint == SPOT_TAINT) {
                taints.push(SPOT_TAINT.to_owned());
                pool.put("nodeTaints", taints);
            }
        } else {
            for field in ["scaleSetPriority", "scaleSetEvictionPolicy", "spotMaxPrice"] {
                pool.clear(field);
            }
        }
        if !pool.flag("enableAutoScaling") {
            pool.clear("minCount");
            pool.clear("maxCount");
        }
        let plane = Version::parse(cluster.text("currentKubernetesVersion"));
        let version = OfferedVersions(limits).for_pool(pool.text("orchestratorVersion"), running, plane)?;
        pool.put("currentOrchestratorVersion", version.to_string());
        let fips = if pool.flag("enableFIPS") { "fips" } else { "" };
        pool.put("nodeImageVersion", format!("AKS{}-gen2{fips}containerd-202510.03.1", pool.text("osSKU")));
        checks::pool(&self.name, pool, cluster)?;
        Ok(self)
    }
}

/// The VM size of each of a pool's machines. A pool of type `VirtualMachines` has no `count`, and can mix sizes.
pub(super) fn vm_sizes(pool: &Value) -> Vec<&str> {
    let manual = pool.items("virtualMachinesProfile.scale.manual");
    let groups = match pool.text("type") {
        "VirtualMachines" if !manual.is_empty() => manual,
        _ => std::slice::from_ref(pool),
    };
    let sizes = groups.iter().flat_map(|group| {
        let size = group.at("size").as_str().unwrap_or(pool.text("vmSize"));
        (0..group.number("count")).map(move |_| size)
    });
    sizes.take(1000).collect()
}

fn fill_new(pool: &mut Value, cluster: &Value, limits: &AzureLimits) {
    if pool.text("scaleSetPriority") == "Spot" {
        pool.fill(json!({
            "scaleSetEvictionPolicy": "Delete", "spotMaxPrice": -1.0, "upgradeSettings": {},
            "nodeLabels": {SPOT_LABEL: "spot"},
        }));
    } else if is_zero(pool.at("upgradeSettings")) || pool.has("upgradeSettings.maxSurge") {
        pool.fill(json!({"upgradeSettings": {"maxSurge": "10%", "maxUnavailable": "0"}}));
    }
    pool.fill(json!({"vmSize": sizes::default(limits), "osType": "Linux"}));

    if pool.text("vmSize").to_lowercase().starts_with("standard_n") {
        pool.fill(json!({"gpuProfile": {"driver": "Install"}}));
    }
    let windows = pool.text("osType") == "Windows";
    let local_disk = MachineSize::of(pool.text("vmSize"), limits).local_disk_gb;
    let fits = local_disk >= pool.at("osDiskSizeGB").as_i64().unwrap_or(128);
    pool.fill(
        json!({"osDiskType": if fits && pool.text("scaleDownMode") != "Deallocate" { "Ephemeral" } else { "Managed" }}),
    );
    let disk = if pool.text("osDiskType") == "Ephemeral" { local_disk.clamp(128, 300) } else { 128 };
    let max_pods =
        match (cluster.text("networkProfile.networkPlugin"), cluster.text("networkProfile.networkPluginMode")) {
            ("kubenet", _) => 110,
            ("azure", "") => 30,
            _ => 250,
        };
    let count = if pool.flag("enableAutoScaling") { pool.number("minCount") } else { 1 };
    pool.fill(json!({
        "count": count, "osDiskSizeGB": disk, "maxPods": max_pods, "mode": "User",
        "osSKU": if windows { "Windows2022" } else { "Ubuntu" },
        "orchestratorVersion": cluster.at("kubernetesVersion"),
        "type": "VirtualMachineScaleSets", "kubeletDiskType": "OS", "scaleDownMode": "Delete",
        "enableFIPS": false, "powerState": {"code": "Running"},
        "securityProfile": {"enableVTPM": false, "enableSecureBoot": false},
    }));
}

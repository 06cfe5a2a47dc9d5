//! Compute Engine's machine types. Preflight reads them, and the forecast reuses what it has read.

use poolwright_cloud::segment;
use poolwright_model::Json;
use poolwright_pool::MachineSize;
use poolwright_pool::preflight::{FactCache, Source};
use serde::Deserialize;

use crate::json::{items, machine_type};
use crate::name::ClusterName;

pub(crate) const MACHINE_TYPES: &str = "machineTypes";

pub(crate) enum Availability<T> {
    Offered(T),
    Missing,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MachineType {
    pub guest_cpus: u32,
    pub memory_mb: u64,
    #[serde(default)]
    pub is_shared_cpu: bool,
    /// The GPUs that come with the type.
    #[serde(default)]
    pub accelerators: Vec<BundledGpus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BundledGpus {
    pub guest_accelerator_type: String,
    pub guest_accelerator_count: u32,
}

pub(crate) fn zonal_path(cluster: &ClusterName, zone: &str, kind: &str, name: &str) -> String {
    format!("projects/{}/zones/{}/{kind}/{}", segment(&cluster.project), segment(zone), segment(name))
}

/// The machine types that this run has read, keyed by [`zonal_path`].
pub(crate) struct MachineTypes(pub FactCache<Availability<MachineType>>);

impl Default for MachineTypes {
    fn default() -> Self {
        Self(FactCache::new(Source { what: "machine types", right: "compute.machineTypes.get" }))
    }
}

impl MachineTypes {
    /// The size of a planned pool's machine type, if preflight has read it in this run.
    pub(crate) fn cached_size(&self, cluster: &ClusterName, pool: &Json) -> Option<MachineSize> {
        items(&pool["locations"]).iter().filter_map(Json::as_str).find_map(|zone| {
            let path = zonal_path(cluster, zone, MACHINE_TYPES, machine_type(pool));
            let Availability::Offered(machine) = &*self.0.known(&path)? else { return None };
            let gpus = machine.accelerators.first().map(|gpus| gpus.guest_accelerator_count);
            Some(MachineSize { cpus: machine.guest_cpus, memory_mib: machine.memory_mb, gpus, max_data_disks: None })
        })
    }
}

//! The reads that a caller can be forbidden.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Permission {
    Skus,
    ComputeUsages,
    NetworkUsages,
    AksUsages,
    KubernetesVersions,
    ClusterUpgrades,
    PoolUpgrades,
    Regions,
    Projects,
    MachineTypes,
    AcceleratorTypes,
    Subnetworks,
    ListClusters,
    ServiceQuotas,
}

const NAMES: [(Permission, &str); 14] = [
    (Permission::Skus, "Microsoft.Compute/skus/read"),
    (Permission::ComputeUsages, "Microsoft.Compute/locations/usages/read"),
    (Permission::NetworkUsages, "Microsoft.Network/virtualNetworks/usages/read"),
    (Permission::AksUsages, "Microsoft.ContainerService/locations/usages/read"),
    (Permission::KubernetesVersions, "Microsoft.ContainerService/locations/kubernetesVersions/read"),
    (Permission::ClusterUpgrades, "Microsoft.ContainerService/managedClusters/upgradeProfiles/read"),
    (Permission::PoolUpgrades, "Microsoft.ContainerService/managedClusters/agentPools/upgradeProfiles/read"),
    (Permission::Regions, "compute.regions.get"),
    (Permission::Projects, "compute.projects.get"),
    (Permission::MachineTypes, "compute.machineTypes.get"),
    (Permission::AcceleratorTypes, "compute.acceleratorTypes.get"),
    (Permission::Subnetworks, "compute.subnetworks.get"),
    (Permission::ListClusters, "container.clusters.list"),
    (Permission::ServiceQuotas, "serviceusage.quotas.get"),
];

impl Permission {
    /// The permission's name in its cloud.
    pub(crate) fn name(self) -> &'static str {
        NAMES.iter().find(|(permission, _)| *permission == self).map_or("", |(_, name)| name)
    }
}

impl TryFrom<String> for Permission {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let known = NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(&text));
        known.map(|(permission, _)| *permission).ok_or_else(|| {
            format!("`forbidden` cannot hold {text:?}, expected one of {}", NAMES.map(|(_, name)| name).join(", "))
        })
    }
}

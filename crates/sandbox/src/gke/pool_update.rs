//! The calls that change a node pool.

use serde_json::Value;

use super::checks;
use super::cluster::Cluster;
use super::messages::snake_case;
use super::pool::Pool;
use super::refusal::{Refusal, Result, refuse_if};
use crate::fields::Fields;
use crate::limits::GoogleLimits;

/// Request fields that replace one setting whole: the field, the setting, and whether nodes are recreated.
const REPLACED: &[(&str, &str, bool)] = &[
    ("confidentialNodes", "config.confidentialNodes", true),
    ("consolidationDelay", "config.consolidationDelay", false),
    ("containerdConfig", "config.containerdConfig", true),
    ("fastSocket", "config.fastSocket", true),
    ("flexStart", "config.flexStart", true),
    ("gcfsConfig", "config.gcfsConfig", true),
    ("gvnic", "config.gvnic", true),
    ("image", "config.nodeImageConfig.image", true),
    ("imageProject", "config.nodeImageConfig.imageProject", true),
    ("imageType", "config.imageType", true),
    ("kubeletConfig", "config.kubeletConfig", true),
    ("linuxNodeConfig", "config.linuxNodeConfig", true),
    ("locations", "locations", false),
    ("loggingConfig", "config.loggingConfig", true),
    ("machineType", "config.machineType", true),
    ("maintenancePolicy", "maintenancePolicy", false),
    ("maxRunDuration", "config.maxRunDuration", true),
    ("nodeDrainConfig", "nodeDrainConfig", false),
    ("queuedProvisioning", "queuedProvisioning", true),
    ("resourceManagerTags", "config.resourceManagerTags", false),
    ("storagePools", "config.storagePools", true),
    ("taintConfig", "config.taintConfig", false),
    ("upgradeSettings", "upgradeSettings", false),
    ("windowsNodeConfig", "config.windowsNodeConfig", true),
    ("workloadMetadataConfig", "config.workloadMetadataConfig", true),
];

/// Fields that address the pool or qualify the call, and change nothing themselves.
const ENVELOPE: &[&str] = &["clusterId", "etag", "name", "nodeConfigUpdateMode", "nodePoolId", "projectId", "zone"];

impl Pool {
    /// Applies an `UpdateNodePoolRequest`.
    pub(super) fn update(&mut self, request: &Value, cluster: &Cluster, limits: &GoogleLimits) -> Result<()> {
        if request.has("etag") && request.at("etag") != self.settings.at("etag") {
            return Err(Refusal::aborted("The node pool's etag does not match: it was changed since it was read."));
        }
        let fields = request.as_object().into_iter().flatten();
        let changes: Vec<_> = fields.filter(|(field, _)| !ENVELOPE.contains(&field.as_str())).collect();
        refuse_if!(
            changes.is_empty(),
            "At least one of ['node_version', 'labels', 'tags', 'taints', '{}'] must be specified.",
            REPLACED.iter().map(|(field, ..)| snake_case(field)).collect::<Vec<_>>().join("', '")
        );
        checks::workload_metadata(request, cluster)?;
        let mut recreates = false;
        for (field, value) in changes {
            let before = self.settings.clone();
            recreates |= self.change(field, value, request, cluster, limits)? && self.settings != before;
        }
        self.generation += u32::from(recreates);
        Ok(())
    }

    /// Returns whether the change recreates nodes.
    fn change(
        &mut self,
        field: &str,
        value: &Value,
        request: &Value,
        cluster: &Cluster,
        limits: &GoogleLimits,
    ) -> Result<bool> {
        if let Some((_, setting, recreates)) = REPLACED.iter().find(|(name, ..)| *name == field) {
            self.settings.put(setting, value.clone());
            return Ok(*recreates);
        }
        match field {
            "taints" | "labels" | "tags" => {
                self.settings.put(&format!("config.{field}"), value.at(field).clone());
                return Ok(false);
            }
            "resourceLabels" => self.settings.put("config.resourceLabels", value.at("labels").clone()),
            "nodeVersion" => self.settings.put("version", cluster.node_version(request.text(field), limits)?),
            "accelerators" => self.change_accelerators(request.items(field))?,
            "nodeNetworkConfig" => self.change_network(value)?,
            "bootDisk" | "diskType" | "diskSizeGb" => self.change_disk(request),
            _ => return Err(Refusal::new(501, format!("The sandbox does not model the pool update {field:?}."))),
        }
        Ok(true)
    }

    /// Sets the old or new boot disk fields that the request uses, and clears the others for `normalize` to mirror.
    fn change_disk(&mut self, request: &Value) {
        let settings = &mut self.settings;
        if request.has("bootDisk") {
            settings.put("config.bootDisk", request.at("bootDisk").clone());
        }
        for (old, new) in [("diskType", "bootDisk.diskType"), ("diskSizeGb", "bootDisk.sizeGb")] {
            if request.has(old) || request.has(new) {
                settings.put(&format!("config.{old}"), request.at(old).clone());
                settings.put(&format!("config.{new}"), request.at(new).clone());
            }
        }
    }

    fn change_accelerators(&mut self, wanted: &[Value]) -> Result<()> {
        let current = self.settings.items("config.accelerators");
        refuse_if!(current.len() != wanted.len(), "Accelerators cannot be added to or removed from a node pool.");
        for (current, wanted) in current.iter().zip(wanted) {
            for (field, label) in [("acceleratorCount", "count"), ("acceleratorType", "type")] {
                let value = wanted.text(field);
                refuse_if!(current.text(field) != value, "Accelerator {label}: {value} should not be updated.");
            }
        }
        self.settings.put("config.accelerators", wanted);
        Ok(())
    }

    fn change_network(&mut self, wanted: &Value) -> Result<()> {
        for field in ["podRange", "podIpv4CidrBlock"] {
            refuse_if!(
                wanted.has(field) && wanted.at(field) != self.settings.at("networkConfig").at(field),
                "Node_network_config.{} cannot be changed after the node pool has been created.",
                snake_case(field)
            );
        }
        for field in ["enablePrivateNodes", "networkPerformanceConfig"].into_iter().filter(|field| wanted.has(field)) {
            self.settings.put(&format!("networkConfig.{field}"), wanted.at(field).clone());
        }
        Ok(())
    }
}

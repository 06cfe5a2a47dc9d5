//! The routes of GKE v1.

use serde_json::{Value, json};

use super::catalog::Location;
use super::cluster_update::POOL_FIELDS;
use super::container::{Container, Target};
use super::messages::decode;
use super::operation::{Operation, OperationType};
use super::refusal::{Refusal, Result};
use super::versions::OfferedVersions;
use super::{checks, no_route, show};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::Call;

/// Older calls that set one field of a cluster update: the verb, the request type, its field, and the update's field.
const SHORTHANDS: &[[&str; 4]] = &[
    ["setAddons", "SetAddonsConfigRequest", "addonsConfig", "desiredAddonsConfig"],
    ["setLocations", "SetLocationsRequest", "locations", "desiredLocations"],
    ["setLogging", "SetLoggingServiceRequest", "loggingService", "desiredLoggingService"],
    ["setMonitoring", "SetMonitoringServiceRequest", "monitoringService", "desiredMonitoringService"],
    ["updateMaster", "UpdateMasterRequest", "masterVersion", "desiredMasterVersion"],
];

impl Container {
    /// `path` is what follows the project.
    pub(super) fn serve(&mut self, call: &Call, path: &[&str], context: &Context) -> Result<Value> {
        let mut path = path.to_vec();
        let mut verb = call.method.as_str();
        if let ("POST", Some(last)) = (verb, path.last_mut())
            && let Some(parts) = last.split_once(':')
        {
            (*last, verb) = parts;
        }
        let ["locations" | "zones", location_name, below @ ..] = path.as_slice() else { return Err(no_route(call)) };
        let is_here = |location: &Location| *location_name == "-" || location.name() == *location_name;
        let operations = || self.operations.iter().filter(|operation| is_here(&operation.target.location));
        match (verb, below) {
            ("GET", ["serverConfig"]) => Ok(OfferedVersions(&context.limits.google).server_config()),
            ("GET", ["operations"]) => Ok(listing("operations", operations().map(Operation::view))),
            ("GET", ["operations", name]) => {
                let operation = operations().find(|operation| operation.name == *name).map(Operation::view);
                operation.ok_or_else(|| Refusal::new(404, format!("Not found: operation {name:?}.")))
            }
            ("GET", ["clusters"]) => {
                let clusters = self.clusters().filter(|cluster| is_here(&cluster.location));
                Ok(listing("clusters", clusters.map(|cluster| show(cluster, context))))
            }
            ("POST", ["clusters"]) => {
                let request = decode("CreateClusterRequest", &call.body)?;
                self.create_cluster(Location::parse(location_name)?, request.at("cluster"), context)
            }
            _ => {
                Location::parse(location_name)?;
                match (verb, Target::parse(&path).ok_or_else(|| no_route(call))?) {
                    ("DELETE", (target, [])) => self.delete(target, context),
                    (_, (target, [])) if target.pool.is_some() => self.serve_pool(verb, target, call, context),
                    (_, (target, [])) => self.serve_cluster(verb, target, call, context),
                    ("GET", (target, ["nodePools"])) => {
                        let cluster = self.standard_cluster(&target)?;
                        Ok(listing("nodePools", cluster.pools.iter().map(|pool| pool.view(cluster))))
                    }
                    ("POST", (target, ["nodePools"])) => {
                        self.create_pool(&target, decode("CreateNodePoolRequest", &call.body)?.at("nodePool"), context)
                    }
                    _ => Err(no_route(call)),
                }
            }
        }
    }

    fn serve_cluster(&mut self, verb: &str, target: Target, call: &Call, context: &Context) -> Result<Value> {
        let request = |message| decode(message, &call.body);
        let kind = OperationType::UpdateCluster;
        match verb {
            "GET" => Ok(show(self.cluster(&target)?, context)),
            "PUT" => self.apply_update(target, request("UpdateClusterRequest")?.at("update"), context),
            "setResourceLabels" => {
                self.update_cluster(kind, target, context, |cluster| cluster.set_labels(&request("SetLabelsRequest")?))
            }
            "setMaintenancePolicy" => self.update_cluster(kind, target, context, |cluster| {
                cluster.set_maintenance_policy(request("SetMaintenancePolicyRequest")?.at("maintenancePolicy"))
            }),
            "setNetworkPolicy" => self.update_cluster(kind, target, context, |cluster| {
                cluster.set_network_policy(request("SetNetworkPolicyRequest")?.at("networkPolicy"))
            }),
            "setLegacyAbac" => self.update_cluster(kind, target, context, |cluster| {
                cluster.settings.put("legacyAbac", json!({}));
                cluster.settings.put_nonzero("legacyAbac.enabled", request("SetLegacyAbacRequest")?.flag("enabled"));
                Ok(())
            }),
            _ => {
                let &[_, message, field, desired] =
                    SHORTHANDS.iter().find(|row| row[0] == verb).ok_or_else(|| no_route(call))?;
                let mut update = json!({});
                update.put(desired, request(message)?.at(field).clone());
                self.apply_update(target, &update, context)
            }
        }
    }

    fn apply_update(&mut self, target: Target, update: &Value, context: &Context) -> Result<Value> {
        let cluster = self.cluster(&target)?;
        let fields = cluster.changed_fields(update)?;
        let named_pool = || match (update.text("desiredNodePoolId"), cluster.pools.as_slice()) {
            ("", [only]) => Ok(target.with_pool(only.name())),
            ("", _) => Err(Refusal::bad_request("Node_pool_id must be specified.")),
            (name, _) => Ok(target.with_pool(name)),
        };
        if update.has("desiredNodePoolAutoscaling") {
            return self.set_autoscaling(named_pool()?, update.at("desiredNodePoolAutoscaling"), context);
        }
        let mut request = Value::Null;
        for (desired, field) in POOL_FIELDS {
            request.put(field, update.at(desired).clone());
        }
        if !request.is_null() {
            return self.update_pool(OperationType::UpgradeNodes, named_pool()?, context, |pool, cluster| {
                pool.update(&request, cluster, &context.limits.google)
            });
        }
        let kind = if update.has("desiredMasterVersion") {
            OperationType::UpgradeMaster
        } else {
            OperationType::UpdateCluster
        };
        self.update_cluster(kind, target, context, |cluster| {
            fields.iter().try_for_each(|field| cluster.change(field, update, &context.limits.google))
        })
    }

    fn serve_pool(&mut self, verb: &str, target: Target, call: &Call, context: &Context) -> Result<Value> {
        let request = |message| decode(message, &call.body);
        match verb {
            "GET" => self.pool(&target).map(|(cluster, pool)| pool.view(cluster)),
            "PUT" => self.update_pool(OperationType::UpgradeNodes, target, context, |pool, cluster| {
                pool.update(&request("UpdateNodePoolRequest")?, cluster, &context.limits.google)
            }),
            "setAutoscaling" => {
                self.set_autoscaling(target, request("SetNodePoolAutoscalingRequest")?.at("autoscaling"), context)
            }
            "setManagement" => self.update_pool(OperationType::SetNodePoolManagement, target, context, |pool, _| {
                let management = request("SetNodePoolManagementRequest")?.at("management").clone();
                pool.settings.put("management", required("management", management)?);
                Ok(())
            }),
            "setSize" => self.update_pool(OperationType::SetNodePoolSize, target, context, |pool, _| {
                let size = request("SetNodePoolSizeRequest")?.number("nodeCount");
                checks::node_count(size)?;
                pool.settings.put_nonzero("initialNodeCount", size);
                pool.groups.iter_mut().for_each(|group| group.size = size);
                Ok(())
            }),
            _ => Err(no_route(call)),
        }
    }

    fn set_autoscaling(&mut self, target: Target, limits: &Value, context: &Context) -> Result<Value> {
        self.update_pool(OperationType::UpdateCluster, target, context, |pool, _| {
            pool.settings.put("autoscaling", required("autoscaling", limits.clone())?);
            Ok(())
        })
    }
}

fn required(field: &str, value: Value) -> Result<Value> {
    if value.is_null() { Err(Refusal::bad_request(format!("Field {field:?} is required."))) } else { Ok(value) }
}

pub(super) fn listing(field: &str, items: impl Iterator<Item = Value>) -> Value {
    let mut listing = json!({});
    listing.put_nonzero(field, items.collect::<Vec<_>>());
    listing
}

//! The structures that EKS's requests and replies share. A request with a field that EKS lacks is refused, where EKS
//! would ignore it, so that a misspelt setting cannot pass unseen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::errors::{Error, Result};

pub(super) type Pairs = BTreeMap<String, String>;

/// Seconds since 1970.
pub(super) fn now() -> f64 {
    Timestamp::now().as_millisecond() as f64 / 1000.0
}

pub(super) fn from_wire<T: DeserializeOwned>(body: &Value) -> Result<T> {
    let mut body = if body.is_null() { json!({}) } else { body.clone() };
    body.as_object_mut().map(|fields| fields.remove("clientRequestToken"));
    serde_json::from_value(body).map_err(|error| Error::parameter(format!("The request is not valid: {error}.")))
}

/// Serializes an object, leaving out null fields.
pub(super) fn to_wire(object: &impl Serialize) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut json = json!(object);
    prune(&mut json);
    json
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Nodegroup {
    pub nodegroup_name: String,
    pub nodegroup_arn: String,
    pub cluster_name: String,
    pub version: String,
    pub release_version: String,
    pub created_at: f64,
    pub modified_at: f64,
    pub status: Status,
    pub capacity_type: CapacityType,
    pub scaling_config: Scaling,
    pub instance_types: Option<Vec<String>>,
    pub subnets: Vec<String>,
    pub remote_access: Option<RemoteAccess>,
    pub ami_type: String,
    pub node_role: String,
    pub labels: Option<Pairs>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    pub resources: Option<Value>,
    pub disk_size: Option<i32>,
    pub health: Health,
    pub update_config: Option<UpdateConfig>,
    pub node_repair_config: Option<RepairConfig>,
    pub launch_template: Option<TemplateChoice>,
    #[serde(default)]
    pub tags: Pairs,
    pub warm_pool_config: Option<WarmPoolConfig>,
    /// Fields that a test has added, to imitate a later version of the API.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Status {
    Creating,
    Active,
    Updating,
    Deleting,
    CreateFailed,
    DeleteFailed,
    Degraded,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum CapacityType {
    #[default]
    OnDemand,
    Spot,
    CapacityBlock,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Scaling {
    pub min_size: i32,
    pub max_size: i32,
    pub desired_size: i32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RemoteAccess {
    ec2_ssh_key: Option<String>,
    source_security_groups: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Taint {
    pub key: String,
    pub value: Option<String>,
    pub effect: TaintEffect,
}

impl Taint {
    /// A group has at most one taint of each key and effect.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum TaintEffect {
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Health {
    pub issues: Vec<Issue>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issue {
    pub code: String,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub resource_ids: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct UpdateConfig {
    pub max_unavailable: Option<i32>,
    pub max_unavailable_percentage: Option<i32>,
    pub update_strategy: Option<UpdateStrategy>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum UpdateStrategy {
    Default,
    Minimal,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RepairConfig {
    pub enabled: Option<bool>,
    pub max_unhealthy_node_threshold_count: Option<i32>,
    pub max_unhealthy_node_threshold_percentage: Option<i32>,
    pub max_parallel_nodes_repaired_count: Option<i32>,
    pub max_parallel_nodes_repaired_percentage: Option<i32>,
    node_repair_config_overrides: Option<Vec<RepairOverride>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RepairOverride {
    node_monitoring_condition: Option<String>,
    node_unhealthy_reason: Option<String>,
    min_repair_wait_time_mins: Option<std::num::NonZeroU32>,
    repair_action: Option<RepairAction>,
}

#[derive(Clone, Serialize, Deserialize)]
enum RepairAction {
    Replace,
    Reboot,
    NoAction,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WarmPoolConfig {
    pub enabled: Option<bool>,
    min_size: Option<u32>,
    max_group_prepared_capacity: Option<i32>,
    pool_state: Option<WarmPoolState>,
    reuse_on_scale_in: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum WarmPoolState {
    Stopped,
    Running,
    Hibernated,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TemplateChoice {
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
}

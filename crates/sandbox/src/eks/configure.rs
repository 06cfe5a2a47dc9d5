//! UpdateNodegroupConfig, which takes a list of differences.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks;
use super::errors::{Result, require};
use super::group::{Group, Work};
use super::operations::{Param, UpdateType};
use super::shapes::{Nodegroup, Pairs, RepairConfig, Scaling, Taint, UpdateConfig, WarmPoolConfig, from_wire, to_wire};
use crate::cloud::Context;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ConfigChange {
    labels: LabelChange,
    taints: TaintChange,
    scaling_config: ScalingChange,
    update_config: Option<UpdateConfig>,
    node_repair_config: Option<RepairConfig>,
    warm_pool_config: Option<WarmPoolConfig>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct LabelChange {
    add_or_update_labels: Pairs,
    remove_labels: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct TaintChange {
    add_or_update_taints: Vec<Taint>,
    remove_taints: Vec<Taint>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ScalingChange {
    min_size: Option<i32>,
    max_size: Option<i32>,
    desired_size: Option<i32>,
}

/// Starts the update. `cluster` is the cluster's ARN.
pub(super) fn configure(group: &mut Group, body: &Value, cluster: &str, context: &Context) -> Result<Value> {
    let change: ConfigChange = from_wire(body)?;
    group.check_updatable()?;
    let params = change.params();
    require(!params.is_empty(), "The request asks for no change.")?;
    change.check(&group.shown)?;
    let update = group.updates.begin(UpdateType::ConfigUpdate, params);
    group.begin(Work::Configure(Box::new(change)), cluster, context);
    Ok(json!({"update": update}))
}

impl ConfigChange {
    fn check(&self, group: &Nodegroup) -> Result<()> {
        let Self { labels, taints, .. } = self;
        checks::labels(&labels.add_or_update_labels)?;
        let is_in_both = labels.remove_labels.iter().any(|key| labels.add_or_update_labels.contains_key(key));
        require(!is_in_both, "A label cannot be both added and removed.")?;
        checks::taints(&taints.add_or_update_taints)?;
        let is_added = |taint: &Taint| taints.add_or_update_taints.iter().any(|added| added.is_same(taint));
        require(!taints.remove_taints.iter().any(is_added), "A taint cannot be both added and removed.")?;
        checks::scaling(&self.scaling_config.over(group.scaling_config))?;
        self.update_config.iter().try_for_each(checks::update_config)?;
        self.node_repair_config.iter().try_for_each(checks::repair_config)?;
        let mut after = group.clone();
        self.apply(&mut after);
        checks::taints(&after.taints)
    }

    pub(super) fn apply(&self, group: &mut Nodegroup) {
        let labels = group.labels.get_or_insert_default();
        labels.retain(|key, _| !self.labels.remove_labels.contains(key));
        labels.extend(self.labels.add_or_update_labels.clone());
        let TaintChange { add_or_update_taints: added, remove_taints: removed } = &self.taints;
        group.taints.retain(|taint| !removed.iter().chain(added).any(|named| named.is_same(taint)));
        group.taints.extend(added.iter().cloned());

        let mut scaling = self.scaling_config.over(group.scaling_config);
        // Only an autoscaler's change during the update can have taken the count out of the new bounds.
        scaling.desired_size = scaling.desired_size.min(scaling.max_size).max(scaling.min_size);
        group.scaling_config = scaling;
        group.update_config = self.update_config.clone().or(group.update_config.take());
        group.node_repair_config = self.node_repair_config.clone().or(group.node_repair_config.take());
        group.warm_pool_config = self.warm_pool_config.clone().or(group.warm_pool_config.take());
    }

    fn params(&self) -> Vec<Param> {
        let Self { labels, taints, scaling_config: scaling, .. } = self;
        let update = self.update_config.clone().unwrap_or_default();
        let values = [
            ("LabelsToAdd", json!(labels.add_or_update_labels)),
            ("LabelsToRemove", json!(labels.remove_labels)),
            ("TaintsToAdd", to_wire(&taints.add_or_update_taints)),
            ("TaintsToRemove", to_wire(&taints.remove_taints)),
            ("MinSize", json!(scaling.min_size)),
            ("MaxSize", json!(scaling.max_size)),
            ("DesiredSize", json!(scaling.desired_size)),
            ("MaxUnavailable", json!(update.max_unavailable)),
            ("MaxUnavailablePercentage", json!(update.max_unavailable_percentage)),
            ("UpdateStrategy", json!(update.update_strategy)),
            ("NodeRepairConfig", to_wire(&self.node_repair_config)),
            ("WarmPoolEnabled", json!(self.warm_pool_config.as_ref().map(|pool| pool.enabled.unwrap_or_default()))),
        ];
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let given = values.into_iter().filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value));
        given.map(|(name, value)| Param::new(name, text(value))).collect()
    }
}

impl ScalingChange {
    fn over(&self, live: Scaling) -> Scaling {
        Scaling {
            min_size: self.min_size.unwrap_or(live.min_size),
            max_size: self.max_size.unwrap_or(live.max_size),
            desired_size: self.desired_size.unwrap_or(live.desired_size),
        }
    }
}

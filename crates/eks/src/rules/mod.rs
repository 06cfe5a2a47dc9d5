//! What EKS would refuse, foreseen from a group's own values. A limit on one argument alone stands in that argument's
//! row instead, and `preflight/` has what also takes the cluster, the launch template or the kind of change.

pub mod group;
pub mod machine;
pub mod marks;
#[cfg(test)]
pub mod tests;

use poolwright_model::{RuleSet, Subject, Value};

pub const GROUP: &[RuleSet] = &[
    RuleSet { under: "", rules: group::GROUP },
    RuleSet { under: "", rules: machine::GROUP },
    RuleSet { under: "", rules: marks::GROUP },
    RuleSet { under: "launch_template", rules: machine::TEMPLATE },
    RuleSet { under: "update_config", rules: group::UPDATE },
    RuleSet { under: "node_repair_config", rules: group::REPAIR },
];

pub const SPECIFICATION: &str = "The EKS API's specification";
pub const REFERENCE: &str = "The EKS API reference";
const UPSTREAM: &str = "hashicorp/aws refuses it before sending";

/// The configuration, for a rule about what is written and what is left out. A saved plan has both filled in.
fn as_written<'a>(subject: &Subject<'a>) -> Option<&'a Value> {
    (!subject.is_saved).then_some(subject.config)
}

/// The engine plans a replacement twice. The first time, `ignore_changes` puts the old group's values in the
/// configuration, and the new group will not have them.
fn is_first_plan_of_replacement(subject: &Subject<'_>) -> bool {
    subject.prior.is_null() && subject.live.is_some()
}

/// Whether the block is there for certain.
pub fn has_template(group: &Value) -> bool {
    !group.at("launch_template").items().is_empty()
}

/// Whether the block is absent for certain.
fn lacks_template(group: &Value) -> bool {
    group.at("launch_template").is_empty()
}

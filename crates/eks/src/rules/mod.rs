//! What EKS would refuse, foreseen from a group's own values. A limit on one argument alone stands in that argument's
//! row instead, and `preflight/` has what also takes the cluster, the launch template or the kind of change.

pub mod group;
pub mod machine;
pub mod metadata;
pub mod predicates;
pub mod sources;
#[cfg(test)]
pub mod tests;

use poolwright_model::RuleSet;

pub const GROUP: &[RuleSet] = &[
    RuleSet { under: "", rules: group::GROUP },
    RuleSet { under: "", rules: machine::GROUP },
    RuleSet { under: "", rules: metadata::GROUP },
    RuleSet { under: "launch_template", rules: machine::TEMPLATE },
    RuleSet { under: "update_config", rules: group::UPDATE },
    RuleSet { under: "node_repair_config", rules: group::REPAIR },
];

//! Rules that predict what EKS would refuse, from a group's own values. A limit on a single argument is declared in
//! that argument's row, and `preflight/` has the rules that need the cluster, the launch template or the kind of
//! change.

pub(crate) mod group;
pub(crate) mod machine;
pub(crate) mod metadata;
pub(crate) mod predicates;
pub(crate) mod sources;
#[cfg(test)]
pub(crate) mod tests;

use poolwright_model::RuleSet;

pub(crate) const GROUP: &[RuleSet] = &[
    RuleSet { under: "", rules: group::GROUP },
    RuleSet { under: "", rules: machine::GROUP },
    RuleSet { under: "", rules: metadata::GROUP },
    RuleSet { under: "launch_template", rules: machine::TEMPLATE },
    RuleSet { under: "update_config", rules: group::UPDATE },
    RuleSet { under: "node_repair_config", rules: group::REPAIR },
];

//! The rules that take more than a group's own values: its cluster, its launch template, its role, and whether the
//! change creates a group or upgrades one.
//!
//! `live.rs` asks AWS for those facts, and `saved.rs` finds them in a saved plan. The other modules judge, with no I/O.

mod change;
pub mod live;
mod placement;
pub mod saved;
mod templates;
#[cfg(test)]
mod tests;
mod versions;

use poolwright_model::{Finding, Json, Path, PreflightRule, Rule, Version};

use self::change::Change;
use self::templates::Template;

pub const RULES: &[(&str, &[&PreflightRule])] =
    &[("", placement::RULES), ("", templates::RULES), ("", versions::RULES)];

/// What is known around a group. What could not be read is `None` or empty, and gives no finding.
#[derive(Default)]
struct Facts<'a> {
    cluster_version: Option<Version>,
    cluster_role: Option<&'a str>,
    /// The facts were read from AWS, so another provider may change them earlier in the same apply.
    are_live: bool,
    /// The version of the launch template that the group is to have.
    template: Option<Template>,
    /// How many groups the cluster has beside this one's new object.
    groups_beside: Option<usize>,
    is_name_taken: bool,
    /// The group's document.
    live: Option<&'a Json>,
    trust_policy: Option<&'a str>,
    has_subnet_without_addresses: bool,
}

fn judge(change: &Change, facts: &Facts) -> Vec<Finding> {
    [placement::judge, templates::judge, versions::judge].iter().flat_map(|judge| judge(change, facts)).collect()
}

/// `particulars` is `Some` if the rule is broken. See [`PreflightRule::finding`] for `doubt`.
fn finding(rule: &PreflightRule, particulars: Option<String>, doubt: Option<&str>) -> Option<Finding> {
    let path = rule.arguments.first().and_then(|argument| argument.split('.').next()).map(Path::root);
    Some(rule.finding(path.unwrap_or_default(), &particulars?, doubt))
}

/// A rule that the group's own values cannot always decide, for when the facts do.
const fn with_facts(Rule { code, severity, arguments, reason, cure, source, .. }: Rule) -> PreflightRule {
    PreflightRule { code, severity, arguments, reason, cure, source }
}

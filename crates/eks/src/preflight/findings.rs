//! Turns a broken rule into a finding.

use poolwright_model::{Finding, Path, PreflightRule, Rule};

/// `particulars` is `Some` if the rule is broken. See [`PreflightRule::finding`] for `doubt`.
pub fn finding(rule: &PreflightRule, particulars: Option<String>, doubt: Option<&str>) -> Option<Finding> {
    let path = rule.arguments.first().and_then(|argument| argument.split('.').next()).map(Path::root);
    Some(rule.finding(path.unwrap_or_default(), &particulars?, doubt))
}

/// A rule that the group's own values cannot always decide, for when the facts do.
pub const fn with_facts(Rule { code, severity, arguments, reason, cure, source, .. }: Rule) -> PreflightRule {
    PreflightRule { code, severity, arguments, reason, cure, source }
}

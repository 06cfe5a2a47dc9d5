//! Turns a broken rule into a finding.

use poolwright_model::{Finding, Path, PreflightRule, Rule};

/// `particulars` is `Some` if the rule is broken. See [`PreflightRule::finding`] for `doubt`.
pub(super) fn finding(rule: &PreflightRule, particulars: Option<String>, doubt: Option<&str>) -> Option<Finding> {
    let path = rule.arguments.first().and_then(|argument| argument.split('.').next()).map(Path::root);
    Some(rule.finding(path.unwrap_or_default(), &particulars?, doubt))
}

/// Reuses a plain rule as a preflight rule, for the cases that the group's own values cannot decide.
pub(super) const fn with_facts(Rule { code, severity, arguments, reason, cure, source, .. }: Rule) -> PreflightRule {
    PreflightRule { code, severity, arguments, reason, cure, source }
}

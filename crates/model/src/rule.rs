//! Rules: pure functions that foresee a refusal.

use std::collections::BTreeSet;

use crate::{Diagnostic, Json, Path, Severity, Value};

/// When a rule is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The configuration can never be valid. Such a rule sees no prior state and no cluster.
    Validate,
    /// Fires only if one of the rule's arguments changes.
    Plan,
    /// Fires when the object is to be destroyed, with its state as `planned`. Never more than a warning.
    Destroy,
    /// A [`PreflightRule`]. It fires in a plan that adds or changes something which the cloud may not have.
    Preflight,
}

/// A condition on a resource's values that the cloud would refuse, or that deserves a warning.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// Stable, with the provider's prefix: `aks/spot-max-surge`.
    pub code: &'static str,
    /// An error only if the refusal is certain.
    pub severity: Severity,
    /// When it is evaluated.
    pub stage: Stage,
    /// Dotted paths from the rule's block. A provider skips the rule while any of them is unknown. On a saved plan the
    /// rule is undecided only if its `check` reads an unknown. A finding points at the first.
    pub arguments: &'static [&'static str],
    /// What is wrong, as a sentence.
    pub reason: &'static str,
    /// What to do about it, as a sentence.
    pub cure: &'static str,
    /// The evidence.
    pub source: &'static str,
    /// `Some` if the rule is broken, with the particulars as a sentence, or empty. Never quotes a sensitive value.
    pub check: fn(&Subject<'_>) -> Option<String>,
}

/// What a rule looks at. Values are under their current names, with defaults filled in.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// The block as configured: what is omitted is null, even where the cloud has chosen a value.
    pub config: &'a Value,
    /// The block as it will be. What the cloud has yet to choose is null.
    pub planned: &'a Value,
    /// The block as it is, or null if it is being created.
    pub prior: &'a Value,
    /// The cluster's values: a pool's cluster where it is known, a cluster's own planned values, or null.
    /// Any of them may be unknown.
    pub cluster: &'a Value,
    /// The whole resource's document in the cloud, where the plan has read it.
    pub live: Option<&'a Json>,
    /// The values come from a saved plan, and not from an engine's call.
    pub is_saved: bool,
}

/// Rules for each block at `under`: a dotted path, or empty for the resource itself.
#[derive(Clone, Copy, Debug)]
pub struct RuleSet {
    /// The block whose values the rules see.
    pub under: &'static str,
    /// Their arguments are paths from that block.
    pub rules: &'static [Rule],
}

/// A rule that needs more than one resource's values: facts from the live cloud, or all of a cluster's pools. The
/// function that evaluates it is in the cloud's crate, as only that knows the facts' types.
#[derive(Debug, PartialEq)]
pub struct PreflightRule {
    /// Stable, with the provider's prefix.
    pub code: &'static str,
    /// At most. A finding that is in doubt is only a warning.
    pub severity: Severity,
    /// Dotted paths from the rule's block.
    pub arguments: &'static [&'static str],
    /// What is wrong, as a sentence.
    pub reason: &'static str,
    /// What to do about it, as a sentence.
    pub cure: &'static str,
    /// The evidence that the cloud refuses this.
    pub source: &'static str,
}

impl PreflightRule {
    /// `doubt` is a sentence that says why the cloud may take the change after all.
    pub fn finding(&self, path: Path, particulars: &str, doubt: Option<&str>) -> Finding {
        let sentences = [self.reason, particulars].into_iter().chain(doubt).filter(|it| !it.is_empty());
        Finding {
            code: self.code.to_owned(),
            severity: if doubt.is_some() { Severity::Warning } else { self.severity },
            path,
            problem: Vec::from_iter(sentences).join(" "),
            redacted: self.reason.to_owned(),
            cure: self.cure.to_owned(),
            suggestion: None,
        }
    }
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The rule's code, by which it can be waived.
    pub code: String,
    /// The rule's, or a warning where the finding is in doubt.
    pub severity: Severity,
    /// The argument at fault.
    pub path: Path,
    /// What is wrong.
    pub problem: String,
    /// `problem` with no value quoted, for when the user has marked one as sensitive.
    pub redacted: String,
    /// What to do about it. It quotes no value.
    pub cure: String,
    /// The allowed value that the user probably meant. It is close to what they wrote, so it can give a secret away.
    pub suggestion: Option<&'static str>,
}

/// The result of the rules on a change whose values are only partly known.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// The rules that are broken for certain.
    pub findings: Vec<Finding>,
    /// The codes of the rules whose result depends on a value that is not known.
    pub undecided: BTreeSet<String>,
}

impl Finding {
    /// The problem, the cure and the suggestion.
    pub fn message(&self) -> String {
        let suggestion = self.suggestion.map(|nearest| format!(" Did you mean {nearest}?"));
        format!("{} {}{}", self.problem, self.cure, suggestion.unwrap_or_default())
    }

    /// The message with nothing that gives a configured value away.
    pub fn redacted_message(&self) -> String {
        format!("{} {}", self.redacted, self.cure)
    }
}

impl From<Finding> for Diagnostic {
    fn from(finding: Finding) -> Self {
        let Finding { code, severity, path, .. } = &finding;
        let opening = if *severity == Severity::Error { "Invalid" } else { "Check" };
        let subject = if path.0.is_empty() { "resource".to_owned() } else { path.argument() };
        Self {
            severity: *severity,
            summary: format!("{opening} {subject} ({code})"),
            detail: format!("{}\n\nIf this rule is wrong for you, set POOLWRIGHT_ALLOW={code}.", finding.message()),
            path: finding.path,
        }
    }
}

/// The rules that the user has waived.
#[derive(Clone, Debug, Default)]
pub struct Waivers(BTreeSet<String>);

impl Waivers {
    /// The environment variable that lists them.
    pub const VARIABLE: &str = "POOLWRIGHT_ALLOW";

    /// Takes codes separated by commas or white space.
    pub fn parse(list: &str) -> Self {
        let codes = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|code| !code.is_empty());
        Self(codes.map(str::to_ascii_lowercase).collect())
    }

    /// Whether this rule is waived.
    pub fn allows(&self, code: &str) -> bool {
        self.0.contains(code)
    }

    /// In lower case, and sorted.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The findings that are not waived, as diagnostics.
    pub fn report(&self, findings: Vec<Finding>) -> Vec<Diagnostic> {
        findings.into_iter().filter(|finding| !self.allows(&finding.code)).map(Diagnostic::from).collect()
    }
}

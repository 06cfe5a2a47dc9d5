//! Every rule code of a resource type, for `poolwright rules` and the manual.

use std::collections::BTreeMap;

use crate::table::{Kind, Row, rows};
use crate::{Severity, Spec, Stage, Type, document};

const FROM_ROW: &str = "The API's description of the field.";

/// One rule code, with all the arguments that it is about.
#[derive(Clone, Debug)]
pub struct RuleEntry {
    /// With the provider's prefix.
    pub code: String,
    /// The most that a finding of this rule can be.
    pub severity: Severity,
    /// When the rule is evaluated.
    pub stage: Stage,
    /// Each as `TYPE.argument`.
    pub arguments: Vec<String>,
    /// What is wrong, as a sentence.
    pub reason: String,
    /// What to do about it, as a sentence.
    pub cure: String,
    /// The evidence that the cloud refuses this.
    pub source: &'static str,
}

/// The rules of these types and those that their rows declare, by code.
pub fn catalogue<'a>(specs: impl IntoIterator<Item = &'a Spec>) -> Vec<RuleEntry> {
    let mut entries = BTreeMap::<String, RuleEntry>::new();
    for spec in specs {
        let written = spec.rules.iter().flat_map(|set| {
            set.rules.iter().map(|rule| RuleEntry {
                code: rule.code.to_owned(),
                severity: rule.severity,
                stage: rule.stage,
                arguments: rule.arguments.iter().map(|argument| document::join(set.under, argument)).collect(),
                reason: rule.reason.to_owned(),
                cure: rule.cure.to_owned(),
                source: rule.source,
            })
        });
        let preflight = spec.preflight_rules.iter().flat_map(|(under, rules)| {
            rules.iter().map(|rule| RuleEntry {
                code: rule.code.to_owned(),
                severity: rule.severity,
                stage: Stage::Preflight,
                arguments: rule.arguments.iter().map(|argument| document::join(under, argument)).collect(),
                reason: rule.reason.to_owned(),
                cure: rule.cure.to_owned(),
                source: rule.source,
            })
        });
        let rows = rows(spec.args);
        for mut entry in preflight.chain(written).chain(rows.iter().flat_map(|row| declared(spec.provider, row))) {
            entry.arguments.iter_mut().for_each(|argument| *argument = document::join(spec.type_name, argument));
            let Some(known) = entries.get_mut(&entry.code) else {
                entries.insert(entry.code.clone(), entry);
                continue;
            };
            entry.arguments.retain(|argument| !known.arguments.contains(argument));
            known.arguments.extend(entry.arguments);
            if known.reason != entry.reason && entry.source == FROM_ROW {
                known.reason = "One of its arguments has a value that the API does not take.".to_owned();
            }
            if known.cure != entry.cure && entry.source == FROM_ROW {
                known.cure = "Use a value that the argument's reference allows.".to_owned();
            }
        }
    }
    entries.into_values().collect()
}

fn declared(provider: &str, Row { arg, argument, .. }: &Row) -> Vec<RuleEntry> {
    let entry = |code, severity, stage, reason: &str, cure| RuleEntry {
        code,
        severity,
        stage,
        arguments: vec![argument.clone()],
        reason: reason.to_owned(),
        cure,
        source: FROM_ROW,
    };
    let invalid = |severity, stage, words: &str| {
        entry(
            arg.code(provider),
            severity,
            stage,
            &format!("`{}` has a value that the API does not take.", arg.name),
            format!("It must be {words}."),
        )
    };
    let value = match (arg.requirement, arg.ty.item()) {
        _ if matches!(arg.kind, Kind::Output) => return Vec::new(),
        (Some(must), _) => Some(invalid(must.severity, must.stage, &must.limit.describe())),
        (None, Type::Form(form)) if form.has_syntax() => Some(invalid(Severity::Error, Stage::Validate, form.name)),
        _ => None,
    };
    let duplicate = arg.is_keyed().then(|| {
        let (code, cure) = (arg.derived_code(provider, "duplicate"), "Keep one of them.".to_owned());
        entry(code, Severity::Error, Stage::Validate, "Two entries have the same identity.", cure)
    });
    value.into_iter().chain(duplicate).collect()
}

//! Runs a resource's rules, and the checks that its rows declare.

use super::compare::counterpart;
use super::saved_plan::{self, Outcome};
use super::{Arg, Kind, Table, Type};
use crate::{Evaluation, Finding, Path, Rule, RuleSet, Severity, Stage, Subject, Value};

pub(crate) struct Evaluator<'a> {
    pub provider: &'static str,
    pub rules: &'a [RuleSet],
    pub stage: Stage,
    pub evaluation: Evaluation,
}

impl Arg {
    /// The code of a finding about this row's value.
    pub(crate) fn code(&self, provider: &str) -> String {
        match self.requirement.and_then(|requirement| requirement.code) {
            Some(code) => format!("{provider}/{code}"),
            None => self.derived_code(provider, "invalid"),
        }
    }

    pub(crate) fn derived_code(&self, provider: &str, fault: &str) -> String {
        format!("{provider}/{fault}-{}", self.name.replace('_', "-"))
    }

    /// Whether this row's own checks could refuse a value that is not known yet.
    fn may_refuse(&self) -> bool {
        self.requirement.is_some() || matches!(self.ty.item(), Type::Form(form) if form.has_syntax() && !form.is_id)
    }

    /// Whether the collection's items must have distinct identities.
    pub(crate) fn is_keyed(&self) -> bool {
        !self.entries.keys.is_empty() || matches!(self.ty, Type::List(Type::Form(form)) if form.identity.is_some())
    }
}

impl Evaluator<'_> {
    /// For a saved plan, `least` is the same block without what may have been omitted.
    pub(crate) fn block(&mut self, table: Table, subject: Subject<'_>, least: Option<Subject<'_>>, path: &Path) {
        let argument = path.argument();
        for rule in self.rules.iter().filter(|set| set.under == argument).flat_map(|set| set.rules) {
            let outcome = match &least {
                _ if rule.stage != self.stage => continue,
                Some(least) => saved_plan::decide(rule, table, &subject, least),
                None => run(rule, &subject),
            };
            match outcome {
                Outcome::Satisfied => {}
                Outcome::Broken(particulars) => {
                    self.evaluation.findings.push(finding(rule, &particulars, table, subject.config, path));
                }
                Outcome::Undecided => drop(self.evaluation.undecided.insert(rule.code.to_owned())),
            }
        }
        for arg in table {
            let configured = subject.config.get(arg.name);
            if arg.is_omitted(configured) || matches!(arg.kind, Kind::Output) {
                continue;
            }
            let path = path.attribute(name_in_use(arg, subject.config));
            let [planned, prior] = [subject.planned, subject.prior].map(|block| block.get(arg.name));
            let certain = self.evaluation.findings.len();
            if self.stage == Stage::Validate && arg.is_keyed() {
                self.duplicates(arg, configured, &path);
            }
            let is_asked_for = !arg.leaves_choice(configured) && !arg.is_unset_number(configured);
            if arg.ty.table().is_none() && planned != prior && is_asked_for {
                self.values(arg, configured, &path);
            }
            if least.is_some_and(|least| arg.is_omitted(least.config.get(arg.name))) {
                // A zero that may not have been configured is upstream's spelling of "unset", and no fault.
                let doubtful = self.evaluation.findings.drain(certain..).filter(|_| !configured.is_zero());
                self.evaluation.undecided.extend(doubtful.map(|finding| finding.code));
            }
            let Some(inner) = arg.ty.table() else { continue };
            if configured.is_unknown() && least.is_some() {
                let unknown = Subject { config: configured, planned: configured, prior: prior.block(), ..subject };
                self.block(inner, unknown, Some(unknown), &path);
            }
            let around = [subject.prior, subject.config];
            let (configs, planned, prior) = (arg.bodies(configured), arg.bodies(planned), arg.bodies(prior));
            let pairs = arg.pair(around, configs, planned).into_iter().zip(arg.pair(around, configs, prior));
            let least_pairs = least.map_or_else(Vec::new, |least| {
                arg.pair(around, arg.bodies(least.config.get(arg.name)), arg.bodies(least.planned.get(arg.name)))
            });
            for (position, (config, (in_planned, in_prior))) in configs.iter().zip(pairs).enumerate() {
                let planned = in_planned.map_or(config, |position| &planned[position]);
                let inner_subject = Subject { config, planned, prior: counterpart(prior, in_prior), ..subject };
                let inner_least = least.map(|least| {
                    let [configs, planned] = [least.config, least.planned].map(|block| arg.bodies(block.get(arg.name)));
                    let config = counterpart(configs, Some(position));
                    let planned = least_pairs.get(position).copied().flatten().map_or(config, |at| &planned[at]);
                    Subject { config, planned, ..inner_subject }
                });
                if !arg.is_ignored_item(around, config) {
                    self.block(inner, inner_subject, inner_least, &arg.body_path(&path, position));
                }
            }
        }
    }

    fn values(&mut self, arg: &Arg, configured: &Value, path: &Path) {
        let values = match configured {
            Value::List(_) | Value::Map(_) => arg.entries_of(configured).into_iter().map(|(_, item)| item).collect(),
            single => vec![single],
        };
        if configured.has_unknown() && arg.may_refuse() {
            self.evaluation.undecided.insert(arg.code(self.provider));
        }
        for value in values.into_iter().filter(|value| !value.is_empty() && !value.is_unknown()) {
            let mut report = |severity, reason: Option<&str>, must_be: &str, suggestion| {
                let (code, path, argument) = (arg.code(self.provider), path.clone(), path.argument());
                let redacted = format!("The value of `{argument}` is not valid.");
                let problem = match reason {
                    _ if arg.sensitive => redacted.clone(),
                    Some(reason) => format!("{} is not valid for `{argument}`: {reason}.", value.to_json()),
                    None => format!("{} is not valid for `{argument}`.", value.to_json()),
                };
                let cure = format!("It must be {must_be}.");
                self.evaluation.findings.push(Finding { code, severity, path, problem, redacted, cure, suggestion });
            };
            if let (Stage::Validate, Type::Form(form), Some(text)) = (self.stage, arg.ty.item(), value.as_str())
                && let Err(reason) = (form.check)(text)
            {
                report(Severity::Error, Some(&reason), form.name, None);
            } else if let Some(must) = arg.requirement
                && must.stage == self.stage
                && !must.limit.allows(value, arg.ty.same_text())
            {
                report(must.severity, None, &must.limit.describe(), must.limit.nearest(value));
            }
        }
    }

    fn duplicates(&mut self, arg: &Arg, configured: &Value, path: &Path) {
        let has_identity = |item: &Value| match arg.entries.keys {
            [] => !item.is_unknown(),
            keys => keys.iter().all(|key| !item.get(key).is_empty() && !item.get(key).has_unknown()),
        };
        let is_unknown =
            |item: &Value| item.is_unknown() || arg.entries.keys.iter().any(|key| item.get(key).has_unknown());
        if configured.is_unknown() || (configured.items().len() > 1 && configured.items().iter().any(is_unknown)) {
            self.evaluation.undecided.insert(arg.derived_code(self.provider, "duplicate"));
        }
        let mut identities: Vec<String> =
            configured.items().iter().filter(|i| has_identity(i)).map(|i| arg.identity(i)).collect();
        identities.sort();
        for twins in identities.chunk_by(|a, b| a == b).filter(|twins| twins.len() > 1) {
            self.evaluation.findings.push(Finding {
                code: arg.derived_code(self.provider, "duplicate"),
                severity: Severity::Error,
                path: path.clone(),
                problem: format!("`{}` has {:?} more than once.", path.argument(), twins[0]),
                redacted: format!("`{}` has the same entry more than once.", path.argument()),
                cure: "Keep one of them.".to_owned(),
                suggestion: None,
            });
        }
    }
}

/// Evaluates a rule in a provider. The engine plans again at apply, so a rule with an unknown argument is skipped now.
fn run(rule: &Rule, subject: &Subject<'_>) -> Outcome {
    let is_unknown = |argument: &&str| any_at(subject.planned, argument, &mut Value::has_unknown);
    if subject.planned.is_unknown() || rule.arguments.iter().any(is_unknown) || is_unchanged(rule, subject) {
        return Outcome::Satisfied;
    }
    (rule.check)(subject).map_or(Outcome::Satisfied, Outcome::Broken)
}

/// Whether the rule fires only on a change, and none of its arguments changes.
pub(super) fn is_unchanged(rule: &Rule, subject: &Subject<'_>) -> bool {
    let is_same = |argument: &&str| column(subject.planned, argument) == column(subject.prior, argument);
    rule.stage == Stage::Plan && !subject.prior.is_null() && rule.arguments.iter().all(is_same)
}

fn finding(rule: &Rule, particulars: &str, table: Table, config: &Value, path: &Path) -> Finding {
    Finding {
        code: rule.code.to_owned(),
        severity: rule.severity,
        path: rule.arguments.first().map_or_else(|| path.clone(), |first| point_at(table, config, path, first)),
        problem: format!("{} {particulars}", rule.reason).trim_end().to_owned(),
        redacted: rule.reason.to_owned(),
        cure: rule.cure.to_owned(),
        suggestion: None,
    }
}

/// Whether `test` holds for a value at a dotted path, in any item of the blocks on the way.
fn any_at<'a>(block: &'a Value, argument: &str, test: &mut impl FnMut(&'a Value) -> bool) -> bool {
    let bodies = if let Value::List(items) = block { &items[..] } else { std::slice::from_ref(block) };
    match argument.split_once('.') {
        Some((name, rest)) => bodies.iter().any(|body| any_at(body.get(name), rest, test)),
        None => bodies.iter().any(|body| test(body.get(argument))),
    }
}

/// All the values at a dotted path.
pub(super) fn column<'a>(block: &'a Value, argument: &str) -> Vec<&'a Value> {
    let mut values = Vec::new();
    any_at(block, argument, &mut |value| {
        values.extend((!value.is_null()).then_some(value));
        false
    });
    values
}

fn point_at(table: Table, config: &Value, within: &Path, argument: &'static str) -> Path {
    let (name, rest) = argument.split_once('.').unwrap_or((argument, ""));
    let Some(arg) = table.iter().find(|arg| arg.name == name) else { return within.attribute(name) };
    let path = within.attribute(name_in_use(arg, config));
    match arg.ty.table() {
        Some(inner) if !rest.is_empty() => point_at(inner, config.get(name).block(), &arg.body_path(&path, 0), rest),
        _ => path,
    }
}

/// The name under which the configuration has an argument, so that a message points at a line that is there.
fn name_in_use(arg: &Arg, config: &Value) -> &'static str {
    arg.compatibility.former_names.iter().find(|name| !arg.is_omitted(config.get(name))).unwrap_or(&arg.name)
}

//! Runs a resource's rules, and the checks that its rows declare.

use super::compare::counterpart;
use super::doubt::{self, Verdict};
use super::{Arg, Flow, Kind, Limit, Lit, Table, Type};
use crate::{Diagnostic, Diagnostics, Finding, Path, Rule, RuleSet, Severity, Stage, Subject, Value, Verdicts};

pub(crate) struct Judge<'a> {
    pub provider: &'static str,
    pub rules: &'a [RuleSet],
    pub stage: Stage,
    pub verdicts: Verdicts,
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

    /// Whether two items may not have one identity.
    pub(crate) fn is_keyed(&self) -> bool {
        !self.keys.is_empty() || matches!(self.ty, Type::List(Type::Form(form)) if form.identity.is_some())
    }
}

impl Judge<'_> {
    /// For a saved plan, `least` is the same block without what may have been omitted.
    pub fn block(&mut self, table: Table, subject: Subject<'_>, least: Option<Subject<'_>>, path: &Path) {
        let argument = path.argument();
        for rule in self.rules.iter().filter(|set| set.under == argument).flat_map(|set| set.rules) {
            let verdict = match &least {
                _ if rule.stage != self.stage => continue,
                Some(least) => doubt::decide(rule, table, &subject, least),
                None => run(rule, &subject),
            };
            match verdict {
                Verdict::Kept => {}
                Verdict::Broken(particulars) => {
                    self.verdicts.findings.push(finding(rule, &particulars, table, subject.config, path));
                }
                Verdict::Undecided => drop(self.verdicts.undecided.insert(rule.code.to_owned())),
            }
        }
        for arg in table {
            let configured = subject.config.get(arg.name);
            if arg.is_omitted(configured) || matches!(arg.kind, Kind::Output) {
                continue;
            }
            let path = path.attribute(name_in_use(arg, subject.config));
            let [planned, prior] = [subject.planned, subject.prior].map(|block| block.get(arg.name));
            let certain = self.verdicts.findings.len();
            if self.stage == Stage::Validate && arg.is_keyed() {
                self.duplicates(arg, configured, &path);
            }
            let is_asked_for = !arg.leaves_choice(configured) && !arg.is_unset_number(configured);
            if arg.ty.table().is_none() && planned != prior && is_asked_for {
                self.values(arg, configured, &path);
            }
            if least.is_some_and(|least| arg.is_omitted(least.config.get(arg.name))) {
                // A zero that nobody is known to have written is how upstream spells "unset".
                let doubtful = self.verdicts.findings.drain(certain..).filter(|_| !configured.is_zero());
                self.verdicts.undecided.extend(doubtful.map(|finding| finding.code));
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
                if !arg.is_idle(around, config) {
                    self.block(inner, inner_subject, inner_least, &arg.body_path(&path, position));
                }
            }
        }
    }

    fn values(&mut self, arg: &Arg, configured: &Value, path: &Path) {
        let values = match configured {
            Value::List(_) | Value::Map(_) => arg.entries(configured).into_iter().map(|(_, item)| item).collect(),
            single => vec![single],
        };
        if configured.has_unknown() && arg.may_refuse() {
            self.verdicts.undecided.insert(arg.code(self.provider));
        }
        for value in values.into_iter().filter(|value| !value.is_empty() && !value.is_unknown()) {
            let mut report = |severity, reason: Option<&str>, cure| {
                let (code, path, argument) = (arg.code(self.provider), path.clone(), path.argument());
                let discreet = format!("The value of `{argument}` is not valid.");
                let problem = match reason {
                    _ if arg.sensitive => discreet.clone(),
                    Some(reason) => format!("{} is not valid for `{argument}`: {reason}.", value.to_json()),
                    None => format!("{} is not valid for `{argument}`.", value.to_json()),
                };
                self.verdicts.findings.push(Finding { code, severity, path, problem, discreet, cure });
            };
            if let (Stage::Validate, Type::Form(form), Some(text)) = (self.stage, arg.ty.item(), value.as_str())
                && let Err(reason) = (form.check)(text)
            {
                report(Severity::Error, Some(&reason), format!("It must be {}.", form.name));
            } else if let Some(must) = arg.requirement
                && must.stage == self.stage
                && !must.limit.allows(value, arg.ty.same_text())
            {
                report(must.severity, None, cure(must.limit, value));
            }
        }
    }

    fn duplicates(&mut self, arg: &Arg, configured: &Value, path: &Path) {
        let is_told = |item: &Value| match arg.keys {
            [] => !item.is_unknown(),
            keys => keys.iter().all(|key| !item.get(key).is_empty() && !item.get(key).has_unknown()),
        };
        let is_open = |item: &Value| item.is_unknown() || arg.keys.iter().any(|key| item.get(key).has_unknown());
        if configured.is_unknown() || (configured.items().len() > 1 && configured.items().iter().any(is_open)) {
            self.verdicts.undecided.insert(arg.derived_code(self.provider, "duplicate"));
        }
        let mut identities: Vec<String> =
            configured.items().iter().filter(|i| is_told(i)).map(|i| arg.identity(i)).collect();
        identities.sort();
        for twins in identities.chunk_by(|a, b| a == b).filter(|twins| twins.len() > 1) {
            self.verdicts.findings.push(Finding {
                code: arg.derived_code(self.provider, "duplicate"),
                severity: Severity::Error,
                path: path.clone(),
                problem: format!("`{}` has {:?} more than once.", path.argument(), twins[0]),
                discreet: format!("`{}` has the same entry more than once.", path.argument()),
                cure: "Keep one of them.".to_owned(),
            });
        }
    }
}

fn cure(limit: Limit, value: &Value) -> String {
    let suggestion = limit.nearest(value).map(|nearest| format!(" Did you mean {nearest}?"));
    format!("It must be {}.{}", limit.describe(), suggestion.unwrap_or_default())
}

/// A provider is asked again at apply, so it waits for all of a rule's arguments.
fn run(rule: &Rule, subject: &Subject<'_>) -> Verdict {
    let is_open = |argument: &&str| any_at(subject.planned, argument, &mut Value::has_unknown);
    if subject.planned.is_unknown() || rule.arguments.iter().any(is_open) || is_unchanged(rule, subject) {
        return Verdict::Kept;
    }
    (rule.check)(subject).map_or(Verdict::Kept, Verdict::Broken)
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
        discreet: rule.reason.to_owned(),
        cure: rule.cure.to_owned(),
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
    arg.former_names.iter().find(|name| !arg.is_omitted(config.get(name))).unwrap_or(&arg.name)
}

/// What concerns our schema and not the cloud: old names, retired and unsupported arguments, and what is missing
/// where the engine does not check. `config` is as the engine sent it.
pub fn notices(table: Table, config: &Value) -> Diagnostics {
    let mut notices = Diagnostics::new();
    add_notices(&mut notices, table, config, &Path::default(), false);
    notices
}

fn add_notices(notices: &mut Diagnostics, table: Table, config: &Value, within: &Path, in_attribute: bool) {
    for arg in table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
        let given: Vec<_> = arg.names().filter(|name| !arg.is_omitted(config.get(name))).collect();
        let path = within.attribute(*given.last().unwrap_or(&arg.name));
        let (argument, current) = (path.argument(), arg.name);
        let mut add = |diagnostic: Diagnostic| notices.push(diagnostic.at(path.clone()));
        let Some(&name) = given.last() else {
            if matches!(arg.kind, Kind::Required) && (in_attribute || !arg.former_names.is_empty()) {
                add(Diagnostic::error(format!("Missing {argument}"), format!("`{current}` is required. {}", arg.doc)));
            }
            continue;
        };
        let value = config.get(name);
        if given.iter().filter(|name| !config.get(name).is_unknown()).count() > 1 {
            let detail = format!("`{name}` is the former name of `{current}`. Keep only `{current}`.");
            add(Diagnostic::error(format!("{argument} is set under two names"), detail));
        } else if name != current {
            let detail = format!("It still works. Its current name is `{current}`, and renaming it changes nothing.");
            add(Diagnostic::warning(format!("{argument} is now called {current}"), detail));
        }
        match (arg.refusal, arg.notice) {
            _ if value.is_unknown() => {}
            _ if (arg.refusal.is_some() || arg.flow == Flow::Local) && is_off(arg, value) => {}
            (Some(why), _) => add(Diagnostic::error(format!("{argument} is not supported"), why)),
            (_, Some(notice)) => add(Diagnostic::warning(format!("{argument} is deprecated"), notice)),
            _ => {}
        }
        if let (Type::Block(_), [_, _, ..]) = (arg.ty, value.items()) {
            add(Diagnostic::error(format!("Too many {argument} blocks"), "Keep one of them."));
        }
        if let Some(inner) = arg.ty.table() {
            let in_attribute = in_attribute || matches!(arg.ty, Type::Objects(_));
            for (position, body) in arg.bodies(value).iter().enumerate() {
                add_notices(notices, inner, body, &arg.body_path(&path, position), in_attribute);
            }
        }
    }
}

/// Whether a value asks for nothing: a zero, the row's word for off, or a block of such values.
fn is_off(arg: &Arg, value: &Value) -> bool {
    match (arg.ty.table(), arg.absent) {
        (Some(inner), _) => {
            arg.bodies(value).iter().all(|body| inner.iter().all(|row| is_off(row, body.get(row.name))))
        }
        _ if value.is_empty() || value.is_unknown() => true,
        (None, off) => arg.same([&Value::Null; 2], value, &off.map_or(arg.ty.zero(), Lit::value)),
    }
}

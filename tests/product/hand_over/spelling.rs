//! Rewrites a resource so that as many of its arguments as possible are spelt one way.

use std::collections::BTreeSet;

use poolwright_model::table::Kind;
use poolwright_model::{Arg, Json, Limit, Lit, Requirement, Severity, Table, Type, Value, document};

use super::resource_config::ResourceConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spelling {
    Omitted,
    Zero,
    Default,
    Other,
}

/// One argument in one block of a resource, whether or not it is set.
pub(crate) struct Slot {
    pub arg: &'static Arg,
    /// Dotted, and beginning with the resource's type.
    pub argument: String,
    /// The JSON pointer of the body.
    pub body: String,
    pub is_set: bool,
}

impl Slot {
    pub(crate) fn pointer(&self) -> String {
        format!("{}/{}", self.body, self.arg.name)
    }

    pub(crate) fn depth(&self) -> usize {
        self.argument.matches('.').count()
    }

    pub(crate) fn get<'a>(&self, config: &'a Json) -> &'a Json {
        config.pointer(&self.pointer()).unwrap_or(&Json::Null)
    }

    pub(crate) fn set(&self, config: &mut Json, value: Json) {
        config.pointer_mut(&self.body).into_iter().for_each(|body| body[self.arg.name] = value.clone());
    }

    /// The row's value for a spelling, if it has one.
    pub(crate) fn spelt(&self, spelling: Spelling) -> Option<Json> {
        let arg = self.arg;
        let declared = if let Kind::Defaulted(default) = arg.kind { Some(default) } else { None };
        let is_required = matches!(arg.kind, Kind::Required);
        let value = match spelling {
            Spelling::Omitted => (!is_required).then_some(Value::Null),
            _ if arg.ty.table().is_some() => None,
            Spelling::Zero => (!is_required || !matches!(arg.ty, Type::Text | Type::Form(_))).then(|| arg.ty.zero()),
            Spelling::Default => {
                declared.or(arg.omission.upstream_default()).or(arg.omission.reset()).or(arg.api.absent).map(Lit::value)
            }
            Spelling::Other => None,
        };
        value.map(|value| value.to_json())
    }

    /// The spellings that the argument's value in `config` matches.
    pub(crate) fn spellings(&self, config: &Json) -> Vec<Spelling> {
        let is_spelt = |spelling: &Spelling| self.spelt(*spelling).as_ref() == Some(self.get(config));
        let found = Vec::from_iter([Spelling::Omitted, Spelling::Zero, Spelling::Default].into_iter().filter(is_spelt));
        if found.is_empty() && !self.get(config).is_null() { vec![Spelling::Other] } else { found }
    }
}

/// Every settable row of the tables, in every body that the resource has.
pub(crate) fn slots(resource: &ResourceConfig) -> Vec<Slot> {
    fn add(slots: &mut Vec<Slot>, table: Table, values: &Json, within: &str, body: &str) {
        for arg in table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
            let argument = document::join(within, arg.name);
            let is_set = !values[arg.name].is_null();
            slots.push(Slot { arg, argument: argument.clone(), body: body.to_owned(), is_set });
            let bodies = values[arg.name].as_array().filter(|_| arg.ty.table().is_some());
            for (position, values) in bodies.into_iter().flatten().enumerate() {
                let body = format!("{body}/{}/{position}", arg.name);
                add(slots, arg.ty.table().unwrap_or_default(), values, &argument, &body);
            }
        }
    }
    let mut slots = Vec::new();
    add(&mut slots, resource.spec.args, &resource.config, resource.spec.type_name, "");
    slots
}

/// Respells each slot that `is_due` picks, unless a rule says that the cloud would then reject the resource. Returns
/// the arguments so skipped. Rules see an empty value as unset, as only upstream decides what it means.
pub(crate) fn respell(
    resource: &mut ResourceConfig,
    spelling: Spelling,
    is_due: impl Fn(&Slot) -> bool,
) -> Vec<String> {
    let spec = resource.spec;
    let errors = |config: &Json| -> BTreeSet<String> {
        let findings = spec.evaluate_create(&config.into(), None).into_iter();
        findings.filter(|finding| finding.severity == Severity::Error).map(|finding| finding.code).collect()
    };
    let (tolerated, mut refused) = (errors(&resource.config), Vec::new());
    for slot in slots(resource).into_iter().filter(is_due) {
        let (Some(value), current) = (slot.spelt(spelling), slot.get(&resource.config).clone()) else { continue };
        let is_out_of_range = |must: Requirement| matches!(must.limit, Limit::Range(1.., _));
        let is_unset =
            Value::from(&value).is_empty() || (value == 0 && slot.arg.requirement.is_some_and(is_out_of_range));
        let seen_by_rules = if is_unset { Json::Null } else { value.clone() };
        slot.set(&mut resource.config, seen_by_rules.clone());
        let is_accepted = seen_by_rules == current || errors(&resource.config).is_subset(&tolerated);
        slot.set(&mut resource.config, if is_accepted { value } else { current });
        refused.extend((!is_accepted).then_some(slot.argument));
    }
    refused
}

/// Restores one argument from `base` in each empty block that `crashes` picks. Returns the restored slots.
pub(crate) fn fill_blank_blocks(
    resource: &mut ResourceConfig,
    base: &Json,
    crashes: impl Fn(&str) -> bool,
) -> Vec<Slot> {
    let mut restored = Vec::new();
    for slot in slots(resource).into_iter().rev() {
        let (block, _) = slot.argument.rsplit_once('.').unwrap_or_default();
        let body = Value::from(resource.config.pointer(&slot.body).unwrap_or(&Json::Null));
        if crashes(block) && body.entries().all(|(_, it)| it.is_empty()) && !Value::from(slot.get(base)).is_empty() {
            slot.set(&mut resource.config, slot.get(base).clone());
            restored.push(slot);
        }
    }
    restored
}

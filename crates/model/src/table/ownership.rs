//! What `private` remembers: which owned values are ours to reset, and which kept ones we applied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::compare::counterpart;
use super::{Arg, Flow, Kind, Lit, Table};
use crate::{Private, Stored, Value, document};

const PRIVATE_KEY: &str = "poolwright";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Ownership {
    /// The owned values that we applied. One that is neither here nor in `inherited` was written by another provider
    /// since, and is classified by its value.
    ours: BTreeSet<String>,
    inherited: BTreeSet<String>,
    /// The kept arguments whose configured value we have sent.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    applied: BTreeSet<String>,
    /// The next value of `applied`, carried from a plan to its apply.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    applying: BTreeSet<String>,
    /// The inherited flags that are false in the state and on in the cloud.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    inverted: BTreeSet<String>,
    /// The state began as upstream's, or as an import.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    handed_over: bool,
}

/// Each owned value with its row and its block, under the name that [`body_name`] builds.
type OwnedValues<'a> = BTreeMap<String, (&'static Arg, &'a Value, &'a Value)>;

impl Ownership {
    /// Reads the record in `private`. A value that it does not list counts as inherited if it looks like upstream's
    /// default.
    pub(crate) fn of(table: Table, stored: &Stored) -> Self {
        let known = stored.private.get(PRIVATE_KEY).and_then(|json| Self::deserialize(json).ok());
        let known = known.unwrap_or_else(|| Self { handed_over: !stored.state.is_null(), ..Self::default() });
        known.sort(owned_values(table, &stored.state), |name, (arg, block, value)| {
            known.inherited.contains(name) || (!known.ours.contains(name) && looks_unconfigured(arg, block, value))
        })
    }

    /// A value becomes ours once we have applied it. One that we only read is inherited.
    pub(crate) fn after(&self, table: Table, prior: &Value, planned: &Value, state: &Value) -> Self {
        let (prior, planned) = (owned_values(table, prior), owned_values(table, planned));
        self.sort(owned_values(table, state), |name, _| match planned.get(name) {
            None | Some((_, _, Value::Unknown)) => true,
            Some((_, _, value)) => {
                self.inherited.contains(name) && prior.get(name).is_some_and(|held| held.2 == *value)
            }
        })
    }

    fn sort(&self, owned_values: OwnedValues<'_>, is_inherited: impl Fn(&str, (&Arg, &Value, &Value)) -> bool) -> Self {
        let (mut ours, mut inherited) = (BTreeSet::new(), BTreeSet::new());
        for (name, owned) in owned_values {
            if is_inherited(&name, owned) { &mut inherited } else { &mut ours }.insert(name);
        }
        let inverted = self.inverted.intersection(&inherited).cloned().collect();
        let (applied, applying) = (self.applied.clone(), self.applying.clone());
        Self { ours, inherited, applied, applying, inverted, handed_over: self.handed_over }
    }

    /// Notes which kept arguments will count as applied: the configured ones that the plan changes or that already
    /// count.
    ///
    /// Being in the configuration is not enough, as `ignore_changes` puts prior values there. The apply's configuration
    /// lacks those values, so the plan has to work this out.
    pub(crate) fn plan_applied(&mut self, table: Table, [config, prior, planned]: [&Value; 3]) {
        let mut applying = BTreeSet::new();
        each_configured(table, [config, prior, planned], "", &mut |name, is_changed| {
            if is_changed || self.applied.contains(&name) {
                applying.insert(name);
            }
        });
        self.applying = applying;
    }

    pub(crate) fn record_applied(&mut self, has_failed: bool) {
        // After a failed apply, a block that was to be switched off may still be on, so keep its record.
        self.applied.retain(|_| has_failed);
        self.applied.append(&mut self.applying);
    }

    pub(crate) fn record_inverted(&mut self, names: Vec<String>) {
        self.inverted = names.into_iter().collect();
    }

    pub(crate) fn is_inherited(&self, name: &str) -> bool {
        self.inherited.contains(name)
    }

    pub(crate) fn was_applied(&self, name: &str) -> bool {
        self.applied.contains(name)
    }

    pub(crate) fn is_inverted(&self, name: &str) -> bool {
        self.inverted.contains(name)
    }

    pub(crate) fn has_inverted_flags(&self) -> bool {
        !self.inverted.is_empty()
    }

    pub(crate) fn is_handed_over(&self) -> bool {
        self.handed_over
    }

    pub(crate) fn store(&self, mut private: Private) -> Private {
        private.insert(PRIVATE_KEY.to_owned(), serde_json::to_value(self).unwrap_or_default());
        private
    }
}

/// Calls `visit` with the name of each kept argument that the configuration sets, and whether the plan changes it.
fn each_configured(table: Table, values: [&Value; 3], within: &str, visit: &mut impl FnMut(String, bool)) {
    for arg in table.iter().filter(|arg| arg.flow != Flow::Local) {
        let [configured, held, now] = values.map(|block| block.get(arg.name));
        if arg.is_omitted(configured) || arg.leaves_choice(configured) {
            continue;
        }
        let name = document::join(within, arg.name);
        if let Some(inner) = arg.ty.table() {
            let (configs, around) = (configured.items(), [values[1], values[0]]);
            let pairs = arg.pair(around, configs, held.items()).into_iter().zip(arg.pair(around, configs, now.items()));
            for (config, (in_prior, in_plan)) in configs.iter().zip(pairs) {
                let bodies = [config, counterpart(held.items(), in_prior), counterpart(now.items(), in_plan)];
                each_configured(inner, bodies, &body_name(&name, arg, bodies[2], in_plan.unwrap_or_default()), visit);
            }
        }
        if matches!(arg.kind, Kind::Kept) {
            visit(name, held != now);
        }
    }
}

/// Names one body of a block, so that the name outlasts a reordering.
pub(crate) fn body_name(name: &str, arg: &Arg, body: &Value, position: usize) -> String {
    match (arg.ty.is_repeated(), arg.entries.keys.is_empty()) {
        (false, _) => name.to_owned(),
        (true, true) => format!("{name}[{position}]"),
        (true, false) => format!("{name}[{}]", arg.identity(body)),
    }
}

fn owned_values(table: Table, state: &Value) -> OwnedValues<'_> {
    fn add<'a>(owned_values: &mut OwnedValues<'a>, table: Table, block: &'a Value, within: &str) {
        for arg in table {
            let value = block.get(arg.name);
            if arg.is_omitted(value) || matches!(arg.kind, Kind::Output) {
                continue;
            }
            let name = document::join(within, arg.name);
            if let Some(inner) = arg.ty.table() {
                for (position, body) in arg.bodies(value).iter().enumerate() {
                    add(owned_values, inner, body, &body_name(&name, arg, body, position));
                }
            }
            if matches!(arg.kind, Kind::Owned) {
                owned_values.insert(name, (arg, block, value));
            }
        }
    }
    let mut owned_values = OwnedValues::new();
    add(&mut owned_values, table, state, "");
    owned_values
}

/// Whether upstream's state could hold this value without anyone having written it.
fn looks_unconfigured(arg: &Arg, block: &Value, value: &Value) -> bool {
    let around = [block, block];
    if value.is_zero() || arg.omission.cloud_filled || matches!(arg.kind, Kind::Output) {
        return true;
    }
    match arg.ty.table() {
        Some(_) if arg.ty.is_repeated() => arg.bodies(value).iter().all(|body| arg.is_ignored_item(around, body)),
        Some(inner) => {
            let body = value.block();
            let is_unconfigured =
                |row: &Arg| matches!(row.kind, Kind::Kept) || looks_unconfigured(row, body, body.get(row.name));
            arg.api.switch.is_none() && inner.iter().all(is_unconfigured)
        }
        None => {
            let defaults = [arg.omission.upstream_default(), arg.api.absent, arg.omission.reset()]
                .into_iter()
                .flatten()
                .map(Lit::value);
            defaults.chain([arg.ty.zero(), arg.default()]).any(|default| arg.same(around, &default, value))
        }
    }
}

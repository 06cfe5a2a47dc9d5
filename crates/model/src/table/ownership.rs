//! Which owned values are ours to reset, and which were inherited from upstream's state or an import.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Arg, Kind, Lit, Table};
use crate::{Private, Stored, Value, document};

const PRIVATE_KEY: &str = "poolwright";

/// Both lists are kept, as a value in neither was written by someone else since, and has to be judged afresh.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Ownership {
    ours: BTreeSet<String>,
    inherited: BTreeSet<String>,
}

/// An owned value, under the name that [`place`] gives it.
type Holdings<'a> = BTreeMap<String, (&'static Arg, &'a Value, &'a Value)>;

impl Ownership {
    /// What `private` remembers, and for the other values what they look like.
    pub fn of(table: Table, stored: &Stored) -> Self {
        let known = stored.private.get(PRIVATE_KEY).and_then(|json| Self::deserialize(json).ok()).unwrap_or_default();
        Self::sort(holdings(table, &stored.state), |name, (arg, block, value)| {
            known.inherited.contains(name) || (!known.ours.contains(name) && looks_unconfigured(arg, block, value))
        })
    }

    /// A value becomes ours once we have applied it. One that we only read is inherited.
    pub fn after(&self, table: Table, prior: &Value, planned: &Value, state: &Value) -> Self {
        let (prior, planned) = (holdings(table, prior), holdings(table, planned));
        Self::sort(holdings(table, state), |name, _| match planned.get(name) {
            None | Some((_, _, Value::Unknown)) => true,
            Some((_, _, value)) => {
                self.inherited.contains(name) && prior.get(name).is_some_and(|held| held.2 == *value)
            }
        })
    }

    fn sort(holdings: Holdings<'_>, is_inherited: impl Fn(&str, (&Arg, &Value, &Value)) -> bool) -> Self {
        let mut sorted = Self::default();
        for (name, holding) in holdings {
            if is_inherited(&name, holding) { &mut sorted.inherited } else { &mut sorted.ours }.insert(name);
        }
        sorted
    }

    pub fn is_inherited(&self, name: &str) -> bool {
        self.inherited.contains(name)
    }

    pub fn store(&self, mut private: Private) -> Private {
        private.insert(PRIVATE_KEY.to_owned(), serde_json::to_value(self).unwrap_or_default());
        private
    }
}

/// Names one body of a block, so that the name outlasts a reordering.
pub(crate) fn place(name: &str, arg: &Arg, body: &Value, position: usize) -> String {
    match (arg.ty.is_repeated(), arg.keys.is_empty()) {
        (false, _) => name.to_owned(),
        (true, true) => format!("{name}[{position}]"),
        (true, false) => format!("{name}[{}]", arg.identity(body)),
    }
}

fn holdings(table: Table, state: &Value) -> Holdings<'_> {
    fn add<'a>(holdings: &mut Holdings<'a>, table: Table, block: &'a Value, within: &str) {
        for arg in table {
            let value = block.get(arg.name);
            if arg.is_omitted(value) || matches!(arg.kind, Kind::Output) {
                continue;
            }
            let name = document::join(within, arg.name);
            if let Some(inner) = arg.ty.table() {
                for (position, body) in arg.bodies(value).iter().enumerate() {
                    add(holdings, inner, body, &place(&name, arg, body, position));
                }
            }
            if matches!(arg.kind, Kind::Owned) {
                holdings.insert(name, (arg, block, value));
            }
        }
    }
    let mut holdings = Holdings::new();
    add(&mut holdings, table, state, "");
    holdings
}

/// Whether upstream's state could hold this value without anyone having written it.
fn looks_unconfigured(arg: &Arg, block: &Value, value: &Value) -> bool {
    let around = [block, block];
    if value.is_zero() || arg.cloud_filled || matches!(arg.kind, Kind::Output) {
        return true;
    }
    match arg.ty.table() {
        Some(_) if arg.ty.is_repeated() => arg.bodies(value).iter().all(|body| arg.is_idle(around, body)),
        Some(inner) => {
            let body = value.block();
            arg.switch.is_none() && inner.iter().all(|row| looks_unconfigured(row, body, body.get(row.name)))
        }
        None => {
            let defaults = [arg.upstream_default, arg.absent, arg.reset].into_iter().flatten().map(Lit::value);
            defaults.chain([arg.ty.zero(), arg.default()]).any(|default| arg.same(around, &default, value))
        }
    }
}

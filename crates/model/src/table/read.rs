//! From an API's document to state.

use std::borrow::Cow;

use super::compare::{Around, counterpart};
use super::walk::convert;
use super::{Arg, Codec, Flow, Kind, Table, Type};
use crate::{Json, Value, document};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Owned arguments are read only where the prior state has them.
    Managed,
    Everything,
}

impl Arg {
    /// This row's part of the enclosing block's JSON, in plain form.
    pub(crate) fn field<'a>(&self, json: &'a Json) -> Cow<'a, Json> {
        let field = document::get(json, self.path);
        if let Codec::Custom { read, .. } = self.api.codec { Cow::Owned(read(field)) } else { Cow::Borrowed(field) }
    }

    /// Whether a block's being there means something, whatever is in it.
    pub(crate) fn has_presence(&self) -> bool {
        self.api.switch.is_some() || matches!(self.api.codec, Codec::Custom { .. })
    }

    pub(crate) fn is_present(&self, field: &Json) -> bool {
        match self.api.switch {
            Some(flag) => convert(Type::Bool, &document::get(field, flag).into()).is_true(),
            None => !field.is_null(),
        }
    }

    /// What a field holds for an argument that is no block.
    pub(crate) fn decode(&self, field: &Json) -> Value {
        fn decode(ty: Type, codec: Codec, json: &Json) -> Value {
            match (ty, json) {
                (Type::List(item) | Type::Set(item), Json::Array(items)) => {
                    items.iter().map(|json| decode(*item, codec, json)).filter(|item| !item.is_null()).collect()
                }
                (Type::Map(item), Json::Object(entries)) => {
                    Value::object(entries.iter().map(|(key, json)| (key.clone(), decode(*item, codec, json))))
                }
                _ => convert(ty, &codec.decode(json)),
            }
        }
        match (decode(self.ty, self.api.codec, field), self.api.absent, self.kind) {
            (Value::Null, Some(absent), _) => absent.value(),
            (Value::Null, None, _) if matches!(self.api.codec, Codec::Negated) => Value::Bool(true),
            (Value::Null, None, Kind::Defaulted(default)) if !matches!(self.ty, Type::Bool) => default.value(),
            (Value::Null, None, _) => self.ty.zero(),
            (value, _, _) => value,
        }
    }
}

/// Reads one block. Where a value means the same as in `prior`, it keeps that spelling.
pub(crate) fn block(table: Table, json: &Json, prior: &Value, extent: Extent) -> Value {
    let mut state = Value::Map(Default::default());
    // What the cloud injects depends on the other values, so those come first.
    let (plain, injected): (Vec<_>, Vec<_>) = table.iter().partition(|arg| arg.entries.injected.is_none());
    for arg in plain.into_iter().chain(injected) {
        let value = match argument(arg, json, [prior, &state], extent) {
            Value::Null if arg.ty.is_block() => arg.ty.zero(),
            value => value,
        };
        for name in arg.compatibility.former_names {
            let held = prior.get(name);
            state.set(name, if arg.is_omitted(held) || value == *prior.get(arg.name) { held } else { &value }.clone());
        }
        state.set(arg.name, value);
    }
    state
}

fn argument(arg: &Arg, json: &Json, around: Around<'_>, extent: Extent) -> Value {
    let held = Some(around[0].get(arg.name)).filter(|held| !held.is_unknown()).unwrap_or(&Value::Null);
    let extent = if let Kind::Output = arg.kind { Extent::Everything } else { extent };
    let is_read = match (arg.flow, arg.kind) {
        (Flow::Local, _) => false,
        (Flow::WriteOnly, _) => extent == Extent::Everything && arg.is_omitted(held),
        (Flow::Both, Kind::Owned) => {
            !arg.is_omitted(held) || arg.omission.shown || (extent == Extent::Everything && arg.deprecation().is_none())
        }
        (Flow::Both, _) => true,
    };
    if !is_read {
        return if held.is_null() { arg.default() } else { held.clone() };
    }
    let field = arg.field(json);
    match arg.ty.table() {
        Some(table) if arg.ty.is_repeated() => repeated(arg, table, &field, held, around, extent),
        Some(table) => {
            let was_there = !arg.is_omitted(held) && !arg.has_presence();
            if !was_there && !arg.is_present(&field) {
                return Value::Null;
            }
            let body = block(table, &field, held.block(), extent);
            // A block that has no object of its own in the API is there only if something in it is.
            let is_vacant =
                arg.path.is_empty() && !arg.has_presence() && body.entries().all(|(_, value)| value.is_zero());
            arg.wrap(if is_vacant && !was_there { vec![] } else { vec![body] })
        }
        None => leaf(arg, &field, held, around, extent),
    }
}

fn leaf(arg: &Arg, field: &Json, held: &Value, around: Around<'_>, extent: Extent) -> Value {
    let mut live = arg.decode(field);
    if arg.entries.shared || arg.entries.injected.is_some() {
        let ours = arg.entries_of(held);
        let is_shown = |identity: &String| {
            ours.iter().any(|(own, _)| own == identity)
                || !(arg.is_injected(around, identity) || (arg.entries.shared && extent == Extent::Managed))
        };
        live = arg.collect(arg.entries_of(&live).into_iter().filter(|(identity, _)| is_shown(identity)));
    }
    // A generated configuration must not be given a zero that its own row refuses.
    let is_refused = arg.requirement.is_some_and(|must| !must.limit.allows(&live, arg.ty.same_text()));
    if held.is_null() && field.is_null() && is_refused {
        return Value::Null;
    }
    if field.is_null() && arg.stands_for_absence(held) {
        return held.clone();
    }
    // An output takes the cloud's spelling, but a list keeps its prior order so that it shows no diff.
    let keeps_spelling = !matches!(arg.kind, Kind::Output) || !held.items().is_empty();
    if keeps_spelling && arg.same(around, held, &live) { held.clone() } else { live }
}

fn repeated(arg: &Arg, table: Table, field: &Json, held: &Value, around: Around<'_>, extent: Extent) -> Value {
    let items = field.as_array().map_or(&[][..], Vec::as_slice);
    let views = views(table, items);
    let pairs = arg.pair(around, held.items(), &views);
    let ours = held.items().iter().zip(&pairs).filter_map(|(body, pair)| match pair {
        Some(position) => Some(block(table, &items[*position], body, extent)),
        None => arg.is_ignored_item(around, body).then(|| body.clone()),
    });
    let shows_others = !arg.entries.shared || extent == Extent::Everything;
    let others = (0..items.len()).filter(|&position| {
        shows_others && !pairs.contains(&Some(position)) && !arg.is_ignored_item(around, &views[position])
    });
    let others = others.map(|position| {
        let keys = Value::object(arg.entries.keys.iter().map(|key| (*key, views[position].get(key).clone())));
        block(table, &items[position], &keys, extent)
    });
    ours.chain(others).collect()
}

/// Each item of an array, read in full.
pub(crate) fn views(table: Table, items: &[Json]) -> Vec<Value> {
    items.iter().map(|item| block(table, item, &Value::Null, Extent::Everything)).collect()
}

/// The state after an update that failed part of the way. It includes the owned values that the update did set, so that
/// deleting them from the configuration resets them.
pub(crate) fn after_failed_update(table: Table, json: &Json, prior: &Value, planned: &Value) -> Value {
    let seen = block(table, json, planned, Extent::Managed);
    block(table, json, &attempted(table, prior, planned, &seen), Extent::Managed)
}

/// The prior values, plus each newly set argument that `seen` shows as planned, plus the entries that were to be added
/// to shared collections.
fn attempted(table: Table, prior: &Value, planned: &Value, seen: &Value) -> Value {
    let mut values = prior.clone();
    for arg in table.iter().filter(|arg| arg.flow == Flow::Both) {
        let [held, wanted, seen] = [prior, planned, seen].map(|block| block.get(arg.name));
        if arg.entries.shared && !arg.entries_of(wanted).is_empty() {
            let ours = arg.entries_of(held);
            let is_new = |identity: &String| ours.iter().all(|(own, _)| own != identity);
            let added = arg.entries_of(wanted).into_iter().filter(|(identity, _)| is_new(identity));
            values.set(arg.name, arg.collect(ours.iter().cloned().chain(added)));
        } else if arg.is_omitted(held) && fill_unknowns(wanted, seen) == *seen {
            values.set(arg.name, seen.clone());
        } else if let (Some(inner), [_, ..]) = (arg.ty.table(), held.items()) {
            let [wanted, seen] = [wanted, seen].map(|other| {
                let pairs = arg.pair([prior, planned], held.items(), other.items());
                pairs.into_iter().map(|pair| counterpart(other.items(), pair))
            });
            let bodies = held.items().iter().zip(wanted.zip(seen));
            let bodies = bodies.map(|(held, (wanted, seen))| attempted(inner, held, wanted, seen));
            values.set(arg.name, bodies.collect::<Value>());
        }
    }
    values
}

/// The planned values, with each unknown taken from what was read. The engines accept no other outcome of an apply.
pub(crate) fn fill_unknowns(planned: &Value, read: &Value) -> Value {
    match planned {
        Value::Unknown if read.has_unknown() => Value::Null,
        Value::Unknown => read.clone(),
        Value::List(items) => {
            let read = read.items().iter().chain(std::iter::repeat(&Value::Null));
            items.iter().zip(read).map(|(planned, read)| fill_unknowns(planned, read)).collect()
        }
        Value::Map(entries) => {
            Value::object(entries.iter().map(|(name, value)| (name.clone(), fill_unknowns(value, read.get(name)))))
        }
        known => known.clone(),
    }
}

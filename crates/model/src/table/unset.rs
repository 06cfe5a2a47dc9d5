//! Upstream's state spells "unset" as null, empty or zero. A refresh keeps that spelling, so that no output changes.

use super::compare::{Around, counterpart};
use super::ownership::{Ownership, body_name};
use super::{Arg, Flow, Kind, Lit, Table, Type};
use crate::{Json, Value, document};

impl Arg {
    /// Whether a null in the state means "the cloud has no value", and not "we do not read this argument".
    pub(crate) fn is_read_when_null(&self, ownership: &Ownership) -> bool {
        let is_collection = matches!(self.ty, Type::List(_) | Type::Set(_) | Type::Map(_));
        let is_upstreams = ownership.is_handed_over() && is_collection && self.deprecation().is_none();
        self.flow == Flow::Both && (!matches!(self.kind, Kind::Owned) || self.omission.shown || is_upstreams)
    }

    /// An owned block of flags that are off while absent. Upstream's state has no block while all of them are.
    pub(crate) fn is_block_of_flags(&self) -> bool {
        let is_flag = |row: &Arg| {
            let is_plain = matches!(row.kind, Kind::Owned | Kind::Required) && row.flow == Flow::Both;
            is_plain && matches!(row.ty, Type::Bool) && row.decode(&Json::Null).is_zero()
        };
        let is_owned = matches!(self.kind, Kind::Owned) && self.deprecation().is_none() && !self.has_presence();
        is_owned && matches!(self.ty, Type::Block(table) if table.iter().all(is_flag))
    }

    /// Whether `held` is how upstream's state shows a field that the cloud leaves out, whatever that absence means.
    pub(crate) fn stands_for_absence(&self, held: &Value) -> bool {
        match held {
            Value::String(text) => text.is_empty(),
            Value::List(items) => items.is_empty() && self.api.absent.is_some(),
            Value::Int(0) => matches!(self.kind, Kind::Owned) || self.means_unset(held),
            _ => false,
        }
    }

    /// A flag that is on while its field is absent, and that upstream's state then shows as false.
    fn is_shown_inverted(&self) -> bool {
        matches!((self.omission.upstream_default(), self.api.absent), (Some(Lit::Bool(false)), Some(Lit::Bool(true))))
    }
}

/// Calls `edit` with each row, its name for [`Ownership`], its value, and its value in `other`. A block that both sides
/// have is entered instead.
fn each_leaf(
    table: Table,
    values: &mut Value,
    other: &Value,
    within: &str,
    edit: &mut impl FnMut(&Arg, &str, &mut Value, &Value),
) {
    for arg in table {
        let Some(value) = values.at_mut(arg.name).filter(|_| !other.is_null()) else { continue };
        let (name, theirs) = (document::join(within, arg.name), other.get(arg.name));
        match (arg.ty.table(), value) {
            (Some(inner), Value::List(bodies)) if !bodies.is_empty() && !theirs.is_empty() => {
                let pairs = arg.pair([other; 2], bodies, theirs.items());
                for (position, (body, pair)) in bodies.iter_mut().zip(pairs).enumerate() {
                    let name = body_name(&name, arg, body, position);
                    each_leaf(inner, body, counterpart(theirs.items(), pair), &name, edit);
                }
            }
            (_, value) => edit(arg, &name, value, theirs),
        }
    }
}

/// The prior state as a read needs it, in which null always means that an argument is not ours to read.
pub(crate) fn before_read(table: Table, prior: &Value, ownership: &Ownership) -> Value {
    let mut values = prior.clone();
    each_leaf(table, &mut values, prior, "", &mut |arg, _, value, _| {
        if value.is_null() && matches!(arg.kind, Kind::Owned) && !arg.omission.shown && arg.is_read_when_null(ownership)
        {
            *value = arg.ty.zero();
        } else if value.is_empty() && ownership.is_handed_over() && arg.is_block_of_flags() {
            let flags = arg.ty.table().unwrap_or_default().iter().map(|row| (row.name, false.into()));
            *value = arg.wrap(vec![Value::object(flags)]);
        }
    });
    values
}

/// Puts the prior spelling back wherever the cloud still holds nothing. Returns the flags that are false in the state
/// and on in the cloud.
pub(crate) fn after_read(table: Table, state: &mut Value, prior: &Value, ownership: &Ownership) -> Vec<String> {
    let mut inverted = Vec::new();
    each_leaf(table, state, prior, "", &mut |arg, name, value, held| {
        if held.is_null() && value.is_zero() && arg.flow == Flow::Both {
            *value = Value::Null;
        } else if held.is_empty() && arg.is_block_of_flags() && value.block().entries().all(|(_, it)| it.is_zero()) {
            *value = arg.ty.zero();
        } else if arg.is_shown_inverted() && held.as_bool() == Some(false) && ownership.is_inherited(name) {
            inverted.extend(value.is_true().then(|| name.to_owned()));
            *value = held.clone();
        }
    });
    inverted
}

/// The flags that the state shows as false while they are on in the cloud, and that the configuration sets to false.
/// That is no diff, and so has no effect.
///
/// They are never changed unasked: `ignore_changes` puts the state's false into the configuration too.
pub(crate) fn ineffective_flags(table: Table, around: Around<'_>, within: &str, ownership: &Ownership) -> Vec<String> {
    let [prior, config] = around;
    if prior == config || !ownership.has_inverted_flags() {
        return Vec::new();
    }
    let of_row = |arg: &Arg| {
        let (name, wanted, held) =
            (document::join(within, arg.name), config.get(arg.name), prior.get(arg.name).items());
        let Some(inner) = arg.ty.table() else {
            return Vec::from_iter((wanted.as_bool() == Some(false) && ownership.is_inverted(&name)).then_some(name));
        };
        let of_body = |(body, pair): (&Value, Option<usize>)| {
            let name = body_name(&name, arg, counterpart(held, pair), pair.unwrap_or_default());
            ineffective_flags(inner, [counterpart(held, pair), body], &name, ownership)
        };
        wanted.items().iter().zip(arg.pair(around, wanted.items(), held)).flat_map(of_body).collect()
    };
    table.iter().flat_map(of_row).collect()
}

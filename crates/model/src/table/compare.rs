//! Comparison by meaning, and the matching of one collection's entries with another's.

use super::{Arg, Kind, Limit, Table, Type};
use crate::{Severity, Value};

/// The prior and the new values of the block that holds a row.
pub(crate) type Around<'a> = [&'a Value; 2];

impl Type {
    /// The type of a collection's items, or this type itself.
    pub(crate) fn item(self) -> Self {
        match self {
            Self::List(item) | Self::Set(item) | Self::Map(item) => item.item(),
            _ => self,
        }
    }

    pub(crate) fn same_text(self) -> fn(&str, &str) -> bool {
        if let Self::Form(form) = self.item() { form.same } else { |wanted, held| wanted == held }
    }

    /// Whether the engines take this as a block, which is an empty list and not null when it is omitted.
    pub(crate) fn is_block(self) -> bool {
        matches!(self, Self::Block(_) | Self::Blocks(_) | Self::BlockSet(_))
    }
}

impl Arg {
    pub(crate) fn is_omitted(&self, value: &Value) -> bool {
        value.is_null() || (self.ty.is_block() && value.is_empty())
    }

    /// Whether a kept argument's value leaves the choice to the cloud.
    pub(crate) fn leaves_choice(&self, value: &Value) -> bool {
        matches!(self.kind, Kind::Kept) && self.means_unset(value) && !matches!(value, Value::Map(_))
    }

    /// Whether a value is empty, or a 0 outside the row's range. Upstream sends neither.
    pub(crate) fn means_unset(&self, value: &Value) -> bool {
        let starts_above_zero = || self.requirement.is_some_and(|must| matches!(must.limit, Limit::Range(1.., _)));
        value.is_empty() || (*value == Value::Int(0) && starts_above_zero())
    }

    /// Whether a value is a 0 outside the row's advisory range. Modules write such a 0 for an unset number.
    pub(crate) fn is_unset_number(&self, value: &Value) -> bool {
        let is_advisory = self.requirement.is_some_and(|must| must.severity == Severity::Warning);
        is_advisory && matches!(self.kind, Kind::Owned) && *value == Value::Int(0) && self.means_unset(value)
    }

    pub(crate) fn default(&self) -> Value {
        if let Kind::Defaulted(default) = self.kind { default.value() } else { Value::Null }
    }

    /// The bodies of a block's value.
    pub(crate) fn bodies<'a>(&self, value: &'a Value) -> &'a [Value] {
        if let Value::Map(_) = value { std::slice::from_ref(value) } else { value.items() }
    }

    /// The reverse of [`Arg::bodies`].
    pub(crate) fn wrap(&self, mut bodies: Vec<Value>) -> Value {
        if let Type::Single(_) = self.ty { bodies.pop().into() } else { Value::List(bodies) }
    }

    /// What tells an item of a list from the others.
    pub(crate) fn identity(&self, item: &Value) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_json().to_string(), str::to_owned);
        match (self.ty.item(), item.as_str()) {
            (Type::Form(form), Some(text)) => form.identity.map_or_else(|| text.to_owned(), |identity| identity(text)),
            _ if self.entries.keys.is_empty() => plain(item),
            _ => self.entries.keys.iter().map(|key| plain(item.get(key))).collect::<Vec<_>>().join(":"),
        }
    }

    /// The entries of a collection, each with its identity.
    pub(crate) fn entries_of<'a>(&self, value: &'a Value) -> Vec<(String, &'a Value)> {
        let items = value.items().iter().map(|item| (self.identity(item), item));
        let entries = value.entries().map(|(key, item)| (key.to_owned(), item));
        items.chain(entries).filter(|(_, item)| !item.is_null()).collect()
    }

    /// The reverse of [`Arg::entries_of`].
    pub(crate) fn collect<'a>(&self, entries: impl IntoIterator<Item = (String, &'a Value)>) -> Value {
        let entries = entries.into_iter().map(|(identity, item)| (identity, item.clone()));
        if let Type::Map(_) = self.ty { Value::object(entries) } else { entries.map(|(_, item)| item).collect() }
    }

    pub(crate) fn is_injected(&self, around: Around<'_>, identity: &str) -> bool {
        self.entries.injected.is_some_and(|test| around.iter().any(|block| !block.is_null() && test(block, identity)))
    }

    /// Whether an item of a repeated block is one that we never send.
    pub(crate) fn is_ignored_item(&self, around: Around<'_>, body: &Value) -> bool {
        self.entries.void.is_some_and(|test| test(body))
            || (self.entries.injected.is_some() && self.is_injected(around, &self.identity(body)))
    }

    /// Whether the existing value `held` satisfies `wanted`, for an argument that is no block. Null equals only null.
    pub(crate) fn same(&self, around: Around<'_>, wanted: &Value, held: &Value) -> bool {
        let same_item = |wanted: &Value, held: &Value| match (wanted, held) {
            (Value::String(wanted), Value::String(held)) => self.ty.same_text()(wanted, held),
            _ => wanted == held && !wanted.has_unknown(),
        };
        let (Value::List(_) | Value::Map(_), Value::List(_) | Value::Map(_)) = (wanted, held) else {
            return same_item(wanted, held);
        };
        let [wanted, held] = [wanted, held].map(|value| {
            let mut entries = self.entries_of(value);
            entries.retain(|(identity, _)| !self.is_injected(around, identity));
            entries
        });
        let in_order = || wanted.len() == held.len() && wanted.iter().zip(&held).all(|(a, b)| same_item(a.1, b.1));
        match self.ty {
            Type::Map(_) => in_order() && wanted.iter().zip(&held).all(|(a, b)| a.0 == b.0),
            Type::List(_) if !self.entries.unordered => in_order(),
            _ => {
                wanted.iter().all(|a| held.iter().any(|b| same_item(a.1, b.1)))
                    && held.iter().all(|b| wanted.iter().any(|a| same_item(a.1, b.1)))
            }
        }
    }

    /// Whether a collection that has unknowns could turn out to be the same as `held`.
    pub(crate) fn may_become_same(&self, around: Around<'_>, wanted: &Value, held: &Value) -> bool {
        let is_held = |(identity, item): &(String, &Value)| {
            let fits = |(own, held): &(String, &Value)| {
                (own == identity || !matches!(self.ty, Type::Map(_))) && self.same(around, item, held)
            };
            item.is_unknown() || self.is_injected(around, identity) || self.entries_of(held).iter().any(fits)
        };
        wanted.has_unknown() && !held.is_null() && self.entries_of(wanted).iter().all(is_held)
    }

    /// For each body in `wanted`, the position of its counterpart in `held`. Void and injected items have none.
    pub(crate) fn pair(&self, around: Around<'_>, wanted: &[Value], held: &[Value]) -> Vec<Option<usize>> {
        let table = self.ty.table().unwrap_or_default();
        let mut free: Vec<bool> = held.iter().map(|body| !self.is_ignored_item(around, body)).collect();
        let mut pairs = vec![None; wanted.len()];
        let mut pass = |fits: &dyn Fn(&Value, &Value) -> bool| {
            for (pair, body) in pairs.iter_mut().zip(wanted) {
                if pair.is_none() && !self.is_ignored_item(around, body) {
                    *pair = (0..held.len()).find(|&position| free[position] && fits(body, &held[position]));
                    pair.inspect(|&position| free[position] = false);
                }
            }
        };
        if !self.entries.keys.is_empty() {
            let keys = || table.iter().filter(|arg| self.entries.keys.contains(&arg.name));
            let same_key = |key: &Arg, a: &Value, b: &Value| {
                let (x, y) = (a.get(key.name), b.get(key.name));
                key.same([a, b], x, y) || (x.is_zero() && y.is_zero())
            };
            pass(&|a, b| keys().all(|key| same_key(key, a, b)));
            // If the cloud chooses the key, such as a generated name, items can be paired only by their order.
            pass(&|a, b| keys().all(|key| key.leaves_choice(a.get(key.name)) || same_key(key, a, b)));
        } else if self.is_unordered() {
            pass(&|a, b| fits(table, a, b, Value::is_zero));
            pass(&|a, b| fits(table, a, b, |_| true));
        } else {
            pass(&|_, _| true);
        }
        pairs
    }

    pub(crate) fn is_unordered(&self) -> bool {
        self.entries.unordered || matches!(self.ty, Type::BlockSet(_))
    }
}

/// Whether `held` has all that `wanted` sets. Where `wanted` sets nothing, the held value must pass `accepts_extra`.
fn fits(table: Table, wanted: &Value, held: &Value, accepts_extra: fn(&Value) -> bool) -> bool {
    table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)).all(|arg| {
        let (a, b) = (wanted.get(arg.name), held.get(arg.name));
        match arg.ty.table() {
            _ if arg.is_omitted(a) || a.is_unknown() => accepts_extra(b),
            Some(inner) => {
                let (a, b) = (arg.bodies(a), arg.bodies(b));
                a.len() == b.len() && a.iter().all(|a| b.iter().any(|b| fits(inner, a, b, accepts_extra)))
            }
            None => arg.same([wanted, held], a, b),
        }
    })
}

/// The body that [`Arg::pair`] found, or null.
pub(crate) fn counterpart(bodies: &[Value], pair: Option<usize>) -> &Value {
    pair.and_then(|position| bodies.get(position)).unwrap_or(&Value::Null)
}

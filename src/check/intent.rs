//! Works out what was configured. A plan mixes that with upstream's defaults, its zeros for "unset" and what the
//! cloud filled in, and lists no expressions for `dynamic` blocks, so the answer has two bounds.

use poolwright_model::table::Kind;
use poolwright_model::{Arg, Json, Lit, Table, Type, Value};

/// A finding counts only if it holds for both.
#[derive(Default)]
pub struct Intent {
    /// All that may have been configured.
    pub most: Value,
    /// Without what may have been left out.
    pub least: Value,
}

/// Joins a plan's `after` and `after_unknown`.
pub fn with_unknowns(known: &Json, unknown: &Json) -> Value {
    match (known, unknown) {
        (_, Json::Bool(true)) => Value::Unknown,
        (Json::Array(_), Json::Array(marks)) | (Json::Null, Json::Array(marks)) if !marks.is_empty() => {
            let length = marks.len().max(known.as_array().map_or(0, Vec::len));
            (0..length).map(|position| with_unknowns(&known[position], &unknown[position])).collect()
        }
        (Json::Object(_), Json::Object(marks)) | (Json::Null, Json::Object(marks)) if !marks.is_empty() => {
            let unmarked = known.as_object().into_iter().flatten().filter(|(key, _)| !marks.contains_key(*key));
            let keys = unmarked.map(|(key, _)| key).chain(marks.keys());
            Value::object(keys.map(|key| (key.clone(), with_unknowns(&known[key], &unknown[key]))))
        }
        _ => known.into(),
    }
}

/// What the plan's copy of the configuration says of one argument.
#[derive(Clone, Copy, PartialEq)]
enum Written<'a> {
    Literally,
    /// As an expression, which may have come out as null.
    ByReference,
    /// Holds the expressions of each body.
    AsBlocks(&'a Json),
    No,
    CannotTell,
}

impl<'a> Written<'a> {
    fn of(arg: &Arg, name: &str, expressions: Option<&'a Json>) -> Self {
        let is_block = arg.ty.table().is_some();
        match expressions.map(|all| &all[name]) {
            None => Self::CannotTell,
            Some(Json::Null) if is_block => Self::CannotTell,
            Some(Json::Null) => Self::No,
            Some(bodies @ Json::Array(_)) => Self::AsBlocks(bodies),
            Some(expression) => match expression.get("constant_value") {
                Some(Json::Null) => Self::No,
                Some(_) => Self::Literally,
                None => Self::ByReference,
            },
        }
    }
}

/// Whether a provider puts a value of its own, or an unknown, where this is omitted.
fn is_filled_in(arg: &Arg) -> bool {
    matches!(arg.kind, Kind::Kept) || arg.cloud_filled || arg.shown
}

/// Whether the argument would have this value if it were omitted.
fn may_be_unset(arg: &Arg, after: &Value, before: &Value) -> bool {
    match arg.kind {
        Kind::Required => false,
        Kind::Defaulted(default) => *after == default.value(),
        _ if is_filled_in(arg) && (after.is_unknown() || after == before) => true,
        // A zero in a new object was written by someone. In an old one it may be how the state spells "unset".
        _ if after.is_zero() => after.is_empty() || !before.is_null(),
        _ => arg.upstream_default.map(Lit::value).as_ref() == Some(after),
    }
}

impl Intent {
    pub fn of(table: Table, after: &Value, before: &Value, expressions: Option<&Json>) -> Self {
        let Value::Map(_) = after else { return Self::exactly(after) };
        let mut intent = Self::exactly(&Value::Map(Default::default()));
        for arg in table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
            for name in arg.names().filter(|name| !after.get(name).is_null()) {
                let written = Written::of(arg, name, expressions);
                let Self { most, least } = Self::of_argument(arg, written, after.get(name), before.get(name));
                intent.most.set(name, most);
                intent.least.set(name, least);
            }
        }
        intent
    }

    fn exactly(value: &Value) -> Self {
        Self { most: value.clone(), least: value.clone() }
    }

    fn of_argument(arg: &Arg, written: Written, after: &Value, before: &Value) -> Self {
        let is_block = arg.ty.table().is_some();
        let mut intent = match (arg.ty.table(), after) {
            (_, Value::Unknown) if written == Written::No => return Self::default(),
            (Some(_), Value::Unknown) if written == Written::CannotTell && is_filled_in(arg) => return Self::default(),
            (Some(table), Value::List(bodies)) => {
                // A set's bodies come in another order than they were written, and `dynamic` ones are not listed.
                let is_in_order = bodies.len() == 1 || !matches!(arg.ty, Type::BlockSet(_));
                let expressions = |position: usize| match written {
                    Written::AsBlocks(Json::Array(all)) if all.len() == bodies.len() && is_in_order => {
                        all.get(position)
                    }
                    _ => None,
                };
                let each = bodies.iter().enumerate().map(|(position, body)| {
                    let before = before.items().get(position).unwrap_or(&Value::Null);
                    let Self { most, least } = Self::of(table, body, before, expressions(position));
                    (most, least)
                });
                let (most, least) = each.unzip();
                Self { most: Value::List(most), least: Value::List(least) }
            }
            _ => Self::exactly(after),
        };
        let is_doubtful = match written {
            Written::Literally | Written::AsBlocks(_) => false,
            Written::No => true,
            Written::CannotTell if is_block => is_filled_in(arg) && after == before,
            Written::ByReference | Written::CannotTell => may_be_unset(arg, after, before),
        };
        if is_doubtful {
            intent.least = Value::Null;
        }
        intent
    }
}

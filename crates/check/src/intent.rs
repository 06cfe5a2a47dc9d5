//! Works out what the user configured. A saved plan mixes that with upstream's defaults, its zero values for unset
//! arguments and what the cloud filled in, and lists no expressions for `dynamic` blocks. So the answer is a lower and
//! an upper bound.

use poolwright_model::table::Kind;
use poolwright_model::{Arg, Json, Lit, Table, Type, Value};

use super::references::{Scope, UnknownKind};

/// Bounds on a resource's configuration. A finding counts only if it holds for everything from `least` to `possible`.
#[derive(Default)]
pub(crate) struct Intent {
    /// All that may have been configured, and the known values that the plan has for what was not.
    pub most: Value,
    /// `most` without the arguments that are known to be omitted.
    pub possible: Value,
    /// Only the arguments that are known to be configured.
    pub least: Value,
}

/// How to read a new object's computed block that the plan shows as unknown. It is nearly always omitted (`Likely`),
/// but a `dynamic` block whose `for_each` is unknown looks the same (`Conservative`).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Likely,
    Conservative,
}

/// The inputs that all of a resource's arguments share.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a, 's> {
    pub scope: &'s Scope<'a>,
    pub reading: Reading,
}

/// Joins a plan's `after` and `after_unknown`.
pub(crate) fn with_unknowns(known: &Json, unknown: &Json) -> Value {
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
enum Declared<'a> {
    Literally,
    /// An expression, which may have evaluated to null.
    ByReference(&'a Json),
    /// An expression that refers to a null, which a function such as `coalesce` may have turned into a value.
    AsNull,
    /// Nested blocks, with the expressions of each body.
    AsBlocks(&'a Json),
    Omitted,
    CannotTell,
}

impl<'a> Declared<'a> {
    fn of(arg: &Arg, name: &str, expressions: Option<&'a Json>) -> Self {
        let is_block = arg.ty.table().is_some();
        match expressions.map(|all| &all[name]) {
            None => Self::CannotTell,
            Some(Json::Null) if is_block => Self::CannotTell,
            Some(Json::Null) => Self::Omitted,
            Some(bodies @ Json::Array(_)) => Self::AsBlocks(bodies),
            Some(expression) => match expression.get("constant_value") {
                Some(Json::Null) => Self::Omitted,
                Some(_) => Self::Literally,
                None => Self::ByReference(expression),
            },
        }
    }

    /// Refines a reference by the value that it refers to, if the planned value agrees with that.
    fn traced(self, arg: &Arg, after: &Value, before: &Value, Inputs { scope, reading }: Inputs<'a, '_>) -> Self {
        let may_be_set = || match arg.ty.table() {
            None => scope.may_be_unknown(arg.name, None),
            Some(_) if before.is_null() => reading == Reading::Conservative,
            Some(_) => scope.unknowns() > UnknownKind::None,
        };
        let is_left_to_cloud = after.is_unknown() && is_filled_in(arg);
        match self {
            Self::CannotTell if is_left_to_cloud && !may_be_set() => Self::Omitted,
            Self::ByReference(expression) if is_left_to_cloud && !scope.may_be_unknown(arg.name, Some(expression)) => {
                Self::Omitted
            }
            Self::ByReference(expression) if !after.is_unknown() => match scope.source_of(expression) {
                Some(Json::Null) => Self::AsNull,
                // `var.on ? true : null` lists the same reference as `var.on`.
                Some(Json::Bool(false)) => self,
                Some(source) if *source == after.to_json() => Self::Literally,
                _ => self,
            },
            _ => self,
        }
    }
}

/// Whether a provider puts a value of its own, or an unknown, where this is omitted.
fn is_filled_in(arg: &Arg) -> bool {
    matches!(arg.kind, Kind::Kept) || arg.omission.cloud_filled || arg.omission.shown
}

/// Upstream plans a nested map that has one unknown entry as null, and marks nothing as unknown.
fn hides_an_unknown<'a>(arg: &Arg, name: &str, expressions: Option<&'a Json>, inputs: Inputs<'a, '_>) -> bool {
    let Type::Map(_) = arg.ty else { return false };
    let Declared::ByReference(expression) = Declared::of(arg, name, expressions) else { return false };
    inputs.scope.may_be_unknown(arg.name, Some(expression)) && inputs.scope.source_of(expression).is_none()
}

/// Whether the argument would have this value if it were omitted.
fn may_be_unset(arg: &Arg, after: &Value, before: &Value) -> bool {
    match arg.kind {
        Kind::Required => false,
        Kind::Defaulted(default) => *after == default.value(),
        _ if is_filled_in(arg) && (after.is_unknown() || after == before) => true,
        // An omitted argument would keep the cloud's value. So a planned zero was configured, and will be sent.
        _ if is_filled_in(arg) && !after.is_empty() && after.is_zero() => false,
        // An omitted list of a new object would be planned as unknown, so this one was configured.
        _ if is_filled_in(arg) && before.is_null() && matches!(arg.ty, Type::List(_) | Type::Set(_)) => false,
        // In a new object, a zero was configured. In an existing one, it may be how the state stores "unset".
        _ if after.is_zero() => after.is_empty() || !before.is_null(),
        _ => arg.omission.upstream_default().map(Lit::value).as_ref() == Some(after),
    }
}

impl Intent {
    pub(crate) fn of<'a>(
        table: Table,
        after: &Value,
        before: &Value,
        expressions: Option<&'a Json>,
        inputs: Inputs<'a, '_>,
    ) -> Self {
        let Value::Map(_) = after else { return Self::exactly(after) };
        let mut intent = Self::exactly(&Value::Map(Default::default()));
        for arg in table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
            for name in arg.names() {
                let (after, before) = match after.get(name) {
                    Value::Null if hides_an_unknown(arg, name, expressions, inputs) => {
                        (&Value::Unknown, before.get(name))
                    }
                    Value::Null => continue,
                    after => (after, before.get(name)),
                };
                let declared = Declared::of(arg, name, expressions).traced(arg, after, before, inputs);
                let Self { most, possible, least } = Self::of_argument(arg, declared, after, before, inputs);
                intent.most.set(name, most);
                intent.possible.set(name, possible);
                intent.least.set(name, least);
            }
        }
        intent
    }

    fn exactly(value: &Value) -> Self {
        Self { most: value.clone(), possible: value.clone(), least: value.clone() }
    }

    fn of_argument<'a>(
        arg: &Arg,
        declared: Declared<'a>,
        after: &Value,
        before: &Value,
        inputs: Inputs<'a, '_>,
    ) -> Self {
        let intent = match (arg.ty.table(), after) {
            (_, Value::Unknown) if declared == Declared::Omitted => return Self::default(),
            (Some(table), Value::List(bodies)) => {
                // A set's bodies come in another order than they were written, and `dynamic` ones are not listed.
                let is_in_order = bodies.len() == 1 || !matches!(arg.ty, Type::BlockSet(_));
                let expressions = |position: usize| match declared {
                    Declared::AsBlocks(Json::Array(all)) if all.len() == bodies.len() && is_in_order => {
                        all.get(position)
                    }
                    _ => None,
                };
                let each = bodies.iter().enumerate().map(|(position, body)| {
                    let before = before.items().get(position).unwrap_or(&Value::Null);
                    let Self { most, possible, least } = Self::of(table, body, before, expressions(position), inputs);
                    (most, possible, least)
                });
                let (most, possible, least) = each.collect();
                Self { most: Value::List(most), possible: Value::List(possible), least: Value::List(least) }
            }
            _ => Self::exactly(after),
        };
        let is_doubtful = match declared {
            Declared::Literally | Declared::AsBlocks(_) => false,
            Declared::Omitted | Declared::AsNull if may_be_unset(arg, after, before) => {
                return Self { most: intent.most, ..Self::default() };
            }
            // Omitting the argument would give another value, so this one comes from `ignore_changes` or from a default
            // that we do not know.
            Declared::Omitted => true,
            Declared::CannotTell if arg.ty.table().is_some() => is_filled_in(arg) && after == before,
            Declared::ByReference(_) | Declared::AsNull | Declared::CannotTell => may_be_unset(arg, after, before),
        };
        if is_doubtful { Self { least: Value::Null, ..intent } } else { intent }
    }
}

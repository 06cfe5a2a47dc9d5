//! Listings of a table's rows, and values brought into a table's shape.

use super::{Arg, Flow, Table, Type, Update};
use crate::{Path, Value, document};

/// A row with all that it takes from the blocks around it.
#[derive(Clone, Debug)]
pub struct Row {
    /// The row as it is declared.
    pub arg: &'static Arg,
    /// Dotted, from the resource.
    pub argument: String,
    /// Dotted, from the document's root. `None` for what is no field of the API.
    pub field: Option<String>,
    /// Never [`Update::AsParent`].
    pub update: Update,
}

/// Every row of a table, each block before its own rows.
pub fn rows(table: Table) -> Vec<Row> {
    fn add(rows: &mut Vec<Row>, table: Table, parent: Option<&Row>, ceiling: Update) {
        for arg in table {
            let inherited = parent.map_or(Update::InPlace, |parent| parent.update);
            let within = parent.map_or(Some(""), |parent| parent.field.as_deref());
            let row = Row {
                arg,
                argument: document::join(parent.map_or("", |parent| &parent.argument), arg.name),
                field: within.filter(|_| arg.flow != Flow::Local).map(|within| document::join(within, arg.path)),
                update: if arg.update == Update::AsParent { inherited } else { arg.update }.min(ceiling),
            };
            rows.push(row.clone());
            add(rows, arg.ty.table().unwrap_or_default(), Some(&row), ceiling.min(arg.changing.ceiling));
        }
    }
    let mut rows = Vec::new();
    add(&mut rows, table, None, Update::Replace);
    rows
}

impl Arg {
    /// The current name, then the former ones.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.compatibility.former_names.iter().copied())
    }

    /// The path of one of this block's bodies.
    pub(crate) fn body_path(&self, path: &Path, position: usize) -> Path {
        if let Type::Single(_) = self.ty { path.clone() } else { path.index(position) }
    }
}

/// Brings values from any release into the table's shape: what the table lacks is dropped, types are converted, and
/// a value under a former name is also put under the current one.
pub fn conform(table: Table, values: &Value) -> Value {
    let Value::Map(_) = values else { return if values.is_unknown() { Value::Unknown } else { Value::Null } };
    let mut conformed = Value::Map(Default::default());
    for arg in table {
        for name in arg.compatibility.former_names {
            conformed.set(name, convert(arg.ty, values.get(name)));
        }
        let given = arg.names().map(|name| values.get(name)).find(|value| !arg.is_omitted(value));
        conformed.set(arg.name, convert(arg.ty, given.unwrap_or(&Value::Null)));
    }
    conformed
}

/// A value as the type holds it, or null where there is no such conversion.
pub(crate) fn convert(ty: Type, value: &Value) -> Value {
    match (ty, value) {
        (_, Value::Unknown) => Value::Unknown,
        (_, Value::Null) if ty.is_block() => ty.zero(),
        (Type::Bool, Value::Bool(_)) | (Type::Int | Type::Float, Value::Int(_) | Value::Float(_)) => value.clone(),
        (Type::Bool, Value::String(text)) => text.to_ascii_lowercase().parse::<bool>().ok().into(),
        (Type::Int, Value::String(text)) => text.parse::<i64>().ok().into(),
        (Type::Float, Value::String(text)) => text.parse::<f64>().ok().filter(|number| number.is_finite()).into(),
        (Type::Text | Type::Form(_), Value::String(_)) => value.clone(),
        (Type::Text | Type::Form(_), Value::Bool(_) | Value::Int(_) | Value::Float(_)) => {
            value.to_json().to_string().into()
        }
        (Type::List(item) | Type::Set(item), Value::List(items)) => items.iter().map(|i| convert(*item, i)).collect(),
        (Type::Map(item), Value::Map(entries)) => {
            Value::object(entries.iter().map(|(key, i)| (key.clone(), convert(*item, i))))
        }
        (Type::Single(table), _) => conform(table, value),
        (_, Value::List(bodies)) => {
            ty.table().map(|t| bodies.iter().map(|body| conform(t, body)).collect::<Value>()).into()
        }
        _ => Value::Null,
    }
}

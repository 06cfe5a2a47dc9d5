//! Reads ids, texts and regions out of a resource's values.

use poolwright_model::{Diagnostic, Import, Value};

/// Parses the resource id in `attribute`.
pub(crate) fn id_in<T: std::str::FromStr<Err = String>>(values: &Value, attribute: &str) -> Result<T, Diagnostic> {
    let text = values.get(attribute).as_str().unwrap_or_default();
    text.parse()
        .map_err(|problem| Diagnostic::error(format!("Invalid {attribute}"), format!("In {text:?}, {problem}.")))
}

/// The state that an import starts from, for a type that is imported by its id alone.
pub(crate) fn imported_id<T: std::str::FromStr<Err = String> + ToString>(import: &Import) -> Result<Value, Diagnostic> {
    let given = if let Import::Id(id) = import { id.trim() } else { "" };
    let id: T = id_in(&Value::object([("id", given.into())]), "id")?;
    Ok(Value::object([("id", id.to_string().into())]))
}

pub(crate) fn text(values: &Value, argument: &str) -> String {
    values.at(argument).as_str().unwrap_or_default().to_owned()
}

/// Azure's own spelling of a region, such as `westeurope`.
pub(crate) fn region(values: &Value) -> String {
    normalise_region(&text(values, "location"))
}

pub(crate) fn normalise_region(location: &str) -> String {
    location.replace(' ', "").to_lowercase()
}

/// The top-level arguments that `keeps` accepts.
pub(crate) fn only_arguments(values: &Value, keeps: impl Fn(&str) -> bool) -> Value {
    Value::object(
        values.entries().filter(|(name, _)| keeps(name)).map(|(name, value)| (name.to_owned(), value.clone())),
    )
}

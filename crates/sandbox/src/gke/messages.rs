//! GKE's JSON layer: refuses unknown fields and bad values, drops zeros, and spells numbers and times its own way.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::refusal::{Refusal, Result};
use crate::fields::is_zero;

struct Field {
    name: &'static str,
    kind: &'static str,
    keeps_zero: bool,
    output_only: bool,
}

static MESSAGES: LazyLock<HashMap<&str, Vec<Field>>> = LazyLock::new(|| {
    let mut messages: HashMap<_, Vec<_>> = HashMap::new();
    let mut current = "";
    for word in
        include_str!("messages.txt").lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
    {
        let Some((name, kind)) = word.split_once(':') else {
            current = word;
            messages.insert(current, Vec::new());
            continue;
        };
        messages.entry(current).or_default().push(Field {
            name: name.trim_start_matches(['?', '!']),
            kind,
            keeps_zero: name.starts_with('?'),
            output_only: name.starts_with('!'),
        });
    }
    messages
});

/// Validates a request body against the message type `message`, and normalizes it as GKE does.
pub(super) fn decode(message: &str, body: &Value) -> Result<Value> {
    let mut decoder = Decoder::default();
    let decoded = decoder.value(message, body, "");
    if decoder.problems.is_empty() { Ok(decoded) } else { Err(Refusal::malformed(decoder.problems.join("\n"))) }
}

pub(super) fn snake_case(name: &str) -> String {
    name.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect()
}

#[derive(Default)]
struct Decoder {
    problems: Vec<String>,
}

impl Decoder {
    fn value(&mut self, kind: &str, value: &Value, path: &str) -> Value {
        let decoded = if let Some(item) = inside(kind, '[', ']') {
            value.as_array().map(|items| {
                items.iter().enumerate().map(|(i, value)| self.value(item, value, &format!("{path}[{i}]"))).collect()
            })
        } else if let Some(item) = inside(kind, '{', '}') {
            value.as_object().map(|entries| {
                entries.iter().map(|(key, value)| (key, self.value(item, value, &format!("{path}[{key}]")))).collect()
            })
        } else if let Some(fields) = MESSAGES.get(kind) {
            value.as_object().map(|object| self.message(fields, object, path))
        } else {
            scalar(kind, value)
        };
        decoded.unwrap_or_else(|| {
            let expected = if kind.starts_with('(') { "enum" } else { kind };
            self.problems.push(format!("Invalid value at '{path}' (TYPE_{}), {value}", expected.to_uppercase()));
            Value::Null
        })
    }

    fn message(&mut self, fields: &[Field], object: &Map<String, Value>, path: &str) -> Value {
        let mut decoded = Map::new();
        for (name, value) in object {
            let Some(field) = fields.iter().find(|field| field.name == name || snake_case(field.name) == *name) else {
                self.problems.push(format!(
                    "Invalid JSON payload received. Unknown name {name:?} at '{path}': Cannot find field."
                ));
                continue;
            };
            if value.is_null() {
                continue;
            }
            let value = self.value(field.kind, value, format!("{path}.{}", snake_case(name)).trim_start_matches('.'));
            if !field.output_only && (field.keeps_zero || !is_default(field.kind, &value)) {
                decoded.insert(field.name.to_owned(), value);
            }
        }
        Value::Object(decoded)
    }
}

fn inside(kind: &str, open: char, close: char) -> Option<&str> {
    kind.strip_prefix(open)?.strip_suffix(close)
}

fn is_default(kind: &str, value: &Value) -> bool {
    match inside(kind, '(', ')') {
        Some(names) => names.split('|').next() == value.as_str(),
        None if kind == "int64" => value == "0",
        None => is_zero(value) && !MESSAGES.contains_key(kind),
    }
}

fn scalar(kind: &str, value: &Value) -> Option<Value> {
    let integer = || value.as_i64().or_else(|| value.as_str()?.parse().ok());
    if let Some(names) = inside(kind, '(', ')') {
        return names.split('|').find(|name| value == name).map(Value::from);
    }
    Some(match kind {
        "string" => value.as_str()?.into(),
        "bool" => value.as_bool()?.into(),
        "int32" => i32::try_from(integer()?).ok()?.into(),
        "int64" => integer()?.to_string().into(),
        "float" => value.as_number()?.clone().into(),
        "time" => value.as_str()?.parse::<jiff::Timestamp>().ok()?.to_string().into(),
        "duration" => duration(value.as_str()?)?.into(),
        _ => return None,
    })
}

/// Seconds, with 0, 3, 6 or 9 decimals.
fn duration(text: &str) -> Option<String> {
    let number = text.strip_suffix('s')?;
    let (seconds, fraction) = number.split_once('.').unwrap_or((number, ""));
    let seconds: i64 = seconds.parse().ok()?;
    if fraction.len() > 9 || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some(match fraction.trim_end_matches('0') {
        "" => format!("{seconds}s"),
        digits => format!("{seconds}.{digits:0<width$}s", width = digits.len().next_multiple_of(3)),
    })
}

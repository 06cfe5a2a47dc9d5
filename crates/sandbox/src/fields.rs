//! Reading and writing JSON by dotted path, where an absent field reads as its zero.

use serde_json::{Map, Value};

pub(crate) trait Fields {
    /// Null if absent.
    fn at(&self, path: &str) -> &Value;
    /// Sets a field, making the objects above it. Null removes it.
    fn put(&mut self, path: &str, value: impl Into<Value>);
    /// Adds every field of `defaults` that is absent, at any depth.
    fn fill(&mut self, defaults: Value);

    fn has(&self, path: &str) -> bool {
        !self.at(path).is_null()
    }

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    /// Reads a number or a numeric string, since Google sends an int64 as a string.
    fn number(&self, path: &str) -> i64 {
        self.at(path).as_i64().or_else(|| self.text(path).parse().ok()).unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map(Vec::as_slice).unwrap_or_default()
    }

    fn texts(&self, path: &str) -> Vec<String> {
        self.items(path).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    fn entries(&self, path: &str) -> impl Iterator<Item = (&str, &Value)> {
        self.at(path).as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn clear(&mut self, path: &str) {
        self.put(path, Value::Null);
    }

    /// Sets a field, or removes it if the value is zero or empty, as the APIs omit such fields.
    fn put_nonzero(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        self.put(path, if is_zero(&value) { Value::Null } else { value });
    }

    /// Replaces the fields that `patch` holds, and keeps the object's others.
    fn overlay(&mut self, path: &str, patch: &Value) {
        let mut fields = self.at(path).as_object().cloned().unwrap_or_default();
        fields.extend(patch.as_object().cloned().unwrap_or_default());
        self.put(path, fields);
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, name| &value[name])
    }

    fn put(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        if value.is_null() && !self.has(path) {
            return;
        }
        if !self.is_object() {
            *self = Value::Object(Map::new());
        }
        let Value::Object(fields) = self else { return };
        match path.split_once('.') {
            Some((name, rest)) => fields.entry(name).or_insert(Value::Null).put(rest, value),
            None if value.is_null() => drop(fields.remove(path)),
            None => drop(fields.insert(path.to_owned(), value)),
        }
    }

    fn fill(&mut self, defaults: Value) {
        if self.is_null() && defaults.is_object() {
            *self = Value::Object(Map::new());
        }
        match (self, defaults) {
            (Value::Object(fields), Value::Object(defaults)) => {
                for (name, default) in defaults.into_iter().filter(|(_, default)| !default.is_null()) {
                    fields.entry(name).or_insert(Value::Null).fill(default);
                }
            }
            (absent @ Value::Null, defaults) => *absent = defaults,
            _ => {}
        }
    }
}

pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

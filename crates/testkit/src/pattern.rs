//! Patterns over JSON. tests/scenarios/README.md lists their forms.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

const ABSENT: &str = "<absent>";

/// Checks a value against a pattern, and names the first part that differs.
pub fn check(pattern: &Value, actual: &Value) -> Result<()> {
    check_at("", pattern, actual)
}

fn check_at(path: &str, pattern: &Value, actual: &Value) -> Result<()> {
    let fits = match (pattern, actual) {
        (Value::String(word), _) if word == ABSENT => actual.is_null(),
        (Value::String(word), _) if word == "<present>" => !actual.is_null(),
        (Value::String(word), _) if word == "<empty>" => is_empty(actual),
        (Value::Object(entries), _) if !entries.is_empty() => {
            return entries.iter().try_for_each(|(key, pattern)| check_entry(path, key, pattern, actual));
        }
        (Value::Array(patterns), Value::Array(items)) if patterns.len() == items.len() => {
            let mut pairs = patterns.iter().zip(items).enumerate();
            return pairs.try_for_each(|(index, (pattern, item))| check_at(&format!("{path}[{index}]"), pattern, item));
        }
        (Value::Number(expected), Value::Number(number)) => expected.as_f64() == number.as_f64(),
        _ => pattern == actual,
    };
    ensure!(fits, "{} is {actual}, expected {pattern}", subject(path));
    Ok(())
}

fn check_entry(path: &str, key: &str, pattern: &Value, actual: &Value) -> Result<()> {
    let holds = |pattern: &Value| match (pattern, actual) {
        (Value::String(part), Value::String(text)) => text.contains(part),
        _ => actual.as_array().is_some_and(|items| items.iter().any(|item| check(pattern, item).is_ok())),
    };
    let fits = match (key, pattern) {
        ("<contains>", Value::Array(patterns)) => patterns.iter().all(holds),
        ("<lacks>", Value::Array(patterns)) => !patterns.iter().any(holds),
        ("<unordered>", Value::Array(patterns)) => length(actual) == Some(patterns.len()) && patterns.iter().all(holds),
        ("<length>", _) => length(actual).is_some_and(|length| *pattern == length),
        ("<exactly>", _) => pattern == actual,
        _ if key.starts_with('<') => bail!("{key} = {pattern} is not a pattern"),
        _ => return check_at(&format!("{path}.{key}"), pattern, child(actual, key)),
    };
    ensure!(fits, "{} is {actual}, expected {key} {pattern}", subject(path));
    Ok(())
}

/// A number picks an item of a list, and a name steps into a block that appears once.
fn child<'a>(parent: &'a Value, key: &str) -> &'a Value {
    match (parent.as_array().map(Vec::as_slice), key.parse::<usize>()) {
        (Some(_), Ok(index)) => &parent[index],
        (Some([only]), Err(_)) => &only[key],
        _ => &parent[key],
    }
}

fn length(value: &Value) -> Option<usize> {
    value.as_array().map(Vec::len).or(value.as_object().map(Map::len))
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value == "" || length(value) == Some(0)
}

fn subject(path: &str) -> &str {
    path.strip_prefix('.').unwrap_or(if path.is_empty() { "it" } else { path })
}

/// A JSON merge patch in which `"<absent>"` removes, as TOML has no null.
pub(crate) fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                if value == ABSENT {
                    target.remove(key);
                } else {
                    merge(target.entry(key).or_insert_with(|| Map::new().into()), value);
                }
            }
        }
        (target, _) => *target = with_nulls(patch),
    }
}

/// The value with null in place of each `"<absent>"`.
pub(crate) fn with_nulls(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), with_nulls(value))).collect(),
        Value::Array(items) => items.iter().map(with_nulls).collect(),
        _ if value == ABSENT => Value::Null,
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_form_fits_and_its_twin_does_not() {
        let actual = json!({"size": 1, "taints": ["a", "b"], "tags": {}, "block": [{"name": "pool"}]});
        for (fits, twin) in [
            (json!({"size": 1.0}), json!({"size": 2})),
            (json!({"other": "<absent>"}), json!({"tags": "<absent>"})),
            (json!({"tags": "<present>"}), json!({"other": "<present>"})),
            (json!({"tags": "<empty>"}), json!({"taints": "<empty>"})),
            (json!({"tags": {}}), json!({})),
            (json!({"taints": ["a", "b"]}), json!({"taints": ["a"]})),
            (json!({"taints": {"<unordered>": ["b", "a"]}}), json!({"taints": {"<unordered>": ["b"]}})),
            (json!({"taints": {"<contains>": ["b"]}}), json!({"taints": {"<contains>": ["b", "c"]}})),
            (json!({"taints": {"<lacks>": ["c"]}}), json!({"taints": {"<lacks>": ["c", "b"]}})),
            (json!({"taints": {"<length>": 2}}), json!({"taints": {"<size>": 2}})),
            (json!({"taints": {"1": "b"}}), json!({"taints": {"0": "b"}})),
            (json!({"block": {"name": {"<contains>": ["oo"]}}}), json!({"block": {"name": "oo"}})),
            (json!({"block": {"<exactly>": [{"name": "pool"}]}}), json!({"<exactly>": {"size": 1}})),
        ] {
            check(&fits, &actual).unwrap();
            assert!(check(&twin, &actual).is_err(), "{twin}");
        }
    }

    #[test]
    fn a_merge_adds_replaces_and_removes() {
        let mut target = json!({"keep": 1, "drop": 2, "list": [1]});
        merge(&mut target, &json!({"drop": "<absent>", "list": [2], "new": {"on": true}}));
        assert_eq!(target, json!({"keep": 1, "list": [2], "new": {"on": true}}));
    }
}

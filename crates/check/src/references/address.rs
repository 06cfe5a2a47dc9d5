//! The syntax of module addresses and of references.

use poolwright_model::Json;

/// One call on the way to a module instance.
pub(crate) struct Call<'a> {
    pub name: &'a str,
    /// `["x"]`, `[0]` or nothing.
    pub key: &'a str,
    /// The address of the module instance that this call makes.
    pub address: &'a str,
}

/// The calls in an address such as `module.a["x.y"].module.b[0]`.
pub(crate) fn calls(module_address: &str) -> Vec<Call<'_>> {
    let (mut calls, mut rest) = (Vec::new(), module_address);
    while let Some(named) = rest.trim_start_matches('.').strip_prefix("module.") {
        let (name, keyed) = split_name(named);
        let (key, after) = split_key(keyed);
        calls.push(Call { name, key, address: &module_address[..module_address.len() - after.len()] });
        rest = after;
    }
    calls
}

pub(super) fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

/// Splits off a leading key with its brackets, if there is one.
fn split_key(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends_key = |letter| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        letter == ']' && !is_quoted
    };
    text.split_at(if text.starts_with('[') { text.find(ends_key).map_or(text.len(), |end| end + 1) } else { 0 })
}

pub(super) fn parse_key(key: &str) -> Option<Json> {
    serde_json::from_str(key.strip_prefix('[')?.strip_suffix(']')?).ok()
}

pub(super) fn item<'a>(collection: &'a Json, key: &Json) -> Option<&'a Json> {
    match key {
        Json::String(name) => collection.get(name),
        _ => collection.get(usize::try_from(key.as_u64()?).ok()?),
    }
}

/// Follows steps such as `.pools["a"].size`.
pub(super) fn traverse<'a>(mut value: &'a Json, mut steps: &str) -> Option<&'a Json> {
    while !steps.is_empty() {
        let (step, rest) = steps.strip_prefix('.').map_or_else(|| split_key(steps), split_name);
        value = if steps.starts_with('.') { value.get(step)? } else { item(value, &parse_key(step)?)? };
        steps = rest;
    }
    Some(value)
}

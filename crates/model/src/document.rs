//! Dotted paths into an API's JSON, none of which panics on an unexpected shape.

use crate::Json;

fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|key| !key.is_empty())
}

/// What is at `path`, or null.
pub fn get<'a>(json: &'a Json, path: &str) -> &'a Json {
    keys(path).fold(json, |node, key| &node[key])
}

/// The place at `path`, with objects made on the way.
pub fn entry<'a>(json: &'a mut Json, path: &str) -> &'a mut Json {
    keys(path).fold(json, |node, key| {
        if !node.is_object() {
            *node = Json::Object(Default::default());
        }
        &mut node[key]
    })
}

/// Puts `value` at `path`. A null removes the field.
pub fn set(json: &mut Json, path: &str, value: impl Into<Json>) {
    match value.into() {
        Json::Null if !path.is_empty() => drop(take(json, path)),
        value => *entry(json, path) = value,
    }
}

/// Removes and returns what is at `path`, or null.
pub fn take(json: &mut Json, path: &str) -> Json {
    let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
    let parent = keys(parent).try_fold(json, |node, key| node.get_mut(key));
    parent.and_then(Json::as_object_mut).and_then(|fields| fields.remove(key)).unwrap_or_default()
}

/// Two paths as one.
pub fn join(parent: &str, child: &str) -> String {
    let dot = if parent.is_empty() || child.is_empty() { "" } else { "." };
    [parent, dot, child].concat()
}

/// Removes a document's top-level grafts: the keys starting with `@` that a provider adds for its table to read, and
/// that the API does not know.
pub fn without_grafts(mut json: Json) -> Json {
    if let Json::Object(fields) = &mut json {
        fields.retain(|key, _| !key.starts_with('@'));
    }
    json
}

/// Removes the empty arrays and objects that deleted arguments leave behind.
pub fn prune(json: &mut Json) {
    if let Json::Object(fields) = json {
        fields.values_mut().for_each(prune);
        fields.retain(|_, field| match field {
            Json::Object(inner) => !inner.is_empty(),
            Json::Array(inner) => !inner.is_empty(),
            _ => true,
        });
    }
}

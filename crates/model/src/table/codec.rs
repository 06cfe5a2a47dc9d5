//! How a value is spelt in an API's JSON, with both directions side by side.

use crate::{Json, Value};

/// Every codec but [`Codec::Custom`] applies to each item of a collection. All of them read numbers and flags from
/// strings too.
#[derive(Clone, Copy, Debug)]
pub enum Codec {
    /// The API spells the value as a configuration does.
    Plain,
    /// The API's flag says the opposite.
    Negated,
    /// A number or flag that the API holds as a string.
    Quoted,
    /// A flag that the API holds as one of two words: the one for true, then the one for false.
    Words(&'static str, &'static str),
    /// Pairs of our spelling and the API's. Other values pass unchanged.
    Renamed(&'static [(&'static str, &'static str)]),
    /// The API wraps the value in an object with this one key.
    Wrapped(&'static str),
    /// Anything else, for blocks too. `read` turns what is at the row's path (null if nothing) into the plain form,
    /// or null for "absent". `write` gets the plain form (null for a reset) and edits what is at the path. With an
    /// empty path that is the enclosing object, so one argument can feed several fields.
    Custom {
        /// From the API's spelling.
        read: fn(&Json) -> Json,
        /// To the API's spelling.
        write: fn(Json, &mut Json),
    },
}

impl Codec {
    pub(crate) fn encode(self, value: &Value) -> Json {
        match (self, value) {
            (_, Value::List(items)) => items.iter().filter(|item| !item.is_null()).map(|i| self.encode(i)).collect(),
            (_, Value::Map(_)) => {
                let entries = value.entries().filter(|(_, item)| !item.is_null());
                entries.map(|(key, item)| (key, self.encode(item))).collect()
            }
            (_, Value::Null | Value::Unknown) => Json::Null,
            (Self::Negated, Value::Bool(flag)) => Json::from(!flag),
            (Self::Quoted, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => value.to_json().to_string().into(),
            (Self::Words(on, off), Value::Bool(flag)) => Json::from(if *flag { on } else { off }),
            (Self::Renamed(pairs), Value::String(text)) => {
                pairs.iter().find(|(ours, _)| ours == text).map_or(text.as_str(), |(_, theirs)| theirs).into()
            }
            (Self::Wrapped(key), _) => [(key, value.to_json())].into_iter().collect(),
            _ => value.to_json(),
        }
    }

    /// Decodes one item that is no collection.
    pub(crate) fn decode(self, json: &Json) -> Value {
        match (self, json) {
            (Self::Negated, Json::Bool(flag)) => Value::Bool(!flag),
            (Self::Words(on, _), Json::String(word)) => Value::Bool(word.eq_ignore_ascii_case(on)),
            (Self::Renamed(pairs), Json::String(text)) => {
                pairs.iter().find(|(_, theirs)| theirs == text).map_or(text.as_str(), |(ours, _)| ours).into()
            }
            (Self::Wrapped(key), _) => Value::from(&json[key]),
            _ => json.into(),
        }
    }
}

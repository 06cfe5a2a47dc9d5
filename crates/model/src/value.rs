//! A Terraform value, in which null, unknown and known are three different states.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{Json, unknowns};

/// An attribute's name or a map's key. Most are names from a table, which need no copy.
pub type Key = Cow<'static, str>;

/// A configuration, plan or state value. Sets are held as lists, and objects as maps.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Not set.
    #[default]
    Null,
    /// Not known until apply.
    Unknown,
    /// A flag.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Never a whole number that fits [`Value::Int`]; build one with `Value::from(f64)`.
    Float(f64),
    /// A text.
    String(String),
    /// A list, a set, or the bodies of a block.
    List(Vec<Value>),
    /// A map, an object, or one body of a block.
    Map(BTreeMap<Key, Value>),
}

impl Value {
    /// A map or object with these entries.
    pub fn object<K: Into<Key>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// One attribute or map entry. What is missing is null, and every part of an unknown is unknown.
    pub fn get(&self, name: &str) -> &Value {
        match self {
            Self::Map(entries) => entries.get(name).unwrap_or(&Value::Null).noted(),
            Self::Unknown => self.noted(),
            _ => &Value::Null,
        }
    }

    /// Records the read if this value is unknown. Every lookup by name, and of a collection's items, calls it. See
    /// [`unknowns`].
    fn noted(&self) -> &Self {
        if self.is_unknown() {
            unknowns::note_read();
        }
        self
    }

    /// Follows a dotted path, stepping into the first item of each block on the way.
    pub fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, name| value.block().get(name))
    }

    /// The body of a block that appears at most once, which the engines hold as a list.
    pub fn block(&self) -> &Value {
        match self {
            Self::List(items) => items.first().unwrap_or(&Value::Null),
            _ => self,
        }
    }

    /// Sets one attribute, making this an object if it is not one.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        match self {
            Self::Map(entries) => drop(entries.insert(name.into(), value.into())),
            _ => *self = Self::object([(name, value.into())]),
        }
    }

    /// The value at a dotted path, if every block on the way is there.
    pub fn at_mut(&mut self, path: &str) -> Option<&mut Value> {
        path.split('.').try_fold(self, |value, name| {
            let body = match value {
                Self::List(items) => items.first_mut()?,
                body => body,
            };
            match body {
                Self::Map(entries) => entries.get_mut(name),
                _ => None,
            }
        })
    }

    /// An unknown is not null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the value as a whole is unknown. See [`Self::has_unknown`] for its parts.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether this value or any part of it is unknown.
    pub fn has_unknown(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Map(entries) => entries.values().any(Self::has_unknown),
            _ => self.is_unknown(),
        }
    }

    /// Whether this is one of the ways in which upstream's state spells "unset": null, `false`, 0 or empty.
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Bool(false) | Self::Int(0)) || self.is_empty()
    }

    /// Whether this is null, or a string or collection with nothing in it.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// False for null and for an unknown too.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// `None` unless it is a known flag.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self.noted() { Some(*flag) } else { None }
    }

    /// `None` unless it is a known whole number.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self.noted() { Some(*number) } else { None }
    }

    /// `None` unless it is a known number.
    pub fn as_float(&self) -> Option<f64> {
        match self.noted() {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// `None` unless it is a known string, which may be empty.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.noted() { Some(text) } else { None }
    }

    /// A known string that is not empty.
    pub fn text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    /// The items of a list or set, and none for anything else.
    pub fn items(&self) -> &[Value] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The known strings in a list or set.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Self::as_str)
    }

    /// The entries of a map or object, and none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = if let Self::Map(entries) = self { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, value)| (&**key, value))
    }

    /// The same value as JSON, where an unknown becomes null.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown => Json::Null,
            Self::Bool(flag) => Json::from(*flag),
            Self::Int(number) => Json::from(*number),
            Self::Float(number) => Json::from(*number),
            Self::String(text) => Json::from(text.as_str()),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (&**key, value.to_json())).collect(),
        }
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Self::Int),
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => items.iter().collect(),
            Json::Object(entries) => Self::object(entries.iter().map(|(key, value)| (key.clone(), value.into()))),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        Self::from(&json)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        let whole = number as i64;
        if whole as f64 == number { Self::Int(whole) } else { Self::Float(number) }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

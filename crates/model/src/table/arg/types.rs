//! The types and constants that rows are written with.

use super::Table;
use crate::{Form, Value};

/// An argument's type, in the configuration and in the API.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// A flag.
    Bool,
    /// A whole number.
    Int,
    /// Any number.
    Float,
    /// Text that is equal only to itself.
    Text,
    /// Text with a syntax, or with several spellings of one meaning.
    Form(&'static Form),
    /// Values in order, unless the row is [`super::Arg::unordered`].
    List(&'static Type),
    /// Values with no order.
    Set(&'static Type),
    /// Values by key.
    Map(&'static Type),
    /// A block that appears at most once, and is one object in the API.
    Block(Table),
    /// A single block that the engine holds as an object and not a list, as `timeouts` is.
    Single(Table),
    /// A repeated block, which is an array in the API.
    Blocks(Table),
    /// A repeated block that the engine holds as a set.
    BlockSet(Table),
    /// A repeated block declared as a `list(object)` attribute, which takes both `name = [...]` and `name {}`.
    Objects(Table),
}

impl Type {
    /// `list(string)`
    pub const TEXTS: Self = Self::List(&Self::Text);
    /// `set(string)`
    pub const TEXT_SET: Self = Self::Set(&Self::Text);
    /// `map(string)`
    pub const TEXT_MAP: Self = Self::Map(&Self::Text);

    /// The rows of a block or of a list of objects. `None` for a plain value.
    pub fn table(self) -> Option<Table> {
        match self {
            Self::Block(table) | Self::Single(table) => Some(table),
            Self::Blocks(table) | Self::BlockSet(table) | Self::Objects(table) => Some(table),
            _ => None,
        }
    }

    /// Whether it is a block that may have several bodies.
    pub fn is_repeated(self) -> bool {
        matches!(self, Self::Blocks(_) | Self::BlockSet(_) | Self::Objects(_))
    }

    /// What upstream's state holds for an argument of this type that is not set.
    pub fn zero(self) -> Value {
        match self {
            Self::Bool => Value::Bool(false),
            Self::Int | Self::Float => Value::Int(0),
            Self::Text | Self::Form(_) => Value::from(""),
            Self::Map(_) => Value::Map(Default::default()),
            Self::Single(_) => Value::Null,
            _ => Value::List(Vec::new()),
        }
    }
}

/// A constant in a row, spelt as in a configuration.
#[derive(Clone, Copy, Debug)]
pub enum Lit {
    /// A flag.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A text.
    Text(&'static str),
    /// A list or set of texts.
    Texts(&'static [&'static str]),
}

impl Lit {
    /// The constant as a state holds it.
    pub fn value(self) -> Value {
        match self {
            Self::Bool(flag) => flag.into(),
            Self::Int(number) => number.into(),
            Self::Text(text) => text.into(),
            Self::Texts(texts) => texts.iter().copied().collect(),
        }
    }
}

//! Where a value stands in a resource.

use std::fmt;

use crate::Key;

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    /// An argument or block, by name.
    Attribute(Key),
    /// A position in a list of values or blocks.
    Index(usize),
    /// A key in a map.
    Key(String),
}

/// Displays as it would be written in an expression: `node_config[0].labels["team"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<PathStep>);

impl Path {
    /// The path of a top-level attribute or block.
    pub fn root(name: impl Into<Key>) -> Self {
        Self::default().attribute(name)
    }

    /// This path, and then an argument or block.
    pub fn attribute(&self, name: impl Into<Key>) -> Self {
        self.then(PathStep::Attribute(name.into()))
    }

    /// This path, and then a position in a list.
    pub fn index(&self, index: usize) -> Self {
        self.then(PathStep::Index(index))
    }

    /// This path, and then a key of a map.
    pub fn key(&self, key: &str) -> Self {
        self.then(PathStep::Key(key.to_owned()))
    }

    fn then(&self, step: PathStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The attribute names alone, as the manual spells an argument: `node_config.labels`.
    pub fn argument(&self) -> String {
        let names =
            self.0.iter().filter_map(|step| if let PathStep::Attribute(name) = step { Some(&**name) } else { None });
        names.collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            PathStep::Attribute(name) if position == 0 => f.write_str(name),
            PathStep::Attribute(name) => write!(f, ".{name}"),
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) => write!(f, "[{key:?}]"),
        })
    }
}

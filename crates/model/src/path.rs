//! Where a value stands in a resource.

use std::fmt;

use crate::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Attribute(Key),
    /// A position in a list of values or blocks.
    Index(usize),
    /// A key in a map.
    Key(String),
}

/// Displays as it would be written in an expression: `node_config[0].labels["team"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// The path of a top-level attribute or block.
    pub fn root(name: impl Into<Key>) -> Self {
        Self::default().attribute(name)
    }

    pub fn attribute(&self, name: impl Into<Key>) -> Self {
        self.then(Step::Attribute(name.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The attribute names alone, as the manual spells an argument: `node_config.labels`.
    pub fn argument(&self) -> String {
        let names =
            self.0.iter().filter_map(|step| if let Step::Attribute(name) = step { Some(&**name) } else { None });
        names.collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Attribute(name) if position == 0 => f.write_str(name),
            Step::Attribute(name) => write!(f, ".{name}"),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) => write!(f, "[{key:?}]"),
        })
    }
}

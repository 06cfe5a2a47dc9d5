//! Schemas as the engines see them. Argument tables derive these.

use std::collections::{BTreeMap, BTreeSet};

/// A type of Terraform's language.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// `bool`
    Bool,
    /// `number`
    Number,
    /// `string`
    String,
    /// `list(T)`
    List(Box<Type>),
    /// `set(T)`
    Set(Box<Type>),
    /// `map(T)`
    Map(Box<Type>),
    /// `optional` names the keys that an object literal may leave out.
    Object {
        /// Each key with its type.
        attributes: BTreeMap<&'static str, Type>,
        /// The keys written `optional(T)`.
        optional: BTreeSet<&'static str>,
    },
}

/// The schema of a resource or data source.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// Always upstream's, so that users can go back.
    pub version: i64,
    /// The resource's own block.
    pub block: Block,
}

/// What may be written between a pair of braces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Editors show it.
    pub description: &'static str,
    /// Written as `name = value`.
    pub attributes: Vec<Attribute>,
    /// Written as `name { ... }`.
    pub blocks: Vec<NestedBlock>,
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The configuration must.
    Required,
    /// The configuration may.
    Optional,
    /// The configuration may, and otherwise the provider does.
    OptionalComputed,
    /// Only the provider does.
    Computed,
}

/// An argument that is no block, or an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// As a configuration spells it.
    pub name: &'static str,
    /// The engine converts the configured value to it.
    pub ty: Type,
    /// Editors show it.
    pub description: &'static str,
    /// Who gives it its value.
    pub presence: Presence,
    /// The engine hides the value.
    pub sensitive: bool,
}

/// How the engine holds the bodies of a nested block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// As one object, or null.
    Single,
    /// In the order in which they are written.
    List,
    /// With no order and no duplicates.
    Set,
}

/// A block inside another.
#[derive(Clone, Debug, PartialEq)]
pub struct NestedBlock {
    /// As a configuration spells it.
    pub name: &'static str,
    /// How its bodies are held.
    pub nesting: Nesting,
    /// 1 makes the block required.
    pub min_items: i64,
    /// 0 for no limit.
    pub max_items: i64,
    /// What each body may hold.
    pub block: Block,
}

impl Block {
    /// The object type of this block's values.
    pub fn ty(&self) -> Type {
        let attributes = self.attributes.iter().map(|attribute| (attribute.name, attribute.ty.clone()));
        let blocks = self.blocks.iter().map(|nested| {
            let body = nested.block.ty();
            let ty = match nested.nesting {
                Nesting::Single => body,
                Nesting::List => Type::List(Box::new(body)),
                Nesting::Set => Type::Set(Box::new(body)),
            };
            (nested.name, ty)
        });
        Type::Object { attributes: attributes.chain(blocks).collect(), optional: BTreeSet::new() }
    }
}

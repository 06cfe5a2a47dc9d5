//! One row of an argument table. Schema, validation, plan, request, state and manual all derive from it.
//!
//! Each group of modifiers has a file of its own. CONTRIBUTING.md says which modifier to use when.

mod api;
mod changing;
mod compatibility;
mod entries;
mod omission;
mod types;

pub use api::ApiField;
pub use changing::{Changing, Exception, Update};
pub use compatibility::{Compatibility, Support};
pub use entries::Entries;
pub use omission::{Derivation, Off, Omission, Unset};
pub use types::{Lit, Type};

use super::{Limit, Requirement};

/// The arguments of a resource, or of one of its blocks.
pub type Table = &'static [Arg];

/// Who chooses an argument's value when the configuration does not have it.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// Omitted: neither sent nor read back. Deleted: reset.
    Owned,
    /// Omitted or deleted: this value.
    Defaulted(Lit),
    /// Omitted or empty: the cloud decides, and the state shows its value. Deleted: stays, unless it has an [`Off`].
    Kept,
    /// The configuration must have it.
    Required,
    /// Only read.
    Output,
}

/// Which way a value travels between the state and the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Sent, and read back.
    Both,
    /// Sent, but not read back: a secret, or a request that the API does not store.
    WriteOnly,
    /// Steers the provider, and is no field of the API.
    Local,
}

/// An argument, attribute or block of a resource.
#[derive(Clone, Copy, Debug)]
pub struct Arg {
    /// As a configuration spells it.
    pub name: &'static str,
    /// For a block, this holds the table of its own rows.
    pub ty: Type,
    /// Its field in the API's JSON: dotted, and relative to the enclosing block's. Empty for that object itself.
    pub path: &'static str,
    /// What a change usually takes.
    pub update: Update,
    /// For the schema and the reference pages.
    pub doc: &'static str,
    /// What omitting it means.
    pub kind: Kind,
    /// Whether it is sent, and whether it is read back.
    pub flow: Flow,
    /// The engines hide the value, and no finding quotes it.
    pub sensitive: bool,
    /// The values that it may have.
    pub requirement: Option<Requirement>,
    /// How the API spells it.
    pub api: ApiField,
    /// When a change takes something other than `update`.
    pub changing: Changing,
    /// What omitting or deleting it needs beyond `kind`, such as the value that resets it.
    pub omission: Omission,
    /// How a collection's entries are compared.
    pub entries: Entries,
    /// What configurations for other releases need.
    pub compatibility: Compatibility,
}

impl Arg {
    /// An argument of [`Kind::Owned`].
    pub const fn new(name: &'static str, ty: Type, path: &'static str, update: Update, doc: &'static str) -> Self {
        Self {
            name,
            ty,
            path,
            update,
            doc,
            kind: Kind::Owned,
            flow: Flow::Both,
            sensitive: false,
            requirement: None,
            api: ApiField::PLAIN,
            changing: Changing::PLAIN,
            omission: Omission::PLAIN,
            entries: Entries::PLAIN,
            compatibility: Compatibility::PLAIN,
        }
    }

    /// An attribute that is only read. One of type [`Type::Objects`] or [`Type::Block`] is read in full.
    pub const fn output(name: &'static str, ty: Type, path: &'static str, doc: &'static str) -> Self {
        Self { kind: Kind::Output, ..Self::new(name, ty, path, Update::AsParent, doc) }
    }

    /// An argument that steers the provider and is not sent. The rows of a local block are local too.
    pub const fn local(name: &'static str, ty: Type, doc: &'static str) -> Self {
        Self { flow: Flow::Local, ..Self::new(name, ty, "", Update::InPlace, doc) }
    }

    /// See [`Kind::Required`].
    pub const fn required(self) -> Self {
        Self { kind: Kind::Required, ..self }
    }

    /// See [`Kind::Defaulted`].
    pub const fn defaulted(self, default: Lit) -> Self {
        Self { kind: Kind::Defaulted(default), ..self }
    }

    /// See [`Kind::Kept`].
    pub const fn kept(self) -> Self {
        Self { kind: Kind::Kept, ..self }
    }

    /// Sent, but not read back. Giving it a value after an import only records that value, unless it updates in place.
    pub const fn write_only(self) -> Self {
        Self { flow: Flow::WriteOnly, ..self }
    }

    /// Marks a secret.
    pub const fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// Limits the value, or each item of a collection.
    pub const fn must(self, requirement: Requirement) -> Self {
        Self { requirement: Some(requirement), ..self }
    }

    /// Short for [`Self::must`] with [`Limit::OneOf`].
    pub const fn one_of(self, values: &'static [&'static str]) -> Self {
        self.must(Requirement::new(Limit::OneOf(values)))
    }

    /// Short for [`Self::must`] with [`Limit::Range`].
    pub const fn range(self, least: i64, most: i64) -> Self {
        self.must(Requirement::new(Limit::Range(least, most)))
    }
}

/// Joins constant tables into one: `const POOL: Table = join!(SHARED, &[Arg::new(..)]);`.
#[macro_export]
macro_rules! join {
    ($($part:expr),+ $(,)?) => {{
        const PARTS: &[$crate::Table] = &[$($part),+];
        const JOINED: [$crate::Arg; $crate::table::total_rows(PARTS)] = $crate::table::joined(PARTS);
        &JOINED
    }};
}

#[doc(hidden)]
pub const fn total_rows(parts: &[Table]) -> usize {
    match parts {
        [] => 0,
        [first, rest @ ..] => first.len() + total_rows(rest),
    }
}

#[doc(hidden)]
pub const fn joined<const N: usize>(mut parts: &[Table]) -> [Arg; N] {
    let mut rows = [Arg::local("", Type::Bool, ""); N];
    let mut filled = 0;
    while let [part, rest @ ..] = parts {
        rows.split_at_mut(filled).1.split_at_mut(part.len()).0.copy_from_slice(part);
        filled += part.len();
        parts = rest;
    }
    rows
}

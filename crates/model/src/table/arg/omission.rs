//! The modifiers that say what happens to an argument that the configuration omits or deletes.
//!
//! An *inherited* value is one that upstream's state or an import holds although nobody configured it. We leave it
//! alone, whereas a value that someone configured is reset when its argument is deleted.

use super::{Arg, Lit};
use crate::Value;
use crate::table::Test;

/// What an omitted argument needs beyond its [`super::Kind`].
#[derive(Clone, Copy, Debug)]
pub struct Omission {
    /// See [`Arg::unset`].
    pub unset: Option<Unset>,
    /// See [`Arg::cloud_filled`].
    pub cloud_filled: bool,
    /// See [`Arg::shown`].
    pub shown: bool,
    /// See [`Arg::off_when_deleted`].
    pub off: Option<Off>,
    /// See [`Arg::follows`].
    pub follows: &'static [&'static str],
    /// See [`Arg::derived_from`].
    pub derivation: Option<Derivation>,
}

impl Omission {
    pub(super) const PLAIN: Self =
        Self { unset: None, cloud_filled: false, shown: false, off: None, follows: &[], derivation: None };

    /// The value to send when the argument is deleted.
    pub fn reset(&self) -> Option<Lit> {
        if let Unset::Sent(value) | Unset::Both(value) = self.unset? { Some(value) } else { None }
    }

    /// The value that upstream's state holds when nobody configured the argument.
    pub fn upstream_default(&self) -> Option<Lit> {
        if let Unset::Upstream(value) | Unset::Both(value) = self.unset? { Some(value) } else { None }
    }
}

/// The value that stands for "not set", and where it does so. In upstream's state, such a value is inherited.
#[derive(Clone, Copy, Debug)]
pub enum Unset {
    /// We send it when the argument is deleted.
    Sent(Lit),
    /// Upstream's state and plans hold it when nobody configured the argument.
    Upstream(Lit),
    /// We send it on deletion, and it is upstream's default too.
    Both(Lit),
}

/// How a kept block is switched off. See [`Arg::off_when_deleted`].
#[derive(Clone, Copy, Debug)]
pub struct Off {
    /// The block's arguments while it is off. Empty for a block with an [`Arg::switch`], which goes as a whole.
    pub values: &'static [(&'static str, Lit)],
    /// The cloud refuses to switch the block off while this holds.
    pub unless: Test,
}

impl Off {
    pub(crate) fn apply(self, arg: &Arg, held: &Value) -> Value {
        let mut body = held.block().clone();
        for (path, value) in self.values {
            body.at_mut(path).into_iter().for_each(|place| *place = value.value());
        }
        arg.wrap(if arg.api.switch.is_some() { vec![] } else { vec![body] })
    }
}

/// What the cloud bases its choice of an omitted value on. See [`Arg::derived_from`].
#[derive(Clone, Copy, Debug)]
pub struct Derivation {
    /// Named as for [`Arg::follows`].
    pub sources: &'static [&'static str],
    /// Takes a source's value before and after, and tells whether the choice could differ.
    pub matters: fn(&Value, &Value) -> bool,
}

impl Arg {
    /// Gives an owned argument a value other than zero for "not set". Without one, deleting a flag sends false,
    /// deleting a collection empties it, and any other field is left out.
    pub const fn unset(mut self, unset: Unset) -> Self {
        self.omission.unset = Some(unset);
        self
    }

    /// Upstream lets the cloud fill this owned argument or block in, so any value in its state is inherited.
    pub const fn cloud_filled(mut self) -> Self {
        self.omission.cloud_filled = true;
        self
    }

    /// An owned argument that users read. While it is omitted, the state shows the cloud's value, as an inherited one.
    pub const fn shown(mut self) -> Self {
        self.omission.shown = true;
        self
    }

    /// A kept block that is off unless someone asks for it. If we applied it, deleting it gives it these values.
    pub const fn off_when_deleted(mut self, values: &'static [(&'static str, Lit)], unless: Test) -> Self {
        self.omission.off = Some(Off { values, unless });
        self
    }

    /// An output or omitted kept argument is planned as unknown when one of these arguments changes. Each is a dotted
    /// path from the enclosing block or from one around it, and `*` is any change.
    pub const fn follows(mut self, follows: &'static [&'static str]) -> Self {
        self.omission.follows = follows;
        self
    }

    /// The cloud chooses this value by these arguments, named as for [`Self::follows`]. When one of them changes, a
    /// value that is not configured is left out of the request, so that the cloud chooses again.
    pub const fn derived_from(self, sources: &'static [&'static str]) -> Self {
        self.derived_when(sources, |_, _| true)
    }

    /// Like [`Self::derived_from`], but only a change of a source that passes `matters` makes the cloud choose again.
    pub const fn derived_when(mut self, sources: &'static [&'static str], matters: fn(&Value, &Value) -> bool) -> Self {
        self.omission.derivation = Some(Derivation { sources, matters });
        self
    }
}

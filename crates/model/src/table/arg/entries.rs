//! The modifiers of lists, maps and repeated blocks.

use super::Arg;
use crate::Value;

/// How a collection's entries are matched with the cloud's, and which of them are never a diff.
#[derive(Clone, Copy, Debug)]
pub struct Entries {
    /// See [`Arg::unordered`].
    pub unordered: bool,
    /// See [`Arg::keyed_by`].
    pub keys: &'static [&'static str],
    /// See [`Arg::shared`].
    pub shared: bool,
    /// See [`Arg::injected`].
    pub injected: Option<fn(&Value, &str) -> bool>,
    /// See [`Arg::void_when`].
    pub void: Option<fn(&Value) -> bool>,
}

impl Entries {
    pub(super) const PLAIN: Self = Self { unordered: false, keys: &[], shared: false, injected: None, void: None };
}

impl Arg {
    /// A list whose order means nothing.
    pub const fn unordered(mut self) -> Self {
        self.entries.unordered = true;
        self
    }

    /// Names the arguments that tell the items of a repeated block apart. Order then means nothing.
    pub const fn keyed_by(mut self, keys: &'static [&'static str]) -> Self {
        self.entries.keys = keys;
        self.unordered()
    }

    /// Entries that others put in this map or keyed list are kept, and are no diff.
    pub const fn shared(mut self) -> Self {
        self.entries.shared = true;
        self
    }

    /// `test` tells, from the enclosing block's values and an entry's identity, whether the cloud itself adds the
    /// entry. Such an entry is never a diff, and stays in a patched document. The identity is a map's key, a taint's
    /// `key:Effect`, or a keyed item's keys joined by `:`.
    pub const fn injected(mut self, test: fn(&Value, &str) -> bool) -> Self {
        self.entries.injected = Some(test);
        self
    }

    /// Items of a repeated block that pass `test` mean the same as no item, as an accelerator with a count of 0 does.
    pub const fn void_when(mut self, test: fn(&Value) -> bool) -> Self {
        self.entries.void = Some(test);
        self
    }
}

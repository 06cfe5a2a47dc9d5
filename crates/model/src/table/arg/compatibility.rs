//! The modifiers that keep configurations for other releases of upstream working.

use super::{Arg, Type};

/// How an argument differs among upstream's releases, and whether we serve it.
#[derive(Clone, Copy, Debug)]
pub struct Compatibility {
    /// See [`Arg::formerly`].
    pub former_names: &'static [&'static str],
    /// Whether setting it warns or fails.
    pub support: Support,
    /// See [`Arg::added_later`].
    pub added_later: bool,
}

impl Compatibility {
    pub(super) const PLAIN: Self = Self { former_names: &[], support: Support::Current, added_later: false };
}

/// What a user who sets an argument is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// Nothing.
    Current,
    /// This warning.
    Deprecated(&'static str),
    /// This error.
    Unsupported(&'static str),
}

impl Arg {
    /// An argument that the cloud no longer has. Any value but a zero, or its [`Self::when_absent`], warns with `why`.
    pub const fn retired(name: &'static str, ty: Type, why: &'static str) -> Self {
        Self::local(name, ty, why).deprecated(why)
    }

    /// An argument that we know but cannot serve. Any value but a zero, or its [`Self::when_absent`], fails with `why`.
    pub const fn unsupported(name: &'static str, ty: Type, why: &'static str) -> Self {
        let mut arg = Self::local(name, ty, why);
        arg.compatibility.support = Support::Unsupported(why);
        arg
    }

    /// Earlier names, which still work, with a warning that gives the current one.
    pub const fn formerly(mut self, former_names: &'static [&'static str]) -> Self {
        self.compatibility.former_names = former_names;
        self
    }

    /// Setting it warns with `notice`. For a moved argument, give it a row of its own with the same API field.
    pub const fn deprecated(mut self, notice: &'static str) -> Self {
        assert!(matches!(self.compatibility.support, Support::Current), "it is already deprecated or unsupported");
        self.compatibility.support = Support::Deprecated(notice);
        self
    }

    /// A key of a [`Type::Objects`] that older configurations lack, so that an object literal may leave it out.
    pub const fn added_later(mut self) -> Self {
        self.compatibility.added_later = true;
        self
    }

    /// The warning of a deprecated or retired argument.
    pub fn deprecation(&self) -> Option<&'static str> {
        if let Support::Deprecated(notice) = self.compatibility.support { Some(notice) } else { None }
    }

    /// The error of an unsupported argument.
    pub fn refusal(&self) -> Option<&'static str> {
        if let Support::Unsupported(why) = self.compatibility.support { Some(why) } else { None }
    }
}

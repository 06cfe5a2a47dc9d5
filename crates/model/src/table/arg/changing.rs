//! What a change to an argument takes, and the modifiers for exceptions to that.

use super::Arg;
use crate::Value;
use crate::table::Test;

/// What it takes to apply a change, from the mildest to the most drastic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Update {
    /// Whatever a change to the enclosing block takes.
    AsParent,
    /// The argument matters only when the object is created. A later change is recorded, with a warning.
    AtCreate,
    /// One API call, and the nodes stay.
    InPlace,
    /// In place, and the cloud recreates the nodes itself.
    RecreatesNodes,
    /// The API cannot do it, so the pool is rebuilt under its own name.
    Rotate,
    /// The engine destroys the resource and creates it again.
    Replace,
}

/// The exceptions to a row's usual [`Update`].
#[derive(Clone, Copy, Debug)]
pub struct Changing {
    /// See [`Arg::except`].
    pub exception: Option<Exception>,
    /// See [`Arg::at_most`].
    pub ceiling: Update,
    /// See [`Arg::yields`].
    pub yields: Option<Test>,
}

impl Changing {
    pub(super) const PLAIN: Self = Self { exception: None, ceiling: Update::Replace, yields: None };
}

/// The changes that take something other than the row's usual [`Update`].
#[derive(Clone, Copy, Debug)]
pub struct Exception {
    /// What those changes take.
    pub update: Update,
    /// Completes "when ...", for the plan and the manual.
    pub when: &'static str,
    /// Takes the value before and after.
    pub test: fn(&Value, &Value) -> bool,
    /// See [`Arg::by_sibling`].
    pub sibling: Option<&'static str>,
}

impl Arg {
    /// The changes that pass `test` take `update` instead. The new value may be unknown, and `test` should then choose
    /// the more drastic of the two updates, unless it can rule that out.
    pub const fn except(mut self, update: Update, when: &'static str, test: fn(&Value, &Value) -> bool) -> Self {
        self.changing.exception = Some(Exception { update, when, test, sibling: None });
        self
    }

    /// Gives the test of [`Self::except`] the values of another argument of the same block. Not for a block's row.
    pub const fn by_sibling(mut self, sibling: &'static str) -> Self {
        if let Some(exception) = &mut self.changing.exception {
            exception.sibling = Some(sibling);
        }
        self
    }

    /// No change inside this block takes more than `ceiling`, so that a pool's table cannot replace its cluster.
    pub const fn at_most(mut self, ceiling: Update) -> Self {
        self.changing.ceiling = ceiling;
        self
    }

    /// While `test` holds, something else controls the value, such as an autoscaler. The plan then keeps the prior
    /// value, whatever is configured.
    pub const fn yields(mut self, test: Test) -> Self {
        self.changing.yields = Some(test);
        self
    }
}

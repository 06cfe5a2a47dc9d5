//! Tells whether a rule's check has read an unknown value. If it has not, its result holds whatever the unknowns
//! become.
//!
//! A check is a plain function of [`crate::Value`]s, so their accessors record the read in a thread-local flag.

use std::cell::Cell;

thread_local! {
    static WAS_READ: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn note_read() {
    WAS_READ.set(true);
}

/// Returns the result of `work`, and whether it read an unknown. An enclosing call of `watch` does not see those reads.
pub(crate) fn watch<T>(work: impl FnOnce() -> T) -> (T, bool) {
    let outer = WAS_READ.replace(false);
    let result = work();
    (result, WAS_READ.replace(outer))
}

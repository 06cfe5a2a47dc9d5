//! Tells whether a rule's check has looked at an unknown value. If it has not, no value can change its verdict.
//!
//! A check is a plain function of [`crate::Value`]s, so their accessors leave the mark, on the thread that runs it.

use std::cell::Cell;

thread_local! {
    static WAS_READ: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn note_read() {
    WAS_READ.set(true);
}

/// What `work` returns, and whether it read an unknown. A watch around this one does not see those reads.
pub(crate) fn watch<T>(work: impl FnOnce() -> T) -> (T, bool) {
    let outer = WAS_READ.replace(false);
    let result = work();
    (result, WAS_READ.replace(outer))
}

//! Identifiers in Google's shapes.

use std::iter::repeat_with;

pub(super) fn hex(length: usize) -> String {
    repeat_with(|| fastrand::digit(16)).take(length).collect()
}

pub(super) fn digits(length: usize) -> String {
    repeat_with(|| fastrand::char('1'..='9')).take(length).collect()
}

pub(super) fn uuid() -> String {
    [8, 4, 4, 4, 12].map(hex).join("-")
}

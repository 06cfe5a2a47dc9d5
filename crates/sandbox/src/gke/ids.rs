//! Identifiers in Google's shapes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::repeat_with;

use serde_json::Value;

/// A hash of the content, so that it stays valid after a write that changes nothing.
pub(super) fn fingerprint(content: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("{:08x}", hasher.finish() >> 32)
}

pub(super) fn hex(length: usize) -> String {
    repeat_with(|| fastrand::digit(16)).take(length).collect()
}

pub(super) fn digits(length: usize) -> String {
    repeat_with(|| fastrand::char('1'..='9')).take(length).collect()
}

//! The ranges, lists of values and patterns that a row puts on its argument.

use std::cell::RefCell;
use std::collections::HashMap;

use regex_lite::Regex;

use crate::{Severity, Stage, Value, suggest};

/// The values that an argument may have.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// One of these texts.
    OneOf(&'static [&'static str]),
    /// A number from the first to the second, both allowed. `i64::MAX` stands for no upper end.
    Range(i64, i64),
    /// A regular expression for the whole text, then words that complete "must be ...".
    Pattern(&'static str, &'static str),
}

/// By default an error at plan, and only when the argument changes: clouds outgrow their lists and ranges.
#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    /// What is allowed.
    pub limit: Limit,
    /// Of a finding about any other value.
    pub severity: Severity,
    /// When the value is checked.
    pub stage: Stage,
    /// The rule code after the provider's prefix. Without one it is `invalid-` and the argument's name.
    pub code: Option<&'static str>,
}

impl Requirement {
    /// An error at plan.
    pub const fn new(limit: Limit) -> Self {
        Self { limit, severity: Severity::Error, stage: Stage::Plan, code: None }
    }

    /// A value outside the limit can never be valid, so it fails in `validate`.
    pub const fn timeless(self) -> Self {
        Self { stage: Stage::Validate, ..self }
    }

    /// The limit is only documented, or drifts, so a breach is a warning.
    pub const fn advisory(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Sets the rule code, without the provider's prefix.
    pub const fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }
}

impl Limit {
    /// Completes "must be ...".
    pub fn describe(self) -> String {
        match self {
            Self::OneOf([only]) => (*only).to_owned(),
            Self::OneOf(values) => format!("one of {}", values.join(", ")),
            Self::Range(least, i64::MAX) => format!("at least {least}"),
            Self::Range(least, most) => format!("from {least} to {most}"),
            Self::Pattern(_, words) => words.to_owned(),
        }
    }

    /// `same` compares texts by meaning. Whatever is null, unknown or empty passes.
    pub(crate) fn allows(self, value: &Value, same: fn(&str, &str) -> bool) -> bool {
        match (self, value.text(), value.as_float()) {
            (Self::OneOf(values), Some(text), _) => values.iter().any(|allowed| same(text, allowed)),
            (Self::Pattern(pattern, _), Some(text), _) => is_match(pattern, text),
            (Self::Range(least, most), _, Some(number)) => (least as f64..=most as f64).contains(&number),
            _ => true,
        }
    }

    pub(crate) fn nearest(self, value: &Value) -> Option<&'static str> {
        let Self::OneOf(values) = self else { return None };
        suggest(value.as_str()?, values.iter().copied())
    }
}

/// A large plan tests the same few patterns many thousand times, so each is compiled once.
fn is_match(pattern: &'static str, text: &str) -> bool {
    thread_local! {
        static COMPILED: RefCell<HashMap<&'static str, Option<Regex>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled.entry(pattern).or_insert_with(|| Regex::new(&format!("^(?:{pattern})$")).ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(text))
    })
}

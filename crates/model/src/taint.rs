//! Kubernetes taints, and the syntax that they share with labels.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Json;

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaintEffect {
    /// They are not scheduled on the node.
    NoSchedule,
    /// They are scheduled on the node only if no other fits.
    PreferNoSchedule,
    /// They are not scheduled on the node, and are evicted from it.
    NoExecute,
}

/// A taint is identified by its key and its effect together. Displays as `key=value:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Taint {
    /// A name, with an optional DNS prefix.
    pub key: String,
    /// Empty if the taint has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What it does to pods that do not tolerate it.
    pub effect: TaintEffect,
}

/// Why a text is no taint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TaintError {
    /// There is no `:`.
    #[error("it has no effect; write it as key=value:Effect, for example gpu=yes:NoSchedule")]
    MissingEffect,
    /// This is no effect that Kubernetes has.
    #[error("the effect must be NoSchedule, PreferNoSchedule or NoExecute, not {0:?}")]
    Effect(String),
    /// This is no qualified name.
    #[error(
        "the key {0:?} must be 1 to 63 letters, digits, `-`, `_` and `.` with a letter or digit at each end, \
         after an optional lower-case DNS name and `/`"
    )]
    Key(String),
    /// This is no label value.
    #[error(
        "the value {0:?} must be empty, or up to 63 letters, digits, `-`, `_` and `.` with a letter or digit \
         at each end"
    )]
    Value(String),
}

impl TaintEffect {
    /// Every effect that Kubernetes has.
    pub const ALL: [Self; 3] = [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute];

    /// As Kubernetes spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

impl Taint {
    /// Reads `{key, value, effect}` from a cloud API that spells effects as `NO_SCHEDULE`. The value may be missing.
    pub fn from_cloud(taint: &Json) -> Option<Self> {
        let effect = match taint["effect"].as_str()? {
            "NO_SCHEDULE" => TaintEffect::NoSchedule,
            "PREFER_NO_SCHEDULE" => TaintEffect::PreferNoSchedule,
            "NO_EXECUTE" => TaintEffect::NoExecute,
            _ => return None,
        };
        Some(Self { key: taint["key"].as_str()?.into(), value: taint["value"].as_str().unwrap_or("").into(), effect })
    }

    /// Whether both have the same key and effect.
    pub fn same_identity(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether one of these has the same key and effect.
    pub fn is_among(&self, taints: &[Self]) -> bool {
        taints.iter().any(|other| self.same_identity(other))
    }

    /// Checks a taint's or a label's key.
    pub fn check_key(key: &str) -> Result<(), TaintError> {
        let valid = match key.split_once('/') {
            Some((prefix, name)) => is_dns_name(prefix) && is_name(name),
            None => is_name(key),
        };
        if valid { Ok(()) } else { Err(TaintError::Key(key.to_owned())) }
    }

    /// Checks a taint's or a label's value.
    pub fn check_value(value: &str) -> Result<(), TaintError> {
        if value.is_empty() || is_name(value) { Ok(()) } else { Err(TaintError::Value(value.to_owned())) }
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && is_word(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_dns_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(|label| is_word(label, |c| matches!(c, 'a'..='z' | '0'..='9'), "-"))
}

fn is_word(word: &str, is_letter: fn(char) -> bool, inside: &str) -> bool {
    word.starts_with(is_letter) && word.ends_with(is_letter) && word.chars().all(|c| is_letter(c) || inside.contains(c))
}

impl FromStr for TaintEffect {
    type Err = TaintError;

    fn from_str(text: &str) -> Result<Self, TaintError> {
        Self::ALL.into_iter().find(|effect| effect.as_str() == text).ok_or_else(|| TaintError::Effect(text.to_owned()))
    }
}

impl FromStr for Taint {
    type Err = TaintError;

    fn from_str(text: &str) -> Result<Self, TaintError> {
        let (pair, effect) = text.rsplit_once(':').ok_or(TaintError::MissingEffect)?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Self::check_key(key)?;
        Self::check_value(value)?;
        Ok(Self { key: key.to_owned(), value: value.to_owned(), effect: effect.parse()? })
    }
}

impl fmt::Display for TaintEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}:{}", self.key, self.value, self.effect)
    }
}

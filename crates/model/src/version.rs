//! Kubernetes versions, as the clouds spell them.

use std::cmp::Ordering;
use std::fmt;

/// `1.32`, `1.32.7` or `1.32.7-gke.1200`: as many numbers as were given, and at least two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u64>);

impl Version {
    /// Takes a leading `v` too. `None` for an alias such as `latest`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text).replacen("-gke.", ".", 1);
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let numbers: Vec<u64> = text.split('.').map(number).collect::<Option<_>>()?;
        (2..=4).contains(&numbers.len()).then_some(Self(numbers))
    }

    /// `1` for `1.32.7`.
    pub fn major(&self) -> u64 {
        self.0[0]
    }

    /// `32` for `1.32.7`.
    pub fn minor(&self) -> u64 {
        self.0[1]
    }

    /// `1.32` for `1.32.7`.
    pub fn to_minor(&self) -> Self {
        Self(self.0[..2].to_vec())
    }

    /// Whether `other` is this version or a more exact one within it.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// Compares the numbers that both give, so that `1.32` is neither above nor below `1.32.7`.
    pub fn compare(&self, other: &Self) -> Ordering {
        let shared = self.0.len().min(other.0.len());
        self.0[..shared].cmp(&other.0[..shared])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ["", ".", ".", "-gke."].iter().zip(&self.0).try_for_each(|(before, number)| write!(f, "{before}{number}"))
    }
}

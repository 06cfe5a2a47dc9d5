//! Kubernetes version numbers.

use std::fmt;

use serde::Deserialize;

/// A patch of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Version {
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (minor, patch) = text.strip_prefix("1.")?.split_once('.')?;
        Some(Self { minor: minor.parse::<u16>().ok()?.into(), patch: patch.parse().ok()? })
    }

    /// Reads an alias such as `1.32`.
    pub(crate) fn parse_minor(text: &str) -> Option<u32> {
        text.strip_prefix("1.")?.parse().ok()
    }

    /// Whether an AKS pool may run this version under a control plane of version `plane`.
    pub(crate) fn runs_under(self, plane: Self) -> bool {
        self <= plane && self.minor + 3 >= plane.minor
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("expected a patch such as 1.32.7, not {text:?}"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "1.{}.{}", self.minor, self.patch)
    }
}

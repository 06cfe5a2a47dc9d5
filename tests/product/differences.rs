//! Where a provider of ours is meant to differ from upstream: `tests/parity/PROVIDER/differences.toml`.

use std::fs;

use poolwright_testkit::{Context, Result, ensure};
use serde::Deserialize;

use crate::repository;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Differences {
    /// Fields that the cloud generates anew for each object.
    pub volatile: Vec<String>,
    /// Fields of the cloud's objects that end up different.
    pub request: Vec<Difference>,
    /// Arguments whose schema is different.
    pub schema: Vec<Difference>,
    /// Arguments that no parity configuration can set.
    pub unset: Vec<Difference>,
    /// Spellings, such as `argument.zero`, that pass upstream's `validate` but fail its apply.
    pub unwritable: Vec<Difference>,
    /// Arguments that leave a trace in the first plan after a hand-over.
    pub hand_over: Vec<Difference>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Difference {
    pub paths: Vec<String>,
    pub reason: String,
}

impl Differences {
    pub(crate) fn of(provider: &str) -> Result<Self> {
        let file = repository().join("tests/parity").join(provider).join("differences.toml");
        if !file.exists() {
            return Ok(Self::default());
        }
        let listed: Self = toml::from_str(&fs::read_to_string(&file)?).with_context(|| file.display().to_string())?;
        let Self { request, schema, unset, unwritable, hand_over, .. } = &listed;
        let all = [request, schema, unset, unwritable, hand_over];
        ensure!(
            all.into_iter().flatten().all(|difference| !difference.reason.is_empty()),
            "{} has a difference with no reason",
            file.display()
        );
        Ok(listed)
    }
}

impl Difference {
    pub(crate) fn covers(&self, path: &str) -> bool {
        self.paths.iter().any(|listed| runs_through(path, listed))
    }
}

/// Whether the dotted `path` contains the dotted `steps`, as whole segments.
pub(crate) fn runs_through(path: &str, steps: &str) -> bool {
    format!(".{path}.").contains(&format!(".{steps}."))
}

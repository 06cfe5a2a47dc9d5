//! The TOML file that lists one provider's exceptions, and the extra values that its examples need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use poolwright_model::Json;
use poolwright_testkit::{Context, Result};
use serde::Deserialize;

use crate::repository;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Listed {
    /// Rules whose every example upstream refuses, so that none reaches a plan.
    pub refused: BTreeSet<String>,
    /// Rules whose examples upstream's schema has no room for, mostly as it lacks the argument.
    pub absent: BTreeSet<String>,
    /// Rules that read what only the live cloud tells, and so have no example.
    pub live: BTreeSet<String>,
    /// Rules on an update, with an example for which upstream plans a replacement instead.
    pub replaced: BTreeSet<String>,
    /// Rules that some update leaves undecided, as an unchanged value in a `dynamic` block may be set or omitted.
    pub undecided: BTreeSet<String>,
    /// By a block's name or a resource's type: values that upstream wants in it, unless an example has its own.
    pub inside: BTreeMap<String, BTreeMap<String, Json>>,
    /// By a rule's code: values that upstream requires beside the example, as dotted paths from the resource.
    pub beside: BTreeMap<String, Json>,
    /// By a rule's code: arguments that must go too, before upstream takes a case as mended.
    pub without: BTreeMap<String, Vec<String>>,
    /// By an argument's name: what a short id such as `/a` stands for, with `{}` for the `a`.
    pub ids: BTreeMap<String, String>,
}

impl Listed {
    pub(super) fn of(provider: &str) -> Result<Self> {
        let file = repository().join(format!("tests/product/check/through_variables/{provider}.toml"));
        toml::from_str(&fs::read_to_string(&file)?).with_context(|| file.display().to_string())
    }
}

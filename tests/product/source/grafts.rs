//! Grafts are the `@` keys that a provider adds to an API's JSON. One place writes such a key and another reads it, so
//! a key that stands in only one place, or is only ever read, is misspelt.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_testkit::{Result, ensure};

use super::literals::{self, Literal, Usage};
use crate::providers::PROVIDERS;

/// The grafts that are rightly written out only once.
const ONLY_ONCE: &[&str] = &[
    // Their writers and readers share a constant.
    "@isVersionPinned",
    "@machineSize",
    "@pool_modes",
    "@rotation",
    "@templateVersion",
    "@unfinished",
    // Their names are put together from a reply.
    "@folder",
    "@organization",
    // Nothing but their rows uses them.
    "@desiredEmulatedVersion",
    "@operation",
];

fn grafts(literal: &Literal) -> impl Iterator<Item = &str> {
    let is_path = literal.text.chars().all(|letter| letter.is_ascii_alphanumeric() || "@._".contains(letter));
    literal.text.split('.').filter(move |key| is_path && key.len() > 1 && key.starts_with('@'))
}

fn unmatched(literals: &[Literal]) -> BTreeSet<String> {
    let mut usages = BTreeMap::<&str, Vec<&Usage>>::new();
    for literal in literals {
        grafts(literal).for_each(|graft| usages.entry(graft).or_default().push(&literal.usage));
    }
    let is_read = |usage: &&Usage| match usage {
        Usage::Call(function) => function == "get" || function == "take",
        other => **other == Usage::Index,
    };
    usages.retain(|_, usages| usages.len() == 1 || usages.iter().all(is_read));
    usages.into_keys().map(str::to_owned).collect()
}

fn crates() -> Result<Vec<Vec<Literal>>> {
    let names = PROVIDERS.iter().map(|provider| provider.name).chain(["pool"]);
    let with_grafts = |all: Vec<Literal>| all.into_iter().filter(|it| grafts(it).next().is_some()).collect();
    names.map(|name| literals::in_crate(name).map(with_grafts)).collect()
}

pub(super) fn are_spelt_alike() -> Result<()> {
    let found = BTreeSet::from_iter(crates()?.iter().flat_map(|literals| unmatched(literals)));
    let listed = BTreeSet::from_iter(ONLY_ONCE.iter().map(|graft| graft.to_string()));
    ensure!(found.is_subset(&listed), "these grafts have no counterpart in their crate: {:?}", &found - &listed);
    ensure!(listed.is_subset(&found), "take these out of ONLY_ONCE: {:?}", &listed - &found);
    Ok(())
}

/// Misspells each graft of the real source in turn.
pub(super) fn misspellings_are_found() -> Result<()> {
    let crates = crates()?;
    ensure!(crates.concat().len() > 100, "the grafts were not found");
    for literals in crates {
        for (position, Literal { file, text, .. }) in literals.iter().enumerate() {
            let mut misspelt = literals.clone();
            misspelt[position].text = text.replace('@', "@x");
            ensure!(unmatched(&misspelt).iter().any(|it| it.starts_with("@x")), "{file}: a typo in {text} would pass");
        }
    }
    Ok(())
}

//! Which of our providers an adoption routes to. One that a later release adds is left out until the user asks for it.

use std::collections::BTreeSet;

use poolwright_hcl::{Tree, read_text};

use super::earlier::Earlier;
use super::render::{GUARD, OUR_FILES};
use super::upstream::{Destination, moved};

/// Starts the line that lists them. It is in the guard, as that is the one file which is meant to be committed.
const RECORD: &str = "# This adoption covers: ";
/// What an adoption covers that has no such line, as releases up to 0.5.0 wrote none.
const UNRECORDED: [&str; 3] = ["aks", "gke", "kube"];

pub struct Scope(BTreeSet<String>);

impl Scope {
    /// That of the adoption which is in place, or else every provider. The flags then add to it and take from it.
    pub fn of(providers: &[Destination], tree: &Tree, with: &[String], without: &[String]) -> Self {
        let has_files = tree.modules.iter().any(|module| OUR_FILES.iter().any(|name| module.dir.join(name).exists()));
        let mut names = recorded(tree).unwrap_or_else(|| match has_files {
            true => UNRECORDED.map(String::from).into(),
            false => providers.iter().map(|provider| provider.name.to_owned()).collect(),
        });
        // A lost guard must not hand back what is routed.
        for earlier in tree.modules.iter().map(Earlier::load) {
            let routed = earlier.routed().into_iter().filter_map(|(type_name, _)| moved(providers, type_name));
            names.extend(routed.map(|(_, provider)| provider.name.to_owned()));
        }
        names.extend(with.iter().cloned());
        names.retain(|name| !without.contains(name));
        Self(names)
    }

    pub fn covers(&self, provider: Destination) -> bool {
        self.0.contains(provider.name)
    }

    /// The guard's first line. It is empty where none is needed, so that an earlier release's guard stays as it is.
    pub fn record(&self) -> String {
        let names = Vec::from_iter(self.0.iter().map(String::as_str));
        if names == UNRECORDED { String::new() } else { format!("{RECORD}{}\n", names.join(", ")) }
    }
}

fn recorded(tree: &Tree) -> Option<BTreeSet<String>> {
    let guard = read_text(&tree.modules[Tree::ROOT].dir.join(GUARD)).ok()?;
    let names = guard.lines().find_map(|line| line.strip_prefix(RECORD))?;
    Some(names.split(',').map(|name| name.trim().to_owned()).collect())
}

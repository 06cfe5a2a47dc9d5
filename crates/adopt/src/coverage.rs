//! Which of our providers an adoption routes to. One that a later release adds is left out until the user asks for it.

use std::collections::BTreeSet;

use poolwright_hcl::{ModuleTree, read_text};

use super::previous_run::PreviousRun;
use super::render::{GENERATED_FILES, GUARD};
use super::upstream::{Destination, moved};

/// Starts the line that lists the covered providers. It is in the guard, the one file that is always committed.
const RECORD: &str = "# This adoption covers: ";
/// The providers that an adoption with no such line covers. Releases up to 0.5.0 wrote none.
const UNRECORDED: [&str; 3] = ["aks", "gke", "kube"];

pub(crate) struct Coverage(BTreeSet<String>);

impl Coverage {
    /// Starts from what the existing adoption covers, or from every provider if there is none, and applies the flags.
    pub(crate) fn of(providers: &[Destination], tree: &ModuleTree, with: &[String], without: &[String]) -> Self {
        let has_files =
            tree.modules.iter().any(|module| GENERATED_FILES.iter().any(|name| module.dir.join(name).exists()));
        let mut names = recorded(tree).unwrap_or_else(|| match has_files {
            true => UNRECORDED.map(String::from).into(),
            false => providers.iter().map(|provider| provider.name.to_owned()).collect(),
        });
        // Whatever is routed stays covered, even if the guard with the record has been lost.
        for previous in tree.modules.iter().map(PreviousRun::load) {
            let routed = previous.routed().into_iter().filter_map(|(type_name, _)| moved(providers, type_name));
            names.extend(routed.map(|(_, provider)| provider.name.to_owned()));
        }
        names.extend(with.iter().cloned());
        names.retain(|name| !without.contains(name));
        Self(names)
    }

    pub(crate) fn covers(&self, provider: Destination) -> bool {
        self.0.contains(provider.name)
    }

    /// The guard's first line. It is empty where none is needed, so that an earlier release's guard stays as it is.
    pub(crate) fn record(&self) -> String {
        let names = Vec::from_iter(self.0.iter().map(String::as_str));
        if names == UNRECORDED { String::new() } else { format!("{RECORD}{}\n", names.join(", ")) }
    }
}

fn recorded(tree: &ModuleTree) -> Option<BTreeSet<String>> {
    let guard = read_text(&tree.modules[ModuleTree::ROOT].dir.join(GUARD)).ok()?;
    let names = guard.lines().find_map(|line| line.strip_prefix(RECORD))?;
    Some(names.split(',').map(|name| name.trim().to_owned()).collect())
}

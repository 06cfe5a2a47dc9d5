//! Scenario folders: steps and what to expect of each, as tests/scenarios/README.md describes them.

mod expectations;
mod format;
mod play;

use std::path::Path;

use anyhow::Result;

use self::format::Scenario;
use crate::{Trial, folders, test};

/// One test for each folder in `parent` and each engine, named `scenario::FOLDER::ENGINE`.
pub fn tests(parent: &Path) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (name, folder) in folders(parent)? {
        match Scenario::read(&folder, "") {
            Err(error) => trials.push(test(&format!("scenario::{name}"), || Err(error))),
            Ok(scenario) => trials.extend(scenario.engines.into_iter().map(|engine| {
                let (folder, setup) = (folder.clone(), scenario.setup.clone());
                test(&format!("scenario::{name}::{}", engine.name()), move || play::play(&folder, engine, &setup))
            })),
        }
    }
    Ok(trials)
}

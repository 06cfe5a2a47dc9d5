//! `poolwright adopt`: routes a configuration's clusters, pools and taints to Poolwright.
//!
//! It writes override files and copies of provider blocks beside the user's files, and never edits those. The caller
//! of [`adopt`] says which providers there are.

mod coverage;
mod eligibility;
mod file_changes;
mod guard;
mod permissions;
mod previous_run;
mod render;
mod report;
mod route;
#[cfg(test)]
mod tests;
mod undo_cautions;
mod upstream;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use poolwright_hcl::ModuleTree;

use self::coverage::Coverage;
use self::eligibility::Unsupported;
use self::file_changes::FileChange;
pub use self::render::GENERATED_FILES;
use self::render::{GUARD, GeneratedFile, OVERRIDES};
use self::route::{Decision, Routing};
pub use self::upstream::{Destination, NAMESPACE};

/// Terraform refuses to download a module while its caller passes it a provider that only our files declare.
const DOWNLOAD_AGAIN: &str = "poolwright adopt --undo && terraform get && poolwright adopt";

/// The arguments of `poolwright adopt`. Error messages refer to them by their flags.
pub struct AdoptOptions {
    /// The root module's folder.
    pub dir: PathBuf,
    /// `TF_DATA_DIR`, relative to `dir`.
    pub data_dir: PathBuf,
    /// Delete the generated files instead of writing them.
    pub undo: bool,
    /// Change nothing, and report the files that would change.
    pub check: bool,
    /// Also route resources that mention an unsupported argument.
    pub allow_unsupported: bool,
    /// The names of providers to add to those that the existing adoption covers.
    pub with: Vec<String>,
    /// The names of providers whose resources stay with upstream.
    pub without: Vec<String>,
}

/// The state of the generated files when [`adopt`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileStatus {
    /// They route what they should.
    UpToDate,
    /// [`AdoptOptions::check`] found one that is missing, out of date or left over.
    Stale,
}

/// Writes, checks or deletes the files that route resources to `providers`, and reports what it did to `out`.
pub fn adopt(options: &AdoptOptions, providers: &[Destination], out: &mut impl Write) -> Result<FileStatus> {
    if let Some(name) = options.with.iter().find(|name| options.without.contains(name)) {
        bail!("both --with and --without name {name}; give only one of them");
    }
    if options.undo && !(options.with.is_empty() && options.without.is_empty()) {
        bail!("--undo hands everything back; give --with or --without to the `adopt` that follows it");
    }
    let tree = ModuleTree::load(&options.dir, &options.data_dir, &GENERATED_FILES)?;
    if !options.undo && !tree.not_downloaded.is_empty() {
        let is_adopted = tree.modules.iter().any(|module| module.dir.join(OVERRIDES).exists());
        let cure = if is_adopted { DOWNLOAD_AGAIN } else { "terraform get && poolwright adopt" };
        bail!("these modules are not downloaded: {}. Run\n  {cure}", tree.not_downloaded.join(", "));
    }
    let unsupported = if options.allow_unsupported || options.undo { Unsupported::Moves } else { Unsupported::Stays };
    let coverage = Coverage::of(providers, &tree, &options.with, &options.without);
    let routings = route::route(providers, &tree, &coverage, unsupported)?;
    for (subject, resource) in report::resources(&routings).filter(|_| !options.undo) {
        if let Decision::WouldFallBack(reason) = &resource.decision {
            bail!(
                "{subject} is adopted, and would now fall back to upstream, which may replace it: {reason}.\n\
                 Mend that, or hand it back with `poolwright adopt --undo` and then adopt the rest again."
            );
        }
    }
    let changes = plan_changes(&tree, &coverage, &routings, options.undo)?;

    if options.check {
        return report::check(&routings, &changes, options.undo, out);
    }
    file_changes::apply(&changes)?;
    if options.undo {
        report::undo(&tree, &routings, &changes, out)?;
    } else {
        report::adoption(providers, &tree, &routings, &changes, out)?;
    }
    Ok(FileStatus::UpToDate)
}

fn plan_changes(tree: &ModuleTree, coverage: &Coverage, routings: &[Routing], undo: bool) -> Result<Vec<FileChange>> {
    let render = |(position, (module, routing))| match undo {
        true => BTreeMap::new(),
        false => render::render(module, routing, position == ModuleTree::ROOT),
    };
    let mut files: Vec<_> = tree.modules.iter().zip(routings).enumerate().map(render).collect();
    let overridden = Vec::from_iter((0..files.len()).filter(|position| files[*position].contains_key(OVERRIDES)));
    if !overridden.is_empty() {
        files[ModuleTree::ROOT].insert(GUARD, GeneratedFile::of(coverage.record() + &guard::block(tree, &overridden)));
    }

    let mut changes = Vec::new();
    for (module, wanted) in tree.modules.iter().zip(&files) {
        let sibling = module.files.first().map_or(&module.dir, |file| &file.path);
        for name in GENERATED_FILES {
            changes.extend(FileChange::needed(module.dir.join(name), wanted.get(name), sibling)?);
        }
    }
    Ok(changes)
}

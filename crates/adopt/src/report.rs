//! What `adopt` prints after it has written, checked or deleted its files.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use poolwright_hcl::{ModuleTree, display_path, read_text};

use super::file_changes::{FileAction, FileChange};
use super::render::GUARD;
use super::route::{Decision, ResourceRoute, Routing};
use super::upstream::Destination;
use super::{DOWNLOAD_AGAIN, FileStatus, undo_cautions};

pub(crate) fn check(
    routings: &[Routing],
    changes: &[FileChange],
    undo: bool,
    out: &mut impl Write,
) -> Result<FileStatus> {
    for (subject, resource) in uncovered(routings).filter(|_| !undo) {
        note_uncovered(&subject, resource, out)?;
    }
    let mut faults = 0;
    for FileChange { path, action } in changes {
        let fault = match action {
            FileAction::Write { .. } if path.exists() => "is out of date",
            FileAction::Write { .. } => "is missing",
            FileAction::Restrict(_) => "is more readable than a file that it copies from",
            FileAction::Remove => "is left over",
        };
        // A missing guard or loose permissions do not change what is routed. Releases 0.1.0 and 0.2.0 handled neither,
        // and their files must still pass.
        if matches!(action, FileAction::Restrict(_))
            || (matches!(action, FileAction::Write { .. }) && path.ends_with(GUARD))
        {
            writeln!(out, "Note: {} {fault}. `poolwright adopt` mends that.", display_path(path))?;
        } else {
            faults += 1;
            writeln!(out, "{} {fault}.", display_path(path))?;
        }
    }
    if faults == 0 {
        writeln!(out, "Every {}file is up to date.", if changes.is_empty() { "" } else { "other " })?;
        return Ok(FileStatus::UpToDate);
    }
    writeln!(out, "Run `poolwright adopt{}`.", if undo { " --undo" } else { "" })?;
    Ok(FileStatus::Stale)
}

pub(crate) fn resources<'a>(routings: &'a [Routing]) -> impl Iterator<Item = (String, &'a ResourceRoute<'a>)> {
    let resources = routings.iter().flat_map(|routing| &routing.resources);
    resources
        .map(|resource| (format!("{}.{} ({})", resource.type_name, resource.name, resource.block.location()), resource))
}

fn uncovered<'a>(routings: &'a [Routing]) -> impl Iterator<Item = (String, &'a ResourceRoute<'a>)> {
    resources(routings).filter(|(_, resource)| matches!(resource.decision, Decision::Uncovered))
}

fn note_uncovered(subject: &str, resource: &ResourceRoute, out: &mut impl Write) -> std::io::Result<()> {
    writeln!(
        out,
        "Note: {subject} can be adopted too. `poolwright adopt --with {}` routes it.",
        resource.destination.name
    )
}

pub(crate) fn adoption(
    providers: &[Destination],
    tree: &ModuleTree,
    routings: &[Routing],
    changes: &[FileChange],
    out: &mut impl Write,
) -> Result<()> {
    for (subject, resource) in resources(routings) {
        match &resource.decision {
            Decision::Routed(counterpart) => writeln!(out, "Routed {subject} to {counterpart}.")?,
            Decision::Ours => writeln!(out, "Kept {subject}, which already names Poolwright.")?,
            Decision::Uncovered => note_uncovered(&subject, resource, out)?,
            Decision::Stays(reason) | Decision::WouldFallBack(reason) => {
                writeln!(out, "Left {subject} with upstream: {reason}.")?
            }
        }
    }
    if resources(routings).next().is_none() {
        writeln!(out, "This configuration declares no {}.", moved_kinds(providers))?;
    }
    list_changes(tree, changes, out)?;
    if changes.is_empty() {
        return Ok(());
    }
    for path in tests_with_providers(&tree.modules[ModuleTree::ROOT].dir) {
        writeln!(
            out,
            "\nWarning: {} mocks or configures providers. Do the same there for {}, or its runs will call the real \
             cloud.",
            display_path(&path),
            any_of(providers.iter().map(|provider| provider.name))
        )?;
    }
    if changes.iter().any(|change| change.path.starts_with(&tree.data_dir)) {
        writeln!(out, "\nA downloaded module loses these files with each download, and plans then fail.")?;
        writeln!(out, "Before a fresh `init`, run")?;
        writeln!(out, "  {DOWNLOAD_AGAIN}")?;
    }
    writeln!(out, "\nNext, with terraform or tofu:\n  poolwright install\n  terraform init\n  terraform plan")?;
    Ok(())
}

/// The kinds of resources that `adopt` routes, in words. Services that use the same nouns are listed together.
fn moved_kinds(providers: &[Destination]) -> String {
    let stand_ins = || providers.iter().map(|provider| provider.replacement);
    let mut seen = BTreeSet::new();
    let kinds = stand_ins().map(|it| it.nouns).filter(|nouns| seen.insert(*nouns)).flat_map(|nouns| {
        let mut services = any_of(stand_ins().filter(|it| it.nouns == nouns).filter_map(|it| it.service));
        nouns.iter().map(move |noun| format!("{} {noun}", std::mem::take(&mut services)).trim_start().to_owned())
    });
    any_of(kinds)
}

/// `a, b or c`.
fn any_of<T: Borrow<str>>(words: impl Iterator<Item = T>) -> String {
    match &Vec::from_iter(words)[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} or {}", rest.join(", "), last.borrow()),
        few => few.concat(),
    }
}

/// The `terraform test` files that mention a provider. They may mock upstream's, and would not mock ours.
fn tests_with_providers(root: &Path) -> Vec<PathBuf> {
    let entries = [root.to_owned(), root.join("tests")].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let is_test = |path: &PathBuf| [".tftest.", ".tofutest."].iter().any(|kind| path.to_string_lossy().contains(kind));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(is_test).collect();
    paths.retain(|path| read_text(path).is_ok_and(|text| text.contains("provider")));
    paths.sort();
    paths
}

pub(crate) fn undo(
    tree: &ModuleTree,
    routings: &[Routing],
    changes: &[FileChange],
    out: &mut impl Write,
) -> Result<()> {
    list_changes(tree, changes, out)?;
    for (subject, resource) in resources(routings) {
        let cautions = match resource.decision {
            Decision::Ours => vec!["Its own `provider` still names Poolwright. Change that to hand it back."],
            Decision::Routed(_) | Decision::WouldFallBack(_) if !changes.is_empty() => {
                undo_cautions::cautions(resource)
            }
            _ => Vec::new(),
        };
        if !cautions.is_empty() {
            writeln!(out, "\n{subject}:\n  {}", cautions.join("\n  "))?;
        }
    }
    for name in BTreeSet::from_iter(uncovered(routings).map(|(_, resource)| resource.destination.name)) {
        writeln!(
            out,
            "\nWarning: this adoption did not cover {name}. The next `poolwright adopt` starts afresh and routes to \
             {name} too, unless it is given `--without {name}`."
        )?;
    }
    if !changes.is_empty() {
        writeln!(out, "\nNext, with terraform or tofu, and with Poolwright installed until the apply:")?;
        writeln!(out, "  terraform init\n  terraform plan\n  terraform apply -refresh-only")?;
    }
    Ok(())
}

fn list_changes(tree: &ModuleTree, changes: &[FileChange], out: &mut impl Write) -> Result<()> {
    for FileChange { path, action } in changes {
        let verb = match action {
            FileAction::Write { .. } => "Wrote",
            FileAction::Restrict(_) => "Restricted the readers of",
            FileAction::Remove => "Removed",
        };
        writeln!(out, "{verb} {}", display_path(path))?;
    }
    if changes.is_empty() {
        writeln!(out, "No file needed to change.")?;
    }
    let root = &tree.modules[ModuleTree::ROOT].dir;
    let outside =
        tree.modules.iter().filter(|module| !module.dir.starts_with(root) && !module.dir.starts_with(&tree.data_dir));
    let edited: BTreeSet<_> = changes.iter().filter_map(|change| change.path.parent()).collect();
    for module in outside.filter(|module| edited.contains(&*module.dir)) {
        let dir = display_path(&module.dir);
        writeln!(
            out,
            "\nWarning: {dir} lies outside this configuration. Run the same command in each one that uses it."
        )?;
    }
    Ok(())
}

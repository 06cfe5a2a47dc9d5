//! Writes and deletes the generated files. No other file is ever touched.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use poolwright_hcl::{Normalized, display_path, read_text};
use tempfile::NamedTempFile;

use super::permissions::narrowed;
use super::render::{GeneratedFile, MARK};

pub(crate) struct FileChange {
    pub path: PathBuf,
    pub action: FileAction,
}

pub(crate) enum FileAction {
    /// The file gets `permissions`, minus whatever one of the `originals` that it copies from denies.
    Write {
        text: String,
        permissions: fs::Permissions,
        originals: Vec<fs::Metadata>,
    },
    /// The text is right, but it is more readable than one of its originals.
    Restrict(fs::Permissions),
    Remove,
}

impl FileChange {
    /// `None` if the file is as it should be. `sibling` is any of the user's files in the same module.
    pub(crate) fn needed(path: PathBuf, wanted: Option<&GeneratedFile>, sibling: &Path) -> Result<Option<Self>> {
        let present = path.exists().then(|| read_text(&path)).transpose()?;
        let is_foreign = present.as_ref().is_some_and(|text| !text.lines().take(2).any(|line| line.contains(MARK)));
        let Some(wanted) = wanted else {
            return Ok((present.is_some() && !is_foreign).then_some(Self { path, action: FileAction::Remove }));
        };
        ensure!(!is_foreign, "{} was not written by `poolwright adopt`; rename it", display_path(&path));
        let text = wanted.text();
        let originals =
            wanted.copies_from.iter().map(|file| fs::metadata(&file.path)).collect::<Result<Vec<_>, _>>()?;
        if present.is_some_and(|present| differs_only_in_layout(&present, &text, &path)) {
            let copy = fs::metadata(&path)?;
            let allowed = narrowed(copy.permissions(), &copy, &originals);
            return Ok((allowed != copy.permissions()).then_some(Self { path, action: FileAction::Restrict(allowed) }));
        }
        let permissions = fs::metadata(wanted.copies_from.first().map_or(sibling, |file| &file.path))?.permissions();
        Ok(Some(Self { path, action: FileAction::Write { text, permissions, originals } }))
    }
}

/// `terraform fmt` may have laid a copied block out afresh. The words are compared too, as they include the comments.
fn differs_only_in_layout(present: &str, wanted: &str, path: &Path) -> bool {
    let normalized = |text| Normalized::of(text, path.extension().is_some_and(|extension| extension == "json"));
    present == wanted
        || (present.split_whitespace().eq(wanted.split_whitespace()) && normalized(present) == normalized(wanted))
}

/// Prepares every file before it puts the first in place, so that a read-only folder leaves nothing half done.
pub(crate) fn apply(changes: &[FileChange]) -> Result<()> {
    let failed = |change: &FileChange| format!("{} cannot be changed", display_path(&change.path));
    let drafts =
        changes.iter().map(|change| draft(change).with_context(|| failed(change))).collect::<Result<Vec<_>>>()?;
    for (change, draft) in changes.iter().zip(drafts) {
        let done = match (draft, &change.action) {
            (Some(draft), _) => draft.persist(&change.path).map(drop).map_err(|failure| failure.error),
            (None, FileAction::Restrict(permissions)) => fs::set_permissions(&change.path, permissions.clone()),
            (None, _) => fs::remove_file(&change.path),
        };
        done.with_context(|| failed(change))?;
    }
    Ok(())
}

fn draft(change: &FileChange) -> std::io::Result<Option<NamedTempFile>> {
    let FileAction::Write { text, permissions, originals } = &change.action else { return Ok(None) };
    let mut draft = NamedTempFile::new_in(change.path.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(narrowed(permissions.clone(), &draft.as_file().metadata()?, originals))?;
    Ok(Some(draft))
}

//! Bringing our files on disk in line with what they should be. No other file is ever written or deleted.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::render::{MARK, Output};
use super::syntax::{read_text, shown};

pub struct Edit {
    pub path: PathBuf,
    pub action: Action,
}

pub enum Action {
    /// The file gets `permissions`, so that a copy is no more readable than its original.
    Write {
        text: String,
        permissions: fs::Permissions,
    },
    Remove,
}

impl Edit {
    /// `None` if the file is as it should be. `sibling` is any of the user's files in the same module.
    pub fn towards(path: PathBuf, wanted: Option<&Output>, sibling: &Path) -> Result<Option<Self>> {
        let present = path.exists().then(|| read_text(&path)).transpose()?;
        let is_foreign = present.as_ref().is_some_and(|text| !text.lines().take(2).any(|line| line.contains(MARK)));
        let Some(wanted) = wanted else {
            return Ok((present.is_some() && !is_foreign).then_some(Self { path, action: Action::Remove }));
        };
        ensure!(!is_foreign, "{} was not written by `poolwright adopt`; rename it", shown(&path));
        let text = wanted.text();
        // `terraform fmt` may have laid a copied block out afresh.
        if present.is_some_and(|present| present.split_whitespace().eq(text.split_whitespace())) {
            return Ok(None);
        }
        let permissions = fs::metadata(wanted.quotes.first().map_or(sibling, |file| &file.path))?.permissions();
        Ok(Some(Self { path, action: Action::Write { text, permissions } }))
    }
}

/// Prepares every file before it puts the first in place, so that a read-only folder leaves nothing half done.
pub fn apply(edits: &[Edit]) -> Result<()> {
    let failed = |edit: &Edit| format!("{} cannot be changed", shown(&edit.path));
    let drafts = edits.iter().map(|edit| draft(edit).with_context(|| failed(edit))).collect::<Result<Vec<_>>>()?;
    for (edit, draft) in edits.iter().zip(drafts) {
        match draft {
            Some(draft) => draft.persist(&edit.path).map(drop).with_context(|| failed(edit))?,
            None => fs::remove_file(&edit.path).with_context(|| failed(edit))?,
        }
    }
    Ok(())
}

fn draft(edit: &Edit) -> std::io::Result<Option<NamedTempFile>> {
    let Action::Write { text, permissions } = &edit.action else { return Ok(None) };
    let mut draft = NamedTempFile::new_in(edit.path.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(permissions.clone())?;
    Ok(Some(draft))
}

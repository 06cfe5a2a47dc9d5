//! Bringing our files on disk in line with what they should be. No other file is ever written or deleted.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use poolwright_hcl::{Meaning, read_text, shown};
use tempfile::NamedTempFile;

use super::access::narrowed;
use super::render::{MARK, Output};

pub struct Edit {
    pub path: PathBuf,
    pub action: Action,
}

pub enum Action {
    /// The file gets `permissions`, less whatever one of the `originals` that it quotes denies.
    Write {
        text: String,
        permissions: fs::Permissions,
        originals: Vec<fs::Metadata>,
    },
    /// The text is right, but it is more readable than one of its originals.
    Restrict(fs::Permissions),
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
        let originals = wanted.quotes.iter().map(|file| fs::metadata(&file.path)).collect::<Result<Vec<_>, _>>()?;
        if present.is_some_and(|present| differs_only_in_layout(&present, &text, &path)) {
            let copy = fs::metadata(&path)?;
            let allowed = narrowed(copy.permissions(), &copy, &originals);
            return Ok((allowed != copy.permissions()).then_some(Self { path, action: Action::Restrict(allowed) }));
        }
        let permissions = fs::metadata(wanted.quotes.first().map_or(sibling, |file| &file.path))?.permissions();
        Ok(Some(Self { path, action: Action::Write { text, permissions, originals } }))
    }
}

/// `terraform fmt` may have laid a copied block out afresh. The words are compared too, as they include the comments.
fn differs_only_in_layout(present: &str, wanted: &str, path: &Path) -> bool {
    let meaning = |text| Meaning::of(text, path.extension().is_some_and(|extension| extension == "json"));
    present == wanted
        || (present.split_whitespace().eq(wanted.split_whitespace()) && meaning(present) == meaning(wanted))
}

/// Prepares every file before it puts the first in place, so that a read-only folder leaves nothing half done.
pub fn apply(edits: &[Edit]) -> Result<()> {
    let failed = |edit: &Edit| format!("{} cannot be changed", shown(&edit.path));
    let drafts = edits.iter().map(|edit| draft(edit).with_context(|| failed(edit))).collect::<Result<Vec<_>>>()?;
    for (edit, draft) in edits.iter().zip(drafts) {
        let done = match (draft, &edit.action) {
            (Some(draft), _) => draft.persist(&edit.path).map(drop).map_err(|failure| failure.error),
            (None, Action::Restrict(permissions)) => fs::set_permissions(&edit.path, permissions.clone()),
            (None, _) => fs::remove_file(&edit.path),
        };
        done.with_context(|| failed(edit))?;
    }
    Ok(())
}

fn draft(edit: &Edit) -> std::io::Result<Option<NamedTempFile>> {
    let Action::Write { text, permissions, originals } = &edit.action else { return Ok(None) };
    let mut draft = NamedTempFile::new_in(edit.path.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(narrowed(permissions.clone(), &draft.as_file().metadata()?, originals))?;
    Ok(Some(draft))
}

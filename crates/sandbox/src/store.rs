//! The folder that keeps a sandbox's objects between runs.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

/// Raise this when a stored file changes in a way that older releases would misread.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Header {
    format_version: u32,
}

pub(crate) enum Store {
    /// Holds only what other processes must read, such as the CA.
    Temporary(TempDir),
    Lasting {
        dir: PathBuf,
        lock: File,
    },
}

impl Store {
    pub(crate) fn open(dir: Option<&Path>) -> Result<Self> {
        let Some(dir) = dir else {
            let dir = TempDir::with_prefix("poolwright-sandbox-");
            return Ok(Self::Temporary(dir.context("cannot create a temporary directory")?));
        };
        let unusable = || format!("cannot keep a sandbox in {}", dir.display());
        fs::create_dir_all(dir).with_context(unusable)?;
        let lock = File::create(dir.join("sandbox.lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self::Lasting { dir: dir.canonicalize().with_context(unusable)?, lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another sandbox is using {}: wait for it to end, or choose another directory", dir.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    /// Releases the folder at once, even if tasks that are being cancelled still have a reference to the store.
    pub(crate) fn release(&self) {
        match self {
            Self::Temporary(dir) => fs::remove_dir_all(dir).ok(),
            Self::Lasting { lock, .. } => lock.unlock().ok(),
        };
    }

    pub(crate) fn dir(&self) -> &Path {
        match self {
            Self::Temporary(dir) => dir.path(),
            Self::Lasting { dir, .. } => dir,
        }
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.dir().join(name);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = text.trim_start_matches('\u{feff}');
        let damaged = || format!("{} is damaged: repair it, or move it away to start afresh", path.display());
        let Header { format_version } = serde_json::from_str(text).with_context(damaged)?;
        if format_version != FORMAT_VERSION {
            bail!(
                "{} has format {format_version} and this release reads format {FORMAT_VERSION}: \
                 use the release that wrote it, or choose another directory",
                path.display()
            );
        }
        Ok(Some(serde_json::from_str::<Versioned<T>>(text).with_context(damaged)?.content))
    }

    pub(crate) fn save<T: Serialize>(&self, name: &str, content: &T) -> Result<()> {
        let Self::Lasting { dir, .. } = self else { return Ok(()) };
        let versioned = Versioned { format_version: FORMAT_VERSION, content };
        write_private(&dir.join(name), &serde_json::to_vec_pretty(&versioned)?)
    }
}

/// Replaces a file in one step, so that a kill leaves the old content or the new. Only its owner can read it.
pub(crate) fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

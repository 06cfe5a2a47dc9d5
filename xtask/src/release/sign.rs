//! Signatures, made by the user's own gpg so that the key never leaves it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::capture;

/// A secret key that gpg holds.
pub struct SigningKey<'a> {
    /// Its fingerprint, or anything else that gpg's `--local-user` takes.
    pub id: &'a str,
    /// `None` for the keyring that gpg uses by default.
    pub home: Option<&'a Path>,
}

impl SigningKey<'_> {
    /// Writes `FILE.sig`. The registries take a detached signature in binary form, and no ASCII armour.
    pub fn sign(&self, file: &Path) -> Result<()> {
        let mut gpg = self.gpg();
        gpg.args(["--no-armor", "--local-user", self.id, "--output"]).arg(file.with_added_extension("sig"));
        let signed = capture(gpg.arg("--detach-sign").arg(file));
        signed.map(drop).with_context(|| format!("cannot sign with the key {:?}; `gpg -K` lists yours", self.id))
    }

    /// Writes the public key with ASCII armour, as a registry asks for it.
    pub fn export(&self, file: &Path) -> Result<()> {
        Ok(fs::write(file, capture(self.gpg().args(["--armor", "--export", "--", self.id]))?)?)
    }

    pub fn gpg(&self) -> Command {
        let mut gpg = Command::new("gpg");
        gpg.arg("--batch").envs(self.home.map(|home| ("GNUPGHOME", home)));
        gpg
    }
}

//! Signatures, made by the user's own gpg so that the key never leaves it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::process::capture;

/// A secret key that gpg holds.
pub struct SigningKey<'a> {
    /// Its fingerprint, or anything else that gpg's `--local-user` takes.
    pub id: &'a str,
    /// `None` for the keyring that gpg uses by default.
    pub home: Option<&'a Path>,
}

impl SigningKey<'_> {
    /// gpg takes a part of a name too, and would export every key that has it.
    pub fn check_is_one_key(&self) -> Result<()> {
        let listing = capture(self.gpg().args(["--with-colons", "--list-secret-keys", "--", self.id]))
            .with_context(|| format!("gpg has no secret key {:?}; `gpg -K` lists yours", self.id))?;
        let keys = listing.lines().filter(|line| line.starts_with("sec:")).count();
        ensure!(keys == 1, "{:?} matches {keys} secret keys; give one's fingerprint, from `gpg -K`", self.id);
        Ok(())
    }

    /// Writes `FILE.sig`. The registries take a detached signature in binary form, and no ASCII armour.
    pub fn sign(&self, file: &Path) -> Result<()> {
        let mut gpg = self.gpg();
        gpg.args(["--no-armor", "--local-user", self.id, "--output"]).arg(file.with_added_extension("sig"));
        // gpg asks for a passphrase on the terminal that its input comes from.
        let signed = capture(gpg.arg("--detach-sign").arg(file).stdin(Stdio::inherit()));
        signed.map(drop).with_context(|| format!("cannot sign with the key {:?}", self.id))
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

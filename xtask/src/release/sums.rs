//! Files of SHA-256 sums, in the format of `sha256sum`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::tools::sha256;

/// Beside the archives of the binary. A provider's own file has this name after a prefix.
pub const SHA256SUMS: &str = "SHA256SUMS";

/// Each file's sum in hexadecimal, by the file's name.
pub type Sums = BTreeMap<String, String>;

pub fn write(path: &Path, sums: &Sums) -> Result<()> {
    let lines: String = sums.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
    Ok(fs::write(path, lines)?)
}

pub fn read(path: &Path) -> Result<Sums> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let entry = |line: &str| {
        let (sum, name) = line.split_once("  ").filter(|(_, name)| !name.contains('/'))?;
        Some((name.to_owned(), sum.to_owned()))
    };
    let sums: Option<Sums> = text.lines().map(entry).collect();
    sums.with_context(|| format!("{} has a line that is not a sum and a file's name", path.display()))
}

/// The bytes of a file that has this sum.
pub fn read_verified(path: &Path, sum: &str) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(sha256(&bytes) == sum, "{} does not have its listed SHA-256; copy that build again", path.display());
    Ok(bytes)
}

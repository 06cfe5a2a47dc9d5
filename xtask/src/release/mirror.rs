//! One provider's folder, which serves as a packed filesystem mirror, as a network mirror, and as a registry's files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use zip::write::SimpleFileOptions;

use super::sums::{self, SHA256SUMS, Sums};
use crate::tools::sha256;

/// A provider's zips, by platform, such as `linux_amd64`.
pub type Zips = BTreeMap<String, Vec<u8>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provider {
    /// Its address, which is also its folder in a mirror: `terraform.local/poolwright/aks`.
    pub source: String,
    pub version: String,
}

/// Writes each provider's `index.json`, from which a network mirror's clients learn its versions. Returns a summary.
pub fn index(mirror: &Path) -> Result<String> {
    let providers = Provider::all_in(mirror)?;
    ensure!(!providers.is_empty(), "{} holds no provider; name the `mirror` folder itself", mirror.display());
    let mut summary = Vec::new();
    for releases in providers.chunk_by(|a, b| a.source == b.source) {
        let (source, versions) = (&releases[0].source, Vec::from_iter(releases.iter().map(|it| &*it.version)));
        let listed = BTreeMap::from_iter(versions.iter().map(|version| (version, json!({}))));
        fs::write(mirror.join(source).join("index.json"), json!({"versions": listed}).to_string())?;
        summary.push(format!("{source}: {}", versions.join(", ")));
    }
    Ok(summary.join("\n"))
}

impl Provider {
    /// Every provider in a mirror, once for each version that has a `VERSION.json`.
    pub fn all_in(mirror: &Path) -> Result<Vec<Self>> {
        // An address has three parts: host, namespace and name.
        let mut folders = vec![mirror.to_owned()];
        for _ in 0..3 {
            folders = folders.iter().map(|folder| entries(folder)).collect::<Result<Vec<_>>>()?.concat();
            folders.retain(|path| path.is_dir());
        }
        let mut providers = Vec::new();
        for folder in folders {
            let (source, files) = (folder.strip_prefix(mirror)?.display().to_string(), entries(&folder)?);
            let stems = files.iter().filter_map(|file| file.file_name()?.to_str()?.strip_suffix(".json"));
            let versions = stems.filter(|stem| stem.starts_with(|first: char| first.is_ascii_digit()));
            providers.extend(versions.map(|version| Self { source: source.clone(), version: version.into() }));
        }
        providers.sort();
        Ok(providers)
    }

    fn program(&self) -> String {
        format!("terraform-provider-{}", self.source.rsplit('/').next().unwrap_or_default())
    }

    /// What the names of a release's files start with, as the registries require.
    fn prefix(&self) -> String {
        format!("{}_{}_", self.program(), self.version)
    }

    pub fn sums_file(&self, mirror: &Path) -> PathBuf {
        mirror.join(&self.source).join(self.prefix() + SHA256SUMS)
    }

    /// A zip that holds the binary under this provider's name.
    pub fn zip(&self, binary: &[u8]) -> Result<Vec<u8>> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().unix_permissions(0o755);
        zip.start_file(format!("{}_v{}", self.program(), self.version), options)?;
        zip.write_all(binary)?;
        Ok(zip.finish()?.into_inner())
    }

    /// The zips that the provider's sums file lists, each checked against its sum.
    pub fn read(&self, mirror: &Path) -> Result<Zips> {
        let mut zips = Zips::new();
        for (name, sum) in sums::read(&self.sums_file(mirror))? {
            if let Some(platform) = name.strip_prefix(&self.prefix()).and_then(|rest| rest.strip_suffix(".zip")) {
                zips.insert(platform.to_owned(), sums::read_verified(&mirror.join(&self.source).join(&name), &sum)?);
            }
        }
        Ok(zips)
    }

    /// Writes the zips, and the version's listing, manifest and sums that cover all of them.
    pub fn write(&self, mirror: &Path, zips: &Zips) -> Result<()> {
        let (folder, version) = (mirror.join(&self.source), &self.version);
        fs::create_dir_all(&folder)?;
        let (mut sums, mut archives) = (Sums::new(), BTreeMap::new());
        for (platform, zip) in zips {
            let (name, sum) = (format!("{}{platform}.zip", self.prefix()), sha256(zip));
            fs::write(folder.join(&name), zip)?;
            archives.insert(platform, json!({"url": name, "hashes": [format!("zh:{sum}")]}));
            sums.insert(name, sum);
        }
        let manifest = json!({"version": 1, "metadata": {"protocol_versions": ["6.0"]}}).to_string();
        fs::write(folder.join(self.prefix() + "manifest.json"), &manifest)?;
        sums.insert(self.prefix() + "manifest.json", sha256(manifest.as_bytes()));
        sums::write(&self.sums_file(mirror), &sums)?;
        fs::write(folder.join(format!("{version}.json")), json!({"archives": archives}).to_string())?;
        Ok(())
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

//! `cargo xtask dist`: this platform's release files, and a smoke test of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::mirror::{Provider, Zips, index};
use super::sums::{self, SHA256SUMS, Sums};
use crate::process::{build, capture, copy_files, repository};
use crate::tools::{self, Need, sha256};

/// The engines hash a provider on every command, so its size is part of its speed.
const MAX_RELEASE_BYTES: u64 = 35_000_000;

/// What one binary is: its providers, and the platform that it runs on.
pub struct Contents {
    pub providers: Vec<Provider>,
    pub platform: String,
}

/// `profile` is `release`, or `dev` to try the packaging without waiting for an optimised build.
pub fn dist(profile: &str) -> Result<()> {
    let poolwright = build(profile)?;
    let size = fs::metadata(&poolwright)?.len();
    ensure!(profile != "release" || size < MAX_RELEASE_BYTES, "the binary has grown to {size} bytes");
    let out = poolwright.ancestors().nth(2).context("the binary is not in a target folder")?.join("dist");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    let archive = Contents::of(&poolwright)?.write(&poolwright, &out)?;
    smoke_test(&archive, &out.join("mirror"))?;
    println!("Wrote {}. The binary is {:.1} MB.", out.display(), size as f64 / 1e6);
    Ok(())
}

impl Contents {
    /// Asks the binary, by having it install itself in a scratch folder.
    pub fn of(poolwright: &Path) -> Result<Self> {
        let mirror = tempfile::tempdir()?;
        let report = capture(Command::new(poolwright).args(["install", "--dir"]).arg(mirror.path()))?;
        let installed = report.lines().filter_map(|line| line.strip_prefix("Installed ")?.split_once(' '));
        let providers: Vec<_> =
            installed.map(|(source, version)| Provider { source: source.into(), version: version.into() }).collect();
        let first = providers.first().context("the binary installs no provider")?;
        let mut platforms = fs::read_dir(mirror.path().join(&first.source).join(&first.version))?;
        let platform = platforms.next().context("nothing was installed")??.file_name().display().to_string();
        Ok(Self { providers, platform })
    }

    /// Writes the archive, its sum and the mirror, and returns the archive's path.
    pub fn write(&self, poolwright: &Path, out: &Path) -> Result<PathBuf> {
        let binary = fs::read(poolwright)?;
        for provider in &self.providers {
            provider.write(&out.join("mirror"), &Zips::from([(self.platform.clone(), provider.zip(&binary)?)]))?;
        }
        index(&out.join("mirror"))?;
        let version = &self.providers.first().context("there is no provider to pack")?.version;
        let name = archive_name(version, &self.platform);
        let archive = out.join(&name);
        write_archive(&archive, poolwright)?;
        sums::write(&out.join(SHA256SUMS), &Sums::from([(name, sha256(&fs::read(&archive)?))]))?;
        Ok(archive)
    }
}

pub fn archive_name(version: &str, platform: &str) -> String {
    format!("poolwright_{version}_{platform}.tar.gz")
}

fn write_archive(path: &Path, poolwright: &Path) -> Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(File::create(path)?, Compression::default()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_path_with_name(poolwright, "poolwright")?;
    for name in ["LICENSE", "README.md"] {
        tar.append_path_with_name(repository().join(name), name)?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

/// Does what a new user does, away from the checkout: once with `install`, and once with the zips.
///
/// It starts no Kubernetes control plane, as kube-apiserver is not built for macOS.
fn smoke_test(archive: &Path, mirror: &Path) -> Result<()> {
    let tools = tools::install(Need::Demo)?;
    let home = tempfile::tempdir()?;
    tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?)).unpack(home.path())?;
    let poolwright = |dir: &Path, args: &[&str]| {
        let mut command = Command::new(home.path().join("poolwright"));
        command.current_dir(dir).env_clear().env("HOME", home.path()).envs(tools.environment()?);
        capture(command.args(args))
    };
    poolwright(home.path(), &["install"])?;

    let zips = format!("-plugin-dir={}", mirror.display());
    for (example, init) in [("aks-taints", "-input=false"), ("gke-taints", &zips)] {
        eprintln!("      Trying examples/{example}");
        let dir = home.path().join(example);
        copy_files(&repository().join("examples").join(example), &dir)?;
        for args in [["init", init], ["apply", "-auto-approve"]] {
            poolwright(&dir, &[&["sandbox", "--no-control-planes", "--", "tofu"], &args[..]].concat())?;
        }
    }
    Ok(())
}

//! Release files: an archive of the binary, and the providers as a team would host them.

use std::fs::{self, File};
use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::process::{build, capture, copy_files, repository};
use crate::tools::{self, Need, sha256};

/// The engines hash a provider on every command.
const MAX_RELEASE_BYTES: usize = 35_000_000;

/// One provider as `poolwright install` lays it out, which is what knows the names, the version and the platform.
struct Installed {
    source: String,
    name: String,
    version: String,
    platform: String,
}

/// `profile` is `release`, or `dev` to try the packaging without waiting for an optimised build.
pub fn dist(profile: &str) -> Result<()> {
    let poolwright = build(profile)?;
    let binary = fs::read(&poolwright)?;
    ensure!(profile != "release" || binary.len() < MAX_RELEASE_BYTES, "the binary has grown to {} bytes", binary.len());
    let out = poolwright.ancestors().nth(2).context("the binary is not in a target folder")?.join("dist");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(&out)?;

    let providers = installed(&poolwright)?;
    let Installed { version, platform, .. } = providers.first().context("the binary installs no provider")?;
    let name = format!("poolwright_{version}_{platform}.tar.gz");
    write_archive(&out.join(&name), &poolwright)?;
    fs::write(out.join("SHA256SUMS"), format!("{}  {name}\n", sha256(&fs::read(out.join(&name))?)))?;
    for provider in &providers {
        write_provider(&out.join("mirror").join(&provider.source), provider, &binary)?;
    }

    try_out(&out.join(&name), &out.join("mirror"))?;
    println!("Wrote {}. The binary is {:.1} MB.", out.display(), binary.len() as f64 / 1e6);
    Ok(())
}

fn installed(poolwright: &Path) -> Result<Vec<Installed>> {
    let mirror = tempfile::tempdir()?;
    let report = capture(Command::new(poolwright).args(["install", "--dir"]).arg(mirror.path()))?;
    let mut providers = Vec::new();
    for (source, version) in report.lines().filter_map(|line| line.strip_prefix("Installed ")?.split_once(' ')) {
        let platform =
            fs::read_dir(mirror.path().join(source).join(version))?.next().context("nothing was installed")??;
        providers.push(Installed {
            source: source.to_owned(),
            name: source.rsplit('/').next().unwrap_or(source).to_owned(),
            version: version.to_owned(),
            platform: platform.file_name().to_string_lossy().into_owned(),
        });
    }
    Ok(providers)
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

/// The folder serves as a network mirror and as a packed filesystem mirror, and holds what a registry asks for.
fn write_provider(folder: &Path, provider: &Installed, binary: &[u8]) -> Result<()> {
    let Installed { name, version, platform, .. } = provider;
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(
        format!("terraform-provider-{name}_v{version}"),
        SimpleFileOptions::default().unix_permissions(0o755),
    )?;
    zip.write_all(binary)?;
    let zip = zip.finish()?.into_inner();

    let stem = format!("terraform-provider-{name}_{version}");
    let (zip_name, zip_hash) = (format!("{stem}_{platform}.zip"), sha256(&zip));
    let manifest = json!({"version": 1, "metadata": {"protocol_versions": ["6.0"]}}).to_string();
    let sums = format!("{zip_hash}  {zip_name}\n{}  {stem}_manifest.json\n", sha256(manifest.as_bytes()));
    let archives = json!({"archives": {platform: {"url": zip_name, "hashes": [format!("zh:{zip_hash}")]}}});

    fs::create_dir_all(folder)?;
    fs::write(folder.join(zip_name), zip)?;
    fs::write(folder.join(format!("{stem}_manifest.json")), manifest)?;
    fs::write(folder.join(format!("{stem}_SHA256SUMS")), sums)?;
    fs::write(folder.join(format!("{version}.json")), archives.to_string())?;
    Ok(fs::write(folder.join("index.json"), json!({"versions": {version: {}}}).to_string())?)
}

/// Does what a new user does, away from the checkout: once with `install`, and once with the zips.
fn try_out(archive: &Path, mirror: &Path) -> Result<()> {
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
        poolwright(&dir, &["sandbox", "--", "tofu", "init", init])?;
        poolwright(&dir, &["sandbox", "--", "tofu", "apply", "-auto-approve"])?;
    }
    Ok(())
}

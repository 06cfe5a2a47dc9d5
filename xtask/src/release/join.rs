//! `cargo xtask join`: the builds of several platforms as one release.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};

use super::SigningKey;
use super::dist::archive_name;
use super::mirror::{Provider, Zips, index};
use super::sums::{self, SHA256SUMS, Sums};
use crate::tools::sha256;

/// Each of `builds` is a folder that `dist` wrote. `out` appears whole or not at all. Returns a summary.
pub fn join(out: &Path, builds: &[&Path], key: Option<&SigningKey<'_>>) -> Result<String> {
    ensure!(!out.exists(), "{} exists already; the first folder that you name is the new release's", out.display());
    key.map(SigningKey::check_is_one_key).transpose()?;
    let providers = common_providers(builds)?;
    let parent = path::absolute(out)?.parent().context("the release needs a folder of its own")?.to_owned();
    let scratch = tempfile::tempdir_in(&parent).with_context(|| format!("cannot write in {}", parent.display()))?;
    let release = scratch.path().join("release");
    let (mirror, version) = (release.join("mirror"), &providers[0].version);
    let sign = |file: &Path| key.map_or(Ok(()), |key| key.sign(file));

    let mut platforms = BTreeMap::new();
    for provider in &providers {
        provider.write(&mirror, &zips_of(provider, builds, &mut platforms)?)?;
        sign(&provider.sums_file(&mirror))?;
    }
    index(&mirror)?;
    let mut archives = Sums::from([pack_mirror(&release, version)?]);
    for (platform, build) in &platforms {
        let name = archive_name(version, platform);
        let sum = sums::read(&build.join(SHA256SUMS))?.remove(&name);
        let sum = sum.with_context(|| format!("{} lists no {name}; copy that build again", build.display()))?;
        fs::write(release.join(&name), sums::read_verified(&build.join(&name), &sum)?)?;
        archives.insert(name, sum);
    }
    sums::write(&release.join(SHA256SUMS), &archives)?;
    sign(&release.join(SHA256SUMS))?;
    key.map(|key| key.export(&release.join("signing-key.asc"))).transpose()?;
    fs::rename(&release, out)?;

    let platforms = Vec::from_iter(platforms.into_keys()).join(", ");
    let signed = if key.is_some() { "signed" } else { "not signed" };
    Ok(format!("Wrote {}: version {version} for {platforms}, {signed}.", out.display()))
}

/// The providers that every build has, of which there is at least one.
fn common_providers(builds: &[&Path]) -> Result<Vec<Provider>> {
    let providers_of = |build: &Path| {
        let providers = Provider::all_in(&build.join("mirror")).and_then(|all| {
            ensure!(!all.is_empty(), "its mirror holds no provider");
            Ok(all)
        });
        providers.with_context(|| format!("{} is not a folder that `cargo xtask dist` wrote", build.display()))
    };
    let list = |providers: &[Provider]| {
        Vec::from_iter(providers.iter().map(|it| format!("{} {}", it.source, it.version))).join(", ")
    };
    let [first, others @ ..] = builds else { bail!("name the builds to join, each a copy of a target/dist folder") };
    let expected = providers_of(first)?;
    for build in others {
        let found = providers_of(build)?;
        ensure!(
            found == expected,
            "{} has {}, but {} has {}; build them from one commit",
            first.display(),
            list(&expected),
            build.display(),
            list(&found)
        );
    }
    Ok(expected)
}

/// Also notes in `platforms` which build is for which platform.
fn zips_of<'a>(provider: &Provider, builds: &[&'a Path], platforms: &mut BTreeMap<String, &'a Path>) -> Result<Zips> {
    let mut zips = Zips::new();
    for build in builds {
        let own = provider.read(&build.join("mirror"))?;
        ensure!(!own.is_empty(), "{} lists no zip of {}; copy that build again", build.display(), provider.source);
        for (platform, zip) in own {
            ensure!(!zips.contains_key(&platform), "{} is a second build for {platform}; give one", build.display());
            platforms.insert(platform.clone(), build);
            zips.insert(platform, zip);
        }
    }
    Ok(zips)
}

/// Writes the mirror as one file to download, and returns its name and sum. The zips in it are compressed already.
fn pack_mirror(release: &Path, version: &str) -> Result<(String, String)> {
    let (name, mut tar) = (format!("poolwright_{version}_mirror.tar"), tar::Builder::new(Vec::new()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all("mirror", release.join("mirror"))?;
    let bytes = tar.into_inner()?;
    fs::write(release.join(&name), &bytes)?;
    Ok((name, sha256(&bytes)))
}

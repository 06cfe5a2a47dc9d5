//! `cargo xtask join`: the builds of several platforms as one release.

use std::collections::BTreeSet;
use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};

use super::SigningKey;
use super::mirror::{Provider, Zips};
use super::sums::{self, SHA256SUMS, Sums};

/// Each of `builds` is a folder that `dist` wrote. `out` appears whole or not at all. Returns a summary.
pub fn join(out: &Path, builds: &[&Path], key: Option<&SigningKey<'_>>) -> Result<String> {
    ensure!(!out.exists(), "{} exists already; name a new folder, as a release is never changed", out.display());
    let providers = common_providers(builds)?;
    let parent = path::absolute(out)?.parent().context("the release needs a folder of its own")?.to_owned();
    fs::create_dir_all(&parent)?;
    let scratch = tempfile::tempdir_in(&parent)?;
    let release = scratch.path().join("release");
    let mirror = release.join("mirror");

    let mut platforms = BTreeSet::new();
    for provider in &providers {
        let zips = zips_of(provider, builds)?;
        platforms.extend(zips.keys().cloned());
        provider.write(&mirror, &zips)?;
    }
    copy_archives(builds, &release)?;
    if let Some(key) = key {
        let mut files = providers.iter().map(|provider| provider.sums_file(&mirror)).chain([release.join(SHA256SUMS)]);
        files.try_for_each(|file| key.sign(&file))?;
        key.export(&release.join("signing-key.asc"))?;
    }
    fs::rename(&release, out)?;

    let platforms = Vec::from_iter(platforms).join(", ");
    let signed = if key.is_some() { "signed" } else { "not signed" };
    Ok(format!("Wrote {}: version {} for {platforms}, {signed}.", out.display(), providers[0].version))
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

fn zips_of(provider: &Provider, builds: &[&Path]) -> Result<Zips> {
    let mut zips = Zips::new();
    for build in builds {
        let own = provider.read(&build.join("mirror"))?;
        ensure!(!own.is_empty(), "{} lists no zip of {}; copy that build again", build.display(), provider.source);
        for (platform, zip) in own {
            ensure!(!zips.contains_key(&platform), "{} is a second build for {platform}; give one", build.display());
            zips.insert(platform, zip);
        }
    }
    Ok(zips)
}

fn copy_archives(builds: &[&Path], release: &Path) -> Result<()> {
    let mut all = Sums::new();
    for build in builds {
        let own = sums::read(&build.join(SHA256SUMS))?;
        ensure!(!own.is_empty(), "{} lists no archive; copy that build again", build.display());
        for (name, sum) in own {
            fs::write(release.join(&name), sums::read_verified(&build.join(&name), &sum)?)?;
            all.insert(name, sum);
        }
    }
    sums::write(&release.join(SHA256SUMS), &all)
}

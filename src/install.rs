//! `poolwright install`: lays this binary out as a filesystem mirror of the providers.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};

use crate::output::print;
use crate::providers::{PROVIDERS, VERSION};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The mirror to fill [default: ~/.terraform.d/plugins, which both engines search]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mirror = match &args.dir {
        Some(dir) => std::path::absolute(dir).context("--dir must name a folder")?,
        None => {
            env::home_dir().context("there is no home folder; name a mirror with --dir")?.join(".terraform.d/plugins")
        }
    };
    let binary = env::current_exe().context("cannot find this program's own file")?;
    for provider in PROVIDERS {
        let folder = mirror.join(provider.source()).join(VERSION).join(platform());
        let written = install_file(&binary, &folder, &format!("{}_v{VERSION}", provider.program()))?;
        let outcome = if written { "Installed" } else { "Already have" };
        print(format!("{outcome} {} {VERSION}\n", provider.source()).as_bytes())?;
    }
    print(format!("The mirror is {}.\n", mirror.display()).as_bytes())?;
    if args.dir.is_some() {
        print(
            b"Name it in a `filesystem_mirror` block of the engine's CLI configuration, or with `init -plugin-dir`.\n",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The platform as the engines name it.
fn platform() -> String {
    let os = if env::consts::OS == "macos" { "darwin" } else { env::consts::OS };
    let arch = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}_{arch}")
}

/// Copies the binary unless it is there, and says whether it did.
///
/// Working folders link into the mirror and lock files hold its hashes, so a version is never overwritten.
fn install_file(binary: &Path, folder: &Path, name: &str) -> Result<bool> {
    let target = folder.join(name);
    if !target.exists() {
        match copy_atomically(binary, folder, &target) {
            Ok(()) => return Ok(true),
            Err(_) if target.exists() => {} // Another install got there first.
            Err(error) => bail!("cannot write {}: {error}; name another mirror with --dir", target.display()),
        }
    }
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    if read(&target)? != read(binary)? {
        bail!(
            "{} holds another build of version {VERSION}, which lock files may depend on. To replace it, delete the \
             mirror's {VERSION} folders, install again, and remove Poolwright's entries from each .terraform.lock.hcl",
            folder.display()
        );
    }
    Ok(false)
}

/// An engine hashes every file in `folder`, so the copy is staged outside it and then renamed.
fn copy_atomically(binary: &Path, folder: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let staged = tempfile::NamedTempFile::new_in(folder.join(".."))?.into_temp_path();
    fs::copy(binary, &staged)?;
    Ok(staged.persist_noclobber(target)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_written_once_and_never_overwritten() {
        let root = tempfile::tempdir().unwrap();
        let (binary, folder) = (root.path().join("binary"), root.path().join("mirror/0.1.0/platform"));
        fs::write(&binary, "first").unwrap();
        assert!(install_file(&binary, &folder, "provider").unwrap());
        assert!(!install_file(&binary, &folder, "provider").unwrap());

        fs::write(&binary, "second").unwrap();
        let refusal = install_file(&binary, &folder, "provider").unwrap_err().to_string();
        assert!(refusal.contains("holds another build"), "{refusal}");
        assert_eq!(fs::read_to_string(folder.join("provider")).unwrap(), "first");
        assert_eq!(fs::read_dir(root.path().join("mirror/0.1.0")).unwrap().count(), 1);
    }
}

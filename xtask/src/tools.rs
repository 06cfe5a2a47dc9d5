//! Pinned builds from conda-forge, checked and unpacked into a cache that all checkouts share.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

/// What a command needs the tools for. Each need includes the tools of those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Need {
    Demo,
    Tests,
    Policy,
}

struct Package {
    need: Need,
    file: &'static str,
    sha256: &'static str,
}

const PACKAGES: &[Package] = &[
    Package {
        need: Need::Demo,
        file: "opentofu-1.11.5-ha770c72_0.conda",
        sha256: "e960bb0f76a530a78c50a36f9e4cbfc69c64dcf2162382a1d250afa7f8dca27b",
    },
    Package {
        need: Need::Demo,
        file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    },
    Package {
        need: Need::Demo,
        file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    },
    Package {
        need: Need::Demo,
        file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    },
    Package {
        need: Need::Tests,
        file: "terraform-1.15.5-h76a2195_0.conda",
        sha256: "d44ba975db5801a2e841c0aebfc1d6743c7010450ab38d196a259102e9cb7c1e",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-azurerm-4.74.0-h520bb56_0.conda",
        sha256: "4e27e87d9a8020f281d29ce89740d35e6930e041e02ca248bc2f75512e81cda8",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-google-7.33.0-h520bb56_0.conda",
        sha256: "d24a275c1af2fceca4ec73173a7dd86726eb3bf6303c2ba982dc18bb0b80bd35",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-aws-6.46.0-h520bb56_0.conda",
        sha256: "63a69da2df254f8d5c4ce76162ad9b1f56f065877875d35cf95828fa5e6af7a7",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-kubernetes-3.1.0-h520bb56_0.conda",
        sha256: "5e1b98053e45a7c97ac5dbde1236309f6c07d01ecdae23a714491f76f4269b93",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-azurerm-3.54.0-h520bb56_0.conda",
        sha256: "c2327d568f7495085364acf05018ab96d563436fd695d7859680cc3e3090709a",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-google-4.62.1-h520bb56_0.conda",
        sha256: "c993146d6bd1f749bd635b4c3fdd85a9153d32b6e47e6a5203f187b251e8d238",
    },
    Package {
        need: Need::Tests,
        file: "terraform-provider-kubernetes-2.35.1-h520bb56_0.conda",
        sha256: "61a0d4a96142d68a19a7fa5e43852da4b248e19fab13d79ef055c51e114439ad",
    },
    Package {
        need: Need::Tests,
        file: "actionlint-1.7.12-h8bc977c_0.conda",
        sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
    },
    Package {
        need: Need::Policy,
        file: "cargo-deny-0.19.0-hb17b654_0.conda",
        sha256: "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8",
    },
];

/// In bytes. The largest package is about a third of this.
const MAX_DOWNLOAD: u64 = 1 << 30;

/// A folder that holds programs in `bin/`, and providers as a filesystem mirror in `plugins/`.
pub struct Tools {
    pub dir: PathBuf,
}

impl Tools {
    /// Puts the pinned programs first on `PATH`.
    pub fn environment(&self) -> Result<[(&'static str, OsString); 2]> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.dir.join("bin")].into_iter().chain(env::split_paths(&inherited)))?;
        Ok([("PATH", path), ("POOLWRIGHT_TOOLS", self.dir.clone().into())])
    }
}

pub fn install(need: Need) -> Result<Tools> {
    let dir = match env::var_os("POOLWRIGHT_TOOLS") {
        Some(dir) => std::path::absolute(dir)?,
        None => {
            env::home_dir().context("there is no home folder; set POOLWRIGHT_TOOLS")?.join(".cache/poolwright/tools")
        }
    };
    let receipts = dir.join("installed");
    fs::create_dir_all(&receipts).with_context(|| format!("cannot make {}; set POOLWRIGHT_TOOLS", dir.display()))?;
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        eprintln!("There are no pinned builds for this platform, so tofu, terraform, etcd and kube-* come from PATH.");
        return Ok(Tools { dir });
    }

    let lock = File::create(dir.join("lock"))?;
    lock.lock()?;
    let missing = PACKAGES.iter().filter(|package| package.need <= need && !receipts.join(package.file).exists());
    let missing: Vec<_> = missing.collect();
    for batch in missing.chunks(thread::available_parallelism()?.get().min(4)) {
        thread::scope(|scope| {
            let jobs: Vec<_> = batch.iter().map(|package| scope.spawn(|| package.install(&dir))).collect();
            jobs.into_iter().try_for_each(|job| job.join().map_err(|_| anyhow!("an install crashed"))?)
        })?;
    }
    Ok(Tools { dir })
}

impl Package {
    fn install(&self, dir: &Path) -> Result<()> {
        eprintln!("  Installing {}", self.file);
        let bytes = download(self.file).with_context(|| format!("cannot download {} from conda-forge", self.file))?;
        let found = sha256(&bytes);
        ensure!(
            found == self.sha256,
            "{} has the SHA-256 {found}, not the pinned {}; it was not unpacked",
            self.file,
            self.sha256
        );
        self.unpack(&bytes, dir).with_context(|| format!("cannot unpack {} in {}", self.file, dir.display()))?;
        Ok(fs::write(dir.join("installed").join(self.file), self.sha256)?)
    }

    fn unpack(&self, bytes: &[u8], dir: &Path) -> Result<()> {
        let Some(name) = self.file.strip_suffix(".conda") else {
            return unpack_tar(bzip2::read::MultiBzDecoder::new(bytes), dir);
        };
        let mut package = zip::ZipArchive::new(Cursor::new(bytes))?;
        unpack_tar(ruzstd::decoding::StreamingDecoder::new(package.by_name(&format!("pkg-{name}.tar.zst"))?)?, dir)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn download(file: &str) -> Result<Vec<u8>> {
    let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(env::temp_dir()))?;
    let url = channel.base_url.url().join(&format!("linux-64/{file}"))?;
    // The platform's roots, unlike bundled ones, include a company's own.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let agent = ureq::Agent::config_builder().tls_config(tls.build()).build().new_agent();
    Ok(agent.get(url.as_str()).call()?.body_mut().with_config().limit(MAX_DOWNLOAD).read_to_vec()?)
}

/// Each file appears whole, so that an interrupted install leaves no broken program.
fn unpack_tar(tar: impl Read, dir: &Path) -> Result<()> {
    let staging = tempfile::tempdir_in(dir)?;
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let wanted = (path.starts_with("bin") || path.starts_with("plugins")) && entry.header().entry_type().is_file();
        if wanted && entry.unpack_in(staging.path())? {
            let target = dir.join(&path);
            fs::create_dir_all(target.parent().unwrap_or(dir))?;
            fs::rename(staging.path().join(&path), target)?;
        }
    }
    Ok(())
}

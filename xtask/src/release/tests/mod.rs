//! Joining and signing, and installing the result with both engines.

mod registry;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use self::registry::Registry;
use super::dist::Contents;
use super::mirror::Provider;
use super::{SigningKey, index, join};
use crate::process::{build, capture, copy_files, repository};
use crate::tools::{self, Need};

const PLATFORMS: [&str; 4] = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"];
const AKS: &str = "terraform.local/poolwright/aks";
const KUBE: &str = "terraform.local/poolwright/kube";

/// A gpg home with one new RSA key.
struct Keyring(TempDir);

impl Keyring {
    fn new() -> Self {
        let keyring = Self(tempfile::tempdir().unwrap());
        // A user's own settings must not change the form of the signature.
        fs::write(keyring.0.path().join("gpg.conf"), "armor\n").unwrap();
        keyring.generate(keyring.key().id);
        keyring
    }

    fn generate(&self, id: &str) {
        capture(self.key().gpg().args(["--passphrase", "", "--quick-generate-key", id, "rsa2048", "sign"])).unwrap();
    }

    fn key(&self) -> SigningKey<'_> {
        SigningKey { id: "releases@example.com", home: Some(self.0.path()) }
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        let _ = Command::new("gpgconf").env("GNUPGHOME", self.0.path()).args(["--kill", "gpg-agent"]).status();
    }
}

/// What `dist` writes on a platform, with the platform's name in the place of a binary.
fn placeholder_build(root: &Path, sources: &[&str], version: &str, platform: &str) -> PathBuf {
    let providers = sources.iter().map(|it| Provider { source: it.to_string(), version: version.into() }).collect();
    let (binary, out) = (root.join("binary"), root.join(format!("{version}-{platform}")));
    fs::write(&binary, platform).unwrap();
    Contents { providers, platform: platform.into() }.write(&binary, &out).unwrap();
    out
}

fn paths(builds: &[PathBuf]) -> Vec<&Path> {
    builds.iter().map(PathBuf::as_path).collect()
}

/// The files that `sha256sum` finds intact.
fn checked(folder: &Path, sums: &str) -> Vec<String> {
    let report = capture(Command::new("sha256sum").current_dir(folder).env("LC_ALL", "C").args(["-c", sums])).unwrap();
    report.lines().map(|line| line.strip_suffix(": OK").unwrap().to_owned()).collect()
}

#[test]
fn each_provider_gets_one_signed_sums_file_for_all_platforms() {
    let (root, keyring) = (tempfile::tempdir().unwrap(), Keyring::new());
    let builds = PLATFORMS.map(|platform| placeholder_build(root.path(), &[AKS, KUBE], "1.2.3", platform));
    let out = root.path().join("release");
    join(&out, &paths(&builds), Some(&keyring.key())).unwrap();

    let is_signed = |file: &Path| {
        let signature = file.with_added_extension("sig");
        assert!(!fs::read(&signature).unwrap().starts_with(b"-----BEGIN"));
        capture(keyring.key().gpg().arg("--verify").args([&signature, file])).is_ok()
    };
    let archives = PLATFORMS.map(|platform| format!("poolwright_1.2.3_{platform}.tar.gz"));
    assert_eq!(checked(&out, "SHA256SUMS"), [&archives[..], &["poolwright_1.2.3_mirror.tar".into()]].concat());
    assert!(is_signed(&out.join("SHA256SUMS")));
    for (source, prefix) in [(AKS, "terraform-provider-aks_1.2.3"), (KUBE, "terraform-provider-kube_1.2.3")] {
        let (folder, sums) = (out.join("mirror").join(source), format!("{prefix}_SHA256SUMS"));
        let zips = PLATFORMS.map(|platform| format!("{prefix}_{platform}.zip"));
        assert_eq!(checked(&folder, &sums), [&zips[..], &[format!("{prefix}_manifest.json")]].concat());

        let listing: Value = serde_json::from_slice(&fs::read(folder.join("1.2.3.json")).unwrap()).unwrap();
        for ((platform, zip), build) in PLATFORMS.iter().zip(&zips).zip(&builds) {
            let built = fs::read(build.join("mirror").join(source).join(zip)).unwrap();
            assert_eq!(fs::read(folder.join(zip)).unwrap(), built);
            assert_eq!(listing["archives"][platform]["url"], *zip);
            assert_eq!(listing["archives"][platform]["hashes"][0], format!("zh:{}", tools::sha256(&built)));
        }
        assert!(is_signed(&folder.join(&sums)));
        fs::write(folder.join(&sums), "changed").unwrap();
        assert!(!is_signed(&folder.join(&sums)));
    }
}

#[test]
fn without_a_key_nothing_is_signed() {
    let root = tempfile::tempdir().unwrap();
    let (build, out) = (placeholder_build(root.path(), &[AKS], "1.2.3", "linux_arm64"), root.path().join("release"));
    assert!(join(&out, &[&build], None).unwrap().ends_with("version 1.2.3 for linux_arm64, not signed."));
    assert!(out.join("SHA256SUMS").exists() && !out.join("SHA256SUMS.sig").exists());
}

#[test]
fn a_mirror_that_gains_a_release_lists_both_versions() {
    let root = tempfile::tempdir().unwrap();
    for version in ["1.2.3", "1.3.0"] {
        let out = root.path().join(version);
        join(&out, &[&placeholder_build(root.path(), &[AKS], version, "linux_amd64")], None).unwrap();
        let packed = out.join(format!("poolwright_{version}_mirror.tar"));
        capture(Command::new("tar").current_dir(root.path()).arg("-xf").arg(packed)).unwrap();
    }
    let mirror = root.path().join("mirror");
    assert_eq!(index(&mirror).unwrap(), format!("{AKS}: 1.2.3, 1.3.0"));
    let listed = fs::read_to_string(mirror.join(AKS).join("index.json")).unwrap();
    assert_eq!(listed, r#"{"versions":{"1.2.3":{},"1.3.0":{}}}"#);
    assert!(index(root.path()).unwrap_err().to_string().contains("holds no provider"));
}

#[test]
fn builds_that_are_no_release_are_refused_and_nothing_is_written() {
    let (root, keyring) = (tempfile::tempdir().unwrap(), Keyring::new());
    keyring.generate("other@example.com");
    let [missing, ambiguous] = ["nobody", "example.com"].map(|id| SigningKey { id, ..keyring.key() });
    let root = root.path();
    let good = placeholder_build(root, &[AKS, KUBE], "1.2.3", "linux_amd64");
    let older = placeholder_build(root, &[AKS, KUBE], "1.2.2", "linux_arm64");
    let partial = placeholder_build(root, &[AKS], "1.2.3", "linux_arm64");
    let bad_zip = placeholder_build(root, &[AKS, KUBE], "1.2.3", "darwin_arm64");
    fs::write(bad_zip.join("mirror").join(KUBE).join("terraform-provider-kube_1.2.3_darwin_arm64.zip"), "").unwrap();
    let bad_archive = placeholder_build(root, &[AKS, KUBE], "1.2.3", "darwin_amd64");
    fs::write(bad_archive.join("poolwright_1.2.3_darwin_amd64.tar.gz"), "").unwrap();

    let mixed = placeholder_build(root, &[AKS, KUBE], "1.2.3", "linux_386");
    fs::copy(older.join("SHA256SUMS"), mixed.join("SHA256SUMS")).unwrap();

    let out = root.join("releases/new");
    fs::create_dir(root.join("releases")).unwrap();
    let refusal = |builds: &[&Path], key| format!("{:#}", join(&out, builds, key).unwrap_err());
    for (message, expected) in [
        (refusal(&[], None), "name the builds"),
        (refusal(&[&good, root], None), "not a folder that `cargo xtask dist` wrote"),
        (refusal(&[&good, &older], None), "aks 1.2.2"),
        (refusal(&[&good, &partial], None), "from one commit"),
        (refusal(&[&good, &good], None), "a second build for linux_amd64"),
        (refusal(&[&good, &bad_zip], None), "darwin_arm64.zip does not have its listed SHA-256"),
        (refusal(&[&good, &bad_archive], None), "darwin_amd64.tar.gz does not have its listed SHA-256"),
        (refusal(&[&good, &mixed], None), "lists no poolwright_1.2.3_linux_386.tar.gz"),
        (refusal(&[&good], Some(&missing)), "gpg has no secret key"),
        (refusal(&[&good], Some(&ambiguous)), "matches 2 secret keys"),
        (join(&good, &[&good], None).unwrap_err().to_string(), "exists already"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(fs::read_dir(root.join("releases")).unwrap().count(), 0);
}

#[test]
fn both_engines_install_a_joined_release_and_check_its_signature() {
    let (root, keyring) = (tempfile::tempdir().unwrap(), Keyring::new());
    let (root, tools, poolwright) = (root.path(), tools::install(Need::Tests).unwrap(), build("dev").unwrap());
    let mut own = Contents::of(&poolwright).unwrap();
    own.providers.retain(|provider| provider.source == AKS);
    own.write(&poolwright, &root.join("own")).unwrap();
    let others = PLATFORMS.into_iter().filter(|platform| *platform != own.platform);
    let others = others.map(|platform| placeholder_build(root, &[AKS], &own.providers[0].version, platform));
    let (builds, release) = (Vec::from_iter(others.chain([root.join("own")])), root.join("release"));
    join(&release, &paths(&builds), Some(&keyring.key())).unwrap();

    let (registry, mirror) = (Registry::serve(&release, AKS), release.join("mirror"));
    let settings = format!("host \"terraform.local\" {{\n  services = {{ \"providers.v1\" = {:?} }}\n}}", registry.url);
    fs::write(root.join("registry.tfrc"), settings).unwrap();
    let run = |engine: &str, folder: &str, args: &[&str]| {
        let dir = root.join(engine).join(folder);
        copy_files(&repository().join("examples/aks-taints"), &dir).unwrap();
        let mut command = Command::new(&poolwright);
        command.current_dir(&dir).env_clear().env("HOME", root).envs(tools.environment().unwrap());
        command.env("TF_CLI_CONFIG_FILE", root.join("registry.tfrc"));
        capture(command.args(["sandbox", "--no-control-planes", "--", engine]).args(args).arg("-no-color"))
    };
    let hashes = |engine: &str, folder: &str, scheme: &str| {
        fs::read_to_string(root.join(engine).join(folder).join(".terraform.lock.hcl")).unwrap().matches(scheme).count()
    };

    for engine in ["terraform", "tofu"] {
        let installed = run(engine, "from-registry", &["init"]).unwrap();
        assert!(installed.contains("signed, key ID"), "{installed}");
        // One `init` locks every platform's zip, and the manifest.
        assert_eq!(hashes(engine, "from-registry", "\"zh:"), PLATFORMS.len() + 1);
        assert!(run(engine, "from-registry", &["apply", "-auto-approve"]).unwrap().contains("Apply complete!"));

        let options = PLATFORMS.map(|platform| format!("-platform={platform}"));
        let from_mirror = format!("-fs-mirror={}", mirror.display());
        let lock = ["providers", "lock", &from_mirror].into_iter().chain(options.iter().map(String::as_str));
        run(engine, "from-mirror", &Vec::from_iter(lock)).unwrap();
        assert_eq!(hashes(engine, "from-mirror", "\"h1:"), PLATFORMS.len());
        run(engine, "from-mirror", &["init", &format!("-plugin-dir={}", mirror.display())]).unwrap();
        assert!(run(engine, "from-mirror", &["plan"]).unwrap().contains("to add"));
    }

    let sums = own.providers[0].sums_file(&mirror);
    fs::write(&sums, fs::read_to_string(&sums).unwrap() + &format!("{}  other.zip\n", "0".repeat(64))).unwrap();
    for engine in ["terraform", "tofu"] {
        let refusal = run(engine, "tampered", &["init"]).unwrap_err().to_string();
        assert!(refusal.contains("signature"), "{refusal}");
    }
}

//! What all tests in a process share: the tools, and a mirror of our providers and upstream's.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};
use poolwright_sandbox::{Fence, Programs};
use serde::Deserialize;
use tokio::runtime::Runtime;

/// The program that runs a configuration.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// HashiCorp Terraform.
    Terraform,
    /// OpenTofu.
    Tofu,
}

impl Engine {
    pub(crate) const ALL: [Self; 2] = [Self::Terraform, Self::Tofu];

    /// The name of the engine's executable.
    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }
}

/// Which providers serve a configuration that has no `required_providers`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderSet {
    /// Poolwright's providers.
    #[default]
    Ours,
    /// The official providers at [`Upstream::version`].
    Upstream,
    /// The official providers at `Upstream::old_version`, for scenarios that were written against those releases.
    OldUpstream,
}

/// An official provider that one of ours replaces. xtask pins the same releases.
pub struct Upstream {
    /// The official provider's name, such as `azurerm`.
    pub name: &'static str,
    /// The name of our replacement, such as `aks`.
    pub ours: &'static str,
    /// The official release that ours is compared with.
    pub version: &'static str,
    pub(crate) old_version: Option<&'static str>,
}

/// Every official provider that one of ours replaces.
pub const UPSTREAMS: [Upstream; 4] = [
    Upstream { name: "azurerm", ours: "aks", version: "4.74.0", old_version: Some("3.54.0") },
    Upstream { name: "google", ours: "gke", version: "7.33.0", old_version: Some("4.62.1") },
    Upstream { name: "kubernetes", ours: "kube", version: "3.1.0", old_version: Some("2.35.1") },
    Upstream { name: "aws", ours: "eks", version: "6.46.0", old_version: None },
];

impl Upstream {
    /// The `source` address of our replacement.
    pub fn our_source(&self) -> String {
        format!("terraform.local/poolwright/{}", self.ours)
    }
}

/// How the mirror's scripts start a provider.
pub enum Launch {
    /// Through a small script. The engines hash a provider on every command, and this way they hash only the script.
    Quick,
    /// As the last argument of this command, and with the real program hashed as it is for a user.
    Through(Vec<String>),
}

/// The tools and the provider mirror that all tests in a process share. See [`kit`].
pub struct Kit {
    /// The `poolwright` under test.
    pub binary: PathBuf,
    /// Holds `bin/` and `plugins/`, as `cargo xtask tools` leaves them.
    pub tools: PathBuf,
    /// The runtime that serves every sandbox in the process.
    pub runtime: Runtime,
    launch: Launch,
    scratch: PathBuf,
    /// The official providers call real hosts however they are configured. They get a separate fence, so that a test's
    /// own fence records only our providers' requests.
    upstream_fence: Fence,
}

static KIT: OnceLock<Kit> = OnceLock::new();

/// The kit that all tests in this process share.
///
/// # Panics
/// Outside [`with_kit`].
pub fn kit() -> &'static Kit {
    KIT.get().unwrap_or_else(|| unreachable!("the kit is used inside with_kit"))
}

/// Runs the tests that the command line selects. Most of them mostly wait, so by default two run on each core.
pub fn main(binary: &str, tests: impl FnOnce() -> Result<Vec<Trial>>) -> Result<ExitCode> {
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert_with(|| 2 * std::thread::available_parallelism().map_or(1, usize::from));
    with_kit(binary, Launch::Quick, || Ok(libtest_mimic::run(&arguments, tests()?).exit_code()))
}

/// Sets up [`kit`] and runs `body`. A process can call this only once.
pub fn with_kit<T>(binary: &str, launch: Launch, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let scratch = tempfile::tempdir()?;
    ensure!(KIT.set(Kit::new(binary.into(), launch, scratch.path())?).is_ok(), "this process already has a kit");
    body()
}

/// A named test that shows the whole chain of an error when it fails.
pub fn test(name: &str, body: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || body().map_err(|error| format!("{error:#}").into()))
}

/// One test under each engine, named `NAME::terraform` and `NAME::tofu`.
pub fn each_engine(name: &str, body: impl Fn(Engine) -> Result<()> + Clone + Send + 'static) -> [Trial; 2] {
    Engine::ALL.map(|engine| {
        let body = body.clone();
        test(&format!("{name}::{}", engine.name()), move || body(engine))
    })
}

/// The names and paths of the folders in `parent`, sorted, without hidden ones.
pub fn folders(parent: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(parent).with_context(|| format!("cannot list {}", parent.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() && !name.starts_with('.') {
            found.push((name, entry.path()));
        }
    }
    found.sort();
    Ok(found)
}

impl Kit {
    fn new(binary: PathBuf, launch: Launch, scratch: &Path) -> Result<Self> {
        let runtime = Runtime::new()?;
        let upstream_fence = runtime.block_on(Fence::start())?;
        let kit = Self { binary, tools: tools()?, runtime, launch, scratch: scratch.to_owned(), upstream_fence };
        kit.mirror_ours()?;
        kit.mirror_upstream()?;
        let mirror = serde_json::to_string(&kit.mirror())?;
        fs::write(
            kit.cli_config(),
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n"),
        )?;
        Ok(kit)
    }

    /// The pinned program, or else the one on `PATH`.
    pub fn program(&self, name: &str) -> PathBuf {
        Some(self.tools.join("bin").join(name)).filter(|pinned| pinned.exists()).unwrap_or_else(|| name.into())
    }

    /// The pinned etcd and Kubernetes programs, or else those on `PATH`.
    pub fn control_plane_programs(&self) -> Result<Programs> {
        Programs::find_in(&self.tools.join("bin")).or_else(|missing| Programs::on_path().ok_or(missing))
    }

    pub(crate) fn cli_config(&self) -> PathBuf {
        self.scratch.join("cli.tfrc")
    }

    fn mirror(&self) -> PathBuf {
        self.scratch.join("mirror")
    }

    fn mirror_ours(&self) -> Result<()> {
        for upstream in &UPSTREAMS {
            let link = self.scratch.join(format!("terraform-provider-{}", upstream.ours));
            symlink(&self.binary, &link)?;
            self.add_launcher(&upstream.our_source(), env!("CARGO_PKG_VERSION"), &link, &[])?;
        }
        Ok(())
    }

    fn mirror_upstream(&self) -> Result<()> {
        let plugins = self.tools.join("plugins");
        if !plugins.exists() {
            return Ok(());
        }
        let mut hosts = Engine::ALL.iter().map(|engine| self.default_host(*engine)).collect::<Result<Vec<_>>>()?;
        hosts.dedup();
        for (_, packaged_host) in folders(&plugins)? {
            for (name, versions) in folders(&packaged_host.join("hashicorp"))? {
                for (version, platforms) in folders(&versions)? {
                    let program = platforms.join(platform()).join(format!("terraform-provider-{name}_v{version}"));
                    // google-beta is not packaged, and for the v1 API google does the same.
                    let names = if name == "google" { vec!["google", "google-beta"] } else { vec![&*name] };
                    for (host, name) in hosts.iter().flat_map(|host| names.iter().map(move |name| (host, name))) {
                        let source = format!("{host}/hashicorp/{name}");
                        self.add_launcher(&source, &version, &program, &self.upstream_fence.environment())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The host that an engine assumes for a `source` that names none.
    fn default_host(&self, engine: Engine) -> Result<String> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("main.tf"), "provider \"probe\" {}\n")?;
        let mut command = Command::new(self.program(engine.name()));
        command
            .arg("providers")
            .current_dir(&folder)
            .envs(self.upstream_fence.environment())
            .env("CHECKPOINT_DISABLE", "1");
        let output =
            command.output().with_context(|| format!("cannot run {}; run `cargo xtask tools`", engine.name()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let host = text.split_once("provider[").and_then(|(_, address)| address.split('/').next());
        Ok(host.with_context(|| format!("`{} providers` named no provider: {text}", engine.name()))?.to_owned())
    }

    fn add_launcher(&self, source: &str, version: &str, program: &Path, variables: &[(String, String)]) -> Result<()> {
        let folder = self.mirror().join(source).join(version).join(platform());
        let name = source.rsplit('/').next().unwrap_or(source);
        let launcher = folder.join(format!("terraform-provider-{name}_v{version}"));
        let exports: String =
            variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect();
        fs::create_dir_all(&folder)?;
        let mut command = vec![quoted(&program.to_string_lossy())];
        if let Launch::Through(words) = &self.launch {
            command.splice(..0, words.iter().map(|word| quoted(word)));
            symlink(program, folder.join("hashed"))?;
        }
        fs::write(&launcher, format!("#!/bin/sh\n{exports}exec {}\n", command.join(" ")))?;
        Ok(fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755))?)
    }
}

fn tools() -> Result<PathBuf> {
    if let Some(tools) = env::var_os("POOLWRIGHT_TOOLS") {
        return Ok(tools.into());
    }
    let tools = env::home_dir().context("there is no home folder")?.join(".cache/poolwright/tools");
    ensure!(tools.exists(), "{} does not exist; run `cargo xtask tools`", tools.display());
    Ok(tools)
}

fn platform() -> String {
    let os = env::consts::OS.replace("macos", "darwin");
    format!("{os}_{}", env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"))
}

/// Quotes `word` for `sh`.
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

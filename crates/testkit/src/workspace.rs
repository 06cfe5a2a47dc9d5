//! A working folder with an engine and a sandbox of its own.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Access, ControlPlane, Method, SUBSCRIPTION, Sandbox};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Engine, Kubernetes, ProviderSet, Run, Running, Setup, UPSTREAMS, Upstream, kit};

/// The file that is generated before each `init`, with the provider settings that the configuration omits.
const GENERATED: &str = "testkit.tf";
/// The name of the bare control plane's kubeconfig, in the home folder.
const KUBECONFIG: &str = "kubeconfig";
const APPLY: [&str; 3] = ["apply", "-auto-approve", "-json"];

/// A temporary working folder with its own sandbox, in which a test runs an engine.
pub struct Workspace {
    /// The engine that runs the commands.
    pub engine: Engine,
    /// The clouds that the commands reach.
    pub sandbox: Sandbox,
    bare: Option<ControlPlane>,
    dir: TempDir,
    home: TempDir,
    serving: Cell<ProviderSet>,
    initialised: Cell<bool>,
    variables: RefCell<BTreeMap<String, String>>,
}

impl Workspace {
    /// An empty workspace with the default [`Setup`].
    pub fn new(engine: Engine) -> Result<Self> {
        Self::with(engine, &Setup::default())
    }

    /// An empty workspace whose sandbox is started as `setup` says.
    pub fn with(engine: Engine, setup: &Setup) -> Result<Self> {
        let sandbox = kit().runtime.block_on(Sandbox::start(setup.options()?))?;
        setup.eks_clusters.iter().try_for_each(|name| sandbox.add_eks_cluster(name))?;
        kit().runtime.block_on(sandbox.settle())?;
        let keep = env::var_os("POOLWRIGHT_KEEP").is_some();
        let dir = tempfile::Builder::new().prefix("poolwright-").disable_cleanup(keep).tempdir()?;
        if keep {
            eprintln!("keeping {}", dir.path().display());
        }
        let home = tempfile::tempdir()?;
        let start_bare = || kit().runtime.block_on(sandbox.start_bare_control_plane(&setup.programs()?));
        let bare = setup.bare_control_plane.then(start_bare).transpose()?;
        if let Some(plane) = &bare {
            fs::write(home.path().join(KUBECONFIG), plane.client_access().kubeconfig())?;
        }
        Ok(Self {
            engine,
            sandbox,
            bare,
            dir,
            home,
            serving: Cell::default(),
            initialised: Cell::default(),
            variables: RefCell::default(),
        })
    }

    /// The working folder. It is removed with the workspace, unless `POOLWRIGHT_KEEP` is set.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file under the working folder. The next command runs `init` first.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.dir()))?;
        self.initialised.set(false);
        Ok(fs::write(path, contents)?)
    }

    /// Removes a file from the working folder. The next command runs `init` first.
    pub fn remove(&self, name: impl AsRef<Path>) -> Result<()> {
        self.initialised.set(false);
        Ok(fs::remove_file(self.dir().join(name))?)
    }

    /// Copies a folder's contents here, leaving out what an engine has written there.
    pub fn copy_from(&self, folder: &Path) -> Result<()> {
        self.copy_into(folder, Path::new(""))
    }

    fn copy_into(&self, folder: &Path, destination: &Path) -> Result<()> {
        for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(".terraform") || name.starts_with("terraform.tfstate") {
                continue;
            }
            if entry.path().is_dir() {
                self.copy_into(&entry.path(), &destination.join(name))?;
            } else {
                self.write(destination.join(name), fs::read(entry.path())?)?;
            }
        }
        Ok(())
    }

    /// Sets all input variables, from a JSON object.
    pub fn set_vars(&self, vars: &Value) -> Result<()> {
        Ok(fs::write(self.dir().join("testkit.auto.tfvars.json"), vars.to_string())?)
    }

    /// Sets an environment variable for later commands. An empty value unsets it, even one of the sandbox's.
    pub fn set_env(&self, name: &str, value: &str) {
        self.variables.borrow_mut().insert(name.to_owned(), value.to_owned());
    }

    /// Undoes every [`Self::set_env`].
    pub fn clear_env(&self) {
        self.variables.borrow_mut().clear();
    }

    /// Chooses which providers serve a configuration that has no `required_providers`.
    pub fn serve_with(&self, serving: ProviderSet) {
        if self.serving.replace(serving) != serving {
            self.initialised.set(false);
        }
    }

    /// Creates an Azure resource group in West Europe at once. azurerm would sleep for 20 seconds after creating one.
    pub fn add_resource_group(&self, name: &str) -> Result<()> {
        let target = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}?api-version=2023-07-01");
        let reply = self.sandbox.call(Method::PUT, &target, json!({"location": "westeurope"}));
        ensure!(reply.is_success(), "cannot make the resource group: {}", reply.body);
        Ok(())
    }

    /// A command that runs here, behind the fence, and inherits nothing but `PATH`.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir()).env_clear().envs(self.sandbox.environment());
        command.env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", self.home.path());
        command.env("TF_CLI_CONFIG_FILE", kit().cli_config()).env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0");
        command.env("TF_LOG_CORE", "WARN");
        // A test spends most of its time launching programs, and these variables make each launch quicker.
        command.env("GOGC", "400").env("TF_DISABLE_PLUGIN_TLS", "1");
        command.envs(self.bare.as_ref().map(|_| ("KUBE_CONFIG_PATH", self.home.path().join(KUBECONFIG))));
        for (name, value) in self.variables.borrow().iter() {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        command
    }

    /// Runs `poolwright` here.
    pub fn poolwright(&self, args: &[impl AsRef<str>]) -> Result<Run> {
        self.initialised.set(false);
        self.spawn(&kit().binary, args)?.wait()
    }

    /// Generates any missing provider settings, and runs `init -upgrade`.
    pub fn init(&self) -> Result<()> {
        self.declare_providers()?;
        self.spawn(&kit().program(self.engine.name()), &["init", "-upgrade", "-no-color"])?
            .wait()?
            .ok()
            .context("init")?;
        self.initialised.set(true);
        Ok(())
    }

    /// Starts the engine, after an `init` if the configuration has changed.
    pub fn start(&self, args: &[impl AsRef<str>]) -> Result<Running<'_>> {
        if !self.initialised.get() {
            self.init()?;
        }
        self.spawn(&kit().program(self.engine.name()), args)
    }

    fn spawn(&self, program: &Path, args: &[impl AsRef<str>]) -> Result<Running<'_>> {
        let mut command = self.command(program);
        command.args(args.iter().map(AsRef::as_ref));
        Running::start(command, &self.sandbox)
    }

    /// Runs the engine. [`Run::actions`] and [`Run::diagnostics`] need `-json`.
    pub fn run(&self, args: &[impl AsRef<str>]) -> Result<Run> {
        self.start(args)?.wait()
    }

    /// Runs `plan -json`. A failed plan is not an error: see [`Run::ok`].
    pub fn plan(&self) -> Result<Run> {
        self.run(&["plan", "-json"])
    }

    /// Starts `apply -auto-approve -json`, and does not wait for it.
    pub fn start_apply(&self) -> Result<Running<'_>> {
        self.start(&APPLY)
    }

    /// Starts an apply against the same sandbox in a copy of this folder, state included, that ends with the run.
    /// To race two applies of one state, start this one first: the other rewrites the state as it goes.
    pub fn start_apply_in_copy(&self) -> Result<Running<'_>> {
        if !self.initialised.get() {
            self.init()?;
        }
        let copy = TempDir::with_prefix("poolwright-copy-")?;
        copy_tree(self.dir(), copy.path())?;
        let mut command = self.command(&kit().program(self.engine.name()));
        command.args(APPLY).current_dir(copy.path());
        Ok(Running::start(command, &self.sandbox)?.owning(copy))
    }

    /// Runs `apply -auto-approve -json`. A failed apply is not an error: see [`Run::ok`].
    pub fn apply(&self) -> Result<Run> {
        self.start_apply()?.wait()
    }

    /// Like [`Self::apply`], with `-destroy`.
    pub fn destroy(&self) -> Result<Run> {
        self.run(&["apply", "-destroy", "-auto-approve", "-json"])
    }

    /// What `show -json` says of a saved plan.
    pub fn show(&self, plan_file: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&["show", "-json", plan_file])?.ok()?.stdout)?)
    }

    /// Runs a plan and fails unless it is empty. The error shows the plan as a user would see it.
    pub fn expect_empty_plan(&self) -> Result<()> {
        let plan = self.run(&["plan", "-detailed-exitcode", "-no-color"])?;
        ensure!(plan.code == Some(0), "the next plan is not empty\n{}", plan.report());
        ensure!(plan.writes().next().is_none(), "a plan wrote to the cloud\n{}", plan.report());
        Ok(())
    }

    fn state_file(&self) -> Result<StateFile> {
        match fs::read(self.dir().join("terraform.tfstate")) {
            Ok(bytes) if !bytes.is_empty() => Ok(serde_json::from_slice(&bytes)?),
            _ => Ok(StateFile::default()),
        }
    }

    /// The saved attributes of each resource and data source, by address.
    pub fn state(&self) -> Result<BTreeMap<String, Value>> {
        let mut state = BTreeMap::new();
        for resource in self.state_file()?.resources {
            let module = resource.module.map(|module| format!("{module}.")).unwrap_or_default();
            let mode = if resource.mode == "data" { "data." } else { "" };
            for instance in resource.instances {
                let key = instance.index_key.map(|key| format!("[{key}]")).unwrap_or_default();
                state.insert(format!("{module}{mode}{}.{}{key}", resource.r#type, resource.name), instance.attributes);
            }
        }
        Ok(state)
    }

    /// The output values in the state, as an object by name.
    pub fn outputs(&self) -> Result<Value> {
        Ok(self.state_file()?.outputs.into_iter().map(|(name, output)| (name, output.value)).collect())
    }

    /// The `id` that the state holds for an address.
    pub fn id(&self, address: &str) -> Result<String> {
        let id = self.state()?.get(address).and_then(|attributes| attributes["id"].as_str().map(str::to_owned));
        id.with_context(|| format!("{address} is not in the state"))
    }

    /// The administrator of the bare control plane if there is one, and otherwise of the sandbox's first cluster.
    pub fn kubernetes(&self) -> Result<Kubernetes> {
        if let Some(plane) = &self.bare {
            return Kubernetes::new(plane.access());
        }
        let cluster = self.sandbox.clusters().into_iter().next().context("there is no cluster")?;
        if self.sandbox.direct_access(&cluster).is_none() {
            kit().runtime.block_on(self.sandbox.settle())?;
        }
        let ports = self.sandbox.access(&cluster).zip(self.sandbox.direct_access(&cluster));
        let (public, direct) = ports.context("the cluster has no control plane")?;
        Kubernetes::with_direct_port(public, &direct)
    }

    /// How the providers reach the control plane of [`Self::kubernetes`]: as their own user, at the public port.
    pub fn client_access(&self) -> Result<Access> {
        let first_cluster = || self.sandbox.client_access(self.sandbox.clusters().first()?);
        self.bare.as_ref().map(ControlPlane::client_access).or_else(first_cluster).context("there is no cluster")
    }

    fn declare_providers(&self) -> Result<()> {
        let root = hcl_in(self.dir(), false)?;
        let everything = hcl_in(self.dir(), true)?;
        let state = fs::read_to_string(self.dir().join("terraform.tfstate")).unwrap_or_default();
        let mut text = String::new();
        if !root.contains("required_providers") {
            let used = local_names(&everything, &state, self.serving.get());
            text += &requirements(&used)?;
            for local in used.iter().filter(|local| !root.contains(&format!("provider \"{}\"", local.name))) {
                text += provider_block(local.upstream, local.serving);
            }
        }
        Ok(fs::write(self.dir().join(GENERATED), text)?)
    }
}

/// Copies a folder. Symbolic links are kept as links, because `.terraform` points into the provider mirror.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, target)?;
        } else if kind.is_dir() {
            fs::create_dir(&target)?;
            copy_tree(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

fn hcl_in(folder: &Path, with_modules: bool) -> Result<String> {
    let mut text = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && with_modules && !path.ends_with(".terraform") {
            text += &hcl_in(&path, true)?;
        } else if [".tf", ".tf.json"].iter().any(|end| path.to_string_lossy().ends_with(end))
            && !path.ends_with(GENERATED)
        {
            text += &String::from_utf8_lossy(&fs::read(path)?);
        }
    }
    Ok(text)
}

/// An entry of `required_providers`.
struct LocalName {
    name: &'static str,
    upstream: &'static Upstream,
    serving: ProviderSet,
}

/// The providers that the configuration or state uses. Others are left out, as each costs a launch in every command.
///
/// A configuration that names `eks` leaves the name `aws` to upstream, for the types that only upstream has.
fn local_names(config: &str, state: &str, serving: ProviderSet) -> Vec<LocalName> {
    let words = config.split_whitespace().collect::<Vec<_>>().join(" ");
    let names_eks = words.contains("provider \"eks\"") || words.contains("provider = eks");
    let mut names = Vec::new();
    for upstream in &UPSTREAMS {
        let count = |start: &str| config.matches(start).count() + state.matches(start).count();
        let types = count(&format!(" \"{}_", upstream.name));
        if upstream.ours == "eks" && names_eks {
            names.push(LocalName { name: upstream.ours, upstream, serving });
            if types > count(" \"aws_eks_node_group\"") {
                names.push(LocalName { name: upstream.name, upstream, serving: ProviderSet::Upstream });
            }
        } else if types > 0 {
            names.push(LocalName { name: upstream.name, upstream, serving });
        }
    }
    names
}

fn requirements(used: &[LocalName]) -> Result<String> {
    let entries = used.iter().map(|LocalName { name, upstream, serving }| {
        let theirs = |version| format!("source = \"hashicorp/{}\", version = \"{version}\"", upstream.name);
        let requirement = match serving {
            ProviderSet::Ours => format!("source = \"{}\"", upstream.our_source()),
            ProviderSet::Upstream => theirs(upstream.version),
            ProviderSet::OldUpstream => {
                theirs(upstream.old_version.with_context(|| format!("no old release of {} is pinned", upstream.name))?)
            }
        };
        Ok(format!("    {name} = {{ {requirement} }}\n"))
    });
    Ok(format!("terraform {{\n  required_providers {{\n{}  }}\n}}\n", entries.collect::<Result<String>>()?))
}

/// The provider block for `upstream`. The sandbox's environment variables supply the other settings.
fn provider_block(upstream: &Upstream, serving: ProviderSet) -> &'static str {
    match (upstream.name, serving) {
        ("azurerm", ProviderSet::OldUpstream) => {
            "provider \"azurerm\" {\n  features {}\n  skip_provider_registration = true\n}\n"
        }
        ("azurerm", _) => "provider \"azurerm\" {\n  features {}\n  resource_provider_registrations = \"none\"\n}\n",
        ("google", ProviderSet::Ours | ProviderSet::Upstream) => {
            "provider \"google\" {\n  poll_interval = \"100ms\"\n}\n"
        }
        _ => "",
    }
}

#[derive(Default, Deserialize)]
struct StateFile {
    outputs: BTreeMap<String, Output>,
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Output {
    value: Value,
}

#[derive(Deserialize)]
struct Resource {
    module: Option<String>,
    mode: String,
    r#type: String,
    name: String,
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    attributes: Value,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upstreams_aws_is_required_only_where_a_configuration_needs_it() {
        let sources = |config: &str, serving| requirements(&local_names(config, "", serving));
        let group = "resource \"aws_eks_node_group\" \"a\" {}\n";
        let named = "resource \"aws_eks_node_group\" \"a\" {\n  provider   = eks\n}\n";
        let both = format!("{named}resource \"aws_eks_cluster\" \"a\" {{}}\n");
        let ours = |name: &str| format!("{name} = {{ source = \"terraform.local/poolwright/eks\" }}");
        for (config, entry, has_upstream) in
            [(group, ours("aws"), false), (named, ours("eks"), false), (&both, ours("eks"), true)]
        {
            let text = sources(config, ProviderSet::Ours).unwrap();
            assert!(text.contains(&entry) && text.contains("hashicorp/aws") == has_upstream, "{text}");
        }
        assert!(
            !sources("resource \"google_container_cluster\" \"a\" {}", ProviderSet::Upstream).unwrap().contains("aws")
        );
        assert!(sources(group, ProviderSet::OldUpstream).is_err());
    }
}

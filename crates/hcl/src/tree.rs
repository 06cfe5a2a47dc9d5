//! A configuration's modules, found by following its calls to local folders and to what `init` has downloaded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::module::Module;
use super::syntax::{display_path, read_text};

/// The name of the engines' list of downloaded modules, in [`ModuleTree::downloads_dir`].
pub const MANIFEST: &str = "modules.json";
const MOST_CALLS: usize = 100_000;

/// A root module, and all the modules that it calls directly or indirectly.
#[derive(Default)]
pub struct ModuleTree {
    /// One for each folder, however often it is called. The root is the first.
    pub modules: Vec<Module>,
    /// A call comes after all the calls below it.
    pub calls: Vec<Call>,
    /// The addresses of the calls whose module `init` has yet to download.
    pub not_downloaded: Vec<String>,
    /// `TF_DATA_DIR`, under which `init` downloads modules.
    pub data_dir: PathBuf,
}

/// One `module` block, as an edge between two modules.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// The position in [`ModuleTree::modules`] of the module that has the block.
    pub caller: usize,
    /// The block's label.
    pub name: String,
    /// The position in [`ModuleTree::modules`] of the module that it calls.
    pub callee: usize,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<Download>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Download {
    /// The names of the calls that lead to it, joined by dots.
    key: String,
    dir: PathBuf,
}

struct Walk<'a> {
    tree: ModuleTree,
    ignored_files: &'a [&'a str],
    downloads: BTreeMap<String, PathBuf>,
    positions: BTreeMap<PathBuf, usize>,
    seen: BTreeSet<Call>,
    /// The modules from the root down to the current one.
    callers: Vec<usize>,
    visits: usize,
}

impl ModuleTree {
    /// The root module's position in [`Self::modules`].
    pub const ROOT: usize = 0;

    /// Reads the root module in `dir` and every module that it calls. `data_dir` is `TF_DATA_DIR`, relative to `dir`.
    /// Files that are named in `ignored_files` are skipped in every module.
    pub fn load(dir: &Path, data_dir: &Path, ignored_files: &[&str]) -> Result<Self> {
        let dir = dir.canonicalize().with_context(|| format!("{} cannot be opened", display_path(dir)))?;
        let data_dir = dir.join(data_dir);
        let manifest = read_manifest(&data_dir.join("modules").join(MANIFEST))?;
        let mut walk = Walk {
            tree: Self { data_dir, ..Self::default() },
            ignored_files,
            downloads: manifest.modules.into_iter().map(|module| (module.key, dir.join(module.dir))).collect(),
            positions: BTreeMap::new(),
            seen: BTreeSet::new(),
            callers: Vec::new(),
            visits: 0,
        };
        walk.visit(&dir, &[])?;
        let is_empty = walk.tree.modules[Self::ROOT].files.is_empty();
        ensure!(
            !is_empty,
            "{} holds no .tf file; give the folder in which you run `terraform plan`",
            display_path(&dir)
        );
        Ok(walk.tree)
    }

    /// The folder of the downloaded modules, with symlinks resolved as in [`Module::dir`].
    pub fn downloads_dir(&self) -> PathBuf {
        let dir = self.data_dir.join("modules");
        dir.canonicalize().unwrap_or(dir)
    }
}

/// Whether a module's `source` is a folder that the engines read where it is, and do not download.
pub fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start))
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    if !path.exists() {
        return Ok(Manifest::default());
    }
    let manifest = serde_json::from_str(&read_text(path)?);
    manifest.with_context(|| format!("{} is damaged; delete it and run `terraform init`", display_path(path)))
}

impl Walk<'_> {
    fn visit(&mut self, dir: &Path, address: &[&str]) -> Result<usize> {
        self.visits += 1;
        ensure!(self.visits <= MOST_CALLS, "the configuration has more than {MOST_CALLS} module calls");
        let caller = match self.positions.get(dir) {
            Some(known) => *known,
            None => {
                self.positions.insert(dir.to_owned(), self.tree.modules.len());
                self.tree.modules.push(Module::load(dir, self.ignored_files)?);
                self.tree.modules.len() - 1
            }
        };
        ensure!(!self.callers.contains(&caller), "the module in {} calls itself", display_path(dir));
        self.callers.push(caller);

        let calls = self.tree.modules[caller].calls().into_iter();
        let calls =
            calls.map(|(name, call)| (name.to_owned(), call.text("source").map(str::to_owned), call.location()));
        for (name, source, location) in calls.collect::<Vec<_>>() {
            let address = [address, &[&name]].concat();
            let source = source.unwrap_or_default().replace('\\', "/");
            let target = if is_local(&source) {
                let found = dir.join(&source).canonicalize();
                found.with_context(|| format!("{location}: the module's folder {source:?} cannot be opened"))?
            } else if let Some(found) = self.downloads.get(&address.join(".")).and_then(|dir| dir.canonicalize().ok()) {
                found
            } else {
                self.tree.not_downloaded.push(format!("module.{}", address.join(".module.")));
                continue;
            };
            let call = Call { caller, callee: self.visit(&target, &address)?, name: name.clone() };
            if self.seen.insert(call.clone()) {
                self.tree.calls.push(call);
            }
        }
        self.callers.pop();
        Ok(caller)
    }
}

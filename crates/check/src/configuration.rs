//! Finds the folder that a plan was made from. A plan does not record it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use poolwright_hcl::ModuleTree;

use super::plans::CheckOptions;
use super::policy::Policy;
use super::resource::{PlannedResource, module_calls};

const TERRAGRUNT_FILE: &str = "terragrunt.hcl";
const TERRAGRUNT_CACHE: &str = ".terragrunt-cache";

#[derive(Default)]
pub(crate) struct PlannedFolder {
    pub tree: Option<ModuleTree>,
    /// The `terragrunt.hcl` of the unit that was planned.
    pub unit: Option<PathBuf>,
}

/// Finds the folder lazily, as reading a large configuration takes longer than checking its plan.
pub(crate) struct FolderSearch<'a> {
    /// The candidate folders, the likeliest first.
    folders: Vec<PathBuf>,
    options: &'a CheckOptions,
    resources: &'a [PlannedResource<'a>],
    found: OnceCell<PlannedFolder>,
}

/// For a folder inside a Terragrunt cache, the folder of the unit that owns the cache. Otherwise the folder itself.
fn outside_the_cache(dir: &Path) -> &Path {
    dir.ancestors().filter(|it| it.ends_with(TERRAGRUNT_CACHE)).last().and_then(Path::parent).unwrap_or(dir)
}

fn unit_in(dir: &Path) -> Option<PathBuf> {
    Some(outside_the_cache(dir).join(TERRAGRUNT_FILE)).filter(|file| file.is_file())
}

impl<'a> FolderSearch<'a> {
    /// A folder that `--dir` names must hold a configuration.
    pub(crate) fn new(plan: &Path, options: &'a CheckOptions, resources: &'a [PlannedResource<'a>]) -> Result<Self> {
        let mut search = Self { folders: Vec::new(), options, resources, found: OnceCell::new() };
        if let Some(dir) = &options.dir {
            let unit = dir.canonicalize().ok().and_then(|dir| unit_in(&dir));
            let tree = match search.load(dir) {
                Err(_) if unit.is_some() => None,
                loaded => Some(loaded?),
            };
            search.folders.extend(dir.canonicalize());
            search.found = PlannedFolder { tree, unit }.into();
            return Ok(search);
        }
        // Terragrunt's `--json-out-dir` repeats each unit's path below another folder.
        let steps: Vec<_> = plan.parent().into_iter().flat_map(Path::components).collect();
        let tails = (0..=steps.len()).map(|skipped| Path::new(".").join(PathBuf::from_iter(&steps[skipped..])));
        let tails =
            tails.zip(0..).filter(|(dir, skipped)| [0, steps.len()].contains(skipped) || unit_in(dir).is_some());
        search.folders.extend(tails.filter_map(|(dir, _)| dir.canonicalize().ok()));
        search.folders.dedup();
        Ok(search)
    }

    fn load(&self, dir: &Path) -> Result<ModuleTree> {
        ModuleTree::load(dir, &self.options.data_dir, self.options.ignored_files)
    }

    /// The configuration's own policy, or else the working folder's.
    pub(crate) fn policy_file(&self) -> Option<PathBuf> {
        let may_have_one = self.folders.iter().any(|dir| Policy::file_in(outside_the_cache(dir)).is_some());
        let own = may_have_one.then(|| self.planned_folder().dir()).flatten().and_then(Policy::file_in);
        own.or_else(|| Policy::file_in(Path::new(".")))
    }

    pub(crate) fn planned_folder(&self) -> &PlannedFolder {
        self.found.get_or_init(|| {
            let each = self.folders.iter().map(|dir| PlannedFolder { tree: self.load(dir).ok(), unit: unit_in(dir) });
            let rank = |it: &PlannedFolder| {
                (it.tree.as_ref().map_or(0, |tree| self.declared_in(tree)), it.unit.is_some(), it.dir().is_some())
            };
            each.rev().max_by_key(rank).unwrap_or_default()
        })
    }

    /// How many of the plan's resources the root module declares, or calls the module of.
    fn declared_in(&self, tree: &ModuleTree) -> usize {
        let root = &tree.modules[ModuleTree::ROOT];
        let (resources, calls) = (root.resources(), root.calls());
        let is_declared =
            |PlannedResource { entry, .. }: &&PlannedResource| match module_calls(&entry.module_address).first() {
                Some(call) => calls.contains_key(call),
                None => resources.contains_key(&(&*entry.type_name, &*entry.name)),
            };
        self.resources.iter().filter(is_declared).count()
    }
}

impl PlannedFolder {
    fn dir(&self) -> Option<&Path> {
        let root = self.tree.as_ref().map(|tree| &*tree.modules[ModuleTree::ROOT].dir);
        self.unit.as_deref().and_then(Path::parent).or(root)
    }

    /// Whether a file is a copy in Terragrunt's cache, which users do not edit.
    pub(crate) fn is_a_copy(&self, file: &Path) -> bool {
        outside_the_cache(file) != file
    }
}

//! The file and line of a finding, in a file that the user edits.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use poolwright_hcl::{File, Item, MergedBlock, ModuleTree, display_path, is_local};
use poolwright_model::PathStep;

use super::configuration::PlannedFolder;
use super::report::ReportedFinding;
use super::resource::module_calls;

#[derive(Clone)]
pub(crate) struct Location {
    pub file: String,
    pub line: usize,
}

/// The `module` and `resource` blocks of a module tree, by name. Each `Vec` has one entry for each module.
struct Blocks<'a> {
    callees: HashMap<(usize, &'a str), usize>,
    calls: Vec<BTreeMap<&'a str, MergedBlock<'a>>>,
    resources: Vec<BTreeMap<(&'a str, &'a str), MergedBlock<'a>>>,
}

pub(crate) fn locate(findings: Vec<&mut ReportedFinding>, folder: &PlannedFolder) {
    let blocks = folder.tree.as_ref().map(Blocks::of);
    let unit = folder.unit.as_deref().map(source_of_unit);
    let mut names = HashMap::<&PathBuf, String>::new();
    for finding in findings.into_iter().filter(|finding| !finding.origin.address.is_empty()) {
        let found = blocks.as_ref().and_then(|blocks| blocks.find(finding));
        let location = found.filter(|(file, _)| !folder.is_a_copy(&file.path)).map(|(file, item)| {
            let name = names.entry(&file.path).or_insert_with(|| display_path(&file.path));
            Location { file: name.clone(), line: file.line(item.span.start) }
        });
        finding.location = location.or_else(|| unit.clone());
    }
}

/// The line on which a Terragrunt unit names its module, or else its first.
fn source_of_unit(path: &Path) -> Location {
    let line = |file: File| Some(file.line(file.root.get("terraform")?.get("source")?.span.start));
    Location { file: display_path(path), line: File::read(path).ok().and_then(line).unwrap_or(1) }
}

impl<'a> Blocks<'a> {
    fn of(tree: &'a ModuleTree) -> Self {
        Self {
            callees: tree.calls.iter().map(|call| ((call.caller, &*call.name), call.callee)).collect(),
            calls: tree.modules.iter().map(|module| module.calls()).collect(),
            resources: tree.modules.iter().map(|module| module.resources()).collect(),
        }
    }

    /// Finds the finding's argument or block. For a resource in a downloaded module, or one whose block is gone, finds
    /// the last `module` call on the way to it.
    fn find(&self, ReportedFinding { origin, path, .. }: &ReportedFinding) -> Option<(&'a File, &'a Item)> {
        let (mut module, mut last_call) = (ModuleTree::ROOT, None);
        for name in module_calls(&origin.module_address) {
            let Some(call) = self.calls[module].get(name) else { return last_call };
            last_call = call.0.first().copied();
            match self.callees.get(&(module, name)).filter(|_| call.text("source").is_some_and(is_local)) {
                Some(callee) => module = *callee,
                None => return last_call,
            }
        }
        let Some(blocks) = self.resources[module].get(&(&*origin.type_name, &*origin.name)) else { return last_call };
        // An argument in an override file wins over the original.
        let overriding = blocks.0.iter().rev().find_map(|(file, block)| Some((*file, follow(block, &path.0)?)));
        overriding.or(blocks.0.first().copied())
    }
}

/// The deepest item that exists along `path`, or `None` if even its first step is missing.
fn follow<'a>(block: &'a Item, path: &[PathStep]) -> Option<&'a Item> {
    let (name, position, rest) = match path {
        [PathStep::Attribute(name), PathStep::Index(position), rest @ ..] => (name, *position, rest),
        [PathStep::Attribute(name), rest @ ..] => (name, 0, rest),
        _ => return None,
    };
    let written: Vec<_> = block.children.iter().filter(|child| child.name == *name).collect();
    let generated = || block.under("dynamic").find(|label| label.name == *name)?.get("content");
    let item = written.get(position).copied().or_else(generated).or(written.first().copied())?;
    follow(item, rest).or(Some(item))
}

//! The file and line of a finding, where the configuration is at hand. A plan does not record them.

use std::collections::HashMap;
use std::path::Path;

use poolwright_model::Step;

use super::report::Finding;
use super::resource::module_calls;
use crate::adopt::syntax::{Item, shown};
use crate::adopt::tree::Tree;

pub struct Place {
    pub file: String,
    pub line: usize,
}

pub fn locate(findings: &mut [Finding], tree: &Tree) {
    let callees: HashMap<_, _> = tree.calls.iter().map(|call| ((call.caller, &*call.name), call.callee)).collect();
    let declared: Vec<_> = tree.modules.iter().map(|module| module.resources()).collect();
    let mut names = HashMap::<&Path, String>::new();
    let mut place = |finding: &Finding| {
        let entry = finding.origin.as_ref()?;
        let mut calls = module_calls(&entry.module_address).into_iter();
        let module = calls.try_fold(Tree::ROOT, |caller, name| callees.get(&(caller, name)).copied())?;
        let blocks = declared[module].iter().find(|(key, _)| **key == (&*entry.type_name, &*entry.name))?.1;
        // An override file has the last word on an argument that it sets.
        let overriding = blocks.0.iter().rev().find_map(|(file, block)| Some((*file, follow(block, &finding.path.0)?)));
        let (file, item) = overriding.or(blocks.0.first().copied())?;
        let name = names.entry(&file.path).or_insert_with(|| shown(&file.path));
        Some(Place { file: name.clone(), line: file.line(item.span.start) })
    };
    findings.iter_mut().for_each(|finding| finding.place = place(finding));
}

/// The item that is furthest along a path, if its first step is there.
fn follow<'a>(block: &'a Item, path: &[Step]) -> Option<&'a Item> {
    let (name, position, rest) = match path {
        [Step::Attribute(name), Step::Index(position), rest @ ..] => (name, *position, rest),
        [Step::Attribute(name), rest @ ..] => (name, 0, rest),
        _ => return None,
    };
    let written: Vec<_> = block.children.iter().filter(|child| child.name == *name).collect();
    let generated = || block.under("dynamic").find(|label| label.name == *name)?.get("content");
    let item = written.get(position).copied().or_else(generated).or(written.first().copied())?;
    follow(item, rest).or(Some(item))
}

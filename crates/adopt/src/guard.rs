//! The file that makes a plan fail when one of our override files has been lost.
//!
//! A new download replaces a module's folder, and a common `.gitignore` leaves override files out of a checkout. The
//! resources would then silently fall back to upstream. The check is a local value, as every release of both engines
//! evaluates one, and it adds nothing to the plan or the state.

use std::collections::BTreeSet;
use std::path::Path;

use poolwright_hcl::{MANIFEST, ModuleTree, quoted};

use super::render::OVERRIDES;

/// `overridden` are the positions of the modules that get an override file.
pub(crate) fn block(tree: &ModuleTree, overridden: &[usize]) -> String {
    let (root, downloads) = (&tree.modules[ModuleTree::ROOT].dir, tree.downloads_dir());
    let is_downloaded = |position: usize| tree.modules[position].dir.starts_with(&downloads);
    // An override file is required only if a marker file exists, as a colleague may keep downloads in another folder. A
    // local module's marker is its first file. Another version of a download may have other files, so its marker is
    // `modules.json`.
    let entry = |&position: &usize| {
        let module = &tree.modules[position];
        let marker = if is_downloaded(position) { &downloads.join(MANIFEST) } else { &module.files.first()?.path };
        let [file, marker] = [&module.dir.join(OVERRIDES), marker].map(|path| quoted(&relative(root, path)));
        Some(format!("      [{file}, {marker}],\n"))
    };
    let list = String::from_iter(BTreeSet::from_iter(overridden.iter().filter_map(entry)));

    // A renamed call is downloaded into a new folder that the list lacks. So the guard refers to each call by name, and
    // a rename fails the plan.
    let mut leading = BTreeSet::from_iter(overridden.iter().copied().filter(|position| is_downloaded(*position)));
    let mut calls = BTreeSet::new();
    for call in &tree.calls {
        if leading.contains(&call.callee) {
            leading.insert(call.caller);
            calls.extend((call.caller == ModuleTree::ROOT).then(|| format!("module.{}", call.name)));
        }
    }
    let calls = match Vec::from_iter(calls).join(", ") {
        calls if calls.is_empty() => calls,
        calls => {
            format!("\n  poolwright_calls = length([{calls}]) # If one is renamed or gone, run: poolwright adopt\n")
        }
    };

    // A saved plan holds its own copy of the overrides, and may be applied where the files are missing. Terraform's
    // `fileexists` then fails for differing from the plan, which `try` absorbs. `tobool` on a string is how a local
    // value can fail with a message.
    format!(
        r#"locals {{
  poolwright_lost_overrides = [
    for files in [
{list}    ] : dirname(files[0])
    if try(fileexists("${{path.module}}/${{files[1]}}") && !fileexists("${{path.module}}/${{files[0]}}"), false)
  ]

  poolwright_guard = length(local.poolwright_lost_overrides) == 0 ? true : tobool(
    "A module has lost its {OVERRIDES}, and would fall back to upstream. Run: poolwright adopt"
  )
{calls}}}
"#
    )
}

fn relative(from: &Path, to: &Path) -> String {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(shared).map(|_| "..".into());
    let steps: Vec<_> = up.chain(to.iter().skip(shared).map(|name| name.to_string_lossy())).collect();
    steps.join("/")
}

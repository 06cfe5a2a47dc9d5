//! The HCL in the pages that are not generated is valid.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use hcl_edit::structure::Structure;
use poolwright_testkit::{Context, Engine, Result, Workspace, ensure};

use super::{PROVIDERS, write_reference_examples};
use crate::repository;

fn pages(folders: &[&str]) -> Result<Vec<(PathBuf, String)>> {
    let mut pages = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(repository().join(folder))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "md") {
                pages.push((path.clone(), fs::read_to_string(path)?));
            }
        }
    }
    Ok(pages)
}

pub(super) fn snippets_are_valid() -> Result<()> {
    let mut count = 0;
    for (path, text) in pages(&["", "docs"])? {
        for snippet in text.split("```hcl\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            validate(snippet).with_context(|| format!("{}:\n{snippet}", path.display()))?;
            count += 1;
        }
    }
    ensure!(count > 0, "the manual has no HCL");
    Ok(())
}

/// A snippet shows only what matters, so it is laid over the reference's examples. Bare arguments are a pool's.
fn validate(snippet: &str) -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    write_reference_examples(&workspace, PROVIDERS)?;
    let (mut added, mut overrides, mut bare) = (declarations_for(snippet), String::new(), String::new());
    for structure in hcl_edit::parser::parse_body(snippet)? {
        let text = format!("{}\n", hcl_edit::structure::Body::from_iter([structure.clone()]));
        let Structure::Block(block) = structure else {
            bare += &text;
            continue;
        };
        match block.ident.as_str() {
            "resource" | "terraform" => overrides += &text,
            "provider" | "variable" | "data" | "import" | "output" | "locals" => added += &text,
            _ => bare += &text,
        }
    }
    overrides += &format!("resource \"azurerm_kubernetes_cluster_node_pool\" \"batch\" {{\n{bare}}}\n");
    workspace.write("snippet.tf", added)?;
    workspace.write("snippet_override.tf", overrides)?;
    workspace.run(&["validate", "-json"])?.ok().map(drop)
}

/// Declares the variables that a snippet reads, and copies each example under any other name that it uses.
fn declarations_for(snippet: &str) -> String {
    let names_after = |prefix: &str| -> BTreeSet<&str> {
        let names = snippet
            .split(prefix)
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        names.collect()
    };
    let undeclared = names_after("var.").into_iter().filter(|name| !names_after("variable \"").contains(name));
    let mut text: String = undeclared.map(|name| format!("variable {name:?} {{}}\n")).collect();
    for spec in PROVIDERS.iter().flat_map(|provider| provider.resources) {
        let (heading, body) = spec.example.split_once('{').unwrap_or_default();
        let kind = spec.type_name;
        for name in &names_after(&format!("{kind}.")) | &names_after(&format!("resource \"{kind}\" \"")) {
            if !heading.contains(&format!("{name:?}")) {
                text += &format!("resource {kind:?} {name:?} {{{body}\n");
            }
        }
    }
    text
}

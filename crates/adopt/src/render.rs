//! The text of the files that are generated for one module.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_hcl::{File, Item, Module, ProviderRef, quoted};
use serde_json::{Map, Value as Json, json};

use super::eligibility::is_dropped;
use super::route::{Decision, Routing};
use super::upstream::{ProviderConfig, ProviderPair};

/// Named to sort last, as the last override file wins.
pub(crate) const OVERRIDES: &str = "zz_poolwright_override.tf";
const JSON_OVERRIDES: &str = "zz_poolwright_override.tf.json";
/// An override file cannot introduce an aliased provider block.
const PROVIDERS: &str = "poolwright_providers.tf";
const JSON_PROVIDERS: &str = "poolwright_providers.tf.json";
/// Only in the root module. It copies nothing from the user's files, so it is always safe to commit.
pub(crate) const GUARD: &str = "poolwright_guard.tf";
/// The name of every file that `adopt` may write in a module.
pub const GENERATED_FILES: [&str; 5] = [OVERRIDES, JSON_OVERRIDES, PROVIDERS, JSON_PROVIDERS, GUARD];

/// Marks a file as generated, in its first two lines. Only such files are rewritten or deleted.
pub(crate) const MARK: &str = "Written by `poolwright adopt`.";
const ADVICE: &str = "Do not edit: run it again, or with --undo.";

/// The contents of one generated file.
#[derive(Default)]
pub(crate) struct GeneratedFile<'a> {
    blocks: Vec<String>,
    json_blocks: Vec<Json>,
    /// The user's files that it copies blocks from.
    pub copies_from: Vec<&'a File>,
}

impl GeneratedFile<'_> {
    pub(crate) fn of(block: String) -> Self {
        Self { blocks: vec![block], ..Self::default() }
    }

    pub(crate) fn text(&self) -> String {
        if self.json_blocks.is_empty() {
            format!("# {MARK} {ADVICE}\n\n{}", self.blocks.join("\n"))
        } else {
            format!("{:#}\n", json!({"//": format!("{MARK} {ADVICE}"), "provider": self.json_blocks}))
        }
    }
}

/// The files by name. A module that needs none gets none.
pub(crate) fn render<'a>(
    module: &'a Module,
    routing: &Routing,
    is_root: bool,
) -> BTreeMap<&'static str, GeneratedFile<'a>> {
    let mut files = BTreeMap::<_, GeneratedFile>::new();
    let mut requirements = BTreeMap::<_, (ProviderPair, BTreeSet<String>)>::new();
    for need in &routing.needs {
        let counterpart = need.counterpart(module, "");
        let (_, expected) =
            requirements.entry(counterpart.local_name.clone()).or_insert((need.upstream, BTreeSet::new()));
        match need.block(module) {
            _ if need.users_counterpart(module).is_some() => {}
            Some(original) => {
                for (file, block) in original.0 {
                    copy(&mut files, file, block, need, &counterpart);
                }
            }
            None if counterpart.alias.is_none() => {}
            // Upstream has no block here and is configured by the environment, but an alias needs a block.
            None if is_root && need.alias.is_none() => {
                files.entry(PROVIDERS).or_default().blocks.push(provider_block(&counterpart, true, ""));
            }
            None => drop(expected.insert(counterpart.to_string())),
        }
    }

    let mut blocks = Vec::from_iter(required_providers(module, requirements));
    blocks.extend(routing.calls.iter().map(|(name, map)| module_call(name, map)));
    for resource in &routing.resources {
        if let Decision::Routed(counterpart) = &resource.decision {
            blocks.push(format!(
                "resource \"{}\" \"{}\" {{\n  provider = {counterpart}\n}}\n",
                resource.type_name, resource.name
            ));
        }
    }
    if !blocks.is_empty() {
        files.entry(OVERRIDES).or_default().blocks.splice(0..0, blocks);
    }
    files
}

/// An entry in an override file replaces the module's own entry entirely, so it repeats that entry's settings.
fn required_providers(module: &Module, wanted: BTreeMap<String, (ProviderPair, BTreeSet<String>)>) -> Option<String> {
    let existing = module.required_providers();
    let mut entries = String::new();
    for (name, (upstream, mut aliases)) in wanted {
        let mut arguments = vec![("source".to_owned(), quoted(&upstream.our_source()))];
        if let Some(entry) = existing.get(&*name) {
            if aliases.is_empty() {
                continue;
            }
            arguments.extend(entry.text("version").map(|version| ("version".to_owned(), quoted(version))));
            let lists = entry.all("configuration_aliases").filter_map(|list| list.value.as_deref());
            let words = lists.flat_map(|list| list.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)));
            aliases.extend(words.filter(|word| word.starts_with(&format!("{name}."))).map(Into::into));
        }
        if !aliases.is_empty() {
            arguments.push(("configuration_aliases".into(), format!("[{}]", Vec::from_iter(aliases).join(", "))));
        }
        entries += &format!("    {name} = {{\n{}    }}\n", aligned(6, arguments));
    }
    (!entries.is_empty()).then(|| format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n"))
}

fn module_call(name: &str, map: &BTreeMap<ProviderRef, ProviderRef>) -> String {
    let entries = map.iter().map(|(inner, outer)| (inner.to_string(), outer.to_string()));
    format!("module \"{name}\" {{\n  providers = {{\n{}  }}\n}}\n", aligned(4, entries.collect()))
}

/// Lines of `name = value`, laid out as `terraform fmt` would.
fn aligned(indent: usize, arguments: Vec<(String, String)>) -> String {
    let width = arguments.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
    arguments.iter().map(|(name, value)| format!("{:indent$}{name:width$} = {value}\n", "")).collect()
}

/// Copies a provider block into the file of the same kind and syntax, so that overrides merge as they do upstream.
fn copy<'a>(
    files: &mut BTreeMap<&'static str, GeneratedFile<'a>>,
    file: &'a File,
    block: &Item,
    original: &ProviderConfig,
    counterpart: &ProviderRef,
) {
    let new_alias = counterpart.alias != original.alias;
    let is_cut = |name: &str| is_dropped(original.upstream, name) || (new_alias && name == "alias");
    let name = match (file.is_override, file.is_json) {
        (false, false) => PROVIDERS,
        (false, true) => JSON_PROVIDERS,
        (true, false) => OVERRIDES,
        (true, true) => JSON_OVERRIDES,
    };
    let output = files.entry(name).or_default();
    output.copies_from.push(file);
    if file.is_json {
        let mut body: Map<String, Json> = serde_json::from_str(file.slice(block.span.clone())).unwrap_or_default();
        body.retain(|name, _| !is_cut(name));
        body.extend(counterpart.alias.as_ref().map(|alias| ("alias".to_owned(), json!(alias))));
        output.json_blocks.push(json!({&counterpart.local_name: body}));
    } else {
        let mut body = String::new();
        let mut from = block.body_start;
        for cut in block.children.iter().filter(|item| is_cut(&item.name)) {
            body += file.slice(from..cut.span.start).trim_end_matches([' ', '\t']);
            from = cut.span.end + usize::from(file.slice(cut.span.end..block.span.end).starts_with('\n'));
        }
        body += file.slice(from..block.span.end.saturating_sub(1));
        output.blocks.push(provider_block(counterpart, new_alias, &body));
    }
}

fn provider_block(counterpart: &ProviderRef, add_alias: bool, body: &str) -> String {
    let alias = counterpart.alias.as_ref().filter(|_| add_alias).map(|alias| format!("  alias = \"{alias}\"\n"));
    let body = Some(body.trim()).filter(|body| !body.is_empty()).map(|body| format!("  {body}\n"));
    let parts: Vec<_> = alias.into_iter().chain(body).collect();
    format!("provider \"{}\" {{\n{}}}\n", counterpart.local_name, parts.join("\n"))
}

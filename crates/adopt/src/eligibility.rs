//! Why a resource or a provider block must stay with upstream, as far as its text shows.

use std::collections::BTreeMap;

use poolwright_hcl::{File, Item, MergedBlock, Module, Normalized, display_path};
use poolwright_model::{Arg, Spec, Table};
use poolwright_pool::{FORECAST, PROVIDER_ROTATION};

use super::render::OVERRIDES;
use super::upstream::{Destination, ProviderConfig, ProviderPair, moved};

const RESOURCE_KEYWORDS: [&str; 7] =
    ["connection", "count", "depends_on", "for_each", "lifecycle", "provider", "provisioner"];

/// What to do with a resource that mentions an argument which we know but do not support.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unsupported {
    Stays,
    /// A module often sets such an argument only on demand. If it does set it, the plan fails and says so.
    Moves,
}

/// Whether a provider block's setting is left out of its copy: upstream's version, or another service's address.
pub(crate) fn is_dropped(upstream: ProviderPair, setting: &str) -> bool {
    let replacement = upstream.replacement();
    setting == "version"
        || ((replacement.is_for_other_services)(setting) && row(replacement.settings, setting).is_none())
}

pub(crate) fn of_provider(module: &Module, configuration: &ProviderConfig) -> Option<String> {
    let upstream = configuration.upstream;
    let original = configuration.block(module).unwrap_or_default();
    let is_setting = |item: &&Item| !matches!(&*item.name, "alias" | "for_each") && !is_dropped(upstream, &item.name);
    if let Some(counterpart) = configuration.users_counterpart(module) {
        let settings = |block: &MergedBlock| -> Vec<(String, Normalized)> {
            let settings = block.0.iter().flat_map(|(file, block)| {
                let setting =
                    |item: &Item| (item.name.clone(), Normalized::of(file.slice(item.span.clone()), file.is_json));
                block.children.iter().filter(is_setting).filter(|item| !is_only_ours(item)).map(setting)
            });
            let mut settings: Vec<_> = settings.collect();
            settings.sort_by(|(one, _), (other, _)| one.cmp(other));
            settings
        };
        return (settings(&counterpart) != settings(&original)).then(|| {
            let location = counterpart.location();
            format!("the provider block at {location} differs from upstream's; delete it, or give it an alias")
        });
    }
    original.0.iter().find_map(|(file, block)| {
        block
            .children
            .iter()
            .filter(is_setting)
            .find_map(|item| unserved(file, item, upstream.replacement().settings, Unsupported::Stays))
    })
}

/// Whether `item` is a provider setting that upstream lacks, which the user's block for our provider may add.
fn is_only_ours(item: &Item) -> bool {
    let is_dynamic = item.name == "dynamic" && item.children.iter().all(|block| block.name == PROVIDER_ROTATION.name);
    item.name == FORECAST.name || item.name == PROVIDER_ROTATION.name || is_dynamic
}

/// Expressions and import blocks elsewhere in a module that keep a resource with upstream. Each map holds reasons by
/// resource address.
#[derive(Default)]
pub(crate) struct Mentions {
    unserved_reads: BTreeMap<String, String>,
    pinned_imports: BTreeMap<String, String>,
}

impl Mentions {
    pub(crate) fn find(providers: &[Destination], module: &Module) -> Self {
        let mut mentions = Self::default();
        for (file, read) in module.files.iter().flat_map(|file| file.reads.iter().map(move |read| (file, read))) {
            if let [type_name, name, attributes @ ..] = read.names.as_slice()
                && let Some(missing) =
                    moved(providers, type_name).and_then(|(spec, _)| first_missing(spec.args, attributes))
            {
                let reason =
                    || format!("{} reads {missing:?}, which Poolwright does not have", file.location(read.offset));
                mentions.unserved_reads.entry(format!("{type_name}.{name}")).or_insert_with(reason);
            }
        }
        // An import block cannot be overridden, and must agree with its resource.
        for (file, block) in module.imports().filter(|(_, block)| block.get("provider").is_some()) {
            let address = block.text("to").and_then(|to| to.split('[').next()).unwrap_or_default();
            let location = file.location(block.span.start);
            let reason = format!("the import block at {location} names a provider; delete that line");
            mentions.pinned_imports.entry(address.to_owned()).or_insert(reason);
        }
        mentions
    }
}

pub(crate) fn of_resource(
    mentions: &Mentions,
    spec: &Spec,
    name: &str,
    block: &MergedBlock,
    unsupported: Unsupported,
) -> Option<String> {
    let address = format!("{}.{name}", spec.type_name);
    let argument = block.0.iter().find_map(|(file, block)| {
        let mut arguments = block.children.iter().filter(|item| !RESOURCE_KEYWORDS.contains(&&*item.name));
        arguments.find_map(|item| unserved(file, item, spec.args, unsupported))
    });
    argument
        .or_else(|| mentions.unserved_reads.get(&address).cloned())
        .or_else(|| later_override(block))
        .or_else(|| mentions.pinned_imports.get(&address).cloned())
}

fn row(table: Table, name: &str) -> Option<&'static Arg> {
    table.iter().find(|row| row.name == name || row.compatibility.former_names.contains(&name))
}

fn unserved(file: &File, item: &Item, table: Table, unsupported: Unsupported) -> Option<String> {
    if item.name == "dynamic" {
        let mut blocks = item.children.iter();
        return blocks.find_map(|block| unserved_row(file, block, &mut block.under("content"), table, unsupported));
    }
    unserved_row(file, item, &mut item.children.iter(), table, unsupported)
}

fn unserved_row(
    file: &File,
    item: &Item,
    inner: &mut dyn Iterator<Item = &Item>,
    table: Table,
    unsupported: Unsupported,
) -> Option<String> {
    let subject = || format!("{} sets {:?}", file.location(item.span.start), item.name);
    let Some(row) = row(table, &item.name) else {
        return Some(format!("{}, which Poolwright does not have", subject()));
    };
    let is_off = matches!(item.value.as_deref(), Some("null" | "false" | "0" | "" | "[]" | "{}"));
    match (row.refusal(), row.ty.table()) {
        (Some(why), _) if !is_off && unsupported == Unsupported::Stays => {
            Some(format!("{}. {why} If your inputs leave it unset, add --allow-unsupported", subject()))
        }
        (_, Some(table)) => inner.filter_map(|item| unserved(file, item, table, unsupported)).next(),
        (_, None) => None,
    }
}

/// The first attribute along a nested path that `table` does not have.
fn first_missing(table: Table, attributes: &[String]) -> Option<&str> {
    let (name, inner) = attributes.split_first()?;
    match row(table, name) {
        Some(row) => first_missing(row.ty.table()?, inner),
        None => Some(name),
    }
}

/// Override files apply in the order of their names, and the last one wins.
fn later_override(block: &MergedBlock) -> Option<String> {
    let (file, _) = block.get("provider")?;
    let is_later = file.is_override && file.path.file_name().is_some_and(|name| name > OVERRIDES);
    is_later
        .then(|| format!("{} sets its provider; rename that file to sort before {OVERRIDES}", display_path(&file.path)))
}

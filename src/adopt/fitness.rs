//! Why a resource or a provider block must stay with upstream, as far as its text shows.

use poolwright_model::{Arg, Spec, Table};
use poolwright_pool::{FORECAST, PROVIDER_ROTATION};

use super::module::{Merged, Module};
use super::render::OVERRIDES;
use super::syntax::{File, Item, shown};
use super::upstream::{Configuration, Upstream};

const RESOURCE_KEYWORDS: [&str; 7] =
    ["connection", "count", "depends_on", "for_each", "lifecycle", "provider", "provisioner"];

/// What becomes of a resource that mentions an argument which we know and refuse.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unsupported {
    Stays,
    /// A module often sets such an argument only on demand. If it does set it, the plan fails and says so.
    Moves,
}

/// Whether a provider block's setting is left out of its copy: upstream's version, or another service's address.
pub fn is_dropped(upstream: Upstream, setting: &str) -> bool {
    setting == "version" || (setting.ends_with("_custom_endpoint") && row(upstream.settings(), setting).is_none())
}

pub fn of_provider(module: &Module, configuration: &Configuration) -> Option<String> {
    let upstream = configuration.upstream;
    let original = configuration.block(module).unwrap_or_default();
    let is_setting = |item: &&Item| !matches!(&*item.name, "alias" | "for_each") && !is_dropped(upstream, &item.name);
    if let Some(twin) = configuration.users_twin(module) {
        let words = |block: &Merged| -> Vec<String> {
            let settings = block.0.iter().flat_map(|(file, block)| {
                let text = |item: &Item| [&item.name, file.slice(item.span.clone())].concat();
                block.children.iter().filter(is_setting).filter(|item| !is_only_ours(item)).map(text)
            });
            let mut settings: Vec<_> = settings.map(|text| text.split_whitespace().collect::<String>()).collect();
            settings.sort();
            settings
        };
        return (words(&twin) != words(&original)).then(|| {
            let place = twin.place();
            format!("the provider block at {place} differs from upstream's; delete it, or give it an alias")
        });
    }
    original.0.iter().find_map(|(file, block)| {
        block
            .children
            .iter()
            .filter(is_setting)
            .find_map(|item| unserved(file, item, upstream.settings(), Unsupported::Stays))
    })
}

/// Whether it is a provider setting that upstream lacks, so that a twin of upstream's block may add it.
fn is_only_ours(item: &Item) -> bool {
    let is_dynamic = item.name == "dynamic" && item.children.iter().all(|block| block.name == PROVIDER_ROTATION.name);
    item.name == FORECAST.name || item.name == PROVIDER_ROTATION.name || is_dynamic
}

pub fn of_resource(
    module: &Module,
    spec: &Spec,
    name: &str,
    block: &Merged,
    unsupported: Unsupported,
) -> Option<String> {
    let address = format!("{}.{name}", spec.type_name);
    let argument = block.0.iter().find_map(|(file, block)| {
        let mut arguments = block.children.iter().filter(|item| !RESOURCE_KEYWORDS.contains(&&*item.name));
        arguments.find_map(|item| unserved(file, item, spec.args, unsupported))
    });
    argument
        .or_else(|| module.files.iter().find_map(|file| unserved_read(file, &address, spec.args)))
        .or_else(|| later_override(block))
        .or_else(|| pinned_import(module, &address))
}

fn row(table: Table, name: &str) -> Option<&'static Arg> {
    table.iter().find(|row| row.name == name || row.former_names.contains(&name))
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
    let subject = || format!("{} sets {:?}", file.place(item.span.start), item.name);
    let Some(row) = row(table, &item.name) else {
        return Some(format!("{}, which Poolwright does not have", subject()));
    };
    let is_off = matches!(item.value.as_deref(), Some("null" | "false" | "0" | "" | "[]" | "{}"));
    match (row.refusal, row.ty.table()) {
        (Some(why), _) if !is_off && unsupported == Unsupported::Stays => {
            Some(format!("{}. {why} If your inputs leave it unset, add --allow-unsupported", subject()))
        }
        (_, Some(table)) => inner.filter_map(|item| unserved(file, item, table, unsupported)).next(),
        (_, None) => None,
    }
}

/// An expression such as `TYPE.NAME[0].block[0].attribute` that names an attribute which we lack.
fn unserved_read(file: &File, address: &str, table: Table) -> Option<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    file.text.match_indices(address).find_map(|(start, _)| {
        let (before, after) = (file.slice(0..start), file.slice(start + address.len()..file.text.len()));
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        // A data source or a longer name, or a comment.
        if before.ends_with(|c| is_word(c) || c == '.') || line.starts_with('#') || line.starts_with("//") {
            return None;
        }
        let (mut rest, mut table) = (after, table);
        loop {
            if rest.starts_with('[') {
                rest = rest.split_once(']')?.1;
                continue;
            }
            let tail = rest.strip_prefix('.')?;
            let step;
            (step, rest) = tail.split_at(tail.find(|c| !is_word(c) && c != '*').unwrap_or(tail.len()));
            if step.starts_with(char::is_alphabetic) {
                match row(table, step) {
                    Some(row) => table = row.ty.table()?,
                    None => {
                        return Some(format!("{} reads {step:?}, which Poolwright does not have", file.place(start)));
                    }
                }
            }
        }
    })
}

/// Override files apply in the order of their names, and the last one wins.
fn later_override(block: &Merged) -> Option<String> {
    let (file, _) = block.get("provider")?;
    let is_later = file.is_override && file.path.file_name().is_some_and(|name| name > OVERRIDES);
    is_later.then(|| format!("{} sets its provider; rename that file to sort before {OVERRIDES}", shown(&file.path)))
}

/// An import block cannot be overridden, and must agree with its resource.
fn pinned_import(module: &Module, address: &str) -> Option<String> {
    let is_target = |to: &str| to.split('[').next() == Some(address);
    let mut imports = module.imports().filter(|(_, block)| block.text("to").is_some_and(is_target));
    let (file, block) = imports.find(|(_, block)| block.get("provider").is_some())?;
    Some(format!("the import block at {} names a provider; delete that line", file.place(block.span.start)))
}

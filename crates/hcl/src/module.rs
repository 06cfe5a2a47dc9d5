//! What one module declares, with its override files merged in as the engines would.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hcl_edit::Ident;

use super::syntax::{File, Item, display_path};

/// The configuration files in one folder.
pub struct Module {
    /// The folder, with symlinks resolved.
    pub dir: PathBuf,
    /// In the order in which the engines merge them, without the ignored files.
    pub files: Vec<File>,
    /// For each top-level name, the positions of its items: a file's, and an item's within that file. A module may have
    /// thousands of resources, and looking up its few other blocks must not scan them all.
    index: BTreeMap<String, Vec<(usize, usize)>>,
}

/// A block, then the blocks that override it.
#[derive(Clone, Default)]
pub struct MergedBlock<'a>(pub Vec<(&'a File, &'a Item)>);

/// A provider configuration as a module names it: `google`, `google.west` or `google.by_region[each.key]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderRef {
    /// The module's own name for the provider, as in `required_providers`.
    pub local_name: String,
    /// `None` for the default configuration.
    pub alias: Option<String>,
    /// OpenTofu's instance key with its brackets, or empty.
    pub instance: String,
}

impl<'a> MergedBlock<'a> {
    /// The argument or nested block `name`, from the last block that sets it.
    pub fn get(&self, name: &str) -> Option<(&'a File, &'a Item)> {
        self.0.iter().rev().find_map(|(file, block)| Some((*file, block.get(name)?)))
    }

    /// The value of the argument `name`, as [`Item::value`] has it.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.get(name)?.1.value.as_deref()
    }

    /// `path:line` of the original block.
    pub fn location(&self) -> String {
        self.0.first().map(|(file, block)| file.location(block.span.start)).unwrap_or_default()
    }

    /// The `provider` argument of a resource or an import block.
    pub fn provider(&self) -> Result<Option<ProviderRef>> {
        self.get("provider").map(|(file, item)| ProviderRef::of(file, item, item.value.as_deref())).transpose()
    }

    /// The `providers` argument of a module call: each name in the child, and what it stands for in the caller.
    pub fn passed_providers(&self) -> Result<Vec<(ProviderRef, ProviderRef)>> {
        let Some((file, map)) = self.get("providers") else { return Ok(Vec::new()) };
        let entry = |item: &Item| {
            Ok((ProviderRef::of(file, item, Some(&item.name))?, ProviderRef::of(file, item, item.value.as_deref())?))
        };
        map.children.iter().map(entry).collect()
    }
}

impl ProviderRef {
    fn of(file: &File, item: &Item, text: Option<&str>) -> Result<Self> {
        let reference = text.and_then(Self::parse);
        reference
            .with_context(|| format!("{}: expected a provider, such as google.west", file.location(item.span.start)))
    }

    fn parse(text: &str) -> Option<Self> {
        let (names, instance) = text.split_at(text.find('[').unwrap_or(text.len()));
        let (local_name, alias) = names.split_once('.').map_or((names, None), |(name, alias)| (name, Some(alias)));
        let valid = is_name(local_name) && alias.is_none_or(is_name) && hcl_edit::parser::parse_expr(text).is_ok();
        valid.then(|| Self { local_name: local_name.into(), alias: alias.map(Into::into), instance: instance.into() })
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alias = self.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
        write!(f, "{}{alias}{}", self.local_name, self.instance)
    }
}

fn is_name(text: &str) -> bool {
    Ident::try_new(text).is_ok()
}

impl Module {
    /// A module of files that have already been read, given in the order in which they merge.
    pub fn new(dir: &Path, files: Vec<File>) -> Self {
        let mut index = BTreeMap::<_, Vec<_>>::new();
        for (file_position, file) in files.iter().enumerate() {
            for (position, item) in file.root.children.iter().enumerate() {
                index.entry(item.name.clone()).or_default().push((file_position, position));
            }
        }
        Self { dir: dir.to_owned(), files, index }
    }

    pub(crate) fn load(dir: &Path, ignored_files: &[&str]) -> Result<Self> {
        let entries = std::fs::read_dir(dir).with_context(|| format!("{} cannot be read", display_path(dir)))?;
        let mut names = Vec::new();
        for entry in entries {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if File::stem(&name).is_some() && !ignored_files.contains(&&*name) && !dir.join(&name).is_dir() {
                names.push(name);
            }
        }
        names.sort();
        // OpenTofu reads `a.tofu` instead of `a.tf`, and only its users have such files.
        let is_superseded = |name: &str| {
            let tofu_name = File::stem(name)
                .map(|stem| format!("{stem}.tofu{}", if name.ends_with(".json") { ".json" } else { "" }));
            tofu_name.is_some_and(|it| it != name && names.binary_search(&it).is_ok())
        };
        let paths = names.iter().filter(|name| !is_superseded(name)).map(|name| dir.join(name));
        let mut files = paths.map(|path| File::read(&path)).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|file| file.is_override);
        let module = Self::new(dir, files);
        module.check_names()?;
        Ok(module)
    }

    /// Refuses names that are not identifiers. JSON and quoted labels allow any text, and callers copy names into
    /// generated code.
    fn check_names(&self) -> Result<()> {
        let labels = ["module", "provider", "resource"].into_iter().flat_map(|kind| self.labelled(kind));
        let mut names: Vec<_> =
            labels.chain(self.requirements()).map(|(file, item)| (file, item, &*item.name)).collect();
        for (file, kind) in self.labelled("resource") {
            names.extend(kind.children.iter().map(|item| (file, item, &*item.name)));
        }
        names.extend(self.labelled("provider").filter_map(|(file, block)| Some((file, block, block.text("alias")?))));
        for (file, item, name) in names {
            ensure!(is_name(name), "{}: {name:?} is not a valid name", file.location(item.span.start));
        }
        Ok(())
    }

    fn blocks(&self, kind: &str) -> impl Iterator<Item = (&File, &Item)> + use<'_> {
        let positions = self.index.get(kind).into_iter().flatten();
        positions.map(|&(file, item)| (&self.files[file], &self.files[file].root.children[item]))
    }

    fn labelled(&self, kind: &'static str) -> impl Iterator<Item = (&File, &Item)> {
        self.blocks(kind).flat_map(|(file, block)| block.children.iter().map(move |item| (file, item)))
    }

    fn requirements(&self) -> impl Iterator<Item = (&File, &Item)> {
        self.blocks("terraform")
            .flat_map(|(file, settings)| settings.under("required_providers").map(move |entry| (file, entry)))
    }

    /// The `required_providers` entries, by local name.
    pub fn required_providers(&self) -> BTreeMap<&str, &Item> {
        self.requirements().map(|(_, entry)| (&*entry.name, entry)).collect()
    }

    /// The source address that a local name stands for, in lower case.
    pub fn source_of(&self, local_name: &str) -> String {
        let declared = self.required_providers().get(local_name).and_then(|entry| entry.text("source"));
        declared.unwrap_or(local_name).to_ascii_lowercase()
    }

    /// The `resource` blocks, by type and name.
    pub fn resources(&self) -> BTreeMap<(&str, &str), MergedBlock<'_>> {
        let blocks = self
            .labelled("resource")
            .flat_map(|(file, kind)| kind.children.iter().map(move |block| ((&*kind.name, &*block.name), file, block)));
        merge(blocks)
    }

    /// The `provider` blocks, by local name and alias.
    pub fn provider_blocks(&self) -> BTreeMap<(&str, Option<&str>), MergedBlock<'_>> {
        merge(self.labelled("provider").map(|(file, block)| ((&*block.name, block.text("alias")), file, block)))
    }

    /// The `module` blocks, by name.
    pub fn calls(&self) -> BTreeMap<&str, MergedBlock<'_>> {
        merge(self.labelled("module").map(|(file, block)| (&*block.name, file, block)))
    }

    /// The `import` blocks, each with its file.
    pub fn imports(&self) -> impl Iterator<Item = (&File, &Item)> {
        self.blocks("import")
    }
}

fn merge<'a, K: Ord>(blocks: impl Iterator<Item = (K, &'a File, &'a Item)>) -> BTreeMap<K, MergedBlock<'a>> {
    let mut merged = BTreeMap::<K, MergedBlock>::new();
    for (key, file, block) in blocks {
        merged.entry(key).or_default().0.push((file, block));
    }
    merged
}

//! What one module declares, with its override files merged in as the engines would.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hcl_edit::Ident;

use super::syntax::{File, Item, shown};

pub struct Module {
    pub dir: PathBuf,
    /// In the order in which the engines merge them. Ours are not among them.
    pub files: Vec<File>,
    /// The top-level items of each name, as positions among the files and within one. A module may have thousands of
    /// resources, and each asks about the few other blocks.
    index: BTreeMap<String, Vec<(usize, usize)>>,
}

/// A block, then the blocks that override it.
#[derive(Clone, Default)]
pub struct Merged<'a>(pub Vec<(&'a File, &'a Item)>);

/// A provider configuration as a module names it: `google`, `google.west` or `google.by_region[each.key]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub local_name: String,
    pub alias: Option<String>,
    /// OpenTofu's instance key with its brackets, or empty.
    pub instance: String,
}

impl<'a> Merged<'a> {
    /// The argument as the last block to set it has it.
    pub fn get(&self, name: &str) -> Option<(&'a File, &'a Item)> {
        self.0.iter().rev().find_map(|(file, block)| Some((*file, block.get(name)?)))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.get(name)?.1.value.as_deref()
    }

    pub fn place(&self) -> String {
        self.0.first().map(|(file, block)| file.place(block.span.start)).unwrap_or_default()
    }

    /// The `provider` argument of a resource or an import block.
    pub fn provider(&self) -> Result<Option<Reference>> {
        self.get("provider").map(|(file, item)| Reference::of(file, item, item.value.as_deref())).transpose()
    }

    /// The `providers` argument of a module call: each name in the child, and what it stands for in the caller.
    pub fn passed_providers(&self) -> Result<Vec<(Reference, Reference)>> {
        let Some((file, map)) = self.get("providers") else { return Ok(Vec::new()) };
        let entry = |item: &Item| {
            Ok((Reference::of(file, item, Some(&item.name))?, Reference::of(file, item, item.value.as_deref())?))
        };
        map.children.iter().map(entry).collect()
    }
}

impl Reference {
    fn of(file: &File, item: &Item, text: Option<&str>) -> Result<Self> {
        let reference = text.and_then(Self::parse);
        reference.with_context(|| format!("{}: expected a provider, such as google.west", file.place(item.span.start)))
    }

    fn parse(text: &str) -> Option<Self> {
        let (names, instance) = text.split_at(text.find('[').unwrap_or(text.len()));
        let (local_name, alias) = names.split_once('.').map_or((names, None), |(name, alias)| (name, Some(alias)));
        let valid = is_name(local_name) && alias.is_none_or(is_name) && hcl_edit::parser::parse_expr(text).is_ok();
        valid.then(|| Self { local_name: local_name.into(), alias: alias.map(Into::into), instance: instance.into() })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alias = self.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
        write!(f, "{}{alias}{}", self.local_name, self.instance)
    }
}

fn is_name(text: &str) -> bool {
    Ident::try_new(text).is_ok()
}

impl Module {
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
        let entries = std::fs::read_dir(dir).with_context(|| format!("{} cannot be read", shown(dir)))?;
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
            let twin = File::stem(name)
                .map(|stem| format!("{stem}.tofu{}", if name.ends_with(".json") { ".json" } else { "" }));
            twin.is_some_and(|twin| twin != name && names.binary_search(&twin).is_ok())
        };
        let paths = names.iter().filter(|name| !is_superseded(name)).map(|name| dir.join(name));
        let mut files = paths.map(|path| File::read(&path)).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|file| file.is_override);
        let module = Self::new(dir, files);
        module.check_names()?;
        Ok(module)
    }

    /// Names go into the files that we write, and JSON or quotes would let them be any text.
    fn check_names(&self) -> Result<()> {
        let labels = ["module", "provider", "resource"].into_iter().flat_map(|kind| self.labelled(kind));
        let mut names: Vec<_> =
            labels.chain(self.requirements()).map(|(file, item)| (file, item, &*item.name)).collect();
        for (file, kind) in self.labelled("resource") {
            names.extend(kind.children.iter().map(|item| (file, item, &*item.name)));
        }
        names.extend(self.labelled("provider").filter_map(|(file, block)| Some((file, block, block.text("alias")?))));
        for (file, item, name) in names {
            ensure!(is_name(name), "{}: {name:?} is not a valid name", file.place(item.span.start));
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

    /// By type and name.
    pub fn resources(&self) -> BTreeMap<(&str, &str), Merged<'_>> {
        let blocks = self
            .labelled("resource")
            .flat_map(|(file, kind)| kind.children.iter().map(move |block| ((&*kind.name, &*block.name), file, block)));
        merge(blocks)
    }

    /// By local name and alias.
    pub fn provider_blocks(&self) -> BTreeMap<(&str, Option<&str>), Merged<'_>> {
        merge(self.labelled("provider").map(|(file, block)| ((&*block.name, block.text("alias")), file, block)))
    }

    pub fn calls(&self) -> BTreeMap<&str, Merged<'_>> {
        merge(self.labelled("module").map(|(file, block)| (&*block.name, file, block)))
    }

    pub fn imports(&self) -> impl Iterator<Item = (&File, &Item)> {
        self.blocks("import")
    }
}

fn merge<'a, K: Ord>(blocks: impl Iterator<Item = (K, &'a File, &'a Item)>) -> BTreeMap<K, Merged<'a>> {
    let mut merged = BTreeMap::<K, Merged>::new();
    for (key, file, block) in blocks {
        merged.entry(key).or_default().0.push((file, block));
    }
    merged
}

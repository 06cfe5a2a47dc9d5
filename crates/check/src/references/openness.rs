//! Tells whether a value that is unknown until apply can reach an argument.
//!
//! A plan shows an omitted argument that the cloud fills in just as it shows one that is set to such a value. Most
//! plans have some, but they are the ids, names and credentials of new objects, from which nobody makes a size.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;

use poolwright_model::Json;
use serde::Deserialize;

use super::address::{calls, item, split_name};
use super::{Scope, Site, address_in_module, references};
use crate::input::{Declaration, Document, ResourceChange};
use crate::resource_types::ResourceTypes;

/// The last words of the attributes and arguments that name an object, or give access to one.
const HANDLES: &str = "account arn certificate config email endpoint fqdn group hex host id identity ids key link \
                       member name network password pool prefix project raw secret subnetwork token uri url";

/// What may be unknown until apply.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Open {
    #[default]
    Nothing,
    /// See [`HANDLES`].
    Handles,
    Anything,
}

impl Open {
    /// What an unknown attribute of this name is, and what it takes to make such an argument unknown.
    fn named(name: &str) -> Self {
        let last_word = name.rsplit('_').next();
        if HANDLES.split(' ').any(|word| Some(word) == last_word) { Self::Handles } else { Self::Anything }
    }

    /// Of the part of a resource at `path`. `marks` is its `after_unknown`.
    fn at(mut marks: &Json, path: &[Json]) -> Self {
        for step in path {
            if *marks != true {
                marks = item(marks, step).unwrap_or(&Json::Null);
            }
        }
        Self::within(marks, path.iter().rev().find_map(Json::as_str).unwrap_or_default())
    }

    fn within(marks: &Json, name: &str) -> Self {
        let most = match marks {
            Json::Array(items) => items.iter().map(|item| Self::within(item, name)).max(),
            Json::Object(entries) => entries.iter().map(|(name, entry)| Self::within(entry, name)).max(),
            _ => (*marks == true).then(|| Self::named(name)),
        };
        most.unwrap_or_default()
    }
}

/// A resource or data source: its module instance, and its address in that.
type Source<'a> = (&'a str, String);

/// The resources and data sources with an unknown attribute that something in the plan is made from.
pub struct Sources<'a> {
    each: HashMap<Source<'a>, Open>,
    /// Those in or below each module instance, the most open first.
    below: HashMap<&'a str, Vec<(Open, Source<'a>)>>,
}

impl<'a> Sources<'a> {
    pub fn new(document: &'a Document<'a>, types: &ResourceTypes) -> Self {
        let mut used = HashMap::<&str, Vec<&[Json]>>::new();
        for attribute in &document.relevant_attributes {
            used.entry(&attribute.resource).or_default().push(attribute.attribute.as_deref().unwrap_or_default());
        }
        // Older engines do not say what is used, so all of it may be.
        let is_old = matches!(document.format_version.as_deref(), Some("0.1" | "0.2" | "1.0" | "1.1"));
        let whole = (is_old && used.is_empty()).then_some(&[][..]);
        let mut each = HashMap::new();
        for entry in document.resource_changes.iter().flatten() {
            let source = (&*entry.module_address, address_in_module(entry));
            // A reference with a computed key is to the resource as a whole.
            let unkeyed = format!("{}{}{}", source.0, if source.0.is_empty() { "" } else { "." }, source.1);
            let paths = [&entry.address, &unkeyed].into_iter().filter_map(|address| used.get(&**address)).flatten();
            let open = open_in(entry, paths.copied().chain(whole));
            // A launch template's next version says which template is meant, as an id does.
            let open = if types.is_companion(&entry.type_name) { open.min(Open::Handles) } else { open };
            if open > Open::Nothing {
                each.entry(source).and_modify(|known: &mut Open| *known = open.max(*known)).or_insert(open);
            }
        }
        let mut below = HashMap::<_, Vec<_>>::new();
        for (source, open) in &each {
            for module in calls(source.0).iter().map(|call| call.address).chain([""]) {
                below.entry(module).or_default().push((*open, source.clone()));
            }
        }
        below.values_mut().for_each(|sources| sources.sort_by_key(|(open, _)| Reverse(*open)));
        Self { each, below }
    }
}

fn open_in<'p>(entry: &ResourceChange, paths: impl Iterator<Item = &'p [Json]>) -> Open {
    #[derive(Deserialize)]
    struct Marks {
        #[serde(default)]
        after_unknown: Json,
    }
    let mut paths = paths.peekable();
    match paths.peek().map(|_| serde_json::from_str(entry.change.get())) {
        None => Open::Nothing,
        Some(Ok(Marks { after_unknown })) => paths.map(|path| Open::at(&after_unknown, path)).max().unwrap_or_default(),
        Some(Err(_)) => Open::Anything,
    }
}

/// By a module's depth and one of its variables, or none for the module as a whole.
#[derive(Default)]
pub struct Memo<'a>(RefCell<HashMap<(usize, Option<&'a str>), Open>>);

impl<'a> Memo<'a> {
    fn get(&self, depth: usize, variable: Option<&'a str>, work_out: impl FnOnce() -> Open) -> Open {
        let known = self.0.borrow().get(&(depth, variable)).copied();
        let open = known.unwrap_or_else(work_out);
        self.0.borrow_mut().insert((depth, variable), open);
        open
    }
}

impl<'a> Scope<'a> {
    /// Whether the argument `name` may have been set to an unknown. The plan lists no expression in a `dynamic` block.
    pub fn is_open(&self, name: &str, expression: Option<&'a Json>) -> bool {
        let Some(site) = self.own_site() else { return true };
        let Some(expression) = expression else { return self.open_module(site.depth) >= Open::named(name) };
        // With no reference, it was a function such as `uuid()` that made it unknown.
        references(expression).next().is_none()
            || references(expression).any(|reference| self.open_source(site.depth, reference) > Open::Nothing)
            || self.open_at(expression, site) >= Open::named(name)
    }

    /// What the resource's `dynamic` blocks can be made from.
    pub fn open(&self) -> Open {
        self.own_site().map_or(Open::Anything, |site| self.open_module(site.depth))
    }

    fn open_at(&self, expression: &'a Json, site: Site<'a, '_>) -> Open {
        let each = references(expression).map(|reference| match (reference.split_once('.'), site.each) {
            (Some(("var", rest)), _) => self.open_variable(site.depth, split_name(rest).0),
            (Some(("each", "key") | ("count" | "path" | "terraform", _)), _) => Open::Nothing,
            (Some(("each", _)), Some((all, _))) => self.open_at(all, Site { each: None, ..site }),
            (Some(("each" | "local" | "module", _)), _) => self.open_module(site.depth),
            (Some(("ephemeral", _)), _) => Open::Anything,
            _ => self.open_source(site.depth, reference),
        });
        each.max().unwrap_or_default()
    }

    fn open_source(&self, depth: usize, reference: &str) -> Open {
        let sources = &self.index.sources.each;
        sources.get(&(self.module_address(depth), reference.to_owned())).copied().unwrap_or_default()
    }

    fn open_variable(&self, depth: usize, name: &'a str) -> Open {
        let Some((_, call)) = depth.checked_sub(1).and_then(|above| self.levels.get(above)) else {
            return if self.index.document.variables.json().get(name).is_some() {
                Open::Nothing
            } else {
                Open::Anything
            };
        };
        let site = Site { depth: depth - 1, each: Some((call.for_each_expression.json(), &Json::Null)) };
        self.memo.get(depth, Some(name), || {
            call.expressions.parse().map_or(Open::Anything, |given| self.open_at(&given[name], site))
        })
    }

    /// Of a module's variables, and of the resources in and below it that this one can use.
    fn open_module(&self, depth: usize) -> Open {
        self.memo.get(depth, None, || {
            let mut inside = self.index.sources.below.get(self.module_address(depth)).into_iter().flatten();
            let source = inside.find(|(_, source)| !self.comes_before(source)).map(|(open, _)| *open);
            let call = depth.checked_sub(1).and_then(|above| self.levels.get(above));
            let given = call.and_then(|(_, call)| call.expressions.json().as_object()).into_iter().flatten();
            given.map(|(name, _)| self.open_variable(depth, name)).chain(source).max().unwrap_or_default()
        })
    }

    fn module_address(&self, depth: usize) -> &'a str {
        depth.checked_sub(1).and_then(|above| self.levels.get(above)).map_or("", |(call, _)| call.address)
    }

    /// Whether a reference from this resource to another would be a cycle.
    fn comes_before(&self, (module_address, address): &Source) -> bool {
        let follows = |other: &Declaration| refer_to(other.expressions.json(), &self.address);
        *module_address == self.entry.module_address
            && (*address == self.address
                || self.index.declaration(&calls(module_address), address).is_some_and(follows))
    }
}

/// Whether an expression in these, at any depth of blocks, refers to a resource of the same module.
fn refer_to(expressions: &Json, address: &str) -> bool {
    let in_argument = |argument: &Json| match argument {
        Json::Array(bodies) => bodies.iter().any(|body| refer_to(body, address)),
        _ => references(argument).any(|reference| reference == address),
    };
    expressions.as_object().is_some_and(|arguments| arguments.values().any(in_argument))
}

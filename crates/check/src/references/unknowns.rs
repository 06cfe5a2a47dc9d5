//! Tells whether a value that is unknown until apply can reach an argument.
//!
//! In a plan, an omitted argument that the cloud fills in looks the same as one that is set to such a value. Most plans
//! do have unknown values, but those are the ids, names and credentials of new objects, which are not used to compute a
//! setting such as a size.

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
const IDENTIFIER_WORDS: &str = "account arn certificate config email endpoint fqdn group hex host id identity ids key \
                                link member name network password pool prefix project raw secret subnetwork token uri \
                                url";

/// Which kinds of values may be unknown until apply.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnknownKind {
    #[default]
    None,
    /// Only ids, names and credentials. See [`IDENTIFIER_WORDS`].
    Identifiers,
    Any,
}

impl UnknownKind {
    /// The kind of an attribute or argument with this name. Only an unknown of at least that kind can reach it.
    fn named(name: &str) -> Self {
        let last_word = name.rsplit('_').next();
        if IDENTIFIER_WORDS.split(' ').any(|word| Some(word) == last_word) { Self::Identifiers } else { Self::Any }
    }

    /// The unknowns in the part of a resource at `path`. `marks` is its `after_unknown`.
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

/// A resource or data source: the address of its module instance, and its address within that.
type Source<'a> = (&'a str, String);

/// The resources and data sources with an unknown attribute that something in the plan is made from.
pub(super) struct Sources<'a> {
    each: HashMap<Source<'a>, UnknownKind>,
    /// The sources in or below each module instance, those with the widest kind of unknown first.
    below: HashMap<&'a str, Vec<(UnknownKind, Source<'a>)>>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(document: &'a Document<'a>, types: &ResourceTypes) -> Self {
        let mut used = HashMap::<&str, Vec<&[Json]>>::new();
        for attribute in &document.relevant_attributes {
            used.entry(&attribute.resource).or_default().push(attribute.attribute.as_deref().unwrap_or_default());
        }
        // Older engines write no `relevant_attributes`, so assume that every attribute is used.
        let is_old = matches!(document.format_version.as_deref(), Some("0.1" | "0.2" | "1.0" | "1.1"));
        let whole = (is_old && used.is_empty()).then_some(&[][..]);
        let mut each = HashMap::new();
        for entry in document.resource_changes.iter().flatten() {
            let source = (&*entry.module_address, address_in_module(entry));
            // A reference with a computed key is to the resource as a whole.
            let unkeyed = format!("{}{}{}", source.0, if source.0.is_empty() { "" } else { "." }, source.1);
            let paths = [&entry.address, &unkeyed].into_iter().filter_map(|address| used.get(&**address)).flatten();
            let unknowns = unknowns_in(entry, paths.copied().chain(whole));
            // A companion's unknowns, such as a launch template's next version, only identify it, as an id does.
            let unknowns =
                if types.is_companion(&entry.type_name) { unknowns.min(UnknownKind::Identifiers) } else { unknowns };
            if unknowns > UnknownKind::None {
                each.entry(source)
                    .and_modify(|known: &mut UnknownKind| *known = unknowns.max(*known))
                    .or_insert(unknowns);
            }
        }
        let mut below = HashMap::<_, Vec<_>>::new();
        for (source, unknowns) in &each {
            for module in calls(source.0).iter().map(|call| call.address).chain([""]) {
                below.entry(module).or_default().push((*unknowns, source.clone()));
            }
        }
        below.values_mut().for_each(|sources| sources.sort_by_key(|(unknowns, _)| Reverse(*unknowns)));
        Self { each, below }
    }
}

fn unknowns_in<'p>(entry: &ResourceChange, paths: impl Iterator<Item = &'p [Json]>) -> UnknownKind {
    #[derive(Deserialize)]
    struct Marks {
        #[serde(default)]
        after_unknown: Json,
    }
    let mut paths = paths.peekable();
    match paths.peek().map(|_| serde_json::from_str(entry.change.get())) {
        None => UnknownKind::None,
        Some(Ok(Marks { after_unknown })) => {
            paths.map(|path| UnknownKind::at(&after_unknown, path)).max().unwrap_or_default()
        }
        Some(Err(_)) => UnknownKind::Any,
    }
}

/// Cached answers, keyed by a module's depth and one of its variables, or `None` for the whole module.
#[derive(Default)]
pub(super) struct Memo<'a>(RefCell<HashMap<(usize, Option<&'a str>), UnknownKind>>);

impl<'a> Memo<'a> {
    fn get(&self, depth: usize, variable: Option<&'a str>, work_out: impl FnOnce() -> UnknownKind) -> UnknownKind {
        let known = self.0.borrow().get(&(depth, variable)).copied();
        let unknowns = known.unwrap_or_else(work_out);
        self.0.borrow_mut().insert((depth, variable), unknowns);
        unknowns
    }
}

impl<'a> Scope<'a> {
    /// Whether the argument `name` may have been set to an unknown. The plan lists no expression in a `dynamic` block.
    pub(crate) fn may_be_unknown(&self, name: &str, expression: Option<&'a Json>) -> bool {
        let Some(site) = self.own_site() else { return true };
        let Some(expression) = expression else {
            return self.unknowns_of_module(site.depth) >= UnknownKind::named(name);
        };
        // An unknown expression with no reference comes from a function such as `uuid()`.
        references(expression).next().is_none()
            || references(expression)
                .any(|reference| self.unknowns_of_source(site.depth, reference) > UnknownKind::None)
            || self.unknowns_at(expression, site) >= UnknownKind::named(name)
    }

    /// The unknowns that can reach the resource's `dynamic` blocks.
    pub(crate) fn unknowns(&self) -> UnknownKind {
        self.own_site().map_or(UnknownKind::Any, |site| self.unknowns_of_module(site.depth))
    }

    fn unknowns_at(&self, expression: &'a Json, site: Site<'a, '_>) -> UnknownKind {
        let each = references(expression).map(|reference| match (reference.split_once('.'), site.each) {
            (Some(("var", rest)), _) => self.unknowns_of_variable(site.depth, split_name(rest).0),
            (Some(("each", "key") | ("count" | "path" | "terraform", _)), _) => UnknownKind::None,
            (Some(("each", _)), Some((all, _))) => self.unknowns_at(all, Site { each: None, ..site }),
            (Some(("each" | "local" | "module", _)), _) => self.unknowns_of_module(site.depth),
            (Some(("ephemeral", _)), _) => UnknownKind::Any,
            _ => self.unknowns_of_source(site.depth, reference),
        });
        each.max().unwrap_or_default()
    }

    fn unknowns_of_source(&self, depth: usize, reference: &str) -> UnknownKind {
        let sources = &self.index.sources.each;
        sources.get(&(self.module_address(depth), reference.to_owned())).copied().unwrap_or_default()
    }

    fn unknowns_of_variable(&self, depth: usize, name: &'a str) -> UnknownKind {
        let Some((_, call)) = depth.checked_sub(1).and_then(|above| self.levels.get(above)) else {
            return if self.index.document.variables.json().get(name).is_some() {
                UnknownKind::None
            } else {
                UnknownKind::Any
            };
        };
        let site = Site { depth: depth - 1, each: Some((call.for_each_expression.json(), &Json::Null)) };
        self.memo.get(depth, Some(name), || {
            call.expressions.parse().map_or(UnknownKind::Any, |given| self.unknowns_at(&given[name], site))
        })
    }

    /// The unknowns in a module's variables, and in the resources in or below it that this resource can refer to.
    fn unknowns_of_module(&self, depth: usize) -> UnknownKind {
        self.memo.get(depth, None, || {
            let mut inside = self.index.sources.below.get(self.module_address(depth)).into_iter().flatten();
            let source = inside.find(|(_, source)| !self.would_be_a_cycle(source)).map(|(unknowns, _)| *unknowns);
            let call = depth.checked_sub(1).and_then(|above| self.levels.get(above));
            let given = call.and_then(|(_, call)| call.expressions.json().as_object()).into_iter().flatten();
            given.map(|(name, _)| self.unknowns_of_variable(depth, name)).chain(source).max().unwrap_or_default()
        })
    }

    fn module_address(&self, depth: usize) -> &'a str {
        depth.checked_sub(1).and_then(|above| self.levels.get(above)).map_or("", |(call, _)| call.address)
    }

    /// Whether a reference from this resource to another would be a cycle.
    fn would_be_a_cycle(&self, (module_address, address): &Source) -> bool {
        let follows = |other: &Declaration| refer_to(other.expressions.json(), &self.address);
        *module_address == self.entry.module_address
            && (*address == self.address
                || self.index.declaration(&calls(module_address), address).is_some_and(follows))
    }
}

/// Whether any of `expressions`, at any depth of blocks, refers to the resource at `address` in the same module.
fn refer_to(expressions: &Json, address: &str) -> bool {
    let in_argument = |argument: &Json| match argument {
        Json::Array(bodies) => bodies.iter().any(|body| refer_to(body, address)),
        _ => references(argument).any(|reference| reference == address),
    };
    expressions.as_object().is_some_and(|arguments| arguments.values().any(in_argument))
}

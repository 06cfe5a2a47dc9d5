//! Follows an expression's references through a plan's copy of the configuration.
//!
//! That copy has an expression's references but not its operators, and nothing of locals or `dynamic` blocks. So an
//! answer says what an expression is made from, and the caller holds it against the planned value.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use poolwright_model::Json;
use serde::Deserialize;

use super::input::{Declaration, Document, Module, ModuleCall, ResourceChange};

/// One call on the way to a module instance.
pub struct Call<'a> {
    pub name: &'a str,
    /// `["x"]`, `[0]` or nothing.
    key: &'a str,
    /// Of the instance that it makes.
    address: &'a str,
}

/// The calls in an address such as `module.a["x.y"].module.b[0]`.
pub fn calls(module_address: &str) -> Vec<Call<'_>> {
    let (mut calls, mut rest) = (Vec::new(), module_address);
    while let Some(named) = rest.trim_start_matches('.').strip_prefix("module.") {
        let (name, keyed) = split_name(named);
        let (key, after) = split_key(keyed);
        calls.push(Call { name, key, address: &module_address[..module_address.len() - after.len()] });
        rest = after;
    }
    calls
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

/// Splits off a leading key with its brackets, if there is one.
fn split_key(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends_key = |letter| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        letter == ']' && !is_quoted
    };
    text.split_at(if text.starts_with('[') { text.find(ends_key).map_or(text.len(), |end| end + 1) } else { 0 })
}

fn parse_key(key: &str) -> Option<Json> {
    serde_json::from_str(key.strip_prefix('[')?.strip_suffix(']')?).ok()
}

fn item<'a>(collection: &'a Json, key: &Json) -> Option<&'a Json> {
    match key {
        Json::String(name) => collection.get(name),
        _ => collection.get(usize::try_from(key.as_u64()?).ok()?),
    }
}

/// Follows steps such as `.pools["a"].size`.
fn traverse<'a>(mut value: &'a Json, mut steps: &str) -> Option<&'a Json> {
    while !steps.is_empty() {
        let (step, rest) = steps.strip_prefix('.').map_or_else(|| split_key(steps), split_name);
        value = if steps.starts_with('.') { value.get(step)? } else { item(value, &parse_key(step)?)? };
        steps = rest;
    }
    Some(value)
}

fn references(expression: &Json) -> impl Iterator<Item = &str> {
    expression["references"].as_array().into_iter().flatten().filter_map(Json::as_str)
}

/// The engines list a reference, then each shorter one that it passes through: `var.a.b`, `var.a`.
fn sole_reference(expression: &Json) -> Option<&str> {
    let all: Vec<_> = references(expression).collect();
    let is_step = |pair: &[&str]| pair[0].strip_prefix(pair[1]).is_some_and(|step| step.starts_with(['.', '[']));
    all.first().copied().filter(|_| all.windows(2).all(is_step))
}

/// Whether an expression in these, at any depth of blocks, refers to a resource of the same module.
fn refer_to(expressions: &Json, address: &str) -> bool {
    let in_argument = |argument: &Json| match argument {
        Json::Array(bodies) => bodies.iter().any(|body| refer_to(body, address)),
        _ => references(argument).any(|reference| reference == address),
    };
    expressions.as_object().is_some_and(|arguments| arguments.values().any(in_argument))
}

/// The changes to the instances of one resource or data source.
#[derive(Default)]
struct Instances<'a> {
    changes: Vec<&'a ResourceChange<'a>>,
    has_unknowns: OnceLock<bool>,
}

impl Instances<'_> {
    fn has_unknowns(&self) -> bool {
        #[derive(Deserialize)]
        struct Marks {
            #[serde(default)]
            after_unknown: Json,
        }
        fn has_mark(marks: &Json) -> bool {
            match marks {
                Json::Array(items) => items.iter().any(has_mark),
                Json::Object(entries) => entries.values().any(has_mark),
                _ => *marks == true,
            }
        }
        let has_unknowns = |entry: &&ResourceChange| {
            serde_json::from_str(entry.change.get()).map_or(true, |marks: Marks| has_mark(&marks.after_unknown))
        };
        *self.has_unknowns.get_or_init(|| self.changes.iter().any(has_unknowns))
    }
}

/// A plan's declarations and changes, by where they are.
pub struct Index<'a> {
    document: &'a Document<'a>,
    /// By the names of the calls that lead to their module, and their address in it.
    declarations: HashMap<(Vec<&'a str>, &'a str), &'a Declaration<'a>>,
    /// By their module instance, and their address in it.
    instances: BTreeMap<(&'a str, String), Instances<'a>>,
}

fn address_in_module(entry: &ResourceChange) -> String {
    format!("{}{}.{}", if entry.mode == "data" { "data." } else { "" }, entry.type_name, entry.name)
}

impl<'a> Index<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        let mut index = Self { document, declarations: HashMap::new(), instances: BTreeMap::new() };
        index.declare(&document.configuration.root_module, &[]);
        for entry in document.resource_changes.iter().flatten() {
            index.instances.entry((&entry.module_address, address_in_module(entry))).or_default().changes.push(entry);
        }
        index
    }

    fn declare(&mut self, module: &'a Module<'a>, names: &[&'a str]) {
        self.declarations.extend(module.resources.iter().map(|it| ((names.to_vec(), &*it.address), it)));
        module.module_calls.iter().for_each(|(name, call)| self.declare(&call.module, &[names, &[name]].concat()));
    }

    pub fn scope(&'a self, entry: &'a ResourceChange<'a>) -> Scope<'a> {
        let (calls, address) = (calls(&entry.module_address), address_in_module(entry));
        let declaration = self.declaration(&calls, &address);
        let mut module = &self.document.configuration.root_module;
        let levels = calls.into_iter().map_while(|call| {
            let declared = module.module_calls.get(call.name)?;
            module = &declared.module;
            Some((call, declared))
        });
        let levels: Vec<_> = levels.collect();
        let open_modules = vec![OnceCell::new(); levels.len() + 1];
        Scope { index: self, entry, address, declaration, levels, open_modules, open_variables: RefCell::default() }
    }

    fn declaration(&self, calls: &[Call], address: &str) -> Option<&'a Declaration<'a>> {
        self.declarations.get(&(calls.iter().map(|call| call.name).collect(), address)).copied()
    }
}

/// What one resource instance's expressions can refer to. *Open* means that it may be unknown until apply.
pub struct Scope<'a> {
    index: &'a Index<'a>,
    entry: &'a ResourceChange<'a>,
    address: String,
    pub declaration: Option<&'a Declaration<'a>>,
    /// The calls from the root down. The module at depth `n` is made by the call at `n - 1`.
    levels: Vec<(Call<'a>, &'a ModuleCall<'a>)>,
    open_modules: Vec<OnceCell<bool>>,
    open_variables: RefCell<HashMap<(usize, &'a str), bool>>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Site<'a, 'k> {
    depth: usize,
    /// The `for_each` expression around it, and the key of the instance.
    each: Option<(&'a Json, &'k Json)>,
}

impl<'a> Scope<'a> {
    /// The value of the one variable, or part of one, that an argument of the resource refers to.
    pub fn source_of(&self, expression: &'a Json) -> Option<&'a Json> {
        self.value(expression, self.own_site()?)
    }

    /// Whether anything unknown can reach an argument. Its expression is `None` if the plan does not list it.
    pub fn is_open(&self, expression: Option<&'a Json>) -> bool {
        self.own_site().is_none_or(|site| match expression {
            // With no reference, it was a function such as `uuid()` that made it unknown.
            Some(expression) => references(expression).next().is_none() || self.is_open_at(expression, site),
            None => self.is_open_module(site.depth),
        })
    }

    fn own_site(&self) -> Option<Site<'a, 'a>> {
        let each = (self.declaration?.for_each_expression.json(), &self.entry.index);
        Some(Site { depth: self.levels.len(), each: Some(each) })
    }

    fn value(&self, expression: &'a Json, site: Site<'a, '_>) -> Option<&'a Json> {
        if let Some(constant) = expression.get("constant_value") {
            return Some(constant);
        }
        let reference = sole_reference(expression)?;
        if let Some(steps) = reference.strip_prefix("each.value") {
            let (for_each, key) = site.each?;
            return traverse(item(self.value(for_each, Site { each: None, ..site })?, key)?, steps);
        }
        let (name, steps) = split_name(reference.strip_prefix("var.")?);
        let Some(depth) = site.depth.checked_sub(1) else {
            return traverse(self.index.document.variables.json()[name].get("value")?, steps);
        };
        let (call, declared) = self.levels.get(depth)?;
        let key = parse_key(call.key).unwrap_or_default();
        let value = match declared.expressions.json().get(name) {
            Some(given) => self.value(given, Site { depth, each: Some((declared.for_each_expression.json(), &key)) }),
            // Terraform leaves out a default that is null, and a variable with none would have been given.
            None => declared.module.variables.json().get(name).map(|variable| &variable["default"]),
        };
        traverse(value?, steps)
    }

    fn is_open_at(&self, expression: &'a Json, site: Site<'a, '_>) -> bool {
        references(expression).any(|reference| match reference.split_once('.') {
            Some(("var", rest)) => self.is_open_variable(site.depth, split_name(rest).0),
            Some(("each", "key") | ("count" | "path" | "terraform", _)) => false,
            Some(("each", _)) => site.each.is_none_or(|(all, _)| self.is_open_at(all, Site { each: None, ..site })),
            _ => self.is_open_module(site.depth),
        })
    }

    fn is_open_variable(&self, depth: usize, name: &'a str) -> bool {
        let Some((_, declared)) = depth.checked_sub(1).and_then(|above| self.levels.get(above)) else {
            return self.index.document.variables.json().get(name).is_none();
        };
        if let Some(is_open) = self.open_variables.borrow().get(&(depth, name)) {
            return *is_open;
        }
        let site = Site { depth: depth - 1, each: Some((declared.for_each_expression.json(), &Json::Null)) };
        let is_open = match declared.expressions.parse() {
            Ok(given) => self.is_open_at(&given[name], site),
            Err(_) => true,
        };
        self.open_variables.borrow_mut().insert((depth, name), is_open);
        is_open
    }

    /// Whether a module's variables, or the resources in and below it, hold an unknown that this resource can use.
    fn is_open_module(&self, depth: usize) -> bool {
        let is_open = || {
            let level = depth.checked_sub(1).and_then(|above| self.levels.get(above));
            let address = level.map_or("", |(call, _)| call.address);
            let after = self.index.instances.range((address, String::new())..);
            let mut inside =
                after.take_while(|((module, _), _)| module.starts_with(address)).filter(|((module, _), _)| {
                    address.is_empty() || module.len() == address.len() || module[address.len()..].starts_with('.')
                });
            let has_open_variable = |(_, declared): &(Call, &'a ModuleCall)| match declared.expressions.parse() {
                Ok(given) => {
                    given.as_object().into_iter().flatten().any(|(name, _)| self.is_open_variable(depth, name))
                }
                Err(_) => true,
            };
            inside.any(|((module, name), instances)| !self.comes_before(module, name) && instances.has_unknowns())
                || level.is_some_and(has_open_variable)
        };
        self.open_modules.get(depth).is_none_or(|known| *known.get_or_init(is_open))
    }

    /// Whether a reference from this resource to another would be a cycle.
    fn comes_before(&self, module_address: &str, address: &str) -> bool {
        let calls = calls(module_address);
        let follows = |other: &Declaration| refer_to(other.expressions.json(), &self.address);
        calls.iter().map(|call| call.name).eq(self.levels.iter().map(|(call, _)| call.name))
            && (address == self.address || self.index.declaration(&calls, address).is_some_and(follows))
    }
}

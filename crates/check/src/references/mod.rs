//! Follows an expression's references through a plan's copy of the configuration.
//!
//! That copy has an expression's references but not its operators, and nothing of locals or `dynamic` blocks. So an
//! answer only says what an expression is made from, and the caller compares that with the planned value.

mod address;
mod unknowns;

use std::collections::HashMap;

use poolwright_model::Json;

pub(crate) use self::address::calls;
use self::address::{Call, item, parse_key, split_name, traverse};
pub(crate) use self::unknowns::UnknownKind;
use self::unknowns::{Memo, Sources};
use super::input::{Declaration, Document, Module, ModuleCall, ResourceChange};
use super::resource_types::ResourceTypes;

pub(crate) fn references(expression: &Json) -> impl Iterator<Item = &str> {
    expression["references"].as_array().into_iter().flatten().filter_map(Json::as_str)
}

/// The engines list a reference, then each shorter one that it passes through: `var.a.b`, `var.a`.
fn sole_reference(expression: &Json) -> Option<&str> {
    let all: Vec<_> = references(expression).collect();
    let is_step = |pair: &[&str]| pair[0].strip_prefix(pair[1]).is_some_and(|step| step.starts_with(['.', '[']));
    all.first().copied().filter(|_| all.windows(2).all(is_step))
}

fn address_in_module(entry: &ResourceChange) -> String {
    format!("{}{}.{}", if entry.mode == "data" { "data." } else { "" }, entry.type_name, entry.name)
}

/// A plan's declarations and unknown values, by where they are.
pub(crate) struct Index<'a> {
    document: &'a Document<'a>,
    /// Keyed by the names of the calls that lead to the module, and the address within it.
    declarations: HashMap<(Vec<&'a str>, &'a str), &'a Declaration<'a>>,
    sources: Sources<'a>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(document: &'a Document<'a>, types: &ResourceTypes) -> Self {
        let mut index = Self { document, declarations: HashMap::new(), sources: Sources::new(document, types) };
        index.declare(&document.configuration.root_module, &[]);
        index
    }

    fn declare(&mut self, module: &'a Module<'a>, names: &[&'a str]) {
        self.declarations.extend(module.resources.iter().map(|it| ((names.to_vec(), &*it.address), it)));
        module.module_calls.iter().for_each(|(name, call)| self.declare(&call.module, &[names, &[name]].concat()));
    }

    pub(crate) fn scope(&'a self, entry: &'a ResourceChange<'a>) -> Scope<'a> {
        let (calls, address) = (calls(&entry.module_address), address_in_module(entry));
        let declaration = self.declaration(&calls, &address);
        let mut module = &self.document.configuration.root_module;
        let levels = calls.into_iter().map_while(|call| {
            let declared = module.module_calls.get(call.name)?;
            module = &declared.module;
            Some((call, declared))
        });
        let levels = levels.collect();
        Scope { index: self, entry, address, declaration, levels, memo: Memo::default() }
    }

    fn declaration(&self, calls: &[Call], address: &str) -> Option<&'a Declaration<'a>> {
        self.declarations.get(&(calls.iter().map(|call| call.name).collect(), address)).copied()
    }
}

/// What one resource instance's expressions can refer to.
pub(crate) struct Scope<'a> {
    index: &'a Index<'a>,
    entry: &'a ResourceChange<'a>,
    address: String,
    pub declaration: Option<&'a Declaration<'a>>,
    /// The calls from the root down. The module at depth `n` is made by the call at `n - 1`.
    levels: Vec<(Call<'a>, &'a ModuleCall<'a>)>,
    memo: Memo<'a>,
}

/// The module depth and the `for_each` under which an expression is evaluated.
#[derive(Clone, Copy)]
struct Site<'a, 'k> {
    depth: usize,
    /// The `for_each` expression around it, and the key of the instance.
    each: Option<(&'a Json, &'k Json)>,
}

impl<'a> Scope<'a> {
    /// The value of the one variable, or part of one, that an argument of the resource refers to.
    pub(crate) fn source_of(&self, expression: &'a Json) -> Option<&'a Json> {
        self.value(expression, self.own_site()?)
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
            // Terraform omits a null default from the plan. A variable with no default would have been given a value,
            // so a missing default means null.
            None => declared.module.variables.json().get(name).map(|variable| &variable["default"]),
        };
        traverse(value?, steps)
    }
}

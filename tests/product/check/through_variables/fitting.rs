//! Completes a rule's test case, which has only what the rule reads, with the other arguments that upstream requires.

use std::collections::BTreeMap;

use poolwright_model::{Json, Spec, Table};
use serde::Deserialize;
use serde_json::json;

use super::examples::{Instance, valid, without_outputs};
use super::listed::Listed;

/// Upstream's schema of a resource, or of a block in one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Schema {
    min_items: usize,
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    attributes: BTreeMap<String, Attribute>,
    block_types: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    required: bool,
    optional: bool,
}

impl Schema {
    fn has(&self, body: &Json) -> bool {
        body.as_object().into_iter().flatten().all(|(name, value)| match self.block.block_types.get(name) {
            Some(inner) => {
                value.as_array().is_none_or(|all| all.len() >= inner.min_items && all.iter().all(|it| inner.has(it)))
            }
            None => self.block.attributes.get(name).is_some_and(|it| it.required || it.optional),
        })
    }
}

pub(super) struct Fitting<'a> {
    /// By type.
    schemas: BTreeMap<String, Schema>,
    listed: &'a Listed,
}

impl<'a> Fitting<'a> {
    pub(super) fn new(schemas: BTreeMap<String, Schema>, listed: &'a Listed) -> Self {
        Self { schemas, listed }
    }

    /// Whether upstream's schema can hold the instance. Some arguments are only ours or an older upstream's, and
    /// upstream requires some blocks that we do not.
    pub(super) fn is_writable(&self, instance: &Instance) -> bool {
        let schema = &self.schemas[instance.spec.type_name];
        schema.has(&instance.config)
            && instance.prior.iter().all(|prior| schema.has(&without_outputs(instance.spec, prior)))
    }

    pub(super) fn beside(&self, spec: &Spec, code: &str) -> Json {
        let paths = self.listed.beside.get(code).and_then(Json::as_object).into_iter().flatten();
        layer(spec, paths)
    }

    pub(super) fn mend(&self, spec: &Spec, code: &str) -> Json {
        layer(spec, self.listed.without.get(code).into_iter().flatten().map(|path| (path, &Json::Null)))
    }

    pub(super) fn complete(&self, spec: &Spec, config: &mut Json) {
        self.complete_body(spec.type_name, spec.args, &self.schemas[spec.type_name], config);
    }

    fn complete_body(&self, block: &str, table: Table, schema: &Schema, body: &mut Json) {
        let Some(body) = body.as_object_mut() else { return };
        for arg in table {
            if let Some(value) = self.listed.inside.get(block).and_then(|values| values.get(arg.name)) {
                body.entry(arg.name).or_insert_with(|| value.clone());
            }
            let inner = schema.block.block_types.get(arg.name);
            if inner.is_some_and(|inner| inner.min_items > 0) {
                body.entry(arg.name).or_insert_with(|| json!([{}]));
            } else if schema.block.attributes.get(arg.name).is_some_and(|attribute| attribute.required) {
                body.entry(arg.name).or_insert_with(|| valid(arg, 0));
            }
            let Some(value) = body.get_mut(arg.name) else { continue };
            if let (Some(table), Some(inner), Some(bodies)) = (arg.ty.table(), inner, value.as_array_mut()) {
                bodies.iter_mut().for_each(|body| self.complete_body(arg.name, table, inner, body));
            } else if let Some(template) = self.listed.ids.get(arg.name) {
                lengthen(value, template);
            }
        }
    }
}

/// A rule may serve two types, so this takes only the paths that are in this one.
fn layer<'a>(spec: &Spec, paths: impl Iterator<Item = (&'a String, &'a Json)>) -> Json {
    let own = paths.filter(|(path, _)| spec.args.iter().any(|arg| path.split('.').next() == Some(arg.name)));
    own.map(|(path, value)| (path.clone(), value.clone())).collect()
}

fn lengthen(value: &mut Json, template: &str) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(|item| lengthen(item, template)),
        Json::String(text) if !text.starts_with("/subscriptions/") => {
            let name = text.strip_prefix('/').and_then(|steps| steps.split('/').next());
            *text = name.map_or_else(|| text.clone(), |name| template.replace("{}", name));
        }
        _ => {}
    }
}

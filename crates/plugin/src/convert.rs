//! Schemas, paths and diagnostics as protocol messages.

use poolwright_model::schema::{Attribute, Block, NestedBlock, Nesting, Presence, Schema, Type};
use poolwright_model::{Diagnostic, Identity, Json, Path, PathStep, Severity};
use serde_json::json;

use crate::proto;

impl From<&Schema> for proto::Schema {
    fn from(schema: &Schema) -> Self {
        Self { version: schema.version, block: Some((&schema.block).into()) }
    }
}

impl From<&Block> for proto::Block {
    fn from(block: &Block) -> Self {
        Self {
            attributes: block.attributes.iter().map(Into::into).collect(),
            block_types: block.blocks.iter().map(Into::into).collect(),
            description: block.description.to_owned(),
        }
    }
}

impl From<&Attribute> for proto::Attribute {
    fn from(attribute: &Attribute) -> Self {
        Self {
            name: attribute.name.to_owned(),
            r#type: type_json(&attribute.ty).to_string().into_bytes(),
            description: attribute.description.to_owned(),
            required: attribute.presence == Presence::Required,
            optional: matches!(attribute.presence, Presence::Optional | Presence::OptionalComputed),
            computed: matches!(attribute.presence, Presence::Computed | Presence::OptionalComputed),
            sensitive: attribute.sensitive,
        }
    }
}

impl From<&NestedBlock> for proto::NestedBlock {
    fn from(nested: &NestedBlock) -> Self {
        let nesting = match nested.nesting {
            Nesting::Single => proto::Nesting::Single,
            Nesting::List => proto::Nesting::List,
            Nesting::Set => proto::Nesting::Set,
        };
        Self {
            type_name: nested.name.to_owned(),
            block: Some((&nested.block).into()),
            nesting: nesting.into(),
            min_items: nested.min_items,
            max_items: nested.max_items,
        }
    }
}

fn type_json(ty: &Type) -> Json {
    match ty {
        Type::Bool => json!("bool"),
        Type::Number => json!("number"),
        Type::String => json!("string"),
        Type::List(item) => json!(["list", type_json(item)]),
        Type::Set(item) => json!(["set", type_json(item)]),
        Type::Map(item) => json!(["map", type_json(item)]),
        Type::Object { attributes, optional } => {
            let attributes: Json = attributes.iter().map(|(name, ty)| (*name, type_json(ty))).collect();
            if optional.is_empty() { json!(["object", attributes]) } else { json!(["object", attributes, optional]) }
        }
    }
}

/// A resource identity as a block, so that it is encoded and decoded like any other value.
pub(crate) fn identity_block(identity: Identity) -> Block {
    let attributes =
        |names: &'static [&'static str], presence| names.iter().map(move |name| string_attribute(name, "", presence));
    let attributes =
        attributes(identity.required, Presence::Required).chain(attributes(identity.optional, Presence::Optional));
    Block { attributes: attributes.collect(), ..Block::default() }
}

pub(crate) fn string_attribute(name: &'static str, description: &'static str, presence: Presence) -> Attribute {
    Attribute { name, ty: Type::String, description, presence, sensitive: false }
}

impl From<Identity> for proto::IdentitySchema {
    fn from(identity: Identity) -> Self {
        let attributes = proto::Block::from(&identity_block(identity)).attributes.into_iter().map(|attribute| {
            proto::IdentityAttribute {
                name: attribute.name,
                r#type: attribute.r#type,
                required_for_import: attribute.required,
                optional_for_import: attribute.optional,
            }
        });
        Self { version: identity.version, identity_attributes: attributes.collect() }
    }
}

impl From<&[PathStep]> for proto::AttributePath {
    fn from(steps: &[PathStep]) -> Self {
        let selectors = steps.iter().map(|step| match step {
            PathStep::Attribute(name) => proto::Selector::Attribute(name.to_string()),
            PathStep::Key(key) => proto::Selector::Key(key.clone()),
            PathStep::Index(index) => proto::Selector::Index(*index as i64),
        });
        Self { steps: selectors.map(|selector| proto::Step { selector: Some(selector) }).collect() }
    }
}

/// Cuts a path off at its first set. A set's items have no positions, and the engine fails a plan that names one.
pub(crate) fn truncate_at_set<'a>(path: &'a Path, mut ty: &Type) -> &'a [PathStep] {
    for (position, step) in path.0.iter().enumerate() {
        let inner = match (ty, step) {
            (Type::Object { attributes, .. }, PathStep::Attribute(name)) => attributes.get(&**name),
            (Type::List(item), PathStep::Index(_)) | (Type::Map(item), PathStep::Key(_)) => Some(&**item),
            _ => None,
        };
        match inner {
            Some(inner) => ty = inner,
            None => return &path.0[..position],
        }
    }
    &path.0
}

impl From<Diagnostic> for proto::Diagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            Severity::Error => proto::Severity::Error,
            Severity::Warning | Severity::Note => proto::Severity::Warning,
        };
        let steps = diagnostic.path.0.as_slice();
        Self {
            severity: severity.into(),
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            attribute: (!steps.is_empty()).then(|| steps.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(name: &'static str, ty: Type, optional: &[&'static str]) -> Type {
        Type::Object { attributes: [(name, ty)].into(), optional: optional.iter().copied().collect() }
    }

    #[test]
    fn an_object_type_lists_its_optional_keys() {
        let ty = Type::List(Box::new(object("count", Type::Number, &["count"])));
        assert_eq!(type_json(&ty), json!(["list", ["object", {"count": "number"}, ["count"]]]));
        assert_eq!(type_json(&object("on", Type::Bool, &[])), json!(["object", {"on": "bool"}]));
    }

    #[test]
    fn a_path_stops_at_a_set_and_goes_through_a_list() {
        let path = Path::root("taint").index(1).attribute("key");
        let item = || Box::new(object("key", Type::String, &[]));
        assert_eq!(truncate_at_set(&path, &object("taint", Type::Set(item()), &[])), Path::root("taint").0);
        assert_eq!(truncate_at_set(&path, &object("taint", Type::List(item()), &[])), path.0);
    }
}

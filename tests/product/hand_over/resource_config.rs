//! The parity configurations as values that can be edited, and as HCL again.

use std::fs;
use std::path::Path;

use hcl_edit::expr::{Expression, UnaryOperator};
use hcl_edit::structure::{Body, Structure};
use poolwright_model::{Json, Spec, Table};
use poolwright_testkit::{Context, Result};
use serde_json::json;

/// One resource. An expression that is not a literal is held as the template `${expression}`.
#[derive(Clone)]
pub(crate) struct ResourceConfig {
    pub spec: &'static Spec,
    pub label: String,
    pub config: Json,
}

/// The resources of a parity case, with `var.updated` decided.
pub(crate) fn read(folder: &Path, specs: &[&'static Spec], updated: bool) -> Result<Vec<ResourceConfig>> {
    let text = fs::read_to_string(folder.join("main.tf"))?;
    let mut text = text.replace("${var.updated ?", &format!("${{{updated} ?"));
    for local in hcl_edit::parser::parse_body(&text)?.get_blocks("locals").flat_map(|it| it.body.attributes()) {
        let value = local.value.as_str().context("a local must be a string")?;
        text = text.replace(&format!("${{local.{}}}", local.key.as_str()), value);
    }
    let body = hcl_edit::parser::parse_body(&text)?;
    let resources = body.get_blocks("resource").map(|block| {
        let spec = specs.iter().find(|spec| spec.type_name == block.labels[0].as_str()).context("not our type")?;
        Ok(ResourceConfig { spec, label: block.labels[1].to_string(), config: evaluate_body(&block.body, updated) })
    });
    resources.collect()
}

fn evaluate_body(body: &Body, updated: bool) -> Json {
    let mut values = json!({});
    for structure in body {
        let (name, body) = match structure {
            Structure::Attribute(attribute) => {
                values[attribute.key.as_str()] = evaluate(&attribute.value, updated);
                continue;
            }
            Structure::Block(block) if block.ident.as_str() == "dynamic" => {
                let is_there = evaluate_body(&block.body, updated)["for_each"] != json!([]);
                let Some(content) = block.body.get_blocks("content").find(|_| is_there) else { continue };
                (block.labels[0].as_str(), &content.body)
            }
            Structure::Block(block) => (block.ident.as_str(), &block.body),
        };
        let earlier = values[name].as_array().cloned().unwrap_or_default();
        values[name] = earlier.into_iter().chain([evaluate_body(body, updated)]).collect();
    }
    values
}

fn evaluate(expression: &Expression, updated: bool) -> Json {
    let text = expression.to_string();
    match expression {
        Expression::Conditional(choice) if evaluate(&choice.cond_expr, updated) == true => {
            evaluate(&choice.true_expr, updated)
        }
        Expression::Conditional(choice) => evaluate(&choice.false_expr, updated),
        Expression::UnaryOp(not) if *not.operator == UnaryOperator::Not => json!(evaluate(&not.expr, updated) != true),
        Expression::String(text) => json!(text.as_str()),
        Expression::Array(items) => items.iter().map(|item| evaluate(item, updated)).collect(),
        Expression::Object(entries) => {
            let name = |key: &hcl_edit::expr::ObjectKey| match key.as_expr() {
                Some(quoted) => quoted.as_str().unwrap_or_default().to_owned(),
                None => key.as_ident().map(|name| name.as_str().to_owned()).unwrap_or_default(),
            };
            entries.iter().map(|(key, item)| (name(key), evaluate(item.expr(), updated))).collect()
        }
        Expression::FuncCall(call) => {
            let arguments = Vec::from_iter(call.args.iter().map(|argument| hcl(&evaluate(argument, updated))));
            json!(format!("${{{}({})}}", call.name.name.as_str(), arguments.join(", ")))
        }
        _ if text.trim() == "var.updated" => json!(updated),
        _ => serde_json::from_str(&text).unwrap_or_else(|_| json!(format!("${{{}}}", text.trim()))),
    }
}

fn hcl(value: &Json) -> String {
    match (value, value.as_str().and_then(|text| text.strip_prefix("${")?.strip_suffix('}'))) {
        (_, Some(expression)) => expression.to_owned(),
        (Json::Array(items), _) => format!("[{}]", Vec::from_iter(items.iter().map(hcl)).join(", ")),
        _ => value.to_string(),
    }
}

impl ResourceConfig {
    pub(crate) fn address(&self) -> String {
        format!("{}.{}", self.spec.type_name, self.label)
    }

    /// The resource, and an output of all of it.
    pub(crate) fn hcl(&self) -> String {
        let (kind, label) = (self.spec.type_name, &self.label);
        format!("{}output \"{kind}_{label}\" {{\nsensitive = true\nvalue = {kind}.{label}\n}}\n", self.resource())
    }

    /// Each line ends in a comment with the address and JSON pointer, so that an error's snippet names its argument.
    pub(crate) fn resource(&self) -> String {
        let (kind, label) = (self.spec.type_name, &self.label);
        let body = self.body(self.spec.args, &self.config, "");
        format!("resource \"{kind}\" \"{label}\" {{ # {kind}.{label} \n{body}}}\n")
    }

    fn body(&self, table: Table, values: &Json, pointer: &str) -> String {
        let mut text = String::new();
        for (name, value) in values.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let slot = format!("{pointer}/{name}");
            let comment = format!("# {} {slot}\n", self.address());
            let inner = table.iter().find(|arg| arg.names().any(|own| own == name)).and_then(|arg| arg.ty.table());
            match (inner, value.as_array()) {
                (Some(inner), Some(bodies)) => bodies.iter().enumerate().for_each(|(position, body)| {
                    text +=
                        &format!("{name} {{ {comment}{}}}\n", self.body(inner, body, &format!("{slot}/{position}")));
                }),
                _ => text += &format!("{name} = {} {comment}", hcl(value)),
            }
        }
        text
    }
}

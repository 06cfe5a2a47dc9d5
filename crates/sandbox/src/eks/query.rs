//! The protocol of EC2, IAM and STS: a flat form in, XML out.

use serde_json::{Map, Value, json};

use super::kind::Api;
use crate::fields::Fields;
use crate::message::{Call, Reply};
use crate::uuids;

/// Deeper than any of AWS's parameters, and shallow enough to recurse over.
const MAX_DEPTH: usize = 16;

/// Turns `A.1.B=x` and `A.member.1.B=x` into `{"A": [{"B": "x"}]}`.
pub(super) fn nest(parameters: &Value) -> Value {
    let mut nested = json!({});
    for (name, value) in parameters.as_object().into_iter().flatten() {
        let steps: Vec<_> = name.split('.').filter(|step| *step != "member").take(MAX_DEPTH).collect();
        nested.put(&steps.join("."), value.clone());
    }
    with_lists(nested)
}

fn with_lists(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let mut fields: Vec<_> = fields.into_iter().map(|(name, value)| (name, with_lists(value))).collect();
    if fields.is_empty() || fields.iter().any(|(name, _)| name.parse::<u32>().is_err()) {
        return Value::Object(Map::from_iter(fields));
    }
    fields.sort_by_key(|(name, _)| name.parse::<u32>().ok());
    fields.into_iter().map(|(_, value)| value).collect()
}

/// Every value of a parameter in the URL.
pub(super) fn repeated(call: &Call, name: &str) -> Vec<String> {
    let pairs = url::form_urlencoded::parse(call.raw_query().as_bytes());
    pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
}

/// A parameter that a form gives as text, and a test may give as a number.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn reply(api: Api, call: &Call, result: &Value) -> Reply {
    let action = call.body.text("Action");
    let mut body = match api {
        Api::Ec2 => json!({"requestId": uuids::random()}),
        _ => json!({format!("{action}Result"): result, "ResponseMetadata": {"RequestId": uuids::random()}}),
    };
    if api == Api::Ec2 {
        body.fill(result.clone());
    }
    document(200, api, &format!("{action}Response"), &body)
}

pub(super) fn document(status: u16, api: Api, root: &str, body: &Value) -> Reply {
    let item = if api == Api::Ec2 { "item" } else { "member" };
    let namespace = format!("https://{}.amazonaws.com/doc/{}/", api.name(), api.version());
    let content = content(body, item);
    let text = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{root} xmlns=\"{namespace}\">{content}</{root}>");
    Reply::new(status, text.into()).with_header("content-type", "text/xml")
}

fn content(value: &Value, item: &str) -> String {
    let element = |name: &str, value: &Value| format!("<{name}>{}</{name}>", content(value, item));
    // A launch template's data is stored under whatever names it was sent with.
    let is_name = |name: &str| name.starts_with(char::is_alphabetic) && name.chars().all(char::is_alphanumeric);
    match value {
        Value::Object(fields) => {
            let shown = fields.iter().filter(|(name, value)| is_name(name) && !value.is_null());
            shown.map(|(name, value)| element(name, value)).collect()
        }
        Value::Array(items) => items.iter().map(|value| element(item, value)).collect(),
        _ => scalar(value).unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    }
}

//! Every argument of every resource, declared once.

pub(crate) mod addons;
pub(crate) mod cluster;
mod entra;
mod former;
pub(crate) mod group;
pub(crate) mod maintenance;
mod network;
mod node;
pub(crate) mod pool;

use poolwright_model::table::RowContext;
use poolwright_model::{Arg, Codec, Form, Json, Limit, Requirement, Type, Update, document};

const CASELESS: Type = Type::Form(&Form::CASELESS);
const CIDR: Type = Type::Form(&Form::CIDR);
const DURATION: Type = Type::Form(&Form::GO_DURATION);
const LOCATION: Type = Type::Form(&Form::LOCATION);
const VERSION: Type = Type::Form(&Form::VERSION);

const RANGE_OR_ADDRESS: Type = Type::Form(&Form {
    check: |text| (Form::IP_ADDRESS.check)(text).or_else(|_| (Form::CIDR.check)(text)),
    same: |wanted, held| wanted.trim_end_matches("/32") == held.trim_end_matches("/32"),
    ..Form::any("a CIDR range or one address", &["203.0.113.0/24", "198.51.100.7"])
});

const RESOURCE_ID: Type = Type::Form(&Form {
    is_id: true,
    check: |text| match text.to_ascii_lowercase().starts_with("/subscriptions/") || text.is_empty() {
        true => Ok(()),
        false => Err("give the whole resource id, which starts with /subscriptions/".into()),
    },
    same: str::eq_ignore_ascii_case,
    ..Form::any("an Azure resource id", &["/subscriptions/s/resourceGroups/a", "/subscriptions/s/resourceGroups/b"])
});

const TIMESTAMP: Form = Form {
    check: |text| instant(text).map(drop).ok_or_else(|| "write a time such as 2030-01-31T00:00:00Z".into()),
    same: |wanted, held| wanted == held || instant(wanted).is_some_and(|wanted| instant(held) == Some(wanted)),
    ..Form::any("an RFC 3339 time", &["2030-01-31T00:00:00Z", "2030-06-01T00:00:00Z"])
};

fn instant(text: &str) -> Option<jiff::Timestamp> {
    text.parse().ok()
}

const fn range(least: i64, most: i64, code: &'static str) -> Requirement {
    Requirement::new(Limit::Range(least, most)).code(code)
}

/// A range that comes from Microsoft's documentation and not from the API's specification.
const fn documented(least: i64, most: i64) -> Requirement {
    Requirement::new(Limit::Range(least, most)).advisory()
}

const fn pattern(pattern: &'static str, words: &'static str, code: &'static str) -> Requirement {
    Requirement::new(Limit::Pattern(pattern, words)).code(code)
}

/// A block that is one whole object in the API: deleting the block removes the object.
const WHOLE: Codec = Codec::Custom { read: Json::clone, write: |block, held| *held = block };

/// Sets a field that AKS or azurerm expects, if the block exists and lacks it.
pub(crate) fn set_if_absent(block: &mut Json, path: &str, value: impl Into<Json>) {
    if block.is_object() && document::get(block, path).is_null() {
        document::set(block, path, value);
    }
}

/// For two arguments that share an API field: whether `argument` is omitted and `twin` is set, so that `twin` decides.
fn is_overridden_by(context: &RowContext<'_>, argument: &str, twin: &str) -> bool {
    context.cluster(argument).is_empty() && !context.cluster(twin).is_empty()
}

const ID: Arg = Arg::output("id", Type::Text, "@id", "The resource id.");

#[rustfmt::skip]
const UNFINISHED: Arg = Arg::output(crate::retry::UNFINISHED_STEP, Type::Text, crate::retry::UNFINISHED_FIELD,
    "`update` while an update that failed is still to be tried again, and otherwise empty.");

#[rustfmt::skip]
const fn tags(doc: &'static str) -> Arg {
    Arg::new("tags", Type::TEXT_MAP, "tags", Update::InPlace, doc)
}

//! Routes requests to AWS, and gives the variables that point clients at it.

use std::net::SocketAddr;
use std::path::Path;

use super::{AWS_ACCESS_KEY_ID, AWS_REGION, AWS_SECRET_ACCESS_KEY, Aws, ids, query};
use crate::cloud::{CloudKind, Variables, load};
use crate::fields::Fields;
use crate::message::{Call, Purpose};

pub(crate) const KIND: CloudKind = CloudKind {
    name: "aws",
    load: load::<Aws>,
    claim,
    owns: |id| id.starts_with("arn:") || ids::Target::parse(id).is_some(),
    hidden_prefixes: &["AWS_", "TF_AWS_"],
    variables,
    metadata_variables,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Api {
    Eks,
    Ec2,
    Iam,
    Sts,
}

impl Api {
    const QUERY_APIS: [Self; 3] = [Self::Ec2, Self::Iam, Self::Sts];

    /// The API of a call that has been claimed.
    pub(super) fn of(call: &Call) -> Self {
        let first = call.first_segment();
        Self::QUERY_APIS.into_iter().find(|api| api.name() == first).unwrap_or(Self::Eks)
    }

    /// As a signature names it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Eks => "eks",
            Self::Ec2 => "ec2",
            Self::Iam => "iam",
            Self::Sts => "sts",
        }
    }

    pub(super) fn version(self) -> &'static str {
        match self {
            Self::Eks => "2017-11-01",
            Self::Ec2 => "2016-11-15",
            Self::Iam => "2010-05-08",
            Self::Sts => "2011-06-15",
        }
    }
}

/// EC2, IAM and STS take every request at `/`. Such a call gets the path `/SERVICE/ACTION` and a nested body, so that
/// faults and the log can tell one from another. A test's own calls come in that form.
fn claim(call: &mut Call) -> Option<Purpose> {
    if call.segments().is_empty() {
        let mut parameters: serde_json::Value = call.query.clone().into_iter().collect();
        parameters.fill(call.body.clone());
        if let Some(api) = Api::QUERY_APIS.into_iter().find(|api| api.version() == parameters.text("Version")) {
            call.path = format!("/{}/{}", api.name(), parameters.text("Action"));
            call.body = query::nest(&parameters);
        }
    }
    // Google's IAM is under `/iam/v1`.
    let is_action = |action: &str| action.starts_with(|first: char| first.is_ascii_uppercase());
    let only_reads = |action: &str| ["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb));
    let purpose = match call.segments()[..] {
        ["sts", action] if is_action(action) => Purpose::SignIn,
        ["ec2" | "iam", action] if only_reads(action) => Purpose::Read,
        ["ec2" | "iam", action] if is_action(action) => Purpose::Write,
        ["clusters" | "tags", ..] => Purpose::of(&call.method),
        _ if call.header("authorization")?.starts_with("AWS4-") => Purpose::of(&call.method),
        _ => return None,
    };
    if call.query.contains_key("tagKeys") {
        call.query.insert("tagKeys".to_owned(), query::repeated(call, "tagKeys").join(","));
    }
    Some(purpose)
}

fn variables(url: &str, ca_file: &Path) -> Variables {
    let nothing = |name| ca_file.with_file_name(name).display().to_string();
    vec![
        ("AWS_ENDPOINT_URL", url.to_owned()),
        ("AWS_CA_BUNDLE", ca_file.display().to_string()),
        ("AWS_REGION", AWS_REGION.to_owned()),
        ("AWS_DEFAULT_REGION", AWS_REGION.to_owned()),
        ("AWS_ACCESS_KEY_ID", AWS_ACCESS_KEY_ID.to_owned()),
        ("AWS_SECRET_ACCESS_KEY", AWS_SECRET_ACCESS_KEY.to_owned()),
        ("AWS_SHARED_CREDENTIALS_FILE", nothing("no-aws-credentials")),
        ("AWS_CONFIG_FILE", nothing("no-aws-config")),
    ]
}

/// Container credentials need no entry: clients use them only if an `AWS_` variable says so, and those are hidden.
fn metadata_variables(fence: SocketAddr) -> Variables {
    vec![
        ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", format!("http://{fence}")),
    ]
}

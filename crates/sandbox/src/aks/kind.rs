//! Routes requests to Azure, and gives the variables that point clients at it.

use std::net::SocketAddr;
use std::path::Path;

use http::Method;

use super::{Azure, CLIENT_ID, CLIENT_SECRET, SUBSCRIPTION, TENANT};
use crate::cloud::{CloudKind, Variables, load};
use crate::message::{Call, Purpose};

pub(crate) const KIND: CloudKind = CloudKind {
    name: "azure",
    load: load::<Azure>,
    claim,
    owns: |id| id.starts_with("/subscriptions/"),
    hidden_prefixes: &["ARM_", "AZURE_"],
    variables,
    metadata_variables,
};

/// A token endpoint's path starts with any tenant name, so every path outside `/subscriptions` counts as a sign-in.
fn claim(call: &mut Call) -> Option<Purpose> {
    if call.first_segment() != "subscriptions" {
        return Some(Purpose::SignIn);
    }
    let lists_credentials = call.method == Method::POST
        && call.segments().last().is_some_and(|action| action.starts_with("list") || *action == "sharedKeys");
    Some(if lists_credentials { Purpose::Read } else { Purpose::of(&call.method) })
}

fn variables(url: &str, _: &Path) -> Variables {
    vec![
        ("ARM_METADATA_HOSTNAME", url.trim_start_matches("https://").to_owned()),
        ("ARM_TENANT_ID", TENANT.to_owned()),
        ("ARM_SUBSCRIPTION_ID", SUBSCRIPTION.to_owned()),
        ("ARM_CLIENT_ID", CLIENT_ID.to_owned()),
        ("ARM_CLIENT_SECRET", CLIENT_SECRET.to_owned()),
        ("ARM_USE_CLI", "false".to_owned()),
    ]
}

fn metadata_variables(fence: SocketAddr) -> Variables {
    vec![("ARM_MSI_ENDPOINT", format!("http://{fence}/metadata/identity/oauth2/token"))]
}

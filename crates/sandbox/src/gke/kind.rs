//! Routes requests to Google Cloud, and gives the variables that point clients at it.

use std::net::SocketAddr;
use std::path::Path;

use super::{ACCESS_TOKEN, Google, PROJECT};
use crate::cloud::{CloudKind, Variables, load};
use crate::message::{Call, Purpose};

pub(crate) const KIND: CloudKind = CloudKind {
    name: "google",
    load: load::<Google>,
    claim,
    owns: |id| id.starts_with("projects/"),
    hidden_prefixes: &["GOOGLE_", "GCLOUD_", "CLOUDSDK_"],
    variables,
    metadata_variables,
};

fn claim(call: &mut Call) -> Option<Purpose> {
    match call.first_segment().as_str() {
        "google" => Some(Purpose::SignIn),
        "container" | "compute" | "iam" | "crm" | "billing" | "serviceusage" => {
            Some(if call.path.ends_with(":getIamPolicy") { Purpose::Read } else { Purpose::of(&call.method) })
        }
        _ => None,
    }
}

fn variables(url: &str, _: &Path) -> Variables {
    vec![
        ("GOOGLE_PROJECT", PROJECT.to_owned()),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", ACCESS_TOKEN.to_owned()),
        ("GOOGLE_CONTAINER_CUSTOM_ENDPOINT", format!("{url}/container/v1/")),
        ("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", format!("{url}/compute/v1/")),
        ("GOOGLE_IAM_CUSTOM_ENDPOINT", format!("{url}/iam/v1/")),
        ("GOOGLE_IAM_BETA_CUSTOM_ENDPOINT", format!("{url}/iam/v1/")),
        ("GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", format!("{url}/crm/v1/")),
        ("GOOGLE_CLOUD_BILLING_CUSTOM_ENDPOINT", format!("{url}/billing/v1/")),
        ("GOOGLE_SERVICE_USAGE_CUSTOM_ENDPOINT", format!("{url}/serviceusage/v1/")),
    ]
}

fn metadata_variables(fence: SocketAddr) -> Variables {
    vec![("GCE_METADATA_HOST", fence.to_string()), ("GCE_METADATA_IP", fence.to_string())]
}

//! The provider block and its environment variables, read into one value.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_model::{Diagnostic, Value, parse_go_bool};
use url::Url;

use crate::provider_block::{Environment, ProviderBlock, invalid};
use crate::sign_in::SignIn;

pub(crate) struct Settings {
    pub project: Option<String>,
    /// The provider's region, or else its zone.
    pub location: Option<String>,
    pub default_labels: BTreeMap<String, String>,
    pub attribution: Attribution,
    pub deletion_policy: String,
    pub billing: Billing,
    pub request_reason: Option<String>,
    pub request_timeout: Option<Duration>,
    pub poll_interval: Option<Duration>,
    pub endpoints: Endpoints,
    pub sign_in: SignIn,
}

/// When a cluster gets the label `goog-terraform-provisioned`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribution {
    Never,
    AtCreation,
    Always,
}

/// Which project's quota a request counts against.
pub(crate) enum Billing {
    /// No project is named, so Google decides. Like upstream, we do not send the `quota_project_id` of a credentials
    /// file.
    Unnamed,
    OfResource,
    Project(String),
}

pub(crate) struct Endpoints {
    pub container: Url,
    pub compute: Url,
    pub iam: Url,
    pub resource_manager: Url,
    pub cloud_billing: Url,
    pub service_usage: Url,
}

fn billing(provider: ProviderBlock<'_>) -> Result<Billing, Diagnostic> {
    let overridden =
        match (provider.config.get("user_project_override").as_bool(), provider.variable(&["USER_PROJECT_OVERRIDE"])) {
            (None, Some(text)) => parse_go_bool(&text).ok_or_else(|| {
                invalid("user_project_override", format!("USER_PROJECT_OVERRIDE is {text:?}. Set it to true or false."))
            })?,
            (flag, _) => flag.unwrap_or(false),
        };
    let named = provider.text("billing_project", &["GOOGLE_BILLING_PROJECT"]).filter(|_| overridden);
    Ok(match named.or_else(|| provider.variable(&["GOOGLE_CLOUD_QUOTA_PROJECT"])) {
        Some(project) => Billing::Project(project),
        None if overridden => Billing::OfResource,
        None => Billing::Unnamed,
    })
}

/// A custom endpoint names Service Usage's v1, and only v1beta1 has quotas.
fn beta(mut endpoint: Url) -> Url {
    if let Some(path) = endpoint.path().trim_end_matches('/').strip_suffix("/v1").map(str::to_owned) {
        endpoint.set_path(&format!("{path}/v1beta1/"));
    }
    endpoint
}

impl Settings {
    pub(crate) fn read(block: &Value, environment: Environment<'_>) -> Result<Self, Diagnostic> {
        let provider = ProviderBlock { config: block, environment };
        let labels = block.get("default_labels").entries();
        let strategy = block.get("terraform_attribution_label_addition_strategy").as_str();
        let project = ["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"];
        let region = provider.text("region", &["GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"]);
        let zone = provider.text("zone", &["GOOGLE_ZONE", "GCLOUD_ZONE", "CLOUDSDK_COMPUTE_ZONE"]);
        Ok(Self {
            project: provider.text("project", &project),
            location: region.or(zone).and_then(|link| link.rsplit('/').next().map(str::to_owned)),
            default_labels: labels.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into()))).collect(),
            attribution: match (block.get("add_terraform_attribution_label").as_bool(), strategy) {
                (Some(false), _) => Attribution::Never,
                (_, Some("PROACTIVE")) => Attribution::Always,
                _ => Attribution::AtCreation,
            },
            deletion_policy: provider.text("deletion_policy", &[]).unwrap_or_else(|| "DELETE".into()),
            billing: billing(provider)?,
            request_reason: provider.text("request_reason", &["CLOUDSDK_CORE_REQUEST_REASON"]),
            request_timeout: provider.duration("request_timeout"),
            poll_interval: provider.duration("poll_interval"),
            endpoints: Endpoints {
                container: provider.endpoint(&["container"], "container", "v1")?,
                compute: provider.endpoint(&["compute"], "compute", "compute/v1")?,
                iam: provider.endpoint(&["iam_beta", "iam"], "iam", "v1")?,
                resource_manager: provider.endpoint(&["resource_manager"], "cloudresourcemanager", "v1")?,
                cloud_billing: provider.endpoint(&["cloud_billing"], "cloudbilling", "v1")?,
                service_usage: beta(provider.endpoint(&["service_usage"], "serviceusage", "v1")?),
            },
            sign_in: SignIn::choose(provider)?,
        })
    }
}

//! An EC2 instance's role and region, from its metadata service.
//!
//! aws-config's own providers are not used, as they read the process's variables, which `skip_metadata_api_check`
//! overrides.

use aws_config::imds::{self, client::error::ImdsError};
use aws_credential_types::Credentials;
use aws_smithy_types::date_time::{DateTime, Format};
use poolwright_model::parse_go_bool;
use serde::Deserialize;

use super::endpoints::address;
use super::library::{Connector, root_cause};
use super::profiles::Profiles;
use super::settings::Settings;

const ROLES: &str = "/latest/meta-data/iam/security-credentials/";

pub(super) struct InstanceMetadata(imds::Client);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Issued {
    access_key_id: String,
    secret_access_key: String,
    token: String,
    expiration: String,
}

/// Parses `skip_metadata_api_check`, which upstream declares as a string.
pub(super) fn is_skipped(settings: &Settings) -> Result<Option<bool>, String> {
    let parse = |text: String| parse_go_bool(&text).ok_or_else(|| format!("{text:?} is neither true nor false."));
    settings.text("skip_metadata_api_check", &[]).map(parse).transpose()
}

impl InstanceMetadata {
    pub(super) fn new(settings: &Settings, profiles: &Profiles, connector: Connector) -> Result<Self, String> {
        let is_disabled =
            settings.variable(&["AWS_EC2_METADATA_DISABLED"]).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        match is_skipped(settings)? {
            Some(true) => return Err("`skip_metadata_api_check` is set".into()),
            None if is_disabled => return Err("AWS_EC2_METADATA_DISABLED is set".into()),
            _ => {}
        }
        let setting = |key, variables| settings.text(key, variables).or_else(|| profiles.get(key));
        let mode = setting("ec2_metadata_service_endpoint_mode", &["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"][..]);
        let usual = match mode.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("ipv4") => "http://169.254.169.254",
            Some("ipv6") => "http://[fd00:ec2::254]",
            Some(_) => return Err("`ec2_metadata_service_endpoint_mode` must be IPv4 or IPv6".into()),
        };
        let custom =
            setting("ec2_metadata_service_endpoint", &["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"]);
        let endpoint = address(custom.as_deref().unwrap_or(usual), "`ec2_metadata_service_endpoint`")?;
        let client = imds::Client::builder().configure(&connector.config()).endpoint(endpoint);
        Ok(Self(client.map_err(|error| error.to_string())?.build()))
    }

    async fn get(&self, path: &str) -> Result<String, String> {
        self.0.get(path).await.map(String::from).map_err(|error| match error {
            ImdsError::ErrorResponse(refusal) => format!("{path} was answered with {}", refusal.response().status()),
            error => root_cause(&error),
        })
    }

    pub(super) async fn region(&self) -> Result<String, String> {
        Ok(self.get("/latest/meta-data/placement/region").await?.trim().to_owned())
    }

    pub(super) async fn credentials(&self) -> Result<Credentials, String> {
        let roles = self.get(ROLES).await?;
        // The library panics on a path that is not valid.
        let is_name =
            |role: &&str| !role.is_empty() && role.chars().all(|c| c.is_ascii_alphanumeric() || "+=,.@_-".contains(c));
        let role = roles.lines().next().filter(|role| role.len() <= 64).filter(is_name);
        let role = role.ok_or("the metadata service names no role")?;
        let issued: Issued = serde_json::from_str(&self.get(&format!("{ROLES}{role}")).await?)
            .map_err(|_| format!("the metadata service has no credentials for {role}, which may not trust EC2"))?;
        let expiry = DateTime::from_str(&issued.expiration, Format::DateTimeWithOffset).ok();
        let expiry = Some(expiry.and_then(|end| end.try_into().ok()).ok_or("the role's expiry is no date")?);
        Ok(Credentials::new(issued.access_key_id, issued.secret_access_key, Some(issued.token), expiry, "instance"))
    }
}

//! The three calls to STS.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sdk_sts::config::retry::RetryConfig;
use aws_sdk_sts::config::{BehaviorVersion, IdentityCache, Region, SharedHttpClient, StalledStreamProtectionConfig};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sts::types::{self, PolicyDescriptorType, Tag};
use poolwright_cloud::Error;
use url::Url;

use super::library::root_cause;
use super::source::{Role, failure};

const MOST_TRIES: u32 = 5;

pub(super) struct Sts {
    pub endpoint: Url,
    pub region: String,
    pub http: SharedHttpClient,
    pub most_tries: u32,
}

pub(super) struct StsFailure {
    pub cause: String,
    /// The credentials that signed the call have expired.
    pub is_expired: bool,
    /// STS itself did not answer, so the credentials are not known to be at fault.
    pub is_unanswered: bool,
}

impl StsFailure {
    /// The error for the user. `blame` builds it from the cause if STS answered with a refusal.
    pub(super) fn error(&self, blame: impl FnOnce(&str) -> Error) -> Error {
        match self.is_unanswered {
            true => failure(
                "STS did not answer",
                &self.cause,
                "Check its endpoint, the network, any proxy and any CA bundle.",
            ),
            false => blame(&self.cause),
        }
    }
}

impl From<&str> for StsFailure {
    fn from(cause: &str) -> Self {
        Self { cause: cause.to_owned(), is_expired: false, is_unanswered: false }
    }
}

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E>> for StsFailure {
    fn from(error: SdkError<E>) -> Self {
        let cause = match (error.code(), error.raw_response()) {
            (Some(_), _) => root_cause(error.meta()),
            // The parser's complaint could quote the reply, which may hold a secret.
            (None, Some(reply)) => {
                format!("a reply with status {} is not one of STS's", reply.status())
            }
            (None, None) => root_cause(&error),
        };
        Self { cause, is_expired: error.code() == Some("ExpiredToken"), is_unanswered: error.code().is_none() }
    }
}

impl Sts {
    fn client(&self, credentials: Option<&Credentials>) -> aws_sdk_sts::Client {
        let retries = RetryConfig::standard().with_max_attempts(self.most_tries.min(MOST_TRIES));
        let mut config = aws_sdk_sts::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(self.region.clone()))
            .endpoint_url(self.endpoint.as_str().trim_end_matches('/'))
            .http_client(self.http.clone())
            .retry_config(retries.with_initial_backoff(Duration::from_millis(200)))
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .identity_cache(IdentityCache::no_cache());
        if let Some(credentials) = credentials {
            config = config.credentials_provider(credentials.clone());
        }
        aws_sdk_sts::Client::from_conf(config.build())
    }

    pub(super) async fn account(&self, credentials: &Credentials) -> Result<String, StsFailure> {
        let identity = self.client(Some(credentials)).get_caller_identity().send().await?;
        Ok(identity.account.filter(|account| !account.is_empty()).ok_or("STS named no account")?)
    }

    pub(super) async fn assume(&self, role: &Role, credentials: &Credentials) -> Result<Credentials, StsFailure> {
        let tags = role.tags.iter().filter_map(|(key, value)| Tag::builder().key(key).value(value).build().ok());
        let call = (self.client(Some(credentials)).assume_role())
            .role_arn(&role.arn)
            .role_session_name(session_name(role))
            .set_duration_seconds(role.seconds)
            .set_policy(role.policy.clone())
            .set_policy_arns(policies(role))
            .set_external_id(role.external_id.clone())
            .set_source_identity(role.source_identity.clone())
            .set_tags(unless_empty(tags.collect()))
            .set_transitive_tag_keys(unless_empty(role.transitive_tag_keys.clone()));
        issued(call.send().await?.credentials)
    }

    pub(super) async fn exchange(&self, role: &Role, token: &str) -> Result<Credentials, StsFailure> {
        let call = (self.client(None).assume_role_with_web_identity())
            .role_arn(&role.arn)
            .role_session_name(session_name(role))
            .set_duration_seconds(role.seconds)
            .set_policy(role.policy.clone())
            .set_policy_arns(policies(role))
            .web_identity_token(token);
        issued(call.send().await?.credentials)
    }
}

fn session_name(role: &Role) -> String {
    role.session_name.clone().unwrap_or_else(|| format!("poolwright-{}", jiff::Timestamp::now().as_millisecond()))
}

fn policies(role: &Role) -> Option<Vec<PolicyDescriptorType>> {
    unless_empty(role.policy_arns.iter().map(|arn| PolicyDescriptorType::builder().arn(arn).build()).collect())
}

/// The library sends an empty list as a parameter with no value.
fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

fn issued(credentials: Option<types::Credentials>) -> Result<Credentials, StsFailure> {
    let issued = credentials.ok_or("STS sent no credentials")?;
    let expiry = SystemTime::try_from(issued.expiration).map_err(|_| "STS sent an impossible expiry")?;
    Ok(Credentials::new(
        issued.access_key_id,
        issued.secret_access_key,
        Some(issued.session_token),
        Some(expiry),
        "STS",
    ))
}

//! Access tokens from Google's library, and impersonation on top of them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use google_cloud_auth::credentials::service_account::{self, AccessSpecifier};
use google_cloud_auth::credentials::subject_token::{self, SubjectToken, SubjectTokenProvider};
use google_cloud_auth::credentials::{
    CacheableResource, Credentials, external_account, external_account_authorized_user, impersonated, mds, user_account,
};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use poolwright_cloud::{Client, Error, Request, Token, TokenSource, Transport, causes, segment};
use poolwright_model::{Job, Stop};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::credentials::{CLOUD_PLATFORM, Impersonation, Method, SignIn, TIME_LIMIT};
use super::key::ServiceAccountKey;

/// The library renews its token in the background and does not say when, so we ask it again this often.
const ASK_AGAIN: Duration = Duration::from_secs(60);

impl SignIn {
    pub(crate) fn tokens(&self, transport: Arc<dyn Transport>) -> Arc<dyn TokenSource> {
        let direct = |scopes: Vec<String>| -> Arc<dyn TokenSource> {
            match &self.method {
                Method::Token(token) => Arc::new(token.clone()),
                Method::File(file) if let Some(key) = ServiceAccountKey::of(file, &scopes, &transport) => Arc::new(key),
                method => Arc::new(LibraryTokens { method: method.clone(), scopes, credentials: OnceCell::new() }),
            }
        };
        let Some(target) = self.impersonation.clone() else { return direct(self.scopes.clone()) };
        let client = Client::new(target.endpoint.clone(), transport.clone())
            .for_signing_in()
            .signed_in(direct(vec![CLOUD_PLATFORM.into()]));
        Arc::new(Impersonated { client, target, scopes: self.scopes.clone() })
    }
}

struct LibraryTokens {
    method: Method,
    scopes: Vec<String>,
    // The library starts to fetch a token as soon as this is built.
    credentials: OnceCell<Credentials>,
}

impl LibraryTokens {
    fn build(&self) -> Result<Credentials, String> {
        let scopes = &self.scopes;
        let built = match self.method.clone() {
            Method::Token(_) => return Err("an access token needs no sign-in".into()),
            Method::Metadata => mds::Builder::default().with_scopes(scopes).build(),
            Method::Exchange { url, audience, identity_token } => {
                external_account::ProgrammaticBuilder::new(Arc::new(IdentityToken(identity_token)))
                    .with_token_url(url)
                    .with_audience(audience)
                    .with_subject_token_type("urn:ietf:params:oauth:token-type:jwt")
                    .with_scopes(scopes)
                    .build()
            }
            Method::File(file) => match file["type"].as_str().unwrap_or_default() {
                "service_account" => service_account::Builder::new(file)
                    .with_access_specifier(AccessSpecifier::from_scopes(scopes))
                    .build(),
                "authorized_user" => user_account::Builder::new(file).build(),
                "external_account" => external_account::Builder::new(file).with_scopes(scopes).build(),
                "external_account_authorized_user" => external_account_authorized_user::Builder::new(file).build(),
                "impersonated_service_account" => impersonated::Builder::new(file).with_scopes(scopes).build(),
                other => return Err(format!("credentials of type {other:?} are not supported")),
            },
        };
        built.map_err(|error| causes(&error))
    }
}

#[async_trait]
impl TokenSource for LibraryTokens {
    async fn token(&self) -> Result<Token, Error> {
        let fetch = async {
            let credentials = self.credentials.get_or_try_init(async || self.build()).await?;
            // Read the token from the headers, as some kinds of credentials give it in no other way.
            let headers = match credentials.headers(Default::default()).await.map_err(|error| causes(&error))? {
                CacheableResource::New { data, .. } => data,
                CacheableResource::NotModified => Default::default(),
            };
            let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
            token.map(SecretString::from).ok_or_else(|| "the credentials gave no bearer token".to_owned())
        };
        let silent = |_| Err(format!("no token came in {} s", TIME_LIMIT.as_secs()));
        match (tokio::time::timeout(TIME_LIMIT, fetch).await.unwrap_or_else(silent), &self.method) {
            (Ok(secret), _) => Ok(Token { secret, lifetime: Some(ASK_AGAIN) }),
            (Err(cause), Method::Metadata) => Err(Error::SignIn(format!(
                "no Google credentials are configured, and the metadata server gave none ({cause}). \
                 Run `gcloud auth application-default login`, or set `credentials` or `access_token`."
            ))),
            (Err(cause), Method::File(file)) if file["credential_source"]["file"].is_string() => Err(Error::SignIn(
                format!("{cause}. Check that `credential_source.file` is the path of a file with a current token."),
            )),
            (Err(cause), _) => Err(Error::SignIn(format!("{cause}."))),
        }
    }
}

#[derive(Debug)]
struct IdentityToken(SecretString);

impl SubjectTokenProvider for IdentityToken {
    type Error = CredentialsError;

    async fn subject_token(&self) -> Result<SubjectToken, CredentialsError> {
        Ok(subject_token::Builder::new(self.0.expose_secret()).build())
    }
}

/// The library can impersonate too, but only at the standard endpoint.
struct Impersonated {
    client: Client,
    target: Impersonation,
    scopes: Vec<String>,
}

#[async_trait]
impl TokenSource for Impersonated {
    async fn token(&self) -> Result<Token, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Granted {
            access_token: SecretString,
            expire_time: jiff::Timestamp,
        }

        let Impersonation { account, delegates, .. } = &self.target;
        let email = |account: &str| account.rsplit('/').next().unwrap_or_default().to_owned();
        let delegates: Vec<_> =
            delegates.iter().map(|one| format!("projects/-/serviceAccounts/{}", email(one))).collect();
        let path = format!("projects/-/serviceAccounts/{}:generateAccessToken", segment(&email(account)));
        let request = Request::post(path, json!({"scope": self.scopes, "delegates": delegates}));
        let reply = self.client.send(&request, &Job::new(Stop::default(), TIME_LIMIT)).await;
        // A 404 here must not read as the 404 of the object that is being refreshed.
        let granted: Granted = reply.and_then(|reply| reply.parse()).map_err(|error| match error {
            Error::SignIn(_) => error,
            error => Error::SignIn(format!("impersonating {account} failed. {error}")),
        })?;
        let lifetime = granted.expire_time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default();
        Ok(Token { secret: granted.access_token, lifetime: Some(lifetime) })
    }
}

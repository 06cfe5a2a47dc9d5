//! Exchanges a service account key for an access token. Google's library would only make a self-signed JWT, which a
//! cluster's Kubernetes API is not known to accept.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use google_cloud_auth::credentials::service_account;
use poolwright_cloud::{Client, Error, Request, Token, TokenSource, Transport, causes};
use poolwright_model::{Job, Json, Stop};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::credentials::TIME_LIMIT;
use crate::provider_block::PUBLIC_UNIVERSE;

const GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ASSERTION_SECONDS: i64 = 3600;

pub(super) struct ServiceAccountKey {
    file: Json,
    issuer: Url,
    scopes: Vec<String>,
    client: Client,
}

#[derive(Deserialize)]
struct Granted {
    access_token: SecretString,
    expires_in: Option<u64>,
}

impl ServiceAccountKey {
    /// `None` for other credentials, and for a key that has no token service to go to.
    pub(super) fn of(file: &Json, scopes: &[String], transport: &Arc<dyn Transport>) -> Option<Self> {
        let is_public = file["universe_domain"].as_str().is_none_or(|universe| universe == PUBLIC_UNIVERSE);
        let issuer: Url = file["token_uri"].as_str()?.parse().ok()?;
        let client = Client::new(issuer.clone(), transport.clone()).for_signing_in();
        (file["type"] == "service_account" && is_public).then(|| Self {
            file: file.clone(),
            issuer,
            scopes: scopes.into(),
            client,
        })
    }

    async fn assertion(&self) -> Result<String, String> {
        let now = jiff::Timestamp::now().as_second();
        let header = json!({"alg": "RS256", "typ": "JWT", "kid": self.file["private_key_id"]});
        let claims = json!({
            "iss": self.file["client_email"],
            "aud": self.issuer.as_str(),
            "scope": self.scopes.join(" "),
            "iat": now,
            "exp": now + ASSERTION_SECONDS,
        });
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signer = service_account::Builder::new(self.file.clone()).build_signer().map_err(|error| causes(&error))?;
        let signature = signer.sign(&signed).await.map_err(|error| causes(&error))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

#[async_trait]
impl TokenSource for ServiceAccountKey {
    async fn token(&self) -> Result<Token, Error> {
        let assertion =
            self.assertion().await.map_err(|cause| Error::SignIn(format!("the key cannot be used: {cause}.")))?;
        let request = Request::new(http::Method::POST, self.issuer.as_str())
            .form(&[("grant_type", GRANT), ("assertion", &assertion)]);
        let reply = self.client.send(&request, &Job::new(Stop::default(), TIME_LIMIT)).await;
        let granted: Granted = reply
            .and_then(|reply| reply.parse())
            .map_err(|error| Error::SignIn(format!("the key got no token. {error}")))?;
        Ok(Token { secret: granted.access_token, lifetime: granted.expires_in.map(Duration::from_secs) })
    }
}

//! Microsoft's sign-in library, run over our transport.
//!
//! A credential is built for each token, because one that was kept would answer a renewal from its cache.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use azure_core::cloud::{CloudConfiguration, CustomConfiguration};
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::request::Body;
use azure_core::http::{
    AsyncRawResponse, ClientMethodOptions, ClientOptions, ExponentialRetryOptions, HttpClient, Request, RetryOptions,
};
use azure_core::time::OffsetDateTime;
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions,
};
use poolwright_cloud::{Error, Token, Transport, causes};

/// An application registered in Entra.
pub(super) struct Application<'a> {
    pub tenant: &'a str,
    pub client_id: &'a str,
    pub login: &'a str,
    pub transport: &'a Arc<dyn Transport>,
}

impl Application<'_> {
    pub(super) async fn with_secret(&self, secret: String, scope: &str) -> Result<Token, Error> {
        let options = Some(ClientSecretCredentialOptions { client_options: self.options() });
        token(ClientSecretCredential::new(self.tenant, self.client_id.into(), secret.into(), options), scope).await
    }

    pub(super) async fn with_assertion(&self, assertion: String, scope: &str) -> Result<Token, Error> {
        let options = Some(ClientAssertionCredentialOptions { client_options: self.options() });
        let assertion = Assertion(assertion.into());
        token(ClientAssertionCredential::new(self.tenant.into(), self.client_id.into(), assertion, options), scope)
            .await
    }

    fn options(&self) -> ClientOptions {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host = self.login.to_owned();
        ClientOptions {
            cloud: Some(Arc::new(CloudConfiguration::Custom(cloud))),
            transport: Some(azure_core::http::Transport::new(Arc::new(TransportAdapter(self.transport.clone())))),
            retry: RetryOptions::exponential(ExponentialRetryOptions { max_retries: 3, ..Default::default() }),
            ..Default::default()
        }
    }
}

pub(super) async fn token(
    credential: azure_core::Result<Arc<impl TokenCredential>>,
    scope: &str,
) -> Result<Token, Error> {
    let failed = |error: azure_core::Error| Error::SignIn(causes(&error));
    let token = credential.map_err(failed)?.get_token(&[scope], None).await.map_err(failed)?;
    let lifetime = (token.expires_on - OffsetDateTime::now_utc()).try_into().unwrap_or_default();
    Ok(Token { secret: token.token.secret().into(), lifetime: Some(lifetime) })
}

#[derive(Debug)]
struct Assertion(Secret);

#[async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().to_owned())
    }
}

struct TransportAdapter(Arc<dyn Transport>);

impl fmt::Debug for TransportAdapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TransportAdapter")
    }
}

#[async_trait]
impl HttpClient for TransportAdapter {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let host = request.url().origin().ascii_serialization();
        let failed = |cause| azure_core::Error::with_message(ErrorKind::Io, format!("could not reach {host}: {cause}"));
        let mut builder = http::Request::builder().method(request.method().as_str()).uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            builder = builder.header(name.as_str(), value.as_str());
        }
        let body = if let Body::Bytes(bytes) = request.body() { bytes.clone() } else { Default::default() };
        let request = builder.body(body).map_err(|error| failed(error.to_string()))?;
        let (head, body) = self.0.send(request).await.map_err(|error| failed(error.to_string()))?.into_parts();
        let mut headers = Headers::new();
        for (name, value) in &head.headers {
            headers.insert(name.to_string(), value.to_str().unwrap_or_default().to_owned());
        }
        // The library cannot read an error whose text has an escaped line break, as Entra's has.
        let description =
            serde_json::from_slice::<poolwright_model::Json>(&body).ok().filter(|_| head.status.is_client_error());
        if let Some(description) = description.as_ref().and_then(|body| body["error_description"].as_str())
            && head.status != http::StatusCode::TOO_MANY_REQUESTS
        {
            return Err(azure_core::Error::with_message(ErrorKind::Credential, description.replace('\r', "")));
        }
        Ok(AsyncRawResponse::from_bytes(head.status.as_u16().into(), headers, body))
    }
}

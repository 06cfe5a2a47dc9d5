//! Our transport as the HTTP client of AWS's libraries, so that proxies and trusted roots hold for them too.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use aws_config::provider_config::ProviderConfig;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::header::USER_AGENT;
use poolwright_cloud::{Transport, Unproxied};
use url::Url;

const REPLY_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) enum Route {
    AsAddressed,
    /// Requests to the instance metadata service bypass the proxy.
    Instance,
    /// Plain HTTP bypasses the proxy, as the library allows it only to local agents. An HTTPS address can be anywhere.
    Container,
    /// The library takes no endpoints for SSO. Its requests are not signed, so they can be readdressed.
    Sso {
        portal: Url,
        oidc: Url,
    },
}

#[derive(Clone)]
pub(super) struct Connector {
    transport: Arc<dyn Transport>,
    user_agent: String,
    route: Route,
    limit: Duration,
}

impl Connector {
    pub(super) fn new(transport: Arc<dyn Transport>, user_agent: String, route: Route) -> Self {
        Self { transport, user_agent, route, limit: REPLY_LIMIT }
    }

    pub(super) fn client(self) -> SharedHttpClient {
        http_client_fn(move |settings, _| {
            let asked = settings.read_timeout().map(|read| read + settings.connect_timeout().unwrap_or_default());
            SharedHttpConnector::new(Self { limit: asked.unwrap_or(REPLY_LIMIT), ..self.clone() })
        })
    }

    pub(super) fn config(self) -> ProviderConfig {
        ProviderConfig::without_region().with_http_client(self.client())
    }

    fn convert(&self, request: HttpRequest) -> Result<http::Request<Bytes>, BoxError> {
        let request = request.try_into_http1x()?;
        let mut request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
        request.headers_mut().insert(USER_AGENT, self.user_agent.parse()?);
        match &self.route {
            Route::AsAddressed => {}
            Route::Container if request.uri().scheme_str() == Some("https") => {}
            Route::Instance | Route::Container => drop(request.extensions_mut().insert(Unproxied)),
            Route::Sso { portal, oidc } => {
                let is_refresh = request.uri().path().ends_with("/token");
                let (base, path) = if is_refresh { (oidc, "token") } else { (portal, "federation/credentials") };
                let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
                *request.uri_mut() = format!("{}/{path}{query}", base.as_str().trim_end_matches('/')).parse()?;
            }
        }
        Ok(request)
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = self.convert(request).map_err(ConnectorError::user)?;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let silent = |_| ConnectorError::timeout(format!("{host} sent nothing for {} s", self.limit.as_secs()).into());
        let outcome = tokio::time::timeout(self.limit, self.transport.send(request)).await.map_err(silent)?;
        let response = outcome.map_err(|error| ConnectorError::io(format!("no reply from {host}: {error}").into()))?;
        response.map(SdkBody::from).try_into().map_err(|error| ConnectorError::other(Box::new(error), None))
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}

/// The innermost cause. The libraries wrap it in several layers that say only that something failed.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let innermost = chain.last().unwrap_or(error);
    match innermost.downcast_ref::<aws_smithy_types::error::ErrorMetadata>() {
        Some(refusal) => match (refusal.code(), refusal.message()) {
            (Some(code), Some(message)) => format!("{} ({code})", message.trim_end_matches('.')),
            (code, message) => code.or(message).unwrap_or("the reply is not one of AWS's").to_owned(),
        },
        None => innermost.to_string(),
    }
}

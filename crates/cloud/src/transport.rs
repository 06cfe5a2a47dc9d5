//! One request and its response, with no retry.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use poolwright_net::{Proxies, install_crypto_provider, roots_from_env};
use tokio::sync::OnceCell;

use crate::causes;

/// Long enough for a lookup that waits 5 s for a dead name server.
const CONNECT_LIMIT: Duration = Duration::from_secs(8);
const LARGEST_BODY: usize = 64 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum TransportError {
    /// No connection was made, so the server saw nothing.
    #[error("{0}")]
    Unreachable(String),
    /// The server may have acted on the request.
    #[error("{0}")]
    Dropped(String),
}

/// Tests replace the network with a server in the same process.
#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError>;
}

/// In a request's extensions, it keeps the request away from any proxy. For a service that only this machine reaches.
#[derive(Clone, Copy, Debug)]
pub struct Unproxied;

/// Which servers' certificates are accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    #[default]
    System,
    /// Only the roots in this PEM file, which is read at the first request.
    Bundle(PathBuf),
    Any,
}

/// The real network. It reads the proxy variables as Go does, and follows no redirect.
pub struct Network {
    proxies: Proxies,
    trust: Trust,
    // Loading the trusted roots takes time that `validate` should not spend.
    usual: OnceCell<reqwest::Client>,
    unproxied: OnceCell<reqwest::Client>,
}

impl Default for Network {
    fn default() -> Self {
        Self::with(Proxies::from_env())
    }
}

impl Network {
    pub fn with(proxies: Proxies) -> Self {
        Self { proxies, trust: Trust::System, usual: OnceCell::new(), unproxied: OnceCell::new() }
    }

    pub fn trusting(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }

    fn builder(&self) -> Result<reqwest::ClientBuilder, TransportError> {
        install_crypto_provider();
        let builder = reqwest::Client::builder()
            .user_agent(concat!("poolwright/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            .no_proxy();
        Ok(match &self.trust {
            Trust::System => match roots_from_env().map_err(|error| TransportError::Unreachable(error.to_string()))? {
                Some(roots) => {
                    let roots = roots.iter().map(|root| reqwest::Certificate::from_der(root));
                    builder.tls_certs_only(roots.collect::<Result<Vec<_>, _>>()?)
                }
                None => builder,
            },
            Trust::Bundle(path) => builder.tls_certs_only(roots_in(path)?),
            Trust::Any => builder.tls_danger_accept_invalid_certs(true),
        })
    }

    async fn client_for(&self, request: &http::Request<Bytes>) -> Result<&reqwest::Client, TransportError> {
        if request.extensions().get::<Unproxied>().is_some() {
            return self.unproxied.get_or_try_init(async || Ok(self.builder()?.build()?)).await;
        }
        // The client's callback cannot fail, and a request must not go round a proxy that is merely misspelt.
        if let Ok(Err(error)) = request.uri().to_string().parse().map(|url| self.proxies.carrying(&url)) {
            return Err(TransportError::Unreachable(error.to_string()));
        }
        let build = async || {
            let proxies = self.proxies.clone();
            let proxy = reqwest::Proxy::custom(move |url| proxies.carrying(url).ok().flatten());
            Ok(self.builder()?.proxy(proxy).build()?)
        };
        self.usual.get_or_try_init(build).await
    }
}

fn roots_in(path: &Path) -> Result<Vec<reqwest::Certificate>, TransportError> {
    let unusable = |why: &str| TransportError::Unreachable(format!("the CA bundle {} {why}", path.display()));
    let text = std::fs::read(path).map_err(|error| unusable(&format!("could not be read ({error})")))?;
    let roots = reqwest::Certificate::from_pem_bundle(&text).ok().filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| unusable("is not a list of certificates in PEM"))
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let client = self.client_for(&request).await?;
        let mut response = client.execute(request.try_into()?).await?;
        let mut body = BytesMut::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > LARGEST_BODY {
                return Err(TransportError::Dropped(format!("the reply is larger than {} MB", LARGEST_BODY >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(http::Response::from(response).map(|_| body.freeze()))
    }
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        // A query can hold a signature.
        let text = causes(&error.without_url());
        if unsent { Self::Unreachable(text) } else { Self::Dropped(text) }
    }
}

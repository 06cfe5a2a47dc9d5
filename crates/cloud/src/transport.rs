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

/// Why a request got no response. The variant tells whether it is safe to send again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TransportError {
    /// No connection was made, so the server saw nothing.
    #[error("{0}")]
    Unreachable(String),
    /// The server may have acted on the request.
    #[error("{0}")]
    Dropped(String),
}

/// Sends HTTP requests. Tests replace the network with a server in the same process.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Returns the whole response, whatever its status.
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError>;
}

/// A request extension that bypasses proxies, for a service that only this machine reaches, such as instance metadata.
#[derive(Clone, Copy, Debug)]
pub struct Unproxied;

/// Which servers' certificates are accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// The roots that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, or else the operating system's.
    #[default]
    System,
    /// Only the roots in this PEM file, which is read at the first request.
    Bundle(PathBuf),
    /// Certificates are not verified.
    Any,
}

/// The real network. It reads the proxy variables as Go does, and follows no redirect.
pub struct Network {
    proxies: Proxies,
    trust: Trust,
    // Clients are built on first use, as loading the trusted roots takes time that `validate` should not spend.
    proxied: OnceCell<reqwest::Client>,
    unproxied: OnceCell<reqwest::Client>,
}

impl Default for Network {
    fn default() -> Self {
        Self::with(Proxies::from_env())
    }
}

impl Network {
    /// A network that uses these proxies and trusts the system's roots.
    pub fn with(proxies: Proxies) -> Self {
        Self { proxies, trust: Trust::System, proxied: OnceCell::new(), unproxied: OnceCell::new() }
    }

    /// Replaces the trusted roots. It has no effect after the first request.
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
            Trust::Bundle(path) => builder.tls_certs_only(read_bundle(path)?),
            Trust::Any => builder.tls_danger_accept_invalid_certs(true),
        })
    }

    async fn client_for(&self, request: &http::Request<Bytes>) -> Result<&reqwest::Client, TransportError> {
        if request.extensions().get::<Unproxied>().is_some() {
            return self.unproxied.get_or_try_init(async || Ok(self.builder()?.build()?)).await;
        }
        // reqwest's proxy callback cannot fail, so check here: a misspelt proxy must not mean a direct connection.
        if let Ok(Err(error)) = request.uri().to_string().parse().map(|url| self.proxies.proxy_for(&url)) {
            return Err(TransportError::Unreachable(error.to_string()));
        }
        let build = async || {
            let proxies = self.proxies.clone();
            let proxy = reqwest::Proxy::custom(move |url| proxies.proxy_for(url).ok().flatten());
            Ok(self.builder()?.proxy(proxy).build()?)
        };
        self.proxied.get_or_try_init(build).await
    }
}

fn read_bundle(path: &Path) -> Result<Vec<reqwest::Certificate>, TransportError> {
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
        // The URL is left out, as its query can hold a signature.
        let text = causes(&error.without_url());
        if unsent { Self::Unreachable(text) } else { Self::Dropped(text) }
    }
}

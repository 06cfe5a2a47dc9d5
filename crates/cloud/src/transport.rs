//! One request and its response, with no retry.

use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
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

/// The real network. It honours the proxy variables and follows no redirect.
#[derive(Debug, Default)]
pub struct Network {
    // Loading the trusted roots takes time that `validate` should not spend.
    client: OnceCell<reqwest::Client>,
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let build = async || {
            reqwest::Client::builder()
                .user_agent(concat!("poolwright/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_LIMIT)
                .build()
        };
        let client = self.client.get_or_try_init(build).await?;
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

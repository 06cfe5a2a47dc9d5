//! The provider's `request_timeout`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::{Transport, TransportError};

/// Applies the provider's `request_timeout`.
pub(super) struct WithTimeout {
    pub transport: Arc<dyn Transport>,
    pub limit: Duration,
}

#[async_trait]
impl Transport for WithTimeout {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let late = |_| Err(TransportError::Dropped(format!("`request_timeout` ({:?}) passed", self.limit)));
        tokio::time::timeout(self.limit, self.transport.send(request)).await.unwrap_or_else(late)
    }
}

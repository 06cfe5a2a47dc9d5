//! How credentials are added to a request.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use secrecy::SecretString;

use crate::{Error, Refusal};

/// The credential that authorised one request. It is opaque to the client, which only passes it back.
pub type Credential = Arc<dyn Any + Send + Sync>;

/// Adds credentials to requests. Implement it for a cloud that does not use bearer tokens.
#[async_trait]
pub trait Authoriser: Send + Sync {
    /// Adds a token or a signature to a request that is otherwise complete. It is called afresh for each try.
    async fn authorise(&self, request: &mut http::Request<Bytes>) -> Result<Credential, Error>;

    /// If the refusal blames `used`, drops that credential and returns true. The client then authorises the request and
    /// sends it once more.
    async fn renews_after(&self, refusal: &Refusal, used: &Credential) -> bool;

    /// The token in use, where requests carry one that other services accept too.
    async fn bearer_token(&self) -> Result<Option<SecretString>, Error> {
        Ok(None)
    }
}

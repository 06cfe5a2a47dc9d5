//! How a request shows who sends it.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use secrecy::SecretString;

use crate::{Error, Refusal};

/// Whatever authorised one request. The client only hands it back.
pub type Credential = Arc<dyn Any + Send + Sync>;

/// Adds credentials to requests. Implement it for a cloud that does not use bearer tokens.
#[async_trait]
pub trait Authoriser: Send + Sync {
    /// Adds a token or a signature to a request that is otherwise complete. It is called afresh for each try.
    async fn authorise(&self, request: &mut http::Request<Bytes>) -> Result<Credential, Error>;

    /// Forgets `used` if the refusal is about it, and says so. The request is then authorised and sent once more.
    async fn renews_after(&self, refusal: &Refusal, used: &Credential) -> bool;

    /// The token in use, where requests carry one that other services accept too.
    async fn bearer_token(&self) -> Result<Option<SecretString>, Error> {
        Ok(None)
    }
}

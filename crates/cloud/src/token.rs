//! Bearer tokens.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use secrecy::{ExposeSecret, SecretString};

use crate::{Authoriser, Credential, CredentialCache, Error, Refusal};

/// An access token.
#[derive(Clone, Debug)]
pub struct Token {
    /// What follows `Bearer` in the `Authorization` header.
    pub secret: SecretString,
    /// `None` if it is not known: the token is then used until the API refuses it.
    pub lifetime: Option<Duration>,
}

/// One way of signing in to a cloud that uses bearer tokens.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Signs in. The client keeps the token, and asks again only when it is about to expire or was refused.
    async fn token(&self) -> Result<Token, Error>;
}

/// A token that the user supplied, which cannot be renewed.
#[async_trait]
impl TokenSource for SecretString {
    async fn token(&self) -> Result<Token, Error> {
        Ok(Token { secret: self.clone(), lifetime: None })
    }
}

pub(crate) struct Bearer {
    source: Arc<dyn TokenSource>,
    token: CredentialCache<SecretString>,
}

impl Bearer {
    pub(crate) fn new(source: Arc<dyn TokenSource>) -> Self {
        Self { source, token: CredentialCache::default() }
    }

    async fn current(&self) -> Result<Arc<SecretString>, Error> {
        self.token.current(async { self.source.token().await.map(|token| (token.secret, token.lifetime)) }).await
    }
}

#[async_trait]
impl Authoriser for Bearer {
    async fn authorise(&self, request: &mut http::Request<Bytes>) -> Result<Credential, Error> {
        let token = self.current().await?;
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .map_err(|_| Error::SignIn("the access token holds a line break or a control character.".into()))?;
        value.set_sensitive(true);
        request.headers_mut().append(AUTHORIZATION, value);
        Ok(token)
    }

    async fn renews_after(&self, refusal: &Refusal, used: &Credential) -> bool {
        let is_about_token = refusal.status == StatusCode::UNAUTHORIZED;
        if is_about_token {
            self.token.refused(used).await;
        }
        is_about_token
    }

    async fn bearer_token(&self) -> Result<Option<SecretString>, Error> {
        Ok(Some(SecretString::clone(&*self.current().await?)))
    }
}

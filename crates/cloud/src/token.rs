//! Access tokens, fetched once and renewed when they run out.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Error;

/// A token is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(120);
/// Resources that ask within this time of a failed sign-in get its error, so that a wrong secret is tried once.
const FAILURE_LASTS: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Token {
    pub secret: SecretString,
    /// `None` if it is not known: the token is then used until the API refuses it.
    pub lifetime: Option<Duration>,
}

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

struct Held {
    outcome: Result<Arc<SecretString>, Error>,
    good_until: Option<Instant>,
}

pub(crate) struct Tokens {
    source: Arc<dyn TokenSource>,
    held: Mutex<Option<Held>>,
}

impl Tokens {
    pub fn new(source: Arc<dyn TokenSource>) -> Self {
        Self { source, held: Mutex::default() }
    }

    pub async fn current(&self) -> Result<Arc<SecretString>, Error> {
        let mut held = self.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| held.good_until.is_none_or(|end| Instant::now() < end)) {
            return held.outcome.clone();
        }
        let token = self.source.token().await;
        let lasts = match &token {
            Ok(token) => token.lifetime.map(|lifetime| lifetime - MARGIN.min(lifetime / 2)),
            Err(_) => Some(FAILURE_LASTS),
        };
        let outcome = token.map(|token| Arc::new(token.secret));
        *held = Some(Held { outcome: outcome.clone(), good_until: lasts.and_then(|d| Instant::now().checked_add(d)) });
        outcome
    }

    /// Forgets a token that the API refused, unless another call has replaced it already.
    pub async fn refused(&self, token: &Arc<SecretString>) {
        self.held.lock().await.take_if(|held| held.outcome.as_ref().is_ok_and(|held| Arc::ptr_eq(held, token)));
    }
}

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
    /// When the token really ends, which is after it is due for renewal.
    expires: Option<Instant>,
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
        let after = |time| Instant::now().checked_add(time);
        let renewed = match (self.source.token().await, held.take()) {
            (Ok(Token { secret, lifetime }), _) => Held {
                outcome: Ok(Arc::new(secret)),
                good_until: lifetime.and_then(|lifetime| after(lifetime - MARGIN.min(lifetime / 2))),
                expires: lifetime.and_then(after),
            },
            (Err(_), Some(old)) if old.expires.is_some_and(|end| Instant::now() < end) => {
                Held { good_until: after(FAILURE_LASTS), ..old }
            }
            (Err(error), _) => Held { outcome: Err(error), good_until: after(FAILURE_LASTS), expires: None },
        };
        held.insert(renewed).outcome.clone()
    }

    /// Forgets a token that the API refused, unless another call has replaced it already.
    pub async fn refused(&self, token: &Arc<SecretString>) {
        self.held.lock().await.take_if(|held| held.outcome.as_ref().is_ok_and(|held| Arc::ptr_eq(held, token)));
    }
}

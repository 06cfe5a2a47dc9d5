//! Credentials of any kind, fetched once and renewed when they run out.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Credential, Error};

/// A credential is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(120);
/// Callers that ask within this time of a failed sign-in get its error, so that a wrong secret is tried only once.
const FAILURE_LASTS: Duration = Duration::from_secs(2);

struct Cached<T> {
    outcome: Result<Arc<T>, Error>,
    good_until: Option<Instant>,
    /// When the credential really ends, which is after it is due for renewal.
    expires: Option<Instant>,
}

/// Caches one credential, and signs in again shortly before it expires.
pub struct CredentialCache<T> {
    cached: Mutex<Option<Cached<T>>>,
}

impl<T> Default for CredentialCache<T> {
    fn default() -> Self {
        Self { cached: Mutex::default() }
    }
}

impl<T> CredentialCache<T> {
    /// Runs `sign_in` if no credential is held or it is due. One with no lifetime is used until it is refused.
    pub async fn current(
        &self,
        sign_in: impl Future<Output = Result<(T, Option<Duration>), Error>>,
    ) -> Result<Arc<T>, Error> {
        let mut cached = self.cached.lock().await;
        if let Some(cached) = cached.as_ref().filter(|cached| cached.good_until.is_none_or(|end| Instant::now() < end))
        {
            return cached.outcome.clone();
        }
        let after = |time| Instant::now().checked_add(time);
        let renewed = match (sign_in.await, cached.take()) {
            (Ok((credential, lifetime)), _) => Cached {
                outcome: Ok(Arc::new(credential)),
                good_until: lifetime.and_then(|lifetime| after(lifetime - MARGIN.min(lifetime / 2))),
                expires: lifetime.and_then(after),
            },
            (Err(_), Some(old)) if old.expires.is_some_and(|end| Instant::now() < end) => {
                Cached { good_until: after(FAILURE_LASTS), ..old }
            }
            (Err(error), _) => Cached { outcome: Err(error), good_until: after(FAILURE_LASTS), expires: None },
        };
        cached.insert(renewed).outcome.clone()
    }

    /// Forgets a credential that the API refused, unless another call has replaced it already.
    pub async fn refused(&self, used: &Credential) {
        let is_used = |cached: &Arc<T>| std::ptr::addr_eq(Arc::as_ptr(cached), Arc::as_ptr(used));
        self.cached.lock().await.take_if(|cached| cached.outcome.as_ref().is_ok_and(is_used));
    }
}

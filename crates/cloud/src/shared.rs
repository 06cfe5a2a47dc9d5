//! One read that serves many resources.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::Error;

/// How long a read is reused, and so how long someone else's write can go unseen. It is long enough for one refresh of
/// a cluster's pools.
const FRESH_FOR: Duration = Duration::from_secs(10);

type Slot<T> = Arc<OnceCell<(Instant, Result<T, Error>)>>;

/// Reads by key, shared between the resources that ask at about the same time. `T` should be cheap to clone.
///
/// It is for refresh and plan. A write starts from a read of its own, and holds [`SharedRead::writing`] until it ends.
pub struct SharedRead<T> {
    slots: Mutex<HashMap<String, Slot<T>>>,
    fresh_for: Duration,
}

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        Self::lasting(FRESH_FOR)
    }
}

impl<T: Clone> SharedRead<T> {
    /// Runs `read` unless a recent or running read has the answer. A failure is shared only with those already waiting.
    pub async fn get(&self, key: &str, read: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let slot = {
            let mut slots = self.slots();
            let slot = slots.entry(key.to_owned()).or_default();
            if slot.get().is_some_and(|(at, outcome)| outcome.is_err() || at.elapsed() > self.fresh_for) {
                *slot = Slot::default();
            }
            slot.clone()
        };
        // An interruption is not cached, as one caller's timeout must not fail the others.
        let fill = || async {
            match read.await {
                Err(error) if error.is_interruption() => Err(error),
                outcome => Ok((Instant::now(), outcome)),
            }
        };
        slot.get_or_try_init(fill).await?.1.clone()
    }

    /// The last successful read since a write, however old it is.
    pub fn peek(&self, key: &str) -> Option<T> {
        self.slots().get(key)?.get()?.1.clone().ok()
    }
}

impl<T> SharedRead<T> {
    /// A cache whose reads are reused for `fresh_for`.
    pub fn lasting(fresh_for: Duration) -> Self {
        Self { slots: Mutex::default(), fresh_for }
    }

    /// The next `get` reads again, even if a read is running now.
    pub fn invalidate(&self, key: &str) {
        self.slots().remove(key);
    }

    /// Invalidates now, and again when the guard is dropped, however the write ends.
    #[must_use]
    pub fn writing(&self, key: &str) -> InvalidateOnDrop<'_, T> {
        self.invalidate(key);
        InvalidateOnDrop { reads: self, key: key.to_owned() }
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<String, Slot<T>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Invalidates its key when it is dropped. See [`SharedRead::writing`].
pub struct InvalidateOnDrop<'a, T> {
    reads: &'a SharedRead<T>,
    key: String,
}

impl<T> Drop for InvalidateOnDrop<'_, T> {
    fn drop(&mut self) {
        self.reads.invalidate(&self.key);
    }
}

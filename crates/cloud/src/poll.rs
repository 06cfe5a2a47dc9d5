//! The one loop that waits for something to finish, and the budget that a provider's waits share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use poolwright_model::Job;
use tokio::time::Instant;

use crate::Error;

const REPORT_EVERY: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// The part of a budget's refill that long operations share. The rest builds up for short ones.
const LONG_SHARE: f64 = 0.7;

/// What one poll of an operation found.
pub enum PollStatus<T> {
    /// The operation has ended, with this result.
    Done(T),
    /// The operation has not ended yet.
    Running {
        /// The operation's state, for the log.
        status: String,
        /// How long the server asked us to wait before the next poll.
        retry_after: Option<Duration>,
    },
}

impl<T> PollStatus<T> {
    /// Still running, with no `Retry-After`.
    pub fn running(status: impl Into<String>) -> Self {
        Self::Running { status: status.into(), retry_after: None }
    }
}

/// How often all the operations of one provider may be polled: a token bucket, like the cloud's own.
///
/// The more operations run, the less often each is polled. One that has only just begun is polled up to four times as
/// often as the others, so that short operations are still seen promptly.
pub struct PollBudget {
    burst: u32,
    /// How long the bucket takes to regain one token.
    refill: Duration,
    waiters: AtomicU32,
    /// When the bucket is full again.
    full_at: Mutex<Option<Instant>>,
}

/// Counts as one of a budget's waiters until it is dropped.
struct Waiter<'a>(&'a AtomicU32);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl PollBudget {
    /// Allows `burst` polls at once, and one more for each `refill` that passes.
    pub const fn new(burst: u32, refill: Duration) -> Self {
        Self { burst, refill, waiters: AtomicU32::new(0), full_at: Mutex::new(None) }
    }

    /// Calls `check` until it is done, fails, or the job ends. `what` completes "waiting for ...".
    pub async fn poll<T, F>(&self, what: &str, job: &Job, mut check: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<PollStatus<T>, Error>>,
    {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        let _waiter = Waiter(&self.waiters);
        let started = Instant::now();
        let mut reported: Option<(String, Instant)> = None;
        loop {
            let (status, retry_after) = match check().await? {
                PollStatus::Done(outcome) => return Ok(outcome),
                PollStatus::Running { status, retry_after } => (status, retry_after),
            };
            // The first poll's token is taken with the second's, so an operation that ends at once never waits.
            let cost = if reported.is_none() { 2 } else { 1 };
            let waited = started.elapsed();
            if reported.as_ref().is_none_or(|(last, at)| *last != status || at.elapsed() >= REPORT_EVERY) {
                log::info!("Waiting for {what}: {status:?} after {} s", waited.as_secs());
                reported = Some((status, Instant::now()));
            }
            let alone = waited.clamp(FIRST_PAUSE, Duration::from_millis(500)).max(waited / 12);
            let asked = retry_after.filter(|asked| !asked.is_zero());
            let own = asked.unwrap_or(alone);
            pause(own, what, job).await?;
            // Computed after the first pause, so that operations which start together have all been counted.
            pause(self.fair_share_delay(waited).saturating_sub(own), what, job).await?;
            pause(self.spend(cost), what, job).await?;
        }
    }

    /// The delay that shares the refill among concurrent operations. It grows until it reaches an equal share, and is
    /// zero for an operation that runs alone.
    fn fair_share_delay(&self, waited: Duration) -> Duration {
        let waiters = self.waiters.load(Ordering::Relaxed);
        let share = (self.refill * waiters.saturating_sub(1)).div_f64(LONG_SHARE);
        (waited / 2).clamp(share / 4, share)
    }

    /// Takes tokens from the bucket, and returns how long to wait until they are available.
    fn spend(&self, polls: u32) -> Duration {
        let mut full_at = self.full_at.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let debt = full_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now)) + self.refill * polls;
        *full_at = Some(now + debt);
        debt.saturating_sub(self.refill * self.burst)
    }
}

/// Like [`PollBudget::poll`], for a wait that shares no limit with others.
///
/// The end is noticed within a second or a tenth of the wait, whichever is more, unless the server asks for longer.
pub async fn poll<T, F>(what: &str, job: &Job, check: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<PollStatus<T>, Error>>,
{
    PollBudget::new(0, Duration::ZERO).poll(what, job, check).await
}

/// Sleeps, unless the job ends first.
pub async fn pause(length: Duration, what: &str, job: &Job) -> Result<(), Error> {
    tokio::select! {
        biased;
        error = ended(what, job) => Err(error),
        () = tokio::time::sleep(length) => Ok(()),
    }
}

/// Completes when the user stops the job or its time is up.
pub async fn ended(what: &str, job: &Job) -> Error {
    // The job's clock may be paused or renewed meanwhile.
    let timed_out = async {
        while let Some(left) = Some(job.remaining(Instant::now().into_std())).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left.max(Duration::from_millis(10))).await;
        }
    };
    tokio::select! {
        biased;
        () = job.stop.requested() => Error::Stopped { waiting_for: what.to_owned() },
        () = timed_out => Error::TimedOut { limit: job.timeout, waiting_for: what.to_owned() },
    }
}

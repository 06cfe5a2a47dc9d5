//! The one loop that waits for something to finish.

use std::time::Duration;

use poolwright_model::Job;
use tokio::time::Instant;

use crate::Error;

const REPORT_EVERY: Duration = Duration::from_secs(30);

pub enum Progress<T> {
    Done(T),
    /// `status` goes to the log. `retry_after` is how long the server asked us to wait.
    Running {
        status: String,
        retry_after: Option<Duration>,
    },
}

impl<T> Progress<T> {
    pub fn running(status: impl Into<String>) -> Self {
        Self::Running { status: status.into(), retry_after: None }
    }
}

/// Calls `check` until it is done, fails, or the job ends. `what` completes "waiting for ...".
///
/// The end is noticed within a second or a tenth of the wait, whichever is more, unless the server asks for longer.
pub async fn poll<T, F>(what: &str, job: &Job, mut check: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<Progress<T>, Error>>,
{
    let started = Instant::now();
    let mut reported: Option<(String, Instant)> = None;
    loop {
        let (status, retry_after) = match check().await? {
            Progress::Done(outcome) => return Ok(outcome),
            Progress::Running { status, retry_after } => (status, retry_after),
        };
        let waited = started.elapsed();
        if reported.as_ref().is_none_or(|(last, at)| *last != status || at.elapsed() >= REPORT_EVERY) {
            log::info!("Waiting for {what}: {status:?} after {} s", waited.as_secs());
            reported = Some((status, Instant::now()));
        }
        let pace = waited.clamp(Duration::from_millis(50), Duration::from_millis(500)).max(waited / 12);
        pause(retry_after.filter(|asked| !asked.is_zero()).unwrap_or(pace), what, job).await?;
    }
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

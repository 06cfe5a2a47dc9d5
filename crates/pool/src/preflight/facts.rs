//! Facts from the live cloud. Each is read once a run, within a time limit, and may stay unknown.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use poolwright_cloud::Error;
use poolwright_model::Job;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use crate::lock;

/// The time limit for all of one resource's reads. Azure takes about nine seconds to list one region's sizes.
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// One kind of fact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    /// As a warning names it: "quota".
    pub what: &'static str,
    /// The action or permission that reading it takes.
    pub right: &'static str,
}

/// Why a fact is unknown.
#[derive(Clone, Debug, PartialEq)]
enum ReadFailure {
    Forbidden,
    Slow,
    /// The object does not exist in the cloud, as when the same plan creates it.
    Absent,
    Failed(String),
}

impl From<Error> for ReadFailure {
    fn from(error: Error) -> Self {
        log::info!("A read for preflight failed: {:?}", error.to_string());
        // The messages leave out the path, so that the same failure in three zones is reported once.
        match error {
            _ if error.is_interruption() => Self::Slow,
            _ if error.has_status(403) => Self::Forbidden,
            _ if error.has_status(400) || error.has_status(404) => Self::Absent,
            Error::Refused(refusal) => Self::Failed(format!("The cloud answered {}.", refusal.status)),
            Error::Unexpected { .. } => Self::Failed("The reply is not what the API sends.".to_owned()),
            Error::NoReply { .. } => Self::Failed("The connection ended with no reply.".to_owned()),
            error => Self::Failed(error.to_string().lines().next().unwrap_or_default().to_owned()),
        }
    }
}

/// The reads for one resource's plan: their shared deadline, and which of them failed.
pub struct FactReads {
    /// The job to send the requests under.
    pub job: Job,
    deadline: Instant,
    gaps: Mutex<Vec<(Source, ReadFailure)>>,
}

impl FactReads {
    /// Starts the time limit that all of the resource's reads share.
    pub fn start(job: &Job) -> Self {
        let job = job.follow_up(job.stop.clone(), TIME_LIMIT);
        Self { job, deadline: Instant::now() + TIME_LIMIT, gaps: Mutex::default() }
    }

    async fn in_time<T>(&self, read: impl Future<Output = Result<T, Error>>) -> Result<T, ReadFailure> {
        Ok(timeout_at(self.deadline, read).await.map_err(|_| ReadFailure::Slow)??)
    }

    async fn settle<T>(&self, source: Source, read: impl Future<Output = Result<T, ReadFailure>>) -> Option<T> {
        let outcome = tokio::select! {
            biased;
            () = self.job.stop.requested() => return None,
            outcome = read => outcome,
        };
        outcome.map_err(|failure| lock(&self.gaps).push((source, failure))).ok()
    }

    pub(super) fn lacks_a_right(&self) -> bool {
        lock(&self.gaps).iter().any(|(_, failure)| *failure == ReadFailure::Forbidden)
    }

    /// One sentence for each cause of failure, with the facts that were not read because of it.
    pub(super) fn gaps(&self) -> Vec<String> {
        let mut causes: Vec<(String, Vec<&str>)> = Vec::new();
        let mut gaps = lock(&self.gaps).clone();
        gaps.sort_by_key(|(source, _)| source.what);
        for (source, failure) in gaps {
            let cause = match failure {
                ReadFailure::Absent => continue,
                ReadFailure::Forbidden => format!("This identity lacks {}.", source.right),
                ReadFailure::Slow => format!("The cloud gave no answer within {} seconds.", TIME_LIMIT.as_secs()),
                ReadFailure::Failed(why) => why,
            };
            match causes.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, sources)) if sources.contains(&source.what) => {}
                Some((_, sources)) => sources.push(source.what),
                None => causes.push((cause, vec![source.what])),
            }
        }
        causes.iter().map(|(cause, sources)| format!("Not read: {}. {cause}", sources.join(", "))).collect()
    }
}

type Slot<T> = Arc<OnceCell<Result<Arc<T>, ReadFailure>>>;

/// The facts of one kind, by key. A failure is remembered too, so that fifty pools do not each wait for it.
pub struct FactCache<T> {
    source: Source,
    slots: Mutex<HashMap<String, Slot<T>>>,
    /// One read of this kind has run out of time, so no other is started.
    is_slow: AtomicBool,
}

impl<T> FactCache<T> {
    /// An empty cache. `source` names it in warnings.
    pub fn new(source: Source) -> Self {
        Self { source, slots: Mutex::default(), is_slow: AtomicBool::new(false) }
    }

    /// What an earlier [`Self::get`] found, with no request.
    pub fn known(&self, key: &str) -> Option<Arc<T>> {
        lock(&self.slots).get(&key.to_lowercase())?.get()?.clone().ok()
    }

    /// `None` if the fact is unknown. Keys are compared without case.
    pub async fn get(
        &self,
        key: &str,
        reading: &FactReads,
        read: impl Future<Output = Result<T, Error>>,
    ) -> Option<Arc<T>> {
        let slot = lock(&self.slots).entry(key.to_lowercase()).or_default().clone();
        let fill = || async {
            if self.is_slow.load(Ordering::Relaxed) {
                return Err(ReadFailure::Slow);
            }
            let outcome = reading.in_time(read).await;
            self.is_slow
                .fetch_or(outcome.as_ref().is_err_and(|failure| *failure == ReadFailure::Slow), Ordering::Relaxed);
            outcome.map(Arc::new)
        };
        reading.settle(self.source, async { slot.get_or_init(fill).await.clone() }).await
    }
}

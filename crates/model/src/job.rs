//! The limits on one create, read, update or delete.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::Stop;

#[derive(Clone)]
pub struct Job {
    pub stop: Stop,
    pub timeout: Duration,
    started: Arc<OnceLock<Instant>>,
}

impl Job {
    pub fn new(stop: Stop, timeout: Duration) -> Self {
        Self { stop, timeout, started: Arc::default() }
    }

    /// The time left. The first call starts the count, and callers bring the clock so that tests can bring their own.
    pub fn remaining(&self, now: Instant) -> Duration {
        self.timeout.saturating_sub(now.saturating_duration_since(*self.started.get_or_init(|| now)))
    }
}

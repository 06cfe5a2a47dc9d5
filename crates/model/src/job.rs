//! The limits on one create, read, update or delete.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::{Diagnostic, Diagnostics, Stop};

#[derive(Clone)]
pub struct Job {
    pub stop: Stop,
    pub timeout: Duration,
    started: Arc<OnceLock<Instant>>,
    warnings: Arc<Mutex<Diagnostics>>,
}

impl Job {
    pub fn new(stop: Stop, timeout: Duration) -> Self {
        Self { stop, timeout, started: Arc::default(), warnings: Arc::default() }
    }

    /// The time left. The first call starts the count, and callers bring the clock so that tests can bring their own.
    pub fn remaining(&self, now: Instant) -> Duration {
        self.timeout.saturating_sub(now.saturating_duration_since(*self.started.get_or_init(|| now)))
    }

    /// Tells the user something at the end of an apply or a plan, however it turns out.
    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

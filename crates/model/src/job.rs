//! The limits on one create, read, update or delete.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Diagnostic, Diagnostics, Stop};

/// An operation's time limit, stop signal and warnings. Callers pass the current time in, so that tests can fake it.
#[derive(Clone)]
pub struct Job {
    /// Fires when the user interrupts the engine.
    pub stop: Stop,
    /// From the `timeouts` block, or the resource's default.
    pub timeout: Duration,
    /// Whether the user wrote the time limit, as opposed to leaving it to the default.
    pub is_timeout_written: bool,
    clock: Arc<Mutex<Clock>>,
    warnings: Arc<Mutex<Diagnostics>>,
}

#[derive(Default)]
struct Clock {
    spent: Duration,
    /// When `spent` was last brought up to date. `None` until the count starts.
    read_at: Option<Instant>,
    pauses: u32,
}

impl Job {
    /// A job whose time limit is a default one.
    pub fn new(stop: Stop, timeout: Duration) -> Self {
        Self { stop, timeout, is_timeout_written: false, clock: Arc::default(), warnings: Arc::default() }
    }

    /// Work with limits of its own, such as a clean-up, whose warnings are this job's.
    pub fn follow_up(&self, stop: Stop, timeout: Duration) -> Self {
        Self { warnings: self.warnings.clone(), ..Self::new(stop, timeout) }
    }

    /// The time left. The first call starts the count.
    pub fn remaining(&self, now: Instant) -> Duration {
        self.timeout.saturating_sub(self.clock(now).spent)
    }

    /// Restarts a default timeout, as the work has advanced. A timeout that the user wrote is never restarted.
    pub fn renew(&self, now: Instant) {
        if !self.is_timeout_written {
            self.clock(now).spent = Duration::ZERO;
        }
    }

    /// Stops the count until a matching [`Self::resume`].
    pub fn pause(&self, now: Instant) {
        self.clock(now).pauses += 1;
    }

    /// Ends one [`Self::pause`].
    pub fn resume(&self, now: Instant) {
        let mut clock = self.clock(now);
        clock.pauses = clock.pauses.saturating_sub(1);
    }

    fn clock(&self, now: Instant) -> MutexGuard<'_, Clock> {
        let mut clock = self.clock.lock().unwrap_or_else(PoisonError::into_inner);
        let read_at = clock.read_at.unwrap_or(now);
        if clock.pauses == 0 {
            clock.spent += now.saturating_duration_since(read_at);
        }
        clock.read_at = Some(read_at.max(now));
        clock
    }

    /// Tells the user something at the end of an apply or a plan, however it turns out.
    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Returns the warnings so far, and forgets them.
    pub fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_not_counted_and_only_a_default_limit_is_renewed() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        for (is_timeout_written, left_after_renewal) in [(false, 60), (true, 45)] {
            let job = Job { is_timeout_written, ..Job::new(Stop::default(), Duration::from_secs(60)) };
            job.remaining(at(0));
            job.pause(at(10));
            job.pause(at(20));
            job.resume(at(100));
            job.resume(at(200));
            assert_eq!(job.remaining(at(205)).as_secs(), 45);
            job.renew(at(205));
            assert_eq!(job.remaining(at(205)).as_secs(), left_after_renewal);
        }
    }
}

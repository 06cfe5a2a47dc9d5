//! Which failures are worth another try, and how long to wait first.

use std::time::Duration;

use http::StatusCode;
use poolwright_net::Backoff;

use crate::Refusal;

/// What a failure means for the next try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The same request would fail again.
    Permanent,
    /// Throttled, or another operation is running. Nothing was done; try again for as long as the job may take.
    Busy,
    /// A conflict of a kind that we do not know. Nothing was done; it is tried for a few minutes, and then shown.
    UnknownConflict,
    /// The server or the network failed. A write may have taken effect.
    Fault,
}

impl FailureKind {
    /// Classifies by the HTTP status alone. A cloud's classifier falls back on this.
    pub fn by_status(refusal: &Refusal) -> Self {
        Self::of(refusal.status)
    }

    pub(crate) fn of(status: StatusCode) -> Self {
        match status.as_u16() {
            429 => Self::Busy,
            408 | 500 | 502..=504 => Self::Fault,
            _ => Self::Permanent,
        }
    }
}

const BACKOFF: Backoff = Backoff::up_to(Duration::from_secs(30));

/// The pause after `failures` faults in a row. It doubles each time.
pub fn after_fault(failures: u32) -> Duration {
    BACKOFF.after_failures(failures)
}

/// The pause before a busy API is asked again. Refused writes count against its limits, so this is slower than a poll.
pub fn while_busy(waited: Duration) -> Duration {
    BACKOFF.after_waiting(waited)
}

//! The wait before a failed request is sent again. The cloud client and the Kubernetes client both use this schedule.

use std::time::Duration;

/// Exponential backoff with jitter: each delay is twice the one before, up to a cap.
///
/// It only says how long to wait. The caller decides when to give up, and whether a `Retry-After` comes first.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after the first failure.
    pub first: Duration,
    /// The longest delay, before jitter.
    pub cap: Duration,
}

impl Backoff {
    /// The schedule for a server that fails. It starts at 200 ms.
    pub const fn up_to(cap: Duration) -> Self {
        Self { first: Duration::from_millis(200), cap }
    }

    /// The delay after this many failures in a row.
    pub fn after_failures(self, failures: u32) -> Duration {
        jitter(self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(self.cap))
    }

    /// The delay for a caller that knows how long it has waited, and not how often: half of that time.
    pub fn after_waiting(self, waited: Duration) -> Duration {
        jitter((waited / 2).max(self.first).min(self.cap))
    }
}

/// Lengthens a delay by up to a quarter, so that clients which failed together do not retry together.
///
/// It never shortens one, so it may be applied to a `Retry-After`.
pub fn jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKOFF: Backoff = Backoff::up_to(Duration::from_secs(1));

    /// Checks that the delays fill the range from `millis` to a quarter more, and stay inside it.
    #[track_caller]
    fn assert_spread_from(millis: u64, delay: impl Fn() -> Duration) {
        fastrand::seed(millis);
        let mut delays = [(); 200].map(|()| delay());
        delays.sort();
        let (least, [shortest, .., longest]) = (Duration::from_millis(millis), delays);
        assert!((least..least.mul_f64(1.05)).contains(&shortest), "{shortest:?}");
        assert!((least.mul_f64(1.2)..=least.mul_f64(1.25)).contains(&longest), "{longest:?}");
    }

    #[test]
    fn the_delay_doubles_with_each_failure_up_to_the_cap() {
        for (failures, millis) in [(0, 200), (1, 200), (2, 400), (3, 800), (4, 1000), (u32::MAX, 1000)] {
            assert_spread_from(millis, || BACKOFF.after_failures(failures));
        }
    }

    #[test]
    fn the_delay_is_half_of_the_time_waited_within_the_same_limits() {
        for (waited, millis) in [(0, 200), (1, 500), (u64::MAX, 1000)] {
            assert_spread_from(millis, || BACKOFF.after_waiting(Duration::from_secs(waited)));
        }
    }
}

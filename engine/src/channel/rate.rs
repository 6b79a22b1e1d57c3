//! So much of something in a second.

use std::time::{Duration, Instant};

/// A token bucket that can be overdrawn. It keeps only the moment up to which the rate has been spent,
/// so those who reserve a part of the future are served in order.
#[derive(Clone, Debug)]
pub(crate) struct Rate {
    per_second: f64,
    burst: Duration,
    spent_until: Instant,
}

impl Rate {
    /// What has gone unused is saved up for `burst`, or for as long as one takes.
    pub(crate) fn new(per_second: usize, burst: Duration, now: Instant) -> Self {
        let mut rate = Self { per_second: per_second as f64, burst, spent_until: now };
        rate.burst = burst.max(rate.time_for(1));
        rate
    }

    /// How many may be spent now.
    pub(crate) fn available(&self, now: Instant) -> usize {
        let saved = (now + self.burst).saturating_duration_since(self.spent_until.max(now));
        // Times are rounded to nanoseconds, which must not cost a whole one.
        (saved.as_secs_f64() * self.per_second + 1e-3) as usize
    }

    /// Spends `count`, available or not. Returns when they will have been earned.
    pub(crate) fn spend(&mut self, count: usize, now: Instant) -> Instant {
        self.spent_until = self.spent_until.max(now) + self.time_for(count);
        now + self.spent_until.saturating_duration_since(now + self.burst)
    }

    /// Undoes the spending of `count`.
    pub(crate) fn refund(&mut self, count: usize) {
        self.spent_until = self.spent_until.checked_sub(self.time_for(count)).unwrap_or(self.spent_until);
    }

    /// When one is next available.
    pub(crate) fn next_at(&self, now: Instant) -> Instant {
        self.clone().spend(1, now)
    }

    /// How many are earned in `time`.
    pub(crate) fn within(&self, time: Duration) -> usize {
        (time.as_secs_f64() * self.per_second) as usize
    }

    fn time_for(&self, count: usize) -> Duration {
        Duration::from_secs_f64(count as f64 / self.per_second)
    }
}

//! A token bucket that keeps only the moment up to which it has been spent.

use std::time::{Duration, Instant};

pub(super) struct Rate {
    each: Duration,
    burst: Duration,
    spent_until: Instant,
}

impl Rate {
    pub(super) fn new(per_second: usize, burst: Duration, now: Instant) -> Self {
        let each = Duration::from_secs(1) / per_second as u32;
        Self { each, burst: burst.max(each), spent_until: now }
    }

    pub(super) fn available(&self, now: Instant) -> usize {
        usize::from(self.next_at(now) <= now)
    }

    pub(super) fn spend(&mut self, count: u32, now: Instant) {
        self.spent_until = self.spent_until.max(now) + self.each * count;
    }

    pub(super) fn next_at(&self, now: Instant) -> Instant {
        now + (self.spent_until.max(now) + self.each).saturating_duration_since(now + self.burst)
    }
}

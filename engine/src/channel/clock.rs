//! A turn's time, and moments small enough for every connection to keep a few.

use std::num::NonZero;
use std::time::{Duration, Instant};

/// A wake-up may come early, and this keeps it within a [`Tick`]'s range.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);

/// Milliseconds on a loop's clock. They wrap around, so they mean the moment within 24 days of now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tick(NonZero<u32>);

impl Default for Tick {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Tick {
    /// For the one tick in 49 days that has no number, the next one stands in.
    #[inline]
    fn new(millis: u64) -> Self {
        Self(NonZero::new(millis as u32).unwrap_or(NonZero::<u32>::MIN))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// The time at which the turn began.
    pub(crate) now: Instant,
    epoch: Instant,
    pub(crate) since_epoch: Duration,
    millis: u64,
}

impl Clock {
    pub(crate) fn new(now: Instant) -> Self {
        Self { now, epoch: now, since_epoch: Duration::ZERO, millis: 1 }
    }

    #[inline]
    pub(crate) fn set(&mut self, now: Instant) {
        (self.now, self.since_epoch) = (now, now - self.epoch);
        self.millis = self.since_epoch.as_millis() as u64 + 1;
    }

    /// A moment as a number other than 0, for other threads to read.
    pub(super) fn stamp(&self, moment: Instant) -> u32 {
        let millis =
            if moment == self.now { self.millis } else { (moment - self.epoch).as_millis() as u64 + 1 };
        Tick::new(millis).0.get()
    }

    /// The age of a stamp, if it is one. It may have been made after the caller looked at the time.
    pub(super) fn time_since(stamp: u32, since_epoch: Duration) -> Option<Duration> {
        let millis = (since_epoch.as_millis() as u32).wrapping_add(1).wrapping_sub(stamp) as i32;
        (stamp != 0).then(|| Duration::from_millis(millis.max(0) as u64))
    }

    #[inline]
    pub(super) fn tick(&self) -> Tick {
        Tick::new(self.millis)
    }

    pub(super) fn after(&self, delay: Duration) -> Tick {
        let since_epoch = self.now - self.epoch + delay.min(LONGEST_SLEEP);
        Tick::new((since_epoch.as_nanos().div_ceil(1_000_000) as u64).max(self.millis) + 1)
    }

    /// How far `tick` lies ahead, in milliseconds.
    #[inline]
    pub(super) fn until(&self, tick: Tick) -> i32 {
        tick.0.get().wrapping_sub(self.millis as u32) as i32
    }

    /// The time since `tick`, which is moved up to `longest` ago so that it never wraps.
    pub(super) fn age(&self, tick: &mut Tick, longest: Duration) -> Duration {
        let age = (self.tick().0.get().wrapping_sub(tick.0.get()) as u64).min(longest.as_millis() as u64);
        *tick = Tick::new(self.millis.wrapping_sub(age));
        Duration::from_millis(age)
    }

    #[inline]
    pub(super) fn instant(&self, tick: Tick) -> Instant {
        self.epoch + Duration::from_millis(self.millis.saturating_add_signed(self.until(tick) as i64 - 1))
    }
}

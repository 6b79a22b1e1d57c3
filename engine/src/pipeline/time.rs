//! What a handler can know of time at no cost for each message.

use std::time::{Duration, Instant};

use super::context::Phase;
use super::port::Wire;
use super::{Chain, Context, Interests};

/// How long a channel has been quiet, to the millisecond and up to [`LONGEST`](Self::LONGEST).
/// A peer that is slowly taking queued bytes counts as active in both directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdleTimes {
    /// Since bytes last arrived. It stays zero while this side has paused reading; a pause that the peer
    /// causes, by not taking bytes, stops no clock.
    pub read: Duration,
    /// Since bytes last left.
    pub write: Duration,
}

impl IdleTimes {
    /// Longer times read as this.
    pub const LONGEST: Duration = Duration::from_secs(20 * 24 * 3600);

    /// Whether bytes have arrived within `time`, allowing for the rounding of [`read`](Self::read).
    pub fn has_read_within(&self, time: Duration) -> bool {
        self.read <= time + Duration::from_millis(1)
    }
}

impl Context<'_> {
    /// The time at which the loop's turn began. A test channel has its own clock.
    pub fn now(&self) -> Instant {
        self.wire.host.now()
    }

    /// How long the channel has been quiet. This asks the kernel, so it belongs in a timer.
    pub fn idle_times(&mut self) -> IdleTimes {
        self.wire.host.idle_times(self.wire.port)
    }

    /// Has [`on_wake`](super::Handler::on_wake) called after `delay`, or sooner. Unlike a timer it
    /// allocates nothing, which suits a keepalive on very many channels. A channel has one wake-up, the
    /// earliest that was asked for, so a handler that is woken looks at the time and asks again.
    pub fn wake_after(&mut self, delay: Duration) {
        self.wire.host.wake_after(delay);
    }
}

impl Chain {
    pub(crate) fn wake(&mut self, wire: &mut Wire<'_>) {
        for index in 0..self.stages.len() {
            if self.stages[index].declared.contains(Interests::LIFECYCLE) {
                self.notify(wire, index, |handler, cx| {
                    cx.phase = Phase::Alerting;
                    handler.on_wake(cx)
                });
            }
        }
    }
}

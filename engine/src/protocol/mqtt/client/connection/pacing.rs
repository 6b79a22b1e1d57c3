//! Lets acknowledgements gather while messages come in a dense stream of small reads, where a send for
//! each would cost more than all the rest.

use std::time::{Duration, Instant};

use crate::Context;

const LONGEST_WAIT: Duration = Duration::from_millis(1);

/// Below the 20 that brokers commonly keep in flight.
const MOST_GATHERED: usize = 16;

/// Quick reads in a row before any acknowledgement waits.
const DENSE_FROM: isize = 64;

/// A wait that ran out may have stalled a broker with a small window, so the next comes much later.
const PENALTY: isize = 4096;

#[derive(Default)]
pub(super) struct Pacing {
    /// The messages that have come since acknowledgements last went out.
    pub(super) gathered: usize,
    quick_reads: isize,
    last_read: Option<Instant>,
    waiting_since: Option<Instant>,
}

impl Pacing {
    /// After a read: whether its acknowledgements may wait. `window` is what the client lets be in flight.
    pub(super) fn may_wait(&mut self, cx: &mut Context<'_>, window: usize) -> bool {
        let now = cx.now();
        let is_quick = self.last_read.replace(now).is_some_and(|last| now - last < LONGEST_WAIT / 2);
        self.quick_reads =
            if is_quick { self.quick_reads.saturating_add(1) } else { self.quick_reads.min(0) };
        let may_wait = self.quick_reads >= DENSE_FROM && self.gathered < MOST_GATHERED.min(window / 2);
        if may_wait && self.waiting_since.is_none() {
            self.waiting_since = Some(now);
            cx.wake_after(LONGEST_WAIT);
        }
        may_wait
    }

    /// At a wake-up: whether the wait is over.
    pub(super) fn is_over(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(since) = self.waiting_since else { return false };
        let left = LONGEST_WAIT.saturating_sub(cx.now() - since);
        if !left.is_zero() {
            cx.wake_after(left);
        } else if self.last_read.is_some_and(|last| cx.now() - last >= LONGEST_WAIT / 2) {
            self.quick_reads = -PENALTY;
        }
        left.is_zero()
    }

    pub(super) fn note_sent(&mut self) {
        (self.gathered, self.waiting_since) = (0, None);
    }
}

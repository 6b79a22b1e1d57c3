//! Pings, after a silence in either direction: a client that only receives has to show that it is alive,
//! and one that only sends has to find out that the broker is.

use std::time::{Duration, Instant};

use crate::protocol::mqtt::writing::PINGREQ;
use crate::{CloseReason, Context};

#[derive(Default)]
pub(super) struct Keepalive {
    /// Zero for none.
    interval: Duration,
    pinged_at: Option<Instant>,
}

impl Keepalive {
    pub(super) fn start(&mut self, cx: &mut Context<'_>, interval: Duration) {
        self.interval = interval;
        self.check(cx);
    }

    pub(super) fn check(&mut self, cx: &mut Context<'_>) {
        if self.interval.is_zero() {
            return;
        }
        let (now, idle) = (cx.now(), cx.idle_times());
        self.pinged_at.take_if(|at| idle.has_read_within(now - *at));
        let silence = self.pinged_at.map_or(idle.read.max(idle.write), |at| now - at);
        if silence < self.interval {
            cx.wake_after(self.interval - silence);
        } else if self.pinged_at.is_some() {
            let _ = cx.channel().abort_with(CloseReason::Idle);
        } else {
            cx.emit(PINGREQ);
            self.pinged_at = Some(now);
            cx.wake_after(self.interval);
        }
    }
}

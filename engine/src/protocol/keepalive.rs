//! Pings a silent connection, and gives up on a peer that stays silent.

use std::time::{Duration, Instant};

use crate::{CloseReason, Context};

#[derive(Clone, Copy)]
pub(super) struct Keepalive {
    /// The silence in either direction before a ping: a side that only receives has to show that it is
    /// alive, and one that only sends has to find out that its peer is.
    pub(super) interval: Duration,
    /// The peer's time to answer, if there is a limit.
    pub(super) timeout: Option<Duration>,
}

impl Keepalive {
    /// For each wake-up, of which it asks for the next. Returns whether to send a ping now.
    /// `pinged_at` is when the oldest unanswered one left.
    pub(super) fn check(self, cx: &mut Context<'_>, pinged_at: &mut Option<Instant>) -> bool {
        let (now, idle) = (cx.now(), cx.idle_times());
        // Any byte answers a ping, since the pong itself may be stuck behind a long message.
        pinged_at.take_if(|at| idle.has_read_within(now - *at));

        // While we pause reading, pings are all that the peer hears of us.
        let silence = if pinged_at.is_some() { idle.write } else { idle.read.max(idle.write) };
        let is_due = silence >= self.interval;
        let until_ping = if is_due { self.interval } else { self.interval - silence };
        if is_due {
            pinged_at.get_or_insert(now);
        }
        let patience = pinged_at.zip(self.timeout).map(|(at, timeout)| timeout.saturating_sub(now - at));
        if patience == Some(Duration::ZERO) {
            let _ = cx.channel().abort_with(CloseReason::Idle);
            return false;
        }
        cx.wake_after(patience.map_or(until_ping, |it| it.min(until_ping)));
        is_due
    }
}

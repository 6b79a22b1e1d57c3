//! What happens by the clock: the user's timers, and the watch on a peer that takes no bytes.

use std::time::{Duration, Instant};

use super::Visit;
use super::link::Flags;
use crate::pipeline::CloseReason;

/// The kernel has no event for "all acknowledged", so a closing channel looks, ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(10);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// How long a peer that has everything may go on sending before the socket is closed under it.
const GRACE_FOR_A_TALKING_PEER: Duration = Duration::from_secs(1);

/// A timeout is noticed within this fraction of its length.
const LOOKS_PER_TIMEOUT: u32 = 8;

pub(super) struct Watch {
    pub(super) next_look: Instant,
    /// How many bytes the peer had acknowledged, and when that last changed.
    acknowledged: u64,
    progressed: Instant,
}

impl Visit<'_> {
    #[inline(always)]
    pub(super) fn has_due_deadline(&self) -> bool {
        let in_rare = self.io.link.rare.as_ref().and_then(|rare| rare.deadline());
        in_rare.is_some_and(|it| it <= self.io.clock.now) || self.is_time_to_wake()
    }

    #[inline(always)]
    fn is_time_to_wake(&self) -> bool {
        self.io.link.wake_at.is_some_and(|tick| self.io.clock.until(tick) <= 0)
    }

    #[inline]
    pub(super) fn run_deadlines(&mut self) {
        if self.has_due_deadline() {
            self.look_at_progress();
            self.run_timers();
            self.wake_handlers();
        }
    }

    fn wake_handlers(&mut self) {
        if self.is_time_to_wake() && !self.io.has_ended() {
            self.io.link.wake_at = None;
            let (chain, mut wire) = self.wired();
            chain.wake(&mut wire);
            self.settle_failures();
        }
    }

    fn run_timers(&mut self) {
        let now = self.io.clock.now;
        while self.port.messages_left > 0
            && !self.io.has_ended()
            && let Some(timer) = self.io.link.rare().timers.pop_due(now)
        {
            let (chain, mut wire) = self.wired();
            let again = timer.fire(now, |(at, callback)| chain.run_at(&mut wire, *at, callback));
            if let Some(timer) = again {
                self.io.link.rare().timers.push(timer);
            }
            self.port.count_messages(1);
            self.settle_failures();
        }
    }

    /// Starts or stops the watch, as the channel's state asks.
    #[inline]
    pub(super) fn watch_progress(&mut self) {
        let io = &mut self.io;
        if !io.is(Flags::CLOSING) && io.link.bytes_behind() <= io.settings().options.pause_mark {
            if let Some(rare) = &mut io.link.rare {
                rare.watch = None;
            }
        } else if io.link.rare().watch.is_none() {
            let now = io.settings().home.now();
            let watch =
                Watch { next_look: now + FIRST_LOOK, acknowledged: self.acknowledged(), progressed: now };
            self.io.link.rare().watch = Some(Box::new(watch));
        }
    }

    fn acknowledged(&mut self) -> u64 {
        let sent = self.io.link.sent + u64::from(self.io.is(Flags::SENT_FIN));
        sent.saturating_sub(self.io.transport.unacknowledged() as u64)
    }

    fn look_at_progress(&mut self) {
        let now = self.io.clock.now;
        let Some(mut watch) = self.io.link.rare().watch.take_if(|watch| watch.next_look <= now) else {
            return;
        };
        // A slow reader may have made room, yet too little for the kernel to raise an event.
        self.io.link.flags |= Flags::WRITABLE;
        self.io.send_backlog(self.port);
        let acknowledged = self.acknowledged();
        if acknowledged != watch.acknowledged {
            (watch.acknowledged, watch.progressed) = (acknowledged, now);
        }

        let io = &mut self.io;
        let (options, stalled) = (&io.settings().options, now.saturating_duration_since(watch.progressed));
        let (timeout, reason, longest_wait) = match io.is(Flags::CLOSING) {
            true => (options.close_timeout, CloseReason::CloseTimeout, LONGEST_BETWEEN_LOOKS),
            false => (options.stall_timeout, CloseReason::SlowConsumer, Duration::MAX),
        };
        if io.is(Flags::CLOSING) && acknowledged > io.link.sent {
            let is_talking = io.is(Flags::HEARD_INPUT | Flags::READABLE);
            if !is_talking || stalled >= GRACE_FOR_A_TALKING_PEER.min(timeout) {
                return io.end_cleanly(self.port);
            }
        } else if stalled >= timeout {
            return io.end(self.port, reason);
        }
        io.link.flags -= Flags::HEARD_INPUT;
        let wait = stalled.min(longest_wait).min(timeout / LOOKS_PER_TIMEOUT).max(FIRST_LOOK);
        watch.next_look = now + wait.min(timeout - stalled);
        io.link.rare().watch = Some(watch);
    }
}

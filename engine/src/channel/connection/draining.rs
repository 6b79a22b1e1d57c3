//! The loop's side of a drain.

use std::time::Instant;

use super::Visit;
use super::link::Flags;
use crate::channel::Drain;
use crate::log;
use crate::pipeline::Signals;

pub(super) struct Draining {
    pub(super) order: Drain,
    is_working: bool,
}

impl Draining {
    pub(super) fn deadline(&self) -> Instant {
        if self.is_working { self.order.close_at } else { self.order.deadline }
    }
}

impl Visit<'_> {
    pub(super) fn begin_draining(&mut self, order: Drain) {
        if let Some(draining) = &mut self.io.link.rare().draining {
            return draining.order.merge(order);
        }
        self.io.link.rare().draining = Some(Box::new(Draining { order, is_working: true }));
        self.announce_draining();
    }

    /// Handlers that wait for a handshake hear of a drain when they have opened.
    pub(super) fn announce_draining(&mut self) {
        let has_begun = self.io.link.rare.as_ref().is_some_and(|rare| rare.draining.is_some());
        if has_begun && self.io.is(Flags::OPENED) && !self.io.is(Flags::WANTS_CLOSE) {
            let (chain, mut wire) = self.wired();
            chain.announce_draining(&mut wire);
        }
    }

    /// Closes the channel once its work is done or its time is up. Returns whether it has.
    #[inline]
    pub(super) fn tend_drain(&mut self) -> bool {
        self.signals().any(Signals::DRAINING) && self.close_if_drained()
    }

    #[inline(never)]
    fn close_if_drained(&mut self) -> bool {
        let (channel, now) = (self.io.channel, self.io.clock.now);
        // What a handler has passed on may still lead to a reply.
        let has_messages = !self.io.is(Flags::PAUSED) && self.chain.has_decoded_waiting();
        let is_closing = self.io.is(Flags::WANTS_CLOSE);
        let Some(draining) = self.io.link.rare().draining.as_deref_mut() else { return false };
        if !is_closing && draining.is_working {
            let holds = channel.labelled_holds();
            if (has_messages || !holds.is_empty() || channel.0.signals.any(Signals::MAIL))
                && now < draining.order.close_at
            {
                return false;
            }
            for (label, count) in holds {
                log::warning!(channel, "closing without waiting any longer for {label} ({count})");
                draining.order.record(channel, &label, count);
            }
            let _ = channel.close_with(draining.order.reason.clone());
        }
        draining.order.while_working.clear();
        std::mem::take(&mut draining.is_working)
    }

    /// At the deadline, after the close has had its chance.
    pub(super) fn cut_drain_short(&mut self) {
        let now = self.io.clock.now;
        let draining = self.io.link.rare.as_ref().and_then(|rare| rare.draining.as_deref());
        if let Some(Draining { order, is_working: false }) = draining.filter(|it| it.order.deadline <= now) {
            let _ = self.io.channel.abort_with(order.reason.clone());
        }
    }
}

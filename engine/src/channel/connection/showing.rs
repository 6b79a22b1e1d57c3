//! Keeps up to date what other threads can see of a channel.

use std::sync::atomic::Ordering::Relaxed;

use super::Visit;
use super::link::Flags;
use crate::channel::vitals::{Conditions, INBOUND_UNIT};
use crate::pipeline::Signals;

impl Visit<'_> {
    /// The pipeline holds `held` bytes of input.
    #[inline(always)]
    pub(super) fn account_inbound(&mut self, held: usize) {
        let shared = &self.io.channel.0;
        if held | (shared.inbound_units.load(Relaxed) | shared.frame_since.load(Relaxed)) as usize != 0 {
            self.show_inbound(held);
        }
    }

    #[inline(never)]
    fn show_inbound(&mut self, held: usize) {
        let shared = &self.io.channel.0;
        let before = shared.inbound_bytes();
        shared.inbound_units.store(held.div_ceil(INBOUND_UNIT).try_into().unwrap_or(u32::MAX), Relaxed);
        if shared.inbound_bytes() != before {
            shared.settings.budget.adjust(before, shared.inbound_bytes());
        }
        let is_reading = self.is_taking_input() && !self.is_input_held();
        let since = self.chain.time_unfinished_frames(self.io.clock.now, is_reading);
        shared.frame_since.store(since.map_or(0, |since| self.io.clock.stamp(since)), Relaxed);
    }

    pub(super) fn show_writability(&self, is_writable: bool) {
        let since = if is_writable { 0 } else { self.io.clock.stamp(self.io.clock.now) };
        self.io.channel.0.unwritable_since.store(since, Relaxed);
    }

    pub(super) fn show_pauses(&self) {
        let channel = self.io.channel;
        let mut shown = channel.0.conditions() & (Conditions::OPENED | Conditions::PAUSED_BY_QUOTA);
        shown.set(Conditions::PAUSED_BY_USER, self.io.is(Flags::PAUSED));
        shown.set(Conditions::PAUSED_BY_HANDLER, self.io.is(Flags::PAUSED_BY_GUARD));
        shown.set(Conditions::PAUSED_BY_BACKLOG, self.io.is_backed_up());
        let is_draining = self.signals().any(Signals::DRAINING) && !channel.is_held_for_input();
        shown.set(Conditions::PAUSED_BY_DRAIN, is_draining);
        channel.0.set_conditions(shown);
    }
}

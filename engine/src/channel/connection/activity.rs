//! How long a connection has been quiet.

use std::time::Duration;

use super::link::{Flags, Io};
use crate::pipeline::{IdleTimes, Port};

impl Io<'_> {
    pub(super) fn measure_idleness(&mut self, port: &mut Port) -> IdleTimes {
        let kernel = self.transport.activity(self.link.backlog_len() > 0);
        if kernel.is_none() {
            // A slow reader may have made room, yet too little for the kernel to raise an event.
            self.link.flags |= Flags::WRITABLE;
            self.send_backlog(port);
        }
        let mut read = self.clock.age(&mut self.link.last_read, IdleTimes::LONGEST);
        let mut write = self.clock.age(&mut self.link.last_sent, IdleTimes::LONGEST);
        if let Some(kernel) = kernel {
            read = read.min(kernel.since_received).min(kernel.since_taken.unwrap_or(Duration::MAX));
            write = write.min(kernel.since_taken.unwrap_or(Duration::MAX));
        }
        let has_unread = self.is(Flags::READABLE) && !self.is_backed_up() && self.transport.has_input();
        if has_unread || self.is(Flags::PAUSED | Flags::PAUSED_BY_GUARD) {
            read = Duration::ZERO;
        }
        IdleTimes { read, write }
    }

    /// The peer could not be heard during a pause of ours, so its end starts the clock again.
    pub(super) fn set_paused(&mut self, by: Flags, is_paused: bool) {
        if self.is(by) && !is_paused {
            self.link.last_read = self.clock.tick();
        }
        self.link.flags.set(by, is_paused);
    }
}

//! Counts the messages that come in: those that leave the last decoder or, if there is none, the socket.

use super::context::Passed;
use super::port::{Port, Signals, Wire};
use super::stage::{Item, Marks};
use super::{Chain, Interests};
use crate::Error;
use crate::stats::input_error;

impl Chain {
    /// After an edit.
    pub(super) fn mark_last_decoder(&mut self) {
        let last = self.last_decoder();
        for (index, stage) in self.stages.iter_mut().enumerate() {
            stage.marks.set(Marks::LAST_DECODER, last == Some(index));
        }
    }

    #[inline(always)]
    fn is_last_decoder(&self, index: usize) -> bool {
        self.stages[index].marks.contains(Marks::LAST_DECODER)
    }

    /// The socket has given a read or a datagram of this size.
    #[inline(always)]
    pub(crate) fn count_undecoded(&self, port: &Port, size: usize) {
        if !self.stages.iter().any(|stage| stage.declared.contains(Interests::DECODE)) {
            port.counters.frame_sizes.record(size as u64);
        }
    }

    /// The decoder at `index` has scanned `count` frames, which took `bytes` of its input.
    #[inline(always)]
    pub(super) fn count_scanned(&self, port: &Port, index: usize, count: u32, bytes: u32) {
        if count > 0 && self.is_last_decoder(index) {
            let mean = if count == 1 { bytes } else { bytes / count };
            port.counters.frame_sizes.record_run(count.into(), bytes.into(), mean.into());
        }
    }

    /// The decoder at `index` has taken `used` bytes. What it has passed on is still in the port.
    #[inline(always)]
    pub(super) fn count_decoded(&self, port: &Port, index: usize, passed: Passed, used: usize) {
        if passed.intersects(Passed::VIEW | Passed::SCRATCH | Passed::OBJECT) && self.is_last_decoder(index) {
            // A message that was gathered or inflated is larger than its last piece.
            let made = if passed.contains(Passed::SCRATCH) { port.scratch.0.len() } else { 0 };
            port.counters.frame_sizes.record(used.max(made) as u64);
        }
        if passed.contains(Passed::ITEMS) {
            self.count_items(port, index, used);
        }
    }

    #[inline(never)]
    fn count_items(&self, port: &Port, index: usize, used: usize) {
        for item in &port.passed {
            match item {
                Item::Message(message) if self.is_last_decoder(index) => {
                    let share = used / port.passed.len();
                    port.counters.frame_sizes.record(message.as_message().bytes().len().max(share) as u64);
                }
                Item::Error { error, .. } => port.counters.count_decode_error(error.kind()),
                _ => {}
            }
        }
    }

    /// The handler at `index` gets `count` messages.
    #[inline(always)]
    pub(super) fn count_for_handler(&self, wire: &mut Wire<'_>, index: usize, count: usize) {
        if wire.signals.any(Signals::COUNTING) {
            std::hint::cold_path();
            wire.host.count_delivered(self.stages[index].id, count);
        }
    }
}

impl Port {
    /// A decoder has failed. Bad input counts when it closes the channel, whichever handler has found it.
    pub(super) fn count_decoder_failure(&self, error: &Error) {
        if input_error(error.kind()).is_none() {
            self.counters.count_decode_error(error.kind());
        }
    }

    #[inline(always)]
    pub(crate) fn publish_writes(&mut self) {
        self.counters.written_messages.add(std::mem::take(&mut self.writes));
    }
}

//! Feeds decoders, and carries an unfinished frame over to the next read.

use std::time::Instant;

use super::chain::Returned;
use super::context::{Passed, Phase};
use super::port::{Signals, Wire};
use super::stage::Progress;
use super::{Chain, Interests, Message};
use crate::buffer::Buffer;
use crate::{Error, ErrorKind};

/// How many new bytes to join to a carried frame of unknown size before looking at it again.
const SMALLEST_TOP_UP: usize = 512;

/// From this many missing bytes on, the kernel fills a carried frame directly.
const READ_IN_PLACE_FROM: usize = 16 * 1024;

/// A declared size earns memory only in proportion to the bytes that have really arrived.
const ROOM_PER_BYTE_RECEIVED: usize = 8;

impl Chain {
    /// Gives a message's bytes to the decoder at `index`, behind any that it left earlier.
    #[inline(never)]
    pub(super) fn feed(&mut self, wire: &mut Wire<'_>, index: usize, message: &Message<'_>) {
        let mut progress = Progress::default();
        let mut offset = 0;
        // Only as much is copied as it takes to finish the carried frame; the rest is decoded where it is.
        while let Some(waiting) = self.gap(index).as_deref_mut().filter(|it| !it.undecoded.is_empty()) {
            let (rest, carried) = (&message.bytes()[offset..], waiting.undecoded.len());
            if rest.is_empty() {
                return;
            }
            let missing = waiting.progress.need.saturating_sub(carried);
            let wanted = if missing > 1 { missing } else { carried.max(SMALLEST_TOP_UP) };
            let joined = if wire.is_halted() { rest.len() } else { wanted.min(rest.len()) };
            waiting.undecoded.extend(&rest[..joined]);
            offset += joined;
            if waiting.can_decode() && !self.decode_carried(wire, index, Phase::Inbound) {
                return;
            }
            if let Some(waiting) = self.gap(index)
                && waiting.undecoded.len() <= joined
                && joined < rest.len()
            {
                offset -= std::mem::take(&mut waiting.undecoded).len();
                (progress, waiting.unfinished_since) = (std::mem::take(&mut waiting.progress), None);
                self.tidy_gap(wire.port, index);
            }
        }
        let input = message.after(offset);
        let Some(used) = self.decode(wire, index, &input, &mut progress, Phase::Inbound) else { return };
        if used < input.bytes().len() {
            let waiting = self.open_gap(wire.port, index);
            waiting.undecoded = carry(&input.bytes()[used..], progress.need);
            waiting.progress = progress;
        }
    }

    /// Decodes the bytes that wait at `index`. Returns false if the decoder failed.
    pub(super) fn decode_carried(&mut self, wire: &mut Wire<'_>, index: usize, phase: Phase) -> bool {
        if !self.stages.get(index).is_some_and(|stage| stage.wants(Interests::DECODE)) {
            self.release_undecoded(wire, index);
            return true;
        }
        let waiting = self.open_gap(wire.port, index);
        let (mut bytes, mut progress) = (std::mem::take(&mut waiting.undecoded), waiting.progress);
        let used = self.decode(wire, index, &(&bytes).into(), &mut progress, phase);
        let waiting = self.open_gap(wire.port, index);
        if let Some(used) = used.filter(|used| *used < bytes.len()) {
            bytes.consume(used);
            let pins_a_large_block = used > 0 && bytes.len() * ROOM_PER_BYTE_RECEIVED < bytes.block_size();
            waiting.undecoded = if pins_a_large_block { carry(&bytes, progress.need) } else { bytes };
        }
        waiting.progress = progress;
        waiting.unfinished_since.take_if(|_| used != Some(0));
        self.tidy_gap(wire.port, index);
        used.is_some()
    }

    /// Takes messages from `input` until it runs short or the pipeline halts.
    /// Returns how many bytes were used, or `None` if the decoder failed.
    #[inline(always)]
    fn decode(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        input: &Message<'_>,
        progress: &mut Progress,
        phase: Phase,
    ) -> Option<usize> {
        if wire.signals.any(Signals::ON_PROBATION) {
            return self.decode_on_probation(wire, index, input, progress, phase);
        }
        self.decode_freely(wire, index, input, progress, phase)
    }

    #[inline(never)]
    pub(super) fn decode_freely(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        input: &Message<'_>,
        progress: &mut Progress,
        phase: Phase,
    ) -> Option<usize> {
        let mut rest = input.bytes();
        let mut seen = std::mem::take(progress).seen;
        let mut may_scan = true;
        while !rest.is_empty() {
            if wire.is_halted() {
                progress.seen = seen;
                break;
            }
            if may_scan && seen == 0 {
                let (used, asks_again) = self.deliver_scanned(wire, index, input, rest);
                (rest, may_scan) = (&rest[used..], used > 0 || asks_again);
                if used > 0 || wire.is_halted() {
                    continue;
                }
            }
            wire.port.progress = Progress { seen, need: 0 };
            let Returned { result, passed } =
                self.call(wire, index, phase, rest, |handler, cx| handler.decode(cx, rest));
            let used = match result {
                Ok(used) if (1..=rest.len()).contains(&used) => used,
                Ok(0) if passed.bits() == Passed::RETRY.bits() => break,
                Ok(0) if passed.is_empty() => {
                    *progress =
                        Progress { seen: rest.len(), need: wire.port.progress.need.max(rest.len() + 1) };
                    break;
                }
                result => {
                    self.fail_to_decode(
                        wire,
                        index,
                        result.map_or_else(|error| error, |used| misreported(used, rest)),
                    );
                    return None;
                }
            };
            self.forward_decoded(wire, index, passed, input, rest, used);
            (rest, seen) = (&rest[used..], 0);
        }
        Some(input.bytes().len() - rest.len())
    }

    /// The decoder at `index` has taken `used` bytes of `shown`, a part of `source`.
    #[inline(always)]
    pub(super) fn forward_decoded(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        passed: Passed,
        source: &Message<'_>,
        shown: &[u8],
        used: usize,
    ) {
        self.count_decoded(wire.port, index, passed, used);
        self.forward(wire, index + 1, passed, source, shown);
        wire.port.count_messages(1);
        wire.port.count_frames(index, usize::from(!passed.is_empty()));
    }

    #[cold]
    pub(super) fn fail_to_decode(&mut self, wire: &mut Wire<'_>, index: usize, error: Error) {
        wire.port.count_decoder_failure(&error);
        self.fail(wire, index, error.clone());
        wire.host.close(error);
    }

    /// The missing part of a large frame, for the kernel to fill, if the first reader has one.
    #[inline]
    pub(crate) fn unfinished_frame(&mut self) -> Option<&mut [u8]> {
        let index = self.next(0, Interests::MESSAGE | Interests::DECODE)?;
        let waiting = self.stages[index].waiting.as_deref_mut()?;
        let carried = waiting.undecoded.len();
        let missing = waiting.progress.need.checked_sub(carried).filter(|it| *it >= READ_IN_PLACE_FROM)?;
        if waiting.undecoded.spare_capacity() < READ_IN_PLACE_FROM {
            waiting
                .undecoded
                .make_room(missing.min((carried * ROOM_PER_BYTE_RECEIVED).max(READ_IN_PLACE_FROM)));
        }
        let room = waiting.undecoded.spare_mut();
        let usable = missing.min(room.len());
        Some(&mut room[..usable])
    }

    /// The kernel has put `count` bytes into the [`unfinished_frame`](Self::unfinished_frame).
    pub(crate) fn received_in_place(&mut self, wire: &mut Wire<'_>, count: usize) -> bool {
        let Some(index) = self.next(0, Interests::MESSAGE | Interests::DECODE) else { return true };
        let waiting = self.open_gap(wire.port, index);
        waiting.undecoded.commit(count);
        !waiting.can_decode() || self.decode_carried(wire, index, Phase::Inbound)
    }

    pub(crate) fn last_decoder(&self) -> Option<usize> {
        self.stages.iter().rposition(|stage| stage.declared.contains(Interests::DECODE))
    }

    /// Since when the oldest unfinished frame has been so. Time counts only while the channel `is_reading`.
    pub(crate) fn time_unfinished_frames(&mut self, now: Instant, is_reading: bool) -> Option<Instant> {
        let time = |since: &mut Option<Instant>, is_unfinished: bool| {
            *since = (is_reading && is_unfinished).then(|| since.unwrap_or(now));
            *since
        };
        let times = self.stages.iter_mut().flat_map(|stage| {
            let carried = stage.waiting.as_deref_mut().and_then(|gap| {
                let is_unfinished = !gap.undecoded.is_empty() && !gap.can_decode();
                time(&mut gap.unfinished_since, is_unfinished)
            });
            [carried, stage.handler.frame_clock().and_then(|since| time(since, true))]
        });
        times.flatten().min()
    }

    pub(crate) fn is_gathering_a_frame(&mut self) -> bool {
        self.stages.iter_mut().any(|stage| stage.handler.frame_clock().is_some())
    }

    /// After the peer's FIN: gives the first decoder that has bytes left a last look, and reports
    /// what it leaves. Returns false once no decoder has any.
    pub(crate) fn finish_decoding(&mut self, wire: &mut Wire<'_>) -> bool {
        let leftover = |chain: &mut Self, index| chain.gap(index).as_ref().map_or(0, |it| it.undecoded.len());
        let Some(index) = (0..self.stages.len()).find(|&index| leftover(self, index) > 0) else {
            return false;
        };
        self.decode_carried(wire, index, Phase::LastInput);
        if let Some(waiting) =
            self.gap(index).as_deref_mut().filter(|it| !it.can_decode() && !it.undecoded.is_empty())
        {
            let size = std::mem::take(&mut waiting.undecoded).len();
            self.tidy_gap(wire.port, index);
            let error =
                Error::new(ErrorKind::TruncatedFrame, format!("the input ended {size} bytes into a frame"));
            wire.port.counters.count_decode_error(error.kind());
            // The half-close itself decides when to close, so that held replies still go out.
            self.raise(wire, index, error, false);
        }
        true
    }
}

fn carry(bytes: &[u8], need: usize) -> Buffer {
    let mut carried = Buffer::internal(need.clamp(bytes.len(), bytes.len() * ROOM_PER_BYTE_RECEIVED));
    carried.extend(bytes);
    carried
}

#[cold]
pub(super) fn misreported(used: usize, input: &[u8]) -> Error {
    match used {
        0 => Error::handler("a decoder passed something on but took no bytes"),
        _ => Error::handler(format_args!("a decoder took {used} bytes of {}", input.len())),
    }
}

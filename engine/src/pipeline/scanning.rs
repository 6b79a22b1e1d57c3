//! The short path for pipelined frames: find a run of them at once, then deliver them in a tight loop.

use std::cell::Cell;
use std::ops::Range;

use super::chain::Returned;
use super::context::Phase;
use super::port::Wire;
use super::{Chain, Interests, Message, MessageKind};
use crate::{catch_panic, log};

/// These bound the work that is done again when a pause cuts a run short.
const MOST_FRAMES: usize = 64;
const MOST_BYTES: usize = 16 * 1024;

/// A read of this size is worth a call to `simplify`.
const LARGE_READ: usize = 32 * 1024;

/// Any frame below `MOST_BYTES` fits, wherever in a run it comes.
type Area = [u8; 2 * MOST_BYTES];

thread_local! {
    static SPARE_AREA: Cell<Option<Box<Area>>> = const { Cell::new(None) };
}

/// The frames that [`Handler::scan`](super::Handler::scan) has found.
pub struct Frames {
    found: [Frame; MOST_FRAMES],
    len: usize,
    limit: usize,
    kind: MessageKind,
    asks_again: bool,
    /// Where the messages are, if not in the input.
    area: Option<Box<Area>>,
}

/// Offsets in the scanned input, or for a rewritten message in the area.
#[derive(Clone, Copy, Default)]
struct Frame {
    message_start: u32,
    message_end: u32,
    end: u32,
}

impl Frames {
    /// Lists frames until there are enough, or until `first_frame` finds none. It gets the rest of
    /// `input`, and returns where the next message lies in that and how many bytes its frame takes.
    #[inline(always)]
    pub fn fill(
        &mut self,
        input: &[u8],
        mut first_frame: impl FnMut(&[u8]) -> Option<(Range<usize>, usize)>,
    ) {
        let input = &input[..input.len().min(u32::MAX as usize)];
        let (mut rest, mut len) = (input, 0);
        for frame in &mut self.found[..self.limit] {
            let Some((message, size)) = first_frame(rest) else { break };
            assert!(
                message.start <= message.end && message.end <= size,
                "a message must lie within its frame"
            );
            let start = input.len() - rest.len();
            let offset = |in_frame: usize| (start + in_frame) as u32;
            *frame = Frame {
                message_start: offset(message.start),
                message_end: offset(message.end),
                end: offset(size),
            };
            (rest, len) = (&rest[size..], len + 1);
            if start + size >= MOST_BYTES {
                break;
            }
        }
        self.len = len;
    }

    /// Like [`fill`](Self::fill), for messages that have to be computed, such as unmasked ones.
    /// `first_frame` also gets room for at least 16 KiB. It writes the next message at the start of that,
    /// and returns its length and how many bytes its frame takes.
    #[inline(always)]
    pub fn fill_rewritten(
        &mut self,
        input: &[u8],
        mut first_frame: impl FnMut(&[u8], &mut [u8]) -> Option<(usize, usize)>,
    ) {
        let input = &input[..input.len().min(u32::MAX as usize)];
        let area = self.area.get_or_insert_with(take_area);
        let (mut rest, mut written, mut len) = (input, 0, 0);
        for frame in &mut self.found[..self.limit] {
            let room = &mut area[written..];
            let Some((message_len, size)) = first_frame(rest, room) else { break };
            assert!(message_len <= room.len(), "a message must lie within its room");
            rest = &rest[size..];
            *frame = Frame {
                message_start: written as u32,
                message_end: (written + message_len) as u32,
                end: (input.len() - rest.len()) as u32,
            };
            (written, len) = (written + message_len, len + 1);
            if written >= MOST_BYTES {
                break;
            }
        }
        self.len = len;
    }

    /// Says that the decoder has checked every message of this run to be UTF-8.
    #[inline]
    pub fn mark_as_text(&mut self) {
        self.kind = MessageKind::Text;
    }

    /// A scan that finds nothing leaves the rest of its input to `decode`. This asks for another after the
    /// next frame, for a protocol in which other frames come between the plain ones.
    #[inline]
    pub fn ask_again(&mut self) {
        self.asks_again = true;
    }
}

fn take_area() -> Box<Area> {
    SPARE_AREA.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Box::new([0; _]))
}

impl Chain {
    /// Lets the first decoder change a large read where it is, which can save it a copy.
    #[inline(always)]
    pub(crate) fn simplify(&self, input: &mut [u8]) {
        if input.len() >= LARGE_READ {
            self.simplify_large(input);
        }
    }

    #[inline(never)]
    fn simplify_large(&self, input: &mut [u8]) {
        let Some(index) = self.next(0, Interests::MESSAGE | Interests::DECODE) else { return };
        let (stage, follows_on) = (&self.stages[index], self.stages.iter().all(|it| it.waiting.is_none()));
        if stage.wants(Interests::DECODE) && follows_on {
            log::run_logged("simplifying input", || stage.handler.simplify(input));
        }
    }

    /// Delivers the frames that the decoder at `index` finds at the start of `input`, a part of
    /// `source`, until the pipeline halts. Returns how many bytes they took, and whether it asks again.
    #[inline(never)]
    pub(super) fn deliver_scanned(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        source: &Message<'_>,
        input: &[u8],
    ) -> (usize, bool) {
        let limit = wire.port.frames_allowed(index).min(MOST_FRAMES);
        let (found, kind) = ([Frame::default(); MOST_FRAMES], MessageKind::Binary);
        let mut frames = Frames { found, len: 0, limit, kind, asks_again: false, area: None };
        wire.port.counters.position.call(self.stages[index].id.0);
        let scan = || {
            self.stages[index].handler.scan(input, &mut frames);
            Ok(())
        };
        // A decoder that cannot scan this input gets to say why in `decode`.
        let found = if catch_panic(scan).is_ok() { &frames.found[..frames.len] } else { &[] };
        let (messages, kind) = (frames.area.as_deref().map_or(input, |area| area), frames.kind);
        let message_of =
            |it: &Frame| source.view(&messages[it.message_start as usize..it.message_end as usize], kind);

        let receiver = self.next(index + 1, Interests::MESSAGE | Interests::DECODE);
        let receiver = receiver.filter(|&receiver| !self.stages[receiver].wants(Interests::DECODE));
        let mut left = found.iter();
        while left.len() > 0 && !wire.is_halted() {
            if let Some(receiver) = receiver {
                let before = left.len();
                self.deliver_run(wire, receiver, left.by_ref().map(message_of));
                self.count_for_handler(wire, receiver, before - left.len());
            } else if let Some(frame) = left.next() {
                self.deliver(wire, index + 1, &message_of(frame));
            }
        }
        let delivered = &found[..found.len() - left.len()];
        wire.port.count_messages(delivered.len());
        wire.port.count_frames(index, delivered.len());
        let used = delivered.last().map_or(0, |frame| frame.end);
        self.count_scanned(wire.port, index, delivered.len() as u32, used);
        if let Some(area) = frames.area.take() {
            let _ = SPARE_AREA.try_with(|spare| spare.set(Some(area)));
        }
        (used as usize, frames.asks_again)
    }

    /// Gives messages to one handler with one context, for as long as it only takes them.
    #[inline(always)]
    fn deliver_run<'m>(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        messages: impl Iterator<Item = Message<'m>>,
    ) {
        let (handler, mut cx) = self.enter(wire, index, Phase::Inbound);
        for message in messages {
            cx.wire.port.set_input(message.bytes());
            let result = catch_panic(|| handler.on_message(&mut cx, &message));
            if result.is_err() || !cx.passed.is_empty() {
                let returned = Returned { result, passed: cx.passed };
                return self.follow_up(wire, index, &message, returned);
            }
            if cx.wire.is_halted() {
                return;
            }
        }
    }
}

//! What connects a pipeline to the channel that runs it.

use std::any::Any;
use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::CloseReason;
use super::context::Passed;
use super::send_buffer::SendBuffer;
use super::stage::{Item, Progress, Waiting};
use super::{Batch, Completer, FileRegion, HandlerId, IdleTimes, Layout, Message, MessageKind, OwnedMessage};
use super::{Mark, Probation};
use crate::stats::Counters;
use crate::sync::atomic::{AtomicU8, Ordering};
use crate::{Error, Object, Result, log};

/// The channel, as its pipeline sees it. Only slow paths come here.
pub(crate) trait Host {
    /// Decides on a write that cannot simply run: see [`Port::guarded`] and [`Signals::MAIL`].
    fn admit(&mut self, port: &mut Port) -> Result<Admission>;

    /// Queues a write behind the calls that came before it.
    fn defer(&mut self, from: HandlerId, parts: &[Message<'_>], promise: Option<Completer<()>>)
    -> Result<()>;

    /// Takes bytes that the send buffer did not.
    fn send(&mut self, port: &mut Port, parts: &[Message<'_>]);

    fn send_file(&mut self, port: &mut Port, file: &FileRegion);

    /// Closes the channel if its backlog is past the hard limit.
    fn check_limit(&mut self, port: &mut Port) -> Result<()>;

    /// Whether writes have to wait in front of the handler `at`.
    fn is_gated(&self, at: HandlerId) -> bool;

    /// Keeps a write in front of the handler `at`, and so all that follow it.
    fn hold_write(&mut self, port: &mut Port, at: HandlerId, parts: &[Message<'_>]);

    /// Leaves `promise` behind the writes that wait at `at`, or hands it back if none do.
    fn hold_promise(&mut self, at: HandlerId, promise: Completer<()>) -> Option<Completer<()>>;

    /// What waits in front of a handler that has been replaced now waits for its successor.
    fn hand_over_writes(&mut self, _from: HandlerId, _to: HandlerId) {}

    fn begin_handshake(&mut self, port: &mut Port, at: HandlerId, what: Cow<'static, str>, timeout: Duration);

    /// Whether the handler `at` has begun a handshake that has not succeeded.
    fn is_in_handshake(&self, at: HandlerId) -> bool;

    /// A handler has learnt that the peer sends no more.
    fn end_input(&mut self);

    fn has_peer_said_goodbye(&self) -> bool {
        false
    }

    fn probation(&self) -> Option<&dyn Probation> {
        None
    }

    /// See [`Context::is_behind`](super::Context::is_behind).
    fn is_behind(&self) -> bool {
        false
    }

    fn now(&self) -> Instant;

    fn idle_times(&mut self, port: &mut Port) -> IdleTimes;

    fn wake_after(&mut self, delay: Duration);

    /// How many bytes have been written since the channel opened.
    fn position(&mut self, port: &Port) -> u64;

    /// Keeps `promise` once the kernel has everything written since `start`.
    fn promise_sent(&mut self, port: &Port, start: u64, promise: Completer<()>);

    /// A message has passed the last handler.
    fn unhandled_message(&mut self, message: &Message<'_>);

    /// A handler has got `count` messages, while [`Signals::COUNTING`] is up.
    fn count_delivered(&mut self, _handler: HandlerId, _count: usize) {}

    /// An error has passed the last handler.
    fn unhandled_error(&mut self, error: &Error, closes: bool);

    /// Closes the channel because of `error`.
    fn close(&mut self, error: Error);

    /// Keeps a handler's close behind writes of its own that have to wait, or hands the reason back.
    fn postpone_close(&self, reason: CloseReason) -> Option<CloseReason> {
        Some(reason)
    }

    /// Why the channel is closing, if it is.
    fn closing_reason(&self) -> Option<CloseReason> {
        None
    }

    fn layout(&self) -> Arc<Layout>;
    /// The channel's timers, on its loop. Their type lives a layer above.
    fn timers(&mut self) -> Option<&mut dyn Any> {
        None
    }

    /// The channel's public handle, whose type lives a layer above.
    fn handle(&self) -> &dyn Any;
}

pub(crate) enum Admission {
    Now,
    Later,
}

/// Bits that other threads raise under the channel's lock, and that the loop reads without it.
#[derive(Debug, Default)]
pub(crate) struct Signals(AtomicU8);

impl Signals {
    /// Earlier calls are queued, so a write has to queue behind them.
    pub(crate) const MAIL: u8 = 1;
    /// One of them must take effect before the next message.
    pub(crate) const URGENT: u8 = 1 << 1;
    pub(crate) const UNWRITABLE: u8 = 1 << 2;
    /// The channel takes no more writes.
    pub(crate) const ENDED: u8 = 1 << 3;
    pub(crate) const DRAINING: u8 = 1 << 4;
    pub(crate) const HAS_QUOTA: u8 = 1 << 5;
    /// Each handler's messages are counted.
    pub(crate) const COUNTING: u8 = 1 << 6;
    /// Frames are held to the listener's limit for channels that have not logged in.
    pub(crate) const ON_PROBATION: u8 = 1 << 7;

    #[inline(always)]
    pub(crate) fn any(&self, bits: u8) -> bool {
        self.0.load(Ordering::Acquire) & bits != 0
    }

    /// Only under the channel's lock, which is why a plain store will do.
    pub(crate) fn set(&self, bits: u8, on: bool) {
        let before = self.0.load(Ordering::Relaxed);
        self.0.store(if on { before | bits } else { before & !bits }, Ordering::Release);
    }
}

/// A loop's scratch state, lent to whichever pipeline it is running.
#[derive(Default)]
pub(crate) struct Port {
    pub(crate) send_buffer: SendBuffer,
    pub(crate) counters: Arc<Counters>,
    /// How many writes have begun that the counters do not show yet.
    pub(crate) writes: u64,
    /// Writes must ask the host first: the socket is behind, or the output is ending.
    pub(crate) guarded: bool,
    /// A write may not get to the next encoder: an earlier one has failed, or there are gates.
    pub(crate) diverts: bool,
    /// The handlers that have asked to be flushed.
    pub(crate) unflushed: Vec<HandlerId>,
    /// The promise of the write in progress.
    pub(super) promise: Option<Completer<()>>,
    /// Its mark.
    pub(super) mark: Option<Mark>,
    /// Where in the stream a promised write has begun, until a gate has noted that.
    pub(crate) unmarked_write: Option<u64>,
    /// The handler that is being given the first bytes of a file, with that file.
    pub(super) chunked: Option<(HandlerId, FileRegion)>,
    /// The broadcasts that are being written.
    pub(super) batch: Option<Arc<Batch>>,
    /// Messages must wait where they are.
    pub(crate) halted: bool,
    /// What is left of the channel's budget of messages.
    pub(crate) messages_left: usize,
    /// What a quota leaves of the messages that the last decoder may yield, and that decoder's index.
    pub(crate) frames_left: Option<usize>,
    pub(crate) metered_decoder: Option<usize>,
    /// Messages that wait in front of this stage's predecessors stay there, and no more are decoded.
    pub(crate) flows_from: usize,
    /// Where a write failed on its way out, and why.
    pub(crate) write_failure: Option<(HandlerId, Error)>,
    /// What was emitted after that. It goes out only if a handler takes the error.
    pub(crate) held_back: Vec<(HandlerId, OwnedMessage)>,
    /// What handlers passed up from outbound callbacks, while the stages above them were running.
    pub(crate) strays: VecDeque<Stray>,
    /// The address and length of the bytes that the running callback was given.
    input: (usize, usize),
    /// The offset, length and kind of the part of them that it has passed on.
    view: (usize, usize, MessageKind),
    /// What the running decoder has seen before, and what it asks for.
    pub(super) progress: Progress,
    /// The bytes or the object that it has passed on first, if not a view.
    pub(super) scratch: (Vec<u8>, MessageKind),
    pub(super) object: Option<Object>,
    /// Whatever else the running callback has passed on.
    pub(crate) passed: VecDeque<Item>,
    /// See [`Context::loop_local`](super::Context::loop_local).
    pub(super) locals: Vec<Box<dyn Any + Send>>,
    /// Emptied containers, so that steady traffic allocates nothing.
    pub(super) spare_scratch: Vec<Vec<u8>>,
    pub(super) spare_queues: Vec<VecDeque<Item>>,
    pub(super) spare_waiting: Option<Box<Waiting>>,
}

/// Something that an outbound callback passed up.
pub(crate) struct Stray {
    pub(crate) from: HandlerId,
    pub(crate) item: Item,
    /// The callback had passed nothing before it.
    pub(super) is_first: bool,
}

/// Everything outside the chain that a callback can reach.
pub(crate) struct Wire<'a> {
    pub(crate) port: &'a mut Port,
    pub(crate) host: &'a mut dyn Host,
    pub(crate) signals: &'a Signals,
}

impl Wire<'_> {
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Wire<'_> {
        Wire { port: self.port, host: self.host, signals: self.signals }
    }

    #[inline(always)]
    pub(super) fn is_halted(&self) -> bool {
        self.port.halted || self.signals.any(Signals::URGENT)
    }
}

impl Port {
    pub(crate) fn new(counters: Arc<Counters>) -> Self {
        Self { counters, ..Self::default() }
    }

    /// Drops what a failed outbound callback of the handler `from` passed up.
    #[cold]
    pub(super) fn drop_strays(&mut self, from: HandlerId, passed: Passed) {
        while passed.contains(Passed::STRAYS)
            && let Some(index) = self.strays.iter().rposition(|stray| stray.from == from)
            && let Some(stray) = self.strays.remove(index)
        {
            log::discard(stray.item);
            if stray.is_first {
                break;
            }
        }
    }

    #[inline(always)]
    pub(super) fn set_input(&mut self, input: &[u8]) {
        self.input = (input.as_ptr().addr(), input.len());
    }

    /// Remembers where `message` lies in the input. Returns false if it lies elsewhere.
    #[inline(always)]
    pub(super) fn note_view(&mut self, message: &Message<'_>) -> bool {
        let (offset, len) =
            (message.bytes().as_ptr().addr().wrapping_sub(self.input.0), message.bytes().len());
        let is_inside = offset < self.input.1 && len <= self.input.1 - offset;
        if is_inside {
            self.view = (offset, len, message.kind());
        }
        is_inside
    }

    /// The noted part of `input`, which belongs to `source`.
    #[inline(always)]
    pub(super) fn view<'a>(&self, source: &Message<'a>, input: &'a [u8]) -> Message<'a> {
        let (offset, len, kind) = self.view;
        source.view(&input[offset..][..len], kind)
    }

    /// Drops what the last callback passed on.
    pub(super) fn drop_passed(&mut self) {
        log::discard((self.object.take(), std::mem::take(&mut self.passed)));
    }

    /// How many messages the decoder at `index` may yield.
    #[inline(always)]
    pub(super) fn frames_allowed(&self, index: usize) -> usize {
        let by_quota = if self.metered_decoder == Some(index) { self.frames_left } else { None };
        self.messages_left.min(by_quota.unwrap_or(usize::MAX))
    }

    /// The decoder at `index` has yielded `count` messages.
    #[inline(always)]
    pub(super) fn count_frames(&mut self, index: usize, count: usize) {
        if self.metered_decoder == Some(index)
            && let Some(left) = &mut self.frames_left
        {
            *left = left.saturating_sub(count);
            self.halted |= *left == 0;
        }
    }

    /// Charges messages to the channel's budget.
    #[inline(always)]
    pub(crate) fn count_messages(&mut self, count: usize) {
        if self.messages_left > count {
            self.messages_left -= count;
        } else {
            (self.messages_left, self.halted) = (0, true);
        }
    }
}

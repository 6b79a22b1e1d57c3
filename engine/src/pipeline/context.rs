//! A handler's view of its pipeline during one callback.

use super::port::{Stray, Wire};
use super::stage::{Item, Stage};
use super::{HandlerId, Message, OwnedMessage, Payload, SHARE_FROM};
use crate::{Error, Object};

/// A handler's place in its pipeline, for the length of one callback.
///
/// For a place that can be kept, or used from another thread, take a [`handle`](Self::handle).
pub struct Context<'a> {
    pub(super) below: &'a mut [Stage],
    pub(crate) wire: Wire<'a>,
    pub(super) id: HandlerId,
    pub(super) phase: Phase,
    pub(super) passed: Passed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Inbound,
    /// A decoder's last call, after the peer has ended its side.
    LastInput,
    /// A timer, or an event that does not wait for messages. Nor do the events that it fires first.
    Alerting,
    /// The callback is part of a write, a flush or a close that has had its turn in the queue.
    Outbound,
}

bitflags::bitflags! {
    /// What a callback has passed on. The things themselves are in the port.
    #[derive(Clone, Copy)]
    pub(super) struct Passed: u8 {
        /// First, a part of its own input, which needs no copy.
        const VIEW = 1;
        /// First, a few other bytes, which need no buffer.
        const SCRATCH = 1 << 1;
        /// First, an object.
        const OBJECT = 1 << 2;
        /// Anything else, in a queue.
        const ITEMS = 1 << 3;
        /// Anything from an outbound callback.
        const STRAYS = 1 << 4;
        /// Nothing, but a decoder wants to see the same input again after a pause.
        const RETRY = 1 << 5;
    }
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(super) fn new(below: &'a mut [Stage], wire: Wire<'a>, id: HandlerId, phase: Phase) -> Self {
        // An outbound callback has no input: the port's is that of the callback that writes.
        let passed = if phase == Phase::Outbound { Passed::ITEMS } else { Passed::empty() };
        Self { below, wire, id, phase, passed }
    }

    /// This handler's identity within its pipeline.
    #[inline]
    pub fn id(&self) -> HandlerId {
        self.id
    }

    /// Hands a message to the next handler, once this callback has returned.
    /// The callback's own message, or a part of it, goes on without a copy.
    #[inline(always)]
    pub fn pass(&mut self, payload: impl Payload) {
        payload.with_parts(|parts| match *parts {
            [message] if self.passed.is_empty() && self.wire.port.note_view(&message) => {
                self.passed = Passed::VIEW
            }
            [message] => self.pass_copy(&[message]),
            _ => self.pass_copy(parts),
        });
    }

    #[inline(never)]
    fn pass_copy(&mut self, parts: &[Message<'_>]) {
        let port = &mut *self.wire.port;
        match parts {
            [only] if self.passed.is_empty() && only.object().is_some() => {
                (port.object, self.passed) = (only.object().cloned(), Passed::OBJECT);
            }
            [only] if self.passed.is_empty() && only.bytes().len() < SHARE_FROM => {
                port.scratch.0.clear();
                port.scratch.0.extend_from_slice(only.bytes());
                (port.scratch.1, self.passed) = (only.kind(), Passed::SCRATCH);
            }
            _ => self.pass_item(Item::Message(OwnedMessage::join(parts))),
        }
    }

    /// Like [`pass`](Self::pass), for a message that the handler has built and no longer needs.
    #[inline(always)]
    pub fn pass_owned(&mut self, message: OwnedMessage) {
        match message {
            OwnedMessage::Object(object) if self.passed.is_empty() => {
                (self.wire.port.object, self.passed) = (Some(object), Passed::OBJECT);
            }
            _ => self.pass_item(Item::Message(message)),
        }
    }

    /// Hands a user event to the next handler, in order with the messages passed on.
    pub fn fire(&mut self, event: &Object) {
        let is_alert = self.phase == Phase::Alerting
            && !self.passed.intersects(Passed::SCRATCH | Passed::OBJECT)
            && self.wire.port.passed.back().is_none_or(|last| matches!(last, Item::Alert(_)));
        self.pass_item(if is_alert { Item::Alert(event.clone()) } else { Item::Event(event.clone()) });
    }

    pub(super) fn set_alerting(&mut self, is_alerting: bool) {
        if is_alerting {
            self.phase = Phase::Alerting;
        }
    }

    /// Tells the handlers after this one of an error that the channel survives, such as a skipped
    /// frame. If none takes it, it is logged.
    pub fn report(&mut self, error: Error) {
        self.pass_item(Item::Error { error, closes: false });
    }

    fn pass_item(&mut self, item: Item) {
        let port = &mut *self.wire.port;
        if self.phase == Phase::Outbound {
            port.strays.push_back(Stray {
                from: self.id,
                item,
                is_first: !self.passed.contains(Passed::STRAYS),
            });
            self.passed |= Passed::STRAYS;
            port.halted = true;
        } else {
            port.passed.push_back(item);
            self.passed |= Passed::ITEMS;
        }
    }

    /// For a decoder: how many bytes at the start of the input it has seen before and left. A search
    /// can go on from there, which keeps the cost linear however the input is split.
    #[inline]
    pub fn seen(&self) -> usize {
        self.wire.port.progress.seen
    }

    /// For a decoder that returns 0: do not call it again until the input has `total` bytes. A large
    /// frame is then read in place.
    #[inline]
    pub fn need(&mut self, total: usize) {
        self.wire.port.progress.need = total;
    }

    /// For a protocol in which the peer says that it has finished: once what has been passed on is
    /// delivered, all goes on as after the peer's FIN. The handler should discard whatever else it gets.
    pub fn end_input(&mut self) {
        self.wire.host.end_input();
    }

    /// Whether any handler has called [`end_input`](Self::end_input).
    pub fn has_peer_said_goodbye(&self) -> bool {
        self.wire.host.has_peer_said_goodbye()
    }

    /// For a decoder that has done far more work than its input suggests, as by inflating it: uses up as
    /// much of the channel's share of the turn as `count` messages would.
    #[inline]
    pub fn count_as_messages(&mut self, count: usize) {
        self.wire.port.count_messages(count);
    }

    /// For an `on_write` that may block: has the watchdog name this handler while `code` runs, and not the one
    /// that writes. An [`encoder`](super::encoder) does so by itself.
    #[inline]
    pub fn watched<T>(&mut self, code: impl FnOnce(&mut Self) -> T) -> T {
        let (_, writer) = self.wire.port.counters.position.channel_and_handler();
        self.wire.port.counters.position.call(self.id.0);
        let result = code(self);
        self.wire.port.counters.position.call(writer);
        result
    }

    pub(crate) fn retry_input(&mut self) {
        self.passed |= Passed::RETRY;
    }

    /// Writes as the handler `id` would from an inbound callback, if that is this one or an earlier one.
    #[inline(always)]
    pub(crate) fn write_as(&mut self, id: HandlerId, payload: impl Payload) -> Option<crate::Result<()>> {
        let earlier = self.below.iter().position(|stage| stage.id == id);
        let below = if id == self.id { &mut *self.below } else { &mut self.below[..earlier?] };
        Some(Context::new(below, self.wire.reborrow(), id, Phase::Inbound).write(payload))
    }

    /// For a decoder: whether the peer has ended its side, so that no more bytes follow.
    /// Bytes that it leaves now are reported as a truncated frame.
    pub fn is_last_input(&self) -> bool {
        self.phase == Phase::LastInput
    }
}

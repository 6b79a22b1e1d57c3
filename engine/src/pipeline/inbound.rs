//! Messages and user events: from the head towards the tail, one callback at a time.

use super::context::Phase;
use super::port::Wire;
use super::stage::{Item, Waiting};
use super::{Chain, Context, Handler, Interests, Message, OwnedMessage};
use crate::log;

impl Chain {
    /// Delivers bytes from the socket. Nothing that could be delivered may be waiting.
    pub(crate) fn receive(&mut self, wire: &mut Wire<'_>, read: &Message<'_>) {
        self.count_undecoded(wire.port, read.bytes().len());
        self.deliver_or_park(wire, 0, read);
    }

    /// Delivers one thing that had to wait: the one nearest the tail, since that is the oldest.
    /// While messages are halted, only events and errors can move. Returns false if nothing could.
    #[inline]
    pub(crate) fn resume(&mut self, wire: &mut Wire<'_>) -> bool {
        let flows_from = if wire.port.halted { usize::MAX } else { wire.port.flows_from };
        let Some(index) = self.next_waiting(flows_from) else { return false };
        self.resume_at(wire, index);
        true
    }

    /// Whether anything waits that could be delivered.
    pub(crate) fn has_waiting(&mut self) -> bool {
        self.next_waiting(0).is_some()
    }

    /// Like `has_waiting`, leaving out the messages that would have to be decoded.
    pub(crate) fn has_decoded_waiting(&mut self) -> bool {
        self.next_waiting(self.last_decoder().map_or(0, |index| index + 1)).is_some()
    }

    #[inline]
    fn next_waiting(&mut self, messages_flow_from: usize) -> Option<usize> {
        let can_move = |waiting: &Waiting, messages_flow: bool| match waiting.items.front() {
            Some(Item::Message(_)) => messages_flow,
            Some(_) => true,
            None => messages_flow && waiting.can_decode(),
        };
        (0..=self.stages.len()).rev().find(|&index| {
            self.gap(index).as_deref().is_some_and(|it| can_move(it, index >= messages_flow_from))
        })
    }

    fn resume_at(&mut self, wire: &mut Wire<'_>, index: usize) {
        let waiting = self.open_gap(wire.port, index);
        if waiting.can_decode() && !wire.port.halted && index >= wire.port.flows_from {
            self.decode_carried(wire, index, Phase::Inbound);
        } else if let Some(item) = waiting.pop() {
            self.tidy_gap(wire.port, index);
            self.deliver_item(wire, index, item);
        }
    }

    /// Drops undecoded bytes and undelivered messages; events and errors still go out.
    pub(crate) fn discard_messages(&mut self) {
        self.discard_messages_from(0);
    }

    pub(super) fn discard_messages_from(&mut self, first: usize) {
        for index in first..=self.stages.len() {
            let Some(mut waiting) = self.gap(index).take() else { continue };
            while let Some(item) = waiting.pop() {
                match item {
                    Item::Message(message) => log::discard(message),
                    _ => self.gap(index).get_or_insert_default().push(item),
                }
            }
        }
    }

    /// Where an event or an error would overtake what waits, on the way to the next handler that wants it.
    fn queue_ahead(&mut self, from: usize, item: &Item) -> Option<usize> {
        let interest = match item {
            Item::Message(_) | Item::Alert(_) => return None,
            Item::Event(_) => Interests::EVENT,
            Item::Error { .. } => Interests::ERROR,
        };
        let taker = self.next(from, interest)?;
        (from + 1..=taker).find(|&index| self.gap(index).as_ref().is_some_and(|it| !it.items.is_empty()))
    }

    pub(super) fn deliver_item(&mut self, wire: &mut Wire<'_>, from: usize, item: Item) {
        if let Some(gap) = self.queue_ahead(from, &item) {
            return self.open_gap(wire.port, gap).push(item);
        }
        match &item {
            Item::Message(message) => self.deliver(wire, from, &message.as_message()),
            Item::Error { error, closes } => _ = self.raise(wire, from, error.clone(), *closes),
            Item::Event(event) | Item::Alert(event) => {
                if let Some(index) = self.next(from, Interests::EVENT) {
                    self.notify(wire, index, |handler, cx| {
                        cx.set_alerting(matches!(item, Item::Alert(_)));
                        handler.on_event(cx, event)
                    });
                }
            }
        }
        log::discard(item);
    }

    #[inline(never)]
    pub(super) fn deliver(&mut self, wire: &mut Wire<'_>, from: usize, message: &Message<'_>) {
        self.deliver_inline(wire, from, message);
    }

    #[inline(always)]
    pub(super) fn deliver_inline(&mut self, wire: &mut Wire<'_>, from: usize, message: &Message<'_>) {
        let is_bytes = message.object().is_none();
        let readers = if is_bytes { Interests::MESSAGE | Interests::DECODE } else { Interests::MESSAGE };
        let Some(index) = self.next(from, readers) else { return wire.host.unhandled_message(message) };
        self.count_for_handler(wire, index, 1);
        if is_bytes && self.stages[index].wants(Interests::DECODE) {
            return self.feed(wire, index, message);
        }
        let on_message = |handler: &mut dyn Handler, cx: &mut Context<'_>| handler.on_message(cx, message);
        let returned = self.call(wire, index, Phase::Inbound, message.bytes(), on_message);
        if returned.result.is_err() || !returned.passed.is_empty() {
            self.follow_up(wire, index, message, returned);
        }
    }

    /// Hands on the bytes of a stage that no longer decodes.
    pub(super) fn release_undecoded(&mut self, wire: &mut Wire<'_>, index: usize) {
        let bytes = std::mem::take(&mut self.open_gap(wire.port, index).undecoded);
        self.tidy_gap(wire.port, index);
        self.deliver_item(wire, index, Item::Message(OwnedMessage::Binary(bytes)));
    }
}

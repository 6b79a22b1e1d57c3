//! Takes what a callback has passed on to the next stage, or parks it there if the pipeline has halted.

use super::chain::Returned;
use super::context::Passed;
use super::port::{Signals, Wire};
use super::stage::Item;
use super::{Chain, Message};
use crate::log;

impl Chain {
    /// Delivers what `on_message` passed on, or its error.
    #[inline(never)]
    pub(super) fn follow_up(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        message: &Message<'_>,
        returned: Returned<()>,
    ) {
        match returned.result {
            Ok(()) => self.forward(wire, index + 1, returned.passed, message, message.bytes()),
            Err(error) => self.fail_on(wire, index, message, error),
        }
    }

    /// For a callback that was given `input`, a part of `source`.
    #[inline(always)]
    pub(super) fn forward(
        &mut self,
        wire: &mut Wire<'_>,
        to: usize,
        passed: Passed,
        source: &Message<'_>,
        input: &[u8],
    ) {
        if !passed.contains(Passed::VIEW) {
            return self.forward_own(wire, to, passed);
        }
        let view = wire.port.view(source, input);
        if passed.contains(Passed::ITEMS) || wire.is_halted() {
            self.forward_all(wire, to, Some(&view));
        } else {
            self.deliver_inline(wire, to, &view);
        }
    }

    /// For a callback that passed on no part of its input.
    #[inline(always)]
    pub(super) fn forward_own(&mut self, wire: &mut Wire<'_>, to: usize, passed: Passed) {
        if passed.contains(Passed::SCRATCH) {
            self.forward_scratch(wire, to);
        } else if passed.contains(Passed::OBJECT) {
            self.forward_object(wire, to);
        } else if !passed.is_empty() {
            self.forward_all(wire, to, None);
        }
    }

    // Each of these takes its part out of the port, because the callbacks further on need the place.

    #[inline(never)]
    fn forward_scratch(&mut self, wire: &mut Wire<'_>, to: usize) {
        let spare = wire.port.spare_scratch.pop().unwrap_or_default();
        let (bytes, kind) = (std::mem::replace(&mut wire.port.scratch.0, spare), wire.port.scratch.1);
        self.forward_all(wire, to, Some(&Message::from(&bytes[..]).view(&bytes, kind)));
        wire.port.spare_scratch.push(bytes);
    }

    #[inline(never)]
    fn forward_object(&mut self, wire: &mut Wire<'_>, to: usize) {
        let object = wire.port.object.take();
        self.forward_all(wire, to, object.as_ref().map(Message::from).as_ref());
        // `to` is one past the handler that passed it on.
        match (object, self.stages.get_mut(to.wrapping_sub(1))) {
            (Some(object), Some(stage)) => {
                log::run_logged("a destructor", || stage.handler.take_back(object))
            }
            (object, _) => log::discard(object),
        }
    }

    #[inline(always)]
    fn forward_all(&mut self, wire: &mut Wire<'_>, to: usize, first: Option<&Message<'_>>) {
        match first {
            Some(first) if wire.port.passed.is_empty() => self.deliver_or_park(wire, to, first),
            _ => self.forward_queue(wire, to, first),
        }
    }

    #[inline(never)]
    pub(crate) fn forward_queue(&mut self, wire: &mut Wire<'_>, to: usize, first: Option<&Message<'_>>) {
        let spare = wire.port.spare_queues.pop().unwrap_or_default();
        let mut rest = std::mem::replace(&mut wire.port.passed, spare);
        if let Some(first) = first {
            self.deliver_or_park(wire, to, first);
        }
        while let Some(item) = rest.pop_front() {
            if self.must_wait(wire, to, &item) {
                self.open_gap(wire.port, to).push(item);
            } else {
                self.deliver_item(wire, to, item);
                wire.port.count_messages(1);
            }
        }
        wire.port.spare_queues.push(rest);
    }

    #[inline(always)]
    pub(super) fn deliver_or_park(&mut self, wire: &mut Wire<'_>, to: usize, message: &Message<'_>) {
        if wire.is_halted() { self.park(wire, to, message) } else { self.deliver(wire, to, message) }
    }

    #[inline(never)]
    fn park(&mut self, wire: &mut Wire<'_>, to: usize, message: &Message<'_>) {
        self.open_gap(wire.port, to).push(Item::Message(message.keep()));
    }

    fn must_wait(&mut self, wire: &Wire<'_>, to: usize, item: &Item) -> bool {
        match item {
            Item::Message(_) => wire.is_halted(),
            Item::Alert(_) => wire.signals.any(Signals::URGENT),
            _ => {
                wire.signals.any(Signals::URGENT)
                    || self.gap(to).as_ref().is_some_and(|it| !it.items.is_empty())
            }
        }
    }
}

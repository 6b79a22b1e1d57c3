//! Errors, and the events that reach every handler in turn.

use super::chain::Returned;
use super::context::Phase;
use super::port::{Signals, Wire};
use super::stage::Marks;
use super::{Chain, CloseReason, Context, Handler, HandlerId, Interests, Message};
use crate::{Error, Result, catch_panic, log};

impl Chain {
    /// Runs one inbound callback that has no message, and delivers what it passes on.
    pub(super) fn notify(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        callback: impl FnOnce(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) {
        let Returned { result, passed } = self.call(wire, index, Phase::Inbound, &[], callback);
        // A promise's callback may be next, as after `on_open`.
        wire.port.counters.position.call(0);
        match result {
            Ok(()) => self.forward_own(wire, index + 1, passed),
            Err(error) => self.fail(wire, index, error),
        }
    }

    /// Tells each interested handler, from head to tail. Returns whether there was one.
    #[inline]
    pub(crate) fn announce(
        &mut self,
        wire: &mut Wire<'_>,
        interest: Interests,
        callback: impl Fn(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) -> bool {
        let mut from = 0;
        while let Some(index) = self.next(from, interest) {
            self.notify(wire, index, &callback);
            from = index + 1;
        }
        from > 0
    }

    /// Tells the next handler that the input has closed, so that what it passes on can travel first.
    /// Returns `None` once all have heard, and `Some(false)` while one still has messages for the rest.
    pub(crate) fn announce_input_closed(&mut self, wire: &mut Wire<'_>) -> Option<bool> {
        let mut is_held_up = false;
        for index in 0..self.stages.len() {
            let stage = &mut self.stages[index];
            if stage.wants(Interests::LIFECYCLE) && !stage.marks.contains(Marks::HEARD_INPUT_CLOSED) {
                // What a handler passed on just before it ran out of messages is still in the mail.
                if is_held_up || wire.signals.any(Signals::MAIL) {
                    return Some(false);
                }
                stage.marks |= Marks::HEARD_INPUT_CLOSED;
                self.notify(wire, index, |handler, cx| handler.on_input_closed(cx));
                return Some(true);
            }
            is_held_up |= catch_panic(|| Ok(stage.handler.has_queued_messages())).unwrap_or(false);
        }
        None
    }

    /// Tells each handler, from tail to head, with its writes going straight out.
    pub(crate) fn announce_outbound(
        &mut self,
        wire: &mut Wire<'_>,
        callback: impl Fn(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) {
        for index in (0..self.stages.len()).rev() {
            if self.stages[index].wants(Interests::LIFECYCLE)
                && let Returned { result: Err(error), passed } =
                    self.call(wire, index, Phase::Outbound, &[], &callback)
            {
                wire.port.drop_strays(self.stages[index].id, passed);
                self.fail(wire, index, error);
            }
        }
    }

    /// Runs a callback, such as a timer's, at a handler's place or at the tail.
    /// Returns false if the handler has been removed.
    pub(crate) fn run_at(
        &mut self,
        wire: &mut Wire<'_>,
        at: HandlerId,
        callback: impl FnOnce(Option<&mut dyn Handler>, &mut Context<'_>) -> Result<()>,
    ) -> bool {
        if at == HandlerId::TAIL {
            wire.port.set_input(&[]);
            wire.port.counters.position.call(0);
            let mut cx = Context::new(&mut self.stages, wire.reborrow(), at, Phase::Inbound);
            match catch_panic(|| callback(None, &mut cx)).map(|()| cx.passed) {
                Ok(passed) => self.forward_own(wire, self.stages.len(), passed),
                Err(error) => self.fail(wire, 0, error),
            }
            return true;
        }
        let index = self.index_of(at).filter(|&index| !self.stages[index].is_removed());
        let run = |handler: &mut dyn Handler, cx: &mut Context<'_>| {
            cx.set_alerting(true);
            callback(Some(handler), cx)
        };
        index.map(|index| self.notify(wire, index, run)).is_some()
    }

    /// A callback at `index` has failed: nothing that it passed on is delivered.
    #[cold]
    pub(super) fn fail(&mut self, wire: &mut Wire<'_>, index: usize, error: Error) {
        wire.port.drop_passed();
        self.raise(wire, index, error, true);
    }

    /// Like `fail`, for `on_message`: an earlier handler may take the close upon itself.
    #[cold]
    pub(super) fn fail_on(&mut self, wire: &mut Wire<'_>, index: usize, message: &Message<'_>, error: Error) {
        wire.port.drop_passed();
        let Some((error, _)) = self.offer(wire, index, error, true) else { return };
        let is_answered = (0..index).rev().any(|earlier| {
            let answer =
                |it: &mut dyn Handler, cx: &mut Context<'_>| Ok(it.answer_failure(cx, message, &error));
            let result = self.call(wire, earlier, Phase::Inbound, &[], answer).result;
            wire.port.drop_passed();
            result.unwrap_or(false)
        });
        wire.host.unhandled_error(&error, !is_answered);
    }

    /// Offers an error from the handler `at` to it and those after it. Returns whether one took it.
    pub(crate) fn raise_at(&mut self, wire: &mut Wire<'_>, at: HandlerId, error: Error) -> bool {
        self.raise(wire, self.index_of(at).unwrap_or(0), error, true)
    }

    #[cold]
    pub(super) fn raise(&mut self, wire: &mut Wire<'_>, from: usize, error: Error, closes: bool) -> bool {
        let untaken = self.offer(wire, from, error, closes);
        untaken.map(|(error, closes)| wire.host.unhandled_error(&error, closes)).is_none()
    }

    /// Returns the error that passed the last handler, and whether it closes the channel.
    fn offer(
        &mut self,
        wire: &mut Wire<'_>,
        mut from: usize,
        mut error: Error,
        mut closes: bool,
    ) -> Option<(Error, bool)> {
        while let Some(index) = self.next(from, Interests::ERROR) {
            let returned = self.call(wire, index, Phase::Inbound, &[], |it, cx| it.on_error(cx, &error));
            let Err(next) = returned.result else {
                self.forward_own(wire, index + 1, returned.passed);
                return None;
            };
            wire.port.drop_passed();
            // A mere report closes nothing, but an error callback that fails in its own way does.
            closes |= next.kind() != error.kind();
            (from, error) = (index + 1, next);
        }
        Some((error, closes))
    }

    /// Ends the pipeline: `on_closed` if it had opened, then `on_removed`. Nothing travels any more.
    pub(crate) fn dismantle(&mut self, wire: &mut Wire<'_>, reason: Option<&CloseReason>) {
        if let Some(reason) = reason {
            self.tell_all(wire, |handler, cx| handler.on_closed(cx, reason));
        }
        self.stages.iter_mut().for_each(|stage| stage.set_dormant(false));
        self.tell_all(wire, |handler, cx| handler.on_removed(cx));
        log::discard(self.at_tail.take());
        for stage in std::mem::take(&mut self.stages) {
            wire.port.counters.position.call(stage.id.0);
            log::discard(stage);
        }
        wire.port.counters.position.call(0);
    }

    fn tell_all(
        &mut self,
        wire: &mut Wire<'_>,
        callback: impl Fn(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) {
        for index in 0..self.stages.len() {
            if self.stages[index].wants(Interests::LIFECYCLE)
                && let Err(error) = self.call(wire, index, Phase::Inbound, &[], &callback).result
            {
                wire.host.unhandled_error(&error, true);
            }
            wire.port.drop_passed();
        }
    }
}

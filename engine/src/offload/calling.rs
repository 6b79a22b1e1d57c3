//! Runs a handler's callbacks away from its pipeline, and takes what they write and pass on to the channel.

use std::any::Any;
use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::channel::SharedTimer;
use crate::options::invalid;
use crate::pipeline::{Admission, Away, Host, Item, Layout, Port};
use crate::{
    CloseReason, Completer, Context, ContextHandle, Error, ErrorKind, Handler, HandlerId, Interests,
};
use crate::{FileRegion, IdleTimes, Message, Object, OwnedMessage, Payload, Result, log};

/// A callback other than `on_message`.
pub(super) enum Event {
    Plain(fn(&mut dyn Handler, &mut Context<'_>) -> Result<()>),
    Writability(bool),
    User(Object),
    /// Another handler's error, which has gone on without waiting.
    Error(Error),
    Timer(SharedTimer),
    Closed(CloseReason),
    Removed,
}

impl Event {
    pub(super) fn deliver(&self, handler: &mut dyn Handler, cx: &mut Context<'_>) -> Result<()> {
        match self {
            Self::Plain(callback) => callback(handler, cx),
            Self::Writability(writable) => handler.on_writability(cx, *writable),
            Self::User(event) if handler.interests().contains(Interests::EVENT) => {
                handler.on_event(cx, event)
            }
            Self::User(event) => {
                cx.fire(event);
                Ok(())
            }
            Self::Error(error) => handler
                .on_error(cx, error)
                .or_else(|next| if next.is_same(error) { Ok(()) } else { Err(next) }),
            Self::Timer(timer) => timer.run(handler, cx),
            Self::Closed(reason) => handler.on_closed(cx, reason),
            Self::Removed => handler.on_removed(cx),
        }
    }

    /// Whether it has to wait even for messages that have timed out.
    pub(super) fn is_last(&self) -> bool {
        matches!(self, Self::Closed(_) | Self::Removed)
    }
}

/// What a callback did that has yet to take effect.
#[derive(Default)]
pub(super) struct Reply {
    writes: Vec<(OwnedMessage, Option<Completer<()>>)>,
    passed: Vec<Item>,
    close: Cell<Option<CloseReason>>,
    /// An error that the handler has not taken.
    pub(super) failure: Option<Error>,
}

impl Reply {
    pub(super) fn size(&self) -> usize {
        self.writes.iter().map(|(message, _)| message.as_message().retained_size()).sum()
    }

    #[inline]
    pub(super) fn is_empty(&mut self) -> bool {
        self.writes.is_empty()
            && self.passed.is_empty()
            && self.close.get_mut().is_none()
            && self.failure.is_none()
    }

    /// Lets it take effect, all but the failure.
    pub(super) fn release(&mut self, place: &ContextHandle) {
        for (message, promise) in self.writes.drain(..) {
            if let Err(error) = place.write_from_worker(&[message.as_message()], promise, None)
                && error.kind() == ErrorKind::NotFound
            {
                log::warning!(place.channel(), "a worker's reply was dropped: {error}");
            }
            log::discard(message);
        }
        // These fail only if the channel or the handler has gone.
        self.passed.drain(..).for_each(|item| drop(place.post(item)));
        if let Some(reason) = self.close.take() {
            let _ = place.channel().close_with(reason);
        }
    }
}

/// Where a callback's writes go.
#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    /// To the channel. They wake no loop until the flag, if there is one, says that their batch is late.
    Direct(Option<&'a AtomicBool>),
    /// Into the reply, as does a close.
    Held,
}

pub(super) struct Caller<'a> {
    place: &'a ContextHandle,
    pub(super) route: Route<'a>,
    pub(super) reply: Reply,
}

impl<'a> Caller<'a> {
    pub(super) fn new(place: &'a ContextHandle, route: Route<'a>) -> Self {
        Self { place, route, reply: Reply::default() }
    }

    /// Runs one callback of `handler`, and then its error callback if that fails.
    #[inline]
    pub(super) fn call(
        &mut self,
        away: &mut Away,
        handler: &mut dyn Handler,
        callback: impl FnOnce(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) {
        if let Err(error) = self.run(away, |cx| callback(handler, cx)) {
            self.reply.failure = match handler.interests().contains(Interests::ERROR) {
                true => self.run(away, |cx| handler.on_error(cx, &error)).err(),
                false => Some(error),
            };
        }
    }

    #[inline]
    pub(super) fn run(
        &mut self,
        away: &mut Away,
        callback: impl FnOnce(&mut Context<'_>) -> Result<()>,
    ) -> Result<()> {
        let id = self.place.id();
        away.call(self, id, callback).map(|passed| passed.for_each(|item| self.reply.passed.push(item)))
    }
}

impl Host for Caller<'_> {
    fn admit(&mut self, _: &mut Port) -> Result<Admission> {
        Ok(Admission::Later)
    }

    fn defer(&mut self, _: HandlerId, parts: &[Message<'_>], promise: Option<Completer<()>>) -> Result<()> {
        match self.route {
            Route::Direct(is_late) => self.place.write_from_worker(parts, promise, is_late),
            Route::Held => {
                self.reply.writes.push((OwnedMessage::join(parts), promise));
                Ok(())
            }
        }
    }

    fn send(&mut self, _: &mut Port, parts: &[Message<'_>]) {
        let _ = self.defer(self.place.id(), parts, None);
    }

    fn send_file(&mut self, port: &mut Port, file: &FileRegion) {
        file.with_parts(|parts| self.send(port, parts));
    }

    /// The channel checks each write when it gets it.
    fn check_limit(&mut self, _: &mut Port) -> Result<()> {
        Ok(())
    }

    fn begin_handshake(&mut self, _: &mut Port, _: HandlerId, what: Cow<'static, str>, _: Duration) {
        self.reply.failure = Some(invalid(format!("{what} cannot begin on a worker")));
    }

    fn end_input(&mut self) {
        let _ = self.place.channel().schedule(Duration::ZERO, |cx| {
            cx.end_input();
            Ok(())
        });
    }

    fn now(&self) -> Instant {
        self.place.channel().settings().home.now()
    }

    /// Only the loop knows them.
    fn idle_times(&mut self, _: &mut Port) -> IdleTimes {
        IdleTimes { read: Duration::ZERO, write: Duration::ZERO }
    }

    fn wake_after(&mut self, delay: Duration) {
        let _ = self.place.channel().schedule(Duration::ZERO, move |cx| {
            cx.wake_after(delay);
            Ok(())
        });
    }

    fn postpone_close(&self, reason: CloseReason) -> Option<CloseReason> {
        let Route::Held = self.route else { return Some(reason) };
        self.reply.close.set(self.reply.close.take().or(Some(reason)));
        None
    }

    fn layout(&self) -> Arc<Layout> {
        self.place.channel().layout()
    }

    fn handle(&self) -> &dyn Any {
        self.place.channel()
    }

    // Only a chain, or a write that has been admitted at once, gets to these.

    fn is_gated(&self, _: HandlerId) -> bool {
        false
    }

    fn hold_write(&mut self, _: &mut Port, _: HandlerId, _: &[Message<'_>]) {}

    fn hold_promise(&mut self, _: HandlerId, promise: Completer<()>) -> Option<Completer<()>> {
        Some(promise)
    }

    fn is_in_handshake(&self, _: HandlerId) -> bool {
        false
    }

    fn position(&mut self, _: &Port) -> u64 {
        0
    }

    fn promise_sent(&mut self, _: &Port, _: u64, _: Completer<()>) {}

    fn unhandled_message(&mut self, _: &Message<'_>) {}

    fn unhandled_error(&mut self, _: &Error, _: bool) {}

    fn close(&mut self, _: Error) {}
}

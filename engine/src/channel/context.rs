//! What a handler's context can do through its channel, and the form of it that can be kept.

use std::any::Any;
use std::time::Duration;

use super::mail::{Call, TimerCallback, TimerTask};
use super::shared::Phase;
use super::writing::Writer;
use super::{Channel, Pipeline, Schedule, SharedTimer, Timer, TimerQueue};
use crate::pipeline::{Context, Handler, HandlerId, Item, OwnedMessage, Payload, Promise, Signals};
use crate::{CloseReason, Error, Object, Result};

impl Context<'_> {
    /// The channel that this handler belongs to.
    #[inline]
    pub fn channel(&self) -> &Channel {
        self.wire.host.handle().downcast_ref().expect("every host is a channel's")
    }

    /// The channel's handlers.
    pub fn pipeline(&self) -> Pipeline {
        self.channel().pipeline()
    }

    /// This place in the pipeline, in a form that can be kept and sent to other threads.
    pub fn handle(&self) -> ContextHandle {
        ContextHandle { channel: self.channel().clone(), id: self.id() }
    }

    /// Like [`write`](Self::write), with a promise that is kept when the kernel has the bytes.
    pub fn write_with_promise(&mut self, payload: impl Payload) -> Result<Promise<()>> {
        let (promise, completer) = self.channel().promise();
        payload.with_parts(|parts| self.write_guarded(parts, Some(completer))).map(|()| promise)
    }

    /// Like [`ContextHandle::write`], but without the channel's queue. It does nothing, and gives `None`,
    /// unless `place` is this handler's or that of one before it.
    #[inline(always)]
    pub fn write_from(&mut self, place: &ContextHandle, payload: impl Payload) -> Option<Result<()>> {
        let is_same_channel = std::ptr::eq(self.wire.signals, &place.channel.0.signals);
        if is_same_channel { self.write_as(place.id, payload) } else { None }
    }

    /// [Closes](Channel::close) the channel, unless it has closed already. This gives up the handler's own
    /// [handshake](Self::begin_handshake), and the writes that wait for it.
    pub fn close(&self) {
        self.close_with(CloseReason::Local);
    }

    /// Like [`close`](Self::close), with a reason such as [`CloseReason::User`].
    pub fn close_with(&self, reason: CloseReason) {
        if let Some(reason) = self.wire.host.postpone_close(reason) {
            if self.wire.host.is_in_handshake(self.id()) {
                let _ = self.channel().post(Call::GiveUpHandshake(self.id()));
            }
            let _ = self.channel().close_with(reason);
        }
    }

    /// In [`on_closing`](Handler::on_closing): why the channel is closing. `None` for a half-close.
    pub fn closing_reason(&self) -> Option<CloseReason> {
        self.wire.host.closing_reason()
    }

    /// Ends this handler's [handshake](Self::begin_handshake). What it passes on from here comes after
    /// the open event, and what it has emitted goes ahead of the writes that have waited.
    pub fn end_handshake(&self) {
        let _ = self.channel().post(Call::EndHandshake(self.id()));
    }

    /// Runs `callback` as one of this handler's own, whose type is `H`. The timer ends when the handler
    /// is removed or the channel closes.
    pub fn schedule<H: Handler>(
        &mut self,
        when: impl Into<Schedule>,
        mut callback: impl FnMut(&mut H, &mut Context<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Timer> {
        let run = move |handler: Option<&mut dyn Handler>, cx: &mut Context<'_>| {
            let handler = handler.and_then(|handler| (handler as &mut dyn Any).downcast_mut());
            let wrong_type =
                || Error::handler(format_args!("a timer's handler is no {}", std::any::type_name::<H>()));
            callback(handler.ok_or_else(wrong_type)?, cx)
        };
        self.start_timer(when.into(), SharedTimer::following_handler(run))
    }

    /// Like [`schedule`](Self::schedule), for a callback that needs only the context.
    pub fn run_later(
        &mut self,
        when: impl Into<Schedule>,
        mut callback: impl FnMut(&mut Context<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Timer> {
        self.start_timer(when.into(), SharedTimer::following_handler(move |_, cx| callback(cx)))
    }

    /// With no call to keep its order with, a timer skips the mail, and later writes need not queue behind it.
    fn start_timer(&mut self, when: Schedule, callback: Box<TimerCallback>) -> Result<Timer> {
        let (scheduled, timer) = self.channel().make_timer(self.id(), when, callback)?;
        let is_direct = !self.wire.signals.any(Signals::MAIL | Signals::ENDED) && !when.delay.is_zero();
        let timers = is_direct.then(|| self.wire.host.timers()).flatten();
        match timers.and_then(|it| it.downcast_mut::<TimerQueue<TimerTask>>()) {
            Some(timers) => timers.push(scheduled),
            None => self.channel().post(Call::Timer(scheduled))?,
        }
        Ok(timer)
    }
}

/// A handler's place in its pipeline, for use after the callback or from another thread.
///
/// Calls keep their order with those on the [`Channel`], and fail once the handler has been removed.
#[derive(Clone, Debug)]
pub struct ContextHandle {
    channel: Channel,
    id: HandlerId,
}

impl ContextHandle {
    /// The channel that the handler belongs to.
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// The handler's identity within its pipeline.
    #[inline]
    pub fn id(&self) -> HandlerId {
        self.id
    }

    /// Like [`Channel::write`], starting with the handler before this one.
    pub fn write(&self, payload: impl Payload) -> Result<()> {
        payload.with_parts(|parts| self.channel.queue_write(self.id, Writer::Handle, parts, None).map(drop))
    }

    /// Like [`Channel::write_with_promise`], starting with the handler before this one.
    pub fn write_with_promise(&self, payload: impl Payload) -> Result<Promise<()>> {
        payload.with_parts(|parts| self.channel.queue_promised(self.id, parts))
    }

    /// Like [`Channel::send`], starting with the handler before this one.
    pub fn send(&self, payload: impl Payload, timeout: Duration) -> Result<()> {
        payload.with_parts(|parts| self.channel.send_from(self.id, parts, timeout))
    }

    /// Like [`Channel::try_send`], starting with the handler before this one.
    pub fn try_send(&self, payload: impl Payload) -> Result<bool> {
        payload.with_parts(|parts| self.channel.queue_write(self.id, Writer::Sender, parts, None))
    }

    /// Treats `error` as if one of this handler's callbacks had returned it. The promise says whether an
    /// error callback took it, and fails if the channel ends first.
    pub fn raise(&self, error: Error) -> Result<Promise<bool>> {
        let (promise, completer) = self.channel.promise();
        let call = Call::Raise(Box::new((self.id, error, completer)));
        let locked = self.channel.lock_before(Phase::Closed)?;
        locked.check_place(self.id)?;
        locked.post(call);
        Ok(promise)
    }

    /// Hands a message to the next handler.
    pub fn pass(&self, payload: impl Payload) -> Result<()> {
        self.post(Item::Message(payload.with_parts(OwnedMessage::join)))
    }

    /// Hands a user event to the next handler.
    pub fn fire(&self, event: &Object) -> Result<()> {
        self.post(Item::Event(event.clone()))
    }

    /// Like [`Context::report`].
    pub fn report(&self, error: Error) -> Result<()> {
        self.post(Item::Error { error, closes: false })
    }

    /// Runs `callback` at this place. The timer ends when the handler is removed or the channel closes.
    pub fn schedule(
        &self,
        when: impl Into<Schedule>,
        mut callback: impl FnMut(&mut Context<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Timer> {
        self.channel.lock_before(Phase::Closed)?.check_place(self.id)?;
        self.channel.schedule_at(
            self.id,
            when.into(),
            SharedTimer::following_handler(move |_, cx| callback(cx)),
        )
    }

    /// Like [`Context::end_handshake`].
    pub fn end_handshake(&self) -> Result<()> {
        self.channel.post(Call::EndHandshake(self.id))
    }

    pub(crate) fn post(&self, item: Item) -> Result<()> {
        let locked = self.channel.lock_before(Phase::Closed)?;
        locked.check_place(self.id)?;
        locked.post(Call::Pass(self.id, item));
        Ok(())
    }
}

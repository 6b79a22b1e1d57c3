//! Writes that a handler holds back.

use super::context::Phase;
use super::{Completer, Context, Interests, Message, OwnedMessage};
use crate::buffer::Buffer;
use crate::{Error, ErrorKind, catch_panic};

/// A write that a handler has kept for later, with its promise if it has one. Dropping it fails that
/// promise as not sent.
pub struct Postponed {
    message: OwnedMessage,
    promise: Option<Completer<()>>,
}

impl Postponed {
    /// What was written.
    pub fn message(&self) -> Message<'_> {
        self.message.as_message()
    }

    /// Whether anyone would hear of its failure.
    pub fn has_promise(&self) -> bool {
        self.promise.is_some()
    }

    pub(crate) fn buffer(&self) -> Option<&Buffer> {
        self.message.buffer()
    }

    /// Gives the write up.
    pub fn fail(mut self, error: Error) {
        if let Some(promise) = self.promise.take() {
            promise.complete_later(Err(error));
        }
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        if let Some(promise) = self.promise.take() {
            promise.complete_later(Err(Error::new(ErrorKind::NotSent, "a handler has dropped the write")));
        }
    }
}

impl Context<'_> {
    /// In `on_write`: keeps `message`, and takes over the promise of the write that it belongs to.
    /// The handler has to bound what it keeps, since that is no part of the backlog.
    pub fn postpone(&mut self, message: &Message<'_>) -> Postponed {
        let promise = self.wire.port.promise.take_if(|_| self.phase == Phase::Outbound);
        Postponed { message: message.keep(), promise }
    }

    /// [Emits](Self::emit) a postponed write.
    pub fn resume_write(&mut self, mut write: Postponed) {
        let of_another_write = self.take_mark();
        match self.check_limit() {
            Ok(()) => self.emit_promised(&[write.message.as_message()], write.promise.take()),
            Err(error) => write.fail(error),
        }
        self.wire.port.mark = of_another_write;
    }

    /// Whether more than the high water mark has passed this place and waits for the peer. Unlike
    /// writability it leaves out the writes that the loop has not run yet, which are not the peer's fault.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.wire.port.guarded && self.wire.host.is_behind()
    }

    /// For a handler that gathers what it is given to write: has its [`on_flush`](super::Handler::on_flush)
    /// called before the channel next sends, is edited, or notes where a promised write ends.
    #[inline]
    pub fn flush_later(&mut self) {
        if !self.wire.port.unflushed.contains(&self.id) {
            self.wire.port.unflushed.push(self.id);
        }
    }

    /// Like `flush_gathering`, with the handlers that [delay writes](super::Handler::delays_writes).
    pub(super) fn flush_delayed(&mut self) {
        let unflushed = &mut self.wire.port.unflushed;
        for stage in self.below.iter().filter(|stage| stage.wants(Interests::WRITE)) {
            if catch_panic(|| Ok(stage.handler.delays_writes())).unwrap_or(false)
                && !unflushed.contains(&stage.id)
            {
                unflushed.push(stage.id);
            }
        }
        self.flush_gathering();
    }

    /// Flushes the handlers before this one that have asked for it, from tail to head.
    pub(super) fn flush_gathering(&mut self) {
        for index in (0..self.below.len()).rev() {
            let (below, rest) = self.below.split_at_mut(index);
            let (stage, unflushed) = (&mut rest[0], &mut self.wire.port.unflushed);
            let Some(entry) = unflushed.iter().position(|id| *id == stage.id) else { continue };
            unflushed.swap_remove(entry);
            let mut cx = Context::new(below, self.wire.reborrow(), stage.id, Phase::Outbound);
            if stage.declared.contains(Interests::LIFECYCLE)
                && let Err(error) = catch_panic(|| stage.handler.on_flush(&mut cx))
            {
                cx.fail_own_write(error);
            }
        }
    }
}

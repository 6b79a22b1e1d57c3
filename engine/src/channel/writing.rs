//! Writes from outside a handler's callback, and the backlog as other threads see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::backlog::Load;
use super::mail::{Body, Call, Mail, Write};
use super::shared::{Locked, Phase};
use super::{Channel, Group};
use crate::pipeline::blocking::ensure_may_block;
use crate::pipeline::{CloseReason, Completer, HandlerId, Message, MessageKind, Payload, Promise};
use crate::pipeline::{SHARE_FROM, Signals};
use crate::{Error, ErrorKind, Result};

/// Who writes, which decides what is checked.
#[derive(Clone, Copy)]
pub(super) enum Writer<'a> {
    /// A running callback, whose place exists even if its removal is queued.
    Callback,
    Handle,
    /// Like `Handle`, but it queues nothing while the channel is unwritable.
    Sender,
    /// Like `Handle`, but it wakes the loop only once the flag is set.
    Batch(&'a AtomicBool),
}

impl Channel {
    /// Writes a message, starting at the tail. Never waits; a producer that can should [`send`](Self::send).
    ///
    /// An error means that the channel refused it: it is closing, or past its hard limit. What an
    /// encoder makes of the message later goes to `on_error`.
    pub fn write(&self, payload: impl Payload) -> Result<()> {
        payload.with_parts(|parts| self.queue_write(HandlerId::TAIL, Writer::Handle, parts, None).map(drop))
    }

    /// Like [`write`](Self::write), with a promise that is kept when the kernel has the bytes.
    /// If it fails, [`Error::partly_sent`] says whether any of them had left.
    pub fn write_with_promise(&self, payload: impl Payload) -> Result<Promise<()>> {
        payload.with_parts(|parts| self.queue_promised(HandlerId::TAIL, parts))
    }

    /// Waits until the channel is writable, and then writes. After a timeout nothing has been written.
    pub fn send(&self, payload: impl Payload, timeout: Duration) -> Result<()> {
        payload.with_parts(|parts| self.send_from(HandlerId::TAIL, parts, timeout))
    }

    /// Like [`send`](Self::send), without the wait: returns false, and writes nothing, while the channel
    /// is not [writable](Self::writable).
    pub fn try_send(&self, payload: impl Payload) -> Result<bool> {
        payload.with_parts(|parts| self.queue_write(HandlerId::TAIL, Writer::Sender, parts, None))
    }

    /// Lets handlers write what they hold back, and sends without waiting for the end of the turn.
    pub fn flush(&self) -> Result<()> {
        self.post(Call::Flush)
    }

    /// False from when the backlog passes the high water mark until it falls to the low one,
    /// and once the channel takes no more writes.
    #[inline]
    pub fn is_writable(&self) -> bool {
        !self.0.signals.any(Signals::UNWRITABLE | Signals::ENDED) && self.0.settings.process.is_current()
    }

    /// A promise that is kept when the channel is writable, and fails if it never will be.
    pub fn writable(&self) -> Result<Promise<()>> {
        let mut state = self.lock_for_write()?.state;
        if self.is_writable() {
            let (promise, completer) = self.promise();
            completer.complete(Ok(()));
            return Ok(promise);
        }
        Ok(state.extras().room.get_or_insert_with(|| self.promise()).0.clone())
    }

    /// How many bytes wait for the kernel. A write that the loop has not seen yet counts as at least 64.
    pub fn backlog(&self) -> Result<usize> {
        Ok(self.lock_before(Phase::Closed)?.state.backlog())
    }

    pub(super) fn queue_promised(&self, from: HandlerId, parts: &[Message<'_>]) -> Result<Promise<()>> {
        let (promise, completer) = self.promise();
        self.queue_write(from, Writer::Handle, parts, Some(completer)).map(|_| promise)
    }

    pub(super) fn send_from(&self, from: HandlerId, parts: &[Message<'_>], timeout: Duration) -> Result<()> {
        ensure_may_block("send")?;
        let mut started = None;
        while !(self.is_writable() && self.queue_write(from, Writer::Sender, parts, None)?) {
            let left = timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed());
            let room = self.writable()?.wait_for(left)?;
            room.ok_or_else(|| {
                Error::new(ErrorKind::TimedOut, format!("{self} had no room within {timeout:?}"))
            })??;
        }
        Ok(())
    }

    /// Returns false if a sender found no room.
    pub(super) fn queue_write(
        &self,
        from: HandlerId,
        writer: Writer<'_>,
        parts: &[Message<'_>],
        promise: Option<Completer<()>>,
    ) -> Result<bool> {
        let settings = &self.0.settings;
        settings.process.check()?;
        let is_sender = matches!(writer, Writer::Sender);
        let write = Write { from, body: self.body_of(parts), promise, waited: is_sender };
        let is_inline = matches!(write.body, Body::Inline(..));
        let mut call = Call::Write(write);

        let mut locked = self.lock_for_write()?;
        if !matches!(writer, Writer::Callback) {
            locked.check_place(from)?;
        }
        if is_sender && !self.is_writable() {
            return Ok(false);
        }
        if locked.is_past_hard_limit() {
            if settings.datagrams {
                drop(locked);
                return Err(self.too_full());
            }
            locked.end(Phase::Aborting, CloseReason::SlowConsumer);
            return Err(self.too_slow());
        }
        // Under the lock, so that whoever finds the budget exceeded also finds whose bytes they are.
        call.charge(&settings.budget);
        let mail = locked.state.mail.get_or_insert_with(Mail::new);
        if is_inline {
            parts.iter().for_each(|part| mail.bytes.extend_from_slice(part.bytes()));
        } else if call.cost() > settings.options.hard_limit {
            mail.oversized = mail.oversized.max(call.cost());
        }
        match writer {
            Writer::Batch(is_late) if !is_late.load(Ordering::Relaxed) => locked.post_unannounced(call),
            _ => locked.post(call),
        }
        Ok(true)
    }

    /// Takes a reference to a large message, or a copy of it, before the lock is taken.
    fn body_of(&self, parts: &[Message<'_>]) -> Body {
        let size = parts.iter().map(|part| part.bytes().len()).sum();
        let kind = if let [only] = parts { only.kind() } else { MessageKind::Binary };
        let settings = &self.0.settings;
        if kind != MessageKind::Object && size < SHARE_FROM && size <= settings.options.hard_limit {
            return Body::Inline(size, kind);
        }
        Body::Parts(parts.iter().map(|part| (None, part.keep())).collect())
    }

    fn lock_for_write(&self) -> Result<Locked<'_>> {
        let locked = self.lock()?;
        if self.0.signals.any(Signals::ENDED) { Err(locked.refusal()) } else { Ok(locked) }
    }

    pub(super) fn too_slow(&self) -> Error {
        let limit = self.0.settings.options.hard_limit;
        Error::new(
            ErrorKind::SlowConsumer,
            format!("the backlog of {self} is past its hard_limit of {limit} bytes"),
        )
    }

    /// A datagram that is refused leaves no gap in a stream, so its channel goes on.
    pub(super) fn too_full(&self) -> Error {
        Error::new(ErrorKind::Overloaded, self.too_slow().message())
    }

    /// The loop's side of the backlog has changed. Returns whether that made the channel unwritable.
    pub(super) fn publish_backlog(&self, load: Load, blocked: bool) -> bool {
        let mut state = self.state();
        (state.draining, state.blocked) = (load.bytes, blocked);
        if load.oversized + load.file_bytes > 0 || state.extras.is_some() {
            let extras = state.extras();
            (extras.oversized, extras.file_bytes) = (load.oversized, load.file_bytes);
        }
        let has_turned = state.backlog() > self.0.settings.options.high_water_mark
            && !self.0.signals.any(Signals::UNWRITABLE);
        if has_turned {
            self.0.signals.set(Signals::UNWRITABLE, true);
        }
        has_turned
    }

    /// Makes the channel writable again if its backlog allows. Only the loop does, once it has
    /// announced the opposite, so the two events always come in pairs.
    pub(super) fn try_become_writable(&self) -> bool {
        let mut state = self.state();
        if state.backlog() > self.0.settings.options.low_water_mark || self.0.signals.any(Signals::ENDED) {
            return false;
        }
        self.0.signals.set(Signals::UNWRITABLE, false);
        let room = state.extras.as_mut().and_then(|extras| extras.room.take());
        let groups = state.groups();
        drop(state);
        if let Some((_, completer)) = room {
            completer.complete(Ok(()));
        }
        groups.iter().for_each(Group::wake_senders);
        true
    }

    /// Wakes those who wait for room that will never come.
    pub(super) fn fail_senders(&self) {
        let room = self.state().extras.as_mut().and_then(|extras| extras.room.take());
        if let Some((_, completer)) = room {
            completer.complete(Err(self.refusal()));
        }
        let groups = self.state().groups();
        groups.iter().for_each(Group::wake_senders);
    }
}

impl Locked<'_> {
    pub(super) fn check_place(&self, id: HandlerId) -> Result<()> {
        if id == HandlerId::TAIL || self.state.layout.name_of(id).is_some() {
            return Ok(());
        }
        let text = format!("this context's handler was removed; the pipeline is {}", self.state.layout);
        Err(Error::new(ErrorKind::NotFound, text))
    }

    /// Until the socket has refused bytes the peer is not to blame, and only the engine's budget binds.
    fn is_past_hard_limit(&self) -> bool {
        let (state, settings) = (&self.state, &self.channel.0.settings);
        let in_mail = state.mail.as_ref().map_or(0, |mail| mail.oversized);
        let (oversized, in_files) = state.extras.as_ref().map_or((0, 0), |it| (it.oversized, it.file_bytes));
        state.backlog().saturating_sub(in_mail.max(oversized) + in_files) > settings.options.hard_limit
            && (state.blocked || settings.datagrams || settings.budget.is_exceeded())
    }
}

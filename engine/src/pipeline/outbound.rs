//! Writes: nested calls from a handler's place down to the send buffer.

use std::hint::cold_path;

use super::context::Phase;
use super::port::{Admission, Signals};
use super::{Completer, Context, HandlerId, Interests, Message, OwnedMessage, Payload};
use crate::{Error, ErrorKind, Result, catch_panic};

impl Context<'_> {
    /// Writes a message, starting with the handler before this one. Nobody needs to flush.
    ///
    /// An error means that the channel refused it: it is closing, or past its hard limit. If an encoder
    /// fails later on, that goes to `on_error`, and later writes wait until it has been handled.
    #[inline(always)]
    pub fn write(&mut self, payload: impl Payload) -> Result<()> {
        let is_guarded =
            self.phase != Phase::Outbound && (self.wire.port.guarded || self.wire.signals.any(Signals::MAIL));
        if is_guarded {
            cold_path();
            return payload.with_parts(|parts| self.write_guarded(parts, None));
        }
        self.emit(payload);
        Ok(())
    }

    /// Writes at once, ahead of any writes that are still queued on other threads. This is for a layer
    /// whose output must keep the order in which it was made, such as numbered records. In outbound
    /// callbacks, `write` does the same.
    #[inline(always)]
    pub fn emit(&mut self, payload: impl Payload) {
        payload.with_parts(
            #[inline(always)]
            |parts| self.emit_parts(parts),
        );
    }

    /// Emits `header`, `body` and `trailer` as one message, without joining them unless another
    /// handler has to see it.
    #[inline(always)]
    pub fn emit_framed(&mut self, header: &[u8], body: &Message<'_>, trailer: &[u8]) {
        if self.next_writer().is_some()
            || !self.wire.port.send_buffer.try_append(header, body.bytes(), trailer)
        {
            self.emit_framed_slowly(header, body, trailer);
        }
    }

    /// Apart, so that the usual case sets no room aside for the parts.
    #[cold]
    #[inline(never)]
    fn emit_framed_slowly(&mut self, header: &[u8], body: &Message<'_>, trailer: &[u8]) {
        self.emit_slowly(&[header.into(), *body, trailer.into()]);
    }

    #[inline(never)]
    pub(crate) fn write_guarded(
        &mut self,
        parts: &[Message<'_>],
        promise: Option<Completer<()>>,
    ) -> Result<()> {
        if self.phase != Phase::Outbound
            && let Admission::Later = self.wire.host.admit(self.wire.port)?
        {
            return self.wire.host.defer(self.id, parts, promise);
        }
        self.emit_promised(parts, promise);
        Ok(())
    }

    #[inline]
    pub(super) fn emit_promised(&mut self, parts: &[Message<'_>], promise: Option<Completer<()>>) {
        let Some(promise) = promise else { return self.emit_parts(parts) };
        let start = self.wire.host.position(self.wire.port);
        self.emit_parts(parts);
        self.wire.host.promise_sent(self.wire.port, start, promise);
    }

    #[inline(always)]
    fn next_writer(&self) -> Option<usize> {
        self.below.iter().rposition(|stage| stage.wants(Interests::WRITE))
    }

    #[inline(always)]
    fn emit_parts(&mut self, parts: &[Message<'_>]) {
        match (parts, self.next_writer()) {
            ([message], Some(index)) if self.wire.port.write_failure.is_none() => self.encode(index, message),
            ([only], None)
                if only.object().is_none()
                    && self.wire.port.send_buffer.try_append(&[], only.bytes(), &[]) => {}
            _ => self.emit_slowly(parts),
        }
    }

    #[inline(never)]
    fn emit_slowly(&mut self, parts: &[Message<'_>]) {
        if self.wire.port.write_failure.is_some() {
            self.wire.port.held_back.push((self.id, OwnedMessage::join(parts)));
        } else if let Some(index) = self.next_writer() {
            self.encode(index, &OwnedMessage::join(parts).as_message());
        } else if let Some(object) = parts.iter().find(|part| part.object().is_some()) {
            let layout = self.wire.host.layout();
            let writer = layout.name_of(self.id).unwrap_or("tail");
            let text =
                format!("{object:?} from {writer} reached the socket unencoded; the pipeline is {layout}");
            self.fail_write(HandlerId::HEAD, Error::new(ErrorKind::Unencodable, text));
        } else if !self.wire.port.send_buffer.try_append_all(parts) {
            self.wire.host.send(self.wire.port, parts);
        }
    }

    #[inline(always)]
    fn encode(&mut self, index: usize, message: &Message<'_>) {
        let (below, rest) = self.below.split_at_mut(index);
        let stage = &mut rest[0];
        let mut cx = Context::new(below, self.wire.reborrow(), stage.id, Phase::Outbound);
        if let Err(error) = catch_panic(|| stage.handler.on_write(&mut cx, message)) {
            cx.wire.port.drop_strays(stage.id, cx.passed);
            cx.fail_write(stage.id, error);
        }
    }

    /// The stages above are running, so the error has to wait for them to return.
    #[cold]
    pub(super) fn fail_write(&mut self, at: HandlerId, error: Error) {
        let port = &mut *self.wire.port;
        port.write_failure.get_or_insert((at, error));
        (port.halted, port.guarded) = (true, true);
        port.send_buffer.set_limit(0);
    }
}

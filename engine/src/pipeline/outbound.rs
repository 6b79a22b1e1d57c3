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
        if self.phase != Phase::Outbound {
            if self.wire.port.guarded || self.wire.signals.any(Signals::MAIL) {
                cold_path();
                return payload.with_parts(|parts| self.write_guarded(parts, None));
            }
            self.wire.port.writes += 1;
        }
        self.emit_unchecked(payload);
        Ok(())
    }

    /// For a handler that has no `on_write`, and so needs no file in chunks.
    #[inline]
    pub(super) fn write_untouched(&mut self, message: &Message<'_>) -> Result<()> {
        match self.wire.port.chunked.take_if(|(at, _)| *at == self.id) {
            Some((_, file)) => self.write(file),
            None => self.write(message),
        }
    }

    /// Writes at once, ahead of any writes that are still queued on other threads. This is for a layer
    /// whose output must keep the order in which it was made, such as numbered records. In outbound
    /// callbacks, `write` does the same. It works while the channel is closing, and obeys the hard limit.
    #[inline(always)]
    pub fn emit(&mut self, payload: impl Payload) {
        if self.check_limit().is_ok() {
            self.emit_unchecked(payload);
        }
    }

    /// An outbound callback's write has been held to the hard limit before it was encoded.
    #[inline(always)]
    pub(super) fn check_limit(&mut self) -> Result<()> {
        if self.wire.port.guarded && self.phase != Phase::Outbound {
            cold_path();
            return self.wire.host.check_limit(self.wire.port);
        }
        Ok(())
    }

    #[inline(always)]
    fn emit_unchecked(&mut self, payload: impl Payload) {
        payload.with_parts(
            #[inline(always)]
            |parts| self.emit_parts(parts),
        );
    }

    /// Emits `header`, `body` and `trailer` as one message, without joining them unless another
    /// handler has to see it. With a file as the body they are three.
    #[inline(always)]
    pub fn emit_framed(&mut self, header: &[u8], body: &Message<'_>, trailer: &[u8]) {
        if self.next_writer().is_some()
            || body.object().is_some()
            || !self.wire.port.send_buffer.try_append(header, body.bytes(), trailer)
        {
            cold_path();
            self.gather_framed(header, body, trailer);
        }
    }

    /// Apart, so that the usual case saves no registers.
    #[inline(never)]
    fn gather_framed(&mut self, header: &[u8], body: &Message<'_>, trailer: &[u8]) {
        let port = &*self.wire.port;
        let may_pass = !port.diverts && (!port.guarded || self.phase == Phase::Outbound);
        let writer = self.next_writer().filter(|_| may_pass && body.object().is_none());
        if !writer.is_some_and(|index| self.below[index].handler.gather(header, body.bytes(), trailer)) {
            self.emit_framed_slowly(header, body, trailer);
        }
    }

    #[cold]
    #[inline(never)]
    fn emit_framed_slowly(&mut self, header: &[u8], body: &Message<'_>, trailer: &[u8]) {
        if self.check_limit().is_err() {
            return;
        }
        if body.object().is_none() {
            return self.emit_slowly(&[header.into(), *body, trailer.into()]);
        }
        let pieces = [header.into(), *body, trailer.into()];
        let filled = pieces.iter().filter(|piece| piece.object().is_some() || !piece.bytes().is_empty());
        filled.for_each(|piece| self.emit_slowly(&[*piece]));
    }

    /// Gathers what the transport's own handler would make of a write, provided that no other would see
    /// that write and nothing has to go first. Returns whether it did.
    #[inline]
    pub(crate) fn try_write_as_head(&mut self, header: &[u8], body: &[u8]) -> bool {
        let is_direct =
            !(self.wire.port.guarded || self.wire.port.diverts || self.wire.signals.any(Signals::MAIL));
        let is_written = is_direct
            && self.next_writer().is_some_and(|index| self.below[index].id == HandlerId::HEAD)
            && self.wire.port.send_buffer.try_append(header, body, &[]);
        self.wire.port.writes += u64::from(is_written);
        is_written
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
        self.wire.port.writes += u64::from(self.phase != Phase::Outbound);
        self.emit_promised(parts, promise);
        Ok(())
    }

    #[inline]
    pub(super) fn emit_promised(&mut self, parts: &[Message<'_>], promise: Option<Completer<()>>) {
        let Some(promise) = promise else { return self.emit_parts(parts) };
        self.flush_delayed();
        let start = self.wire.host.position(self.wire.port);
        let outer = self.wire.port.promise.replace(promise);
        self.wire.port.unmarked_write = Some(start);
        self.emit_parts(parts);
        if let Some(promise) = std::mem::replace(&mut self.wire.port.promise, outer) {
            self.end_promised_write(start, promise, None);
        }
    }

    /// The promise follows its write: to the first gate that holds any, or else to the backlog.
    pub(super) fn end_promised_write(&mut self, start: u64, promise: Completer<()>, past: Option<HandlerId>) {
        self.flush_delayed();
        self.wire.port.unmarked_write = None;
        let may_be_held = self.wire.port.diverts && self.wire.port.write_failure.is_none();
        let mut places =
            self.below.iter().rev().map(|it| it.id).filter(|id| may_be_held && Some(*id) != past);
        if let Some(promise) =
            places.try_fold(promise, |promise, at| self.wire.host.hold_promise(at, promise))
        {
            self.wire.host.promise_sent(self.wire.port, start, promise);
        }
    }

    #[inline(always)]
    fn next_writer(&self) -> Option<usize> {
        self.below.iter().rposition(|stage| stage.wants(Interests::WRITE))
    }

    #[inline(always)]
    pub(super) fn emit_parts(&mut self, parts: &[Message<'_>]) {
        match (parts, self.next_writer()) {
            ([message], Some(index)) if !self.wire.port.diverts && message.object().is_none() => {
                self.encode(index, message)
            }
            ([only], None)
                if only.object().is_none()
                    && self.wire.port.send_buffer.try_append(&[], only.bytes(), &[]) => {}
            _ => self.emit_slowly(parts),
        }
    }

    #[inline(never)]
    fn emit_slowly(&mut self, parts: &[Message<'_>]) {
        if parts.first().and_then(Message::object).is_some_and(|object| self.emit_marked(object)) {
            return;
        }
        let (writer, file) = (self.next_writer(), parts.first().and_then(Message::file));
        if self.wire.port.write_failure.is_some() {
            self.wire.port.held_back.push((self.id, OwnedMessage::join(parts)));
        } else if let Some(at) = self.gate_before(writer, file.is_some()) {
            self.wire.host.hold_write(self.wire.port, at, parts);
        } else if let Some(index) = writer {
            match parts {
                [message] => self.encode(index, message),
                _ => self.encode(index, &OwnedMessage::join(parts).as_message()),
            }
        } else if let Some(file) = file {
            self.wire.host.send_file(self.wire.port, file);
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

    /// The handler in front of which a write has to wait on its way to `writer`.
    fn gate_before(&self, writer: Option<usize>, is_file: bool) -> Option<HandlerId> {
        let on_the_way = if self.wire.port.diverts { &self.below[writer.unwrap_or(0)..] } else { &[] };
        let gated = on_the_way.iter().rfind(|stage| self.wire.host.is_gated(stage.id));
        let needs_chunks =
            writer.map(|index| &self.below[index]).filter(|it| is_file && !it.wants(Interests::FILES));
        gated.or(needs_chunks).map(|stage| stage.id)
    }

    #[inline(always)]
    fn encode(&mut self, index: usize, message: &Message<'_>) {
        let (below, rest) = self.below.split_at_mut(index);
        let stage = &mut rest[0];
        let mut cx = Context::new(below, self.wire.reborrow(), stage.id, Phase::Outbound);
        if let Err(error) = catch_panic(|| stage.handler.on_write(&mut cx, message)) {
            cx.fail_own_write(error);
        }
    }

    #[cold]
    pub(super) fn fail_own_write(&mut self, error: Error) {
        self.wire.port.drop_strays(self.id, self.passed);
        self.fail_write(self.id, error);
    }

    /// The stages above are running, so the error has to wait for them to return.
    #[cold]
    pub(super) fn fail_write(&mut self, at: HandlerId, error: Error) {
        let port = &mut *self.wire.port;
        port.write_failure.get_or_insert((at, error));
        (port.halted, port.guarded, port.diverts) = (true, true, true);
        port.send_buffer.set_limit(0);
    }
}

//! Hands bytes to the transport, queues what it refuses, and keeps writability and promises in step.

use std::io::{self, IoSlice};

use smallvec::SmallVec;

use super::Visit;
use super::link::{Flags, Io, Link};
use crate::channel::backlog::{Load, MOST_PIECES};
use crate::pipeline::{CloseReason, Completer, FileRegion, Host, Interests, Message, Port, Signals};
use crate::{Error, Result};

/// Up to this size a file is read, so that it goes out in one send with what is around it.
const LARGEST_COPIED_FILE: usize = 16 << 10;

/// The end of a promise whose bytes will never leave.
const NEVER: u64 = u64::MAX;

impl Link {
    /// All that the loop has to send: the backlog, and what waits at gates.
    pub(super) fn load(&self) -> Load {
        let backlog = self.backlog.as_ref().map(|backlog| backlog.load(self.sent)).unwrap_or_default();
        self.gates().iter().fold(backlog, |load, gate| Load {
            bytes: load.bytes + gate.bytes + gate.file_bytes,
            oversized: load.oversized.max(gate.oversized),
            file_bytes: load.file_bytes + gate.file_bytes,
        })
    }

    /// Like `load`, but only what the peer is to blame for.
    #[inline]
    pub(super) fn bytes_behind(&self) -> usize {
        if self.flags.contains(Flags::GATED) && !self.has_handshake() {
            self.load().bytes
        } else {
            self.backlog_len()
        }
    }
}

impl Io<'_> {
    /// A whole message is about to be encoded: the moment to hold it to the hard limit.
    pub(super) fn begin_message(&mut self, port: &mut Port, is_limited: bool) -> Result<()> {
        if is_limited && self.is_past_hard_limit() {
            self.link.flags |= Flags::WRITABLE;
            self.send_backlog(port);
            if self.is_past_hard_limit() {
                if self.settings().datagrams {
                    // Neither a broadcast nor an `emit` has a caller to tell.
                    let error = self.channel.too_full();
                    self.unhandled_error(&error, false);
                    return Err(error);
                }
                let _ = self.channel.abort_with(CloseReason::SlowConsumer);
                self.end(port, CloseReason::SlowConsumer);
                return Err(self.channel.too_slow());
            }
        }
        let position = self.position(port);
        if let Some(backlog) = &mut self.link.backlog {
            backlog.message_start = position;
        }
        Ok(())
    }

    /// Datagrams travel with headers of the engine's own, so their transport counts them.
    #[inline(always)]
    fn count_sent(&self, port: &Port, bytes: usize) {
        if !self.settings().datagrams {
            port.counters.sent_bytes.add(bytes as u64);
        }
    }

    fn is_past_hard_limit(&self) -> bool {
        let Load { bytes, oversized, file_bytes } = self.link.load();
        bytes.saturating_sub(oversized + file_bytes) > self.settings().options.hard_limit
    }

    #[inline(always)]
    pub(super) fn send_gathered(&mut self, port: &mut Port) {
        if port.send_buffer.len() > 0 {
            self.send_or_queue(port, &[]);
        }
    }

    /// Sends the send buffer and then `parts` in one call, and queues whatever is left.
    #[inline(always)]
    pub(super) fn send_or_queue(&mut self, port: &mut Port, parts: &[Message<'_>]) {
        if self.is(Flags::FAILED | Flags::SENT_FIN | Flags::ENDED) {
            port.send_buffer.take();
            if self.is(Flags::FAILED) {
                self.link.flags |= Flags::LOST_BYTES;
            }
            return;
        }
        let size = port.send_buffer.len() + parts.iter().map(|part| part.bytes().len()).sum::<usize>();
        let attempt = if self.link.backlog_len() > 0 {
            None
        } else if parts.is_empty() {
            Some(self.transport.send(&[IoSlice::new(port.send_buffer.bytes())]))
        } else {
            let pieces = [port.send_buffer.bytes()].into_iter().chain(parts.iter().map(Message::bytes));
            let pieces = pieces.filter(|piece| !piece.is_empty()).take(MOST_PIECES).map(IoSlice::new);
            Some(self.transport.send(&pieces.collect::<SmallVec<[_; 4]>>()))
        };
        if matches!(attempt, Some(Ok(sent)) if sent == size) {
            port.send_buffer.take();
            self.link.sent += size as u64;
            self.count_sent(port, size);
            self.link.last_sent = self.clock.tick();
        } else {
            self.queue_rest(port, parts, attempt);
        }
    }

    /// `attempt` is what came of sending; with a backlog there was none.
    #[inline(never)]
    fn queue_rest(&mut self, port: &mut Port, parts: &[Message<'_>], attempt: Option<io::Result<usize>>) {
        if let Some(Ok(sent)) = attempt {
            self.count_sent(port, sent);
        }
        let gathered = Message::from(port.send_buffer.take());
        let (was_idle, start) = (attempt.is_some(), self.link.sent + gathered.bytes().len() as u64);
        let (mut sent, failure) = match attempt.transpose() {
            Ok(sent) => (sent.unwrap_or(0), None),
            Err(error) => (0, Some(error).filter(|error| error.kind() != io::ErrorKind::WouldBlock)),
        };
        self.link.sent += sent as u64;
        if sent > 0 {
            self.link.last_sent = self.clock.tick();
        }
        if was_idle {
            // Only a refusal guarantees an event later, so the backlog is tried until one comes.
            self.link.flags.set(Flags::WRITABLE, sent > 0);
        }
        let settings = self.settings();
        let backlog = self.link.backlog.get_or_insert_default();
        if was_idle {
            backlog.message_start = start;
        }
        for piece in [&gathered].into_iter().chain(parts) {
            let skipped = sent.min(piece.bytes().len());
            backlog.push(&piece.after(skipped), &settings.budget);
            sent -= skipped;
        }
        backlog.note_oversized(self.link.sent, settings.options.hard_limit);
        match failure {
            Some(error) => self.fail(port, &error),
            None => self.publish(port),
        }
    }

    pub(super) fn queue_file(&mut self, port: &mut Port, file: &FileRegion) {
        if file.len() <= LARGEST_COPIED_FILE as u64 {
            return match file.read_front(LARGEST_COPIED_FILE) {
                Ok(bytes) if port.send_buffer.try_append_all(&[(&bytes).into()]) => {}
                Ok(bytes) => self.send_or_queue(port, &[(&bytes).into()]),
                Err(error) => self.end_on_file_error(port, error),
            };
        }
        self.send_gathered(port);
        if self.is(Flags::FAILED | Flags::SENT_FIN | Flags::ENDED) {
            return self.send_or_queue(port, &[]);
        }
        if self.link.backlog_len() == 0 {
            self.link.flags |= Flags::WRITABLE;
        }
        self.link.backlog.get_or_insert_default().push_file(file.clone(), self.link.sent);
        self.publish(port);
    }

    /// The stream would have a gap, so the peer gets a reset.
    #[cold]
    pub(super) fn end_on_file_error(&mut self, port: &mut Port, error: Error) {
        let _ = self.channel.abort_with(CloseReason::Error(error.clone()));
        self.end(port, CloseReason::Error(error));
    }

    /// Sends the backlog until the transport refuses. Returns whether anything changed.
    #[inline(always)]
    pub(super) fn send_backlog(&mut self, port: &mut Port) -> bool {
        self.link.backlog_len() > 0 && self.is(Flags::WRITABLE) && self.drain_backlog(port)
    }

    #[inline(never)]
    fn drain_backlog(&mut self, port: &mut Port) -> bool {
        let before = (self.link.sent, self.link.flags);
        while !self.has_ended()
            && let Some(backlog) = self.link.backlog.as_mut().filter(|backlog| backlog.len() > 0)
        {
            let result = match backlog.front_file() {
                None => self.transport.send(&backlog.front()),
                Some(_) if self.file_bytes_left == 0 => break,
                Some(file) => match self.transport.send_file(file, self.file_bytes_left) {
                    Ok(0) => {
                        let error = file.failure(&io::ErrorKind::UnexpectedEof.into());
                        self.end_on_file_error(port, error);
                        break;
                    }
                    result => result.inspect(|count| self.file_bytes_left -= count),
                },
            };
            match result {
                Ok(count) => {
                    backlog.consume(count);
                    self.link.sent += count as u64;
                    self.count_sent(port, count);
                    // The peer has made room, so it is alive even if its input goes unread.
                    (self.link.last_sent, self.link.last_read) = (self.clock.tick(), self.clock.tick());
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.link.flags -= Flags::WRITABLE;
                    break;
                }
                Err(error) => {
                    self.fail(port, &error);
                    break;
                }
            }
        }
        self.publish(port);
        (self.link.sent, self.link.flags) != before
    }

    /// Shows the backlog to other threads and to the pipeline.
    pub(super) fn publish(&mut self, port: &mut Port) {
        let (own, (taken, taken_oversized)) = (self.link.load(), self.taken);
        let load = Load { bytes: own.bytes + taken, oversized: own.oversized.max(taken_oversized), ..own };
        let has_turned = self.channel.publish_backlog(load, own.bytes > 0);
        port.halted |= has_turned || self.is_backed_up();
        self.guard(port);
    }

    #[inline]
    pub(super) fn is_backed_up(&self) -> bool {
        let settings = self.settings();
        self.link.bytes_behind() > settings.options.pause_mark && settings.accepted
    }

    /// The socket has failed: nothing more can be sent, but what it has received is still read.
    #[cold]
    pub(super) fn fail(&mut self, port: &mut Port, error: &io::Error) {
        let unsent = self.link.load().bytes + port.send_buffer.take().len();
        let in_kernel = self.transport.unacknowledged().saturating_sub(self.is(Flags::SENT_FIN).into());
        if unsent + in_kernel > 0 {
            self.link.flags |= Flags::LOST_BYTES;
        }
        if !self.is(Flags::FAILED) {
            let (acknowledged, rare) = (self.link.sent.saturating_sub(in_kernel as u64), self.link.rare());
            rare.has_lost_only_goodbye = rare.goodbye_start.is_some_and(|start| start <= acknowledged);
        }
        self.link.flags |= Flags::FAILED | Flags::READABLE | Flags::READ_TO_END;
        let peer = self.channel.state().peer.clone();
        self.link.rare().failure.get_or_insert_with(|| Error::io(format_args!("talk to {peer}"), error));
        if let Some(backlog) = &mut self.link.backlog {
            backlog.clear();
        }
        self.publish(port);
    }

    pub(super) fn add_promise(&mut self, port: &Port, start: u64, promise: Completer<()>) {
        if let Some((_, error)) = &port.write_failure {
            // What is held back still goes out if a handler takes the error.
            let may_leave = self.position(port) > start || !port.held_back.is_empty();
            return promise.complete_later(Err(error.clone().with_partly_sent(may_leave)));
        }
        let end =
            if self.is(Flags::FAILED | Flags::SENT_FIN | Flags::ENDED) { NEVER } else { self.position(port) };
        self.link.backlog.get_or_insert_default().promises.push_back((start..end, promise));
    }
}

impl Visit<'_> {
    /// Sends what has gathered, and FIN if that is due. Returns whether that may have made more work.
    #[inline]
    pub(super) fn send_pending(&mut self) -> bool {
        let has_flushed = self.flush_gathering();
        let io = &mut self.io;
        let had_bytes = self.port.send_buffer.len() > 0;
        io.send_gathered(self.port);
        let has_consequences = had_bytes && (io.link.backlog.is_some() || io.is(Flags::FAILED));
        has_flushed | has_consequences | io.send_backlog(self.port) | self.advance_closing()
    }

    /// Flushes the handlers that have asked for it. Returns whether there were any.
    #[inline(always)]
    pub(super) fn flush_gathering(&mut self) -> bool {
        let has_work = !self.port.unflushed.is_empty();
        if has_work {
            let (chain, mut wire) = self.wired();
            chain.flush_gathering(&mut wire);
        }
        has_work
    }

    /// Keeps the promises whose bytes the kernel has.
    #[inline]
    pub(super) fn keep_promises(&mut self) -> bool {
        let Some(backlog) = &mut self.io.link.backlog else { return false };
        let waiting = backlog.promises.len();
        self.port.counters.position.call(0);
        while let Some((bytes, promise)) =
            backlog.promises.pop_front_if(|(bytes, _)| bytes.end <= self.io.link.sent)
        {
            promise.complete(self.io.transport.outcome(&bytes));
        }
        backlog.promises.len() < waiting
    }

    /// Fails the promises whose bytes will never all leave.
    pub(super) fn break_promises(&mut self, error: &Error) {
        self.keep_promises();
        for (bytes, promise) in self.io.link.backlog.take().into_iter().flat_map(|backlog| backlog.promises) {
            promise.complete(Err(error.clone().with_partly_sent(bytes.start < self.io.link.sent)));
        }
        let sent = self.io.link.sent;
        self.io.link.rare().gates.iter_mut().for_each(|gate| gate.discard(error, sent));
    }

    #[inline]
    pub(super) fn announce_writability(&mut self) -> bool {
        if !self.signals().any(Signals::UNWRITABLE) || self.io.is(Flags::FAILED) {
            return false;
        }
        let writable = self.io.is(Flags::TOLD_UNWRITABLE);
        if writable && !self.io.channel.try_become_writable() {
            return false;
        }
        self.io.link.flags.toggle(Flags::TOLD_UNWRITABLE);
        self.forget_unwritable_time();
        self.show_writability(writable);
        let (chain, mut wire) = self.wired();
        chain.announce(&mut wire, Interests::LIFECYCLE, |handler, cx| handler.on_writability(cx, writable));
        true
    }
}

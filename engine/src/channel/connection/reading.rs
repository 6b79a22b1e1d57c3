//! Reads from the transport, for as long as the pipeline and the budget allow.

use std::io;

use super::link::Flags;
use super::{INPUT_BUFFER_SIZE, Visit};
use crate::buffer::Buffer;
use crate::pipeline::{Interests, Signals, Wire};

impl Visit<'_> {
    /// Delivers what waits in the pipeline or, if nothing does, reads once.
    #[inline]
    pub(super) fn take_input(&mut self) -> bool {
        let messages_flow = self.messages_flow();
        self.port.halted = !messages_flow;
        if messages_flow && self.io.is(Flags::EDITED) {
            self.io.link.flags -= Flags::EDITED;
            self.chain.retire_removed();
        }
        let is_held = self.is_input_held();
        if is_held || self.port.frames_left.is_some() {
            self.port.metered_decoder = self.chain.last_decoder();
            self.port.flows_from = self.port.metered_decoder.filter(|_| is_held).map_or(0, |index| index + 1);
        }
        let has_worked = if self.resume() {
            if messages_flow {
                self.io.link.flags |= Flags::OWES_READ_COMPLETE;
            }
            true
        } else {
            // A closing channel reads on, paused or not: unread input would turn its FIN into a reset.
            let may_read = messages_flow && !is_held && !self.signals().any(Signals::URGENT)
                || self.io.is(Flags::CLOSING);
            may_read && self.io.is(Flags::READABLE) && self.read_bytes_left > 0 && self.read()
        };
        (self.port.halted, self.port.metered_decoder, self.port.flows_from) = (true, None, 0);
        has_worked
    }

    /// Whether a quota or a drain wants no new messages. Those that have been decoded go on.
    #[inline]
    pub(super) fn is_input_held(&self) -> bool {
        let is_draining = || self.signals().any(Signals::DRAINING) && !self.io.channel.is_held_for_input();
        (self.port.frames_left == Some(0) || is_draining()) && !self.io.link.has_handshake()
    }

    #[inline]
    fn messages_flow(&self) -> bool {
        self.is_taking_input()
            && self.port.messages_left > 0
            && self.port.write_failure.is_none()
            && self.port.strays.is_empty()
    }

    /// Whether nobody has paused reading.
    #[inline]
    pub(super) fn is_taking_input(&self) -> bool {
        // The user's pause is for the user's messages, and must not hold up a handshake.
        let pauses = match (self.io.is(Flags::WANTS_CLOSE), self.io.is(Flags::HALF_OPENED)) {
            (true, _) if self.io.link.has_handshake() => Flags::empty(),
            (true, _) => return false,
            (_, true) => Flags::PAUSED_BY_GUARD,
            _ => Flags::PAUSED | Flags::PAUSED_BY_GUARD,
        };
        !self.io.is(pauses | Flags::CLOSING | Flags::ENDED) && !self.io.is_backed_up()
    }

    #[inline]
    fn resume(&mut self) -> bool {
        let (chain, mut wire) = self.wired();
        let mut has_worked = false;
        while !wire.signals.any(Signals::URGENT) && wire.port.messages_left > 0 && chain.resume(&mut wire) {
            wire.port.count_messages(1);
            has_worked = true;
        }
        has_worked
    }

    #[inline(always)]
    pub(super) fn read(&mut self) -> bool {
        if self.io.settings().datagrams {
            return self.read_datagrams();
        }
        if self.io.is(Flags::READS_MUCH) { self.read_into_block() } else { self.read_into(None) }
    }

    /// Whoever keeps a large part of this read, as a proxy or a worker does, then shares it.
    #[inline(never)]
    fn read_into_block(&mut self) -> bool {
        self.read_into(Some(&mut Buffer::internal(INPUT_BUFFER_SIZE)))
    }

    /// Reads into `block`, or else into the loop's own buffer.
    #[inline(always)]
    fn read_into(&mut self, mut block: Option<&mut Buffer>) -> bool {
        let (io, input) = (&mut self.io, block.as_mut().map_or(&mut *self.input, |it| it.spare_mut()));
        let frame = self.chain.unfinished_frame().unwrap_or_default();
        let (frame_room, input_room) = (frame.len(), input.len().min(self.read_bytes_left));
        let count = match io.transport.receive(frame, &mut input[..input_room]) {
            Ok(count @ 1..) => count,
            result => {
                match result {
                    Ok(_) => io.link.flags |= Flags::GOT_FIN,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(error) => io.fail(self.port, &error),
                }
                io.link.flags -= Flags::READABLE | Flags::READ_TO_END;
                return true;
            }
        };
        self.read_bytes_left = self.read_bytes_left.saturating_sub(count);
        self.port.counters.received_bytes.add(count as u64);
        // A short read has drained the socket, so no call is spent on seeing EAGAIN.
        if count < frame_room + input_room && !io.is(Flags::READ_TO_END) {
            io.link.flags -= Flags::READABLE;
        }
        if io.is(Flags::CLOSING) {
            io.link.flags |= Flags::HEARD_INPUT;
            return true;
        }
        io.link.flags |= Flags::OWES_READ_COMPLETE;
        io.link.flags -= Flags::HAS_FAILED_WRITES;
        io.link.last_read = io.clock.tick();

        let in_place = count.min(frame_room);
        io.link.flags.set(Flags::READS_MUCH, count - in_place >= INPUT_BUFFER_SIZE / 4);
        let mut wire = Wire { port: self.port, signals: &io.channel.0.signals, host: io };
        if (in_place == 0 || self.chain.received_in_place(&mut wire, in_place)) && count > in_place {
            let input = &mut input[..count - in_place];
            self.chain.simplify(input);
            if let Some(block) = block {
                block.commit(count - in_place);
                self.chain.receive(&mut wire, &(&*block).into());
            } else {
                self.chain.receive(&mut wire, &self.input[..count - in_place].into());
            }
        }
        true
    }

    #[inline(always)]
    pub(super) fn announce_read_complete(&mut self) -> bool {
        let is_due = self.io.is(Flags::OWES_READ_COMPLETE) && !self.io.is(Flags::WANTS_CLOSE);
        self.io.link.flags -= Flags::OWES_READ_COMPLETE;
        let (chain, mut wire) = self.wired();
        is_due
            && chain.announce(&mut wire, Interests::READ_COMPLETE, |handler, cx| handler.on_read_complete(cx))
    }

    /// Once everything before the peer's FIN has been delivered, takes the next step in announcing it.
    #[inline]
    pub(super) fn announce_end_of_input(&mut self) -> bool {
        if !self.io.is(Flags::GOT_FIN | Flags::SAID_GOODBYE) || self.io.is(Flags::WANTS_CLOSE | Flags::FAILED)
        {
            return false;
        }
        if self.io.is(Flags::TOLD_INPUT_CLOSED) {
            return !self.chain.has_waiting()
                && !self.io.link.has_handshake()
                && self.io.channel.close_unless_held();
        }
        if !self.messages_flow() || self.is_input_held() || self.signals().any(Signals::URGENT) {
            return false;
        }
        let (chain, mut wire) = self.wired();
        wire.port.halted = false;
        let has_decoded = chain.finish_decoding(&mut wire);
        wire.port.halted = true;
        if has_decoded {
            return true;
        }
        self.io.channel.watch_holds();
        let (chain, mut wire) = self.wired();
        chain.announce_input_closed(&mut wire).unwrap_or_else(|| {
            self.io.link.flags |= Flags::TOLD_INPUT_CLOSED;
            true
        })
    }
}

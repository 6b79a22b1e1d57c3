//! From the call to close, through FIN, to the closed event.

use super::Visit;
use super::link::{Flags, Io};
use crate::channel::gate::Handshake;
use crate::log;
use crate::pipeline::{CloseReason, Host, Port};
use crate::sys::socket::reset_by_peer;

impl Io<'_> {
    /// Stops all traffic, whatever that costs; the visit then finishes the channel.
    pub(super) fn end(&mut self, port: &mut Port, cause: CloseReason) {
        if !self.has_ended() {
            self.blame(cause);
            self.link.flags |= Flags::LOST_BYTES;
            self.end_cleanly(port);
        }
    }

    /// The first cause stays the reason, unless it was a plain close and this one has cost bytes.
    pub(super) fn blame(&mut self, cause: CloseReason) {
        use CloseReason::{Drained, EngineStopped, Local, PeerClosed};
        let reason = &mut self.link.rare().reason;
        if matches!(reason, None | Some(Local | PeerClosed | EngineStopped | Drained)) {
            *reason = Some(cause);
        }
    }

    /// Stops all traffic, keeping the reason that the close gave.
    pub(super) fn end_cleanly(&mut self, port: &mut Port) {
        self.link.flags |= Flags::ENDED;
        port.halted = true;
        self.guard(port);
    }
}

impl Visit<'_> {
    pub(super) fn end_output(&mut self) {
        self.flush_unopened();
        self.io.link.flags |= Flags::WANTS_FIN;
        self.advance_ending();
        self.io.channel.fail_senders();
    }

    pub(super) fn begin_closing(&mut self, reason: CloseReason) {
        self.io.link.flags |= Flags::WANTS_CLOSE;
        if let CloseReason::Error(error) = &reason {
            self.io.fail_handshakes(error);
            self.stop_reading();
        }
        self.io.blame(reason);
        self.end_output();
    }

    /// Takes the steps towards the end of the output, and of reading, that gates and handshakes allow.
    #[inline]
    pub(super) fn advance_ending(&mut self) -> bool {
        self.io.is(Flags::WANTS_FIN) && self.take_ending_steps()
    }

    #[inline(never)]
    fn take_ending_steps(&mut self) -> bool {
        let before = self.io.link.flags;
        while !self.io.is(Flags::OUTPUT_ENDING | Flags::ENDED) && !self.is_ending_held_up() {
            if self.io.link.has_handshake() {
                self.io.fail_handshakes(&self.io.channel.refusal());
            }
            // Each handler gets its last chance to write; FIN follows the backlog.
            self.flush_gathering();
            let position = self.io.position(self.port);
            self.io.link.rare().goodbye_start.get_or_insert(position);
            let may_write = !self.io.is(Flags::DROPS_WRITES);
            let (chain, mut wire) = self.wired();
            if !(may_write && chain.announce_closing(&mut wire)) {
                self.io.link.flags |= Flags::OUTPUT_ENDING;
                self.io.guard(self.port);
            }
        }
        if self.io.is(Flags::WANTS_CLOSE) {
            match self.io.link.handshakes().map(|(at, _)| at).max_by_key(|at| self.chain.index_of(*at)) {
                Some(at) => self.chain.mute_behind(at),
                None => self.stop_reading(),
            }
        }
        self.io.link.flags != before
    }

    /// A close gives up a handshake that no write waits for.
    fn is_ending_held_up(&self) -> bool {
        let is_patient = |handshake: &Handshake| handshake.is_goodbye || !self.io.is(Flags::WANTS_CLOSE);
        self.io.link.gates().iter().any(|gate| !gate.is_empty() || gate.handshake().is_some_and(is_patient))
    }

    fn stop_reading(&mut self) {
        if !self.io.is(Flags::CLOSING) {
            self.io.link.flags |= Flags::CLOSING;
            if self.io.settings().datagrams {
                // There is no peer's end to wait for.
                self.io.link.flags |= Flags::GOT_FIN;
            }
            self.io.link.rare().watch = None;
            self.chain.discard_messages();
        }
    }

    /// Sends FIN when it is due, and ends the channel when both sides are done or the socket has failed.
    #[inline]
    pub(super) fn advance_closing(&mut self) -> bool {
        self.io.is(Flags::OUTPUT_ENDING | Flags::FAILED) && self.take_closing_step()
    }

    fn take_closing_step(&mut self) -> bool {
        let has_input = (self.chain.has_waiting() || self.io.is(Flags::READABLE)) && !self.is_input_held();
        let io = &mut self.io;
        if io.is(Flags::FAILED) {
            // Input that came before the failure is delivered first, unless nobody is reading.
            if has_input && !io.is(Flags::PAUSED | Flags::PAUSED_BY_GUARD | Flags::CLOSING) {
                return false;
            }
            // A peer that has said goodbye may reset on reading ours, before its kernel acknowledges that.
            let has_left = io.is(Flags::SAID_GOODBYE) && io.link.rare().has_lost_only_goodbye;
            let is_harmless = io.is(Flags::WANTS_CLOSE) && (has_left || !io.is(Flags::LOST_BYTES));
            match io.link.rare().failure.clone() {
                Some(error) if !is_harmless => io.end(self.port, CloseReason::Io(error)),
                _ => io.end_cleanly(self.port),
            }
        } else if !io.is(Flags::SENT_FIN) && io.link.backlog_len() == 0 {
            match io.transport.end_output() {
                Ok(()) => io.link.flags |= Flags::SENT_FIN,
                Err(error) => {
                    let cause = io.transport.take_error().unwrap_or(error);
                    io.fail(self.port, &cause);
                }
            }
        } else if io.link.flags.contains(Flags::CLOSING | Flags::SENT_FIN | Flags::GOT_FIN) {
            io.end_cleanly(self.port);
        } else {
            return false;
        }
        true
    }

    /// Releases the transport, ends every promise, and delivers the last events.
    pub(super) fn finish(&mut self) {
        let (channel, was_open) = (self.io.channel, self.io.is(Flags::OPENED));
        let reason = self.io.link.rare().reason.clone().unwrap_or(CloseReason::Local);
        let queued = channel.seal(&reason);
        let in_mail: usize = [&self.mail, &queued].into_iter().flatten().map(|mail| mail.cost).sum();
        self.port.counters.position.call(0);
        self.close_transport(&reason, in_mail);

        let refusal = channel.refusal();
        self.break_promises(&refusal);
        channel.discard_mail(self.mail.take(), &refusal);
        channel.discard_mail(queued, &refusal);

        self.settle_failures();
        self.chain.discard_messages();
        let (chain, mut wire) = self.wired();
        while was_open && chain.resume(&mut wire) {}
        chain.dismantle(&mut wire, was_open.then_some(&reason));
        log::discard((self.port.write_failure.take(), std::mem::take(&mut self.port.strays)));
        log::discard(std::mem::take(&mut self.port.held_back));
        self.port.unflushed.clear();
        self.break_promises(&refusal);
        self.account_inbound(0);

        // A drain's promise is kept only after the channel's release.
        let (opening, _draining) =
            self.io.link.rare.take().map_or((None, None), |it| (it.opening, it.draining));
        self.port.publish_writes();
        self.io.link.flags -= Flags::GATED;
        let error = reason.error().cloned().unwrap_or(refusal);
        channel.release(reason);
        if let Some(opening) = opening {
            opening.complete(Err(error));
        }
    }

    fn close_transport(&mut self, reason: &CloseReason, in_mail: usize) {
        let io = &mut self.io;
        let queued = io.link.load().bytes + self.port.send_buffer.take().len() + in_mail;
        let is_cut_short = io.is(Flags::LOST_BYTES);
        if is_cut_short && !io.is(Flags::FAILED) && !matches!(reason, CloseReason::Aborted) {
            let in_kernel = io.transport.unacknowledged().saturating_sub(io.is(Flags::SENT_FIN).into());
            if queued + in_kernel > 0 || matches!(reason, CloseReason::MemoryBudget | CloseReason::OverQuota)
            {
                log::warning!(io.channel, "closed as {reason} with {} bytes unsent", queued + in_kernel);
            }
            if let Some(draining) = io.link.rare().draining.as_ref().filter(|_| queued + in_kernel > 0) {
                draining.order.record(io.channel, "unsent bytes", queued + in_kernel);
            }
        }
        // At a drain's deadline, the kernel can still deliver a stream that it has in full.
        let is_complete =
            matches!(reason, CloseReason::EngineStopped | CloseReason::Drained) && io.is(Flags::SENT_FIN);
        let is_reset =
            io.link.rare().failure.as_ref().is_some_and(|it| it.errno() == reset_by_peer().raw_os_error());
        io.transport.close(is_cut_short && !is_complete && !is_reset);
    }
}

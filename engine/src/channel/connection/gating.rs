//! Holds writes in front of a handler, and lets them through again.

use super::Visit;
use super::link::{Flags, Io, Link};
use crate::channel::gate::{Gate, Held, State};
use crate::channel::mail::Call;
use crate::channel::shared::Phase;
use crate::pipeline::{Chain, Completer, FileRegion, HandlerId, Host, Message, OwnedMessage, Port, Wire};
use crate::{Object, log};

/// How much of a file a handler gets at a time.
const CHUNK_SIZE: usize = 64 << 10;

impl Link {
    #[inline]
    pub(super) fn gates(&self) -> &[Gate] {
        self.rare.as_ref().filter(|_| self.flags.contains(Flags::GATED)).map_or(&[], |rare| &rare.gates)
    }

    pub(super) fn gate(&mut self, at: HandlerId) -> &mut Gate {
        self.flags |= Flags::GATED;
        let gates = &mut self.rare().gates;
        let index = gates.iter().position(|gate| gate.at == at).unwrap_or_else(|| {
            gates.push(Gate::new(at));
            gates.len() - 1
        });
        &mut gates[index]
    }
}

impl Io<'_> {
    pub(super) fn hold(&mut self, port: &mut Port, at: HandlerId, parts: &[Message<'_>]) {
        let (settings, gate) = (self.settings(), self.link.gate(at));
        match port.unmarked_write.take() {
            // The write may have begun already, as with a header in front of a file.
            Some(start) if gate.is_empty() && matches!(gate.state, State::Draining) => {
                gate.write_start = start
            }
            Some(_) => gate.push(Held::Start),
            None => {}
        }
        gate.push_message(OwnedMessage::join(parts), &settings.budget, settings.options.hard_limit);
        self.publish(port);
    }

    /// Leaves `promise` behind the writes that wait at `at`, or hands it back if none do.
    pub(super) fn hold_behind_writes(
        &mut self,
        at: HandlerId,
        promise: Completer<()>,
    ) -> Option<Completer<()>> {
        if !self.is_gated(at) || self.link.gate(at).is_empty() {
            return Some(promise);
        }
        self.link.gate(at).push(Held::Promise(promise));
        None
    }
}

impl Visit<'_> {
    /// Returns whether anything has moved.
    #[inline]
    pub(super) fn tend_gates(&mut self) -> bool {
        self.io.is(Flags::GATED) && (self.watch_handshakes() | self.drain_gates())
    }

    /// An edit of the encoders waits for a file that is going out in chunks, or the rest of that would
    /// meet other encoders than it was written to. An abort, which is queued behind it, does not wait.
    pub(super) fn must_wait_for_gates(&mut self, call: &Call) -> bool {
        let link = &*self.io.link;
        let is_due = matches!(call, Call::Edit(edit) if self.chain.changes_writers(edit))
            && link.gates().iter().any(|gate| gate.file_bytes > 0)
            && !link.has_handshake()
            && !self.io.is(Flags::FAILED | Flags::DROPS_WRITES);
        if is_due && self.io.channel.state().phase >= Phase::Aborting {
            self.io.link.flags |= Flags::DROPS_WRITES;
            return false;
        }
        is_due
    }

    /// Whether the mail can go on only after the socket has taken more.
    pub(super) fn is_mail_stuck_at_gate(&mut self) -> bool {
        let mail = self.mail.take();
        let is_stuck = self.io.link.backlog_len() > 0
            && !self.io.is(Flags::WRITABLE)
            && mail.as_ref().and_then(|mail| mail.peek()).is_some_and(|next| self.must_wait_for_gates(next));
        self.mail = mail;
        is_stuck
    }

    #[inline(never)]
    fn drain_gates(&mut self) -> bool {
        let mut has_worked = false;
        for index in 0..self.io.link.gates().len() {
            while !self.io.has_ended() && self.release_one(index) {
                self.settle_failures();
                has_worked = true;
            }
        }
        self.port.unmarked_write = None;
        let gates = &mut self.io.link.rare().gates;
        let before = gates.len();
        gates.retain(|gate| !(gate.is_empty() && matches!(gate.state, State::Draining)));
        let left = gates.len();
        self.io.link.flags.set(Flags::GATED, left > 0);
        if has_worked || left < before {
            self.io.publish(self.port);
        }
        has_worked || left < before
    }

    fn release_one(&mut self, index: usize) -> bool {
        let link = &mut *self.io.link;
        let place = |gate: &Gate| self.chain.index_of(gate.at);
        let is_in_the_way = |gate: &Gate| !gate.is_empty() && place(gate) < place(&link.gates()[index]);
        let (sent, is_blocked) =
            (link.sent, link.backlog_len() > 0 || link.gates().iter().any(is_in_the_way));
        let is_broken = link.flags.intersects(Flags::FAILED | Flags::DROPS_WRITES);
        let gate = &mut link.rare().gates[index];
        match &gate.state {
            _ if gate.is_empty() => return false,
            State::Failed(error) => gate.discard(&error.clone(), sent),
            _ if is_broken => gate.discard(&self.io.channel.refusal(), sent),
            State::Handshake(_) | State::Releasing => return false,
            State::Draining => {
                let at = gate.at;
                let in_chunks = gate.has_file_in_front() && self.chain.needs_file_bytes(at);
                if in_chunks && (is_blocked || self.io.file_bytes_left == 0) {
                    return false;
                }
                let held = gate.pop().expect("the gate is not empty");
                self.release(at, held, in_chunks);
                return true;
            }
        }
        true
    }

    fn release(&mut self, at: HandlerId, held: Held, in_chunks: bool) {
        match held {
            Held::Start => {
                self.flush_gathering();
                let start = self.io.position(self.port);
                (self.io.link.gate(at).write_start, self.port.unmarked_write) = (start, Some(start));
            }
            Held::Promise(promise) => {
                let start = self.io.link.gate(at).write_start;
                let (chain, mut wire) = self.wired();
                chain.end_promised_write(&mut wire, at, start, promise);
            }
            Held::File(file) if in_chunks => self.release_chunk(at, file),
            Held::File(file) => {
                self.through(at, |chain, wire| chain.write_into(wire, at, &(&Object::new(file)).into()));
            }
            Held::Message(_, ref message) => {
                self.through(at, |chain, wire| chain.write_into(wire, at, &message.as_message()));
                log::discard(held);
            }
        }
    }

    fn release_chunk(&mut self, at: HandlerId, mut file: FileRegion) {
        match file.read_front(CHUNK_SIZE) {
            Ok(chunk) if chunk.is_empty() => {}
            Ok(chunk) => {
                self.io.file_bytes_left = self.io.file_bytes_left.saturating_sub(chunk.len());
                let has_gone_whole =
                    self.through(at, |chain, wire| chain.write_chunk_into(wire, at, &(&chunk).into(), &file));
                file.consume(chunk.len());
                if !has_gone_whole && !file.is_empty() {
                    self.io.link.gate(at).put_back(file);
                }
            }
            Err(error) => self.io.end_on_file_error(self.port, error),
        }
    }

    fn through<R>(&mut self, at: HandlerId, write: impl FnOnce(&mut Chain, &mut Wire<'_>) -> R) -> R {
        // It was held to the hard limit when it came.
        let _ = self.io.begin_message(self.port, false);
        self.io.link.gate(at).state = State::Releasing;
        let (chain, mut wire) = self.wired();
        let result = write(chain, &mut wire);
        let gate = self.io.link.gate(at);
        if let State::Releasing = gate.state {
            gate.state = State::Draining;
        }
        result
    }
}

//! Runs the calls in a channel's mail, in order and between callbacks.

use smallvec::SmallVec;

use super::Visit;
use super::link::Flags;
use crate::channel::mail::{Body, Call, Mail, Write};
use crate::log;
use crate::pipeline::{CloseReason, Edit, HandlerId, Host, Item, Message, Signals, Slot};

/// An error callback that answers this many failed writes in a row with a write is most likely
/// causing them.
const MOST_WRITE_FAILURES: u32 = 1000;

impl Visit<'_> {
    /// Runs the calls that were queued when it started. If the budget ends first, they stay in `self.mail`.
    #[inline]
    pub(super) fn run_calls(&mut self) -> bool {
        if !self.signals().any(Signals::MAIL) {
            return false;
        }
        if let Some(mail) = self.mail.take().or_else(|| self.io.channel.take_mail()) {
            self.run_mail(mail);
        }
        true
    }

    fn run_mail(&mut self, mut mail: Box<Mail>) {
        let (had_writes, mut has_edited) = (mail.cost > 0, false);
        self.io.taken = (mail.cost, mail.oversized);
        while let Some(next) = mail.peek().filter(|_| self.calls_left > 0 && !self.io.has_ended()) {
            // The set-up's edits come first, so that its handlers hear that the channel has opened.
            let is_edit = matches!(next, Call::Edit(_));
            if is_edit && self.must_wait_for_gates(next) {
                break;
            }
            if !is_edit && mail.setup_calls == 0 && self.open() {
                self.settle_failures();
            }
            let Some(call) = mail.pop() else { break };
            self.io.taken = (mail.cost, mail.oversized);
            self.run_call(call, &mut mail);
            self.settle_failures();
            self.calls_left = self.calls_left.saturating_sub(1);
            has_edited |= is_edit;
            if mail.setup_calls == 0 && self.io.is(Flags::OPENED) {
                self.run_plain_writes(&mut mail);
            }
        }
        if has_edited {
            self.io.link.flags |= Flags::EDITED;
            // A new handler has yet to hear of it.
            self.io.link.flags -= Flags::TOLD_INPUT_CLOSED;
            self.io.channel.share_layout();
        }
        if had_writes {
            self.io.publish(self.port);
        }
        match mail.peek() {
            Some(_) => self.mail = Some(mail),
            None => mail.recycle(&self.io.settings().budget),
        }
    }

    /// While the socket keeps up, small writes need none of the checks that other calls get.
    fn run_plain_writes(&mut self, mail: &mut Mail) {
        while self.calls_left > 0
            && !self.port.guarded
            && let Some((from, message, cost_left)) = mail.pop_plain_write()
        {
            (self.io.taken.0, self.calls_left) = (cost_left, self.calls_left - 1);
            self.port.writes += 1;
            let (chain, mut wire) = self.wired();
            chain.write(&mut wire, from, &[message], None);
            self.settle_failures();
        }
    }

    fn run_call(&mut self, call: Call, mail: &mut Mail) {
        match call {
            Call::Write(write) => self.run_write(write, mail),
            Call::Broadcast(span) => self.run_span(span).into_iter().for_each(|rest| mail.put_back(rest)),
            Call::Pass(HandlerId::HEAD, Item::Alert(event)) if self.io.is(Flags::HALF_OPENED) => {
                self.io.link.rare().half_opened.iter_mut().for_each(|it| it.events.push(event.clone()));
            }
            Call::Pass(HandlerId::HEAD, Item::Error { error, .. }) if self.io.is(Flags::OPENED) => {
                let (chain, mut wire) = self.wired();
                chain.raise_at(&mut wire, HandlerId::HEAD, error);
            }
            Call::Pass(from, item) => {
                self.chain.enqueue(self.port, from, item);
                // Events go out before the next call; messages wait, as that call may be a pause.
                // They have been charged as calls, so the budget of messages does not hold them back.
                if self.io.is(Flags::OPENED) {
                    let (chain, mut wire) = self.wired();
                    while !wire.signals.any(Signals::URGENT) && chain.resume(&mut wire) {}
                }
            }
            Call::Edit(edit) => self.run_edit(*edit),
            Call::Timer(timer) => {
                if timer.is_waiting_with(|(at, _)| self.chain.has_place(*at)) {
                    self.io.link.rare().timers.push(timer);
                }
            }
            Call::Pause(true) => self.io.set_paused(Flags::PAUSED, true),
            Call::Pause(false) => {
                self.io.set_paused(Flags::PAUSED, false);
                self.forget_pause_time();
            }
            Call::GuardedPause(is_new) => {
                let guards = &mut self.io.link.rare().pause_guards;
                *guards = if is_new { *guards + 1 } else { *guards - 1 };
                let is_paused = *guards > 0;
                self.io.set_paused(Flags::PAUSED_BY_GUARD, is_paused);
            }
            Call::Raise(raised) => {
                let (at, error, is_taken) = *raised;
                let (chain, mut wire) = self.wired();
                is_taken.complete(Ok(
                    chain.raise_at(&mut wire, at, error) || self.io.settings().survives_errors()
                ));
            }
            Call::EndHandshake(at) => self.io.end_handshake(at),
            Call::GiveUpHandshake(at) if self.io.is_in_handshake(at) => {
                self.io.fail_handshakes(&self.io.channel.refusal());
            }
            Call::GiveUpHandshake(_) => {}
            Call::OpenBehind(at) => self.open_again(at),
            Call::QuotasChanged => self.change_quotas(),
            Call::Drain(order) => self.begin_draining(*order),
            Call::Flush => {
                self.flush_unopened();
                if !self.io.is(Flags::OUTPUT_ENDING | Flags::DROPS_WRITES) {
                    let (chain, mut wire) = self.wired();
                    chain.announce_outbound(&mut wire, |handler, cx| handler.on_flush(cx));
                }
                self.flush_gathering();
                self.io.send_gathered(self.port);
            }
            Call::EndOutput => self.end_output(),
            Call::Close(reason) => self.begin_closing(reason),
            Call::Abort(reason) => {
                self.flush_gathering();
                self.io.send_gathered(self.port);
                self.io.end(self.port, reason);
            }
        }
    }

    fn run_write(&mut self, Write { from, body, promise, waited }: Write, mail: &mut Mail) {
        let parts: SmallVec<[Message<'_>; 2]> = match &body {
            Body::Inline(len, kind) => smallvec::smallvec![mail.take_bytes(*len, *kind)],
            Body::Parts(parts) => parts.iter().map(|(_, part)| part.as_message()).collect(),
        };
        let admitted = match self.io.is(Flags::DROPS_WRITES) {
            true => Err(self.io.channel.refusal()),
            // A datagram was held to the limit at the call, where its writer could hear of it.
            false => self.io.begin_message(self.port, !waited && !self.io.settings().datagrams),
        };
        match (admitted, promise) {
            (Ok(()), promise) => {
                self.port.writes += 1;
                let (chain, mut wire) = self.wired();
                chain.write(&mut wire, from, &parts, promise);
            }
            (Err(error), Some(promise)) => _ = promise.complete(Err(error)),
            (Err(_), None) => {}
        }
        drop(parts);
        log::discard(body);
    }

    fn run_edit(&mut self, edit: Edit) {
        let is_open = self.io.is(Flags::OPENED);
        self.flush_gathering();
        let removed = match edit {
            Edit::Remove(id) | Edit::Add(Slot::InsteadOf(id), _) => Some(id),
            Edit::Add(..) => None,
        };
        if let (Some(removed), Some(rare)) = (removed, &mut self.io.link.rare) {
            rare.timers.cancel_where(|(at, _)| *at == removed);
            self.io.end_handshake(removed);
        }
        let (chain, mut wire) = self.wired();
        let result = chain.edit(&mut wire, edit);
        if let Some(removed) = removed {
            self.io.channel.give_up_postponed(|at| at == removed);
        }
        if let Some(half_opened) = self.io.link.rare.as_ref().and_then(|rare| rare.half_opened.as_ref()) {
            self.chain.hide_behind(half_opened.at);
        }
        let Err((id, error)) = result else { return };
        let (chain, mut wire) = self.wired();
        if is_open {
            chain.raise_at(&mut wire, id, error);
        } else {
            self.io.unhandled_error(&error, true);
            self.io.end(self.port, CloseReason::Error(error));
        }
    }

    /// Deals with what outbound callbacks could not: their errors, and what they passed up.
    #[inline]
    pub(super) fn settle_failures(&mut self) -> bool {
        let has_work = self.port.write_failure.is_some() || !self.port.strays.is_empty();
        if has_work {
            self.raise_write_failures();
        }
        has_work
    }

    fn release_held_back(&mut self) {
        for (from, message) in std::mem::take(&mut self.port.held_back) {
            if !self.io.is(Flags::DROPS_WRITES) {
                let (chain, mut wire) = self.wired();
                chain.write(&mut wire, from, &[message.as_message()], None);
            }
            log::discard(message);
        }
    }

    #[cold]
    fn raise_write_failures(&mut self) {
        while let Some((at, error)) = self.port.write_failure.take() {
            let queued = self.io.channel.state().backlog();
            let failures =
                if self.io.is(Flags::HAS_FAILED_WRITES) { self.io.link.rare().write_failures } else { 0 };
            let may_offer = failures < MOST_WRITE_FAILURES && self.io.is(Flags::OPENED);
            let (chain, mut wire) = self.wired();
            if !may_offer {
                wire.host.unhandled_error(&error, true);
            }
            if !(may_offer && chain.raise_at(&mut wire, at, error.clone())
                || self.io.settings().survives_errors())
            {
                self.io.link.flags |= Flags::DROPS_WRITES;
                self.io.blame(CloseReason::Error(error));
            }
            let has_written = self.port.write_failure.is_some() || self.io.channel.state().backlog() > queued;
            self.io.link.rare().write_failures = failures + u32::from(has_written);
            self.io.link.flags |= Flags::HAS_FAILED_WRITES;
            self.release_held_back();
        }
        while let Some(stray) = self.port.strays.pop_front() {
            self.chain.enqueue(self.port, stray.from, stray.item);
        }
        self.io.guard(self.port);
    }
}

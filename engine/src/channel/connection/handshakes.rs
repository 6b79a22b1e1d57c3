//! From a handshake's start to its end or failure, and the open event that waits for it.

use std::borrow::Cow;
use std::time::Duration;

use super::Visit;
use super::link::{Flags, Io, Link};
use crate::channel::gate::{Handshake, State};
use crate::log::Level;
use crate::options::LONGEST_TIME;
use crate::pipeline::{CloseReason, HandlerId, Host, Item, Port, Signals};
use crate::{Error, ErrorKind, Object};

/// A channel that is open up to a handler whose handshake has not ended.
pub(super) struct HalfOpened {
    pub(super) at: HandlerId,
    /// User events that came meanwhile.
    pub(super) events: Vec<Object>,
}

impl Link {
    pub(super) fn handshakes(&self) -> impl Iterator<Item = (HandlerId, &Handshake)> {
        self.gates().iter().filter_map(|gate| Some((gate.at, gate.handshake()?)))
    }

    #[inline]
    pub(super) fn has_handshake(&self) -> bool {
        self.handshakes().next().is_some()
    }
}

impl Io<'_> {
    pub(super) fn start_handshake(
        &mut self,
        port: &mut Port,
        at: HandlerId,
        what: Cow<'static, str>,
        timeout: Duration,
    ) {
        if self.is(Flags::CLOSING | Flags::OUTPUT_ENDING | Flags::ENDED) {
            return;
        }
        // A close that waits for an earlier handshake has not asked for goodbyes yet.
        let is_goodbye = self.link.rare().goodbye_start.is_some();
        let deadline = self.clock.now + timeout.min(LONGEST_TIME);
        let gate = self.link.gate(at);
        if !matches!(gate.state, State::Failed(_)) {
            gate.state = State::Handshake(Handshake { what, timeout, deadline, is_goodbye });
        }
        self.guard(port);
    }

    pub(super) fn end_handshake(&mut self, at: HandlerId) {
        if self.link.handshakes().any(|(it, _)| it == at) {
            self.link.gate(at).state = State::Draining;
        }
    }

    /// No handshake will end now. The writes that wait for one fail with `error`.
    pub(super) fn fail_handshakes(&mut self, error: &Error) {
        if self.link.has_handshake() {
            let failed = self.link.rare().gates.iter_mut().filter(|gate| gate.handshake().is_some());
            failed.for_each(|gate| gate.state = State::Failed(error.clone()));
        }
    }
}

impl Visit<'_> {
    /// Tells the handlers that the channel is open, as far as handshakes allow.
    #[inline]
    pub(super) fn open(&mut self) -> bool {
        if !self.io.is(Flags::OPENED) {
            self.io.link.flags |= Flags::OPENED;
            self.io.channel.0.count_opening();
            self.open_behind(HalfOpened { at: HandlerId::HEAD, events: Vec::new() });
            return true;
        }
        self.io.is(Flags::HALF_OPENED) && self.go_on_opening()
    }

    /// A channel that is still opening will get to those handlers by itself.
    pub(super) fn open_again(&mut self, at: HandlerId) {
        if !self.io.is(Flags::HALF_OPENED) {
            self.open_behind(HalfOpened { at, events: Vec::new() });
        }
    }

    fn go_on_opening(&mut self) -> bool {
        let at = self.io.link.rare().half_opened.as_ref().map(|it| it.at);
        if at.is_none_or(|at| self.io.is_in_handshake(at)) || self.io.is(Flags::CLOSING) {
            return false;
        }
        let rare = self.io.link.rare();
        // A connect that was cancelled at the last moment has its abort in the mail.
        if rare.opening.as_ref().is_some_and(|opening| !opening.commit()) {
            return false;
        }
        rare.half_opened.take().map(|so_far| self.open_behind(*so_far)).is_some()
    }

    fn open_behind(&mut self, HalfOpened { at, events }: HalfOpened) {
        let (chain, mut wire) = self.wired();
        let waits_for = chain.announce_open(&mut wire, at);
        self.announce_draining();
        let (channel, link) = (self.io.channel, &mut *self.io.link);
        link.flags.set(Flags::HALF_OPENED, waits_for.is_some());
        if let Some(at) = waits_for {
            link.rare().half_opened = Some(Box::new(HalfOpened { at, events }));
            let to_abort = channel.clone();
            link.rare()
                .opening
                .as_ref()
                .inspect(|it| it.allow_cancel(Box::new(move || _ = to_abort.abort())));
            return;
        }
        for event in events {
            self.chain.enqueue(self.port, HandlerId::HEAD, Item::Alert(event));
        }
        if let Some(opening) = link.rare.as_mut().and_then(|rare| rare.opening.take()) {
            opening.complete(Ok(channel.clone()));
        }
    }

    /// Handlers that have not opened hear of no flush or close, and may be holding writes back all the same.
    pub(super) fn flush_unopened(&mut self) {
        if self.io.is(Flags::HALF_OPENED) && !self.io.is(Flags::OUTPUT_ENDING | Flags::DROPS_WRITES) {
            let (chain, mut wire) = self.wired();
            chain.flush_delayed(&mut wire);
        }
    }

    /// Closes the channel if a handshake is late, or its peer has gone.
    pub(super) fn watch_handshakes(&mut self) -> bool {
        let io = &self.io;
        let Some((_, first)) = io.link.handshakes().min_by_key(|(_, it)| it.deadline) else { return false };
        let Handshake { ref what, timeout, deadline, is_goodbye } = *first;
        let has_no_more = io.is(Flags::GOT_FIN | Flags::SAID_GOODBYE)
            && io.is(Flags::TOLD_INPUT_CLOSED | Flags::WANTS_CLOSE)
            && !self.signals().any(Signals::MAIL)
            && !self.chain.has_waiting();
        let error = match has_no_more {
            true => Error::new(ErrorKind::Protocol, format!("the peer left during the {what}")),
            false if deadline > self.io.clock.now => return false,
            false => Error::new(ErrorKind::TimedOut, format!("the {what} did not end within {timeout:?}")),
        };
        self.io.channel.log(Level::Debug, Some(&error), format_args!("{error}"));
        self.io.fail_handshakes(&error);
        // A goodbye that goes unanswered has cost nothing, so the close keeps its reason.
        if !is_goodbye {
            self.io.blame(CloseReason::Error(error.clone()));
            self.io.close(error);
        }
        true
    }
}

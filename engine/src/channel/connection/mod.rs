//! The loop's side of a channel. Each [`visit`](Connection::visit) does all that can be done for it,
//! within a budget, and ends with at most one send.

mod activity;
mod broadcasts;
mod calls;
mod closing;
mod datagrams;
mod deadlines;
mod draining;
mod gating;
mod handshakes;
mod hosting;
mod link;
mod metering;
mod patience;
mod reading;
mod sending;
mod showing;

use std::sync::Arc;
use std::time::Instant;

use self::link::{Flags, Io, Link};
use super::clock::Clock;
use super::mail::Mail;
use super::shared::VISITED;
use super::{Channel, Transport};
use crate::pipeline::{Chain, Completer, Handler, Port, Signals, Wire};
use crate::stats::Counters;
use crate::{CloseReason, Error};

const INPUT_BUFFER_SIZE: usize = 512 * 1024;

/// Sending from a file costs far less than handling input, so a channel's share of it is larger.
const FILE_BYTES_PER_READ_BYTE: usize = 4;

/// Bounds a visit in which callbacks keep making work for each other.
const MOST_ROUNDS: usize = 64;

bitflags::bitflags! {
    /// What the poller has said about a socket.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Readiness: u8 {
        const READABLE = 1;
        const WRITABLE = 1 << 1;
        /// A short read does not prove that the input is drained: FIN or an urgent mark is in it.
        const READ_TO_END = 1 << 2;
        const FAILED = 1 << 3;
    }
}

/// What one channel may use of a turn.
#[derive(Clone, Copy)]
pub(crate) struct TurnLimits {
    pub(crate) messages: usize,
    pub(crate) read_bytes: usize,
}

impl TurnLimits {
    pub(crate) const DEFAULT: Self = Self { messages: 4096, read_bytes: 1 << 20 };
}

/// What a loop lends to each connection that it visits, so that an idle one owns no buffer.
pub(crate) struct Workspace {
    port: Port,
    input: Box<[u8]>,
    limits: TurnLimits,
    pub(crate) clock: Clock,
    /// The turn has moved on from sockets to timers and mail, whose visits renew no spent budget.
    pub(crate) is_late_in_turn: bool,
}

impl Workspace {
    pub(crate) fn new(limits: TurnLimits, counters: Arc<Counters>) -> Self {
        let (input, clock) = (vec![0; INPUT_BUFFER_SIZE].into(), Clock::new(counters.epoch));
        Self { port: Port::new(counters), input, limits, clock, is_late_in_turn: false }
    }

    /// After a visit that was cut off.
    pub(crate) fn reset(&mut self) {
        self.port.publish_writes();
        self.port = Port::new(self.port.counters.clone());
        self.port.counters.position.visit(0);
    }

    #[inline(always)]
    pub(crate) fn begin_turn(&mut self) {
        self.clock.set(Instant::now());
        self.is_late_in_turn = false;
        self.port.counters.position.begin_turn(self.clock.since_epoch);
    }

    #[inline(always)]
    pub(crate) fn end_turn(&mut self) {
        self.port.publish_writes();
        self.port.counters.turn_times.record(self.clock.now.elapsed().as_nanos() as u64);
        self.port.counters.position.end_turn();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Nothing more can be done until an event, mail or the deadline.
    Idle,
    /// A budget ran out; visit again in the next turn.
    Unfinished,
    Closed,
}

pub(crate) struct Connection {
    channel: Channel,
    chain: Chain,
    link: Link,
}

impl Connection {
    /// The first visit opens the channel, and then keeps the promise of a connect.
    pub(crate) fn new(channel: Channel, opening: Option<Completer<Channel>>) -> Self {
        let mut link = Link::default();
        if opening.is_some() {
            link.rare().opening = opening;
        }
        Self { channel, chain: Chain::default(), link }
    }

    /// Before the first visit: adds a handler that no edit can reach, next to the transport.
    pub(crate) fn set_head(&mut self, handler: Box<dyn Handler>) {
        self.chain.set_head(handler);
    }

    pub(crate) fn channel(&self) -> &Channel {
        &self.channel
    }

    /// When the next visit is due. Only a visit changes it.
    #[inline]
    pub(crate) fn deadline(&self, clock: &Clock) -> Option<Instant> {
        match (self.link.wake_at, &self.link.rare) {
            (None, None) => None,
            (wake_at, rare) => {
                let in_rare = rare.as_ref().and_then(|rare| rare.deadline());
                wake_at.map(|tick| clock.instant(tick)).into_iter().chain(in_rare).min()
            }
        }
    }

    #[inline(always)]
    pub(crate) fn visit(
        &mut self,
        transport: &mut dyn Transport,
        workspace: &mut Workspace,
        ready: Readiness,
    ) -> Outcome {
        if self.channel.has_quota() {
            return self.visit_metered(transport, workspace, ready);
        }
        self.visit_freely(transport, workspace, ready)
    }

    #[inline(always)]
    fn visit_freely(
        &mut self,
        transport: &mut dyn Transport,
        workspace: &mut Workspace,
        ready: Readiness,
    ) -> Outcome {
        let Workspace { port, input, limits, clock, is_late_in_turn } = workspace;
        let mail = self.link.rare.as_mut().and_then(|rare| rare.unfinished_mail.take());
        let is_spent = *is_late_in_turn && self.link.flags.contains(Flags::SPENT);
        let share = if is_spent { TurnLimits { messages: 0, read_bytes: 0 } } else { *limits };
        // New calls run all the same, since a write has to leave within its turn.
        let calls_left = if mail.is_some() { share.messages } else { limits.messages };
        let read_bytes_left = share.read_bytes;
        port.messages_left = share.messages;
        let io = Io {
            channel: &self.channel,
            link: &mut self.link,
            transport,
            clock,
            file_bytes_left: share.read_bytes * FILE_BYTES_PER_READ_BYTE,
            taken: mail.as_ref().map_or((0, 0), |mail| (mail.cost, mail.oversized)),
        };
        let outer = VISITED.replace(self.channel.id());
        port.counters.position.visit(self.channel.id());
        let outcome =
            Visit { chain: &mut self.chain, port, io, input, mail, calls_left, read_bytes_left }.run(ready);
        port.counters.position.visit(0);
        VISITED.set(outer);
        outcome
    }
}

struct Visit<'a> {
    chain: &'a mut Chain,
    port: &'a mut Port,
    io: Io<'a>,
    input: &'a mut [u8],
    /// Calls that have been taken from the channel and not run yet.
    mail: Option<Box<Mail>>,
    calls_left: usize,
    read_bytes_left: usize,
}

impl Visit<'_> {
    #[inline(always)]
    fn run(&mut self, ready: Readiness) -> Outcome {
        self.port.halted = true;
        self.io.begin_visit(self.port, ready);
        if self.read_and_reply() { Outcome::Idle } else { self.run_all_steps() }
    }

    /// Most visits are one read and one send. This takes just those steps, because after a system
    /// call each branch of the others costs several times what it would in a loop. Returns whether
    /// that was all there was to do.
    #[inline(always)]
    fn read_and_reply(&mut self) -> bool {
        if !self.is_quiet(Flags::READABLE) || !self.io.is(Flags::READABLE) || self.has_due_deadline() {
            return false;
        }
        self.port.halted = false;
        self.read();
        if std::mem::replace(&mut self.port.halted, true) || !self.is_quiet(Flags::OWES_READ_COMPLETE) {
            return false;
        }
        if self.announce_read_complete() && (self.settle_failures() || self.chain.has_waiting()) {
            return false;
        }
        if self.flush_gathering() && self.settle_failures() {
            return false;
        }
        self.io.send_gathered(self.port);
        let held = self.chain.held_bytes();
        self.account_inbound(held);
        let is_untimed = self.io.settings().options.frame_timeout.is_none();
        self.is_quiet(Flags::empty()) && (is_untimed || held == 0 && !self.chain.is_gathering_a_frame())
    }

    /// Whether the channel is open with no mail, no backlog and nothing else afoot but `allowed`.
    #[inline(always)]
    fn is_quiet(&self, allowed: Flags) -> bool {
        let flags =
            self.io.link.flags - (allowed | Flags::WRITABLE | Flags::WARNED_OF_UNHANDLED | Flags::READS_MUCH);
        (flags == Flags::OPENED) & self.io.link.backlog.is_none() & !self.signals().any(u8::MAX)
    }

    #[inline(never)]
    fn run_all_steps(&mut self) -> Outcome {
        if self.io.channel.is_inherited() {
            return Outcome::Idle;
        }
        self.run_deadlines();
        let is_idle = self.work();
        if self.io.channel.is_inherited() {
            return Outcome::Idle;
        }
        if !is_idle && !self.io.has_ended() {
            // However much mail keeps coming, its senders have to hear of the backlog.
            if self.io.is(Flags::OPENED) {
                self.keep_promises();
                self.announce_writability();
            }
            self.tend_drain();
            self.tend_gates();
            self.advance_ending();
            self.announce_read_complete();
            self.settle_writes();
            self.send_pending();
        }
        if self.io.has_ended() {
            self.finish();
            return Outcome::Closed;
        }
        let is_idle = is_idle || self.is_mail_stuck_at_gate();
        self.tidy();
        let has_budget =
            self.port.messages_left > 0 && self.read_bytes_left > 0 && self.io.file_bytes_left > 0;
        self.io.link.flags.set(Flags::SPENT, !(is_idle && has_budget));
        if is_idle && has_budget { Outcome::Idle } else { Outcome::Unfinished }
    }

    /// Returns whether it ran out of work, and not out of budget.
    fn work(&mut self) -> bool {
        for _ in 0..MOST_ROUNDS {
            let mut has_worked = self.settle_failures() | self.run_calls();
            if self.mail.is_some() || self.io.has_ended() {
                break;
            }
            if !self.signals().any(Signals::URGENT) {
                has_worked |=
                    self.open() | self.keep_promises() | self.announce_writability() | self.take_input();
            }
            if self.io.has_ended() || self.io.channel.is_inherited() {
                break;
            }
            let has_worked = has_worked
                || self.tend_gates()
                || self.advance_ending()
                || self.announce_read_complete()
                || self.announce_end_of_input()
                || self.tend_drain()
                || self.send_pending()
                || self.settle_failures();
            if !has_worked && !self.signals().any(Signals::MAIL) {
                self.io.link.flags -= Flags::HAS_FAILED_WRITES;
                return true;
            }
        }
        false
    }

    /// Flushes, and deals with what comes of that: whatever stayed in the port would reach the next channel.
    fn settle_writes(&mut self) {
        for _ in 0..MOST_ROUNDS {
            self.settle_failures();
            if !self.flush_gathering() {
                return;
            }
        }
        let error = Error::handler("each flush fails, and its error is answered with another write");
        self.io.end(self.port, CloseReason::Error(error));
    }

    #[inline(always)]
    fn signals(&self) -> &Signals {
        &self.io.channel.0.signals
    }

    #[inline(always)]
    fn wired(&mut self) -> (&mut Chain, Wire<'_>) {
        let signals = &self.io.channel.0.signals;
        (self.chain, Wire { port: self.port, host: &mut self.io, signals })
    }

    /// Leaves the connection as small as it can be, and accounts for what it still holds.
    fn tidy(&mut self) {
        if !self.signals().any(Signals::MAIL) && !self.io.is(Flags::GATED | Flags::HALF_OPENED) {
            self.chain.sweep();
        }
        self.account_inbound(self.chain.held_bytes());
        if self.mail.is_some() {
            self.io.link.rare().unfinished_mail = self.mail.take();
        }
        self.watch_progress();
        self.time_states();
        self.cut_drain_short();
        self.show_pauses();
        if !self.io.channel.has_quota() {
            self.io.link.shrink();
        }
    }
}

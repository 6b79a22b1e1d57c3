//! A connection's state towards its transport.

use std::time::Instant;

use super::Readiness;
use super::deadlines::Watch;
use super::draining::Draining;
use super::handshakes::HalfOpened;
use super::metering::Meter;
use super::patience::Patience;
use crate::Error;
use crate::channel::backlog::Backlog;
use crate::channel::clock::{Clock, Tick};
use crate::channel::gate::Gate;
use crate::channel::mail::{Mail, TimerTask};
use crate::channel::{Channel, Settings, TimerQueue, Transport};
use crate::pipeline::{CloseReason, Completer, Port};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    pub(super) struct Flags: u32 {
        const READABLE = Readiness::READABLE.bits() as u32;
        const WRITABLE = Readiness::WRITABLE.bits() as u32;
        const READ_TO_END = Readiness::READ_TO_END.bits() as u32;
        /// The socket has failed. Writes are dropped, while the input that the kernel holds is delivered.
        const FAILED = Readiness::FAILED.bits() as u32;
        const OPENED = 1 << 4;
        const PAUSED = 1 << 5;
        const TOLD_UNWRITABLE = 1 << 6;
        const OWES_READ_COMPLETE = 1 << 7;
        const GOT_FIN = 1 << 8;
        const TOLD_INPUT_CLOSED = 1 << 9;
        /// FIN follows as soon as the backlog has left.
        const OUTPUT_ENDING = 1 << 10;
        const SENT_FIN = 1 << 11;
        const CLOSING = 1 << 12;
        /// Input was discarded since the last look at a closing channel.
        const HEARD_INPUT = 1 << 13;
        /// A write failed and nobody took the error: sending later ones would leave a gap.
        const DROPS_WRITES = 1 << 14;
        const LOST_BYTES = 1 << 15;
        const WARNED_OF_UNHANDLED = 1 << 16;
        /// The visit must now finish the channel.
        const ENDED = 1 << 17;
        /// The last visit used up a budget, which only the next turn renews.
        const SPENT = 1 << 18;
        /// The pipeline has been edited since messages last flowed.
        const EDITED = 1 << 19;
        const PAUSED_BY_GUARD = 1 << 20;
        /// There are gates.
        const GATED = 1 << 21;
        /// Some handlers wait for a handshake before they hear that the channel is open.
        const HALF_OPENED = 1 << 22;
        /// The output is to end, once the gates are empty and the handlers have said goodbye.
        const WANTS_FIN = 1 << 23;
        /// The channel is to close. It is `CLOSING` once no handshake needs its input.
        const WANTS_CLOSE = 1 << 24;
        /// `Rare::write_failures` counts.
        const HAS_FAILED_WRITES = 1 << 25;
        /// A handler has ended the input, though FIN may be yet to come.
        const SAID_GOODBYE = 1 << 26;
        /// There is a `Rare::patience`.
        const TIMED = 1 << 27;
        /// The last read was large enough to be shared, had it had an owner.
        const READS_MUCH = 1 << 28;
    }
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) flags: Flags,
    pub(super) last_read: Tick,
    pub(super) last_sent: Tick,
    pub(super) wake_at: Option<Tick>,
    /// How many bytes the kernel has taken.
    pub(super) sent: u64,
    pub(super) backlog: Option<Box<Backlog>>,
    pub(super) rare: Option<Box<Rare>>,
}

/// What an idle connection does not need.
#[derive(Default)]
pub(super) struct Rare {
    pub(super) timers: TimerQueue<TimerTask>,
    pub(super) watch: Option<Box<Watch>>,
    pub(super) unfinished_mail: Option<Box<Mail>>,
    pub(super) opening: Option<Completer<Channel>>,
    pub(super) reason: Option<CloseReason>,
    pub(super) failure: Option<Error>,
    /// Where in the stream the handlers' writes from `on_closing` begin.
    pub(super) goodbye_start: Option<u64>,
    /// The peer had acknowledged all before that when the socket failed.
    pub(super) has_lost_only_goodbye: bool,
    pub(super) pause_guards: usize,
    pub(super) gates: Vec<Gate>,
    pub(super) patience: Option<Box<Patience>>,
    pub(super) draining: Option<Box<Draining>>,
    pub(super) meter: Option<Box<Meter>>,
    pub(super) have_quotas_changed: bool,
    pub(super) half_opened: Option<Box<HalfOpened>>,
    /// Failed writes answered with another since the channel last read or was idle; bounds an error
    /// callback whose own write keeps failing.
    pub(super) write_failures: u32,
}

impl Rare {
    pub(super) fn deadline(&self) -> Option<Instant> {
        let handshakes = self.gates.iter().filter_map(|gate| Some(gate.handshake()?.deadline));
        let next_look = self.watch.as_ref().map(|watch| watch.next_look);
        let patience = self.patience.as_ref().and_then(|it| it.deadline());
        let (drain, meter) = (
            self.draining.as_ref().map(|it| it.deadline()),
            self.meter.as_ref().and_then(|it| it.deadline()),
        );
        [self.timers.deadline(), next_look, patience, drain, meter]
            .into_iter()
            .flatten()
            .chain(handshakes)
            .min()
    }
}

impl Link {
    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    #[inline]
    pub(super) fn backlog_len(&self) -> usize {
        self.backlog.as_ref().map_or(0, |backlog| backlog.len())
    }

    #[inline]
    pub(super) fn shrink(&mut self) {
        let needs_rare = self
            .flags
            .intersects(Flags::GATED | Flags::HALF_OPENED | Flags::HAS_FAILED_WRITES | Flags::TIMED);
        self.backlog.take_if(|backlog| backlog.len() == 0 && backlog.promises.is_empty());
        self.rare.take_if(|rare| {
            let holds_nothing =
                rare.unfinished_mail.is_none() && rare.opening.is_none() && rare.pause_guards == 0;
            holds_nothing
                && !needs_rare
                && rare.reason.is_none()
                && rare.failure.is_none()
                && rare.deadline().is_none()
        });
    }
}

/// A link together with its transport, for the length of a visit.
pub(super) struct Io<'a> {
    pub(super) channel: &'a Channel,
    pub(super) link: &'a mut Link,
    pub(super) transport: &'a mut dyn Transport,
    pub(super) clock: &'a Clock,
    /// What is left of the visit's share of sending files.
    pub(super) file_bytes_left: usize,
    /// The cost of the mail that the visit has taken and not run yet, and its oversized part.
    pub(super) taken: (usize, usize),
}

impl<'a> Io<'a> {
    #[inline(always)]
    pub(super) fn begin_visit(&mut self, port: &mut Port, ready: Readiness) {
        if !self.is(Flags::OPENED) {
            (self.link.last_read, self.link.last_sent) = (self.clock.tick(), self.clock.tick());
        }
        self.link.flags |= Flags::from_bits_retain((ready - Readiness::FAILED).bits().into());
        if ready.contains(Readiness::FAILED)
            && let Some(error) = self.transport.take_error()
        {
            self.fail(port, &error);
        }
        self.send_backlog(port);
        self.guard(port);
    }

    /// Tells the pipeline whether its writes can go straight into the send buffer.
    #[inline]
    pub(super) fn guard(&self, port: &mut Port) {
        let is_direct = self.link.backlog_len() == 0
            && !self.is(Flags::OUTPUT_ENDING
                | Flags::FAILED
                | Flags::DROPS_WRITES
                | Flags::ENDED
                | Flags::GATED)
            && port.write_failure.is_none();
        port.guarded = !is_direct;
        port.diverts = self.is(Flags::GATED) || port.write_failure.is_some();
        port.send_buffer.set_limit(if is_direct { self.settings().options.high_water_mark } else { 0 });
    }

    #[inline(always)]
    pub(super) fn is(&self, any_of: Flags) -> bool {
        self.link.flags.intersects(any_of)
    }

    #[inline(always)]
    pub(super) fn has_ended(&self) -> bool {
        self.is(Flags::ENDED)
    }

    #[inline(always)]
    pub(super) fn settings(&self) -> &'a Settings {
        &self.channel.0.settings
    }
}

//! A connection's state towards its transport, and the host that its pipeline talks to.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Readiness;
use super::deadlines::Watch;
use super::draining::Draining;
use super::handshakes::HalfOpened;
use super::metering::Meter;
use super::patience::Patience;
use crate::channel::backlog::Backlog;
use crate::channel::clock::{Clock, Tick};
use crate::channel::gate::{Gate, State};
use crate::channel::mail::{Mail, TimerTask};
use crate::channel::writing::Writer;
use crate::channel::{Channel, Settings, TimerQueue, Transport};
use crate::log::{self, Level};
use crate::pipeline::{
    Admission, CloseReason, Completer, HandlerId, Host, Layout, Message, Port, Probation, Signals,
};
use crate::{Error, ErrorKind, FileRegion, IdleTimes, Result};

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
        const TIMED = 1 << 31;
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

impl Host for Io<'_> {
    fn admit(&mut self, port: &mut Port) -> Result<Admission> {
        let signals = &self.channel.0.signals;
        if signals.any(Signals::ENDED) || self.has_ended() {
            return Err(self.channel.refusal());
        }
        if signals.any(Signals::MAIL) || port.write_failure.is_some() || !port.held_back.is_empty() {
            return Ok(Admission::Later);
        }
        self.begin_message(port, true).map(|()| Admission::Now)
    }

    fn defer(
        &mut self,
        from: HandlerId,
        parts: &[Message<'_>],
        promise: Option<Completer<()>>,
    ) -> Result<()> {
        self.channel.queue_write(from, Writer::Callback, parts, promise).map(drop)
    }

    fn send(&mut self, port: &mut Port, parts: &[Message<'_>]) {
        if !self.is(Flags::DROPS_WRITES) {
            self.send_or_queue(port, parts);
        }
    }

    fn send_file(&mut self, port: &mut Port, file: &FileRegion) {
        if !self.is(Flags::DROPS_WRITES) {
            self.queue_file(port, file);
        }
    }

    fn check_limit(&mut self, port: &mut Port) -> Result<()> {
        self.begin_message(port, true)
    }

    fn is_gated(&self, at: HandlerId) -> bool {
        self.link.gates().iter().any(|gate| gate.at == at && !matches!(gate.state, State::Releasing))
    }

    fn hold_write(&mut self, port: &mut Port, at: HandlerId, parts: &[Message<'_>]) {
        self.hold(port, at, parts);
    }

    fn hold_promise(&mut self, at: HandlerId, promise: Completer<()>) -> Option<Completer<()>> {
        self.hold_behind_writes(at, promise)
    }

    fn hand_over_writes(&mut self, from: HandlerId, to: HandlerId) {
        let gates = self.link.rare.iter_mut().flat_map(|rare| &mut rare.gates);
        gates.filter(|gate| gate.at == from).for_each(|gate| gate.at = to);
    }

    fn begin_handshake(
        &mut self,
        port: &mut Port,
        at: HandlerId,
        what: Cow<'static, str>,
        timeout: Duration,
    ) {
        self.start_handshake(port, at, what, timeout);
    }

    fn is_in_handshake(&self, at: HandlerId) -> bool {
        let is_unfinished = |gate: &Gate| matches!(gate.state, State::Handshake(_) | State::Failed(_));
        self.link.gates().iter().any(|gate| gate.at == at && is_unfinished(gate))
    }

    fn end_input(&mut self) {
        self.link.flags |= Flags::SAID_GOODBYE;
    }

    fn has_peer_said_goodbye(&self) -> bool {
        self.is(Flags::SAID_GOODBYE)
    }

    fn probation(&self) -> Option<&dyn Probation> {
        Some(self.channel)
    }

    fn is_behind(&self) -> bool {
        self.link.load().bytes > self.settings().options.high_water_mark
    }

    fn now(&self) -> Instant {
        self.clock.now
    }

    fn idle_times(&mut self, port: &mut Port) -> IdleTimes {
        self.measure_idleness(port)
    }

    fn wake_after(&mut self, delay: Duration) {
        let times = [self.link.wake_at, Some(self.clock.after(delay))];
        self.link.wake_at = times.into_iter().flatten().min_by_key(|tick| self.clock.until(*tick));
    }

    fn position(&mut self, port: &Port) -> u64 {
        self.link.sent + (self.link.backlog_len() + port.send_buffer.len()) as u64
    }

    fn promise_sent(&mut self, port: &Port, start: u64, promise: Completer<()>) {
        self.add_promise(port, start, promise);
    }

    fn unhandled_message(&mut self, message: &Message<'_>) {
        if self.is(Flags::WANTS_CLOSE) {
            return;
        }
        self.settings().counters.dropped_messages.increment("unhandled");
        if !self.transport.collect_message(message) && !self.is(Flags::WARNED_OF_UNHANDLED) {
            self.link.flags |= Flags::WARNED_OF_UNHANDLED;
            let (channel, layout) = (self.channel, self.layout());
            log::warning!(
                channel,
                "no handler took {message:?}, so such messages are dropped; the pipeline is {layout}"
            );
        }
    }

    fn count_delivered(&mut self, handler: HandlerId, count: usize) {
        self.channel.count_delivered(handler, count);
    }

    fn unhandled_error(&mut self, error: &Error, closes: bool) {
        let is_ending = self.channel.0.signals.any(Signals::ENDED);
        let level = match error.kind() {
            // A write that lost the race with a close is nobody's fault.
            ErrorKind::Closed | ErrorKind::SlowConsumer if is_ending => Level::Debug,
            ErrorKind::FrameTooLong | ErrorKind::CorruptFrame | ErrorKind::TruncatedFrame => Level::Warning,
            ErrorKind::Protocol | ErrorKind::Tls => Level::Warning,
            _ if closes => Level::Error,
            _ => Level::Warning,
        };
        if level != Level::Debug {
            self.settings().counters.count_unhandled_error(error.kind());
        }
        if !self.transport.collect_error(error) {
            self.channel.log(level, Some(error), format_args!("{error}"));
        }
        if closes && !self.settings().survives_errors() {
            self.close(error.clone());
        }
    }

    fn close(&mut self, error: Error) {
        if self.link.has_handshake() {
            self.fail_handshakes(&error);
            self.blame(CloseReason::Error(error.clone()));
        }
        let _ = self.channel.close_with(CloseReason::Error(error));
    }

    fn closing_reason(&self) -> Option<CloseReason> {
        self.link.rare.as_ref()?.reason.clone()
    }

    fn layout(&self) -> Arc<Layout> {
        self.channel.layout()
    }

    fn handle(&self) -> &dyn Any {
        self.channel
    }
}

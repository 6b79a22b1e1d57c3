//! A connection as the host that its pipeline talks to.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::{Flags, Io};
use crate::channel::gate::{Gate, State};
use crate::channel::writing::Writer;
use crate::log::{self, Level};
use crate::pipeline::{
    Admission, CloseReason, Completer, HandlerId, Host, Layout, Message, Port, Probation, Signals,
};
use crate::{Error, ErrorKind, FileRegion, IdleTimes, Result};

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

    fn timers(&mut self) -> Option<&mut dyn Any> {
        Some(&mut self.link.rare().timers)
    }

    fn handle(&self) -> &dyn Any {
        self.channel
    }
}

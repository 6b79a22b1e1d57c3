//! The handshake's steps, each of which waits for a share of the loop's time.

use std::time::{Duration, Instant};

use super::client::server_name_of;
use super::gate::{Gate, Place};
use super::handler::State;
use super::selection::take_requested_name;
use super::session::{Role, Session};
use super::{Tls, TlsInfo};
use crate::{Context, Object, PauseGuard, Result};

pub(super) struct Handshake {
    role: Role,
    timeout: Duration,
    server_name: Option<Box<str>>,
    has_heard_open: bool,
    /// The turn of the last step. The rest of that flight need not queue again.
    last_turn: Option<Instant>,
    /// With the turn in which it joined the queue.
    waiting: Option<(Place, Instant, PauseGuard)>,
}

impl Handshake {
    pub(super) fn new(role: Role, timeout: Duration) -> Self {
        Self { role, timeout, server_name: None, has_heard_open: false, last_turn: None, waiting: None }
    }

    /// Not before it is needed, so that a silent peer costs little.
    fn new_session(&mut self, cx: &Context<'_>) -> Result<Session> {
        match &self.role {
            Role::Server(config) => Session::server(config.clone()),
            Role::Client(config, name) => {
                let name = name.clone().map_or_else(|| server_name_of(cx.channel()), Ok)?;
                self.server_name = Some(name.to_str().into());
                Session::client(config.clone(), name)
            }
        }
    }
}

fn count_handshake(cx: &Context<'_>, outcome: &str) {
    cx.channel().settings().counters.tls_handshakes.increment(outcome);
}

impl Tls {
    fn handshake(&mut self) -> Option<&mut Handshake> {
        if let State::Handshake(handshake) = &mut self.state { Some(handshake) } else { None }
    }

    pub(super) fn begin(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(handshake) = self.handshake() else { return Ok(()) };
        cx.begin_handshake("TLS handshake", handshake.timeout);
        if matches!(handshake.role, Role::Client(..)) {
            // By then the handlers ahead have sent what they open with, such as a PROXY header.
            cx.schedule(Duration::ZERO, |tls: &mut Self, cx| {
                tls.say_hello(cx).map_err(|it| tls.fail(cx, it))
            })?;
        }
        Ok(())
    }

    pub(super) fn note_open(&mut self) {
        self.handshake().into_iter().for_each(|it| it.has_heard_open = true);
    }

    fn say_hello(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.session.is_none() { self.ask_for_step(cx) } else { Ok(()) }
    }

    /// Takes the next step now, or else joins the queue for it.
    pub(super) fn ask_for_step(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(handshake) = self.handshake().filter(|it| it.waiting.is_none()) else { return Ok(()) };
        let (turn, has_begun) = (cx.now(), handshake.last_turn.is_some());
        let gate = cx.loop_local::<Gate>();
        if handshake.last_turn == Some(turn) || gate.has_time(turn) && (has_begun || !gate.has_queue()) {
            return self.step(cx);
        }
        let pause = cx.channel().pause_guard()?;
        let place = cx.loop_local::<Gate>().join(has_begun);
        handshake.waiting = Some((place, turn, pause));
        Self::sleep(cx, place)
    }

    fn sleep(cx: &mut Context<'_>, place: Place) -> Result<()> {
        let delay = cx.loop_local::<Gate>().sleep_for(place);
        cx.schedule(delay, |tls: &mut Self, cx| tls.wake(cx).map_err(|error| tls.fail(cx, error))).map(drop)
    }

    fn wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(&(place, joined, _)) = self.handshake().and_then(|it| it.waiting.as_ref()) else {
            return Ok(());
        };
        let turn = cx.now();
        // Only a test channel wakes it with the clock unmoved, and there no later turn would ever come.
        if !cx.loop_local::<Gate>().has_time(turn) && turn != joined {
            return Self::sleep(cx, place);
        }
        self.leave_queue(cx);
        self.step(cx)
    }

    /// Ends a handshake that is still under way.
    pub(super) fn give_up(&mut self, cx: &mut Context<'_>) {
        self.leave_queue(cx);
        if self.handshake().is_some() {
            count_handshake(cx, "failed");
        }
    }

    fn leave_queue(&mut self, cx: &mut Context<'_>) {
        if self.handshake().and_then(|it| it.waiting.take()).is_some() {
            cx.loop_local::<Gate>().leave();
        }
    }

    fn step(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let State::Handshake(handshake) = &mut self.state else { return Ok(()) };
        let started = Instant::now();
        handshake.last_turn = Some(cx.now());
        if self.session.is_none() {
            self.session = Some(handshake.new_session(cx)?);
        }
        let result = self.read_records(cx);
        if let (Some(name), Some(handshake)) = (take_requested_name(), self.handshake()) {
            handshake.server_name = Some(name);
        }
        cx.loop_local::<Gate>().charge(started.elapsed());
        result.and_then(|()| self.finish_if_done(cx))
    }

    fn finish_if_done(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let (State::Handshake(handshake), Some(session)) = (&mut self.state, &self.session) else {
            return Ok(());
        };
        if !session.state().is_handshaking() {
            let info = TlsInfo::publish(cx.channel(), session.state(), handshake.server_name.take());
            count_handshake(cx, if info.is_resumed() { "resumed" } else { "full" });
            cx.end_handshake();
            if !handshake.has_heard_open {
                cx.fire(&Object::new(info.clone()));
            }
            self.state = State::Open(info);
        }
        Ok(())
    }
}

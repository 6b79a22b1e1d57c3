//! The handler of an open WebSocket: frames on the head's side, and whole messages on the tail's.

mod closing;
mod reading;
mod writing;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use self::reading::Unfinished;
use super::WebSocketOptions;
use super::deflate::Deflater;
use super::extension::Agreement;
use super::frame::PING;
use super::inflate::Inflater;
use crate::protocol::keepalive::Keepalive;
use crate::{Context, Frames, Handler, Interests, MemoryCharge, Message, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Server,
    Client,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct State: u8 {
        const SENT_CLOSE = 1;
        /// We have begun the closing handshake, and wait for the peer's Close frame.
        const AWAITS_CLOSE = 1 << 1;
        const GOT_CLOSE = 1 << 2;
        /// The input broke the rules, so nothing more of it can be understood.
        const FAILED = 1 << 3;
        /// The input ended without a Close frame.
        const CUT_OFF = 1 << 4;
        /// The channel is closing, so nobody gets messages any more.
        const DISCARDS = 1 << 5;
    }
}

pub(super) struct Session {
    options: Arc<WebSocketOptions>,
    busy: Option<Box<Busy>>,
    /// When our unanswered ping left or, once the peer's Close frame has come, when that did.
    waiting_since: Option<Instant>,
    deflate: Option<Agreement>,
    role: Role,
    state: State,
}

// Every connection pays for one of these.
const _: () = assert!(size_of::<Session>() <= 40);

/// What an idle connection does not need.
#[derive(Default)]
struct Busy {
    unfinished: Option<Unfinished>,
    /// These two are made at their first use, and only where context takeover was agreed.
    inflater: Option<Box<Inflater>>,
    deflater: Option<Box<Deflater>>,
    charge: MemoryCharge,
}

impl Busy {
    fn held_bytes(&self) -> usize {
        self.unfinished.as_ref().map_or(0, |it| it.gathering.held_bytes())
            + self.inflater.as_ref().map_or(0, |it| it.size())
            + self.deflater.as_ref().map_or(0, |it| it.size())
    }
}

impl Session {
    pub(super) fn new(role: Role, options: Arc<WebSocketOptions>, deflate: Option<Agreement>) -> Self {
        Self { options, busy: None, waiting_since: None, deflate, role, state: State::empty() }
    }

    fn busy(&mut self) -> &mut Busy {
        self.busy.get_or_insert_default()
    }

    /// Lets go of what an idle connection does not need, and counts the rest against the engine's budget.
    fn account(&mut self, cx: &Context<'_>) {
        self.busy.take_if(|it| it.unfinished.is_none() && it.inflater.is_none() && it.deflater.is_none());
        if let Some(busy) = &mut self.busy {
            busy.charge.set(cx.channel(), busy.held_bytes());
        }
    }

    fn keep_alive(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(interval) = self.options.ping_interval else { return Ok(()) };
        let keepalive = Keepalive { interval, timeout: self.options.ping_timeout };
        if keepalive.check(cx, &mut self.waiting_since) {
            cx.emit(self.control_frame(PING, &[])?);
        }
        Ok(())
    }
}

impl Handler for Session {
    fn name(&self) -> Cow<'static, str> {
        "websocket".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::WRITE | Interests::FILES | Interests::LIFECYCLE
    }

    fn framing(&self) -> Option<u64> {
        self.shared_framing()
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.options.ping_interval.inspect(|interval| cx.wake_after(*interval));
        Ok(())
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        if self.state.intersects(State::GOT_CLOSE | State::FAILED) {
            return Ok(input.len());
        }
        self.read(cx, input).map_err(|fault| self.fail(cx, fault))
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        frames.ask_again();
        if self.state.is_empty() && self.unfinished().is_none() {
            self.scan_whole_frames(input, frames);
        }
    }

    fn frame_clock(&mut self) -> Option<&mut Option<Instant>> {
        Some(&mut self.busy.as_mut()?.unfinished.as_mut()?.since)
    }

    fn simplify(&self, input: &mut [u8]) {
        if self.role == Role::Server && self.unfinished().is_none() {
            reading::unmask_large_frames(input);
        }
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.write(cx, message)
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.state.is_empty() { self.keep_alive(cx) } else { self.end_grace(cx) }
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.note_end_of_input(cx);
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.say_goodbye(cx)
    }
}

//! The closing handshake: at most one Close frame each way.

use std::sync::Arc;
use std::time::Duration;

use super::{Role, Session, State};
use crate::protocol::websocket::close::{Close, Fault, OwnClose, PeerClose};
use crate::protocol::websocket::frame::CLOSE;
use crate::{CloseReason, Context, Error, ErrorKind, Result};

/// How long replies that are still being worked out may delay the answer to the peer's Close frame.
const GRACE: Duration = Duration::from_secs(1);

impl Session {
    pub(super) fn note_close(&mut self, cx: &mut Context<'_>, close: Close) {
        cx.channel().set_extension(Arc::new(PeerClose(close)));
        self.stop_reading(cx, State::GOT_CLOSE);
        cx.end_input();
        if !self.state.contains(State::DISCARDS) {
            self.waiting_since = Some(cx.now());
            cx.wake_after(GRACE);
        }
    }

    pub(super) fn end_grace(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if let Some(since) = self.waiting_since.filter(|_| self.state.contains(State::GOT_CLOSE)) {
            match GRACE.saturating_sub(cx.now() - since) {
                Duration::ZERO => _ = cx.channel().close_with(CloseReason::PeerClosed),
                rest => cx.wake_after(rest),
            }
        }
        Ok(())
    }

    /// The error of a decoder closes the channel, and the Close frame follows what was written until then.
    #[cold]
    pub(super) fn fail(&mut self, cx: &mut Context<'_>, Fault { code, error }: Fault) -> Error {
        cx.channel().set_extension(Arc::new(OwnClose(Close::new(code, error.message()))));
        self.stop_reading(cx, State::FAILED);
        error
    }

    pub(super) fn note_end_of_input(&mut self, cx: &mut Context<'_>) {
        if self.state.intersects(State::GOT_CLOSE | State::FAILED) {
            return;
        }
        let text = match self.unfinished() {
            Some(it) => Some(format!("the input ended {} bytes into a message", it.gathering.len())),
            // A server sees this whenever a device goes away, but a client may have missed messages.
            None => (self.role == Role::Client).then(|| "the server left without a Close frame".to_owned()),
        };
        if let Some(text) = text {
            cx.report(Error::new(ErrorKind::TruncatedFrame, text));
        }
        self.stop_reading(cx, State::CUT_OFF);
    }

    pub(super) fn say_goodbye(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.state.intersects(State::SENT_CLOSE | State::CUT_OFF) {
            return Ok(());
        }
        let failure = cx.channel().extension::<OwnClose>().filter(|_| self.state.contains(State::FAILED));
        let reason = cx.closing_reason();
        let close =
            failure.map_or_else(|| Close::for_reason(cx.channel(), reason.as_ref()), |it| it.0.clone());
        cx.emit(self.control_frame(CLOSE, &close.to_payload())?);
        if self.state.is_empty() {
            self.state |= State::AWAITS_CLOSE;
            cx.begin_handshake("WebSocket closing handshake", self.options.close_timeout);
        }
        self.state |= State::SENT_CLOSE;
        self.state.set(State::DISCARDS, reason.is_some());
        Ok(())
    }

    fn stop_reading(&mut self, cx: &mut Context<'_>, why: State) {
        if self.state.contains(State::AWAITS_CLOSE) {
            cx.end_handshake();
        }
        self.state = (self.state - State::AWAITS_CLOSE) | why;
        if let Some(busy) = &mut self.busy {
            (busy.unfinished, busy.inflater) = (None, None);
        }
        self.account(cx);
    }
}

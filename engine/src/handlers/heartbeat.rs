//! Pings a quiet peer, and gives up on one that does not answer.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::idle::ANY_IDLE_TIME;
use crate::options::{Options, invalid, options};
use crate::{CloseReason, Context, Handler, Interests, Message, MessageKind, Payload, Result};

/// Where ping and pong are the same, answers are at least this far apart. Two peers would otherwise
/// answer each other without end after one stray message.
const SHORTEST_BETWEEN_ECHOES: Duration = Duration::from_millis(100);

options! {
    /// The options of [`Heartbeat`].
    pub struct HeartbeatOptions {
        /// A ping goes out when nothing has arrived for this long, or nothing has left. Default 30 s.
        interval: Duration = Duration::from_secs(30), in ANY_IDLE_TIME;
        /// How long a ping may go unanswered before it is a miss, and the next goes out. Default 10 s.
        timeout: Duration = Duration::from_secs(10), in ANY_IDLE_TIME;
        /// The misses in a row after which the channel is aborted as idle. Default 3.
        misses: usize = 3, in 1..=1000;
    }
}

/// Sends pings while the channel is quiet, and answers the peer's. Neither pings nor pongs are passed on.
/// It belongs after the codec that finds the frames.
///
/// Any input counts as an answer, and so does a peer that is slowly taking a backlog. While this side has
/// paused reading, pings go out and none is a miss.
#[derive(Clone, Debug)]
pub struct Heartbeat {
    shared: Arc<Shared>,
    /// When the last ping went out, or the handler started.
    pinged_at: Option<Instant>,
    /// Pings since the peer was last heard.
    unanswered: u16,
    /// Where ping and pong are the same, these tell an answer from the peer's own ping.
    pongs_owed: u16,
    answered_at: Option<Instant>,
    has_input_ended: bool,
}

#[derive(Debug)]
struct Shared {
    ping: Signal,
    pong: Signal,
    options: HeartbeatOptions,
}

#[derive(Debug)]
struct Signal(Box<[u8]>, MessageKind);

impl Signal {
    fn new(payload: impl Payload) -> Result<Self> {
        payload.with_parts(|parts| match parts.first().map(Message::kind).unwrap_or_default() {
            MessageKind::Object => Err(invalid("a ping or pong must be bytes or text")),
            kind => Ok(Self(parts.iter().flat_map(Message::bytes).copied().collect(), kind)),
        })
    }

    /// A channel that refuses it is ending anyway.
    fn write(&self, cx: &mut Context<'_>) -> Result<()> {
        let message = Message::from(&*self.0);
        let _ = cx.write(if self.1 == MessageKind::Text { message.to_text()? } else { message });
        Ok(())
    }
}

impl Heartbeat {
    /// `ping` and `pong` are whole messages, and may be the same. Clones share them.
    pub fn new(ping: impl Payload, pong: impl Payload, options: HeartbeatOptions) -> Result<Self> {
        options.validate()?;
        let shared = Arc::new(Shared { ping: Signal::new(ping)?, pong: Signal::new(pong)?, options });
        Ok(Self {
            shared,
            pinged_at: None,
            unanswered: 0,
            pongs_owed: 0,
            answered_at: None,
            has_input_ended: false,
        })
    }
}

impl Handler for Heartbeat {
    fn name(&self) -> Cow<'static, str> {
        "heartbeat".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.pinged_at = Some(cx.now());
        cx.wake_after(self.shared.options.interval);
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let Shared { ping, pong, .. } = &*self.shared;
        let is = |signal: &Signal| *message.bytes() == *signal.0 && message.object().is_none();
        match (is(ping), is(pong)) {
            (false, false) => cx.pass(message),
            (true, false) => pong.write(cx)?,
            (false, true) => {}
            (true, true) if self.pongs_owed > 0 => self.pongs_owed -= 1,
            (true, true) => {
                if self.answered_at.is_none_or(|at| cx.now() - at >= SHORTEST_BETWEEN_ECHOES) {
                    self.answered_at = Some(cx.now());
                    pong.write(cx)?;
                }
            }
        }
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(pinged_at) = self.pinged_at else { return Ok(()) };
        let (options, quiet, since_ping) = (&self.shared.options, cx.idle_times(), cx.now() - pinged_at);
        if quiet.has_read_within(since_ping) || self.has_input_ended {
            self.unanswered = 0;
        }
        let left = match self.unanswered {
            0 => options.interval.saturating_sub(quiet.read.max(quiet.write).min(since_ping)),
            _ => options.timeout.saturating_sub(since_ping),
        };
        if !left.is_zero() {
            cx.wake_after(left);
        } else if usize::from(self.unanswered) >= options.misses {
            let _ = cx.channel().abort_with(CloseReason::Idle);
        } else {
            (self.pinged_at, self.unanswered) = (Some(cx.now()), self.unanswered + 1);
            self.pongs_owed = (self.pongs_owed + 1).min(options.misses as u16);
            self.shared.ping.write(cx)?;
            cx.wake_after(options.timeout.min(options.interval));
        }
        Ok(())
    }

    /// No answer can come any more, but a ping still finds a peer that has gone.
    fn on_input_closed(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        self.has_input_ended = true;
        Ok(())
    }

    fn on_closing(&mut self, _cx: &mut Context<'_>) -> Result<()> {
        self.pinged_at = None;
        Ok(())
    }
}

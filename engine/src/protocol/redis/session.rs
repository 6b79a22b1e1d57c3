//! One connection to Redis. With RESP3 it can both publish and subscribe, so all is in one order.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::commands::{Asked, Commands};
use super::delivery::Delivery;
use super::envelope::LONGEST_HEADER;
use super::hub::{Hub, Phase};
use super::login;
use super::resp::{self, Reply, Stop};
use super::url::Credentials;
use crate::{CloseReason, Context, Error, ErrorKind, Handler, Hold, Interests, Result, log};

/// How long a stopping engine's members have to close, and to broadcast that they have left.
const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Session {
    hub: Arc<Hub>,
    credentials: Option<Arc<Credentials>>,
    /// When the last ping went out. The first follows the login.
    pinged_at: Option<Instant>,
    awaits_pong: bool,
    is_over: bool,
    asked: VecDeque<Asked>,
    /// Changes places with the hub's, so that a write allocates nothing.
    spare: Commands,
    /// What is left of a message that is too large.
    to_skip: usize,
    delivery: Delivery,
    draining_since: Option<Instant>,
    hold: Option<Hold>,
}

impl Session {
    pub(super) fn new(hub: Arc<Hub>, credentials: Option<Arc<Credentials>>) -> Self {
        Self {
            hub,
            credentials,
            pinged_at: None,
            awaits_pong: false,
            is_over: false,
            asked: VecDeque::new(),
            spare: Commands::default(),
            to_skip: 0,
            delivery: Delivery::default(),
            draining_since: None,
            hold: None,
        }
    }

    fn take_reply(&mut self, cx: &mut Context<'_>, reply: Reply<'_>) -> Result<()> {
        match reply {
            Reply::Success if self.pinged_at.is_none() => self.begin(cx),
            Reply::Refusal(text) if self.pinged_at.is_none() => {
                Err(self.fault(&login::explain(text, self.credentials.as_deref())))
            }
            Reply::Message { channel, payload } => self.delivery.deliver(&self.hub, channel, payload),
            Reply::Oversized { channel, unread } => {
                self.to_skip = unread;
                self.delivery.ignore_oversized(&self.hub, channel)
            }
            // The first of a group's two channels.
            Reply::Subscription(it) if matches!(self.hub.scheme.group_of(it), Some((_, false))) => Ok(()),
            answer => self.take_answer(&answer).inspect(|()| self.tend_drain(cx)),
        }
    }

    fn take_answer(&mut self, answer: &Reply<'_>) -> Result<()> {
        let result = match answer {
            Reply::Refusal(text) => {
                let error = self.fault(&format!("refused a command: {}", String::from_utf8_lossy(text)));
                // A missing permission may concern one group only. Anything else calls for a fresh start.
                if text.starts_with(b"NOPERM") { Err(error) } else { return Err(error) }
            }
            _ => Ok(()),
        };
        match self.asked.pop_front().ok_or_else(|| self.fault("answered what nobody had asked"))? {
            Asked::Publish(size) => {
                self.hub.settle(size, result.is_ok());
                result.unwrap_or_else(|error| self.hub.on_refused_broadcast(&error));
            }
            Asked::Subscribe(name) => {
                if let Err(error) = &result {
                    log::warning!("group {name:?} gets nothing from other nodes: {error}");
                }
                self.hub.confirm(&name, result);
            }
            Asked::Unsubscribe => {}
            Asked::Ping(time) => {
                self.awaits_pong = false;
                self.hub.on_whole(time);
            }
        }
        Ok(())
    }

    /// After the login: subscribes, and has a ping's answer say when that is done.
    fn begin(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.end_handshake();
        let mut locked = self.hub.state.lock();
        let state = &mut *locked;
        state.phase = Phase::LoggedIn(cx.channel().clone());
        state.subscriptions.ask_for_all(&self.hub.scheme, &mut state.commands);
        drop(locked);
        self.ping(cx);
        cx.wake_after(self.hub.options.ping_interval.min(self.hub.options.timeout));
        self.write_commands(cx);
        Ok(())
    }

    fn ping(&mut self, cx: &Context<'_>) {
        (self.pinged_at, self.awaits_pong) = (Some(cx.now()), true);
        self.hub.state.lock().commands.ping();
    }

    fn write_commands(&mut self, cx: &mut Context<'_>) {
        if self.pinged_at.is_none() || self.is_over {
            return;
        }
        let (hub, mut locked) = (&self.hub, self.hub.state.lock());
        let state = &mut *locked;
        let next_sweep = state.subscriptions.sweep(hub.options.linger, &hub.scheme, &mut state.commands);
        std::mem::swap(&mut state.commands, &mut self.spare);
        state.in_flight += std::mem::take(&mut self.spare.broadcasts);
        state.is_flush_due = false;
        drop(locked);

        next_sweep.inspect(|delay| cx.wake_after(*delay));
        self.asked.extend(self.spare.asked.drain(..));
        if !self.spare.bytes.is_empty() {
            cx.emit(&self.spare.bytes);
        }
        self.spare.bytes.clear();
        self.tend_drain(cx);
    }

    /// Gives back what a burst has needed.
    fn rest(&mut self) {
        self.delivery.rest();
        self.spare = Commands::default();
        self.asked.shrink_to(2 * self.asked.len());
    }

    /// Keeps a draining connection open until Redis has answered every broadcast.
    fn tend_drain(&mut self, cx: &mut Context<'_>) {
        let Some(since) = self.draining_since else { return };
        let farewell = LONGEST_FAREWELL.saturating_sub(cx.now() - since);
        let state = self.hub.state.lock();
        let awaits_members = state.subscriptions.has_members() && !farewell.is_zero();
        let is_needed = state.stats.pending_bytes > 0 || awaits_members;
        drop(state);
        if awaits_members {
            cx.wake_after(farewell);
        }
        if is_needed != self.hold.is_some() {
            self.hold = is_needed.then(|| cx.channel().hold_for_input("broadcasts to Redis").ok()).flatten();
        }
    }

    fn fault(&self, what: &str) -> Error {
        Error::new(ErrorKind::Protocol, format!("{} {what}", self.hub))
    }

    /// The gap reports the error, so it is not raised as well.
    fn fail(&mut self, cx: &Context<'_>, error: Error) {
        self.is_over = true;
        let _ = cx.channel().abort_with(CloseReason::Error(error));
    }
}

impl Handler for Session {
    fn name(&self) -> Cow<'static, str> {
        "redis".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::LIFECYCLE | Interests::ERROR
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.begin_handshake("the login to Redis", self.hub.options.timeout);
        cx.emit(login::hello(self.credentials.as_deref()));
        Ok(())
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        if self.is_over {
            return Ok(input.len());
        }
        if self.to_skip > 0 {
            let skipped = self.to_skip.min(input.len());
            self.to_skip -= skipped;
            return Ok(skipped);
        }
        let taken = match resp::parse(input, self.hub.options.max_message + LONGEST_HEADER) {
            Ok((reply, size)) => self.take_reply(cx, reply).map(|()| size),
            Err(Stop::Need(total)) => {
                cx.need(total);
                Ok(0)
            }
            Err(Stop::Broken(error)) => Err(self.fault(error.message())),
        };
        Ok(taken.unwrap_or_else(|error| {
            self.fail(cx, error);
            input.len()
        }))
    }

    fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.write_commands(cx);
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(pinged_at) = self.pinged_at else { return Ok(()) };
        let (interval, timeout) = (self.hub.options.ping_interval, self.hub.options.timeout);
        let since_ping = cx.now() - pinged_at;
        let next = if self.awaits_pong {
            let left = timeout.saturating_sub(cx.idle_times().read.min(since_ping));
            if left.is_zero() {
                let text = format!("{} has been silent for {timeout:?} after a ping", self.hub);
                self.fail(cx, Error::new(ErrorKind::TimedOut, text));
                return Ok(());
            }
            left.min(interval)
        } else if since_ping >= interval {
            self.rest();
            self.ping(cx);
            interval.min(timeout)
        } else {
            interval - since_ping
        };
        cx.wake_after(next);
        self.write_commands(cx);
        Ok(())
    }

    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        self.fail(cx, error.clone());
        Ok(())
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.draining_since = Some(cx.now());
        self.tend_drain(cx);
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.write_commands(cx);
        self.is_over = true;
        Ok(())
    }
}

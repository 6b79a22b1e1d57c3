//! What the groups, on any thread, share with the connection to Redis.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use super::commands::Commands;
use super::envelope::{Outgoing, Scheme};
use super::gaps::Gaps;
use super::options::LONGEST_NAME;
use super::subscriptions::Subscriptions;
use super::{BridgeOptions, BridgeStats};
use crate::options::invalid;
use crate::sync::{Mutex, MutexGuard};
use crate::{Address, Channel, Completer, Error, ErrorKind, EventLoop, Group, Message, PauseGuard};
use crate::{Promise, Relay, Result};

/// While more bytes than this wait for Redis, senders are held up, until half of them have gone.
const BUSY_FROM: usize = 1 << 20;

pub(super) struct Hub {
    pub(super) options: BridgeOptions,
    pub(super) scheme: Scheme,
    pub(super) address: Address,
    pub(super) received: AtomicU64,
    /// Taken before a group's lock, and never under one.
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) enum Phase {
    /// Broadcasts wait for the first attempt.
    #[default]
    Starting,
    LoggedIn(Channel),
    Down,
}

#[derive(Default)]
pub(super) struct State {
    /// Until the engine has stopped. It owns the hub, so this has to be given up.
    pub(super) event_loop: Option<EventLoop>,
    pub(super) phase: Phase,
    pub(super) commands: Commands,
    pub(super) is_flush_due: bool,
    /// Broadcasts that have been written, and not answered.
    pub(super) in_flight: u64,
    pub(super) subscriptions: Subscriptions,
    pub(super) held_up: HeldUp,
    pub(super) ready: Option<(Promise<()>, Completer<()>)>,
    pub(super) gaps: Gaps,
    pub(super) stats: BridgeStats,
}

/// The senders that wait for room.
#[derive(Default)]
pub(super) struct HeldUp {
    room: Option<(Promise<()>, Completer<()>)>,
    /// By channel id.
    paused: HashMap<u64, PauseGuard>,
}

impl HeldUp {
    /// Under no lock.
    pub(super) fn release(self) {
        drop(self.paused);
        self.room.inspect(|(_, completer)| _ = completer.complete(Ok(())));
    }
}

impl Hub {
    pub(super) fn stats(&self) -> BridgeStats {
        let (state, received) = (self.state.lock(), self.received.load(Ordering::Relaxed));
        BridgeStats { subscriptions: state.subscriptions.len(), received, ..state.stats }
    }

    pub(super) fn ready(&self) -> Result<Promise<()>> {
        let mut state = self.state.lock();
        let event_loop = state.event_loop.clone().ok_or_else(stopped)?;
        if state.stats.is_connected {
            return Ok(ended(&event_loop, Ok(())));
        }
        Ok(state.ready.get_or_insert_with(|| event_loop.promise()).0.clone())
    }

    /// Redis has answered a broadcast of `size` bytes.
    pub(super) fn settle(&self, size: usize, was_published: bool) {
        let mut state = self.state.lock();
        state.in_flight -= 1;
        state.stats.pending_bytes -= size;
        *if was_published { &mut state.stats.published } else { &mut state.stats.unsent } += 1;
        let is_awaited = state.held_up.room.is_some() || !state.held_up.paused.is_empty();
        if is_awaited && state.stats.pending_bytes <= self.busy_from() / 2 {
            let held_up = std::mem::take(&mut state.held_up);
            drop(state);
            held_up.release();
        }
    }

    /// Redis has answered a subscription.
    pub(super) fn confirm(&self, name: &str, answer: Result<()>) {
        let waiting = self.state.lock().subscriptions.get(name).and_then(|subscription| {
            subscription.answer = Some(answer.clone());
            subscription.waiting.take()
        });
        waiting.inspect(|(_, completer)| _ = completer.complete(answer));
    }

    fn busy_from(&self) -> usize {
        BUSY_FROM.min(self.options.max_pending / 2)
    }

    /// Has the connection come for the commands. That may call the host, so the lock ends first.
    fn flush(mut state: MutexGuard<'_, State>) {
        let Phase::LoggedIn(channel) = &state.phase else { return };
        if !state.is_flush_due {
            let channel = channel.clone();
            state.is_flush_due = true;
            drop(state);
            // If it has closed, the commands are counted with its gap.
            let _ = channel.flush();
        }
    }
}

impl Relay for Hub {
    fn admit(&self, group: &Group, parts: &[Message<'_>], may_wait: bool) -> Result<bool> {
        check_name(group)?;
        let (message, most) = (Outgoing::new(parts), self.options.max_message);
        if let Some(object) = message.parts().iter().find(|part| part.object().is_some()) {
            let text = format!("{group} spans nodes, and only bytes and text can cross, not {object:?}");
            return Err(Error::new(ErrorKind::Unencodable, text));
        }
        if message.size() > most {
            let text = format!("a broadcast of {} bytes is past the max_message of {most}", message.size());
            return Err(Error::new(ErrorKind::FrameTooLong, text));
        }
        let pending = self.state.lock().stats.pending_bytes;
        if pending > self.options.max_pending && !may_wait {
            let text = format!("{pending} bytes wait for {self}, past its max_pending; use send");
            return Err(Error::new(ErrorKind::Overloaded, text));
        }
        Ok(pending <= self.busy_from())
    }

    fn forward(&self, group: &Group, parts: &[Message<'_>]) {
        let mut state = self.state.lock();
        if matches!(state.phase, Phase::Down) {
            state.stats.unsent += 1;
            return;
        }
        let size = state.commands.publish(&self.scheme, group.name(), &Outgoing::new(parts));
        state.stats.pending_bytes += size;
        Self::flush(state);
    }

    fn room(&self) -> Option<Promise<()>> {
        let mut state = self.state.lock();
        let event_loop = state.event_loop.clone().filter(|_| state.stats.pending_bytes > self.busy_from())?;
        Some(state.held_up.room.get_or_insert_with(|| event_loop.promise()).0.clone())
    }

    fn hold_up(&self, sender: &Channel) {
        let state = self.state.lock();
        // Room comes only with what the connection itself reads.
        let is_own = matches!(&state.phase, Phase::LoggedIn(own) if own == sender);
        if is_own || state.held_up.paused.contains_key(&sender.id()) {
            return;
        }
        drop(state);
        let Ok(pause) = sender.pause_guard() else { return };
        let mut state = self.state.lock();
        if state.stats.pending_bytes > self.busy_from() / 2 {
            state.held_up.paused.insert(sender.id(), pause);
        }
    }

    fn members_changed(&self, group: &Group) {
        let mut state = self.state.lock();
        if state.event_loop.is_none() || group.name().len() > LONGEST_NAME {
            return;
        }
        let is_logged_in = matches!(state.phase, Phase::LoggedIn(_));
        // Looked up under the lock, so that the last of two racing calls has it right.
        if group.is_empty().unwrap_or(true) {
            let waiting = state.subscriptions.vacate(group.name(), is_logged_in);
            Self::flush(state);
            waiting.inspect(|it| _ = it.complete(Err(no_members(group))));
        } else if let Some(name) = state.subscriptions.occupy(group).filter(|_| is_logged_in) {
            state.commands.subscribe(&self.scheme, &name);
            Self::flush(state);
        }
    }

    fn subscribed(&self, group: &Group) -> Result<Promise<()>> {
        check_name(group)?;
        // The thread that has added the first member may not have said so yet.
        self.members_changed(group);
        let mut state = self.state.lock();
        let event_loop = state.event_loop.clone().ok_or_else(stopped)?;
        let Some(subscription) = state.subscriptions.get(group.name()).filter(|it| it.group.is_some()) else {
            return Ok(ended(&event_loop, Err(no_members(group))));
        };
        Ok(match &subscription.answer {
            Some(answer) => ended(&event_loop, answer.clone()),
            None => subscription.waiting.get_or_insert_with(|| event_loop.promise()).0.clone(),
        })
    }
}

impl fmt::Display for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Redis at {}", self.address)
    }
}

fn ended(event_loop: &EventLoop, result: Result<()>) -> Promise<()> {
    let (promise, completer) = event_loop.promise();
    completer.complete(result);
    promise
}

fn check_name(group: &Group) -> Result<()> {
    match group.name().len() {
        0..=LONGEST_NAME => Ok(()),
        size => {
            Err(invalid(format!("a group across nodes has a name of up to {LONGEST_NAME} bytes, not {size}")))
        }
    }
}

fn no_members(group: &Group) -> Error {
    Error::new(ErrorKind::NotFound, format!("{group} has no members here, and so no subscription"))
}

pub(super) fn stopped() -> Error {
    Error::new(ErrorKind::Closed, "the engine has been stopped")
}

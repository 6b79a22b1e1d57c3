//! A channel's requests that have not ended, under one lock that any thread takes.
//!
//! A request counts as sent from the moment that it is chosen for writing, under that lock. Calls on the
//! channel and the ends of promises follow once the lock is free, since both can reach user code.

mod ending;
mod waiting;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::waiting::Waiting;
use super::id::Extractor;
use super::late::LateIds;
use super::request::{Ticket, not_sent};
use super::{Request, RequestId, RequestsOptions};
use crate::options::{LONGEST_TIME, invalid};
use crate::sync::{Mutex, MutexGuard};
use crate::{Channel, ContextHandle, Hold, Message, ReadAhead, Result, Timer, log};

const TOO_LATE: &str = "its time ran out";
const LABEL: &str = "awaited replies";

pub(super) struct Table {
    pub(super) channel: Channel,
    options: RequestsOptions,
    request_id: Extractor,
    /// The handler's place, once it has joined the pipeline.
    place: std::sync::OnceLock<ContextHandle>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that are sent, and those that wait.
    live: HashMap<RequestId, Arc<Ticket>>,
    waiting: Waiting,
    /// A thread is writing those that waited, and nothing may overtake them.
    is_draining: bool,
    late: LateIds,
    /// When the deadlines are looked at next.
    alarm: Option<Instant>,
    timer: Option<Timer>,
    read_ahead: Option<ReadAhead>,
    /// During a drain, while any request is live.
    hold: Option<Hold>,
    /// Only other work that the drain waits for may make requests, or it would never end.
    is_winding_down: bool,
    /// Why no more requests are taken.
    refusal: Option<String>,
}

/// What a message with an id turns out to be.
pub(super) enum Match {
    Reply(Arc<Ticket>),
    Late,
    Other,
}

impl State {
    fn in_flight(&self) -> usize {
        self.live.len() - self.waiting.len()
    }

    fn remove(&mut self, ticket: &Arc<Ticket>) -> bool {
        self.live.get(&ticket.id).is_some_and(|it| Arc::ptr_eq(it, ticket))
            && self.live.remove(&ticket.id).is_some()
    }
}

impl Table {
    pub(super) fn new(channel: Channel, options: RequestsOptions, request_id: Extractor) -> Arc<Self> {
        Arc::new(Self { channel, options, request_id, place: Default::default(), state: Mutex::default() })
    }

    pub(super) fn start(self: &Arc<Self>, place: ContextHandle) {
        let _ = self.place.set(place);
        self.send_waiting();
    }

    pub(super) fn submit(self: &Arc<Self>, message: &Message<'_>, timeout: Duration) -> Result<Request> {
        let id =
            (self.request_id)(message)?.ok_or_else(|| invalid(format!("{message:?} has no request id")))?;
        let ((promise, completer), now) = (self.channel.promise(), self.channel.now());
        let ticket = Ticket::new(id, now + timeout.min(LONGEST_TIME), completer);
        let request = Request::new(promise, ticket.clone(), self);

        let is_draining = self.channel.is_draining();
        let is_unneeded = is_draining && self.channel.labelled_holds().iter().all(|(it, _)| it == LABEL);

        let mut state = self.state.lock();
        let goes_now = state.waiting.is_empty() && !state.is_draining && self.has_room(&state);
        let too_late = (is_unneeded && state.is_winding_down).then(|| "the channel is draining".into());
        if let Some(why) = self.refusal(&state, goes_now, timeout).or(too_late) {
            drop(state);
            ticket.fail(why);
            return Ok(request);
        }
        if !self.options.allow_retries && state.late.contains(&ticket.id, now) {
            return Err(invalid(format!(
                "request id {:?} may still get the reply to an earlier request; \
                 use another id, or the option allow_retries",
                ticket.id
            )));
        }
        match state.live.entry(ticket.id.clone()) {
            Entry::Occupied(_) => return Err(invalid(format!("request id {:?} is in use", ticket.id))),
            Entry::Vacant(free) => _ = free.insert(ticket.clone()),
        }
        if goes_now {
            ticket.mark_sent();
        } else {
            state.waiting.push(&self.channel, ticket.clone(), message);
        }
        let is_earliest = state.alarm.is_none_or(|alarm| ticket.deadline < alarm);
        if is_earliest {
            state.alarm = Some(ticket.deadline);
        }
        let needs_guards = state.read_ahead.is_none() || state.hold.is_none() && self.channel.is_draining();
        drop(state);

        if needs_guards {
            self.guard_replies();
        }
        if goes_now {
            self.write(&ticket, message);
        }
        if is_earliest {
            self.set_timer(ticket.deadline, now);
        }
        Ok(request)
    }

    /// Asked under the lock, so that the writability event cannot slip in between.
    fn has_room(&self, state: &State) -> bool {
        state.in_flight() < self.options.window && self.place.get().is_some() && self.channel.is_writable()
    }

    fn refusal(&self, state: &State, goes_now: bool, timeout: Duration) -> Option<String> {
        let RequestsOptions { window, max_waiting, max_waiting_bytes, .. } = self.options;
        if state.refusal.is_some() || goes_now && !timeout.is_zero() {
            state.refusal.clone()
        } else if timeout.is_zero() {
            Some("its timeout is zero".into())
        } else if state.live.len() >= window + max_waiting {
            Some(format!("the window of {window} and the max_waiting of {max_waiting} are used up"))
        } else if state.waiting.bytes >= max_waiting_bytes {
            Some(format!("the requests that wait have reached the max_waiting_bytes of {max_waiting_bytes}"))
        } else {
            None
        }
    }

    fn write(self: &Arc<Self>, ticket: &Arc<Ticket>, message: &Message<'_>) {
        match self.place.get().expect("there is no room without a place").write_with_promise(message) {
            Ok(written) => _ = ticket.written.set(written),
            Err(error) => {
                let mut state = self.state.lock();
                state.remove(ticket);
                self.follow_removal(state);
                ticket.reply.complete(Err(not_sent(error)));
            }
        }
    }

    /// Keeps full queues, and a drain, from holding back the replies.
    pub(super) fn guard_replies(&self) {
        let mut read_ahead = self.channel.read_ahead(self.options.read_ahead).ok();
        let mut hold = self.channel.is_draining().then(|| self.channel.hold_for_input(LABEL).ok()).flatten();
        let mut state = self.state.lock();
        if !state.live.is_empty() {
            state.read_ahead = state.read_ahead.take().or_else(|| read_ahead.take());
            state.hold = state.hold.take().or_else(|| hold.take());
        }
    }

    pub(super) fn wind_down(&self) {
        self.state.lock().is_winding_down = true;
    }

    pub(super) fn send_waiting(self: &Arc<Self>) {
        self.follow_removal(self.state.lock());
    }

    /// Fills the window from the queue, and lets go of what an idle table does not need.
    fn follow_removal<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) {
        let mut expired = Vec::new();
        while !state.is_draining
            && !state.waiting.is_empty()
            && self.has_room(&state)
            && let Some(next) = state.waiting.pop()
        {
            if next.ticket.deadline <= self.channel.now() {
                state.remove(&next.ticket);
                expired.push(next);
                continue;
            }
            next.ticket.mark_sent();
            state.is_draining = true;
            drop(state);
            self.write(&next.ticket, &next.message.as_message());
            log::discard(next);
            state = self.state.lock();
            state.is_draining = false;
        }
        let guards = state.live.is_empty().then(|| (state.read_ahead.take(), state.hold.take()));
        drop(state);
        drop(guards);
        expired.into_iter().for_each(|it| _ = it.ticket.fail(TOO_LATE));
    }

    /// Whether any message could be a reply.
    pub(super) fn expects_replies(&self) -> bool {
        let state = self.state.lock();
        state.in_flight() > 0 || !state.late.is_empty()
    }

    pub(super) fn look_up(self: &Arc<Self>, id: RequestId) -> Match {
        let mut state = self.state.lock();
        let id = match state.live.entry(id) {
            // One that still waits cannot have been answered.
            Entry::Occupied(found) if found.get().is_sent() => {
                let ticket = found.remove();
                self.follow_removal(state);
                return Match::Reply(ticket);
            }
            other => other.key().clone(),
        };
        if !state.late.is_empty() && state.late.settle(&id, self.channel.now()) {
            Match::Late
        } else {
            Match::Other
        }
    }
}

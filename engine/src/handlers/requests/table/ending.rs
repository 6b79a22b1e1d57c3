//! How requests end without a reply: by a cancel, their deadline, or the channel's end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{TOO_LATE, Table, Ticket};
use crate::{Context, log};

/// An idle table keeps room for this many requests.
const IDLE_CAPACITY: usize = 4;

/// Each look at the deadlines visits every request, so the next one waits this long for each of them.
const REST_PER_REQUEST: Duration = Duration::from_micros(1);

impl Table {
    /// Takes a request out, if it is still there. The caller ends it.
    pub(in crate::handlers::requests) fn withdraw(self: &Arc<Self>, ticket: &Arc<Ticket>) {
        let mut state = self.state.lock();
        if !state.remove(ticket) {
            return;
        }
        let unsent = if ticket.is_sent() {
            state.late.add(ticket.id.clone(), self.channel.now(), &self.options);
            None
        } else {
            state.waiting.remove(ticket)
        };
        self.follow_removal(state);
        log::discard(unsent);
    }

    /// Ends the requests that `is_over` picks.
    fn end_where(self: &Arc<Self>, why: &str, is_over: impl Fn(&Ticket) -> bool) {
        let (mut state, now) = (self.state.lock(), self.channel.now());
        let mut ended: Vec<_> = state.live.extract_if(|_, it| is_over(it)).map(|(_, it)| it).collect();
        ended.sort_by_key(|ticket| ticket.deadline);
        for ticket in ended.iter().filter(|it| it.is_sent() && it.write_failure().is_none()) {
            state.late.add(ticket.id.clone(), now, &self.options);
        }
        let unsent: Vec<_> = ended.iter().filter_map(|ticket| state.waiting.remove(ticket)).collect();
        if state.live.is_empty() {
            state.live.shrink_to(IDLE_CAPACITY);
        }
        self.follow_removal(state);
        log::discard(unsent);
        ended.into_iter().for_each(|ticket| _ = ticket.fail(why));
    }

    pub(crate) fn end_failed_writes(self: &Arc<Self>) {
        self.end_where("its write failed", |ticket| ticket.write_failure().is_some());
    }

    /// Takes no more requests, and ends those that wait.
    pub(crate) fn refuse(self: &Arc<Self>, why: &str) {
        self.state.lock().refusal = Some(why.into());
        self.end_where(why, |ticket| !ticket.is_sent());
    }

    /// No reply can come any more.
    pub(crate) fn end(self: &Arc<Self>, why: &str) {
        let timer = {
            let mut state = self.state.lock();
            (state.refusal, state.alarm) = (Some(why.into()), None);
            state.timer.take()
        };
        timer.inspect(|timer| _ = timer.cancel());
        self.end_where(why, |_| true);
    }

    /// One timer serves all, and replies leave it alone: steady traffic sets it once for each timeout.
    pub(super) fn set_timer(self: &Arc<Self>, at: Instant, now: Instant) {
        let (table, delay) = (Arc::downgrade(self), at.saturating_duration_since(now));
        let expire = move || _ = table.upgrade().inspect(Self::expire);
        let mut timer = match self.channel.event_loop() {
            // A channel's own timers do not run before it has connected.
            Some(event_loop) if self.place.get().is_none() => event_loop.schedule(delay, expire).ok(),
            _ => {
                let run = move |_: &mut Context<'_>| {
                    expire();
                    Ok(())
                };
                self.channel.schedule(delay, run).ok()
            }
        };
        let mut state = self.state.lock();
        if state.alarm == Some(at) {
            std::mem::swap(&mut state.timer, &mut timer);
        }
        drop(state);
        timer.inspect(|timer| _ = timer.cancel());
    }

    fn expire(self: &Arc<Self>) {
        let now = self.channel.now();
        self.end_where(TOO_LATE, |ticket| ticket.deadline <= now);
        let mut state = self.state.lock();
        let earliest = now + REST_PER_REQUEST * state.live.len() as u32;
        state.alarm = state.live.values().map(|ticket| ticket.deadline).min().map(|it| it.max(earliest));
        if let Some(alarm) = state.alarm {
            drop(state);
            self.set_timer(alarm, now);
        }
    }
}
